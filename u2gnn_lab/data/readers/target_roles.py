"""Which columns are to be predicted."""

from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.columns import ID_NAMES, USUAL_NAMES
from u2gnn_lab.data.readers.column import NAME, Column
from u2gnn_lab.data.readers.masks import own_splits, take_masks
from u2gnn_lab.data.readers.options import match
from u2gnn_lab.data.readers.unused import Unused
from u2gnn_lab.data.targets import FEW_CLASSES, given_targets, known, target_fields
from u2gnn_lab.data.values import numbered, simplified
from u2gnn_lab.errors import LabError

FOLDER = "class folder"
_OTHER_ROLES = {
    simplified(name)
    for name in (*chain(*USUAL_NAMES.values()), *ID_NAMES, "split", "fold", "file", "scaffold")
}
# The names that mean a class even on a node or an edge.
_ANSWERS = [name for name in USUAL_NAMES["class"] if name not in ("y", *USUAL_NAMES["node_label"])]

Chosen = tuple[str, dict[str, np.ndarray]]  # the level, and each target's values


def choose_targets(unused: Unused, labels: Any) -> dict[str, Any]:
    tables, options = unused.tables, unused.options
    masks = take_masks(unused)
    fields: dict[str, Any] = {"level": "graphs", "y": None}
    if labels is not None:
        sizes = tables.graph_ids, len(tables.owner), tables.node_ids
        fields = given_targets(labels, *sizes, keyed=tables.keyed)
        if name := unused.find("graphs", "class"):
            unused.take("graphs", name)
    elif options.targets != () and (options.targets or not options.switched_off("class")):
        try:
            chosen = _named(unused) or _obvious(unused, masks is not None)
            if chosen:
                values = np.column_stack(list(chosen[1].values()))
                fields = target_fields(values, list(chosen[1])) | {"level": chosen[0]}
        except LabError as error:
            if not options.new or "targets" not in options.inherited:
                raise
            unused.notes.append(f"The targets are left out. {error}")
    if masks is not None and fields["level"] == "nodes" and fields["y"] is not None:
        labelled = known(fields["y"]).reshape(len(tables.owner), -1).any(1)
        fields |= own_splits(unused, masks, labelled)
    elif masks is not None and not options.new:
        unused.notes.append("The nodes' split is unused, since the nodes have no target.")
    if fields["y"] is not None and not options.new:
        unused.notes += _remarks(fields)
        _drop_copies(unused, fields)
    return fields


def _named(unused: Unused) -> Chosen | None:
    """The targets that the user named, as `targets` or as the column of the class."""
    options, levels = unused.options, {}
    found: dict[str, np.ndarray] = {}
    for wanted in options.targets or filter(None, [options.columns.get("class")]):
        order = ("graphs", "nodes", "edges") if options.targets else ("graphs", "edges", "nodes")
        places = [(table, wanted.removeprefix(f"{table}.")) for table in order]  # nodes.label
        hits = [(table, *at) for table, name in places if (at := unused.locate(table, name))]
        if not hits and "targets" in options.inherited:
            return None
        if not hits:
            names = listed(chain(*(unused.unclaimed(table) for table in order)), 20) or "none"
            raise LabError(f"{unused.tables.name} has no target {wanted!r}. Choose from: {names}.")
        table, name, place = hits[0]
        column, level = unused.of(table)[name], table
        if table == "edges" or (table == "nodes" and not options.targets):
            spread = _per_graph(unused, table, name, insist=table == "edges")
            column, level = spread or column, "graphs" if spread else "nodes"
        values = _columns(name, column)
        if place is not None and f"{name}_{place}" not in values:
            raise LabError(f"There is no target {wanted!r}. Choose from: {listed(values)}.")
        found |= values if place is None else {f"{name}_{place}": values[f"{name}_{place}"]}
        levels[table, name] = level
    for table, name in levels:
        unused.take(table, name)
    if len(set(levels.values())) > 1:
        raise LabError("Some of these targets are for graphs, and some for nodes. Choose one kind.")
    return (level, found) if found else None


def _obvious(unused: Unused, has_masks: bool) -> Chosen | None:
    """A usual name, a lone column, a class on every edge or node, or the label of masked nodes."""
    name = unused.find("graphs", "class", "target", "activity")
    if not name and (name := _lone(unused) or match(unused.graphs, FOLDER)):
        source = "The folder names give" if name == FOLDER else f"The column {name!r} gives"
        way = advice.column("class", None)
        unused.notes.append(f"{source} each graph's target. Go without it with {way}.")
    if name:
        return "graphs", _columns(name, unused.take("graphs", name))

    if (name := unused.find("edges", "class")) and unused.edges[name].decimal:
        # A mere `label` labels the edges, unless it tells graphs apart and nothing else claims to.
        named = match([name], *_ANSWERS) is not None
        column = _per_graph(unused, "edges", name, insist=named)
        claimed = (
            unused.options.find("class", unused.graphs) or "edge_label" in unused.options.mapped
        )
        if column and (named or (len(set(column.values[~column.gaps])) > 1 and not claimed)):
            return "graphs", _from_rows(unused, "edges", name, column)
    said = [name for name, column in unused.nodes.items() if column.role == "class"]
    if name := unused.find("nodes", "class") if has_masks else match(said, *said):
        return "nodes", _columns(name, unused.take("nodes", name))
    name = match(unused.unclaimed("nodes"), *_ANSWERS)
    if name and (column := _per_graph(unused, "nodes", name)):
        return "graphs", _from_rows(unused, "nodes", name, column)
    return None


