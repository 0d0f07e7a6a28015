"""The queue and its worker, with real processes."""

import os
import signal
import time

import pytest

import u2gnn_lab as lab
from u2gnn_lab.data.load import example_path
from u2gnn_lab.jobs import training
from u2gnn_lab.jobs.process import release, spawn
from u2gnn_lab.jobs.queue import Queue
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.training.create import create_run

ENDLESS = 10_000


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(home := tmp_path_factory.mktemp("jobs")))
        yield home


@pytest.fixture(autouse=True)
def no_run_left_training(home):
    yield
    for path in home.glob("runs/*"):
        training.delete(path)


def new_run(epochs):
    config = lab.Config(epochs=epochs, folds=2, hidden=8, device="cpu")
    return create_run(lab.load_dataset(example_path("teams")), config)


def wait_for(path, state, epoch=0):
    deadline = time.monotonic() + 120
    while (now := training.status(path)).state != state or now.epoch < epoch:
        assert time.monotonic() < deadline, now
        time.sleep(0.01)
    return now


def test_tickets_made_in_one_instant_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    for name in "zyxwvuz":
        Queue("cpu").add(name)
    assert Queue("cpu").waiting() == list("zyxwvu")


def test_runs_take_turns_and_can_be_stopped_or_withdrawn():
    first, second, withdrawn, third = new_run(ENDLESS), new_run(2), new_run(2), new_run(2)
    for path in first, second, withdrawn, third, second:
        training.submit(path)
    wait_for(first, "running", epoch=1)
    waiting = [training.status(path) for path in (second, withdrawn, third)]
    assert [(now.state, now.ahead) for now in waiting] == [("queued", n) for n in (1, 2, 3)]

    training.stop(withdrawn)
    training.stop(first)
    wait_for(third, "finished")
    states = [training.status(path).state for path in (first, second, withdrawn)]
    assert states == ["stopped", "finished", "created"]


def test_a_run_that_cannot_be_read_fails_alone():
    broken, next_one = new_run(2), new_run(2)
    (broken / "data.safetensors").write_bytes(b"cut")
    training.submit(broken)
    training.submit(next_one)
    wait_for(next_one, "finished")
    assert "data.safetensors" in wait_for(broken, "failed").error


def test_a_run_from_another_machine_takes_a_device_that_is_here():
    folder = RunFolder(new_run(2))
    record = folder.read_json("run.json")
    record["config"]["device"] = "cuda:77"
    folder.write_json("run.json", record)
    training.submit(folder.path)
    assert wait_for(folder.path, "finished").device == training.devices()[0]


def test_a_killed_worker_leaves_an_interrupted_run_that_resumes_once():
    training.submit(path := new_run(ENDLESS))
    wait_for(path, "running", epoch=2)
    os.kill(killed := training.worker_of(path), signal.SIGKILL)
    reached = wait_for(path, "interrupted").epoch
    before = lab.load_run(path).history()

    training.submit(path)
    deadline = time.monotonic() + 120
    while training.status(path).epoch <= reached and time.monotonic() < deadline:
        training.submit(path)  # does nothing more, however often
        time.sleep(0.05)
    assert training.worker_of(path) not in (None, killed)
    assert Queue("cpu").waiting() == []
    assert lab.load_run(path).history().head(len(before)).equals(before)

    training.delete(path)
    assert not path.exists() and training.worker_of(path) is None


def test_deleting_ends_a_worker_that_does_not_stop():
    training.submit(path := new_run(ENDLESS))
    wait_for(path, "running", epoch=1)
    os.kill(training.worker_of(path), signal.SIGSTOP)
    training.delete(path, patience=0.2)
    assert not path.exists() and Queue("cpu").current() is None


def test_a_worker_outlives_its_server_only_to_empty_the_queue(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    paths = [new_run(2), new_run(2)]
    for path in paths:
        Queue("cpu").add(path.name)
    release(worker := spawn("u2gnn_lab.jobs.worker", "cpu", log=tmp_path / "log.txt"))
    assert worker.wait(120) == 0
    assert [training.status(path).state for path in paths] == ["finished"] * 2


def test_a_worker_that_cannot_start_fails_its_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    path = new_run(2)
    monkeypatch.setattr(training, "spawn", lambda *_, log: spawn("no_such_module", log=log))
    training.submit(path)
    deadline = time.monotonic() + 120
    while training.status(path).active and time.monotonic() < deadline:
        training.wake()
        time.sleep(0.02)
    assert str(tmp_path / "jobs" / "log.txt") in training.status(path).error
