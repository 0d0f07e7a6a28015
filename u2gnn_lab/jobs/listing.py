"""One list of all the work: runs, comparisons, audits and sweeps."""

from __future__ import annotations

from pathlib import Path

from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs.experiment import Experiment, is_experiment
from u2gnn_lab.paths import home
from u2gnn_lab.store.manage import (
    Listing,
    describe_run,
    folders_in,
    newest_first,
    read_status,
    rename_run,
)
from u2gnn_lab.store.record import RunRecord

_PLACES = ("runs", "experiments", "tasks")  # the last is release 0.1's
MAP_REQUESTS = "projections"


def job_path(job_id: str) -> Path:
    """The folder of a run, an experiment or a map request. The id may be any text."""
    return _find(job_id, (*_PLACES, MAP_REQUESTS))


def find_work(work_id: str) -> Listing:
    return _describe(_find(work_id, _PLACES))


def open_work(work_id: str) -> Experiment | RunRecord:
    """Either has `data`, `splits` and the `chosen` settings."""
    path = _find(work_id, _PLACES)
    return Experiment(path) if is_experiment(path) else RunRecord(path)


def list_work() -> list[Listing]:
    """Newest first, then whatever is damaged."""
    return newest_first(_describe(path) for place in _PLACES for path in folders_in(home() / place))


def rename(path: Path, name: str) -> None:
    if is_experiment(path):
        Experiment(path).rename(name)
    else:
        rename_run(path, name)


def _find(job_id: str, places: tuple[str, ...]) -> Path:
    for place in places:
        for path in folders_in(home() / place):
            if path.name == job_id:
                return path
    raise LabError(f"There is no run or experiment {job_id!r:.80} here. It may have been deleted.")


def _describe(path: Path) -> Listing:
    if path.parent.name == "runs":
        return describe_run(path)
    try:
        one = Experiment(path)
        state = read_status(one.folder)["state"]
        finding = str(one.result.get("summary", "")) if state == "finished" else ""
    except LabError as error:
        return Listing(path, path.name, "damaged", str(error), kind="experiment")
    return Listing(
        path, one.name, state, "", one.created, one.dataset_name,
        kind=one.request.tool, finding=finding,
    )  # fmt: skip
