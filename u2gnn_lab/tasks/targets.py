"""What is predicted of each item: one column of values, or several, with gaps.

A model's *outputs* are (items, width). `decode` turns them into *predictions* of the same shape,
which is what the metrics read and a run stores. For a target on a log scale, `y`, outputs and
predictions are all logarithms: only `values`, `bounds` and the tables give the user's own units.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks.metrics import measure

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config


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
