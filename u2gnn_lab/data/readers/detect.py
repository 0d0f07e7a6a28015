"""Choose the reader for a file, a folder, a zip or objects in memory."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab._util import display
from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.checks import ignored, listed, objects, simplified
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.readers import matrices, molecules, networkx_graphs, tensors
from u2gnn_lab.data.readers.benchmark_text import is_gin, is_tu, read_gin, read_tu
from u2gnn_lab.data.readers.csv_tables import add_folders, add_sheet, by_id, read_edges
from u2gnn_lab.data.readers.networkx_graphs import read_networkx
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.roles import announce, decide
from u2gnn_lab.data.readers.sheet import EDGE_LISTS, Sheet, frame_sheet, layout_of, read_sheet
from u2gnn_lab.data.readers.tables import Tables, joined
from u2gnn_lab.data.readers.tensors import read_dgl_file
from u2gnn_lab.data.readers.text import ending, measured, opened, unzipped
from u2gnn_lab.errors import LabError

_BY_ENDING = {
    **dict.fromkeys(networkx_graphs.KINDS, "networkx"),
    **dict.fromkeys((".sdf", ".sd", ".mol"), "sdf"),
    **dict.fromkeys((".smi", ".smiles"), "smi"),
    **dict.fromkeys((".bin", ".dgl"), "dgl"),
    ".npz": "npz",
    ".npy": "matrix",
    ".mtx": "market",
}
_BEST_FIRST = "tu smiles sdf dgl edges networkx gin smi pairs matrix market npz"  # kinds of file
_SHEETS = (".csv", ".tsv")
_TEXTS = (".txt", ".dat", *EDGE_LISTS)
# Each kind of table, with the words that give it away in a file name.
_WORDS = {"edges": "edge|link", "nodes": "node|vert", "graphs": "graph|class|label"}
_OF_NODES = re.compile("label|class|target|feature|split", re.IGNORECASE)  # beside a node table
_BENCHMARKS = re.compile(r"out1_graph_edges|num-node-list|\.cites$|^ind\..*\.graph$")
_PAPERWORK = re.compile(r"readme|licen[cs]e|citation", re.IGNORECASE)


def read_path(path: Path, options: Options, only: Collection[str] = ()) -> Tables:
    """Read a file, a folder or a zip. `only` names the files to read, if it holds others too."""
    name = path.resolve().name if path.is_dir() else unzipped(path).stem
    if _is_konect(path):
        name = unzipped(path).name.removeprefix("out.")
    with opened(path) as files:
        if files != [path]:
            files = [file for file in files if not _PAPERWORK.match(file.name)]
            files = [file for file in files if file.name in only or not only]
        if any(_BENCHMARKS.search(file.name) for file in files):
            raise LabError(
                f"{path.name} is a benchmark in its own layout. Read it with its loader in PyG "
                "(torch_geometric.datasets) or OGB, and give the result to load_dataset."
            )
        size = 0
        for file in files:
            size += measured(file)
            checks.check_limit(path.name, size, checks.MAX_BYTES, "bytes of data")
        folder = _Folder(path, files, options)
        tables = folder.read(name)
    tables.notes += ignored("files", (file.name for file in files if file not in folder.used))
    beside = [file for file in ("nodes.csv", "graphs.csv") if (path.parent / file).is_file()]
    if files == [path] and path.name not in beside and not tables.fields:
        tables.notes += ignored("beside it", beside, "Give the whole folder to use them.")
    return tables


def headers(path: Path) -> dict[str, list[str]]:
    """List the column names of each table."""
    with opened(path) as files:
        folder = _Folder(path, files, Options())
        tables = folder.of("edges", "nodes", "graphs", "smiles", "table", "pairs")
        return {file.name: list(filter(None, layout_of(file).header)) for file in tables}


class _Folder:
    """Files sorted by what they hold. The first kind that `read` finds is the dataset."""

    def __init__(self, path: Path, files: list[Path], options: Options) -> None:
        self.path, self.options = path, options
        self.used: set[Path] = set()
        self.matrices: dict[Path, Tables] = {}
        self.kinds = {file: "tu" for file in files if is_tu(file)}
        for file in [] if self.kinds else files:
            try:
                self.kinds[file] = self._kind(file, only_file=len(files) == 1)
            except LabError:
                if len(files) == 1 or ending(file) in _SHEETS or _by_name(file):
                    raise
                self.kinds[file] = "unknown"  # any text may lie about
            display.reached(len(self.kinds), "files", len(files))

    def _kind(self, file: Path, only_file: bool) -> str:
        """Name a file's format. "pairs" is an edge list with no header, and "table" any other."""
        options, stem = self.options, simplified(unzipped(file).stem)
        if ending(file) == ".json" and not only_file and not networkx_graphs.has_nodes(file):
            return "unknown"
        if ending(file) not in (*_SHEETS, *_TEXTS):
            return _BY_ENDING.get(ending(file), "edges" if _is_konect(file) else "unknown")
        if matrices.is_matrix_market(file):
            return "market"
        if ending(file) == ".txt" and is_gin(file):
            return "gin"
        if networkx_graphs.has_edge_dicts(file):
            return "networkx"
        if stem in _WORDS and not only_file:
            return stem
        layout = layout_of(file, options.mapped)
        header, headed = layout.header, layout.headed
        if molecules.has_smiles(header, options) and (only_file or ending(file) in _SHEETS):
            return "smiles"
        matrix = matrices.read_matrix(file, layout, options)
        if matrix:
            self.matrices[file] = matrix
            return "matrix"
        if all(options.find(end, header) for end in ("source", "target")):
            return "edges"
        if only_file:
            table = ending(file) in _SHEETS and len(header) > 1
            return "smi" if not table and molecules.is_smiles_list(file) else "edges"
        if not headed and not re.search("node|label|class", stem):
            return "pairs"
        if ending(file) not in _SHEETS:
            keyed = options.find("node", header) if headed else len(header) == 2
            return "nodes" if keyed and _OF_NODES.search(stem) else "unknown"
        roles = {"edges": "source", "nodes": "node", "graphs": "graph"}
        by_header = (kind for kind, role in roles.items() if options.find(role, header))
        return _by_name(file) or next(by_header, "table")

    def of(self, *kinds: str) -> list[Path]:
        return [file for file, kind in self.kinds.items() if kind in kinds]

    def single(self, files: list[Path]) -> Path:
        """Pick the only one of these files, or the only one with a plain name such as edges.csv."""
        files = _plainly_named(files) or files
        if len(files) != 1:
            names = listed(f"{file.parent.name}/{file.name}" for file in files)
            raise LabError(f"{self.path.name} should hold one of these files, and has: {names}.")
        self.used.add(files[0])
        return files[0]

    def sheet(self, files: list[Path]) -> Sheet | None:
        return read_sheet(self.single(files), self.options) if files else None

    def read(self, name: str) -> Tables:
        options = self.options
        kind = next((kind for kind in _BEST_FIRST.split() if self.of(kind)), None)
        if kind is None:
            raise self._nothing_to_read()
        files = self.of(kind)
        if kind == "tu":
            self.used.update(files)
            return read_tu(files, options)
        if kind in ("edges", "pairs"):
            return self._edge_tables(name, files if kind == "edges" else self._with_matrices(files))
        if kind == "networkx":
            graphs = by_id(files)
            tables = networkx_graphs.read_graph_files(graphs, name, options)
            return self._with_classes(tables, graphs)
        if kind == "matrix":
            return matrices.drop_unit_weights(self._matrices(name, by_id(files)), options)

        file = self.single(files)
        if kind == "smiles":
            return molecules.read_smiles(read_sheet(file, options), unzipped(file).stem, options)
        if kind == "smi":
            others = self.of("graphs", "nodes", "table")
            other = self.sheet(others) if len(others) == 1 else None
            sheet = molecules.read_smi(file, other, options)
            return molecules.read_smiles(sheet, unzipped(file).stem, options)
        if kind == "sdf":
            return molecules.read_sdf(file, options)
        if kind == "dgl":
            return read_dgl_file(file)
        if kind == "gin":
            return read_gin(file)
        if kind == "market":
            return matrices.drop_unit_weights(matrices.read_matrix_market(file, options), options)
        return matrices.drop_unit_weights(matrices.read_npz(file), options)

    def _with_matrices(self, edge_lists: list[Path]) -> list[Path]:
        """Add the edge lists that are so short that they passed for matrices."""
        large = [file for file, matrix in self.matrices.items() if len(matrix.owner) > 2]
        if large:
            raise LabError(
                f"{large[0].name} is a matrix, but {edge_lists[0].name} is not a square matrix of "
                "numbers. Is it cut short?"
            )
        return [*edge_lists, *self.matrices]

    def _matrices(self, name: str, graphs: Mapping[str, Path]) -> Tables:
        parts = [self.matrices.get(file) or matrices.read_npy(file) for file in graphs.values()]
        for graph, part in zip(graphs, parts, strict=True):
            count = len(part.graph_ids)
            part.graph_ids = [f"{graph}-{n}" for n in range(count)] if count > 1 else [graph]
        return self._with_classes(joined(name, parts), graphs)

    def _nothing_to_read(self) -> LabError:
        names = listed(file.name for file in self.kinds) or "no files"
        if self.of("graphs", "nodes", "table"):
            ends = " and ".join(advice.COLUMN[end] for end in ("source", "target"))
            return LabError(f"None of {names} is an edge table. Name an edge's ends with {ends}.")
        holds = "" if list(self.kinds) == [self.path] else f" It holds {names}."
        return LabError(
            f"{self.path.name} is not in a format that U2GNN Lab reads.{holds} Give CSV tables "
            "(edges.csv; from Excel, save as CSV), edge lists, adjacency matrices, .mtx, GraphML, "
            "GML, "
            "GEXF or node-link JSON files, SMILES, an SDF, an .npz, a DGL .bin, or the TU or GIN "
            "text format, alone or in a folder or .zip."
        )

    def _edge_tables(self, name: str, files: list[Path]) -> Tables:
        options = self.options
        if len(files) == 1 or len(_plainly_named(files)) == 1:
            edges = read_sheet(self.single(files), options)
            if len(self.kinds) == 1 and molecules.smiles_column(edges, options):
                return molecules.read_smiles(edges, name, options)
            nodes = self._node_sheets(one_graph=not options.find("graph", edges.header))
            tables = read_edges(edges, nodes, name, options)
            sheet = self.sheet([file for file in self.of("graphs") if file not in self.used])
            if sheet:
                add_sheet(tables, sheet, options, [*nodes, edges][0].name, {})
            tables.notes += tables.cut_short(edges.name)
            return tables
        edge_files = {_graph_path(file): file for file in files}
        node_files = {_graph_path(file): [file] for file in self.of("nodes")}
        graphs, parts = by_id(list(edge_files)), []
        for graph, key in graphs.items():
            edges = read_sheet(self.single([edge_files[key]]), options)
            nodes = list(filter(None, [self.sheet(node_files.get(key, []))]))
            parts.append(read_edges(edges, nodes, graph, options, one_graph=True))
            display.reached(len(parts), "graphs", len(graphs))
        return self._with_classes(joined(name, parts), graphs)

    def _node_sheets(self, one_graph: bool) -> list[Sheet]:
        """Read the table of the nodes, then those with only their features, classes or split."""
        files = self.of("nodes", "graphs") if one_graph else self.of("nodes")
        more = [file for file in files if _OF_NODES.search(file.stem)]
        groups = [[file for file in self.of("nodes") if file not in more], *([x] for x in more)]
        sheets = list(filter(None, map(self.sheet, groups)))
        names = {"column1": "node", "column2": "label"}  # where there is no header
        return [replace(sheet, cells=sheet.cells.rename(columns=names)) for sheet in sheets]

    def _with_classes(self, tables: Tables, graphs: Mapping[str, Path]) -> Tables:
        """Where each graph has a file, take classes from the folders or from a table there."""
        self.used.update(graphs.values())
        add_folders(tables, graphs)
        others = [file for file in self.of("graphs", "nodes", "table") if _by_name(file) != "nodes"]
        sheet = self.sheet(others)
        if sheet:
            add_sheet(tables, sheet, self.options, "the graph files", graphs)
        return tables


