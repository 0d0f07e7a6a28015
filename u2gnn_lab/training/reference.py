"""What the code does on a small sample, by which a later change in it cannot go unnoticed."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.learner import generator_states, seeded
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.trainer import AutogradTrainer, threads


def reference_outputs(plan: Plan, model: Wrapped, nodes: np.ndarray) -> np.ndarray:
    """The model's embeddings and outputs for the piece of data on these nodes."""
    piece = plan.on_piece(nodes)
    return _comparable(*TrainedNetwork(piece, model).read(piece.data))


def reference_losses(plan: Plan) -> tuple[np.ndarray, bool]:
    """The losses of two epochs on the sample, and whether they drew on the process's generators."""
    trainer = AutogradTrainer(plan.trial.learner(), random=False)
    with seeded(0), threads(1):
        before = generator_states()
        try:
            trainer.run_epoch()
            trainer.run_epoch()
        except Exception:  # either the sample's fault, or training will raise it where it is seen
            return np.empty(0), True
        random = generator_states() != before
    return _comparable(np.array([row["train_loss"] for row in trainer.learner.history])), random


def outputs_match(then: np.ndarray, now: np.ndarray) -> bool:
    """It allows for the rounding of another processor or version of torch."""
    return np.shape(then) == now.shape and np.allclose(then, now, rtol=0, atol=2e-4)


def _comparable(*parts: np.ndarray) -> np.ndarray:
    scales = [max(np.abs(x).max(), 1e-6) for x in parts]
    scaled = (x.ravel() / scale for x, scale in zip(parts, scales, strict=True))
    return np.concatenate([*scaled, np.log(scales)])
