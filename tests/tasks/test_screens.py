"""Assay data as chemists have it: few actives, raw potencies, one series, salts and units."""

import numpy as np
import pandas as pd
import pytest
import torch
from rdkit.Chem import Descriptors

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from u2gnn_lab import Config, LabError
from u2gnn_lab.data import chemistry
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.baselines import baseline
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.evaluation.scores import rank
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import measure

pytestmark = may_warn("is read as numbers", "one scaffold", "is guessing", "will look better")

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCNCC1", "c1ccoc1", "C1CCOC1"]
SERIES = [f"{end}{'C' * n}c1ccccc1" for n in range(1, 11) for end in ("C", "O", "N", "F", "S", "I")]
CHAINS = [f"{'C' * n}{core}" for n in range(1, 9) for core in CORES]
LENGTHS = np.repeat(np.arange(1, 9), len(CORES))
QUICK = {"epochs": 1, "folds": 2, "hops": 1, "progress": False}
GRAPHS = random_graphs(120, attributes=1)  # so that none is a copy of another


def molecules(smiles, values, **columns):
    table = pd.DataFrame({"smiles": smiles, "value": values, **columns})
    return lab.load_dataset(table, targets=["value"], attributes=list(columns) or None)


def splits_of(data, groups=None, **settings):
    chosen = Config(**settings)
    return make_splits(data, chosen.resolve(data), groups, chosen=chosen)


def codes(splits):
    return [notice.code for notice in splits.notices]


def grown(data, train):
    graphs = forest.describe(data, molecules=True)
    return forest.grow(graphs, Task.of(data).target, train, Config().resolve(data)), graphs


# Rare classes.


@pytest.mark.parametrize(
    ("counts", "folds", "made", "scored"),
    [([112, 8], None, 8, 8), ([112, 8], 10, 10, 8), ([80, 34, 6], 10, 10, 10)],
)
def test_guessing_the_majority_scores_chance_however_rare_a_class_is(counts, folds, made, scored):
    data = GRAPHS.with_labels(np.repeat(range(len(counts)), counts))
    splits = splits_of(data, folds=folds)
    score = baseline("majority", Task.of(data), splits, Config().resolve(data))
    assert score.metric == "balanced-accuracy"
    assert score.mean == pytest.approx(100 / len(counts))
    assert (len(score.folds), np.isfinite(score.folds).sum()) == (made, scored)
    assert ("unscored-folds" in codes(splits)) == (scored < made)


@pytest.mark.parametrize("seed", range(4))
def test_actives_reach_every_part_of_every_fold_though_groups_are_uneven(seed):
    random = np.random.default_rng(seed)
    groups, y = random.geometric(0.04, 120), (np.arange(120) < 12).astype(int)
    splits = splits_of(GRAPHS.with_labels(y), groups, seed=seed)
    assert len(splits.folds) == min(10, len(set(groups[:12])))
    for fold in splits.folds:
        parts = fold.train, fold.validation, fold.test
        assert [set(y[part]) for part in parts] == [{0, 1}] * 3
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


@pytest.mark.parametrize("metric", ["balanced-accuracy", "roc-auc", "average-precision", "r2"])
def test_a_metric_of_one_class_or_value_is_undefined(metric):
    predictions = np.ones((3, 1 if metric == "r2" else 2))
    assert np.isnan(measure(metric, np.zeros(3, int), predictions))


def test_the_loss_chooses_the_epoch_where_the_metric_is_undefined():
    config = Config().resolve()
    assert rank(np.nan, 0.2, config) < rank(np.nan, 0.3, config)


def test_hits_count_a_tie_as_a_miss_and_need_enough_non_edges():
    y = np.repeat([0, 1], [21, 4])
    scores = np.r_[np.arange(21), 0, 1, 1.5, 30]  # the twentieth best non-edge scores 1
    both = np.column_stack([-scores, scores])
    assert measure("hits@20", y, both) == 50
    assert measure("hits@20", y, np.ones_like(both)) == 0
    assert np.isnan(measure("hits@20", y[1:], both[1:]))


# Raw potencies.


@pytest.fixture(scope="module")
def potency():
    data = molecules(CHAINS, [f"{10 ** (0.7 * n - 0.5):.4g} nM" for n in LENGTHS])
    with pytest.warns(lab.LabWarning, match="logarithm is learned"):
        return lab.train(data, **QUICK | {"epochs": 3})


