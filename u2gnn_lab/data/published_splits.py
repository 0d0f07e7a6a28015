"""The fixed splits that Errica et al. published for the benchmarks."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.download import download
from u2gnn_lab.errors import LabError
from u2gnn_lab.paths import bundled, home


def has_errica_splits(data: GraphDataset) -> bool:
    return data.catalogue_name in _splits()["sets"]


def errica_splits(data: GraphDataset) -> Path:
    """The file of Errica's splits for a catalogue set: under U2GNN_LAB_DATA, or else downloaded."""
    listing = _splits()
    if not has_errica_splits(data):
        raise LabError(
            f"Errica's splits exist for the catalogue's {', '.join(listing['sets'])}, and "
            f"{data.name} is none of them. Leave splits unset, or give a file."
        )
    entry = listing["sets"][data.catalogue_name]
    file = Path(entry["file"])
    copies = [kept := home() / "downloads" / file.name]
    if chosen := os.environ.get("U2GNN_LAB_DATA"):
        places = [Path(chosen, "errica-splits", file), Path(chosen, file.name)]
        copies += [Path(f"{place}{end}").expanduser() for place in places for end in ("", ".gz")]
    mirror = os.environ.get("U2GNN_LAB_MIRROR", "").rstrip("/")
    address = f"{mirror}/{file.name}" if mirror else f"{listing['address']}/{entry['file']}"
    return next(filter(Path.is_file, copies), None) or download(address, kept, entry["sha256"])


def _splits() -> dict[str, Any]:
    return tomllib.loads((bundled("data") / "published_splits.toml").read_text(encoding="utf-8"))
