"""Encodings of the structure that attention cannot see: rings, and communities."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

_BLOCK = 8_000_000  # most entries of a matrix power held at a time
# Costs are counted in the multiplications of a sparse product.
_EXACT = 1_000_000_000  # the most for one graph's exact values: ten seconds to a minute or so
_APPROXIMATE = 300_000_000  # what a graph past that is given
_PER_EDGE = 300  # either grows to this much for each edge
_DENSE_SPEEDUP, _DENSE_START = 200, 10_000


def return_chances(data: GraphDataset, longest: int) -> np.ndarray:
    """Return (nodes, longest − 1): the chance that a walk of 2 … `longest` steps ends at its start.

    S = D^-½ A D^-½ is symmetric, and its powers have the same diagonal as the walk's. That diagonal
    is computed exactly, by sparse or dense products, wherever this costs less than a budget. A
    graph's values depend only on that graph, and not on how its nodes are numbered.
    """
    key = ("return chances", longest)
    if key not in data.per_node_memo:
        # Rounded, away from any simple fraction, so that the order of the sums leaves no trace.
        rounded = np.floor(_chances(data, longest) * 2**14 + np.pi / 10) / 2**14
        data.per_node_memo[key] = rounded.astype(np.float32)
    return data.per_node_memo[key]


def _chances(data: GraphDataset, longest: int) -> np.ndarray:
    s, first, group = _without_twins(data)
    twins = np.bincount(group)
    graph, links = data.graph_of_node[first], np.diff(s.indptr)
    sizes, entries = np.bincount(graph), np.bincount(graph, links)
    products = (longest - 1) // 2

    # A product costs a node at most the number of its walks, and at most its graph's entries.
    pattern = sparse.csr_array((np.ones(s.nnz), s.indices, s.indptr), shape=s.shape)
    walks, work = links.astype(float), np.zeros(len(first))
    for _ in range(products):
        walks = np.minimum(pattern @ walks, entries[graph])
        work += walks
    sparse_cost = np.bincount(graph, work)
    dense_cost = products * sizes.astype(float) ** 3 / _DENSE_SPEEDUP + _DENSE_START
    budget = np.maximum(_EXACT, _PER_EDGE * entries / 2)
    dense = dense_cost < np.minimum(sparse_cost, budget)

    chances = np.empty((len(first), longest - 1))
    starts = np.cumsum(sizes) - sizes
    for start, size in zip(starts[dense], sizes[dense], strict=True):
        part = s[start : start + size, start : start + size].toarray()
        chances[start : start + size] = _diagonals(part, part, longest)

    # Past the budget, a walk from v goes on from u only if one from u reaches v with at least the
    # chance `least`. That bounds the work for v by its degree, and loses about `least` at most.
    allowed = np.maximum(_APPROXIMATE, _PER_EDGE * entries / 2)
    least = np.where(sparse_cost > budget, products * entries / allowed, 0)[graph]
    root = np.sqrt(np.maximum(data.degrees[first], 1) * twins)
    rows = np.flatnonzero(~dense[graph])
    widths = np.minimum(np.minimum(walks, sizes[graph]), root**2 / np.maximum(least, 1e-30))[rows]
    bounds = np.unique(np.cumsum(widths) // _BLOCK, return_index=True)[1]
    for start, stop in pairwise([*bounds, len(rows)]):
        block = rows[start:stop]
        floors = (least[block] / root[block], root) if least[block].any() else None
        chances[block] = _diagonals(s[block], s, longest, floors)
    return (chances / twins[:, None])[group]


def _without_twins(data: GraphDataset) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Return S with one node for each group that has the same neighbours, such as a hub's leaves.

    Also return each group's first node, and each node's group. A walk returns to a group as often
    as it returns to all its members together, so nothing is lost.
    """
    marks = np.random.default_rng(0).integers(2**64, size=data.num_nodes, dtype=np.uint64)
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(marks[data.indices])])
    keys = np.where(data.degrees > 0, np.diff(totals[data.indptr]), marks + marks)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    group, first = np.argsort(np.argsort(first))[group], np.sort(first)
    links = np.ones(len(data.indices), bool), data.indices, data.indptr
    kept = sparse.csr_array(links, shape=(data.num_nodes,) * 2)[first][:, first]
    scale = np.sqrt(np.bincount(group) / data.degrees[first].clip(1))
    values = np.repeat(scale, np.diff(kept.indptr)) * scale[kept.indices]
    return sparse.csr_array((values, kept.indices, kept.indptr), shape=kept.shape), first, group


def _diagonals(rows: Any, s: Any, longest: int, floors: Any = None) -> np.ndarray:
    """Compute the diagonal entries of S² … S^longest, for these rows of S."""
    near = far = rows
    columns = []
    for length in range(2, longest + 1):
        if length % 2:
            far = (far if floors is None else _pruned(far, *floors)) @ s
        else:
            near = far
        columns.append(_row_products(near, far))
    return np.column_stack(columns)


def _row_products(a: Any, b: Any) -> np.ndarray:
    if a is b and sparse.issparse(a):  # SciPy would match up their unsorted columns, slowly
        return sparse.csr_array((a.data**2, a.indices, a.indptr), shape=a.shape).sum(1)
    return (a * b).sum(1)


