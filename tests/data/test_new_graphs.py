"""Graphs for a trained model."""

from dataclasses import replace

import networkx as nx
import pandas as pd
import pytest

from tests.data.noting import as_dataset, as_new_graphs, load_dataset
from u2gnn_lab import LabError, LabWarning
from u2gnn_lab.data import load

MOLECULES = "drug,formula,logS,mw\nspirit,CCO,0.5,46\ngas,CC,1.5,30\n"


@pytest.fixture
def trained(write):
    pytest.importorskip("rdkit")
    options = {"columns": {"smiles": "formula", "graph": "drug"}, "attributes": ["charge"]}
    return load_dataset(write({"m.csv": MOLECULES}), targets=["logS"], **options)


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr(load, "download", None)


def test_reading_says_how_to_load_the_data_again(trained, content):
    assert content(load_dataset(**trained.reading)) == content(trained)
    assert trained.subset([0]).reading["changed"] and trained.with_labels([1, 2]).reading["changed"]
    assert load_dataset("noise").reading == {"source": "noise"}


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("drug,formula,logS\nx,CN,2\n", [2.0]),
        ("drug,formula,logS\nx,CN,\n", None),
        ("drug,formula,logS\nx,CN,high\n", None),
        ("name,smiles,mw\nx,CN,31.5\ny,CO,32.5\n", None),
    ],
)
def test_a_file_is_read_as_in_training_whatever_its_targets(trained, write, text, labels):
    new = as_new_graphs(write({"new.csv": text}, "new") / "new.csv", trained)
    assert (new.graph_ids[0], new.attribute_names, new.classes) == ("x", ("charge",), ())
    assert labels == (None if new.y is None else new.y.tolist())


def test_what_is_given_comes_first_and_must_be_there(trained, write):
    path = write({"new.csv": "formula,other\nC,CCC\n"}, "new")
    assert as_new_graphs(path, trained, columns={"smiles": "other"}).num_nodes == 3
    with pytest.raises(LabError, match="no column 'typo'"):
        as_new_graphs(path, trained, columns={"smiles": "typo"})


def test_molecules_in_every_form(trained, offline):
    from rdkit.Chem import MolFromSmiles

    frames = [pd.DataFrame({"formula": ["CCO"]}), pd.DataFrame({"ROMol": [MolFromSmiles("CCO")]})]
    for given in ("CCO", ["CCO"], pd.Series(["CCO"]), MolFromSmiles("CCO"), *frames):
        new = as_new_graphs(given, trained)
        assert (new.smiles, new.attribute_names, new.notes) == (("CCO",), ("charge",), ())
    loaded = as_dataset(["[NH4+]"])
    assert load.as_new_graphs(loaded, trained, needed=["charge"]).attributes == [[1]]


def test_a_name_that_is_not_listed_is_never_downloaded(trained, offline):
    with pytest.raises(LabError, match=r"'protiens' is not .* a SMILES. Did you mean PROTEINS"):
        as_new_graphs("protiens", trained)
    with pytest.raises(LabError, match="Did you mean Mutagenicity"):
        as_dataset("mutagenicty")
    assert len(as_new_graphs("noise", trained)) == 400


def test_a_listed_name_is_asked_for_in_its_own_spelling():
    with pytest.raises(LabError, match=r"Could not download AIDS\.zip"):
        as_dataset("aids")


def test_an_old_model_still_reads_drawing_positions(write):
    path = write({"edges.csv": "from,to\na,b\n", "nodes.csv": "id,X,Y\na,1,2\nb,3,4\n"})
    old = replace(load_dataset(path), reading={})
    new = as_new_graphs(path, old, needed=["x", "y"])
    assert (new.attribute_names, new.attributes.tolist()) == (("x", "y"), [[1, 2], [3, 4]])


def test_labels_that_the_model_reads_are_never_taken_for_names():
    graph = nx.path_graph(30)
    nx.set_node_attributes(graph, {node: f"region {node}" for node in graph}, "label")
    assert len(as_new_graphs(graph, as_dataset([graph, graph])).label_names) == 30


def test_a_new_graph_for_a_node_task():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, dict(enumerate("uvu")), "label")
    trained = load_dataset(graph, targets=["label"])
    known, unknown = (as_new_graphs(one, trained) for one in (graph, nx.path_graph(2)))
    assert (known.labels.tolist(), known.node_labels) == (["u", "v", "u"], None)
    assert (unknown.level, unknown.y) == ("nodes", None)


def test_a_dataframe_of_edges():
    frame = pd.DataFrame({"graph": [7, 7, 8], "src": [0, 1, 0], "dst": [1, 2, 1], "w": [1, 2, 3]})
    data = as_dataset(frame, {8: "b", 7: "a"})
    assert (data.sizes.tolist(), data.labels.tolist()) == ([3, 2], ["a", "b"])
    assert data.edge_attributes[:, 0].tolist() == [1, 1, 2, 2, 3, 3]


def test_new_molecules_must_bring_the_tables_columns():
    pytest.importorskip("rdkit")
    table = pd.DataFrame({"smiles": "CO", "Heat": [20, 30], "in": ["oil", "air"], "y": [0.5, 1]})
    like = load_dataset(table, attributes=["Heat", "in"])
    needed = {"needed": like.attribute_names}
    new = as_new_graphs(pd.DataFrame({"smiles": ["C"], "heat": "25", "in": "oil"}), like, **needed)
    assert dict(zip(new.attribute_names, new.attributes[0], strict=True)) == {
        "Heat": 25,
        "in=oil": 1,
        "in=air": 0,
    }
    with pytest.warns(LabWarning, match=r"not seen in training.*in=mud"):
        load.as_new_graphs(table.assign(**{"in": "mud"}), like, **needed)
    for bare in ("CCO", load_dataset(table)):
        with pytest.raises(LabError, match=r"each graph's 'Heat'.* Give a table with that column"):
            as_new_graphs(bare, like, **needed)


def test_a_new_graphs_gap_gets_the_median_of_training(write):
    edges = {"edges.csv": "from,to\na,b\n"}
    like = load_dataset(write(edges | {"nodes.csv": "id,age\na,1\nb,\nc,5\n"}))
    new = as_new_graphs(write(edges | {"nodes.csv": "id,age\na,\nb,90\n"}, "new"), like)
    assert new.attributes.tolist() == [[3], [90]]


def test_a_table_keeps_its_other_columns_and_no_reading_argument_is_ignored(write):
    like = load_dataset(["CCO", "CCN"], columns={"group": None})
    path = write({"new.csv": "name,smiles,plate,price\na,CC,007,1\nb,xyz,008,2\nc,CO,009,\n"})
    with pytest.warns(LabWarning, match=r"[Ss]kipped"):
        new = load.as_new_graphs(path, like, skip_invalid=True)
    assert new.other_columns == {"plate": ["007", "009"], "price": ["1", ""]}
    assert new.subset([1]).other_columns == {"plate": ["009"], "price": [""]}
    with pytest.raises(LabError, match="skip_invalid says how to read"):
        as_new_graphs(new, like, skip_invalid=True)
    with pytest.raises(LabError, match="trained on undirected graphs"):
        as_new_graphs(path, like, directed=True)
