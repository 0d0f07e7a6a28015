"""Several U2GNN models, computed side by side on packed batches."""

from __future__ import annotations

from collections.abc import Callable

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
    relu,
)
from u2gnn_lab.engine.layout import Packed
from u2gnn_lab.engine.resident import Resident
from u2gnn_lab.engine.weights import Weights, stock_shapes
from u2gnn_lab.inputs import Inputs
from u2gnn_lab.model.u2gnn import coordinate_embedding
from u2gnn_lab.sampler import kept, uniform_at


def recognises(model: nn.Module, inputs: Inputs, outputs: int) -> bool:
    """Whether a model has the stock one's parameters, so that the two can be compared at all."""
    shapes = {name: tuple(x.shape) for name, x in model.named_parameters()}
    return shapes == stock_shapes(inputs, outputs)


class Stack:
    def __init__(self, models: list[nn.Module], inputs: Resident) -> None:
        self.inputs, config = inputs, inputs.config
        outputs = len(models[0].get_parameter("head.bias"))
        shapes = stock_shapes(inputs, outputs)
        self.weights = weights = Weights(models, shapes, inputs.device)
        self.shift, self.spread = weights.buffer("shift"), weights.buffer("spread")
        self.sum_scale = weights.buffer("sum_scale")

        def linear(name: str) -> Linear:
            outputs, width = shapes[f"{name}.weight"]
            return Linear(
                weights.matrix(f"{name}.weight", width), weights.matrix(f"{name}.bias", outputs)
            )

        self.project = linear("project") if config.width else None
        self.head = linear("head")
        d = config.width or inputs.vocabulary.width
        self.blocks = [_Block(weights, config, hop, d) for hop in range(config.hops)]
        self.edge_embeddings = [
            Linear(weights.matrix(f"edge_embeddings.{hop}.weight", inputs.vocabulary.edge_width))
            for hop in range(config.hops if config.edges else 0)
        ]
        if config.readout:
            parts = (weights.matrix(f"readout.0.{p}", config.hops * d) for p in ("weight", "bias"))
            self.readout_norm, self.readout = LayerNorm(*parts), linear("readout.1")

    def features(self, nodes: Tensor) -> Tensor:
        """The standardised features of each model's lane of nodes, but for the sparse ones."""
        x = self.inputs.dense_rows(nodes.view(len(self.shift), -1))
        if not self.inputs.vocabulary.numeric_width:
            return x
        return x.sub_(self.shift[..., : x.shape[-1]]).div_(self.spread[..., : x.shape[-1]])

    def read(self, batch: Packed) -> tuple[Tensor, Back | None]:
        """`U2GNN.read`. Nothing before it has a gradient."""
        x, rate = self.features(batch["0.node"]), self.inputs.config.input_dropout
        if (keys := batch.tensors.get("input keys")) is not None:
            x *= kept(keys[:, None], batch["0.node"].view(len(x), -1), x.shape[-1], rate, x.dtype)
        if self.project is None:
            return x, None
        (weight, bias), dense = self.project, x.shape[-1]
        first = Linear(Weight(*(one[..., :dense] for one in weight)), bias)
        h, dense_back = first(x, input_gradient=False)
        if "sparse" not in batch.ends:
            return h, dense_back
        links, values = batch.links("sparse"), batch["sparse.value"]
        columns = weight.value[..., dense:].mT  # (models, sparse columns, d)
        if keys is not None:
            model = batch["sparse.column"] // columns.shape[1]
            column = batch["sparse.column"] - model * columns.shape[1]
            draws = uniform_at(keys.take(model), batch["sparse.node"], column + dense)
            values = values * (draws >= rate) / (1 - rate)

        def back(g: Tensor) -> Tensor:
            into_columns = links.backward(g.view(-1, g.shape[-1]), values)
            weight.grad[..., dense:].add_(into_columns.view_as(columns).mT)
            return dense_back(g)

        return h.add_(links.forward(columns.flatten(0, 1).contiguous(), values).view_as(h)), back

    def encode(self, batch: Packed, training: bool = True) -> tuple[Tensor, Callable]:
        """The outputs' summed encodings, (models, outputs, width), and the way back from them."""
        outputs, readouts, top = [], [], list[Back]()
        tapes: list[list[Back]] = [[] for _ in self.blocks]

        def through(tape: list[Back], result: tuple[Tensor, Back | None]) -> Tensor:
            if training and result[1]:
                tape.append(result[1])
            return result[0]

        h = through(tapes[0], self.read(batch))
        for hop, (block, tape) in enumerate(zip(self.blocks, tapes, strict=True)):
            if f"{hop}.entry" in batch.ends:
                h = through(tape, carry(batch.links(f"{hop}.entry"), h))
            if self.edge_embeddings:
                edges = self.inputs.edge_rows[batch[f"{hop}.edge"].view(len(h), -1)]
                embedded = self.edge_embeddings[hop](edges, input_gradient=False)
                h = through(tape, embedded).add_(h)
            for t in range(block.config.steps):
                h = through(tape, block.step(h, batch, t, training))
            output, readout = carry(batch.links(f"{hop}.readout"), h)
            outputs.append(output)
            readouts.append(readout)
        h = join(outputs)
        if self.inputs.config.readout:
            for layer in self.readout_norm, self.readout, relu:
                h = through(top, layer(h))
            h = through(top, carry(batch.links("readout"), h))

        def back(gradient: Tensor) -> None:
            while top:
                gradient = top.pop()(gradient)
            g = None
            for part in reversed(gradient.chunk(len(tapes), dim=-1)):
                g = readouts.pop()(part) if g is None else readouts.pop()(part).add_(g)
                tape = tapes[len(readouts)]
                while tape:
                    g = tape.pop()(g)

        return h, back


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
        """It returns the tokens, but at the last step only each sequence's centre."""
        config, hop, last = self.config, self.hop, t + 1 == self.config.steps
        pairs, axis = (f"{hop}.last", "sequences") if last else (f"{hop}.pairs", "tokens")
        own = h
        if config.prenorm:
            h, first_norm_back = self.attention_norm(h)
        asking = offered = h
        if config.coordinates:
            asking = offered = h + self.coordinates[t][batch[f"{hop}.place"]].view_as(h)
        if last:
            centre = batch.links(f"{hop}.centre")
            own, centre_back = carry(centre, own)
            asking = carry(centre, offered)[0] if config.coordinates or config.prenorm else own
        noise = batch.tensors.get(f"{hop}.{axis}.noise")
        drop_attended, drop_changed = (self._dropout(noise, 2 * t + site, own) for site in (0, 1))

        q, query_back = self.query(asking)
        kv, key_and_value_back = self.key_and_value(offered)
        bias, lengths = batch[f"{pairs}.bias"], batch.lengths[f"{hop}.{axis}"]
        attended, attend_back = attend(batch.links(pairs), bias, q, kv, config.heads)
        x = drop_attended(attended).add_(own) if config.residual else drop_attended(attended)
        normal, norm_back = (self.transition_norm if config.prenorm else self.attention_norm)(x)
        changed, transition_back = self.transition(normal, lengths, training)
        if config.prenorm:
            out = x + drop_changed(changed)
        else:
            out, last_norm_back = self.transition_norm(normal + drop_changed(changed))

        def back(g: Tensor) -> Tensor:
            if config.prenorm:
                g = norm_back(transition_back(drop_changed(g))).add_(g)
            else:
                g = last_norm_back(g)
                g = norm_back(g.add_(transition_back(drop_changed(g))))
            into_q, into_kv = attend_back(drop_attended(g))
            into_asking = query_back(into_q)
            if config.residual and not config.prenorm:
                into_asking += g
            into_h = key_and_value_back(into_kv)
            into_h += centre_back(into_asking) if last else into_asking
            if not config.prenorm:
                return into_h
            into_h = first_norm_back(into_h)
            return into_h.add_(centre_back(g) if last else g) if config.residual else into_h

        return out, back

    def _dropout(self, noise: Tensor | None, site: int, like: Tensor) -> Back:
        if noise is None:
            return lambda x: x
        keep = kept(site, noise, like.shape[-1], self.config.block_dropout, like.dtype).view_as(
            like
        )
        return lambda x: x * keep
