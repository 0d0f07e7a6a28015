"""Graphs that hold tensors: DGL graphs, DGL's .bin files, and PyG `Data` (without PyG)."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data import checks
from u2gnn_lab.data.checks import objects
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.readers.column import ATTRIBUTE, EXTRA, FEATURES, INDICES, Column
from u2gnn_lab.data.readers.networkx_graphs import usable_ids
from u2gnn_lab.data.readers.tables import Tables, owners, record_columns, stacked
from u2gnn_lab.data.readers.text import parsed_as
from u2gnn_lab.errors import LabError

# Tensors cannot hold text, so `to_dgl` leaves ids and names on each graph, under this attribute.
NAMES = "u2gnn_names"
_DGL_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
_USUAL_FEATURES = ("x", "feat", "h", "attr", "edge_attr", "e")
_STRUCTURE = ("edge_index", "adj_t", "adj", "num_nodes")
_PAIR_LABELS = ("edge_label", "pos_edge_label", "neg_edge_label")  # each has its own _index


def is_from(library: str, kind: str, item: Any) -> bool:
    """Do as `isinstance` does, without importing the library."""
    return (library, kind) in {(c.__module__.split(".")[0], c.__name__) for c in type(item).__mro__}


is_dgl = partial(is_from, "dgl", "DGLGraph")


def is_pyg(graph: Any) -> bool:
    """Recognise a PyG graph. A dataset also has `edge_index`, but only it has `indices`."""
    if hasattr(type(graph), "indices"):
        return False
    return hasattr(type(graph), "edge_types") or hasattr(graph, "edge_index")


def read_dgl_file(path: Path) -> Tables:
    _check_whole(path)
    dgl = import_dgl()
    with parsed_as("DGL data", path):
        graphs, tensors = dgl.load_graphs(str(path))
    tables = read_dgl(graphs, path.stem)
    for key, tensor in tensors.items():
        if tensor.shape[:1] == (len(graphs),):
            role = "class" if len(tensors) == 1 and key != "group" else ""
            tables.graphs[key] = Column(_rows(tensor), "graph data", role)
    tables.notes += checks.ignored("graph data", tensors.keys() - tables.graphs.keys())
    return tables


def _check_whole(path: Path) -> None:
    """Refuse a file that is cut short, on which DGL would crash or return garbage.

    A whole file ends with its index: the graph count, each graph's offset, and the index's size.
    """
    with path.open("rb") as file:
        if file.read(8) != _DGL_MAGIC:
            raise LabError(f"{path.name} was not written by dgl.save_graphs.")
        file.seek(24)  # past the format version and the kind of graph
        count = file.read(8)
        size = 8 + 8 * int.from_bytes(count, "little")
        if size + 8 < path.stat().st_size:
            file.seek(-size - 8, os.SEEK_END)
            index = file.read()
            if index[:8] == count and int.from_bytes(index[-8:], "little") == size:
                return
    raise LabError(f"{path.name} is cut short, or from a DGL older than 0.5. Save it again.")


def read_dgl(graphs: Sequence[Any], name: str) -> Tables:
    for position, graph in enumerate(graphs):
        if not is_dgl(graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a DGL graph.")
        if not graph.is_homogeneous:
            raise LabError(f"Graph {position} has several types: use dgl.to_homogeneous on it.")
    sizes = [graph.num_nodes() for graph in graphs]
    edges = [np.column_stack([_rows(end) for end in graph.edges()]) for graph in graphs]
    tables = _tables(name, sizes, edges)
    names = [getattr(graph, NAMES, {}) for graph in graphs]
    if [len(kept.get("node_ids", ())) for kept in names] == sizes:  # straight from `to_dgl`
        tables.node_ids = objects(node for kept in names for node in kept["node_ids"])
        tables.graph_ids = usable_ids([kept["id"] for kept in names])
        tables.graphs = record_columns([kept["graph"] for kept in names], "graph data")
    for table, frame in ("nodes", "ndata"), ("edges", "edata"):
        frames, columns = [getattr(graph, frame) for graph in graphs], getattr(tables, table)
        counts, where = sizes if table == "nodes" else list(map(len, edges)), f"{table[:-1]} data"
        for key in sorted({key for frame in frames for key in frame if not key.startswith("_")}):
            blocks = [_rows(frame[key]) if key in frame else None for frame in frames]
            words = [kept.get(table, {}).get(key, ()) for kept in names]
            values = stacked(blocks, counts)
            masked = key == "label" and "train_mask" in frames[0] and "y" not in frames[0]
            role = INDICES if masked else _role(key, values, floats=FEATURES)
            if key == "attr" and set(words) == {words[0]} and values.shape[1:] == (len(words[0]),):
                for word, column in zip(words[0], values.T, strict=True):
                    columns[word] = Column(column, where, ATTRIBUTE)
                continue
            if key != "attr" and all(words) and values.dtype.kind == "i":
                values = stacked(list(map(_decoded, blocks, words)), counts)
                role = role or f"{table[:-1]}_label"
            columns[key] = Column(values, where, role)
    return tables


def _decoded(codes: Any, words: Sequence[Any]) -> np.ndarray:
    if not ((codes >= -1) & (codes < len(words))).all():
        return codes
    return objects(objects([*words, None])[codes].tolist())


def read_pyg(graphs: Sequence[Any], name: str) -> Tables:
    given_pairs = _labelled_pairs(graphs)
    if given_pairs is not None:
        graphs = graphs[-1:]
    records, sizes, edges, names = [], [], [], set()
    for position, graph in enumerate(graphs):
        if not is_pyg(graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a PyG Data object.")
        if hasattr(type(graph), "edge_types"):
            raise LabError(f"Graph {position} has several types: use its to_homogeneous().")
        record = dict(graph.to_dict() if hasattr(graph, "to_dict") else vars(graph))
        record = {key: value for key, value in record.items() if value is not None}
        if given_pairs is not None:
            record = {key: value for key, value in record.items() if "edge_label" not in key}
        size = getattr(graph, "num_nodes", None) or len(record.get("x", ()))
        pairs = _rows(record["edge_index"]).T if "edge_index" in record else np.empty((0, 2), int)
        matrix = record.get("adj_t", record.get("adj"))
        if "edge_index" not in record and matrix is not None:
            pairs, weights = _entries(matrix)
            if weights is not None and (weights != 1).any():
                record["edge_weight" if weights.ndim == 1 else "edge_attr"] = weights
        names.add(record.pop(NAMES, None))
        records.append({k: v for k, v in record.items() if k not in _STRUCTURE and k[0] != "_"})
        sizes.append(int(size))
        edges.append(pairs)
    tables = _tables(name, sizes, edges)
    if given_pairs is not None:
        checks.check_edges(name, given_pairs[:, :2], tables.owner, [name])
        tables.given_pairs = given_pairs[given_pairs[:, 0] != given_pairs[:, 1]]
    counts = {"nodes": sizes, "edges": list(map(len, edges))}
    for key in dict.fromkeys(key for record in records for key in record):
        given = [record.get(key) for record in records]
        order = ("edges", "nodes") if "edge" in key or key == "weight" else ("nodes", "edges")
        fitting = [table for table in order if all(map(_fits, given, counts[table]))]
        if key == "x" and "nodes" not in fitting:
            raise LabError("x needs a row for each node, in every graph.")
        if not fitting or (key == "y" and (fitting[0] != "nodes" or max(sizes) == 1)):
            role = "class" if key == "y" else EXTRA
            tables.graphs[key] = Column(objects(map(_listed, given)), "graph data", role)
            continue
        values = stacked([None if v is None else _rows(v) for v in given], counts[fitting[0]])
        column = Column(values, f"{fitting[0][:-1]} data", _role(key, values))
        getattr(tables, fitting[0])[key] = column
    if len(names) == 1 and None not in names:
        _restore_names(tables, json.loads(names.pop()))
    return tables


def _restore_names(tables: Tables, names: dict[str, Any]) -> None:
    """Split the tensors of `to_pyg` into named labels and attributes, unless they were changed."""
    for key, columns, kind in ("x", tables.nodes, "node"), ("edge_attr", tables.edges, "edge"):
        labels, attributes, atom_features = names[key]
        if key not in columns or columns[key].values.shape[1:] != (sum(map(len, names[key])),):
            continue
        one_hot, numbers = np.split(columns[key].values, [len(labels)], axis=1)
        if labels and not (np.isin(one_hot, (0, 1)).all() and (one_hot.sum(1) == 1).all()):
            continue
        where = columns.pop(key).where
        if labels:
            columns[key] = Column(objects(labels)[one_hot.argmax(1)], where, f"{kind}_label")
        for name, values in zip(attributes + atom_features, numbers.T, strict=True):
            columns[name] = Column(values, where, ATTRIBUTE if name in attributes else EXTRA)
    for columns in tables.nodes, tables.graphs:
        if "y" in columns and names["classes"]:
            codes = np.array(columns["y"].values.tolist())
            if codes.ndim == 1 and codes.dtype.kind == "i":
                columns["y"] = replace(columns["y"], values=_decoded(codes, names["classes"]))
    tables.graphs.pop("position", None)


def _labelled_pairs(graphs: Sequence[Any]) -> np.ndarray | None:
    """Read `edge_label_index` as `GraphDataset.given_pairs`.

    One graph's pairs are its test. Three graphs are the parts that `RandomLinkSplit` returns.
    """
    if len(graphs) not in (1, 3) or len({getattr(x, "num_nodes", None) for x in graphs}) > 1:
        return None
    blocks = []
    for part, graph in enumerate(graphs, start=4 - len(graphs)):
        keys = [key for key in _PAIR_LABELS if getattr(graph, f"{key}_index", None) is not None]
        if not keys:
            return None
        for key in keys:
            pairs, labels = _rows(getattr(graph, f"{key}_index")).T, getattr(graph, key, None)
            is_link = np.full(len(pairs), key != "neg_edge_label")
            if labels is not None:
                is_link = _rows(labels).ravel() > 0
            if pairs.shape != (len(is_link), 2):
                raise LabError(f"{key}_index needs the shape (2, pairs), and {key} a value a pair.")
            blocks.append(np.column_stack([pairs, is_link, np.full(len(pairs), part)]))
    given = np.concatenate(blocks).astype(np.int64)
    if len(graphs) == 1 and getattr(graphs[0], "edge_index", None) is not None:
        edges, links = np.sort(_rows(graphs[0].edge_index).T), np.sort(given[given[:, 2] == 1, :2])
        is_labelled = np.isin(edges @ [1 << 32, 1], links @ [1 << 32, 1])
        if not len(links) or 2 * is_labelled.sum() > len(edges):
            given[:, 3] = 0  # these are no test, which would leave little to train on
    return given


def add_graph_data(tables: Tables, extras: Sequence[Mapping[str, Any]], keys: Any) -> None:
    """Add what came with the graphs: in their tuples, or as the keys of their dict."""
    records = [{key: _listed(value) for key, value in extra.items()} for extra in extras]
    tables.graphs |= record_columns(records, "graph data")
    if keys is not None:
        tables.graph_ids, tables.keyed = usable_ids([str(key) for key in keys]), True


def _role(key: str, values: Any, floats: str = EXTRA) -> str:
    """Give a field its role. PyG's features are x, and DGL's are all floating-point fields."""
    if key in _USUAL_FEATURES:
        return FEATURES
    if key in ("y", "weight", "edge_weight", "pos", "label"):
        return {"y": INDICES, "pos": EXTRA}.get(key, "")
    return floats if values.dtype.kind == "f" else EXTRA


def _tables(name: str, sizes: list[int], edges: list[np.ndarray]) -> Tables:
    """Build tables from each graph's size, and its edges in its own node numbers."""
    checks.check_graphs(name, np.array(sizes, np.int64), range(len(sizes)))
    for position, (size, pairs) in enumerate(zip(sizes, edges, strict=True)):
        if pairs.size and (pairs.shape[1:] != (2,) or pairs.min() < 0 or pairs.max() >= size):
            raise LabError(
                f"Graph {position} has {checks.counted(size, 'node')}, so its edges need the "
                f"shape (2, edges) and node numbers from 0 to {size - 1}."
            )
    starts = np.cumsum(sizes) - sizes
    pairs = np.concatenate([e.reshape(-1, 2) + s for e, s in zip(edges, starts, strict=True)])
    return Tables(name, range(len(sizes)), owners(sizes), pairs.astype(np.int64), arrows=True)


