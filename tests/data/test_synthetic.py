from collections import Counter

import networkx as nx
import numpy as np
import pytest

from u2gnn_lab import load_dataset
from u2gnn_lab.data import synthetic


def per_class(data, view):
    """How often each value of `view(graph)` occurs, in each of the two classes."""
    graphs = data.to_networkx()
    return [Counter(view(g) for g in graphs if g.graph["label"] == c) for c in data.classes]


def find(graph, label):
    return [node for node, value in graph.nodes(data="label") if value == label]


@pytest.mark.parametrize("name", ["MOTIF-1HOP", "MOTIF-3HOP"])
def test_label_counts_and_file_order_say_nothing(name):
    data = load_dataset(name.lower())
    absent, present = per_class(data, lambda g: "".join(sorted(dict(g.nodes("label")).values())))
    assert absent == present
    assert data.catalogue_name == name and not data.ordered_by_class and data.degrees.max() <= 4


def test_one_hop_decides_the_first_set():
    for graph in load_dataset("MOTIF-1HOP").to_networkx():
        (a,) = find(graph, "A")
        present = graph.graph["label"] == "present"
        assert np.mean([graph.nodes[v]["label"] == "B" for v in graph[a]]) == present
        assert {v for v, on in graph.nodes("motif") if on} == ({a, *graph[a]} if present else set())


def test_no_one_hop_view_says_anything_about_the_second_set():
    def views(graph):
        token = {v: (label, graph.degree[v]) for v, label in graph.nodes("label")}
        return tuple(sorted((token[v], *sorted(token[u] for u in graph[v])) for v in graph))

    absent, present = per_class(load_dataset("MOTIF-3HOP"), views)
    assert absent == present


def test_three_rounds_of_messages_decide_the_second_set():
    for graph in load_dataset("MOTIF-3HOP").to_networkx():
        (a,), (b,) = find(graph, "A"), find(graph, "B")
        present = graph.graph["label"] == "present"
        assert (b in nx.ego_graph(graph, a, 3)) == present
        planted = {v for v, on in graph.nodes("motif") if on}
        assert planted == (set(nx.shortest_path(graph, a, b)) if present else set())


def test_noise_is_classed_by_file_order():
    data = load_dataset("noise")
    assert data.y.tolist() == [0] * 200 + [1] * 200
    assert set(data.sizes) == {25} and set(data.degrees) == {2} and len(data.label_names) == 20


def test_the_seed_fixes_the_graphs(content):
    assert content(synthetic.motif_3hop()) == content(synthetic.motif_3hop())
    assert content(synthetic.motif_3hop()) != content(synthetic.motif_3hop(seed=1))


@pytest.mark.parametrize("size", [16, 333])
def test_a_nodes_class_is_the_motif_that_it_lies_in(size):
    data = synthetic.motif_nodes(size=size)
    (graph,) = data.to_networkx()
    between = nx.Graph(
        (u, v)
        for u, v in graph.edges
        if "C" not in (graph.nodes[u]["label"], graph.nodes[v]["label"])
    )
    expected = dict.fromkeys(graph, "neither")
    for part in nx.connected_components(between):
        degrees = sorted(degree for _, degree in between.degree(part))
        expected |= dict.fromkeys(
            part, {(1, 1, 1, 3): "star", (1, 1, 2, 2): "chain"}[tuple(degrees)]
        )
    assert data.labels.tolist() == list(expected.values()) and nx.is_connected(graph)
    assert (data.level, data.num_nodes, data.motif.sum()) == ("nodes", size, size // 16 * 8)
