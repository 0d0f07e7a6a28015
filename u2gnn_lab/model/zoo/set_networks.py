"""Two networks that read a graph as a set of nodes: GFN, and one of soft histograms."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.u2gnn import sum_pool
from u2gnn_lab.model.zoo.graph_ops import BatchNorm, dense_head, smooth, spread

# GFN: Chen, Bian and Sun, "Are Powerful Graph Neural Nets Necessary?", 2019.
#
# The graph is used once, before any weights: each node gets its degree, and its features averaged
# over 1 to 3 hops. The rest is a network on a set of nodes.


class GFN(nn.Module):
    def __init__(
        self, features: int, outputs: int, width: int = 128, hops: int = 3, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.hops, self.dropout = hops, nn.Dropout(dropout)
        inputs = 1 + features * (hops + 1)
        self.nodes = nn.Sequential(*(_layer(d, width) for d in (inputs, width, width, width)))
        self.head = nn.Sequential(_layer(width, width), BatchNorm(width), nn.Linear(width, outputs))

    def forward(self, batch: Batch) -> Tensor:
        degree, powers = spread(torch.ones_like(batch.x[:, :1]), batch), [batch.x]
        for _ in range(self.hops):
            powers.append(smooth(powers[-1], batch))
        encodings = self.nodes(torch.cat([degree - 1, *powers], dim=1))
        return self.head(self.dropout(sum_pool(encodings, batch.batch, batch.num_graphs)))


def _layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(BatchNorm(inputs), nn.Linear(inputs, outputs), nn.ReLU())


# A soft-histogram network of our own. It takes one idea from Seo, Loukas and Perraudin,
# "Discriminative Structural Graph Classification", 2019, and is not their DSGC, which filters
# impulses by Chebyshev polynomials and reads no node labels.
#
# A sum cannot tell the neighbours {−1, 1} from {0, 0}, and a histogram can. So each node gathers
# both the sum and a histogram of its neighbours' numbers, and so does the readout of each graph.
# The bins are soft, to let gradients through.


def soft_bins(x: Tensor, bins: int) -> Tensor:
    """Share each value in [−1, 1] between the two nearest bin centres: (n, columns · bins)."""
    centres = torch.linspace(-1, 1, bins, dtype=x.dtype, device=x.device)
    return (1 - (x[..., None] - centres).abs() * (bins - 1) / 2).relu().flatten(1)


class SoftHistogram(nn.Module):
    def __init__(
        self,
        features: int,
        outputs: int,
        width: int = 16,
        hops: int = 2,
        hidden: int = 64,
        dropout: float = 0.5,
        bins: int = 5,
    ) -> None:
        super().__init__()
        self.bins, summary = bins, width * (1 + bins)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(d, width), BatchNorm(width), nn.Tanh())
            for d in [features] + [width + summary] * hops
        )
        total = (1 + hops) * summary
        self.head = nn.Sequential(BatchNorm(total), dense_head(total, hidden, outputs, dropout))

    def forward(self, batch: Batch) -> Tensor:
        x, pooled = batch.x, []
        for layer in self.layers:
            h = layer(x)
            message = torch.cat([h, soft_bins(h, self.bins)], dim=1)
            pooled.append(sum_pool(message, batch.batch, batch.num_graphs))
            if layer is not self.layers[-1]:
                x = torch.cat([h, spread(message, batch) - message], dim=1)
        return self.head(torch.cat(pooled, dim=1))
