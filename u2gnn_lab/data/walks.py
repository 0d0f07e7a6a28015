"""Random-walk encodings: a sign of the rings and clusters that attention cannot see.

S = D^-½ A D^-½ is symmetric, and its powers have the same diagonal as the walk's. That diagonal is
found exactly, by sparse or dense products, for every graph where it costs less than a budget. A
graph's values depend on that graph alone, and not on how its nodes are numbered.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

_BLOCK = 8_000_000  # most entries of a matrix power held at a time
# Costs are counted in the multiplications of a sparse product.
_EXACT = 1_000_000_000  # the most for one graph's exact values: ten seconds to a minute or so
_APPROXIMATE = 300_000_000  # what a graph past that is given
_PER_EDGE = 300  # either grows to this much for each edge
_DENSE_SPEEDUP, _DENSE_START = 200, 10_000


def return_chances(data: GraphDataset, longest: int) -> np.ndarray:
    """(nodes, longest − 1): the chance that a walk of 2 … `longest` steps ends at its start."""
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
    """S with one node for each group that has the same neighbours, such as the leaves of a hub.

    Also each group's first node, and each node's group. A walk returns to a group of m as often as
    it returns to all its members together, so nothing is lost.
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
    """From some rows of S, the same rows' diagonal entries of S² … S^longest."""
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
    """Without the entries (v, u) that are below rows[v] · columns[u]."""
    floor = np.repeat(rows, np.diff(power.indptr)) * columns[power.indices]
    power = power.copy()
    power.data[power.data < floor * (1 - np.pi * 1e-9)] = 0  # off any tie
    power.eliminate_zeros()
    return power
