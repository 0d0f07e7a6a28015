"""Graphs that hold tensors: DGL graphs, DGL's .bin files, and PyG `Data` (without PyG)."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset, numbered
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.readers.common import DIRECTION_NOTE, blamed_on, build, ignored, noted, typed
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError

# Tensors cannot hold text, so `to_dgl` leaves ids and names on each graph, under this attribute.
NAMES = "u2gnn_names"
_DGL_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")


def is_dgl_file(file: Path) -> bool:
    return file.suffix.lower() in (".bin", ".dgl")


def read_dgl_file(path: Path, options: Options) -> GraphDataset:
    _check_whole(path)
    dgl = import_dgl()
    try:
        graphs, tensors = dgl.load_graphs(str(path))
    except dgl.DGLError as error:
        raise LabError(f"{path.name} is damaged. Save it again.") from error
    options.check_mapped(path.name, tensors)
    key = options.find("class", tensors, *(tensors if len(tensors) == 1 else ()))
    with blamed_on(path):
        data = read_dgl(graphs, tensors.get(key), path.stem)
    return noted(data, ignored("graph data", tensors.keys() - {key}))


def _check_whole(path: Path) -> None:
    """DGL reads past the end of a cut file, and then crashes or returns garbage.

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


def read_dgl(graphs: Any, labels: Any, name: str, label_names: Sequence[str] = ()) -> GraphDataset:
    dgl = import_dgl()
    if isinstance(graphs, dgl.DGLGraph):
        graphs = dgl.unbatch(graphs) if graphs.batch_size > 1 else [graphs]
    graphs = list(graphs)
    if graphs and all(isinstance(item, tuple) for item in graphs):
        labels = [item[1] for item in graphs] if labels is None else labels
        graphs = [item[0] for item in graphs]
    for position, graph in enumerate(graphs):
        if not isinstance(graph, dgl.DGLGraph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a DGL graph.")
        if not graph.is_homogeneous:
            raise LabError(f"Graph {position} has several types: use dgl.to_homogeneous on it.")

    sizes = [graph.num_nodes() for graph in graphs]
    checks.check_graphs(name, np.array(sizes, np.int64), range(len(sizes)))
    keys = _public(graph.ndata for graph in graphs)
    label = Options().find("node_label", keys)
    values = {key: _stacked([graph.ndata.get(key) for graph in graphs], sizes, key) for key in keys}
    floats = {k: v for k, v in values.items() if k != label and v.dtype.kind == "f"}
    fields = _node_fields(values.get(label), floats)

    names = [getattr(graph, NAMES, {}) for graph in graphs]
    if [len(kept.get("node_ids", ())) for kept in names] == sizes:  # straight from `to_dgl`
        fields["node_ids"] = np.array([node for kept in names for node in kept["node_ids"]], object)
        if len({kept["id"] for kept in names}) == len(names):
            fields["graph_ids"] = [kept["id"] for kept in names]
        if list(floats) == ["attr"] and floats["attr"].shape[1] == len(names[0]["attributes"]):
            fields |= {"attributes": floats["attr"], "attribute_names": names[0]["attributes"]}
            fields["node_labels"] = fields["node_labels"] if label else None
        if labels is None and all(kept["class"] is not None for kept in names):
            labels = [kept["class"] for kept in names]
        if label and not len(label_names):
            parts = np.split(fields["node_labels"], np.cumsum(sizes)[:-1])
            texts = [_named(p, kept["labels"]) for p, kept in zip(parts, names, strict=True)]
            fields["node_labels"] = typed(np.concatenate(texts).astype(str))

    edges = [np.column_stack([_array(end) for end in graph.edges()]) for graph in graphs]
    data = _assemble(sizes, edges, labels, name, label_names, fields)
    notes = ignored("node data", (key for key in keys if key != label and key not in floats))
    return noted(data, notes + ignored("edge data", _public(graph.edata for graph in graphs)))


def read_pyg(graphs: Any, labels: Any, name: str, label_names: Sequence[str] = ()) -> GraphDataset:
    if hasattr(graphs, "to_data_list"):
        graphs = graphs.to_data_list()
    graphs = [graphs] if is_pyg(graphs) else list(graphs)
    for position, graph in enumerate(graphs):
        if not is_pyg(graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a PyG Data object.")

    def each(key: str) -> list[Any]:
        return [getattr(graph, key, None) for graph in graphs]

    def present(key: str) -> bool:
        return any(value is not None for value in each(key))

    counts = zip(each("num_nodes"), each("x"), strict=True)
    sizes = [int(count or (0 if x is None else len(x))) for count, x in counts]
    checks.check_graphs(name, np.array(sizes, np.int64), range(len(sizes)))
    fields = {}
    if present("x"):
        x = _stacked(each("x"), sizes, "x")
        whole = x.dtype.kind in "iu" and x.shape[1] == 1
        fields = _node_fields(x, {}) if whole else _node_fields(None, {"x": x})
    if labels is None and present("y"):
        targets = [np.empty(0) if y is None else _array(y).ravel() for y in each("y")]
        for position, target in enumerate(targets):
            if len(target) != 1:
                raise LabError(f"Graph {position} has {len(target)} values in y; a class is one.")
        labels = np.concatenate(targets)
    edges = [_array(np.empty((2, 0), int) if e is None else e).T for e in each("edge_index")]
    data = _assemble(sizes, edges, labels, name, label_names, fields)
    return noted(data, ignored("edge data", filter(present, ("edge_attr", "edge_weight"))))


def is_pyg(graph: Any) -> bool:
    """A PyG dataset also answers to `edge_index`, but only a dataset has `indices`."""
    return hasattr(graph, "edge_index") and not hasattr(type(graph), "indices")


def _assemble(
    sizes: list[int],
    edges: list[np.ndarray],
    labels: Any,
    name: str,
    label_names: Sequence[str],
    fields: dict[str, Any],
) -> GraphDataset:
    """`edges` holds each graph's pairs, in its own node numbers."""
    for position, (size, pairs) in enumerate(zip(sizes, edges, strict=True)):
        if pairs.size and (pairs.shape[1:] != (2,) or pairs.min() < 0 or pairs.max() >= size):
            raise LabError(
                f"Graph {position} has {checks.counted(size, 'node')}, so its edges need the "
                f"shape (2, edges) and node numbers from 0 to {size - 1}."
            )
    starts = np.cumsum(sizes) - sizes
    pairs = np.concatenate([e.reshape(-1, 2) + s for e, s in zip(edges, starts, strict=True)])
    if fields.get("node_labels") is not None:
        fields["node_labels"] = _named(fields["node_labels"], label_names)
    labels = _array(labels) if hasattr(labels, "detach") else labels
    data = build(sizes, pairs.astype(np.int64), labels, name=name, **fields)
    one_way = np.count_nonzero(pairs[:, 0] != pairs[:, 1]) < len(data.indices)
    return noted(data, [DIRECTION_NOTE] * bool(one_way))


def _node_fields(labels: np.ndarray | None, floats: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Labels and attributes. One-hot rows with nothing beside them are labels too."""
    if labels is None and len(floats) == 1 and _is_one_hot(only := next(iter(floats.values()))):
        return {"node_labels": only.argmax(1)}
    fields: dict[str, Any] = {}
    if labels is not None:
        if labels.shape[1] > 1 and not _is_one_hot(labels):
            raise LabError("Node labels must be one whole number, or one one-hot row, a node.")
        fields["node_labels"] = labels.argmax(1) if labels.shape[1] > 1 else labels[:, 0]
    if floats:
        fields["attributes"] = np.hstack(list(floats.values()))
        names = (numbered(key, values.shape[1]) for key, values in floats.items())
        fields["attribute_names"] = sum(names, ())
    return fields


def _is_one_hot(rows: np.ndarray) -> bool:
    return bool(rows.shape[1] > 1 and np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all())


def _named(codes: np.ndarray, names: Sequence[str]) -> np.ndarray:
    if not len(names):
        return codes
    if not np.isin(codes, range(len(names))).all():
        raise LabError(f"With {len(names)} label names, labels must be 0 to {len(names) - 1}.")
    return np.array(names, object)[codes.astype(np.int64)]


def _stacked(tensors: list[Any], sizes: list[int], key: str) -> np.ndarray:
    """One field of every graph, as (nodes, width)."""
    blocks: list[np.ndarray] = []
    for position, (tensor, size) in enumerate(zip(tensors, sizes, strict=True)):
        if tensor is None or len(tensor) != size:
            raise LabError(f"Graph {position} needs a row of {key!r} for each of its {size} nodes.")
        blocks.append(_array(tensor).reshape(size, -1))
        if blocks[-1].shape[1] != blocks[0].shape[1]:
            raise LabError(f"{key!r} has another width in graph {position} than in graph 0.")
    return np.concatenate(blocks)


def _public(frames: Any) -> list[str]:
    """The keys of DGL's node or edge data, apart from its own."""
    return sorted({key for frame in frames for key in frame if not key.startswith("_")})


def _array(tensor: Any) -> np.ndarray:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu().to_dense()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
