"""GCN, GraphSAGE, GAT and GIN. They differ only in how a node weighs its neighbours.

Kipf and Welling, 2017; Hamilton, Ying and Leskovec, 2017; Veličković et al., 2018; Xu, Hu, Leskovec
and Jegelka, 2019. Where edges have features, a neighbour's message is ReLU(its state + its edge's
embedding). That makes GIN the GINE of Hu et al., 2020, and the other three follow it.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.model.batch import Batch, with_values
from u2gnn_lab.model.u2gnn import sum_pool
from u2gnn_lab.model.zoo.graph_ops import BatchNorm, edge_embedding


class Convolution(nn.Module):
    """One layer. `x` may be sparse. `edges` are (source, target), with no self-loops."""

    def __init__(
        self,
        kind: str,
        inputs: int,
        outputs: int,
        heads: int = 1,
        dropout: float = 0.0,
        edge_features: int = 0,
    ) -> None:
        super().__init__()
        self.kind, self.dropout = kind, dropout
        self.heads = math.gcd(heads, outputs) if kind == "gat" else 1
        parts = 2 if kind == "graphsage" else 1  # the neighbours', and the node's own
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, parts * outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.embed_edges = edge_embedding(edge_features, outputs)
        self.perceptron: nn.Module = nn.Identity()
        if kind == "gin":  # `weight` is its first layer
            self.perceptron = nn.Sequential(
                BatchNorm(outputs), nn.ReLU(), nn.Linear(outputs, outputs)
            )
        if kind == "gat":
            shape = self.heads, outputs // self.heads
            self.target_attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
            self.source_attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))

    def forward(self, x: Tensor, edges: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        h: Tensor = x @ self.weight
        added: Tensor = self.bias
        if self.kind == "graphsage":
            h, root = h.chunk(2, dim=1)
            added = added + root
        source, target = edges
        messages = h.index_select(0, source)
        if self.embed_edges is not None:
            messages = (messages + self.embed_edges(edge_attr)).relu()
        if self.kind != "graphsage":  # a node also sends a message to itself
            loops = torch.arange(len(h), device=h.device)
            source, target = torch.cat([source, loops]), torch.cat([target, loops])
            messages = torch.cat([messages, h])

        h, messages = h.unflatten(1, (self.heads, -1)), messages.unflatten(1, (self.heads, -1))
        if self.kind != "gin":  # GIN takes the plain sum
            messages = messages * self._weights(h, messages, source, target)[..., None]
        total = torch.zeros_like(h).index_add(0, target, messages)
        return self.perceptron(total.flatten(1) + added)

    def _weights(self, h: Tensor, messages: Tensor, source: Tensor, target: Tensor) -> Tensor:
        """Return each message's weight, in the shape (messages, heads)."""

        def sum_at_target(values: Tensor) -> Tensor:
            return sum_pool(values, target, len(h))

        if self.kind == "gat":
            scores = (h * self.target_attention).sum(-1).index_select(0, target)
            scores = scores + (messages * self.source_attention).sum(-1)
            odds = functional.leaky_relu(scores, 0.2).clamp(-60, 60).exp()
            attention = odds / sum_at_target(odds).index_select(0, target)
            return functional.dropout(attention, self.dropout, self.training)
        degrees = sum_at_target(h.new_ones(len(target), 1))
        if self.kind == "gcn":
            return (degrees[source] * degrees[target]).rsqrt()
        return 1 / degrees[target]


class GraphNetwork(nn.Module):
    """Convolution, batch norm and ReLU in each layer. Every layer's sum is read out, as in GIN."""

    def __init__(
        self,
        features: int,
        outputs: int,
        kind: str,
        hops: int,
        width: int,
        dropout: float = 0.5,
        edge_features: int = 0,
        mean_size: float = 1.0,
    ) -> None:
        super().__init__()
        self.mean_size = mean_size
        widths = [features] + [width] * hops
        self.convolutions = nn.ModuleList(
            Convolution(kind, inputs, width, 4, 0.0, edge_features) for inputs in widths[:-1]
        )
        self.norms = nn.ModuleList(nn.Sequential(BatchNorm(width), nn.ReLU()) for _ in range(hops))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(sum(widths), outputs))

    def forward(self, batch: Batch) -> Tensor:
        states = [batch.x]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            states.append(norm(convolution(states[-1], batch.edge_index, batch.edge_attr)))
        sums = sum_pool(torch.cat(states, dim=1), batch.batch, batch.num_graphs)
        return self.head(sums / self.mean_size)


class NodeNetwork(nn.Module):
    """Two layers are the published GCN, GraphSAGE or GAT.

    Any other network gets residual paths, norms and a linear head, as in Platonov et al. (2023).
    """

    def __init__(
        self,
        features: int,
        outputs: int,
        kind: str,
        hops: int,
        width: int,
        dropout: float,
        edge_features: int = 0,
    ) -> None:
        super().__init__()
        self.dropout, self.residual = dropout, hops != 2 or kind == "gin"
        self.activation = functional.elu if kind == "gat" else functional.relu
        self.first = Convolution(kind, features, width, 8, dropout, edge_features)
        if self.residual:
            self.skip = nn.Linear(features, width)
            self.inner = nn.ModuleList(
                Convolution(kind, width, width, 8, 0.0, edge_features) for _ in range(hops - 1)
            )
            self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.inner)
            self.head = nn.Linear(width, outputs)
        else:
            self.last = Convolution(kind, width, outputs, 1, dropout, edge_features)

    def forward(self, batch: Batch) -> Tensor:
        x, edges = batch.x, (batch.edge_index, batch.edge_attr)
        if not self.residual:
            h = self.activation(self.first(self._drop(x), *edges))
            return self.last(self._drop(h), *edges)
        h = self.activation(self.first(x, *edges) + x @ self.skip.weight.T + self.skip.bias)
        for norm, layer in zip(self.norms, self.inner, strict=True):
            h = h + self._drop(self.activation(layer(norm(h), *edges)))
        return self.head(h)

    def l2_penalty(self) -> Tensor | float:
        """Return Kipf and Welling's penalty, which matters with twenty labels a class."""
        if self.residual or not self.dropout:
            return 0.0
        return 5e-4 / 2 * sum(weight.square().sum() for weight in self.parameters())

    def _drop(self, x: Tensor) -> Tensor:
        if not x.is_sparse:
            return functional.dropout(x, self.dropout, self.training)
        return with_values(x, functional.dropout(x.values(), self.dropout, self.training))


class MessagePassing(nn.Module):
    """A `GraphNetwork`, or for nodes and links a `NodeNetwork`. A subclass names the `kind`."""

    kind: str

    def __init__(
        self,
        features: int,
        outputs: int,
        hops: int = 3,
        width: int = 32,
        dropout: float = 0.5,
        edge_features: int = 0,
        mean_size: float = 1.0,
        whole_graphs: bool = True,
    ) -> None:
        super().__init__()
        arguments = features, outputs, self.kind, hops, width or features, dropout, edge_features
        self.reads_sparse = not whole_graphs
        self.layers: GraphNetwork | NodeNetwork
        if whole_graphs:
            self.layers = GraphNetwork(*arguments, mean_size)
        else:
            self.layers = NodeNetwork(*arguments)

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(batch)

    def l2_penalty(self) -> Tensor | float:
        return self.layers.l2_penalty() if isinstance(self.layers, NodeNetwork) else 0.0


class GCN(MessagePassing):
    kind = "gcn"


class GraphSAGE(MessagePassing):
    kind = "graphsage"


class GAT(MessagePassing):
    kind = "gat"


class GIN(MessagePassing):
    kind = "gin"
