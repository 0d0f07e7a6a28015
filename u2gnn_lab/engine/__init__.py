"""A faster trainer for the unedited `paper` and `plus` on graphs, with many folds at once.

Three exact shortcuts remove most of the work: equal sequences are computed once, equal tokens
are held once with the log of their count as a score bias, and the last step computes only the
centre token. `packing` finds the repeats ahead of the step; `stack` does the arithmetic.

What is left is so small that autograd's bookkeeping would cost more than the numbers. Each
operation therefore returns its result and a function that carries a gradient back through it.

docs/engine.md works an example. These two functions are the only way in, and
`runs/execute.py` is their only caller.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from u2gnn_lab._util import edits
from u2gnn_lab.config import OPTIONS
from u2gnn_lab.engine.trainer import trainers
from u2gnn_lab.evaluation.folds import Fold
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.trainer import AutogradTrainer, Trainer, threads

__all__ = ["trainers", "why_unsupported"]


# When the engine may stand in for the model and its loop: only for the code that was shipped.
#
# Running two programs on a sample cannot prove that they agree. So the engine asks for the stock
# class, and for the very source that its tests compared it with. After changing one of those files
# on purpose, `make engine` runs those tests and notes the new source.

SHIPPED = Path(__file__).with_name("shipped.txt")
STANDS_IN_FOR = [
    *(f"model.{name}" for name in ("u2gnn", "wrapped", "batch")),
    *(f"tasks.{name}" for name in ("levels", "targets", "classes", "numbers")),
    *(f"training.{name}" for name in ("loop", "trainer", "learner", "objectives")),
    *(f"training.{name}" for name in ("unsupervised", "inputs", "sampler", "network")),
]
_NOT_IN_ENGINE = (
    "edges", "exact_neighbors", "prenorm", "residual", "readout", "mean_pool", "input_dropout",
    "freeze",
)  # fmt: skip


def why_unsupported(plan: Plan) -> tuple[str, bool]:
    """The reason, or "". And whether it is the user's code, without which the engine would do."""
    config = plan.config
    lacks = [name for name in _NOT_IN_ENGINE if getattr(config, name) != OPTIONS[name].default]
    if config.schedule == "one-cycle":
        lacks.append("one-cycle schedule")
    if not plan.supervised and config.objective not in ("table", "masked", "own"):
        lacks.append(f"{config.objective} objective")
    if plan.task.level.noun != "graph" or plan.vocabulary.sparse_attributes:
        lacks.append("support for this data")
    if not np.all(getattr(plan.task.known, "own", True)):
        lacks.append("targets with classes of their own")
    if plan.init:
        lacks.append("init")
    if lacks:
        return f"the engine has no {lacks[0]}", False
    if plan.builder or plan.loss:
        own = plan.name if plan.builder else "a loss of your own"
        return f"the engine knows only stock U2GNN, and not {own}", plan.is_u2gnn
    if edits.source_digest(STANDS_IN_FOR) != SHIPPED.read_text().strip():
        return "the files of the model or of its training have been edited", True
    changed = "the model or its training has been changed in this process"
    try:
        return (
            (changed, True)
            if edits.patched(STANDS_IN_FOR) or not _trains_alike(plan)
            else ("", False)
        )
    except Exception as error:  # such as a private operation that this torch lacks
        return f"the engine cannot run here ({type(error).__name__}: {error!s:.100})", True


def _trains_alike(plan: Plan) -> bool:
    """For patches that leave our own modules as they are, such as one of torch."""
    trial, items = plan.trial, np.arange(len(plan.trial.data))
    config = trial.config.replace(negative_samples=16, learning_rate=0.01)
    data = trial.data
    if data.classes and data.y is not None and data.y.ndim > 1:  # a sample's may differ in classes
        data = replace(data, y=data.y[:, 0], target_names=data.target_names[:1])
    trial = Plan(data, config, trial.vocabulary, dtype=torch.float64)
    fold = Fold(0, items, items, items) if plan.supervised else None

    def results(trainer: Trainer) -> np.ndarray:
        trainer.run_epoch()
        trainer.run_epoch()
        losses = [row["train_loss"] for row in trainer.learners[0].history]
        return np.append(losses, trainer.outputs("test")[0])

    with threads(1):
        try:
            theirs = results(AutogradTrainer(trial.learner(fold)))
        except Exception:  # the plain path will raise it again, where it can be read
            return False
        ours = results(trainers([trial.learner(fold)], "cpu")[0])
    return np.allclose(ours, theirs, rtol=1e-5, atol=1e-6 * np.abs(theirs).max())


def note_source() -> None:
    SHIPPED.write_text(edits.source_digest(STANDS_IN_FOR) + "\n")
