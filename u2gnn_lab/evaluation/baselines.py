"""The two scores that any model should beat, measured on the model's own folds."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import Score, measure
from u2gnn_lab.evaluation.probe import probe_folds


def baselines(data: GraphDataset, splits: Splits, config: Config) -> dict[str, Score]:
    return {
        "label_histogram": label_histogram(data, splits, config),
        "majority": majority(data, splits, config),
    }


def majority(data: GraphDataset, splits: Splits, config: Config) -> Score:
    y, scores = data.y, []
    assert y is not None
    for fold in splits.folds:
        counts = np.bincount(y[fold.known], minlength=len(data.classes))
        scores.append(measure(config.metric, y[fold.test], np.tile(counts, (len(fold.test), 1))))
    protocol = f"{splits.description}; always the training graphs' commonest class"
    return Score("Majority class", scores, config.metric, protocol, "baseline")


def label_histogram(data: GraphDataset, splits: Splits, config: Config) -> Score:
    scores, _ = probe_folds(histograms(data), data, splits, config)
    counted = "node labels" if len(data.label_names) > 1 else "degrees"
    protocol = f"{splits.description}; logistic regression on counts of {counted}"
    return Score("Label histogram", scores, config.metric, protocol, "baseline")


def histograms(data: GraphDataset) -> sparse.csr_array:
    """How often each node label occurs in each graph. Without labels, degrees are counted."""
    labels = data.node_labels if len(data.label_names) > 1 else data.degrees
    assert labels is not None
    cells = data.graph_of_node.astype(np.int32), np.unique_inverse(labels)[1].astype(np.int32)
    return sparse.csr_array((np.ones(data.num_nodes), cells))
