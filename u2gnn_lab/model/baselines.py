"""GCN, GraphSAGE, GAT and GIN, from DGL's layers. They differ only in the convolution."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from u2gnn_lab.batch import Batch
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.model.graph_ops import BatchNorm
from u2gnn_lab.model.u2gnn import sum_pool

_HEADS = 4


class BaselineNetwork(nn.Module):
    """Convolution, batch norm and ReLU in each layer. Every layer's sum is read out, as in GIN."""

    def __init__(
        self, features: int, outputs: int, kind: str, layers: int, width: int, mean_size: float
    ) -> None:
        super().__init__()
        widths = [features] + [width] * layers
        self.convolutions = nn.ModuleList(_convolution(kind, d, width) for d in widths[:-1])
        self.norms = nn.ModuleList(BatchNorm(width) for _ in range(layers))
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(sum(widths), outputs))
        self.loops = kind in ("gcn", "gat")  # the others have a term for the node itself
        self.mean_size = mean_size

    def forward(self, batch: Batch) -> Tensor:
        edges, x, states = batch.edge_index, batch.x, [batch.x]
        if self.loops:
            edges = torch.cat([edges, torch.arange(len(x)).expand(2, -1)], dim=1)
        graph = import_dgl().graph(tuple(edges), num_nodes=len(x))
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(convolution(graph, x).flatten(1)).relu()  # flatten joins GAT's heads
            states.append(x)
        sums = sum_pool(torch.cat(states, dim=1), batch.batch, batch.num_graphs)
        return self.head(sums / self.mean_size)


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
    inner = nn.Linear(inputs, outputs), BatchNorm(outputs), nn.ReLU()
    return GINConv(nn.Sequential(*inner, nn.Linear(outputs, outputs)), "sum")
