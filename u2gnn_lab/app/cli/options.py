"""The arguments that several commands share, among them the fields of `Config`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import u2gnn_lab as lab
from u2gnn_lab.config import OPTIONS, Config, flag


def add_command(
    commands: argparse._SubParsersAction, name: str, about: str, handler: Callable[..., None]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(handler=handler)
    return parser


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATASET [options]"
    parser.add_argument("--config", metavar="FILE", help="settings as JSON; flags win over it")
    groups: dict[str, argparse._ArgumentGroup] = {}
    for name, option in OPTIONS.items():
        title = "everyday settings" if option.everyday else f"more settings: {option.group.lower()}"
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        keywords: dict[str, Any] = {"type": option.type, "choices": option.choices or None}
        if option.type is bool:
            keywords = {"action": argparse.BooleanOptionalAction}
        elif not option.choices:
            keywords["metavar"] = {int: "N", float: "X"}.get(option.type, "NAME")
        groups[title].add_argument(flag(name), help=option.help.replace("%", "%%"), **keywords)


def read_config(args: argparse.Namespace) -> Config:
    flags = Config(**{name: getattr(args, name) for name in OPTIONS})
    return Config.load(args.config).replace(**flags.to_dict()) if args.config else flags


def suited_to(data: lab.GraphDataset, config: Config) -> Config:
    """Predict the links of one graph that has no target, unless the flags ask for another task."""
    undecided = config.task is None and config.mode != "unsupervised"
    return config.replace(task="links") if undecided and data.suits_links else config


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="FILE.py:NAME",
        help="a network of your own, or one of the zoo, such as gin",
    )


def add_splits_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--splits", metavar="FILE", help="a JSON file, a run's folder or id, scaffold, or errica"
    )


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    figure, table = partial(_file, (".html", ".svg", ".pdf", ".png")), partial(_file, (".tex",))
    parser.add_argument("--figure", type=figure, metavar="FILE", help="as HTML, SVG, PDF or PNG")
    parser.add_argument("--latex", type=table, metavar="FILE.tex", help="save the table as LaTeX")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def write_outputs(args: argparse.Namespace, figure: Callable[[], Any], table: Any) -> None:
    if args.latex:
        table.to_latex(args.latex)
    if args.figure:
        lab.figures.save(figure(), args.figure)


def _file(endings: tuple[str, ...], text: str) -> Path:
    path = Path(text).expanduser()
    if path.suffix.lower() not in endings or not path.parent.is_dir():
        kinds = " or ".join(endings)
        raise argparse.ArgumentTypeError(f"give a {kinds} file in a folder that exists; got {text}")
    return path
