"""A whole default `train`, with its forest and saving, beside PyG's GIN in a plain loop."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from importlib.util import find_spec
from math import nan
from pathlib import Path

from benchmarks.measure import hardware, isolated, print_header, print_row
from u2gnn_lab.config import Config


def time_default(name: str, config: Config) -> dict[str, float]:
    """Time `train`, from a dataset in memory to a finished run folder."""
    if config.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # as on a machine without a card
    from u2gnn_lab import load_dataset, train

    data, epoch_ends = load_dataset(name), []
    import_optimizers()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        run = train(
            data,
            config,
            path=folder,
            progress=False,
            callback=lambda row: epoch_ends.append(time.perf_counter()),
        )
        end = time.perf_counter()
        last_epoch = run.history().groupby("epoch")["validation_score"].mean().iloc[-1]
        size = sum(file.stat().st_size for file in Path(folder).rglob("*"))
    after = end - epoch_ends[-1]
    return {"seconds": end - start, "after": after, "score": last_epoch, "size": size / 1e6}


def time_gin(name: str, config: Config) -> dict[str, float]:
    """Time the GIN loop, from features and folds that are ready."""
    from benchmarks.gin import train_gin
    from u2gnn_lab import load_dataset
    from u2gnn_lab.runs.train import make_plan

    plan = make_plan(load_dataset(name), config)
    import_optimizers()
    start = time.perf_counter()
    score = train_gin(plan)
    return {"seconds": time.perf_counter() - start, "score": score}


def import_optimizers() -> None:
    """Keep out of both timings the modules that torch imports for its first optimiser."""
    import torch

    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="another is timed beside the CPU")
    parser.add_argument("--only", nargs="+", default=["MUTAG", "PROTEINS"], help="with classes")
    parser.add_argument("--epochs", type=int, help="fewer than the default, for a quick look")
    args = parser.parse_args()
    has_pyg = find_spec("torch_geometric")
    if not has_pyg:
        print("The GIN loop is left out, as it needs PyG: pip install torch-geometric")
    print(hardware())
    print_header(
        "Ten folds",
        "Default, s",
        "Of which after the last epoch, s",
        "GIN loop, s",
        "Ratio",
        "Validation accuracy (default / GIN)",
        "Folder, MB",
    )
    for name in args.only:
        for device in dict.fromkeys(["cpu", args.device]):
            config = Config(device=device, epochs=args.epochs)
            ours, gin = isolated(time_default, name, config), {"seconds": nan, "score": nan}
            if has_pyg:
                gin = isolated(time_gin, name, config)
            print_row(
                name if args.device == "cpu" else f"{name}, {device}",
                f"{ours['seconds']:.1f}",
                f"{ours['after']:.1f}",
                f"{gin['seconds']:.1f}",
                f"{ours['seconds'] / gin['seconds']:.2f}",
                f"{ours['score']:.1f} / {gin['score']:.1f}",
                f"{ours['size']:.1f}",
            )


if __name__ == "__main__":
    main()
