"""Embeds graphs with their prediction-time neighbourhoods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Batch, Buckets
from u2gnn_lab.engine.packing import make_schedule, pack, visits
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.model.u2gnn import U2GNN

_BATCH_NODES = 16_384


def plan_inference(
    inputs: Inputs, graphs: list[np.ndarray], pooled: bool = True
) -> Iterator[Batch]:
    """Batches that show each model its own list of graphs. They can be used again and again."""
    batch_size = max(1, int(_BATCH_NODES / len(graphs) / inputs.data.sizes.mean()))
    buckets = None if inputs.device.type == "cpu" else Buckets()
    for visit in visits(inputs, make_schedule(list(map(inputs.tensor, graphs)), batch_size)):
        sequences = [typical.index_select(0, visit.nodes) for typical in inputs.typical]
        yield from pack(inputs, visit, sequences, pooled=pooled).batches(buckets)


@torch.no_grad()
def embed(stack: Stack, plan: Iterable[Batch]) -> Tensor:
    """(models, outputs, width), in the planned order. Zeros may follow a model's graphs."""
    parts = [stack.encode(one, training=False)[0][:, : max(one.lengths["outputs"])] for one in plan]
    return torch.cat(parts, dim=1)


def graph_embeddings(model: U2GNN, inputs: Inputs) -> np.ndarray:
    """(graphs, width) for the whole dataset."""
    return _everything(model, inputs, pooled=True)[: len(inputs.data)]


def node_embeddings(model: U2GNN, inputs: Inputs) -> np.ndarray:
    """(nodes, width) for the whole dataset."""
    return _everything(model, inputs, pooled=False)


def _everything(model: U2GNN, inputs: Inputs, pooled: bool) -> np.ndarray:
    plan = plan_inference(inputs, [np.arange(len(inputs.data))], pooled)
    return embed(Stack([model], inputs), plan)[0].cpu().numpy()
