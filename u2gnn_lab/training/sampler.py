"""Neighbourhoods and negatives, seeded.

No generator keeps state. A random number is a hash of a *stream*, named by seed, fold, epoch and
purpose, and of the thing it is drawn for. So draws do not depend on the device, on which folds
train together, or on whether the run was resumed.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab._util.hashing import hash_text, scramble
from u2gnn_lab.data.dataset import GraphDataset


def stream(seed: int, fold: int, epoch: int, purpose: str) -> int:
    """Make the 64-bit key of a random stream."""
    return hash_text(f"{seed}/{fold}/{epoch}/{purpose}")


def uniform(key: Tensor | int, ids: Tensor, count: int) -> Tensor:
    """Draw `count` numbers in [0, 1) for each id, along a new last axis."""
    places = torch.arange(count, device=ids.device)
    return uniform_at(key[..., None] if torch.is_tensor(key) else key, ids[..., None], places)


def uniform_at(key: Tensor | int, ids: Tensor, places: Tensor) -> Tensor:
    """Draw the same numbers as `uniform`, at these places only."""
    bits = scramble(scramble(ids + key) + places)
    return bits.bitwise_and_(2**53 - 1).double().mul_(2.0**-53)


def shuffled(items: Tensor, key: Tensor | int) -> Tensor:
    return items[scramble(items + key).argsort()]


def kept(key: Tensor | int, ids: Tensor, width: int, rate: float, dtype: torch.dtype) -> Tensor:
    """Draw a dropout mask for each id: 0 with the chance `rate`, or else 1 / (1 − rate)."""
    if not rate:
        return torch.ones(*ids.shape, width, dtype=dtype, device=ids.device)
    return (uniform(key, ids, width) >= rate).to(dtype) / (1 - rate)


def negatives(key: int, batches: Tensor, count: int, nodes: int, distribution: str) -> Tensor:
    """Draw equation 7's negative samples V′: `count` for each batch number, with replacement."""
    u = uniform(key, batches, count)
    if distribution == "log-uniform":  # favours low ids, and so the start of the file
        return ((nodes + 1) ** u).long().sub_(1).clamp_(max=nodes - 1)
    return (u * nodes).long()


class Sampler:
    """Forms each node's sequence (v, u1 … uN). An isolated node is its own neighbour.

    If `exact`, a node with at most N neighbours lists each once, and fills up with itself.
    """

    def __init__(
        self,
        data: GraphDataset,
        neighbors: int,
        device: str | torch.device = "cpu",
        *,
        exact: bool = False,
    ) -> None:
        isolated = np.flatnonzero(data.degrees == 0)
        indices = np.insert(data.indices, data.indptr[isolated], isolated)
        self.neighbors, self.exact, self._loops = neighbors, exact, data.indptr[isolated]
        self.indices = torch.as_tensor(indices, device=device)
        self.degrees = torch.as_tensor(data.degrees.clip(1), device=device)
        self.starts = self.degrees.cumsum(0) - self.degrees

    def draw(self, nodes: Tensor, key: Tensor | int) -> Tensor:
        """Draw N neighbours with replacement, as (nodes, N + 1). One `key` gives one draw."""
        if self.exact and not (self.degrees[nodes] > self.neighbors).any():
            return self._listed.index_select(0, nodes)
        return self._sequences(nodes, uniform(key, nodes, self.neighbors), self.indices)

    @cached_property
    def _listed(self) -> Tensor:
        # The sequences of the nodes that have too few neighbours to draw from.
        nodes = torch.arange(len(self.degrees), device=self.degrees.device)
        return self._sequences(nodes, nodes.new_zeros(len(nodes), 1).double(), self.indices)

    def evenly_spaced(self, keys: Tensor, key: int, edge_keys: Tensor | None = None) -> Tensor:
        # For prediction: every node's sequence, decided by what its neighbours look like.
        # `keys` identifies each node's vector. Neighbours are sorted by it and read off at N evenly
        # spaced points, so that each kind is drawn as near to its expected count as can be. Node
        # numbers only break ties between neighbours that the model cannot tell apart.
        nodes = torch.arange(len(self.degrees), device=keys.device)
        owner = nodes.repeat_interleave(self.degrees)
        if edge_keys is None:
            seen = scramble(keys)[self.indices]
            rank = keys.unique(return_inverse=True)[1][self.indices]
        else:  # a neighbour is then known by its edge too
            edge_keys = torch.from_numpy(np.insert(edge_keys.numpy(), self._loops, 0))
            seen = scramble(scramble(keys)[self.indices] + edge_keys)
            rank = seen.unique(return_inverse=True)[1]
        by_key = self.indices[(owner * max(len(nodes), len(owner)) + rank).argsort(stable=True)]
        surroundings = keys.index_add(0, owner, seen)
        u = uniform(key, surroundings, self.neighbors + 1)
        points = (u[:, 1:].argsort(1) + u[:, :1].clamp(max=1 - 1e-9)) / self.neighbors
        return self._sequences(nodes, points, by_key)

    def _sequences(self, nodes: Tensor, points: Tensor, indices: Tensor) -> Tensor:
        degrees, centres = self.degrees[nodes, None], nodes[:, None]
        picks = points.mul_(degrees).long()
        starts = self.starts[nodes, None]
        if not self.exact:
            return torch.cat([centres, indices.take(starts + picks)], 1)
        places = torch.arange(self.neighbors, device=nodes.device)
        picks = picks.where(degrees > self.neighbors, places.minimum(degrees - 1))
        drawn = indices.take(starts + picks).where(places < degrees, centres)
        return torch.cat([centres, drawn], 1)
