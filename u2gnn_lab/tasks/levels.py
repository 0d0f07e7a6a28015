"""What a prediction is about. These things are the task's *items*, numbered from 0."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset, spans
from u2gnn_lab.data.load import as_new_graphs
from u2gnn_lab.data.walks import community_vectors
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config
    from u2gnn_lab.evaluation.folds import Fold
    from u2gnn_lab.model.batch import Batch, Reads
    from u2gnn_lab.tasks.targets import Target
    from u2gnn_lab.training.inputs import Inputs, Keys

_NODES_AT_ONCE = 4096
_WHOLE_GRAPH_STEPS = 8  # in an epoch, where each step reads the whole graph
WHOLE_GRAPH_NODES = 30_000
"""Up to this many nodes, all the training nodes can be one batch, however deep their trees."""
_LEARNED_BY_HEART = 50  # with fewer nodes, a deep network finds the communities from the labels
_NODE_VISITS = 8_000_000  # the most nodes × epochs that `full` spends on a set of graphs


class Level(ABC):
    noun: str
    pooled: bool  # the readout: whether an item's embedding is a sum over nodes
    read_out_as: str  # the same, as an adjective before "encodings"
    transductive = False  # whether it predicts items of the very graph that it learns from
    row_width = 0  # of the network's outputs, if a `readout` follows
    no_shares = ""  # why an output does not split into a share for each node
    maps: tuple[str, ...]  # what a map can show. The first is the items

    def __init__(self, data: GraphDataset) -> None:
        self.data = data

    def of(self, data: GraphDataset) -> Self:
        """Return the same kind of level for other graphs."""
        return type(self)(data)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def ids(self) -> pd.DataFrame:
        """Return a row for each item, with the user's own ids."""

    @property
    def mapped(self) -> Level:
        """Return the level whose items have embeddings: for links, the nodes."""
        return self

    def seen_by(self, train: np.ndarray) -> GraphDataset:
        """Return the graphs that a model may see when it trains on these items."""
        return self.data

    def seen_by_all(self) -> GraphDataset:
        """Return the graphs that every fold may see. They fix the feature columns."""
        return self.data

    def visible_nodes(self, items: np.ndarray) -> np.ndarray:
        """Return the nodes on which features are standardised, for these training items."""
        return np.arange(self.data.num_nodes)

    def mean_size(self, items: np.ndarray) -> float:
        """Return how many nodes are summed for one of these items, on average."""
        return 1.0

    def read_out(self, rows: np.ndarray) -> np.ndarray:
        """Pool a row for each node into a row for each of `mapped`'s items."""
        return rows

    def readout(self) -> Any:
        """Build the module that turns the network's rows into outputs, if one is needed."""
        return None

    def items_of(self, nodes: np.ndarray) -> np.ndarray:
        """Return the item that each of these nodes is part of."""
        return nodes

    def by_graph(self, embeddings: np.ndarray) -> np.ndarray:
        """Sum `mapped`'s embeddings into a row for each graph."""
        return np.add.reduceat(embeddings, self.data.graph_ptr[:-1])

    def piece(self, nodes: np.ndarray) -> GraphDataset:
        """Cut out a small task of the same kind, on these nodes."""
        return self.data.piece(nodes)

    def new(
        self, given: Any, train: np.ndarray | None, needed: Sequence[str], **reading: Any
    ) -> GraphDataset:
        """Read the input of `predict` as a dataset. `train` is None for the mean of the folds."""
        return as_new_graphs(given, self.data, needed=needed, **reading)

    def resolve_splits(self, splits: Any, config: Config) -> tuple[GraphDataset, Any]:
        """Return the data, and the user's `splits` as positions among its items."""
        return self.data, splits

    def describe_splits(self, count: int) -> str:
        """Name the splits that come with the data."""
        return f"the set's own {counted(count, 'split')}"

    def batches(
        self, inputs: Inputs, order: Tensor, sizes: list[int], keys: Keys, reads: Reads
    ) -> Iterator[Batch]:
        """Yield one epoch's batches, with the training items in this order."""
        for items in order.split(sizes):
            yield replace(self.batch(inputs, items.numpy(), keys, reads), items=items)

    @abstractmethod
    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        """Make a batch of these items. With `keys`, their neighbours are sampled afresh."""

    def batch_sizes(self, items: np.ndarray, most: int) -> list[int]:
        """Return the size of each batch in an epoch over these items."""
        return [min(most, len(items) - start) for start in range(0, len(items), most)]

    @abstractmethod
    def step_nodes(self, config: Config) -> float:
        """Estimate how many nodes one step of training encodes at each hop."""

    @property
    def groups(self) -> np.ndarray | None:
        """Return each item's group, if the data says that some items must share a fold."""
        return None

    def copies(self) -> np.ndarray:
        """Return, for each item, the first item that a model cannot tell from it."""
        return np.arange(len(self))

    def inseparable(self) -> np.ndarray:
        """Return, for each item, the first item so like it that they must share a fold."""
        return np.arange(len(self))

    def prediction_rows(self, folds: Sequence[Fold]) -> tuple[np.ndarray, np.ndarray]:
        """Return the item and the fold of each row of predictions: each fold's test items."""
        numbers = [np.full(len(fold.test), fold.number) for fold in folds]
        return np.concatenate([fold.test for fold in folds]), np.concatenate(numbers)

    @abstractmethod
    def eval_batches(self, inputs: Inputs, items: np.ndarray, reads: Reads) -> Iterator[Batch]:
        """Yield the items in order, in batches that suit prediction."""

    @abstractmethod
    def item(self, graph: int, node: int | None) -> int:
        """Return the item that this node of this graph belongs to."""

    @abstractmethod
    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        """Return the position of each item's graph."""

    @abstractmethod
    def train_indices(self, fold: Fold) -> np.ndarray:
        """Return the training items of a model that needs no validation, such as a probe."""

    @abstractmethod
    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        """Return the data in a random order, and each item's old position."""

    @abstractmethod
    def name(self, item: int) -> str:
        """Name an item, as in "graph 12"."""

    def find(self, name: Any) -> int | None:
        """Find the item with this id, or return None. A position out of range is refused."""
        if isinstance(name, int | np.integer):
            if not 0 <= name < len(self):
                raise LabError(
                    f"{self.noun} must be from 0 to {len(self) - 1}, or an id; got {name}."
                )
            return int(name)
        ids = self.ids()[self.noun].astype(str).tolist() if isinstance(name, str) else []
        return ids.index(name) if ids and name in ids else None

    @abstractmethod
    def variants(self, labels: int | None, label_share: float) -> list[str]:
        """Choose among `presets.FULL_VARIANTS`. `labels` is None in unsupervised learning."""

    def settings(
        self, values: dict[str, Any], target: Target | None, u2gnn: bool, own_loss: bool
    ) -> dict[str, Any]:
        """Return the settings in which this level departs from a preset's `values`."""
        return {}


