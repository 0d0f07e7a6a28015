"""Runs saved by a release keep opening. The zip holds them, with what they gave when saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import u2gnn_lab as lab

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")


@pytest.fixture(params=[1])
def saved(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["supervised", "table", "masked"])
def test_a_finished_run_gives_what_it_gave(saved, name):
    run, then = lab.load_run(saved / name), json.loads((saved / "expected.json").read_text())[name]
    assert {key: list(score.folds) for key, score in run.scores.items()} == then["scores"]
    assert run.predictions()["predicted"].tolist() == then["predicted"]
    now = {
        "probabilities": run.predict_proba(run.data),
        "embeddings": run.graph_embeddings(),
        "attention": run.attention("team-01")["weight"],
        "map": lab.explain.project(run).xy,
    }
    for what, values in now.items():
        np.testing.assert_allclose(values, then[what], atol=1e-4, err_msg=what)
    assert [frame.name for frame in lab.figures.embedding_epochs(run).frames] == ["0", "1", "2"]


def test_a_stopped_run_resumes_to_the_unbroken_result(saved):
    run, unbroken = lab.load_run(saved / "stopped"), lab.load_run(saved / "supervised")
    assert run.state == "stopped"
    run.resume(progress=False, device="cpu")
    np.testing.assert_allclose(run.history(), unbroken.history(), atol=1e-4)
