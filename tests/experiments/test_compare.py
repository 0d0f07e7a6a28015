import json
import os
import pickle
import re
import sys
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec

import networkx as nx
import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.notices import may_warn
from tests.own_models import Net
from u2gnn_lab.experiments import methods, roster, runner
from u2gnn_lab.experiments.compare import Comparison, candidates, compare
from u2gnn_lab.experiments.trials import Trial
from u2gnn_lab.model.zoo import BASELINES

NETWORKS = "gcn", "graphsage", "gat", "gin"
RELEASED_MODELS = "majority histogram forest wl graphlet gcn graphsage gat gin untrained u2gnn"


def with_grid(monkeypatch, name, grid):
    monkeypatch.setitem(BASELINES, name, BASELINES[name]._replace(grid=grid))


needs_baselines = pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL is absent")


@needs_baselines
def test_a_folds_test_labels_change_nothing_that_any_model_chooses(
    molecules, scrambled, quick, monkeypatch
):
    with_grid(monkeypatch, "graphlet", {"size": [5, 4], "samples": [20, 20]})
    splits, changed = scrambled
    before, after = (compare(data, splits=splits, **quick) for data in (molecules, changed))
    assert list(before.scores) == RELEASED_MODELS.split()
    for name, entry in before.entries.items():
        assert entry.tried == (1 if name == "majority" else 2), name
        assert after.entries[name].chosen[0] == entry.chosen[0], name
        # The same predictions, against opposite answers.
        assert after.entries[name].folds[0] == pytest.approx(100 - entry.folds[0]), name
    # Those graphs train fold 1, where the change must show.
    assert any(e.chosen[1] != after.entries[n].chosen[1] for n, e in before.entries.items())


@may_warn("predicts one", "have no effect")
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_with_a_budget_of_one_the_scores_are_those_of_train(molecules, quick, mode):
    found = compare(molecules, models="majority,histogram,u2gnn", budget=1, mode=mode, **quick)
    del quick["workers"], quick["cache"]
    run = lab.train(molecules, mode=mode, **quick)
    assert found.scores["u2gnn"].folds == pytest.approx(run.score.folds)
    assert found.scores["histogram"].folds == run.scores["label_histogram"].folds
    assert found.scores["majority"].folds == run.scores["majority"].folds


@needs_baselines
def test_structural_models_find_a_motif_that_counting_cannot(quick):
    models = ["histogram", "wl", *NETWORKS]
    found = compare(
        "MOTIF-1HOP", models=models, budget=1, **quick | {"epochs": 8, "folds": 2, "preset": "full"}
    )
    assert found.scores["histogram"].mean < 60
    assert all(found.scores[name].mean > 80 for name in models[1:]), found


def test_the_table_pairs_each_model_with_the_reference(molecules, quick):
    found = compare(molecules, models=["Majority", "u2gnn", "histogram"], **quick | {"folds": 5})
    assert found.reference() == "u2gnn"
    table, scores = found.table("majority"), found.scores
    row = table.loc["histogram"]
    assert row["difference"] == pytest.approx(scores["histogram"].mean - scores["majority"].mean)
    assert row["low"] < row["difference"] < row["high"]
    assert table.loc["majority", "verdict"] == "reference"
    assert Comparison.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found
    with pytest.raises(lab.LabError, match="reference must be one of"):
        found.table("gin")


def test_a_failed_model_has_its_row_and_is_tried_again(molecules, quick, monkeypatch):
    models = "gcn,histogram,wl,majority"
    monkeypatch.setitem(methods.METHODS, "u2gnn", lambda *_: torch.empty(2**56))
    with monkeypatch.context() as patch:
        patch.setitem(methods.METHODS, "histogram", lambda *_: 1 / 0)
        patch.setitem(methods.METHODS, "wl", lambda *_: np.empty(2**56))
        found = compare(molecules, models=models, **quick)
    table = found.table()
    assert table["verdict"].tolist() == ["failed"] * 3 + ["reference"]
    assert table.loc[["gcn", "wl"], "error"].tolist() == ["Out of memory."] * 2
    assert "ZeroDivisionError" in table.loc["histogram", "error"]
    assert "Failed: GCN, Label histogram, WL kernel." in found.summary()
    assert "histogram" in compare(molecules, models="histogram", **quick).scores


