import gzip
import re
from functools import partial

import pytest

from u2gnn_lab import LabError, LabWarning
from u2gnn_lab._util.files import bundled
from u2gnn_lab.data import checks, load
from u2gnn_lab.data.load import list_tables

load_dataset = partial(load.load_dataset, directed=False)

EDGES = "graph,source,target\n01,NA,007\n01,007,7\nb,x,y\n"
NODES = "graph,node,label,mass\n01,NA,C,1.5\nb,x,NA,2\n01,007,N,-3.25\n01,7,C,0\nb,y,C,1\nb,z,C,1\n"
GRAPHS = "graph,label\nb,1\n01,-1\n"
FILES = {"edges.csv": EDGES, "nodes.csv": NODES, "graphs.csv": GRAPHS}

SAVED_AS = {
    "semicolons": lambda t: t.replace(",", ";"),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: t.replace("1.5", '"1,5"').replace("-3.25", '"-3,25"'),
    "tabs": lambda t: t.replace(",", "\t"),
    "spaces": lambda t: t.replace(",", "  "),
    "sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "byte-order mark and CRLF": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "header case": lambda t: t.replace("graph", " Graph ID").replace("label", "LABEL "),
    "padding": lambda t: t.replace(",", " , "),
    "blank rows": lambda t: "\n" + t.replace("\n", "\n\n,,\n  \n"),
    "title": lambda t: "My graphs, spring 2026\n\n" + t,
    "padded title": lambda t: "Graph,,,\nExported,today,,\n" + t,
    "trailing separators": lambda t: t.replace("\n", ",\n"),
    "saved index": lambda t: "".join(f"{n or ''},{x}\n" for n, x in enumerate(t.splitlines())),
    "repeated header": lambda t: t + t.splitlines()[0],
}


def test_ids_stay_as_written_and_isolated_nodes_count(write):
    data = load_dataset(write(FILES))
    assert data.graph_ids == ("b", "01") and data.labels.tolist() == [1, -1]
    assert [data.node_names(g) for g in (0, 1)] == [["x", "y", "z"], ["NA", "007", "7"]]
    assert data.degrees.tolist() == [1, 1, 0, 1, 2, 1]
    assert data.attributes[:, 0].tolist() == [2, 1, 1, 1.5, -3.25, 0]
    assert data.label_names == ("C", "N", "NA") and data.attribute_names == ("mass",)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(write, content, save):
    files = {f"My data/{name.title()}": save(text) for name, text in FILES.items()}
    path = write(files | {"__MACOSX/My data/._Edges.Csv": "\0"}, "saved.zip")
    assert content(load_dataset(path)) == content(load_dataset(write(FILES)))


def test_an_edge_table_alone(write):
    data = load_dataset(write({"links.csv": EDGES}) / "links.csv")
    assert data.sizes.tolist() == [3, 2] and data.y is None and data.node_labels is None
    assert len(load_dataset(write({"e.csv": "from,to\na,b\nb,c\n"}, "one"))) == 1


def test_an_edge_table_may_repeat_the_class(write):
    text = "graph,source,target,label\ng,a,b,yes\ng,b,c,yes\nh,a,b,no\n"
    with pytest.warns(LabWarning, match="gives each graph's class"):
        assert load_dataset(write({"e.csv": text})).labels.tolist() == ["yes", "no"]
    data = load_dataset(write({"e.csv": text + "h,b,c,yes\n"}))
    assert (data.y, data.edge_label_names) == (None, ("no", "yes"))


def test_other_column_names_are_listed_and_mapped(write, content):
    names = {"graph": "net", "source": "caller", "target": "callee", "node": "who"}
    files = FILES | {"nodes.csv": NODES.replace("label", "atom")}
    for role, name in names.items():
        files = {file: text.replace(role, name) for file, text in files.items()}
    path = write(files, "other.zip")
    assert list_tables(path)["edges.csv"] == ["net", "caller", "callee"]
    with pytest.raises(LabError, match=r"edges.csv has no column 'source'.*net, caller.*--column"):
        load_dataset(path)
    mapped = load_dataset(path, columns=names | {"node_label": "Atom"})
    assert content(mapped) == content(load_dataset(write(FILES)))


