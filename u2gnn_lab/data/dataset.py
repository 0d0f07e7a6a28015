"""A collection of graphs, held as one large graph in flat arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from u2gnn_lab.data import chemistry, convert, summary, targets
from u2gnn_lab.data.assemble import DIRECTION, PER_EDGE, PER_GRAPH, PER_NODE, assemble
from u2gnn_lab.data.checks import FEWEST_EDGES, Name, spans
from u2gnn_lab.data.readers.detect import read_objects
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.roles import announce
from u2gnn_lab.errors import LabError

__all__ = ["UNLABELLED", "GraphDataset", "Name", "spans"]

UNLABELLED = "unlabelled"
NO_TARGETS: dict[str, Any] = {
    "y": None,
    "classes": (),
    "class_titles": (),
    "target_names": (),
    "target_unit_names": (),
    "log_target_names": (),
    "target_candidates": (),
    "own_splits": None,
}


class Colouring(NamedTuple):
    kind: str  # "label" or "class"
    codes: np.ndarray  # each node's position in `names`
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class GraphDataset:
    """Simple graphs, with optional labels and attributes, and targets to predict.

    Nodes are numbered through the whole dataset. Graph `g` owns the nodes
    `graph_ptr[g]:graph_ptr[g + 1]`, and node `v` has the neighbours
    `indices[indptr[v]:indptr[v + 1]]`. The items that have targets are the graphs or the nodes,
    as `level` says. An edge has an entry at both of its ends, even where it has a direction.
    """

    name: str
    graph_ptr: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    graph_ids: tuple[Name, ...]
    node_ids: np.ndarray | None = None  # object array; None numbers each graph's nodes from 0
    node_labels: np.ndarray | None = None  # positions in label_names
    label_names: tuple[str, ...] = ()
    attributes: np.ndarray | None = None  # (nodes, names); float32, unless that would merge values
    attribute_names: tuple[str, ...] = ()
    graph_attribute_names: tuple[str, ...] = ()  # those that a graph repeats on all of its nodes
    filled: dict[str, Any] = field(default_factory=dict)  # the medians that took the place of gaps
    # (items,) or (items, targets): positions in classes with -1 for a gap, or float64 with NaN.
    y: np.ndarray | None = None
    classes: tuple[Name, ...] = ()  # empty where the targets are numbers
    groups: np.ndarray | None = None  # graphs with the same number may be kept in one fold
    grouped_by: str = ""  # the column that they came from
    motif: np.ndarray | None = None  # True on the planted nodes of a synthetic set
    positions: np.ndarray | None = None  # (nodes, 2), for drawing
    catalogue_name: str | None = None  # set only when the graphs are that catalogue entry's
    credit: str = ""
    notes: tuple[str, ...] = ()  # what the reader ignored or adjusted

    level: str = "graphs"  # or "nodes"; or "links", in a `PairDataset`
    target_names: tuple[str, ...] = ()
    target_unit_names: tuple[str, ...] = ()  # each target's unit, such as "nM"; empty if none has
    log_target_names: tuple[str, ...] = ()  # the targets that are learned and scored as logarithms
    target_candidates: tuple[str, ...] = ()  # the columns to choose from, where none was obvious
    class_titles: tuple[str, ...] = ()  # how to show each of the classes
    own_splits: np.ndarray | None = None  # (splits, items): 0 unused, 1 train, 2 validation, 3 test
    usual_metric: str = ""  # the one that papers report on this set

    edge_labels: np.ndarray | None = None  # positions in edge_label_names, one for each of indices
    edge_label_names: tuple[str, ...] = ()
    edge_attributes: np.ndarray | None = None  # (len(indices), names), float32
    edge_attribute_names: tuple[str, ...] = ()
    directed: bool = False  # if so, the last two edge attributes say which way each entry points
    sparse_attributes: sparse.csr_array | None = None  # (nodes, names), for wide sparse features
    sparse_attribute_names: tuple[str, ...] = ()

    sides: np.ndarray | None = None  # of each node of a two-sided graph: 0, 1, or -1 if unknown
    side_names: tuple[str, ...] = ()
    # The pairs that the user labelled or split. Each row holds the source, the target, 1 for a link
    # or 0 for none, and its part as in `own_splits`.
    given_pairs: np.ndarray | None = None

    smiles: tuple[str, ...] = ()  # one for each graph, if they are molecules
    smiles_atoms: np.ndarray | None = None  # each node's place among its SMILES' heavy atoms
    atom_features: np.ndarray | None = None  # (nodes, names), the same columns for every molecule
    atom_feature_names: tuple[str, ...] = ()
    skipped: tuple[tuple[str, str, str], ...] = ()  # each invalid molecule: place, text, problem

    # Of a table that was read for prediction: a value for each item, as the user wrote it.
    other_columns: dict[str, list] = field(default_factory=dict)
    # The arguments of `load_dataset`. "changed" is set once that call no longer gives this data.
    reading: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_edges(
        cls,
        sizes: ArrayLike,
        edges: ArrayLike,
        labels: Any = None,
        *,
        name: str = "graphs",
        node_labels: Sequence[Name] | np.ndarray | None = None,
        graph_ids: Sequence[Name] | None = None,
        **fields: Any,
    ) -> GraphDataset:
        """Build from each graph's node count and (edges, 2) pairs of dataset-wide node numbers.

        Repeats and self-loops are dropped, and so is direction unless `directed=True`. `labels` is
        as for `with_labels`. `attributes` has a row for each node, and `edge_labels` and
        `edge_attributes` have one for each of `edges`.
        """
        data = cls(**assemble(name, sizes, edges, graph_ids, node_labels=node_labels, **fields)[0])
        if labels is None:
            return data
        given = data._given(labels)
        given["target_names"] = data.target_names or given["target_names"]
        return replace(data, **given)

    @staticmethod
    def from_networkx(
        graphs: Any,
        labels: Any = None,
        *,
        name: str = "graphs",
        columns: Mapping[str, str | None] | None = None,
        attributes: Sequence[str] | None = None,
    ) -> GraphDataset:
        """Read a NetworkX graph, a list of them, or a dict of them by id.

        A node's `label` is its label, and its numbers are its attributes unless `attributes` names
        some. Without `labels`, a graph's own `label` is its class. `columns` gives other keys,
        as in `{"node_label": "element", "class": "toxic"}`.
        """
        options = Options(columns or {}, attributes)
        return GraphDataset(**read_objects(graphs, labels, name, options))

    @staticmethod
    def from_dgl(
        graphs: Any, labels: Any = None, *, name: str = "graphs", label_names: Sequence[str] = ()
    ) -> GraphDataset:
        """Read a DGL graph, a batch, a list, a loader, or a dataset of (graph, class) pairs.

        `ndata["label"]` holds node labels, which `label_names` may name; beside a `train_mask` it
        holds the nodes' classes. `feat` and every floating-point field hold attributes.
        """
        return GraphDataset(**read_objects(graphs, labels, name, Options(label_names=label_names)))

    @staticmethod
    def from_pyg(
        graphs: Any, labels: Any = None, *, name: str = "graphs", label_names: Sequence[str] = ()
    ) -> GraphDataset:
        """Read a PyG `Data`, a batch, a list, a loader or a dataset. `y` holds the targets.

        A one-hot `x`, or one whole number a node, holds node labels, which `label_names` may name.
        Any other `x` holds attributes. `load_dataset` can choose other fields.
        """
        return GraphDataset(**read_objects(graphs, labels, name, Options(label_names=label_names)))

    def to_networkx(self) -> list[Any]:
        """Convert each graph to NetworkX, under the user's ids."""
        return convert.to_networkx(self)

    def to_dgl(self) -> list[Any]:
        """Convert each graph to DGL. An undirected edge goes both ways."""
        return convert.to_dgl(self)

    def to_pyg(self) -> list[Any]:
        """Convert each graph to a PyG `Data`. An undirected edge goes both ways."""
        return convert.to_pyg(self)

    def with_labels(self, labels: Any, missing: Sequence[Any] | None = None) -> GraphDataset:
        """Return the same graphs with these targets: classes or numbers, of graphs or of nodes.

        None or NaN is a gap. A 2-D array or a DataFrame gives several targets. A dict, or a Series
        or DataFrame whose index holds the ids, is matched by id. `missing` is `load_dataset`'s.
        """
        given = self._given(labels, missing)
        return self._with_targets(
            **given,
            target_candidates=(),
            own_splits=self.own_splits if given["level"] == self.level else None,
            reading=changed(self.reading),
        )

    def _given(self, labels: Any, missing: Sequence[Any] | None = None) -> dict[str, Any]:
        ids = self.graph_ids, self.num_nodes, self.node_ids
        fields, notes = targets.given_targets(labels, *ids, self.level, missing=missing)
        announce(self.name, notes)
        return fields

    def with_task(self, task: str) -> GraphDataset:
        """Read the targets for "classification" or for "regression", whatever the first guess."""
        if task not in ("classification", "regression"):
            raise LabError(f"task must be classification or regression; got {task!r}.")
        if self.y is None or bool(self.classes) == (task == "classification"):
            return self
        if task == "regression":
            return self._with_targets(y=targets.as_numbers(self.y, self.classes), classes=())
        y, classes = targets.as_classes(self.y)
        return self._with_targets(y=y, classes=classes)

    def _with_targets(self, **fields: Any) -> GraphDataset:
        fields = {"class_titles": (), "usual_metric": "", "log_target_names": ()} | fields
        data = replace(self, catalogue_name=None, **fields)
        data.per_node_memo.update(self.per_node_memo)
        return data

    def describe(self) -> dict[str, Any]:
        """Return counts and averages. Edges count as undirected, without repeats or loops."""
        return summary.statistics(self)

    def __repr__(self) -> str:
        return f"<GraphDataset {self.name}: {summary.headline(self)}>"

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def __len__(self) -> int:
        return len(self.graph_ptr) - 1

    @property
    def num_nodes(self) -> int:
        """The node count of all graphs together."""
        return len(self.indptr) - 1

    # Whether its missing links are what there is to predict.
    @property
    def suits_links(self) -> bool:
        return len(self) == 1 and self.y is None and len(self.indices) >= 2 * FEWEST_EDGES

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each graph's node count."""
        return np.diff(self.graph_ptr)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.indptr)

    @cached_property
    def graph_of_node(self) -> np.ndarray:
        """The position of each node's graph."""
        return np.repeat(np.arange(len(self)), self.sizes)

    # What was worked out from whole graphs, a row for each node. `subset` passes it on.
    @cached_property
    def per_node_memo(self) -> dict[Any, np.ndarray]:
        return {}

    # And what holds only for these very graphs.
    @cached_property
    def memo(self) -> dict[str, Any]:
        return {}

    @property
    def labels(self) -> np.ndarray | None:
        """The targets as the user wrote them. A gap is None among classes, NaN among numbers."""
        if self.y is None or not self.classes:
            return self.y
        if targets.known(self.y).all():
            return self.class_values[self.y]
        return np.array([*self.classes, None], object)[self.y]

    @property
    def class_values(self) -> np.ndarray:
        return pd.Series(self.classes).to_numpy()

    def class_title(self, value: Name) -> str:
        """Show a class in words if the catalogue has them, or else as it is."""
        return dict(zip(self.classes, self.class_titles, strict=False)).get(value, str(value))

    @property
    def ordered_by_class(self) -> bool:
        """Whether the class changes along the file far less often than in a shuffled one."""
        if self.y is None or not self.classes or self.y.ndim > 1:
            return False
        y = self.y[targets.known(self.y)]
        shuffled = len(y) * (1 - np.sum((np.bincount(y) / len(y)) ** 2))
        return bool(np.count_nonzero(np.diff(y)) < shuffled / 2)

    # What a drawing tells nodes apart by: their classes where those are the target, or labels.
    @cached_property
    def colouring(self) -> Colouring | None:
        if self.level == "nodes" and self.classes and self.y is not None and self.y.ndim == 1:
            names = (*map(self.class_title, self.classes), UNLABELLED)
            return Colouring("class", self.y % len(names), names)
        if self.node_labels is None:
            return None
        return Colouring("label", self.node_labels, self.label_names)

    # The places in `indices` of these edges. Each must exist.
    def edge_entries(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        starts, stops = self.indptr[sources], self.indptr[sources + 1]
        rows = zip(starts, stops, targets, strict=True)
        return np.array([a + np.argmax(self.indices[a:b] == v) for a, b, v in rows], np.int64)

    # As "double, conjugated" or "weight 0.4".
    def edge_text(self, entry: int) -> str:
        words = [] if self.edge_labels is None else [self.edge_label_names[self.edge_labels[entry]]]
        values = () if self.edge_attributes is None else self.edge_attributes[entry]
        for name, value in zip(self.edge_attribute_names, values, strict=True):
            if name not in DIRECTION and (name not in chemistry.BOND_FEATURES or not self.smiles):
                words.append(f"{name} {value:.3g}")
            elif value:
                words.append(name)
        return ", ".join(words[:6])

    # (nodes, 2) for the graph at this position, or None if it has no drawing of its own.
    def drawing_positions(self, graph: int) -> np.ndarray | None:
        start, stop = self.graph_ptr[graph : graph + 2]
        if self.positions is not None:
            return self.positions[start:stop]
        if self.smiles_atoms is None:
            return None
        xy = chemistry.drawing(self.smiles[graph])
        return None if xy is None else xy[self.smiles_atoms[start:stop]]

    def node_names(self, graph: int) -> list[Name]:
        """List the user's ids for the nodes of the graph at this position."""
        start, stop = self.graph_ptr[graph : graph + 2]
        if self.node_ids is None:
            return list(range(stop - start))
        return list(self.node_ids[start:stop])

    def position(self, graph: Name) -> int:
        """Find a graph's position. A whole number is a position already, and text is an id."""
        if isinstance(graph, int | np.integer):
            if 0 <= graph < len(self):
                return int(graph)
            raise LabError(f"graph must be from 0 to {len(self) - 1}, or an id; got {graph}.")
        ids = [str(name) for name in self.graph_ids]
        if str(graph) not in ids:
            raise LabError(f"{self.name} has no graph with the id {graph!r}.")
        return ids.index(str(graph))

    def subset(self, graphs: ArrayLike) -> Self:
        """Take the graphs at these positions, in this order. Label and class codes are kept."""
        graphs = np.asarray(graphs, dtype=np.int64)
        nodes = spans(self.graph_ptr[:-1][graphs], self.sizes[graphs])
        entries = spans(self.indptr[nodes], self.degrees[nodes])
        sources = np.repeat(np.arange(len(nodes)), self.degrees[nodes])
        indices = self.indices[entries] + sources - nodes[sources]
        part = self._taken((graphs, nodes, entries), self.sizes[graphs], sources, indices)
        part.per_node_memo.update({key: kept[nodes] for key, kept in self.per_node_memo.items()})
        return part

    # Take the subgraphs on these dataset-wide nodes, listed graph by graph, and drop other graphs.
    def piece(self, nodes: ArrayLike) -> Self:
        nodes = np.asarray(nodes, dtype=np.int64)
        owners = self.graph_of_node[nodes]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        graphs, sizes = owners[starts], np.diff(starts, append=len(nodes))
        moved_to = self._new_numbers(nodes)
        entries = spans(self.indptr[nodes], self.degrees[nodes])
        sources = np.repeat(moved_to[nodes], self.degrees[nodes])
        indices = moved_to[self.indices[entries]]
        kept = np.flatnonzero(indices >= 0)
        kept = kept[np.lexsort([indices[kept], sources[kept]])]
        part = self._taken((graphs, nodes, entries[kept]), sizes, sources[kept], indices[kept])
        if self.node_ids is None:  # the nodes keep the numbers that they had
            return replace(part, node_ids=(nodes - self.graph_ptr[owners]).astype(object))
        return part

    # Remove these edges in both directions. `pairs` holds dataset-wide node numbers.
    def without_edges(self, pairs: ArrayLike) -> Self:
        pairs = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
        nodes = np.arange(self.num_nodes)
        sources = np.repeat(nodes, self.degrees)
        gone = np.concatenate([pairs, pairs[:, ::-1]]) @ [len(nodes), 1]
        entries = np.flatnonzero(~np.isin(sources * len(nodes) + self.indices, gone))
        rows = np.arange(len(self)), nodes, entries
        return self._taken(rows, self.sizes, sources[entries], self.indices[entries])

    def _new_numbers(self, kept_nodes: np.ndarray) -> np.ndarray:
        numbers = np.full(self.num_nodes, -1)
        numbers[kept_nodes] = np.arange(len(kept_nodes))
        return numbers

    def _taken(
        self, kept: tuple, sizes: np.ndarray, sources: np.ndarray, indices: np.ndarray
    ) -> Self:
        """Cut every field down to the `kept` graphs, nodes and entries. The rest is the shape."""
        graphs, nodes, entries = kept
        items = nodes if self.level == "nodes" else graphs
        picks = dict.fromkeys(PER_GRAPH, graphs) | dict.fromkeys(PER_NODE, nodes)
        picks |= dict.fromkeys(PER_EDGE, entries) | {"y": items}
        fields: dict[str, Any] = {}
        for key, rows in picks.items():
            values = getattr(self, key)
            if isinstance(values, tuple):
                fields[key] = tuple(values[row] for row in rows) if values else ()
            elif values is not None:
                fields[key] = values[rows]
        if self.given_pairs is not None:
            ends = self._new_numbers(nodes)[self.given_pairs[:, :2]]
            fields["given_pairs"] = np.hstack([ends, self.given_pairs[:, 2:]])[ends.min(1) >= 0]
        columns = self.other_columns.items()
        return replace(
            self,
            graph_ptr=np.concatenate([[0], np.cumsum(sizes)]),
            indptr=np.concatenate([[0], np.bincount(sources, minlength=len(nodes)).cumsum()]),
            indices=indices.astype(np.int32),
            own_splits=None if self.own_splits is None else self.own_splits[:, items],
            other_columns={name: [values[item] for item in items] for name, values in columns},
            reading=changed(self.reading),
            **fields,
        )


@dataclass(frozen=True, eq=False, repr=False)
class PairDataset(GraphDataset):
    """One graph whose items are pairs of its nodes. `data/pairs.py` makes it for a link task."""

    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))  # node numbers
    pairs_from: tuple[Any, ...] = ()  # the seed, count and non-edges, if they were split at random
    ordered: bool = False  # whether (u, v) and (v, u) are two pairs

    def _taken(self, *arguments: Any) -> Self:
        """Leave the pairs behind, since they belong to the whole graph."""
        bare = replace(self, pairs=self.pairs[:0], pairs_from=(), other_columns={}, **NO_TARGETS)
        return GraphDataset._taken(bare, *arguments)


def changed(reading: dict[str, Any]) -> dict[str, Any]:
    """Mark `reading` to say that its call no longer gives this data."""
    return reading | {"changed": True} if "source" in reading else reading
