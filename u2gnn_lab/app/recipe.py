"""How to train a run again: where its graphs and folds come from, as Python and as a command."""

from __future__ import annotations

import csv
import io
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.app.uploads import Upload, find_upload, list_uploads
from u2gnn_lab.config import Config, flag
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits, make_splits
from u2gnn_lab.runs.folder import INIT_WEIGHTS
from u2gnn_lab.runs.run import Run


def special_splits(data: GraphDataset, config: Config, splits: Splits) -> Splits | None:
    """Return the `splits` argument that gives these folds, or None if `config` gives them."""
    with suppress(LabError):
        data = config.read(data)
        usual = make_splits(data, config.resolve(data), chosen=config.chosen)
        if usual.to_json()["folds"] == splits.to_json()["folds"]:
            return None
    return splits


def init_of(run: Run) -> str:
    """Return the `init` that starts where this run did: its parent or, failing that, its copy."""
    parent = (run.record["init"] or {}).get("id", "")
    if not parent or (runs_folder() / parent / "run.json").is_file():
        return parent
    return f"{run.path.name}/{INIT_WEIGHTS}"


@dataclass(frozen=True)
class Source:
    """Where some graphs can be had again."""

    key: str  # a catalogue name, an upload's id, or the id of a run or experiment with a copy
    path: str | None = None  # what `load_dataset` reads, if anything gives these very graphs
    reading: dict[str, Any] = field(default_factory=dict)  # its other arguments

    @staticmethod
    def named(key: str) -> Source:
        upload = find_upload(key)
        return Source.of_upload(upload) if upload else Source(key, key if find_entry(key) else None)

    @staticmethod
    def of_upload(upload: Upload) -> Source:
        return Source(upload.id, str(upload.original) if upload.original else None, upload.options)

    def as_python(self) -> str:
        reading = [f"{name}={value!r}" for name, value in self.reading.items() if name != "task"]
        task = f".with_task({self.reading['task']!r})" if "task" in self.reading else ""
        return f"lab.load_dataset({', '.join([repr(self.path), *reading])}){task}"


def source_of(data: GraphDataset, config: Config, holder: str) -> Source:
    """Find the catalogue set or upload with exactly these graphs, or else their `holder`."""
    unmarked = {"log_target_names": ""}  # training marks these in its own copy
    for source, other in _namesakes(data):
        with suppress(LabError):
            first, second = (fingerprint(config.read(each)) | unmarked for each in (data, other))
            if first == second:
                return source
    return Source(holder)


def _namesakes(data: GraphDataset) -> Iterator[tuple[Source, GraphDataset]]:
    entry = find_entry(data.catalogue_name or "")
    if entry and entry.available:
        with suppress(LabError):
            yield Source(entry.name, entry.name), load_dataset(entry.name)
    for upload in list_uploads():
        if upload.name == data.name:
            with suppress(LabError):
                yield Source.of_upload(upload), upload.open()


@dataclass(frozen=True)
class Recipe:
    """What `train` is given."""

    source: Source
    config: Config
    run: str = ""  # the id of a run that has these graphs and folds
    own_splits: bool = False  # whether the folds must be taken from that run
    model: str = ""  # as `train` takes it in text
    loss: str = ""  # the name of the user's own function
    init: str = ""  # the id of the run that it starts from

    @staticmethod
    def of(run: Run, model: str = "") -> Recipe:
        fixed = special_splits(run.data, run.chosen, run.splits) is not None
        source = source_of(run.data, run.chosen, run.path.name)
        return Recipe(source, run.chosen, run.path.name, fixed, model, run.loss_name, init_of(run))

    def as_python(self) -> str:
        lines, arguments = ["import u2gnn_lab as lab", ""], ["data", f"lab.{self.config!r}"]
        if self.model:
            arguments.append(f"model={self.model!r}")
        if self.init:
            arguments.append(f"init={self.init!r}")
        if self.loss:
            lines.append(f"# First define my_loss as the function {self.loss!r} that the run had.")
            arguments.append("loss=my_loss")
        if self.own_splits or not self.source.path:
            lines.append(f"first = lab.load_run({self.run!r})")
        lines.append(f"data = {self.source.as_python() if self.source.path else 'first.data'}")
        if self.own_splits:
            arguments.append("splits=first.splits")
        return "\n".join([*lines, f"run = lab.train({', '.join(arguments)})", "print(run.scores)"])

    def as_command(self) -> str | None:
        """Write it for a POSIX shell. Return None if it needs Python, as a user's loss does."""
        path, reading = self.source.path, self.source.reading
        if path is None or self.loss:
            return None
        words = ["u2gnn-lab", "train", f"./{path}" if path.startswith("-") else path]
        for role, name in reading.get("columns", {}).items():
            words += ["--column", f"{role}={name or ''}"]
        for option in ("attributes", "targets", "missing"):
            if option in reading:
                row = io.StringIO()
                csv.writer(row, lineterminator="").writerow(reading[option])
                words.append(f"--{option}={row.getvalue()}")
        words += [flag(name) for name in ("skip_invalid", "keep_bounds") if reading.get(name)]
        for option in ("directed", "bipartite"):
            if option in reading:
                words.append(flag(option if reading[option] else f"no_{option}"))
        if "task" in reading:
            words += ["--task", reading["task"]]
        if self.init:
            words += ["--init", self.init]
        if self.own_splits:
            words += ["--splits", self.run]
        if self.model:
            words += ["--model", self.model]
        for name, value in self.config.to_dict().items():
            if isinstance(value, bool):
                words.append(flag(name if value else f"no_{name}"))
            else:
                words += [flag(name), str(value)]
        return shlex.join(words)
