"""What others published: accuracies, kept apart from anything measured here, and fixed splits."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.download import download
from u2gnn_lab.errors import LabError
from u2gnn_lab.paths import bundled, home

SOURCES = {
    "u2gnn": "Nguyen, Nguyen and Phung, arXiv:1909.11855, an early version, Table 2. Its baseline "
    "rows are quoted there from other papers, whose folds and protocols differ.",
    "errica": "Errica, Podda, Bacciu and Micheli, “A Fair Comparison of Graph Neural Networks for "
    "Graph Classification”, ICLR 2020. Fixed splits, with degree features on the social sets.",
}


def published(dataset: str | None = None) -> pd.DataFrame:
    """A row for each source, setting, model and dataset, with `mean` and `std` in percent.

    `dataset` keeps one catalogue set's rows. There are none for a set that neither source used.
    """
    wide = pd.read_csv(bundled("data") / "published.csv", comment="#")
    keys = ["source", "setting", "model"]
    table = wide.melt(keys, var_name="dataset").dropna()
    table[["mean", "std"]] = table.pop("value").str.split(" ± ", expand=True).astype(float)
    if dataset is not None:
        entry = find_entry(dataset)
        table = table[table["dataset"] == (entry.name if entry else dataset)]
    return table.reset_index(drop=True)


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
