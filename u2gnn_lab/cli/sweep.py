"""`sweep`."""

from __future__ import annotations

import argparse
import logging
from typing import Any

from u2gnn_lab.cli.compare import add_experiment_arguments, add_trial_arguments, show
from u2gnn_lab.cli.datasets import add_data_arguments, load_data
from u2gnn_lab.cli.options import add_model_argument, read_config
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.grids import NAMED_GRIDS, read_values


def register(commands: argparse._SubParsersAction) -> None:
    about = "Search U2GNN's settings, choosing on validation graphs only."
    parser = commands.add_parser("sweep", help=about, description=about)
    add_data_arguments(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--grid",
        choices=NAMED_GRIDS,
        default=NAMED_GRIDS[0],
        help="T and N one at a time, as in the paper's figures (the default), or its whole grid",
    )
    what.add_argument(
        "--vary",
        action="append",
        metavar="NAME=A,B",
        help="your own grid: a setting and its values, as in steps=1,2,3; repeatable",
    )
    parser.add_argument(
        "--one-at-a-time",
        action=argparse.BooleanOptionalAction,
        help="vary each setting with the others held, not in every combination",
    )
    parser.add_argument("--budget", type=int, metavar="N", help="try N candidates, at random")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_model_argument(parser)
    add_trial_arguments(parser)
    add_experiment_arguments(parser)
    parser.set_defaults(handler=_sweep)


def _own_grid(texts: list[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for text in texts:
        name, equals, values = text.partition("=")
        if not equals:
            raise LabError(f"Write --vary NAME=A,B, as in steps=1,2,3; got {text!r}.")
        name = name.strip().lower().replace("-", "_")
        grid[name] = grid.get(name, []) + read_values(name, values)
    return grid


def _sweep(args: argparse.Namespace) -> None:
    config, grid = read_config(args), _own_grid(args.vary) if args.vary else args.grid
    data = load_data(args)
    from u2gnn_lab.experiments.sweep import sweep

    # Dask logs a lost connection as tracebacks. The error that follows says it in a line.
    logging.getLogger("distributed.client").disabled = True
    names = "model", "one_at_a_time", "budget", "splits", "workers", "scheduler", "cache"
    result = sweep(data, config, grid=grid, **{name: getattr(args, name) for name in names})
    show(result, args)
    if result.score is None:
        raise LabError("Every candidate failed. Each row says why.")
