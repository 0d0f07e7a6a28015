"""What a page does with any job: queue it, follow it, stop it and delete it."""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from u2gnn_lab.jobs import workers
from u2gnn_lab.jobs.experiment import Experiment, is_experiment
from u2gnn_lab.jobs.queue import Queue
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.store.manage import delete_folder, read_status
from u2gnn_lab.store.record import RunRecord


@dataclass(frozen=True)
class Status:
    state: str  # a run's state, or queued
    progress: float  # the share that is done
    seconds: float
    epoch: int  # finished epochs, of a run
    stage: str  # what is happening, if the job says
    device: str
    error: str
    ahead: int  # jobs that go before a queued one
    stopping: bool

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def seconds_left(self) -> float | None:
        if not self.progress or self.seconds < 1:
            return None
        return self.seconds * (1 - self.progress) / self.progress


def submit(path: Path, lane: str | None = None) -> None:
    """Queue a job, unless it is queued, running or finished already.

    By default it goes to its own device or, if that does not work here, to the default one.
    """
    now = status(path)
    if not now.active and now.state != "finished":
        (path / "stop").unlink(missing_ok=True)
        Queue(lane or _device_for(path)).add(path.name)
    workers.wake()


def _device_for(path: Path) -> str:
    config = Experiment(path).chosen if is_experiment(path) else RunRecord(path).config
    return config.device if config.device in workers.devices() else workers.devices()[0]


def status(path: Path) -> Status:
    """The job's own status, joined with its place in a queue."""
    folder, found, ahead = RunFolder(path), {}, 0
    # In the order that a job passes through: waiting, current, folder.
    for queue in [] if folder.has("results.json") else Queue.all():
        waiting, current = queue.waiting(), queue.current()
        if current and current[1] == path.name:
            found = {"state": "running", "device": queue.lane}
        elif path.name in waiting:
            found = {"state": "queued", "device": queue.lane}
            ahead = waiting.index(path.name) + bool(current)
    own = read_status(folder)
    if own["state"] != "finished":
        own |= found
    with folder.reading("status.json"):
        return Status(
            state=own["state"],
            progress=min(max(float(own.get("progress", 0)), 0), 1),
            seconds=float(own.get("seconds", 0)),
            epoch=int(own.get("epoch", 0)),
            stage=str(own.get("stage", "")),
            device=str(own.get("device", "")),
            error=str(own.get("error", "")),
            ahead=ahead,
            stopping=folder.has("stop"),
        )


def stop(path: Path) -> None:
    """Take a job out of its queue, or ask it to stop. Finished epochs and trials are kept."""
    if any(queue.remove(path.name) for queue in Queue.all()) or not status(path).active:
        return
    folder = RunFolder(path)
    starting = folder.status()["state"] != "running"
    folder.request_stop()

    def repeat() -> None:
        """A trainer clears old requests as it starts, which can take a while."""
        while worker_of(path) and folder.status()["state"] != "running":
            time.sleep(0.05)
        if worker_of(path):
            with suppress(OSError):  # it has been deleted
                folder.request_stop()

    if starting:
        threading.Thread(target=repeat, daemon=True).start()


def delete(path: Path, patience: float = 5) -> None:
    """Stop a job and remove it. A worker that is slow to stop is ended, and replaced."""
    for queue in Queue.all():
        queue.remove(path.name)
    deadline = time.monotonic() + patience
    while pid := worker_of(path):
        RunFolder(path).request_stop()
        if time.monotonic() > deadline:
            with suppress(OSError):  # it has just ended
                # Windows has no SIGKILL, and there any other signal ends a process outright.
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.05)
    delete_folder(path)


def worker_of(path: Path) -> int | None:
    """The process id of the worker that has taken this job."""
    taken = filter(None, (queue.current() for queue in Queue.all()))
    return next((pid for pid, job_id in taken if job_id == path.name), None)
