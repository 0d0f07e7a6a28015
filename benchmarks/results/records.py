"""Measures a cell, and keeps what it gave as one line of `records.jsonl`."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

from benchmarks.measure import hardware
from benchmarks.results import chemprop
from benchmarks.results.plan import LARGE, MOLECULES, Cell, cells
from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.devices import pick_device
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.paired import overlap
from u2gnn_lab.evaluation.trust import spread
from u2gnn_lab.experiments.runner import run_trials, shared_splits
from u2gnn_lab.experiments.trials import PLACEMENT, chosen_readings
from u2gnn_lab.files import atomic
from u2gnn_lab.paths import home
from u2gnn_lab.run import Run, load_run, train
from u2gnn_lab.training.setup import settled

FILE = Path(__file__).with_name("records.jsonl")


def find(cell: Cell) -> dict[str, Any] | None:
    """The cell's record, if it was measured with the settings that it has now."""
    lines = FILE.read_text().splitlines() if FILE.exists() else []
    wanted = _identity(cell).items()
    return next((one for one in map(json.loads, lines) if wanted <= one.items()), None)


@cache
def found() -> dict[tuple[str, str], dict[str, Any]]:
    """Every measured cell's record, by dataset and name."""
    return {(cell.dataset, cell.name): one for cell in cells() if (one := find(cell))}


def measure(cell: Cell, device: str, workers: int | None) -> dict[str, Any]:
    """With several seeds on one split, `folds` holds each seed's score."""
    data = load_dataset(cell.dataset)
    fixed = "scaffold" if cell.dataset in MOLECULES else None
    fixed = "errica" if has_errica_splits(data) else fixed
    splits = shared_splits(data, Config(**cell.settings), None, fixed)
    seeded = [replace(cell, settings=cell.settings | {"seed": seed}) for seed in cell.seeds]
    found: dict[str, Any]
    if cell.model == "chemprop":
        metric = settled(Config(), data).metric
        results = [chemprop.train(data, splits.folds[0], metric, seed) for seed in cell.seeds]
        found = dict(zip(("folds", "cpu_seconds"), zip(*results, strict=True), strict=True))
    elif cell.checkpointed:
        found = _by_runs(seeded or [cell], data, splits, device)
    else:
        each = [_by_trials(one, data, splits, device, workers) for one in seeded or [cell]]
        found = {name: [x for one in each for x in one[name]] for name in each[0]}
    on_cpu = pick_device(device) == "cpu" or cell.model == "chemprop"
    record = _identity(cell) | {name: np.round(x, 3).tolist() for name, x in found.items()}
    record["overlap"] = round(overlap(splits), 4)
    record["hardware"] = hardware() if on_cpu else torch.cuda.get_device_name(pick_device(device))
    with FILE.open("a") as file:
        file.write(json.dumps(record) + "\n")
    return record


def _by_trials(
    cell: Cell, data: GraphDataset, splits: Splits, device: str, workers: int | None
) -> dict[str, Any]:
    """As `compare` does it. Each finished trial is kept."""
    trials = cell.trials(device, data)
    results = run_trials(data, splits, trials, workers=workers, progress=False)
    if errors := [result.error for result in results if result.error]:
        raise LabError(errors[0])
    found = {"folds": [one.test for one in chosen_readings(results, trials[0].config.resolve())]}
    if cell.model == "u2gnn-paper":
        by_setting = (result.optimistic["optimistic_mean_epoch"] for result in results)
        found["chosen_on_test"] = max(by_setting, key=sum)
    return found


def _by_runs(cells: list[Cell], data: GraphDataset, splits: Splits, device: str) -> dict[str, Any]:
    """As `train` does it. Each finished epoch is kept."""
    runs, seconds = zip(*(_finished(cell, data, splits, device) for cell in cells), strict=True)
    found = {"folds": [x for run in runs for x in run.score.folds], "cpu_seconds": seconds}
    if cells[0].model == "u2gnn-paper":
        found["chosen_on_test"] = runs[0].scores["optimistic_mean_epoch"].folds
    if len(runs) > 1 and runs[0].task.target.columns == 1:
        found["spread"] = _spread_and_error(runs, splits.folds[0].test)
    return found


def _finished(cell: Cell, data: GraphDataset, splits: Splits, device: str) -> tuple[Run, float]:
    """The run, and the CPU seconds up to its last epoch, over however many sittings."""
    key = hashlib.sha256(json.dumps(_identity(cell)).encode()).hexdigest()[:12]
    folder = home() / "results" / f"{cell.dataset}-{key}"
    clock = folder.with_suffix(".seconds")
    start = time.process_time() - (float(clock.read_text()) if clock.exists() else 0)

    def tick(_: Any) -> None:
        with atomic(clock) as scratch:
            scratch.write_text(str(time.process_time() - start))

    if folder.exists():
        run = load_run(folder).resume(progress=False, device=device, callback=tick)
    else:
        config = cell.trials(device, data)[0].config
        if cell.dataset in LARGE and config.resolve().width and pick_device(device) == "cpu":
            config = config.replace(group_size=1)  # one fold's step already overflows the cache
        run = train(data, config, splits=splits, path=folder, progress=False, callback=tick)
    return run, float(clock.read_text())


def _spread_and_error(runs: Sequence[Run], test: np.ndarray) -> list[float]:
    """Their rank correlation; then the mean error of the calmest third, and of the wildest."""
    target, graphs = runs[0].task.target, runs[0].data.subset(test)
    predictions = [run.model().predictions(run.model().inputs(graphs)) for run in runs]
    spreads = spread(target, predictions[0], predictions)["spread"].to_numpy()
    errors = np.abs(predictions[0] - target.perfect()[test]).max(1)
    calm, _, wild = np.array_split(errors[spreads.argsort()], 3)
    return [spearmanr(spreads, errors).statistic, calm.mean(), wild.mean()]


def _identity(cell: Cell) -> dict[str, Any]:
    tried = [
        trial.settings
        | {
            name: value
            for name, value in trial.config.to_dict().items()
            if value != OPTIONS[name].default and name not in PLACEMENT
        }
        for trial in cell.trials()
    ]
    return {"dataset": cell.dataset, "cell": cell.name, "tried": tried}
