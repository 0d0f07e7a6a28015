"""Simple models of fixed vectors: the linear probe, and scikit-learn's estimators."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import score_folds
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import Target

Matrix: TypeAlias = np.ndarray | sparse.csr_array

CERTAIN = 30.0  # the score for or against a class when training saw only one side
_SHRINK = 4  # standardised embeddings are divided by it, which regularises the probe
_PENALTIES = np.logspace(-3, 4, 8)


class Probe(NamedTuple):
    """A linear model, which gives outputs as a network does."""

    weight: np.ndarray  # (outputs, the vectors' width)
    bias: np.ndarray

    def __call__(self, x: Matrix) -> np.ndarray:
        return x @ self.weight.T + self.bias

    @staticmethod
    def mean(probes: Sequence[Probe]) -> Probe:
        return Probe(*(np.mean(part, axis=0) for part in zip(*probes, strict=True)))


def probe_folds(
    x: Matrix, task: Task, splits: Splits, config: Config
) -> tuple[list[float], list[np.ndarray], list[Probe]]:
    """Fit a probe to each fold, and return the scores, the test predictions and the probes."""
    target, folds = task.target, splits.folds
    probes = [fit_probe(target, x, task.level.train_indices(fold), config) for fold in folds]
    predictions = [
        target.decode(probe(x[fold.test]), probe=True)
        for probe, fold in zip(probes, folds, strict=True)
    ]
    return score_folds(predictions, task, splits, config), predictions, probes


def fit_probe(target: Target, x: Matrix, items: np.ndarray, config: Config) -> Probe:
    """Fit a linear model to these items' rows of `x`."""
    if config.probe_scaling and isinstance(x, np.ndarray):
        mean, spread = x[items].mean(0, dtype=float), x[items].std(0, dtype=float)
        spread = _SHRINK * np.maximum(spread, 0.05 * spread.mean() + 1e-12)  # dead units stay so
        plain = config.replace(probe_scaling=False)
        weight, bias = fit_probe(target, (x - mean) / spread, items, plain)
        return Probe(weight / spread, bias - weight @ (mean / spread))
    return _logistic(target, x, items, config) if target.classes else _ridge(target, x, items)


def _logistic(target: Target, x: Matrix, items: np.ndarray, config: Config) -> Probe:
    """Fit LIBLINEAR logistic regression, one class against the rest, as the paper does."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weight = np.zeros((target.columns, target.classes, x.shape[1]))
    bias, importance = np.zeros(weight.shape[:2]), target.importance(items, config.class_weights)
    for column, c in np.ndindex(bias.shape):
        rows = items[target.known[items, column]]
        member = target.y[rows, column] == c
        if c == 1 and target.classes == 2:  # the same question as class 0's, turned round
            weight[column, 1], bias[column, 1] = -weight[column, 0], -bias[column, 0]
        elif member.all() or not member.any():
            bias[column, c] = CERTAIN if member.any() else -CERTAIN
        else:
            model = LogisticRegression(solver="liblinear", tol=1e-3, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.filterwarnings("ignore", "The solver 'liblinear'", FutureWarning)
                model.fit(x[rows], member, importance[rows, column] * target.columns)
            weight[column, c], bias[column, c] = model.coef_[0], model.intercept_[0]
    return Probe(weight.reshape(target.width, -1), bias.ravel())


def _ridge(target: Target, x: Matrix, items: np.ndarray) -> Probe:
    """Fit ridge regression, choosing its penalty by leaving out one training item at a time."""
    from sklearn.linear_model import RidgeCV

    weight, bias = np.zeros((target.columns, x.shape[1])), target.constant(items)
    for column in range(target.columns):
        rows = items[target.known[items, column]]
        if len(rows) > 1:
            part = x[rows].astype(float)
            narrow = sparse.issparse(part) and part.shape[1] <= 256
            model = RidgeCV(_PENALTIES).fit(
                part.toarray() if narrow else part, target.y[rows, column]
            )
            weight[column], bias[column] = model.coef_, model.intercept_
    return Probe(weight, bias)


def unlabelled_graphs(data: GraphDataset) -> list[Any]:
    """Convert to NetworkX graphs with nothing on them that gives the answer away."""
    return replace(data, y=None, classes=(), groups=None, motif=None).to_networkx()


def estimator_outputs(
    estimator: Any,
    rows: Callable[[np.ndarray], Any],
    target: Target,
    train: np.ndarray,
    items: np.ndarray,
) -> np.ndarray:
    """Fit a copy of the estimator to each column, and score `items`. `rows` gives its X."""
    from sklearn.base import clone

    columns = []
    for column in range(target.columns):
        known = train[target.known[train, column]]
        y, fitted = target.y[known, column], clone(estimator, safe=False)
        fitted.fit(rows(known), target.data.class_values[y] if target.classes else y)
        columns.append(_outputs_of(fitted, rows(items), target))
    return np.hstack(columns)


def _outputs_of(estimator: Any, x: Any, target: Target) -> np.ndarray:
    if not target.classes:
        return np.reshape(estimator.predict(x), (-1, 1))
    classes = pd.Index(target.data.classes)
    if hasattr(estimator, "predict_proba"):
        outputs, absent = estimator.predict_proba(x), 0.0
    elif hasattr(estimator, "decision_function"):
        outputs, absent = _margins(estimator, x), -1e30
    else:
        return np.eye(target.classes)[classes.get_indexer(estimator.predict(x))]
    scores = np.full((len(outputs), target.classes), absent)
    scores[:, classes.get_indexer(estimator.classes_)] = outputs
    return scores


def svm_outputs(
    kernel: np.ndarray,
    cost: float,
    target: Target,
    train: np.ndarray,
    items: np.ndarray,
    config: Config,
) -> np.ndarray:
    """Fit a support vector machine to `train`, and return its outputs for `items`."""
    from sklearn.svm import SVC, SVR

    outputs = np.full(
        (len(items), target.columns, target.classes or 1), -CERTAIN * bool(target.classes)
    )
    y = target.truth(train).reshape(target.y.shape)
    for column in range(target.columns):
        rows = train[target.known[train, column]]
        known, asked = kernel[np.ix_(rows, rows)], kernel[np.ix_(items, rows)]
        values = y[rows, column]
        present = np.unique(values)
        if not target.classes and len(rows):
            machine = SVR(kernel="precomputed", C=cost, max_iter=2_000_000)
            outputs[:, column, 0] = machine.fit(known, values).predict(asked)
        elif target.classes and len(present) < 2:
            outputs[:, column, present] = 0
        elif target.classes:
            weights = "balanced" if config.class_weights else None
            machine = SVC(kernel="precomputed", C=cost, class_weight=weights)
            outputs[:, column, present] = _margins(machine.fit(known, values), asked)
    shift, spread = target.scale(train)
    return outputs.reshape(len(items), -1) * spread + shift


def _margins(machine: Any, x: Any) -> np.ndarray:
    margins = machine.decision_function(x)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
