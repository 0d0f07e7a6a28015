import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import special

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs

QUICK = {"preset": "paper", "epochs": 3, "folds": 3, "hidden": 16, "progress": False}
DATA = random_graphs(30).with_labels(["toxic", "safe"] * 15)


@pytest.fixture(scope="module")
def run():
    return lab.train(DATA, **QUICK | {"epochs": 15, "learning_rate": 0.01})


@warns("will look better on them")
@may_warn("is guessing")
def test_the_score_is_out_of_fold_and_stands_beside_its_baselines(run):
    assert list(run.scores) == [
        "u2gnn", "forest", "blend", "best", "label_histogram", "majority",
        "optimistic_mean_epoch", "optimistic_per_fold",
    ]  # fmt: skip
    assert (
        run.score.protocol
        == "stratified 3-fold, copies together; epoch chosen on validation graphs"
    )
    table = run.predictions()
    assert (table.groupby("fold")["correct"].mean() * 100).tolist() == pytest.approx(
        run.score.folds
    )
    for fold in run.splits.folds:
        again = run.predict_proba(DATA.subset(fold.test), fold=fold.number)
        np.testing.assert_allclose(again, table.loc[fold.test, ["p(safe)", "p(toxic)"]], atol=1e-5)
    assert set(run.predict(DATA)) <= {"toxic", "safe"}


@warns("will look better on them")
def test_new_graphs_are_predicted_by_the_mean_of_the_folds_models(run):
    new, folds = random_graphs(5, seed=3), range(len(run.splits.folds))
    scores = np.mean([np.log(run.predict_proba(new, fold)) for fold in folds], axis=0)
    np.testing.assert_allclose(run.predict_proba(new), special.softmax(scores, 1), atol=1e-6)
    view = lab.explain.inspect(run, new.subset([0]))
    total = view.contributions().sum() + view.bias
    np.testing.assert_allclose(special.softmax(total), run.predict_proba(new)[0], atol=1e-5)


def test_one_of_the_runs_own_graphs_is_shown_by_the_model_that_held_it_out(run):
    graph = int(run.splits.folds[1].test[0])
    assert lab.explain.inspect(run, graph).fold == 1
    assert run.attention(graph).equals(run.attention(graph, fold=1))
    assert not run.attention(graph).equals(run.attention(graph, fold=0))


def test_a_run_opens_by_id_and_after_it_has_moved(run, tmp_path):
    assert lab.load_run(run.path.name).score == run.score
    moved = lab.load_run(shutil.copytree(run.path, tmp_path / "elsewhere"))
    assert moved.attention(1).equals(run.attention(1))


def test_a_finished_folder_is_bounded_and_holds_no_pickle(run):
    files = [path for path in run.path.rglob("*.*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not (run.path / "checkpoint.safetensors").exists()
    assert 1 < len(list((run.path / "snapshots").iterdir())) <= 12


@pytest.mark.parametrize("preset", ["paper", "full"])
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_the_seed_alone_decides_the_result(mode, preset):
    state = torch.get_rng_state()
    a, b, c = (lab.train(DATA, mode=mode, seed=s, **QUICK | {"preset": preset}) for s in (0, 0, 1))
    assert a.history().equals(b.history())
    assert np.array_equal(a.graph_embeddings(), b.graph_embeddings())
    assert not np.allclose(a.graph_embeddings(), c.graph_embeddings())
    assert torch.equal(state, torch.get_rng_state())


def test_smaller_groups_give_the_same_curves():
    whole, split = (lab.train(DATA, group_size=size, **QUICK) for size in (16, 3))
    np.testing.assert_allclose(whole.history(), split.history(), atol=1e-4)
    np.testing.assert_allclose(whole.graph_embeddings(), split.graph_embeddings(), atol=1e-4)


@may_warn("predicts one")
def test_a_folds_test_graphs_do_not_reach_its_model():
    data, splits = random_graphs(30, attributes=1), [(range(20), range(20, 30))]
    later = data.graph_of_node[:, None] >= 20
    changed = replace(
        data, attributes=data.attributes + 9 * later, y=data.y ^ (np.arange(30) >= 20)
    )
    a, b = (lab.train(one, splits=splits, **QUICK | {"preset": "plus"}) for one in (data, changed))
    assert not a.predictions()[20:].equals(b.predictions()[20:])
    torch.testing.assert_close(*(one.model(0).network.state_dict() for one in (a, b)))


def test_an_unsupervised_run_scores_the_table_and_the_encoder():
    run = lab.train(DATA, mode="unsupervised", **QUICK)
    assert list(run.scores) == ["table", "encoder", "untrained", "label_histogram", "majority"]
    sums = np.add.reduceat(run.node_embeddings("table"), DATA.graph_ptr[:-1])
    np.testing.assert_allclose(run.graph_embeddings(), sums)
    with pytest.warns(lab.LabWarning, match="through the encoder") as caught:
        np.testing.assert_allclose(run.embed(DATA), run.graph_embeddings("encoder"), atol=1e-5)
    assert caught[0].filename == __file__


def test_graphs_without_classes_can_be_embedded_but_not_scored():
    data = random_graphs(classes=0)
    run = lab.train(data, mode="unsupervised", **QUICK)
    assert run.score is None
    assert run.graph_embeddings().shape == (len(data), 4)
    with pytest.raises(lab.LabError, match="no classes or numbers"):
        run.predict(data)
    with pytest.raises(lab.LabError, match="mode=unsupervised"):
        lab.train(data)


@pytest.mark.parametrize(
    "settings", [{}, {"preset": "paper", "coordinates": True}, {"preset": "plus"}], ids=str
)
class TestInference:
    @pytest.fixture
    def model(self, settings):
        classifier = lab.U2GNNClassifier(epochs=1, hidden=16, **settings)
        return classifier.fit(random_graphs(30, largest=14)).model_.networks

    def test_renumbering_nodes_or_changing_batch_mates_changes_nothing(self, model):
        data = random_graphs(12, seed=1, largest=14)
        rng, shuffled = np.random.default_rng(0), []
        for graph in data.to_networkx():
            shuffled.append(nx.Graph())
            shuffled[-1].add_nodes_from((v, graph.nodes[v]) for v in rng.permutation(len(graph)))
            shuffled[-1].add_edges_from(graph.edges)
        expected = model.embeddings(data)
        renumbered = lab.GraphDataset.from_networkx(shuffled)
        assert not np.array_equal(renumbered.indices, data.indices)
        np.testing.assert_allclose(model.embeddings(renumbered), expected, atol=1e-4)
        np.testing.assert_allclose(
            model.embeddings(data.subset([7, 2])), expected[[7, 2]], atol=1e-4
        )

    def test_an_edge_changes_the_nodes_near_it_and_no_distant_one(self, model):
        path, labels = [(v, v + 1) for v in range(29)], np.arange(30) % 4
        before, after = (
            model.node_embeddings(lab.GraphDataset.from_edges([30], edges, node_labels=labels))
            for edges in (path, [*path, (0, 2)])
        )
        assert np.abs(before - after)[0].max() > 1e-3
        np.testing.assert_allclose(before[15:], after[15:], atol=1e-5)
