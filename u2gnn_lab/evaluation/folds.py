"""Which graphs train, which choose the epoch, and which are scored."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from u2gnn_lab._util.files import checked_json, runs_folder
from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import errica_splits, scaffold_split
from u2gnn_lab.data.readers.molecules import SCAFFOLD
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.tasks.metrics import METRICS
from u2gnn_lab.tasks.targets import Target

PARTS = ("train", "validation", "test")
_SPELLINGS = {"valid": "validation", "val": "validation", "dev": "validation"}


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

    def copied(self, level: Level) -> int:
        """How many test items have a copy among their fold's other items."""
        first = level.copies()
        return sum(int(np.isin(first[f.test], first[f.known]).sum()) for f in self.folds)

    def rows(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """The item and the fold of each row of predictions."""
        return level.prediction_rows(self.folds)

    def in_rows(self, level: Level, predictions: list[np.ndarray]) -> np.ndarray:
        """Each fold's test predictions, laid out in those rows. One never tested is NaN."""
        tested_by = self.rows(level)[1]
        rows = np.full((len(tested_by), predictions[0].shape[1]), np.nan)
        for fold, one in zip(self.folds, predictions, strict=True):
            rows[tested_by == fold.number] = one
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
            if (
                len(used := np.r_[fold.train, fold.validation, fold.test]) > len(np.unique(used))
                and fold.validation.tolist() != fold.train.tolist()
            ):
                raise ValueError(f"fold {fold.number} has an item twice")
        return cls(folds, stored["description"])


def make_splits(
    data: GraphDataset, config: Config, groups: ArrayLike | None = None, splits: Any = None
) -> Splits:
    """Stratified folds that keep each group together, or the given `splits`, checked.

    `splits` is one fold or a list of them, a JSON file of either, or another run's `splits` or
    folder. A fold is (train, test), (train, validation, test), a mapping with those keys, or an
    entry in the format of Errica et al. "errica" stands for their published splits of a benchmark,
    and "scaffold" for OGB's split of molecules. An item without any label is in no fold.
    """
    if data.y is None:
        return Splits([], "no classes")
    task = Task.of(data)
    target, grouping = task.target, _grouping(task.level, groups)
    if all(
        len(np.unique(y[known])) < 2 for y, known in zip(target.y.T, target.known.T, strict=True)
    ):
        raise LabError(
            f"Every {task.level.noun} of {data.name} has the same class or value, so there is "
            "nothing to score."
        )
    if splits is not None:
        parts, description = _given(task.level, splits)
    elif data.own_splits is not None and groups is None:
        own = data.own_splits[: config.folds]
        parts = [{name: np.flatnonzero(row == n) for n, name in enumerate(PARTS, 1)} for row in own]
        description = task.level.describe_splits(len(parts))
    else:
        items, description = target.labelled, f"stratified {config.folds}-fold"
        if grouping is not None:
            description += _grouped(data) if groups is None else ", grouped"
        if not data.catalogue_name and (joined := _with_copies(task, grouping, config)) is not None:
            description += ", copies together" if grouping is None else ""
            grouping = joined
        pairs = _stratified(
            target.strata(items), None if grouping is None else grouping[items], config
        )
        parts = [{"train": items[a], "test": items[b]} for a, b in pairs]
    folds = []
    for number, part in enumerate(parts):
        part = {name: items[target.known[items].any(1)] for name, items in part.items()}
        if not (len(part["train"]) and len(part["test"])):
            raise LabError(f"Fold {number} of splits has a part in which nothing has a label.")
        if "validation" not in part:
            strata = np.zeros(len(task.level), int)
            strata[part["train"]] = target.strata(part["train"])
            spare = part["train"][np.bincount(strata[part["train"]])[strata[part["train"]]] > 1]
            part["validation"] = _hold_back(spare, strata, grouping, config, number)
            part["train"] = np.setdiff1d(part["train"], part["validation"])
        folds.append(Fold(number, **part))
        if config.mode == "supervised" and not len(part["train"]):
            raise LabError(f"Fold {number} is too small to both train and validate. Add more data.")
        tested = zip(target.y[part["test"]].T, target.known[part["test"]].T, strict=True)
        if METRICS[config.metric].needs_variety and all(len(set(y[k])) < 2 for y, k in tested):
            others = [name for name in target.metrics if not METRICS[name].needs_variety]
            raise LabError(
                f"{config.metric} needs two classes or values in every test fold, and fold "
                f"{number} has one. Lower folds, or use metric={others[-1]}."
            )
    task.level.prediction_rows(folds)  # which refuses test sets that may not overlap
    if config.label_share < 1 and "of the labels" not in description:
        folds = [fewer_labels(fold, target, config) for fold in folds]
        description += f", {100 * config.label_share:g}% of the labels"
    made = Splits(folds, description)
    if (
        not task.level.transductive
        and "copy in" not in description
        and (count := made.copied(task.level))
    ):
        return Splits(
            folds, f"{description}, {counted(count, 'test graph')} with a copy in training"
        )
    return made


def fewer_labels(fold: Fold, target: Target, config: Config) -> Fold:
    """`label_share` of each class, and at least one. A larger share holds a smaller one."""

    def some(items: np.ndarray) -> np.ndarray:
        order = np.random.default_rng([config.seed, fold.number, 1]).permutation(items)
        strata = pd.Series(order).groupby(target.strata(order))
        wanted = (strata.transform("size") * config.label_share).round().clip(lower=1)
        return np.sort(order[strata.cumcount() < wanted])

    return Fold(fold.number, some(fold.train), some(fold.validation), fold.test)


def _given(level: Level, splits: Any) -> tuple[list[dict[str, np.ndarray]], str]:
    name = splits.lower() if isinstance(splits, str) else ""
    if name == "scaffold":
        return _fixed([scaffold_split(level.data)], level), "scaffold split"
    if name == "errica":
        parts = _fixed(_read(errica_splits(level.data)), level)
        return parts, f"Errica's {len(parts)} splits"
    given = _opened(splits)
    if isinstance(given, Mapping) and "folds" in given:  # a run's own
        return _fixed(given["folds"], level), str(given.get("description", "fixed splits"))
    parts = _fixed(given, level)
    return parts, counted(len(parts), "fixed split")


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


def _grouped(data: GraphDataset) -> str:
    if data.grouped_by != SCAFFOLD:
        return ", grouped"
    links = sparse.csr_array(
        (np.ones(len(data.indices)), data.indices, data.indptr), (data.num_nodes,) * 2
    )
    parts = np.unique(csgraph.connected_components(links)[1], return_index=True)[1]
    edges = np.diff(data.indptr[data.graph_ptr]) // 2
    chains = np.mean(edges + np.bincount(data.graph_of_node[parts]) == data.sizes)
    return " by scaffold" + (
        f" ({chains:.0%} have no ring, and fall at random)" if chains >= 0.01 else ""
    )


def _with_copies(task: Task, groups: np.ndarray | None, config: Config) -> np.ndarray | None:
    """Groups that also keep copies together. None if that changes nothing, or cannot be done."""
    first, items = task.level.inseparable(), task.target.labelled
    own = np.arange(len(first)) if groups is None else groups
    if (own[first] == own).all():
        return None
    size = own.max() + 1
    links = sparse.csr_array((np.ones(len(own)), (own, own[first])), (size, size))
    joined = csgraph.connected_components(links, directed=False)[1][own]
    kinds = pd.Series(joined[items]).groupby(task.target.strata(items))
    unlearnable = (
        task.target.classes and ((kinds.nunique() == 1) & (kinds.size() > len(items) / 10)).any()
    )
    return None if unlearnable or len(set(joined[items])) < config.folds else joined


def _stratified(y: np.ndarray, groups: np.ndarray | None, config: Config) -> list:
    most = np.bincount(y).max()
    reason = f"the largest class has only {most} members"
    if groups is not None and (count := len(np.unique(groups))) < most:
        most, reason = count, f"there are only {count} groups"
    if config.folds > most:
        raise LabError(f"folds is {config.folds}, but {reason}. Lower folds, or add more data.")
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # small classes get a notice of our own
        pairs = list(kind(config.folds, shuffle=True, random_state=config.seed).split(y, y, groups))
    if not all(len(test) for _, test in pairs):
        raise LabError(f"The groups are too uneven to fill {config.folds} folds. Lower folds.")
    return pairs


def _hold_back(
    train: np.ndarray, y: np.ndarray, groups: np.ndarray | None, config: Config, fold: int
) -> np.ndarray:
    """Validation items: whole groups, or else evenly spaced along the shuffled classes."""
    if not len(train):  # a class's only item must train
        return train
    shuffled = np.random.default_rng([config.seed, fold]).permutation(train)
    size = max(1, round(config.validation * len(train)))
    if groups is None:
        by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
        return np.sort(by_class[((np.arange(size) + 0.5) * len(train) / size).astype(int)])
    names, counts = np.unique(groups[train], return_counts=True)
    order = np.random.default_rng([config.seed, fold]).permutation(len(names))
    order = order[np.argsort(counts[order].clip(size), kind="stable")]  # oversized groups last
    chosen = order[: max(1, np.searchsorted(counts[order].cumsum(), size, side="right"))]
    return train[np.isin(groups[train], names[chosen])]


def _opened(splits: Any) -> Any:
    """Plain values from a run, its splits, its folder or id, or a file."""
    if isinstance(splits, str | Path):
        runs = (place / splits / "folds.json" for place in (Path(), runs_folder()))
        return _read(next(filter(Path.is_file, runs), Path(splits).expanduser()))
    splits = getattr(splits, "splits", splits)
    return splits.to_json() if isinstance(splits, Splits) else splits


def _fixed(splits: Any, level: Level) -> list[dict[str, np.ndarray]]:
    graphs = len(level)
    try:
        entries = [splits] if isinstance(splits, Mapping) else list(splits)
        parts = [_parts(entry, graphs) for entry in entries]
    except LabError:
        raise
    except (TypeError, KeyError, IndexError, ValueError) as error:
        raise LabError(
            "Each fold of splits must be (train, test), (train, validation, test), or a dict "
            "with those keys, holding positions in the dataset. One fold is [(train, test)]."
        ) from error
    if not parts:
        raise LabError("splits holds no fold.")
    for number, part in enumerate(parts):
        used = np.concatenate(list(part.values()))
        if not (len(part["train"]) and len(part["test"])):
            raise LabError(f"Fold {number} of splits has an empty part.")
        if used.dtype.kind not in "iu" or used.min() < 0 or used.max() >= graphs:
            raise LabError(f"Fold {number} of splits must hold positions from 0 to {graphs - 1}.")
        if (counts := np.bincount(used)).max() > 1:
            raise LabError(f"Fold {number} of splits uses {level.noun} {counts.argmax()} twice.")
    return parts


def _read(path: Path) -> Any:
    import gzip

    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
        return checked_json(content) if content.lstrip()[:1] == b"{" else json.loads(content)
    except (OSError, EOFError, ValueError) as error:
        raise LabError(f"Cannot read splits from {path}: {error}") from error


def _parts(entry: Fold | Mapping | Iterable, graphs: int) -> dict[str, np.ndarray]:
    if isinstance(entry, Fold):
        entry = {name: getattr(entry, name) for name in PARTS}
    if not isinstance(entry, Mapping):
        lists = list(entry)
        entry = dict(zip(PARTS if len(lists) == 3 else ("train", "test"), lists, strict=True))
    if "model_selection" in entry:
        entry = {**entry["model_selection"][0], "test": entry["test"]}
    parts = {}
    for key, values in entry.items():
        name = _SPELLINGS.get(str(key).lower(), str(key).lower())
        if isinstance(values, str | int | float):  # a fold's name or number
            continue
        if name not in PARTS or name in parts:
            raise LabError(f"A fold of splits has {key!r}. Its parts are {', '.join(PARTS)}.")
        values = np.asarray(values, None if len(values) else int)
        is_mask = values.dtype == bool and values.shape == (graphs,)
        parts[name] = np.flatnonzero(values) if is_mask else np.sort(values)
        if parts[name].ndim != 1:
            raise ValueError(name)
    return {name: parts[name] for name in (PARTS if "validation" in parts else ("train", "test"))}
