"""Things about a dataset, a configuration or a result that make a score easy to misread."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.leaks import revealing_features_read
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks import Task

_WIDE = 256


def before_training(
    data: GraphDataset, config: Config, vocabulary: Vocabulary, folds: int
) -> list[str]:
    notices = []
    varied = vocabulary.sparse_attributes or vocabulary.edge_width > 1
    if not varied and not any(np.any(part != part[0]) for part in vocabulary.encode(data)):
        notices.append(
            f"Every node of {data.name} has the same features, so the model can tell graphs apart "
            "only by their size. Add node labels or attributes, or change `features`."
        )
    if not config.width and vocabulary.width > _WIDE:
        notices.append(
            f"The model is as wide as its {vocabulary.width:,} features, so it will be very slow. "
            "Set width=64 (--width 64), or use preset=plus or full."
        )
    if revealing := revealing_features_read(data, vocabulary):
        notices.append(revealing_notice(revealing))
    if not len(data.indices):
        notices.append(f"{data.name} has no edges, so every node attends only to itself.")
    if data.y is None or not folds or not data.classes:
        return notices
    items = f"{Task.of(data).level.noun}s"
    codes, counts = np.unique(data.y[data.y >= 0], return_counts=True)
    rare, common = data.classes[codes[counts.argmin()]], data.classes[codes[counts.argmax()]]
    if counts.min() < folds:
        notices.append(
            f"Class {rare!r} has {counts.min()} {items}, fewer than the {folds} folds, so some "
            "test folds have none of it. Lower folds, or add more."
        )
    if counts.max() >= 3 * counts.min() and config.metric == "accuracy":
        notices.append(
            f"The classes are lopsided: {counts.max()} {items} of {common!r}, {counts.min()} of "
            f"{rare!r}. Accuracy will flatter a model that ignores the rare one. Consider "
            "metric=balanced-accuracy or roc-auc, and class_weights."
        )
    if config.has_table and config.negatives == "log-uniform" and data.ordered_by_class:
        notices.append(
            f"The order of {data.name} follows its classes, and log-uniform negatives write each "
            "node's position in the file into the table. The table's score will be inflated; "
            "negatives=uniform gives the honest one."
        )
    return notices


def revealing_notice(names: list[str]) -> str:
    return (
        f"The target can be read straight off the features: {listed(names)}. If it was copied or "
        "derived from the target, the score means nothing. Leave it out with `attributes` or "
        "`features`."
    )


def after_training(task: Task, splits: Splits, predictions: np.ndarray) -> list[str]:
    tested_by, folds = splits.rows(task.level)[1], [f for f in splits.folds if len(f.test) > 1]
    guesses = [task.target.values(predictions[tested_by == fold.number]) for fold in folds]
    if not guesses or any(np.any(fold != fold[0]) for fold in guesses):
        return []
    return [
        f"In each fold, the model predicts one {task.target.noun} for every {task.level.noun}: it "
        "has not learned to tell them apart. Try more epochs, other features, or another preset."
    ]
