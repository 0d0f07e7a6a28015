"""A few of a model's outputs, kept so that a later change in its code cannot go unnoticed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.setup import Setup


def testify(setup: Setup, model: Wrapped, nodes: np.ndarray) -> np.ndarray:
    """The embeddings and outputs of the model as written, for the piece of data on these nodes."""
    piece = replace(setup, data=setup.data.piece(nodes))
    parts = Fitted(piece, model, fast=False).read(piece.data)
    return np.concatenate([x.ravel() / max(np.abs(x).max(), 1e-6) for x in parts] + [
        np.log([max(np.abs(x).max(), 1e-6) for x in parts])
    ])  # fmt: skip


def same_testimony(then: np.ndarray, now: np.ndarray) -> bool:
    """It allows for the rounding of another processor or version of torch."""
    return np.shape(then) == now.shape and np.allclose(then, now, rtol=0, atol=2e-4)
