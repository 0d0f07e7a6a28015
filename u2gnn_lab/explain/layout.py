"""Where to draw a graph's nodes. The same graph always gets the same picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from u2gnn_lab.data.dataset import GraphDataset

WHOLE_GRAPH = 150
"""The most nodes that are drawn whole. A larger graph is shown as one node's neighbourhood."""
NEIGHBORHOOD = 60


@dataclass(frozen=True)
class Drawing:
    nodes: np.ndarray  # positions in the graph, in increasing order
    xy: np.ndarray  # (len(nodes), 2)
    edges: np.ndarray  # (edges, 2) rows of `xy`
    total: int  # the nodes of the whole graph
    bounds: np.ndarray  # the lowest x and y, then the highest

    @property
    def whole(self) -> bool:
        return len(self.nodes) == self.total

    def places(self, nodes: Sequence[int]) -> np.ndarray:
        """Return the rows of `xy` for those of these nodes that are drawn."""
        return self.xy[np.isin(self.nodes, nodes)]


def adjacency(graph: GraphDataset) -> sparse.csr_array:
    ones = np.ones(len(graph.indices), bool)
    return sparse.csr_array((ones, graph.indices, graph.indptr), shape=(graph.num_nodes,) * 2)


def lay_out(
    graph: GraphDataset, around: Sequence[int] = (), joined: Sequence[tuple] = ()
) -> Drawing:
    """Place the nodes of one graph; of a large one, only `around` and those nearest its first.

    The `joined` pairs are placed as if they had an edge.
    """
    links, nodes = adjacency(graph), np.arange(graph.num_nodes)
    if graph.num_nodes > WHOLE_GRAPH:
        first = list(around) or [int(graph.degrees.argmax())]
        nearest = csgraph.breadth_first_order(links, first[0], return_predecessors=False)
        nodes = np.union1d(first, nearest[:NEIGHBORHOOD])
        links = links[nodes][:, nodes]
    edges = np.column_stack(sparse.triu(links).nonzero()).astype(np.int64)
    given = graph.drawing_positions(0)
    if given is not None:
        xy = given[nodes].astype(float)
    else:
        more = np.searchsorted(nodes, np.reshape(joined, (-1, 2)))
        xy = _stress_layout(len(nodes), np.vstack([edges, more]).tobytes())
    return Drawing(nodes, xy, edges, graph.num_nodes, np.array([xy.min(0), xy.max(0)]))


@lru_cache(maxsize=256)
def _stress_layout(count: int, edges: bytes) -> np.ndarray:
    """Make distances on the page follow distances in the graph, by stress majorisation."""
    if count < 3:
        return np.column_stack([np.arange(count), np.zeros(count)])
    pairs = np.frombuffer(edges, np.int64).reshape(-1, 2)
    links = np.zeros((count, count))
    links[pairs[:, 0], pairs[:, 1]] = 1
    wanted = csgraph.shortest_path(sparse.csr_array(links), directed=False, unweighted=True)
    apart = np.isinf(wanted)
    wanted[apart] = 0.7 * wanted[~apart].max() + 1.5  # separate pieces sit side by side

    centring = np.eye(count) - 1 / count
    spread, axes = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    xy = axes[:, :-3:-1] * np.sqrt(spread[:-3:-1].clip(0))
    xy += np.random.default_rng(0).normal(0, 0.05, xy.shape)  # separates nodes that are twins

    weight = 1 / (wanted**2 + np.eye(count)) - np.eye(count)
    laplacian, pull = np.diag(weight.sum(1)) - weight, weight * wanted
    solve = np.linalg.inv(laplacian + 1 / count)  # the constant keeps the centre at the origin
    for _ in range(120):
        force = pull / cdist(xy, xy).clip(1e-9)
        xy = solve @ (force.sum(1)[:, None] * xy - force @ xy)

    xy = xy @ np.linalg.svd(xy, full_matrices=False)[2].T  # the long side lies flat
    xy = xy * np.where(xy[0] > 0, -1, 1)
    if count > 30:  # a long chain would be a crowded ribbon
        xy[:, 1] *= np.clip(np.ptp(xy[:, 0]) / np.ptp(xy[:, 1]).clip(1e-9) / 1.6, 1, 2.5)
    xy.flags.writeable = False  # it is shared through the cache
    return xy
