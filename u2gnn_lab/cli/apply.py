"""`predict` and `embed`: a saved run, applied to graphs."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from u2gnn_lab.cli.datasets import add_data_arguments, reading_options
from u2gnn_lab.cli.options import add_model_argument

if TYPE_CHECKING:
    import pandas as pd


def register(commands: argparse._SubParsersAction) -> None:
    about = "Predict new graphs with a saved run, or else its own unlabelled nodes, as CSV."
    predict = commands.add_parser("predict", help=about, description=about)
    predict.add_argument(
        "--trust", action="store_true", help="add the models' spread, and flag unfamiliar graphs"
    )
    predict.set_defaults(handler=_predict)

    about = "Write the embeddings of a run's own graphs, or of new ones, as CSV."
    embed = commands.add_parser("embed", help=about, description=about)
    embed.set_defaults(handler=_embed)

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
    from u2gnn_lab import export
    from u2gnn_lab.run import load_run

    run = load_run(args.run, model=args.model)
    if args.data is None:
        table = export.unlabelled(run, fold=args.fold, trust=args.trust)
    else:
        graphs = run.read_new(args.data, **reading_options(args))
        table = export.predictions(run, graphs, fold=args.fold, trust=args.trust)
    _write(table, "predictions", args)


def _embed(args: argparse.Namespace) -> None:
    from u2gnn_lab import export
    from u2gnn_lab.run import load_run

    run = load_run(args.run, model=args.model)
    graphs = None if args.data is None else run.read_new(args.data, **reading_options(args))
    table = export.embeddings(run, graphs, nodes=args.nodes, source=args.source, fold=args.fold)
    if args.projector:
        files = export.to_projector(table, args.projector)
        print(f"Wrote {' and '.join(files)} in {args.projector}", file=sys.stderr)
    else:
        _write(table, "embeddings", args)


def _write(table: pd.DataFrame, key: str, args: argparse.Namespace) -> None:
    from u2gnn_lab.export import to_csv

    if args.json:
        print(f'{{"{key}": {table.to_json(orient="records")}}}')
    elif args.output:
        to_csv(table, args.output)
        print(f"Wrote {len(table):,} rows to {args.output}", file=sys.stderr)
    else:
        print(to_csv(table).replace("\r\n", "\n"), end="")
