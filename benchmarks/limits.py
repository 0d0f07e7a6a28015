"""Work at the edge of what fits: the time and memory that it takes, or takes to be refused."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import u2gnn_lab as lab
from benchmarks.inputs import COLUMNS, report, timed
from benchmarks.measure import hardware, isolated, print_header
from u2gnn_lab.data import synthetic

Work = Callable[[], Any]
HUGE = {"hidden": 8192, "neighbors": 128, "steps": 32, "batch_size": 65_536, "folds": 100}


def refusal(folder: str) -> Work:
    def work() -> None:
        with suppress(lab.LabError):
            lab.train("PROTEINS", path=folder, **HUGE)
            raise AssertionError("it was not refused")

    return work


def kernel(folder: str) -> Work:
    data = lab.load_dataset("HIV").subset(range(10_000))
    return partial(lab.compare, data, models="majority,wl", workers=0, cache=folder)


def epochs(count: int, folder: str) -> Work:
    data = lab.load_dataset(lab.example_path("teams"))
    return partial(lab.train, data, epochs=count, steps=1, hidden=8, batch_size=64, path=folder)


def nodes(count: int, folder: str) -> Work:
    data = synthetic.motif_nodes(size=count)
    return partial(lab.train, data, preset="full", folds=2, epochs=2, path=folder)


def attention(folder: str) -> Work:
    data = synthetic.motif_nodes(size=200_000)
    run = lab.train(data, folds=2, epochs=1, batch_size=4096, path=folder)
    return partial(lab.export.attention, run)


def folds(folder: str) -> Work:
    return partial(lab.parts.folds, lab.load_dataset("HIV"))


def hiv(folder: str) -> Work:
    return partial(lab.train, "HIV", preset="full", splits="scaffold", epochs=1, path=folder)


CASES: dict[str, Callable[[str], Work]] = {
    "Settings that cannot fit, refused": refusal,
    "`compare` with `wl` on 10,000 molecules, that row skipped": kernel,
    "100 epochs of a tiny set": partial(epochs, 100),
    "1,000 epochs of it": partial(epochs, 1000),
    "`full` on 40,000 nodes: two splits, two epochs": partial(nodes, 40_000),
    "The same on 200,000 nodes": partial(nodes, 200_000),
    "The same on 400,000 nodes": partial(nodes, 400_000),
    "`export.attention`, one graph of 200,000 nodes": attention,
    "Ten folds of HIV, by scaffold": folds,
    "`full` on HIV: one epoch, and its baselines": hiv,
}


def run(case: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return timed(CASES[case](folder))


def main() -> None:
    print(hardware())
    print_header(*COLUMNS)
    for case in CASES:
        report(case, isolated(run, case))


if __name__ == "__main__":
    main()
