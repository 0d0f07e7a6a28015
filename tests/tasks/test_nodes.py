"""Node tasks, from the user's files to the arithmetic."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric import nn as pyg

import u2gnn_lab as lab
from tests.notices import may_warn
from u2gnn_lab import LabError, explain, export, figures
from u2gnn_lab.app.cli import main
from u2gnn_lab.evaluation.baselines import propagation
from u2gnn_lab.tasks import Task

QUICK = {"preset": "full", "hops": 2, "epochs": 25, "progress": False}
GRAPH = nx.planted_partition_graph(2, 60, 0.12, 0.02, seed=0)
CLASSES = np.arange(120) // 60
HINTS = CLASSES[:, None] + np.random.default_rng(0).normal(0, 1.2, (120, 2))
ORDER = np.random.default_rng(1).permutation(120)
SPLITS = [np.split(np.roll(ORDER, 10 * k), [40, 60]) for k in range(2)]


class Net(torch.nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.layer = pyg.GCNConv(features, outputs)

    def forward(self, batch):
        return self.layer(batch.x, batch.edge_index)


def communities(y=CLASSES):
    return lab.GraphDataset.from_edges([120], np.array(GRAPH.edges), y, attributes=HINTS)


@pytest.fixture(scope="module")
def run():
    return lab.train(communities(), splits=SPLITS, **QUICK)


def test_neighbours_help_and_each_split_has_its_rows(run):
    assert list(run.scores)[:4] == ["u2gnn", "features", "propagation", "majority"]
    assert run.score.mean > run.scores["features"].mean + 5
    table = run.predictions()
    assert table["node"].tolist() == [*sorted(SPLITS[0][2]), *sorted(SPLITS[1][2])]
    np.testing.assert_allclose(100 * table.groupby("fold")["correct"].mean(), run.score.folds)
    first = table[table["fold"] == 0]
    np.testing.assert_allclose(
        run.predict_proba(run.data, 0)[first["node"], 1], first["p(1)"], atol=1e-5
    )


@may_warn("predicts one")
@pytest.mark.parametrize("numbers", [False, True], ids=["classes", "numbers"])
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_test_labels_change_no_prediction(mode, numbers):
    y, splits = HINTS.sum(1) if numbers else CLASSES, [(ORDER[:60], ORDER[60:])]
    changed = y.copy()
    changed[ORDER[60:]] = 1 - y[ORDER[60:]]
    one, other = (
        lab.train(communities(values), splits=splits, mode=mode, **QUICK | {"epochs": 4})
        for values in (y, changed)
    )
    np.testing.assert_array_equal(one.held_out()[2], other.held_out()[2])
    np.testing.assert_array_equal(*(x.predictor().apply(x.data) for x in (one, other)))
    assert one.score.mean != other.score.mean


@may_warn("read as undirected")
def test_a_half_labelled_pair_of_tables_gives_a_predictions_file(tmp_path):
    (folder := tmp_path / "people").mkdir()
    names, hidden = np.array([f"p{n}" for n in range(120)]), np.arange(120) % 2 == 1
    side = np.where(hidden, None, np.array(["left", "right"])[CLASSES])
    nodes = pd.DataFrame({"id": names, "hint": HINTS[:, 0] + 3 * CLASSES, "side": side})
    nodes.to_csv(folder / "nodes.csv", index=False)
    pd.DataFrame(names[np.array(GRAPH.edges)], columns=["source", "target"]).to_csv(
        folder / "edges.csv", index=False
    )
    place, output = str(tmp_path / "run"), str(tmp_path / "out.csv")
    flags = "--targets side --preset full --folds 2 --epochs 25 --hops 2 --learning-rate 0.02"
    assert main(["train", str(folder), *flags.split(), "--path", place]) == 0
    assert "side" not in lab.load_run(place).vocabulary.sentence
    assert main(["predict", place, "-o", output]) == 0
    table = pd.read_csv(output).set_index("node")
    assert sorted(table.index) == sorted(names[hidden])
    assert np.mean((table.loc[names[hidden], "predicted"] == "right") == CLASSES[hidden]) > 0.85


def test_a_new_graph_keeps_its_ids(run):
    new = nx.Graph([("a", "b"), ("b", "c")])
    for name in run.data.attribute_names:
        nx.set_node_attributes(new, 2.0, name)
    table = export.predictions(run, new, trust=True)
    assert table["node"].tolist() == ["a", "b", "c"]
    assert table["predicted"].tolist() == [1, 1, 1]
    assert table["spread"].notna().all()


def test_a_view_follows_its_node_and_the_fold_that_held_it_out(run):
    node = int(np.setdiff1d(SPLITS[1][2], SPLITS[0][2])[0])
    view = explain.inspect(run, 0, "held-out", node=node)
    row = run.predictions().query("node == @node and fold == 1").iloc[0]
    assert view.fold == 1
    assert view.probabilities[1] == pytest.approx(row["p(1)"], abs=1e-5)
    assert view.labels[node] == str(CLASSES[node])
    numbers = view.arithmetic(node, hop=2)
    assert numbers.weights.sum() == pytest.approx(1, abs=1e-5)
    assert set(numbers.nodes) <= {node, *GRAPH[node]}
    assert "each node has a score" in view.unavailable("contributions")
    alone = view.edit(remove_nodes=list(GRAPH[node]))
    assert alone.names[alone.item] == node
    assert alone.probabilities[1] != pytest.approx(view.probabilities[1], abs=1e-4)


def test_attention_to_the_same_class_is_measured_against_uniform(run):
    table, rows = explain.same_class_attention(run), run.attention(fold=0)
    rows = rows.query("hop == 1 and head == 1 and node != neighbor")
    rows = rows[~rows["node"].isin(SPLITS[0][0])]
    same = CLASSES[rows["node"].astype(int)] == CLASSES[rows["neighbor"].astype(int)]
    sums = [part.groupby("node")[["weight", "draws"]].sum() for part in (rows[same], rows)]
    shares = (sums[0] / sums[1]).query("0 < draws < 1")
    expected = [*shares.mean(), len(shares)]
    np.testing.assert_allclose(table.loc[0, ["trained", "uniform", "nodes"]], expected, rtol=1e-5)
    assert figures.same_class_attention(run).data


def test_the_map_shows_nodes_by_class_error_or_split(run):
    sizes = {t.name: len(t.x) for t in figures.embedding_map(run, color="split").data}
    assert sizes == {"train": 40, "validation": 20, "test": 60}
    assert [len(t.x) for t in figures.embedding_map(run).data] == [60, 60]
    assert figures.embedding_epochs(run, color="error").frames
    assert explain.nearest(run, 3, 4)["node"].size == 4


def test_compare_sweep_audit_and_an_own_model(tmp_path):
    data, how = communities(), {"splits": SPLITS, "workers": 0, "cache": tmp_path}
    found = lab.compare(data, model=Net, budget=1, **QUICK | how)
    assert list(found.scores) == [
        "majority", "features", "propagation", "gcn", "graphsage", "gat", "untrained", "u2gnn",
        "Net",
    ]  # fmt: skip
    assert found.scores["gcn"].mean > found.scores["features"].mean + 5
    with pytest.raises(LabError, match="WL kernel does not suit the nodes"):
        lab.compare(data, models="wl")
    swept = lab.sweep(
        data, grid={"learning_rate": [1e-7, 0.02]}, **QUICK | how | {"learning_rate": None}
    )
    assert swept.best_config.learning_rate == 0.02
    audit = lab.audit(data, splits=SPLITS, **QUICK | {"epochs": 4})
    assert audit.flagged == []
    assert "test nodes" in audit.table().loc["duplicates", "question"]


def test_label_propagation_is_zhous_closed_form():
    target, train = Task.of(communities()).target, ORDER[:20]
    links = nx.to_numpy_array(GRAPH, range(120))
    scale, seeds = links.sum(1) ** -0.5, np.zeros((120, 2))
    seeds[train, CLASSES[train]] = 1
    spread = np.linalg.solve(np.eye(120) - 0.5 * scale[:, None] * links * scale, seeds)
    found = propagation(target, None, 0.5)(train, np.arange(120))
    np.testing.assert_allclose(found, spread / spread.sum(1, keepdims=True), atol=1e-6)


PLANTED = nx.planted_partition_graph(4, 30, 0.3, 0.02, seed=0)
BLOCKS = np.arange(120) // 30


def bare(graph, y=None):
    return lab.GraphDataset.from_edges([len(graph)], np.array(graph.edges), y)


@pytest.fixture(scope="module")
def placed():
    return lab.train(bare(PLANTED, BLOCKS), splits=SPLITS[:1], ensemble=1, **QUICK)


def test_a_bare_edge_list_is_learned_from_its_communities(placed):
    assert placed.vocabulary.positions.width == 4
    assert placed.score.mean > 90


@pytest.mark.parametrize(
    "graph",
    [nx.karate_club_graph(), nx.gnm_random_graph(500, 2000, seed=0), nx.path_graph(500)],
    ids=["tiny", "random", "path"],
)
def test_a_tiny_graph_or_one_without_communities_gets_no_positions(graph):
    assert lab.Config().resolve(bare(graph, np.arange(len(graph)) % 2)).positions == 0


def test_positions_follow_ids_into_a_piece_an_edit_and_a_model_file(placed, tmp_path):
    placed.save_model(tmp_path / "model.safetensors")
    model = lab.load_model(tmp_path / "model.safetensors")
    backwards = nx.Graph()
    backwards.add_nodes_from(range(119, -1, -1))
    backwards.add_edges_from(PLANTED.edges)
    expected = placed.predict_proba(placed.data)
    np.testing.assert_allclose(model.predict_proba(backwards)[::-1], expected, atol=1e-4)

    piece = placed.data.piece(np.arange(60, 120))
    assert np.mean(model.predict(piece) == BLOCKS[60:]) > 0.9
    backwards.add_edges_from(("new", node) for node in range(60, 66))
    assert model.predict(backwards)[-1] == 2


def test_positions_are_refused_on_another_graph(placed):
    with pytest.raises(LabError, match="into other communities"):
        placed.predict(bare(nx.relabel_nodes(PLANTED, dict(enumerate(ORDER)))))
    with pytest.raises(LabError, match="100% of these nodes have other ids"):
        placed.predict(nx.relabel_nodes(nx.Graph(PLANTED.edges), "n{}".format))
