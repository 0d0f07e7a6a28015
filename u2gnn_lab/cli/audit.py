"""`audit`."""

from __future__ import annotations

import argparse
from pathlib import Path

from u2gnn_lab.cli.compare import add_experiment_arguments, show
from u2gnn_lab.cli.datasets import add_data_arguments, load_data
from u2gnn_lab.cli.options import add_model_argument, read_config
from u2gnn_lab.paths import runs_folder


def register(commands: argparse._SubParsersAction) -> None:
    about = "Test whether a score is real, for some graphs and settings or for a finished run."
    parser = commands.add_parser(
        "audit", help=about, description=f"{about} DATA may be a run's folder or id."
    )
    add_data_arguments(parser)
    add_model_argument(parser)
    add_experiment_arguments(parser)
    parser.set_defaults(handler=_audit)


def _audit(args: argparse.Namespace) -> None:
    config = read_config(args)
    is_run = any((place / args.data / "run.json").is_file() for place in (Path(), runs_folder()))
    data = None if is_run else load_data(args)
    from u2gnn_lab.experiments.audit import audit
    from u2gnn_lab.run import load_run

    subject = load_run(args.data, model=args.model) if is_run else data
    show(audit(subject, config, model=None if is_run else args.model, splits=args.splits), args)
