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

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation import scores
from u2gnn_lab.evaluation.folds import Fold, Splits, make_splits
from u2gnn_lab.evaluation.scores import Difference
from u2gnn_lab.model.batch import Batch, Reads
from u2gnn_lab.tasks import targets
from u2gnn_lab.training.inputs import Sampler, shuffled, stream
from u2gnn_lab.training.objectives import Objective
from u2gnn_lab.training.plan import Plan, data_and_config, prepare, with_splits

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
    """Return the node features that these settings make, with named columns, not standardised."""
    plan = _plan(data, config, settings)
    inputs = plan.inputs
    if plan.data.level == "links":  # degrees would give the held-out edges away
        inputs = inputs.on(plan.task.level.seen_by(_training_links(plan.data, None)))
    x = inputs.rows(torch.arange(plan.data.num_nodes))
    return pd.DataFrame(x.numpy(), columns=plan.vocabulary.columns)


def folds(
    data: Any, config: Any = None, *, groups: Any = None, splits: Any = None, **settings: Any
) -> list[Fold]:
    """Make the folds that `train` would use. Each has `train`, `validation` and `test`."""
    data, config = data_and_config(data, config, settings)
    data, splits = with_splits(data, config, splits)
    return make_splits(data, config.resolve(data), groups, splits, config.chosen).folds


def measure(metric: str, y: ArrayLike, predictions: ArrayLike) -> float:
    """Score predictions against the truth, as a run does.

    For classes, give a predicted class for each item, or a probability for each class in sorted
    order. `y` holds the classes, or else their positions as in `batch.y`, where −1 is a gap. None
    and NaN are gaps too. Several targets are scored one by one, and averaged.
    """
    if metric not in targets.METRICS:
        raise LabError(f"metric must be one of {', '.join(targets.METRICS)}; got {metric!r}.")
    truth, guesses = (
        np.asarray(x.detach().cpu() if torch.is_tensor(x) else x) for x in (y, predictions)
    )
    if len(truth) != len(guesses) or not len(truth) or guesses.size % truth.size:
        raise LabError(f"Predictions of shape {guesses.shape} do not fit a y of {truth.shape}.")
    if targets.METRICS[metric].unit:
        truth, guesses = _positions_and_scores(truth, guesses.reshape(*truth.shape, -1))
    elif guesses.size == truth.size:
        truth, guesses = truth.astype(float), guesses.astype(float)
    else:
        raise LabError(f"{metric} needs one predicted number for each true one.")
    if np.isnan(targets.measure_each(metric, truth, guesses)).all():
        raise LabError(f"y has too few different values for {metric}.")
    return targets.measure(metric, truth, guesses)


def _positions_and_scores(y: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, classes = pd.factorize(y.ravel(), sort=True)
    codes, count = codes.reshape(y.shape), guesses.shape[-1]
    if count == 1:
        guesses = guesses[..., 0]
        if guesses.dtype.kind != "f" or (guesses == guesses.round()).all():  # predicted classes
            positions = guesses.dtype.kind in "iuf" and 0 in guesses and 0 not in set(classes)
            if not positions and (np.isin(guesses, classes).any() or len(classes) == 1):
                every = [*classes, *set(guesses.flat).difference(classes)]
                return codes, np.stack([guesses == value for value in every], -1) * 1.0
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
    """Subtract second from first, fold by fold: its `mean`, and a 95% `low` and `high`."""
    splits = folds if isinstance(folds, Splits) else Splits(list(folds), "")
    if not len(first) == len(second) == len(splits.folds):
        raise LabError(f"Give each model's score on each of the {len(splits.folds)} folds.")
    return scores.paired_difference(first, second, scores.overlap(splits))


class Batches:
    """Forms batches for a new model that learns from the positions in `train`: by default, all.

    Numeric features are standardised on those, so a trained run's network needs other batches:
    those of `run.model().batch`. `features`, `edge_features` and `outputs` are the widths that a
    network needs.

    On links, `train` is by default the first fold's, and every batch holds only its edges.
    """

    def __init__(
        self, data: Any, config: Any = None, *, train: ArrayLike | None = None, **settings: Any
    ) -> None:
        self._plan = plan = _plan(data, config, settings)
        level, target = plan.task.level, plan.task.known
        self._train = np.arange(len(level)) if train is None else self._checked(train)
        if plan.data.level == "links":
            self._train = _training_links(plan.data, None if train is None else self._train)
        self._inputs = plan.inputs.on(level.seen_by(self._train))
        self._shift, self._spread = self._inputs.scalers(level.visible_nodes(self._train))
        self._y = torch.tensor(target.truth(self._train)) if target else None
        self.features, self.edge_features = plan.vocabulary.width, plan.vocabulary.edge_width
        self.outputs = target.width if target else 0

    def epoch(self, number: int) -> Iterator[Batch]:
        """Yield the training positions in a new order, with fresh neighbours.

        A batch of links asks about some training edges, which it hides, and as many non-edges.
        """
        level, config = self._plan.task.level, self._plan.config
        keys = partial(stream, config.seed, 0, number)
        order = shuffled(torch.tensor(self._train), keys("order"))
        sizes = level.batch_sizes(self._train, config.batch_size)
        for batch in level.batches(self._inputs, order, sizes, keys, Reads()):
            yield self._ready(batch, batch.items)

    def of(self, positions: ArrayLike) -> Batch:
        """Make one batch for prediction, whose neighbours are the same every time."""
        items = self._checked(positions)
        batch = self._plan.task.level.batch(self._inputs, items, None, Reads())
        return self._ready(batch, torch.tensor(items))

    def _ready(self, batch: Batch, items: torch.Tensor | None) -> Batch:
        y = self._y[items] if batch.y is None and self._y is not None else batch.y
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
    data, _ = with_splits(data, config, None)
    return prepare(data, config.replace(mode="unsupervised") if data.y is None else config)


def _training_links(data: GraphDataset, train: np.ndarray | None) -> np.ndarray:
    """Return the first fold's training pairs, or check that `train` lies within one fold's."""
    assert data.own_splits is not None
    is_training = data.own_splits == 1
    if train is None:
        return np.flatnonzero(is_training[0])
    if not is_training[:, train].all(axis=1).any():
        raise LabError(
            "On links, train must lie within one fold's training pairs, or the model would see "
            "held-out edges. Take it from parts.folds."
        )
    return train