def test_columns_can_be_left_out(write):
    path = write(FILES | {"graphs.csv": "graph,label,group\nb,0.3,x\n01,0.7,x\n"})
    with pytest.warns(LabWarning, match="Ignored columns of graphs.csv: label"):
        data = load_dataset(path, columns={"class": None}, attributes=[])
    assert (data.y, data.attributes, data.groups.tolist()) == (None, None, [0, 0])


def test_a_class_on_the_nodes_is_not_an_attribute(write):
    with pytest.warns(LabWarning, match="Ignored columns of nodes.csv: class"):
        data = load_dataset(write(FILES | {"nodes.csv": NODES.replace("mass", "class")}))
    assert data.attributes is None


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("edges.csv", EDGES + "\nb,x", "edges.csv, row 6: 'target' is empty"),
        ("edges.csv", EDGES + 'b,x,"y', "edges.csv is not valid CSV, or is cut short"),
        ("edges.csv", EDGES + "b,x,y,z\n", "edges.csv, row 5: there are more cells"),
        ("edges.csv", EDGES + "b,x,y\n" * 300 + "b,x,y,1,2", "not valid CSV.* line 305"),
        ("edges.csv", EDGES + "b,x,007\n", "nodes.csv has no row for node '007' of graph 'b'"),
        ("edges.csv", EDGES.replace("graph", "mol"), "edges.csv has no column 'graph'"),
        ("edges.csv", EDGES.split("\n", 1)[1], "edges.csv has no header row"),
        ("edges.csv", EDGES.encode("utf-16"), "edges.csv is not UTF-8"),
        ("edges.csv", "", "edges.csv is empty"),
        ("nodes.csv", NODES.replace("-3.25", "3.2.5"), "nodes.csv, row 4: '3.2.5' in 'mass'"),
        ("nodes.csv", NODES.replace("-3.25", "inf"), "'007' .* no finite value for 'mass'"),
        ("nodes.csv", NODES.replace("-3.25", '"1,234"'), "row 4: .*thousands separator"),
        ("nodes.csv", re.sub(r",[-\d.]+\n", ",1 200.5\n", NODES), "row 2: .*thousands separator"),
        ("nodes.csv", NODES.replace("-3.25", "3,25"), "row 4: there are more cells"),
        ("nodes.csv", NODES + "b,x,C,1\n", "row 8: node 'x' of graph 'b' is listed twice"),
        ("nodes.csv", NODES.replace("mass", "node"), "2 columns called 'node'"),
        ("graphs.csv", "graph,label\nb,1\n", "graphs.csv has no row for 1 graph .* '01'"),
        ("graphs.csv", GRAPHS + "c,1\n", "graphs.csv, row 4: graph 'c' is not in nodes.csv"),
        ("graphs.csv", GRAPHS + "b,0\n", "row 4: graph 'b' is listed twice"),
        ("graphs.csv", 'graph,y\nb,0.5\n01,"1,234"', "graphs.csv, row 3: .*thousands separator"),
    ],
)
def test_faults_name_the_file_and_row(write, file, text, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write(FILES | {file: text}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"sorce": "u"}}, "'sorce' is not a role"),
        ({"columns": {"class": "toxic"}}, "Nothing in set is called 'toxic'"),
        ({"attributes": ["size"]}, "no attribute 'size' in set. Choose from: mass"),
    ],
)
def test_wrong_options(write, options, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write(FILES), **options)


def test_too_many_nodes(write, monkeypatch):
    monkeypatch.setattr(checks, "MAX_NODES", 5)
    with pytest.raises(LabError, match="6 nodes; the limit is 5"):
        load_dataset(write(FILES))


