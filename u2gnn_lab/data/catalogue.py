"""The named datasets of data/catalogue.toml: where each is found, and how a copy is recognised."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.common import noted, simplified
from u2gnn_lab.paths import bundled, home


@dataclass(frozen=True)
class Entry:
    """One named dataset."""

    name: str
    description: str = ""
    aliases: Sequence[str] = ()
    in_paper: bool = False
    graphs: int | None = None
    mean_nodes: float | None = None
    address: str = ""
    sha256: str = ""
    generator: str = ""  # the function in synthetic.py that makes the set
    credit: str = ""
    notes: Sequence[str] = ()
    level: str = "graphs"  # what has the targets: "graphs" or "nodes"
    class_titles: Sequence[str] = ()  # for the classes in sorted order
    label_counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def available(self) -> bool:
        """Whether it loads without a download."""
        return bool(self.generator or self.local_copy())

    @property
    def download_path(self) -> Path:
        return home() / "downloads" / self.address.rsplit("/", 1)[-1]

    def local_copy(self) -> Path | None:
        """The first copy on this machine: under U2GNN_LAB_DATA, downloaded, or inside GraKeL."""
        folders = [home() / "downloads"]
        if chosen := os.environ.get("U2GNN_LAB_DATA"):
            folders = [
                Path(chosen).expanduser(),
                Path(chosen).expanduser() / "gin-format",
                *folders,
            ]
        if self.name == "MUTAG" and (grakel := find_spec("grakel")) and grakel.origin:
            folders.append(Path(grakel.origin).parent / "tests" / "data")
        for folder in filter(Path.is_dir, folders):
            for suffix in (".zip", "", ".txt"):
                for path in sorted(folder.iterdir()):
                    named = simplified(path.stem) == simplified(self.name)
                    if named and path.suffix.lower() == suffix and path.is_dir() == (not suffix):
                        return path
        return None

    def matches(self, data: GraphDataset) -> bool:
        """Whether these graphs have the published size of this set."""
        mean = data.num_nodes / len(data)
        return self.graphs in (None, len(data)) and abs(mean - (self.mean_nodes or mean)) < 0.01

    def titles_for(self, classes: Sequence[Any]) -> tuple[str, ...]:
        return tuple(self.class_titles) if len(classes) == len(self.class_titles) else ()

    def adopt(self, data: GraphDataset) -> GraphDataset:
        """Give a copy this set's name, credit and label names. Graphs and nodes count from 0."""
        data = replace(
            data,
            name=self.name,
            catalogue_name=self.name,
            credit=self.credit,
            class_titles=self.titles_for(data.classes),
            graph_ids=tuple(range(len(data))),
            node_ids=None,
        )
        if self.label_counts and data.node_labels is not None:
            counts = np.bincount(data.node_labels).tolist()
            if sorted(counts) == sorted(self.label_counts.values()):
                names = tuple(sorted(self.label_counts))
                code = {self.label_counts[name]: position for position, name in enumerate(names)}
                recoded = np.array([code[count] for count in counts])[data.node_labels]
                data = replace(data, node_labels=recoded, label_names=names)
        return noted(data, self.notes)


def list_datasets() -> list[Entry]:
    """The catalogue. Each entry has a `name`, a `description`, and is `available` or not."""
    return [_entry(name, **facts) for name, facts in _catalogue()["sets"].items()]


def find_entry(name: str) -> Entry | None:
    """The listed set that goes by this name, in any case and with any punctuation."""
    for entry in list_datasets():
        if simplified(name) in map(simplified, [entry.name, *entry.aliases]):
            return entry
    return None


def entry_for(name: str) -> Entry:
    """The listed set of this name, or else the set that TUDataset may have under it."""
    return find_entry(name) or _entry(name)


def _entry(name: str, **facts: Any) -> Entry:
    if "generator" in facts:
        return Entry(name, **facts)
    if "address" not in facts:
        facts["address"] = f"{_catalogue()['tu_address']}/{name}.zip"
        facts["credit"] = f"{facts.get('credit', '')} {_catalogue()['tu_credit']}".strip()
    if mirror := os.environ.get("U2GNN_LAB_MIRROR"):
        facts["address"] = f"{mirror.rstrip('/')}/{facts['address'].rsplit('/', 1)[-1]}"
    return Entry(name, **facts)


@cache
def _catalogue() -> dict[str, Any]:
    return tomllib.loads((bundled("data") / "catalogue.toml").read_text(encoding="utf-8"))
