"""What is predicted of each item: one column of values, or several, with gaps.

A model's *outputs* are (items, width). `decode` turns them into *predictions* of the same shape,
which is what the metrics read and a run stores.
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

    def __init__(self, data: GraphDataset) -> None:
        assert data.y is not None
        self.data, self.y = data, data.y.reshape(len(data.y), -1)
        self.columns = self.y.shape[1]
        self.names = data.target_names or ("label",)

    @property
    @abstractmethod
    def width(self) -> int:
        """How many outputs a model needs."""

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
        """A whole number for each of these, from their values alone. Folds share each out."""

    def settings(self, values: dict[str, Any]) -> dict[str, Any]:
        """Where these targets depart from a preset's `values`."""
        usual = self.data.usual_metric
        return {"metric": usual if usual in self.metrics else self.metrics[0]}

    def metric(self, asked: str) -> str:
        """The form of this metric that suits these targets."""
        return asked

    def column(self, which: int | str = 0) -> Target:
        """One of several targets, by its position or its name. Views show one at a time."""
        number = self.position(which)
        return self if self.columns == 1 else self._alone[number]

    @cached_property
    def _alone(self) -> list[Target]:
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
        """One target's share of the last axis."""
        return np.split(predictions, self.columns, axis=-1)[self.position(which)]

    def scale(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shift and spread that turn the outputs of a model of these items into real units."""
        return np.zeros(self.width), np.ones(self.width)

    def importance(self, items: np.ndarray, balanced: bool) -> np.ndarray:
        """(all items, columns): each value's weight in the loss of a model of these items."""
        return self.known / self.columns

    @abstractmethod
    def truth(self, items: np.ndarray) -> np.ndarray:
        """Every item's `batch.y`, as a model of these items is taught it."""

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor, config: Config) -> Tensor:
        """(items, columns), before weighting. It must be finite at the gaps."""

    @abstractmethod
    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        """Predictions from a network's outputs in real units, or from a `Probe`'s."""

    def encode(self, predictions: np.ndarray) -> np.ndarray:
        """Outputs that `decode` turns into these predictions."""
        return predictions

    @abstractmethod
    def validate(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        """The metric and the loss on validation `items`, for a model of the `trained` ones."""

    def measure(self, predictions: np.ndarray, items: np.ndarray, config: Config) -> float:
        return measure(config.metric, self.y[items], predictions)

    @abstractmethod
    def perfect(self) -> np.ndarray:
        """(items, width): the predictions of a model that is never wrong. Gaps are 0."""

    @abstractmethod
    def constant(self, items: np.ndarray) -> np.ndarray:
        """(width,): the best prediction that ignores its input, as these items tell it."""

    @abstractmethod
    def values(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions as the user would write them."""

    def probabilities(self, predictions: np.ndarray) -> np.ndarray:
        raise LabError("The targets are numbers, which have no probabilities. Use predict.")

    def table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        """Predictions beside the truth, if it is known. A row of NaN was never predicted.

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
        """How far off each of one column's predictions is."""

    @abstractmethod
    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        """Return the values that lie within `limit`: one for each class, or for each number."""

    def column_table(
        self, predictions: np.ndarray, labels: np.ndarray | None, column: int
    ) -> pd.DataFrame:
        """The same for one target, under the plain headings."""
        own = None if labels is None else labels.reshape(len(labels), -1)[:, column]
        return self.column(column)._column_table(self.part(predictions, column), own)

    @abstractmethod
    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame: ...
