"""Each notebook runs as shipped, its claims hold, and its folded solutions pass its checks."""

import re
from importlib.util import find_spec
from itertools import pairwise

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from notebooks.refresh import FIGURE, FOLDER, NOTEBOOKS, execute

BRIEF = "06", "08"  # the other lessons train at length
LESSONS = [
    pytest.param(path, id=path.stem, marks=() if path.stem.startswith(BRIEF) else pytest.mark.slow)
    for path in NOTEBOOKS
]
ASSIGNMENTS = sorted(FOLDER.glob("assignments/*.ipynb"))
# Likely mistakes, by the name that the answer cell defines.
MISTAKES = {
    "honest_score": "lambda history: history.groupby('fold')['test_score'].max().mean()",
    "shared_patients": "lambda folds, patients: 1.0",
    "gcn_propagate": "lambda x, edge_index: x + neighbour_sum(x, edge_index)",
    "wl_colours": "lambda graph, rounds: sorted(degree for _, degree in graph.degree)",
    "Sparse": "U2GNN",
}
needs_mutag = pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL, with MUTAG, is absent")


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


@pytest.mark.parametrize("path", LESSONS)
@needs_mutag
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


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_small_and_its_saved_claims_hold(path):
    cells = nbformat.read(path, as_version=4).cells
    assert path.stat().st_size < 300_000
    assert "✓" in printed(cells) and "✗" not in printed(cells)


@needs_mutag
@pytest.mark.parametrize("path", ASSIGNMENTS, ids=lambda path: path.stem)
def test_an_assignment_marks_blanks_mistakes_and_its_solutions(path):
    notebook, cells, expected = nbformat.read(path, as_version=4), [], []
    text = (path.parent / "solutions" / f"{path.stem}.md").read_text("utf-8")
    solutions = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for before, cell in pairwise([notebook.cells[0], *notebook.cells]):
        cells.append(cell)
        if "answer" in before.metadata.get("tags", ()):
            expected.append("Not answered yet.")
            if (name := re.match(r"(?:def )?(\w+)", before.source)[1]) in MISTAKES:
                cells.append(new_code_cell(f"{name} = {MISTAKES[name]}\n{cell.source}"))
                expected.append("✗ Not yet.")
            cells += [new_code_cell(solutions.pop(0)), new_code_cell(cell.source)]
            expected.append("✓ Correct.")
    notebook.cells = cells
    marks = re.findall(
        r"(?m)^(?:✗ Not yet\.|(?:✓|✗|Not answered).*)", printed(execute(notebook).cells)
    )
    assert marks == expected
    assert marks.count("✓ Correct.") == 6 and "✗ Not yet." in marks
    assert not solutions
