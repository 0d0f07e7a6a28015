"""Choosing an epoch: fairly, and in the two optimistic ways that inflate published scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.tasks.metrics import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.training.setup import Setup


def best_rows(
    score: np.ndarray, loss: np.ndarray, config: Config, handicap: np.ndarray | None = None
) -> np.ndarray:
    """Each column's best row of validation readings, among those with the least `handicap`.

    The earliest wins a tie.
    """
    keys = [loss] if config.selection == "loss" else [loss, -METRICS[config.metric].sign * score]
    return np.lexsort(keys if handicap is None else [*keys, handicap], axis=0)[0]


def readings(setup: Setup, splits: Splits, fair: np.ndarray, test: np.ndarray) -> Scores:
    """The `fair` (repeats, folds) scores, and two other ways to read the test curves.

    `test` is (epochs, repeats, folds).
    """
    metric, folds, items = setup.config.metric, splits.description, f"{setup.task.level.noun}s"
    merit = METRICS[metric].sign * test
    return Scores(
        u2gnn=Score.of(setup.name, fair, metric, f"{folds}; epoch chosen on validation {items}"),
        optimistic_mean_epoch=Score.of(
            "Optimistic: best mean test epoch",
            test[merit.mean(2).argmax(0), np.arange(len(fair))],
            metric,
            f"{folds}; one epoch chosen on the test folds, as the authors did",
            "optimistic",
        ),
        optimistic_per_fold=Score.of(
            "Optimistic: best test epoch per fold",
            METRICS[metric].sign * merit.max(0),
            metric,
            f"{folds}; each fold's epoch chosen on its test {items}",
            "optimistic",
        ),
    )