class Graphs(Level):
    noun, pooled, read_out_as, maps = "graph", True, "summed ", ("graphs", "nodes")

    def item(self, graph: int, node: int | None) -> int:
        return graph

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return items

    def train_indices(self, fold: Fold) -> np.ndarray:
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

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        return inputs.graphs(items, keys, reads)

    def eval_batches(self, inputs: Inputs, items: np.ndarray, reads: Reads) -> Iterator[Batch]:
        batch_numbers = self.data.sizes[items].cumsum() // _NODES_AT_ONCE
        for part in (
            np.split(items, np.flatnonzero(np.diff(batch_numbers)) + 1) if len(items) else ()
        ):
            yield self.batch(inputs, part, None, reads)

    def items_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.data.graph_of_node[nodes]

    def by_graph(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings

    def step_nodes(self, config: Config) -> float:
        return min(config.batch_size, len(self)) * self.data.sizes.mean()

    @property
    def groups(self) -> np.ndarray | None:
        return self.data.groups

    def copies(self) -> np.ndarray:
        from u2gnn_lab.data.duplicates import first_copies  # torch is slow to import

        if "copies" not in self.data.memo:  # folds are made again and again
            self.data.memo["copies"] = first_copies(self.data)
        return self.data.memo["copies"]

    def inseparable(self) -> np.ndarray:
        """Group copies of a graph. A molecule's stereoisomers count, whatever their attributes."""
        if not self.data.smiles:
            return self.copies()
        bare = replace(self.data, atom_features=None, attributes=None, edge_attributes=None)
        return Graphs(self.data.memo.setdefault("bare", bare)).copies()

    def prediction_rows(self, folds: Sequence[Fold]) -> tuple[np.ndarray, np.ndarray]:
        """Give each graph a row, whose fold is −1 if it is never tested."""
        items, numbers = super().prediction_rows(folds)
        counts = np.bincount(items)
        if counts.max() > 1:
            raise LabError(f"splits tests graph {counts.argmax()} in more than one fold.")
        every = np.full(len(self), -1)
        every[items] = numbers
        return np.arange(len(self)), every

    def variants(self, labels: int | None, label_share: float) -> list[str]:
        return ["molecules" if self.data.smiles else "graphs"]

    def settings(
        self, values: dict[str, Any], target: Target | None, u2gnn: bool, own_loss: bool
    ) -> dict[str, Any]:
        """Give `full` at least ten updates an epoch, and fewer epochs on very many nodes."""
        if values["preset"] != "full":
            return {}
        graphs = len(self)
        if values["mode"] == "supervised" and target:
            graphs = round(len(target.labelled) * values["label_share"])
        passes = _NODE_VISITS * len(self) // (max(graphs, 1) * self.data.num_nodes)
        return {
            "batch_size": min(values["batch_size"], max(4, graphs // 10)),
            "epochs": min(values["epochs"], max(10, passes)),
        }


class Nodes(Level):
    """The items are the nodes of every graph. A model sees all features, and some labels."""

    noun, pooled, read_out_as, maps = "node", False, "", ("nodes",)
    transductive = True
    no_shares = (
        "Contributions split a graph's score among its nodes. Here each node has a score of its "
        "own, which is no such sum. What if shows how it depends on the neighbours."
    )

    def __len__(self) -> int:
        return self.data.num_nodes

    def item(self, graph: int, node: int | None) -> int:
        return int(self.data.graph_ptr[graph]) + (node or 0)

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return self.data.graph_of_node[items]

    def train_indices(self, fold: Fold) -> np.ndarray:
        """Leave out the validation nodes, which often far outnumber the training nodes."""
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

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        return inputs.around(items, keys, reads)

    def eval_batches(self, inputs: Inputs, items: np.ndarray, reads: Reads) -> Iterator[Batch]:
        size = len(self) if reads.edge_index else WHOLE_GRAPH_NODES
        for start in range(0, len(items), size):
            yield self.batch(inputs, items[start : start + size], None, reads)

    def step_nodes(self, config: Config) -> float:
        return min(config.batch_size * (config.neighbors + 1) ** (config.hops - 1), len(self))

    @property
    def groups(self) -> np.ndarray | None:
        return None if self.data.groups is None else self.data.groups[self.data.graph_of_node]

    def copies(self) -> np.ndarray:
        from u2gnn_lab.data.duplicates import first_twins

        return first_twins(self.data)

    def variants(self, labels: int | None, label_share: float) -> list[str]:
        data = self.data
        features = len(data.attribute_names) + len(data.sparse_attribute_names)
        variants = ["nodes"]
        if labels is not None:
            splits = data.own_splits
            training = 0.6 * labels if splits is None else np.count_nonzero(splits[0] == 1)
            few = training * label_share < (features or len(data.label_names))
            variants = ["few labels" if few else "few features"]
        featureless = not features and len(data.label_names) < 2
        tiny = labels is not None and len(self) < _LEARNED_BY_HEART
        if featureless and len(data) == 1 and not tiny and community_vectors(data).size:
            variants.append("communities")
        if len(self) > WHOLE_GRAPH_NODES:
            variants.append("large graph")
        return variants

    def settings(
        self, values: dict[str, Any], target: Target | None, u2gnn: bool, own_loss: bool
    ) -> dict[str, Any]:
        """Use large batches where every step reads the whole graph: with a user's network or loss.

        An unsupervised loss gets one batch an epoch, with the nodes in the graph's own order.
        """
        size = values["batch_size"] if values["preset"] == "full" else 128
        supervised = values["mode"] == "supervised"
        if own_loss or not u2gnn:
            steps = _WHOLE_GRAPH_STEPS if supervised or not own_loss else 1
            items = len(target.labelled) if supervised and target else len(self)
            size = max(size, -(-items // steps))
        return {"batch_size": size}
