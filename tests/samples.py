"""Small random datasets for the tests."""

import numpy as np

from u2gnn_lab import GraphDataset


def random_graphs(count=14, seed=0, labels=4, attributes=0, classes=2, largest=9, edge_data=False):
    """Sparse graphs of 1 to `largest` nodes, so some are edgeless or disconnected."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, largest + 1, count)
    starts = np.cumsum(sizes) - sizes
    edges = [
        start + rng.integers(n, size=(n + 1, 2)) for start, n in zip(starts, sizes, strict=True)
    ]
    edges, more = np.concatenate(edges), {}
    if edge_data:  # the same for an edge that is drawn twice
        more = {"edge_labels": edges.sum(1) % 2, "edge_attributes": edges.prod(1) % 7 / 2}
    return GraphDataset.from_edges(
        sizes,
        edges,
        np.arange(count) % classes if classes else None,
        node_labels=rng.integers(labels, size=sizes.sum()) if labels else None,
        attributes=rng.normal(3, 2, (sizes.sum(), attributes)) if attributes else None,
        **more,
    )
