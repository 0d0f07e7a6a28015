"""Embeds graphs with their prediction-time neighbourhoods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.engine.layout import Buckets, Packed
from u2gnn_lab.engine.packing import make_schedule, pack, visits
from u2gnn_lab.engine.resident import Resident
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.inputs import Inputs

_BATCH_NODES = 16_384


def plan_inference(
    inputs: Resident, graphs: list[np.ndarray], pooled: bool = True
) -> Iterator[Packed]:
    """Batches that show each model its own list of graphs. They can be used again and again."""
    batch_size = max(1, int(_BATCH_NODES / len(graphs) / inputs.data.sizes.mean()))
    buckets = None if inputs.device.type == "cpu" else Buckets()
    for visit in visits(inputs, make_schedule(list(map(inputs.tensor, graphs)), batch_size)):
        sequences = [typical.index_select(0, visit.nodes) for typical in inputs.typical]
        yield from pack(inputs, visit, sequences, pooled=pooled).batches(buckets)


@torch.no_grad()
def embed(stack: Stack, plan: Iterable[Packed]) -> Tensor:
    """(models, outputs, width), in the planned order. Zeros may follow a model's graphs."""
    parts = [stack.encode(one, training=False)[0][:, : max(one.lengths["outputs"])] for one in plan]
    return torch.cat(parts, dim=1)


def embeddings(model: nn.Module, inputs: Inputs, pooled: bool, device: str) -> Tensor:
    """On the CPU, a row for each graph of the dataset if `pooled`, and otherwise for each node."""
    data, resident = inputs.data, Resident(inputs, device)
    plan = plan_inference(resident, [np.arange(len(data))], pooled)
    return embed(Stack([model], resident), plan)[0, : len(data) if pooled else None].cpu()
