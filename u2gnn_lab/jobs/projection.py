"""Asks the projection worker for a map. One long-lived worker serves every tab and server.

A request is a file in the home's `projections` folder. Beside it, the worker keeps a status.
"""

from __future__ import annotations

import json
import subprocess
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from u2gnn_lab.files import atomic
from u2gnn_lab.jobs.process import is_held, spawn
from u2gnn_lab.paths import home

if TYPE_CHECKING:
    from u2gnn_lab.explain.projection import Recipe
    from u2gnn_lab.run import Run

LOCK = "worker.lock"
_starting = threading.Lock()
_workers: dict[Path, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class Status:
    share: float = 0.0
    stage: str = "Waiting for the projection worker"
    error: str = ""
    pid: int = 0


def request(run: Run, recipe: Recipe) -> Status:
    """Queue a map unless it is queued already, see that a worker is alive, and say how it stands.

    The map is ready when `explain.projection.saved` finds it.
    """
    path = _request_path(run, recipe)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, {"run": str(run.path), "recipe": asdict(recipe)})
    status = read_status(path) or Status()
    if not status.error:
        _wake(path.parent)
    return status


def retry(run: Run, recipe: Recipe) -> None:
    """Forget a request's failure, so that the worker takes it again."""
    path = _request_path(run, recipe)
    if (status := read_status(path)) and status.error:
        path.with_suffix(".status").unlink(missing_ok=True)


def read_status(path: Path) -> Status | None:
    """None until the worker has taken the request."""
    try:
        return Status(**json.loads(path.with_suffix(".status").read_bytes()))
    except FileNotFoundError:
        return None


def write(path: Path, value: dict) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value))


def _request_path(run: Run, recipe: Recipe) -> Path:
    return home() / "projections" / f"{run.path.name}-{recipe.name}.request"


def _wake(folder: Path) -> None:
    with _starting:
        alive = folder in _workers and _workers[folder].poll() is None
        if not alive and not is_held(folder / LOCK):
            module = "u2gnn_lab.jobs.projection_worker"
            _workers[folder] = spawn(module, folder, log=folder / "worker.log")
