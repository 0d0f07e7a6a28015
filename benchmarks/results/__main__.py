"""Run the commands that have no record yet, then rewrite docs/results.md."""

from __future__ import annotations

import argparse
import re

from benchmarks.results import page, plan, records
from u2gnn_lab.errors import LabError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    sections = plan.sections()
    parser.add_argument("section", nargs="?", choices=sections, help="by default, all of them")
    parser.add_argument("--only", default="", help="a regular expression for the commands")
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    parser.add_argument("--device", default="cpu", help="where `train` and `compare` run")
    args = parser.parse_args()
    commands = sections[args.section] if args.section else plan.commands()
    commands = [command for command in commands if re.search(args.only, command)]
    if args.list:
        print("\n".join(commands))
        return
    for command in commands:
        if command not in records.read():
            print(command, flush=True)
            try:
                records.measure(command, args.device)
            except LabError as error:
                print(f"It failed. {error}", flush=True)
    page.write()


if __name__ == "__main__":
    main()
