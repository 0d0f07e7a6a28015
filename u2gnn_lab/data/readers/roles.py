"""The one rule for every format: each column gets a role, or is named in a note."""

from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice
from u2gnn_lab.data.assemble import PER_NODE, assemble
from u2gnn_lab.data.checks import check_graphs, ignored, lookalikes
from u2gnn_lab.data.readers.column import KEY
from u2gnn_lab.data.readers.feature_roles import drawing_fields, edge_fields, node_fields
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.tables import TABLES, Tables
from u2gnn_lab.data.readers.target_roles import candidates, choose_targets
from u2gnn_lab.data.readers.unused import Unused
from u2gnn_lab.errors import warn


def decide(tables: Tables, options: Options, labels: Any = None) -> dict[str, Any]:
    """The fields of a `GraphDataset`. `labels`, if given, take the place of any target column."""
    sizes = np.bincount(tables.owner, minlength=len(tables.graph_ids))
    check_graphs(tables.name, sizes, tables.graph_ids)
    unused = Unused(tables, options)
    fields: dict[str, Any] = tables.fields | _graph_fields(unused) | {"node_ids": tables.node_ids}
    fields |= choose_targets(unused, labels) | drawing_fields(unused)
    if fields["y"] is None:
        fields["target_candidates"] = candidates(unused)
    fields |= node_fields(unused, fields["level"]) | edge_fields(unused)

    pairs = tables.pairs
    if (np.diff(tables.owner) < 0).any():
        order = np.argsort(tables.owner, kind="stable")
        pairs = np.argsort(order)[pairs]
        per_node = [*PER_NODE, "y"] if fields["level"] == "nodes" else PER_NODE
        fields |= {key: fields[key][order] for key in per_node if fields.get(key) is not None}
        if "own_splits" in fields:
            fields["own_splits"] = fields["own_splits"][:, order]
    fields, notes = assemble(tables.name, sizes, pairs, tables.graph_ids, **fields)
    notes += tables.notes + unused.notes + ([] if options.new else _left_over(unused, fields))
    for what, key in ("Classes", "classes"), ("Node labels", "label_names"):
        notes += lookalikes(what, fields.get(key, ()))
    return fields | {"notes": tuple(dict.fromkeys(notes)), "reading": options.given()}


def announce(name: str, notes: tuple[str, ...]) -> None:
    """Say everything that was ignored or adjusted, in one warning."""
    if notes:
        warn(f"{name}: {' '.join(notes)}")


def _graph_fields(unused: Unused) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if name := unused.find("graphs", "group"):
        column = unused.take("graphs", name)
        names = [row if gap else str(column.values[row]) for row, gap in enumerate(column.gaps)]
        fields["groups"] = pd.factorize(np.array(names, object))[0]  # a graph without one is alone
    if (name := unused.find("graphs", "smiles")) and not unused.graphs[name].gaps.any():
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
            if role and any(columns[name].is_numeric for name in names):
                way = f"Read numbers as features with {advice.attributes()}."
            elif role and f"{role}s" not in fields and not unused.options.switched_off(role):
                way = f"Make one the {role.replace('_', ' ')} with {advice.column(role)}."
            notes += ignored(where, names, way)
    return notes
