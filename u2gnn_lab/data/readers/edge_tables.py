"""Graphs as a table of edges, with a table of nodes if there is one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.columns import ID_NAMES, USUAL_NAMES
from u2gnn_lab.data.edges import DIRECTION_NOTE
from u2gnn_lab.data.readers.column import KEY, NAME
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.sheet import EDGE_LISTS, Sheet
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.values import objects, plain
from u2gnn_lab.errors import LabError

_OF_EDGES = (*USUAL_NAMES["weight"], *USUAL_NAMES["edge_label"], "timeset", "value", "feat")


def read_edges(
    edges: Sheet, nodes: Sheet | None, name: str, options: Options, alone: bool = False
) -> Tables:
    """Without a graph column there is one graph, called `name`. `alone` says to expect that."""
    notes = [*edges.notes, *(nodes.notes if nodes else ())]
    if not edges.headed:
        edges, options = _named_columns(edges, options, notes)
    way = "If it has no header, add the row source,target. If it holds molecules, map the SMILES "
    source = edges.require("source", options, other_way=f"{way}with {advice.column('smiles')}.")
    target = edges.require("target", options)
    if source == target:
        raise LabError(f"source and target are both the column {source!r}. Map another.")
    node = nodes.require("node", options, "name") if nodes else ""
    graph = options.find("graph", [c for c in edges.header if c not in (source, target)])
    node_graph = options.find("graph", [c for c in nodes.header if c != node]) if nodes else None
    spare = [column for column in edges.header if column not in (source, target)]
    unclear = not (alone or nodes or all(_is_edge_data(edges, c, options) for c in spare))
    if not graph and not options.switched_off("graph") and (node_graph or unclear):
        way = f"If it is all one graph, say so with {advice.column('graph', None)}."
        edges.require("graph", options, other_way=way)
    if graph and nodes:
        node_graph = nodes.require("graph", options)

    # Each node is a pair of codes, for its graph and its id. An edge gives two, as it is written.
    listed = len(nodes.cells) if nodes else 0
    names = [np.column_stack([edges.filled(source), edges.filled(target)]).ravel()]
    name_codes, node_names = pd.factorize(
        np.concatenate([nodes.filled(node), *names] if nodes else names)
    )
    graph_codes, graph_ids = np.zeros(len(name_codes), np.int64), objects([name])
    if graph:
        cells = [nodes.filled(node_graph)] if nodes and node_graph else []
        codes, graph_ids = pd.factorize(np.concatenate([*cells, edges.filled(graph)]))
        graph_codes = np.concatenate([codes[:listed], codes[listed:].repeat(2)])
    rows, keys = pd.factorize(graph_codes * len(node_names) + name_codes)
    checks.check_limit(name, len(keys), checks.MAX_NODES, "nodes")
    if not len(keys) or (nodes and not listed):
        raise LabError(f"{(nodes or edges).name} has a header, but no rows under it.")

    def named(position: int) -> tuple[str, str]:
        return repr(graph_ids[graph_codes[position]]), repr(node_names[name_codes[position]])

    if nodes and (twice := rows[:listed] != np.arange(listed)).any():
        row = int(twice.argmax())
        way = (
            ""
            if graph
            else f" If there are several graphs, say which with {advice.column('graph')}."
        )
        raise nodes.fault(row, "node {1} of graph {0} is listed twice.".format(*named(row)) + way)
    if nodes and len(keys) > listed:
        end = int(np.argmax(rows >= listed))
        message = "graph {} has no node {} in {}. Add it there.".format(*named(end), nodes.name)
        raise edges.fault((end - listed) // 2, message)
    if not nodes:  # no node table is there to catch a second spelling of an id
        notes += checks.lookalikes("Graph ids", graph_ids) + checks.lookalikes(
            "Node ids", node_names
        )

    owner, codes = np.divmod(keys, len(node_names))
    node_ids = node_names if edges.decimal else objects(map(plain, node_names))
    tables = Tables(name, list(graph_ids), owner, rows[listed:].reshape(-1, 2), node_ids[codes])
    tables.edges = edges.columns(graph, source, target)
    tables.nodes = nodes.columns(node_graph, node) if nodes else {}
    tables.notes = notes
    _as_gephi_means_it(tables)
    return tables


def _as_gephi_means_it(tables: Tables) -> None:
    """Its Label is a node's name, and its Type says whether an edge has a direction."""
    if "Id" in tables.nodes and "Label" in tables.nodes:
        tables.nodes["Label"] = replace(tables.nodes["Label"], role=NAME)
    if name := match(tables.edges, "type"):
        kinds = {str(kind).lower() for kind in pd.unique(tables.edges[name].values)}
        if kinds <= {"directed", "undirected"}:
            tables.edges[name] = replace(tables.edges[name], role=KEY)
            if "directed" in kinds:
                tables.notes.append(DIRECTION_NOTE)


def _is_edge_data(edges: Sheet, name: str, options: Options) -> bool:
    """Whether a column cannot be the graphs' ids under a name that we do not know."""
    if match([name], *_OF_EDGES, *options.mapped, *(options.attributes or ())):
        return True
    cells = edges.cells[name]
    return (bool(match([name], *ID_NAMES)) and cells.is_unique) or _has_fractions(cells)


def _has_fractions(cells: pd.Series) -> bool:
    return bool(cells[:1000].astype(str).str.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?").any())


def _named_columns(edges: Sheet, options: Options, notes: list[str]) -> tuple[Sheet, Options]:
    """With no header, the first two free columns are the ends, and a third may be the weight."""
    free = [name for name in edges.header if not match([name], *options.mapped)]
    ends = [
        end for end in ("source", "target") if not match(edges.header, options.columns.get(end))
    ]
    roles = dict(zip(ends, free, strict=False))
    if len(edges.header) == 3 == len(free):
        numeric = [edges.column(name).is_numeric for name in free]
        clear = numeric == [False, False, True] or _has_fractions(edges.cells[free[2]])
        if clear or (numeric[2] and edges.name.lower().removesuffix(".gz").endswith(EDGE_LISTS)):
            roles["weight"] = free[2]
    if len(free) > len(roles) and len(free) == len(edges.header):
        raise LabError(
            f"{edges.name} has no header row, and its {len(edges.cells):,} rows of {len(free):,} "
            "cells are not a square matrix, so its columns are unclear. Add a header such as "
            "graph,source,target,weight. Or name the weights with "
            f"{advice.column('weight', free[2])}, or the graphs with "
            f"{advice.column('graph', free[0])}."
        )
    notes.append(f"There is no header row, so the columns are read as {checks.listed(roles)}.")
    cells = edges.cells.rename(columns={name: role for role, name in roles.items()})
    columns = {"graph": None, **options.columns}
    return replace(edges, cells=cells), replace(options, columns=columns)
