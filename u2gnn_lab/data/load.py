"""The way in: a catalogue name, a path or graphs in memory become a `GraphDataset`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from u2gnn_lab.data import synthetic
from u2gnn_lab.data.archive import opened
from u2gnn_lab.data.cache import cached
from u2gnn_lab.data.catalogue import Entry, entry_for, find_entry, list_datasets
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.download import download
from u2gnn_lab.data.readers.common import announced, noted
from u2gnn_lab.data.readers.detect import apply_options, read_path, tables_among
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.table import read_header
from u2gnn_lab.errors import LabError
from u2gnn_lab.paths import bundled, home


def load_dataset(
    source: str | os.PathLike[str] = "MUTAG",
    *,
    columns: Mapping[str, str | None] | None = None,
    attributes: Sequence[str] | None = None,
    skip_invalid: bool | str | os.PathLike[str] = False,
) -> GraphDataset:
    """Load a catalogue set by name, or the graphs in a file, a folder or a zip.

    Args:
        source: A path, or a name in any letter case. A set that is not here is downloaded.
        columns: Your column for each role, as in `{"source": "from", "class": "toxic"}`.
            The roles are graph, source, target, node, node_label, class, group and smiles.
            `None` means that no column plays the role.
        attributes: The numeric node columns to use; by default, all. Molecules have none by
            default, and offer aromatic, charge and hydrogens.
        skip_invalid: Go on past molecules that cannot be read, and list them in a file: the one
            given here, or one that a warning names.
    """
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise LabError(f"Give a dataset's name or a path, not {source!r:.60}.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path raises on an unknown ~user)
    if isinstance(skip_invalid, bool):
        skipped = home() / "skipped" / f"{path.stem}.csv" if skip_invalid else None
    else:
        skipped = Path(skip_invalid)
    options = Options(columns or {}, attributes, skipped)
    try:
        if path.exists():
            return _load_path(path, options)
        entry = find_entry(source) if isinstance(source, str) and "/" not in source else None
        if not entry and not (isinstance(source, str) and re.fullmatch(r"[\w-]+", source)):
            raise LabError(f"There is no file or folder {source}.")
        return apply_options(_load_entry(entry or entry_for(str(source))), options)
    except OSError as error:
        raise LabError(f"Could not read {error.filename or source}: {error.strerror}.") from error


def as_dataset(graphs: Any, labels: Any = None) -> GraphDataset:
    """A dataset, a name, a path, or one or many NetworkX, DGL or PyG graphs, as a dataset.

    `labels`, if given, become its classes.
    """
    if isinstance(graphs, str | os.PathLike):
        graphs = load_dataset(graphs)
    if isinstance(graphs, GraphDataset):
        return graphs if labels is None else graphs.with_labels(labels)
    if convert := _converter(graphs):
        single = labels is not None and (isinstance(labels, str) or not hasattr(labels, "__len__"))
        return convert(graphs, [labels] if single else labels)
    if isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__"):
        graphs = graphs if isinstance(graphs, Mapping) else list(graphs)
        if not graphs:
            raise LabError("There are no graphs: a dataset needs at least one.")
        first = next(iter(graphs.values() if isinstance(graphs, Mapping) else graphs))
        if isinstance(first, tuple) and len(first) == 2 and _converter(first[0]):
            graphs, theirs = zip(*graphs, strict=True)  # (graph, class), as DGL's datasets give
            return as_dataset(graphs, theirs if labels is None else labels)
        if convert := _converter(first):
            return convert(graphs, labels)
        graphs = first
    raise LabError(
        "Graphs must be a GraphDataset, a dataset's name, a path, or NetworkX, DGL or PyG "
        f"graphs; got {type(graphs).__name__}."
    )


def example_path(name: str) -> Path:
    """Where an example input is: `teams` is a folder of CSV tables, `molecules` a CSV of SMILES."""
    examples = {path.stem: path for path in sorted((bundled("data") / "examples").iterdir())}
    if (path := examples.get(Path(name).stem)) is None:
        raise LabError(f"There is no example {name!r}. Choose from: {', '.join(examples)}.")
    return path


def list_tables(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """The column names of each table in a file, folder or zip: what `columns` can map."""
    if not Path(path).exists():
        raise LabError(f"There is no file or folder {path}.")
    with opened(Path(path)) as files:
        return {table.name: read_header(table) for table in tables_among(files)}


def _converter(graph: Any) -> Any:
    """The constructor for this kind of graph, found without importing any of their libraries."""
    kinds = {(kind.__module__.split(".")[0], kind.__name__) for kind in type(graph).__mro__}
    if ("networkx", "Graph") in kinds:
        return GraphDataset.from_networkx
    if ("dgl", "DGLGraph") in kinds:
        return GraphDataset.from_dgl
    return GraphDataset.from_pyg if hasattr(graph, "edge_index") else None


def _load_path(path: Path, options: Options) -> GraphDataset:
    entry = find_entry(path.stem)
    data = _read_copy(entry, path) if entry and options == Options() else read_path(path, options)
    return data if data.catalogue_name else announced(data)


def _load_entry(entry: Entry) -> GraphDataset:
    if entry.generator:
        return entry.adopt(getattr(synthetic, entry.generator)())
    try:
        path = entry.local_copy() or download(entry.address, entry.download_path, entry.sha256)
    except LabError as error:
        if find_entry(entry.name):
            raise
        close = get_close_matches(entry.name.upper(), [e.name for e in list_datasets()], 1)
        hint = f"Did you mean {close[0]}?" if close else "`u2gnn-lab datasets` lists the names."
        raise LabError(
            f"{entry.name} is not a file, a folder or a listed dataset. {hint} "
            f"If it is another TUDataset set: {error}"
        ) from error
    data = _read_copy(entry, path)
    if entry.graphs and not data.catalogue_name:
        size = f"{entry.graphs:,} graphs of {entry.mean_nodes} nodes on average"
        data = noted(data, [f"{path.name} is not the published {entry.name} ({size})."])
    return data if data.catalogue_name else announced(data)


def _read_copy(entry: Entry, path: Path) -> GraphDataset:
    return cached(entry.name, path, lambda: read_path(path, Options(), entry))
