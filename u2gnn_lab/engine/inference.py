"""Embeds graphs with their prediction-time neighbourhoods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Batch
from u2gnn_lab.engine.packing import NOBODY, make_schedule, pack, visits
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.model.u2gnn import U2GNN

_BATCH_NODES = 8192


def plan_inference(inputs: Inputs, graphs: list[np.ndarray]) -> Iterator[Batch]:
    """Batches that show each model its own list of graphs. They can be used again and again."""
    batch_size = max(1, int(_BATCH_NODES / inputs.data.sizes.mean()))
    for visit in visits(inputs, make_schedule(list(map(inputs.tensor, graphs)), batch_size)):
        batches = pack(
            inputs, visit, [typical[visit.nodes] for typical in inputs.typical]
        ).batches()
        for batch, items in zip(batches, visit.schedule, strict=True):
            batch.tensors["items"] = items
            yield batch


@torch.no_grad()
def embed_graphs(stack: Stack, plan: Iterable[Batch]) -> Tensor:
    """(models, graphs, width), in the planned order. A shorter list is followed by zeros."""
    parts = [(stack.pool(stack.encode(batch), batch), batch["items"]) for batch in plan]
    used = sum(int((items != NOBODY).any(0).sum()) for _, items in parts)
    return torch.cat([sums for sums, _ in parts], dim=1)[:, :used]


def graph_embeddings(model: U2GNN, inputs: Inputs) -> np.ndarray:
    """(graphs, width) for the whole dataset."""
    plan = plan_inference(inputs, [np.arange(len(inputs.data))])
    return embed_graphs(Stack([model], inputs), plan)[0].cpu().numpy()


@torch.no_grad()
def node_embeddings(model: U2GNN, inputs: Inputs) -> np.ndarray:
    """(nodes, width) for the whole dataset."""
    stack, plan = Stack([model], inputs), plan_inference(inputs, [np.arange(len(inputs.data))])
    return torch.cat([stack.encode(batch) for batch in plan]).cpu().numpy()
