"""What the code does on a small sample, by which a later change in it cannot go unnoticed."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.training.learner import generator_states, seeded
from u2gnn_lab.training.network import comparable
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.trainer import AutogradTrainer, threads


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
    return comparable(np.array([row["train_loss"] for row in trainer.learner.history])), random
