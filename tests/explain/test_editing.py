"""A view shows the numbers of what it draws: after edits, for a mean, in units, and on links."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from rdkit.Chem import CanonSmiles

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from u2gnn_lab import explain, figures
from u2gnn_lab.explain import wording
from u2gnn_lab.explain.space import most_similar

pytestmark = may_warn("not seen in training", "nothing like", "predicts one", "trained on 1 of")
TOLUENE, NITROBENZENE = "Cc1ccccc1", "[O-][N+](=O)c1ccccc1"
SMALL = {"preset": "full", "width": 8, "hidden": 8, "hops": 2, "epochs": 1, "folds": 2}


@pytest.fixture(scope="module")
def molecules():
    smiles = [chain + end for chain in ("C", "CC", "C=C", "c1ccccc1") for end in ("O", "N", "Cl")]
    data = lab.load_dataset([*smiles, NITROBENZENE], columns={"group": None})
    return data.with_labels(data.sizes - 4.5)


@pytest.fixture(scope="module")
def run(molecules, train):
    return train(molecules, **SMALL)


@pytest.mark.parametrize(
    ("smiles", "edit", "expected"),
    [
        (TOLUENE, {"relabel": {0: "Cl"}}, "Clc1ccccc1"),
        (TOLUENE, {"relabel": {3: "N"}}, "Cc1cnccc1"),
        (TOLUENE, {"remove_nodes": [0]}, "c1ccccc1"),
        (TOLUENE, {"remove_edges": [(0, 1)]}, "C.c1ccccc1"),
        ("c1ccccc1", {"remove_nodes": [0]}, "C=CC=CC"),
        ("c1cc[nH]c1", {"relabel": {3: "O"}}, "c1ccoc1"),
        ("Cn1cccc1", {"remove_nodes": [0]}, "c1cc[nH]c1"),
        (NITROBENZENE, {"remove_nodes": [0]}, "O=Nc1ccccc1"),
        (NITROBENZENE, {"remove_nodes": [2]}, "ONc1ccccc1"),
        ("C[C@H](N)C(=O)O", {"remove_nodes": [2]}, "CCC(=O)O"),
        ("C[C@H](N)C(=O)O", {"relabel": {0: "Cl"}}, "Cl[C@H](N)C(=O)O"),
        ("C/C=C/CO", {"remove_nodes": [4]}, "C/C=C/C"),
        ("C/C=C/CO", {"remove_nodes": [0]}, "C=CCO"),
        ("[2H]C([2H])([2H])CO", {"remove_nodes": [0]}, "CO"),
        ("[2H]C([2H])([2H])CO", {"relabel": {0: "Cl"}}, "ClCO"),
        ("[2H]C([2H])([2H])CO", {"relabel": {2: "N"}}, "[2H]C([2H])([2H])CN"),
        ("CCO", {"relabel": {1: "Cl"}, "remove_nodes": [2]}, "CCl"),
        ("CO", {"remove_nodes": [0]}, "O"),
        ("CCCO", {"remove_nodes": [0, 1], "remove_edges": [(0, 1)]}, "CO"),
    ],
)
def test_an_edited_molecule_is_the_typed_one(run, smiles, edit, expected):
    after = explain.inspect(run, smiles, "final").edit(**edit)
    assert CanonSmiles(after.graph.smiles[0]) == CanonSmiles(expected)
    assert_allclose(after.prediction, run.predict([expected]), atol=1e-5)
    columns = ["low", "high", "similarity"]
    assert_allclose(run.trust(after.graph)[columns], run.trust([expected])[columns], atol=1e-5)


def test_edits_of_a_runs_own_molecule_can_follow_each_other(run):
    view = explain.inspect(run, 9)  # phenol
    after = view.edit(relabel={6: "C"}).edit(relabel={0: "N"})
    assert_allclose(after.prediction, run.predict(["Cc1ccccn1"], view.fold), atol=1e-5)


def test_an_edit_leaves_an_extra_input_that_is_named_like_an_atoms_feature(molecules, train):
    table = pd.DataFrame({"smiles": molecules.smiles, "mass": np.arange(len(molecules)) % 5 + 0.5})
    data = lab.load_dataset(table, attributes=["mass"], columns={"group": None, "class": None})
    run = train(data.with_labels(molecules.labels), **SMALL)
    after = explain.inspect(run, table[:1].assign(smiles="CCO")).edit(relabel={2: "N"})
    assert_allclose(after.prediction, run.predict(table[:1].assign(smiles="CCN")), atol=1e-5)


def test_an_edit_that_gives_no_molecule_says_why(run):
    with pytest.raises(lab.LabError, match=r"node 1 has 4 bonds.* Cl cannot"):
        explain.inspect(run, TOLUENE).edit(relabel={1: "Cl"})


def test_a_drawing_shows_the_charges(run):
    view = explain.inspect(run, NITROBENZENE)
    for figure in figures.graph(view.graph), figures.attention_graph(view):
        assert figure.data[-1].text[:4] == ("O−", "N+", "O", "C")


def test_the_most_similar_molecules_start_with_the_nearest_of_trust(run):
    positions, similarities = most_similar(run, "Cc1ccccc1O", 4)
    row = run.trust(["Cc1ccccc1O"]).iloc[0]
    assert (run.data.smiles[positions[0]], similarities[0]) == (row["nearest"], row["similarity"])
    assert len(set(positions)) == 4 and similarities == sorted(similarities, reverse=True)


def test_a_mean_of_networks_names_the_one_whose_attention_is_drawn(run):
    final, folds = explain.inspect(run, 9, "final"), [explain.inspect(run, 9, n) for n in (0, 1)]
    for fold, view in enumerate([final, final.attention_of(1)]):
        assert_allclose(view.weights(0)["weight"], folds[fold].weights(0)["weight"])
        assert_allclose(view.prediction, final.prediction)
        for draw in "graph", "weights", "steps", "matrix", "arithmetic":
            figure = getattr(figures, f"attention_{draw}")(view)
            assert f"fold {fold}'s network" in str(figure.to_plotly_json()).replace("\\", "")
    for method in "attention", "rollout":
        by_fold = [explain.importance(view, method=method) for view in folds]
        assert_allclose(explain.importance(final, method=method), np.mean(by_fold, axis=0))


def test_the_mask_does_not_depend_on_where_the_targets_zero_is(run, molecules, train):
    shifted = train(molecules.with_labels(molecules.labels + 1000), **SMALL)
    masks = [explain.importance(either, 12, "mask") for either in (run, shifted)]
    assert_allclose(*masks, atol=0.01)
    assert masks[0].max() > 0.3


def test_a_removed_node_has_no_prediction_and_the_others_keep_theirs(train):
    run = train("KARATE", **SMALL)
    view = explain.inspect(run, node=5)
    for ask in lambda after: after.prediction, explain.importances, figures.importances:
        with pytest.raises(lab.LabError, match="removed the node that was predicted"):
            ask(view.edit(remove_nodes=[5]))
    after = view.edit(remove_nodes=[2])
    assert after.names[after.item] == 5
    assert_allclose(after.prediction, after.at(0).at("5").prediction)


def test_a_link_run_refuses_what_only_a_node_or_a_graph_has(train):
    run = train("KARATE", task="links", **SMALL)
    before = explain.inspect(run)
    after = before.edit(remove_nodes=[3])
    asks = [lambda name=name: getattr(after, name) for name in ("prediction", "logits", "bias")]
    asks += [lambda: after.probabilities, after.contributions, lambda: explain.importances(after)]
    for ask in asks:
        with pytest.raises(lab.LabError, match="predicts pairs of nodes"):
            ask()
    for ask in explain.inspect, explain.nearest:
        with pytest.raises(lab.LabError, match="only its own graph"):
            ask(run, [(0, 9)])
    shown = figures.what_if(before, after, 7).data[1].x
    assert_allclose(shown[~np.isnan(shown)], after.weights("7")["weight"].dropna())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda run: figures.attention_weights(explain.inspect(run), 3), "as node="),
        (lambda run: figures.contributions(explain.inspect(run, fold=0), fold=1), "fold already"),
        (lambda run: explain.importances(run, node=1), "no node to choose"),
        (lambda run: explain.importance(run, 0, "attention", target=1), "no target 1"),
        (lambda run: explain.substructures(run, towards="up"), "its target is a number"),
        (lambda run: explain.project(run, perplexity=5), "no effect on PCA"),
        (lambda run: figures.embedding_map(explain.project(run), "tsne"), "made already"),
        (lambda run: figures.what_if(*(explain.inspect(run, n) for n in (0, 1))), "an edit of it"),
    ],
)
def test_an_argument_that_could_have_no_effect_is_refused(run, ask, message):
    with pytest.raises(lab.LabError, match=message):
        ask(run)


@warns("read as numbers, in nM", "span orders of magnitude")
def test_a_target_on_a_log_scale_is_shown_in_its_units_and_explained_in_logs(molecules, train):
    potencies = [f"{10.0**size} nM" for size in np.linspace(0, 5, len(molecules))]
    table = pd.DataFrame({"smiles": molecules.smiles, "IC50": potencies})
    run = train(lab.load_dataset(table, columns={"group": None}), **SMALL)
    view, row = explain.inspect(run, 12), run.predictions().iloc[12]
    assert view.prediction.iloc[0] == pytest.approx(row["predicted"], rel=1e-4)
    steps = figures.contribution_sum(view)
    assert 10 ** sum(steps.data[0].x) == pytest.approx(row["predicted"], rel=1e-4)
    assert "log₁₀" in steps.layout.yaxis.ticktext[-1]
    bars = figures.what_if(view, view.edit())
    assert bars.data[-1].x[0] == pytest.approx(row["predicted"], rel=1e-4)
    assert "(nM)" in bars.layout.yaxis2.ticktext[0]
    said = wording.verdict(run.data, np.r_[50.0], 200.0)
    assert said[:2] == ("50.0 nM", "The true value is 200 nM, so it is off by a factor of 4.00.")
    dots = figures.embedding_map(run, color="error").data[0]
    errors = np.log10(run.predictions()["predicted"] / run.data.labels).abs()
    assert_allclose(dots.marker.color, errors, atol=1e-4)
    assert "1,000" in figures.embedding_map(run).data[0].marker.colorbar.ticktext


@warns("read as the edges' ends", "keep their direction")
def test_suggested_links_cross_the_sides_or_follow_the_arrows(train):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.integers(0, 15, (90, 2)), columns=["user", "film"]
    ).drop_duplicates()
    run = train(lab.load_dataset(table, bipartite=True), task="links", **SMALL)
    names, graph = run.data.node_names(0), run.data.to_networkx()[0]
    figure = figures.suggested_links(run, "user:3")
    dots, (rings,) = figure.data[-1], figure.select_traces({"name": "on a path of three"})
    ringed = {names[v] for v, x in zip(dots.customdata, dots.x, strict=True) if x in rings.x}
    film = f"film:{run.suggest('user:3')['target'][0]}"
    paths = nx.all_simple_paths(graph, "user:3", film, 3)
    assert ringed and ringed <= {node for path in paths for node in path[1:3]}

    arrows = lab.load_dataset(nx.DiGraph([(0, 1), (2, 1)]))
    figure = figures.graph(arrows)
    (heads,), dots = figure.select_traces({"marker.symbol": "arrow"}), figure.data[-1]
    middle = arrows.node_names(0).index(1)
    for x, y, angle in zip(heads.x, heads.y, np.radians(heads.marker.angle), strict=True):
        onward = np.array([dots.x[middle] - x, dots.y[middle] - y])
        assert_allclose(onward / np.hypot(*onward), [np.sin(angle), np.cos(angle)], atol=1e-6)
