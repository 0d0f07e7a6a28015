"""A collection of graphs, held as one large graph in flat arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from u2gnn_lab.errors import LabError

Name = str | int | float | bool
"""An id or a class, as the user wrote it."""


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
        graph_ptr = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
        nodes = int(graph_ptr[-1])
        pairs = np.asarray(edges, dtype=np.int32).reshape(-1, 2)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        links = sparse.csr_array((np.ones(len(pairs), bool), pairs.T), shape=(nodes, nodes))
        links = links + links.T
        links.sort_indices()
        if labels is not None:
            fields["y"], fields["classes"] = _encode(labels)
        if node_labels is not None:
            fields["node_labels"], names = _encode(node_labels)
            fields["label_names"] = tuple(map(str, names))
        return cls(
            name=name,
            graph_ptr=graph_ptr,
            indptr=links.indptr.astype(np.int64),
            indices=links.indices.astype(np.int32),
            graph_ids=tuple(range(len(graph_ptr) - 1) if graph_ids is None else graph_ids),
            **fields,
        )

    def __len__(self) -> int:
        return len(self.graph_ptr) - 1

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each graph's node count."""
        return np.diff(self.graph_ptr)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.indptr)

    @cached_property
    def graph_of_node(self) -> np.ndarray:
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
        picks = dict.fromkeys(("node_ids", "node_labels", "attributes", "motif", "positions"), nodes)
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


def _encode(values: Sequence[Name] | np.ndarray) -> tuple[np.ndarray, tuple[Name, ...]]:
    codes, names = pd.factorize(pd.Series(values), sort=True)
    return codes.astype(np.int64), tuple(names.tolist())
