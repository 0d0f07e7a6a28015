"""Scores fixed embeddings by a linear model, fold by fold."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import Matrix


def probe_folds(
    x: Matrix, task: Task, splits: Splits, config: Config
) -> tuple[list[float], np.ndarray]:
    """Each fold's test score, and the predictions for `splits.rows` (NaN if never tested)."""
    target, tested_by = task.target, splits.rows(task.level)[1]
    scores, predictions = [], np.full((len(tested_by), target.width), np.nan)
    for fold in splits.folds:
        outputs = target.fit_probe(x, task.level.taught(fold), config)(x[fold.test])
        predictions[tested_by == fold.number] = found = target.decode(outputs, probe=True)
        scores.append(target.measure(found, fold.test, config))
    return scores, predictions
