"""Many models' parameters as the rows of one matrix, so that one call can update them all."""

from __future__ import annotations

import copy

import torch
from torch import Tensor

from u2gnn_lab.engine.layers import Weight
from u2gnn_lab.model.u2gnn import U2GNN


class Weights:
    """Row m of `values` is all of model m's parameters, and row m of `grads` their gradients."""

    def __init__(self, models: list[U2GNN], device: torch.device) -> None:
        self._models, self._spans, stop = models, {}, 0
        for name, parameter in models[0].named_parameters():
            self._spans[name] = stop, (stop := stop + parameter.numel())
        rows = [torch.cat([x.flatten() for x in _as_stored(model)]) for model in models]
        self.values = torch.stack(rows).to(device)
        self.grads = torch.zeros_like(self.values)

    def matrix(self, first: str, columns: int, last: str | None = None) -> Weight:
        """The parameters from `first` to `last`, viewed as (models, rows, columns)."""
        span = slice(self._spans[first][0], self._spans[last or first][1])
        return Weight(*(x[:, span].unflatten(1, (-1, columns)) for x in (self.values, self.grads)))

    def buffer(self, name: str) -> Tensor:
        """One of the models' fixed vectors, as (models, 1, width)."""
        values = torch.stack([model.get_buffer(name) for model in self._models])
        return values[:, None].to(self.values.device)

    def model(self, index: int, row: Tensor | None = None) -> U2GNN:
        """One plain model on the CPU, with its current parameters or those in `row`."""
        model = copy.deepcopy(self._models[index])
        row = (self.values[index] if row is None else row).cpu()
        for x, (start, stop) in zip(_as_stored(model), self._spans.values(), strict=True):
            x.copy_(row[start:stop].view(x.shape))
        return model


def _as_stored(model: U2GNN) -> list[Tensor]:
    """Views of the parameters. W1 is transposed, so that b1 follows as one more row of it."""
    return [
        parameter.detach().T if name.endswith("expand.weight") else parameter.detach()
        for name, parameter in model.named_parameters()
    ]
