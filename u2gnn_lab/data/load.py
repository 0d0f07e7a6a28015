"""Load a catalogue name, a path or graphs in memory as a `GraphDataset`."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab._util import display
from u2gnn_lab._util.files import bundled, home
from u2gnn_lab.data import advice, chemistry, synthetic
from u2gnn_lab.data.catalogue import Entry, download, entry_for, find_entry, listed_names
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import NO_TARGETS, GraphDataset
from u2gnn_lab.data.readers.detect import headers, read_objects, read_path
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.roles import announce, decide
from u2gnn_lab.data.readers.sheet import filled_rows
from u2gnn_lab.data.spreadsheet import to_csv
from u2gnn_lab.data.storage import cached
from u2gnn_lab.data.targets import UNNAMED
from u2gnn_lab.errors import LabError, warn


def load_dataset(
    source: Any = "MUTAG",
    *,
    columns: Mapping[str, str | None] | None = None,
    attributes: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    skip_invalid: bool | str | os.PathLike[str] = False,
    directed: bool | None = None,
    bipartite: bool | None = None,
    missing: Sequence[Any] | None = None,
    keep_bounds: bool = False,
) -> GraphDataset:
    """Load a catalogue set by name, the graphs in a file, a folder or a zip, or graphs in memory.

    Args:
        source: A path; a name in any letter case, downloaded if it is not here; or a DataFrame,
            a list of SMILES, or NetworkX, PyG, DGL or RDKit objects.
        columns: Your column for each role, as in `{"source": "from", "class": "toxic"}`. The
            roles are graph, source, target, node, node_label, edge_label, weight, link, class,
            group, split and smiles. `None` means that no column plays the role.
        attributes: The columns to read as features. By default, the numbers of nodes and edges,
            but for ids and drawing positions. A column of the graphs or molecules, such as a
            temperature, is read only if it is named. Atoms offer aromatic, charge and hydrogens.
        targets: The columns to predict, classes or numbers. Columns of the nodes make a node task.
        skip_invalid: Go on past molecules that cannot be read, and list them in a file: the one
            given here, or one that a warning names.
        directed: Whether edges keep their direction. By default they do, unless every edge is
            the same both ways, or a plain list has every edge once.
        bipartite: Whether the graph has two sides, such as users and films. If so, user 3 and film
            3 are two nodes. By default it has if the file says so, or its end columns share no id.
        missing: More that marks a gap in a target: cells such as -1, or the signs or units of rows
            to leave out, such as ">" or "ug/mL". `[]` takes every cell as it stands.
        keep_bounds: Read a target's bound, such as >64, as its number.

    Example:
        >>> data = lab.load_dataset(lab.example_path("teams"), attributes=["years"])
        >>> len(data), data.classes
    """
    options = Options(
        columns=columns or {},
        attributes=attributes,
        targets=targets,
        skip_invalid=bool(skip_invalid),
        directed=directed,
        bipartite=bipartite,
        missing=missing,
        keep_bounds=keep_bounds,
    )
    return _list_skipped(_load(source, options), skip_invalid)


def as_dataset(graphs: Any, labels: Any = None, missing: Any = None) -> GraphDataset:
    """Read a dataset, or anything that `load_dataset` takes. Only a listed name is downloaded.

    `labels`, if given, become its targets.
    """
    if isinstance(graphs, str) and not _exists(graphs) and not _is_listed(graphs):
        raise LabError(_unknown(graphs, "a file, a folder or a listed dataset"))
    if isinstance(graphs, str | os.PathLike):
        graphs = load_dataset(graphs)
    if isinstance(graphs, GraphDataset):
        return graphs if labels is None else graphs.with_labels(labels, missing)
    return GraphDataset(**read_objects(graphs, labels, "graphs", Options(missing=missing)))


def as_new_graphs(
    graphs: Any, like: GraphDataset, *, needed: Sequence[str] = (), **reading: Any
) -> GraphDataset:
    """Read new graphs in the way that `like`, a model's training data, was read.

    A string is tried as a path, a listed dataset's name, and a SMILES. `needed` are the attributes
    that the model reads. `reading` holds arguments of `load_dataset`, which override `like`'s.
    """
    check_reading(reading, already_read=isinstance(graphs, GraphDataset))
    if isinstance(graphs, str) and not _exists(graphs):
        if _is_listed(graphs):
            graphs = load_dataset(graphs, **reading)
        elif chemistry.is_smiles(graphs.strip()):
            graphs = [graphs]
        else:
            raise LabError(_unknown(graphs, "a file, a folder, a listed dataset or a SMILES"))
    if isinstance(graphs, GraphDataset):
        return _fitted(graphs, like, needed)
    options = _as_in_training(like, needed, reading)
    data = _list_skipped(_load(graphs, options), reading.get("skip_invalid", False))
    with suppress(LabError):
        data = data.with_task("classification" if like.classes or like.y is None else "regression")
    shapes = [(x.level, len(x.target_names), bool(x.classes)) for x in (data, like)]
    if like.y is not None and shapes[0] != shapes[1]:
        data = replace(data, level=like.level, **NO_TARGETS)
    if "nodes" in (data.level, like.level):  # the table's rows are graphs, and not the items
        data = replace(data, other_columns={})
    return _fitted(data, like, needed)


def check_reading(reading: Mapping[str, Any], already_read: bool) -> None:
    """Refuse an argument that `load_dataset` does not have, or that could have no effect."""
    defaults = load_dataset.__kwdefaults__ or {}
    for name, value in reading.items():
        if name not in defaults:
            raise LabError(
                f"There is no argument called {name}. Those for reading graphs are: "
                f"{', '.join(defaults)}."
            )
        if already_read and value is not defaults[name] and value != {}:
            raise LabError(f"{name} says how to read a file of graphs, and none is read here.")


def read_pasted(text: str) -> pd.DataFrame:
    """Read pasted molecules as a table with a `smiles` column, as a file of them would be read.

    One line may also list several SMILES, as in "CCO, CCN".
    """
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("# ")]
    if not lines:
        raise LabError("Paste one or more SMILES.")
    words = [re.findall(r"[^,;\s]+", line) for line in lines]
    valid = [chemistry.is_smiles(word) for line in words for word in line]
    is_list = len(lines) == 1 and "\t" not in text and (sum(valid) > 1 or ", " in text)
    if all(valid) or is_list:
        return pd.DataFrame({"smiles": [word for line in words for word in line]}, dtype=object)

    separator = next((mark for mark in "\t;," if all(mark in line for line in lines)), None)
    if separator:
        rows = [row for _, row in filled_rows(lines, separator)]
    else:  # a SMILES, with perhaps a name after it or before it
        split = str.rsplit if valid[-1] and not valid[0] else str.split
        rows = [split(line.strip(",; "), None, 1) for line in lines]
    table = pd.DataFrame(zip_longest(*rows, fillvalue=""), dtype=object).T
    table = table.loc[:, (table != "").any()]
    header = list(table.iloc[0])
    name = Options().find("smiles", header, "structure")
    if name and len(set(header)) == len(header):
        table = table.set_axis(header, axis=1).rename(columns={name: "smiles"})
        return table.iloc[1:].reset_index(drop=True)
    column = table.map(lambda cell: " " not in cell and chemistry.is_smiles(cell)).sum().idxmax()
    others = table.columns.drop(column)
    names = {x: f"column{x + 1}" for x in others} | dict.fromkeys(others[:1], "name")
    return table.rename(columns=names | {column: "smiles"})


def example_path(name: str) -> Path:
    """Find an example input: `teams` is a folder of CSV tables, `molecules` a CSV of SMILES."""
    examples = {path.stem: path for path in sorted((bundled("data") / "examples").iterdir())}
    path = examples.get(Path(name).stem)
    if path is None:
        raise LabError(f"There is no example {name!r}. Choose from: {', '.join(examples)}.")
    return path


def list_tables(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """List the column names of each table in a file, folder or zip, for `columns` to map."""
    if not Path(path).exists():
        raise LabError(f"There is no file or folder {path}.")
    return headers(Path(path))


def _load(source: Any, options: Options) -> GraphDataset:
    if isinstance(source, GraphDataset):
        if options.given():
            raise LabError(f"{source.name} is already read. Load it again from its name or path.")
        return source
    if source is None or (isinstance(source, str) and not source.strip()):
        raise LabError(f"Give a dataset's name or a path, not {source!r}.")
    if not isinstance(source, str | os.PathLike):
        return GraphDataset(**read_objects(source, None, "graphs", options))
    try:
        if _exists(source):
            data = _read(Path(os.path.expanduser(source)), options)  # noqa: PTH111 (unknown ~user)
        elif isinstance(source, str) and (_is_listed(source) or re.fullmatch(r"[\w-]+", source)):
            data = _load_entry(entry_for(source), options)
        else:
            raise LabError(f"There is no file or folder {source}.")
    except OSError as error:
        raise LabError(f"Could not read {error.filename or source}: {error.strerror}.") from error
    if not data.catalogue_name:
        announce(data.name, data.notes)
    return replace(data, reading={"source": os.fspath(source)} | options.given())


def _load_entry(entry: Entry, options: Options) -> GraphDataset:
    if entry.generator:
        data = getattr(synthetic, entry.generator)()
        if options.given():
            fields = read_objects(data.to_networkx(), None, entry.name, entry.options(options))
            data = GraphDataset(**fields)
        return entry.adopt(data, options)
    path = entry.local_copy()
    if not path and not entry.address:
        raise LabError(f"{entry.name} comes with {entry.package}: pip install {entry.package}")
    try:
        path = path or download(entry.address, entry.download_path, entry.sha256)
    except LabError as error:
        if _is_listed(entry.name):
            raise
        unknown = _unknown(entry.name, "a file, a folder or a listed dataset")
        raise LabError(f"{unknown} If it is another TUDataset set: {error}") from error
    return _read(path, options, entry)


def _read(path: Path, options: Options, entry: Entry | None = None) -> GraphDataset:
    """Read files, through the cache. `entry` is the catalogue set that they should hold."""

    def read() -> GraphDataset:
        chosen = entry.options(options) if entry else options
        with display.reading(entry.name if entry else path.name):
            tables = read_path(path, chosen, entry.files if entry else ())
            data = GraphDataset(**decide(tables, chosen))
        # A copy of a benchmark is that benchmark, wherever it lies.
        known = find_entry(path.stem) or find_entry(data.name) if tables.benchmark else None
        known = entry or (known if known and known.mean_nodes else None)
        if known and known.matches(data):
            return known.adopt(data, options, renumber=tables.benchmark)
        if entry:
            note = f"{path.name} is not the published {entry.name} ({entry.size})."
            return replace(data, notes=(*data.notes, note))
        return data

    kept_as = entry.name if entry and options == Options() else ""
    return cached(kept_as, path, (options, entry), read)


def _list_skipped(data: GraphDataset, where: bool | str | os.PathLike[str]) -> GraphDataset:
    if data.skipped and where:
        path = home() / "skipped" / f"{data.name}.csv" if where is True else Path(where)
        to_csv(pd.DataFrame(data.skipped, columns=["place", "molecule", "problem"]), path)
        warn(f"The skipped molecules of {data.name} are listed in {path}.")
    return data


def _exists(source: str | os.PathLike[str]) -> bool:
    return os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111 (Path can raise)


def _is_listed(name: str) -> bool:
    """Tell whether a name is in the catalogue, among TUDataset's, or that of a local set."""
    if "/" in name or not name.strip():
        return False
    entry, plain = entry_for(name), re.fullmatch(r"[\w-]+", name)
    return entry.name in listed_names() or bool(plain and entry.local_copy())


