"""A scikit-learn estimator or pipeline over graphs, on one fold."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Fold
from u2gnn_lab.tasks.targets import Target


def unlabelled_graphs(data: GraphDataset) -> list[Any]:
    """NetworkX graphs with nothing on them that gives the answer away."""
    return replace(data, y=None, classes=(), groups=None, motif=None).to_networkx()


def estimator_outputs(estimator: Any, graphs: list[Any], target: Target, fold: Fold) -> np.ndarray:
    """Its scores for the fold's test graphs. Each column of the target gets a fresh copy of it."""
    from sklearn.base import clone

    columns = []
    for column in range(target.columns):
        known = fold.known[target.known[fold.known, column]]
        fitted = clone(estimator, safe=False)
        fitted.fit([graphs[g] for g in known], target.written(known, column))
        columns.append(target.ask(fitted, [graphs[g] for g in fold.test]))
    return np.hstack(columns)
