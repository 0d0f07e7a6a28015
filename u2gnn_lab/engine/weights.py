"""Many models' parameters as the rows of one matrix, so that one call can update them all."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from u2gnn_lab.engine.layers import Weight
from u2gnn_lab.inputs import Inputs

Shapes = dict[str, tuple[int, ...]]


def stock_shapes(inputs: Inputs, outputs: int) -> Shapes:
    """The parameters that the engine knows, in the order in which a row holds them."""
    config, features = inputs.config, inputs.vocabulary.width
    d, k = config.width or features, config.hidden
    shapes: Shapes = {}

    def layer(name: str, *shape: int) -> None:
        shapes.update({f"{name}.weight": shape, f"{name}.bias": shape[:1]})

    if config.width:
        layer("project", d, features)
    for block in (f"blocks.{hop}" for hop in range(config.hops)):
        shapes |= {f"{block}.attention.{part}.weight": (d, d) for part in ("query", "key", "value")}
        layer(f"{block}.attention_norm", d)
        layer(f"{block}.transition.expand", k, d)
        layer(f"{block}.transition.reduce", d, k)
        layer(f"{block}.transition_norm", d)
    if config.edges:
        for hop in range(config.hops):
            shapes[f"edge_embeddings.{hop}.weight"] = d, inputs.vocabulary.edge_width
    if config.readout:
        layer("readout.0", config.hops * d)
        layer("readout.1", config.readout, config.hops * d)
    layer("head", outputs, encoding_width(inputs))
    return shapes


def encoding_width(inputs: Inputs) -> int:
    config = inputs.config
    return config.readout or config.hops * (config.width or inputs.vocabulary.width)


class Weights:
    """Row m of `values` is all of model m's parameters, and row m of `grads` their gradients."""

    def __init__(self, models: list[nn.Module], shapes: Shapes, device: torch.device) -> None:
        self._models, self.shapes, self._spans, stop = models, shapes, {}, 0
        for name, shape in shapes.items():
            self._spans[name] = slice(stop, stop := stop + math.prod(shape))
        values = next(models[0].parameters()).detach().new_empty(len(models), stop)
        for model, row in zip(models, values, strict=True):
            for name, view in self.named(row).items():
                view.copy_(model.get_parameter(name).detach())
        self.values = values.to(device)
        self.grads = torch.zeros_like(self.values)

    def named(self, row: Tensor) -> dict[str, Tensor]:
        """Views of one row. W1 is kept transposed, so that b1 follows as one more row of it."""
        return {
            name: row[self._spans[name]].view(shape[::-1]).T
            if name.endswith("expand.weight")
            else row[self._spans[name]].view(shape)
            for name, shape in self.shapes.items()
        }

    def matrix(self, first: str, columns: int, last: str | None = None) -> Weight:
        """The parameters from `first` to `last`, viewed as (models, rows, columns)."""
        span = slice(self._spans[first].start, self._spans[last or first].stop)
        return Weight(*(x[:, span].unflatten(1, (-1, columns)) for x in (self.values, self.grads)))

    def buffer(self, name: str) -> Tensor:
        """One of the models' fixed vectors, as (models, 1, width)."""
        values = torch.stack([model.get_buffer(name) for model in self._models])
        return values[:, None].to(self.values)
