"""What a prediction is about. These things are the task's *items*, numbered from 0."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from u2gnn_lab.data.dataset import GraphDataset, spans

if TYPE_CHECKING:
    from u2gnn_lab.batch import Batch
    from u2gnn_lab.inputs import Inputs, Keys

_NODES_AT_ONCE = 4096


class Level(ABC):
    noun: str
    pooled: bool  # the readout: whether an item's embedding is a sum over nodes

    def __init__(self, data: GraphDataset) -> None:
        self.data = data

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def ids(self) -> pd.DataFrame:
        """A row for each item, under the user's own ids."""

    @abstractmethod
    def visible_nodes(self, items: np.ndarray) -> np.ndarray:
        """The nodes whose features a model that trains on these items may measure."""

    @abstractmethod
    def mean_size(self, items: np.ndarray) -> float:
        """How many nodes the readout sums for an item."""

    @abstractmethod
    def read_out(self, rows: np.ndarray) -> np.ndarray:
        """From a row for each node to a row for each item."""

    @abstractmethod
    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, trees: bool) -> Batch:
        """These items as a model reads them. With `trees`, it needs only the neighbours drawn."""

    @abstractmethod
    def portions(self, items: np.ndarray) -> list[np.ndarray]:
        """The items in order, in batches of a size that suits prediction."""


class Graphs(Level):
    noun, pooled = "graph", True

    def __len__(self) -> int:
        return len(self.data)

    def ids(self) -> pd.DataFrame:
        return pd.DataFrame({"graph": self.data.graph_ids})

    def visible_nodes(self, items: np.ndarray) -> np.ndarray:
        return spans(self.data.graph_ptr[items], self.data.sizes[items])

    def mean_size(self, items: np.ndarray) -> float:
        return float(self.data.sizes[items].mean())

    def read_out(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.data.graph_ptr[:-1])

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, trees: bool) -> Batch:
        return inputs.graphs(items, keys)

    def portions(self, items: np.ndarray) -> list[np.ndarray]:
        portion = self.data.sizes[items].cumsum() // _NODES_AT_ONCE
        return np.split(items, np.flatnonzero(np.diff(portion)) + 1)
