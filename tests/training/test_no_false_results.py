"""Ways in which an experiment could give a wrong answer without a word."""

import random

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import GCNConv

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from u2gnn_lab import parts
from u2gnn_lab.model.u2gnn import U2GNN, sum_pool
from u2gnn_lab.training.plan import prepare

DATA = random_graphs(40, attributes=2)
QUICK = {"epochs": 2, "folds": 2, "progress": False}


@pytest.mark.parametrize("preset", ["plus", "full"])
def test_a_trained_network_reads_the_batches_of_parts(preset):
    run = lab.train(DATA, preset=preset, **QUICK)
    fold = run.splits.folds[1]
    batch = parts.Batches(DATA, preset=preset, train=fold.train).of(fold.test)
    given = batch.x, batch.sequences, batch.batch, batch.num_graphs
    outputs = run.model(1).network(*given, edges=batch.edges)
    np.testing.assert_allclose(
        outputs.softmax(1).detach(), run.predictions().iloc[fold.test, -2:], atol=1e-5
    )
    if preset == "full":
        with pytest.raises(ValueError, match="call it with edges="):
            run.model().network(*given)


SIGNS = np.array([-1, -1, -1, 1])


@pytest.mark.parametrize(
    ("metric", "y", "predictions", "expected"),
    [
        ("accuracy", [0, 1, 2, 1], [0, 1, 2, 1], 100),
        ("accuracy", ["a", "b", None], ["a", "c", "a"], 50),
        ("accuracy", SIGNS, [1, 1, 1, 1], 25),
        ("accuracy", SIGNS, [[0.1, 0.9]] * 4, 25),
        ("roc-auc", SIGNS, np.eye(2)[[0, 0, 0, 1]], 100),
        ("roc-auc", SIGNS, [0.1, 0.7, 0.2, 0.6], 200 / 3),
        ("accuracy", [-1, 0, 1, 1], [[0.1, 0.9]] * 4, 200 / 3),  # a gap, as in batch.y
        ("accuracy", [2, 2], [[0.1, 0.1, 0.8], [0.8, 0.1, 0.1]], 50),
        ("mae", [1, np.nan, 3], [2, 9, 6], 2),
    ],
)
def test_measure_takes_classes_as_people_have_them(metric, y, predictions, expected):
    assert parts.measure(metric, y, predictions) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "y", "predictions", "message"),
    [
        ("accuracy", [-1, 0, 1], np.eye(3), "a class or a gap"),
        ("accuracy", [5, 7], np.eye(2, 3), "Number them from 0"),
        ("accuracy", SIGNS, [0, 0, 0, 0], "as y has them"),
        ("accuracy", SIGNS, [0, 0, 0, 1], "as y has them"),
        ("roc-auc", [1, 1], np.eye(2), "too few different"),
    ],
)
def test_measure_refuses_what_it_would_have_to_guess(metric, y, predictions, message):
    with pytest.raises(lab.LabError, match=message):
        parts.measure(metric, y, predictions)


@may_warn("predicts one")
def test_a_setting_reaches_another_network_or_is_said_not_to():
    with pytest.warns(lab.LabWarning, match="no effect: hidden"):
        run = lab.train(DATA, model="gfn", width=8, hops=1, dropout=0.2, hidden=7, **QUICK)
    network = run.model().network
    assert (network.head[-1].in_features, network.hops, network.dropout.p) == (8, 1, 0.2)
    assert "width=8" in run.name and "hidden" not in run.name
    assert lab.Config().resolve(DATA, model="gfn").width == 128
    with pytest.raises(lab.LabError, match="hidden would have no effect"):
        lab.sweep(DATA, model="gfn", grid={"hidden": [8, 16]}, **QUICK)


@pytest.mark.parametrize("preset", ["paper", "plus", "full"])
@pytest.mark.parametrize(
    "data", ["KARATE", DATA.with_labels(np.linspace(0, 1, 40))], ids=["nodes", "numbers"]
)
def test_resolve_is_what_train_resolves(data, preset):
    config = lab.Config(preset=preset, device="cpu")
    trained = prepare(lab.load_dataset(data), config).config
    assert config.resolve(data) == trained
    for resolved in config.resolve(data), config.resolve():
        assert prepare(lab.load_dataset(data), resolved).config == trained


