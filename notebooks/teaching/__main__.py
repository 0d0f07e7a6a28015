"""Hand out and mark the course: `python -m notebooks.teaching COMMAND`."""

import argparse
import sys
from pathlib import Path

from notebooks.teaching import assignments, bundle, marking, slides
from u2gnn_lab import LabError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m notebooks.teaching")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("assignments", help="rewrite notebooks/assignments from their sources")

    command = commands.add_parser("bundle", help="make the students' zip, slides and solutions")
    command.add_argument("--to", type=Path, default="dist", help="the folder to write to")

    command = commands.add_parser("marks", help="mark a folder of submissions, running their code")
    command.add_argument("assignment", choices=assignments.SOURCES)
    command.add_argument(
        "submissions", help="a folder with a notebook or a folder for each student"
    )
    command.add_argument("--to", type=Path, default="marks", help="the folder to write to")
    command.add_argument("--timeout", type=int, default=180, help="seconds allowed to each cell")

    command = commands.add_parser("formgrader", help="open nbgrader's page for written answers")
    command.add_argument("--to", type=Path, default="marks", help="the folder that `marks` wrote")
    return parser


def main(argv: list[str] | None = None) -> None:
    args = build_parser().parse_args(argv)
    if args.command == "assignments":
        assignments.write_copies(assignments.student_copy, assignments.STUDENT_COPIES)
    elif args.command == "bundle":
        assignments.write_copies(assignments.solution, args.to / "solutions")
        slides.write_slides(args.to / "slides")
        print(f"For the students: {bundle.write_bundle(args.to)}")
        print(f"For you: {args.to / 'slides'} and {args.to / 'solutions'}")
    elif args.command == "marks":
        if not args.submissions:
            raise LabError("Name the folder of submissions: make marks ASSIGNMENT=1 FROM=folder")
        source, folder = assignments.SOURCES[args.assignment], Path(args.submissions).expanduser()
        print(f"Gradebook: {marking.mark_folder(source, folder, args.to, args.timeout)}")
        print(f"Feedback: {args.to / 'feedback'}")
    else:
        marking.open_formgrader(args.to)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(str(error))
