"""Adjacency matrices as text or .npy, and the two .npz layouts of the node benchmarks."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data import checks
from u2gnn_lab.data.checks import objects
from u2gnn_lab.data.columns import USUAL_NAMES
from u2gnn_lab.data.readers.column import ATTRIBUTE, EXTRA, INDICES, Column
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.sheet import Layout, decimal_mark, filled_rows
from u2gnn_lab.data.readers.tables import Tables, joined, owners
from u2gnn_lab.data.readers.text import open_bytes, open_text, parsed_as, unzipped
from u2gnn_lab.errors import LabError

_HEADINGS = [name for role in ("graph", "source", "target", "smiles") for name in USUAL_NAMES[role]]
_MAX_COLUMNS = 1_000_000


def read_npy(path: Path) -> Tables:
    """Read one matrix, or a stack of them."""
    with parsed_as("NumPy data", path), open_bytes(path) as file:
        stack = np.load(file, allow_pickle=False).astype(float, casting="same_kind")
    if stack.ndim not in (2, 3) or stack.shape[-1] != stack.shape[-2] or not stack.size:
        raise LabError(f"{path.name} has the shape {stack.shape}, and not square matrices.")
    names = range(stack.shape[1])
    return joined("", [_graph(matrix, names) for matrix in stack.reshape(-1, *stack.shape[-2:])])


def read_matrix(path: Path, layout: Layout, options: Options) -> Tables | None:
    """Read the graph in a text file, or return None if the file is some other table."""
    separator, header, headed = layout.separator, layout.header, layout.headed
    if layout.comments.declared:
        return None
    if headed and match(header, *_HEADINGS, *options.mapped):
        return None
    with open_text(path) as file:
        lines = (line.strip(" \n") for line in file if not line.startswith(("#", "%")))
        rows = [row for _, row in islice(filled_rows(lines, separator), len(header) + 12)]
    for row in rows:
        while not row[-1]:
            row.pop()
    width = max(map(len, rows[-3:]), default=0)
    rows = rows[next((n for n, row in enumerate(rows) if width - 1 <= len(row) <= width), 0) :]
    square = _square(rows, width) if width > 1 else None
    named = headed and width > 3 and rows[1:] and {row[0] for row in rows[1:]} < set(rows[0])
    if named and not square:
        raise LabError(
            f"{path.name} starts as a matrix with names, but is not a square of numbers: it has "
            f"{len(rows) - 1:,} rows of {width - 1:,}. Is it cut short?"
        )
    return square and _graph(*square)


def _square(rows: list[list[str]], width: int) -> tuple[np.ndarray, Sequence[Any]] | None:
    """Find the numbers and the nodes' names, which may stand above them, beside them, or both."""
    top, side = rows[0], [row[0] for row in rows]
    above = top[1 - width :]
    corner = len(top) < width or not top[0] or _numbers([top[:1]], 1) is None
    if corner and len(set(above)) == width - 1 and sorted(side[1:]) == sorted(above):
        by_name = {row[0]: row[1:] for row in rows[1:]}
        values = _numbers([by_name[name] for name in above], width - 1)
        return None if values is None else (values, above)
    names: list[Any] = list(range(width))
    if len(rows) == width + 1 and len(top) == width:
        names, rows = top, rows[1:]
    elif len(rows) == width - 1:
        names, rows, width = side, [row[1:] for row in rows], width - 1
    values = _numbers(rows, width) if len(rows) == width else None
    if values is None or width < 2 or len(set(names)) < width:
        return None
    # Numbers are names only if they count the nodes. Otherwise a row is missing, or is an edge.
    texts = list(map(str, names))
    counting = texts in ([str(n + start) for n in range(width)] for start in (0, 1))
    if _numbers([texts], width) is not None and (not counting or (width < 3 and names == texts)):
        return None
    # A short edge list is square too. A small matrix gives itself away by its diagonal.
    diagonal = np.nan_to_num(values.diagonal())
    symmetric = np.array_equal(values, values.T, equal_nan=True) and len(set(diagonal)) == 1
    return (values, names) if width > 3 or symmetric or not diagonal.any() else None


def _numbers(rows: list[list[str]], width: int) -> np.ndarray | None:
    cells = pd.DataFrame(rows, dtype=object).reindex(columns=range(width), fill_value="")
    column = Column(cells.to_numpy().ravel(), "", decimal=decimal_mark(cells[:20].fillna(""), ";"))
    try:
        return column.numbers("").reshape(len(rows), width)
    except ValueError:
        return None


def _graph(matrix: np.ndarray, names: Sequence[Any]) -> Tables:
    blank = np.isnan(matrix)
    tables = _linked("", sparse.coo_array(np.where(blank, 0, matrix)), objects(names))
    if blank.sum() > blank.diagonal().sum():
        tables.notes.append("A blank or NaN in a matrix is read as no edge.")
    return tables


def _linked(name: str, links: sparse.coo_array, node_ids: np.ndarray | None) -> Tables:
    pairs = np.column_stack([links.row, links.col])
    tables = Tables(name, [name], owners(links.shape[:1]), pairs, node_ids, arrows=True)
    tables.edges["weight"] = Column(np.where(links.row == links.col, 1, links.data), "edge data")
    return tables


