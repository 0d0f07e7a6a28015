"""One model in training: which graphs it learns from, and where it starts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import spans
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.model.u2gnn import U2GNN
from u2gnn_lab.sampler import stream

FINAL = -1
"""The fold number of the model that learns from every graph."""


@dataclass(frozen=True)
class Learner:
    fold: int  # names its random streams
    graphs: np.ndarray

    def initial_model(self, inputs: Inputs, outputs: int) -> U2GNN:
        """Seeded weights, and scalers measured on this learner's graphs alone."""
        config, data, vocabulary = inputs.config, inputs.data, inputs.vocabulary
        model = build_model(config, vocabulary, outputs, self.fold)
        if numeric := vocabulary.numeric_width:
            nodes = spans(data.graph_ptr[self.graphs], data.sizes[self.graphs])
            values = inputs.values[inputs.tensor(nodes), :numeric].cpu().double()
            spread = values.std(0, correction=0)
            columns = slice(vocabulary.one_hot_width, vocabulary.one_hot_width + numeric)
            model.shift[columns] = values.mean(0)
            model.spread[columns] = spread.where(spread > 1e-12, 1.0)
        if config.scale_sums:
            model.sum_scale.fill_(1 / data.sizes[self.graphs].mean())
        return model


def build_model(config: Config, vocabulary: Vocabulary, outputs: int, fold: int = FINAL) -> U2GNN:
    """A model with torch's usual initial weights, drawn from the fold's own stream."""
    with torch.random.fork_rng(devices=[]):  # leaves the caller's random numbers alone
        model = U2GNN(
            vocabulary.width, outputs, config.steps, config.hidden, config.coordinates,
            width=config.width, hops=config.hops, heads=config.heads,
        )  # fmt: skip
    generator = torch.Generator().manual_seed(stream(config.seed, fold, 0, "weights"))
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            for parameter in layer.parameters():
                bound = layer.in_features**-0.5
                nn.init.uniform_(parameter, -bound, bound, generator=generator)
    return model
