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
    needs_variety: bool = False  # it says nothing where all the true values are equal

    def text(self, value: float, signed: bool = False) -> str:
        """A value, rounded as it is shown everywhere, without its unit."""
        rounding = ".1f" if self.unit else ",.0f" if 100 <= abs(value) < 1e7 else "#.3g"
        return format(value, f"+{rounding}" if signed else rounding)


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


def _average_precision(y: np.ndarray, scores: np.ndarray) -> float:
    """Of the second of two classes. With more, the mean of each class against the rest."""
    from sklearn.metrics import average_precision_score

    classes = [1] if scores.shape[1] == 2 else np.unique(y)
    return 100 * float(np.mean([average_precision_score(y == c, scores[:, c]) for c in classes]))


def _rmse(y: np.ndarray, guesses: np.ndarray) -> float:
    return float(np.sqrt(np.mean((guesses[:, 0] - y) ** 2)))


def _mae(y: np.ndarray, guesses: np.ndarray) -> float:
    return float(np.mean(np.abs(guesses[:, 0] - y)))


def _r2(y: np.ndarray, guesses: np.ndarray) -> float:
    return 1 - _rmse(y, guesses) ** 2 / float(np.var(y))


METRICS = {
    "accuracy": Metric(_accuracy),
    "balanced-accuracy": Metric(_balanced_accuracy),
    "roc-auc": Metric(_roc_auc, needs_variety=True),
    "average-precision": Metric(_average_precision, needs_variety=True),
    "rmse": Metric(_rmse, "", -1),
    "mae": Metric(_mae, "", -1),
    "r2": Metric(_r2, "", needs_variety=True),
}


def measure(metric: str, y: ArrayLike, predictions: ArrayLike) -> float:
    """Score predictions against the truth, as a run does.

    For classes, `y` holds their positions, and `predictions` a probability for each. Several
    targets are scored one by one, and averaged. Gaps, −1 among classes and NaN among numbers, are
    left out. So is a target whose values are all equal, for a metric that needs two.
    """
    if metric not in METRICS:
        raise LabError(f"metric must be one of {', '.join(METRICS)}; got {metric!r}.")
    truth, guesses = (np.asarray(x.detach().cpu() if hasattr(x, "detach") else x)
                      for x in (y, predictions))  # fmt: skip
    if len(truth) != len(guesses) or not len(truth):
        raise LabError(f"There are {len(guesses)} predictions for {len(truth)} true values.")
    truth = truth.reshape(len(truth), -1)
    guesses, values, rule = guesses.reshape(*truth.shape, -1), [], METRICS[metric]
    for column, guess in zip(truth.T, guesses.swapaxes(0, 1), strict=True):
        known = column >= 0 if rule.unit else ~np.isnan(column)
        if len(np.unique(column[known])) > rule.needs_variety:
            values.append(rule.compute(column[known], guess[known]))
    if values:
        return float(np.mean(values))
    return 50.0 if rule.unit else 0.0