def test_the_example():
    folder = bundled("data") / "examples/teams"
    data = load.load_dataset(folder)
    assert (len(data), data.classes, data.attribute_names) == (30, ("central", "chain"), ("years",))
    with pytest.warns(LabWarning, match="nodes.csv, graphs.csv. Give the whole folder"):
        load_dataset(folder / "edges.csv")


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"e.csv": "graph,source,target\ng,1.0,2\ng,2.0,3\n"}, "Node ids .*'2', '2.0'"),
        ({"e.csv": "graph,source,target\n1,a,b\n１,b,c\n"}, "Graph ids that look alike"),
        (FILES | {"graphs.csv": "graph,label\nb,Yes\n01,yes.\n"}, "Classes .*'Yes', 'yes.'"),
        (FILES | {"nodes.csv": NODES.replace("y,C", "y,c")}, "Node labels .*'C', 'c'"),
        (FILES | {"nodes.csv": NODES.replace("-3.25", "")}, "row 4: 'mass' .* the median"),
        (FILES | {"nodes.csv": NODES.replace("-3.25", "NaN")}, "row 4: 'mass' .* the median"),
        (FILES | {"graphs.csv": GRAPHS.replace("-1", "NA")}, "missing for 1 of 2 graphs"),
        (FILES | {"edges.csv": "graph,source,target\n"}, "No graph has an edge: check that edges"),
    ],
)
def test_likely_slips_are_pointed_out(write, files, note):
    with pytest.warns(LabWarning, match=note):
        load_dataset(write(files))


def noting(path, **options):
    with pytest.warns(LabWarning):
        return load_dataset(path, **options)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("7 8\n8 9\n9 10\n", None),
        ("ann,bo\nbo,cy\ncy,di\n", None),
        ("# Directed graph, of four nodes\n# FromNodeId\tToNodeId\n7\t8\n8\t9\n9\t10\n", None),
        ("7 8 0.5\n8 9 1\n9 10 2\n", [0.5, 1, 2]),
        ("ann;bo;3\nbo;cy;1\ncy;di;2\n", [3, 1, 2]),
    ],
)
def test_an_edge_list_without_a_header_keeps_its_first_row(write, text, weights):
    data = noting(write({"e.txt": text}) / "e.txt")
    assert data.degrees.tolist() == [1, 2, 2, 1]
    assert weights == (
        (data.edge_attributes is not None and data.edge_attributes[::2, 0].tolist()) or None
    )


def test_three_columns_of_whole_numbers_are_unclear_and_both_ways_out_work(write):
    path = write({"e.txt": "1 2 3\n1 3 4\n2 5 6\n2 6 7\n"})
    with pytest.raises(LabError, match=r"no header.*column3.*weight=NAME.*graph=NAME"):
        load_dataset(path)
    assert noting(path, columns={"weight": "column3"}).sizes.tolist() == [5]
    assert noting(path, columns={"graph": "column1"}).sizes.tolist() == [3, 3]


def test_networkxs_own_edge_list(write):
    data = load_dataset(write({"g.edgelist": "a b {'weight': 2}\nb c {'weight': 3}\n"}))
    assert data.edge_attributes[:, 0].tolist() == [2, 2, 3, 3]


def test_gephis_tables(write):
    files = {
        "club [Edges].csv": "Source,Target,Type,Id,Label,timeset,Weight\n0,1,Undirected,0,,,4\n",
        "club [Nodes].csv": "Id,Label,timeset,age\n0,Ann,,30\n1,Bo,,40\n2,Cy,,50\n",
    }
    data = noting(write(files))
    assert (data.sizes.tolist(), data.node_labels, data.attribute_names) == ([3], None, ("age",))
    assert (data.edge_labels, data.edge_attribute_names) == (None, ("weight",))


def test_a_group_is_not_taken_for_the_class(write):
    edges = "graph,source,target,class\ns,a,b,no\nt,a,b,yes\nu,a,b,no\n"
    data = noting(write({"edges.csv": edges, "graphs.csv": "graph,group\ns,ann\nt,ann\nu,bo\n"}))
    assert (data.labels.tolist(), data.groups.tolist()) == (["no", "yes", "no"], [0, 0, 1])


