"""Windows' documented behaviour, injected. None of this has been run on Windows itself."""

import subprocess
from pathlib import Path

import pytest

import u2gnn_lab as lab
from u2gnn_lab._util import files
from u2gnn_lab.app.jobs import control, workers
from u2gnn_lab.app.jobs.experiment import Request, create_experiment
from u2gnn_lab.app.jobs.workers import Queue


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
        with queue.turn() as taken:
            assert taken == experiment.name and control.status(experiment).state == "running"
        assert control.status(experiment).state == "created"
    assert {path.name for _, path in refused} >= {experiment.name, "current", "status.json"}


def test_a_worker_has_its_own_process_group_and_no_pipe_to_read(monkeypatch):
    """`start_new_session` is ignored, and importing NumPy hangs on a piped standard input."""
    given = {}
    monkeypatch.setattr(files, "on_windows", lambda: True)
    monkeypatch.setattr(subprocess, "Popen", lambda command, **how: given.update(how))
    workers.spawn("anything")
    # CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP, from Microsoft's table.
    assert given["creationflags"] == 0x08000000 | 0x00000200
    assert given["stdin"] == subprocess.DEVNULL
