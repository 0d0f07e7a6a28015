"""Attention across a whole dataset: how sharp it is, and which labels it joins."""

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.data.dataset import UNLABELLED, GraphDataset, spans
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.space import items_at, known
from u2gnn_lab.explain.trace import Tracer
from u2gnn_lab.runs.run import Run

MOST_NODES = 20_000
MOST_LABELS = 12
ITSELF = "itself"


def surveyed(run: Run) -> np.ndarray:
    """Choose the graphs to measure: all of them, or a seeded sample with about 20,000 nodes."""
    order = np.random.default_rng(run.config.seed).permutation(len(run.data))
    enough = np.searchsorted(run.data.sizes[order].cumsum(), MOST_NODES) + 1
    return np.sort(order[:enough])


def entropy(
    run: Run, hop: int = 1, step: int = 1, head: int = 1, fold: int | None = None
) -> pd.DataFrame:
    """Measure the entropy of each node's weights on its N + 1 tokens, `trained` and `untrained`.

    It is divided by log(N + 1): 1 is a plain average, and 0 is all the weight on one token.
    The network is this `fold`'s, by default that of `run.model()`.
    """
    data = run.data.subset(surveyed(run))
    trained = Tracer(run.trained_network(fold), data)
    table = pd.DataFrame({"graph": pd.Series(data.graph_ids).to_numpy()[data.graph_of_node]})
    table["node"] = [name for graph in range(len(data)) for name in data.node_names(graph)]
    for name, tracer in {"trained": trained, "untrained": trained.untrained}.items():
        weights = tracer.node_weights(hop, step, head)
        tokens = tracer.real(hop).sum(1)
        share = special.entr(weights).sum(1) / np.log(tokens.clip(2))
        table[name] = np.where(tokens > 1, share.clip(0, 1), 1)
    return table


def label_attention(
    run: Run, hop: int = 1, step: int = 1, head: int = 1, fold: int | None = None
) -> pd.DataFrame:
    """Average the `weight` that the `nodes` with one `label` give themselves and each `target`.

    A label's weights add up to 1. `uniform` is what plain averaging would give the same draws.
    In a node task the labels are the classes. Degrees stand in for missing labels,
    and all but the 12 commonest are pooled.
    """
    data = run.data.subset(surveyed(run))
    tracer = Tracer(run.trained_network(fold), data)
    weights = tracer.node_weights(hop, step, head)
    codes, names = _commonest(data)
    targets = codes[tracer.sequences(hop).numpy()] + 1
    targets[:, 0] = 0
    shape, nodes = (len(names), len(names) + 1), np.bincount(codes)
    cells = (codes[:, None] * shape[1] + targets).ravel()
    source, target = np.indices(shape).reshape(2, -1)
    even = tracer.real(hop) / tracer.real(hop).sum(1, keepdims=True)
    columns = {
        "label": np.array(names)[source],
        "target": np.array([ITSELF, *names])[target],
        "weight": np.bincount(cells, weights.ravel(), len(source)) / nodes[source],
        "uniform": np.bincount(cells, even.ravel(), len(source)) / nodes[source],
        "nodes": nodes[source],
    }
    return pd.DataFrame(columns)


def same_class_attention(run: Run, fold: int | None = None) -> pd.DataFrame:
    """Measure whether attention favours neighbours of a node's class more than uniform does.

    For each hop and head, at the last step: of the weight that a node gives its neighbours, the
    mean share that goes to its own class when `trained`, `untrained` and `uniform`, with the
    standard `error` of trained less uniform. Only `nodes` with a choice count: those that drew
    neighbours of their own class and of another. Training nodes do not, unless all are such.
    Where the classes belong to graphs, node labels take their place.
    """
    graphs = surveyed(run)
    data, rows = run.data.subset(graphs), []
    colouring = data.colouring
    if colouring is None:
        raise LabError(f"The nodes of {data.name} have neither classes nor labels to share.")
    kinds = np.where(np.array(colouring.names)[colouring.codes] == UNLABELLED, -1, colouring.codes)
    nodes = spans(run.data.graph_ptr[graphs], data.sizes)
    # A link run trains on pairs, and so on no node.
    trained_on = run.train_indices(fold) if known(run) else np.empty(0, int)
    fresh = ~np.isin(items_at(run, "nodes", nodes), trained_on)
    counted = (kinds >= 0) & (fresh | (not fresh[kinds >= 0].any()))
    trained = Tracer(run.trained_network(fold), data)
    tracers, stages = {"trained": trained, "untrained": trained.untrained}, trained.stages
    for hop, head in np.ndindex(stages["hop"], stages["head"]):
        sequences = trained.sequences(hop + 1).numpy()
        others = (sequences != sequences[:, :1]) & (kinds[sequences] >= 0)
        same = others & (kinds[sequences] == kinds[:, None])
        choose = counted & same.any(1) & (others & ~same).any(1)
        if not choose.any():
            continue
        at = hop + 1, stages["step"], head + 1
        weights = {name: tracer.node_weights(*at) for name, tracer in tracers.items()}
        shares = pd.DataFrame()
        for name, x in (weights | {"uniform": np.ones(same.shape)}).items():
            shares[name] = (x * same)[choose].sum(1) / (x * others)[choose].sum(1).clip(1e-30)
        error = (shares["trained"] - shares["uniform"]).sem()
        stage = {"hop": hop + 1, "head": head + 1}
        rows.append(stage | dict(shares.mean()) | {"error": error, "nodes": len(shares)})
    if not rows:
        raise LabError(f"No node has neighbours of its own {colouring.kind} and of another.")
    return pd.DataFrame(rows)


def _commonest(data: GraphDataset) -> tuple[np.ndarray, list[str]]:
    shown = data.colouring
    values = data.degrees if shown is None else shown.codes
    kinds, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_LABELS])
    names = [f"degree {kind}" if shown is None else shown.names[kind] for kind in kinds[kept]]
    renumber = np.full(len(kinds), len(kept))
    renumber[kept] = np.arange(len(kept))
    return renumber[codes], names + ["all others"] * (len(kept) < len(kinds))
