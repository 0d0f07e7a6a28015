"""Experiments share the runs' queue, and what earlier releases stored still opens."""

import os
import signal
import zipfile
from pathlib import Path

import psutil
import pytest

import u2gnn_lab as lab
from tests.app.jobs.waiting import has_ended, until, wait_for
from u2gnn_lab.app.jobs import control, models, worker, workers
from u2gnn_lab.app.jobs.control import start_experiment, start_run
from u2gnn_lab.app.jobs.experiment import (
    Experiment,
    Request,
    create_experiment,
    find_work,
    list_work,
    rename,
)
from u2gnn_lab.app.uploads import list_uploads
from u2gnn_lab.data.load import example_path

QUICK = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 4}
RELEASED = Path(__file__).with_name("released-home.zip")


@pytest.fixture(scope="module")
def teams():
    return lab.load_dataset(example_path("teams"))


def helpers(path):
    """The processes that the worker has started for this experiment, once a trial is running."""
    pid = until(lambda: control.worker_of(path))
    return until(lambda: len(found := psutil.Process(pid).children(recursive=True)) > 1 and found)


def test_a_run_waits_for_a_sweep_and_stop_ends_every_process(teams):
    request = Request("sweep", QUICK | {"epochs": 10_000}, {"grid": {"steps": [1]}})
    sweep = start_experiment(teams, request)
    assert start_experiment(teams, request) == sweep
    run = start_run(teams, lab.Config(**QUICK))
    started = helpers(sweep)
    assert (control.status(run).state, control.status(run).ahead) == ("queued", 1)

    control.stop(sweep)
    wait_for(run, "finished")
    assert control.status(sweep).state == "stopped"
    until(lambda: all(has_ended(process.pid) for process in started))

    control.submit(sweep)
    started = helpers(sweep)
    os.kill(control.worker_of(sweep), signal.SIGKILL)
    wait_for(sweep, "interrupted")
    until(lambda: all(has_ended(process.pid) for process in started))


def test_a_refusal_is_the_experiments_error(teams):
    path = create_experiment(teams.subset(range(20)), Request("audit", QUICK))
    worker.do(path.name, "cpu")
    assert "needs 30 graphs" in control.status(path).error


def test_a_users_model_is_compared_under_its_name(teams, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from u2gnn_lab.model.zoo.set_networks import GFN as Mine"
    )
    arguments = {"models": ["majority", "Mine"], "budget": 1, "workers": 0}
    path = create_experiment(teams, Request("compare", QUICK, arguments))
    worker.do(path.name, "cpu")
    assert "was not given the model 'Mine'" in control.status(path).error
    models.offer([f"{file}:Mine"])
    worker.do(path.name, "cpu")
    assert list(lab.Comparison.from_json(Experiment(path).result).scores) == ["majority", "Mine"]


def test_no_experiment_is_deleted_unasked(teams):
    requests = [Request("audit", {"preset": "paper", "seed": seed}) for seed in range(35)]
    paths = [create_experiment(teams, request) for request in requests]
    (paths[0] / "experiment.json").write_text("{")
    listed = list_work()
    assert [one.path for one in listed] == [*paths[:0:-1], paths[0]]
    assert listed[0].name == "teams, paper, supervised, seed=34" and listed[-1].state == "damaged"


@pytest.mark.parametrize("text", ["", "../runs", "20260101-000000-abcdef", "." * 22, "*", "\0"])
def test_other_text_finds_no_work(text):
    with pytest.raises(lab.LabError, match="There is no run or experiment"):
        find_work(text)


def test_saved_experiments_open_whole_and_keep_the_preset_of_their_time(tmp_path, monkeypatch):
    """The archive is as release 0.1.0's dashboard wrote it. None of them names a preset."""
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    with zipfile.ZipFile(RELEASED.with_name("released-experiments.zip")) as zipped:
        zipped.extractall(tmp_path)
    stopped, *finished = [Experiment(one.path) for one in list_work()]
    assert {one.chosen.preset for one in (stopped, *finished)} == {"paper"}
    kinds = lab.Audit, lab.Sweep, lab.Comparison
    audit, sweep, compared = (k.from_json(e.result) for k, e in zip(kinds, finished, strict=True))
    assert audit.score.mean == sweep.score.mean == pytest.approx(46.667, abs=1e-3)
    assert len(audit.checks) == 6 and not audit.order_leak
    assert sweep.best_config == lab.Config(**QUICK, steps=2)  # a tie, which the loss settles
    assert compared.table()["mean"].round(1).tolist() == [51.7, 51.7, 29.0]
    assert "will be inflated" in compared.notices[0] and find_work(finished[2].path.name).warnings
    assert all(report.figure() and report.to_latex() for report in (audit, sweep, compared))

    assert control.status(stopped.path).state == "stopped"
    worker.do(stopped.path.name, "cpu")
    resumed = lab.Sweep.from_json(stopped.result)
    assert resumed.base["preset"] == "paper"
    assert resumed.table()["test"].notna().tolist() == [True, True]


def test_what_the_first_release_stored_opens_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))  # where no warm worker takes the queue
    with zipfile.ZipFile(RELEASED) as zipped:
        zipped.extractall(tmp_path)
    found = {one.kind: one for one in list_work()}
    states = {kind: control.status(one.path).state for kind, one in found.items()}
    assert states == {
        "run": "queued",
        "sweep": "stopped",
        "audit": "finished",
        "compare": "finished",
    }
    assert [len(upload.open()) for upload in list_uploads()] == [30]

    compared = Experiment(found["compare"].path)
    assert list(lab.Comparison.from_json(compared.result).scores) == ["majority", "histogram"]
    assert (compared.chosen, compared.splits.description) == (lab.Config(**QUICK), "2 fixed splits")
    assert lab.Audit.from_json(Experiment(found["audit"].path).result).dataset == "teams"
    rename(compared.path, "Mine")
    assert find_work(compared.path.name).name == "Mine"

    workers.wake()
    control.submit(found["sweep"].path)
    wait_for(found["sweep"].path, "finished")
    assert control.status(found["run"].path).state == "finished"
    sweep = lab.Sweep.from_json(Experiment(found["sweep"].path).result)
    assert sweep.candidates == [{"steps": 1}, {"steps": 2}] and sweep.score
