"""A dataset as NetworkX, DGL or PyG graphs, in a form that reads back as the same dataset."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.readers.column import typed
from u2gnn_lab.data.readers.tensors import NAMES
from u2gnn_lab.data.targets import known
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

_MASKS = {"train_mask": 1, "val_mask": 2, "test_mask": 3}


def to_networkx(data: GraphDataset) -> list[Any]:
    """Give nodes and edges their `label` and attributes, and each graph its id as `name`.

    A graph's one target is its `label`. Several targets, and those of nodes, keep their names.
    """
    import networkx as nx

    on_nodes = _columns(_attributes(data), data.attribute_names + data.sparse_attribute_names)
    on_edges = _columns(*_edge_attributes(data))
    targets = _targets(data, "nodes")
    if data.node_labels is not None:
        key = "node_label" if "label" in targets else "label"
        on_nodes[key] = [data.label_names[code] for code in data.node_labels]
    if data.edge_labels is not None:
        on_edges["label"] = [data.edge_label_names[code] for code in data.edge_labels]
    if data.motif is not None:
        on_nodes["motif"] = data.motif.tolist()
    if data.sides is not None:
        on_nodes["bipartite"] = [side if side >= 0 else None for side in data.sides.tolist()]
    on_nodes |= targets

    graphs = []
    for position, values in enumerate(_graph_data(data)):
        graph = (nx.DiGraph if data.directed else nx.Graph)(name=str(data.graph_ids[position]))
        graph.graph |= values
        names, start = data.node_names(position), data.graph_ptr[position]
        graph.add_nodes_from((name, _row(on_nodes, node)) for node, name in enumerate(names, start))
        xy = data.drawing_positions(position)
        if xy is not None:
            places = dict(zip(names, map(tuple, xy.tolist()), strict=True))
            nx.set_node_attributes(graph, places, "pos")
        for entry, u, v in zip(*_edges(data, position).tolist(), strict=True):
            if data.directed or u < v:
                graph.add_edges_from([(names[u], names[v], _row(on_edges, entry))])
        graphs.append(graph)
    return graphs


def to_dgl(data: GraphDataset) -> list[Any]:
    """Put labels in `ndata["label"]` and `edata["label"]`, and attributes in their `"attr"`.

    Labels that are whole numbers keep their values; others become positions among their names.
    Targets of nodes are in `ndata["y"]`, as in `data.y`, beside the masks of their splits.
    """
    import torch

    dgl = import_dgl()
    node_labels, node_words = _labels(data.node_labels, data.label_names)
    edge_labels, edge_words = _labels(data.edge_labels, data.edge_label_names)
    on_nodes = {"label": node_labels, "attr": _attributes(data)}
    edge_attributes, edge_names = _edge_attributes(data)
    on_edges = {"label": edge_labels, "attr": edge_attributes}
    on_nodes |= _node_fields(data)
    attribute_names = data.attribute_names + data.sparse_attribute_names
    words = {
        "nodes": {"label": node_words, "attr": attribute_names, "y": data.classes},
        "edges": {"label": edge_words, "attr": edge_names},
    }

    def tensors(columns: dict[str, Any], rows: Any) -> dict[str, Any]:
        return {key: torch.tensor(x[rows]) for key, x in columns.items() if x is not None}

    graphs = []
    for position, values in enumerate(_graph_data(data)):
        start, stop = data.graph_ptr[position : position + 2].tolist()
        entries, *ends = _edges(data, position)
        graph = dgl.graph(tuple(map(torch.tensor, ends)), num_nodes=stop - start)
        graph.ndata.update(tensors(on_nodes, slice(start, stop)))
        graph.edata.update(tensors(on_edges, entries))
        ids = {"id": data.graph_ids[position], "node_ids": data.node_names(position)}
        setattr(graph, NAMES, ids | words | {"graph": values})
        graphs.append(graph)
    return graphs


def to_pyg(data: GraphDataset) -> list[Any]:
    """Put one-hot labels, then attributes, in `x` and `edge_attr`. `x` ends in any atom features.

    `y` is as in `data.y`, but several targets are floats with NaN for a gap. `position` is the
    graph's place in `data`. Nodes with neither labels nor attributes get a column of ones.
    """
    import torch

    try:
        from torch_geometric.data import Data
    except ImportError as error:
        raise LabError("This needs PyTorch Geometric: pip install torch_geometric.") from error
    if data.level == "links":
        raise LabError("This graph holds its test edges. For a split of them, use parts.Batches.")

    edge_attributes, edge_names = _edge_attributes(data)
    x = _features(data.node_labels, data.label_names, _attributes(data), data.atom_features)
    on_nodes = {"x": np.ones((data.num_nodes, 1), np.float32) if x is None else x}
    on_nodes |= _node_fields(data)
    edge_attr = _features(data.edge_labels, data.edge_label_names, edge_attributes)
    attribute_names = data.attribute_names + data.sparse_attribute_names
    names = {  # of the columns, so that the graphs read back as they were
        "x": [data.label_names, attribute_names, data.atom_feature_names],
        "edge_attr": [data.edge_label_names, edge_names, ()],
        "classes": data.classes,
    }
    graphs = []
    for position in range(len(data)):
        nodes, edges = slice(*data.graph_ptr[position : position + 2]), _edges(data, position)
        arrays = {key: values[nodes] for key, values in on_nodes.items()}
        arrays |= {"edge_index": edges[1:].astype(np.int64), "position": np.array([position])}
        if edge_attr is not None:
            arrays["edge_attr"] = edge_attr[edges[0]]
        if data.y is not None and data.level == "graphs":
            arrays["y"] = data.y[position : position + 1]
        graph = Data(**{key: torch.tensor(values) for key, values in arrays.items()})
        if data.y is not None and (data.y.ndim > 1 or not data.classes):
            graph.y = graph.y.float().where(torch.tensor(known(arrays["y"])), torch.nan)
        if data.smiles:
            graph.smiles = data.smiles[position]
        graph[NAMES] = json.dumps(names)
        graphs.append(graph)
    return graphs


def _features(labels: np.ndarray | None, names: tuple[str, ...], *numbers: Any) -> Any:
    """Set one-hot labels beside the numbers. Return None if there are neither."""
    parts = [] if labels is None else [np.eye(len(names))[labels]]
    parts += [part for part in numbers if part is not None]
    return np.hstack(parts, dtype=np.float32) if parts else None


def _node_fields(data: GraphDataset) -> dict[str, Any]:
    """Collect the nodes' targets, their sides and the masks of their splits, where they exist."""
    fields: dict[str, Any] = {"y": data.y} if data.level == "nodes" and data.y is not None else {}
    if data.level == "nodes" and data.own_splits is not None:
        fields |= {key: code == data.own_splits.T for key, code in _MASKS.items()}
    return fields if data.sides is None else fields | {"bipartite": data.sides}


