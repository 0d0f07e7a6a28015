"""The difference between two models that were scored on the same folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks.metrics import METRICS


@dataclass(frozen=True)
class Difference:
    """In the metric's unit. A single fold gives no interval: `low` and `high` are then NaN."""

    mean: float
    low: float
    high: float

    def verdict(self, metric: str) -> str:
        """Whether the first is clearly "better", clearly "worse", or that is "unclear"."""
        if not (self.low > 0 or self.high < 0):
            return "unclear"
        return "better" if METRICS[metric].sign * self.mean > 0 else "worse"


def overlap(splits: Splits) -> float:
    """Test graphs per training graph."""
    return float(np.mean([len(fold.test) / len(fold.known) for fold in splits.folds]))


def paired_difference(
    first: Sequence[float], second: Sequence[float], overlap: float, level: float = 0.95
) -> Difference:
    """First minus second, with the corrected interval of Nadeau and Bengio (2003).

    Folds share most of their training graphs, so their scores are not independent. The usual
    variance of a mean, s²/k, is too small, and becomes s²(1/k + test/train).
    """
    gaps = np.subtract(first, second)
    k, mean = len(gaps), float(gaps.mean())
    if k < 2:
        return Difference(mean, np.nan, np.nan)
    error = np.sqrt(gaps.var(ddof=1) * (1 / k + overlap))
    margin = float(stats.t.ppf((1 + level) / 2, k - 1) * error)
    return Difference(mean, mean - margin, mean + margin)
