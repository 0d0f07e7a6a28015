"""What a prediction is about. These things are the task's *items*, numbered from 0."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.config import FULL_ON_NODES, Config
from u2gnn_lab.data.dataset import GraphDataset, spans
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.batch import Batch
    from u2gnn_lab.evaluation.folds import Fold
    from u2gnn_lab.inputs import Inputs, Keys
    from u2gnn_lab.tasks.targets import Target

_NODES_AT_ONCE = 4096
WHOLE_GRAPH_NODES = 30_000
"""Up to this many nodes, all the training nodes can be one batch, however deep their trees."""


class Level(ABC):
    noun: str
    pooled: bool  # the readout: whether an item's embedding is a sum over nodes
    tested_once: bool  # whether the folds' test sets must be disjoint
    maps: tuple[str, ...]  # what a map can show. The first is the items
    rivals: tuple[str, ...]  # the models that `compare` runs unless it is told which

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

    @abstractmethod
    def item(self, graph: int, node: int | None) -> int:
        """The item that is in view when this node of this graph is."""

    @abstractmethod
    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        """The position of each item's graph."""

    @abstractmethod
    def taught(self, fold: Fold) -> np.ndarray:
        """The items that a model with no epoch to choose is fitted to."""

    @abstractmethod
    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        """The same data filed in another order, and where each of its items stood before."""

    @abstractmethod
    def name(self, item: int) -> str:
        """As "graph 12"."""

    def find(self, name: Any) -> int | None:
        """The item at this position, or with this id. None for anything else."""
        if isinstance(name, int | np.integer):
            if not 0 <= name < len(self):
                raise LabError(
                    f"{self.noun} must be from 0 to {len(self) - 1}, or an id; got {name}."
                )
            return int(name)
        ids = self.ids()[self.noun].astype(str).tolist() if isinstance(name, str) else []
        return ids.index(name) if ids and name in ids else None

    def settings(self, config: Config, target: Target | None) -> dict[str, Any]:
        """Where this level departs from the resolved preset."""
        return {}

    def alternatives(self, config: Config) -> list[dict[str, Any]]:
        """Sets of settings for validation to choose among, in place of the preset's usual ones."""
        return []


class Graphs(Level):
    noun, pooled, tested_once, maps = "graph", True, True, ("graphs", "nodes")
    rivals = (
        "majority", "histogram", "wl", "graphlet", "gcn", "graphsage", "gat", "gin", "untrained",
        "u2gnn",
    )  # fmt: skip

    def item(self, graph: int, node: int | None) -> int:
        return graph

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return items

    def taught(self, fold: Fold) -> np.ndarray:
        return fold.known

    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        order = random.permutation(len(self))
        return self.data.subset(order), order

    def name(self, item: int) -> str:
        return f"graph {self.data.graph_ids[item]}"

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

    def settings(self, config: Config, target: Target | None) -> dict[str, Any]:
        """Atoms know their rings already, and a rare ring's walks lie far outside the rest."""
        reads_atoms = config.preset == "full" and config.atom_features and self.data.smiles
        return {"walks": 0} if reads_atoms else {}


class Nodes(Level):
    """The items are the nodes of every graph. A model sees all features, and some labels."""

    noun, pooled, tested_once, maps = "node", False, False, ("nodes",)
    rivals = "majority", "features", "propagation", "gcn", "graphsage", "gat", "untrained", "u2gnn"

    def __len__(self) -> int:
        return self.data.num_nodes

    def item(self, graph: int, node: int | None) -> int:
        return int(self.data.graph_ptr[graph]) + (node or 0)

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return self.data.graph_of_node[items]

    def taught(self, fold: Fold) -> np.ndarray:
        """Validation nodes often outnumber the training ones, which would be an unfair start."""
        return fold.train

    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        data, draws = self.data, random.random(len(self))
        order = np.lexsort([draws, random.permutation(len(data))[data.graph_of_node]])
        return data.piece(order), order

    def name(self, item: int) -> str:
        data, graph = self.data, self.data.graph_of_node[item]
        within = item - data.graph_ptr[graph]
        return f"node {within if data.node_ids is None else data.node_ids[item]}"

    def ids(self) -> pd.DataFrame:
        data = self.data
        within = np.arange(data.num_nodes) - data.graph_ptr[data.graph_of_node]
        graphs = pd.Series(data.graph_ids).to_numpy()[data.graph_of_node]
        names = within if data.node_ids is None else list(data.node_ids)
        return pd.DataFrame({"graph": graphs, "node": names})

    def visible_nodes(self, items: np.ndarray) -> np.ndarray:
        return np.arange(self.data.num_nodes)

    def mean_size(self, items: np.ndarray) -> float:
        return 1.0

    def read_out(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, trees: bool) -> Batch:
        return inputs.around(items, keys, trees)

    def portions(self, items: np.ndarray) -> list[np.ndarray]:
        return np.array_split(items, -(-len(items) // WHOLE_GRAPH_NODES))

    def settings(self, config: Config, target: Target | None) -> dict[str, Any]:
        """`full` has two sets. It takes the one for few labels if features outnumber them.

        That rule reads no label's value, so it can learn nothing of the test nodes.
        """
        if config.preset != "full" or config.has_table:
            return {} if config.has_table else {"batch_size": 128}
        data = self.data
        features = len(data.attribute_names) + len(data.sparse_attribute_names)
        labels = len(data.label_names) if features == 0 else 0
        taught = 0.6 * len(target.labelled) if target else 0
        if data.own_splits is not None:
            taught = int(np.count_nonzero(data.own_splits[0] == 1))
        few = taught < max(features + labels, 100)
        own = FULL_ON_NODES["few labels" if few else "many labels"]
        if config.mode == "unsupervised":
            own = FULL_ON_NODES["unsupervised"]
        return self._sized(own)

    def alternatives(self, config: Config) -> list[dict[str, Any]]:
        if (config.preset, config.mode) != ("full", "supervised"):
            return []
        return [self._sized(FULL_ON_NODES[name]) for name in ("few labels", "many labels")]

    def _sized(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | (FULL_ON_NODES["large graph"] if len(self) > WHOLE_GRAPH_NODES else {})