def _pruned(power: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    """Drop the entries (v, u) that are below rows[v] · columns[u]."""
    floor = np.repeat(rows, np.diff(power.indptr)) * columns[power.indices]
    power = power.copy()
    power.data[power.data < floor * (1 - np.pi * 1e-9)] = 0  # off any tie
    power.eliminate_zeros()
    return power


MOST_COMMUNITIES = 32
_DENSE_UP_TO = 400  # nodes
_STEPS = 127  # a coordinate from −1 to 1 is stored in one byte


def community_vectors(data: GraphDataset, most: int = MOST_COMMUNITIES) -> np.ndarray:
    """Return an eigenvector for each community of a graph, as columns, or none if it has none.

    The Bethe Hessian is a shifted Laplacian with a negative eigenvalue for each community that
    stands out from chance (Saade, Krzakala and Zdeborová, 2014). So no column is mere noise.
    """
    from scipy.sparse.linalg import eigsh

    count, degrees = data.num_nodes, data.degrees.astype(float)
    key = f"{most} communities"
    if key not in data.memo:
        branching = np.sum(degrees**2) / max(degrees.sum(), 1) - 1
        r = np.sqrt(max(branching, 1))
        hessian = sparse.diags_array(r**2 - 1 + degrees) - r * _adjacency(data)
        if count <= _DENSE_UP_TO:
            values, vectors = np.linalg.eigh(hessian.toarray())
        elif branching > 1:
            start = np.random.default_rng(0).random(count)
            values, vectors = eigsh(hessian, most, which="SA", v0=start, tol=1e-3)
        else:  # only paths and rings
            values, vectors = np.empty(0), np.empty((count, 0))
        vectors = vectors[:, values < -1e-6][:, :most]
        vectors *= np.where(np.sum(vectors**3, axis=0) < 0, -1, 1)  # either sign is an eigenvector
        data.memo[key] = vectors if vectors.shape[1] > 1 else vectors[:, :0]
    return data.memo[key]


@dataclass(frozen=True)
class Positions:
    """Where each node of the training graph lies among its communities, by the node's id.

    Another graph's eigenvectors would mean something else, so they are computed once and stored.
    A piece or an edited copy of the graph keeps them, and a new node takes its neighbours' mean.
    """

    ids: tuple[str, ...]
    width: int
    packed: str  # (ids, width) bytes, in base 64
    agreement: float  # of neighbours in the training graph

    @classmethod
    def fit(cls, data: GraphDataset, most: int) -> Positions | None:
        """Place the nodes. Return None unless this is a node task on one graph with communities."""
        if not most or data.level != "nodes" or len(data) > 1:
            return None
        vectors = community_vectors(data, most)
        if not vectors.size:
            return None
        # The direction tells the community. The length mostly tells the degree.
        directions = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
        centred = (directions - directions.mean(0)).clip(-1, 1)
        packed = base64.b64encode(np.round(centred * _STEPS).astype(np.int8).tobytes()).decode()
        return cls(_node_ids(data), vectors.shape[1], packed, _agreement(data, centred))

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    def _look_up(self, data: GraphDataset) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's stored position, or zeros, and whether it has one."""
        stored = np.frombuffer(base64.b64decode(self.packed), np.int8).reshape(-1, self.width)
        rows = np.array([self._row_of.get(name, -1) for name in _node_ids(data)])
        known = rows >= 0
        return stored[rows] * known[:, None] / _STEPS, known

    def encode(self, data: GraphDataset) -> np.ndarray:
        """Return a row for each node."""
        positions, known = self._look_up(data)
        around = _adjacency(data)[~known]
        positions[~known] = around @ positions / (around @ known).clip(1)[:, None]
        return positions

    def check(self, data: GraphDataset) -> None:
        """Refuse a graph that the stored positions do not describe."""
        positions, known = self._look_up(data)
        if known.mean() < 0.5:
            reason = f"{1 - known.mean():.0%} of these nodes have other ids"
        elif _agreement(data, positions) < self.agreement / 2:
            reason = "these edges join its nodes into other communities"
        else:
            return
        raise LabError(
            f"The model knows each node by its place in the training graph, and {reason}. Train on "
            "this graph; or train with positions=0 for a model that carries over to other graphs."
        )


def _node_ids(data: GraphDataset) -> tuple[str, ...]:
    return tuple(str(name) for graph in range(len(data)) for name in data.node_names(graph))


def _adjacency(data: GraphDataset) -> sparse.csr_array:
    entries = np.ones(len(data.indices)), data.indices, data.indptr
    return sparse.csr_array(entries, shape=(data.num_nodes,) * 2)


def _agreement(data: GraphDataset, positions: np.ndarray) -> float:
    """Measure how alike neighbours' positions are: 1 if they are equal, and near 0 by chance."""
    adjacency, lengths = _adjacency(data), np.linalg.norm(positions, axis=1)
    highest = lengths @ (adjacency @ lengths)
    return float(np.sum(positions * (adjacency @ positions)) / highest) if highest else 1.0