def _unknown(text: str, kinds: str) -> str:
    names = {name.upper(): name for name in listed_names()}
    close = get_close_matches(text.upper(), names, 1)
    hint = f"Did you mean {names[close[0]]}?" if close else "`u2gnn-lab datasets` lists the names."
    return f"{text!r:.200} is not {kinds}. {hint}"


def _as_in_training(like: GraphDataset, needed: Sequence[str], given: dict[str, Any]) -> Options:
    """Combine the options. Columns that `like` named may be absent, but not those `given`."""
    mapped = given.get("columns") or {}
    columns = dict(like.reading.get("columns", {})) | {"group": None, "split": None}
    if columns.get("class"):
        del columns["class"]  # it is among the targets
    for role in ("node_label", "edge_label"):
        if getattr(like, f"{role}s") is not None:
            columns.setdefault(role, role)  # labels that the model reads are never left out
    inherited = {*columns, "weight", "label_names"} - set(mapped)
    targets = given.get("targets")
    if targets is None and not mapped.get("class"):
        inherited.add("targets")
        named = like.level == "nodes" or like.target_names not in ((), UNNAMED)
        if named and "class" not in mapped:
            targets = [f"{like.level}.{name}" for name in like.target_names]
    if given.get("directed") not in (None, like.directed):
        kind = "directed" if like.directed else "undirected"
        raise LabError(f"The model trained on {kind} graphs, and reads no others. Unset directed.")
    chosen = like.reading | {name: value for name, value in given.items() if value is not None}
    return Options(
        columns=columns | dict(mapped),
        attributes=given.get("attributes") or (),
        targets=targets,
        skip_invalid=bool(given.get("skip_invalid")),
        directed=like.directed,
        bipartite=chosen.get("bipartite"),
        missing=chosen.get("missing"),
        keep_bounds=bool(chosen.get("keep_bounds") or like.reading.get("keep_bounds")),
        label_names=like.reading.get("label_names", ()),
        new=True,
        inherited=sorted(inherited),
        needed=[*needed, *like.attribute_names, *like.sparse_attribute_names],
        needed_on_edges=like.edge_attribute_names,
        needed_on_graphs=[name.partition("=")[0] for name in like.graph_attribute_names],
        filled=like.filled,
        sparse=like.sparse_attributes is not None,
    )


