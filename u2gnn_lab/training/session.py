"""A whole cross-validation in memory: every fold's model, moved forward an epoch at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.evaluation.folds import Fold
from u2gnn_lab.training.learner import Learner, Row
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.trainer import (
    AutogradTrainer,
    OnStep,
    Trainer,
    suitable_threads,
    two_at_a_time,
)

Trainers = Callable[[list[Learner], str], list[Trainer]]
"""Gives the trainers of these learners, on this device."""


def autograd_trainers(learners: list[Learner], device: str) -> list[Trainer]:
    return [AutogradTrainer(learner, device) for learner in learners]


class Session:
    """With targets, each fold and seed has a model. Without them, each seed has one of everything.

    `state()` and the history together are a checkpoint.
    """

    def __init__(self, plan: Plan, device: str, trainers: Trainers = autograd_trainers) -> None:
        self.plan, self.config, self.device = plan, plan.config, device
        self.splits = plan.splits
        self.folds = plan.splits.folds if plan.supervised else []
        self.members = plan.members(len(self.folds))
        parts: Sequence[Fold | None] = [*self.folds] or [None]
        self.learners = [
            plan.learner(fold, repeat)
            for repeat in range(self.config.repeats * self.members)
            for fold in parts
        ]
        self.trainers = trainers(self.learners, device)
        self._seats = [(one, k) for one in self.trainers for k in range(len(one.learners))]

    @property
    def epoch(self) -> int:
        return min(learner.epoch for learner in self.learners)

    @property
    def steps_per_epoch(self) -> int:
        return sum(trainer.steps_per_epoch for trainer in self.trainers)

    def trained_network(self, learner: int = 0) -> TrainedNetwork:
        trainer, k = self._seats[learner]
        return trainer.trained_network(k)

    def objective_state(self, learner: int = 0) -> dict[str, np.ndarray]:
        state = self._seats[learner][0].objective_state()
        return {name: x.cpu().numpy() for name, x in state.items()}

    def table(self, learner: int = 0) -> np.ndarray | None:
        return self.objective_state(learner)["table.weight"] if self.config.has_table else None

    def probed(self, learner: int = 0) -> np.ndarray:
        """What an unsupervised learner would be scored on, if it ended now."""
        if (table := self.table(learner)) is not None:
            return self.plan.task.level.read_out(table)
        model = self.trained_network(learner)
        return model.embeddings(self.plan.inputs) * model.sum_scale

    def advance(self, on_step: OnStep = lambda: None) -> None:
        def job(trainer: Trainer, on_step: OnStep) -> list[np.ndarray]:
            trainer.learners[0].on_step = on_step
            trainer.run_epoch()
            return trainer.outputs("test") if self.folds else []

        jobs = [partial(job, trainer) for trainer in self.trainers]
        models = sum(len(trainer.learners) for trainer in self.trainers[:2])
        in_pairs = self.device == "cpu" and len(jobs) > 1 and not self.trainers[0].random
        with suitable_threads(self.plan, models, always=in_pairs and models == 2):
            if in_pairs and torch.get_num_threads() > 1:
                outputs = two_at_a_time(jobs, on_step)
            else:
                outputs = [job(on_step) for job in jobs]
        if self.folds:  # only to show what choosing on the test items would read
            scores = self.test_scores([x for each in outputs for x in each])
            for learner, score in zip(
                self.learners, scores.repeat(self.members, 0).flat, strict=True
            ):
                learner.history[-1]["test_score"] = float(score)

    def averaged(self, outputs: list[np.ndarray]) -> list[list[np.ndarray]]:
        """From each learner's outputs, each repeat's for each fold: the mean of its members'."""
        count, members = len(self.folds), self.members
        return [
            [np.mean(outputs[k::count][first : first + members], axis=0) for k in range(count)]
            for first in range(0, self.config.repeats * members, members)
        ]

    def test_scores(self, outputs: list[np.ndarray]) -> np.ndarray:
        """(repeats, folds)."""
        target = self.plan.task.target
        return np.array([
            [target.measure(target.decode(x), fold.test, self.config)
             for x, fold in zip(repeat, self.folds, strict=True)]
            for repeat in self.averaged(outputs)
        ])  # fmt: skip

    def outputs(self, part: str) -> list[np.ndarray]:
        return [x for trainer in self.trainers for x in trainer.outputs(part)]

    def finish(
        self, on_epoch: OnStep = lambda: None, on_step: OnStep = lambda: None, patience: int = 0
    ) -> None:
        """Train to the end, or for `patience` epochs past the best, and go back to the best."""
        while self.epoch < self.config.epochs:
            if patience and self.epoch >= max(one.best_epoch for one in self.learners) + patience:
                break
            self.advance(on_step)
            on_epoch()
        for trainer in self.trainers:
            trainer.restore_best_weights()

    def rows(self, epoch: int) -> list[Row]:
        """The history of one finished epoch: a row for each fold and seed."""
        seeds = self.config.repeats * self.members > 1
        return [
            {"epoch": epoch, "fold": one.fold}
            | ({"repeat": one.repeat} if seeds else {})
            | one.history[epoch - 1]
            for one in self.learners
        ]

    def state(self) -> dict[str, Tensor]:
        state = {"epoch": torch.tensor(self.epoch)}
        for trainer in self.trainers:  # by learner, as another device may group them differently
            state |= trainer.state()
        return state

    def remember(self, history: list[list[Row]]) -> None:
        for rows in history:
            for learner, row in zip(self.learners, rows, strict=True):
                learner.remember(row)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """After `remember`."""
        for trainer in self.trainers:
            trainer.restore(state)
