"""What predicts new graphs: the network, the forest, their blend, and a model file."""

import os
import stat

import numpy as np
import pytest

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab.evaluation import forest
from u2gnn_lab.runs.train import create_run

GRAPHS = random_graphs(500, largest=14)
NOISE = np.random.default_rng(0).normal(size=500)
DATA = GRAPHS.with_labels(GRAPHS.sizes + NOISE)
OURS, NEW = DATA.subset(range(200)), DATA.subset(range(200, 500))
CHAINS = ["C" * n + end for n in range(1, 13) for end in ("", "O", "N")]
SMALL = {"folds": 3, "hops": 1, "progress": False}

pytestmark = pytest.mark.filterwarnings("ignore:The model trained on")  # small graphs recur


@pytest.fixture(scope="module")
def run():
    with pytest.warns(lab.LabWarning, match="disagree in their targets"):
        return lab.train(OURS, epochs=6, **SMALL)


@pytest.fixture(scope="module")
def molecules():
    with pytest.warns(lab.LabWarning, match="one scaffold"):
        return lab.train(CHAINS, [len(one) + 0.1234567 for one in CHAINS], epochs=3, **SMALL)


def test_the_blend_is_the_mean_and_never_the_headline(run):
    network, trees, blend = (run.predict(NEW, by=by) for by in ("network", "forest", "blend"))
    np.testing.assert_allclose(blend, (network + trees) / 2, rtol=1e-6)
    assert run.score == run.scores["u2gnn"] and "U2GNN" not in run.scores["blend"].label
    with pytest.raises(lab.LabError, match="network, forest or blend"):
        run.predict(NEW, by="best")


def test_validation_prefers_the_forest_to_a_network_that_cannot_learn():
    with pytest.warns(lab.LabWarning):
        run = lab.train(OURS, epochs=1, learning_rate=1e-8, **SMALL)
    assert run.best == "forest" and run.scores["best"].folds == run.scores["forest"].folds


@pytest.mark.parametrize("by", ["network", "blend"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_what_they_promise(run, by, level):
    table = run.trust(NEW, level, by=by)
    covered = (table["low"] <= NEW.y) & (table["high"] >= NEW.y)
    assert covered.mean() == pytest.approx(level, abs=0.08)


def test_an_unseen_element_or_a_wild_prediction_is_unfamiliar(molecules):
    table = molecules.trust(["N.N.Cl[Pt]Cl", "C[Hg]C", "C" * 200, "CCCCO"])
    assert table["unfamiliar"].tolist() == [True, True, True, False]
    assert "not seen in training: Cl" in table["reason"][0] and "Hg" in table["reason"][1]
    assert "far outside the training range" in table["reason"][2]


def test_a_model_file_predicts_alike_and_holds_no_data(molecules, tmp_path):
    before = os.umask(0o022)
    molecules.save_model(path := tmp_path / "mine.u2gnn")
    os.umask(before)
    model, new = lab.load_model(path), ["CC(C)O", "CC(N)CC"]
    np.testing.assert_allclose(model.predict(new), molecules.predict(new))
    assert "nearest" not in model.trust(new)
    content = path.read_bytes()
    assert b"CCCCCO" not in content and np.float64(5.1234567).tobytes() not in content
    assert os.name == "nt" or path.stat().st_mode & stat.S_IROTH
    path.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    with pytest.raises(lab.LabError, match="damaged"):
        lab.load_model(path)


def test_a_network_whose_shape_follows_the_graphs_is_saved_too(tmp_path):
    data = GRAPHS.subset(range(30))
    with pytest.warns(lab.LabWarning):
        run = lab.train(data, model="pscn", epochs=1, folds=2, progress=False)
    run.save_model(tmp_path / "file")
    np.testing.assert_allclose(
        lab.load_model(tmp_path / "file").predict_proba(data), run.predict_proba(data), atol=1e-6
    )


def test_a_stop_among_the_forests_keeps_the_weights_and_those_that_have_grown(monkeypatch):
    grow, calls = forest.grow, []

    def stop_at_the_second(*arguments):
        calls.append(len(calls))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return grow(*arguments)

    monkeypatch.setattr(forest, "grow", stop_at_the_second)
    run = lab.load_run(create_run(OURS, lab.Config(epochs=1, folds=2, hops=1)))
    with pytest.raises(KeyboardInterrupt):
        run.resume(progress=False)
    assert (run.path / "weights.safetensors").exists()
    assert run.resume(progress=False).scores["forest"].mean < 2
    assert len(calls) == 3 and not list(run.path.glob("forest-fold*"))


def test_a_flipped_bit_in_any_json_file_is_noticed_or_harmless(run):
    def readings():
        again = lab.load_run(run.path)
        return again.predictions().to_csv(), again.scores, again.config, again.history().to_csv()

    expected, random = readings(), np.random.default_rng(0)
    for file in run.path.glob("*.json"):
        whole = file.read_bytes()
        for place in random.integers(len(whole), size=12):
            flipped = bytes([whole[place] ^ 1 << random.integers(4)])
            file.write_bytes(whole[:place] + flipped + whole[place + 1 :])
            try:
                assert readings() == expected, file.name
            except lab.LabError as error:
                assert "damaged" in str(error)
            finally:
                file.write_bytes(whole)
