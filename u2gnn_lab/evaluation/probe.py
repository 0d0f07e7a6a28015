"""The paper's linear probe: LIBLINEAR logistic regression, one class against the rest."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse, special

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import measure

Matrix: TypeAlias = np.ndarray | sparse.csr_array
_CERTAIN = 30.0  # the score for or against a class when training saw only one side


@dataclass(frozen=True)
class Probe:
    weight: np.ndarray  # (classes, width)
    bias: np.ndarray

    @classmethod
    def fit(cls, x: Matrix, y: np.ndarray, classes: int, class_weights: bool = False) -> Probe:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        weight, bias = np.zeros((classes, x.shape[1])), np.zeros(classes)
        importance = len(y) / len(np.unique(y)) / np.bincount(y)[y] if class_weights else None
        for c in range(classes):
            if c == 1 and classes == 2:  # the same question as class 0's, turned round
                weight[1], bias[1] = -weight[0], -bias[0]
            elif len(np.unique(y == c)) == 1:
                bias[c] = _CERTAIN if y[0] == c else -_CERTAIN
            else:
                model = LogisticRegression(solver="liblinear", tol=1e-3, random_state=0)
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    model.fit(x, y == c, sample_weight=importance)
                weight[c], bias[c] = model.coef_[0], model.intercept_[0]
        return cls(weight, bias)

    def probabilities(self, x: Matrix) -> np.ndarray:
        return one_vs_rest(x @ self.weight.T + self.bias)


def one_vs_rest(scores: np.ndarray) -> np.ndarray:
    """Each class's own sigmoid, scaled so that a graph's add up to one."""
    return special.softmax(special.log_expit(scores), axis=1)


def probe_folds(
    x: Matrix, data: GraphDataset, splits: Splits, config: Config
) -> tuple[list[float], np.ndarray]:
    """Each fold's test score, and the out-of-fold probabilities (NaN if never tested)."""
    y, classes = data.y, len(data.classes)
    assert y is not None
    scores, probabilities = [], np.full((len(data), classes), np.nan)
    for fold in splits.folds:
        probe = Probe.fit(x[fold.known], y[fold.known], classes, config.class_weights)
        probabilities[fold.test] = probe.probabilities(x[fold.test])
        scores.append(measure(config.metric, y[fold.test], probabilities[fold.test]))
    return scores, probabilities
