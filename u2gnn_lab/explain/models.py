"""Which of a run's models to look at, and what it was before training."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import FINAL, build_model

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

Which = int | Literal["held-out"] | None
"""A fold's number, the fold that held the graph out, or None for the final model."""


def held_out_fold(run: Run, graph: int) -> int | None:
    """The fold whose model was tested on this graph. None if there is no such model."""
    folds = run.splits.folds if run.config.mode == "supervised" else []
    return next((fold.number for fold in folds if np.any(fold.test == graph)), None)


def untrained(model: Fitted, fold: int | None) -> Fitted:
    """The model at its first update: the same seeded weights, and the same scalers."""
    outputs = model.network.head.out_features
    network = build_model(model.config, model.vocabulary, outputs, FINAL if fold is None else fold)
    network.load_state_dict(dict(model.network.named_buffers()), strict=False)
    return replace(model, network=network)
