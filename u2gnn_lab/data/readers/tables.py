"""What every reader delivers: plain tables of graphs, nodes and edges, with no roles decided."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data.checks import Name, objects
from u2gnn_lab.data.columns import USUAL_NAMES
from u2gnn_lab.data.readers.column import ATTRIBUTE, KEY, Column
from u2gnn_lab.data.readers.options import Options, match

TABLES = ("graphs", "nodes", "edges")


@dataclass
class Tables:
    name: str
    graph_ids: Sequence[Name]
    owner: np.ndarray  # for each node, its graph's position; a graph's nodes need not be together
    pairs: np.ndarray  # (edges, 2) rows of the node table, as they were listed
    node_ids: np.ndarray | None = None
    graphs: dict[str, Column] = field(default_factory=dict)
    nodes: dict[str, Column] = field(default_factory=dict)
    edges: dict[str, Column] = field(default_factory=dict)
    arrows: Any = None  # whether the pairs have a direction, all or each; None if it is not said
    fields: dict[str, Any] = field(default_factory=dict)  # the dataset's, where nothing is in doubt
    notes: list[str] = field(default_factory=list)
    benchmark: bool = False  # whether it is in a format that the TU benchmarks come in
    keyed: bool = False  # whether the graphs came in a dict
    end_names: tuple[str, ...] = ()  # of the source and target columns, if an edge table had them
    sides: np.ndarray | None = None  # of each node, if the format declares two
    given_pairs: np.ndarray | None = None  # as in `GraphDataset`, if the format keeps them apart

    def rows(self, table: str) -> int:
        return len((self.graph_ids, self.owner, self.pairs)[TABLES.index(table)])

    def graph_of(self, table: str) -> np.ndarray:
        """Return the graph that each row of this table belongs to."""
        if table == "edges":
            return self.owner[self.pairs[:, 0]]
        return self.owner if table == "nodes" else np.arange(len(self.graph_ids))

    def place(self, table: str, row: int) -> str:
        graph = f"graph {self.graph_ids[self.graph_of(table)[row]]!r}"
        if table == "graphs":
            return graph
        if table == "nodes":
            return f"node {self._node(row)!r} of {graph}"
        return f"edge {tuple(map(self._node, self.pairs[row]))} of {graph}"

    def placed(self, table: str) -> dict[str, Column]:
        """Copy the table, so that every column can name its rows in a message."""
        columns, place = getattr(self, table).items(), partial(self.place, table)
        return {name: replace(column, place=column.place or place) for name, column in columns}

    def _node(self, row: int) -> Name:
        if self.node_ids is None:
            return int(np.count_nonzero(self.owner[:row] == self.owner[row]))
        return self.node_ids[row]

    def cut_short(self, file: str) -> list[str]:
        """Note if the last graphs have no edges: the only sign of a file cut between lines."""
        edgeless = np.bincount(self.graph_of("edges"), minlength=len(self.graph_ids)) == 0
        if edgeless.all():
            return [f"No graph has an edge: check that {file} is complete."]
        if not edgeless[-1] or not edgeless[edgeless.argmax() :].all():
            return []
        first = self.graph_ids[int(edgeless.argmax())]
        return [f"No graph from {first!r} on has an edge: check that {file} is complete."]


def owners(sizes: Any) -> np.ndarray:
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def record_columns(records: Sequence[Any], where: str) -> dict[str, Column]:
    """Make a column for each key of these dicts."""
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): Column(objects(r.get(key) for r in records), where) for key in keys}


def stacked(blocks: Sequence[Any], counts: Iterable[int], gap: Any = None) -> Any:
    """Stack blocks of rows as one column's values. A block that is None gives `count` gaps."""
    parts = [(block, count) for block, count in zip(blocks, counts, strict=True) if count]
    used = [block for block, _ in parts] or [next(b for b in blocks if b is not None)]
    if all(block is not None and block.shape[1:] == used[0].shape[1:] for block in used):
        if any(map(sparse.issparse, used)):
            return sparse.vstack(used, "csr")
        return np.concatenate(used)
    rows: list[Any] = []
    for block, count in parts:
        dense = block.toarray() if sparse.issparse(block) else block
        rows += [gap] * count if block is None else dense.tolist()
    return objects(rows)


