"""The queue and its worker, with real processes."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import u2gnn_lab as lab
from tests.app.jobs.waiting import has_ended, until, wait_for
from tests.notices import may_warn
from u2gnn_lab.app.jobs import control, models, worker, workers
from u2gnn_lab.app.jobs.control import start_presets, start_run
from u2gnn_lab.app.jobs.workers import Queue
from u2gnn_lab.data.load import example_path
from u2gnn_lab.runs.folder import RunFolder
from u2gnn_lab.runs.train import create_run

ENDLESS = 10_000
OWN_MODEL = """
from u2gnn_lab.model.u2gnn import U2GNN
open(__file__ + ".ran", "w").close()
class Mine(U2GNN):
    pass
"""


def new_run(epochs):
    config = lab.Config(preset="paper", epochs=epochs, folds=2, hidden=8, device="cpu")
    return create_run(lab.load_dataset(example_path("teams")), config)


def test_tickets_made_in_one_instant_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1)  # Windows' clock moves in steps of 16 ms
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    for name in "zyxwvuz":
        Queue("cpu").add(name)
    assert Queue("cpu").waiting() == list("zyxwvu")


def test_runs_take_turns_and_can_be_stopped_or_withdrawn():
    first, second, withdrawn, third = new_run(ENDLESS), new_run(2), new_run(2), new_run(2)
    for path in first, second, withdrawn, third, second:
        control.submit(path)
    wait_for(first, "running", epoch=1)
    waiting = [control.status(path) for path in (second, withdrawn, third)]
    assert [(now.state, now.ahead) for now in waiting] == [("queued", n) for n in (1, 2, 3)]

    control.stop(withdrawn)
    control.stop(first)
    wait_for(third, "finished")
    states = [control.status(path).state for path in (first, second, withdrawn)]
    assert states == ["stopped", "finished", "created"]


def test_a_run_that_cannot_be_read_fails_alone():
    broken, next_one = new_run(2), new_run(2)
    (broken / "data.safetensors").write_bytes(b"cut")
    control.submit(broken)
    control.submit(next_one)
    wait_for(next_one, "finished")
    assert "data.safetensors" in wait_for(broken, "failed").error


def test_a_run_from_another_machine_takes_a_device_that_is_here():
    folder = RunFolder(new_run(2))
    record = folder.read_json("run.json")
    record["config"]["device"] = "cuda:77"
    folder.write_json("run.json", record)
    control.submit(folder.path)
    assert wait_for(folder.path, "finished").device == workers.devices()[0]


def test_a_killed_worker_leaves_an_interrupted_run_that_resumes_once():
    control.submit(path := new_run(ENDLESS))
    wait_for(path, "running", epoch=2)
    os.kill(killed := control.worker_of(path), signal.SIGKILL)
    reached = wait_for(path, "interrupted").epoch
    before = lab.load_run(path).history()

    control.submit(path)
    deadline = time.monotonic() + 120
    while control.status(path).epoch <= reached and time.monotonic() < deadline:
        control.submit(path)  # does nothing more, however often
        time.sleep(0.05)
    assert control.worker_of(path) not in (None, killed)
    assert Queue("cpu").waiting() == []
    assert lab.load_run(path).history().head(len(before)).equals(before)

    control.delete(path)
    assert not path.exists() and control.worker_of(path) is None


def test_deleting_ends_a_worker_that_hangs():
    control.submit(path := new_run(ENDLESS))
    wait_for(path, "running", epoch=1)
    os.kill(control.worker_of(path), signal.SIGSTOP)
    control.delete(path)
    assert not path.exists() and Queue("cpu").current() is None


def test_a_run_that_a_notebook_trains_is_asked_to_stop():
    run = lab.load_run(new_run(ENDLESS))
    run.resume(progress=False, callback=lambda row: control.stop(run.path))
    assert (run.state, control.status(run.path).epoch) == ("stopped", 1)


def test_asking_twice_at_once_starts_one_run():
    data, paths = lab.load_dataset(example_path("teams")), []
    config = lab.Config(preset="paper", epochs=ENDLESS, folds=2, hidden=8)
    clicks = [threading.Thread(target=lambda: paths.append(start_run(data, config))) for _ in "ab"]
    for click in clicks:
        click.start()
    for click in clicks:
        click.join()
    assert paths[0] == paths[1] != start_run(data, config.replace(seed=1))
    assert (
        lab.load_run(paths[0]).name == "teams, paper, supervised, epochs=10000, folds=2, hidden=8"
    )


def test_the_presets_are_trained_once_however_often_they_are_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(workers, "wake", lambda: None)
    data = lab.load_dataset(example_path("teams"))
    grouped = create_run(
        data, lab.Config(preset="paper"), groups=[graph // 2 for graph in range(30)]
    )
    first = start_presets(data, ["paper", "plus"])
    control.stop(first[1])
    assert start_presets(data, ["paper", "plus"]) == first and grouped not in first
    assert [control.status(path).state for path in first] == ["queued"] * 2


def test_a_worker_outlives_its_server_only_to_empty_the_queue(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    paths = [new_run(2), new_run(2)]
    for path in paths:
        Queue("cpu").add(path.name)
    start = "from u2gnn_lab.app.jobs import workers; print(workers.spawn(%r, 'cpu').pid)"
    pid = subprocess.check_output([sys.executable, "-c", start % worker.__name__])
    until(lambda: has_ended(int(pid)))
    assert [control.status(path).state for path in paths] == ["finished"] * 2


def test_a_worker_leaves_the_queue_to_another_once_the_model_is_edited(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(worker.edits, "_LOADED", {})
    Queue("cpu").add((path := new_run(2)).name)
    worker.serve(os.getppid(), "cpu")
    assert control.status(path).state == "queued"


@pytest.mark.parametrize("death", ["raise SystemExit(1)", "import os; os.kill(os.getpid(), 9)"])
def test_a_worker_that_cannot_start_fails_its_runs(tmp_path, monkeypatch, death):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    (tmp_path / "doomed.py").write_text(death)
    monkeypatch.syspath_prepend(tmp_path)
    spawn = workers.spawn
    monkeypatch.setattr(workers, "spawn", lambda *_: spawn("doomed"))
    control.submit(path := new_run(2))
    assert str(tmp_path / "jobs" / "log.txt") in wait_for(path, "failed").error


def test_a_ticket_for_a_gpu_that_no_longer_works_is_served_elsewhere():
    Queue("cuda:77").add((path := new_run(2)).name)
    assert wait_for(path, "finished").device == workers.devices()[0]


@may_warn("Training with autograd")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("def __init__(self, *_, **more): self.heed", "mine.py, line 5. AttributeError"),
        ("def train(self, on=True): return super().train(on and 1 / 0)", "line 5. ZeroDivision"),
        ("def forward(self", "mine.py, line 5. SyntaxError"),
        ("def __init__(self): ...", "in Mine. TypeError: Mine.__init__()"),
    ],
)
def test_a_bug_in_a_users_model_is_shown_with_its_place(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(control, "submit", lambda path: None)
    (file := tmp_path / "mine.py").write_text(OWN_MODEL.replace("pass", line))
    models.offer([f"{file}:Mine"])
    try:
        data = lab.load_dataset(example_path("teams"))
        path = start_run(data, lab.Config(preset="plus", epochs=1, folds=2), model="Mine")
        worker.do(path.name, "cpu")
        error = control.status(path).error
    except lab.LabError as refusal:
        error = str(refusal)
    assert message in error


def test_a_users_model_is_loaded_only_when_it_is_on_offer(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    (file := tmp_path / "mine.py").write_text(OWN_MODEL)
    data, config = lab.load_dataset(example_path("teams")), lab.Config(epochs=1, folds=2)
    for name in "Mine", f"{file}:Mine":
        with pytest.raises(lab.LabError, match="was not given the model"):
            start_run(data, config, model=name)
    ran = tmp_path / "mine.py.ran"
    assert not ran.exists()

    models.offer([f"{file}:Mine"])
    wait_for(path := start_run(data, config, model="Mine"), "finished")
    assert type(models.open_run(path).model().network).__name__ == "Mine"
    models.offer([])
    ran.unlink()
    run = models.open_run(path)
    assert run.score and "Mine" in run.model_problem and not ran.exists()
