"""Mark a folder of submissions with nbgrader, which runs each notebook and keeps the gradebook."""

import csv
import logging
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import patch

import nbformat
from nbgrader.api import Gradebook
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from notebooks.teaching.assignments import STUBS
from notebooks.teaching.submissions import find_submissions, grade_id, read_submission, restore
from u2gnn_lab import LabError

CONFIG_FILE = "nbgrader_config.py"
LOG_FILE = "nbgrader.log"


def mark_folder(source: Path, folder: Path, course: Path, timeout: int) -> Path:
    """Mark the new and changed submissions, then write everyone's feedback and the CSV."""
    if timeout < 1:
        raise LabError(f"The timeout must be at least 1 second; got {timeout}.")
    submissions = find_submissions(folder)
    marker = Marker(source, course.resolve(), timeout)
    rows = []
    for number, (student, path) in enumerate(submissions.items(), 1):
        print(f"{number}/{len(submissions)} {student}: ", end="", flush=True)
        try:
            row = marker.mark(student, path)
        except Exception as error:  # whatever a submission causes, the others are still marked
            row = {"note": f"Not marked: {error}."}
        total = f"{row['total']:g} of {row['out_of']:g}. " if "total" in row else ""
        print(total + row["note"])
        rows.append({"student": student} | row)

    target = course / f"{source.stem}.csv"
    with target.open("w", newline="", encoding="utf-8-sig") as file:  # as Excel reads UTF-8
        writer = csv.DictWriter(file, ["student", "total", "out_of", *marker.columns, "note"])
        writer.writeheader()
        writer.writerows(rows)
    return target


def open_formgrader(course: Path) -> None:
    if not (course / CONFIG_FILE).exists():
        raise LabError(f"{course} holds no marks yet. Run `make marks` first.")
    command = [sys.executable, "-m", "jupyterlab", "--LabApp.default_url=/formgrader/gradebook"]
    subprocess.run(command, cwd=course, env=os.environ | {"PATH": search_path()})


def search_path() -> str:
    """Put this Python's programs first on the PATH, since nbgrader runs `alembic` by its name."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])


def nbgrader_settings(timeout: int) -> dict[str, Any]:
    return {
        "ClearSolutions": STUBS,
        "Execute": {
            "timeout": timeout,
            "startup_timeout": 300,
            "iopub_timeout": 60,
            # A full traceback would quote the hidden tests in the feedback.
            "extra_arguments": [
                "--InteractiveShell.xmode=Minimal",
                "--IPKernelApp.log_level=ERROR",
                "--HistoryManager.hist_file=:memory:",
            ],
        },
        # nbgrader gives 0 to a test that writes to stderr, as a warning or a progress bar does.
        "IgnorePattern": {"enabled": True, "pattern": "(?s)."},
        "GenerateFeedback": {
            "preprocessors": [
                "nbgrader.preprocessors.GetGrades",
                "nbgrader.preprocessors.ClearHiddenTests",
                "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
            ]
        },
    }


class Marker:
    """One assignment in an nbgrader course folder, which is made if it does not exist."""

    def __init__(self, source: Path, course: Path, timeout: int) -> None:
        self.name, self.course, self.timeout = source.stem, course, timeout
        self.source = nbformat.read(source, as_version=4)
        cells = [
            cell for cell in self.source.cells if cell.metadata.get("nbgrader", {}).get("grade")
        ]
        cells.sort(key=lambda cell: cell.cell_type)  # the tasks, then the questions
        self.columns = [grade_id(cell) for cell in cells]

        (course / "source" / self.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, course / "source" / self.name / source.name)
        settings = [  # for the buttons of nbgrader's own page
            f"c.{section}.{name} = {value!r}\n"
            for section, values in nbgrader_settings(timeout).items()
            for name, value in values.items()
        ]
        (course / CONFIG_FILE).write_text("".join(settings), "utf-8")
        self.run_nbgrader(GenerateAssignment)

    def mark(self, student: str, path: Path) -> dict[str, Any]:
        """Mark a submission unless that was done before, and return its row of the CSV."""
        shutil.rmtree(self.notebook("feedback", student).parent, ignore_errors=True)
        notebook = restore(read_submission(path, self.source), self.source)
        notebook.metadata.timeout = self.timeout  # so that a new limit counts as a change
        text = nbformat.writes(notebook)
        submitted, marked = (
            self.notebook("submitted", student),
            self.notebook("autograded", student),
        )
        if not (marked.exists() and submitted.exists() and submitted.read_text("utf-8") == text):
            marked.unlink(missing_ok=True)
            submitted.parent.mkdir(parents=True, exist_ok=True)
            submitted.write_text(text, "utf-8")
            # A student's runs stay out of the lecturer's dashboard, and `%pip` downloads nothing.
            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
                patch.dict(os.environ, U2GNN_LAB_HOME=home, PIP_NO_INDEX="1"),
            ):
                self.run_nbgrader(Autograde, student)
        self.run_nbgrader(GenerateFeedback, student)
        return self.row(student)

    def row(self, student: str) -> dict[str, Any]:
        with Gradebook(self.directory(student).db_url) as gradebook:
            submission = gradebook.find_submission_notebook(self.name, self.name, student)
            row = {"total": submission.score, "out_of": submission.max_score}
            waiting = [grade.name for grade in submission.grades if grade.needs_manual_grade]
            row |= {grade.name: grade.score for grade in submission.grades}
            unmarked = [
                grade.name
                for grade in submission.grades
                if grade.auto_score is None and grade.manual_score is None
            ]
        row |= dict.fromkeys(unmarked, "")

        notes = []
        if waiting:
            notes.append(f"To mark by hand: {', '.join(sorted(waiting))}.")
        cells = nbformat.read(self.notebook("autograded", student), as_version=4).cells
        errors = {output.get("ename") for cell in cells for output in cell.get("outputs", [])}
        if errors & {"CellTimeoutError", "KeyboardInterrupt"}:
            notes.append(f"A cell was stopped after {self.timeout} seconds.")
        return row | {"note": " ".join(notes)}

    def notebook(self, step: str, student: str) -> Path:
        return self.course / step / student / self.name / f"{self.name}.ipynb"

    def directory(self, student: str) -> CourseDirectory:
        return CourseDirectory(root=str(self.course), assignment_id=self.name, student_id=student)

    def run_nbgrader(self, converter: type, student: str = "*") -> None:
        """Run one of nbgrader's steps, with its messages in the log file."""
        log = logging.Logger("nbgrader")
        handler = logging.FileHandler(self.course / LOG_FILE, encoding="utf-8")
        log.addHandler(handler)
        config = Config(nbgrader_settings(self.timeout))
        step = converter(
            self.directory(student), config=config, log=log, force=True, permissions=644
        )
        try:
            with (
                patch.dict(os.environ, PATH=search_path()),
                warnings.catch_warnings(action="ignore"),
            ):
                step.start()
        except NbGraderException:
            cause = "its kernel died or hung" if converter is Autograde else "nbgrader failed"
            raise LabError(f"{cause} (see {self.course.name}/{LOG_FILE})") from None
        finally:
            handler.close()
