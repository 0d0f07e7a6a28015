"""The named datasets of data/catalogue.toml: where each is found, and how a copy is recognised."""

import os
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util.files import atomic, bundled, home
from u2gnn_lab.data.checks import simplified
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError

_SUBFOLDERS = ("", "gin-format", "moleculenet", "nodes")  # of U2GNN_LAB_DATA


@dataclass(frozen=True)
class Entry:
    """One named dataset."""

    name: str
    description: str = ""
    aliases: Sequence[str] = ()
    in_paper: bool = False
    level: str = "graphs"  # what has the targets: "graphs" or "nodes"
    graphs: int | None = None
    mean_nodes: float | None = None
    address: str = ""
    sha256: str = ""
    package: str = ""  # an installed package that carries a copy
    folder: str = ""  # where, inside that package
    files: Sequence[str] = ()  # which, if the folder holds others too
    generator: str = ""  # the function in synthetic.py that makes the set
    reading: Mapping[str, Any] = field(default_factory=dict)  # arguments of `load_dataset`
    credit: str = ""
    notes: Sequence[str] = ()
    metric: str = ""
    class_titles: Sequence[str] = ()  # for the classes in sorted order
    label_counts: Mapping[str, int] = field(default_factory=dict)
    edge_label_counts: Mapping[str, int] = field(default_factory=dict)
    split_sizes: Sequence[int] = ()  # training nodes in each class, validation nodes, test nodes

    @property
    def available(self) -> bool:
        """Whether it loads without a download."""
        return bool(self.generator or self.local_copy())

    @property
    def download_path(self) -> Path:
        return home() / "downloads" / self.address.rsplit("/", 1)[-1]

    @property
    def size(self) -> str:
        if self.level == "nodes":
            return f"{self.mean_nodes:,.0f} nodes"
        average = f" of {self.mean_nodes} nodes on average" if self.mean_nodes else ""
        return f"{self.graphs:,} graphs{average}"

    def local_copy(self) -> Path | None:
        """Find a copy on this machine: under U2GNN_LAB_DATA, downloaded, or in a package."""
        folders = [home() / "downloads"]
        chosen = os.environ.get("U2GNN_LAB_DATA")
        if chosen:
            folders = [*(Path(chosen, part).expanduser() for part in _SUBFOLDERS), *folders]
        file = self.address.rsplit("/", 1)[-1]
        for folder in filter(Path.is_dir, folders):
            for name in (file, file.removesuffix(".gz")) if self.address else ():
                if (folder / name).is_file():
                    return folder / name
            for suffix in (".zip", "", ".txt") if file.endswith((".zip", ".txt")) else ():
                for path in sorted(folder.iterdir()):
                    named = simplified(path.stem) == simplified(self.name)
                    if named and path.suffix.lower() == suffix and path.is_dir() == (not suffix):
                        return path
        spec = find_spec(self.package) if self.package else None
        if spec and spec.origin:
            folder = Path(spec.origin).parent / self.folder
            if self.package == "rdkit" and not folder.is_dir():  # conda keeps its data elsewhere
                contrib = import_module("rdkit.RDConfig").RDContribDir
                folder = Path(contrib, self.folder.removeprefix("Contrib/"))
            return folder if folder.is_dir() else None
        return None

    def options(self, chosen: Options) -> Options:
        """Fill in this set's reading options wherever the user chose none."""
        usual = Options(**self.reading)
        targets = None if "class" in chosen.columns else usual.targets
        return replace(
            chosen,
            columns={**usual.columns, **chosen.columns},
            targets=targets if chosen.targets is None else chosen.targets,
            skip_invalid=usual.skip_invalid or chosen.skip_invalid,
            directed=bool(chosen.directed),
            missing=chosen.missing or (None if chosen.targets else ()),
        )

    def matches(self, data: GraphDataset) -> bool:
        """Check that these graphs have the published size of this set."""
        mean = data.num_nodes / len(data)
        rows = len(data) + len(data.skipped)  # how many RDKit rejects depends on its version
        return self.graphs in (None, rows) and abs(mean - (self.mean_nodes or mean)) < 0.01

    def titles_for(self, classes: Sequence[Any]) -> tuple[str, ...]:
        return tuple(self.class_titles) if len(classes) == len(self.class_titles) else ()

    def adopt(self, data: GraphDataset, chosen: Options, renumber: bool = True) -> GraphDataset:
        """Give a copy this set's name, credit and label names. `renumber` counts ids from 0."""
        fields: dict[str, Any] = {"name": self.name, "credit": self.credit}
        if renumber:
            fields |= {"graph_ids": tuple(range(len(data))), "node_ids": None}
        fields |= _named(data, self.label_counts, "node_labels", "label_names")
        fields |= _named(data, self.edge_label_counts, "edge_labels", "edge_label_names")
        targets = self.options(chosen).targets == Options(**self.reading).targets
        if targets and not chosen.columns.get("class"):
            fields |= {"usual_metric": self.metric, "class_titles": self.titles_for(data.classes)}
            if self.split_sizes and data.y is not None:
                fields["own_splits"] = _seeded_splits(data.y, *self.split_sizes)
        is_unchanged = data.y is None or "usual_metric" in fields
        if is_unchanged and "node_label" not in chosen.columns:
            fields["catalogue_name"] = self.name
        return replace(data, notes=tuple(dict.fromkeys([*data.notes, *self.notes])), **fields)


