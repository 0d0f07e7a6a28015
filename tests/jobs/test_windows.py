"""Windows' documented behaviour, injected. None of this has been run on Windows itself."""

import os
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import u2gnn_lab as lab
from tests.jobs.waiting import until
from u2gnn_lab import files
from u2gnn_lab.jobs import control, worker
from u2gnn_lab.jobs.experiment import Request, create_experiment
from u2gnn_lab.jobs.process import Child
from u2gnn_lab.jobs.queue import Queue

WAITS_FOR_ITS_PARENT = """
import os, stat, sys, time
from u2gnn_lab.jobs.process import parent_gone

if stat.S_ISFIFO(os.fstat(0).st_mode) or parent_gone():
    sys.exit(3)
open(sys.argv[1], "w").close()
while not parent_gone():
    time.sleep(0.01)
"""


@pytest.fixture
def experiment():
    return create_experiment(lab.load_dataset(lab.example_path("teams")), Request("audit", {}))


def test_a_file_that_another_process_is_using_is_tried_again(experiment, monkeypatch):
    """Reading a file while it is replaced, or removing one while it is read, is refused."""
    refused = []

    def every_other_time(name):
        real = getattr(Path, name)

        def method(path, *arguments, **more):
            if path.exists() and not path.name.startswith("."):
                refused.append((name, path))
                if refused.count((name, path)) % 2:
                    raise PermissionError(13, "The file is being used by another process")
            return real(path, *arguments, **more)

        return method

    with monkeypatch.context() as patch:
        patch.setattr(files, "on_windows", lambda: True)
        for name in "read_bytes", "read_text", "unlink":
            patch.setattr(Path, name, every_other_time(name))
        (queue := Queue("cpu")).add(experiment.name)
        assert control.status(experiment).state == "queued"
        with queue.turn(os.getpid()) as taken:
            assert taken == experiment.name and control.status(experiment).state == "running"
        assert control.status(experiment).state == "created"
    assert {path.name for _, path in refused} >= {experiment.name, "current", "status.json"}


def test_a_child_has_no_pipe_to_read_and_still_learns_that_its_parent_is_gone(
    tmp_path, monkeypatch
):
    """Importing NumPy hangs while another thread reads a piped standard input."""
    (tmp_path / "waits.py").write_text(WAITS_FOR_ITS_PARENT)
    monkeypatch.syspath_prepend(tmp_path)
    child = Child("waits", tmp_path / "ready", log=tmp_path / "log.txt")
    until(lambda: (tmp_path / "ready").exists() or not child.alive)
    assert child.alive
    child.release()
    assert child.process.wait(60) == 0


def test_a_child_gets_a_process_group_as_start_new_session_is_ignored(tmp_path, monkeypatch):
    given = {}
    monkeypatch.setattr(files, "on_windows", lambda: True)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **how: given.update(how))
    Child("anything", log=tmp_path / "log.txt", idle=True)
    # CREATE_NO_WINDOW, CREATE_NEW_PROCESS_GROUP and IDLE_PRIORITY_CLASS, from Microsoft's table.
    assert given["creationflags"] == 0x08000000 | 0x00000200 | 0x00000040


def test_stopping_needs_no_signal_that_can_be_caught(experiment, tmp_path, monkeypatch):
    """There, `os.kill` with any of these signals ends the process outright."""
    (tmp_path / "sleeps.py").write_text("import time; time.sleep(600)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker, "Child", lambda *_, log: Child("sleeps", log=log))
    kill = os.kill

    def outright(pid, number):
        assert pid != os.getpid()
        kill(pid, signal.SIGKILL)

    monkeypatch.setattr(os, "kill", outright)
    monkeypatch.setattr(control, "signal", SimpleNamespace(SIGTERM=signal.SIGTERM))
    (queue := Queue("cpu")).add(experiment.name)
    with queue.turn(os.getpid()) as taken:
        threading.Timer(0.2, control.stop, [experiment]).start()
        worker._do(taken, "cpu")
    assert control.status(experiment).state == "stopped"