def _is_konect(file: Path) -> bool:
    """Tell whether it is called out.NAME, as KONECT calls its edge lists."""
    known = *_SHEETS, *_TEXTS, *_BY_ENDING, ".zip"
    return file.name.startswith("out.") and ending(file) not in known


def _plainly_named(files: list[Path]) -> list[Path]:
    return [file for file in files if simplified(unzipped(file).stem) in _WORDS]


def _by_name(file: Path) -> str | None:
    stem = file.stem.lower()
    return next((kind for kind, words in _WORDS.items() if re.search(words, stem)), None)


def _graph_path(file: Path) -> Path:
    """Name what a graph's edge and node files share: s1.csv, for s1-edges.csv or s1/edges.csv."""
    stem = re.sub(r"(?i)(edge|node)(s|_?list)?|links|vertices", "", unzipped(file).stem)
    return Path(f"{file.absolute().parent / stem.strip('-_. ')}.csv")


_is_networkx = partial(tensors.is_from, "networkx", "Graph")
_is_molecule = partial(tensors.is_from, "rdkit", "Mol")


def read_objects(graphs: Any, labels: Any, name: str, options: Options) -> dict[str, Any]:
    """Read graphs in memory as the fields of a `GraphDataset`, and warn of its notes."""
    with display.reading(name):
        fields = decide(_tables(graphs, name, options), options, labels)
    announce(name, fields["notes"])
    return fields


