"""What each node attends to."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.explain.trace import Tracer
from u2gnn_lab.training.fitted import Fitted

_NODES_AT_ONCE = 10_000


def attention_table(model: Fitted, data: GraphDataset) -> pd.DataFrame:
    """Each node's weights on itself and its drawn neighbours.

    Repeated draws of a neighbour are merged, so a node's weights at one hop, step and head add
    up to 1. Nodes are numbered through `data`; hop, step and head count from 1.
    """
    tracer, parts = Tracer(model, data), []
    every = torch.stack(tracer.inputs.typical)
    sequences, real = every.numpy(), tracer.inputs.real(every).numpy()
    for start in range(0, data.num_nodes, _NODES_AT_ONCE):
        weight = tracer.weights[:, :, start : start + _NODES_AT_ONCE]  # (hops, T, n, H, L)
        hop, step, node, head, place = np.indices(weight.shape).reshape(5, -1)
        keys = {"node": node + start, "neighbor": sequences[hop, node + start, place]}
        keys |= {"hop": hop + 1, "step": step + 1, "head": head + 1}
        count = real[hop, node + start, place].astype(int)
        draws = pd.DataFrame(keys | {"draws": count, "weight": weight.ravel().astype(float)})
        parts.append(draws.groupby(list(keys), as_index=False).sum())
    return pd.concat(parts, ignore_index=True)
