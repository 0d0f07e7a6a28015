import json

import networkx as nx
import pytest

from u2gnn_lab import LabError, load_dataset

NODES = [{"id": "a", "kind": "x"}, {"id": "b", "kind": "y"}]
GRAPH = json.dumps({"nodes": NODES, "links": [{"source": "a", "target": "b"}]})
GRAPHML = "\n".join(nx.generate_graphml(nx.path_graph(2)))


def test_files_are_in_natural_order_and_keys_can_be_mapped(write):
    path = write({"g10.json": GRAPH, "g2.json": GRAPH})
    data = load_dataset(path, columns={"node_label": "kind"})
    assert (data.graph_ids, data.label_names) == (("g2", "g10"), ("x", "y"))


def test_classes_may_come_from_a_table(write):
    files = {"a.graphml": GRAPHML, "b.graphml": GRAPHML, "graphs.csv": "file,y\nb.graphml,1\na,0"}
    data = load_dataset(write(files))
    assert dict(zip(data.graph_ids, data.labels, strict=True)) == {"b": 1, "a": 0}
    with pytest.raises(LabError, match=r"graphs.csv has no row .* 'c'"):
        load_dataset(write({"c.graphml": GRAPHML}))


def test_graphml_defaults_apply(write):
    graph = nx.path_graph(2)
    graph.nodes[0]["label"], graph.graph["node_default"] = "N", {"label": "C"}
    data = load_dataset(write({"g.graphml": "\n".join(nx.generate_graphml(graph))}))
    assert data.label_names == ("C", "N")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.json", GRAPH[:-9], "g.json, line 1: .*cut short"),
        ("g.json", "[1]", "g.json is not a node-link graph"),
        ("g.json", GRAPH.replace('"target": "b"', '"target": 1'), "g.json has an edge to 1"),
        ("g.json", GRAPH.replace('"id": "b"', '"id": "a"'), "g.json lists the node 'a' twice"),
        ("g.graphml", GRAPHML[:-20], r"g.graphml, line \d: .*cut short"),
        ("g.graphml", GRAPHML.replace("</graph>", "</graph><graph/>"), "holds 2 GraphML graphs"),
        ("g.xlsx", "", "not in a format .* holds g.xlsx"),
    ],
)
def test_faults_name_the_file(write, name, text, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write({name: text}))
