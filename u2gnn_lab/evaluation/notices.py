"""Things about a dataset, a configuration or a result that make a score easy to misread."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import gammaln

from u2gnn_lab.config import Config
from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.targets import known
from u2gnn_lab.errors import Notice
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks import Task

# Node features that give the target away.

NODE_LABELS = "node label"
_CHANCE = 0.01  # how seldom a feature may decide shuffled targets, to count as deciding these


def revealing_features_read(data: GraphDataset, vocabulary: Vocabulary) -> list[str]:
    """Those of `class_revealing_features` that a model reads."""
    read = {*vocabulary.attributes, *([NODE_LABELS] if vocabulary.labels else [])}
    return [name for name in class_revealing_features(data) if name in read]


def class_revealing_features(data: GraphDataset) -> list[str]:
    """The features that are constant within each graph and decide a target, beyond chance.

    With targets on the nodes, those that decide a node's target. The names are the attributes',
    and "node label".
    """
    if data.y is None or data.pairs is not None:
        return []
    features = {} if data.node_labels is None else {NODE_LABELS: data.node_labels}
    if data.attributes is not None:
        features |= zip(data.attribute_names, data.attributes.T, strict=True)
    found = []
    for name, values in features.items():
        if data.level == "graphs":
            values, everywhere = values[data.graph_ptr[:-1]], values
            if (everywhere != values[data.graph_of_node]).any():
                continue
        for y in data.y.reshape(len(values), -1).T:
            x, y = values[known(y)], y[known(y)]
            answers = [y]
            if data.classes and len(np.unique(x)) == 2:  # a dummy column gives away one class
                answers += [y == y[x.argmin()], y == y[x.argmax()]]
            if any(_decides(x, answer, ordered=name != NODE_LABELS) for answer in answers):
                found.append(name)
                break
    return found


def _decides(values: np.ndarray, y: np.ndarray, ordered: bool) -> bool:
    """Whether each value has one target; or, in their order, each target has one range."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    _, target, counts = np.unique(y, return_inverse=True, return_counts=True)
    of_group = np.zeros(len(sizes), int)
    of_group[group] = target
    if len(counts) < 2 or (of_group[group] != target).any():
        return False
    # A value that occurs once has one target whatever it is, so only repeats are evidence.
    repeats, times = np.unique(sizes, return_counts=True)
    pure = np.sum((counts / len(y)) ** repeats[:, None], axis=1)
    if np.prod(pure**times) < _CHANCE:
        return True
    steps = np.diff(of_group)
    if y.dtype.kind == "f":  # numbers must rise or fall together
        in_ranges, orders = (steps >= 0).all() or (steps <= 0).all(), np.log(2)
    else:
        in_ranges, orders = np.count_nonzero(steps) == len(counts) - 1, gammaln(len(counts) + 1)
    log_chance = orders + gammaln(counts + 1).sum() - gammaln(len(y) + 1)
    return bool(ordered and in_ranges and log_chance < np.log(_CHANCE))


_WIDE = 256


def before_training(
    data: GraphDataset, config: Config, vocabulary: Vocabulary, folds: int
) -> list[Notice]:
    notices = []
    varied = vocabulary.sparse_attributes or vocabulary.edge_width > 1
    if not varied and not any(np.any(part != part[0]) for part in vocabulary.encode(data)):
        notices.append(
            Notice(
                "same-features",
                f"Every node of {data.name} has the same features, so the model can tell graphs "
                "apart only by their size. Add node labels or attributes, or change `features`.",
            )
        )
    if not config.width and vocabulary.width > _WIDE:
        notices.append(
            Notice(
                "wide-model",
                f"The model is as wide as its {vocabulary.width:,} features, so it will be very "
                "slow. Set width=64, or use preset=full.",
            )
        )
    if revealing := revealing_features_read(data, vocabulary):
        notices.append(revealing_notice(revealing))
    if not len(data.indices):
        notices.append(
            Notice("no-edges", f"{data.name} has no edges, so every node attends only to itself.")
        )
    if data.y is None or not folds or not data.classes:
        return notices
    task = Task.of(data)
    items = f"{task.level.noun}s"
    codes, counts = np.unique(data.y[data.y >= 0], return_counts=True)
    rare = data.classes[codes[counts.argmin()]]
    if counts.min() < folds:
        notices.append(
            Notice(
                "rare-class",
                f"Class {rare!r} has {counts.min()} {items}, fewer than the {folds} folds, so some "
                "test folds have none of it. Lower folds, or add more.",
            )
        )
    if (
        config.metric == "accuracy"
        and not data.catalogue_name
        and getattr(task.target, "lopsided", False)
    ):
        notices.append(
            Notice(
                "lopsided-accuracy",
                "The classes are lopsided, so accuracy will flatter a model that ignores the rare "
                "ones. Leave metric unset, or use balanced-accuracy or roc-auc.",
            )
        )
    if config.has_table and config.negatives == "log-uniform" and data.ordered_by_class:
        notices.append(
            Notice(
                "order-leak",
                f"The order of {data.name} follows its classes, and log-uniform negatives write "
                "each node's position in the file into the table. The table's score will be "
                "inflated; negatives=uniform gives the honest one.",
            )
        )
    return notices


def about_folds(task: Task, splits: Splits) -> list[Notice]:
    """A published benchmark is as it is, and its folds' description counts its copies."""
    data, level, notices = task.level.data, task.level, list[Notice]()
    if not splits.folds or data.catalogue_name or level.transductive:
        return notices
    sizes = [len(fold.test) for fold in splits.folds]
    if max(sizes) > 3 * min(sizes) + 2:
        notices.append(
            Notice(
                "uneven-folds",
                f"One group holds so many graphs that the test folds have from {min(sizes)} to "
                f"{max(sizes)}, and one fold trains on only "
                f"{min(len(f.train) for f in splits.folds)}. Get ordinary folds with "
                f"{advice.NO_COLUMN['group']}.",
            )
        )
    if (copied := splits.copied(level)) > 0.05 * sum(sizes):
        notices.append(
            Notice(
                "copies-in-training",
                f"{copied:,} of the {sum(sizes):,} test graphs have a copy in training, and on "
                "those the score measures memory. Add more different graphs, or give no fixed "
                "splits.",
            )
        )
    values = pd.DataFrame(task.target.y).where(task.target.known).groupby(level.copies()).nunique()
    if len(torn := values.index[(values > 1).any(axis=1)]):
        things = counted(len(torn), "molecule" if data.smiles else "graph")
        notices.append(
            Notice(
                "copies-disagree",
                f"The copies of {things} disagree in their targets, so no model can get all of "
                f"them right: {listed(map(level.name, torn), 3)}.",
            )
        )
    return notices


def revealing_notice(names: list[str]) -> Notice:
    return Notice(
        "revealing-features",
        f"The target can be read straight off the features: {listed(names)}. If it was copied or "
        "derived from the target, the score means nothing. Leave it out with `attributes` or "
        "`features`.",
    )


def after_training(task: Task, predictions: list[np.ndarray]) -> list[Notice]:
    """From each fold's predictions for its test items."""
    guesses = [task.target.values(one) for one in predictions if len(one) > 1]
    if not guesses or any(np.any(fold != fold[0]) for fold in guesses):
        return []
    return [
        Notice(
            "one-prediction",
            f"In each fold, the model predicts one {task.target.noun} for every "
            f"{task.level.noun}: it has not learned to tell them apart. Try more epochs, other "
            "features, or another preset.",
        )
    ]
