"""The runs folder as a whole: finding, listing, renaming and deleting runs."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from u2gnn_lab._util.files import home, retry_on_windows, runs_folder
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError, score_warnings
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.runs.folder import LONGEST_NAME, RunBusy, RunFolder
from u2gnn_lab.runs.migrate import OLD_STATES
from u2gnn_lab.runs.run import Run

STATES = ("created", "running", "interrupted", "stopped", "failed", "finished")


@dataclass(frozen=True)
class Listing:
    """A run or an experiment at a glance. A damaged one has nothing after `damage`."""

    path: Path
    name: str
    state: str
    damage: str = ""
    created: datetime | None = None
    dataset: str = ""
    config: Config | None = None  # a run's
    scores: tuple[Score, ...] = ()  # a run's; the first is the one to report
    kind: str = "run"  # or an experiment's tool
    finding: str = ""  # an experiment's summary
    warnings: tuple[str, ...] = ()  # why its scores are too high

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def title(self) -> str:
        return f"{self.name} · {self.short_id}"

    @property
    def short_id(self) -> str:
        """The random end of a generated id, which tells apart runs with the same name."""
        return re.sub(r"^\d{8}-\d{6}-(.*-)?(?=[0-9a-f]{6}$)", "", self.id)


def run_path(run_id: str) -> Path:
    return find_folder(run_id, "runs")


def find_folder(work_id: str, *places: str) -> Path:
    """Find a folder by its id in these places. No text of an id can lead outside them."""
    for place in places:
        for path in folders_in(home() / place):
            if path.name == work_id:
                return path
    raise LabError(f"There is no run or experiment {work_id!r:.80} here. It may have been deleted.")


def list_runs() -> list[Listing]:
    """List every run, newest first, then the damaged ones."""
    return newest_first(map(describe_run, folders_in(runs_folder())))


def newest_first(listed: Iterable[Listing]) -> list[Listing]:
    return sorted(
        listed, key=lambda work: (-work.created.timestamp() if work.created else 0, work.id)
    )


def read_status(folder: RunFolder) -> dict[str, Any]:
    """Read the status, and check that its state is one of `STATES`."""
    with folder.reading("status.json"):
        status = folder.status()
        status["state"] = OLD_STATES.get(status["state"], status["state"])
        if status["state"] not in STATES:
            raise ValueError("it is not a status")
    return status


def describe_run(path: Path) -> Listing:
    try:
        run = Run(path)
        with run.folder.reading("run.json"):
            created = datetime.fromisoformat(run.created).astimezone()
            warnings = score_warnings(run.early_notices)
        state = read_status(run.folder)["state"]
        needed, scores = ["folds.json", "data.safetensors"], []
        if state == "finished":
            needed += ["weights.safetensors", "outputs.safetensors"]
            with run.folder.reading("results.json"):
                readings = dict(run.folder.read_json("results.json")["scores"])
                scores = [Score(**kept) for kept in readings.values()]
        for name in needed:
            with run.folder.reading(name) as file:
                file.stat()
    except LabError as error:
        return Listing(path, path.name, "damaged", str(error))
    return Listing(
        path,
        str(run.name),
        state,
        "",
        created,
        str(run.dataset_name),
        run.config,
        tuple(scores),
        warnings=warnings,
    )


def rename_run(path: Path, name: str) -> None:
    """Change the name. The id, and so every link, stays as it is."""
    folder = RunFolder(path)
    folder.write_json("run.json", folder.read_json("run.json") | {"name": checked_name(name)})


def checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= LONGEST_NAME:
        raise LabError(f"A name must have from 1 to {LONGEST_NAME} characters.")
    return name.strip()


def delete_folder(path: Path, patience: float = 30) -> None:
    """Remove a run or an experiment, after asking whichever process works on it to stop."""
    if path.is_symlink():
        path.unlink()
        return
    folder, deadline = RunFolder(path), time.monotonic() + patience
    while True:
        folder.request_stop()
        try:
            with folder.lock(patience=0.2):
                # Now nothing can start training it.
                retry_on_windows(lambda: (path / "run.json").unlink(missing_ok=True))
            break
        except RunBusy:
            if time.monotonic() > deadline:
                raise RunBusy(
                    "Another process is training this run, and has not stopped yet. Try again, "
                    "or end that process."
                ) from None
    retry_on_windows(lambda: shutil.rmtree(path))


def folders_in(place: Path) -> list[Path]:
    """List the folders here, but for hidden ones, which are still being written."""
    return [path for path in place.glob("[!.]*") if path.is_dir()]
