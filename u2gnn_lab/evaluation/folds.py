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

from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import errica_splits
from u2gnn_lab.errors import LabError
from u2gnn_lab.paths import runs_folder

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
    entry in the format of Errica et al. "errica" stands for their published splits of a benchmark.
    """
    if data.y is None:
        return Splits([], "no classes")
    y, grouping = data.y, _grouping(data, groups)
    if len(np.unique(y)) < 2:
        raise LabError(
            f"Every graph of {data.name} has the same class, so there is nothing to score."
        )
    if splits is None:
        parts = [{"train": a, "test": b} for a, b in _stratified(y, grouping, config)]
        description = f"stratified {config.folds}-fold"
        if grouping is not None:
            description += ", grouped"
    elif isinstance(splits, str) and splits.lower() == "errica":
        parts = _fixed(_read(errica_splits(data)), len(data))
        description = f"Errica's {len(parts)} splits"
    else:
        given = _opened(splits)
        named = isinstance(given, Mapping) and "folds" in given
        parts = _fixed(given["folds"] if named else given, len(data))
        description = counted(len(parts), "fixed split")
        if named:
            description = str(given.get("description", description))
    folds = []
    for number, part in enumerate(parts):
        if "validation" not in part:
            part["validation"] = _hold_back(part["train"], y, grouping, config, number)
            part["train"] = np.setdiff1d(part["train"], part["validation"])
        folds.append(Fold(number, **part))
        if config.mode == "supervised" and not (len(part["train"]) and len(part["validation"])):
            raise LabError(f"Fold {number} is too small to both train and validate. Add graphs.")
        if config.metric == "roc-auc" and len(np.unique(y[part["test"]])) < 2:
            raise LabError(
                f"roc-auc needs two classes in every test fold, and fold {number} has one. "
                "Lower folds, or use metric=balanced-accuracy."
            )
    return Splits(folds, description)


def _grouping(data: GraphDataset, groups: ArrayLike | None) -> np.ndarray | None:
    if groups is None:
        return data.groups
    if np.shape(groups) != (len(data),):
        raise LabError(f"groups needs one value for each of the {len(data)} graphs.")
    codes = pd.factorize(pd.Series(groups))[0]
    if (codes < 0).any():
        raise LabError(f"groups has no value for graph {data.graph_ids[codes.argmin()]!r}.")
    return codes


def _stratified(y: np.ndarray, groups: np.ndarray | None, config: Config) -> list:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    most = np.bincount(y).max()
    reason = f"the largest class has only {most} graphs"
    if groups is not None and (count := len(np.unique(groups))) < most:
        most, reason = count, f"there are only {count} groups"
    if config.folds > most:
        raise LabError(f"folds is {config.folds}, but {reason}. Lower folds, or add graphs.")
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # small classes get a notice of our own
        pairs = list(kind(config.folds, shuffle=True, random_state=config.seed).split(y, y, groups))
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


def _fixed(splits: Any, graphs: int) -> list[dict[str, np.ndarray]]:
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
            raise LabError(f"Fold {number} of splits uses graph {counts.argmax()} twice.")
    if (counts := np.bincount(np.concatenate([part["test"] for part in parts]))).max() > 1:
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
