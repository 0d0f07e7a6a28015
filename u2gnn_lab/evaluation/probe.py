"""Scores fixed embeddings by a linear model, fold by fold."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks.targets import Matrix, Target


def probe_folds(
    x: Matrix, target: Target, splits: Splits, config: Config
) -> tuple[list[float], np.ndarray]:
    """Each fold's test score, and the out-of-fold predictions (NaN if never tested)."""
    scores, predictions = [], np.full((x.shape[0], target.width), np.nan)
    for fold in splits.folds:
        outputs = target.fit_probe(x, fold.known, config)(x[fold.test])
        predictions[fold.test] = target.decode(outputs, probe=True)
        scores.append(target.measure(predictions[fold.test], fold.test, config))
    return scores, predictions
