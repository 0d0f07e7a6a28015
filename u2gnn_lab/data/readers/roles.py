"""The one rule for every format: each column gets a role, or is named in a note."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice
from u2gnn_lab.data.assemble import PER_NODE, assemble
from u2gnn_lab.data.checks import check_graphs, ignored, listed, lookalikes
from u2gnn_lab.data.columns import SPLIT_NAMES, SPLIT_WORDS
from u2gnn_lab.data.readers import link_roles
from u2gnn_lab.data.readers.column import KEY
from u2gnn_lab.data.readers.feature_roles import drawing_fields, edge_fields, node_fields
from u2gnn_lab.data.readers.molecules import SCAFFOLD
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.tables import TABLES, Tables, Unused
from u2gnn_lab.data.readers.target_roles import candidates, choose_targets, per_graph
from u2gnn_lab.data.targets import known
from u2gnn_lab.errors import LabError, warn


def decide(tables: Tables, options: Options, labels: Any = None) -> dict[str, Any]:
    """Work out the fields of a `GraphDataset`. `labels` take the place of any target column."""
    sizes = np.bincount(tables.owner, minlength=len(tables.graph_ids))
    check_graphs(tables.name, sizes, tables.graph_ids)
    unused = Unused(tables, options)
    masks = {table: _take_masks(unused, table) for table in ("graphs", "nodes")}
    fields: dict[str, Any] = tables.fields | _graph_fields(unused) | {"node_ids": tables.node_ids}
    one_graph = len(sizes) == 1
    if one_graph:
        other_task = labels is not None or options.targets or masks["nodes"] is not None
        edge_masks = None if options.switched_off("split") else _take_masks(unused, "edges")
        guess = not (other_task or options.new)
        fields["given_pairs"] = link_roles.take_given_pairs(unused, edge_masks, guess)
    elif match(unused.edges, options.columns.get("link")):
        raise LabError(f"A link column is for one graph, and {tables.name} has {len(sizes):,}.")
    earlier_notes = len(unused.notes)
    fields |= choose_targets(unused, labels, masks["nodes"] is not None)
    if "targets" in options.inherited:  # new graphs need none, so there is nothing to act on
        del unused.notes[earlier_notes:]
    fields |= drawing_fields(unused)
    if one_graph or options.bipartite:
        fields |= link_roles.find_sides(unused, tables.pairs, fields["y"] is not None)
    fields |= _own_splits(unused, masks, fields["level"], fields["y"])
    if SCAFFOLD in tables.graphs and "own_splits" not in fields and not options.new:
        way = f"Get ordinary folds with {advice.NO_COLUMN['group']}."
        tables.notes.append(f"Molecules with one scaffold stay in one fold. {way}")
    if fields["y"] is None:
        fields["target_candidates"] = candidates(unused)
    fields |= node_fields(unused, fields["level"]) | edge_fields(unused) | {"filled": unused.filled}

    if options.new:
        fields["other_columns"] = {
            name: column.values.tolist()
            for name, column in tables.graphs.items()
            if column.role != KEY and column.where.startswith("columns of")
        }

    pairs, arrows = unused.tables.pairs, unused.tables.arrows
    if arrows is None and fields.get("side_names") == tables.end_names:
        arrows = False  # every edge is listed from the first side, which is no direction
    if (np.diff(tables.owner) < 0).any():
        order = np.argsort(tables.owner, kind="stable")
        pairs = np.argsort(order)[pairs]
        per_node = [*PER_NODE, "y"] if fields["level"] == "nodes" else PER_NODE
        fields |= {key: fields[key][order] for key in per_node if fields.get(key) is not None}
        if "own_splits" in fields and fields["level"] == "nodes":
            fields["own_splits"] = fields["own_splits"][:, order]
    fields |= {"arrows": arrows, "directed": options.directed}
    fields, notes = assemble(tables.name, sizes, pairs, tables.graph_ids, **fields)
    notes += tables.notes + unused.notes + ([] if options.new else _left_over(unused, fields))
    words = {"Classes": "classes", "Node labels": "label_names", "Words": "graph_attribute_names"}
    for what, key in words.items():
        notes += lookalikes(what, fields.get(key, ()))
    return fields | {"notes": tuple(dict.fromkeys(notes)), "reading": options.given()}


def announce(name: str, notes: Sequence[str]) -> None:
    """Say everything that was ignored or adjusted, in one warning."""
    if notes:
        warn(f"{name}: {' '.join(notes)}")


def _graph_fields(unused: Unused) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    mapped = unused.options.columns.get("group")
    for table in () if unused.find("graphs", "group") else ("edges", "nodes"):
        name = unused.find(table, "group")
        if name and len(unused.tables.graph_ids) > 1:
            column = per_graph(unused, table, name)
            if column:  # it is repeated in each row of a graph
                unused.graphs[name] = column
                unused.take(table, name)
            elif mapped:
                raise LabError(f"{name!r} differs within one graph, so it cannot group the graphs.")
    name = unused.find("graphs", "group")
    if name:
        column = unused.take("graphs", name)
        names = [row if gap else str(column.values[row]) for row, gap in enumerate(column.gaps)]
        fields["groups"] = pd.factorize(np.array(names, object))[0]  # a graph without one is alone
        fields["grouped_by"] = name
    name = unused.find("graphs", "smiles")
    if name and not unused.graphs[name].gaps.any():
        fields["smiles"] = map(str, unused.take("graphs", name).values)
    return fields


def _left_over(unused: Unused, fields: dict[str, Any]) -> list[str]:
    notes = []
    for table, role in zip(TABLES, ("", "node_label", "edge_label"), strict=True):
        columns = unused.of(table)
        left = [name for name, c in columns.items() if c.role != KEY and not c.gaps.all()]
        left = [name for name in left if name not in fields.get("target_candidates", ())]
        for where in dict.fromkeys(columns[name].where for name in left):
            names = [name for name in left if columns[name].where == where]
            way = ""
            if not role or any(columns[name].is_numeric for name in names):
                way = f"Read columns as features with {advice.ATTRIBUTES}."
            elif fields.get(f"{role}s") is None and not unused.options.switched_off(role):
                way = f"Make one the {role.replace('_', ' ')} with {advice.COLUMN[role]}."
            notes += ignored(where, names, way)
    return notes


def _take_masks(unused: Unused, table: str) -> np.ndarray | None:
    """Take the table's split as (3, rows, splits): which rows train, validate and test."""
    columns, free = unused.of(table), unused.unclaimed(table)
    for form in ("{}_mask", "{}_masks", "is_{}", "in_{}", "{}"):
        names = [match(free, *map(form.format, words)) or "" for words in SPLIT_NAMES]
        if (all if form == "{}" else any)(names[::2]):  # a lone "test" may be any column
            parts = [bool(name) and unused.take(table, name).numbers(name) > 0 for name in names]
            if len({np.shape(part)[1:] for part in parts} - {(), (1,)}) > 1:
                raise LabError(f"The masks of the {table} hold different numbers of splits.")
            return np.stack(np.broadcast_arrays(*parts))

    # A column that holds only train, test and their like is the split, whatever its name.
    tops = {name: set(_words(columns[name].values[:50])) - {"", "none"} for name in free}
    plain = [name for name, words in tops.items() if words and words <= SPLIT_WORDS]
    name = unused.find(table, "split", *plain)
    if not name:
        return None
    cells = _words(columns[name].values)
    if not np.isin(cells, SPLIT_NAMES[0] + SPLIT_NAMES[2]).any():
        if unused.options.columns.get("split"):
            raise LabError(f"The split {name!r} must hold train, test and optionally validation.")
        return None
    others = set(cells[~unused.take(table, name).gaps]) - SPLIT_WORDS
    if others:
        unused.notes.append(f"{listed(sorted(others))} in {name!r} is no part of a split.")
    return np.stack([np.isin(cells, words) for words in SPLIT_NAMES])[:, :, None]


