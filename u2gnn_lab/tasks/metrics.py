"""The metrics. Each knows its unit, and whether more is better."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.errors import LabError


@dataclass(frozen=True)
class Metric:
    compute: Callable[[np.ndarray, np.ndarray], float]  # of one target's truth and predictions
    unit: str = "%"  # "" for the target's own unit, or none
    sign: int = 1  # −1 if less is better
    ranks: bool = False  # it compares classes, so it says nothing where only one is present

    def text(self, value: float, signed: bool = False) -> str:
        """A value, rounded as it is shown everywhere, without its unit."""
        return format(value, f"{'+' if signed else ''}{'.1f' if self.unit else '#.3g'}")


def _accuracy(y: np.ndarray, scores: np.ndarray) -> float:
    return 100 * float(np.mean(scores.argmax(1) == y))


def _balanced_accuracy(y: np.ndarray, scores: np.ndarray) -> float:
    right = scores.argmax(1) == y
    return 100 * float(np.mean([right[y == c].mean() for c in np.unique(y)]))


def _roc_auc(y: np.ndarray, scores: np.ndarray) -> float:
    """Each class against the rest, from ranks (Mann and Whitney)."""
    present = np.unique(y)
    member = y[:, None] == present
    ranks, inside = pd.DataFrame(scores[:, present]).rank().to_numpy(), member.sum(0)
    wins = (ranks * member).sum(0) - inside * (inside + 1) / 2
    return 100 * float(np.mean(wins / (inside * (len(y) - inside))))


METRICS = {
    "accuracy": Metric(_accuracy),
    "balanced-accuracy": Metric(_balanced_accuracy),
    "roc-auc": Metric(_roc_auc, ranks=True),
}


def measure(metric: str, y: ArrayLike, predictions: ArrayLike) -> float:
    """Score predictions against the truth, as a run does.

    `y` holds positions among the classes, and `predictions` a probability for each class. A metric
    that ranks is 50 where only one class is present.
    """
    if metric not in METRICS:
        raise LabError(f"metric must be one of {', '.join(METRICS)}; got {metric!r}.")
    truth, guesses = (np.asarray(x.detach().cpu() if hasattr(x, "detach") else x)
                      for x in (y, predictions))  # fmt: skip
    if len(truth) != len(guesses) or not len(truth):
        raise LabError(f"There are {len(guesses)} predictions for {len(truth)} true values.")
    truth = truth.reshape(len(truth), -1)
    guesses, values = guesses.reshape(*truth.shape, -1), []
    for column, guess in zip(truth.T, guesses.swapaxes(0, 1), strict=True):
        known = column >= 0
        if len(np.unique(column[known])) > METRICS[metric].ranks:
            values.append(METRICS[metric].compute(column[known], guess[known]))
    return float(np.mean(values)) if values else 50.0
