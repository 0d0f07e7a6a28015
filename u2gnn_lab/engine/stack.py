"""Several U2GNN models, computed side by side on packed batches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.config import Config
from u2gnn_lab.engine.layers import (
    Back,
    LayerNorm,
    Linear,
    Transition,
    Weight,
    attend,
    carry,
    join,
)
from u2gnn_lab.engine.layout import Buckets, Packed
from u2gnn_lab.engine.packing import Resident, make_schedule, pack, unfold, visits
from u2gnn_lab.model.u2gnn import coordinate_embedding
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.inputs import Inputs, kept

_BATCH_NODES = 16_384  # at prediction time


class Weights:
    """Model m's parameters are row m of `values`, so that one call can update every model."""

    def __init__(self, models: list[nn.Module], device: torch.device) -> None:
        self.shapes = {name: x.shape for name, x in models[0].named_parameters()}
        self._spans, stop = {}, 0
        for name, shape in self.shapes.items():
            self._spans[name] = slice(stop, stop + math.prod(shape))
            stop += math.prod(shape)
        values = next(models[0].parameters()).detach().new_empty(len(models), stop)
        for model, row in zip(models, values, strict=True):
            for name, view in self.named(row).items():
                view.copy_(model.get_parameter(name).detach())
        self.values = values.to(device)
        self.grads = torch.zeros_like(self.values)

    def named(self, row: Tensor) -> dict[str, Tensor]:
        """View one row as named tensors. W1 is kept transposed, with b1 as one more row of it."""
        return {
            name: row[self._spans[name]].view(shape[::-1]).T
            if name.endswith("expand.weight")
            else row[self._spans[name]].view(shape)
            for name, shape in self.shapes.items()
        }

    def matrix(self, first: str, columns: int, last: str | None = None) -> Weight:
        """View the parameters from `first` to `last` as (models, rows, columns)."""
        span = slice(self._spans[first].start, self._spans[last or first].stop)
        return Weight(*(x[:, span].unflatten(1, (-1, columns)) for x in (self.values, self.grads)))


class Stack:
    def __init__(self, models: list[Wrapped], inputs: Resident) -> None:
        self.inputs, config = inputs, inputs.config
        self.weights = weights = Weights([model.network for model in models], inputs.device)
        self.shift, self.spread, self.sum_scale = (
            torch.stack([model.get_buffer(name) for model in models])[:, None].to(weights.values)
            for name in ("shift", "spread", "network.sum_scale")
        )

        def linear(name: str) -> Linear:
            outputs, width = weights.shapes[f"{name}.weight"]
            return Linear(
                weights.matrix(f"{name}.weight", width), weights.matrix(f"{name}.bias", outputs)
            )

        self.project = linear("project") if config.width else None
        self.head = linear("head")
        d = config.width or inputs.vocabulary.width
        self.blocks = [_Block(weights, config, hop, d) for hop in range(config.hops)]

    def features(self, nodes: Tensor) -> Tensor:
        """Standardise the features of each model's nodes."""
        x = self.inputs.dense_rows(nodes.view(len(self.shift), -1))
        return x.sub_(self.shift).div_(self.spread) if self.inputs.vocabulary.numeric_width else x

    def encode(self, batch: Packed, training: bool = True) -> tuple[Tensor, Callable]:
        """Return the summed encodings, (models, outputs, width), and their backward function."""
        outputs, readouts = [], []
        tapes: list[list[Back]] = [[] for _ in self.blocks]

        def through(tape: list[Back], result: tuple[Tensor, Back]) -> Tensor:
            if training:
                tape.append(result[1])
            return result[0]

        h = self.features(batch["0.node"])
        if self.project:
            h = through(tapes[0], self.project(h, input_gradient=False))
        for hop, (block, tape) in enumerate(zip(self.blocks, tapes, strict=True)):
            if f"{hop}.entry" in batch.ends:
                h = through(tape, carry(batch.links(f"{hop}.entry"), h))
            for t in range(block.config.steps):
                h = through(tape, block.step(h, batch, t, training))
            output, readout = carry(batch.links(f"{hop}.readout"), h)
            outputs.append(output)
            readouts.append(readout)

        def back(gradient: Tensor) -> None:
            g = None
            for part in reversed(gradient.chunk(len(tapes), dim=-1)):
                g = readouts.pop()(part) if g is None else readouts.pop()(part).add_(g)
                tape = tapes[len(readouts)]
                while tape:
                    g = tape.pop()(g)

        return join(outputs), back


