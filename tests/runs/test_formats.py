"""Runs saved by a release keep opening. The zip holds them, with what they gave when saved."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from u2gnn_lab.app.cli import main
from u2gnn_lab.config import PRESETS

FINISHED = [(number, name) for number in (1, 2) for name in ("supervised", "table", "masked")]


@pytest.fixture
def saved(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


@may_warn("will look better on them", "no rows for new graphs")
@pytest.mark.parametrize(
    ("saved", "name"), [*FINISHED, (2, "numbers"), (2, "nodes")], indirect=["saved"]
)
def test_a_finished_run_gives_what_it_gave(saved, name):
    run, then = lab.load_run(saved / name), json.loads((saved / "expected.json").read_text())[name]
    assert {key: list(score.folds) for key, score in run.scores.items()} == then["scores"]
    assert run.predictions()["predicted"].tolist() == pytest.approx(then["predicted"])
    now = {
        "probabilities": (run.predict if name == "numbers" else run.predict_proba)(run.data),
        "embeddings": run.graph_embeddings(),
        "attention": run.attention(0)["weight"],
        "map": lab.explain.project(run).xy,
    }
    for what, values in now.items():
        np.testing.assert_allclose(values, then[what], atol=1e-4, err_msg=what)
    assert [frame.name for frame in lab.figures.embedding_epochs(run).frames] == ["0", "1", "2"]


@may_warn("predicts one")
@pytest.mark.parametrize("saved", [1, 2], indirect=True)
def test_a_stopped_run_resumes_to_the_unbroken_result(saved):
    run, unbroken = lab.load_run(saved / "stopped"), lab.load_run(saved / "supervised")
    assert run.state == "stopped"
    run.resume(progress=False, device="cpu")
    np.testing.assert_allclose(run.history(), unbroken.history(), atol=1e-4)


@pytest.mark.parametrize("saved", [1], indirect=True)
def test_a_setting_that_is_newer_than_a_run_was_off_in_it(saved, monkeypatch):
    monkeypatch.setitem(PRESETS["plus"]["unsupervised"], "prenorm", True)
    assert lab.Config(preset="plus", mode="unsupervised").resolve().prenorm
    assert lab.load_run(saved / "masked").config.prenorm is False


@pytest.mark.parametrize("saved", [1], indirect=True)
def test_an_old_run_on_one_split_keeps_its_final_model_and_says_so(saved):
    run = lab.load_run(saved / "one-split")
    assert not np.allclose(run.predict_proba(run.data), run.predict_proba(run.data, fold=0))
    assert any("final model" in notice and "test" in notice for notice in run.notices)


@may_warn("predicts one")
@pytest.mark.parametrize("saved", [2], indirect=True)
def test_the_printed_resume_command_works_in_a_folder_with_spaces(saved):
    run = lab.load_run((saved / "stopped").rename(saved / "Application Support"))
    with pytest.raises(lab.LabError, match="u2gnn-lab resume") as error:
        _ = run.scores
    command = str(error.value).partition("u2gnn-lab ")[2].rstrip("`.")
    assert main(shlex.split(command)) == 0
    assert run.state == "finished"


@may_warn("will look better on them", "is guessing", "predicts one", "no rows for new graphs")
@pytest.mark.parametrize("saved", ["2-stopped"], indirect=True)
@pytest.mark.parametrize("name", ["full", "nodes", "autograd", "masked", "table", "repeats"])
def test_a_stopped_run_resumes_on_the_plain_path_what_the_engine_began(saved, name):
    then = json.loads((saved / "expected.json").read_text())[name]
    run = lab.load_run(saved / name).resume(progress=False, device="cpu")
    assert run.trainer == "autograd" and not any("starts again" in one for one in run.notices)
    np.testing.assert_allclose(run.history(), then["history"], atol=2e-4)
    assert run.score.folds == pytest.approx(then["score"])
    assert lab.load_run(run.path).predict_proba(run.data).shape[1] == 2


@warns("will look better on them")
@may_warn("is guessing")
@pytest.mark.parametrize("saved", ["2-stopped"], indirect=True)
@pytest.mark.parametrize("name", ["full", "masked"])
def test_an_old_run_of_full_predicts_as_it_did(saved, name):
    then = json.loads((saved / "expected.json").read_text())[name]
    run, new = lab.load_run(saved / f"{name}-finished"), ["CCO", "c1ccccc1N"]
    np.testing.assert_allclose(run.predict_proba(new), then["final"], atol=1e-4)
    np.testing.assert_allclose(run.predict_proba(new, fold=1), then["fold1"], atol=1e-4)


FINISHED_3 = "supervised", "engine", "context", "molecules", "potencies", "rare", "nodes", "links"
HARMLESS = "will look better on them", "is guessing", "predicts one"


@pytest.fixture(scope="module")
def format_3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-3")
    shutil.unpack_archive(Path(__file__).with_name("format-3.zip"), folder)
    return folder, json.loads((folder / "expected.json").read_text())


def predict(model, then, data, **arguments):
    graphs = then["asked"] or data
    is_classifier = np.ndim(then["probabilities"]) == 2
    return (model.predict_proba if is_classifier else model.predict)(graphs, **arguments)


@may_warn(*HARMLESS)
@pytest.mark.parametrize("name", FINISHED_3)
def test_a_run_of_format_3_gives_what_it_gave(format_3, name):
    run, then = lab.load_run(format_3[0] / name), format_3[1][name]
    assert {key: score.folds for key, score in run.scores.items()} == then["scores"]
    assert run.notices == then["notices"]
    held_out = run.predictions()["score" if name == "links" else "predicted"]
    assert held_out.tolist() == pytest.approx(then["predicted"])
    now = {
        "probabilities": predict(run, then, run.data),
        "fold1": predict(run, then, run.data, fold=1),
        "embeddings": run.graph_embeddings(),
        "attention": run.attention(0)["weight"],
    }
    if "forest" in then:
        now["forest"] = predict(run, then, run.data, by="forest")
    for what, values in now.items():
        np.testing.assert_allclose(values, then[what], rtol=1e-4, atol=1e-4, err_msg=what)


@may_warn(*HARMLESS)
def test_a_fine_tuned_run_of_format_3_predicts_as_it_did(format_3):
    then = format_3[1]["tuned"]
    predicted = lab.load_run(format_3[0] / "tuned").predict(then["asked"])
    np.testing.assert_allclose(predicted, then["probabilities"], atol=1e-4)


@may_warn(*HARMLESS)
@pytest.mark.parametrize("name", ["supervised", "molecules", "potencies", "rare"])
def test_a_model_file_of_format_1_gives_what_it_gave(format_3, name):
    model, then = lab.load_model(format_3[0] / f"{name}.safetensors"), format_3[1][name]
    data = lab.load_run(format_3[0] / name).data
    np.testing.assert_allclose(predict(model, then, data), then["probabilities"], 1e-4, 1e-4)
    table = model.trust(then["asked"] or data)
    for column, values in then["trust"].items():
        if column == "plausible":
            assert [list(classes) for classes in table[column]] == values
        else:
            np.testing.assert_allclose(table[column], values, rtol=1e-4, atol=1e-4)


@may_warn(*HARMLESS)
@pytest.mark.parametrize("name", ["supervised", "engine", "context", "molecules", "nodes", "links"])
def test_a_stopped_run_of_format_3_resumes_to_the_unbroken_result(format_3, name):
    run = lab.load_run(format_3[0] / f"{name}-stopped").resume(progress=False, device="cpu")
    assert not any(notice.code == "damaged-checkpoint" for notice in run.notices)
    np.testing.assert_allclose(run.history(), format_3[1][name]["history"], atol=2e-4)
    assert lab.load_run(run.path).score == run.score
