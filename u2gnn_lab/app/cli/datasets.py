"""`datasets` and `describe`, and the data arguments that other commands share."""

from __future__ import annotations

import argparse
import csv
import json
from typing import Any

import u2gnn_lab as lab
from u2gnn_lab.app.cli.options import add_command
from u2gnn_lab.data.columns import COLUMN_ROLES


def register(commands: argparse._SubParsersAction) -> None:
    about = "List the datasets that can be loaded by name."
    listing = add_command(commands, "datasets", about, _datasets)
    listing.add_argument("--json", action="store_true", help="print one JSON object")

    about = "Show what is in a dataset, and what was ignored in reading it."
    describe = add_command(commands, "describe", about, _describe)
    add_data_arguments(describe)
    describe.add_argument("--json", action="store_true", help="print one JSON object")


def add_data_arguments(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    """Add DATA and the options for reading it. `load_data` acts on them."""
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?" if optional else None,
        help="a name from `u2gnn-lab datasets`, or a file, folder or zip of graphs",
    )
    reading = parser.add_argument_group("reading your own files")
    reading.add_argument(
        "--column",
        action="append",
        default=[],
        type=_mapping,
        metavar="ROLE=NAME",
        help=f"your column for a role, or ROLE= for none; repeatable ({', '.join(COLUMN_ROLES)})",
    )
    reading.add_argument(
        "--attributes",
        type=_names,
        metavar="NAME,NAME",
        help="the columns to read as features (default: the numbers of nodes and edges); also of "
        "the graphs or molecules, and an atom's aromatic, charge and hydrogens",
    )
    reading.add_argument(
        "--targets",
        type=_names,
        metavar="NAME,NAME",
        help="the columns to predict, classes or numbers; a column of the nodes makes a node task",
    )
    reading.add_argument(
        "--skip-invalid",
        action="store_true",
        help="go on past molecules that cannot be read, and list them in a file",
    )
    reading.add_argument(
        "--directed",
        action=argparse.BooleanOptionalAction,
        help="whether edges keep their direction (default: where the format or the edges show one)",
    )
    reading.add_argument(
        "--bipartite",
        action=argparse.BooleanOptionalAction,
        help="whether an edge's two ends are different kinds of thing, such as users and films",
    )
    reading.add_argument(
        "--missing",
        type=_names,
        metavar="VALUE,VALUE",
        help="more that marks a gap in a target: cells, or the signs or units of rows to leave "
        "out; --missing= takes every cell as it stands",
    )
    reading.add_argument(
        "--keep-bounds", action="store_true", help="read a target's bound, such as >64, as 64"
    )


def load_data(args: argparse.Namespace) -> lab.GraphDataset:
    return lab.load_dataset(args.data, **reading_options(args))


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """Collect the arguments for `load_dataset`."""
    names = ["attributes", "targets", "missing", "skip_invalid", "keep_bounds"]
    names += ["directed", "bipartite"]
    return {name: getattr(args, name) for name in names} | {"columns": dict(args.column)}


def refuse_reading_options(args: argparse.Namespace) -> None:
    if any(reading_options(args).values()) or False in (args.directed, args.bipartite):
        raise lab.LabError("The options for reading your own files need a file: give it as DATA.")


def _names(text: str) -> list[str]:
    """Split the text as one CSV row, so that a name in quotation marks may hold a comma."""
    cells = next(csv.reader([text], skipinitialspace=True), [])
    return [name.strip() for name in cells if name.strip()]


def _mapping(text: str) -> tuple[str, str | None]:
    role, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, as in source=from; got {text!r}")
    return role.strip().lower().replace("-", "_"), name.strip() or None


def _datasets(args: argparse.Namespace) -> None:
    entries = lab.list_datasets()
    if args.json:
        keys = ("name", "description", "graphs", "level", "in_paper", "available", "credit")
        print(json.dumps({"datasets": [{k: getattr(e, k) for k in keys} for e in entries]}))
        return
    print(f"{'Name':<16} {'Size':>13}  {'Status':<9} Description")
    for entry in entries:
        status = "ready" if entry.available else "download"
        count = entry.mean_nodes if entry.level == "nodes" else entry.graphs
        print(f"{entry.name:<16} {count:>6,.0f} {entry.level:<6}  {status:<9} {entry.description}")
    print("\nAny other name from the TUDataset collection works too, and is downloaded when used.")


def _describe(args: argparse.Namespace) -> None:
    from u2gnn_lab.data.summary import as_text

    data = load_data(args)
    print(json.dumps(data.describe()) if args.json else as_text(data))
