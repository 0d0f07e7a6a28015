"""`compare`, and the arguments that it shares with `audit` and `sweep`."""

from __future__ import annotations

import argparse
import json
from typing import Any

from u2gnn_lab.cli.datasets import add_data_arguments, load_data
from u2gnn_lab.cli.options import (
    add_config_arguments,
    add_output_arguments,
    add_splits_argument,
    read_config,
    write_outputs,
)
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import DEFAULT_BUDGET, LABELS, MAX_BUDGET, entrants


def register(commands: argparse._SubParsersAction) -> None:
    about = "Score U2GNN and the baselines on identical folds."
    parser = commands.add_parser("compare", help=about, description=about)
    add_data_arguments(parser)
    parser.add_argument(
        "--models",
        "--model",
        metavar="NAME,NAME",
        help=f"any of {', '.join(LABELS)}, or FILE.py:NAME (default: the usual ones)",
    )
    parser.add_argument(
        "--budget",
        type=int,
        default=DEFAULT_BUDGET,
        metavar="N",
        help=f"settings that each model tries, up to {MAX_BUDGET} (default: {DEFAULT_BUDGET})",
    )
    add_trial_arguments(parser)
    add_experiment_arguments(parser)
    parser.set_defaults(handler=_compare)


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: one a core)")
    parser.add_argument("--cache", metavar="FOLDER", help="keep finished trials here")


def add_experiment_arguments(parser: argparse.ArgumentParser) -> None:
    add_splits_argument(parser)
    add_output_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_config_arguments(parser)


def show(result: Any, args: argparse.Namespace) -> None:
    print(json.dumps(result.to_json()) if args.json else result)
    write_outputs(args, result.figure, result)


def _compare(args: argparse.Namespace) -> None:
    config, models, data = read_config(args), args.models and entrants(args.models), load_data(args)
    from u2gnn_lab.experiments.compare import compare

    options = {name: getattr(args, name) for name in ("budget", "splits", "workers", "cache")}
    result = compare(data, config, models=models, **options)
    show(result, args)
    if not result.scores:
        raise LabError("Every model failed. Each row says why.")
