"""t-SNE and UMAP maps as jobs, and compiling UMAP before anybody asks for it.

Pages never call UMAP themselves: they are threads of one process, which it could abort.
A request is a folder under `projections/`, which goes once the map is saved in its run.
"""

import hashlib
import shutil
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

from u2gnn_lab._util.files import home, retry_on_windows
from u2gnn_lab._util.parent import end_with
from u2gnn_lab.app.jobs import control, models, workers
from u2gnn_lab.app.jobs.experiment import MAP_REQUESTS
from u2gnn_lab.app.jobs.workers import MAPS
from u2gnn_lab.explain.projection import Recipe, compute, exercise_umap, save, saved
from u2gnn_lab.runs.folder import RunFolder
from u2gnn_lab.runs.run import Run

_asking = threading.Lock()


def request(run: Run, recipe: Recipe) -> control.Status | None:
    """Queue a map unless it has been asked for, and say how it stands. None if it has just gone.

    It is ready when `explain.projection.saved` finds it.
    """
    folder = RunFolder(_request_path(run, recipe))
    with _asking:
        if not folder.has("map.json") and not control.worker_of(folder.path):
            folder.path.mkdir(parents=True, exist_ok=True)
            folder.write_json("map.json", {"run": str(run.path), "recipe": asdict(recipe)})
            control.submit(folder.path, MAPS)
    workers.wake()
    status = control.status(folder.path)
    return status if folder.has("map.json") else None


def retry(run: Run, recipe: Recipe) -> None:
    """Queue a request again, after it failed or its worker died."""
    path = _request_path(run, recipe)
    if path.exists():
        control.submit(path, MAPS)


def _request_path(run: Run, recipe: Recipe) -> Path:
    return home() / MAP_REQUESTS / f"{run.path.name}-{recipe.name}"


def answer(path: Path) -> None:
    """Compute the map, and save it in its run. The worker calls this."""
    folder = RunFolder(path)

    def report(share: float, stage: str) -> None:
        folder.update_status(state="running", progress=share, stage=stage, error="")

    report(0, "Reading the embeddings")
    asked = folder.read_json("map.json")
    if Path(asked["run"]).exists():
        run = models.open_run(Path(asked["run"]))
        recipe = Recipe(**asked["recipe"]).settled(run)
        if not saved(run, recipe):
            with threadpool_limits(1):  # threads wait on each other when a run shares the cores
                save(compute(run, recipe, report))
    retry_on_windows(lambda: shutil.rmtree(path))


@cache
def _installation() -> str:
    parts = [sys.prefix, sys.version, *map(version, ("umap-learn", "pynndescent", "numba"))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def compiled_marker() -> Path:
    """Name the file that exists once this installation's UMAP is compiled."""
    return home() / "cache" / f"umap-{_installation()}"


@cache
def compile_umap(marker: Path) -> None:
    """Compile UMAP in the background, unless that is done. Each dashboard tries once."""
    if not marker.exists():
        pid = workers.spawn(__name__).pid
        with suppress(OSError, psutil.Error):
            psutil.Process(pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
            # A Linux desktop shares the processor between sessions first, whatever their priority.
            Path(f"/proc/{pid}/autogroup").write_text("19")


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    exercise_umap()
    compiled_marker().parent.mkdir(exist_ok=True)
    compiled_marker().touch()
