"""Which columns are to be predicted."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import counted, listed, objects, simplified
from u2gnn_lab.data.columns import ID_NAMES, USUAL_NAMES
from u2gnn_lab.data.readers.column import INDICES, NAME, Column
from u2gnn_lab.data.readers.options import match
from u2gnn_lab.data.readers.tables import Unused
from u2gnn_lab.data.targets import (
    FEW_CLASSES,
    given_targets,
    has_measurements,
    known,
    target_fields,
)
from u2gnn_lab.errors import LabError

FOLDER = "class folder"
_NO_TARGETS = (*ID_NAMES, "fold", "file", "scaffold", FOLDER)
_OTHER_ROLES = set(map(simplified, chain(*USUAL_NAMES.values(), _NO_TARGETS)))
# The names that mean a class even on a node or an edge.
_ANSWERS = [name for name in USUAL_NAMES["class"] if name not in ("y", *USUAL_NAMES["node_label"])]

Chosen = tuple[str, dict[str, Column]]  # the level, and the targets


def choose_targets(unused: Unused, labels: Any, has_masks: bool) -> dict[str, Any]:
    tables, options = unused.tables, unused.options
    fields: dict[str, Any] = {"level": "graphs", "y": None}
    notes: list[str] = []
    if labels is not None:
        sizes = tables.graph_ids, len(tables.owner), tables.node_ids
        fields, notes = given_targets(labels, *sizes, keyed=tables.keyed, missing=options.missing)
        name = unused.find("graphs", "class")
        if name:
            unused.take("graphs", name)
    elif options.targets != () and (options.targets or not options.switched_off("class")):
        try:
            chosen = _named(unused) or _obvious(unused, has_masks)
            if chosen:
                fields, notes = target_fields(chosen[1], options)
                fields["level"] = chosen[0]
        except LabError as error:
            if not options.new or "targets" not in options.inherited:
                raise
            unused.notes.append(f"The targets are left out. {error}")
    y = fields["y"]
    if y is not None and not options.new:
        unused.notes += notes
        gaps = np.count_nonzero(~known(y))
        if gaps:
            whole = counted(y.size, fields["level"][:-1] if y.ndim == 1 else "value")
            unused.notes.append(f"The target is missing for {gaps:,} of {whole}.")
        _drop_copies(unused, fields)
    return fields


def _named(unused: Unused) -> Chosen | None:
    """Take the targets that the user named, as `targets` or as the column of the class."""
    options, levels = unused.options, {}
    targets: dict[str, Column] = {}
    for wanted in options.targets or filter(None, [options.columns.get("class")]):
        order = ("graphs", "nodes", "edges") if options.targets else ("graphs", "edges", "nodes")
        places = [(table, wanted.removeprefix(f"{table}.")) for table in order]  # nodes.label
        located = [(table, unused.locate(table, name), name) for table, name in places]
        hits = [(table, column, name) for table, column, name in located if column]
        if not hits and "targets" in options.inherited:
            return None
        if not hits:
            names = listed(chain(*(unused.unclaimed(table) for table in order)), 20) or "none"
            raise LabError(f"{unused.tables.name} has no target {wanted!r}. Choose from: {names}.")
        table, name, wanted = hits[0]
        column, level = unused.of(table)[name], table
        if table == "edges" or (table == "nodes" and not options.targets):
            spread = per_graph(unused, table, name, insist=table == "edges")
            column, level = spread or column, "graphs" if spread else "nodes"
        values = _in_full(unused, table, name, column).parts(name)
        part = match([name, *values], wanted)
        if not part:
            raise LabError(f"There is no target {wanted!r}. Choose from: {listed(values)}.")
        targets |= values if part == name else {part: values[part]}
        levels[table, name] = level
    for table, name in levels:
        unused.take(table, name)
    if len(set(levels.values())) > 1:
        raise LabError("Some of these targets are for graphs, and some for nodes. Choose one kind.")
    return (level, targets) if targets else None


def _obvious(unused: Unused, has_masks: bool) -> Chosen | None:
    """Take a usual name, a lone column, the label of masked nodes, or a class on every row."""
    name = unused.find("graphs", "class", "target", "activity")
    guess = None if name else _lone(unused) or match(unused.graphs, FOLDER)
    if guess:
        name = guess
        source = "The folder names give" if name == FOLDER else f"The column {name!r} gives"
        way = advice.NO_COLUMN["class"]
        unused.notes.append(f"{source} each graph's target. Go without it with {way}.")
    if name:
        return "graphs", _in_full(unused, "graphs", name, unused.take("graphs", name)).parts(name)

    said = next((name for name, column in unused.nodes.items() if column.role == INDICES), None)
    name = said or (unused.find("nodes", "class") if has_masks else None)
    if name:
        return "nodes", unused.take("nodes", name).parts(name)
    for table in ("edges", "nodes"):
        answer = match(unused.unclaimed(table), *_ANSWERS)
        # A mere `label` labels the edges, unless it tells graphs apart and nothing else claims to.
        unclaimed = table == "edges" and not unused.options.find("class", unused.graphs)
        name = answer or (unused.find(table, "class") if unclaimed else None)
        if not name:
            continue
        column = per_graph(unused, table, name, insist=bool(answer) and table == "edges")
        if column and (answer or (column.decimal and len(set(column.values[~column.gaps])) > 1)):
            unused.take(table, name)
            unused.notes.append(f"The column {name!r} of the {table} gives each graph's class.")
            return "graphs", {name: column}
    return None


def _in_full(unused: Unused, table: str, name: str, column: Column) -> Column:
    """Add the bounds and units that ChEMBL and its like keep in columns beside the numbers."""
    if table != "graphs" or unused.options.missing == () or column.values.dtype != object:
        return column
    names, stem = list(unused.tables.graphs), simplified(name).removesuffix("value")
    varied = len(set(map(str, column.values))) > 2
    for step, words in (-1, ("relation", "qualifier")), (1, ("unit", "units")):
        beside = names[names.index(name) + step :][:1] if varied else []
        other = match(names, *(stem + word for word in words)) or match(beside, *words)
        if other and other in unused.unclaimed(table):
            marks = [str(mark or "").strip("'\" ") for mark in unused.take(table, other).values]
            cells = map(("{} {}" if step > 0 else "{1}{0}").format, column.values, marks)
            column = replace(column, values=np.where(column.gaps, column.values, objects(cells)))
    return column


def _lone(unused: Unused) -> str | None:
    """Name the only column of the graphs that has no role, if its values could be a target."""
    names = [name for name in _possible(unused, "graphs") if simplified(name) not in _OTHER_ROLES]
    if len(names) != 1 or (unused.options.new and unused.options.targets):
        return None
    column = unused.graphs[names[0]]
    distinct = len(set(map(str, column.values[~column.gaps])))
    if distinct < 2 or not column.is_single:
        return None
    repeats = distinct <= max(FEW_CLASSES, 0.8 * len(column.gaps))  # names do not
    return names[0] if repeats or column.is_numeric or has_measurements(column) else None


def _possible(unused: Unused, table: str) -> list[str]:
    columns = unused.of(table)
    names = [name for name in unused.unclaimed(table) if not match([name], *ID_NAMES)]
    names = [name for name in names if columns[name].role != NAME and not columns[name].gaps.all()]
    return [name for name in names if columns[name].is_single or table == "graphs"]


def candidates(unused: Unused) -> tuple[str, ...]:
    """List the columns that could be the target, unless the user has declined to have one."""
    options = unused.options
    if options.new or options.switched_off("class") or options.targets == ():
        return ()
    names, on_nodes = _possible(unused, "graphs"), _possible(unused, "nodes")
    if len(unused.tables.graph_ids) > 1:
        on_nodes = [name for name in on_nodes if match([name], *_ANSWERS)]
    names += [f"nodes.{name}" if name in unused.graphs else name for name in on_nodes]
    if names:
        choice = f"Choose from {listed(names, 20)} with {advice.TARGETS}."
        unused.notes.append(f"No column is the obvious target. {choice}")
    return tuple(names)


def per_graph(unused: Unused, table: str, name: str, insist: bool = False) -> Column | None:
    """Read a column of nodes or edges as one of graphs, if it has one value in each graph."""
    column, graph = unused.of(table)[name], unused.tables.graph_of(table)
    rows = np.flatnonzero(~column.gaps)
    first = np.full(len(unused.tables.graph_ids), -1)
    first[graph[rows][::-1]] = rows[::-1]
    values = np.array(list(map(str, column.values)))
    differs = rows[values[rows] != values[first[graph[rows]]]]
    if len(differs) and insist:
        raise column.fault(
            differs[0],
            f"graph {unused.tables.graph_ids[graph[differs[0]]]!r} had another {name!r} in an "
            f"earlier row. Correct it, or go without classes with {advice.NO_COLUMN['class']}.",
        )
    return None if len(differs) or not column.is_single else column.take(first)


def _drop_copies(unused: Unused, fields: dict[str, Any]) -> None:
    """Leave out the columns of nodes and edges that repeat a target."""
    y, classes = fields["y"].reshape(len(fields["y"]), -1), fields["classes"]
    values = np.array([*classes, None], object)[y] if classes else y
    for table in ("nodes", "edges") if fields["level"] == "graphs" else ("nodes",):
        names = [name for name in _possible(unused, table) if not unused.of(table)[name].role]
        items = unused.tables.graph_of(table) if fields["level"] == "graphs" else np.arange(len(y))
        for target, filled in zip(values.T, known(y).T, strict=True) if names else ():
            rows = np.flatnonzero(filled[items])
            truth = target[items[rows]]
            for name in list(names) if (truth != truth[:1]).any() else ():
                if _equal(unused.of(table)[name], rows, truth):
                    names.remove(name)
                    way = f"To read it all the same, name it with {advice.ATTRIBUTES}."
                    unused.leave_out(table, name, f"it equals the target. {way}")


def _equal(column: Column, rows: np.ndarray, truth: np.ndarray) -> bool:
    def agree(step: int) -> bool:
        part, wanted = column.take(rows[::step]), truth[::step]
        if column.is_numeric and not isinstance(wanted[0], str):
            return bool((part.numbers("")[:, 0] == wanted).all())
        return list(map(str, part.values.ravel())) == list(map(str, wanted))

    with suppress(LabError):
        return agree(1 + len(rows) // 16) and agree(1)  # a few rows settle most columns
    return False
