"""Choosing the reader for a file, a folder or a zip."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from u2gnn_lab.data import checks, waiting
from u2gnn_lab.data.archive import opened
from u2gnn_lab.data.checks import ignored, listed
from u2gnn_lab.data.readers import graph_files, matrices, molecules
from u2gnn_lab.data.readers.edge_tables import read_edges
from u2gnn_lab.data.readers.gin import is_gin, read_gin
from u2gnn_lab.data.readers.graph_table import add_folders, add_sheet, by_id
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.sheet import EDGE_LISTS, layout_of, read_sheet
from u2gnn_lab.data.readers.tables import Tables, joined
from u2gnn_lab.data.readers.tensors import read_dgl_file
from u2gnn_lab.data.readers.text import ending, measured, unzipped
from u2gnn_lab.data.readers.tu import is_tu, read_tu
from u2gnn_lab.data.values import simplified
from u2gnn_lab.errors import LabError

_BY_ENDING = {
    **dict.fromkeys(graph_files.KINDS, "networkx"),
    **dict.fromkeys((".sdf", ".sd", ".mol"), "sdf"),
    **dict.fromkeys((".smi", ".smiles"), "smi"),
    **dict.fromkeys((".bin", ".dgl"), "dgl"),
    ".npz": "npz",
    ".npy": "matrix",
}
_SHEETS = (".csv", ".tsv")
_TEXTS = (".txt", ".dat", *EDGE_LISTS)
# Each kind of table, with the words that give it away in a file name.
_WORDS = {"edges": "edge|link", "nodes": "node|vert", "graphs": "graph|class|label"}
_PAPERWORK = re.compile(r"readme|licen[cs]e|citation", re.IGNORECASE)


def read_path(path: Path, options: Options, only: Collection[str] = ()) -> Tables:
    """`only` names the files to read, where a folder holds others too."""
    name = path.resolve().name if path.is_dir() else unzipped(path).stem
    with opened(path) as files:
        if files != [path]:
            files = [file for file in files if not _PAPERWORK.match(file.name)]
            files = [file for file in files if file.name in only or not only]
        size = 0
        for file in files:
            size += measured(file)
            checks.check_limit(path.name, size, checks.MAX_BYTES, "bytes of data")
        tables, used = _Folder(path, name, files, options).read()
    tables.notes += ignored("files", (file.name for file in files if file not in used))
    beside = [file for file in ("nodes.csv", "graphs.csv") if (path.parent / file).is_file()]
    if files == [path] and path.name not in beside and not tables.fields:
        tables.notes += ignored("beside it", beside, "Give the whole folder to use them.")
    return tables


def headers(path: Path) -> dict[str, list[str]]:
    """The column names of each table."""
    with opened(path) as files:
        folder = _Folder(path, "", files, Options())
        tables = folder.of("edges", "nodes", "graphs", "smiles", "table")
        return {file.name: list(filter(None, layout_of(file).header)) for file in tables}


class _Folder:
    """Files sorted by what they hold. The first kind that `read` finds is the dataset."""

    def __init__(self, path: Path, name: str, files: list[Path], options: Options) -> None:
        self.path, self.name, self.options = path, name, options
        self.used: set[Path] = set()
        self.matrices: dict[Path, Tables] = {}
        self.kinds = {file: "tu" for file in files if is_tu(file)}
        for file in [] if self.kinds else files:
            try:
                self.kinds[file] = self._kind(file, len(files) == 1)
            except LabError:
                if len(files) == 1 or ending(file) in _SHEETS or _table_by_name(file):
                    raise
                self.kinds[file] = "unknown"  # any text may lie about
            waiting.reached(len(self.kinds), "files", len(files))

    def _kind(self, file: Path, alone: bool) -> str:
        options = self.options
        if ending(file) not in (*_SHEETS, *_TEXTS):
            return _BY_ENDING.get(ending(file), "unknown")
        if ending(file) == ".txt" and is_gin(file):
            return "gin"
        if graph_files.has_edge_dicts(file):
            return "networkx"
        layout = layout_of(file, options.mapped)
        if molecules.has_smiles(layout.header, options) and (alone or ending(file) in _SHEETS):
            return "smiles"
        if matrix := matrices.read_matrix(file, unzipped(file).stem, options):
            self.matrices[file] = matrix
            return "matrix"
        ends = all(options.find(end, layout.header) for end in ("source", "target"))
        if alone:
            return "smi" if not ends and molecules.is_smiles_list(file) else "edges"
        if (stem := simplified(unzipped(file).stem)) in _WORDS:
            return stem
        if ends or not (layout.headed or _table_by_name(file) == "nodes" or "label" in stem):
            return "edges"
        if ending(file) not in _SHEETS:
            return "unknown"
        roles = {"edges": "source", "nodes": "node", "graphs": "graph"}
        by_header = (kind for kind, role in roles.items() if options.find(role, layout.header))
        return _table_by_name(file) or next(by_header, "table")

    def of(self, *kinds: str) -> list[Path]:
        return [file for file, kind in self.kinds.items() if kind in kinds]

    def one(self, *kinds: str) -> Path:
        """The only file of these kinds, or the only one that is called just that."""
        files = self.of(*kinds)
        files = [file for file in files if simplified(unzipped(file).stem) == kinds[0]] or files
        if len(files) != 1:
            names = listed(f"{file.parent.name}/{file.name}" for file in files)
            raise LabError(f"{self.path.name} should hold one of these files, and has: {names}.")
        self.used.add(files[0])
        return files[0]

    def read(self) -> tuple[Tables, set[Path]]:
        return self._read(self.name, self.options), self.used

    def _read(self, name: str, options: Options) -> Tables:
        sheets = ("graphs", "nodes", "table")
        if files := self.of("tu"):
            self.used.update(files)
            return read_tu(files, options)
        if self.of("smiles") or (self.of("smi") and not self.of("edges", "networkx", "sdf")):
            file = self.one("smiles") if self.of("smiles") else self.one("smi")
            if self.kinds[file] == "smiles":
                sheet = read_sheet(file, options)
            elif len(self.of(*sheets)) == 1:
                other = read_sheet(self.one(*sheets), options)
                sheet = molecules.with_columns_of(molecules.read_smi(file, options), other, options)
            else:
                sheet = molecules.read_smi(file, options)
            return molecules.read_smiles(sheet, unzipped(file).stem, options)
        edge_sheets = [file for file in self.of("edges") if ending(file) in _SHEETS]
        if self.of("networkx") and not edge_sheets:
            graphs = by_id(self.of("networkx"))
            return self._with_classes(graph_files.read_graph_files(graphs, name), graphs, sheets)
        if self.of("sdf"):
            file = self.one("sdf")
            return molecules.read_sdf(file, unzipped(file).stem, options)
        if self.of("dgl"):
            file = self.one("dgl")
            return read_dgl_file(file, file.stem)
        if self.of("gin") and not edge_sheets:
            return read_gin(self.one("gin"))
        if self.of("edges") and len(self.of("edges")) >= len(self.matrices):
            return self._edge_tables(name, options)
        if self.of("matrix"):
            graphs = by_id(self.of("matrix"))
            parts = [self._matrix(file, graph) for graph, file in graphs.items()]
            tables = self._with_classes(joined(name, parts), graphs, sheets)
            return matrices.drop_unit_weights(tables, options)
        if self.of("npz"):
            file = self.one("npz")
            return matrices.drop_unit_weights(matrices.read_npz(file, file.stem), options)
        names = listed(file.name for file in self.kinds) or "no files"
        if self.of(*sheets):
            raise LabError(f"None of {names} is an edge table. Call it edges.csv.")
        found = "" if list(self.kinds) == [self.path] else f" It holds {names}."
        raise LabError(
            f"{self.path.name} is not in a format that U2GNN Lab reads.{found} Give CSV tables "
            "(edges.csv; from Excel, save as CSV), edge lists, adjacency matrices, GraphML, GML, "
            "GEXF or node-link JSON files, SMILES, an SDF, an .npz, a DGL .bin, or the TU or GIN "
            "text format, alone or in a folder or .zip."
        )

    def _matrix(self, file: Path, graph: str) -> Tables:
        tables = self.matrices.get(file) or matrices.read_npy(file, graph)
        if len(tables.graph_ids) == 1:
            tables.graph_ids = [graph]
        return tables

    def _edge_tables(self, name: str, options: Options) -> Tables:
        files = self.of("edges")
        called = [file for file in files if simplified(unzipped(file).stem) == "edges"]
        if len(files) == 1 or len(called) == 1:
            edges = read_sheet(self.one("edges"), options)
            nodes = read_sheet(self.one("nodes"), options) if self.of("nodes") else None
            tables = read_edges(edges, nodes, name, options)
            if self.of("graphs"):
                sheet = read_sheet(self.one("graphs"), options)
                add_sheet(tables, sheet, options, (nodes or edges).name, {})
            tables.notes += tables.cut_short(edges.name)
            return tables
        if stray := next((file for file in self.matrices if self._is_wide(file)), None):
            raise LabError(
                f"{stray.name} is a matrix, but {files[0].name} is not. Is it cut short?"
            )
        # A file for each graph: s1-edges.csv with s1-nodes.csv, or s1/edges.csv with s1/nodes.csv.
        edge_files = {_graph_path(file): file for file in [*files, *self.matrices]}
        node_files = {_graph_path(file): file for file in self.of("nodes")}
        graphs, parts = by_id(list(edge_files)), []
        for graph, key in graphs.items():
            pair = [file for file in (edge_files[key], node_files.get(key)) if file]
            sheets = [read_sheet(file, options) for file in pair]
            parts.append(
                read_edges(sheets[0], sheets[1] if pair[1:] else None, graph, options, True)
            )
            self.used.update(pair)
            waiting.reached(len(parts), "graphs", len(graphs))
        return self._with_classes(joined(name, parts), graphs, ("graphs", "table"))

    def _is_wide(self, file: Path) -> bool:
        return len(self.matrices[file].owner) > 3

    def _with_classes(
        self, tables: Tables, graphs: Mapping[str, Path], kinds: tuple[str, ...]
    ) -> Tables:
        self.used.update(graphs.values())
        add_folders(tables, graphs)
        self.kinds |= {
            file: "unused" for file in self.of(*kinds) if _table_by_name(file) == "nodes"
        }
        if self.of(*kinds):
            sheet = read_sheet(self.one(*kinds), self.options)
            add_sheet(tables, sheet, self.options, "the graph files", graphs)
        return tables


def _table_by_name(file: Path) -> str | None:
    return next(
        (kind for kind, words in _WORDS.items() if re.search(words, file.stem.lower())), None
    )


def _graph_path(file: Path) -> Path:
    """What a graph's edge and node files share: s1.csv, for s1-edges.csv or for s1/edges.csv."""
    stem = re.sub(r"(?i)(edge|node)(s|_?list)?|links|vertices", "", unzipped(file).stem).strip(
        "-_. "
    )
    return Path(f"{file.resolve().parent / stem}.csv")
