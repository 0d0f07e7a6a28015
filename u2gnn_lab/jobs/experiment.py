"""A comparison, audit or sweep as a folder: what was asked, on which graphs, and what came of it.

experiment.json    the `Request`, with its name, its dataset's name and when it was made
data.safetensors   its own copy of the graphs
status.json, lock, stop, results.json   as for a run

Release 0.1 kept these under `tasks/`, with a `call.json` of the tool's arguments.
"""

from __future__ import annotations

import secrets
import tempfile
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import open_dataset, save_dataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.naming import default_name
from u2gnn_lab.paths import home
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.store.manage import checked_name

TOOLS = ("compare", "audit", "sweep")
RECORD, _RELEASED = "experiment.json", "call.json"


@dataclass(frozen=True)
class Request:
    """All in JSON values."""

    tool: str
    settings: dict[str, Any]  # the fields of `Config` that were chosen
    arguments: dict[str, Any] = field(default_factory=dict)  # the tool's own, such as `models`
    splits: Any = None  # None, "errica", a list of folds, or `Splits.to_json()`
    audited: dict[str, str] | None = None  # the `id` and `name` of a run under audit

    def default_name(self, dataset: str) -> str:
        if self.audited:
            return self.audited["name"]
        more = [self.arguments["model"]] if "model" in self.arguments else []
        if names := self.arguments.get("models"):
            more.append(" + ".join(names) if len(names) < 5 else f"{len(names)} models")
        if "grid" in self.arguments:
            more.append(f"over {' and '.join(self.arguments['grid'])}")
        return default_name(dataset, Config(**self.settings), more)


def is_experiment(path: Path) -> bool:
    return (path / RECORD).exists() or (path / _RELEASED).exists()


def create_experiment(data: GraphDataset, request: Request) -> Path:
    """Make the folder appear whole. Its name is the experiment's id."""
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{request.tool}-{secrets.token_hex(3)}"
    target = home() / "experiments" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    record = {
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
        file = RECORD if self.folder.has(RECORD) else _RELEASED
        with self.folder.reading(file):
            self._record = self.folder.read_json(RECORD) if file == RECORD else self._released()
            self.name, self.dataset_name = str(self._record["name"]), str(self._record["dataset"])
            self.created = datetime.fromisoformat(self._record["created"]).astimezone()
            self.request = Request(**self._record["request"])
            self.chosen = Config(**self.request.settings)
            if self.request.tool not in TOOLS:
                raise ValueError(f"there is no tool {self.request.tool!r}")

    @cached_property
    def data(self) -> GraphDataset:
        with self.folder.reading("data.safetensors") as path:
            return open_dataset(path)

    @cached_property
    def splits(self) -> Splits:
        """The folds that the tool uses."""
        from u2gnn_lab.experiments.runner import shared_splits

        return shared_splits(self.data, self.chosen, None, self.request.splits)

    @cached_property
    def result(self) -> dict[str, Any]:
        """The report's `to_json()`."""
        with self.folder.reading("results.json"):
            return {**self.folder.read_json("results.json")["result"]}

    @property
    def notices(self) -> list[str]:
        """The warnings that the tool gave."""
        return self.folder.status().get("notices", [])

    def rename(self, name: str) -> None:
        self.folder.write_json(RECORD, self._record | {"name": checked_name(name)})

    def _released(self) -> dict[str, Any]:
        """A `call.json` as a record. The function that it names is never called."""
        arguments = {**self.folder.read_json(_RELEASED)["arguments"]}
        tool, splits, run = (arguments.pop(key, None) for key in ("tool", "splits", "run"))
        settings = {name: arguments.pop(name) for name in OPTIONS if name in arguments}
        audited = None
        if run:
            audited = {"id": Path(run).name, "name": Path(run).name}
        request = Request(tool, settings, arguments, splits, audited)
        dataset = self.result["dataset"] if self.folder.has("results.json") else self.data.name
        return {
            "name": request.default_name(dataset),
            "created": datetime.strptime(self.path.name[:15], "%Y%m%d-%H%M%S").isoformat(),
            "dataset": dataset,
            "request": asdict(request),
        }