def _entries(matrix: Any) -> tuple[np.ndarray, Any]:
    """List the edges and values of an adjacency matrix, of torch or of torch_sparse."""
    if hasattr(matrix, "coo"):
        row, column, x = matrix.coo()
        return np.column_stack([_rows(column), _rows(row)]), None if x is None else _rows(x)
    dense = "sparse" not in str(matrix.layout)
    entries = (matrix.to_sparse(2) if dense else matrix.to_sparse_coo()).coalesce()
    return _rows(entries.indices()).T[:, ::-1], _rows(entries.values())


def _fits(value: Any, rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return value is None or tuple(shape[:1]) == (rows,)


def _listed(value: Any) -> Any:
    if not hasattr(value, "shape"):
        return value
    values = np.ravel(value.tolist()).tolist()
    return values[0] if len(values) == 1 else values


def _rows(tensor: Any) -> Any:
    """Convert a tensor to an array with one or two axes, or to a sparse matrix."""
    if sparse.issparse(tensor):
        return sparse.csr_array(tensor)
    if "sparse" in str(getattr(tensor, "layout", "")) and tensor.dim() == 2:
        entries = tensor.to_sparse_coo().coalesce()
        return sparse.csr_array((_rows(entries.values()), _rows(entries.indices())), tensor.shape)
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu().to_dense()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        tensor = (tensor.float() if narrow else tensor).numpy()
    if not isinstance(tensor, np.ndarray) or tensor.dtype.kind not in "biuf":
        numbers = np.array(tensor, object).ravel()[:1]
        if not all(isinstance(value, int | float) for value in numbers):
            return objects(tensor)
        tensor = np.asarray(tensor)
    return tensor if tensor.ndim < 3 else tensor.reshape(len(tensor), np.prod(tensor.shape[1:]))
