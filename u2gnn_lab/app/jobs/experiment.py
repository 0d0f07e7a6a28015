"""A comparison, audit or sweep as a folder: what was asked, on which graphs, and what came of it.

experiment.json    the `Request`, with its name, its dataset's name and when it was made
data.safetensors   its own copy of the graphs
status.json, lock, results.json   as for a run
"""

from __future__ import annotations

import secrets
import tempfile
import time
import warnings
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import u2gnn_lab
from u2gnn_lab import errors
from u2gnn_lab._util.files import home
from u2gnn_lab.app.jobs import models
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.errors import LabError, LabWarning, Notice
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.experiments.runner import shared_splits
from u2gnn_lab.runs import manage, migrate
from u2gnn_lab.runs.folder import RunFolder, notices_from_json, notices_to_json
from u2gnn_lab.runs.manage import Listing, describe_run, find_folder, run_path
from u2gnn_lab.runs.run import Run
from u2gnn_lab.runs.train import default_name

TOOLS = ("compare", "audit", "sweep")
RECORD = "experiment.json"
PLACES = ("experiments", migrate.OLD_EXPERIMENTS)
_PLACES = ("runs", *PLACES)
MAP_REQUESTS = "projections"


@dataclass(frozen=True)
class Request:
    """What a form asked for, all in JSON values."""

    tool: str
    settings: dict[str, Any]  # the fields of `Config` that were chosen
    arguments: dict[str, Any] = field(default_factory=dict)  # the tool's own, such as `models`
    splits: Any = None  # None, "errica", a list of folds, or `Splits.to_json()`
    audited: dict[str, str] | None = None  # the `id` and `name` of a run under audit

    @property
    def fixed(self) -> Config:
        """The chosen settings, less any that a sweep overrides in every candidate."""
        grid = self.arguments.get("grid", {})
        held = self.arguments.get("one_at_a_time") and len(grid) > 1
        overridden = () if held else grid.keys()
        return Config(**{k: v for k, v in self.settings.items() if k not in overridden})

    def require_code(self) -> None:
        """Refuse what could only fail here: its run is gone, or a model of the user's is absent."""
        for name in self.arguments.get("model", ""), *self.arguments.get("models", []):
            if name not in LABELS:
                models.checked(name)
        if self.audited:
            try:
                path = run_path(self.audited["id"])
            except LabError:
                raise LabError("The run to audit has been deleted.") from None
            models.require_code(Run(path))

    def loaded_arguments(self) -> dict[str, Any]:
        """Return the tool's arguments, with the users' models in place of their names."""
        arguments = self.arguments | {"splits": self.splits}
        if "model" in arguments:
            arguments["model"] = models.load(arguments["model"])
        if "models" in arguments:
            names = arguments["models"]
            arguments["models"] = {n: n if n in LABELS else models.load(n) for n in names}
        return arguments

    def default_name(self, dataset: str) -> str:
        if self.audited:
            return self.audited["name"]
        more = [self.arguments["model"]] if "model" in self.arguments else []
        names = self.arguments.get("models")
        if names:
            more.append(" + ".join(names) if len(names) < 5 else f"{len(names)} models")
        if "grid" in self.arguments:
            more.append(f"over {' and '.join(self.arguments['grid'])}")
        return default_name(dataset, self.fixed, more)


def is_experiment(path: Path) -> bool:
    return path.parent.name in PLACES


def create_experiment(data: GraphDataset, request: Request) -> Path:
    """Make the folder appear whole. Its name is the experiment's id."""
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{request.tool}-{secrets.token_hex(3)}"
    target = home() / "experiments" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    record = {
        "format": migrate.EXPERIMENT_FORMAT,
        "name": request.default_name(data.name),
        "created": datetime.now(UTC).isoformat(),
        "dataset": data.name,
        "request": asdict(request),
    }
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        folder = RunFolder(Path(scratch, name))
        folder.path.mkdir()
        folder.write_json(RECORD, record)
        folder.write_json("status.json", {"state": "created", "epoch": 0, "seconds": 0.0})
        save_dataset(data, folder.path / "data.safetensors")
        return folder.path.rename(target)


