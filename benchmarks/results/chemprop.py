"""Chemprop with its defaults, on our splits. It lives in an environment of its own."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Fold, make_splits
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.tasks.targets import measure


def score(dataset: str) -> dict[str, Any]:
    """On the scaffold split, with three seeds."""
    data = load_dataset(dataset)
    config = Config().resolve(data)
    fold = make_splits(data, config, splits="scaffold").folds[0]
    seeds = [[_train(data, fold, config.metric, seed)] for seed in range(3)]
    return asdict(Score.of("Chemprop", seeds, config.metric, "scaffold split", "baseline"))


def _train(data: GraphDataset, fold: Fold, metric: str, seed: int) -> float:
    assert data.y is not None
    y, regression = data.y.reshape(len(data)), metric == "rmse"
    part = np.empty(len(data), object)
    part[fold.train], part[fold.validation], part[fold.test] = "train", "val", "test"
    with tempfile.TemporaryDirectory() as name:
        table = Path(name, "table.csv")
        pd.DataFrame({"smiles": data.smiles, "y": y, "part": part}).to_csv(table, index=False)
        _run(
            "train",
            "--data-path",
            str(table),
            "--output-dir",
            name,
            "--splits-column",
            "part",
            "--task-type",
            "regression" if regression else "classification",
            "--pytorch-seed",
            str(seed),
            "--data-seed",
            str(seed),
            "--accelerator",
            "cpu",
        )
        guesses = pd.read_csv(Path(name, "model_0/test_predictions.csv"))["y"].to_numpy()
    predictions = guesses[:, None] if regression else np.c_[1 - guesses, guesses]
    return measure(metric, y[np.sort(fold.test)], predictions)


def _run(*arguments: str) -> None:
    program = shutil.which(os.environ.get("CHEMPROP", "chemprop"))
    if not program:
        raise LabError("Install chemprop in another environment, and set CHEMPROP to its command.")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    done = subprocess.run([program, *arguments], env=one_thread, capture_output=True, text=True)
    if done.returncode:
        raise LabError(done.stderr[-500:])