def test_without_grakel_only_the_graphlet_kernel_is_off(molecules, quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "grakel", None)
    found = compare(molecules, models="wl,graphlet,majority", **quick)
    assert list(found.scores) == ["wl", "majority"]
    assert "This needs GraKeL" in found.entries["graphlet"].error


class Fatal(int):
    """A setting that ends the worker that receives it, as the system does when memory runs out."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_killed_process_costs_only_its_own_model(molecules, quick, monkeypatch):
    with_grid(monkeypatch, "wl", {"iterations": [Fatal()]})
    found = compare(molecules, models="wl,majority", **quick | {"workers": 1})
    assert list(found.scores) == ["majority"]
    assert "killed" in found.entries["wl"].error


def test_a_set_field_is_not_tuned(molecules):
    plan = candidates(roster.Row(), lab.Config(steps=5), 4, molecules)
    assert len({trial.config for _, trial in plan}) == 4
    assert {trial.config.steps for _, trial in plan} == {5}


def test_every_model_can_spend_the_largest_budget(molecules):
    for model in roster.suitable(molecules)[1:]:
        plan = candidates(roster.Row(model), lab.Config(), roster.MAX_BUDGET, molecules)
        assert len(plan) == roster.MAX_BUDGET, model


def test_every_network_reads_the_bonds_or_its_row_says_that_it_does_not(quick):
    """The two classes are the same paths, and differ only in the label of one edge."""
    graphs = [nx.path_graph(3 + number // 2 % 4) for number in range(48)]
    for number, graph in enumerate(graphs):
        nx.set_edge_attributes(graph, "single", "label")
        graph.edges[0, 1]["label"] = "double" if number % 2 else "single"
    data = lab.load_dataset(graphs).with_labels([0, 1] * 24)
    quick |= {"preset": "full", "epochs": 12, "batch_size": 8, "ensemble": 1, "budget": 1}
    splits = [(range(32), range(32, 40), range(40, 48))]
    table = compare(data, models=[*NETWORKS, "ppgn", "gfn"], splits=splits, **quick).table()
    assert table["mean"].tolist() == [100] * 5 + [50]
    assert table["inputs"].str.endswith("node and 2 edge features").tolist() == [True] * 5 + [False]
    assert table.loc["gfn", "inputs"].endswith("node features only")
    assert set(table["verdict"]) == {"reference", "unclear", "no verdict"}


def test_a_row_says_how_its_training_differs_and_unequal_budgets_are_named(molecules, quick):
    rows = {
        "wl": "wl",
        "short": ("gcn", lab.Config(epochs=1)),
        "searched": ("pscn", {"field": [2, 3]}),
    }
    result = compare(molecules, models=rows, budget=1, **quick)
    assert result.table()["inputs"].tolist() == [
        "node labels and edges",
        "7 node features; epochs=1",
        "7 node features",
    ]
    assert {chosen["field"] for chosen in result.entries["searched"].chosen} <= {2, 3}
    for text in repr(result), result.to_csv(), result.to_latex():
        assert "2 for searched; 1 for wl, short" in " ".join(text.split())


def test_a_saved_comparison_reruns_to_the_same_table_in_a_fresh_home(
    molecules, quick, tmp_path, monkeypatch
):
    del quick["cache"]
    rows = {"gin": "gin", "wl": ("wl", {"iterations": [1]}), "mine": (Net, lab.Config(epochs=2))}
    groups = np.arange(len(molecules)) // 3
    first = compare(molecules, models=rows, budget=1, seed=7, repeats=2, groups=groups, **quick)
    first = first.against("wl")
    first.save(tmp_path / "saved.json")
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "fresh"))
    saved = lab.load_result(tmp_path / "saved.json")
    assert saved == first and saved.provenance["seeds"] == [7, 8]
    assert saved.provenance["versions"]["torch"] == version("torch")
    again = saved.rerun(molecules, models={"mine": Net}, workers=0, progress=False, device="cpu")
    assert again.table().drop(columns="seconds").equals(first.table().drop(columns="seconds"))

    latex = first.to_latex()
    assert "over 3 folds, each the mean of 2 seeds" in latex
    assert all(line.count(r"\pm") <= 1 for line in latex.splitlines())
    with pytest.raises(lab.LabError, match="that of the row 'mine'"):
        saved.rerun(molecules)
    with pytest.raises(lab.LabError, match="differs in y"):
        saved.rerun(replace(molecules, y=1 - molecules.y))
    saved.provenance["arguments"]["models"]["gin"]["model"] = f"{__file__}:Net"
    with pytest.raises(lab.LabError, match="that of the row 'gin'"):
        saved.rerun(molecules, models={"mine": Net})
    (tmp_path / "other.json").write_text('{"epochs": 3}')
    with pytest.raises(lab.LabError, match="is no saved comparison"):
        lab.load_result(tmp_path / "other.json")


def test_each_worker_has_one_card_and_the_pool_keeps_to_the_thread_limit(monkeypatch):
    on_gpu, on_cpu = (Trial("u2gnn", lab.Config(device=device)) for device in ("auto", "cpu"))
    monkeypatch.setattr(runner, "gpus_for", lambda device: [] if device == "cpu" else [0, 2])
    monkeypatch.setattr(runner, "cpu_count", lambda: 64)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert runner.worker_cards([on_gpu], None) == [0, 2]
    assert runner.worker_cards([on_gpu, on_cpu], None) == [0, 2, 0]
    assert runner.worker_cards([on_cpu], None) == [None] * 3
    monkeypatch.setattr(runner, "perform", lambda data, splits, trial: trial.config.device)
    assert [runner._perform(None, None, pickle.dumps(x), 2) for x in (on_gpu, on_cpu)] == [
        "cuda:2",
        "cpu",
    ]


def test_a_leaky_sampler_gets_the_warning_that_train_gives(quick):
    data = lab.load_dataset("NOISE").subset(np.arange(0, 400, 10))
    leaky = {"mode": "unsupervised", "negatives": "log-uniform", "epochs": 1, "batch_size": 512}
    with pytest.warns(lab.LabWarning, match="will be inflated"):
        result = compare(data, models="u2gnn", budget=1, **quick | leaky)
    drawn = re.sub("(<.*?>)+", " ", result.figure().layout.title.text)
    assert all("will be inflated" in text for text in (result.to_csv(), result.to_latex(), drawn))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "gin,resnet"}, "no model called 'resnet'"),
        (
            {"models": [("gin", lab.Config(steps=3))]},
            "With GIN and these settings, steps would have no effect",
        ),
        ({"models": [("wl", lab.Config(hops=3))]}, "With WL kernel, hops would have no effect"),
        ({"models": [("gin", "gcn")]}, "A row has two of model"),
        ({"models": [("gin", {"seed": [0, 1]})]}, "Seeds are never chosen among"),
        ({"models": "katz"}, "Katz does not suit the graphs"),
        ({"models": []}, "No model is chosen"),
        ({"budget": 7}, "budget must be a whole number from 1 to 6"),
        ({"workers": -1}, "workers must be"),
        ({"splits": "errica"}, "MUTAG is none of them"),
        ({"stepz": 2}, "Did you mean steps"),
    ],
)
def test_bad_arguments_are_refused(molecules, quick, arguments, message):
    with pytest.raises(lab.LabError, match=message):
        compare(molecules, **quick | arguments)


def test_erricas_splits_by_name_or_by_file(benchmarks, quick):
    file = benchmarks / "errica-splits/CHEMICAL/PROTEINS_full_splits.json.gz"
    named, given = (
        compare("PROTEINS", models="histogram", budget=1, splits=splits, **quick)
        for splits in ("errica", file)
    )
    assert named.entries == given.entries
    assert named.splits == "Errica's 10 splits, 4 test graphs with a copy in training"
    assert 70 < named.scores["histogram"].mean < 77