def _words(values: Any) -> np.ndarray:
    return np.array([str(cell).lower() for cell in values] if values.dtype == object else [""])


def _own_splits(unused: Unused, marked: dict[str, Any], level: str, y: Any) -> dict[str, Any]:
    """Turn the tables' masks into `own_splits`, whose parts hold labelled items only."""
    if marked["nodes"] is None and marked["graphs"] is not None:
        marked = marked | {"nodes": marked["graphs"][:, unused.tables.owner]}
    if marked["nodes"] is None or unused.options.switched_off("split"):
        return {}
    masks = marked[level]
    if y is None or masks is None:
        unused.notes.append("The marked split is unused, since its rows have no target.")
        return {}
    labelled = known(y).reshape(len(y), -1).any(1)
    if (masks.sum(0) > 1).any():
        place = unused.tables.place(level, int(np.argmax((masks.sum(0) > 1).any(1))))
        raise LabError(f"The masks overlap at {place}. Train, validate and test on other {level}.")
    splits, notes = (np.tensordot([1, 2, 3], masks, 1).T * labelled).astype(np.int8), unused.notes
    for split in splits:
        for code, part in (1, "training"), (3, "test"):
            if not (split == code).any():
                split[labelled & (split == 0)] = code
                notes.append(f"No {part} {level} are marked, so the other labelled ones serve.")
        if not (split == 2).any():
            train = np.random.default_rng(0).permutation(np.flatnonzero(split == 1))
            size = max(1, len(train) // 5)
            if y.ndim == 1 and y.dtype.kind == "i":  # each class keeps one to learn from
                train = np.delete(train, np.unique(y[train], return_index=True)[1])
            split[train[:size]] = 2
            serves = "a fifth of training serves" if len(train) else "the last epoch is taken"
            notes.append(f"No validation {level} are marked, so {serves}.")
        if not np.isin([1, 3], split).all():
            notes.append("The marked split is unused, since one of its parts is empty.")
            return {}
    if level == "graphs":
        notes.append(f"The data's own split is used. Get folds with {advice.NO_COLUMN['split']}.")
    return {"own_splits": splits}
