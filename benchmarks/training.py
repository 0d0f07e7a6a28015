"""Seconds per epoch: the straightforward loop against `train`, on the same threads."""

from __future__ import annotations

import argparse
import time
from statistics import geometric_mean
from typing import Any

from benchmarks.measure import hardware, isolated, print_header, print_row, time_epochs
from u2gnn_lab.config import Config

SHAPES = {  # T and N
    "MUTAG": (2, 4),
    "PTC": (3, 16),
    "PROTEINS": (2, 4),
    "IMDB-BINARY": (4, 8),
    "DD": (3, 4),
}


def time_baseline(name: str, config: Config, seconds: float) -> dict[str, float]:
    """Whole epochs of one fold after another, for about this long, scaled to all ten folds."""
    import torch

    from benchmarks.baseline import Baseline
    from u2gnn_lab import load_dataset
    from u2gnn_lab.evaluation.folds import make_splits
    from u2gnn_lab.training.plan import prepare

    data = load_dataset(name)
    plan = prepare(data, config)
    config, vocabulary = plan.config, plan.vocabulary
    folds, model = make_splits(data, config).folds, Baseline(data, config, vocabulary)

    def train(number: int, items: int) -> float:
        if config.has_table:
            model.unsupervised_epoch(items)
        else:
            model.supervised_epoch(folds[number % len(folds)].train[:items])
        if model.device.type == "cuda":
            torch.cuda.synchronize()
        return time.time()

    ready = now = train(0, 3 * config.batch_size)
    done = 0
    while now - ready < seconds:
        now, done = train(done, data.num_nodes), done + 1
    epoch = (now - ready) / done * (1 if config.has_table else len(folds))
    return {"epoch": epoch, "ready": ready} | _gpu_memory(config)


def time_ours(name: str, config: Config, seconds: float) -> dict[str, float]:
    return time_epochs(name, config, seconds) | _gpu_memory(config)


def _gpu_memory(config: Config) -> dict[str, float]:
    import torch

    return {} if config.device == "cpu" else {"memory": torch.cuda.max_memory_reserved() / 1e9}


def _machine(device: str) -> dict[str, Any]:
    import torch

    threads = torch.get_num_threads()
    return {"text": f"{hardware(device)}, {threads} threads, torch {torch.__version__}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=6, help="for each measurement, at least")
    parser.add_argument("--only", nargs="+", default=list(SHAPES), choices=SHAPES)
    args = parser.parse_args()
    print(isolated(_machine, args.device)["text"])
    work = {
        "supervised": list(SHAPES)[: 4 if args.device == "cpu" else 5],
        "unsupervised": ["MUTAG", "PTC", "DD"],
    }
    for mode, names in work.items():
        print_header(
            mode.capitalize(), "T, N", "Baseline, s per epoch", "Ours, s per epoch", "Ratio",
            "Start-up, s (baseline / ours)", "Peak memory, GB (baseline / ours)",
        )  # fmt: skip
        ratios = []
        for name in (name for name in names if name in args.only):
            steps, neighbors = SHAPES[name]
            config = Config(preset="paper", mode=mode, steps=steps, neighbors=neighbors)
            config = config.replace(device=args.device)
            both = [isolated(f, name, config, args.seconds) for f in (time_baseline, time_ours)]
            ratios.append(both[0]["epoch"] / both[1]["epoch"])
            print_row(
                name,
                f"{steps}, {neighbors}",
                *(f"{one['epoch']:.3g}" for one in both),
                f"{ratios[-1]:.1f}×",
                " / ".join(f"{one['ready'] - one['launched']:.1f}" for one in both),
                " / ".join(f"{one['memory']:.2f}" for one in both),
            )
        if ratios:
            print_row("Geometric mean", "", "", "", f"**{geometric_mean(ratios):.1f}×**", "", "")


if __name__ == "__main__":
    main()
