"""Random-walk encodings: a sign of the rings and clusters that attention cannot see."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import sparse

from u2gnn_lab.data.dataset import GraphDataset

_BLOCK = 8_000_000  # most entries of a matrix power held at a time


def return_chances(data: GraphDataset, longest: int) -> np.ndarray:
    """(nodes, longest − 1): the chance that a walk of 2 … `longest` steps ends at its start."""
    # S = D^-½ A D^-½ is symmetric, and its powers have the same diagonal as the walk's.
    root = data.degrees.clip(1) ** -0.5
    entries = np.repeat(root, data.degrees) * root[data.indices]
    s = sparse.csr_array((entries, data.indices, data.indptr), shape=(data.num_nodes,) * 2)
    block = np.cumsum(data.sizes[data.graph_of_node]) // _BLOCK
    bounds = np.append(np.unique(block, return_index=True)[1], data.num_nodes)
    chances = np.empty((data.num_nodes, longest - 1))
    for start, stop in pairwise(bounds):
        near = far = s[start:stop]
        for length in range(2, longest + 1):
            near, far = (far, far @ s) if length % 2 else (far, far)
            chances[start:stop, length - 2] = near.multiply(far).sum(1)
    # Rounded, away from any simple fraction, so that the order of the sums leaves no trace.
    return np.floor(chances * 2**14 + np.pi / 10) / 2**14
