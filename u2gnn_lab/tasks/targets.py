"""What is predicted of each item: one column of values, or several, with gaps.

A model's *outputs* are (items, width). `decode` turns them into *predictions* of the same shape,
which is what the metrics read and a run stores. For a target on a log scale, `y`, outputs and
predictions are all logarithms: only `values`, `bounds` and the tables give the user's own units.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config

# The metrics. Each knows its unit, and whether more is better.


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


class Target(ABC):
    metrics: tuple[str, ...]  # the first is the default
    probe_name: str  # the linear model, in words
    constant_name: str  # the baseline that ignores its input
    figures: tuple[str, ...]  # those in `u2gnn_lab.figures` that show its errors
    noun: str  # what one true value is called
    y: np.ndarray  # (items, columns)
    known: np.ndarray  # False at the gaps
    also_reported: tuple[str, ...] = ()  # metrics that a run gives, whichever it is judged by
    classes = 0  # how many there are: none for numbers
    unit = ""  # of a single target, such as "nM"
    log_scale = False  # whether a single target is learned and scored as its base-10 logarithm

    def __init__(self, data: GraphDataset) -> None:
        assert data.y is not None
        self.data, self.y = data, data.y.reshape(len(data.y), -1)
        self.columns = self.y.shape[1]
        self.names = data.target_names or ("label",)

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of outputs that a model needs."""

    @property
    @abstractmethod
    def output_names(self) -> pd.Index:
        """What each output stands for."""

    @property
    def labelled(self) -> np.ndarray:
        """The items that can be trained on or scored."""
        return np.flatnonzero(self.known.any(1))

    @abstractmethod
    def strata(self, items: np.ndarray) -> np.ndarray:
        """Put each item in a stratum by its value. Folds share each stratum out evenly."""

    def settings(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the settings in which these targets depart from a preset's `values`."""
        usual = self.data.usual_metric
        return {"metric": usual if usual in self.metrics else self.metrics[0]}

    def metric(self, asked: str) -> str:
        """Return the form of this metric that suits these targets."""
        return asked

    def column(self, which: int | str = 0) -> Target:
        """Pick one of several targets, by its position or its name."""
        number = self.position(which)
        return self if self.columns == 1 else self._single_targets[number]

    @cached_property
    def _single_targets(self) -> list[Target]:
        return [
            type(self)(replace(self.data, target_names=(name,), **self._fields_of(number)))
            for number, name in enumerate(self.names)
        ]

    def _fields_of(self, column: int) -> dict[str, Any]:
        return {"y": self.y[:, column]}

    def position(self, which: int | str) -> int:
        if which in self.names or which in range(self.columns):
            return self.names.index(which) if isinstance(which, str) else which
        raise LabError(f"There is no target {which!r}. There are: {listed(self.names, 20)}.")

    def part(self, predictions: np.ndarray, which: int | str) -> np.ndarray:
        """Take one target's share of the last axis."""
        return np.split(predictions, self.columns, axis=-1)[self.position(which)]

    def scale(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shift and spread that turn standardised outputs into values like `y`."""
        return np.zeros(self.width), np.ones(self.width)

    def importance(self, items: np.ndarray, balanced: bool) -> np.ndarray:
        """Weigh each value in the loss of a model of these items, as (all items, columns)."""
        return self.known / self.columns

    @abstractmethod
    def truth(self, items: np.ndarray) -> np.ndarray:
        """Return every item's `batch.y`, as a model of these items is taught it."""

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor, config: Config) -> Tensor:
        """Compute (items, columns) losses, before weighting. They must be finite at the gaps."""

    @abstractmethod
    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        """Turn a network's rescaled outputs, or a `Probe`'s, into predictions."""

    def encode(self, predictions: np.ndarray) -> np.ndarray:
        """Return outputs that `decode` turns into these predictions."""
        return predictions

    @abstractmethod
    def validate(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        """Compute the metric and the loss on `items`, for a model of the `trained` ones."""

    def measure(self, predictions: np.ndarray, items: np.ndarray, config: Config) -> float:
        """Score predictions for these items. The result is NaN where the metric is undefined."""
        return measure(config.metric, self.y[items], predictions)

    def measure_folds(
        self, predictions: list[np.ndarray], tests: list[np.ndarray], config: Config
    ) -> list[float]:
        """Score each fold's predictions for its test items."""
        return [self.measure(*fold, config) for fold in zip(predictions, tests, strict=True)]

    def measured_as(self, metric: str) -> str:
        """Name the metric with the scale that it is on, as in "rmse in log10 nM"."""
        return metric

    @cached_property
    def varies(self) -> np.ndarray:
        """For each column, whether it has more than one value."""
        columns = zip(self.y.T, self.known.T, strict=True)
        return np.array([len(np.unique(y[known])) > 1 for y, known in columns])

    @abstractmethod
    def perfect(self) -> np.ndarray:
        """Return the (items, width) predictions of a model that is never wrong. Gaps are 0."""

    @abstractmethod
    def constant(self, items: np.ndarray) -> np.ndarray:
        """Return the best prediction for these items that ignores its input."""

    @abstractmethod
    def values(self, predictions: np.ndarray) -> np.ndarray:
        """Convert predictions to the user's own classes or units."""

    def probabilities(self, predictions: np.ndarray) -> np.ndarray:
        raise LabError("The targets are numbers, which have no probabilities. Use predict.")

    def table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        """Tabulate predictions beside the truth, if it is known. NaN was never predicted.

        With several targets, each heading starts with its target's name and a colon.
        """
        columns = range(self.columns)
        return self.side_by_side([self.column_table(predictions, labels, n) for n in columns])

    def side_by_side(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        if self.columns > 1:
            parts = [x.add_prefix(f"{name}: ") for name, x in zip(self.names, parts, strict=True)]
        return pd.concat(parts, axis=1)

    @abstractmethod
    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Measure how far off each of one column's predictions is."""

    @abstractmethod
    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        """Return the values that lie within `limit`: one for each class, or for each number."""

    def column_table(
        self, predictions: np.ndarray, labels: np.ndarray | None, column: int
    ) -> pd.DataFrame:
        """Tabulate one target as `table` does, under the plain headings."""
        column_labels = None if labels is None else labels.reshape(len(labels), -1)[:, column]
        return self.column(column)._column_table(self.part(predictions, column), column_labels)

    @abstractmethod
    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame: ...
