"""A whole cross-validation in memory: advance it epoch by epoch, then read its outcome."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import Scores
from u2gnn_lab.model.u2gnn import U2GNN
from u2gnn_lab.training.learner import FINAL, Learner
from u2gnn_lab.training.loop import Trainer
from u2gnn_lab.training.threads import group_size, suitable_threads, two_at_a_time


@dataclass
class Outcome:
    models: dict[int, U2GNN]  # by fold number, and FINAL
    epochs: dict[int, int]  # the epoch that each of them is from
    scores: Scores = field(default_factory=Scores)  # the model's own readings, no baselines
    probabilities: np.ndarray | None = None  # out-of-fold, for the first of the scores
    validation: list[float] = field(default_factory=list)  # that model's validation scores
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)  # of the graphs, by source
    table: np.ndarray | None = None


class Session(ABC):
    """Everything that training changes is in `state()`, so a copy of it is a checkpoint."""

    curves: dict[str, np.ndarray]  # (epochs, columns), with one column for each of `columns`
    columns: list[int]

    def __init__(self, inputs: Inputs, splits: Splits, learners: list[Learner]) -> None:
        self.inputs, self.splits = inputs, splits
        self.config, self.data = inputs.config, inputs.data
        size = group_size(inputs, len(learners))
        self.groups = [learners[start : start + size] for start in range(0, len(learners), size)]
        self.trainers = [Trainer(inputs, group) for group in self.groups]
        self._epoch = torch.zeros((), dtype=torch.long)

    @staticmethod
    def final_learner(inputs: Inputs) -> Learner:
        return Learner(FINAL, np.arange(len(inputs.data)))

    @property
    def epoch(self) -> int:
        """How many epochs are complete."""
        return int(self._epoch)

    @property
    def steps_per_epoch(self) -> int:
        return sum(trainer.objective.steps_per_epoch for trainer in self.trainers)

    @property
    def table(self) -> np.ndarray | None:
        table = self.trainers[0].objective.state().get("table.weights")
        return None if table is None else table.cpu().numpy()

    def current_model(self) -> U2GNN:
        """The model that learns from every graph, as it stands."""
        return self.trainers[-1].weights.model(-1)

    def advance(self, on_step: Callable[[], None] = lambda: None) -> None:
        jobs = [partial(trainer.run_epoch, self.epoch + 1) for trainer in self.trainers]
        with suitable_threads(self.inputs, sum(map(len, self.groups[:2]))):
            cores = torch.get_num_threads() if self.inputs.device.type == "cpu" else 1
            at_once = cores > 1 and len(jobs) > 1
            losses = two_at_a_time(jobs, on_step) if at_once else [job(on_step) for job in jobs]
            self.curves["train_loss"][self.epoch] = np.concatenate(losses)[: len(self.columns)]
            self.review()
        self._epoch += 1

    def review(self) -> None:  # noqa: B027
        """Look at the models after an epoch, before `epoch` counts it."""

    @abstractmethod
    def outcome(self) -> Outcome: ...

    def history(self) -> dict[str, list]:
        """The curves as table columns, with a row for each epoch and fold."""
        return {
            "epoch": np.repeat(np.arange(1, self.epoch + 1), len(self.columns)).tolist(),
            "fold": self.columns * self.epoch,
            **{name: curve[: self.epoch].ravel().tolist() for name, curve in self.curves.items()},
        }

    def state(self) -> dict[str, Tensor]:
        state = {"epoch": self._epoch}
        state |= {name: torch.from_numpy(curve) for name, curve in self.curves.items()}
        # By fold, not by group: a run may be resumed on a device that groups them differently.
        for group, trainer in zip(self.groups, self.trainers, strict=True):
            state |= trainer.objective.state()
            for name, rows in trainer.optimizer.state().items():
                state |= {f"{one.fold}.{name}": row for one, row in zip(group, rows, strict=True)}
        return state
