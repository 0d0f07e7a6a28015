"""Measure the cells that have no record yet, then rewrite docs/results.md."""

from __future__ import annotations

import argparse
import re
from statistics import mean

from benchmarks.results import page, plan, records
from u2gnn_lab.errors import LabError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for 'DATASET: cell'")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workers", type=int, help="processes; 0 works in this one")
    parser.add_argument("--page-only", action="store_true", help="measure nothing")
    args = parser.parse_args()
    for cell in [] if args.page_only else plan.cells():
        title = f"{cell.dataset}: {cell.name}"
        if re.search(args.only, title) and not records.find(cell):
            try:
                record = records.measure(cell, args.device, args.workers)
                print(f"{title}: {mean(record['folds']):.2f}", flush=True)
            except LabError as error:
                print(f"{title} failed. {error}", flush=True)
    page.write()


if __name__ == "__main__":
    main()
