"""A dataset as NetworkX or DGL graphs, in a form that reads back as the same dataset."""

from typing import Any

import numpy as np

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.readers.common import typed
from u2gnn_lab.data.readers.tensors import NAMES


def to_networkx(data: GraphDataset) -> list[Any]:
    """Nodes carry `label` and their attributes. A graph's `name` is its id, `label` its class."""
    import networkx as nx

    columns: dict[str, Any] = {}
    if data.attributes is not None:
        columns |= zip(data.attribute_names, data.attributes.T.tolist(), strict=True)
    if data.node_labels is not None:
        columns["label"] = [data.label_names[code] for code in data.node_labels]
    if data.positions is not None:
        columns["pos"] = list(map(tuple, data.positions.tolist()))
    if data.motif is not None:
        columns["motif"] = data.motif.tolist()

    graphs = []
    for position, graph_id in enumerate(data.graph_ids):
        graph = nx.Graph(name=str(graph_id))
        if data.y is not None:
            graph.graph["label"] = data.classes[data.y[position]]
        if data.groups is not None:
            graph.graph["group"] = int(data.groups[position])
        names = data.node_names(position)
        graph.add_nodes_from(
            (name, {key: values[node] for key, values in columns.items()})
            for node, name in enumerate(names, data.graph_ptr[position])
        )
        graph.add_edges_from((names[u], names[v]) for u, v in _edges(data, position).T if u < v)
        graphs.append(graph)
    return graphs


def to_dgl(data: GraphDataset) -> list[Any]:
    """Node labels are in `ndata["label"]`, and attributes in `ndata["attr"]`.

    Labels that are whole numbers keep their values; others become positions in `label_names`.
    """
    import torch

    dgl = import_dgl()
    values = typed(data.label_names)
    whole = values.dtype.kind == "i"
    columns = {"label": data.node_labels, "attr": data.attributes}
    if whole and data.node_labels is not None:
        columns["label"] = values[data.node_labels]

    graphs = []
    for position, graph_id in enumerate(data.graph_ids):
        start, stop = data.graph_ptr[position : position + 2].tolist()
        graph = dgl.graph(tuple(torch.tensor(_edges(data, position))), num_nodes=stop - start)
        for key, column in columns.items():
            if column is not None:
                graph.ndata[key] = torch.tensor(column[start:stop])
        names = {
            "id": graph_id,
            "class": None if data.y is None else data.classes[data.y[position]],
            "node_ids": data.node_names(position),
            "labels": () if whole else data.label_names,
            "attributes": data.attribute_names,
        }
        setattr(graph, NAMES, names)
        graphs.append(graph)
    return graphs


def _edges(data: GraphDataset, graph: int) -> np.ndarray:
    """One graph's edges in both directions, as (2, edges), with its nodes numbered from 0."""
    start, stop = data.graph_ptr[graph : graph + 2]
    sources = np.repeat(np.arange(stop - start), data.degrees[start:stop])
    return np.stack([sources, data.indices[data.indptr[start] : data.indptr[stop]] - start])
