import sys
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.model_selection import cross_val_score
from torch import nn

import u2gnn_lab as lab
from tests import own_models as own
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from u2gnn_lab.training.trainer import threads

DATA = random_graphs(24, attributes=1)
QUICK = {"epochs": 3, "folds": 2, "hidden": 8, "learning_rate": 0.01, "progress": False}


class PyG(nn.Module):
    def __init__(self, features, outputs):
        from torch_geometric.nn import SAGEConv

        super().__init__()
        self.convolution, self.head = SAGEConv(-1, 16, "sum"), nn.Linear(16, outputs)

    def forward(self, batch):
        from torch_geometric.nn import global_max_pool

        x = self.convolution(batch.x, batch.edge_index).relu()
        return self.head(global_max_pool(x, batch.batch, batch.num_graphs))


class DGL(nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.convolution = sys.modules["dgl"].nn.GINConv(nn.Linear(features, 16))
        self.pool, self.head = sys.modules["dgl"].nn.MaxPooling(), nn.Linear(16, outputs)

    def forward(self, batch):
        graph = batch.to_dgl()
        return self.head(self.pool(graph, self.convolution(graph, batch.x).relu()))


@may_warn("holds no code")
@pytest.mark.parametrize("model", [PyG, DGL, "dgcnn", "gfn", "ugformer"])
def test_any_network_finds_a_motif_that_only_edges_show(model):
    data = lab.load_dataset("MOTIF-1HOP")
    if model is DGL:
        pytest.importorskip("dgl", reason="DGL stops at Python 3.12")
        data.subset([0]).to_dgl()
        import dgl.nn  # noqa: F401
    split = {"train": range(200), "valid": range(200, 240), "test": range(240, 300)}
    settings = {"epochs": 15, "batch_size": 16, "learning_rate": 0.005, "progress": False}
    run = lab.train(data, model=model, splits=split, **settings)
    assert run.score.mean > 85 > 65 > run.scores["label_histogram"].mean
    alone = np.concatenate([run.predict_proba(data.subset([g])) for g in (240, 241)])
    np.testing.assert_allclose(alone, run.predictions().iloc[240:242, -2:], atol=1e-4)
    assert run.node_embeddings().shape[0] == data.num_nodes
    assert run.graph_embeddings().shape[1] > 2
    assert bool(lab.load_run(run.path).model_problem) is not isinstance(model, str)


@warns("will look better on them")
@may_warn("have no effect")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"mode": "unsupervised", "batch_size": 64},
        {"mode": "unsupervised", "objective": "masked"},
    ],
    ids=["supervised", "table", "masked"],
)
@pytest.mark.parametrize("model", [own.Net, own.Mean])
def test_it_repeats_and_resumes_with_any_objective(model, settings, tmp_path):
    state = torch.get_rng_state()
    with threads(2):
        whole = lab.train(DATA, model=model, **QUICK, **settings)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(ZeroDivisionError):
        halt = lambda row: 1 / (row["epoch"] - 2)  # noqa: E731
        lab.train(DATA, model=model, path=tmp_path, callback=halt, **QUICK, **settings)
    with pytest.raises(lab.LabError, match=f"model={model.__name__}"):
        lab.load_run(tmp_path).resume()
    resumed = lab.load_run(tmp_path, model=model).resume(progress=False)
    assert resumed.history().equals(whole.history())
    np.testing.assert_array_equal(resumed.predict_proba(DATA), whole.predict_proba(DATA))
    np.testing.assert_allclose(whole.embed(DATA), whole.graph_embeddings("encoder"), atol=1e-5)


@warns("have no effect", "is not what this run trained")
def test_without_its_code_a_run_keeps_its_scores_and_maps():
    trained = lab.train(DATA, model=own.Net, **QUICK)
    with pytest.warns(lab.LabWarning, match="a run holds no code"):
        run = lab.load_run(trained.path)
    assert run.scores == trained.scores and run.score.label == "Net"
    for level in "graphs", "nodes":
        assert lab.figures.embedding_map(run, level=level, color="error").data
    with pytest.raises(lab.LabError, match=r"load_run\(path, model=Net\)"):
        run.predict(DATA)
    with pytest.raises(lab.LabError, match="weights do not fit"):
        lab.load_run(run.path, model=own.Mean).predict(DATA)


