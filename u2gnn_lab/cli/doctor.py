"""`doctor`."""

from __future__ import annotations

import argparse


def register(commands: argparse._SubParsersAction) -> None:
    about = "Show versions, devices, folders and optional parts, and how to get what is missing."
    commands.add_parser("doctor", help=about, description=about).set_defaults(handler=_doctor)


def _doctor(args: argparse.Namespace) -> None:
    from u2gnn_lab.doctor import examine

    for title, findings in examine():
        print(title)
        for one in findings:
            print(f"  {'!' if one.remedy else ' '} {one.name:<14}{one.found}", flush=True)
            if one.remedy:
                print(f"{'':18}{one.remedy}")