def _tables(graphs: Any, name: str, options: Options) -> Tables:
    if isinstance(graphs, pd.DataFrame):
        sheet = frame_sheet(graphs, "the table")
        if molecules.smiles_column(sheet, options):
            return molecules.read_smiles(sheet, name, options)
        return read_edges(sheet, [], name, options)
    keys = list(graphs) if isinstance(graphs, Mapping) else None
    graphs, extras = _flattened(graphs)
    if not graphs:
        raise LabError("There are no graphs: a dataset needs at least one.")
    if keys is not None and len(keys) != len(graphs):
        raise LabError("A dict of graphs needs one graph under each key, and not a batch.")
    first = next((graph for graph in graphs if graph is not None), None)
    if _is_networkx(first):
        tables = read_networkx(graphs, name)
    elif tensors.is_dgl(first):
        tables = tensors.read_dgl(graphs, name)
    elif tensors.is_pyg(first):
        tables = tensors.read_pyg(graphs, name)
    elif isinstance(first, str) or _is_molecule(first):
        rows = [molecules.properties(x) | extra for x, extra in zip(graphs, extras, strict=True)]
        frame = pd.DataFrame(rows, range(len(graphs))).assign(smiles=objects(graphs))
        frame = frame if keys is None else frame.assign(graph=objects(keys))
        return molecules.read_smiles(frame_sheet(frame, "the list"), name, options)
    else:
        raise LabError(
            "Graphs must be a GraphDataset, a dataset's name, a path, a DataFrame, SMILES, or "
            f"NetworkX, DGL, PyG or RDKit objects; got {type(first).__name__}."
        )
    tensors.add_graph_data(tables, extras, keys)
    return tables


