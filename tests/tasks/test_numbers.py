"""Regression, and several targets with gaps, through every part."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import u2gnn_lab as lab
from tests.notices import warns
from tests.samples import random_graphs
from u2gnn_lab import LabError, explain, export, figures
from u2gnn_lab.app.cli import main

GRAPHS = random_graphs(90, labels=3)
COUNTS = np.bincount(GRAPHS.graph_of_node, GRAPHS.node_labels == 0)
MASS = 5000.5 + 100 * COUNTS  # far from 0 and 1, so that a lost scaler shows
QUICK = {"preset": "full", "hops": 1, "width": 16, "walks": 0, "folds": 3, "batch_size": 8}


@pytest.fixture(scope="module")
def run():
    return lab.train(GRAPHS, MASS, epochs=40, learning_rate=0.01, progress=False, **QUICK)


@pytest.fixture(scope="module", params=["numbers", "classes"])
def several(request):
    table = pd.DataFrame({"a": COUNTS + 0.5, "b $": GRAPHS.sizes * 10.5})
    if request.param == "classes":
        table = (table > table.median()).astype(float)
    table.iloc[::4, 0] = table.iloc[::6, 1] = np.nan
    return lab.train(GRAPHS.with_labels(table), epochs=3, progress=False, **QUICK)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ],
)
def test_metrics_are_scikit_learns_and_skip_gaps(name, theirs):
    y, guess = np.random.default_rng(0).normal(size=(2, 30, 2))
    y[:7, 1] = np.nan
    expected = (theirs(y[:, 0], guess[:, 0]) + theirs(y[7:, 1], guess[7:, 1])) / 2
    assert lab.parts.measure(name, y, guess) == pytest.approx(expected)


@warns("will look better on them")
def test_results_are_in_the_users_units(run):
    table = run.predictions()
    by_fold = table.groupby("fold").apply(
        lambda rows: metrics.root_mean_squared_error(rows["label"], rows["predicted"])
    )
    assert run.score.metric == "rmse"
    np.testing.assert_allclose(run.score.folds, by_fold, rtol=1e-6)
    assert run.score.mean < MASS.std() / 3
    assert run.scores["mean"].mean == pytest.approx(MASS.std(), rel=0.1)
    assert run.scores["optimistic_per_fold"].mean <= run.score.mean
    assert np.abs(run.predict(GRAPHS) - MASS).mean() < MASS.std() / 3
    with pytest.raises(LabError, match="no probabilities"):
        run.predict_proba(GRAPHS)


@warns("will look better on them")
def test_contributions_add_up_to_the_prediction(run):
    view = explain.inspect(run, 5, "final")
    total = view.contributions().sum() + view.bias
    assert total.item() == pytest.approx(run.predict(GRAPHS.subset([5]))[0], rel=1e-5)


def test_the_figures_show_the_predictions(run):
    table = run.predictions()
    np.testing.assert_allclose(figures.parity(run).data[1].y, table["predicted"])
    np.testing.assert_allclose(figures.residuals(run).data[1].y, table["predicted"] - MASS)
    dots = figures.embedding_map(run, color="error").data[0]
    np.testing.assert_allclose(dots.marker.color, table["error"].abs())
    with pytest.raises(LabError, match="parity"):
        figures.confusion(run)


@warns("will look better on them")
def test_gaps_are_neither_taught_nor_scored(several):
    table, data = several.predictions(), several.data
    assert (table["fold"] < 0).tolist() == [n % 12 == 0 for n in range(90)]
    rows, scores = table[table["fold"] == 0], []
    for name in data.target_names:
        known = rows[rows[f"{name}: label"].notna()]
        truth, guess = (known[f"{name}: {part}"].astype(float) for part in ("label", "predicted"))
        scores.append(
            100 * metrics.accuracy_score(truth, guess)
            if data.classes
            else metrics.root_mean_squared_error(truth, guess)
        )
    assert [one.folds[0] for one in several.target_scores.values()] == pytest.approx(scores)
    assert several.predict(GRAPHS).shape == (90, 2)
    assert len(export.unlabelled(several)) == 8


def test_every_view_takes_one_of_several_targets(several):
    for name in several.task.target.figures:
        first, second = (getattr(figures, name)(several, target=one) for one in (0, "b $"))
        assert first.to_json() != second.to_json()
    view = explain.inspect(several, 3)
    assert figures.what_if(view, view.edit(remove_nodes=[1]), target=1).data
    assert figures.contributions(view, target=view.logits.index[-1]).data
    assert figures.embedding_map(several, color="prediction", target=1).data


def test_compare_sweep_and_audit_know_that_less_is_better(tmp_path):
    data, how = GRAPHS.with_labels(MASS), {"workers": 0, "cache": tmp_path, "progress": False}
    models = "majority,histogram,wl,topological,gin,untrained,u2gnn"
    found = lab.compare(data, models=models, budget=1, epochs=2, **QUICK, **how)
    assert not any(entry.error for entry in found.entries.values())
    assert found.table("majority").loc["histogram", "verdict"] == "better"
    assert found.scores["majority"].label == "Mean value"
    swept = lab.sweep(data, grid={"learning_rate": [1e-7, 0.01]}, epochs=6, **QUICK, **how)
    assert swept.best_config.learning_rate == 0.01
    audit = lab.audit(data, epochs=2, progress=False, **QUICK)
    assert not audit.order_leak
    assert "%" not in audit.title
    assert "is at least as good as the model" in audit.summary()
    for report in found, swept, audit:
        assert report.figure().data


@warns("will look better on them")
def test_a_probe_scores_unsupervised_embeddings():
    run = lab.train(GRAPHS, MASS, mode="unsupervised", epochs=1, progress=False, **QUICK)
    assert run.score.mean < run.scores["mean"].mean / 2
    assert np.abs(run.predict(GRAPHS) - MASS).mean() < MASS.std() / 2


def test_the_regressor_fits_scikit_learn():
    model = lab.U2GNNRegressor(
        preset="full", hops=1, walks=0, epochs=25, learning_rate=0.01, batch_size=8
    )
    assert cross_val_score(model, GRAPHS.to_networkx(), 10 * COUNTS, cv=2).mean() > 0.7


def test_task_overrides_the_guess_and_json_keeps_its_keys(capsys, tmp_path):
    flags = ["--epochs", "1", "--folds", "2", "--json", "--latex", str(tmp_path / "a.tex")]
    assert main(["train", "MUTAG", "--task", "regression", "--hidden", "8", *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["metric"] == "rmse"
    assert printed["scores"]["mean"]["mean"] == pytest.approx(0.944, abs=0.01)  # 125 to 63, as ±1
    assert "Mean value" in (tmp_path / "a.tex").read_text()
