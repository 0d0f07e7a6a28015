"""A whole cross-validation in memory: advance it epoch by epoch, then read its outcome."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Scores
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.acceleration import fast_trainers
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.setup import Setup
from u2gnn_lab.training.threads import group_size, suitable_threads, two_at_a_time
from u2gnn_lab.training.trainer import AutogradTrainer, Trainer, uses_torchs_generator

Row = dict[str, float]
"""One line of a run's history."""


@dataclass
class Outcome:
    models: dict[str, Wrapped]  # by `model_name`
    epochs: dict[str, int]  # the epoch that each of them is from
    scores: Scores = field(default_factory=Scores)  # the model's own readings, no baselines
    predictions: np.ndarray | None = None  # out-of-fold, for the first score and the first seed
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)  # of the items, by source
    table: np.ndarray | None = None


class Session(ABC):
    """`trainer` is "fast" or "autograd". `state()` and the history together are a checkpoint."""

    curves: dict[str, np.ndarray]  # (epochs, learners that are scored), which come first

    def __init__(
        self, setup: Setup, splits: Splits, learners: list[Learner], trainer: str, device: str
    ) -> None:
        self.setup, self.config, self.splits, self.learners = setup, setup.config, splits, learners
        self.fast, self.device, self.epoch = trainer == "fast", device, 0
        self.trainers: list[Trainer]
        if self.fast:
            size = group_size(setup, len(learners), device) if setup.supervised else 1
            groups = [learners[start : start + size] for start in range(0, len(learners), size)]
            self.trainers = fast_trainers(setup, groups, device)
        else:
            self.trainers = [AutogradTrainer(setup, one, device) for one in learners]
            random = uses_torchs_generator(setup)
            for one in self.trainers:
                one.random = random
        self.seats = [(one, k) for one in self.trainers for k in range(len(one.learners))]

    @property
    def steps_per_epoch(self) -> int:
        return sum(trainer.steps_per_epoch for trainer in self.trainers)

    def fitted(self, learner: int, weights: Tensor | None = None) -> Fitted:
        """The model of the learner at this place, as it stands or with earlier `weights`."""
        trainer, k = self.seats[learner]
        return Fitted(self.setup, trainer.model(k, weights), self.fast, self.device)

    def table(self, learner: int = 0) -> np.ndarray | None:
        rows = self.seats[learner][0].table()
        return None if rows is None else rows.cpu().numpy()

    @property
    @abstractmethod
    def shown(self) -> int:
        """The place of the learner that becomes the run's final model."""

    def advance(self, on_step: Callable[[], None] = lambda: None) -> None:
        jobs = [partial(trainer.run_epoch, self.epoch + 1) for trainer in self.trainers]
        side_by_side = self.device == "cpu" and len(jobs) > 1 and not self.trainers[0].random
        models = sum(len(trainer.learners) for trainer in self.trainers[:2])
        with suitable_threads(self.setup, models, always=side_by_side and not self.fast):
            if side_by_side and torch.get_num_threads() > 1:
                losses = np.concatenate(two_at_a_time(jobs, on_step))
            else:
                losses = np.concatenate([job(on_step) for job in jobs])
            if not np.isfinite(losses).all():
                raise LabError(
                    f"The loss diverged in epoch {self.epoch + 1}. "
                    "Lower learning_rate, or set clip."
                )
            curve = self.curves["train_loss"]
            curve[self.epoch] = losses[: curve.shape[1]]
            self.review()
        self.epoch += 1

    def finish(self, on_epoch: Callable[[], None] = lambda: None) -> Outcome:
        while self.epoch < self.config.epochs:
            self.advance()
            on_epoch()
        return self.outcome()

    def review(self) -> None:  # noqa: B027
        """Look at the models after an epoch, before `epoch` counts it."""

    @abstractmethod
    def outcome(self) -> Outcome: ...

    def rows(self, epoch: int) -> list[Row]:
        """The history of one finished epoch: a row for each fold and repeat."""
        rows = []
        for k, learner in enumerate(self.learners[: self.curves["train_loss"].shape[1]]):
            row: Row = {"epoch": epoch, "fold": learner.fold}
            if self.config.repeats > 1:
                row["repeat"] = learner.repeat
            rows.append(row | {name: float(x[epoch - 1, k]) for name, x in self.curves.items()})
        return rows

    def state(self) -> dict[str, Tensor]:
        state = {"epoch": torch.tensor(self.epoch)}
        for trainer in self.trainers:  # by learner, as another device may group them differently
            state |= trainer.state()
        return state

    def restore(self, state: Mapping[str, Tensor], history: list[list[Row]]) -> None:
        self.epoch = int(state["epoch"])
        for name, curve in self.curves.items():
            if name in state:  # format 1 kept the curves in the checkpoint
                curve[:] = state[name].numpy()
            else:
                curve[: self.epoch] = [[row[name] for row in rows] for rows in history]
        for trainer in self.trainers:
            trainer.restore(state)
