"""The Weisfeiler-Lehman and graphlet kernels, from GraKeL. Neither looks at a class."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError


def wl_kernel(data: GraphDataset, labels: np.ndarray, iterations: int) -> np.ndarray:
    """(graphs, graphs), with ones on the diagonal. `labels` holds a whole number for each node."""
    graphs = (
        [dict(enumerate(links.tolil().rows)), dict(enumerate(own.tolist()))]
        for links, own in zip(
            adjacencies(data), np.split(labels, data.graph_ptr[1:-1]), strict=True
        )
    )
    return _grakel().WeisfeilerLehman(n_iter=iterations, normalize=True).fit_transform(graphs)


def graphlet_kernel(data: GraphDataset, size: int, samples: int, seed: int) -> np.ndarray:
    """Likewise, from the shapes of random sets of 3 to `size` nodes. It ignores node labels."""
    kernel = _grakel().GraphletSampling(
        k=size, sampling={"n_samples": samples}, random_state=seed, normalize=True
    )
    return kernel.fit_transform([links.toarray()] for links in adjacencies(data))


def adjacencies(data: GraphDataset) -> Iterator[sparse.csr_array]:
    """Each graph's own adjacency matrix."""
    ones, shape = np.ones(len(data.indices), np.int8), (data.num_nodes, data.num_nodes)
    links = sparse.csr_array((ones, data.indices, data.indptr), shape=shape)
    for start, stop in zip(data.graph_ptr[:-1], data.graph_ptr[1:], strict=True):
        yield links[start:stop, start:stop]


def _grakel() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            import grakel
    except ImportError as error:
        raise LabError(
            f"This needs GraKeL, which could not be imported ({error}). GraKeL exists for Python "
            "3.11 and 3.12: install U2GNN Lab on one of those, and it comes along."
        ) from error
    return grakel
