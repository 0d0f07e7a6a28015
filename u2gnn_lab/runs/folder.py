"""One run's files. docs/run-folder.md describes them. Every write is atomic."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from u2gnn_lab._util.files import (
    atomic,
    checked_json,
    json_with_checksum,
    load_arrays,
    retry_on_windows,
    runs_folder,
    save_arrays,
)
from u2gnn_lab.errors import LabError

FORMAT = 3


class RunBusy(LabError):
    """Another process is training this run."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Report whatever goes wrong while a file is read and understood as damage to it."""
        try:
            yield self.path / name
        except LabError:
            raise
        except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
            raise LabError(f"The run in {self.path} is damaged: {name}: {error}") from error

    def read_json(self, name: str) -> dict[str, Any]:
        with self.reading(name) as path:
            return checked_json(retry_on_windows(path.read_bytes))

    def write_json(self, name: str, value: dict[str, Any], flush: bool = False) -> None:
        with atomic(self.path / name, flush) as scratch:
            scratch.write_text(json_with_checksum(value))

    def read_arrays(self, name: str, prefix: str = "") -> dict[str, np.ndarray]:
        """The arrays whose names start with `prefix`, named by the rest."""
        with self.reading(name) as path:
            return load_arrays(path, prefix)

    def write_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        (self.path / name).parent.mkdir(exist_ok=True)
        save_arrays(self.path / name, arrays)

    @contextmanager
    def lock(self, patience: float = 1.0) -> Iterator[None]:
        """Held while training. The system frees it if the process dies."""
        lock = FileLock(self.path / "lock")
        try:
            lock.acquire(timeout=patience, poll_interval=0.01)
        except Timeout:
            raise RunBusy(f"The run in {self.path} is already being trained.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def locked(self) -> bool:
        try:
            with self.lock(patience=0.03):  # outlasts another reader's glance
                return False
        except RunBusy:
            return True
        except OSError:  # storage that cannot be written, and so is not being trained on
            return False

    def status(self) -> dict[str, Any]:
        """`state` is created, running, interrupted, stopped, failed or finished."""
        status = self._status()
        if status["state"] == "running" and not self.locked:
            status = self._status()  # it may have ended in between
            if status["state"] == "running":
                status["state"] = "interrupted"
        if self.has("results.json"):
            status["state"] = "finished"
        return status

    def _status(self) -> dict[str, Any]:
        """It is rewritten too often to be flushed, and nothing in it is needed to go on."""
        status = {"state": "interrupted", "epoch": 0, "seconds": 0.0}
        with suppress(LabError):
            return status | self.read_json("status.json")
        with suppress(LabError, KeyError):
            if self.has("results.json"):
                status["epoch"] = self.read_json("run.json")["config"]["epochs"]
        return status

    def update_status(self, **changes: Any) -> None:
        self.write_json("status.json", self._status() | changes)

    def request_stop(self) -> None:
        (self.path / "stop").touch()


def new_run_path(dataset: str) -> Path:
    """A fresh place in the runs folder. Its name is the run's id."""
    slug = re.sub(r"[^a-z0-9]+", "-", dataset.lower())[:32].strip("-") or "graphs"
    return runs_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{slug}-{secrets.token_hex(3)}"
