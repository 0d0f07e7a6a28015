"""The parts of `train`, for a loop of your own. docs/models.md puts them together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from u2gnn_lab import sampler
from u2gnn_lab.arguments import data_and_config
from u2gnn_lab.batch import Batch
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation import paired
from u2gnn_lab.evaluation.folds import Fold, Splits, make_splits
from u2gnn_lab.evaluation.paired import Difference
from u2gnn_lab.inputs import Keys
from u2gnn_lab.sampler import Sampler
from u2gnn_lab.tasks.metrics import measure
from u2gnn_lab.training.setup import Setup, prepare

__all__ = ["Batch", "Batches", "Sampler", "features", "folds", "measure", "paired_test"]


def features(data: Any, config: Any = None, **settings: Any) -> pd.DataFrame:
    """X, as these settings make it: a row for each node, and named columns. Not standardised."""
    setup = _setup(data, config, settings)
    x = setup.inputs.rows(torch.arange(setup.data.num_nodes))
    return pd.DataFrame(x.numpy(), columns=setup.vocabulary.columns)


def folds(
    data: Any, config: Any = None, *, groups: Any = None, splits: Any = None, **settings: Any
) -> list[Fold]:
    """The folds that `train` would use. Each has `train`, `validation` and `test` positions."""
    setup = _setup(data, config, settings)
    return make_splits(setup.data, setup.config, groups, splits).folds


def paired_test(
    first: Sequence[float], second: Sequence[float], folds: Sequence[Fold] | Splits
) -> Difference:
    """First minus second, fold by fold: its `mean`, and the `low` and `high` of a 95% interval."""
    splits = folds if isinstance(folds, Splits) else Splits(list(folds), "")
    if not len(first) == len(second) == len(splits.folds):
        raise LabError(f"Give each model's score on each of the {len(splits.folds)} folds.")
    return paired.paired_difference(first, second, paired.overlap(splits))


class Batches:
    """Forms batches for a model that learns from the positions in `train`: by default, all.

    Numeric features are standardised on those. `features` and `outputs` are the widths that a
    network needs.
    """

    def __init__(
        self, data: Any, config: Any = None, *, train: ArrayLike | None = None, **settings: Any
    ) -> None:
        self._setup = setup = _setup(data, config, settings)
        level, target = setup.task.level, setup.task.known
        self._train = np.arange(len(level)) if train is None else self._checked(train)
        self._shift, self._spread = setup.inputs.scalers(level.visible_nodes(self._train))
        self._y = torch.tensor(target.truth(self._train)) if target else None
        self.features, self.outputs = setup.vocabulary.width, target.width if target else 0

    def epoch(self, number: int) -> Iterator[Batch]:
        """The training positions in a new order, `batch_size` at a time, with fresh neighbours."""
        keys = partial(sampler.stream, self._setup.config.seed, 0, number)
        order = sampler.shuffled(torch.tensor(self._train), keys("order"))
        for items in order.split(self._setup.config.batch_size):
            yield self._batch(items.numpy(), keys)

    def of(self, positions: ArrayLike) -> Batch:
        """One batch for prediction, whose neighbours are the same every time."""
        return self._batch(self._checked(positions), None)

    def _batch(self, items: np.ndarray, keys: Keys | None) -> Batch:
        batch = self._setup.task.level.batch(self._setup.inputs, items, keys, trees=False)
        y = None if self._y is None else self._y[torch.tensor(items)]
        return replace(batch, x=(batch.x - self._shift) / self._spread, y=y)

    def _checked(self, positions: ArrayLike) -> np.ndarray:
        items, count = np.ravel(positions), len(self._setup.task.level)
        if (
            items.dtype.kind not in "iu"
            or not len(items)
            or not 0 <= items.min() <= items.max() < count
        ):
            raise LabError(f"Give one or more positions, from 0 to {count - 1}.")
        return items.astype(np.int64)


def _setup(data: Any, config: Any, settings: dict[str, Any]) -> Setup:
    data, config = data_and_config(data, config, settings)
    return prepare(data, config.replace(mode="unsupervised") if data.y is None else config)
