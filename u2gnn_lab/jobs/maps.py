"""t-SNE and UMAP maps as jobs, and compiling UMAP before anybody asks for it.

A request is a folder under `projections/`, which goes once the map is saved in its run.
"""

from __future__ import annotations

import hashlib
import shutil
import sys
import threading
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from u2gnn_lab.files import patiently
from u2gnn_lab.jobs import control, models, workers
from u2gnn_lab.jobs.listing import MAP_REQUESTS
from u2gnn_lab.jobs.process import Child, end_with_parent, is_held
from u2gnn_lab.jobs.queue import MAPS
from u2gnn_lab.paths import home
from u2gnn_lab.store.folder import RunFolder

if TYPE_CHECKING:
    from u2gnn_lab.explain.projection import Recipe
    from u2gnn_lab.run import Run

_asking = threading.Lock()


def request(run: Run, recipe: Recipe) -> control.Status | None:
    """Queue a map unless it has been asked for, and say how it stands. None if it has just gone.

    It is ready when `explain.projection.saved` finds it.
    """
    folder = RunFolder(_request_path(run, recipe))
    with _asking:
        if not folder.has("map.json") and not control.worker_of(folder.path):
            folder.path.mkdir(parents=True, exist_ok=True)
            folder.write_json("status.json", {"state": "created"})
            folder.write_json("map.json", {"run": str(run.path), "recipe": asdict(recipe)})
        if control.status(folder.path).state == "created":
            control.submit(folder.path, MAPS)
    workers.wake()
    status = control.status(folder.path)
    return status if folder.has("map.json") else None


def retry(run: Run, recipe: Recipe) -> None:
    """Queue a request again, after it failed or its worker died."""
    if (path := _request_path(run, recipe)).exists():
        control.submit(path, MAPS)


def _request_path(run: Run, recipe: Recipe) -> Path:
    return home() / MAP_REQUESTS / f"{run.path.name}-{recipe.name}"


def answer(path: Path) -> None:
    """In the worker: compute the map, and save it in its run."""
    from u2gnn_lab.explain.projection import Recipe, compute, save, saved

    folder = RunFolder(path)

    def report(share: float, stage: str) -> None:
        folder.update_status(state="running", progress=share, stage=stage, error="")

    report(0, "Reading the embeddings")
    asked = folder.read_json("map.json")
    if Path(asked["run"]).exists():
        run = models.open_run(Path(asked["run"]))
        recipe = Recipe(**asked["recipe"]).settled(run)
        if not saved(run, recipe):
            save(compute(run, recipe, report))
    patiently(lambda: shutil.rmtree(path))


def compiled_marker() -> Path:
    """Exists once this installation's UMAP is compiled. Numba keeps the result beside UMAP."""
    return home() / "cache" / f"umap-{_installation()}"


@cache
def _installation() -> str:
    parts = [sys.prefix, sys.version, *map(version, ("umap-learn", "pynndescent", "numba"))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@cache
def compile_umap(marker: Path) -> Child | None:
    """Compile UMAP at the lowest priority, unless that is done or under way. Tried once."""
    if marker.exists() or is_held(marker.with_suffix(".lock")):
        return None
    return Child(__name__, marker, log=workers.log_path(), idle=True)


def _compile(marker: Path) -> None:
    from u2gnn_lab.explain.reducers import exercise_umap

    marker.parent.mkdir(exist_ok=True)
    with FileLock(marker.with_suffix(".lock")):
        exercise_umap()
        marker.touch()


if __name__ == "__main__":
    end_with_parent()
    _compile(Path(sys.argv[1]))
