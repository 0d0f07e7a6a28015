import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import u2gnn_lab as lab
from u2gnn_lab import parts
from u2gnn_lab.data.closeness import Closeness
from u2gnn_lab.tasks.metrics import measure

PLANTED = nx.planted_partition_graph(6, 20, 0.4, 0.005, seed=0)
GRAPH = nx.Graph((f"n{u}", f"n{v}") for u, v in PLANTED.edges)
EDGES = [list(GRAPH.edges)[k] for k in np.random.default_rng(0).permutation(len(GRAPH.edges))]
QUICK = {"task": "links", "epochs": 3, "progress": False}


@pytest.fixture(scope="module")
def run():
    return lab.train(GRAPH, folds=2, **QUICK)


def test_links_are_learned_from_a_bare_edge_list(run):
    assert run.score.metric == "roc-auc" and run.score.mean > 85
    assert set(run.score.also) == {"average-precision", "mrr", "hits@20"}  # it has 47 non-edges
    assert {"cosine", "common-neighbors", "adamic-adar", "katz"} <= set(run.scores)
    rows = run.predictions().query("fold == 0")
    assert rows["label"].mean() == 0.5 and len(rows) == 2 * round(0.1 * len(EDGES))
    assert [GRAPH.has_edge(*pair) for pair in rows[["source", "target"]].to_numpy()] == [
        bool(label) for label in rows["label"]
    ]
    again = run.predict(rows[["source", "target"]].to_numpy(), fold=0)
    assert 100 * roc_auc_score(rows["label"], again) == pytest.approx(run.score.folds[0], abs=0.01)


def test_a_baseline_sees_only_the_training_edges(run):
    rows, fold = run.predictions().query("fold == 0"), run.splits.folds[0]
    seen = nx.create_empty_copy(GRAPH)
    seen.add_edges_from(run.task.level.ids().iloc[fold.train].to_numpy())
    theirs = [
        x for *_, x in nx.adamic_adar_index(seen, rows[["source", "target"]].to_numpy().tolist())
    ]
    expected = 100 * roc_auc_score(rows["label"], np.round(theirs, 9))
    assert run.scores["adamic-adar"].folds[0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("settings", [{}, {"preset": "plus"}, {"non_edges": "two-hop"}], ids=str)
def test_a_model_is_the_same_whatever_its_test_edges_are(settings):
    train, validation, models = EDGES[:300], EDGES[300:320], []
    given = {"train": train, "validation": validation}
    given["validation non-edges"] = [(f"n{k}", f"n{119 - k}") for k in range(20)]
    for test in EDGES[320:360], EDGES[360:420]:
        graph = nx.create_empty_copy(GRAPH)
        graph.add_edges_from(train + validation + test)
        run = lab.train(graph, splits=given | {"test": test}, **QUICK | settings)
        models.append(run.trained_network().wrapped.stored())
    torch.testing.assert_close(*models, rtol=0, atol=0)


def test_the_edges_that_a_step_asks_about_carry_no_message():
    def loss(outputs, batch):
        asked = {frozenset(pair) for pair in batch.target_nodes[batch.pairs][batch.y == 1].tolist()}
        passed = {frozenset(pair) for pair in batch.edge_index.T.tolist()}
        steps.append((len(asked), len(passed), asked & passed))
        return torch.nn.functional.cross_entropy(outputs, batch.y)

    steps = []
    lab.train(GRAPH, loss=loss, folds=2, **QUICK | {"epochs": 1})
    assert max(steps)[0] > 90 and max(steps)[1] > 270 and not any(both for *_, both in steps)


def test_hard_non_edges_are_two_hops_apart():
    run = lab.train(GRAPH, non_edges="two-hop", folds=2, **QUICK | {"epochs": 1})
    others = run.predictions().query("label == 0")[["source", "target"]].to_numpy()
    assert {nx.shortest_path_length(GRAPH, u, v) for u, v in others} == {2}


def test_tied_ranks_are_averaged():
    y, scores = np.array([1, 1, 0, 0, 0]), np.array([0.9, 0.5, 0.7, 0.5, 0.5])
    ranks = np.array([1, 3])  # the second edge is behind one, and level with two
    assert measure("mrr", y, np.c_[1 - scores, scores]) == pytest.approx(100 * np.mean(1 / ranks))


def test_walks_are_the_powers_of_the_adjacency_matrix():
    data, pairs = lab.load_dataset("KARATE"), np.array([[0, 33], [4, 5], [16, 26]])
    links = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
    expected = [np.linalg.matrix_power(links, k)[tuple(pairs.T)] for k in (2, 3, 4)]
    np.testing.assert_array_equal(Closeness(data).walks(pairs, 4).T, expected)


def test_suggestions_are_the_likeliest_missing_links_under_the_users_ids(run):
    table, others = run.suggest("n7", count=5), list(nx.non_neighbors(GRAPH, "n7"))
    scores = run.predict([(other, "n7") for other in others])
    np.testing.assert_allclose(table["score"], np.sort(scores)[:-6:-1], atol=1e-5)
    shared = [len(nx.common_neighbors(GRAPH, "n7", v)) for v in table["target"]]
    assert table["common_neighbors"].tolist() == shared
    with pytest.raises(lab.LabError, match="nobody"):
        run.predict([("n7", "nobody")])


def test_a_stopped_run_resumes_to_the_same_scores(run, tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.train(GRAPH, folds=2, path=tmp_path, callback=stop, **QUICK)
    assert lab.load_run(tmp_path).resume(progress=False).scores == run.scores


def test_the_other_tools_take_links(run):
    leak = lab.audit(run, progress=False).table().loc["edges_left_in"]
    assert leak["measured"] > leak["control"] == run.score.mean
    found = lab.compare(GRAPH, folds=2, budget=1, workers=0, **QUICK)
    assert {"gcn", "graphsage", "gat"} < set(found.scores)
    assert found.scores["u2gnn"].folds == pytest.approx(run.score.folds)
    folds = parts.folds(GRAPH, task="links", splits={"test": EDGES[:30]})
    assert [len(fold.test) for fold in folds] == [60]
