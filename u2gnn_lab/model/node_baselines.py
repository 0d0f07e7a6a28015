"""GCN, GraphSAGE and GAT for node tasks, as their papers train them, in plain torch."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.batch import Batch

_HEADS = 8


class Convolution(nn.Module):
    """`x` may be sparse. `edges` are (source, target), with no self-loops."""

    def __init__(self, kind: str, inputs: int, outputs: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.kind, self.heads, self.dropout = kind, heads, dropout
        parts = 2 if kind == "graphsage" else 1  # the neighbours', and the node's own
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, parts * outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        if kind == "gat":
            self.asks = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, outputs // heads)))
            self.offers = nn.Parameter(nn.init.xavier_uniform_(torch.empty_like(self.asks)))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        h: Tensor = x @ self.weight
        own: Tensor = self.bias
        if self.kind == "graphsage":
            h, own = h[:, : len(own)], h[:, len(own) :] + own
        else:
            edges = torch.cat([edges, torch.arange(len(h), device=h.device).expand(2, -1)], 1)
        (source, target), h = edges, h.unflatten(1, (self.heads, -1))
        degrees = target.bincount(minlength=len(h)).to(h)[:, None]
        if self.kind == "gcn":
            weights = (degrees[source] * degrees[target]).rsqrt()
        elif self.kind == "graphsage":
            weights = 1 / degrees[target]
        else:
            asked, offered = (h * self.asks).sum(-1), (h * self.offers).sum(-1)
            scores = asked.index_select(0, target) + offered.index_select(0, source)
            odds = functional.leaky_relu(scores, 0.2).clamp(-60, 60).exp()
            totals = torch.zeros_like(asked).index_add(0, target, odds).index_select(0, target)
            weights = functional.dropout(odds / totals, self.dropout, self.training)
        messages = h.index_select(0, source) * weights[..., None]
        return torch.zeros_like(h).index_add(0, target, messages).flatten(1) + own


class NodeNetwork(nn.Module):
    """Two layers are the published network. More get residual paths and norms, as in Platonov
    et al. (2023), without which they do not train.
    """

    def __init__(
        self, features: int, outputs: int, kind: str, layers: int, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout, self.deep, heads = dropout, layers > 2, _HEADS if kind == "gat" else 1
        self.activation = functional.elu if kind == "gat" else functional.relu
        self.first = Convolution(kind, features, width, heads, dropout)
        inner = range(layers - 1 if self.deep else 0)
        self.inner = nn.ModuleList(Convolution(kind, width, width, heads, 0.0) for _ in inner)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in inner)
        if self.deep:
            self.own, self.head = nn.Linear(features, width), nn.Linear(width, outputs)
        else:
            self.last = Convolution(kind, width, outputs, 1, dropout)

    def forward(self, batch: Batch) -> Tensor:
        x, edges = batch.x if batch.sparse_x is None else batch.sparse_x, batch.edge_index
        if self.deep:
            h = self.activation(self.first(x, edges) + x @ self.own.weight.T + self.own.bias)
            for norm, layer in zip(self.norms, self.inner, strict=True):
                h = h + self._drop(self.activation(layer(norm(h), edges)))
            return self.head(h)
        h = self.activation(self.first(self._drop(x), edges))
        return self.last(self._drop(h), edges)

    def l2_penalty(self) -> Tensor | float:
        """Kipf and Welling's, which matters with twenty labels a class."""
        return 0.0 if self.deep else 5e-4 / 2 * sum(x.square().sum() for x in self.parameters())

    def _drop(self, x: Tensor) -> Tensor:
        if not x.is_sparse:
            return functional.dropout(x, self.dropout, self.training)
        values = functional.dropout(x.values(), self.dropout, self.training)
        return torch.sparse_coo_tensor(
            x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
        )
