"""Each notebook runs as shipped, its claims hold, and its checks tell solutions from mistakes."""

import re
from importlib.util import find_spec
from itertools import pairwise

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from notebooks.refresh import FIGURE, NOTEBOOKS, execute
from tests.notebooks.mistakes import MISTAKES

SHORTEN = """
from u2gnn_lab import Config
def shortened(*given, whole=Config.resolved):
    values, variants = whole(*given)
    return values | {"epochs": min(values["epochs"], 2), "folds": min(values["folds"], 3)}, variants
Config.resolved = shortened
"""
AS_LISTS = """
def as_lists(answer):
    if type(answer).__name__ == "function":
        return lambda *given: as_lists(answer(*given))
    return answer.tolist() if hasattr(answer, "tolist") else answer
{name} = as_lists({name})
"""
NEED_TRAINING = "better", "cuts", "halves", "rescued"  # exercises that two epochs cannot solve
needs_mutag = pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL, with MUTAG, is absent")


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def printed(cells):
    return "".join(output.get("text", "") for output in outputs(cells))


def count(kind, cells):
    return sum(kind in output.get("data", {}) for output in outputs(cells))


def marks(cells):
    return re.findall(r"(?m)^(✓ Correct|✗ Not yet|Not answered yet)", printed(cells))


def name_of(solution):
    return re.search(r"(?m)^(?:def |class )?(\w+)(?:[(,]| =)", solution)[1]


def attempts(solution, marker):
    """Make cells that mark the solution, then the same as plain lists, and then each mistake."""
    name = name_of(solution)
    assert all(old in solution for old, _ in MISTAKES[name]), name
    checked = re.search(r"(?:check|check_examples|adopt)\(\s*(\w+)", marker.source)[1]
    answers = [solution, AS_LISTS.format(name=checked)]
    answers += [solution.replace(old, new) for old, new in MISTAKES[name]]
    return [new_code_cell(f"{answer}\n{marker.source}") for answer in answers]


def assert_marked(exercises):
    for solved, as_lists, *mistaken in exercises:
        assert marks([solved, as_lists]) == ["✓ Correct"] * 2, solved.source
        for cell in mistaken:
            assert marks([cell]) == ["✗ Not yet"], cell.source


@pytest.mark.parametrize("form", ["shortened", pytest.param("whole", marks=pytest.mark.slow)])
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@needs_mutag
def test_it_runs_and_says_what_is_true(path, form):
    notebook, whole = nbformat.read(path, as_version=4), form == "whole"
    lesson, pictures = list(notebook.cells), count("image/png", notebook.cells)
    solutions = [  # a folded solution stands below the cell that marks it
        (solution, marker)
        for marker, cell in pairwise(lesson)
        for solution in re.findall(r"(?s)<details>.*?```python\n(.*?)```", cell.source)
    ]
    exercises = [
        attempts(solution, marker)
        for solution, marker in solutions
        if whole or name_of(solution) not in NEED_TRAINING
    ]
    notebook.cells += [cell for cells in exercises for cell in cells]
    notebook.cells[:0] = [] if whole else [new_code_cell(SHORTEN)]
    execute(notebook)

    assert re.findall(r"\b(?!Lab)\w+Warning: .*", printed(lesson)) == []
    assert marks(lesson) == ["Not answered yet"] * len(solutions) and len(solutions) >= 2
    assert_marked(exercises)
    assert count(FIGURE, lesson) == pictures > 0, "run `python notebooks/refresh.py`"
    if whole:
        assert re.findall("✗.*", printed([*lesson, *(cells[0] for cells in exercises)])) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_small_and_its_saved_claims_hold(path):
    cells = nbformat.read(path, as_version=4).cells
    assert path.stat().st_size < 300_000
    assert "✓" in printed(cells) and "✗" not in printed(cells)
