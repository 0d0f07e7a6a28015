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
from u2gnn_lab.tasks.links import Links

NODE_LABELS = "node label"
_WIDE = 256  # features
_CHANCE = 0.01  # how seldom a feature may decide shuffled targets, to count as deciding these


def revealing_features_read(data: GraphDataset, vocabulary: Vocabulary) -> list[str]:
    """Name the features that give the target away, among those that a model reads."""
    read = {*vocabulary.attributes, *([NODE_LABELS] if vocabulary.labels else [])}
    return [name for name in class_revealing_features(data) if name in read]


def class_revealing_features(data: GraphDataset) -> list[str]:
    """Name the features that decide a target more surely than chance would allow.

    For targets of whole graphs, only features that are constant within each graph are tried. The
    names are those of the attributes, and "node label".
    """
    if data.y is None or data.level == "links":
        return []
    features = {} if data.node_labels is None else {NODE_LABELS: data.node_labels}
    if data.attributes is not None:
        features |= zip(data.attribute_names, data.attributes.T, strict=True)
    revealing = []
    for name, node_values in features.items():
        values = node_values
        if data.level == "graphs":
            values = node_values[data.graph_ptr[:-1]]
            if (node_values != values[data.graph_of_node]).any():
                continue
        for column in data.y.reshape(len(values), -1).T:
            x, y = values[known(column)], column[known(column)]
            answers = [y]
            if data.classes and len(np.unique(x)) == 2:  # a dummy column gives away one class
                answers += [y == y[x.argmin()], y == y[x.argmax()]]
            if any(_decides(x, answer, ordered=name != NODE_LABELS) for answer in answers):
                revealing.append(name)
                break
    return revealing


def _decides(values: np.ndarray, y: np.ndarray, ordered: bool) -> bool:
    """Test whether each value has one target, or each target has one range of the values."""
    _, value_ids, value_counts = np.unique(values, return_inverse=True, return_counts=True)
    _, target_ids, target_counts = np.unique(y, return_inverse=True, return_counts=True)
    target_of_value = np.zeros(len(value_counts), int)
    target_of_value[value_ids] = target_ids
    if len(target_counts) < 2 or (target_of_value[value_ids] != target_ids).any():
        return False

    # A value that occurs once has one target whatever it is, so only repeats are evidence.
    repeats, times = np.unique(value_counts, return_counts=True)
    chance_of_one_target = np.sum((target_counts / len(y)) ** repeats[:, None], axis=1)
    if np.prod(chance_of_one_target**times) < _CHANCE:
        return True

    steps = np.diff(target_of_value)
    if y.dtype.kind == "f":  # numbers must rise or fall together
        in_ranges = (steps >= 0).all() or (steps <= 0).all()
        log_orders = np.log(2)
    else:
        in_ranges = np.count_nonzero(steps) == len(target_counts) - 1
        log_orders = gammaln(len(target_counts) + 1)
    log_chance = log_orders + gammaln(target_counts + 1).sum() - gammaln(len(y) + 1)
    return bool(ordered and in_ranges and log_chance < np.log(_CHANCE))


def before_training(
    data: GraphDataset, config: Config, vocabulary: Vocabulary, folds: int
) -> list[Notice]:
    """Say what about the data or the settings will make the result easy to misread."""
    notices = _about_features(data, config, vocabulary)
    if data.y is not None and data.classes and folds:
        notices += _about_classes(data, config, folds)
    return notices


def _about_features(data: GraphDataset, config: Config, vocabulary: Vocabulary) -> list[Notice]:
    notices = []
    varied = vocabulary.sparse_attributes or vocabulary.edge_width > 1
    if not varied and not any(np.any(part != part[0]) for part in vocabulary.encode(data)):
        text = (
            f"Every node of {data.name} has the same features, so the model can tell graphs apart "
            "only by their size. Add node labels or attributes, or change `features`."
        )
        notices.append(Notice("same-features", text))
    if not config.width and vocabulary.width > _WIDE:
        text = (
            f"The model is as wide as its {vocabulary.width:,} features, so it will be very slow. "
            "Set width=64, or use preset=full."
        )
        notices.append(Notice("wide-model", text))
    revealing = revealing_features_read(data, vocabulary)
    if revealing:
        notices.append(revealing_notice(revealing))
    if not len(data.indices):
        text = f"{data.name} has no edges, so every node attends only to itself."
        notices.append(Notice("no-edges", text))
    return notices