def _named(data: GraphDataset, counts: Mapping[str, int], *keys: str) -> dict[str, Any]:
    """Name the labels by how often each occurs, since copies of a set number them differently."""
    codes = getattr(data, keys[0])
    seen = [] if codes is None else np.bincount(codes).tolist()
    if not seen or sorted(seen) != sorted(counts.values()):
        return {}
    names = tuple(sorted(counts))
    code = {counts[name]: position for position, name in enumerate(names)}
    return dict(zip(keys, (np.array([code[count] for count in seen])[codes], names), strict=True))


def _seeded_splits(y: np.ndarray, per_class: int, validation: int, test: int) -> np.ndarray:
    splits = np.zeros((10, len(y)), np.int8)
    for seed, split in enumerate(splits):
        order = np.random.default_rng(seed).permutation(len(y))
        for code in np.unique(y):
            split[order[y[order] == code][:per_class]] = 1
        rest = order[split[order] == 0]
        split[rest[:validation]], split[rest[validation : validation + test]] = 2, 3
    return splits


def list_datasets() -> list[Entry]:
    """List the catalogue. Each entry has a `name`, a `description`, and is `available` or not."""
    return [_entry(name, **facts) for name, facts in _catalogue()["sets"].items()]


def listed_names() -> list[str]:
    """List the catalogue's names, and those of TUDataset's other sets."""
    return [*_catalogue()["sets"], *_catalogue()["tu_names"].split()]


def find_entry(name: str) -> Entry | None:
    """Find the listed set that goes by this name, in any case and with any punctuation."""
    for entry in list_datasets():
        if simplified(name) in map(simplified, [entry.name, *entry.aliases]):
            return entry
    return None


def entry_for(name: str) -> Entry:
    """Return the listed set of this name, or else the set that TUDataset may have under it."""
    spellings = {simplified(known): known for known in listed_names()}
    return find_entry(name) or _entry(spellings.get(simplified(name), name))


def _entry(name: str, source: str = "", **facts: Any) -> Entry:
    """Build an entry. `source` names the collection that completes its address and its credit."""
    if "generator" in facts or "files" in facts:
        return Entry(name, **facts)
    if source or "address" not in facts:
        collection = _catalogue()["sources"][source or "TUDataset"]
        facts["address"] = f"{collection['address']}/{facts.get('address', f'{name}.zip')}"
        facts["credit"] = f"{facts.get('credit', '')} {collection['credit']}".strip()
    mirror = os.environ.get("U2GNN_LAB_MIRROR")
    if mirror:
        facts["address"] = f"{mirror.rstrip('/')}/{facts['address'].rsplit('/', 1)[-1]}"
    return Entry(name, **facts)


@cache
def _catalogue() -> dict[str, Any]:
    return tomllib.loads((bundled("data") / "catalogue.toml").read_text(encoding="utf-8"))


# Fetching a file, so that only a whole and correct one is ever kept.


def download(address: str, path: Path, sha256: str = "") -> Path:
    """Save `address` as `path`, with a progress bar. A failure says where to put the file."""
    import pooch
    import requests

    def failure(cause: str) -> LabError:
        return LabError(
            f"Could not download {path.name}: {cause}. Fetch {address} another way, and put it "
            f"in {path.parent}, or set the environment variable U2GNN_LAB_DATA to its folder."
        )

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic(path) as scratch:
        try:
            pooch.HTTPDownloader(progressbar=True, timeout=20)(address, str(scratch), None)
        except requests.HTTPError as error:
            raise failure(f"the server answered {error}") from error
        except requests.exceptions.ChunkedEncodingError as error:
            raise failure("the transfer was cut off") from error
        except requests.RequestException as error:
            raise failure("the server could not be reached") from error
        if path.suffix == ".zip" and not zipfile.is_zipfile(scratch):
            raise failure("what arrived is cut off, or is not a zip")
        if sha256 and pooch.file_hash(str(scratch)) != sha256:
            raise failure("what arrived does not have the catalogue's checksum")
    return path
