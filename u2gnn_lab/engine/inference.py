"""Embeds graphs with their prediction-time neighbourhoods."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.engine.layout import Buckets, Packed
from u2gnn_lab.engine.packing import pack
from u2gnn_lab.engine.resident import Resident
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.engine.visits import make_schedule, unfold, visits
from u2gnn_lab.inputs import Inputs

_BATCH_NODES = 16_384
_TREE_NODES = 65_536


def plan_inference(
    inputs: Resident, items: list[np.ndarray], whole_graphs: bool = True, pooled: bool = True
) -> Iterator[Packed]:
    """Batches that show each model its own graphs, or nodes. They can be used again and again."""
    batch_size = max(1, int(_BATCH_NODES / len(items) / inputs.data.sizes.mean()))
    if not whole_graphs:  # as many as have trees that fit, or all if the whole graph does
        tree = (inputs.config.neighbors + 1) ** (inputs.config.hops - 1)
        batch_size = _TREE_NODES if inputs.blank <= _TREE_NODES else max(256, _TREE_NODES // tree)
    buckets = None if inputs.device.type == "cpu" else Buckets()
    schedule = make_schedule(list(map(inputs.tensor, items)), batch_size)
    for visit in visits(inputs, schedule, whole_graphs):
        hops = unfold(
            inputs, visit, lambda nodes, _, hop: inputs.typical[hop].index_select(0, nodes)
        )
        yield from pack(inputs, visit, hops, pooled).batches(buckets)


@torch.no_grad()
def embed(stack: Stack, plan: Iterable[Packed]) -> Tensor:
    """(models, outputs, width), in the planned order. Zeros may follow a model's graphs."""
    parts = [stack.encode(one, training=False)[0][:, : max(one.lengths["outputs"])] for one in plan]
    return torch.cat(parts, dim=1)


def embeddings(model: nn.Module, inputs: Inputs, pooled: bool, device: str) -> Tensor:
    """On the CPU, a row for each graph of the dataset if `pooled`, and otherwise for each node."""
    data, resident = inputs.data, Resident(inputs, device)
    whole_graphs = pooled or data.sizes.max() <= _TREE_NODES
    count = len(data) if whole_graphs else data.num_nodes
    plan = plan_inference(resident, [np.arange(count)], whole_graphs, pooled)
    return embed(Stack([model], resident), plan)[0, : len(data) if pooled else None].cpu()
