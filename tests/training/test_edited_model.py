"""What the model says is what trains, predicts and is drawn."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests import own_models as own
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from u2gnn_lab.model import u2gnn

DATA = random_graphs(24)
QUICK = {
    "preset": "paper",
    "epochs": 2,
    "folds": 2,
    "hidden": 8,
    "learning_rate": 0.01,
    "progress": False,
}
EDITS = {
    "attention": (own.Fixed, (u2gnn.Attention, "forward", own.own_token_twice)),
    "activation": (own.Tanh, (u2gnn.Transition, "forward", own.tanh_transition)),
    "pooling": (own.Mean, (u2gnn, "sum_pool", own.mean_pool)),
}


def everything(run):
    return {
        "loss": run.history()["train_loss"].to_numpy(),
        "probabilities": run.predict_proba(DATA),
        "attention": run.attention(3)["weight"].to_numpy(),
        "drawn": np.nan_to_num(lab.figures.attention_weights(run, 3, 1, step=2).data[0].x),
    }


@pytest.fixture(scope="module")
def stock():
    run = lab.train(DATA, **QUICK)
    assert run.trainer == "fast"
    with pytest.warns(lab.LabWarning, match="will look better on them"):
        return run, everything(run)


@warns("will look better on them")
@may_warn("is guessing")
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_in_place_and_a_subclass_change_everything_alike(name, stock, monkeypatch):
    subclass, edit = EDITS[name]
    with pytest.warns(lab.LabWarning, match=f"autograd.*{subclass.__name__}"):
        by_subclass = everything(lab.train(DATA, model=subclass, **QUICK))
    monkeypatch.setattr(*edit)
    with pytest.warns(lab.LabWarning, match="autograd.*has been changed"):
        run = lab.train(DATA, **QUICK)
    assert run.trainer == "autograd"
    assert any("autograd" in notice for notice in lab.load_run(run.path).notices)
    for what, values in everything(run).items():
        np.testing.assert_allclose(values, by_subclass[what], atol=1e-5, err_msg=what)
        assert np.abs(values - stock[1][what]).max() > 1e-4, what


@warns("Training with autograd")
def test_the_drawn_weights_are_the_edited_formulas():
    run = lab.train(DATA, model=own.Fixed, **QUICK)
    table = run.attention(3)
    expected = (table["draws"] + (table["node"] == table["neighbor"])) / 6
    np.testing.assert_allclose(table["weight"], expected, atol=1e-6)


@may_warn("Training with autograd", "have no effect")
@pytest.mark.parametrize(
    ("model", "lacks"),
    [
        (own.Fixed, {"arithmetic": "not softmax"}),
        (own.Tanh, {}),
        (own.Mean, {"contributions": "pools"}),
        (
            own.Net,
            dict.fromkeys(["attention", "arithmetic"], "not a U2GNN") | {"contributions": "sum"},
        ),
    ],
)
def test_a_view_appears_only_where_its_identity_holds(model, lacks):
    view = lab.explain.inspect(lab.train(DATA, model=model, **QUICK), 0)
    for name in "attention", "arithmetic", "contributions":
        reason = view.unavailable(name)
        assert lacks[name] in reason if name in lacks else not reason


def test_a_raise_in_the_model_stops_training(monkeypatch):
    monkeypatch.setattr(u2gnn.Attention, "forward", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        lab.train(DATA, **QUICK)


def only_when_training(self, x):
    return self.reduce(torch.nn.functional.dropout(self.expand(x).relu(), 0.1, self.training))


def same_values_other_gradient(self, x):
    return self.reduce(self.expand(x.detach()).relu())


@pytest.mark.parametrize(
    ("edit", "settings"),
    [
        ((u2gnn.Attention, "forward", own.clamped), {}),
        ((u2gnn.Transition, "forward", only_when_training), {}),
        ((u2gnn.Transition, "forward", same_values_other_gradient), {}),
        ((torch, "relu", torch.tanh), {}),
        ((torch.optim, "AdamW", torch.optim.SGD), {}),
        ((u2gnn, "coordinate_embedding", lambda i, t, d: i[:, None] * 0.1), {"coordinates": True}),
        (
            (u2gnn, "sampled_softmax_loss", lambda h, o, *_: (h - o).square()),
            {"mode": "unsupervised"},
        ),
    ],
)
def test_subtle_edits_are_noticed(edit, settings, monkeypatch):
    monkeypatch.setattr(*edit)
    with pytest.raises(lab.LabError, match="trainer is fast, but the model or its training"):
        lab.train(DATA, trainer="fast", **QUICK, **settings)


class Top30(u2gnn.U2GNN):
    """On graphs of up to 30 nodes, and so on any small sample, it is stock U2GNN."""

    def pool(self, encodings, graph, graphs):
        parts = (encodings[graph == g] for g in range(graphs))
        return torch.stack([x[x.sum(1).argsort(descending=True)[:30]].sum(0) for x in parts])


@warns("will look better on them")
def test_a_subclass_that_differs_only_on_large_graphs_is_what_trains_and_predicts():
    data = lab.GraphDataset.from_networkx(
        [nx.gnm_random_graph(50 + 5 * n, 120, seed=n) for n in range(14)], [0, 1] * 7
    )
    with pytest.warns(lab.LabWarning, match="not Top30"):
        run = lab.train(data, model=Top30, **QUICK)
    assert not np.allclose(run.history(), lab.train(data, **QUICK).history(), rtol=0.01)
    alone, listed = (run.predict_proba(data.subset(graphs)) for graphs in ([0], [0] * 300))
    np.testing.assert_allclose(alone[0], listed[0], atol=1e-5)


def test_a_subclass_that_computes_the_same_gives_the_same_on_the_plain_path(stock):
    class Same(u2gnn.U2GNN):
        attention_class = type("Copy", (u2gnn.Attention,), {})

    with pytest.warns(lab.LabWarning, match="not Same"):
        run = lab.train(DATA, model=Same, **QUICK)
    np.testing.assert_allclose(run.history(), stock[0].history(), atol=1e-3)


def test_a_run_says_when_the_code_is_no_longer_its_own(stock, monkeypatch):
    monkeypatch.setattr(*EDITS["activation"][1])
    run = lab.load_run(stock[0].path)
    assert "no longer gives the outputs" in run.notices[-1]
    with pytest.raises(lab.LabError, match="not what this run trained"):
        run.predict(DATA)
    assert run.score == stock[0].score
    assert len(lab.explain.project(run, level="nodes").xy) == DATA.num_nodes


def test_a_stopped_run_is_not_resumed_by_another_model(monkeypatch, tmp_path):
    with pytest.raises(ZeroDivisionError):
        lab.train(DATA, path=tmp_path, callback=lambda row: 1 / 0, **QUICK)
    with monkeypatch.context() as patch, pytest.raises(lab.LabError, match="has changed since"):
        patch.setattr(*EDITS["pooling"][1])
        lab.load_run(tmp_path).resume(progress=False)
    assert lab.load_run(tmp_path).resume(progress=False).state == "finished"


SCRIPT = """
import json, u2gnn_lab as lab
data = lab.load_dataset("MOTIF-1HOP").subset(range(30))
quick = dict(preset="paper", epochs=2, folds=2, hidden=8, learning_rate=0.01)
run = lab.train(data, **quick)
found = lab.sweep(data, grid={"steps": [2]}, workers=0, **quick)
print(json.dumps([run.trainer, run.history().train_loss[2], found.records[0].readings[0].loss]))
"""
FILE_EDITS = [
    ("model/u2gnn.py", "torch.softmax(matmul(q", "torch.softmax(-9 * matmul(q"),
    ("training/loop.py", "torch.optim.AdamW", "torch.optim.SGD"),
    ("tasks/classes.py", "return cross_entropy(", "return -cross_entropy("),
]


def test_editing_the_files_themselves_and_living_without_the_engine(tmp_path):
    root = Path(lab.__file__).parents[1]
    for folder in "u2gnn_lab", "data":
        shutil.copytree(root / folder, tmp_path / folder)

    def train():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "U2GNN_LAB_HOME": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    before = train()
    for name, old, new in FILE_EDITS:
        text = (file := tmp_path / "u2gnn_lab" / name).read_text("utf-8")
        file.write_text(text.replace(old, new), "utf-8")
        edited = train()
        assert (before[0], edited[0]) == ("fast", "autograd")
        assert np.abs(np.subtract(before[1:], edited[1:])).min() > 1e-4, name
        file.write_text(text + "\n", "utf-8")
    shutil.rmtree(tmp_path / "u2gnn_lab/engine")
    assert train() == ["autograd", *(pytest.approx(x, rel=1e-3) for x in before[1:])]
