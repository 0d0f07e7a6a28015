"""The scores that any model should beat, measured on the model's own folds."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation import descriptors
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import Matrix, Target

Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Learns from the first items, and gives its predictions for the second."""

_STEPS = 50  # of label propagation


def baselines(task: Task, splits: Splits, config: Config) -> dict[str, Score]:
    target, data = task.target, task.level.data
    key, label, rule = target.constant_name

    def scored(label: str, how: str, predict: Predictor) -> Score:
        guesses = [predict(task.level.taught(fold), fold.test) for fold in splits.folds]
        pairs = zip(guesses, splits.folds, strict=True)
        scores = [target.measure(guess, fold.test, config) for guess, fold in pairs]
        return Score(label, scores, config.metric, f"{splits.description}; {how}", "baseline")

    found = dict([simplest(task, splits, config)])
    if not task.level.pooled:
        how = "the training nodes' targets, spread along the edges"
        found["propagation"] = scored("Label propagation", how, propagation(target))
    elif data.smiles:
        with suppress(LabError):  # RDKit is absent
            predict = forest(target, descriptors.fingerprints(data), config, jobs=-1)
            how = "a random forest on Morgan counts"
            found["fingerprint_forest"] = scored("Fingerprint forest", how, predict)
    return found | {key: scored(label, rule.format(task.level.noun), constant(target))}


def simplest(task: Task, splits: Splits, config: Config) -> tuple[str, Score]:
    """A linear model that ignores which node is joined to which, with its name."""
    data, key, label = task.level.data, "label_histogram", "Label histogram"
    reads = "counts of node labels" if len(data.label_names) > 1 else "counts of degrees"
    if not task.level.pooled:
        key, label, reads = "features", "Features alone", "each node's own features"
    x = descriptors.histograms(data) if task.level.pooled else descriptors.own_features(data)
    protocol = f"{splits.description}; {task.target.probe_name} on {reads}"
    scores = probe_folds(x, task, splits, config)[0]
    return key, Score(label, scores, config.metric, protocol, "baseline")


def constant(target: Target) -> Predictor:
    return lambda train, items: np.tile(target.constant(train), (len(items), 1))


def forest(
    target: Target, x: Matrix, config: Config, trees: int = 100, leaf: int = 1, jobs: int = 1
) -> Predictor:
    """One forest for each column, of the items that have a value there."""

    def predict(train: np.ndarray, items: np.ndarray) -> np.ndarray:
        columns = []
        for column, guess in enumerate(np.split(constant(target)(train, items), target.columns, 1)):
            if len(rows := train[target.known[train, column]]):
                model = target.forest(
                    n_estimators=trees, min_samples_leaf=leaf, random_state=config.seed, n_jobs=jobs
                )
                weights = target.importance(train, config.class_weights)[rows, column]
                model.fit(x[rows], target.written(rows, column), weights)
                guess = target.ask(model.set_params(n_jobs=1), x[items])  # sums in one order
            columns.append(guess)
        return np.hstack(columns)

    return predict


def propagation(target: Target, reach: float = 0.9) -> Predictor:
    """Zhou et al. (2004): a mean of the training nodes' targets, weighted by their reach."""
    data = target.data
    scale = data.degrees.clip(1) ** -0.5
    values = reach * np.repeat(scale, data.degrees) * scale[data.indices]
    step = sparse.csr_array((values, data.indices, data.indptr), shape=(data.num_nodes,) * 2)

    def predict(train: np.ndarray, items: np.ndarray) -> np.ndarray:
        given = np.zeros((data.num_nodes, target.width))
        given[train] = np.repeat(target.known[train], target.width // target.columns, axis=1)
        start = spread = np.hstack([given * target.perfect(), given])
        for _ in range(_STEPS):
            spread = step @ spread + start
        total, weight = np.split(spread[items], 2, axis=1)
        return (total + 1e-12 * target.constant(train)) / (weight + 1e-12)

    return predict
