"""The scores that any model should beat, measured on the model's own folds."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.tasks import Task


def baselines(task: Task, splits: Splits, config: Config) -> dict[str, Score]:
    return {
        "label_histogram": label_histogram(task, splits, config),
        task.target.constant_name[0]: constant(task, splits, config),
    }


def constant(task: Task, splits: Splits, config: Config) -> Score:
    target, scores = task.target, []
    for fold in splits.folds:
        guesses = np.tile(target.constant(fold.known), (len(fold.test), 1))
        scores.append(target.measure(guesses, fold.test, config))
    _, label, rule = target.constant_name
    protocol = f"{splits.description}; {rule.format(task.level.noun)}"
    return Score(label, scores, config.metric, protocol, "baseline")


def label_histogram(task: Task, splits: Splits, config: Config) -> Score:
    data = task.level.data
    scores, _ = probe_folds(histograms(data), task.target, splits, config)
    counted = "node labels" if len(data.label_names) > 1 else "degrees"
    protocol = f"{splits.description}; {task.target.probe_name} on counts of {counted}"
    return Score("Label histogram", scores, config.metric, protocol, "baseline")


def histograms(data: GraphDataset) -> sparse.csr_array:
    """How often each node label occurs in each graph. Without labels, degrees are counted."""
    labels = data.node_labels if len(data.label_names) > 1 else data.degrees
    assert labels is not None
    cells = data.graph_of_node.astype(np.int32), np.unique_inverse(labels)[1].astype(np.int32)
    return sparse.csr_array((np.ones(data.num_nodes), cells))