def test_potencies_are_scored_as_logarithms_and_given_in_their_own_unit(potency):
    table = potency.predictions(by="forest")
    np.testing.assert_array_equal(table["label"], potency.data.labels)
    errors = np.log10(table["predicted"] / table["label"])
    np.testing.assert_allclose(table["log_error"], errors, atol=1e-9)
    assert errors.abs().max() < 1
    rmse = errors.pow(2).groupby(table["fold"]).mean() ** 0.5
    np.testing.assert_allclose(potency.scores["forest"].folds, rmse)
    assert potency.scores["forest"].measure == "rmse in log10 nM"


def test_a_model_file_and_its_bounds_keep_the_log_scale(potency, tmp_path):
    potency.save_model(tmp_path / "model.safetensors", by="forest")
    table = lab.load_model(tmp_path / "model.safetensors").trust([CHAINS[0], CHAINS[-1]])
    np.testing.assert_allclose(np.log10(table["predicted"]), [0.2, 5.1], atol=1)
    np.testing.assert_allclose(table["low"] * table["high"], table["predicted"] ** 2)


@pytest.mark.parametrize(
    ("values", "setting", "logged"),
    [
        (np.geomspace(1e-9, 1e-4, 120), None, True),
        (np.geomspace(1, 1e5, 120).clip(max=1e3), None, True),  # the assay's limit
        (np.geomspace(1, 1e6, 120), False, False),
        (np.linspace(0.001, 100, 120), None, False),  # percentages, of which a few are tiny
        (np.geomspace(1, 1e6, 120) - 2, None, False),
    ],
)
def test_only_a_positive_target_over_orders_of_magnitude_is_logged(values, setting, logged):
    data = Config(log_scale=setting).read(GRAPHS.with_labels(values))
    expected = np.log10(values) if logged else values
    np.testing.assert_allclose(Task.of(data).target.y[:, 0], expected)


def test_each_of_several_targets_has_its_own_scale_and_unit():
    ic50, mass = np.geomspace(1, 1e6, 120), np.linspace(100.5, 500, 120)
    labels = pd.DataFrame({"ic50": ic50, "mass": [f"{value} Da" for value in mass]})
    target = Task.of(Config().read(GRAPHS.with_labels(labels))).target
    np.testing.assert_allclose(target.values(target.y), np.column_stack([ic50, mass]))
    np.testing.assert_allclose(target.column("ic50").y[:, 0], np.log10(ic50))
    words = [target.column(column).measured_as("mae") for column in (0, 1)]
    assert words == ["mae in log10 units", "mae in Da"]


@warns("gives each graph's target")
def test_a_lone_column_with_a_unit_is_the_target():
    table = pd.DataFrame({"smiles": SERIES, "IC50": [f"{n}.5 nM" for n in range(60)]})
    data = lab.load_dataset(table)
    np.testing.assert_array_equal(data.y, np.arange(60) + 0.5)
    assert Task.of(data).target.unit == "nM"


def test_the_long_tail_of_potencies_is_no_stray_value():
    values = 10 ** np.r_[np.linspace(0, 3, 59), 5.5]
    np.testing.assert_array_equal(molecules(SERIES, values).y, values)


# Folds that follow the data.


@pytest.mark.parametrize(
    ("smiles", "folds", "made", "by_scaffold"),
    [
        (SERIES, None, 10, False),
        (SERIES, 5, 5, False),
        (SERIES[:12], None, 6, False),
        (SERIES + CORES[1:], None, 10, False),
        (CHAINS, None, 6, True),
    ],
)
def test_the_folds_are_those_that_the_molecules_allow(smiles, folds, made, by_scaffold):
    splits = splits_of(molecules(smiles, np.linspace(-3, 3.5, len(smiles))), folds=folds)
    assert len(splits.folds) == made
    assert ("by scaffold" in splits.description) == by_scaffold
    assert ("random-folds" in codes(splits)) != by_scaffold


def test_actives_of_one_scaffold_are_not_kept_together():
    y = [int(core == CORES[0]) for _ in range(8) for core in CORES]
    splits = splits_of(molecules(CHAINS, y))
    assert [np.take(y, fold.test).sum() for fold in splits.folds] == [1] * 8