def _flattened(graphs: Any) -> tuple[list[Any], list[dict[str, Any]]]:
    """Unpack lists, datasets, loaders and batches into single graphs, and each one's labels."""
    if "Random" in type(getattr(graphs, "sampler", None)).__name__.removeprefix("SubsetRandom"):
        graphs = graphs.dataset  # a loader that shuffles would give results in no known order
    if _is_graph(graphs) or not (isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")):
        graphs = [graphs]
    singles, extras = [], []
    for item in graphs.values() if isinstance(graphs, Mapping) else graphs:
        beside: dict[str, Any] = {}
        if isinstance(item, tuple | list) and sum(map(_is_graph, item)) == 1:
            # (graph, class), or DGL-LifeSci's (smiles, graph, labels, mask)
            at = [_is_graph(part) for part in item].index(True)
            beside = dict(zip(("label", "mask"), item[at + 1 :], strict=False))
            beside |= {"smiles": item[0]} if at else {}
            item = item[at]
        elif isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str):
            item, beside = item[0], {"label": item[1]}
        parts: list = item.to_data_list() if hasattr(type(item), "to_data_list") else [item]
        if tensors.is_dgl(item) and item.batch_size > 1:
            parts = import_dgl().unbatch(item)
        singles += parts
        for position in range(len(parts)):
            extra = {key: _share(value, position, len(parts)) for key, value in beside.items()}
            mask = extra.pop("mask", None)
            if hasattr(mask, "shape") and mask.shape:
                extra["label"] = np.where(mask.tolist(), extra["label"].tolist(), np.nan)
            extras.append(extra)
    return singles, extras


def _share(value: Any, position: int, count: int) -> Any:
    """Take one graph's part of a batch's labels or masks."""
    if count > 1:
        return value[position]
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _is_graph(item: Any) -> bool:
    return _is_networkx(item) or tensors.is_dgl(item) or _is_molecule(item) or tensors.is_pyg(item)
