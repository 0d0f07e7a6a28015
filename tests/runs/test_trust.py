"""Intervals, sets of classes and flags, on data like a real screen."""

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

import u2gnn_lab as lab
from u2gnn_lab.evaluation.trust import Calibration, conformal_quantile
from u2gnn_lab.tasks import Task

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.errors.LabWarning")

GROUPS = "C", "CC", "O", "OC", "N", "F", "Cl", "C#N", "C(F)(F)F", "C(=O)O"
SERIES = [f"O=C(Nc1ccc({a})cc1)c1cnc2ccc({b})cc2c1" for a in GROUPS for b in GROUPS]
UNRELATED = "c1ccccc1", "CC(=O)Oc1ccccc1C(=O)O", "Cn1cnc2c1c(=O)n(C)c(=O)n2C", "CCCCCCO", "C1CCNCC1"
QUICK = {"epochs": 2, "folds": 2, "hops": 1, "readout": 0, "progress": False}


@pytest.fixture(scope="module")
def run():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"smiles": SERIES[20:], "temperature": [25, 37] * 40})
    table["logS"] = random.normal(size=80)
    data = lab.load_dataset(
        table, targets=["logS"], attributes=["temperature"], columns={"group": None}
    )
    return lab.train(data, **QUICK)


def at(temperature, smiles):
    return pd.DataFrame({"smiles": list(smiles), "temperature": temperature})


def test_the_conformal_quantile_needs_enough_errors():
    assert conformal_quantile(range(1, 20), 0.9) == 18
    assert conformal_quantile(range(1, 10), 0.9) == 9
    assert conformal_quantile(range(1, 9), 0.9) == np.inf


def test_unrelated_molecules_are_flagged_and_the_series_is_not(run):
    assert run.trust(at(25, UNRELATED))["unfamiliar"].all()
    assert not run.trust(at(25, SERIES[:20]))["unfamiliar"].any()


def test_the_similarity_is_rdkits_tanimoto(run):
    generator = GetMorganGenerator(radius=2, fpSize=2048)

    def fingerprint(smiles):
        return generator.GetFingerprint(Chem.MolFromSmiles(smiles))

    known = [fingerprint(smiles) for smiles in SERIES[20:]]
    for row in run.trust(at(25, [*UNRELATED, SERIES[0]])).itertuples():
        new = fingerprint(row.smiles)
        assert row.similarity == pytest.approx(max(DataStructs.BulkTanimotoSimilarity(new, known)))
        assert row.similarity == pytest.approx(
            DataStructs.TanimotoSimilarity(new, fingerprint(row.nearest))
        )


def test_an_interval_widens_with_distance(run):
    table = run.trust(at(25, [SERIES[0], UNRELATED[3]]))
    near, far = table["high"] - table["low"]
    assert far > 1.2 * near


def test_an_extra_input_outside_its_range_is_flagged_by_a_file_too(run, tmp_path):
    run.save_model(tmp_path / "model")
    for model in run, lab.load_model(tmp_path / "model"):
        reasons = model.trust(at([30, 298, 4], SERIES[:3]))["reason"]
        assert [("temperature outside" in reason) for reason in reasons] == [False, True, True]


def test_predictions_for_a_table_keep_its_other_columns(run, tmp_path):
    shortlist = at(25, SERIES[:2]).assign(vendor=["A-007", "B 12"], predicted=["yes", "no"])
    shortlist.to_csv(tmp_path / "shortlist.csv", index=False)
    for table in run.trust(shortlist), lab.export.predictions(run, tmp_path / "shortlist.csv"):
        assert table["vendor"].tolist() == ["A-007", "B 12"]
        assert table["predicted (given)"].tolist() == ["yes", "no"]
        np.testing.assert_allclose(table["predicted"], run.predict(shortlist))


@pytest.mark.parametrize(("hits", "least_covered"), [(60, 0.8), (5, 1)])
def test_a_rare_class_is_covered_by_a_model_that_never_predicts_it(hits, least_covered):
    random = np.random.default_rng(0)
    y = np.r_[np.ones(hits, int), np.zeros(1000, int)]
    target = Task.of(lab.GraphDataset.from_edges([1] * len(y), [], y)).target

    def predictions(y):
        chance = random.beta(1 + 2 * y, 30)
        return np.column_stack([1 - chance, chance])

    calibration = Calibration.fit(target, np.arange(len(y)), predictions(y))
    for truth in 0, 1:
        sets = calibration.bounds(target, predictions(np.full(500, truth)), 0.9)["plausible"]
        assert np.mean([truth in classes for classes in sets]) >= (least_covered if truth else 0.9)