class _Block:
    """`model.u2gnn.Block`, for one hop."""

    def __init__(self, weights: Weights, config: Config, hop: int, d: int) -> None:
        def matrix(first: str, columns: int = d, last: str = "") -> Weight:
            return weights.matrix(f"blocks.{hop}.{first}", columns, f"blocks.{hop}.{last or first}")

        self.config, self.hop = config, hop
        self.query = Linear(matrix("attention.query.weight"))
        self.key_and_value = Linear(matrix("attention.key.weight", d, "attention.value.weight"))
        self.attention_norm, self.transition_norm = (
            LayerNorm(matrix(f"{name}_norm.weight"), matrix(f"{name}_norm.bias"))
            for name in ("attention", "transition")
        )
        self.transition = Transition(
            matrix("transition.expand.weight", config.hidden, "transition.expand.bias"),
            matrix("transition.reduce.weight", config.hidden),
            matrix("transition.reduce.bias"),
        )
        places = torch.arange(1, config.neighbors + 2).to(weights.values)
        self.coordinates = [coordinate_embedding(places, t + 1, d) for t in range(config.steps)]

    def step(self, h: Tensor, batch: Packed, t: int, training: bool) -> tuple[Tensor, Back]:
        """Refine the tokens once. The last step returns only each sequence's centre."""
        config, hop, last = self.config, self.hop, t + 1 == self.config.steps
        pairs, axis = (f"{hop}.last", "sequences") if last else (f"{hop}.pairs", "tokens")
        skip = asking = offered = h
        if config.coordinates:
            asking = offered = h + self.coordinates[t][batch[f"{hop}.place"]].view_as(h)
        if last:
            centre = batch.links(f"{hop}.centre")
            skip, centre_back = carry(centre, skip)
            asking = carry(centre, offered)[0] if config.coordinates else skip
        noise = batch.tensors.get(f"{hop}.{axis}.noise")
        drop_attended, drop_changed = (self._dropout(noise, 2 * t + site, skip) for site in (0, 1))

        q, query_back = self.query(asking)
        kv, key_and_value_back = self.key_and_value(offered)
        bias, lengths = batch[f"{pairs}.bias"], batch.lengths[f"{hop}.{axis}"]
        attended, attend_back = attend(batch.links(pairs), bias, q, kv, config.heads)
        normal, norm_back = self.attention_norm(drop_attended(attended).add_(skip))
        changed, transition_back = self.transition(normal, lengths, training)
        out, last_norm_back = self.transition_norm(normal + drop_changed(changed))

        def back(g: Tensor) -> Tensor:
            g = last_norm_back(g)
            g = norm_back(g.add_(transition_back(drop_changed(g))))
            into_q, into_kv = attend_back(drop_attended(g))
            into_asking = query_back(into_q).add_(g)
            into_h = key_and_value_back(into_kv)
            return into_h.add_(centre_back(into_asking) if last else into_asking)

        return out, back

    def _dropout(self, noise: Tensor | None, site: int, like: Tensor) -> Back:
        if noise is None:
            return lambda x: x
        keep = kept(site, noise, like.shape[-1], self.config.block_dropout, like.dtype)
        return lambda x: x * keep.view_as(x)


def plan_inference(
    inputs: Resident, graphs: list[np.ndarray], pooled: bool = True
) -> Iterator[Packed]:
    """Yield batches that give each model its own graphs. They can be used again and again."""
    batch_size = max(1, int(_BATCH_NODES / len(graphs) / inputs.data.sizes.mean()))
    buckets = None if inputs.device.type == "cpu" else Buckets()
    schedule = make_schedule(list(map(inputs.tensor, graphs)), batch_size)
    for visit in visits(inputs, schedule):
        hops = unfold(
            inputs, visit, lambda nodes, _, hop: inputs.eval_sequences[hop].index_select(0, nodes)
        )
        yield from pack(inputs, visit, hops, pooled).batches(buckets)


@torch.no_grad()
def embed(stack: Stack, batches: Iterable[Packed]) -> Tensor:
    """Embed the batches, as (models, outputs, width). Zeros may follow a model's graphs."""
    parts = []
    for batch in batches:
        encodings, _ = stack.encode(batch, training=False)
        parts.append(encodings[:, : max(batch.lengths["outputs"])])
    return torch.cat(parts, dim=1)


def embeddings(model: Wrapped, inputs: Inputs, pooled: bool, device: str) -> Tensor:
    """Embed each graph of the dataset if `pooled`, or else each node, and return it on the CPU."""
    resident, count = Resident(inputs, device), len(inputs.data)
    batches = plan_inference(resident, [np.arange(count)], pooled)
    return embed(Stack([model], resident), batches)[0, : count if pooled else None].cpu()
