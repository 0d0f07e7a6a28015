"""Algorithm 1: one model learns from every graph without classes, then a probe scores it."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.engine.inference import graph_embeddings
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import Score
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.training.fitted import attach_probe
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.session import Outcome, Session

_LABELS = {"table": "U2GNN, summed table rows", "encoder": "U2GNN, summed encodings"}


class UnsupervisedSession(Session):
    def __init__(self, inputs: Inputs, splits: Splits) -> None:
        super().__init__(inputs, splits, [self.final_learner(inputs)])
        self.columns = [FINAL]
        self.curves = {"train_loss": np.zeros((self.config.epochs, 1))}

    def outcome(self) -> Outcome:
        data, config, model = self.data, self.config, self.current_model()
        outcome = Outcome({FINAL: model}, {FINAL: self.epoch}, table=self.table)
        if outcome.table is not None:
            outcome.embeddings["table"] = np.add.reduceat(outcome.table, data.graph_ptr[:-1])
        outcome.embeddings["encoder"] = graph_embeddings(model, self.inputs)
        attach_probe(model, outcome.embeddings["encoder"], data, config)

        protocol = f"{self.splits.description}; logistic regression on the last epoch's embeddings"
        for source, x in outcome.embeddings.items() if self.splits.folds else ():
            scale, how = model.sum_scale.numpy(), protocol
            if source == "table":
                scale, how = np.ones(1), f"{protocol}; {config.negatives} negatives"
            folds, probabilities = probe_folds(x * scale, data, self.splits, config)
            outcome.scores[source] = Score(_LABELS[source], folds, config.metric, how)
            if outcome.probabilities is None:
                outcome.probabilities = probabilities
        return outcome
