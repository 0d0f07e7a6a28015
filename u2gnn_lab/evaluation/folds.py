"""Which graphs train, which choose the epoch, and which are scored."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from u2gnn_lab.config import Config
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import PARTS, Parts, read_splits
from u2gnn_lab.data.readers.molecules import SCAFFOLD
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.tasks.targets import METRICS, Target, measure

_FEWEST_BY_SCAFFOLD = 3  # folds. Scaffolds that cannot fill so many are not kept together
_SMALL_CLASS = 5  # a smaller class lowers the number of folds only if it is one of two


@dataclass(frozen=True)
class Fold:
    """Three disjoint lists of positions in the dataset."""

    number: int
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """Every graph whose class this fold may use."""
        return np.union1d(self.train, self.validation)


@dataclass(frozen=True)
class Splits:
    folds: list[Fold]
    description: str  # such as "stratified 10-fold"
    notices: tuple[Notice, ...] = field(default=(), compare=False)  # from making them; not stored

    def copied(self, level: Level) -> int:
        """Count the test items that have a copy among their fold's other items."""
        first = level.copies()
        return sum(int(np.isin(first[f.test], first[f.known]).sum()) for f in self.folds)

    def rows(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """Return the item and the fold of each row of predictions."""
        return level.prediction_rows(self.folds)

    def in_rows(self, level: Level, predictions: list[np.ndarray]) -> np.ndarray:
        """Lay each fold's test predictions out in those rows. An untested item is NaN."""
        tested_by = self.rows(level)[1]
        rows = np.full((len(tested_by), predictions[0].shape[1]), np.nan)
        for fold, values in zip(self.folds, predictions, strict=True):
            rows[tested_by == fold.number] = values
        return rows

    def to_json(self) -> dict[str, Any]:
        folds = [{part: getattr(fold, part).tolist() for part in PARTS} for fold in self.folds]
        return {"description": self.description, "folds": folds}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Splits:
        folds = [
            Fold(number, *(np.array(fold[part], np.int64) for part in PARTS))
            for number, fold in enumerate(stored["folds"])
        ]
        for fold in folds:
            used = np.r_[fold.train, fold.validation, fold.test]
            validates_on_train = np.array_equal(fold.validation, fold.train)
            if len(used) > len(np.unique(used)) and not validates_on_train:
                raise ValueError(f"fold {fold.number} has an item twice")
        return cls(folds, stored["description"])


def make_splits(
    data: GraphDataset,
    config: Config,
    groups: ArrayLike | None = None,
    splits: Any = None,
    chosen: Config | None = None,
) -> Splits:
    """Make stratified folds that keep each group together, or check the given `splits`.

    `splits` is one fold or a list of them, a JSON file of either, or another run's `splits` or
    folder. A fold is (train, test), (train, validation, test), a mapping with those keys, or an
    entry in the format of Errica et al. "errica" stands for their published splits of a benchmark,
    and "scaffold" for OGB's split of molecules. An item without any label is in no fold.

    `chosen` holds the settings that the user gave. If `folds` is not among them, there are fewer
    folds where the data cannot fill `config.folds`.
    """
    if data.y is None:
        return Splits([], "no classes")
    task = Task.of(data)
    target, grouping = task.target, _grouping(task.level, groups)
    notices = _about_targets(task)
    if splits is not None:
        parts, description = read_splits(splits, data, len(task.level), task.level.noun)
    elif data.own_splits is not None and groups is None:
        parts = [
            {name: np.flatnonzero(row == code) for code, name in enumerate(PARTS, 1)}
            for row in data.own_splits[: config.folds]
        ]
        description = task.level.describe_splits(len(parts))
    else:
        fixed = chosen is None or chosen.folds is not None
        count, grouping, kind, more = _design(task, grouping, config.folds, fixed, groups is None)
        parts = _stratified(target, grouping, count, config.seed)
        description = f"stratified {count}-fold{kind}"
        notices += more

    folds = [_fold(number, part, target, grouping, config) for number, part in enumerate(parts)]
    task.level.prediction_rows(folds)  # which refuses test sets that may not overlap
    if config.label_share < 1 and "of the labels" not in description:
        folds = [fewer_labels(fold, target, config) for fold in folds]
        description += f", {100 * config.label_share:g}% of the labels"
    if not task.level.transductive and "copy in" not in description:
        copied = Splits(folds, "").copied(task.level)
        if copied:
            description += f", {counted(copied, 'test graph')} with a copy in training"

    description = re.sub(r", of which \d+ can be scored", "", description)  # by another metric
    scored = _count_scorable(target, folds, config.metric)
    if scored < len(folds):
        description += f", of which {scored} can be scored"
        text = (
            f"{config.metric} is undefined on {len(folds) - scored} of the {len(folds)} test "
            f"folds, as on any that holds only one {target.noun}. Every score leaves those out."
        )
        notices.append(Notice("unscored-folds", text))
    return Splits(folds, description, tuple(notices))


def _about_targets(task: Task) -> list[Notice]:
    """Name the targets that are constant or on a log scale, and refuse if all are constant."""
    target, notices = task.target, []
    constant = [target.names[column] for column in np.flatnonzero(~target.varies)]
    same = f"Every {task.level.noun} of {target.data.name} has the same {target.noun}"
    same += f" for {listed(map(repr, constant))}"
    if len(constant) == target.columns:
        raise LabError(f"{same}, so there is nothing to score. Choose another target.")
    if constant:
        text = f"{same}, so there is nothing to learn there, and the score leaves that out."
        notices.append(Notice("constant-target", text))
    if target.data.log_target_names:
        text = (
            f"The values of {listed(map(repr, target.data.log_target_names))} span orders of "
            "magnitude, so their base-10 logarithm is learned and scored: an error of 1 is "
            "tenfold. Predictions are in your own units. Turn this off with log_scale=False."
        )
        notices.append(Notice("log-scale", text))
    return notices


def _count_scorable(target: Target, folds: list[Fold], metric: str) -> int:
    """Count the test folds on which the metric is defined, and refuse if there is none."""
    if not METRICS[metric].needs_variety:
        return len(folds)
    perfect = target.perfect()
    scores = [measure(metric, target.y[fold.test], perfect[fold.test]) for fold in folds]
    if np.isnan(scores).all():
        needs = "two classes or values"
        if metric.startswith("hits@"):
            needs = f"more than {metric.removeprefix('hits@')} non-edges"
        raise LabError(
            f"{metric} needs {needs} in a test fold, and no fold has that. Lower folds, add more "
            "data, or choose another metric."
        )
    return int(np.isfinite(scores).sum())


def _fold(
    number: int, parts: Parts, target: Target, groups: np.ndarray | None, config: Config
) -> Fold:
    """Drop the items without labels, and hold some back for validation if none are."""
    parts = {name: items[target.known[items].any(1)] for name, items in parts.items()}
    if not (len(parts["train"]) and len(parts["test"])):
        raise LabError(f"Fold {number} of splits has a part in which nothing has a label.")
    if "validation" not in parts:
        parts["validation"] = _validation(target, parts["train"], groups, config, number)
        parts["train"] = np.setdiff1d(parts["train"], parts["validation"])
    if config.mode == "supervised" and not len(parts["train"]):
        raise LabError(f"Fold {number} is too small to both train and validate. Add more data.")
    return Fold(number, **parts)


def fewer_labels(fold: Fold, target: Target, config: Config) -> Fold:
    """Keep `label_share` of each class, and at least one. A larger share holds a smaller one."""

    def some(items: np.ndarray) -> np.ndarray:
        order = np.random.default_rng([config.seed, fold.number, 1]).permutation(items)
        strata = pd.Series(order).groupby(target.strata(order))
        wanted = (strata.transform("size") * config.label_share).round().clip(lower=1)
        return np.sort(order[strata.cumcount() < wanted])

    return Fold(fold.number, some(fold.train), some(fold.validation), fold.test)


def _grouping(level: Level, groups: ArrayLike | None) -> np.ndarray | None:
    if groups is None:
        return level.groups
    if np.shape(groups) != (len(level),):
        raise LabError(f"groups needs one value for each of the {len(level)} {level.noun}s.")
    codes = pd.factorize(pd.Series(groups))[0]
    if (codes < 0).any():
        raise LabError(
            f"groups has no value for {level.noun} {level.ids().iloc[codes.argmin(), -1]!r}."
        )
    return codes


def _design(
    task: Task, groups: np.ndarray | None, count: int, fixed: bool, from_data: bool
) -> tuple[int, np.ndarray | None, str, list[Notice]]:
    """Return the number of folds, the groups that they keep together, their kind, and notices.

    There are `count` folds, or fewer if that is not `fixed`. `from_data` says that the `groups`
    came with the data, and were not an argument.
    """
    target, data = task.target, task.target.data
    by_scaffold = from_data and groups is not None and data.grouped_by == SCAFFOLD
    kind = _by_scaffold(data) if by_scaffold else "" if groups is None else ", grouped"
    if data.catalogue_name:  # a benchmark's folds stay as they are
        return count, groups, kind, []

    notices = []
    first = _inseparable(task.level)
    if by_scaffold:
        problem = _scaffold_problem(target, _joined(groups, first), first, count if fixed else 2)
        if problem:
            groups, kind = None, ""
            text = (
                f"The folds are random, and not by scaffold, as {problem}. So the score holds for "
                "new analogues, and may be too good for new scaffolds."
            )
            notices.append(Notice("random-folds", text))

    fewest = count if fixed else min(count, 3 if data.smiles else _allowed_folds(target, groups))
    joined = _joined(groups, first)
    if _is_worth_joining(target, groups, joined, fewest):
        groups, kind = joined, kind or ", copies together"
    if not fixed:
        count = min(count, _allowed_folds(target, groups))
    return count, groups, kind, notices


def _by_scaffold(data: GraphDataset) -> str:
    links = sparse.csr_array(
        (np.ones(len(data.indices)), data.indices, data.indptr), (data.num_nodes,) * 2
    )
    parts = np.unique(csgraph.connected_components(links)[1], return_index=True)[1]
    edges = np.diff(data.indptr[data.graph_ptr]) // 2
    chains = np.mean(edges + np.bincount(data.graph_of_node[parts]) == data.sizes)
    if chains < 0.01:
        return " by scaffold"
    return f" by scaffold ({chains:.0%} have no ring, and fall at random)"


def _inseparable(level: Level) -> np.ndarray:
    """For each item, find the first copy of it, or the first salt or tautomer of its compound."""
    first, data = level.inseparable(), level.data
    if not (data.smiles and level.pooled):
        return first
    if "compounds" not in data.memo:  # folds are made again and again
        data.memo["compounds"] = pd.factorize(np.array(chemistry.compounds(data.smiles), object))[0]
    joined = _joined(data.memo["compounds"], first)
    return np.unique(joined, return_index=True)[1][joined]


def _joined(groups: np.ndarray | None, first: np.ndarray) -> np.ndarray:
    """Merge each item's group with that of the item that `first` names, numbering from 0."""
    groups = np.arange(len(first)) if groups is None else groups
    size = groups.max() + 1
    links = sparse.csr_array((np.ones(len(groups)), (groups, groups[first])), (size, size))
    return np.unique_inverse(csgraph.connected_components(links, directed=False)[1][groups])[1]


def _is_worth_joining(
    target: Target, groups: np.ndarray | None, joined: np.ndarray, folds: int
) -> bool:
    """Test that joining changes something, fills the folds, and leaves each class to be learned."""
    items = target.labelled
    if len(np.unique(joined)) == (len(joined) if groups is None else len(np.unique(groups))):
        return False
    by_class = pd.Series(joined[items]).groupby(target.strata(items))
    in_one_group = (by_class.nunique() == 1) & (by_class.size() > len(items) / 10)
    return len(np.unique(joined[items])) >= folds and not (target.classes and in_one_group.any())


def _scaffold_problem(target: Target, groups: np.ndarray, compounds: np.ndarray, folds: int) -> str:
    """Say why these scaffolds cannot make at least so many fair folds, or return ""."""
    sizes = np.unique_counts(groups[target.labelled]).counts
    if len(sizes) < max(folds, _FEWEST_BY_SCAFFOLD):
        return f"the molecules have only {counted(len(sizes), 'scaffold')}"
    if sizes.max() > sizes.sum() / 2:
        return f"{sizes.max():,} of the {sizes.sum():,} molecules have one scaffold"
    needed = min(_FEWEST_BY_SCAFFOLD, _class_support(target, compounds))
    if _class_support(target, groups) < needed:
        return f"one class has fewer than {needed} scaffolds"
    return ""


def _allowed_folds(target: Target, groups: np.ndarray | None) -> int:
    """Return the most folds that would each hold two items, and every class that matters."""
    items = target.labelled
    groups = np.arange(len(target.y)) if groups is None else groups
    largest_stratum = np.bincount(target.strata(items)).max()
    most = min(len(items) // 2, largest_stratum, len(np.unique(groups[items])))
    support = _class_support(target, groups)
    return int(max(2, min(most, support) if support > 1 else most))


def _class_support(target: Target, groups: np.ndarray) -> int:
    """Count the groups that hold the rarest class, passing over tiny ones among several."""
    items = target.labelled
    if not target.classes:
        return len(items)
    by_class = pd.Series(groups[items]).groupby(target.strata(items))
    sizes = by_class.size()
    matters = sizes >= min(_SMALL_CLASS, sizes.nlargest(2).min())
    return int(by_class.nunique()[matters].min())


def _stratified(target: Target, grouping: np.ndarray | None, count: int, seed: int) -> list[Parts]:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    items = target.labelled
    strata = target.strata(items)
    groups = np.arange(len(items)) if grouping is None else grouping[items]
    group_count, largest = len(np.unique(groups)), np.bincount(strata).max()
    if count > min(group_count, largest):
        reason = f"the largest class has only {counted(largest, 'member')}"
        if group_count < largest:
            reason = f"there are only {counted(group_count, 'group')}"
        raise LabError(f"folds is {count}, but {reason}. Lower folds, or add more data.")

    kind = StratifiedKFold if grouping is None else StratifiedGroupKFold
    splitter = kind(count, shuffle=True, random_state=seed)
    fold_of = np.zeros(len(items), int)
    with warnings.catch_warnings(action="ignore"):  # small classes get a notice of our own
        for number, (_, test) in enumerate(splitter.split(strata, strata, groups)):
            fold_of[test] = number
    # Every fold must hold some item, and where it can, each class of each target.
    members = np.ones((len(items), 1), bool)
    if target.classes and not target.data.catalogue_name:
        members = np.hstack([members, target.perfect()[items] > 0])
    fold_of = _spread(fold_of, groups, members, count)
    return [{"train": items[fold_of != n], "test": items[fold_of == n]} for n in range(count)]


def _spread(fold_of: np.ndarray, groups: np.ndarray, members: np.ndarray, count: int) -> np.ndarray:
    """Move small groups to the folds that lack a class. `members` is (items, classes).

    A group moves only if the fold that it leaves keeps every class that it had.
    """
    _, first, group_of, sizes = np.unique_all(groups)
    holds = np.zeros((len(sizes), members.shape[1]), bool)
    np.logical_or.at(holds, group_of, members)
    place = fold_of[first]
    supply = np.array([holds[place == fold].sum(0) for fold in range(count)])
    for wanted in np.argsort(holds.sum(0), kind="stable"):  # the rarest first
        for fold in np.flatnonzero(supply[:, wanted] == 0):
            donors = np.flatnonzero(holds[:, wanted])
            donors = donors[((supply[place[donors]] > 1) | ~holds[donors]).all(1)]
            if len(donors):
                group = donors[sizes[donors].argmin()]
                supply[place[group]] -= holds[group]
                supply[fold] += holds[group]
                place[group] = fold
    return place[group_of]


def _validation(
    target: Target, train: np.ndarray, groups: np.ndarray | None, config: Config, fold: int
) -> np.ndarray:
    """Choose validation items, so that training keeps every class and validation has two."""
    strata = np.zeros(len(target.y), int)
    strata[train] = target.strata(train)
    spare = train[np.bincount(strata[train])[strata[train]] > 1]  # a class's only item must train
    held = _hold_back(spare, strata, groups, config, fold)
    if not target.classes or target.data.catalogue_name:
        return held

    groups = np.arange(len(strata)) if groups is None else groups
    supply = pd.Series(groups[train]).groupby(strata[train]).nunique()
    lacking = supply.index[supply > 3].difference(strata[held])  # training keeps three groups
    if len(np.unique(strata[held])) == 1 and len(lacking):
        donors = np.random.default_rng([config.seed, fold]).permutation(train)
        donors = groups[donors[strata[donors] == lacking[0]]]
        smallest = donors[np.bincount(groups[train])[donors].argmin()]
        held = np.union1d(held, train[groups[train] == smallest])
    lost = held[~np.isin(strata[held], strata[np.setdiff1d(train, held)])]
    return held[~np.isin(groups[held], groups[lost])]


def _hold_back(
    train: np.ndarray, y: np.ndarray, groups: np.ndarray | None, config: Config, fold: int
) -> np.ndarray:
    """Take whole groups, or else items that are evenly spaced along the shuffled classes."""
    if not len(train):
        return train
    size = max(1, round(config.validation * len(train)))
    random = np.random.default_rng([config.seed, fold])
    if groups is None:
        shuffled = random.permutation(train)
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        return np.sort(by_class[((np.arange(size) + 0.5) * len(train) / size).astype(int)])
    names, counts = np.unique(groups[train], return_counts=True)
    if len(names) == 1:  # the only group must train
        return train[:0]
    order = random.permutation(len(names))
    order = order[np.argsort(counts[order].clip(size), kind="stable")]  # oversized groups last
    chosen = order[: max(1, np.searchsorted(counts[order].cumsum(), size, side="right"))]
    return train[np.isin(groups[train], names[chosen])]
