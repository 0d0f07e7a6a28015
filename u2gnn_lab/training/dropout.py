"""Dropout for U2GNN whose masks, like every other draw, are a hash of what they are drawn for.

So the autograd trainer and the engine drop the same numbers, on any device.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.batch import Batch
from u2gnn_lab.config import Config
from u2gnn_lab.inputs import Keys
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.sampler import kept, scramble


class KeyedDropout(nn.Module):
    """Each row's mask follows from `key` and its entry in `ids`. Each call takes the next key."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self.key, self.ids = rate, 0, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or x.shape[:-1] != self.ids.shape:  # an edit may use it elsewhere
            return functional.dropout(x, self.rate, self.training)
        self.key += 1
        return x * kept(self.key - 1, self.ids, x.shape[-1], self.rate, x.dtype)


class Dropouts:
    """Takes the place of a model's idle dropout layers. One with a rate of its own is left."""

    def __init__(self, model: Wrapped, config: Config) -> None:
        rate = config.dropout if config.mode == "supervised" else 0
        self.embedding = _replace(model.holder, "embedding_dropout", rate)
        self.input = _replace(model.holder, "input_dropout", config.input_dropout)
        blocks = getattr(model.holder, "blocks", ())
        self.blocks = [_replace(block, "block_dropout", config.block_dropout) for block in blocks]

    def aim(self, batch: Batch, items: Tensor, keys: Keys) -> None:
        if self.input:
            self.input.key, self.input.ids = keys("input"), batch.nodes
        if self.embedding:
            self.embedding.key, self.embedding.ids = keys("dropout"), items
        for hop, (layer, sequences) in enumerate(zip(self.blocks, batch.sequences, strict=False)):
            if layer:
                noise = scramble(batch.nodes[: len(sequences)] + keys("block"))
                places = torch.arange(sequences.shape[1], device=noise.device)
                layer.key, layer.ids = 0, scramble(scramble(noise + hop)[:, None] + places)


def _replace(owner: nn.Module, name: str, rate: float) -> KeyedDropout | None:
    if not rate or getattr(getattr(owner, name, None), "p", None) != 0:
        return None
    setattr(owner, name, layer := KeyedDropout(rate))
    return layer
