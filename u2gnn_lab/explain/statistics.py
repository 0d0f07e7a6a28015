"""Attention across a whole dataset: how sharp it is, and which labels it joins."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.explain.models import untrained
from u2gnn_lab.explain.trace import Tracer

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

MOST_NODES = 20_000
MOST_LABELS = 12
ITSELF = "itself"


def surveyed(run: Run) -> np.ndarray:
    """The graphs that are measured: all of them, or a seeded sample with about 20,000 nodes."""
    order = np.random.default_rng(run.config.seed).permutation(len(run.data))
    enough = np.searchsorted(run.data.sizes[order].cumsum(), MOST_NODES) + 1
    return np.sort(order[:enough])


def entropy(
    run: Run, hop: int = 1, step: int = 1, head: int = 1, fold: int | None = None
) -> pd.DataFrame:
    """For each node, the entropy of its weights over its N + 1 tokens, `trained` and `untrained`.

    It is divided by log(N + 1): 1 is a plain average, and 0 is all the weight on one token.
    """
    data, model = run.data.subset(surveyed(run)), run.model(fold)
    table = pd.DataFrame({"graph": pd.Series(data.graph_ids).to_numpy()[data.graph_of_node]})
    table["node"] = [name for graph in range(len(data)) for name in data.node_names(graph)]
    for name, one in {"trained": model, "untrained": untrained(model)}.items():
        weights = _weights(Tracer(one, data), hop, step, head)
        table[name] = (special.entr(weights).sum(1) / np.log(weights.shape[1])).clip(0, 1)
    return table


def label_attention(
    run: Run, hop: int = 1, step: int = 1, head: int = 1, fold: int | None = None
) -> pd.DataFrame:
    """The mean `weight` that the `nodes` with one `label` give their own token and each `target`.

    A label's weights add up to 1. `uniform` is what plain averaging would give the same draws.
    Degrees stand in for missing labels, and all but the 12 commonest are pooled.
    """
    data = run.data.subset(surveyed(run))
    tracer = Tracer(run.model(fold), data)
    weights = _weights(tracer, hop, step, head)
    codes, names = _commonest(data)
    targets = codes[tracer.sequences(hop).numpy()] + 1
    targets[:, 0] = 0
    shape, nodes = (len(names), len(names) + 1), np.bincount(codes)
    cells = (codes[:, None] * shape[1] + targets).ravel()
    source, target = np.indices(shape).reshape(2, -1)
    draws = np.bincount(cells, minlength=len(source))
    columns = {
        "label": np.array(names)[source],
        "target": np.array([ITSELF, *names])[target],
        "weight": np.bincount(cells, weights.ravel(), len(source)) / nodes[source],
        "uniform": draws / weights.shape[1] / nodes[source],
        "nodes": nodes[source],
    }
    return pd.DataFrame(columns)


def _weights(tracer: Tracer, hop: int, step: int, head: int) -> np.ndarray:
    tracer.check(hop, step, head)
    return tracer.own_weights(hop, step)[:, head - 1]


def _commonest(data: GraphDataset) -> tuple[np.ndarray, list[str]]:
    values = data.degrees if data.node_labels is None else data.node_labels
    kinds, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_LABELS])
    names = [
        f"degree {kind}" if data.node_labels is None else data.label_names[kind]
        for kind in kinds[kept]
    ]
    renumber = np.full(len(kinds), len(kept))
    renumber[kept] = np.arange(len(kept))
    return renumber[codes], names + ["all others"] * (len(kept) < len(kinds))
