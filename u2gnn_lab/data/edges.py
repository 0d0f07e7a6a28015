"""From edges as they are listed to undirected simple ones, with their labels and attributes."""

from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data.checks import counted

DIRECTION_NOTE = "Edge direction is ignored: every edge counts both ways."


def undirected(
    pairs: np.ndarray, nodes: int, labels: np.ndarray | None, attributes: np.ndarray | None
) -> tuple[dict[str, Any], list[str]]:
    """The dataset's edge fields, and a note on each thing in the list that they do not keep.

    An edge listed several times, in either direction, gets the mean of its attributes and the
    lowest of its label codes. So the order of the list leaves no trace.
    """
    proper = pairs[:, 0] != pairs[:, 1]
    loops, pairs = np.count_nonzero(~proper), pairs[proper]
    one_way = sparse.csr_array((np.ones(len(pairs), bool), pairs.T), shape=(nodes, nodes))
    links = one_way + one_way.T
    links.sort_indices()
    fields = {"indptr": links.indptr.astype(np.int64), "indices": links.indices.astype(np.int32)}

    notes = []
    if links.nnz / 2 < one_way.nnz < links.nnz:  # only some are listed both ways
        notes.append(DIRECTION_NOTE)
    if repeats := len(pairs) - one_way.nnz:
        notes.append(f"Repeated edges count once ({counted(repeats, 'repeat')}).")
    if loops:
        notes.append(f"Self-loops are ignored ({counted(int(loops), 'loop')}).")
    if labels is None and attributes is None:
        return fields, notes

    keys = _keys(pairs[:, 0], pairs[:, 1], nodes)
    distinct, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    sources = np.repeat(np.arange(nodes), np.diff(links.indptr))
    entries = distinct.searchsorted(_keys(sources, links.indices, nodes))
    if labels is not None:
        labels = labels[proper]
        lowest = labels[first]
        np.minimum.at(lowest, edge, labels)
        fields["edge_labels"] = lowest[entries]
        if count := len(np.unique(edge[labels != lowest[edge]])):
            notes.append(
                f"An edge listed with several labels keeps the first in sorted order "
                f"({counted(count, 'edge')})."
            )
    if attributes is not None:
        attributes = attributes[proper]
        means = attributes[first].astype(np.float32)
        if count := len(np.unique(edge[(attributes != attributes[first][edge]).any(1)])):
            for column, values in enumerate(attributes.T):
                means[:, column] = np.bincount(edge, values) / np.bincount(edge)
            notes.append(
                f"An edge listed with several values gets their mean ({counted(count, 'edge')})."
            )
        fields["edge_attributes"] = means[entries]
    return fields, notes


def _keys(u: np.ndarray, v: np.ndarray, nodes: int) -> np.ndarray:
    """One number for each edge, the same in both directions."""
    return np.minimum(u, v).astype(np.int64) * nodes + np.maximum(u, v)
