"""Bonds, exact neighbourhoods, and new molecules in each of their forms."""

import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from sklearn import metrics

import u2gnn_lab as lab
from tests.notices import warns
from u2gnn_lab import LabError, explain, figures
from u2gnn_lab._util.display import latex_table
from u2gnn_lab.evaluation import baselines

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCNCC1", "c1ccoc1", "C1CCOC1"]
SIDES = ["", "C", "CC", "O", "N", "Cl", "OC", "NC", "CCC", "F"]
TABLE = pd.DataFrame(
    [(side + core, "aromatic" if "c" in core else "saturated") for core in CORES for side in SIDES],
    columns=["smiles", "class"],
)
QUICK = {"preset": "full", "hops": 2, "epochs": 8, "batch_size": 8, "progress": False}


@pytest.fixture(scope="module")
def run():
    return lab.train(lab.load_dataset(TABLE, columns={"group": None}), folds=3, **QUICK)


@warns("will look better on them")
def test_only_full_tells_benzene_from_cyclohexane(run):
    assert run.predict(CORES[:2]).tolist() == ["aromatic", "saturated"]
    assert run.scores["forest"].mean > 90
    plus = lab.train(run.data, preset="plus", epochs=1, folds=2, progress=False)
    np.testing.assert_allclose(*plus.embed(CORES[:2]), atol=1e-5)


def test_a_task_that_only_edge_weights_decide_is_solved():
    rng, graphs = np.random.default_rng(0), [nx.complete_graph(12) for _ in range(60)]
    for number, graph in enumerate(graphs):
        for _, _, edge in graph.edges(data=True):
            edge["weight"] = rng.normal(1 + 0.3 * (number % 2), 0.3)
    run = lab.train(graphs, np.arange(60) % 2, folds=3, **QUICK)
    assert run.score.mean > 90
    lines = [t.line.width for t in figures.graph(run.data, 0).data if t.mode == "lines"]
    assert max(lines) > 4 * min(lines)


def test_a_small_neighbourhood_is_read_exactly_once(run):
    view = explain.inspect(run, "CC(=O)N")
    assert sorted(view.sequence(1)) == [0, 1, 2, 3]
    weights = view.weights(1)
    assert weights["draws"].tolist() == [1] * 4
    assert weights["uniform"].tolist() == [0.25] * 4
    np.testing.assert_allclose(weights["low"], weights["high"], atol=1e-6)
    assert set(run.attention(0)["draws"]) == {1}
    assert explain.entropy(run)["untrained"].min() > 0.8


def test_arithmetic_shows_what_each_bond_adds(run):
    view = explain.inspect(run, "CC(=O)N")
    table = view.arithmetic(1).table().set_index("label")
    assert table.loc["O", "edge"] == "double, conjugated"
    assert table["edge_share"].iloc[0] == pytest.approx(0, abs=1e-6)
    for layer in view.model.network.edge_embeddings:
        layer.weight.data.zero_()
    expected = table["score"].to_numpy() - view.arithmetic(1).scores
    np.testing.assert_allclose(table["edge_share"], expected, atol=1e-5)
    assert np.abs(expected).max() > 1e-3
    assert explain.inspect(run, "CC(=O)N").model.network.edge_embeddings[0].weight.any()


def test_a_double_bond_is_drawn_with_two_strokes(run):
    def strokes(smiles):
        traces = figures.graph(run.read_new(smiles)).data
        return sum(len(trace.x) // 3 for trace in traces if trace.mode == "lines")

    assert [strokes(smiles) for smiles in ("CC", "C=C", "C#C")] == [1, 2, 3]


@pytest.mark.parametrize("smiles", ["c1ccccc1", "Cc1ccc(O)cc1", "Clc1ccsc1"])
def test_the_dots_of_aromatic_bonds_lie_inside_their_ring(run, smiles):
    traces = [t for t in figures.graph(run.read_new(smiles)).data if t.mode == "lines"]
    points = {t.line.dash: np.column_stack([t.x, t.y])[~np.isnan(t.x)] for t in traces}
    solid, dotted = points.pop("solid"), points.popitem()[1]
    middles = [ends.reshape(-1, 2, 2).mean(1) - dotted.mean(0) for ends in (dotted, solid)]
    assert np.hypot(*middles[0].T).max() < np.hypot(*middles[1].T).min()


def test_new_molecules_come_in_any_form(run):
    new = ["CCc1ccccn1", "OC1CCCC1"]
    forms = new, [Chem.MolFromSmiles(one) for one in new], pd.DataFrame({"SMILES": new})
    for form in forms:
        np.testing.assert_allclose(run.embed(form), run.embed(new), atol=1e-4)
        assert len(explain.nearest(run, form, 3)) == 6
    assert explain.inspect(run, forms[1][0]).probabilities.idxmax() == "aromatic"
    closest = explain.nearest(run, "c1ccccc1C", 1).iloc[0]
    assert (closest["smiles"], round(closest["distance"], 2)) == ("Cc1ccccc1", 0)
    with pytest.raises(LabError, match="one graph"):
        explain.inspect(run, new)


def test_the_curves_of_two_classes(run):
    table = run.predictions()
    truth, chance = table["label"] == "saturated", table["p(saturated)"]
    curve = figures.roc(run).data[1]
    assert metrics.auc(curve.x, curve.y) == pytest.approx(metrics.roc_auc_score(truth, chance))
    assert figures.precision_recall(run).data[0].y[0] == 0.5
    bins = figures.calibration(run).data[1]
    assert np.average(bins.x, weights=bins.customdata) == pytest.approx(chance.mean())


@warns("the obvious target")
def test_the_topological_profile_is_networkxs():
    graph = nx.karate_club_graph()
    profile = baselines.topological_profiles(lab.GraphDataset.from_networkx(graph)).reshape(8, -1)
    around = [[graph.degree[u] for u in graph[v]] for v in graph]
    expected = [
        [degree for _, degree in graph.degree],
        *([summary(x) for x in around] for summary in (min, max, np.mean, np.std)),
        list(nx.edge_betweenness_centrality(graph, normalized=False).values()),
        [x for *_, x in nx.jaccard_coefficient(graph, graph.edges)],
    ]
    for ours, values in zip(profile, expected, strict=False):
        np.testing.assert_array_equal(ours, np.histogram(np.round(values, 9), 50)[0])
    assert profile[7].sum() == 78


@pytest.mark.browser
@pytest.mark.parametrize(
    ("kind", "start"), [("svg", b"<svg"), ("pdf", b"%PDF"), ("png", b"\x89PNG")]
)
def test_a_figure_saves_as_a_picture(run, tmp_path, kind, start):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    figures.save(figures.scores(run), tmp_path / f"scores.{kind}")
    assert (tmp_path / f"scores.{kind}").read_bytes().startswith(start)


def test_a_table_of_awkward_names_compiles_as_latex(run, tmp_path):
    table = pd.DataFrame({"a_b & c": ["[1] 5% ± $2 #3", r"\x{y}~^ <é> 苯 -0.5"]})
    text = latex_table(table, "R² − 1", None) + run.scores.to_latex()
    assert r"a\_b \& c" in text
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    document = rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-800:]
