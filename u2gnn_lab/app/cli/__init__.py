"""The `u2gnn-lab` command.

Each module's `register` function adds its commands. They import the rest of the library inside
their handlers, so that `--help` answers at once.
"""

import argparse
import sys
import warnings

from u2gnn_lab import __version__
from u2gnn_lab.app.cli import apply, dashboard, datasets, doctor, experiments, train
from u2gnn_lab.errors import LabError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="u2gnn-lab", description="Learn, teach and test U2GNN, a graph transformer."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in dashboard, train, apply, datasets, experiments, doctor:
        module.register(commands)
    return parser


def main(argv: list[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: _say(f"warning: {text}")
            if getattr(args, "data", "") is None:
                datasets.refuse_reading_options(args)
            args.handler(args)
    except (LabError, OSError) as error:
        _say(f"error: {error}")
        return 2
    except KeyboardInterrupt as interrupt:
        _say(" ".join(["Stopped.", *getattr(interrupt, "__notes__", [])]))
        return 130
    return 0


def _say(text: str) -> None:
    print(text, file=sys.stderr)
