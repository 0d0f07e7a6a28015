"""Algorithm 1: a model learns from every graph without targets, then a probe scores it."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.training.session import Outcome, Session
from u2gnn_lab.training.setup import Setup

_SOURCES = {"table": "table rows", "encoder": "encodings"}


class UnsupervisedSession(Session):
    def __init__(self, setup: Setup, splits: Splits, trainer: str, device: str) -> None:
        learners = [setup.learner(repeat=repeat) for repeat in range(setup.config.repeats)]
        super().__init__(setup, splits, learners, trainer, device)
        self.curves = {"train_loss": np.zeros((self.config.epochs, len(learners)))}

    @property
    def shown(self) -> int:
        return 0

    def probed(self, learner: int = 0) -> np.ndarray:
        """What the learner would be scored on, if it ended now."""
        if (table := self.table(learner)) is not None:
            return self.setup.task.level.read_out(table)
        model = self.fitted(learner)
        return model.embeddings(self.setup.inputs) * model.wrapped.holder.sum_scale.numpy()

    def outcome(self) -> Outcome:
        setup, config, folds = self.setup, self.config, self.splits.folds
        outcome, task = Outcome({}, {}, table=self.table()), setup.task
        readings: dict[str, list[list[float]]] = {}
        for k, learner in enumerate(self.learners):
            model, found = self.fitted(k), {}
            if config.has_table:
                found["table"] = self.probed(k)
            found["encoder"] = model.embeddings(setup.inputs)
            outcome.embeddings = outcome.embeddings or found
            outcome.models[learner.name], outcome.epochs[learner.name] = model.wrapped, self.epoch
            if task.known is None:
                continue
            taught = task.target.labelled
            if folds and not self.splits.cross_validates:  # its test items must stay unseen
                taught = task.level.taught(folds[0])
            model.attach_probe(found["encoder"], taught)
            for source, x in found.items() if folds else ():
                scale = (
                    model.wrapped.holder.sum_scale.numpy() if source == "encoder" else np.ones(1)
                )
                scores, predictions = probe_folds(x * scale, task, self.splits, config)
                readings.setdefault(source, []).append(scores)
                if outcome.predictions is None:
                    outcome.predictions = predictions

        for source, repeats in readings.items():
            how = f"{task.target.probe_name} on the last epoch's embeddings"
            if source == "table":
                how += f"; {config.negatives} negatives"
            summed = "summed " if task.level.pooled else ""
            label = f"{setup.name}, {summed}{_SOURCES[source]}"
            protocol = f"{self.splits.description}; {how}"
            outcome.scores[source] = Score.of(label, repeats, config.metric, protocol)
        return outcome
