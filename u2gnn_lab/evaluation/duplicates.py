"""Finds graphs that are the same but for the numbering of their nodes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.kernels import adjacencies
from u2gnn_lab.sampler import scramble

_ROUNDS = 5
_NODES_AT_ONCE = 256


@dataclass
class _Coloured:
    links: sparse.csr_array
    colours: np.ndarray

    @cached_property
    def finer(self) -> np.ndarray:
        """Colours that add how far each node is from every other. They part regular graphs."""
        count, sums = len(self.colours), []
        for nodes in np.array_split(np.arange(count), -(-count // _NODES_AT_ONCE)):
            distances = csgraph.dijkstra(self.links, indices=nodes, unweighted=True).clip(max=count)
            sums.append(scramble(torch.tensor(self.colours + distances.astype(np.int64))).sum(1))
        return torch.cat(sums).numpy()

    @cached_property
    def key(self) -> bytes:
        return np.sort(self.finer).tobytes()


def first_copies(data: GraphDataset) -> np.ndarray:
    """For each graph, the position of the first with the same edges, labels and attributes.

    Colour refinement finds the candidates, and an isomorphism test confirms each.
    """
    colours = np.split(_colours(data), data.graph_ptr[1:-1])
    seen: dict[bytes, list[tuple[int, _Coloured]]] = defaultdict(list)
    first = np.arange(len(data))
    for position, (links, own) in enumerate(zip(adjacencies(data), colours, strict=True)):
        order = own.argsort(kind="stable")
        graph, alike = _Coloured(links[order][:, order], own[order]), seen[own[order].tobytes()]
        first[position] = next((at for at, other in alike if _same(graph, other)), position)
        if first[position] == position:
            alike.append((position, graph))
    return first


def first_twins(data: GraphDataset) -> np.ndarray:
    """For each node, the first with the same features and the very same neighbours."""
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    keys = scramble(_own_colours(data) + 2**41)
    keys.index_add_(0, owners, scramble(torch.tensor(data.indices).long()))
    _, first, inverse = np.unique(keys.numpy(), return_index=True, return_inverse=True)
    return first[inverse]


def graph_keys(data: GraphDataset, node_keys: torch.Tensor) -> np.ndarray:
    """Equal for graphs that are the same, given keys that are equal for nodes that are."""
    return np.add.reduceat(scramble(_refined(data, node_keys)).numpy(), data.graph_ptr[:-1])


def _colours(data: GraphDataset) -> np.ndarray:
    return _refined(data, _own_colours(data)).numpy()


def _own_colours(data: GraphDataset) -> torch.Tensor:
    """From each node's features, and the labels and attributes of its edges."""
    colours = _numbered(data.degrees, data.node_labels, data.attributes, data.atom_features)
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    if len(owners) and (data.edge_labels is not None or data.edge_attributes is not None):
        edges = scramble(_numbered(data.edge_labels, data.edge_attributes))
        colours = scramble(scramble(colours)).index_add(0, owners, edges)
    if (wide := data.sparse_attributes) is not None:
        cells = scramble(_numbered(wide.indices, wide.data) + 2**40)
        rows = torch.tensor(np.repeat(np.arange(data.num_nodes), np.diff(wide.indptr)))
        colours = scramble(colours).index_add(0, rows, cells)
    return colours


def _numbered(*parts: np.ndarray | None) -> torch.Tensor:
    rows = np.column_stack([part for part in parts if part is not None])
    return torch.tensor(np.unique(rows, axis=0, return_inverse=True)[1].ravel())


def _refined(data: GraphDataset, colours: torch.Tensor) -> torch.Tensor:
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    neighbours = torch.tensor(data.indices)
    for _ in range(_ROUNDS):
        hashed = scramble(colours)
        colours = scramble(hashed).index_add(0, owners, hashed[neighbours])
    return colours


def _same(one: _Coloured, other: _Coloured) -> bool:
    if not (one.links != other.links).nnz:  # sorting by colour often lines the nodes up already
        return True
    if one.key != other.key:
        return False
    import networkx as nx

    graphs = [nx.from_scipy_sparse_array(graph.links) for graph in (one, other)]
    for graph, coloured in zip(graphs, (one, other), strict=True):
        nx.set_node_attributes(graph, dict(enumerate(coloured.finer.tolist())), "colour")
    return nx.vf2pp_is_isomorphic(*graphs, node_label="colour")
