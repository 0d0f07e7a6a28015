"""What a page does with a job: make it, queue it, follow it, stop it and delete it."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

from u2gnn_lab._util.files import home
from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab.app.jobs import models, workers
from u2gnn_lab.app.jobs.experiment import Experiment, Request, create_experiment, is_experiment
from u2gnn_lab.app.jobs.workers import Queue
from u2gnn_lab.app.recipe import special_splits
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.compare import plan_comparison
from u2gnn_lab.experiments.runner import shared_splits
from u2gnn_lab.experiments.sweep import plan_sweep
from u2gnn_lab.runs.folder import INIT_WEIGHTS, RunFolder
from u2gnn_lab.runs.manage import delete_folder, list_runs, read_status, run_path
from u2gnn_lab.runs.run import Run
from u2gnn_lab.runs.train import create_run, default_name


@dataclass(frozen=True)
class Status:
    state: str  # a run's state, or queued
    progress: float  # the share that is done
    seconds: float
    epoch: int  # finished epochs, of a run
    stage: str  # what is happening, if the job says
    device: str
    error: str
    ahead: int  # jobs that go before a queued one
    stopping: bool

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def seconds_left(self) -> float | None:
        if not self.progress or self.seconds < 1:
            return None
        return self.seconds * (1 - self.progress) / self.progress


def submit(path: Path, lane: str | None = None) -> None:
    """Queue a job, unless it is queued, running or finished already.

    By default it goes to its own device or, if that does not work here, to the default one.
    """
    now = status(path)
    if not now.active and now.state != "finished":
        (path / "stop").unlink(missing_ok=True)
        Queue(lane or _device_for(path)).add(path.name)
    workers.wake()


def why_not_resumable(path: Path) -> str:
    """Say why a run or an experiment could only fail if it were queued here, or return ""."""
    try:
        if is_experiment(path):
            Experiment(path).request.require_code()
        else:
            models.require_code(Run(path))
    except LabError as error:
        return str(error)
    return ""


def _device_for(path: Path) -> str:
    config = Experiment(path).chosen if is_experiment(path) else Run(path).config
    return config.device if config.device in workers.devices() else workers.devices()[0]


def status(path: Path) -> Status:
    """Read the job's status file, and add its place in a queue."""
    folder, in_queue, ahead = RunFolder(path), {}, 0
    # In the order that a job passes through: waiting, current, folder.
    for queue in [] if folder.has("results.json") else Queue.all():
        waiting, current = queue.waiting(), queue.current()
        if current and current[1] == path.name:
            in_queue = {"state": "running", "device": queue.lane}
        elif path.name in waiting:
            in_queue = {"state": "queued", "device": queue.lane}
            ahead = waiting.index(path.name) + bool(current)
    stored = read_status(folder)
    if stored["state"] != "finished":
        stored |= in_queue
    with folder.reading("status.json"):
        return Status(
            state=stored["state"],
            progress=min(max(float(stored.get("progress", 0)), 0), 1),
            seconds=float(stored.get("seconds", 0)),
            epoch=int(stored.get("epoch", 0)),
            stage=str(stored.get("stage", "")),
            device=str(stored.get("device", "")),
            error=str(stored.get("error", "")),
            ahead=ahead,
            stopping=folder.has("stop"),
        )


def stop(path: Path) -> None:
    """Take a job out of its queue, or end its worker. Finished epochs and trials are kept.

    The worker is killed, which is safe because every file is written whole or not at all.
    """
    folder = RunFolder(path)
    if any(queue.remove(path.name) for queue in Queue.all()):
        return
    pid = worker_of(path)
    if pid:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).kill()
        while worker_of(path) == pid:
            time.sleep(0.02)
        folder.update_status(state="stopped")
        workers.wake()
    elif folder.status()["state"] == "running":  # a terminal or a notebook is training it
        folder.request_stop()


def delete(path: Path) -> None:
    stop(path)
    delete_folder(path)


def worker_of(path: Path) -> int | None:
    """Return the process id of the worker that has taken this job."""
    taken = filter(None, (queue.current() for queue in Queue.all()))
    return next((pid for pid, job_id in taken if job_id == path.name), None)


_started: dict[str, Path] = {}
_starting = threading.Lock()  # every tab is a thread, and so is each click of a double click


def start_run(
    data: GraphDataset,
    config: Config,
    splits: Any = None,
    model: str = "",
    notices: Sequence[Notice] = (),
    init: str | None = None,
) -> Path:
    """Queue a run. `model` is a name among `models.choices`, and `init` is as for `open_init`."""
    more = [models.choices()[models.checked(model)]] if model else []
    more += ["fine-tuned"] * bool(init)
    if splits is not None:
        more.append(splits.description if isinstance(splits, Splits) else f"splits={splits}")

    def create() -> Path:
        builder = models.load(model)
        name = default_name(data.name, config, more, data, builder)
        start = open_init(init) if init else None
        return create_run(
            data, config, splits=splits, name=name, model=builder, notices=notices, init=start
        )

    folds = splits.to_json() if isinstance(splits, Splits) else splits
    with own_code_errors(model if model in models.offered() else ""):
        return _once(data, [config.to_dict(), folds, model, notices, init], create)


def open_init(init: str) -> Run | Path:
    """Find what to fine-tune from: a run by its id, or by `recipe.init_of` a run's own start."""
    run_id, _, file = init.partition("/")
    run = models.open_run(run_path(run_id))
    return run.path / INIT_WEIGHTS if file and run.record["init"] else run


def start_presets(data: GraphDataset, presets: list[str]) -> list[Path]:
    """Queue a run of each preset, unchanged. Reuse any that exists, and resume it if need be."""
    namesakes = [Run(run.path) for run in list_runs() if run.dataset == data.name]
    paths = []
    for preset in presets:
        config = Config(preset=preset)
        same = [run.path for run in namesakes if _is_plain(run, data, config)]
        paths.append(same[0] if same else start_run(data, config))
        submit(paths[-1])
    return paths


def _is_plain(run: Run, data: GraphDataset, config: Config) -> bool:
    """Tell whether this run is what `train(data, config)` would make."""
    return (
        run.config.replace(device="auto") == config.resolve(data)
        and not (models.name_for(run) or run.loss_name or run.record["init"])
        and fingerprint(run.data) == fingerprint(data)
        and not special_splits(data, config, run.splits)
    )


def start_experiment(data: GraphDataset, request: Request) -> Path:
    """Queue an experiment. Refuse what could only fail, while the form is still in view."""
    request.require_code()

    def create() -> Path:
        config, arguments = Config(**request.settings), request.loaded_arguments()
        if request.tool == "audit":
            shared_splits(config.read(data), config, None, request.splits)
        else:
            (plan_sweep if request.tool == "sweep" else plan_comparison)(data, config, **arguments)
        return create_experiment(data, request)

    return _once(data, asdict(request), create)


def _once(data: GraphDataset, asked: Any, create: Callable[[], Path]) -> Path:
    """Create and queue a job, unless the same one is under way, as after a double click."""
    key = json.dumps([str(home()), data.name, fingerprint(data), asked], sort_keys=True)
    with _starting:
        path = _started.get(key)
        if path is None or not path.exists() or not status(path).active:
            path = _started[key] = create()
            submit(path)
        return path
