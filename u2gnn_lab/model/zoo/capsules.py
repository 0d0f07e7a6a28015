"""Two capsule networks: GCAPS-CNN and CapsGNN."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.u2gnn import sum_pool
from u2gnn_lab.model.zoo.graph_ops import BatchNorm, dense_head, mean_pool, padded, smooth, spread

# GCAPS-CNN: Verma and Zhang, "Graph Capsule Convolutional Neural Networks", 2018.
#
# A sum over neighbours keeps only the first moment of their features. Here a layer also aggregates
# their higher powers, so that a node gets a small vector of moments, a capsule, in place of each
# number. A graph is read out by its nodes' mean and covariance, which no renumbering changes.
#
# Departures: narrow layers, each of which sums over one hop, and one hidden layer in the head. The
# paper's global features, from spectral distances, are left out.


def covariance_pool(x: Tensor, batch: Batch) -> Tensor:
    """Return each graph's mean row, then the upper triangle of its columns' covariance matrix."""
    mean = mean_pool(x, batch)
    centred, real = padded(x - mean.index_select(0, batch.batch), batch)
    covariance = centred.mT @ centred / real.sum(1)[:, None, None]
    i, j = torch.triu_indices(x.shape[1], x.shape[1], device=x.device)
    return torch.cat([mean, covariance[:, i, j]], dim=1)


class Moments(nn.Module):
    """For each power p, a graph convolution of xᵖ with weights of its own."""

    def __init__(self, inputs: int, width: int, powers: int) -> None:
        super().__init__()
        # For the node itself, and for its neighbours. Stored weights have these names.
        self.own = nn.ModuleList(nn.Linear(inputs, width, bias=False) for _ in range(powers))
        self.near = nn.ModuleList(nn.Linear(inputs, width, bias=False) for _ in range(powers))
        self.finish = nn.Sequential(BatchNorm(powers * width), nn.Tanh())

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        from_self, from_neighbours = (
            torch.cat([layer(x**p) for p, layer in enumerate(layers, 1)], dim=1)
            for layers in (self.own, self.near)
        )
        return self.finish(from_self + spread(from_neighbours, batch))


class GCAPS(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 8,
        hops: int = 3,
        hidden: int = 64,
        dropout: float = 0.5,
        powers: int = 2,
    ) -> None:
        super().__init__()
        inputs, total = [features] + [powers * width] * (hops - 1), hops * powers * width
        self.layers = nn.ModuleList(Moments(d, width, powers) for d in inputs)
        self.head = dense_head(total + total * (total + 1) // 2, hidden, outputs, dropout)

    def forward(self, batch: Batch) -> Tensor:
        states = [batch.x]
        for layer in self.layers:
            states.append(layer(states[-1], batch))
        return self.head(covariance_pool(torch.cat(states[1:], dim=1), batch))


# CapsGNN: Xinyi and Chen, "Capsule Graph Neural Network", ICLR 2019.
#
# A capsule is a short vector, whose length says how surely something is present. Each GCN layer
# gives each node a few, which attention scales. They vote for the graph's capsules, and those vote
# for one capsule for each class. Routing sends a vote mostly to the capsule that it agrees with.
#
# Departures: no coordinate addition and no reconstruction loss. Gradients pass through the last
# round of routing only. An output is the logit of a capsule's length, so it can also stand for a
# number. The routing has another scale. A graph's capsule is the same weighted mean of votes, but
# the authors' code multiplies each vote by the number of nodes before it measures agreement, and
# ours does not, so our routing stays nearer to even. The votes' weights also start larger.


def squash(s: Tensor) -> Tensor:
    """Keep the direction, at the length |s|² / (1 + |s|²)."""
    length = s.norm(dim=-1, keepdim=True)
    return s * length / (1 + length.square())


def route(votes: Tensor, graph: Tensor, graphs: int, rounds: int = 3) -> Tensor:
    """Turn votes (rows, voters, capsules, width) into unsquashed (graphs, capsules, width)."""
    agreement = torch.zeros_like(votes[..., 0])
    for done in range(1, rounds + 1):
        shared = (agreement.softmax(2)[..., None] * votes).sum(1)
        s = sum_pool(shared.flatten(1), graph, graphs).unflatten(1, votes.shape[2:])
        if done < rounds:
            agreement += (votes.detach() * squash(s.detach())[graph, None]).sum(3)
    return s


class Capsules(nn.Module):
    """Each row holds `voters` capsules, and each of those has a matrix for each capsule above."""

    def __init__(self, voters: int, capsules: int, width: int) -> None:
        super().__init__()
        scale = capsules / (voters * width) ** 0.5  # a vote starts out split `capsules` ways
        self.weight = nn.Parameter(scale * torch.randn(voters * width, capsules * width))
        self.shape = voters, width, capsules, width

    def forward(self, x: Tensor, graph: Tensor, graphs: int) -> Tensor:
        x, weight = x.unflatten(1, self.shape[:2]), self.weight.view(self.shape)
        return route(torch.einsum("nvi,vico->nvco", x, weight).contiguous(), graph, graphs)


class CapsGNN(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 8,
        hops: int = 3,
        channels: int = 2,
        capsules: int = 8,
    ) -> None:
        super().__init__()
        inputs, voters = [features] + [channels * width] * (hops - 1), hops * channels
        self.layers = nn.ModuleList(nn.Linear(d, channels * width) for d in inputs)
        self.attend = nn.Sequential(nn.Linear(voters * width, 16), nn.Tanh(), nn.Linear(16, voters))
        self.nodes = nn.Identity()  # a layer, so that its output is found as the nodes' encodings
        self.to_graph = Capsules(voters, capsules, width)
        self.to_class = Capsules(capsules, outputs, width)

    def forward(self, batch: Batch) -> Tensor:
        states, graph, graphs = [batch.x], batch.batch, batch.num_graphs
        for layer in self.layers:
            states.append(smooth(layer(states[-1]), batch).tanh())
        x = torch.cat(states[1:], dim=1)
        odds = self.attend(x).exp()
        attention = odds / sum_pool(odds, graph, graphs)[graph]  # a softmax over a graph's nodes
        x = self.nodes(x).view(*attention.shape, -1) * attention[..., None]
        x = squash(self.to_graph(x.flatten(1), graph, graphs))
        s = self.to_class(x.flatten(1), torch.arange(graphs, device=x.device), graphs)
        return (s.square().sum(2) + 1e-8).log()  # log |s|² is the logit of squash's length

    def margin_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Push the right class's capsule over a length of 0.9, and the others under 0.1."""
        lengths = outputs.sigmoid()
        right = y.view(-1, 1) == torch.arange(outputs.shape[1], device=outputs.device)
        short, long = (0.9 - lengths).relu().square(), (lengths - 0.1).relu().square()
        return torch.where(right, short, 0.5 * long).sum(1, keepdim=True)