def _from_rows(unused: Unused, table: str, name: str, column: Column) -> dict[str, np.ndarray]:
    unused.take(table, name)
    unused.notes.append(f"The column {name!r} of the {table} gives each graph's class.")
    return _columns(name, column)


def _columns(name: str, column: Column) -> dict[str, np.ndarray]:
    values = column.targets(name)
    return dict(zip(numbered(name, values.shape[1]), values.T, strict=True))


def _lone(unused: Unused) -> str | None:
    """The only column of the graphs that has no role, if its values could be a target."""
    names = [name for name in _possible(unused, "graphs") if simplified(name) not in _OTHER_ROLES]
    names = [name for name in names if name != FOLDER]
    if len(names) != 1 or (unused.options.new and unused.options.targets):
        return None
    column = unused.graphs[names[0]]
    distinct = len(set(map(str, column.values[~column.gaps])))
    mere_names = not column.is_numeric and distinct > max(FEW_CLASSES, 0.8 * len(column.gaps))
    return names[0] if distinct > 1 and column.is_single and not mere_names else None


def _possible(unused: Unused, table: str) -> list[str]:
    columns = unused.of(table)
    names = [name for name in unused.unclaimed(table) if not match([name], *ID_NAMES)]
    names = [name for name in names if columns[name].role != NAME and not columns[name].gaps.all()]
    return [name for name in names if columns[name].is_single or table == "graphs"]


def candidates(unused: Unused) -> tuple[str, ...]:
    """The columns that could be the target, where none is and the user has not declined one."""
    options = unused.options
    if options.new or options.switched_off("class") or options.targets == ():
        return ()
    names, on_nodes = _possible(unused, "graphs"), _possible(unused, "nodes")
    if len(unused.tables.graph_ids) > 1:
        on_nodes = [name for name in on_nodes if match([name], *_ANSWERS)]
    names += [f"nodes.{name}" if name in unused.graphs else name for name in on_nodes]
    if names:
        unused.notes.append(
            f"No column is the obvious target. Choose from {listed(names, 20)} "
            f"with {advice.targets()}."
        )
    return tuple(names)


def _per_graph(unused: Unused, table: str, name: str, insist: bool = False) -> Column | None:
    """A column of nodes or edges as one of graphs, if it has one value in each graph."""
    column, graph = unused.of(table)[name], unused.tables.graph_of(table)
    rows = np.flatnonzero(~column.gaps)
    first = np.full(len(unused.tables.graph_ids), -1)
    first[graph[rows][::-1]] = rows[::-1]
    if not column.is_single:
        return None
    values = np.array(list(map(str, column.values)))
    differs = rows[values[rows] != values[first[graph[rows]]]]
    if len(differs) and insist:
        raise column.fault(
            differs[0],
            f"graph {unused.tables.graph_ids[graph[differs[0]]]!r} had another {name!r} in an "
            f"earlier row. Correct it, or go without classes with {advice.column('class', None)}.",
        )
    return None if len(differs) else column.take(first)


def _remarks(fields: dict[str, Any]) -> list[str]:
    y, classes, notes = fields["y"], fields["classes"], []
    if gaps := np.count_nonzero(~known(y)):
        unit = fields["level"][:-1] if y.ndim == 1 else "value"
        notes.append(f"The target is missing for {gaps:,} of {counted(y.size, unit)}.")
    numbers = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce")
    spoilt = numbers.isna().any() and (numbers % 1 > 0).any()  # measurements, and a stray cell
    if (len(classes) > FEW_CLASSES or spoilt) and numbers.notna().mean() >= 0.5:
        words = [repr(classes[position]) for position in np.flatnonzero(numbers.isna())]
        cause = f"Not numbers: {listed(words, 3)}." if words else "Its values are whole numbers."
        way = "Correct or blank those" if words else "Train with the task regression"
        notes.append(
            f"The target is read as {len(classes):,} classes. {cause} {way} to predict numbers."
        )
    return notes


def _drop_copies(unused: Unused, fields: dict[str, Any]) -> None:
    """Leave out the columns of nodes and edges that repeat a target, or are named as one."""
    y, classes, tables = fields["y"], fields["classes"], unused.tables
    values = np.array([*classes, None], object)[y] if classes else y
    values, filled = values.reshape(len(y), -1), known(y).reshape(len(y), -1)
    for table in ("nodes", "edges") if fields["level"] == "graphs" else ("nodes",):
        columns = unused.of(table)
        names = [name for name in _possible(unused, table) if not columns[name].role]
        if not names:
            continue
        items = tables.graph_of(table) if fields["level"] == "graphs" else np.arange(len(y))
        for target in range(values.shape[1]):
            rows = np.flatnonzero(filled[items, target])
            truth = values[items[rows], target]
            if (truth == truth[:1]).all():
                continue
            for name in [n for n in names if n in columns and _equal(columns[n], rows, truth)]:
                unused.take(table, name)
                unused.notes.append(
                    f"The {table}' {name!r} equals the target, so it is left out. "
                    f"Read it all the same with {advice.attributes([name])}."
                )


def _equal(column: Column, rows: np.ndarray, truth: np.ndarray) -> bool:
    with suppress(LabError):
        for step in (1 + len(rows) // 16, 1):  # a few rows settle most columns
            found = column.take(rows[::step]).targets("")[:, 0]
            if not all(
                a == b or str(a) == str(b) for a, b in zip(found, truth[::step], strict=True)
            ):
                return False
        return True
    return False
