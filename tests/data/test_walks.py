import networkx as nx
import numpy as np
import pytest

from u2gnn_lab import GraphDataset
from u2gnn_lab.data import walks

CLUSTERED = nx.powerlaw_cluster_graph(300, 3, 0.5, seed=0)


def dataset(*graphs):
    whole = nx.disjoint_union_all(graphs)
    return GraphDataset.from_edges(list(map(len, graphs)), np.array(whole.edges))


def by_matrix_powers(graph):
    step = nx.to_numpy_array(graph, weight=None)
    step /= step.sum(1, keepdims=True).clip(1)
    return np.array([np.linalg.matrix_power(step, length).diagonal() for length in range(2, 9)]).T


def test_twins_dense_graphs_and_sparse_ones_are_all_exact():
    graphs = [
        nx.star_graph(30),
        nx.complete_bipartite_graph(3, 5),
        nx.empty_graph(2),
        nx.gnp_random_graph(60, 0.5, seed=0),
        nx.random_labeled_tree(80, seed=0),
    ]
    expected = np.concatenate(list(map(by_matrix_powers, graphs)))
    np.testing.assert_allclose(walks.return_chances(dataset(*graphs), 8), expected, atol=2**-14)


def test_a_star_too_large_to_square():
    chances = walks.return_chances(dataset(nx.star_graph(4096 * 4)), 5)
    assert chances[[0, 1]].tolist() == [[1, 0, 1, 0], [2**-14, 0, 2**-14, 0]]


def test_past_the_budget_values_are_close_and_depend_on_nothing_but_the_graph(monkeypatch):
    monkeypatch.setattr(walks, "_EXACT", 0)
    monkeypatch.setattr(walks, "_APPROXIMATE", 0)
    monkeypatch.setattr(walks, "_PER_EDGE", 100)
    data = dataset(CLUSTERED)
    chances = walks.return_chances(data, 8)
    assert 2**-13 < np.abs(chances - by_matrix_powers(CLUSTERED)).max() < 6 / 100

    order = np.random.default_rng(0).permutation(300)
    edges = np.concatenate([[(0, 1)], 2 + order[np.array(CLUSTERED.edges)]])
    renumbered = walks.return_chances(GraphDataset.from_edges([2, 300], edges), 8)
    np.testing.assert_array_equal(renumbered[2 + order], chances)


def test_they_are_computed_once(monkeypatch):
    data = dataset(nx.cycle_graph(3), nx.path_graph(2))
    walks.return_chances(data, 3)
    monkeypatch.setattr(walks, "_chances", None)
    part = data.with_labels(["a", "b"]).subset([1, 0])
    assert walks.return_chances(part, 3).tolist() == [[1, 0]] * 2 + [[0.5, 0.25]] * 3
    with pytest.raises(TypeError):  # an edited graph has other values
        walks.return_chances(data.without_edges([(0, 1)]), 3)
