"""Published ways to split the benchmarks: Errica et al.'s fixed folds, and OGB's scaffolds."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util import display
from u2gnn_lab._util.files import bundled, home
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.catalogue import download
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError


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
