from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import u2gnn_lab as lab
from u2gnn_lab.explain import layout


def dataset(graph):
    return lab.GraphDataset.from_networkx([graph])


def test_a_ring_is_drawn_round_and_the_same_every_time():
    ring = dataset(nx.cycle_graph(12))
    xy = layout.lay_out(ring).xy
    radii = np.linalg.norm(xy - xy.mean(0), axis=1)
    assert np.ptp(radii) < 0.01 * radii.mean()
    layout._stress_layout.cache_clear()
    assert np.array_equal(layout.lay_out(ring, [5]).xy, xy)


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(2),
        nx.empty_graph(6),
        nx.path_graph(40),
        nx.star_graph(30),
        nx.complete_graph(8),
        nx.disjoint_union(nx.cycle_graph(5), nx.cycle_graph(5)),
    ],
)
def test_no_two_nodes_share_a_place(graph):
    assert pdist(layout.lay_out(dataset(graph)).xy).min() > 0.1


def test_given_positions_are_kept():
    positions = np.array([[0, 0], [3, 1], [5, -2]], np.float32)
    path = replace(dataset(nx.path_graph(3)), positions=positions)
    assert np.array_equal(layout.lay_out(path).xy, positions)


def test_a_hub_shows_a_neighbourhood_with_every_node_asked_for():
    drawing = layout.lay_out(dataset(nx.star_graph(3000)), [0, 2999, 1500])
    assert not drawing.whole
    assert {0, 1500, 2999} <= set(drawing.nodes)
    assert len(drawing.edges) + 1 == len(drawing.nodes) <= layout.NEIGHBORHOOD + 2
