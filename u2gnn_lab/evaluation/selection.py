"""Choosing an epoch: fairly, and in the two optimistic ways that inflate published scores."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.evaluation.metrics import Score, Scores


def best_epochs(score: np.ndarray, loss: np.ndarray, selection: str) -> np.ndarray:
    """Each fold's best row of its (epochs, folds) validation curves. The earliest wins a tie."""
    return np.lexsort([loss] if selection == "loss" else [loss, -score], axis=0)[0]


def readings(test: np.ndarray, chosen: np.ndarray, config: Config, folds: str) -> Scores:
    """Three ways to read the same (epochs, folds) test curves. Only the first is fair."""
    return Scores(
        u2gnn=Score(
            "U2GNN",
            test[chosen, np.arange(len(chosen))].tolist(),
            config.metric,
            f"{folds}; epoch chosen on validation graphs",
        ),
        optimistic_mean_epoch=Score(
            "Optimistic: best mean test epoch",
            test[test.mean(1).argmax()].tolist(),
            config.metric,
            f"{folds}; one epoch chosen on the test folds, as the authors did",
            "optimistic",
        ),
        optimistic_per_fold=Score(
            "Optimistic: best test epoch per fold",
            test.max(0).tolist(),
            config.metric,
            f"{folds}; each fold's epoch chosen on its test graphs",
            "optimistic",
        ),
    )
