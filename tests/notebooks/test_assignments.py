"""The hidden tests tell right answers from wrong ones, and the student's copy is a fair blank."""

import re
from importlib.util import find_spec

import nbformat
import pytest

from notebooks.teaching.assignments import SOURCES, STUDENT_COPIES, student_copy
from notebooks.teaching.submissions import grade_id
from tests.notebooks.answers import RIGHT, WRONG, written_out

pytestmark = [
    pytest.mark.parametrize("source", SOURCES.values(), ids=lambda path: path.stem),
    pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL, with MUTAG, is absent"),
]
may_warn = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")  # as a student's work may


def code_of(notebook):
    return {grade_id(cell): cell.source for cell in notebook.cells if cell.cell_type == "code"}


def tasks_of(code):
    """List each task's name and number. Its answer, its check and its test stand in a row."""
    names = list(code)
    return [(names[names.index(f"task_{number}") - 2], number) for number in range(1, 7)]


def passes(answer, test, names):
    names = dict(names)
    exec(answer, names)
    try:
        exec(test, names)
    except (AssertionError, IndexError, RuntimeError):
        return False
    return True


def test_the_students_copy_is_current(source):
    stored = nbformat.read(STUDENT_COPIES / source.name, as_version=4)
    assert stored == student_copy(source), "run `python -m notebooks.teaching assignments`"


@may_warn
def test_the_hidden_tests_pass_right_answers_and_fail_wrong_ones(source):
    code, names = code_of(nbformat.read(source, as_version=4)), {"__name__": "__main__"}
    exec(code["setup"], names)
    for name, number in tasks_of(code):
        solution, test = code[name], code[f"task_{number}"]
        assert len(RIGHT[name]) >= 1 and len(WRONG[name]) >= 3
        for answer in [solution, *RIGHT[name]]:
            exec(written_out(answer, solution) + "\n" + test, dict(names))
        for answer in WRONG[name]:
            assert not passes(written_out(answer, solution), test, names), (name, answer)
        exec(solution, names)  # later tasks build on it


@may_warn
@pytest.mark.parametrize("form", ["blank", pytest.param("solved", marks=pytest.mark.slow)])
def test_the_visible_checks_run_on_a_blank_and_accept_right_answers(source, form, capsys):
    names = {"__name__": "__main__"}
    if form == "blank":
        exec("\n".join(code_of(student_copy(source)).values()), names)
        assert capsys.readouterr().out.count("Not answered yet.") == 6
        return

    code = code_of(nbformat.read(source, as_version=4))
    exec("\n".join(code.values()), names)
    assert capsys.readouterr().out.count("✓ Correct.") == 6
    for name, number in tasks_of(code):
        for answer in RIGHT[name]:
            exec(written_out(answer, code[name]) + "\n" + code[f"check_{number}"], dict(names))
            assert re.findall("[✓✗].*", capsys.readouterr().out) == ["✓ Correct."], (name, answer)
