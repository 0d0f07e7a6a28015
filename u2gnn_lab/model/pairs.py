"""The readout of a link task: from two nodes' rows, and how close they are, to a pair's scores."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from u2gnn_lab.model.batch import Batch


class PairReadout(nn.Module):
    """Starts as a heuristic, a weighted sum of the measures of closeness, and learns to correct it.

    The correction reads the product of the two rows, which is the same either way round. If the
    pairs are `ordered`, it also reads their difference, which is not.
    """

    def __init__(self, width: int, weights: Sequence[float], ordered: bool) -> None:
        super().__init__()
        self.ordered = ordered
        self.heuristic = nn.Linear(len(weights), 1)
        self.heuristic.weight.data[0] = torch.tensor(weights)
        nn.init.constant_(self.heuristic.bias, -3.0)
        inputs = (2 * width if ordered else width) + len(weights)
        self.correction = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, rows: Tensor, batch: Batch) -> Tensor:
        """Return (pairs, 2): a score of 0 for "no edge", and the log-odds of an edge."""
        assert batch.pairs is not None and batch.closeness is not None
        u, v = (rows.index_select(0, end) for end in batch.pairs.T)
        parts = [u * v, u - v] if self.ordered else [u * v]
        odds = self.heuristic(batch.closeness)
        odds = odds + self.correction(torch.cat([*parts, batch.closeness], dim=1))
        return nn.functional.pad(odds, (1, 0))
