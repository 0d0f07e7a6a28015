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


def svm_scores(
    kernel: np.ndarray,
    train: np.ndarray,
    y: np.ndarray,
    graphs: np.ndarray,
    classes: int,
    **settings: Any,
) -> np.ndarray:
    """(graphs, classes) margins of a support vector machine fitted to `train`, of classes `y`."""
    from sklearn.svm import SVC

    present = np.unique(y)
    scores = np.full((len(graphs), classes), -30.0)  # for a class that training never saw
    if len(present) == 1:
        scores[:, present] = 0
        return scores
    machine = SVC(kernel="precomputed", **settings).fit(kernel[np.ix_(train, train)], y)
    margins = machine.decision_function(kernel[np.ix_(graphs, train)])
    scores[:, present] = np.column_stack([-margins, margins]) if len(present) == 2 else margins
    return scores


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
