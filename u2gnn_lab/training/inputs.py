"""A dataset made ready for a model: features, neighbourhoods, and batches of both."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from u2gnn_lab._util.hashing import hash_rows, hash_text, scramble
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset, spans
from u2gnn_lab.data.features import NO_COLUMN, Vocabulary
from u2gnn_lab.model.batch import Batch, Reads, sparse_tensor
from u2gnn_lab.model.tokens import gather

# Neighbourhoods and negatives, seeded.
#
# No generator keeps state. A random number is a hash of a *stream*, named by seed, fold, epoch and
# purpose, and of the thing it is drawn for. So draws do not depend on the device, on which folds
# train together, or on whether the run was resumed.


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


def draw_negatives(key: int, batches: Tensor, count: int, nodes: int, distribution: str) -> Tensor:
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


Keys = Callable[[str], int]
"""The key of the random stream for each purpose, in one epoch of one model."""

_SAMPLE_GRAPHS, _SAMPLE_NODES, _SAMPLE_PRODUCTS = 4, 24, 4_000_000


class Inputs:
    """Dense feature rows are built only for the nodes asked for. Everything is on the CPU."""

    def __init__(
        self,
        data: GraphDataset,
        vocabulary: Vocabulary,
        config: Config,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.data, self.vocabulary, self.config = data, vocabulary, config
        self.dtype = dtype or torch.get_default_dtype()
        self.sampler = Sampler(data, config.neighbors, exact=config.exact_neighbors)
        hot, values = vocabulary.encode(data)
        self.blank = data.num_nodes  # one more row, without features, stands for a hidden node
        self.hot = torch.tensor(np.pad(hot, ((0, 1), (0, 0)), constant_values=NO_COLUMN))
        exact = torch.tensor(np.pad(values, ((0, 1), (0, 0))))
        self.keys = hash_rows(torch.cat([self.hot, exact.view(torch.int32)], 1))
        self.values = exact.to(self.dtype)
        self.sparse = vocabulary.encode_sparse(data)
        if self.sparse is not None:
            self.sparse.resize(data.num_nodes + 1, self.sparse.shape[1])
            cells = torch.tensor(self.sparse.indices).long() << 32
            cells += torch.from_numpy(self.sparse.data).view(torch.int32)
            owners = np.repeat(np.arange(self.blank + 1), np.diff(self.sparse.indptr))
            self.keys.index_add_(0, torch.from_numpy(owners), scramble(cells))
        if vocabulary.edges:
            self._index_edges(vocabulary.edges.encode(data))
        width = vocabulary.one_hot_width
        self.one_hot = torch.eye(width + 1, width, dtype=self.dtype)  # row NO_COLUMN is all zeros

    def on(self, data: GraphDataset) -> Inputs:
        """Prepare other graphs in the same way."""
        return self if data is self.data else Inputs(data, self.vocabulary, self.config, self.dtype)

    def _index_edges(self, rows: np.ndarray) -> None:
        """List each distinct edge once in `edge_rows`. Row 0 is all zeros, for "no edge"."""
        self.edge_keys = hash_rows(torch.from_numpy(rows))
        _, first, kinds = np.unique(self.edge_keys.numpy(), return_index=True, return_inverse=True)
        self.edge_rows = torch.tensor(np.pad(rows[first], ((1, 0), (0, 0))), dtype=self.dtype)
        owners = np.repeat(np.arange(self.blank), self.data.degrees)
        self.edge_ends = torch.from_numpy(owners * self.blank + self.data.indices)
        self.edge_ends, order = self.edge_ends.sort()
        self.edge_kinds = torch.from_numpy(np.append(kinds[order.numpy()] + 1, 0))

    def kinds_of_edges(self, sequences: Tensor) -> Tensor:
        """Find each token's edge to its centre in `edge_rows`. The centre itself gets row 0."""
        centres = sequences[:, :1]
        if not self.vocabulary.edges or len(self.edge_rows) <= 2:
            return (sequences != centres).long()
        places = torch.searchsorted(self.edge_ends, (centres * self.blank + sequences).contiguous())
        return self.edge_kinds.take(places).masked_fill_(sequences == centres, 0)

    def rows(self, nodes: Tensor) -> Tensor:
        """Build the feature vectors of these nodes, along a new last axis."""
        x = self.dense_rows(nodes)
        if self.sparse is None:
            return x
        last = self.sparse[nodes.flatten().cpu().numpy()].toarray()
        rows = torch.from_numpy(last).to(x).view(*nodes.shape, -1)
        return torch.cat([x, rows], -1) if x.shape[-1] else rows

    def dense_rows(self, nodes: Tensor) -> Tensor:
        """Build the feature vectors without the sparse attributes."""
        x = self.one_hot[self.hot[nodes]].sum(-2)
        return torch.cat([x, self.values[nodes]], -1) if self.values.shape[1] else x

    def sparse_rows(self, nodes: Tensor) -> Tensor:
        """Build the feature vectors as a sparse tensor. It stores the dense columns' zeros too."""
        assert self.sparse is not None
        dense = self.dense_rows(nodes).numpy()
        kept = sparse.csr_array(np.ones_like(dense))
        kept.data = dense.ravel()
        cells = sparse.hstack([kept, self.sparse[nodes.numpy()]], format="csr").tocoo()
        indices = torch.from_numpy(np.stack(cells.coords)).long()
        return sparse_tensor(indices, torch.from_numpy(cells.data).to(self.dtype), cells.shape)

    def scalers(self, nodes: np.ndarray) -> tuple[Tensor, Tensor]:
        """Measure the shift and spread of these nodes' numeric columns. Others get 0 and 1."""
        vocabulary = self.vocabulary
        shift, spread = torch.zeros(vocabulary.width), torch.ones(vocabulary.width)
        shift, spread = shift.to(self.dtype), spread.to(self.dtype)
        numeric = vocabulary.numeric_width
        if numeric:
            values = self.values[torch.tensor(nodes), :numeric].double()
            columns = slice(vocabulary.one_hot_width, vocabulary.one_hot_width + numeric)
            deviation = values.std(0, correction=0)
            shift[columns], spread[columns] = values.mean(0), deviation.where(deviation > 1e-12, 1)
        return shift, spread

    @cached_property
    def eval_sequences(self) -> list[Tensor]:
        """Choose, for each hop, the sequence that every node has at prediction time."""
        keys, sequences = self.keys[: self.blank], []
        for hop in range(self.config.hops):
            key = stream(self.config.seed, 0, 0, f"prediction {hop}")
            edge_keys = self.edge_keys if self.vocabulary.edges else None
            drawn = self.sampler.evenly_spaced(keys, key, edge_keys)
            sequences.append(drawn)
            if hop + 1 < self.config.hops:
                tokens = keys[drawn]
                if self.vocabulary.edges:
                    rows = hash_rows(self.edge_rows)
                    tokens = scramble(tokens) + rows[self.kinds_of_edges(drawn)]
                elif self.config.exact_neighbors:
                    tokens = scramble(tokens) + self.kinds_of_edges(drawn)
                keys = hash_rows(tokens, self.config.coordinates)
        return sequences

    def real(self, sequences: Tensor) -> Tensor:
        """Mark the tokens that are not the padding of `exact_neighbors`."""
        real = (sequences != sequences[..., :1]) | (not self.config.exact_neighbors)
        real[..., 0] = True
        return real

    def sequences(self, nodes: Tensor, hop: int, keys: Keys | None) -> Tensor:
        """Draw these nodes' sequences afresh, or without `keys` take those for prediction."""
        if keys is None:
            return self.eval_sequences[hop][nodes]
        return self.sampler.draw(nodes, keys(f"hop {hop}"))

    def graphs(self, graphs: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        """Form a batch of whole graphs."""
        data, sizes = self.data, self.data.sizes[graphs]
        numbers = spans(data.graph_ptr[graphs], sizes)
        rows, degrees = np.arange(len(numbers)), data.degrees[numbers]
        nodes, shift = torch.from_numpy(numbers), torch.from_numpy(rows - numbers)[:, None]
        hops = self.config.hops if reads.sequences else 0
        # If every node reads all its neighbours, each hop has the same sequences.
        alike = keys and self.config.exact_neighbors and degrees.max() <= self.config.neighbors
        drawn = [self.sequences(nodes, hop, keys) + shift for hop in range(1 if alike else hops)]
        batch = self.of_sequences(nodes, drawn, reads)
        if alike:
            batch.sequences, batch.edges = batch.sequences * hops, batch.edges * hops
        batch.batch = torch.from_numpy(np.repeat(np.arange(len(graphs)), sizes))
        batch.num_graphs = len(graphs)
        if reads.edge_index:
            targets = np.repeat(rows, degrees)
            sources = data.indices[spans(data.indptr[numbers], degrees)] + (rows - numbers)[targets]
            batch.edge_index = torch.from_numpy(np.stack([sources, targets]))
            if self.vocabulary.edges:
                kinds = self.kinds_of_edges(nodes[batch.edge_index.T])[:, 1]
                batch.edge_attr = self.edge_rows[kinds]
        return batch

    def around(self, nodes: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        """Form a batch that answers for these nodes: their graphs, or the trees below them."""
        if not reads.edge_index:
            return self._trees(torch.tensor(nodes), keys, reads)
        batch = self.graphs(np.unique(self.data.graph_of_node[nodes]), keys, reads)
        batch.target_nodes = torch.searchsorted(batch.nodes, torch.tensor(nodes))
        return batch

    def _trees(self, roots: Tensor, keys: Keys | None, reads: Reads) -> Batch:
        """Form a batch of the roots, then the nodes that they draw, and so on down.

        So each hop computes only a first part of the rows that the hop before it did.
        """
        nodes, drawn = roots.numpy(), list[Tensor]()
        for hop in reversed(range(self.config.hops)):
            members = self.sequences(torch.from_numpy(nodes), hop, keys)
            rows, nodes = pd.factorize(np.concatenate([nodes, members.flatten().numpy()]))
            drawn.insert(0, torch.from_numpy(rows[len(members) :]).view_as(members))
        batch = self.of_sequences(torch.from_numpy(nodes), drawn, reads)
        batch.target_nodes = torch.arange(len(roots))
        return batch

    def of_sequences(self, nodes: Tensor, sequences: list[Tensor], reads: Reads) -> Batch:
        """Form a batch for U2GNN, whose `sequences` hold positions among these `nodes`."""
        edges, is_sparse = [], reads.sparse and self.sparse is not None
        if self.vocabulary.edges:
            for sequence in sequences:
                kinds = self.kinds_of_edges(nodes.take(sequence))
                lazily = not reads.edge_index and len(self.edge_rows) < kinds.numel()
                edges.append(gather(self.edge_rows, kinds, lazily))
        return Batch(
            x=self.sparse_rows(nodes) if is_sparse else self.rows(nodes),
            edge_index=torch.empty(2, 0, dtype=torch.long),
            batch=torch.zeros_like(nodes),
            num_graphs=1,
            sequences=sequences,
            edges=edges,
            nodes=nodes,
        )


def sample_nodes(data: GraphDataset, config: Config, features: int) -> np.ndarray:
    """Choose a small connected piece of each of a few graphs, to try a model on."""
    d = config.width or features
    products = (config.neighbors + 1) * config.steps * config.hops * (config.hidden + d * d // 16)
    most = int(np.clip(_SAMPLE_PRODUCTS // products // _SAMPLE_GRAPHS, 3, _SAMPLE_NODES))
    by_size, chosen = np.argsort(data.sizes, kind="stable"), []
    for graph in np.unique(by_size[np.linspace(0, len(data) - 1, _SAMPLE_GRAPHS).astype(int)]):
        start, stop = data.graph_ptr[graph : graph + 2]
        piece = [start + data.degrees[start:stop].argmax()]
        for node in piece:  # it grows, breadth first
            near = data.indices[data.indptr[node] : data.indptr[node + 1]][:most]
            piece += [other for other in near if other not in piece][: most - len(piece)]
        chosen += piece
    return np.sort(chosen).astype(np.int64)
