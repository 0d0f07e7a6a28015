"""A long library call in a process of its own, with progress, that a page can find again by id."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import signal
import sys
import threading
import time
import warnings
from pkgutil import resolve_name
from typing import Any

from filelock import FileLock

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import open_dataset, save_dataset
from u2gnn_lab.errors import LabError, LabWarning
from u2gnn_lab.jobs.process import is_held, release, spawn
from u2gnn_lab.paths import home
from u2gnn_lab.store.folder import RunFolder

MOST_KEPT = 30


def start_task(function: str, data: GraphDataset, /, **arguments: Any) -> Task:
    """Call `function`, given as "module:name", as `name(data, progress=report, **arguments)`.

    It calls `report` with the share that is done. Its arguments and result must be JSON values.
    """
    for old in sorted(home().glob("tasks/*"), reverse=True)[MOST_KEPT:]:
        if not is_held(old / "lock"):
            shutil.rmtree(old, ignore_errors=True)
    task = Task(f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")
    task.path.mkdir(parents=True)
    save_dataset(data, task.path / "data.safetensors")
    task.files.write_json("call.json", {"function": function, "arguments": arguments})
    task.start()
    return task


def find_task(task_id: str | None) -> Task | None:
    """The task with this id, which may be any text from a URL."""
    valid = task_id and re.fullmatch(r"[0-9a-f-]{22}", task_id)
    return Task(task_id) if task_id and valid and Task(task_id).files.has("status.json") else None


class Task:
    def __init__(self, task_id: str) -> None:
        self.id, self.path = task_id, home() / "tasks" / task_id
        self.files = RunFolder(self.path)  # the same atomic files and lock as a run's

    @property
    def arguments(self) -> dict[str, Any]:
        return self.files.read_json("call.json")["arguments"]

    def status(self) -> dict[str, Any]:
        """`state` (running, interrupted, stopped, failed or finished), `progress`, `error` and
        `notices`, the warnings that the call gave."""
        status = self.files.status()
        if status["state"] == "starting":
            status["state"] = "running" if is_held(self.path / "starting") else "interrupted"
        return status

    def result(self) -> Any:
        return self.files.read_json("results.json")["result"]

    def start(self) -> None:
        """Make the call, from its beginning, unless it is running or finished."""
        with FileLock(self.path / "starting"):  # two tabs may ask at once
            if not (self.files.locked or self.files.has("results.json")):
                self._spawn()

    def _spawn(self) -> None:
        (self.path / "stop").unlink(missing_ok=True)
        self._write("starting")
        process = spawn("u2gnn_lab.jobs.tasks", self.id, log=self.path / "log.txt")
        release(process)
        while self.files.read_json("status.json")["state"] == "starting":
            if process.returncode is not None:
                self._write("failed", error=f"It could not start: see {self.path / 'log.txt'}.")
            time.sleep(0.02)

    def stop(self) -> None:
        self.files.request_stop()

    def _write(self, state: str, error: str = "") -> None:
        blank = {"state": state, "progress": 0.0, "error": error, "notices": []}
        self.files.write_json("status.json", blank)

    def _perform(self) -> None:
        def watch() -> None:
            while not self.files.has("stop"):
                time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)

        call = self.files.read_json("call.json")
        with FileLock(self.path / "lock"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LabWarning)
            self._write("running")
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                threading.Thread(target=watch, daemon=True).start()
                result = resolve_name(call["function"])(
                    open_dataset(self.path / "data.safetensors"),
                    progress=lambda share: self.files.update_status(progress=share),
                    **call["arguments"],
                )
                said = [str(w.message) for w in caught if issubclass(w.category, LabWarning)]
                self.files.update_status(progress=1.0, notices=list(dict.fromkeys(said)))
                self.files.write_json("results.json", {"result": result})
                self.files.update_status(state="finished")
            except KeyboardInterrupt:
                self.files.update_status(state="stopped")
            except LabError as error:
                self._write("failed", str(error))
            except Exception as error:
                self._write("failed", f"{type(error).__name__}: see {self.path / 'log.txt'}.")
                raise


if __name__ == "__main__":
    Task(sys.argv[1])._perform()
