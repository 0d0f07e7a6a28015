"""`compare`, `audit`, `sweep` and `rerun`."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

import u2gnn_lab as lab
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.app.cli import options
from u2gnn_lab.app.cli.datasets import (
    add_data_arguments,
    load_data,
    reading_options,
    refuse_reading_options,
)
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import DEFAULT_BUDGET, LABELS, MAX_BUDGET, OBJECTIVES, entrants


def register(commands: argparse._SubParsersAction) -> None:
    about = "Score U2GNN and the baselines on identical folds."
    compare = options.add_command(commands, "compare", about, _compare)
    compare.add_argument(
        "--models",
        metavar="NAME,NAME",
        help=f"any of {', '.join([*LABELS, *OBJECTIVES])}, or FILE.py:NAME (default: the usual)",
    )
    compare.add_argument(
        "--budget",
        type=int,
        default=DEFAULT_BUDGET,
        metavar="N",
        help=f"settings that each model tries, up to {MAX_BUDGET} (default: {DEFAULT_BUDGET})",
    )

    about = "Test whether a score is real, for graphs and settings, or for a run's folder or id."
    audit = options.add_command(commands, "audit", about, _audit)

    about = "Search a model's settings, choosing on validation graphs only."
    sweep = options.add_command(commands, "sweep", about, _sweep)
    what = sweep.add_mutually_exclusive_group()
    what.add_argument(
        "--grid",
        choices=("steps-neighbors", "paper"),
        help="T and N one at a time, as in the paper's figures (the default), or its whole grid",
    )
    what.add_argument(
        "--vary",
        action="append",
        metavar="NAME=A,B",
        help="your own grid: a setting and its values, as in steps=1,2,3; repeatable",
    )
    sweep.add_argument(
        "--one-at-a-time",
        action=argparse.BooleanOptionalAction,
        help="vary each setting with the others held, not in every combination",
    )
    sweep.add_argument("--budget", type=int, metavar="N", help="try N candidates, at random")
    sweep.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    about = "Repeat an experiment exactly, from what --json printed or the dashboard kept."
    rerun = options.add_command(commands, "rerun", about, _rerun)
    rerun.add_argument("result", metavar="RESULT", help="the JSON file, or the experiment's id")
    rerun.add_argument("--models", metavar="FILE.py:NAME,…", help="your own, in a comparison")

    for parser in audit, sweep, rerun:
        options.add_model_argument(parser)
    for parser in compare, sweep:
        parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
        parser.add_argument("--cache", metavar="FOLDER", help="keep finished trials here")
    for parser in compare, audit, sweep, rerun:
        add_data_arguments(parser, optional=parser is rerun)
        options.add_output_arguments(parser)
    for parser in compare, audit, sweep:
        options.add_splits_argument(parser)
        options.add_config_arguments(parser)
    compare.add_argument("more", nargs="*", metavar="MORE", help="more datasets, for one table")


def _compare(args: argparse.Namespace) -> None:
    config, models = options.read_config(args), args.models and entrants(args.models)
    datasets = [lab.load_dataset(name, **reading_options(args)) for name in (args.data, *args.more)]
    data = datasets if args.more else datasets[0]
    given = {name: getattr(args, name) for name in ("budget", "splits", "workers", "cache")}
    result = lab.compare(data, options.suited_to(datasets[0], config), models=models, **given)
    _show(result, args)
    if not result.scores:
        raise LabError("Every model failed. Each row says why.")


def _audit(args: argparse.Namespace) -> None:
    config = options.read_config(args)
    is_run = any((place / args.data / "run.json").is_file() for place in (Path(), runs_folder()))
    if is_run:
        refuse_reading_options(args)
        subject = lab.load_run(args.data, model=args.model)
    else:
        subject = load_data(args)
        config = options.suited_to(subject, config)
    _show(lab.audit(subject, config, model=args.model, splits=args.splits), args)


def _sweep(args: argparse.Namespace) -> None:
    config, grid = options.read_config(args), _read_vary(args.vary) if args.vary else args.grid
    data = load_data(args)
    # Dask logs a lost connection as tracebacks. The error that follows says it in a line.
    logging.getLogger("distributed.client").disabled = True
    names = "model", "one_at_a_time", "budget", "splits", "workers", "scheduler", "cache"
    given = {name: getattr(args, name) for name in names}
    result = lab.sweep(data, options.suited_to(data, config), grid=grid, **given)
    _show(result, args)
    if result.score is None:
        raise LabError("Every candidate failed. Each row says why.")


def _rerun(args: argparse.Namespace) -> None:
    from u2gnn_lab.app.jobs.experiment import open_work

    path, data = Path(args.result).expanduser(), load_data(args) if args.data else None
    if not path.is_file():
        experiment = open_work(args.result)
        path, data = experiment.path / "results.json", experiment.data if data is None else data
    code = {"model": args.model, "models": args.models and entrants(args.models)}
    _show(lab.load_result(path).rerun(data, **{k: v for k, v in code.items() if v}), args)


def _read_vary(texts: list[str]) -> dict[str, list[Any]]:
    from u2gnn_lab.experiments.roster import read_values

    grid: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not equals:
            raise LabError(f"Write --vary NAME=A,B, as in steps=1,2,3; got {text!r}.")
        name = name.strip().lower().replace("-", "_")
        grid[name] = grid.get(name, []) + read_values(name, values)
    return grid


def _show(result: Any, args: argparse.Namespace) -> None:
    print(json.dumps(result.to_json()) if args.json else result)
    options.write_outputs(args, result.figure, result)