def test_a_run_cannot_name_code_to_be_run(tmp_path):
    (trap := tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    run = lab.train(DATA, **QUICK)
    named = dict.fromkeys(("model", "bundled_model"), f"{trap}:Net")
    run.folder.write_json("run.json", run.folder.read_json("run.json") | named)
    assert "holds no code" in lab.load_run(run.path).notices[-1]
    assert not (tmp_path / "ran").exists()


@warns("Training with autograd", "will look better on them")
@may_warn("predicts one")
def test_a_users_loss_is_the_one_that_trains():
    def same(outputs, batch):
        return nn.functional.cross_entropy(outputs, batch.y, label_smoothing=0.1)

    ours, theirs = (
        lab.train(DATA, loss=loss, **QUICK | {"preset": "paper"}) for loss in (None, same)
    )
    assert (ours.trainer, theirs.trainer) == ("fast", "autograd")
    np.testing.assert_allclose(theirs.history(), ours.history(), atol=1e-3)
    second = lab.train(DATA, loss=lambda outputs, _: -outputs.log_softmax(1)[:, 1].mean(), **QUICK)
    assert (second.predict(DATA) == 1).all()


def test_without_targets_a_loss_gets_the_nodes_encodings():
    def smooth(encodings, batch):
        assert batch.y is None
        return (encodings[batch.edge_index[0]] - encodings[batch.edge_index[1]]).square().sum()

    run = lab.train(DATA, mode="unsupervised", loss=smooth, **QUICK)
    assert run.sources == ["encoder"]
    assert run.history()["train_loss"].is_monotonic_decreasing


def test_the_estimators_take_a_model():
    graphs = DATA.to_networkx()
    net = lab.U2GNNClassifier(model=own.Net, epochs=1)
    assert len(cross_val_score(net, graphs, DATA.y, cv=2, error_score="raise")) == 2
    assert isinstance(net.fit(graphs).model_.network, own.Net)
    assert lab.U2GNNEmbedder(model=own.Net, epochs=1).fit_transform(graphs).shape == (24, 6)


class PerNode(nn.Linear):
    def forward(self, batch):
        return super().forward(batch.x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": own.Net(3, 2)}, "not an instance"),
        ({"model": PerNode}, "a row of 2 outputs for each graph"),
        ({"model": partial(own.Net, depth=3)}, r"built as Net\(features, outputs\)"),
        ({"model": "resnet"}, "Write FILE.py:NAME"),
        ({"model": "absent.py:Net"}, "no file absent.py"),
        ({"model": f"{own.__file__}:Other"}, "It has: .*Net"),
        ({"loss": lambda outputs, batch: outputs}, "one number"),
        ({"loss": "mse"}, "a function of"),
        ({"model": own.Net, "trainer": "fast"}, "Use trainer=auto"),
    ],
)
def test_mistakes_say_what_to_write(arguments, message):
    with pytest.raises(lab.LabError, match=message):
        lab.train(DATA, **arguments, **QUICK)


@may_warn("predicts one")
@pytest.mark.parametrize(
    ("name", "task"), [("gin", "auto"), ("gcn", "auto"), ("graphsage", "links"), ("gat", "links")]
)
def test_the_bundled_convolutions_train_on_nodes_and_links_and_open_again(name, task):
    run = lab.train("KARATE", model=name, task=task, folds=2, epochs=15, progress=False)
    assert run.score.mean > 60
    assert type(lab.load_run(run.path).model().network).kind == name
    with pytest.raises(lab.LabError, match=r"GFN predicts whole graphs.*gcn, graphsage, gat, gin"):
        lab.train("KARATE", model="gfn", task=task)
