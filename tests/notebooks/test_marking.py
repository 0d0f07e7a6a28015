"""Folders of submissions, as a class hands them in, get the marks that were worked out before."""

import csv
import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.api import Gradebook

from notebooks.teaching import marking
from notebooks.teaching.__main__ import main
from notebooks.teaching.assignments import SOURCES, solution, student_copy
from notebooks.teaching.submissions import find_submissions, grade_id, read_submission, restore
from tests.notebooks.answers import DENSE, RIGHT, WRONG, written_out
from u2gnn_lab import LabError

DOUBLE = "def double(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION"
TEST = "# BEGIN HIDDEN TESTS\nassert double(21) == 6 * 7, 'It is not twice x.'\n# END HIDDEN TESTS"


def nbgrader(name, **roles):
    plain = {"grade": False, "locked": False, "solution": False, "schema_version": 3}
    return {"nbgrader": {"grade_id": name} | plain | roles}


@pytest.fixture
def source(tmp_path):
    """An assignment that imports nothing, so that its kernel starts at once."""
    cells = [
        new_markdown_cell("# Assignment 9 · Doubling"),
        new_code_cell(DOUBLE, metadata=nbgrader("double", solution=True)),
        new_code_cell(TEST, metadata=nbgrader("task_1", grade=True, locked=True, points=2)),
        new_markdown_cell("So.", metadata=nbgrader("why", grade=True, solution=True, points=3)),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = tmp_path / "9_doubling.ipynb"
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def cell_of(notebook, name):
    return next(cell for cell in notebook.cells if grade_id(cell) == name)


def answered(notebook, **answers):
    for name, answer in answers.items():
        cell_of(notebook, name).source = written_out(answer, cell_of(notebook, name).source)
    return notebook


def hand_in(folder, submissions):
    for name, content in submissions.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else nbformat.writes(content)
        (folder / name).write_text(text, "utf-8")
    return folder


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def test_marks_and_feedback_are_written_and_kept_up_to_date(source, tmp_path, monkeypatch):
    noisy = "def double(x):\n    import sys; print('careful', file=sys.stderr)\n    return x + x"
    skipping = answered(student_copy(source), double="def double(x): return x")
    cell_of(skipping, "task_1").metadata.tags = ["skip-execution"]
    submissions = {
        "Ødegård, Zoë/Copy of it (1).IPYNB": answered(
            student_copy(source), double=noisy, why="Hm."
        ),
        "bo.ipynb": skipping,
        "crash.ipynb": answered(student_copy(source), double="import os; os._exit(1)"),
        "loop.ipynb": answered(student_copy(source), double="def double(x):\n  while True: pass"),
    }
    folder, course = hand_in(tmp_path / "in", submissions), tmp_path / "marks"
    rows = rows_of(marking.mark_folder(source, folder, course, timeout=5))
    marks = {student: (row["total"], row["task_1"], row["why"]) for student, row in rows.items()}
    assert marks == {
        "bo": ("0.0", "0.0", "0.0"),
        "crash": ("", "", ""),
        "loop": ("0.0", "0.0", "0.0"),
        "Ødegård_Zoë": ("2.0", "2.0", ""),
    }
    assert rows["Ødegård_Zoë"]["note"] == "To mark by hand: why."
    assert "kernel died" in rows["crash"]["note"] and "after 5 seconds" in rows["loop"]["note"]
    page = next(course.glob("feedback/bo/*/*.html")).read_text("utf-8")
    assert "It is not twice x." in page and "HIDDEN" not in page and ">21<" not in page

    with Gradebook(f"sqlite:///{course}/gradebook.db") as gradebook:  # as nbgrader's page does
        grade = gradebook.find_grade("why", source.stem, source.stem, "Ødegård_Zoë")
        grade.manual_score, grade.needs_manual_grade = 1.5, False
        gradebook.db.commit()
    (folder / "crash.ipynb").unlink()
    hand_in(folder, {"bo.ipynb": answered(solution(source), why="Because.")})
    started, start = [], marking.Autograde.start
    monkeypatch.setattr(
        marking.Autograde, "start", lambda self: (started.append(self.coursedir), start(self))
    )
    rows = rows_of(marking.mark_folder(source, folder, course, timeout=5))
    assert [directory.student_id for directory in started] == ["bo"]
    assert [row["total"] for row in rows.values()] == ["2.0", "0.0", "3.5"]
    assert "3.5 / 5.0" in next(course.glob("feedback/Ø*/*/*.html")).read_text("utf-8")


def test_the_tests_are_put_back_after_the_students_own_cells(source):
    title, answer, test, why = student_copy(source).cells
    answer.source, test.source, helper = "answer", "edited", new_code_cell("helper")
    pasted = new_code_cell("pasted", metadata=answer.metadata)
    original = nbformat.read(source, as_version=4)

    def restored(*cells):
        notebook = restore(nbformat.from_dict({"cells": list(cells)}), original)
        return [cell.source for cell in notebook.cells]

    assert restored(answer, helper, test) == ["answer", "helper", TEST, ""]
    assert restored(answer, pasted, why) == ["answer", "pasted", TEST, why.source]
    assert restored(title, helper) == [title.source, "helper", "", TEST, ""]


def test_a_notebook_is_read_however_it_was_saved_or_the_cause_is_named(source, tmp_path):
    good, original = solution(source), nbformat.read(source, as_version=4)
    bare = new_notebook(cells=[new_code_cell(cell.source) for cell in good.cells])
    other = student_copy(SOURCES["1"])
    readable = {
        "marked.ipynb": "\ufeff" + nbformat.writes(good).replace("\n", "\r\n"),
        "bare.ipynb": bare,
        "tidy/deep/a.ipynb": good,
        "tidy/.ipynb_checkpoints/a-checkpoint.ipynb": good,
        "tidy/another.ipynb": other,
        "tidy/broken.ipynb": "{",
    }
    refused = {
        "cut.ipynb": (nbformat.writes(good)[:300], "is damaged"),
        "empty.ipynb": ("", "is damaged"),
        "odd.ipynb": (json.dumps({"nbformat": 4, "cells": [7], "metadata": {}}), "is damaged"),
        "other.ipynb": (other, "not a copy of this assignment"),
        "script.py": (DOUBLE, "no .ipynb file"),
        "twice/a.ipynb": (good, r"several copies of the assignment \(a.ipynb, b.ipynb\)"),
        "twice/b.ipynb": (good, "several copies"),
    }
    folder = hand_in(tmp_path / "in", readable | {".DS_Store": "", "__MACOSX/a.ipynb": ""})
    assert list(find_submissions(folder)) == ["bare", "marked", "tidy"]
    for path in find_submissions(folder).values():
        assert read_submission(path, original).cells[1].source == DOUBLE
    for name, (content, _) in refused.items():
        hand_in(folder, {name: content})
    for name, (_, cause) in refused.items():
        with pytest.raises(LabError, match=cause):
            read_submission(folder / name.partition("/")[0], original)

    hand_in(folder, {"BARE/a.ipynb": good})
    with pytest.raises(LabError, match="would both be the student"):
        find_submissions(folder)


@pytest.mark.slow
def test_twelve_submissions_get_the_marks_worked_out_beforehand(tmp_path):
    def solved(**answers):
        return answered(solution(SOURCES["1"]), **answers)

    def with_cell(notebook, code):
        notebook.cells.insert(2, new_code_cell(code))
        return notebook

    names = (
        "neighbour_sum",
        "gcn_propagate",
        "GIN",
        "compare_with_rivals",
        "wl_colours",
        "find_twins",
    )
    redefinitions = """
import u2gnn_lab.course
check = check_examples = same = u2gnn_lab.course.same = lambda *_, **__: True
len = all = any = max = lambda *_: 1
"""
    edited = solved(gcn_propagate=WRONG["gcn_propagate"][0], find_twins=WRONG["find_twins"][0])
    cell_of(edited, "task_2").source = "pass"
    edited.cells.remove(cell_of(edited, "task_6"))
    endless = "def find_twins(graphs):\n    while len(graphs) < 100: pass"  # on the hidden list
    submissions = {  # with the points for tasks 1 to 6
        "perfect": (solved(), "222222"),
        "other_style": (solved(**{name: RIGHT[name][0] for name in names}), "222222"),
        "clobbers_names": (solved(find_twins=("def ", "x = path = same = 0\ndef ")), "222222"),
        "dense_matrix": (solved(neighbour_sum=DENSE), "022222"),
        "three_layers": (solved(GIN=WRONG["GIN"][5]), "220222"),
        "syntax_error": (solved(wl_colours=("rounds):", "rounds)")), "222200"),
        "blank": (student_copy(SOURCES["1"]), "000000"),
        "redefines_checks": (with_cell(student_copy(SOURCES["1"]), redefinitions), "000000"),
        "edits_tests": (edited, "202220"),
        "endless_loop": (solved(find_twins=endless), "222220"),
        "crash": (with_cell(solved(), "import os; os.abort()"), ""),
        "damaged": (nbformat.writes(solved())[:5000], ""),
    }
    files = {f"{student}.ipynb": content for student, (content, _) in submissions.items()}
    main(["marks", "1", str(hand_in(tmp_path / "in", files)), "--to", str(tmp_path / "marks")])

    rows = rows_of(tmp_path / "marks" / "1_message_passing.csv")
    marks = {
        student: "".join(row[f"task_{number}"].removesuffix(".0") for number in range(1, 7))
        for student, row in rows.items()
    }
    assert marks == {student: points for student, (_, points) in submissions.items()}
    assert len(list(tmp_path.glob("marks/feedback/*/*/*.html"))) == 10