def _about_classes(data: GraphDataset, config: Config, folds: int) -> list[Notice]:
    assert data.y is not None
    task, notices = Task.of(data), []
    codes, counts = np.unique(data.y[data.y >= 0], return_counts=True)
    if counts.min() < folds:
        rarest = data.classes[codes[counts.argmin()]]
        text = (
            f"Class {rarest!r} has {counts.min()} {task.level.noun}s, fewer than the {folds} "
            "folds, so some test folds have none of it, and are not scored on it. Add more."
        )
        notices.append(Notice("rare-class", text))
    lopsided = getattr(task.target, "lopsided", False)
    if config.metric == "accuracy" and lopsided and not data.catalogue_name:
        text = (
            "Some classes are far rarer than others, so accuracy will flatter a model that "
            "ignores them. Leave metric unset, or use balanced-accuracy or roc-auc."
        )
        notices.append(Notice("lopsided-accuracy", text))
    if config.has_table and config.negatives == "log-uniform" and data.ordered_by_class:
        text = (
            f"The order of {data.name} follows its classes, and log-uniform negatives write each "
            "node's position in the file into the table. The table's score will be inflated; "
            "negatives=uniform gives the honest one."
        )
        notices.append(Notice("order-leak", text))
    return notices


def about_folds(task: Task, splits: Splits) -> list[Notice]:
    """Say what is amiss with the folds of a user's data. A published benchmark stays as it is."""
    level, data = task.level, task.level.data
    if isinstance(level, Links):
        return level.notices()
    if not splits.folds or data.catalogue_name or level.transductive:
        return []
    notices = []
    sizes = [len(fold.test) for fold in splits.folds]
    if max(sizes) > 3 * min(sizes) + 2:
        fewest = min(len(fold.train) for fold in splits.folds)
        text = (
            f"One group holds so many graphs that the test folds have from {min(sizes)} to "
            f"{max(sizes)}, and one fold trains on only {fewest}. Get ordinary folds with "
            f"{advice.NO_COLUMN['group']}."
        )
        notices.append(Notice("uneven-folds", text))
    copied = splits.copied(level)
    if copied > 0.05 * sum(sizes):
        text = (
            f"{copied:,} of the {sum(sizes):,} test graphs have a copy in training, and on "
            "those the score measures memory. Add more different graphs, or give no fixed splits."
        )
        notices.append(Notice("copies-in-training", text))
    targets = pd.DataFrame(task.target.y).where(task.target.known)
    distinct = targets.groupby(level.copies()).nunique()
    disagreeing = distinct.index[(distinct > 1).any(axis=1)]
    if len(disagreeing):
        things = counted(len(disagreeing), "molecule" if data.smiles else "graph")
        text = (
            f"The copies of {things} disagree in their targets, so no model can get all of them "
            f"right: {listed(map(level.name, disagreeing), 3)}."
        )
        notices.append(Notice("copies-disagree", text))
    return notices


def revealing_notice(names: list[str]) -> Notice:
    return Notice(
        "revealing-features",
        f"The target can be read straight off the features: {listed(names)}. If it was copied or "
        "derived from the target, the score means nothing. Leave it out with `attributes` or "
        "`features`.",
    )


def after_training(task: Task, predictions: list[np.ndarray]) -> list[Notice]:
    """Say if the model has learned nothing, given each fold's predictions for its test items."""
    guesses = [task.target.values(fold) for fold in predictions if len(fold) > 1]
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
