"""Each notebook runs as shipped, its claims hold, and its folded solutions pass its checks."""

import re
from importlib.util import find_spec
from itertools import pairwise

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from notebooks import checks
from notebooks.refresh import FIGURE, NOTEBOOKS, execute

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


def printed(cells):
    return "".join(output.get("text", "") for output in outputs(cells))


def count(kind, cells):
    return sum(kind in output.get("data", {}) for output in outputs(cells))


def solved(cells):
    """Each solution, followed by the cell above it, which marks the exercise."""
    for marker, cell in pairwise(cells):
        if solution := re.search(r"<details>.*?```python\n(.*?)```", cell.source, re.DOTALL):
            yield new_code_cell(f"{solution[1]}\n{marker.source}")


@each_notebook
@pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL, which carries MUTAG, is absent")
def test_it_runs_and_says_what_is_true(path):
    notebook = nbformat.read(path, as_version=4)
    lesson, solutions = list(notebook.cells), list(solved(notebook.cells))
    pictures = count("image/png", lesson)
    notebook.cells += solutions
    execute(notebook)

    assert "✓" in printed(lesson)
    assert re.findall("✗.*", printed(notebook.cells)) == []
    assert re.findall(r"\b(?!Lab)\w+Warning: .*", printed(notebook.cells)) == []
    assert printed(lesson).count("Not answered yet") == len(solutions) >= 2
    assert printed(solutions).count("✓ Correct") == len(solutions)
    assert count(FIGURE, lesson) == pictures > 0, "run `python notebooks/refresh.py`"


@each_notebook
def test_it_is_small_and_its_saved_claims_hold(path):
    cells = nbformat.read(path, as_version=4).cells
    assert path.stat().st_size < 300_000
    assert "✓" in printed(cells) and "✗" not in printed(cells)


def test_the_helpers_can_say_no(capsys):
    checks.claim("Two is odd", 2 % 2)
    checks.check(0, lambda answer: answer == 4, "Count again.")
    assert capsys.readouterr().out == "✗ Not true this time: Two is odd\n✗ Not yet. Count again.\n"
