"""What each node attends to."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.training.fitted import Fitted


@torch.no_grad()
def attention_table(model: Fitted, graph: GraphDataset) -> pd.DataFrame:
    """Each node's weights on itself and its drawn neighbours, for a dataset of one graph.

    Repeated draws of a neighbour are merged, so a node's weights at one hop, step and head add
    up to 1. Nodes are positions in the graph; hop, step and head count from 1.
    """
    inputs = model.inputs(graph)
    _, alpha = model.network.encode(inputs.rows(torch.arange(graph.num_nodes)), inputs.typical)
    weight = alpha[..., 0, :].numpy()  # the centre's row: (hops, T, n, H, L)
    hop, step, node, head, place = np.indices(weight.shape).reshape(5, -1)
    neighbor = torch.stack(inputs.typical).numpy()[hop, node, place]
    keys = {"node": node, "neighbor": neighbor, "hop": hop + 1, "step": step + 1, "head": head + 1}
    draws = pd.DataFrame(keys | {"draws": 1, "weight": weight.ravel().astype(float)})
    return draws.groupby(list(keys), as_index=False).sum()
