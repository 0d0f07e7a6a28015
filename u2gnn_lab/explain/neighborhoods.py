"""Which kinds of neighbourhood raise or lower the prediction, across a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from u2gnn_lab.data import duplicates
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import attribution
from u2gnn_lab.explain.attribution import Case, held_out_cases
from u2gnn_lab.explain.layout import adjacency
from u2gnn_lab.explain.wording import output_phrases

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

_WIDEST, _MOST_NODES, _FEWEST_GRAPHS = 3, 20, 3
_OVERLAP = 0.7  # with more of its nodes in kinds that are listed already, a kind adds nothing
_BONDS = {"double": "=", "triple": "#", "aromatic": ":"}


def substructures(
    run: Run, count: int = 6, *, towards: object = None, target: int | str = 0
) -> pd.DataFrame:
    """List the `count` neighbourhoods that most raise the prediction, then those that lower it.

    A neighbourhood is all that lies within `radius` hops of a node. Its `effect` is its nodes'
    contribution to the number, or to the class `towards` (by default the last), beyond as many
    average nodes'. Rows are ranked by effect times `graphs`, on held-out graphs. Of the `folds`
    that met it, `agree` found the same sign. The positions `graph` and `node` give an example.
    A network that has no exact contributions gets integrated gradients.
    """
    if count < 1:
        raise LabError(f"count must be at least 1; got {count}.")
    signs, name = _direction(run, towards, target)
    cases = list(held_out_cases(run, target))
    graphs = np.concatenate([some for some, _ in cases])
    data = run.data.subset(graphs)
    values = np.concatenate([_values(case, signs) for _, case in cases])
    folds = np.repeat(np.arange(len(cases)), [case.data.num_nodes for _, case in cases])

    first, edges = duplicates.by_name(data)
    balls, parts = [sparse.eye_array(data.num_nodes, dtype=bool, format="csr")], []
    for radius, kinds in enumerate(duplicates.refined(data, first, _WIDEST, edges)):
        if radius:
            balls.append(balls[-1] + balls[-1] @ adjacency(data))
        part = {"kind": kinds.numpy(), "radius": radius, "effect": balls[-1] @ values}
        part |= {"graph": data.graph_of_node, "fold": folds, "size": np.diff(balls[-1].indptr)}
        parts.append(pd.DataFrame(part).rename_axis("node").reset_index())
    met = pd.concat(parts, ignore_index=True).query(f"size <= {_MOST_NODES}")
    groups = met.groupby(["radius", "kind"])
    kinds = groups.agg(effect=("effect", "mean"), graphs=("graph", "nunique"))
    kinds = kinds[kinds["graphs"] >= _FEWEST_GRAPHS]

    rows: list[dict] = []
    for sign in 1, -1:
        weight, listed, start = sign * kinds["effect"] * kinds["graphs"], set[int](), len(rows)
        for radius, kind in weight[weight > 0].sort_values(ascending=False, kind="stable").index:
            examples = groups.get_group((radius, kind))
            nodes = set(balls[radius][examples["node"].to_numpy()].indices.tolist())
            if len(rows) - start < count and len(nodes & listed) <= _OVERLAP * len(nodes):
                listed |= nodes
                rows.append(_row(data, graphs, examples))
    if not rows:
        raise LabError(f"No neighbourhood recurs in {_FEWEST_GRAPHS} of the held-out graphs.")
    table = pd.DataFrame(rows)
    table.attrs = {"quantity": name, "graphs": len(graphs)}
    return table


def _direction(run: Run, towards: object, target: int | str) -> tuple[np.ndarray, str]:
    """Weight the outputs to give a number itself, or one class's score less the others' mean."""
    targets, column = run.task.target, run.task.target.column(target)
    signs, places = np.zeros(targets.width), targets.part(np.arange(targets.width), target)
    names = [str(name) for name in column.data.classes]
    if towards is not None and str(towards) not in names:
        classes = ", ".join(names) or "none, as its target is a number"
        raise LabError(f"towards is {towards!r}, and must be one of the run's classes: {classes}.")
    chosen = -1 if towards is None else names.index(str(towards))
    signs[places] = -1 / max(len(places) - 1, 1)
    signs[places[chosen]] = 1
    return signs, output_phrases(column.data, "lead of {}")[chosen]


@torch.enable_grad()
def _values(case: Case, signs: np.ndarray) -> np.ndarray:
    case.signs = np.tile(signs, (len(case.items), 1))
    try:
        values = attribution.contribution(case)
    except LabError:
        values = attribution.gradient(case)
    return values - values.mean()


def _row(data: GraphDataset, graphs: np.ndarray, examples: pd.DataFrame) -> dict:
    effect, by_fold = examples["effect"].mean(), examples.groupby("fold")["effect"].mean()
    typical = (examples["effect"] - effect).abs().idxmin()
    node, graph, radius = map(int, examples.loc[typical, ["node", "graph", "radius"]])
    row = {"neighborhood": _written(data, node, radius), "radius": radius, "effect": effect}
    row |= {"graphs": examples["graph"].nunique(), "agree": int((by_fold * effect > 0).sum())}
    row |= {"folds": len(by_fold), "graph": graphs[graph], "node": node - data.graph_ptr[graph]}
    return row


def _written(data: GraphDataset, node: int, radius: int, came_from: int = -1) -> str:
    """Write a node, then its neighbours in brackets, as in "N(=O, C, O)"."""
    name = f"degree {data.degrees[node]}"
    if data.node_labels is not None:
        name = data.label_names[data.node_labels[node]]
    branches = []
    for entry in range(*data.indptr[node : node + 2]):
        if radius and data.indices[entry] != came_from:
            bond = (
                "" if data.edge_labels is None else data.edge_label_names[data.edge_labels[entry]]
            )
            branch = _written(data, data.indices[entry], radius - 1, node)
            branches.append(_BONDS.get(bond, "") + branch)
    return f"{name}({', '.join(sorted(branches))})" if branches else name