def _fitted(data: GraphDataset, like: GraphDataset, needed: Sequence[str]) -> GraphDataset:
    """Add the `needed` attributes that follow from the others, and name those that are missing."""
    if like.directed and not data.directed and len(data.indices):
        raise LabError(f"The model reads direction. Load {data.name} with {advice.DIRECTED}.")
    for key, unit in like.filled.items():
        if key.startswith("unit of ") and data.filled.get(key, unit) != unit:
            raise LabError(
                f"The model reads {key.partition('.')[2]!r} in {unit}, and {data.name} has it in "
                f"{data.filled[key]}. Convert it."
            )
    words = {name.partition("=")[0] for name in data.attribute_names if "=" in name}
    added = {}
    for name in sorted(set(needed) - set(data.attribute_names)):
        column = name.partition("=")[0]
        if name in data.atom_feature_names and data.atom_features is not None:
            added[name] = data.atom_features[:, data.atom_feature_names.index(name)]
        elif column in words:  # no graph has this word
            added[name] = np.zeros(data.num_nodes, np.float32)
        elif name in like.graph_attribute_names:
            raise LabError(
                f"The model reads each graph's {column!r}, which the new ones lack. Give a table "
                "with that column beside the SMILES or as graphs.csv, or graphs with that key. "
                f"For a dataset that you load yourself, name it with {advice.ATTRIBUTES}."
            )
    unseen = [name for name in data.graph_attribute_names if name not in like.attribute_names]
    if unseen:
        warn(f"These were not seen in training, and are not read: {listed(unseen)}.")
    if not added:
        return data
    present = [] if data.attributes is None else [data.attributes]
    values = np.column_stack([*present, *added.values()])
    return replace(data, attributes=values, attribute_names=(*data.attribute_names, *added))