def _labels(codes: np.ndarray | None, names: tuple[str, ...]) -> tuple[Any, tuple[str, ...]]:
    values = typed(names)
    return (values[codes], ()) if codes is not None and values.dtype.kind == "i" else (codes, names)


def _attributes(data: GraphDataset) -> np.ndarray | None:
    if data.sparse_attributes is None:
        return data.attributes
    dense = data.sparse_attributes.toarray()
    return dense if data.attributes is None else np.hstack([data.attributes, dense])


def _edge_attributes(data: GraphDataset) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Return them without direction, which the converted graphs hold themselves."""
    names = data.edge_attribute_names[: -2 if data.directed else None]
    return cast(np.ndarray, data.edge_attributes)[:, : len(names)] if names else None, names


def _columns(values: np.ndarray | None, names: tuple[str, ...]) -> dict[str, list[Any]]:
    return {} if values is None else dict(zip(names, values.T.tolist(), strict=True))


def _targets(data: GraphDataset, level: str) -> dict[str, list[Any]]:
    if data.y is None or data.level != level:
        return {}
    values = np.where(known(data.y), cast(np.ndarray, data.labels), np.array(None))
    lone = level == "graphs" and data.y.ndim == 1
    return _columns(values.reshape(len(values), -1), ("label",) if lone else data.target_names)


def _graph_data(data: GraphDataset) -> list[dict[str, Any]]:
    columns = _targets(data, "graphs")
    if data.groups is not None:
        columns["group"] = data.groups.tolist()
    return [_row(columns, graph) for graph in range(len(data))]


def _row(columns: dict[str, list[Any]], row: int) -> dict[str, Any]:
    return {key: values[row] for key, values in columns.items() if values[row] is not None}


def _edges(data: GraphDataset, graph: int) -> np.ndarray:
    """List a graph's outgoing edges: each one's position in `indices`, source and target."""
    start, stop = data.graph_ptr[graph : graph + 2]
    entries = np.arange(data.indptr[start], data.indptr[stop])
    sources = np.repeat(np.arange(stop - start), data.degrees[start:stop])
    edges = np.stack([entries, sources, data.indices[entries] - start])
    if data.directed and data.edge_attributes is not None:
        is_outgoing = data.edge_attributes[entries, -2] > 0  # the last two columns give direction
        return edges[:, is_outgoing]
    return edges
