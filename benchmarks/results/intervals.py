"""How often the 90% intervals and sets of `trust` hold the truth, on molecules kept out."""

from __future__ import annotations

import tempfile
from typing import Any

import numpy as np

from u2gnn_lab import Config, load_dataset, train
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.training.trainer import threads


def coverage(dataset: str, kept_out: str) -> dict[str, Any]:
    """`kept_out` is a "random" fifth, or the "scaffold" split's validation and test molecules."""
    data = load_dataset(dataset)
    new = np.random.default_rng(0).permutation(len(data))[: len(data) // 5]
    if kept_out == "scaffold":
        (fold,) = make_splits(data, Config().resolve(data), splits="scaffold").folds
        new = np.r_[fold.validation, fold.test]
    with tempfile.TemporaryDirectory() as folder, threads(1):
        known = data.subset(np.setdiff1d(np.arange(len(data)), new))
        run = train(known, folds=5, device="cpu", path=folder, progress=False)
        table, truth = run.trust(data.subset(new)), np.asarray(data.labels)[new]
    if data.classes:
        inside = [y in classes for y, classes in zip(truth, table["plausible"], strict=True)]
        width = table["plausible"].map(len)
    else:
        inside = (table["low"] <= truth) & (truth <= table["high"])
        width = table["high"] - table["low"]
    return {"coverage": 100 * float(np.mean(inside)), "width": float(width.mean())}
