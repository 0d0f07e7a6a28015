"""GCN, GraphSAGE, GAT and GIN, from DGL's layers. They differ only in the convolution."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from u2gnn_lab.data.dgl_support import import_dgl

_HEADS = 4


class BaselineNetwork(nn.Module):
    """Convolution, batch norm and ReLU in each layer. Every layer's sum is read out, as in GIN."""

    def __init__(self, kind: str, features: int, classes: int, layers: int, width: int) -> None:
        super().__init__()
        widths = [features] + [width] * layers
        self.convolutions = nn.ModuleList(_convolution(kind, d, width) for d in widths[:-1])
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(sum(widths), classes))

    def forward(self, graph: Any, x: Tensor, pooling: Tensor) -> Tensor:
        """Logits, (graphs, classes). `pooling` is a sparse (graphs, nodes) matrix that sums."""
        sums = [pooling @ x]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(convolution(graph, x).flatten(1)).relu()  # flatten joins GAT's heads
            sums.append(pooling @ x)
        return self.head(torch.cat(sums, dim=1))


def needs_self_loops(kind: str) -> bool:
    """GraphSAGE and GIN have a term for the node itself. The others get it from a loop."""
    return kind in ("gcn", "gat")


def _convolution(kind: str, inputs: int, outputs: int) -> nn.Module:
    import_dgl()
    from dgl.nn import GATConv, GINConv, GraphConv, SAGEConv

    # allow_zero_in_degree only skips a check that the self-loops make needless.
    if kind == "gcn":
        return GraphConv(inputs, outputs, allow_zero_in_degree=True)
    if kind == "gat":
        return GATConv(inputs, outputs // _HEADS, _HEADS, allow_zero_in_degree=True)
    if kind == "graphsage":
        return SAGEConv(inputs, outputs, "mean")
    inner = nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()
    return GINConv(nn.Sequential(*inner, nn.Linear(outputs, outputs)), "sum")
