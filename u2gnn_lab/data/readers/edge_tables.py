"""Graphs as tables: edges.csv, with nodes.csv and graphs.csv if there are any."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.class_table import read_class_table
from u2gnn_lab.data.readers.common import (
    blamed_on,
    build,
    cut_short_note,
    ignored,
    lookalikes,
    noted,
    simplified,
    typed,
    typed_classes,
)
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.table import Table, read_header, read_table
from u2gnn_lab.errors import LabError

# Each kind of table, with the words that give it away in a file name.
_KINDS = {"edges": ("edge",), "nodes": ("node", "vert"), "graphs": ("graph", "class", "label")}


def read_edge_tables(files: list[Path], name: str, options: Options) -> GraphDataset:
    paths = _sort_files(files, options)
    edges = read_table(paths["edges"])
    nodes = read_table(paths["nodes"]) if "nodes" in paths else None
    classes = read_class_table(paths["graphs"], options) if "graphs" in paths else None
    options.check_mapped(name, (column for path in paths.values() for column in read_header(path)))
    notes = ignored("files", (file.name for file in files if file not in paths.values()))

    # Both ends of every edge, in the order that they are written.
    end_columns = [edges.require("source", options), edges.require("target", options)]
    if end_columns[0] == end_columns[1]:
        raise LabError(f"source and target are both the column {end_columns[0]!r}. Map another.")
    edge_graphs, graph_column = _graph_of_rows(edges, end_columns, name, options)
    ends = np.column_stack([edges.text(column) for column in end_columns]).ravel()
    end_keys = pd.MultiIndex.from_arrays([np.repeat(edge_graphs, 2), ends])

    fields: dict[str, Any] = {}
    if nodes is None:
        options.choose_attributes(f"{name}, which has no node table", [])
        keys = end_keys.unique()
        # No node table is there to catch a second spelling of an id.
        notes += lookalikes("Graph ids", keys.levels[0]) + lookalikes("Node ids", keys.levels[1])
    else:
        keys, fields = _read_nodes(nodes, graph_column is None, name, options, notes)
    checks.check_limit(name, len(keys), checks.MAX_NODES, "nodes")
    if not len(keys):
        raise LabError(f"{(nodes or edges).path.name} has a header, but no rows under it.")
    numbers = keys.get_indexer(end_keys)
    for end in np.flatnonzero(numbers < 0)[:1]:
        graph, node = end_keys[end]
        message = f"graph {graph!r} has no node {node!r} in {paths['nodes'].name}. Add it there."
        raise edges.fault(end // 2, message)

    owner, ids = pd.factorize(keys.get_level_values(0))
    unused = [column for column in edges.columns if column not in (graph_column, *end_columns)]
    if classes is None:
        labels = _classes_on_edges(edges, unused, edge_graphs, ids, options, notes)
    else:
        owner = classes.positions(ids, (nodes or edges).path.name)[owner]
        ids, labels, fields["groups"] = classes.ids, classes.labels, classes.groups
        notes += classes.notes
    notes += ignored(f"columns of {edges.path.name}", unused, "Edge weights and labels are unused.")

    order = np.argsort(owner, kind="stable")
    fields["node_ids"] = keys.get_level_values(1).to_numpy(object)
    for field in fields.keys() & {"node_ids", "node_labels", "attributes"}:
        fields[field] = fields[field][order]
    pairs = np.argsort(order)[numbers].reshape(-1, 2)
    with blamed_on(paths.get("graphs", edges.path)):
        data = build(np.bincount(owner), pairs, labels, name=name, graph_ids=list(ids), **fields)
    return noted(data, notes + cut_short_note(data, edges.path))


def _sort_files(files: list[Path], options: Options) -> dict[str, Path]:
    """Which file is which table: by its name, or failing that by its columns."""
    if len(files) == 1:
        return {"edges": files[0]}
    candidates: dict[str, list[Path]] = {}
    for file in files:
        if kind := _kind(file, options):
            candidates.setdefault(kind, []).append(file)
    if "edges" not in candidates:
        names = checks.listed(file.name for file in files)
        raise LabError(f"None of {names} is an edge table. Call it edges.csv.")
    paths = {}
    for kind, found in candidates.items():
        best = [file for file in found if simplified(file.stem) == kind] or found
        if len(best) > 1:
            names = checks.listed(f"{file.parent.name}/{file.name}" for file in best)
            raise LabError(f"There is more than one table of {kind} ({names}). Keep one.")
        paths[kind] = best[0]
    return paths


def _kind(file: Path, options: Options) -> str | None:
    for kind, words in _KINDS.items():
        if any(word in file.stem.lower() for word in words):
            return kind
    header = read_header(file)
    roles = {"edges": "source", "nodes": "node", "graphs": "graph"}
    return next((kind for kind, role in roles.items() if options.find(role, header)), None)


def _graph_of_rows(
    table: Table, others: list[str], name: str, options: Options
) -> tuple[np.ndarray, str | None]:
    """Each row's graph id, and its column. A table with no room for one is a single graph."""
    spare = [column for column in table.columns if column not in others]
    if options.columns.get("graph", "unmapped") and spare:
        column = table.require("graph", options)
        return table.text(column), column
    return np.full(len(table.cells), name, object), None


