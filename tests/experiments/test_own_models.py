import json
from collections import Counter

import numpy as np
import pytest
import torch
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import u2gnn_lab as lab
from tests import own_models as own
from tests.notices import may_warn, warns
from u2gnn_lab.app.cli import main
from u2gnn_lab.experiments.roster import is_loss
from u2gnn_lab.model import u2gnn


def count_atoms(graphs):
    assert not any("label" in graph.graph for graph in graphs)
    return [Counter(label for _, label in graph.nodes(data="label")) for graph in graphs]


@warns("Training with autograd", "have no effect")
@may_warn("predicts one")
def test_each_row_scores_what_it_scores_alone(molecules, quick):
    svm = make_pipeline(FunctionTransformer(count_atoms), DictVectorizer(sparse=False), SVC())
    models = {"counts": "histogram", "mine": own.Mean, "net": own.Net, "svm": svm}
    models |= {"gin": "gin", "deep": (own.Mean, lab.Config(hops=2))}
    found = lab.compare(molecules, models=models, budget=1, hidden=8, **quick)
    settings = {k: v for k, v in quick.items() if k not in ("workers", "cache")}
    run = lab.train(molecules, model=own.Mean, hops=2, hidden=8, **settings)
    assert found.scores["deep"].folds == run.score.folds
    for name in "mine", "net", "gin":
        run = lab.train(molecules, model=models[name], hidden=8, **settings)
        assert found.scores[name].folds == run.score.folds
    graphs = molecules.to_networkx()
    for graph in graphs:
        del graph.graph["label"]
    pairs = [(fold.known, fold.test) for fold in run.splits.folds]
    expected = 100 * cross_val_score(svm, graphs, molecules.labels, cv=pairs)
    assert found.scores["svm"].folds == pytest.approx(expected)
    assert found.reference() == "mine"
    assert len(list(quick["cache"].iterdir())) == 2  # the histogram's trial, and GIN's


def test_a_namesake_stands_beside_the_baseline(molecules, quick):
    def histogram(features, outputs):
        return own.Net(features, outputs)

    models = ["histogram", "majority", type("Majority", (own.Net,), {})]
    found = lab.compare(molecules, models=models, model=histogram, budget=1, **quick)
    assert {name: score.kind for name, score in found.scores.items()} == {
        "histogram": "baseline",
        "majority": "baseline",
        "Majority (yours)": "model",
        "histogram (yours)": "model",
    }


def spread_out(z, graphs):
    return -z.var(0).mean()


def test_a_loss_is_told_from_a_network_whatever_its_parameters_are_called():
    class Penalty(torch.nn.Module):
        def forward(self, z, graphs):
            return z.mean()

    class TwoInputs(own.Net):
        def forward(self, x, batch):
            return x

    assert all(map(is_loss, [spread_out, lambda a, b, k=2: a * k, Penalty, Penalty()]))
    networks = [own.Net, own.Mean, TwoInputs, lambda size, batch: own.Net(size, batch)]
    assert not any(map(is_loss, networks))


@warns("Training with autograd")
@may_warn("have no effect")
def test_a_row_may_be_settings_an_objective_or_a_loss(molecules, quick):
    quick |= {"preset": "plus", "mode": "unsupervised", "hops": 1, "batch_size": 256}
    rows = {"deep": lab.Config(hops=2, epochs=2), "t": "table", "own": spread_out, "u": "untrained"}
    found = lab.compare(molecules, models=rows, budget=1, **quick)
    assert list(found.scores) == list(rows)
    settings = {k: v for k, v in quick.items() if k not in ("workers", "cache")}
    alone = {"deep": {"hops": 2, "epochs": 2}, "t": {"objective": "table"}}
    for name, changes in (alone | {"own": {"loss": spread_out}}).items():
        run = lab.train(molecules, name=name, **settings | changes)
        assert found.scores[name].folds == pytest.approx(run.score.folds), name

    beside = lab.compare(molecules, models="table,untrained", loss=spread_out, budget=1, **quick)
    assert [s.folds for s in beside.scores.values()] == [found.scores[n].folds for n in "tu"]
    with pytest.raises(lab.LabError, match="Every row has the same folds"):
        lab.compare(molecules, models={"more": lab.Config(folds=5)}, **quick)


def losses(molecules, quick, **more):
    found = lab.sweep(molecules, grid={"hidden": [8]}, **quick | more)
    assert not found.records[0].error
    return found.records[0].column("loss")


@warns("Training with autograd")
def test_a_class_from_a_notebook_cell_is_never_answered_from_the_cache(molecules, quick):
    def cell(factor):
        source = f"class Mine(U2GNN):\n def pool(s, *a): return U2GNN.pool(s, *a) * {factor}"
        exec(source, names := {"__name__": "__main__", "U2GNN": u2gnn.U2GNN})
        return names["Mine"]

    first = losses(molecules, quick, model=cell(0.5), workers=None)
    assert losses(molecules, quick, model=cell(0.1), workers=None) != first
    assert losses(molecules, quick, model=cell(0.5), workers=1) == first


@warns("Training with autograd")
def test_nor_is_a_model_edited_in_memory(molecules, quick, monkeypatch):
    stock, saved = losses(molecules, quick), set(quick["cache"].iterdir())
    monkeypatch.setattr(u2gnn.Transition, "forward", own.tanh_transition)
    edited = losses(molecules, quick, workers=2)
    monkeypatch.undo()
    assert stock != edited == losses(molecules, quick, model=own.Tanh)
    assert set(quick["cache"].iterdir()) == saved


@warns("holds no code")
def test_an_audit_retrains_the_runs_own_model(molecules):
    run = lab.train(molecules, model=own.Net, folds=3, epochs=2, progress=False)
    assert lab.audit(run, progress=False).score == run.score
    with pytest.raises(lab.LabError, match="holds no code"):
        lab.audit(lab.load_run(run.path), progress=False)
    assert lab.audit(molecules, model=own.Net, folds=3, epochs=2, progress=False).score == run.score


def test_seeds_are_averaged_and_never_chosen(molecules, quick):
    grid = {"hidden": [4, 8]}
    repeated = lab.sweep(molecules, grid=grid, repeats=2, **quick)
    listed = lab.sweep(molecules, grid=grid | {"seed": [0, 1]}, **quick)
    assert listed.score.folds == pytest.approx(repeated.score.folds)
    assert listed.score.repeats == repeated.score.repeats
    assert listed.best_config.seed is None and not any("seed" in one for one in listed.chosen)
    by_seed = listed.table().groupby("hidden")["test"].mean()
    np.testing.assert_allclose(repeated.table()["test"], by_seed)


@may_warn("holds no code", "will look better on them")
def test_the_commands_take_a_file(tmp_path, capsys):
    def run(*words):
        status = main([*map(str, words), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    net, quick = f"{own.__file__}:Net", ["MOTIF-1HOP", "--folds", 2, "--epochs", 1]
    trained = run("train", *quick, "--model", net)
    assert trained["trainer"] == "autograd"
    assert "--model FILE.py:Net" in run("predict", trained["run"], "MOTIF-1HOP")
    assert len(run("predict", trained["run"], "MOTIF-1HOP", "--model", net)["predictions"]) == 300
    compared = run("compare", *quick, "--models", f"majority,{net}", "--budget", 1, "--workers", 0)
    assert compared["entries"]["Net"]["folds"] == trained["folds"]
    assert (
        run("sweep", *quick, "--model", net, "--vary", "batch_size=16")["folds"] == trained["folds"]
    )
