"""What each node of a run's graphs attends to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from u2gnn_lab.training.inputs import Inputs

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

_NODES_AT_ONCE = 10_000


def centre_weights(run: Run, graphs: Sequence[int], fold: int | None) -> tuple[Inputs, np.ndarray]:
    """Return the model's inputs, and the (hops, T, nodes, H, L) weights that each node gives.

    Without `fold`, a node's weights are those of the model that held it, or its graph, out.
    """
    data, level = run.data.subset(graphs), run.task.level
    fold_of_node = np.full(data.num_nodes, fold)
    if fold is None and run.explained_by_default == "held-out" and run.config.mode == "supervised":
        items = [
            level.item(graph, node) for graph in graphs for node in range(run.data.sizes[graph])
        ]
        fold_of_node = np.array(run.held_out_folds(items), object)

    inputs = run.ensemble(fold).inputs(data)
    weights = None
    for number in set(fold_of_node):
        wanted = fold_of_node == number
        needed_graphs = np.unique(data.graph_of_node[wanted])
        subset = inputs if len(needed_graphs) == len(data) else data.subset(needed_graphs)
        computed = run.ensemble(number).centre_weights(subset)
        if weights is None:
            hops, steps, _, heads, tokens = computed.shape
            weights = np.empty((hops, steps, data.num_nodes, heads, tokens), computed.dtype)
        in_subset = np.isin(data.graph_of_node, needed_graphs)
        weights[:, :, wanted] = computed[:, :, wanted[in_subset]]
    assert weights is not None
    return inputs, weights


def attention_table(run: Run, graphs: Sequence[int], fold: int | None) -> pd.DataFrame:
    """Tabulate each node's weights on itself and on the neighbours that it drew.

    Repeated draws of a neighbour are merged, so a node's weights at one hop, step and head add
    up to 1. Nodes are numbered through these graphs; hop, step and head count from 1.
    """
    inputs, weights = centre_weights(run, graphs, fold)
    stacked = torch.stack(inputs.eval_sequences)
    sequences = stacked.numpy()
    is_real = inputs.real(stacked).numpy()
    tables = []
    for start in range(0, inputs.data.num_nodes, _NODES_AT_ONCE):
        block = weights[:, :, start : start + _NODES_AT_ONCE]
        hop, step, node, head, token = np.indices(block.shape).reshape(5, -1)
        node += start
        keys = {"node": node, "neighbor": sequences[hop, node, token]}
        keys |= {"hop": hop + 1, "step": step + 1, "head": head + 1}
        values = {
            "draws": is_real[hop, node, token].astype(int),
            "weight": block.ravel().astype(float),
        }
        tables.append(pd.DataFrame(keys | values).groupby(list(keys), as_index=False).sum())
    return pd.concat(tables, ignore_index=True)
