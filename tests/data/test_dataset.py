import json

import numpy as np
import pytest

from u2gnn_lab import GraphDataset, LabError
from u2gnn_lab.data import checks
from u2gnn_lab.data.storage import open_dataset, save_dataset

EDGES = [(0, 1), (1, 0), (1, 1), (3, 4)]


def test_describe_counts_undirected_simple_edges():
    data = GraphDataset.from_edges([3, 2], EDGES, [-1, 1], node_labels=list("aabca"))
    facts = json.loads(json.dumps(data.describe()))
    expected = {"graphs": 2, "classes": 2, "nodes": 5, "edges": 2, "node_labels": 3}
    assert facts.items() >= (expected | {"isolated_nodes": 1, "majority_class": 50}).items()
    assert repr(data).endswith("2 graphs, 2 classes, 5 nodes, 2 edges, 3 node labels>")


def test_user_text_is_escaped_in_notebooks():
    html = GraphDataset.from_edges([1], [], ["<b>"], name="<i>")._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sizes": [], "edges": []}, "at least one graph"),
        ({"sizes": [5, 0]}, "Graph 1 has no nodes"),
        ({"sizes": [checks.MAX_NODES, 1]}, "the limit is 10,000,000"),
        ({"edges": [(2, 3)]}, "joins graph 0 to graph 1"),
        ({"edges": [(0, 5)]}, "names node 5"),
        ({"edges": [(0, 2**32)]}, "names node 4294967296"),
        ({"edges": [(0.5, 1)]}, "whole node numbers"),
        ({"labels": [1]}, "1 classes for 2 graphs"),
        ({"labels": [1, np.nan]}, "Graph 1 has no class"),
        ({"labels": ["a", None]}, "Graph 1 has no class"),
        ({"labels": [0.3, 1.7]}, "continuous target.*bands"),
        ({"labels": np.eye(2)}, "one value each"),
        ({"graph_ids": ["a", "a"]}, "Two graphs have the id 'a'"),
        ({"node_labels": [1, 2]}, "2 node labels for 5 nodes"),
        ({"node_labels": [1, 1, 1, None, 1]}, "Node 0 of graph 1 has no label"),
        ({"attributes": [0, 0, 0, 0, np.nan]}, "Node 1 of graph 1 has no finite value"),
        ({"attributes": [1e300, 0, 0, 0, 0]}, "Node 0 of graph 0 has no finite value"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(LabError, match=message):
        GraphDataset.from_edges(**{"sizes": [3, 2], "edges": EDGES} | change)


def test_whole_numbers_that_never_repeat_are_a_continuous_target():
    with pytest.raises(LabError, match="continuous"):
        GraphDataset.from_edges([1] * 40, [], range(100, 140))


def test_subset_and_storage_keep_everything(tmp_path, content):
    names = np.array(["NA", "007", "x", "é", 5], object)
    data = GraphDataset.from_edges(
        [3, 2], EDGES, ["b", "a"], graph_ids=["g", "h"], node_ids=names, attributes=range(5)
    )
    save_dataset(data.subset([1, 0]), tmp_path / "data")
    swapped = open_dataset(tmp_path / "data")
    assert swapped.node_names(0) == ["é", 5] and swapped.indices.tolist() == [1, 0, 3, 2]
    assert content(swapped.subset([1, 0])) == content(data)
