"""The jobs that wait, as files, which any process can add to and a restart keeps.

Each device has a lane, which does one job at a time. Maps have their own, so that a look at a
finished run never waits for a sweep.

jobs/LANE/waiting/ID   a ticket that holds its place in the order; the lowest goes first
jobs/LANE/lock         held by the worker for as long as it does a job
jobs/LANE/current      that worker's process id, and its job's id
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from u2gnn_lab.files import atomic, patiently
from u2gnn_lab.jobs.process import is_held
from u2gnn_lab.paths import home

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
                tickets.append((patiently(ticket.read_bytes), ticket.name))
        # Of maps, the newest is the one that somebody is looking at.
        return sorted(tickets, reverse=self.lane == MAPS)

    def waiting(self) -> list[str]:
        return [job_id for _, job_id in self.tickets()]

    def add(self, job_id: str) -> None:
        (self.path / "waiting").mkdir(parents=True, exist_ok=True)
        if (ticket := self._ticket(job_id)).exists():
            return
        with atomic(ticket) as scratch:
            scratch.write_text(f"{self._next_place():020}")

    def remove(self, job_id: str) -> bool:
        """Whether it was still waiting. Of a worker and a canceller, exactly one is told so."""
        try:
            patiently(self._ticket(job_id).unlink)
        except FileNotFoundError:
            return False
        return True

    def current(self) -> tuple[int, str] | None:
        """The worker that is busy in this lane, and its job."""
        with suppress(FileNotFoundError):
            pid, job_id = patiently((self.path / "current").read_bytes).decode().split(" ", 1)
            if is_held(self.path / "lock"):
                return int(pid), job_id
        return None

    @contextmanager
    def turn(self, pid: int) -> Iterator[str | None]:
        """Hold the lane and take the first ticket. None if it is busy or nothing waits."""
        try:
            held = FileLock(self.path / "lock").acquire(timeout=0.1, poll_interval=0.01)
        except Timeout:
            yield None
            return
        with held:
            try:
                yield next((job_id for job_id in self.waiting() if self._take(pid, job_id)), None)
            finally:
                patiently(partial((self.path / "current").unlink, missing_ok=True))

    def _next_place(self) -> int:
        """The time, or just after the last ticket's: Windows' clock moves in steps of 16 ms."""
        taken = [int(place) + 1 for place, _ in self.tickets() if place.isdigit()]
        return max([time.time_ns(), *taken])

    def _take(self, pid: int, job_id: str) -> bool:
        with atomic(self.path / "current") as scratch:  # first, so the job never looks forgotten
            scratch.write_text(f"{pid} {job_id}", "utf-8")
        return self.remove(job_id)

    def _ticket(self, job_id: str) -> Path:
        return self.path / "waiting" / job_id
