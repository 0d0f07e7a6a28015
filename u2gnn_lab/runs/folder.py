"""One run's files. docs/run-folder.md describes them. Every write is atomic."""

from __future__ import annotations

import platform
import re
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from u2gnn_lab import __version__
from u2gnn_lab._util.files import (
    atomic,
    checked_json,
    json_with_checksum,
    load_arrays,
    retry_on_windows,
    runs_folder,
    save_arrays,
)
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.model.loading import bundled_name, name_of

if TYPE_CHECKING:
    from u2gnn_lab.training.plan import Plan

FORMAT = 4
LONGEST_NAME = 120

# The files that more than one module names.
TRAINING = "training.json"
RESULTS = "results.json"
INIT_WEIGHTS = "init.safetensors"
SEEN_LABELS = "seen-labels.safetensors"
FORESTS = "forest.safetensors"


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
        """Read the arrays whose names start with `prefix`, and drop it from their names."""
        with self.reading(name) as path:
            return load_arrays(path, prefix)

    def write_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        (self.path / name).parent.mkdir(exist_ok=True)
        save_arrays(self.path / name, arrays)

    @contextmanager
    def lock(self, patience: float = 1.0) -> Iterator[None]:
        """Hold the lock that training needs. The system frees it if the process dies."""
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
            with self.lock(patience=0.03):  # longer than another reader holds it
                return False
        except RunBusy:
            return True
        except OSError:  # storage that cannot be written, and so is not being trained on
            return False

    def status(self) -> dict[str, Any]:
        """Read the status, whose `state` is created, running, and so on."""
        status = self._status()
        if status["state"] == "running" and not self.locked:
            status = self._status()  # it may have ended in between
            if status["state"] == "running":
                status["state"] = "interrupted"
        if self.has("results.json"):
            status["state"] = "finished"
        return status

    def _status(self) -> dict[str, Any]:
        """Read `status.json`. It is not flushed to disk, so do without it if it is damaged."""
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


def notices_to_json(notices: Sequence[Notice]) -> dict[str, list[str]]:
    return {
        "notices": [str(notice) for notice in notices],
        "notice_codes": [notice.code for notice in notices],
    }


def notices_from_json(stored: Mapping[str, Any]) -> list[Notice]:
    pairs = zip(stored["notice_codes"], stored["notices"], strict=True)
    return [Notice(code, text) for code, text in pairs]


def write_plan(plan: Plan, path: str | Path | None) -> Path:
    """Make a run folder that any process can train. It appears whole, or not at all."""
    target = new_run_path(plan.data.name) if path is None else Path(path).expanduser().resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise LabError(f"{target} already exists and is not empty. Choose another place.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            folder = RunFolder(Path(scratch, "run"))
            folder.path.mkdir()
            folder.write_json("run.json", _record(plan), flush=True)
            folder.write_json("folds.json", plan.splits.to_json(), flush=True)
            folder.write_json("status.json", {"state": "created", "epoch": 0, "seconds": 0.0})
            save_dataset(plan.data, folder.path / "data.safetensors")
            if plan.init is not None:
                folder.write_arrays(INIT_WEIGHTS, dict(plan.init))
            if plan.origin and plan.origin.seen_labels is not None:
                folder.write_arrays(SEEN_LABELS, {"items": plan.origin.seen_labels})
            if target.exists():
                target.rmdir()
            folder.path.rename(target)
    except OSError as error:
        raise LabError(f"Cannot write the run to {target}: {error}") from error
    return target


def _record(plan: Plan) -> dict[str, Any]:
    """Describe the plan as `run.json` does."""
    init = None
    if plan.origin:
        seen = plan.origin.seen_labels
        saw_labels = seen is None or len(seen) > 0
        init = {"id": plan.origin.id, "name": plan.origin.name, "labels": saw_labels}
    versions = {"u2gnn-lab": __version__, "python": platform.python_version()}
    versions |= {package: version(package) for package in ("torch", "numpy", "scikit-learn")}
    return {
        "format": FORMAT,
        "name": plan.run_name,
        "created": datetime.now(UTC).isoformat(),
        "dataset": plan.data.name,
        "model": plan.name,
        "bundled_model": "u2gnn" if plan.builder is None else bundled_name(plan.builder),
        "loss": name_of(plan.loss) if plan.loss else "",
        "init": init,
        "config": plan.config.to_dict(),
        "chosen": plan.chosen.to_dict(),
        "variant": ", ".join(plan.variants),
        "vocabulary": asdict(plan.vocabulary),
        "reads": plan.input_sentence,
        "versions": versions,
    } | notices_to_json(plan.notices)


def new_run_path(dataset: str) -> Path:
    """Choose a fresh place in the runs folder. Its name is the run's id."""
    slug = re.sub(r"[^a-z0-9]+", "-", dataset.lower())[:32].strip("-") or "graphs"
    return runs_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{slug}-{secrets.token_hex(3)}"
