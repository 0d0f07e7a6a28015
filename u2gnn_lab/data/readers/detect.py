"""Choosing the reader for a file, a folder or a zip."""

from dataclasses import replace
from pathlib import Path

from u2gnn_lab.data.archive import opened
from u2gnn_lab.data.catalogue import Entry, find_entry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.common import ignored, noted
from u2gnn_lab.data.readers.edge_tables import read_edge_tables
from u2gnn_lab.data.readers.gin import is_gin, read_gin
from u2gnn_lab.data.readers.graph_files import is_graph_file, read_graph_files
from u2gnn_lab.data.readers.molecules import is_sdf, read_sdf, read_smiles
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.table import is_table, read_header
from u2gnn_lab.data.readers.tensors import is_dgl_file, read_dgl_file
from u2gnn_lab.data.readers.tu import is_tu, read_tu
from u2gnn_lab.errors import LabError


def read_path(path: Path, options: Options, entry: Entry | None = None) -> GraphDataset:
    """`entry` is the catalogue set that the files are thought to hold."""
    name = path.resolve().name if path.is_dir() else path.stem
    with opened(path) as files:
        if any(map(is_tu, files)):
            return apply_options(_recognised(read_tu(files), entry), options)
        tables = tables_among(files)
        graph_files = list(filter(is_graph_file, files))
        headers = [read_header(table) for table in tables]
        if any(options.find("smiles", header) for header in headers) or "smiles" in options.columns:
            return read_smiles(_only(tables, path), options)
        has_edges = any(options.find("source", header) for header in headers)
        if graph_files and not has_edges:
            return read_graph_files(
                graph_files, _only(tables, path) if tables else None, name, options
            )
        if sdf := list(filter(is_sdf, files)):
            return _alone(read_sdf(_only(sdf, path), options), tables)
        if saved := list(filter(is_dgl_file, files)):
            data = read_dgl_file(_only(saved, path), options)
            return _alone(apply_options(data, replace(options, columns={})), tables)
        if tables:
            beside = [p for p in ("nodes.csv", "graphs.csv") if (path.parent / p).is_file()]
            advice = "Give the whole folder to use them."
            note = ignored("beside it", beside if files == [path] else [], advice)
            return noted(read_edge_tables(tables, name, options), note)
        if single := list(filter(is_gin, files)):
            return apply_options(_recognised(read_gin(_only(single, path)), entry), options)
        found = f" It holds {listed(file.name for file in files) or 'no files'}." * (
            files != [path]
        )
    raise LabError(
        f"{path.name} is not in a format that U2GNN Lab reads.{found} Give CSV tables (edges.csv; "
        "from Excel, save as CSV), GraphML or node-link JSON files, a CSV of SMILES, an SDF, "
        "a DGL .bin, or the TU or GIN text format, alone or in a folder or .zip."
    )


def tables_among(files: list[Path]) -> list[Path]:
    """The CSV and TSV files; where there are none, text files that may be tables."""
    if any(map(is_tu, files)):
        return []
    if tables := list(filter(is_table, files)):
        return tables
    texts = [file for file in files if file.suffix.lower() in (".txt", ".smi")]
    if len(files) > 1:
        texts = [file for file in texts if file.stem.lower() in ("edges", "nodes", "graphs")]
    return [file for file in texts if not is_gin(file)]


def apply_options(data: GraphDataset, options: Options) -> GraphDataset:
    """For formats without column names: leave out the classes, the labels or some attributes."""
    options.check_mapped(data.name, [])
    if "class" in options.columns:
        data = replace(data, y=None, classes=())
    if "node_label" in options.columns:
        data = replace(data, node_labels=None, label_names=(), catalogue_name=None)
    if options.attributes is not None:
        names = options.choose_attributes(data.name, data.attribute_names)
        kept = [data.attribute_names.index(name) for name in names]
        values = data.attributes[:, kept] if data.attributes is not None and kept else None
        data = replace(data, attributes=values, attribute_names=tuple(names))
    return data


def _recognised(data: GraphDataset, entry: Entry | None) -> GraphDataset:
    """A copy of a catalogue set, in a format that the catalogue uses, is that set."""
    entry = entry or find_entry(data.name)
    return entry.adopt(data) if entry and not entry.generator and entry.matches(data) else data


def _only(files: list[Path], path: Path) -> Path:
    if len(files) != 1:
        names = listed(file.name for file in files) or "none"
        raise LabError(f"{path.name} should hold one file of this kind, and has: {names}.")
    return files[0]


def _alone(data: GraphDataset, tables: list[Path]) -> GraphDataset:
    return noted(data, ignored("files", (table.name for table in tables)))
