"""Finding a node whose attention is worth a look."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import WHOLE_GRAPH
from u2gnn_lab.explain.statistics import entropy, surveyed
from u2gnn_lab.runs.run import Run

_CANDIDATES = 24


@dataclass(frozen=True)
class Highlight:
    graph: int
    node: int
    head: int
    entropy: float  # of the node's weights on the members of its sequence: 1 is an even spread


def highlight(run: Run) -> Highlight | None:
    """Find the node that most favours one of several unlike neighbours, at the first hop and step.

    The final model proposes some graphs, and the models that held them out decide.
    """
    first = inspect(run, 0)
    if first.unavailable("attention") or "graphs" not in run.task.level.maps:
        return None
    graphs = surveyed(run)
    owners = np.repeat(graphs, run.data.sizes[graphs])
    heads = range(1, first.stages["head"] + 1)
    sharpest = np.min([entropy(run, head=head)["trained"] for head in heads], axis=0)
    proposed, candidates = pd.unique(owners[sharpest.argsort()]), []
    for graph in proposed[run.data.sizes[proposed] <= WHOLE_GRAPH][:_CANDIDATES]:
        view = inspect(run, graph, "held-out")
        for head in heads:
            for node, spread in _choosers(view, head).items():
                candidates.append(Highlight(int(graph), node, head, spread))
    return min(candidates, key=lambda candidate: candidate.entropy, default=None)


def _choosers(view: Inspection, head: int) -> dict[int, float]:
    """Measure the entropy of each node that drew unlike neighbours and gives most to one."""
    entropies = {}
    for node, weights in enumerate(view.graph_matrix(head=head).to_numpy()):
        members = np.flatnonzero(~np.isnan(weights))
        unlike = len({view.labels[u] for u in members if u != node}) > 1
        if unlike and np.nanargmax(weights) != node:
            entropies[node] = float(special.entr(weights[members]).sum() / np.log(len(members)))
    return entropies
