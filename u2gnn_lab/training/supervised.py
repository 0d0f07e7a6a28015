"""Algorithm 2 under cross-validation: a model per fold, and a final one on every graph."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.inference import embed, graph_embeddings, plan_inference
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import measure
from u2gnn_lab.evaluation.selection import best_epochs, readings
from u2gnn_lab.training.learner import FINAL, Learner
from u2gnn_lab.training.session import Outcome, Session


class SupervisedSession(Session):
    """The final model trains beside the folds, though its epoch is known only at the end.

    That epoch is the median of the folds' choices, and so is one of them. Whenever a fold finds
    a new best epoch, it therefore keeps the final model's weights along with its own.
    """

    def __init__(self, inputs: Inputs, splits: Splits, final: bool = True) -> None:
        folds, self.final = splits.folds, final
        learners = [Learner(fold.number, fold.train) for fold in folds]
        super().__init__(inputs, splits, learners + [self.final_learner(inputs)] * final)
        self.columns = [fold.number for fold in folds]
        names = "train_loss", "validation_loss", "validation_score", "test_score"
        self.curves = {name: np.zeros((self.config.epochs, len(folds))) for name in names}

        held_out = {fold.number: np.concatenate([fold.validation, fold.test]) for fold in folds}
        self._plans = [
            list(plan_inference(inputs, [held_out.get(one.fold, one.graphs[:1]) for one in group]))
            for group in self.groups
        ]
        weights = self.trainers[0].weights.values
        self._best = weights.new_zeros(len(folds), 1 + final, weights.shape[1])
        self._probabilities = np.full((len(self.data), len(self.data.classes)), np.nan)

    @torch.no_grad()
    def review(self) -> None:
        y, metric, row = self.data.y, self.config.metric, self.epoch
        assert y is not None
        logs, weights = [], []
        for trainer, plan in zip(self.trainers, self._plans, strict=True):
            logits, _ = trainer.stack.head(embed(trainer.stack, plan) * trainer.stack.sum_scale)
            logs += list(logits.double().log_softmax(-1).cpu().numpy())
            weights += list(trainer.weights.values)

        tested = []
        for k, fold in enumerate(self.splits.folds):
            truth, count = y[fold.validation], len(fold.validation)
            validation, test = logs[k][:count], np.exp(logs[k][count : count + len(fold.test)])
            importance = 1 / np.bincount(truth)[truth] if self.config.class_weights else None
            losses = -validation[np.arange(count), truth]
            self.curves["validation_loss"][row, k] = np.average(losses, weights=importance)
            self.curves["validation_score"][row, k] = measure(metric, truth, validation)
            self.curves["test_score"][row, k] = measure(metric, y[fold.test], test)
            tested.append(test)

        for k in np.flatnonzero(self._chosen(row + 1) == row).tolist():
            self._best[k] = torch.stack([weights[k]] + weights[-1:] * self.final)
            self._probabilities[self.splits.folds[k].test] = tested[k]

    def _chosen(self, epochs: int) -> np.ndarray:
        score, loss = (self.curves[f"validation_{kind}"][:epochs] for kind in ("score", "loss"))
        return best_epochs(score, loss, self.config.selection)

    def outcome(self) -> Outcome:
        chosen, size = self._chosen(self.epoch), len(self.groups[0])
        test = self.curves["test_score"][: self.epoch]
        outcome = Outcome(
            models={
                fold: self.trainers[k // size].weights.model(k % size, self._best[k, 0])
                for k, fold in enumerate(self.columns)
            },
            epochs=dict(zip(self.columns, (chosen + 1).tolist(), strict=True)),
            scores=readings(test, chosen, self.config, self.splits.description),
            probabilities=self._probabilities,
            validation=self.curves["validation_score"][chosen, np.arange(len(chosen))].tolist(),
        )
        if self.final:
            median = np.argsort(chosen, kind="stable")[len(chosen) // 2]
            outcome.models[FINAL] = self.trainers[-1].weights.model(-1, self._best[median, 1])
            outcome.epochs[FINAL] = int(chosen[median]) + 1
            outcome.embeddings["encoder"] = graph_embeddings(outcome.models[FINAL], self.inputs)
        return outcome

    def state(self) -> dict[str, Tensor]:
        kept = {"best": self._best, "probabilities": torch.from_numpy(self._probabilities)}
        return super().state() | kept
