"""The Weisfeiler-Lehman and graphlet kernels, from GraKeL. Neither looks at a class."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError

MOST_GRAPHS = 6000
_BYTES = 75  # that GraKeL takes for each pair of graphs


def wl_kernel(data: GraphDataset, labels: np.ndarray, iterations: int) -> np.ndarray:
    """(graphs, graphs), with ones on the diagonal. `labels` holds a whole number for each node."""
    graphs = (
        [dict(enumerate(links.tolil().rows)), dict(enumerate(own.tolist()))]
        for links, own in zip(
            adjacencies(data), np.split(labels, data.graph_ptr[1:-1]), strict=True
        )
    )
    return _grakel(data).WeisfeilerLehman(n_iter=iterations, normalize=True).fit_transform(graphs)


def graphlet_kernel(data: GraphDataset, size: int, samples: int, seed: int) -> np.ndarray:
    """Likewise, from the shapes of random sets of 3 to `size` nodes. It ignores node labels."""
    kernel = _grakel(data).GraphletSampling(
        k=size, sampling={"n_samples": samples}, random_state=seed, normalize=True
    )
    return kernel.fit_transform([links.toarray()] for links in adjacencies(data))


def adjacencies(data: GraphDataset) -> Iterator[sparse.csr_array]:
    """Each graph's own adjacency matrix."""
    ones, shape = np.ones(len(data.indices), np.int8), (data.num_nodes, data.num_nodes)
    links = sparse.csr_array((ones, data.indices, data.indptr), shape=shape)
    for start, stop in zip(data.graph_ptr[:-1], data.graph_ptr[1:], strict=True):
        yield links[start:stop, start:stop]


def _grakel(data: GraphDataset) -> Any:
    if len(data) > MOST_GRAPHS:
        raise LabError(
            f"Skipped: a kernel compares every pair of graphs, which for {len(data):,} takes about "
            f"{_BYTES * len(data) ** 2 / 1e9:,.0f} GB. The limit is {MOST_GRAPHS:,} graphs. Use a "
            "subset, or the model topological."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            import grakel
    except ImportError as error:
        raise LabError(
            f"This needs GraKeL, which could not be imported ({error}). GraKeL exists for Python "
            "3.11 and 3.12: install U2GNN Lab on one of those, and it comes along."
        ) from error
    return grakel
