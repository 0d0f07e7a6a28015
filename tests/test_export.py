import csv
import io
import warnings
from importlib.util import find_spec

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.notices import warns
from u2gnn_lab import GraphDataset, LabError, LabWarning, export, train

NODES = ["=1+1", "007", "tab\there", "@a", "-5"]


@pytest.fixture(scope="module")
def graphs():
    made = {}
    for g in range(12):
        graph = (nx.star_graph if g % 2 else nx.path_graph)(NODES[:4])
        graph.add_node(NODES[4])
        nx.set_node_attributes(graph, dict(zip(NODES, "ABCAB", strict=True)), "label")
        graph.graph["label"] = "+star" if g % 2 else "path"
        made[f"=g{g}"] = graph
    return made


@pytest.fixture(scope="module")
def run(graphs):
    settings = {"epochs": 1, "folds": 2, "hidden": 8, "width": 4, "heads": 2, "hops": 2}
    settings["preset"] = "paper"
    with warnings.catch_warnings(action="ignore"):  # one epoch learns nothing, and says so
        return train(GraphDataset.from_networkx(graphs), progress=False, **settings)


@warns("has an apostrophe")
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=h": [*NODES, " +x", "a\rb"], "n": -1.5, "mixed": [-1, "-a"] + [0] * 5})
    text = export.to_csv(table, tmp_path / "new/t.csv")
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header[0] == "'=h" and rows[0][1:] == ["-1.5", "-1"] and rows[1][2] == "'-a"
    assert [row[0] for row in rows] == ["'=1+1", "007", "tab\there", "'@a", "-5", "' +x", "a\rb"]
    assert (tmp_path / "new/t.csv").read_bytes() == text.encode()


@warns("will look better on them")
def test_predictions(run, graphs):
    pd.testing.assert_frame_equal(export.predictions(run), run.predictions())
    table = export.predictions(run, graphs)
    assert list(table) == ["graph", "label", "predicted", "p(+star)", "p(path)"]
    assert list(table["graph"]) == list(graphs)
    assert list(table["predicted"]) == list(run.predict(graphs))


def test_embeddings(run, graphs):
    table = export.embeddings(run, nodes=True)
    assert table.iloc[6, :4].tolist() == ["=g1", "007", "B", "+star"]
    np.testing.assert_array_equal(table.iloc[:, 4:], run.node_embeddings())
    pd.testing.assert_frame_equal(export.embeddings(run, graphs), export.embeddings(run), atol=1e-5)


@warns("have a copy in training")
def test_new_graphs_cannot_use_the_table(graphs):
    run = train(
        graphs, preset="paper", mode="unsupervised", epochs=1, folds=2, hidden=8, progress=False
    )
    with pytest.raises(LabError, match="Only the encoder"):
        export.embeddings(run, graphs, source="table")
    with pytest.warns(LabWarning, match="encoder"):
        table = export.embeddings(run, graphs)
    np.testing.assert_allclose(table.iloc[:, 2:], run.graph_embeddings("encoder"), atol=1e-5)


def test_attention_in_batches_equals_one_graph_at_a_time(run, monkeypatch):
    for limit in "runs.attention._NODES", "tasks.levels._NODES", "model.wrapped._TOKENS":
        monkeypatch.setattr(f"u2gnn_lab.{limit}_AT_ONCE", 12)
    table = export.attention(run)
    for graph, rows in table.groupby("graph"):
        own = rows.drop(columns="graph").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, run.attention(graph), atol=1e-6)
    assert table["graph"].nunique() == 12 and set(export.attention(run, 3)["graph"]) == {"=g3"}


@warns("has an apostrophe")
def test_projector_files_line_up(run, tmp_path):
    export.to_projector(export.embeddings(run, nodes=True), tmp_path)
    np.testing.assert_allclose(np.loadtxt(tmp_path / "vectors.tsv"), run.node_embeddings(), 1e-6)
    rows = [line.split("\t") for line in (tmp_path / "metadata.tsv").read_text().splitlines()]
    assert len(rows) == 61 and rows[3] == ["'=g0", "tab here", "C", "path"]
    alone = export.to_projector(export.embeddings(run).drop(columns="label"))
    assert alone["metadata.tsv"].count("\n") == alone["vectors.tsv"].count("\n") == 12


def test_edges_carry_the_weight_that_their_target_gives(run):
    graph = export.to_networkx(run, [0, "=g1"], hop=2)[1]
    rows = run.attention(1).query("hop == 2 and step == 2")
    weights = rows.groupby(["node", "neighbor"])["weight"].mean()
    for u, v, weight in graph.edges(data="attention"):
        assert weight == pytest.approx(weights.get((v, u), 0), abs=1e-6)
    for node, own in graph.nodes("self_attention"):
        assert own + graph.in_degree(node, "attention") == pytest.approx(1)
    with pytest.raises(LabError, match="step must be from 1 to 2"):
        export.to_networkx(run, step=3)


@pytest.mark.skipif(not find_spec("dgl"), reason="DGL is absent")
def test_dgl_graphs_agree_with_networkx(run):

    for ours, theirs in zip(export.to_dgl(run), export.to_networkx(run), strict=True):
        expected = [
            theirs[NODES[u]][NODES[v]]["attention"] for u, v in zip(*ours.edges(), strict=True)
        ]
        assert ours.edata["attention"].tolist() == expected
