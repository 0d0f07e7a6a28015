import networkx as nx
import numpy as np
import pytest
from torch_geometric.data import Batch

import u2gnn_lab as lab


def test_the_tensors_by_hand_and_back_again_through_a_pyg_batch():
    graphs = [nx.path_graph(2), nx.path_graph(3)]
    for graph, label in zip(graphs, ("toxic", "safe"), strict=True):
        graph.graph["label"] = label
        nx.set_node_attributes(graph, {v: {"label": "NC"[v % 2], "mass": v + 0.5} for v in graph})
        bonds = {(u, v): ("single", "double")[u] for u, v in graph.edges}
        nx.set_edge_attributes(graph, bonds, "label")
    data = lab.load_dataset(graphs)
    second = data.to_pyg()[1]
    assert second.x.tolist() == [[0, 1, 0.5], [1, 0, 1.5], [0, 1, 2.5]]
    assert second.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert second.edge_attr.tolist() == [[0, 1], [0, 1], [1, 0], [1, 0]]
    assert (second.y.tolist(), second.position.tolist()) == ([0], [1]) and second.validate()

    back = lab.load_dataset(Batch.from_data_list(data.to_pyg()).to_data_list())
    for name in [
        "node_labels",
        "label_names",
        "attributes",
        "attribute_names",
        "edge_labels",
        "labels",
    ]:
        np.testing.assert_array_equal(getattr(back, name), getattr(data, name), name)


def test_nodes_keep_their_targets_and_a_split_of_links_is_refused():
    data = lab.load_dataset("KARATE")
    (graph,) = data.to_pyg()
    assert graph.y.tolist() == data.y.tolist() and graph.num_edges == 2 * 78
    assert lab.load_dataset([graph]).labels.tolist() == data.labels.tolist()
    with pytest.raises(lab.LabError, match="holds its test edges"):
        lab.Config(task="links").read(data).to_pyg()
