"""The few operations on a batch that the networks beside U2GNN share, in plain torch."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from u2gnn_lab.errors import LabError
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.u2gnn import sum_pool


def spread(x: Tensor, batch: Batch) -> Tensor:
    """Add its neighbours' rows to each node's row: (A + I)·x."""
    source, target = batch.edge_index
    return x.index_add(0, target, x.index_select(0, source))


def smooth(x: Tensor, batch: Batch) -> Tensor:
    """Average over neighbours as a GCN does: D^-½·(A + I)·D^-½·x."""
    scale = spread(torch.ones_like(x[:, :1]), batch).rsqrt()
    return scale * spread(scale * x, batch)


def mean_pool(x: Tensor, batch: Batch) -> Tensor:
    """Return each graph's mean row."""
    return sum_pool(x, batch.batch, batch.num_graphs) / batch.batch.bincount()[:, None]


def padded(x: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the rows as (graphs, most nodes, width), and which places hold a node."""
    sizes = batch.batch.bincount(minlength=batch.num_graphs)
    real = torch.arange(int(sizes.max()), device=x.device) < sizes[:, None]
    return x.new_zeros(*real.shape, x.shape[1]).index_put((real,), x), real


def edge_embedding(edge_features: int, width: int) -> nn.Module | None:
    """Return None if the edges are all alike: their first column only says "is a neighbour"."""
    return nn.Linear(edge_features, width, bias=False) if edge_features > 1 else None


class BatchNorm(nn.BatchNorm1d):
    """It survives a batch of one row, by using its running statistics for that."""

    def forward(self, x: Tensor) -> Tensor:
        use_batch = self.training and len(x) > 1
        statistics = self.running_mean, self.running_var
        return nn.functional.batch_norm(x, *statistics, self.weight, self.bias, use_batch)


def dense_head(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Module:
    """Build the layers that turn a graph's pooled row into its outputs."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


# What IEGN and PPGN share: a graph as an n×n tensor, with a few channels for each pair of nodes.
#
# A batch's tensors lie end to end, row by row, so no work is spent on padding.


class Pairs:
    """Where each pair (i, j) of one graph's nodes lies in a tensor of shape (pairs, channels)."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.sizes = batch, batch.batch.bincount()
        n, first_node = self.sizes[batch.batch], (self.sizes.cumsum(0) - self.sizes)[batch.batch]
        self.offset = n.cumsum(0) - n - first_node  # (i, j) lies at offset[i] + j
        self.i = torch.repeat_interleave(n)
        self.j = torch.arange(len(self.i), device=n.device) - self.offset[self.i]
        self.diagonal = self.offset + torch.arange(len(n), device=n.device)
        self.transposed = self.offset[self.j] + self.i

    def tensor(self, x: Tensor, edge_rows: Tensor | None = None) -> Tensor:
        """Put the adjacency matrix in channel 0, and the nodes' and edges' rows in the others."""
        source, target = self.batch.edge_index
        tensor = x.new_zeros(len(self.i), 1 + x.shape[1])
        tensor[self.offset[source] + target, 0] = 1
        if edge_rows is not None:
            tensor[self.offset[source] + target, 1:] = edge_rows
        tensor[self.diagonal, 1:] = x
        return tensor

    def means(self, x: Tensor, node: Tensor) -> Tensor:
        """Average each node's row if `node` is `i`, or its column if `node` is `j`."""
        return sum_pool(x, node, self.batch.num_nodes) / self.sizes[self.batch.batch, None]


class PairNetwork(nn.Module):
    """Layers on that tensor. The head reads each channel's mean: on the diagonal, and in all."""

    most_nodes, most_pairs = 700, 5_000_000  # in a graph, and in a batch
    reads_edge_features = True

    def __init__(
        self,
        features: int,
        outputs: int,
        layers: Iterable[nn.Module],
        width: int,
        hidden: int,
        dropout: float,
        edge_features: int,
    ) -> None:
        super().__init__()
        self.project, self.layers = nn.Linear(features, width - 1), nn.ModuleList(layers)
        self.nodes = nn.Identity()  # a layer, so that its output is found as the nodes' encodings
        self.head = dense_head(2 * width, hidden, outputs, dropout)
        self.embed_edges = edge_embedding(edge_features * self.reads_edge_features, width - 1)

    @classmethod
    def require_small(cls, sizes: list[int]) -> None:
        why = f"{cls.__name__} keeps numbers for every pair of nodes, so its limit is"
        if max(sizes) > cls.most_nodes:
            raise LabError(f"{why} {cls.most_nodes:,} nodes a graph. One has {max(sizes):,}.")
        if sum(n * n for n in sizes) > cls.most_pairs:
            raise LabError(f"{why} {cls.most_pairs:,} pairs a batch. Lower batch_size.")

    def forward(self, batch: Batch) -> Tensor:
        self.require_small(batch.batch.bincount().tolist())
        pairs = Pairs(batch)
        edge_rows = None if self.embed_edges is None else self.embed_edges(batch.edge_attr)
        x = pairs.tensor(self.project(batch.x), edge_rows)
        for layer in self.layers:
            x = layer(x, pairs)
        encodings = self.nodes(torch.cat([x[pairs.diagonal], pairs.means(x, pairs.i)], dim=1))
        return self.head(mean_pool(encodings, batch))