def test_the_forms_of_a_compound_share_a_fold():
    forms = [
        ["NCc1ccco1", "NCc1ccco1.Cl", "[NH3+]Cc1ccco1.[O-]S(=O)(=O)c1ccccc1"],
        ["CCN", "CCN.OC(=O)/C=C\\C(=O)O", "[2H]C([2H])([2H])CN"],
        ["OC(=O)C1CC1", "[Na]OC(=O)C1CC1", "[K+].[O-]C(=O)C1CC1"],
        ["Oc1ccccn1", "O=c1cccc[nH]1", "Oc1ccccn1.O"],
        ["CC(=O)CC(C)=O", "CC(O)=CC(C)=O", "C/C(O)=C/C(C)=O"],
    ]
    data = molecules([smiles for compound in forms for smiles in compound], np.arange(15) / 2)
    tests = sorted(fold.test.tolist() for fold in splits_of(data).folds)
    assert tests == np.arange(15).reshape(5, 3).tolist()


def test_a_constant_target_is_named_and_not_scored():
    labels = pd.DataFrame({"toxic": np.arange(120) % 2, "dud": 0})
    data = GRAPHS.with_labels(labels)
    splits = splits_of(data)
    assert codes(splits) == ["constant-target"]
    assert "'dud'" in splits.notices[0]
    config = Config(metric="accuracy").resolve(data)
    assert baseline("majority", Task.of(data), splits, config).mean == 50
    with pytest.raises(LabError, match="same class for 'dud'"):
        splits_of(GRAPHS.with_labels(labels["dud"]))


# What the models read.


def test_the_forest_tells_new_enantiomers_apart():
    smiles = [f"C[C{hand}H](O){core}" for core in CHAINS[:13] for hand in ("@", "@@")]
    trees, graphs = grown(molecules(smiles, [2.5, 7.5] * 13), np.arange(24))
    np.testing.assert_allclose(trees.predict(graphs, np.arange(24, 26))[:, 0], [2.5, 7.5], atol=1.5)


def test_deuterium_is_a_feature_of_the_atom_that_bears_it():
    data = molecules(["[2H]C([2H])([2H])OC[3H]", "COC"], [7.5, 2.5])
    features = lab.parts.features(data)
    assert features[chemistry.HEAVY_HYDROGENS].tolist() == [3, 0, 1, 0, 0, 0]
    assert features["hydrogens"].tolist() == [3, 0, 3] * 2


def test_a_forest_refuses_an_rdkit_that_lacks_its_descriptors(potency, monkeypatch):
    assert potency.predict("C", by="forest") > 0  # which has no bonds to describe
    monkeypatch.setattr(Descriptors, "descList", Descriptors.descList[:100])
    with pytest.raises(LabError, match="descriptors"):
        potency.predict("CCc1ccsc1", by="forest")


def test_an_extra_input_with_a_unit_is_one_number_in_that_unit():
    kelvin = np.random.default_rng(0).permutation(np.linspace(280, 327, 48))
    data = molecules(CHAINS, LENGTHS + 0.5, heat=[f"{value} K" for value in kelvin])
    np.testing.assert_array_equal(data.attributes[data.graph_ptr[:-1]], kelvin[:, None])
    run = lab.train(data, **QUICK)

    def read(*cells):
        new = run.read_new(pd.DataFrame({"smiles": "C", "heat": cells}))
        return new.attributes[:, 0].tolist()

    assert read("300 K", "310") == read(300, 310) == [300, 310]
    for cells, message in [
        (["25 C"], "'heat' is in C, but the model reads K"),
        (["25 C", "300 K"], "'heat' has several units"),
        (["warm"], "'warm' in 'heat' is not a number"),
    ]:
        with pytest.raises(LabError, match=message):
            read(*cells)


def test_rdkits_processes_keep_to_the_limit_on_threads(monkeypatch):
    import joblib

    asked, parallel = [], joblib.Parallel
    monkeypatch.setattr(chemistry, "_PARALLEL_FROM", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(joblib, "Parallel", lambda n, **_: asked.append(n) or parallel(1))
    chemistry.morgan_counts(["CC"])
    assert asked == [3]
