"""With no settings, a run reads all that the data holds, and its score means what it says."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import u2gnn_lab as lab
from tests.notices import warns
from tests.samples import random_graphs
from u2gnn_lab import parts

QUICK = {"folds": 2, "epochs": 8, "progress": False}
RANDOM = np.random.default_rng(0)


@warns("keep their direction")
def test_in_stars_are_told_from_out_stars():
    stars = [nx.DiGraph((0, leaf) for leaf in range(1, n)) for n in range(3, 23)]
    run = lab.train(stars + [one.reverse() for one in stars], ["out"] * 20 + ["in"] * 20, **QUICK)
    assert run.score.mean > 90


@warns("one scaffold")
def test_a_column_of_the_table_reaches_the_network_and_the_forest():
    table = pd.DataFrame({"smiles": ["C" * n + "O" for n in range(1, 9)] * 8})
    table["temperature"] = RANDOM.uniform(280, 350, 64)
    table["y"] = table["temperature"] / 10 + RANDOM.normal(0, 0.2, 64)
    data = lab.load_dataset(table, targets=["y"], attributes=["temperature"])
    scores = lab.train(data, **QUICK | {"epochs": 15, "hops": 1}).scores
    assert max(scores["u2gnn"].mean, scores["forest"].mean) < 0.7 * table["y"].std()


def test_a_small_graph_with_few_features_has_none_of_them_dropped():
    graph, x = nx.gnm_random_graph(120, 300, seed=0), np.random.default_rng(1).normal(size=(120, 3))
    y = x[:, 0] + x[:, 1]
    data = lab.GraphDataset.from_edges([120], np.array(graph.edges), y, attributes=x)
    assert lab.train(data, folds=2, hops=2, progress=False).score.mean < 0.35 * y.std()


def test_copies_of_a_graph_stay_in_one_fold():
    graphs = [nx.gnm_random_graph(12, 20, seed) for seed in range(30)]
    copies = [nx.relabel_nodes(g, dict(enumerate(RANDOM.permutation(12)))) for g in graphs * 3]
    for fold in parts.folds(copies, [0, 1] * 45, folds=5):
        each = [set(part % 30) for part in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, each)) == 30


@warns("one scaffold")
def test_stereoisomers_and_mapped_copies_do_too():
    forms = "N[C@@H]({})O", "N[C@H]({})O", "[NH2:1]C({})[OH:2]"
    smiles = [form.format("C" * n) for form in forms for n in range(1, 11)]
    for fold in parts.folds(smiles, RANDOM.normal(size=30), folds=5):
        assert not set(fold.test % 10) & set(fold.known % 10)


@warns("one scaffold")
@pytest.mark.parametrize(
    ("smiles", "notice"),
    [
        (["C" * n + "O" for n in range(1, 16)] * 2, "15 molecules disagree in their targets"),
        (
            ["C" * n + "c1ccccc1" for n in range(26)] + ["C1CC1", "CC1CC1", "C1CCC1", "CC1CCC1"],
            "random, and not by scaffold, as 26 of the 30 molecules have one scaffold",
        ),
    ],
)
def test_what_the_folds_really_are_is_said(smiles, notice):
    with pytest.warns(lab.LabWarning, match=notice):
        lab.train(smiles, np.arange(30) + 0.5, folds=3, epochs=1, hops=1, progress=False)


@warns("disagree in their targets")
def test_the_majority_cannot_win_lopsided_classes():
    data = random_graphs(40, largest=20).with_labels(["common"] * 34 + ["rare"] * 6)
    run = lab.train(data, **QUICK)
    assert (run.score.metric, run.scores["majority"].mean) == ("balanced-accuracy", 50)


@warns("disagree in their targets")
def test_no_score_of_several_targets_depends_on_a_unit():
    graphs = random_graphs(40, largest=20)
    y = np.c_[graphs.sizes, -graphs.sizes] + RANDOM.normal(size=(40, 2))
    plain, scaled = (
        lab.train(graphs.with_labels(pd.DataFrame(y * [1, unit], columns=["dG", "mass"])), **QUICK)
        for unit in (1, 1024)
    )
    assert plain.score.folds == pytest.approx(scaled.score.folds, rel=1e-3)
    ratios = [scaled.target_scores[k].mean / plain.target_scores[k].mean for k in ("dG", "mass")]
    assert ratios == pytest.approx([1, 1024], rel=1e-3)


def test_each_target_is_predicted_among_its_own_classes():
    graphs = random_graphs(30, largest=20)
    y = pd.DataFrame({"assay": ["active", "idle"] * 15, "safety": ["safe", "toxic", "toxic"] * 10})
    table = lab.train(graphs.with_labels(y), **QUICK).predictions()
    assert set(table["safety: predicted"]) <= {"safe", "toxic"}
    assert list(table.filter(like="safety: p(")) == ["safety: p(safe)", "safety: p(toxic)"]
