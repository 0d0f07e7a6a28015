import json

import networkx as nx
import pytest

from u2gnn_lab import LabError, LabWarning, load_dataset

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
        ("g.gml", "graph [ node [ id 0", "g.gml is not valid GML"),
        ("g.gexf", "<gexf>", "g.gexf is not valid GEXF"),
        ("g.xlsx", "", "not in a format .* holds g.xlsx"),
    ],
)
def test_faults_name_the_file(write, name, text, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write({name: text}))


def test_graphml_without_its_namespace_and_with_a_nested_graph(write):
    inner = '<graph><node id="u"/><node id="v"/><edge source="u" target="v"/></graph>'
    outer = f'<node id="group" yfiles.foldertype="folder">{inner}</node><node id="w"/>'
    text = f'<graphml><graph>{outer}<edge source="w" target="u"/></graph></graphml>'
    with pytest.warns(LabWarning, match="nested graph"):
        (graph,) = load_dataset(write({"g.graphml": text})).to_networkx()
    assert dict(graph.degree) == {"group": 0, "u": 2, "v": 1, "w": 1}


@pytest.mark.parametrize(("ending", "save"), [("gml", nx.write_gml), ("gexf.gz", nx.write_gexf)])
def test_gml_and_gexf_in_a_folder_for_each_class(tmp_path, ending, save):
    graph = nx.Graph([("p", "q", {"weight": 2.5})])
    nx.set_node_attributes(graph, {"p": 1, "q": 3}, "age")
    for file in ("ill/one", "well/two"):
        (tmp_path / file).parent.mkdir()
        save(graph, tmp_path / f"{file}.{ending}")
    with pytest.warns(LabWarning, match="folder names"):
        data = load_dataset(tmp_path)
    assert (data.graph_ids, data.labels.tolist()) == (("one", "two"), ["ill", "well"])
    assert (data.node_names(1), data.node_labels) == (["p", "q"], None)
    assert data.attributes[:2, 0].tolist() == [1, 3] and set(data.edge_attributes[:, 0]) == {2.5}


@pytest.mark.parametrize("folders", [("train", "test"), ("ann", "bo")])
def test_folders_of_splits_or_of_one_graph_each_are_not_classes(write, folders):
    names = ("a", "b") if "train" in folders else ("scan", "scan")
    files = {
        f"{folder}/{name}.graphml": GRAPHML for folder, name in zip(folders, names, strict=True)
    }
    assert load_dataset(write(files)).y is None


def test_d3_links_may_be_positions(write):
    text = json.dumps({"nodes": [*NODES, {"id": "c"}], "links": [{"source": 2, "target": 0}]})
    with pytest.warns(LabWarning, match="read as positions"):
        assert load_dataset(write({"g.json": text})).degrees.tolist() == [1, 0, 1]
