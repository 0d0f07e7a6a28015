import time

import pytest

import u2gnn_lab as lab
from u2gnn_lab.jobs.tasks import find_task, start_task

CALLS = """
import os, pathlib, time
from u2gnn_lab.errors import LabError, warn

def count(data, progress, gate):
    progress(0.5)
    while not pathlib.Path(gate).exists():
        time.sleep(0.01)
    warn("Adjusted.")
    return {"graphs": len(data)}

def refuse(data, progress):
    raise LabError("Add classes.")

def die(data, progress):
    os._exit(1)
"""
DATA = lab.GraphDataset.from_edges([2, 1], [[0, 1]])


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    (tmp_path / "calls.py").write_text(CALLS)
    monkeypatch.syspath_prepend(tmp_path)


def wait_for(task, **wanted):
    deadline = time.monotonic() + 120
    while not wanted.items() <= (status := task.status()).items():
        assert time.monotonic() < deadline, status
        time.sleep(0.02)
    return status


def test_a_task_reports_progress_stops_resumes_and_is_found_again(tmp_path):
    task = start_task("calls:count", DATA, gate=str(tmp_path / "gate"))
    wait_for(task, state="running", progress=0.5)
    task.stop()
    wait_for(task, state="stopped")
    (tmp_path / "gate").touch()
    (task := find_task(task.id)).start()
    assert wait_for(task, state="finished")["notices"] == ["Adjusted."]
    assert task.result() == {"graphs": 2}


def test_a_refusal_and_a_death_are_told_apart():
    assert wait_for(start_task("calls:refuse", DATA), state="failed")["error"] == "Add classes."
    assert wait_for(start_task("calls:die", DATA), state="interrupted")["error"] == ""


@pytest.mark.parametrize("text", [None, "", "../runs", "20260101-000000-abcdef", "." * 22])
def test_other_text_finds_no_task(text):
    assert find_task(text) is None
