"""The second variant in later versions of the U2GNN paper, which call the model UGformer.

Nothing is sampled. In each layer, every node attends to all the nodes of its graph, and only a
graph convolution after that knows the edges: H ← ReLU(BatchNorm((A + I)·H·W)).
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.zoo.graph_ops import BatchNorm, padded, spread


class UGformer(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 32,
        hops: int = 3,
        hidden: int = 64,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.project = nn.Linear(features, width)
        self.blocks = nn.ModuleList(u2gnn.Block(width, hidden) for _ in range(hops))
        self.weights = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(hops))
        self.norms = nn.ModuleList(nn.Sequential(BatchNorm(width), nn.ReLU()) for _ in range(hops))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(hops * width, outputs))

    def forward(self, batch: Batch) -> Tensor:
        x, sums = self.project(batch.x), []
        for block, weight, norm in zip(self.blocks, self.weights, self.norms, strict=True):
            h, real = padded(x, batch)  # each graph is one sequence
            h, _ = block(h, bias=torch.where(real, 0, -torch.inf)[:, None, None].to(h))
            x = norm(spread(weight(h[real]), batch))
            sums.append(u2gnn.sum_pool(x, batch.batch, batch.num_graphs))
        return self.head(torch.cat(sums, dim=1))  # every layer is read out
