"""`predict` and `embed`: a saved run, applied to graphs."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import u2gnn_lab as lab
from u2gnn_lab.app.cli.datasets import add_data_arguments, reading_options
from u2gnn_lab.app.cli.options import add_command, add_model_argument

if TYPE_CHECKING:
    import pandas as pd


def register(commands: argparse._SubParsersAction) -> None:
    about = "Predict new graphs with a run or a model file, or a run's unlabelled items, as CSV."
    predict = add_command(commands, "predict", about, _predict)
    predict.add_argument(
        "--trust",
        action="store_true",
        help="add intervals or plausible classes, and flag the unfamiliar",
    )
    predict.add_argument("--level", type=float, help="their coverage (default: 0.9)")
    predict.add_argument(
        "--by",
        choices=("network", "forest", "blend"),
        help="what predicts (default: the network, or what a model file was saved with)",
    )

    about = "Write the embeddings of a run's own graphs, or of new ones, as CSV."
    embed = add_command(commands, "embed", about, _embed)

    for parser in predict, embed:
        parser.add_argument("run", metavar="RUN", help="a run's folder or id")
        add_data_arguments(parser, optional=True)
        parser.add_argument("--fold", type=int, metavar="N", help="use this fold's model")
        add_model_argument(parser)
        output = parser.add_mutually_exclusive_group()
        output.add_argument("-o", "--output", metavar="FILE", help="write the CSV to this file")
        output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument(
        "--projector", metavar="FOLDER", help="write the Embedding Projector's two TSV files"
    )
    embed.add_argument("--nodes", action="store_true", help="a row for each node, not each graph")
    embed.add_argument(
        "--source",
        choices=("table", "encoder"),
        help="default: the paper's node table where the run has one; new graphs use the encoder",
    )


def _predict(args: argparse.Namespace) -> None:
    args.trust = args.trust or args.level is not None
    args.level = 0.9 if args.level is None else args.level
    if Path(args.run).is_file():
        return _write(_by_model_file(args), "predictions", args)
    run = lab.load_run(args.run, model=args.model)
    options = {name: getattr(args, name) for name in ("fold", "trust", "level")}
    options["by"] = args.by or "network"
    if args.data is None:
        table = lab.export.unlabelled(run, **options)
    else:
        data = run.read_new(args.data, **reading_options(args))
        table = lab.export.predictions(run, data, **options)
    return _write(table, "predictions", args)


def _by_model_file(args: argparse.Namespace) -> pd.DataFrame:
    if args.data is None or args.fold is not None:
        raise lab.LabError(
            "A model file holds no graphs and no folds. Give it DATA, and no --fold."
        )
    model = lab.load_model(args.run, model=args.model)
    data = model.read(args.data, **reading_options(args))
    return model.table(data, args.by, args.level if args.trust else None)


def _embed(args: argparse.Namespace) -> None:
    run = lab.load_run(args.run, model=args.model)
    graphs = None if args.data is None else run.read_new(args.data, **reading_options(args))
    table = lab.export.embeddings(run, graphs, nodes=args.nodes, source=args.source, fold=args.fold)
    if args.projector:
        files = lab.export.to_projector(table, args.projector)
        print(f"Wrote {' and '.join(files)} in {args.projector}", file=sys.stderr)
    else:
        _write(table, "embeddings", args)


def _write(table: pd.DataFrame, key: str, args: argparse.Namespace) -> None:
    if args.json:
        print(f'{{"{key}": {table.to_json(orient="records")}}}')
    elif args.output:
        lab.export.to_csv(table, args.output)
        print(f"Wrote {len(table):,} rows to {args.output}", file=sys.stderr)
    else:
        print(lab.export.to_csv(table).replace("\r\n", "\n"), end="")
