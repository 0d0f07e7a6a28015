"""Everyday work, and work at the edge of what fits: the time and memory that each takes.

Words on the command line choose the cases whose names have one of them.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

import u2gnn_lab as lab
from benchmarks.inputs import COLUMNS, report, timed
from benchmarks.measure import hardware, isolated, print_header
from u2gnn_lab.data import synthetic
from u2gnn_lab.model.u2gnn import U2GNN

Work = Callable[[], Any]
HUGE = {"hidden": 8192, "neighbors": 128, "steps": 32, "batch_size": 65_536, "folds": 100}


class Edited(U2GNN):
    """Any subclass takes the plain loop."""


def training(name: str, folder: str, **settings: Any) -> Work:
    return partial(lab.train, lab.load_dataset(name), path=folder, **settings)


def explaining(name: str, folder: str) -> Work:
    return partial(getattr(lab.explain, name), lab.train("MUTAG", epochs=1, path=folder))


def many_targets(folder: str) -> Work:
    data = lab.load_dataset("MUTAG").with_labels(np.random.default_rng(0).normal(size=(188, 120)))
    return partial(lab.train, data, epochs=1, path=folder)


def links(count: int, folder: str) -> Work:
    data = lab.load_dataset(nx.connected_watts_strogatz_graph(count, 4, 0.1, seed=0))
    return partial(lab.train, data, task="links", folds=2, epochs=1, path=folder)


def trust(count: int, folder: str) -> Work:
    data = synthetic.motif_nodes(size=count)
    return partial(lab.train(data, folds=2, epochs=1, hops=2, path=folder).trust, data)


def refusal(folder: str) -> Work:
    def work() -> None:
        with suppress(lab.LabError):
            lab.train("PROTEINS", preset="paper", path=folder, **HUGE)
            raise AssertionError("it was not refused")

    return work


def kernel(folder: str) -> Work:
    data = lab.load_dataset("HIV").subset(range(10_000))
    return partial(lab.compare, data, models="majority,wl", workers=0, cache=folder)


def epochs(count: int, folder: str) -> Work:
    data = lab.load_dataset(lab.example_path("teams"))
    config = lab.Config(preset="paper", epochs=count, steps=1, hidden=8, batch_size=64)
    return partial(lab.train, data, config, path=folder)


def nodes(count: int, folder: str) -> Work:
    data = synthetic.motif_nodes(size=count)
    return partial(lab.train, data, folds=2, epochs=2, path=folder)


def attention(folder: str) -> Work:
    data = synthetic.motif_nodes(size=200_000)
    run = lab.train(data, preset="paper", folds=2, epochs=1, batch_size=4096, path=folder)
    return partial(lab.export.attention, run)


def folds(folder: str) -> Work:
    return partial(lab.parts.folds, lab.load_dataset("HIV"))


CASES: dict[str, Callable[[str], Work]] = {
    "Ten folds of ESOL": partial(training, "ESOL"),
    "Ten splits of minesweeper": partial(training, "minesweeper"),
    "A default run on ESOL's scaffold split": partial(training, "ESOL", splits="scaffold"),
    "`plus` on MUTAG, by the engine": partial(training, "MUTAG", preset="plus"),
    "An edited `plus` on MUTAG": partial(training, "MUTAG", preset="plus", model=Edited),
    "120 targets on MUTAG: one epoch, and the forests": many_targets,
    "Every explanation of one MUTAG graph": partial(explaining, "importances"),
    "Faithfulness on MUTAG": partial(explaining, "faithfulness"),
    "Links of 20,000 nodes: two splits, one epoch": partial(links, 20_000),
    "Links of 200,000 nodes": partial(links, 200_000),
    "`trust` on 5,000 nodes": partial(trust, 5000),
    "`trust` on 50,000 nodes": partial(trust, 50_000),
    "Settings that cannot fit, refused": refusal,
    "`compare` with `wl` on 10,000 molecules, that row skipped": kernel,
    "100 epochs of a tiny set": partial(epochs, 100),
    "1,000 epochs of it": partial(epochs, 1000),
    "Classes of 40,000 nodes: two splits, two epochs": partial(nodes, 40_000),
    "Classes of 200,000 nodes": partial(nodes, 200_000),
    "Classes of 400,000 nodes": partial(nodes, 400_000),
    "`export.attention`, one graph of 200,000 nodes": attention,
    "Ten folds of HIV, by scaffold": folds,
    "One epoch of HIV, and its baselines": partial(training, "HIV", splits="scaffold", epochs=1),
}


def run(case: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return timed(CASES[case](folder))


def main() -> None:
    print(hardware())
    print_header(*COLUMNS)
    for case in CASES:
        if any(word in case for word in sys.argv[1:] or [""]):
            report(case, isolated(run, case))


if __name__ == "__main__":
    main()
