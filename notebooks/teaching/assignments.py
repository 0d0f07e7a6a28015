"""Make the student's copy and the solutions from each assignment's source.

A source is an nbgrader notebook. It holds the answers between BEGIN SOLUTION and END SOLUTION, and
the tests that give the marks between BEGIN HIDDEN TESTS and END HIDDEN TESTS.
"""

from collections.abc import Callable
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.preprocessors import ClearHiddenTests, ClearOutput, ClearSolutions, LockCells

FOLDER = Path(__file__).resolve().parent
SOURCES = {path.stem.partition("_")[0]: path for path in sorted(FOLDER.glob("[0-9]*.ipynb"))}
STUDENT_COPIES = FOLDER.parent / "assignments"
STUBS = {"code_stub": {"python": "# your code here"}, "text_stub": "*Your answer here.*"}


def solution(source: Path) -> NotebookNode:
    """Read an assignment with its answers, and without its hidden tests."""
    notebook = nbformat.read(source, as_version=4)
    for step in ClearOutput(), ClearHiddenTests():
        notebook, _ = step.preprocess(notebook, {})
    return notebook


def student_copy(source: Path) -> NotebookNode:
    """Read an assignment without its answers or its hidden tests."""
    notebook = solution(source)
    for step in LockCells(), ClearSolutions(**STUBS):
        notebook, _ = step.preprocess(notebook, {})
    return notebook


def write_copies(make_copy: Callable[[Path], NotebookNode], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for source in SOURCES.values():
        nbformat.write(make_copy(source), folder / source.name)
