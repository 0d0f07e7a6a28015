"""Keeps a worker alive for each lane that has jobs waiting."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs import models
from u2gnn_lab.jobs.listing import job_path
from u2gnn_lab.jobs.process import Child
from u2gnn_lab.jobs.queue import MAPS, Queue, Ticket
from u2gnn_lab.paths import home
from u2gnn_lab.store.folder import RunFolder


@dataclass
class _Worker:
    child: Child
    started_for: Ticket | None


_workers: dict[tuple[Path, str], _Worker] = {}
_starting = threading.RLock()


@cache
def devices() -> list[str]:
    """The devices that work here. The first is the one that `auto` takes."""
    from u2gnn_lab.devices import usable_devices

    return usable_devices()


def log_path() -> Path:
    return home() / "jobs" / "log.txt"


def warm() -> None:
    """Start the default device's worker ahead of any job, without waiting for torch here."""
    with _starting:
        if (home(), "auto") not in _workers:
            _start("auto", None)


def wake() -> None:
    """See that every waiting job will be done, or else is marked as failed."""
    with _starting:
        for queue in Queue.all():
            if queue.lane != MAPS and queue.waiting() and queue.lane not in devices():
                for job_id in filter(queue.remove, queue.waiting()):  # its GPU no longer works
                    Queue(devices()[0]).add(job_id)
        for queue in Queue.all():
            if tickets := queue.tickets():
                _staff(queue, tickets)


def mark_failed(job_id: str, error: str) -> None:
    with suppress(LabError, OSError):  # it may be deleted, or the disk full
        RunFolder(job_path(job_id)).update_status(state="failed", error=error)


def _staff(queue: Queue, tickets: list[Ticket]) -> None:
    lane = "auto" if queue.lane == devices()[0] else queue.lane
    worker = _workers.get((home(), lane))
    if worker and worker.child.alive:
        return
    # One that failed before it got to its first job would do so every time.
    if worker and worker.child.process.returncode and worker.started_for in tickets:
        _workers.pop((home(), lane)).child.release()
        for job_id in filter(queue.remove, queue.waiting()):
            mark_failed(job_id, f"The worker could not start: see {log_path()}.")
    else:
        _start(lane, tickets[0])


def _start(lane: str, first: Ticket | None) -> None:
    for key in [key for key in _workers if key[0] != home() or key[1] == lane]:
        _workers.pop(key).child.release()
    child = Child("u2gnn_lab.jobs.worker", lane, *models.offered().values(), log=log_path())
    _workers[home(), lane] = _Worker(child, first)
