"""The metrics. Each knows its unit, and whether more is better."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Metric:
    compute: Callable[[np.ndarray, np.ndarray], float]  # of one target's truth and predictions
    unit: str = "%"  # "" for the target's own unit, or none
    sign: int = 1  # −1 if less is better
    needs_variety: bool = False  # it is undefined where all the true values are equal

    def text(self, value: float, signed: bool = False) -> str:
        """Round a value as it is shown everywhere, without its unit."""
        if np.isnan(value):
            return "undefined"
        rounding = ".1f" if self.unit else ",.0f" if 100 <= abs(value) < 1e7 else "#.3g"
        return format(value, f"+{rounding}" if signed else rounding)


def _sklearn(name: str) -> Callable[..., float]:
    return getattr(import_module("sklearn.metrics"), name)  # it is slow to import


def _accuracy(y: np.ndarray, scores: np.ndarray) -> float:
    return 100 * float(np.mean(scores.argmax(1) == y))


def recalls(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the percentage of each class that is found, or NaN for a class that `y` lacks."""
    classes = scores.shape[1]
    hits = np.bincount(y, scores.argmax(1) == y, classes)
    with np.errstate(invalid="ignore"):
        return 100 * hits / np.bincount(y, minlength=classes)


def _balanced_accuracy(y: np.ndarray, scores: np.ndarray) -> float:
    return float(np.nanmean(recalls(y, scores)))


def _against_the_rest(name: str) -> Callable[[np.ndarray, np.ndarray], float]:
    """Score the second of two classes. With more, average each class against the rest."""

    def compute(y: np.ndarray, scores: np.ndarray) -> float:
        classes = np.unique(y)[1:] if scores.shape[1] == 2 else np.unique(y)
        return 100 * float(np.mean([_sklearn(name)(y == c, scores[:, c]) for c in classes]))

    return compute


def _mean_reciprocal_rank(y: np.ndarray, scores: np.ndarray) -> float:
    """Rank each edge among all the non-edges. One that ties takes the middle of its ranks."""
    non_edges, edges = np.sort(-scores[y == 0, 1]), -scores[y == 1, 1]
    ranks = 1 + (non_edges.searchsorted(edges, "left") + non_edges.searchsorted(edges, "right")) / 2
    return 100 * float(np.mean(1 / ranks))


def _hits(k: int) -> Callable[[np.ndarray, np.ndarray], float]:
    """Count the edges that score above the k-th best non-edge. A tie is a miss."""

    def compute(y: np.ndarray, scores: np.ndarray) -> float:
        non_edges = np.sort(scores[y == 0, 1])
        if len(non_edges) <= k:
            return np.nan
        return 100 * float(np.mean(scores[y == 1, 1] > non_edges[-k]))

    return compute


def _of_numbers(name: str) -> Callable[[np.ndarray, np.ndarray], float]:
    return lambda y, guesses: _sklearn(name)(y, guesses[:, 0])


def _relative(name: str) -> Callable[[np.ndarray, np.ndarray], float]:
    """Divide by the true values' standard deviation, so that 1 is no better than their mean."""
    return lambda y, guesses: _sklearn(name)(y, guesses[:, 0]) / y.std()


METRICS = {
    "accuracy": Metric(_accuracy),
    "balanced-accuracy": Metric(_balanced_accuracy, needs_variety=True),
    "roc-auc": Metric(_against_the_rest("roc_auc_score"), needs_variety=True),
    "average-precision": Metric(_against_the_rest("average_precision_score"), needs_variety=True),
    "mrr": Metric(_mean_reciprocal_rank, needs_variety=True),
    "hits@20": Metric(_hits(20), needs_variety=True),
    "hits@100": Metric(_hits(100), needs_variety=True),
    "rmse": Metric(_of_numbers("root_mean_squared_error"), "", -1),
    "mae": Metric(_of_numbers("mean_absolute_error"), "", -1),
    "relative-rmse": Metric(_relative("root_mean_squared_error"), "", -1, needs_variety=True),
    "relative-mae": Metric(_relative("mean_absolute_error"), "", -1, needs_variety=True),
    "r2": Metric(_of_numbers("r2_score"), "", needs_variety=True),
}


def measure_each(metric: str, y: np.ndarray, predictions: np.ndarray) -> list[float]:
    """Score each target. One with no value, or with too few for the metric, gets NaN.

    For classes, `y` holds their positions, and `predictions` a score for each. Gaps are −1 among
    classes and NaN among numbers.
    """
    y, rule, scores = y.reshape(len(y), -1), METRICS[metric], []
    for column, guess in zip(y.T, predictions.reshape(*y.shape, -1).swapaxes(0, 1), strict=True):
        known = column >= 0 if rule.unit else ~np.isnan(column)
        enough = len(np.unique(column[known])) > rule.needs_variety
        scores.append(float(rule.compute(column[known], guess[known])) if enough else np.nan)
    return scores


def measure(metric: str, y: np.ndarray, predictions: np.ndarray) -> float:
    """Average the targets that can be scored. With none, the metric is undefined: NaN."""
    return mean_of_defined(measure_each(metric, y, predictions))


def mean_of_defined(scores: ArrayLike) -> float:
    """Average the scores that are not NaN. With none, return NaN."""
    values = np.asarray(scores, float)
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan
