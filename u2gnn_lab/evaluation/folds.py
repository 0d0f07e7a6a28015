"""Which graphs train, which choose the epoch, and which are scored."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import errica_splits, scaffold_split
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.stratify import stratified_folds
from u2gnn_lab.paths import runs_folder
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.tasks.metrics import METRICS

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

    @property
    def cross_validates(self) -> bool:
        """Whether several folds test different items. Only then does a model learn from all."""
        tested = [item for fold in self.folds for item in fold.test.tolist()]
        return len(self.folds) > 1 and len(set(tested)) == len(tested)

    def rows(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """The item and the fold of each row of predictions.

        Where an item is tested once at most, each has a row, and −1 if it is never tested.
        Otherwise each fold has a row for each of its test items.
        """
        items = np.concatenate([fold.test for fold in self.folds])
        numbers = np.concatenate([np.full(len(fold.test), fold.number) for fold in self.folds])
        if not level.tested_once:
            return items, numbers
        every = np.full(len(level), -1)
        every[items] = numbers
        return np.arange(len(level)), every

    def to_json(self) -> dict[str, Any]:
        folds = [{part: getattr(fold, part).tolist() for part in PARTS} for fold in self.folds]
        return {"description": self.description, "folds": folds}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Splits:
        folds = [
            Fold(number, *(np.array(fold[part], np.int64) for part in PARTS))
            for number, fold in enumerate(stored["folds"])
        ]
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
        description = f"the set's own {counted(len(parts), 'split')}"
    else:
        items = target.labelled
        pairs = _stratified(
            target.strata(items), None if grouping is None else grouping[items], config
        )
        parts = [{"train": items[a], "test": items[b]} for a, b in pairs]
        description = f"stratified {config.folds}-fold"
        if grouping is not None:
            description += ", grouped"
    folds = []
    for number, part in enumerate(parts):
        part = {name: items[target.known[items].any(1)] for name, items in part.items()}
        if not (len(part["train"]) and len(part["test"])):
            raise LabError(f"Fold {number} of splits has a part in which nothing has a label.")
        if "validation" not in part:
            strata = np.zeros(len(task.level), int)
            strata[part["train"]] = target.strata(part["train"])
            part["validation"] = _hold_back(part["train"], strata, grouping, config, number)
            part["train"] = np.setdiff1d(part["train"], part["validation"])
        folds.append(Fold(number, **part))
        if config.mode == "supervised" and not (len(part["train"]) and len(part["validation"])):
            raise LabError(f"Fold {number} is too small to both train and validate. Add more data.")
        tested = zip(target.y[part["test"]].T, target.known[part["test"]].T, strict=True)
        if METRICS[config.metric].needs_variety and all(len(set(y[k])) < 2 for y, k in tested):
            others = [name for name in target.metrics if not METRICS[name].needs_variety]
            raise LabError(
                f"{config.metric} needs two classes or values in every test fold, and fold "
                f"{number} has one. Lower folds, or use metric={others[-1]}."
            )
    return Splits(folds, description)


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
    data = level.data
    if groups is None:
        if data.groups is None or level.pooled:
            return data.groups
        return data.groups[data.graph_of_node]
    if np.shape(groups) != (len(level),):
        raise LabError(f"groups needs one value for each of the {len(level)} {level.noun}s.")
    codes = pd.factorize(pd.Series(groups))[0]
    if (codes < 0).any():
        raise LabError(
            f"groups has no value for {level.noun} {level.ids().iloc[codes.argmin(), -1]!r}."
        )
    return codes


def _stratified(y: np.ndarray, groups: np.ndarray | None, config: Config) -> list:
    most = np.bincount(y).max()
    reason = f"the largest class has only {most} members"
    if groups is not None and (count := len(np.unique(groups))) < most:
        most, reason = count, f"there are only {count} groups"
    if config.folds > most:
        raise LabError(f"folds is {config.folds}, but {reason}. Lower folds, or add more data.")
    pairs = stratified_folds(y, groups, config.folds, config.seed)
    if not all(len(test) for _, test in pairs):
        raise LabError(f"The groups are too uneven to fill {config.folds} folds. Lower folds.")
    return pairs


def _hold_back(
    train: np.ndarray, y: np.ndarray, groups: np.ndarray | None, config: Config, fold: int
) -> np.ndarray:
    """Validation graphs: whole groups, or else evenly spaced along the shuffled classes."""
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
        if not all(map(len, part.values())):
            raise LabError(f"Fold {number} of splits has an empty part.")
        if used.dtype.kind not in "iu" or used.min() < 0 or used.max() >= graphs:
            raise LabError(f"Fold {number} of splits must hold positions from 0 to {graphs - 1}.")
        if (counts := np.bincount(used)).max() > 1:
            raise LabError(f"Fold {number} of splits uses {level.noun} {counts.argmax()} twice.")
    counts = np.bincount(np.concatenate([part["test"] for part in parts]))
    if level.tested_once and counts.max() > 1:
        raise LabError(f"splits tests graph {counts.argmax()} in more than one fold.")
    return parts


def _read(path: Path) -> Any:
    import gzip

    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            return json.load(file)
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
        values = np.asarray(values)
        is_mask = values.dtype == bool and values.shape == (graphs,)
        parts[name] = np.flatnonzero(values) if is_mask else np.sort(values)
        if parts[name].ndim != 1:
            raise ValueError(name)
    return {name: parts[name] for name in (PARTS if "validation" in parts else ("train", "test"))}
