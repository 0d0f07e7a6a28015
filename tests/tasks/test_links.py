import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

import u2gnn_lab as lab
from u2gnn_lab import parts
from u2gnn_lab.data.closeness import Closeness, Powers
from u2gnn_lab.tasks.targets import measure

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


@pytest.mark.parametrize("directed", [False, True])
def test_walks_are_the_powers_of_the_matrix_even_through_hubs(directed):
    random = np.random.default_rng(0)
    matrix = (random.random((200, 200)) < 0.005) * random.random((200, 200))
    matrix[:2], matrix[::2, 1] = random.random((2, 200)), 1
    matrix = matrix if directed else matrix + matrix.T
    powers, pairs = Powers(sparse.csr_array(matrix), 5), np.argwhere(np.ones((20, 20)))
    assert 0 < (powers.hub_number >= 0).sum() < 10
    expected = [np.linalg.matrix_power(matrix, k)[tuple(pairs.T)] for k in (2, 3, 4, 5)]
    np.testing.assert_allclose(powers.at(pairs).T, expected)


def test_a_hub_is_never_fanned_out():
    star = Closeness(lab.load_dataset(nx.star_graph(3000)))
    assert star.walks(np.array([[1, 2], [0, 1]]), 4).tolist() == [[1, 0, 3000], [0, 3000, 0]]
    assert Powers(star.links, 4).forward.nnz == 0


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


def pairs_of(table, label=None):
    rows = table if label is None else table[table["label"] == label]
    return list(rows[["source", "target"]].itertuples(index=False, name=None))


def load(table, **reading):
    with pytest.warns(lab.LabWarning):
        return lab.load_dataset(table, **reading)