class Experiment:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, RunFolder(path)
        with self.folder.reading(RECORD):
            record = migrate.experiment_record(self.folder)
            self.request, self.dataset_name = Request(**record["request"]), str(record["dataset"])
            self.name = str(record.get("name") or self.request.default_name(self.dataset_name))
            self.created = datetime.fromisoformat(record["created"]).astimezone()
            self.chosen, self._config = self.request.fixed, Config(**self.request.settings)
            if self.request.tool not in TOOLS:
                raise ValueError(f"there is no tool {self.request.tool!r}")

    @cached_property
    def data(self) -> GraphDataset:
        with self.folder.reading("data.safetensors") as path:
            return migrate.dataset(path)

    @cached_property
    def splits(self) -> Splits:
        """The folds that the tool uses."""
        return shared_splits(self._config.read(self.data), self._config, None, self.request.splits)

    @cached_property
    def result(self) -> dict[str, Any]:
        """The report's `to_json()`."""
        with self.folder.reading("results.json"):
            stored = {**self.folder.read_json("results.json")["result"]}
            return migrate.experiment_result(stored, self.folder.status().get("notices", []))

    def perform(self) -> None:
        """Call the tool, and save its result. The worker calls this."""
        folder, request, started = self.folder, self.request, time.monotonic()

        def report(share: float) -> None:
            seconds = time.monotonic() - started
            folder.update_status(state="running", error="", progress=share, seconds=seconds)

        with folder.lock(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LabWarning)
            report(0.0)
            request.require_code()
            tool = getattr(u2gnn_lab, request.tool)
            if request.audited:
                result = tool(models.open_run(run_path(request.audited["id"])), progress=report)
            else:
                arguments = request.loaded_arguments()
                result = tool(self.data, self._config, progress=report, **arguments)
            said = [Notice("other", str(w.message)) for w in caught if w.category is LabWarning]
            notices = list(dict.fromkeys([*result.notices, *said]))
            stored = result.to_json() | notices_to_json(notices)
            report(1.0)
            folder.write_json("results.json", {"result": stored})  # its presence means finished


def job_path(job_id: str) -> Path:
    """Find the folder of a run, an experiment or a map request. The id may be any text."""
    return find_folder(job_id, *_PLACES, MAP_REQUESTS)


def find_work(work_id: str) -> Listing:
    return _describe(find_folder(work_id, *_PLACES))


def open_work(work_id: str) -> Experiment | Run:
    """Open a run or an experiment. Both have `data`, `splits` and the `chosen` settings."""
    path = find_folder(work_id, *_PLACES)
    return Experiment(path) if is_experiment(path) else Run(path)


def list_work() -> list[Listing]:
    """List runs and experiments: the newest first, and the damaged ones last."""
    paths = [path for place in _PLACES for path in manage.folders_in(home() / place)]
    return manage.newest_first(map(_describe, paths))


def rename(path: Path, name: str) -> None:
    if is_experiment(path):
        folder = RunFolder(path)
        folder.write_json(
            RECORD, migrate.experiment_record(folder) | {"name": manage.checked_name(name)}
        )
    else:
        manage.rename_run(path, name)


def _describe(path: Path) -> Listing:
    if not is_experiment(path):
        return describe_run(path)
    try:
        experiment = Experiment(path)
        state = manage.read_status(experiment.folder)["state"]
        result = experiment.result if state == "finished" else {}
    except LabError as error:
        return Listing(path, path.name, "damaged", str(error), kind="experiment")
    listing = Listing(path, experiment.name, state, "", experiment.created, experiment.dataset_name)
    notices = errors.score_warnings(notices_from_json(result)) if result else ()
    finding = str(result.get("summary", ""))
    return replace(listing, kind=experiment.request.tool, finding=finding, warnings=notices)