def _read_nodes(
    nodes: Table, single: bool, name: str, options: Options, notes: list[str]
) -> tuple[pd.MultiIndex, dict[str, Any]]:
    """Each node's (graph, id), and the dataset fields that hold its label and attributes."""
    node = nodes.require("node", options)
    graph = options.find("graph", nodes.columns) if single else nodes.require("graph", options)
    if single and graph:
        raise LabError(f"{nodes.path.name} has a graph column, so the edge table needs one too.")
    graphs = nodes.text(graph) if graph else np.full(len(nodes.cells), name, object)
    keys = pd.MultiIndex.from_arrays([graphs, nodes.text(node)])
    for row in np.flatnonzero(keys.duplicated())[:1]:
        raise nodes.fault(row, f"node {keys[row][1]!r} of graph {keys[row][0]!r} is listed twice.")

    fields: dict[str, Any] = {}
    rest = [column for column in nodes.columns if column not in (graph, node)]
    if label := options.find("node_label", rest):
        rest.remove(label)
        if not nodes.is_blank(label):
            fields["node_labels"] = typed(nodes.text(label))
    if options.attributes is None:
        # A class repeated on every node would be the answer handed to the model.
        answer = options.find("class", [column for column in rest if simplified(column) != "y"])
        chosen = [column for column in rest if column != answer and nodes.is_numeric(column)]
        advice = "" if label else "To use one as the node label: --column node_label=NAME."
        unused = (column for column in rest if column not in chosen)
        notes += ignored(f"columns of {nodes.path.name}", unused, advice)
    else:
        chosen = options.choose_attributes(nodes.path.name, rest)
    if chosen:
        fields |= {"attributes": nodes.numbers(chosen), "attribute_names": tuple(chosen)}
    return keys, fields


def _classes_on_edges(
    edges: Table,
    unused: list[str],
    graphs: np.ndarray,
    ids: pd.Index,
    options: Options,
    notes: list[str],
) -> np.ndarray | None:
    """Classes repeated on each edge of a graph. A mere `label` that varies labels the edges."""
    column = options.find("class", unused)
    if column is None or edges.is_blank(column):
        return None
    per_graph = edges.cells[column].groupby(graphs, sort=False)
    differs = (per_graph.transform("first") != edges.cells[column]).to_numpy()
    if differs.any() and "class" not in options.columns and "label" in simplified(column)[:5]:
        return None
    edges.text(column)
    for row in np.flatnonzero(differs)[:1]:
        raise edges.fault(row, f"graph {graphs[row]!r} had another {column!r} in an earlier row.")
    labels = per_graph.first().reindex(ids)
    for graph in ids[labels.isna()][:1]:
        raise LabError(f"Graph {graph!r} has no edge to give its class. Use a graphs.csv.")
    unused.remove(column)
    notes.append(f"The column {column!r} of {edges.path.name} gives each graph's class.")
    return typed_classes(labels)
