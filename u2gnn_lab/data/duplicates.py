"""Colour refinement (Weisfeiler and Lehman), and finding graphs that are copies of each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph
from torch import Tensor

from u2gnn_lab._util.hashing import hash_rows, hash_text, scramble
from u2gnn_lab.data.dataset import GraphDataset


def refined(
    data: GraphDataset, colours: Tensor, hops: int, edges: Tensor | int = 0
) -> list[Tensor]:
    """Return node colours after 0 to `hops` rounds. `edges` colours each of `indices`.

    Two nodes share a colour after h rounds if all that lies within h hops of them looks the same.
    """
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    neighbors, rounds = torch.tensor(data.indices), [colours]
    for _ in range(hops):
        hashed = scramble(rounds[-1])
        rounds.append(hashed.index_add(0, owners, scramble(hashed[neighbors] + edges)))
    return rounds


def by_name(data: GraphDataset) -> tuple[Tensor, Tensor]:
    """Give nodes and edges first colours, which mean the same in every dataset.

    A node has its label, or else its degree. An edge has its label, and its attributes that are 1.
    """
    nodes, edges = torch.tensor(data.degrees), torch.zeros(len(data.indices), dtype=torch.long)
    if data.node_labels is not None:
        nodes = hashes(data.label_names)[torch.tensor(data.node_labels)]
    if data.edge_labels is not None:
        edges += hashes(data.edge_label_names)[torch.tensor(data.edge_labels)]
    if data.edge_attributes is not None:
        flags = torch.tensor(data.edge_attributes == 1)
        edges += (flags * hashes(data.edge_attribute_names)).sum(1)
    return nodes.long(), edges


def hashes(names: Sequence[str]) -> Tensor:
    return torch.tensor([hash_text(name) for name in names], dtype=torch.long)


_ROUNDS = 5
_NODES_AT_ONCE = 256


@dataclass
class _Coloured:
    links: sparse.csr_array
    colours: np.ndarray

    @cached_property
    def finer(self) -> np.ndarray:
        """Add each node's distances to its colour, which tells regular graphs apart."""
        count, sums = len(self.colours), []
        for nodes in np.array_split(np.arange(count), -(-count // _NODES_AT_ONCE)):
            distances = csgraph.dijkstra(self.links, indices=nodes, unweighted=True).clip(max=count)
            sums.append(scramble(torch.tensor(self.colours + distances.astype(np.int64))).sum(1))
        return torch.cat(sums).numpy()

    @cached_property
    def key(self) -> bytes:
        return np.sort(self.finer).tobytes()


def adjacencies(data: GraphDataset, graphs: Any = slice(None)) -> Iterator[sparse.csr_array]:
    """Yield the adjacency matrix of each of these graphs."""
    ones, shape = np.ones(len(data.indices), np.int8), (data.num_nodes, data.num_nodes)
    links = sparse.csr_array((ones, data.indices, data.indptr), shape=shape)
    for start, stop in zip(data.graph_ptr[:-1][graphs], data.graph_ptr[1:][graphs], strict=True):
        yield links[start:stop, start:stop]


def first_copies(data: GraphDataset) -> np.ndarray:
    """For each graph, find the first with the same edges, labels and attributes.

    Colour refinement finds the candidates, and an isomorphism test confirms each.
    """
    colours = refined(data, _feature_colours(data), _ROUNDS, _edge_colours(data))[-1]
    _, kinds, counts = np.unique(
        _graph_keys(data, colours), return_inverse=True, return_counts=True
    )
    first, candidates = np.arange(len(data)), np.flatnonzero(counts[kinds] > 1)
    seen: dict[int, list[tuple[int, _Coloured]]] = defaultdict(list)
    for position, links in zip(candidates.tolist(), adjacencies(data, candidates), strict=True):
        nodes = colours[slice(*data.graph_ptr[position : position + 2])].numpy()
        order = nodes.argsort(kind="stable")
        graph, alike = _Coloured(links[order][:, order], nodes[order]), seen[kinds[position]]
        first[position] = next((at for at, other in alike if _same(graph, other)), position)
        if first[position] == position:
            alike.append((position, graph))
    return first


def first_twins(data: GraphDataset) -> np.ndarray:
    """For each node, find the first with the same features and the very same neighbours."""
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    keys = scramble(_feature_colours(data) + 2**41)
    keys.index_add_(0, owners, scramble(torch.tensor(data.indices).long() + _edge_colours(data)))
    _, first, inverse = np.unique(keys.numpy(), return_index=True, return_inverse=True)
    return first[inverse]


def count_among(
    new: GraphDataset, known: GraphDataset, features: Callable[[GraphDataset], torch.Tensor]
) -> int:
    """Count the `new` graphs that look like a `known` one. `features` hashes each node."""
    shapes = [data.sizes << 32 | np.diff(data.indptr[data.graph_ptr]) for data in (known, new)]
    alike = np.flatnonzero(np.isin(*shapes))
    if not len(alike):
        return 0
    ours, theirs = (
        _graph_keys(x, refined(x, features(x), _ROUNDS)[-1]) for x in (new, known.subset(alike))
    )
    return int(np.isin(ours, theirs).sum())


def graph_hashes(data: GraphDataset) -> np.ndarray:
    """Hash each graph by its node labels, and a molecule also by its bonds, in any dataset."""
    bonds: Tensor | int = 0
    if data.smiles and data.edge_labels is not None:
        bonds = hashes(data.edge_label_names)[torch.tensor(data.edge_labels)]
    return _graph_keys(data, refined(data, by_name(data)[0], _ROUNDS, bonds)[-1])


def _graph_keys(data: GraphDataset, colours: torch.Tensor) -> np.ndarray:
    return np.add.reduceat(scramble(colours).numpy(), data.graph_ptr[:-1])


def _feature_colours(data: GraphDataset) -> torch.Tensor:
    """Hash each node's features."""
    colours = _hashed(data.degrees, data.node_labels, data.attributes, data.atom_features)
    wide = data.sparse_attributes
    if wide is not None:
        rows = torch.tensor(np.repeat(np.arange(data.num_nodes), np.diff(wide.indptr)))
        colours = scramble(colours).index_add(0, rows, _hashed(wide.indices, wide.data))
    return colours


def _edge_colours(data: GraphDataset) -> torch.Tensor:
    return _hashed(np.zeros(len(data.indices)), data.edge_labels, data.edge_attributes)


def _hashed(*parts: np.ndarray | None) -> torch.Tensor:
    rows = np.column_stack([part for part in parts if part is not None]).astype(float)
    return hash_rows(torch.from_numpy(rows.view(np.int64)))


def _same(first: _Coloured, other: _Coloured) -> bool:
    if not (first.links != other.links).nnz:  # sorting by colour often lines the nodes up already
        return True
    if first.key != other.key:
        return False
    import networkx as nx

    graphs = [nx.from_scipy_sparse_array(graph.links) for graph in (first, other)]
    for graph, coloured in zip(graphs, (first, other), strict=True):
        nx.set_node_attributes(graph, dict(enumerate(coloured.finer.tolist())), "colour")
    return nx.vf2pp_is_isomorphic(*graphs, node_label="colour")
