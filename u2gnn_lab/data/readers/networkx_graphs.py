"""NetworkX graphs in memory. GraphML and node-link JSON files come through here too."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset, Name, numbered, plain
from u2gnn_lab.data.readers.common import DIRECTION_NOTE, build, ignored, noted, typed
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError

# Node keys that describe a drawing or a known answer, and so are never taken as attributes.
_FIELDS = {"pos": "positions", "motif": "motif"}


def read_networkx(graphs: Any, labels: Any, name: str, options: Options) -> GraphDataset:
    ids, graphs = _with_ids(graphs)
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    checks.check_graphs(name, sizes, ids)
    nodes = [
        (graph_id, plain(node), values)
        for graph_id, graph in zip(ids, graphs, strict=True)
        for node, values in graph.nodes(data=True)
    ]
    node_keys = list(dict.fromkeys(key for *_, values in nodes for key in values))
    graph_keys = list(dict.fromkeys(key for graph in graphs for key in graph.graph))
    options.check_mapped(name, node_keys + graph_keys)

    pairs: list[tuple[int, int]] = []
    edge_keys: dict[Any, Any] = {}
    for start, graph in zip((np.cumsum(sizes) - sizes).tolist(), graphs, strict=True):
        number = {node: position for position, node in enumerate(graph, start)}
        for u, v, values in graph.edges(data=True):
            pairs.append((number[u], number[v]))
            edge_keys |= values
    notes = [DIRECTION_NOTE] * any(graph.is_directed() for graph in graphs)
    notes += ignored("edge data", edge_keys)

    fields = _node_fields(nodes, node_keys, name, options, notes)
    if labels is None and (key := options.find("class", graph_keys)) is not None:
        labels = [graph.graph.get(key) for graph in graphs]
    elif isinstance(labels, Mapping):
        by_id = {str(graph_id): label for graph_id, label in labels.items()}
        labels = [by_id.get(str(graph_id)) for graph_id in ids]
    if (key := options.find("group", graph_keys)) is not None:
        groups = [str(graph.graph.get(key, ("alone", g))) for g, graph in enumerate(graphs)]
        fields["groups"] = pd.factorize(np.array(groups, object))[0]
    data = build(sizes, np.array(pairs, np.int64), labels, name=name, graph_ids=ids, **fields)
    return noted(data, notes)


def _with_ids(graphs: Any) -> tuple[list[Name], list[Any]]:
    """Ids are a dict's keys, or else the graphs' names if each has its own, or else positions."""
    import networkx as nx

    graphs = [graphs] if isinstance(graphs, nx.Graph) else graphs
    keys = [str(key) for key in graphs] if isinstance(graphs, Mapping) else None
    graphs = list(graphs if keys is None else graphs.values())
    for position, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a NetworkX graph.")
    names: list[Any] = keys or [str(graph.name) for graph in graphs]
    positions: list[Name] = list(range(len(graphs)))
    usable = all(names) and len(set(names)) == len(names) and names != list(map(str, positions))
    return names if usable else positions, graphs


def _node_fields(
    nodes: list[tuple[Name, Name, dict[Any, Any]]],
    keys: list[Any],
    name: str,
    options: Options,
    notes: list[str],
) -> dict[str, Any]:
    def column(key: Any) -> list[Any]:
        return [values.get(key) for *_, values in nodes]

    fields: dict[str, Any] = {"node_ids": np.array([node for _, node, _ in nodes], object)}
    if (label := options.find("node_label", keys)) is not None:
        values = pd.Series(column(label), dtype=object)
        fields["node_labels"] = values if values.isna().any() else typed([str(v) for v in values])
    rest = [key for key in keys if key != label]
    for key, field in _FIELDS.items():
        if key in rest and key not in (options.attributes or ()):
            rest.remove(key)
            vectors = [_vector(value) for value in column(key)]
            if {len(vector) for vector in vectors} == {2 if key == "pos" else 1}:
                fields[field] = np.array(vectors) if key == "pos" else np.ravel(vectors) != 0

    if options.attributes is None:
        chosen = [key for key in rest if any(len(_vector(value)) for value in column(key))]
        advice = "" if label else "To use one as the node label, map node_label to it."
        notes += ignored("node data", (key for key in rest if key not in chosen), advice)
    else:
        chosen = options.choose_attributes(name, rest)
    blocks = []
    for key in chosen:
        vectors = [_vector(value) for value in column(key)]
        width = max(1, *map(len, vectors))
        for (graph, node, values_of_node), vector in zip(nodes, vectors, strict=True):
            if len(vector) != width:
                found = repr(values_of_node[key])[:60] if key in values_of_node else "nothing"
                raise LabError(
                    f"Node {node!r} of graph {graph!r} has {found} for {key!r}, which needs "
                    f"{checks.counted(width, 'number')}. Correct it, or name the attributes to use."
                )
        blocks.append(np.array(vectors))
        fields["attribute_names"] = fields.get("attribute_names", ()) + numbered(str(key), width)
    if blocks:
        fields["attributes"] = np.hstack(blocks)
    return fields


def _vector(value: Any) -> np.ndarray:
    """A number or a sequence of numbers as a flat array; anything else as an empty one."""
    try:
        array = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
    except ValueError:  # ragged
        return np.empty(0)
    return array.astype(np.float32).ravel() if array.dtype.kind in "biuf" else np.empty(0)
