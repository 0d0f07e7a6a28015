"""Measures a cell, and keeps what it gave as one line of `records.jsonl`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.measure import hardware
from benchmarks.results.plan import Cell
from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.paired import overlap
from u2gnn_lab.experiments.runner import run_trials, shared_splits
from u2gnn_lab.experiments.trials import PLACEMENT, chosen_readings

FILE = Path(__file__).with_name("records.jsonl")


def find(cell: Cell) -> dict[str, Any] | None:
    """The cell's record, if it was measured with the settings that it has now."""
    lines = FILE.read_text().splitlines() if FILE.exists() else []
    wanted = _identity(cell).items()
    return next((one for one in map(json.loads, lines) if wanted <= one.items()), None)


def measure(cell: Cell, device: str, workers: int | None) -> dict[str, Any]:
    data, trials = load_dataset(cell.dataset), cell.trials(device)
    fixed = "errica" if has_errica_splits(data) else None
    splits = shared_splits(data, Config(**cell.settings), None, fixed)
    results = run_trials(data, splits, trials, workers=workers, progress=False)
    if errors := [result.error for result in results if result.error]:
        raise LabError(errors[0])
    readings = chosen_readings(results, trials[0].config.resolve())
    where = results[0].device
    record = _identity(cell) | {
        "folds": [round(reading.test, 3) for reading in readings],
        "overlap": round(overlap(splits), 4),
        "hardware": hardware() if where == "cpu" else torch.cuda.get_device_name(where),
    }
    if cell.model == "u2gnn-paper":
        by_setting = (result.optimistic["optimistic_mean_epoch"] for result in results)
        record["chosen_on_test"] = np.round(max(by_setting, key=sum), 3).tolist()
    with FILE.open("a") as file:
        file.write(json.dumps(record) + "\n")
    return record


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
