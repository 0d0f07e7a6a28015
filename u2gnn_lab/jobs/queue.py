"""One device's waiting runs, as files, which any process can add to and a restart keeps.

jobs/DEVICE/waiting/RUN   a ticket that holds the time it was made; the oldest goes first
jobs/DEVICE/lock          held by the worker for as long as it trains
jobs/DEVICE/current       that worker's process id and run
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from u2gnn_lab.files import atomic
from u2gnn_lab.jobs.process import is_held
from u2gnn_lab.paths import home


class Queue:
    def __init__(self, device: str) -> None:
        self.device = "cuda:0" if device == "cuda" else device
        self.path = home() / "jobs" / self.device.replace(":", "-")

    @staticmethod
    def all() -> list[Queue]:
        return [Queue(p.parent.name.replace("-", ":")) for p in home().glob("jobs/*/waiting")]

    def waiting(self) -> list[str]:
        tickets = []
        for ticket in self.path.glob("waiting/[!.]*"):
            with suppress(FileNotFoundError):
                tickets.append((ticket.read_text(), ticket.name))
        return [run_id for _, run_id in sorted(tickets)]

    def add(self, run_id: str) -> None:
        (self.path / "waiting").mkdir(parents=True, exist_ok=True)
        if not (ticket := self._ticket(run_id)).exists():
            with atomic(ticket) as scratch:  # a file's own time is too coarse to keep the order
                scratch.write_text(f"{time.time_ns():020}")

    def remove(self, run_id: str) -> bool:
        """Whether it was still waiting. Of a worker and a canceller, exactly one is told so."""
        try:
            self._ticket(run_id).unlink()
        except FileNotFoundError:
            return False
        return True

    def current(self) -> tuple[int, str] | None:
        """The process that is training on this device, and its run."""
        with suppress(FileNotFoundError):
            pid, run_id = (self.path / "current").read_text("utf-8").split(" ", 1)
            if is_held(self.path / "lock"):
                return int(pid), run_id
        return None

    @contextmanager
    def turn(self, pid: int) -> Iterator[str | None]:
        """Hold the device and take the oldest ticket. None if it is busy or nothing waits."""
        try:
            held = FileLock(self.path / "lock").acquire(timeout=0.1, poll_interval=0.01)
        except Timeout:
            yield None
            return
        with held:
            try:
                yield next((run_id for run_id in self.waiting() if self._take(pid, run_id)), None)
            finally:
                (self.path / "current").unlink(missing_ok=True)

    def _take(self, pid: int, run_id: str) -> bool:
        with atomic(self.path / "current") as scratch:  # first, so the run never looks forgotten
            scratch.write_text(f"{pid} {run_id}", "utf-8")
        return self.remove(run_id)

    def _ticket(self, run_id: str) -> Path:
        return self.path / "waiting" / run_id
