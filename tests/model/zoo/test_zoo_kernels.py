"""The WL kernel, DGK and AWE, against GraKeL and against cases worked by hand."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from tests.samples import random_graphs
from u2gnn_lab import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.zoo import kernels
from u2gnn_lab.model.zoo.kernels import anonymous, awe_kernel, walk_frequencies, wl_kernel

KERNELS = {
    "wl": lambda data: wl_kernel(data, data.degrees),
    "dgk": lambda data: kernels.dgk_kernel(data, data.degrees),
    "awe": awe_kernel,
}


def dataset(*graphs):
    edges = list(nx.disjoint_union_all(graphs).edges)
    return GraphDataset.from_edges([len(graph) for graph in graphs], edges)


@pytest.mark.parametrize("iterations", [1, 2, 5])
def test_wl_equals_grakels(iterations):
    grakel, data = pytest.importorskip("grakel"), random_graphs(30, labels=2)
    graphs = [
        [nx.to_dict_of_lists(graph), dict(graph.nodes("label"))] for graph in data.to_networkx()
    ]
    expected = grakel.WeisfeilerLehman(n_iter=iterations, normalize=True).fit_transform(graphs)
    assert wl_kernel(data, data.node_labels, iterations) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", KERNELS)
def test_it_is_a_repeatable_kernel_that_reads_no_target(name):
    data = random_graphs(20)
    assert data.sizes.min() == 1
    kernel = KERNELS[name](data)
    assert kernel.diagonal().tolist() == [1] * 20
    assert kernel == pytest.approx(kernel.T)
    assert np.linalg.eigvalsh(kernel).min() > -1e-9
    assert np.array_equal(kernel, KERNELS[name](random_graphs(20, classes=0)))
    assert KERNELS[name](GraphDataset.from_edges([1, 1], [])).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(("name", "tolerance"), [("wl", 1e-12), ("dgk", 1e-12), ("awe", 0.05)])
def test_renumbering_changes_nothing_but_the_sampled_walks(name, tolerance):
    graphs, rng = (
        [nx.gnm_random_graph(8, 6 + k, seed=k) for k in range(8)],
        np.random.default_rng(0),
    )
    shuffled = [
        nx.Graph(nx.to_numpy_array(g, nodelist=rng.permutation(8).tolist())) for g in graphs
    ]
    before, after = (KERNELS[name](dataset(*some)) for some in (graphs, shuffled))
    assert after == pytest.approx(before, abs=tolerance)


@pytest.mark.parametrize("name", KERNELS)
def test_too_many_graphs_are_refused(name):
    with pytest.raises(LabError, match="limit is 6,000 graphs"):
        KERNELS[name](GraphDataset.from_edges([1] * 6001, []))


def test_dgk_weighs_each_colour_by_its_vectors_squared_length(monkeypatch):
    monkeypatch.setattr(kernels, "skip_gram", lambda *_: np.array([[3.0, 4], [0, 1]]))
    data = dataset(nx.path_graph(2), nx.path_graph(3))
    kernel = kernels.dgk_kernel(data, np.array([0, 1, 0, 1, 1]), iterations=0)
    assert kernel[0, 1] == pytest.approx((25 + 2) / np.sqrt((25 + 1) * (25 + 4)))


def test_words_that_keep_the_same_company_get_like_vectors():
    topics = sparse.csr_array(np.kron(np.eye(2), np.ones((500, 3))))
    vectors = kernels.skip_gram(topics, width=8, passes=30, seed=0)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    alike, together = unit @ unit.T, np.kron(np.eye(2), np.ones((3, 3))) == 1
    assert alike[together].min() > 0.9 > 0.5 > alike[~together].max()


def test_a_walks_nodes_are_renamed_by_first_visit():
    walks = np.array([[7, 3, 9, 7, 5], [4, 2, 4, 2, 1], [6, 6, 6, 6, 6]])
    assert anonymous(walks.T).T.tolist() == [[0, 1, 2, 0, 3], [0, 1, 0, 1, 2], [0, 0, 0, 0, 0]]


def test_walk_frequencies_by_hand():
    data = dataset(
        nx.empty_graph(1), nx.path_graph(2), nx.path_graph(3), *map(nx.cycle_graph, (3, 6))
    )
    expected = [  # 0000, 0101, 0102, 0120, 0121, 0123
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 1 / 2, 1 / 6, 0, 1 / 3, 0],  # from an end 0101 or 0121; from the middle 0101 or 0102
        [0, 1 / 4, 1 / 4, 1 / 4, 1 / 4, 0],
        [0, 1 / 4, 1 / 4, 0, 1 / 4, 1 / 4],
    ]
    found = walk_frequencies(data, steps=3, samples=20_000, seed=0).toarray()
    assert found == pytest.approx(np.array(expected), abs=0.01)
    # The triangle's and the hexagon's embeddings have the cosine 3/4, so a squared distance of 1/2.
    assert awe_kernel(data, 3, 20_000, gamma=2)[3, 4] == pytest.approx(np.exp(-1), abs=0.02)


def test_walks_too_long_to_number_are_refused():
    with pytest.raises(LabError, match="1 to 14 steps"):
        awe_kernel(random_graphs(), steps=15)