def drop_unit_weights(tables: Tables, options: Options) -> Tables:
    """Drop the weights of a matrix of zeros and ones, unless a model expects some."""
    weight = tables.edges.get("weight")
    if weight and (weight.values == 1).all() and "weight" not in options.needed_on_edges:
        del tables.edges["weight"]
    return tables


def is_matrix_market(path: Path) -> bool:
    with open_bytes(path) as file:
        return b"%matrixmarket" in file.read(20).lower()


def read_matrix_market(path: Path, options: Options) -> Tables:
    """Read one graph, whose nodes count from 1. A matrix that is not square has two sides."""
    from scipy.io import mminfo, mmread

    with parsed_as("Matrix Market data", path), open_text(path) as file:
        kind = file.readline().lower().partition("matrixmarket")[2]  # some files have one % only
        text = f"%%MatrixMarket{kind}{file.read()}"
        rows, columns, entries, *_ = mminfo(io.StringIO(text))
        checks.check_limit(path.name, max(rows, columns), checks.MAX_NODES, "nodes")
        checks.check_limit(path.name, entries, checks.MAX_EDGES, "entries")
        links = sparse.coo_array(mmread(io.StringIO(text))).astype(float, casting="same_kind")
    links.eliminate_zeros()
    name = unzipped(path).stem
    two_sided = rows != columns if options.bipartite is None else options.bipartite
    if not two_sided or "general" not in kind:
        links.resize(max(rows, columns), max(rows, columns))
        return _linked(name, links, objects(range(1, links.shape[0] + 1)))
    ids = [f"row:{n + 1}" for n in range(rows)] + [f"column:{n + 1}" for n in range(columns)]
    links = sparse.coo_array((links.data, (links.row, links.col + rows)), (len(ids), len(ids)))
    sides = np.repeat(np.array([0, 1], np.int8), [rows, columns])
    tables = _linked(name, links, objects(ids))
    return replace(tables, arrows=False, end_names=("row", "column"), sides=sides)


def read_npz(path: Path) -> Tables:
    """Read one graph in Shchur's layout (adj_data, attr_data) or Platonov's (edges)."""
    with parsed_as("NumPy data", path):
        with zipfile.ZipFile(path) as zipped:
            size = sum(member.file_size for member in zipped.infolist())
        checks.check_limit(path.name, size, checks.MAX_BYTES, "bytes of data")
        arrays: dict[str, Any] = {}
        unread = []
        with np.load(path, allow_pickle=False) as file:
            for key in file:
                try:
                    arrays[key] = np.asarray(file[key])
                except ValueError:  # pickled
                    unread.append(key)
        for key in [key.removesuffix("_indptr") for key in arrays if key.endswith("_indptr")]:
            parts = tuple(arrays.pop(f"{key}_{part}") for part in ("data", "indices", "indptr"))
            arrays[key] = sparse.csr_array(parts, tuple(arrays.pop(f"{key}_shape")), float)
            arrays[key].check_format()
        tables = _structure(path, arrays)
        titles = arrays.pop("class_names", None)
        for key, values in arrays.items():
            values = values.T if key.endswith("_masks") else values
            if values.ndim > 2 or values.shape[:1] != tables.owner.shape or 0 in values.shape:
                unread.append(key)
                continue
            checks.check_limit(key, int(np.prod(values.shape[1:])), _MAX_COLUMNS, "columns")
            role = INDICES if key in ("labels", "node_labels", "y") else EXTRA
            role = ATTRIBUTE if key in ("attr", "attr_matrix", "node_features", "x") else role
            if role == INDICES and titles is not None and values.dtype.kind in "iu":
                values = objects([*map(str, titles), None])[values]
            elif values.dtype.kind not in "biuf":
                values = objects(map(str, values))
            tables.nodes[key] = Column(values, "arrays", role)
    tables.notes += checks.ignored("arrays", unread)
    return tables


def _structure(path: Path, arrays: dict[str, Any]) -> Tables:
    name, names = path.stem, arrays.pop("node_names", None)
    if sparse.issparse(arrays.get("adj")):
        tables = _linked(name, arrays.pop("adj").tocoo(), None)
    elif "edges" in arrays:
        pairs = arrays.pop("edges").astype(np.int64, casting="same_kind")
        pairs = pairs.T if pairs.shape[1] != 2 and len(pairs) == 2 else pairs
        sized = [arrays[key].shape[0] for key in ("node_features", "node_labels") if key in arrays]
        size = sized[0] if sized else int(pairs.max()) + 1
        checks.check_limit(path.name, size, checks.MAX_NODES, "nodes")
        tables = Tables(name, [name], owners([size]), pairs)
        key = match(arrays, *USUAL_NAMES["weight"])
        if key and len(arrays[key]) == len(pairs):
            tables.edges["weight"] = Column(arrays.pop(key).astype(float), "arrays")
    else:
        raise LabError(
            f"{path.name} holds {checks.listed(arrays) or 'nothing'}. A graph needs the array "
            "edges, or adj_data, adj_indices, adj_indptr and adj_shape."
        )
    checks.check_edges(path.name, tables.pairs, tables.owner, [name])
    if names is not None and names.shape == tables.owner.shape and pd.Index(names).is_unique:
        tables.node_ids = objects(map(str, names))
    return tables
