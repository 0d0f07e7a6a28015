"""A collection of graphs, held as one large graph in flat arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from u2gnn_lab.data import checks, summary
from u2gnn_lab.errors import LabError

Name = str | int | float | bool
"""An id or a class, as the user wrote it."""

_PER_NODE = ("node_ids", "node_labels", "attributes", "motif", "positions")


@dataclass(frozen=True, eq=False, repr=False)
class GraphDataset:
    """Undirected simple graphs, with optional node labels, attributes and classes.

    Nodes are numbered through the whole dataset. Graph `g` owns the nodes
    `graph_ptr[g]:graph_ptr[g + 1]`, and node `v` has the neighbours
    `indices[indptr[v]:indptr[v + 1]]`.
    """

    name: str
    graph_ptr: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    graph_ids: tuple[Name, ...]
    node_ids: np.ndarray | None = None  # object array; None numbers each graph's nodes from 0
    node_labels: np.ndarray | None = None  # positions in label_names
    label_names: tuple[str, ...] = ()
    attributes: np.ndarray | None = None  # (nodes, len(attribute_names)), float32
    attribute_names: tuple[str, ...] = ()
    y: np.ndarray | None = None  # positions in classes
    classes: tuple[Name, ...] = ()
    groups: np.ndarray | None = None  # graphs with the same number may be kept in one fold
    motif: np.ndarray | None = None  # True on the planted nodes of a synthetic set
    positions: np.ndarray | None = None  # (nodes, 2), for drawing
    catalogue_name: str | None = None  # set only when the graphs are that catalogue entry's
    credit: str = ""
    notes: tuple[str, ...] = ()  # what the reader ignored or adjusted

    @classmethod
    def from_edges(
        cls,
        sizes: ArrayLike,
        edges: ArrayLike,
        labels: Sequence[Name] | np.ndarray | None = None,
        *,
        name: str = "graphs",
        node_labels: Sequence[Name] | np.ndarray | None = None,
        graph_ids: Sequence[Name] | None = None,
        **fields: Any,
    ) -> GraphDataset:
        """Build from each graph's node count and (edges, 2) pairs of dataset-wide node numbers.

        Direction, repeats and self-loops are dropped. `labels` holds each graph's class.
        """
        sizes, pairs = np.asarray(sizes, dtype=np.int64), np.asarray(edges)
        ids = tuple(range(len(sizes)) if graph_ids is None else map(plain, graph_ids))
        checks.check_graphs(name, sizes, ids)
        owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        checks.check_edges(name, pairs, owner, ids)
        pairs = pairs.astype(np.int32, copy=False).reshape(-1, 2)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        links = sparse.csr_array((np.ones(len(pairs), bool), pairs.T), shape=(len(owner),) * 2)
        links = links + links.T
        links.sort_indices()
        if node_labels is not None:
            fields["node_labels"], names = _encode(node_labels)
            fields["label_names"] = tuple(map(str, names))
        if fields.get("attributes") is not None:
            with np.errstate(over="ignore"):  # reported below, as not finite
                values = np.asarray(fields["attributes"], dtype=np.float32)
            fields["attributes"] = values = values[:, None] if values.ndim == 1 else values
            fields.setdefault("attribute_names", numbered("attribute", values.shape[1]))
        data = cls(
            name=name,
            graph_ptr=np.concatenate([[0], np.cumsum(sizes)]),
            indptr=links.indptr.astype(np.int64),
            indices=links.indices.astype(np.int32),
            graph_ids=ids,
            **fields,
        )
        data._check_values()
        return data if labels is None else data.with_labels(labels)

    @staticmethod
    def from_networkx(
        graphs: Any,
        labels: Any = None,
        *,
        name: str = "graphs",
        columns: Mapping[str, str | None] | None = None,
        attributes: Sequence[str] | None = None,
    ) -> GraphDataset:
        """From a NetworkX graph, a list of them, or a dict of them by id.

        A node's `label` is its label, and its numbers are its attributes unless `attributes` names
        some. Without `labels`, a graph's own `label` is its class. `columns` gives other keys,
        as in `{"node_label": "element", "class": "toxic"}`.
        """
        from u2gnn_lab.data.readers import common, networkx_graphs, options

        chosen = options.Options(columns or {}, attributes)
        return common.announced(networkx_graphs.read_networkx(graphs, labels, name, chosen))

    @staticmethod
    def from_dgl(
        graphs: Any, labels: Any = None, *, name: str = "graphs", label_names: Sequence[str] = ()
    ) -> GraphDataset:
        """From a DGL graph, a batch, a list, or a dataset of (graph, class) pairs.

        `ndata["label"]` holds node labels, which `label_names` may name. Every floating-point
        field holds attributes.
        """
        from u2gnn_lab.data.readers import common, tensors

        return common.announced(tensors.read_dgl(graphs, labels, name, label_names))

    @staticmethod
    def from_pyg(
        graphs: Any, labels: Any = None, *, name: str = "graphs", label_names: Sequence[str] = ()
    ) -> GraphDataset:
        """From a PyG `Data`, a batch, a list or a dataset. Without `labels`, `y` is the class.

        A one-hot `x`, or one whole number a node, holds node labels, which `label_names` may name.
        Any other `x` holds attributes.
        """
        from u2gnn_lab.data.readers import common, tensors

        return common.announced(tensors.read_pyg(graphs, labels, name, label_names))

    def to_networkx(self) -> list[Any]:
        """One NetworkX graph each, under the user's ids."""
        from u2gnn_lab.data.convert import to_networkx

        return to_networkx(self)

    def to_dgl(self) -> list[Any]:
        """One DGL graph each, with every edge in both directions."""
        from u2gnn_lab.data.convert import to_dgl

        return to_dgl(self)

    def with_labels(self, labels: Sequence[Name] | np.ndarray) -> GraphDataset:
        """The same graphs with these classes."""
        y, classes = _encode(labels)
        checks.check_length("classes", y, len(self), "graph")
        checks.check_classes(y, classes, self.graph_ids)
        return replace(self, y=y, classes=classes, catalogue_name=None)

    def _check_values(self) -> None:
        for field in _PER_NODE:
            what = field.replace("_", " ")
            checks.check_length(what, getattr(self, field), self.num_nodes, "node")
        checks.check_length("groups", self.groups, len(self), "graph")
        if self.node_labels is not None and self.node_labels.min() < 0:
            raise LabError(
                f"{self._whereabouts(int(self.node_labels.argmin()))} has no label. "
                "Label every node, or none."
            )
        if self.attributes is not None:
            checks.check_length(
                "attribute names", self.attribute_names, self.attributes.shape[1], "attribute"
            )
            for node, column in np.argwhere(~np.isfinite(self.attributes))[:1]:
                raise LabError(
                    f"{self._whereabouts(node)} has no finite value for "
                    f"{self.attribute_names[column]!r}. Fill it in, or leave that attribute out."
                )

    def _whereabouts(self, node: int) -> str:
        graph = self.graph_of_node[node]
        name = self.node_names(graph)[node - self.graph_ptr[graph]]
        return f"Node {name!r} of graph {self.graph_ids[graph]!r}"

    def describe(self) -> dict[str, Any]:
        """Counts and averages, as plain values. Edges are undirected, without repeats or loops."""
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

    @property
    def labels(self) -> np.ndarray | None:
        """Each graph's class, as the user wrote it."""
        return None if self.y is None else self.class_values[self.y]

    @property
    def class_values(self) -> np.ndarray:
        return pd.Series(self.classes).to_numpy()

    @property
    def ordered_by_class(self) -> bool:
        """Whether the class changes along the file far less often than in a shuffled one."""
        if self.y is None:
            return False
        shuffled = len(self) * (1 - np.sum((np.bincount(self.y) / len(self)) ** 2))
        return bool(np.count_nonzero(np.diff(self.y)) < shuffled / 2)

    def node_names(self, graph: int) -> list[Name]:
        """The user's ids for the nodes of the graph at this position."""
        start, stop = self.graph_ptr[graph : graph + 2]
        if self.node_ids is None:
            return list(range(stop - start))
        return list(self.node_ids[start:stop])

    def position(self, graph: Name) -> int:
        """Where a graph stands in the dataset. A whole number is a position, text is an id."""
        if isinstance(graph, int | np.integer):
            if 0 <= graph < len(self):
                return int(graph)
            raise LabError(f"graph must be from 0 to {len(self) - 1}, or an id; got {graph}.")
        ids = [str(name) for name in self.graph_ids]
        if str(graph) not in ids:
            raise LabError(f"{self.name} has no graph with the id {graph!r}.")
        return ids.index(str(graph))

    def subset(self, graphs: ArrayLike) -> GraphDataset:
        """The graphs at these positions, in this order. Label and class codes are kept."""
        chosen = np.asarray(graphs, dtype=np.int64)
        nodes = spans(self.graph_ptr[chosen], self.sizes[chosen])
        degrees = self.degrees[nodes]
        shift = np.repeat(np.arange(len(nodes)) - nodes, degrees)
        picks = dict.fromkeys(_PER_NODE, nodes)
        picks |= dict.fromkeys(("y", "groups"), chosen)
        return replace(
            self,
            graph_ptr=np.concatenate([[0], np.cumsum(self.sizes[chosen])]),
            indptr=np.concatenate([[0], np.cumsum(degrees)]),
            indices=(self.indices[spans(self.indptr[nodes], degrees)] + shift).astype(np.int32),
            graph_ids=tuple(self.graph_ids[g] for g in chosen),
            **{
                field: values[rows]
                for field, rows in picks.items()
                if (values := getattr(self, field)) is not None
            },
        )


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start:start + length`, joined end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def plain(value: Any) -> Name:
    """An id or a class as a plain Python value. Anything else, such as a tuple, becomes text."""
    value = value.item() if hasattr(value, "item") else value
    return value if isinstance(value, Name) else str(value)


def numbered(name: str, width: int) -> tuple[str, ...]:
    """Names for the columns of a vector."""
    return (name,) if width == 1 else tuple(f"{name}_{column}" for column in range(width))


def _encode(values: Any) -> tuple[np.ndarray, tuple[Name, ...]]:
    """Each value's position among the sorted distinct ones; -1 where it is missing."""
    array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if array.ndim > 1 and array.size != len(array):
        raise LabError(f"Labels must be one value each, but they have the shape {array.shape}.")
    array = array.reshape(-1)
    if array.dtype == object:
        array = pd.Series(array, dtype=object).map(plain, na_action="ignore").to_numpy()
    codes, names = pd.factorize(array, sort=True)
    return codes.astype(np.int64), tuple(names.tolist())