@pytest.mark.parametrize("name", ["{graph}_{table}.csv", "{graph}/{table}.csv"])
def test_a_file_for_each_graph_in_a_folder_for_each_class(write, name):
    files = {}
    for graph, mass in ("ill/g1", 1), ("well/g2", 2), ("well/g10", 3):
        files[name.format(graph=graph, table="edges")] = "from,to\na,b\n"
        files[name.format(graph=graph, table="nodes")] = f"id,mass\na,{mass}\nb,0\nc,0\n"
    data = noting(write(files))
    assert (data.graph_ids, data.labels.tolist()) == (("g1", "g2", "g10"), ["ill", "well", "well"])
    assert data.attributes[::3, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("feat", ["7,20", "7,2"], [[7, 20], [7, 2]]),
        ("mass", ["0.5, 1, 2", "3, 4, 5"], [[0.5, 1, 2], [3, 4, 5]]),
        ("mass", ["[7,20]", "[7,2]"], [[7, 20], [7, 2]]),
        ("mass", ["7,5", "7,25"], [[7.5], [7.25]]),
    ],
)
def test_vectors_in_a_cell(write, column, cells, values):
    nodes = f'node_id,{column}\n0,"{cells[0]}"\n1,"{cells[1]}"\n'
    data = noting(write({"edges.csv": "src_id,dst_id\n0,1\n", "nodes.csv": nodes}))
    assert data.attributes.tolist() == values


def test_gzipped_tables(write, content):
    packed = {f"{name}.gz": gzip.compress(text.encode()) for name, text in FILES.items()}
    assert content(load_dataset(write(packed, "packed"))) == content(load_dataset(write(FILES)))
    with pytest.raises(LabError, match=r"edges\.csv\.gz is cut short"):
        load_dataset(write({"edges.csv.gz": packed["edges.csv.gz"][:-9]}, "cut"))


@pytest.mark.parametrize("name", ["e.csv", "e.csv.gz"])
def test_too_many_edges_are_refused_before_any_is_parsed(write, monkeypatch, name):
    monkeypatch.setattr(checks, "MAX_EDGES", 5)
    text = b"source,target\n" + b'\xff"\n' * 7
    with pytest.raises(LabError, match="past the limit of 5 rows"):
        load_dataset(write({name: gzip.compress(text) if name.endswith("gz") else text}))


PATH = "source,target\n10,2\n2,0\n0,1\n"


@pytest.mark.parametrize(
    "files",
    [
        {"edges.csv": PATH, "labels.csv": "node,label\n10,c\n0,a\n1,b\n"},
        {"edges.csv": PATH, "nodes.csv": "id,label\n10,c\n0,a\n1,b\n"},
        {"g.edgelist": "10 2\n2 0\n0 1\n", "labels-g.txt": "node label\n10 c\n0 a\n1 b\n"},
        {"g.edgelist": "10 2\n2 0\n0 1\n", "g-labels.txt": "10 c\n0 a\n1 b\n"},
    ],
)
def test_node_classes_in_a_file_of_their_own_and_for_some_nodes(write, files):
    data = noting(write(files), targets=["label"])
    assert data.node_names(0) == ["0", "1", "2", "10"] and data.degrees.tolist() == [2, 1, 2, 1]
    assert data.labels.tolist() == ["a", "b", None, "c"]


def test_features_and_targets_in_two_tables_are_joined_by_id(write):
    files = {"edges.csv": "from,to\na,b\n", "target.csv": "id,target\nb,yes\na,no\n"}
    data = load_dataset(write(files | {"features.csv": "node,age\na,1\nb,2\n"}), targets="target")
    assert (data.labels.tolist(), data.attributes.tolist()) == (["no", "yes"], [[1], [2]])
    with pytest.raises(LabError, match=r"features\.csv has no row for node 'b'"):
        load_dataset(write({"features.csv": "node,age\na,1\n"}), targets="target")


def test_labels_by_position_follow_the_nodes_numbers(write):
    data = load_dataset(write({"e.csv": PATH})).with_labels(list("abcd"))
    assert dict(zip(data.node_names(0), data.labels, strict=True))["10"] == "d"


def test_two_spellings_of_an_id_are_both_shown(write):
    files = {"edges.csv": "from,to\n1.0,2\n", "nodes.csv": "node,label\n1,a\n2,b\n"}
    with pytest.raises(LabError, match=r"no row for node '1\.0'.*'1', '1\.0'"):
        load_dataset(write(files))


@pytest.mark.parametrize("name", ["cora.cites", "out1_graph_edges.txt", "raw/num-node-list.csv"])
def test_benchmarks_in_their_own_layouts_are_sent_to_their_loaders(write, name):
    with pytest.raises(LabError, match="its loader in PyG"):
        load_dataset(write({name: "0 1\n", "more.txt": "0\n"}))
