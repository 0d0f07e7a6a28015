"""The inputs as the engine needs them: on its device, with equal nodes found."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.ordering import distinct
from u2gnn_lab.inputs import Inputs
from u2gnn_lab.sampler import Sampler


class Resident(Inputs):
    def __init__(self, inputs: Inputs, device: str) -> None:
        vars(self).update(vars(inputs))
        vars(self).pop("typical", None)
        self.source, self.device = inputs, torch.device(device)
        for name, value in vars(inputs).items():
            if torch.is_tensor(value):
                setattr(self, name, value.to(self.device))
        config = inputs.config
        if device != "cpu":
            self.sampler = Sampler(
                inputs.data, config.neighbors, self.device, exact=config.exact_neighbors
            )
        self.graph_ptr, self.sizes = self.tensor(self.data.graph_ptr), self.tensor(self.data.sizes)
        self.examples, self.kinds = distinct(self.keys)  # nodes of a kind have equal features
        if self.sparse is not None:
            self.sparse_values = self.tensor(self.sparse.data)
            self.sparse_starts = self.tensor(self.sparse.indptr).long()
            self.sparse_columns = self.tensor(self.sparse.indices).long()

    def tensor(self, array: np.ndarray) -> Tensor:
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    @cached_property
    def typical(self) -> list[Tensor]:
        return [sequences.to(self.device) for sequences in self.source.typical]
