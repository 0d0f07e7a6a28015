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


def own_weights(run: Run, graphs: Sequence[int], fold: int | None) -> tuple[Inputs, np.ndarray]:
    """These graphs as the model reads them, and the (hops, T, nodes, H, L) weights of each centre.

    Without `fold`, a node's weights are those of the model that held it, or its graph, out.
    """
    data, level = run.data.subset(graphs), run.task.level
    folds = np.full(data.num_nodes, fold)
    if fold is None and run.explained_by_default == "held-out" and run.config.mode == "supervised":
        items = [level.item(g, v) for g in graphs for v in range(run.data.sizes[g])]
        folds = np.array(run.held_out_folds(items), object)
    inputs, weights = run.ensemble(fold).inputs(data), None
    for number in set(folds):
        some = np.unique(data.graph_of_node[folds == number])
        found = run.ensemble(number).centre_weights(
            inputs if len(some) == len(data) else data.subset(some)
        )
        if weights is None:
            weights = np.empty((*found.shape[:2], data.num_nodes, *found.shape[3:]), found.dtype)
        weights[:, :, folds == number] = found[
            :, :, (folds == number)[np.isin(data.graph_of_node, some)]
        ]
    assert weights is not None
    return inputs, weights


def attention_table(run: Run, graphs: Sequence[int], fold: int | None) -> pd.DataFrame:
    """Each node's weights on itself and its drawn neighbours.

    Repeated draws of a neighbour are merged, so a node's weights at one hop, step and head add
    up to 1. Nodes are numbered through these graphs; hop, step and head count from 1.
    """
    (inputs, weights), parts = own_weights(run, graphs, fold), []
    every = torch.stack(inputs.eval_sequences)
    sequences, real = every.numpy(), inputs.real(every).numpy()
    for start in range(0, inputs.data.num_nodes, _NODES_AT_ONCE):
        weight = weights[:, :, start : start + _NODES_AT_ONCE]
        hop, step, node, head, place = np.indices(weight.shape).reshape(5, -1)
        keys = {"node": node + start, "neighbor": sequences[hop, node + start, place]}
        keys |= {"hop": hop + 1, "step": step + 1, "head": head + 1}
        count = real[hop, node + start, place].astype(int)
        draws = pd.DataFrame(keys | {"draws": count, "weight": weight.ravel().astype(float)})
        parts.append(draws.groupby(list(keys), as_index=False).sum())
    return pd.concat(parts, ignore_index=True)
