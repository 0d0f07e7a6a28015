"""`train` and `resume`."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from u2gnn_lab.app.cli.datasets import add_data_arguments, load_data
from u2gnn_lab.app.cli.options import (
    add_config_arguments,
    add_model_argument,
    add_output_arguments,
    add_splits_argument,
    read_config,
    write_outputs,
)
from u2gnn_lab.config import Config

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run


def register(commands: argparse._SubParsersAction) -> None:
    about = "Train U2GNN, and score it beside simple baselines."
    train = commands.add_parser("train", help=about, description=about)
    add_data_arguments(train)
    add_splits_argument(train)
    train.add_argument("--init", metavar="RUN", help="start from this run's encoder")
    train.add_argument("--name", help="what the dashboard calls this run")
    train.add_argument("--path", metavar="FOLDER", help="keep the run here, not in the runs folder")
    add_config_arguments(train)
    train.set_defaults(handler=_train)

    about = "Continue a run that was stopped or interrupted."
    resume = commands.add_parser("resume", help=about, description=about)
    resume.add_argument("run", metavar="RUN", help="a run's folder or id")
    resume.add_argument("--device", help="continue on another device")
    resume.set_defaults(handler=_resume)

    for parser in train, resume:
        add_model_argument(parser)
        add_output_arguments(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON object")


def _train(args: argparse.Namespace) -> None:
    config, data = read_config(args), load_data(args)
    from u2gnn_lab.runs.train import train

    options = {name: getattr(args, name) for name in ("model", "init", "splits", "name", "path")}
    _report(train(data, config, **options), args)


def _resume(args: argparse.Namespace) -> None:
    device = Config(device=args.device).device
    from u2gnn_lab.runs.run import load_run

    _report(load_run(args.run, model=args.model).resume(device=device), args)


def _report(run: Run, args: argparse.Namespace) -> None:
    import u2gnn_lab

    _print(run, args.json)
    if run.state == "finished":
        write_outputs(args, lambda: u2gnn_lab.figures.scores(run), run.scores)


def _print(run: Run, as_json: bool) -> None:
    finished = run.state == "finished"
    scores = run.scores if finished else {}
    first = next(iter(scores.values()), None)
    if as_json:
        shown = "std", "seed_std", "folds", "metric", "protocol"
        summary = {"score": first and first.mean} | {k: getattr(first, k, None) for k in shown}
        every = {k: asdict(s) | {"mean": s.mean, "std": s.std} for k, s in scores.items()}
        rest = {"train_seconds": run.train_seconds, "run": str(run.path), "state": run.state}
        rest |= {"trainer": run.trainer, "best": run.best if finished else None}
        rest["reads"] = run.vocabulary.sentence
        print(json.dumps(summary | rest | {"scores": every, "notices": run.notices}))
        return
    print(f"{run.name}: {run.state} after {run.train_seconds:.1f} s")
    print(run.vocabulary.sentence)
    if first:
        print(f"\n{run.scores}")
        if run.task.target.columns > 1:
            print(f"\n{run.target_scores}")
        if run.winner:
            flags = f" --by {run.best}" * (run.best != "network")
            print(f"\n{run.winner} To use it: u2gnn-lab predict {run.path.name} FILE{flags}")
    print(f"\nSaved in {run.path}")
