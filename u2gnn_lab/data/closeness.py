"""Measure how close two nodes are, without forming all n² pairs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.pairs import arrows_of

_AT_ONCE = 2000  # pairs
_KATZ_DECAY = 0.005
_SMALL = 30_000  # entries of the adjacency matrix, up to which long walks are cheap
_HUB_CELLS = 16_000_000  # the most numbers that are kept of the walks to the hubs


class Powers:
    """Reads single entries of the first powers of a sparse matrix M, exactly.

    An entry of Mᵏ sums the walks of k steps, which are found by walking from both ends until they
    meet. A walk through a hub would fan out to all its neighbours, for each pair anew. So hubs are
    cut out of that search, and a walk that visits one is split at the first hub that it reaches.
    """

    def __init__(self, matrix: sparse.csr_array, longest: int) -> None:
        size = matrix.shape[0]
        entries = (matrix + matrix.T).astype(bool).astype(float)
        degrees = entries.sum(1)
        fan_out = degrees * (entries @ degrees)  # what a node adds to the search, over all edges
        hubs = np.argsort(-fan_out)[: _HUB_CELLS // (longest * size)]
        hubs = hubs[fan_out[hubs] > 10 * entries.nnz]
        self.longest = longest
        self.hub_number = np.full(size, -1)
        self.hub_number[hubs] = np.arange(len(hubs))

        no_hubs = sparse.diags_array((self.hub_number < 0).astype(float))
        self.forward = (no_hubs @ matrix @ no_hubs).tocsr()
        self.backward = self.forward.T.tocsr()
        # By their number of steps, (nodes, hubs): walks from a hub, and walks to their first hub.
        self.from_hub = [(self.hub_number[:, None] == np.arange(len(hubs))).astype(float)]
        self.to_hub = [self.from_hub[0]]
        for _ in range(longest):
            self.from_hub.append(matrix.T @ self.from_hub[-1])
            self.to_hub.append(no_hubs @ (matrix @ self.to_hub[-1]))

    def at(self, pairs: np.ndarray) -> np.ndarray:
        """Return (pairs, longest − 1): the entries of M², M³ and so on."""
        return _in_parts(lambda part: self._past_hubs(part) + self._through_hubs(part), pairs)

    def _past_hubs(self, pairs: np.ndarray) -> np.ndarray:
        left, right = self.forward[pairs[:, 0]], self.backward[pairs[:, 1]]
        sums = [_dots(left, right)]
        for length in range(3, self.longest + 1):
            if length % 2:
                left = left @ self.forward
            else:
                right = right @ self.backward
            sums.append(_dots(left, right))
        return np.column_stack(sums)

    def _through_hubs(self, pairs: np.ndarray) -> np.ndarray:
        to_hub = [walks[pairs[:, 0]] for walks in self.to_hub]
        from_hub = [walks[pairs[:, 1]] for walks in self.from_hub]
        sums = np.zeros((len(pairs), self.longest + 1))
        for length in range(2, self.longest + 1):
            for steps in range(length + 1):
                sums[:, length] += np.vecdot(to_hub[steps], from_hub[length - steps])
        return sums[:, 2:]


class Closeness:
    """Each measure takes (pairs, 2) node numbers, and ignores direction unless it says so."""

    def __init__(self, data: GraphDataset) -> None:
        self.data = data
        entries = np.ones(len(data.indices)), data.indices, data.indptr
        self.links = sparse.csr_array(entries, (data.num_nodes, data.num_nodes))
        self._powers: dict[tuple[str, int], Powers] = {}

    def walks(self, pairs: np.ndarray, longest: int, along: str = "links") -> np.ndarray:
        """Count the walks of 2, 3, … `longest` steps, `along` the "links" or the "arrows"."""
        if (along, longest) not in self._powers:
            self._powers[along, longest] = Powers(getattr(self, along), longest)
        return self._powers[along, longest].at(pairs)

    def common_neighbors(self, pairs: np.ndarray) -> np.ndarray:
        return self.walks(pairs, 2)[:, 0]

    def paths_of_three(self, pairs: np.ndarray) -> np.ndarray:
        return self.walks(pairs, 3)[:, 1]

    def popularity(self, pairs: np.ndarray) -> np.ndarray:
        """Multiply the edges that leave the source by those that enter the target."""
        return self.out_degrees[pairs[:, 0]] * self.in_degrees[pairs[:, 1]]

    def adamic_adar(self, pairs: np.ndarray) -> np.ndarray:
        """Count common neighbours, giving more weight to those with a low degree."""
        weights = sparse.diags_array(np.log(self.data.degrees.clip(2)) ** -0.5)
        # Each walk of two steps carries the weights of its two ends, and its middle's twice.
        walks = Powers(weights @ self.links @ weights, 2).at(pairs)[:, 0]
        return (walks / weights.diagonal()[pairs].prod(1)).round(12)  # so that ties stay ties

    def katz(self, pairs: np.ndarray) -> np.ndarray:
        """Sum walks of up to 12 steps, or 4 in a large graph. Each step multiplies by 0.005."""
        longest = 12 if self.links.nnz <= _SMALL else 4
        return self.walks(pairs, longest) @ _KATZ_DECAY ** np.arange(longest - 1)

    def cosine(self, pairs: np.ndarray, smoothed: bool = True) -> np.ndarray:
        """Compare the nodes' features, by default after averaging twice over their neighbours."""
        features = self._features
        if features is None:  # each node is its own feature, so the dot products are walks
            if not smoothed:
                return np.zeros(len(pairs))
            nodes, places = np.unique_inverse(pairs)
            lengths = self.walks(np.column_stack([nodes, nodes]), 4, "smoothing")[:, -1] ** 0.5
            return self.walks(pairs, 4, "smoothing")[:, -1] / lengths[places].prod(1)

        def cosines(ends: np.ndarray) -> np.ndarray:
            nodes, places = np.unique_inverse(ends)
            if smoothed:
                around = self.smoothing[nodes]
                middle = np.unique(around.indices)
                rows = _unit(around[:, middle] @ (self.smoothing[middle] @ features))
            else:
                rows = _unit(features[nodes])
            return _dots(rows[places[:, 0]], rows[places[:, 1]])

        return _in_parts(cosines, pairs)

    @cached_property
    def arrows(self) -> sparse.csr_array:
        """The adjacency matrix, with direction if the graph has it."""
        ends = arrows_of(self.data)
        return sparse.csr_array((np.ones(len(ends)), ends.T), self.links.shape)

    @cached_property
    def paths_by_chance(self) -> float:
        """Paths of three to expect across two sides, per unit of the two nodes' degrees' product.

        That is for a random graph with the same degrees.
        """
        degrees, edges = self.data.degrees, max(1, self.links.nnz // 2)
        onward = [np.sum((degrees * (degrees - 1.0))[self.data.sides == side]) for side in (0, 1)]
        return onward[0] * onward[1] / edges**3

    @cached_property
    def out_degrees(self) -> np.ndarray:
        return self.arrows.sum(1)

    @cached_property
    def in_degrees(self) -> np.ndarray:
        return self.arrows.sum(0)

    @cached_property
    def smoothing(self) -> sparse.csr_array:
        """GCN's normalised adjacency matrix: D^-½ (A + I) D^-½."""
        scale = sparse.diags_array((self.data.degrees + 1.0) ** -0.5)
        return (scale @ (self.links + sparse.eye_array(self.data.num_nodes)) @ scale).tocsr()

    @cached_property
    def _features(self) -> sparse.csr_array | None:
        """TF-IDF of sparse attributes, standardised dense ones, and one-hot labels, if any."""
        data, count = self.data, self.data.num_nodes
        parts = []
        if data.sparse_attributes is not None:
            rarity = np.log((1 + count) / (1 + (data.sparse_attributes != 0).sum(0))) + 1
            parts.append(_unit(data.sparse_attributes @ sparse.diags_array(rarity)))
        if data.attributes is not None:
            spread = data.attributes.std(0, dtype=float)
            centred = data.attributes - data.attributes.mean(0)
            parts.append(_unit(sparse.csr_array(centred / np.where(spread > 0, spread, 1))))
        if data.node_labels is not None and len(data.label_names) > 1:
            parts.append(sparse.csr_array((np.ones(count), (np.arange(count), data.node_labels))))
        return sparse.hstack(parts, format="csr") if parts else None


def _in_parts(compute: Callable[[np.ndarray], np.ndarray], pairs: np.ndarray) -> np.ndarray:
    starts = range(0, len(pairs), _AT_ONCE)
    return np.concatenate([compute(pairs[start : start + _AT_ONCE]) for start in starts])


def _dots(a: sparse.csr_array, b: sparse.csr_array) -> np.ndarray:
    return a.multiply(b).sum(1)


def _unit(rows: sparse.csr_array) -> sparse.csr_array:
    from sklearn.preprocessing import normalize

    return normalize(rows)
