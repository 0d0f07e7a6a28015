"""Seeded datasets whose answer is known, for teaching and for testing a method.

In the two motif sets a graph's size fixes its label counts, and every size is equally common in
both classes, so only structure tells the classes apart.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError


class _Graph(NamedTuple):
    labels: np.ndarray
    edges: np.ndarray
    motif: np.ndarray  # the planted nodes; empty where the motif is absent


def motif_1hop(seed: int = 0) -> GraphDataset:
    """Make trees with one A and three Bs. The motif is the A with the three Bs as neighbours."""
    return _motif_set("MOTIF-1HOP", _tree_with_star, seed)


def motif_3hop(seed: int = 0) -> GraphDataset:
    """Make rings with one A and one B node. The motif is a path of three edges from A to B.

    No node is next to two of A, B and the side branches. So a graph's one-hop views, degrees
    included, depend only on its size and its number of branches, never on its class.
    """
    return _motif_set("MOTIF-3HOP", _ring_with_path, seed)


def noise(seed: int = 0) -> GraphDataset:
    """Make 400 rings of 25 randomly labelled nodes. A graph's class is its half of the file."""
    graphs, size = 400, 25
    return GraphDataset.from_edges(
        [size] * graphs,
        np.concatenate([_ring(size) + size * graph for graph in range(graphs)]),
        np.arange(graphs) // (graphs // 2),
        name="NOISE",
        node_labels=np.random.default_rng(seed).integers(20, size=graphs * size),
    )


def motif_nodes(seed: int = 0, size: int = 1600) -> GraphDataset:
    """Make one graph of `size` nodes, each in a planted star, in a planted chain, or in neither.

    Of every sixteen nodes, four are a star (an A with three Bs), four a chain (A–B–A–B), and four
    are As and Bs in no motif. The others are Cs, which lie in a ring and hold everything together.
    Links to random Cs bring every A and B to a degree of 4 or 5, whatever its class.
    """
    if size < 16:
        raise LabError(f"size must be at least 16; got {size}.")
    rng, blocks = np.random.default_rng(seed), size // 16
    planted = 12 * blocks
    labels = np.array(list("ABBBABABABAB" * blocks) + ["C"] * (size - planted))
    classes = np.full(size, "neither")
    classes[:planted] = np.tile(np.repeat(["star", "chain", "neither"], 4), blocks)
    block = np.array([(0, 1), (0, 2), (0, 3), (4, 5), (5, 6), (6, 7)])
    inside = (block + 12 * np.arange(blocks)[:, None, None]).reshape(-1, 2)
    spare = rng.integers(4, 6, planted) - np.bincount(inside.ravel(), minlength=planted)
    held = np.repeat(np.arange(planted), spare)
    holders = np.column_stack([held, rng.integers(planted, size, len(held))])
    edges = np.concatenate([inside, holders, planted + _ring(size - planted)])
    order = rng.permutation(size)  # so that a node's number says nothing
    return GraphDataset.from_edges(
        [size],
        np.argsort(order)[edges],
        classes[order],
        name="MOTIF-NODES",
        node_labels=labels[order],
        motif=classes[order] != "neither",
        target_names=("part",),
    )


def karate() -> GraphDataset:
    """Load Zachary's karate club. Members have no features, so each has its own label."""
    import networkx as nx

    club = nx.karate_club_graph()
    ties = np.array(list(club.edges(data="weight")))
    return GraphDataset.from_edges(
        [len(club)],
        ties[:, :2],
        [side for _, side in club.nodes(data="club")],
        name="KARATE",
        node_labels=list(club),
        edge_attributes=ties[:, 2],
        edge_attribute_names=("weight",),
        target_names=("club",),
    )


def _motif_set(
    name: str, draw: Callable[[np.random.Generator, int, bool], _Graph], seed: int
) -> GraphDataset:
    rng = np.random.default_rng(seed)
    plans = list(product(range(15), (False, True))) * 10  # (shape, whether the motif is present)
    plans = [plans[i] for i in rng.permutation(len(plans))]
    labels, edges, motif, start = [], [], [], 0
    for shape, present in plans:
        graph = draw(rng, shape, present)
        order = rng.permutation(len(graph.labels))  # so that a node's number says nothing
        labels.append(graph.labels[order])
        edges.append(np.argsort(order)[graph.edges] + start)
        motif.append(np.isin(order, graph.motif))
        start += len(order)
    return GraphDataset.from_edges(
        [len(part) for part in labels],
        np.concatenate(edges),
        ["present" if present else "absent" for _, present in plans],
        name=name,
        node_labels=np.concatenate(labels),
        motif=np.concatenate(motif),
    )


def _tree_with_star(rng: np.random.Generator, shape: int, present: bool) -> _Graph:
    """Make a tree with two distant hubs. The Bs surround the first, and either is the A."""
    size = 12 + shape // 2
    while True:
        edges = np.array([(rng.integers(node), node) for node in range(1, size)])
        links = np.zeros((size, size))
        links[edges[:, 0], edges[:, 1]] = links[edges[:, 1], edges[:, 0]] = 1
        hubs = links.sum(0) == 3
        apart = np.argwhere((shortest_path(links) >= 3) & hubs & hubs[:, None])
        if len(apart) and links.sum(0).max() <= 4:
            break
    first, second = rng.choice(apart)
    star = np.append(first if present else second, np.flatnonzero(links[first]))
    labels = np.full(size, "B")
    labels[star[0]] = "A"
    labels[np.setdiff1d(np.arange(size), star)] = rng.permutation(np.resize(["C", "D"], size - 4))
    return _Graph(labels, edges, star if present else star[:0])


def _ring_with_path(rng: np.random.Generator, shape: int, present: bool) -> _Graph:
    """Make a ring on which B is three edges from A, or at least six. Ds hang from it."""
    size, branches = 16 + shape // 3, 1 + shape % 3
    while True:
        b = 3 if present else int(rng.integers(6, size - 5))
        forks = rng.integers(size, size=branches)
        if np.diff(np.sort([0, b, *forks, size])).min() >= 3:
            break
    labels = np.array(["C"] * size + ["D"] * branches)
    labels[[0, b]] = "A", "B"
    edges = np.concatenate([_ring(size), np.column_stack([forks, size + np.arange(branches)])])
    return _Graph(labels, edges, np.arange(4 if present else 0))


def _ring(size: int) -> np.ndarray:
    return np.column_stack([np.arange(size), (np.arange(size) + 1) % size])
