"""Fixed splits: a user's own, Errica et al.'s folds of the benchmarks, and OGB's scaffolds."""

from __future__ import annotations

import gzip
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util import display
from u2gnn_lab._util.files import bundled, checked_json, home, runs_folder
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.catalogue import download
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError

PARTS = ("train", "validation", "test")
_SPELLINGS = {"valid": "validation", "val": "validation", "dev": "validation"}

Parts = dict[str, np.ndarray]  # one fold's positions, by the names in PARTS


def read_splits(splits: Any, data: GraphDataset, count: int, noun: str) -> tuple[list[Parts], str]:
    """Check `splits` of `count` items, in any form that `train` takes, and describe them."""
    name = splits.lower() if isinstance(splits, str) else ""
    if name == "scaffold":
        return _checked([scaffold_split(data)], count, noun), "scaffold split"
    if name == "errica":
        parts = _checked(_read(errica_splits(data)), count, noun)
        return parts, f"Errica's {len(parts)} splits"
    given = _opened(splits)
    if isinstance(given, Mapping) and "folds" in given:  # a run's own
        return _checked(given["folds"], count, noun), str(given.get("description", "fixed splits"))
    parts = _checked(given, count, noun)
    return parts, counted(len(parts), "fixed split")


def _opened(splits: Any) -> Any:
    """Read plain values from a run, its splits, its folder or id, or a file."""
    if isinstance(splits, str | Path):
        runs = (place / splits / "folds.json" for place in (Path(), runs_folder()))
        return _read(next(filter(Path.is_file, runs), Path(splits).expanduser()))
    splits = getattr(splits, "splits", splits)
    return splits.to_json() if hasattr(splits, "folds") else splits


def _checked(splits: Any, count: int, noun: str) -> list[Parts]:
    try:
        entries = [splits] if isinstance(splits, Mapping) else list(splits)
        parts = [_parts(entry, count) for entry in entries]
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
        if used.dtype.kind not in "iu" or used.min() < 0 or used.max() >= count:
            raise LabError(f"Fold {number} of splits must hold positions from 0 to {count - 1}.")
        uses = np.bincount(used)
        if uses.max() > 1:
            raise LabError(f"Fold {number} of splits uses {noun} {uses.argmax()} twice.")
    return parts


def _read(path: Path) -> Any:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
        return checked_json(content) if content.lstrip()[:1] == b"{" else json.loads(content)
    except (OSError, EOFError, ValueError) as error:
        raise LabError(f"Cannot read splits from {path}: {error}") from error


def _parts(entry: Any, count: int) -> Parts:
    if is_dataclass(entry):  # a Fold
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
        is_mask = values.dtype == bool and values.shape == (count,)
        parts[name] = np.flatnonzero(values) if is_mask else np.sort(values)
        if parts[name].ndim != 1:
            raise ValueError(name)
    return {name: parts[name] for name in (PARTS if "validation" in parts else ("train", "test"))}


def has_errica_splits(data: GraphDataset) -> bool:
    return data.catalogue_name in _splits()["sets"]


def errica_splits(data: GraphDataset) -> Path:
    """Find the file of Errica's splits for a catalogue set under U2GNN_LAB_DATA, or download it."""
    listing = _splits()
    if not has_errica_splits(data):
        raise LabError(
            f"Errica's splits exist for the catalogue's {', '.join(listing['sets'])}, and "
            f"{data.name} is none of them. Leave splits unset, or give a file."
        )
    entry = listing["sets"][data.catalogue_name]
    file = Path(entry["file"])
    kept = home() / "downloads" / file.name
    copies, chosen = [kept], os.environ.get("U2GNN_LAB_DATA")
    if chosen:
        places = [Path(chosen, "errica-splits", file), Path(chosen, file.name)]
        copies += [Path(f"{place}{end}").expanduser() for place in places for end in ("", ".gz")]
    mirror = os.environ.get("U2GNN_LAB_MIRROR", "").rstrip("/")
    address = f"{mirror}/{file.name}" if mirror else f"{listing['address']}/{entry['file']}"
    return next(filter(Path.is_file, copies), None) or download(address, kept, entry["sha256"])


def scaffold_split(data: GraphDataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split molecules into training, validation and test positions, by OGB's rule.

    Scaffolds are dealt out from the commonest down: to training while it stays within 80%, else
    to validation while the two stay within 90%, else to test. So the rarest scaffolds are tested.
    """
    if not data.smiles:
        raise LabError(
            f"A scaffold split needs molecules read from SMILES, and {data.name} is not."
        )
    groups: dict[str, list[int]] = {}
    with display.reading(f"the scaffolds of {data.name}"):
        for position, scaffold in enumerate(chemistry.chiral_scaffolds(data.smiles)):
            groups.setdefault(scaffold, []).append(position)
    parts: tuple[list[int], ...] = [], [], []
    train, validation, test = parts
    for group in sorted(groups.values(), key=lambda group: (len(group), group[0]), reverse=True):
        if len(train) + len(group) <= 0.8 * len(data):
            train += group
        elif len(train) + len(validation) + len(group) <= 0.9 * len(data):
            validation += group
        else:
            test += group
    if not all(parts):
        raise LabError(
            f"{data.name} has too few scaffolds ({len(groups):,}) to fill training, validation and "
            "test. Leave splits unset, or add molecules."
        )
    return np.sort(train), np.sort(validation), np.sort(test)


def _splits() -> dict[str, Any]:
    return tomllib.loads((bundled("data") / "published_splits.toml").read_text(encoding="utf-8"))
