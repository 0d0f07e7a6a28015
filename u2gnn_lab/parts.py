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

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation import scores
from u2gnn_lab.evaluation.folds import Fold, Splits, make_splits
from u2gnn_lab.evaluation.scores import Difference
from u2gnn_lab.model.batch import Batch, Reads
from u2gnn_lab.tasks import metrics
from u2gnn_lab.training import sampler
from u2gnn_lab.training.inputs import Keys
from u2gnn_lab.training.objectives import Objective
from u2gnn_lab.training.plan import Plan, data_and_config, prepare, with_splits
from u2gnn_lab.training.sampler import Sampler

__all__ = [
    "Batch",
    "Batches",
    "Objective",
    "Sampler",
    "features",
    "folds",
    "measure",
    "paired_test",
]


def features(data: Any, config: Any = None, **settings: Any) -> pd.DataFrame:
    """X, as these settings make it: a row for each node, and named columns. Not standardised."""
    plan = _plan(data, config, settings)
    x = plan.inputs.rows(torch.arange(plan.data.num_nodes))
    return pd.DataFrame(x.numpy(), columns=plan.vocabulary.columns)


def folds(
    data: Any, config: Any = None, *, groups: Any = None, splits: Any = None, **settings: Any
) -> list[Fold]:
    """The folds that `train` would use. Each has `train`, `validation` and `test` positions."""
    data, config = data_and_config(data, config, settings)
    data, splits = with_splits(data, config, splits)
    return make_splits(data, config.resolve(data), groups, splits).folds


def measure(metric: str, y: ArrayLike, predictions: ArrayLike) -> float:
    """Score predictions against the truth, as a run does.

    For classes, give a predicted class for each item, or a probability for each class in sorted
    order. `y` holds the classes, or else their positions as in `batch.y`, where −1 is a gap. None
    and NaN are gaps too. Several targets are scored one by one, and averaged.
    """
    if metric not in metrics.METRICS:
        raise LabError(f"metric must be one of {', '.join(metrics.METRICS)}; got {metric!r}.")
    truth, guesses = (
        np.asarray(x.detach().cpu() if torch.is_tensor(x) else x) for x in (y, predictions)
    )
    if len(truth) != len(guesses) or not len(truth) or guesses.size % truth.size:
        raise LabError(f"Predictions of shape {guesses.shape} do not fit a y of {truth.shape}.")
    if metrics.METRICS[metric].unit:
        truth, guesses = _positions_and_scores(truth, guesses.reshape(*truth.shape, -1))
    elif guesses.size == truth.size:
        truth, guesses = truth.astype(float), guesses.astype(float)
    else:
        raise LabError(f"{metric} needs one predicted number for each true one.")
    if np.isnan(metrics.measure_each(metric, truth, guesses)).all():
        raise LabError(f"y has too few different values for {metric}.")
    return metrics.measure(metric, truth, guesses)


def _positions_and_scores(y: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, classes = pd.factorize(y.ravel(), sort=True)
    codes, count = codes.reshape(y.shape), guesses.shape[-1]
    if count == 1:
        guesses = guesses[..., 0]
        if guesses.dtype.kind != "f" or (guesses == guesses.round()).all():  # predicted classes
            positions = guesses.dtype.kind in "iuf" and 0 in guesses and 0 not in set(classes)
            if not positions and (np.isin(guesses, classes).any() or len(classes) == 1):
                every = [*classes, *set(guesses.flat).difference(classes)]
                return codes, np.stack([guesses == one for one in every], -1) * 1.0
        elif len(classes) <= 2 and 0 <= guesses.min() <= guesses.max() <= 1:  # of the second
            return _positions_and_scores(y, np.stack([1 - guesses, guesses], -1))
        raise LabError("Give the predicted classes as y has them, or a probability for each class.")
    if len(classes) == count and not {-1, 0} <= set(classes):
        return codes, guesses
    if len(classes) - (-1 in set(classes)) < count <= len(classes):
        raise LabError(
            "In y, −1 could be a class or a gap. Number the classes from 0, with NaN gaps."
        )
    if not set(classes) <= set(range(-1, count)):
        raise LabError(
            f"y has {len(classes)} classes, and the predictions {count}. Number them from 0."
        )
    return np.where(codes < 0, -1, y).astype(int), guesses


def paired_test(
    first: Sequence[float], second: Sequence[float], folds: Sequence[Fold] | Splits
) -> Difference:
    """First minus second, fold by fold: its `mean`, and the `low` and `high` of a 95% interval."""
    splits = folds if isinstance(folds, Splits) else Splits(list(folds), "")
    if not len(first) == len(second) == len(splits.folds):
        raise LabError(f"Give each model's score on each of the {len(splits.folds)} folds.")
    return scores.paired_difference(first, second, scores.overlap(splits))


class Batches:
    """Forms batches for a model that learns from the positions in `train`: by default, all.

    Numeric features are standardised on those. `features` and `outputs` are the widths that a
    network needs.
    """

    def __init__(
        self, data: Any, config: Any = None, *, train: ArrayLike | None = None, **settings: Any
    ) -> None:
        self._plan = plan = _plan(data, config, settings)
        level, target = plan.task.level, plan.task.known
        self._train = np.arange(len(level)) if train is None else self._checked(train)
        self._shift, self._spread = plan.inputs.scalers(level.visible_nodes(self._train))
        self._y = torch.tensor(target.truth(self._train)) if target else None
        self.features, self.outputs = plan.vocabulary.width, target.width if target else 0

    def epoch(self, number: int) -> Iterator[Batch]:
        """The training positions in a new order, `batch_size` at a time, with fresh neighbours."""
        keys = partial(sampler.stream, self._plan.config.seed, 0, number)
        order = sampler.shuffled(torch.tensor(self._train), keys("order"))
        for items in order.split(self._plan.config.batch_size):
            yield self._batch(items.numpy(), keys)

    def of(self, positions: ArrayLike) -> Batch:
        """One batch for prediction, whose neighbours are the same every time."""
        return self._batch(self._checked(positions), None)

    def _batch(self, items: np.ndarray, keys: Keys | None) -> Batch:
        batch = self._plan.task.level.batch(self._plan.inputs, items, keys, Reads())
        y = None if self._y is None else self._y[torch.tensor(items)]
        return replace(batch, x=(batch.x - self._shift) / self._spread, y=y)

    def _checked(self, positions: ArrayLike) -> np.ndarray:
        items, count = np.ravel(positions), len(self._plan.task.level)
        if (
            items.dtype.kind not in "iu"
            or not len(items)
            or not 0 <= items.min() <= items.max() < count
        ):
            raise LabError(f"Give one or more positions, from 0 to {count - 1}.")
        return items.astype(np.int64)


def _plan(data: Any, config: Any, settings: dict[str, Any]) -> Plan:
    data, config = data_and_config(data, config, settings)
    return prepare(data, config.replace(mode="unsupervised") if data.y is None else config)