def joined(name: str, parts: Sequence[Tables]) -> Tables:
    """Join the tables of several files."""
    graph_ids: list[Name] = []
    owner, pairs, nodes = [], [], 0
    for part in parts:
        owner.append(part.owner + len(graph_ids))
        pairs.append(part.pairs + nodes)
        graph_ids += part.graph_ids
        nodes += len(part.owner)
    node_ids = np.concatenate([part.node_ids for part in parts])
    whole = Tables(name, graph_ids, np.concatenate(owner), np.concatenate(pairs), node_ids)
    if any(part.arrows is not None for part in parts):
        arrows = [np.broadcast_to(x.arrows is not None and x.arrows, len(x.pairs)) for x in parts]
        whole.arrows = np.concatenate(arrows)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    whole.notes = notes if len(notes) < 6 else [*notes[:4], "Other files have like notes."]
    for table in TABLES:
        counts = [part.rows(table) for part in parts]
        for key in dict.fromkeys(key for part in parts for key in getattr(part, table)):
            columns = [getattr(part, table).get(key) for part in parts]
            first = next(filter(None, columns))
            blocks = [column and column.values for column in columns]
            values = stacked(blocks, counts, "" if first.decimal else None)
            if len(parts) > 1:
                first = replace(first, where=f"{table[:-1]} data", place=None)
                first = replace(first, decimal=min(c.decimal for c in columns if c))
            getattr(whole, table)[key] = replace(first, values=values)
    return whole


# The columns that have no role yet, and how one is found.

_ROLES = {
    "graphs": ("graph", "class", "group", "split", "smiles"),
    "nodes": ("node", "node_label", "split"),
    "edges": ("edge_label", "weight", "link", "split"),
}


class Unused:
    def __init__(self, tables: Tables, options: Options) -> None:
        self.tables, self.options = tables, options
        self.notes: list[str] = []
        self.filled = dict(options.filled)
        self.graphs, self.nodes, self.edges = map(tables.placed, TABLES)
        if tables.node_ids is not None:  # so that a region's name can be asked for as its label
            self.nodes.setdefault("node", Column(tables.node_ids, "node ids", KEY))
        options.check_mapped(tables.name, chain(self.graphs, self.nodes, self.edges))
        # The columns that were asked for as attributes, each with the names that mean it.
        self.asked: dict[str, dict[str, list[str]]] = {table: {} for table in TABLES}
        needed = options.needed_on_graphs, options.needed, options.needed_on_edges
        for table, names in zip(TABLES, needed, strict=True):
            for wanted in dict.fromkeys([*names, *(options.attributes or ())]):
                name = self.locate(table, wanted)
                if name and not (table == "graphs" and self.of_parts(wanted)):
                    self.asked[table].setdefault(name, []).append(wanted)

    def of_parts(self, wanted: str) -> bool:
        """Tell whether the nodes or edges have this column, which then hides the graphs'."""
        return bool(self.locate("nodes", wanted) or self.locate("edges", wanted))

    def of(self, table: str) -> dict[str, Column]:
        return getattr(self, table)

    def take(self, table: str, name: str) -> Column:
        return self.of(table).pop(name)

    def leave_out(self, table: str, name: str, reason: str) -> None:
        self.of(table).pop(name, None)
        self.notes.append(f"The {table}' {name!r} is left out: {reason}")

    def find(self, table: str, role: str, *also: str) -> str | None:
        """Find the column for a role: the mapped one, the format's, or one with a usual name."""
        if self.options.switched_off(role):
            return None
        columns = self.of(table)
        name = match(columns, self.options.columns.get(role))
        if name:
            return name
        names = [name for name in self.unclaimed(table) if not columns[name].gaps.all()]
        said = next((name for name in names if columns[name].role == role), None)
        return said or match(names, *USUAL_NAMES[role], *also)

    def unclaimed(self, table: str) -> list[str]:
        """List the columns to which neither the user nor the format has given a role."""
        columns = self.of(table)
        claims = [self.options.columns.get(role) for role in _ROLES[table]]
        claims += [*self.asked[table], *(self.options.targets or () if table == "graphs" else ())]
        claimed = {match(columns, name) for name in claims if name}
        free = [name for name, column in columns.items() if column.role not in (KEY, ATTRIBUTE)]
        return [name for name in free if name not in claimed]

    def locate(self, table: str, wanted: str) -> str | None:
        """Find the column of this name, or the vector of which a name such as x_3 is a part."""
        columns = self.of(table)
        name = match(columns, wanted)
        if name:
            return name
        vector, _, place = wanted.rpartition("_")
        name = match(columns, vector) if place.isdecimal() else None
        return name if name and columns[name].is_numeric else None
