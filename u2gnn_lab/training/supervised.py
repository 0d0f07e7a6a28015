"""Algorithm 2 under cross-validation: a model for each fold and seed, and a final one."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.selection import best_rows, readings
from u2gnn_lab.training.session import Outcome, Row, Session
from u2gnn_lab.training.setup import Setup


class SupervisedSession(Session):
    """The final model trains on every item beside the folds, for the median of their epochs.

    That epoch is known only at the end, but it is one of the folds' choices. So whenever a fold
    finds a new best epoch, it keeps the final model's weights along with its own.

    With one split, or splits whose test sets overlap, those test items are the point. The first
    split's own model is then the final one.
    """

    def __init__(
        self, setup: Setup, splits: Splits, trainer: str, device: str, final: bool = True
    ) -> None:
        config = setup.config
        self.folds = splits.folds * config.repeats
        learners = [
            setup.learner(fold.number, fold.train, np.r_[fold.validation, fold.test], repeat)
            for repeat in range(config.repeats)
            for fold in splits.folds
        ]
        self.final, self.separate = final, final and splits.cross_validates
        if self.separate:
            learners.append(setup.learner())
        super().__init__(setup, splits, learners, trainer, device)
        names = "train_loss", "validation_loss", "validation_score", "test_score"
        self.curves = {name: np.zeros((config.epochs, len(self.folds))) for name in names}
        self.chosen = np.zeros(len(self.folds), int)  # each learner's best row of the curves
        weights = self.trainers[0].weights(0)
        self._best = weights.new_zeros(len(self.folds), 1 + self.separate, len(weights))
        self._tested_by = splits.rows(setup.task.level)[1]
        self._predictions = np.full((len(self._tested_by), setup.task.target.width), np.nan)

    @property
    def shown(self) -> int:
        return -1 if self.separate else 0

    def review(self) -> None:
        target, row, tested = self.setup.task.target, self.epoch, []
        every = [one for trainer in self.trainers for one in trainer.outputs()]
        for k, fold in enumerate(self.folds):
            outputs = self.learners[k].model.in_units(every[k]).numpy()
            validation, test = np.split(outputs, [len(fold.validation)])
            score, loss = target.judge(validation, fold.validation, fold.train, self.config)
            tested.append(target.decode(test))
            self.curves["validation_score"][row, k] = score
            self.curves["validation_loss"][row, k] = loss
            self.curves["test_score"][row, k] = target.measure(tested[k], fold.test, self.config)

        contenders = np.stack([self.chosen, np.full_like(self.chosen, row)])
        improved = np.flatnonzero(self._best_of(contenders) == row).tolist()
        self.chosen[improved] = row
        for k in improved:
            for place, (trainer, seat) in enumerate([self.seats[k], self.seats[-1]]):
                if place < self._best.shape[1]:
                    self._best[k, place] = trainer.weights(seat)
            if not self.learners[k].repeat:
                self._predictions[self._tested_by == self.folds[k].number] = tested[k]

    def _best_of(self, rows: np.ndarray) -> np.ndarray:
        """For each learner, the best among its column of these rows of the curves."""
        score, loss = (
            np.take_along_axis(self.curves[f"validation_{kind}"], rows, 0)
            for kind in ("score", "loss")
        )
        # Until the burn-in is over, the latest epoch stands in.
        first = min(self.config.burn_in * self.config.epochs, self.config.epochs - 1)
        early = (first - rows).clip(0)
        return rows[best_rows(score, loss, self.config, early), np.arange(len(self.folds))]

    def at_chosen(self, curve: str) -> np.ndarray:
        """(repeats, folds): a curve at each learner's best epoch."""
        values = self.curves[curve][self.chosen, np.arange(len(self.folds))]
        return values.reshape(self.config.repeats, -1)

    def outcome(self) -> Outcome:
        scored, count = range(len(self.folds)), len(self.splits.folds)
        test = self.curves["test_score"][: self.epoch].reshape(self.epoch, -1, count)
        outcome = Outcome(
            models={
                self.learners[k].name: self.fitted(k, self._best[k, 0]).wrapped for k in scored
            },
            epochs={self.learners[k].name: int(self.chosen[k]) + 1 for k in scored},
            scores=readings(self.setup, self.splits, self.at_chosen("test_score"), test),
            predictions=self._predictions,
        )
        if self.final:
            median = np.argsort(self.chosen[:count], kind="stable")[count // 2]
            median = median if self.separate else 0
            final = self.fitted(self.shown, self._best[median, -1])
            outcome.models["final"] = final.wrapped
            outcome.epochs["final"] = int(self.chosen[median]) + 1
            outcome.embeddings["encoder"] = final.embeddings(self.setup.inputs)
        return outcome

    def state(self) -> dict[str, Tensor]:
        kept = {"best": self._best, "probabilities": torch.from_numpy(self._predictions)}
        return super().state() | kept

    def restore(self, state: Mapping[str, Tensor], history: list[list[Row]]) -> None:
        super().restore(state, history)
        self._best.copy_(state["best"][:, : self._best.shape[1]])
        self._predictions[:] = state["probabilities"].numpy()
        self.chosen = self._best_of(np.indices((self.epoch, len(self.folds)))[0])
