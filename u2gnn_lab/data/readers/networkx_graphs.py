"""NetworkX graphs in memory. The files that NetworkX parses come through here too."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from u2gnn_lab.data import checks
from u2gnn_lab.data.edges import DIRECTION_NOTE
from u2gnn_lab.data.readers.column import KEY, MOTIF
from u2gnn_lab.data.readers.tables import Tables, owners, record_columns
from u2gnn_lab.data.values import Name, objects, plain
from u2gnn_lab.errors import LabError


def read_networkx(graphs: Any, name: str) -> Tables:
    keyed = isinstance(graphs, Mapping)
    ids, graphs = _with_ids(graphs)
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    checks.check_graphs(name, sizes, ids)
    pairs, edges = [], []
    for start, graph in zip((np.cumsum(sizes) - sizes).tolist(), graphs, strict=True):
        number = {node: position for position, node in enumerate(graph, start)}
        for u, v, values in graph.edges(data=True):
            pairs.append((number[u], number[v]))
            edges.append(values)
    nodes = [values for graph in graphs for _, values in graph.nodes(data=True)]
    tables = Tables(
        name,
        ids,
        owners(sizes),
        np.array(pairs, np.int64).reshape(-1, 2),
        objects(plain(node) for graph in graphs for node in graph),
        graphs=record_columns([graph.graph for graph in graphs], "graph data"),
        nodes=record_columns(nodes, "node data"),
        edges=record_columns(edges, "edge data"),
        keyed=keyed,
    )
    for key in tables.graphs.keys() & {"name", "node_default", "edge_default"}:
        tables.graphs[key] = replace(tables.graphs[key], role=KEY)
    if (motif := tables.nodes.get("motif")) and motif.is_numeric and motif.is_single:
        tables.nodes["motif"] = replace(motif, role=MOTIF)
    if (weight := tables.edges.get("weight")) and weight.gaps.any():
        tables.edges["weight"] = replace(weight, values=np.where(weight.gaps, 1, weight.values))
        tables.notes.append("An edge without a weight has the weight 1, as in NetworkX.")
    if any(graph.is_directed() for graph in graphs):
        tables.notes.append(DIRECTION_NOTE)
    return tables


def _with_ids(graphs: Any) -> tuple[list[Name], list[Any]]:
    """Ids are a dict's keys, or else the graphs' names if each has its own, or else positions."""
    import networkx as nx

    graphs = [graphs] if isinstance(graphs, nx.Graph) else graphs
    keys = [str(key) for key in graphs] if isinstance(graphs, Mapping) else None
    graphs = list(graphs if keys is None else graphs.values())
    for position, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a NetworkX graph.")
    return usable_ids(keys or [str(graph.name) for graph in graphs]), graphs


def usable_ids(names: list[Any]) -> list[Name]:
    """The names, if each graph has its own and they say more than positions do."""
    positions: list[Name] = list(range(len(names)))
    texts = [str(name) for name in names if name not in (None, "")]
    usable = len(set(texts)) == len(names) and texts != list(map(str, positions))
    return names if usable else positions
