"""Training in the background: a queue and a warm worker for each device."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs.process import release, spawn
from u2gnn_lab.jobs.queue import Queue
from u2gnn_lab.paths import home
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.store.manage import delete_run, run_path
from u2gnn_lab.store.record import RunRecord

_workers: dict[tuple[Path, str], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


@dataclass(frozen=True)
class Status:
    state: str  # a run's state, or queued
    epoch: int  # finished epochs
    progress: float
    seconds: float
    device: str
    error: str
    ahead: int  # runs that go before a queued one
    stopping: bool

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def seconds_left(self) -> float | None:
        if not self.progress or self.seconds < 1:
            return None
        return self.seconds * (1 - self.progress) / self.progress


@cache
def devices() -> list[str]:
    """This machine's devices. The first is the one that `auto` takes."""
    import torch

    return [*(f"cuda:{number}" for number in range(torch.cuda.device_count())), "cpu"]


def warm() -> None:
    """Start the default device's worker ahead of any work, without waiting for torch here."""
    _ensure("auto")


def wake() -> None:
    """Make sure of a worker for each device that has runs waiting."""
    for queue in Queue.all():
        if not (waiting := queue.waiting()):
            continue
        device = "auto" if queue.device == devices()[0] else queue.device
        if (worker := _workers.get((home(), device))) and worker.poll() == 1:
            _workers.pop((home(), device), None)  # it raised, and the next would do the same
            for run_id in filter(queue.remove, waiting):
                mark_failed(run_id, f"The training worker could not run: see {_log()}.")
        else:
            _ensure(device)


def mark_failed(run_id: str, error: str) -> None:
    with suppress(LabError, OSError):  # it may be deleted, or the disk full
        RunFolder(run_path(run_id)).update_status(state="failed", error=error)


def _log() -> Path:
    return home() / "jobs" / "log.txt"


def _ensure(device: str) -> None:
    with _starting:
        for other in [key for key in _workers if key[0] != home()]:
            release(_workers.pop(other))
        if (key := (home(), device)) not in _workers or _workers[key].poll() is not None:
            _workers[key] = spawn("u2gnn_lab.jobs.worker", device, log=_log())


def submit(path: Path) -> None:
    """Queue a run of the runs folder, unless it is queued, running or finished already.

    A run from a machine with other devices goes to the default one here.
    """
    now = status(path)
    if not now.active and now.state != "finished":
        queue = Queue(RunRecord(path).config.device)
        (path / "stop").unlink(missing_ok=True)
        (queue if queue.device in devices() else Queue(devices()[0])).add(path.name)
    wake()


def status(path: Path) -> Status:
    """The run's own status, joined with its place in a queue."""
    folder, found, ahead = RunFolder(path), {}, 0
    for queue in Queue.all():  # in the order that a run passes through: waiting, current, folder
        waiting, current = queue.waiting(), queue.current()
        if current and current[1] == path.name:
            found = {"state": "running", "device": queue.device}
        elif path.name in waiting:
            found = {"state": "queued", "device": queue.device}
            ahead = waiting.index(path.name) + bool(current)
    with folder.reading("status.json"):
        own = folder.status()
        own |= {} if own["state"] == "finished" else found
        return Status(
            state=own["state"],
            epoch=int(own["epoch"]),
            progress=min(max(float(own.get("progress", 0)), 0), 1),
            seconds=float(own["seconds"]),
            device=str(own.get("device", "")),
            error=str(own.get("error", "")),
            ahead=ahead,
            stopping=folder.has("stop"),
        )


def stop(path: Path) -> None:
    """Take a run out of its queue, or ask its trainer to stop. Finished epochs are kept."""
    folder = RunFolder(path)
    if any(queue.remove(path.name) for queue in Queue.all()):
        return
    # A trainer clears old requests as it starts, so wait until it has.
    while worker_of(path) and folder.status()["state"] != "running":
        time.sleep(0.02)
    if status(path).active:
        folder.request_stop()


def delete(path: Path, patience: float = 5) -> None:
    """Stop a run and remove it. A worker that is slow to stop is ended, and replaced."""
    for queue in Queue.all():
        queue.remove(path.name)
    deadline = time.monotonic() + patience
    while pid := worker_of(path):
        RunFolder(path).request_stop()
        if time.monotonic() > deadline:
            with suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))  # not on Windows
        time.sleep(0.05)
    delete_run(path)


def worker_of(path: Path) -> int | None:
    """The process id of the worker that has taken this run."""
    taken = filter(None, (queue.current() for queue in Queue.all()))
    return next((pid for pid, run_id in taken if run_id == path.name), None)
