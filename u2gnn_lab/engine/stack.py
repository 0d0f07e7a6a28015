"""Several U2GNN models, computed side by side on packed batches."""

from __future__ import annotations

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layers import RaggedTransition, StackedLayerNorm, StackedLinear
from u2gnn_lab.engine.layout import Batch
from u2gnn_lab.model.u2gnn import U2GNN, coordinate_embedding, sum_pool
from u2gnn_lab.sampler import uniform

_STAND_INS = {nn.Linear: StackedLinear, nn.LayerNorm: StackedLayerNorm}


class Stack:
    """Row m of `weights` is all of model m's parameters, and row m of `grads` their gradients.

    `net` is a U2GNN whose parameters are views of those rows, with a leading model axis.
    """

    def __init__(self, models: list[U2GNN], inputs: Inputs) -> None:
        self.inputs, self.models = inputs, len(models)
        rows = [nn.utils.parameters_to_vector(model.parameters()).detach() for model in models]
        self.weights = torch.stack(rows).to(inputs.device)
        self.grads = torch.zeros_like(self.weights)

        self.net: Any = copy.deepcopy(models[0])
        for name, module in models[0].named_modules():
            if type(module) in _STAND_INS:
                self.net.set_submodule(name, _STAND_INS[type(module)]())
        start = 0
        for name, like in models[0].named_parameters():
            columns, start = slice(start, start + like.numel()), start + like.numel()
            parameter = nn.Parameter(self.weights[:, columns].unflatten(1, like.shape))
            parameter.grad = self.grads[:, columns].unflatten(1, like.shape)
            owner, _, attribute = name.rpartition(".")
            setattr(self.net.get_submodule(owner), attribute, parameter)
        for name, _ in models[0].named_buffers():
            values = torch.stack([model.get_buffer(name) for model in models])
            setattr(self.net, name, values[:, None].to(inputs.device))

        self._ragged = [RaggedTransition(block.transition) for block in self.net.blocks]
        places = torch.arange(1, inputs.config.neighbors + 2).to(self.weights)
        d = models[0].head.in_features // len(models[0].blocks)
        self._coordinates = [coordinate_embedding(places, t + 1, d) for t in range(self.net.steps)]

    def encode(self, batch: Batch) -> Tensor:
        """Every node's encoding, as `U2GNN.encode` gives it: (nodes, hops·d)."""
        encodings: list[Tensor] = []
        h = self.net.read(self.inputs.rows(batch["0.source"]))
        for hop in range(len(self.net.blocks)):
            if hop:
                h = _take(h, batch[f"{hop}.source"])
            for t in range(self.net.steps):
                h = self._step(h, batch, hop, t)
            encodings.append(_take(h, batch[f"{hop}.result"])[0])
        return torch.cat(encodings, dim=-1) if len(encodings) > 1 else encodings[0]

    def pool(self, encodings: Tensor, batch: Batch) -> Tensor:
        """The graph embeddings: (models, batch size, hops·d)."""
        seats = batch["items"].numel()  # padding is summed into one seat more
        sums = sum_pool(encodings, batch["seat"][0], seats + 1)[:seats]
        return sums.view(self.models, -1, sums.shape[-1])

    def classify(self, embeddings: Tensor) -> Tensor:
        """The class scores: (models, graphs, classes)."""
        return self.net.head(embeddings * self.net.sum_scale)

    def _step(self, h: Tensor, batch: Batch, hop: int, t: int) -> Tensor:
        """`Block.forward`. It returns tokens, but at the last step only the centres."""
        block = self.net.blocks[hop]
        attention, noise = block.attention, batch.tensors.get(f"{hop}.noise")
        a = h + self._coordinates[t][batch[f"{hop}.place"]] if self.net.coordinates else h
        k, v = attention.key(a), attention.value(a)
        if t + 1 < self.net.steps:
            asker, other = batch[f"{hop}.query"], batch[f"{hop}.key"]
            k, v, bias = _take(k, other), _take(v, other), batch[f"{hop}.pair_bias"]
            lengths = batch.lengths[f"{hop}.tokens"]
        else:
            centre, asker, bias = (batch[f"{hop}.{part}"] for part in ("centre", "owner", "bias"))
            h = _take(h, centre)
            a = _take(a, centre) if self.net.coordinates else h
            noise = None if noise is None else noise.take(centre)
            lengths = batch.lengths[f"{hop}.sequences"]
        attended = _attend(attention.query(a), k, v, asker, bias, attention.heads)
        x = block.attention_norm(h + self._dropout(attended, noise, 2 * t))
        changed = self._ragged[hop](x, lengths) if self._is_ragged(x) else block.transition(x)
        return block.transition_norm(x + self._dropout(changed, noise, 2 * t + 1))

    def _is_ragged(self, x: Tensor) -> bool:
        """Looping over the models pays on the CPU, once the products outweigh the calls."""
        return x.is_cpu and x[0].numel() * self.inputs.config.hidden > RAGGED[0]

    def _dropout(self, x: Tensor, noise: Tensor | None, site: int) -> Tensor:
        if noise is None:
            return x
        rate = self.inputs.config.block_dropout
        return x * (uniform(site, noise, x.shape[-1]) >= rate) / (1 - rate)


RAGGED = [100_000]


def _take(x: Tensor, rows: Tensor) -> Tensor:
    """Rows of (models, rows, d), numbered through all the models."""
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)


def _attend(q: Tensor, k: Tensor, v: Tensor, asker: Tensor, bias: Tensor, heads: int) -> Tensor:
    """Equations 5 and 6 over a list of pairs: row p of k and v is offered to query `asker[p]`."""
    asker, shape = asker.flatten(), q.shape
    q, k, v = (x.view(-1, heads, shape[-1] // heads) for x in (q, k, v))
    products = (q.index_select(0, asker) * k).sum(-1)
    scores = torch.add(bias.view(-1, 1).to(q.dtype), products, alpha=1 / math.sqrt(q.shape[-1]))
    per_query, spread = q.new_zeros(q.shape[:2]), asker[:, None].expand_as(scores)
    top = per_query.scatter_reduce(0, spread, scores.detach(), "amax", include_self=False)
    weights = (scores - top.gather(0, spread)).exp()
    alpha = weights / per_query.scatter_add(0, spread, weights).gather(0, spread)
    return torch.zeros_like(q).index_add_(0, asker, alpha[..., None] * v).view(shape)
