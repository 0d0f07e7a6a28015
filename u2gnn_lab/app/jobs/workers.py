"""The queues of waiting jobs, and the worker process that serves each.

A queue is files, which any process can add to and a restart keeps. Each device has a lane, which
does one job at a time. Maps have their own, so that they never wait for a sweep.

jobs/LANE/waiting/ID   a ticket that holds its place in the order; the lowest goes first
jobs/LANE/lock         held by the worker for as long as it does a job
jobs/LANE/current      that worker's process id, and its job's id
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from filelock import FileLock, Timeout

from u2gnn_lab._util import files
from u2gnn_lab._util.files import atomic, home, retry_on_windows
from u2gnn_lab.app.jobs import models
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.folder import RunFolder

MAPS = "maps"
Ticket = tuple[bytes, str]  # a place in the order, and a job's id


class Queue:
    def __init__(self, lane: str) -> None:
        self.lane = lane
        self.path = home() / "jobs" / lane.replace(":", "-")

    @staticmethod
    def all() -> list[Queue]:
        return [Queue(p.parent.name.replace("-", ":")) for p in home().glob("jobs/*/waiting")]

    def tickets(self) -> list[Ticket]:
        tickets = []
        for ticket in self.path.glob("waiting/[!.]*"):
            with suppress(FileNotFoundError):
                tickets.append((retry_on_windows(ticket.read_bytes), ticket.name))
        # Of maps, the newest is the one that somebody is looking at.
        return sorted(tickets, reverse=self.lane == MAPS)

    def waiting(self) -> list[str]:
        return [job_id for _, job_id in self.tickets()]

    def add(self, job_id: str) -> None:
        ticket = self.path / "waiting" / job_id
        ticket.parent.mkdir(parents=True, exist_ok=True)
        if not ticket.exists():
            # The time, or just after the last ticket's: Windows' clock moves in steps of 16 ms.
            after = [int(place) + 1 for place, _ in self.tickets() if place.isdigit()]
            with atomic(ticket) as scratch:
                scratch.write_text(f"{max([time.time_ns(), *after]):020}")

    def remove(self, job_id: str) -> bool:
        """Remove a ticket, and return whether it was there. Of two callers, only one gets True."""
        try:
            retry_on_windows((self.path / "waiting" / job_id).unlink)
        except FileNotFoundError:
            return False
        return True

    def current(self) -> tuple[int, str] | None:
        """Return the busy worker's process id and its job's id. A dead worker holds no lock."""
        with suppress(FileNotFoundError):
            if RunFolder(self.path).locked:
                taken = retry_on_windows((self.path / "current").read_bytes)
                pid, job_id = taken.decode().split(" ", 1)
                return int(pid), job_id
        return None

    @contextmanager
    def turn(self) -> Iterator[str | None]:
        """Hold the lane and take the first ticket. None if it is busy or nothing waits."""
        try:
            held = FileLock(self.path / "lock").acquire(timeout=0.1, poll_interval=0.01)
        except Timeout:
            yield None
            return
        with held:
            try:
                yield next(filter(self._take, self.waiting()), None)
            finally:
                retry_on_windows(partial((self.path / "current").unlink, missing_ok=True))

    def _take(self, job_id: str) -> bool:
        with atomic(self.path / "current") as scratch:  # first, so the job never looks forgotten
            scratch.write_text(f"{os.getpid()} {job_id}", "utf-8")
        return self.remove(job_id)


_NEW_PROCESS_GROUP, _NO_WINDOW = 0x200, 0x8000000  # `subprocess` names these only on Windows
# Each lane's worker, and the ticket that it was started for.
_workers: dict[Path, tuple[subprocess.Popen, Ticket | None]] = {}
_starting = threading.Lock()


@cache
def devices() -> list[str]:
    """List the devices that work here. The first is the one that `auto` takes."""
    from u2gnn_lab._util.devices import usable_devices

    return usable_devices()


def log_path() -> Path:
    return home() / "jobs" / "log.txt"


def warm() -> None:
    """Start the default device's worker ahead of any job, without waiting for torch here."""
    with _starting:
        if Queue("auto").path not in _workers:
            _start("auto", None)


def wake() -> None:
    """Start a worker for each lane with waiting jobs, or fail them if none can start."""
    with _starting:
        for queue in Queue.all():
            lane = "auto" if queue.lane == devices()[0] else queue.lane
            worker, started_for = _workers.get(Queue(lane).path, (None, None))
            tickets = queue.tickets()
            if not tickets or (worker and worker.poll() is None):
                continue
            if worker and worker.returncode and started_for in tickets:  # it died at its start
                for job_id in filter(queue.remove, queue.waiting()):
                    mark_failed(job_id, f"The worker could not start: see {log_path()}.")
            else:
                _start(lane, tickets[0])


def mark_failed(job_id: str, error: str) -> None:
    from u2gnn_lab.app.jobs.experiment import job_path  # imports torch, which `warm` must not

    with suppress(LabError, OSError):  # it may be deleted, or the disk full
        RunFolder(job_path(job_id)).update_status(state="failed", error=error)


def spawn(module: str, *arguments: str) -> subprocess.Popen:
    """Run `python -m MODULE PARENT ARGUMENTS` outside this terminal, so that Ctrl-C spares it."""
    # OpenMP's threads spin while they wait, which is ruinous when a browser wants the cores.
    environment = {"GOMP_SPINCOUNT": "3000", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    log_path().parent.mkdir(parents=True, exist_ok=True)
    with log_path().open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(os.getpid()), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=_NEW_PROCESS_GROUP | _NO_WINDOW if files.on_windows() else 0,
        )


def _start(lane: str, first: Ticket | None) -> None:
    worker = spawn("u2gnn_lab.app.jobs.worker", lane, *models.offered().values())
    _workers[Queue(lane).path] = worker, first
