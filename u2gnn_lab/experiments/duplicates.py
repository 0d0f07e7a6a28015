"""Finds graphs that are the same but for the numbering of their nodes."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import torch
from scipy import sparse

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.kernels import adjacencies
from u2gnn_lab.sampler import scramble

_ROUNDS = 5

_Coloured = tuple[sparse.csr_array, np.ndarray]


def first_copies(data: GraphDataset) -> np.ndarray:
    """For each graph, the position of the first with the same edges, labels and attributes.

    Colour refinement finds the candidates, and an isomorphism test confirms each.
    """
    colours = np.split(_colours(data), data.graph_ptr[1:-1])
    seen: dict[bytes, list[tuple[int, _Coloured]]] = defaultdict(list)
    first = np.arange(len(data))
    for position, (links, own) in enumerate(zip(adjacencies(data), colours, strict=True)):
        order = own.argsort(kind="stable")
        graph, alike = (links[order][:, order], own[order]), seen[own[order].tobytes()]
        first[position] = next((at for at, other in alike if _same(graph, other)), position)
        if first[position] == position:
            alike.append((position, graph))
    return first


def _colours(data: GraphDataset) -> np.ndarray:
    parts = [part for part in (data.node_labels, data.attributes) if part is not None]
    rows = np.column_stack([data.degrees, *parts])
    colours = torch.tensor(np.unique(rows, axis=0, return_inverse=True)[1].ravel())
    owners = torch.tensor(np.repeat(np.arange(data.num_nodes), data.degrees))
    neighbours = torch.tensor(data.indices)
    for _ in range(_ROUNDS):
        hashed = scramble(colours)
        colours = scramble(hashed).index_add(0, owners, hashed[neighbours])
    return colours.numpy()


def _same(one: _Coloured, other: _Coloured) -> bool:
    if not (one[0] != other[0]).nnz:  # sorting by colour often lines the nodes up already
        return True
    import networkx as nx

    graphs = [nx.from_scipy_sparse_array(links) for links, _ in (one, other)]
    for graph, (_, colours) in zip(graphs, (one, other), strict=True):
        nx.set_node_attributes(graph, dict(enumerate(colours.tolist())), "colour")
    return nx.vf2pp_is_isomorphic(*graphs, node_label="colour")
