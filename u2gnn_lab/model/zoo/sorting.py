"""Two networks that put a graph's nodes in order: PATCHY-SAN and DGCNN."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.zoo.graph_ops import dense_head, padded, spread

# PATCHY-SAN: Niepert, Ahmed and Kutzkov, "Learning Convolutional Neural Networks for Graphs",
# ICML 2016.
#
# An image's pixels have an order, and a graph's nodes have none. So rank the nodes, keep as many of
# the first as an average graph has, and give each a receptive field: its nearest nodes, by distance
# and then by rank. The fields, side by side, are read by an ordinary one-dimensional network.
#
# Departures: nodes are ranked by degree, then by their numbers of longer walks, then by their
# features, in place of WL colours and nauty. That one ranking also orders every field. Edge
# features are not read.

_KERNEL = 10  # fields that the second convolution reads at once


def ranks(rows: Tensor) -> Tensor:
    """Return each row's place in dictionary order. Equal rows share one."""
    return rows.unique(dim=0, return_inverse=True)[1]


def receptive_fields(rank: Tensor, batch: Batch, size: int) -> Tensor:
    """List each node, then its nearest: (n, size). The number n pads a field that runs short."""
    n, order = len(rank), rank.argsort()
    place = order.argsort()  # until the last line, a node goes by its place in the ranking
    source, target = place[batch.edge_index]
    edges = (source * n + target).sort().values
    source, target = edges // n, edges % n
    slot = torch.arange(len(edges), device=edges.device) - torch.searchsorted(source, source)
    near = place.new_full((n + 1, size), n)  # no field has room for a node's later neighbours
    near[source[slot < size], slot[slot < size]] = target[slot < size]

    # Dijkstra's search from every node at once. A waiting node is distance·2³² + its place.
    field, waiting, never = place[:, None], near[:n, :0], (size << 32) + n
    distance = torch.zeros_like(field)
    for _ in range(size - 1):
        new = near[field[:, -1]]
        useless = (new == n) | (new[:, None] == field[..., None]).any(1)
        keys = ((distance + 1) << 32) + new
        waiting = torch.cat([waiting, torch.where(useless, never, keys)], dim=1)
        best = waiting.amin(1, keepdim=True)
        distance, node = best >> 32, best & 0xFFFFFFFF
        waiting.masked_fill_(waiting & 0xFFFFFFFF == node, never)
        field = torch.cat([field, node], dim=1)
    return nn.functional.pad(order, (0, 1), value=n)[field]


class PSCN(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 16,
        hidden: int = 128,
        dropout: float = 0.5,
        field: int = 10,
        mean_size: float = 30,
    ) -> None:
        super().__init__()
        self.field, self.length = field, max(round(mean_size), _KERNEL)
        self.head = nn.Sequential(
            nn.Conv1d(field * features, width, 1),
            nn.ReLU(),
            nn.Conv1d(width, width // 2, _KERNEL),
            nn.ReLU(),
            nn.Flatten(),
            dense_head(width // 2 * (self.length - _KERNEL + 1), hidden, outputs, dropout),
        )

    def forward(self, batch: Batch) -> Tensor:
        walks = [torch.ones_like(batch.x[:, :1], dtype=torch.long)]
        for _ in range(3):
            walks.append(spread(walks[-1], batch))
        rank = ranks(torch.cat([-torch.cat(walks[1:], 1), batch.x.detach()], dim=1))
        fields = receptive_fields(rank, batch, self.field)
        # Nodes of equal rank are ordered by their fields, so the numbering never decides.
        seen = nn.functional.pad(rank, (0, 1), value=len(rank))[fields]
        order = ranks(torch.cat([batch.batch[:, None], seen], dim=1)).argsort()
        x = nn.functional.pad(batch.x, (0, 0, 0, 1))[fields[order]].flatten(1)
        rows = padded(x, batch)[0].mT
        return self.head(nn.functional.pad(rows, (0, self.length - rows.shape[2])))  # pads or cuts


# DGCNN: Zhang, Cui, Neumann and Chen, "An End-to-End Deep Learning Architecture for Graph
# Classification", AAAI 2018.
#
# Graph convolutions give each node a row. The rows are sorted by their last number, and the first
# k of them are read by an ordinary one-dimensional network.


class DGCNN(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        k: int = 30,
        width: int = 32,
        hops: int = 4,
        hidden: int = 128,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        widths, self.k = (features, *[width] * (hops - 1), 1), k
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        self.join = nn.Identity()  # a layer, so that its output is found as the nodes' encodings
        self.head = nn.Sequential(
            nn.Conv1d(sum(widths[1:]), 16, 1),
            nn.ReLU(),
            nn.MaxPool1d(2),
            nn.Conv1d(16, 32, 5),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * (k // 2 - 4), hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, outputs),
        )

    def forward(self, batch: Batch) -> Tensor:
        x, states = batch.x, []
        degree = spread(torch.ones_like(x[:, :1]), batch)
        for layer in self.layers:
            x = torch.tanh(spread(layer(x), batch) / degree)
            states.append(x)
        rows, real = padded(self.join(torch.cat(states, dim=1)), batch)
        order = rows[..., -1].masked_fill(~real, -torch.inf).argsort(descending=True, stable=True)
        first = rows.take_along_dim(order[:, : self.k, None], dim=1)  # SortPooling
        return self.head(nn.functional.pad(first.mT, (0, self.k - first.shape[1])))