def test_a_layer_that_caches_its_graph_gets_the_real_one():
    entries = set()

    class Cached(nn.Module):
        def __init__(self, features, outputs):
            super().__init__()
            self.layer = GCNConv(-1, outputs, cached=True)

        def forward(self, batch):
            outputs = self.layer(batch.x, batch.edge_index)
            if batch.num_nodes == 34:
                entries.add(self.layer._cached_edge_index[0].shape[1])
            return outputs

    run = lab.train("KARATE", model=Cached, **QUICK)
    assert entries == {2 * 78 + 34}
    assert [len(run.model().predict(run.data.piece(range(n)))) for n in (9, 5)] == [9, 5]


def test_a_loss_on_nodes_gets_the_edges_among_its_outputs():
    club = nx.karate_club_graph()

    def smooth(outputs, batch):
        source, target = batch.edge_index
        if len(outputs) == 34:
            assert {*map(tuple, batch.nodes[batch.edge_index].T.tolist())} == {
                *club.to_directed().edges
            }
        return (outputs[source] - outputs[target]).square().sum()

    for mode in "supervised", "unsupervised":
        run = lab.train("KARATE", loss=smooth, mode=mode, **QUICK)
        assert (run.history()["train_loss"] > 0).all()


def test_a_stopped_run_does_not_resume_under_another_loss(tmp_path):
    def scaled(factor):
        return lambda outputs, batch: factor * nn.functional.cross_entropy(outputs, batch.y)

    with pytest.raises(ZeroDivisionError):
        lab.train(
            DATA, preset="full", loss=scaled(1), path=tmp_path, callback=lambda _: 1 / 0, **QUICK
        )
    with pytest.raises(lab.LabError, match="has changed since this run began"):
        lab.load_run(tmp_path, loss=scaled(2)).resume(progress=False)
    assert lab.load_run(tmp_path, loss=scaled(1)).resume(progress=False).state == "finished"


class Noisy(nn.Module):
    """It normalises whole graphs, and draws from generators other than torch's."""

    def __init__(self, features, outputs):
        super().__init__()
        self.head = nn.Sequential(nn.BatchNorm1d(features), nn.Linear(features, outputs))
        self.shift = np.random.rand()

    def forward(self, batch):
        noise = self.training * (np.random.rand() + random.random())
        return self.head(sum_pool(batch.x * (noise + self.shift), batch.batch, batch.num_graphs))


def test_batch_norm_gets_no_batch_of_one_and_every_generator_is_seeded():
    split = {"train": range(17), "validation": range(17, 25), "test": range(25, 40)}
    state = np.random.get_state()[1].copy()
    first, second = (
        lab.train(DATA, model=Noisy, splits=split, batch_size=16, **QUICK) for _ in range(2)
    )
    assert first.history().equals(second.history())
    assert (np.random.get_state()[1] == state).all()


@warns("the same features")
@may_warn("predicts one")
def test_a_dict_of_nodes_classes_is_not_taken_for_settings():
    graph = nx.relabel_nodes(nx.cycle_graph(30), lambda v: v + 100)
    run = lab.train(graph, {v: v % 2 for v in graph}, **QUICK)
    assert run.data.labels.tolist() == [0, 1] * 15


def test_an_own_node_network_takes_few_steps_however_large_the_graph():
    sizes = []
    for nodes in 3000, 30_000:
        data = lab.GraphDataset.from_edges([nodes], [[0, 1]], np.arange(nodes) % 2)
        sizes.append(lab.Config(preset="plus").resolve(data, model=nn.Linear).batch_size)
    assert sizes == [375, 3750]


def test_the_shortcut_to_the_centre_changes_nothing():
    plan = prepare(DATA, lab.Config(preset="full", steps=2), U2GNN)
    model, batch = plan.learner().model.eval(), plan.everything()
    torch.testing.assert_close(model(batch), model.whole()(batch))
    assert [x.attend(batch)[1].shape[-2] for x in (model, model.whole())] == [
        1,
        batch.sequences[0].shape[1],
    ]