def ratings(inside_groups):
    """Users and films are both numbered from 0. Each is in one of four groups."""
    odds = np.where(np.arange(120)[:, None] % 4 == np.arange(160) % 4, inside_groups, 1.0).ravel()
    chosen = np.random.default_rng(0).choice(len(odds), 2000, replace=False, p=odds / odds.sum())
    return pd.DataFrame({"userId": chosen // 160, "movieId": chosen % 160})


def test_a_random_two_sided_graph_scores_as_chance_does():
    run = lab.train(load(ratings(1), bipartite=True), folds=3, **QUICK | {"epochs": 1})
    assert run.score.mean == pytest.approx(50, abs=5)


def test_planted_groups_on_two_sides_beat_popularity(tmp_path):
    table = ratings(20)
    run = lab.train(load(table, bipartite=True), folds=2, **QUICK | {"epochs": 1})
    assert run.score.mean > run.scores["popularity"].mean + 15
    assert run.scores["paths-of-three"].mean > 70 and "common-neighbors" not in run.scores
    rated = {(str(user), str(film)) for user, film in table.to_numpy()}
    assert set(pairs_of(run.predictions(), 1)) <= rated
    assert not set(pairs_of(run.predictions(), 0)) & rated

    films, users = run.suggest(3, 5), run.suggest("movieId:3", 5)
    assert [int(film) % 4 for film in films["target"]] == [3] * 5
    assert users["target"].str.startswith("userId:").all()
    graph = run.data.to_networkx()[0]
    paths = nx.all_simple_paths(graph, "userId:3", f"movieId:{films['target'][0]}", 3)
    assert films["paths_of_three"][0] == len(list(paths))
    np.testing.assert_allclose(run.predict(users), users["score"], atol=1e-5)
    swapped = films.rename(columns={"source": "userId", "target": "movieId"}).iloc[:, ::-1]
    swapped.to_csv(tmp_path / "asked.csv", index=False)
    np.testing.assert_allclose(run.predict(tmp_path / "asked.csv"), films["score"], atol=1e-5)
    with pytest.raises(lab.LabError, match="on one side"):
        run.predict([("userId:1", "userId:2")])


def test_two_sides_that_nothing_marks_are_pointed_out():
    graph = nx.Graph(list(nx.davis_southern_women_graph().edges))
    with pytest.warns(lab.LabWarning, match="fall into two sides"):
        lab.train(graph, folds=2, **QUICK | {"epochs": 1})


def test_a_citation_outranks_its_reverse():
    random = np.random.default_rng(0)
    ids = random.permutation(200)
    cites = [(ids[u], ids[v]) for u in range(5, 200) for v in random.choice(u, 4, replace=False)]
    run = lab.train(load(nx.DiGraph(cites)), folds=2, **QUICK)
    tested = np.array(pairs_of(run.predictions().query("fold == 0"), 1))
    assert set(map(tuple, tested)) <= set(cites)
    assert np.mean(run.predict(tested, fold=0) > run.predict(tested[:, ::-1], fold=0)) > 0.75


def test_an_edge_never_trains_while_its_reverse_is_held_out():
    graph = load(nx.DiGraph(EDGES + [(v, u) for u, v in EDGES[:200]]))
    run = lab.train(graph, folds=2, **QUICK | {"epochs": 1})
    with pytest.warns(lab.LabWarning, match="leaves out 30 edges whose reverse is held out"):
        splits = {"test": EDGES[:30], "validation": EDGES[-20:]}
        given = lab.train(graph, splits=splits, **QUICK | {"epochs": 1})
    for result in run, given:
        level = result.task.level
        seen = level.seen_by(result.splits.folds[0].train).to_networkx()[0].to_undirected()
        tested = pairs_of(result.predictions().query("fold == 0"), 1)
        assert not any(seen.has_edge(*pair) for pair in tested)


ABSENT = sorted(map(sorted, nx.non_edges(GRAPH)))[::15]
LABELLED = pd.DataFrame(EDGES + ABSENT, columns=["source", "target"]).assign(
    label=[1] * len(EDGES) + [0] * len(ABSENT)
)


def test_the_users_own_non_edges_train_and_are_tested():
    def loss(outputs, batch):
        taught.update(map(frozenset, batch.target_nodes[batch.pairs][batch.y == 0].tolist()))
        return torch.nn.functional.cross_entropy(outputs, batch.y)

    taught, data = set(), load(LABELLED)
    run = lab.train(data, loss=loss, folds=2, **QUICK | {"epochs": 1})
    tested = pairs_of(run.predictions().query("fold == 0"), 0)
    assert len(tested) == round(0.1 * len(ABSENT)) and all(list(x) in ABSENT for x in tested)
    names = data.node_names(0)
    assert sum(sorted(names[end] for end in x) in ABSENT for x in taught) > 0.8 * len(ABSENT)
    assert not isinstance(data, type(run.data)) and data.y is None


def test_a_split_column_is_the_split():
    table = LABELLED.assign(part=np.resize(["train"] * 6 + ["valid", "Test"], len(LABELLED)))
    rows = lab.train(load(table), **QUICK | {"epochs": 1}).predictions()
    for label in 0, 1:
        given = pairs_of(table.query("part == 'Test'"), label)
        assert pairs_of(rows, label) == given


def test_pygs_link_split_is_the_split():
    from torch_geometric.transforms import RandomLinkSplit
    from torch_geometric.utils import from_networkx

    torch.manual_seed(0)
    three = RandomLinkSplit(is_undirected=True)(from_networkx(GRAPH))
    test = three[2].edge_label_index.T.tolist()
    for given in three, three[2]:
        rows = lab.train(given, **QUICK | {"epochs": 1}).predictions()
        assert set(map(frozenset, pairs_of(rows))) == set(map(frozenset, test))
        assert rows["label"].sum() == three[2].edge_label.sum()


def test_zeros_on_edges_must_be_explained():
    graph = nx.from_pandas_edgelist(LABELLED, edge_attr="label")
    with pytest.raises(lab.LabError, match="If one means no link"):
        lab.train(graph, **QUICK)
    assert len(lab.load_dataset(graph, columns={"link": "label"}).indices) == 2 * len(EDGES)


def test_validation_and_test_share_no_non_edge_and_too_few_are_counted():
    data = lab.Config(task="links").read(lab.load_dataset(nx.gnm_random_graph(20, 150, seed=0)))
    for marks in data.own_splits:
        non_edges = data.pairs[(marks > 0) & (data.y == 0)]
        assert len(set(map(frozenset, non_edges.tolist()))) == len(non_edges) == 8 + 15
    with pytest.raises(lab.LabError, match="it has 3 non-edges"):
        lab.train(nx.gnm_random_graph(20, 187, seed=0), **QUICK)
    with pytest.raises(lab.LabError, match=r"more than 20 non-edges.* 9 for the test"):
        lab.train(nx.gnm_random_graph(30, 90, seed=0), metric="hits@20", **QUICK)


@pytest.mark.parametrize(
    "text",
    [
        "id,source,target\nn1,n2,n30\nn4,n5,n6\n",
        "To;From\nn30;n2\n\nn6;n5\n",
        "# to score\nn2 n30\nn5 n6\n",
        "left\tright\nn2\tn30\nn5\tn6\n",
    ],
)
def test_a_pairs_file_is_read_as_an_edge_table_is(run, tmp_path, text):
    (tmp_path / "asked.csv").write_text(text)
    expected = run.predict([("n2", "n30"), ("n5", "n6")])
    np.testing.assert_array_equal(run.predict(tmp_path / "asked.csv"), expected)


def test_a_table_of_pairs_keeps_its_other_columns(run):
    table = pd.DataFrame({"note": ["007"], "x": ["n1"], "y": ["n2"]})
    asked = run.read_new(table, columns={"source": "x", "target": "y"})
    assert asked.other_columns == {"note": ["007"]}
    with pytest.raises(lab.LabError, match="row 0: 'to' is empty"):
        run.predict(pd.DataFrame({"from": ["n1"], "to": [None]}))
    with pytest.raises(lab.LabError, match="directed says how to read"):
        run.predict([("n1", "n2")], directed=True)
