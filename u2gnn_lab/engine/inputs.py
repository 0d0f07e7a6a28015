"""A dataset made ready for the model, on the device that will use it."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import NO_COLUMN, Vocabulary
from u2gnn_lab.engine.ordering import distinct
from u2gnn_lab.sampler import Sampler, fingerprint, stream


class Inputs:
    """Features and neighbourhoods. Dense feature rows are built only for the nodes asked for."""

    def __init__(
        self, data: GraphDataset, vocabulary: Vocabulary, config: Config, device: torch.device
    ) -> None:
        self.data, self.vocabulary, self.config, self.device = data, vocabulary, config, device
        self.sampler = Sampler(data, config.neighbors, device)
        self.graph_ptr = self.tensor(data.graph_ptr)
        self.sizes = self.tensor(data.sizes)
        hot, values = vocabulary.encode(data)
        self.blank = data.num_nodes  # one more row, without features, stands for a hidden node
        self.hot = self.tensor(np.pad(hot, ((0, 1), (0, 0)), constant_values=NO_COLUMN))
        self.values = self.tensor(np.pad(values, ((0, 1), (0, 0))))
        self.keys = fingerprint(torch.cat([self.hot, self.values.view(torch.int32)], 1), True)
        self.examples, self.kinds = distinct(self.keys)  # nodes of a kind have equal features
        # Row NO_COLUMN, the last, is all zeros.
        width = vocabulary.one_hot_width
        self._one_hot = torch.eye(width + 1, width, device=device)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def rows(self, nodes: Tensor) -> Tensor:
        """The feature vectors of these nodes, along a new last axis."""
        x = self._one_hot[self.hot[nodes]].sum(-2)
        return torch.cat([x, self.values[nodes]], -1) if self.values.shape[1] else x

    @cached_property
    def typical(self) -> list[Tensor]:
        """For each hop, the sequence that every node has at prediction time."""
        keys, sequences = self.keys[: self.blank], []
        for hop in range(self.config.hops):
            key = stream(self.config.seed, 0, 0, f"prediction {hop}")
            sequences.append(self.sampler.typical(keys, key))
            if hop + 1 < self.config.hops:
                keys = fingerprint(keys[sequences[-1]], self.config.coordinates)
        return sequences
