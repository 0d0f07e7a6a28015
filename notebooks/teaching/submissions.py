"""Read the submissions as students hand them in, and put back the tests that they edited."""

import copy
import re
from collections import defaultdict
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from u2gnn_lab import LabError


def find_submissions(folder: Path) -> dict[str, Path]:
    """List each student's file or folder, under a name that nbgrader can use in a path."""
    if not folder.is_dir():
        raise LabError(f"{folder} is not a folder. If the submissions are a zip, unpack it first.")
    submissions: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold()):
        if _is_clutter(path.relative_to(folder)):
            continue
        words = re.findall(r"\w+(?:[-.]\w+)*", path.name if path.is_dir() else path.stem)
        student = "_".join(words) or "unnamed"
        for other, other_path in submissions.items():
            if other.casefold() == student.casefold():
                raise LabError(
                    f"{other_path.name} and {path.name} would both be the student {student}. "
                    "Remove or rename one."
                )
        submissions[student] = path
    if not submissions:
        raise LabError(f"{folder} is empty. Give each student a notebook or a folder in it.")
    return submissions


def read_submission(path: Path, source: NotebookNode) -> NotebookNode:
    """Read a student's notebook. Of several in a folder, take the one for this assignment."""
    paths = [path]
    if path.is_dir():
        paths = [
            file for file in sorted(path.rglob("*")) if not _is_clutter(file.relative_to(path))
        ]
    paths = [file for file in paths if file.suffix.lower() == ".ipynb"]
    if not paths:
        raise LabError("it holds no .ipynb file")

    notebooks, damaged = {}, []
    for file in paths:
        try:
            notebooks[file] = _read_notebook(file)
        except Exception:  # nbformat raises many kinds, according to where the damage is
            damaged.append(file.name)
    tasks = {
        grade_id(cell) for cell in source.cells if _is_answer(cell) and cell.cell_type == "code"
    }
    matching = [file for file in notebooks if tasks & set(map(grade_id, notebooks[file].cells))]
    if len(matching) > 1:
        names = ", ".join(file.name for file in matching)
        raise LabError(f"it holds several copies of the assignment ({names}): remove all but one")
    if matching:
        return notebooks[matching[0]]

    # Some editors drop the cells' metadata. The title then tells which assignment this is.
    title = source.cells[0].source.partition("\n")[0]
    for notebook in notebooks.values():
        if any(title in cell.source for cell in notebook.cells):
            return notebook
    if damaged:
        raise LabError(f"{damaged[0]} is damaged, or is not a notebook")
    raise LabError("it is not a copy of this assignment")


def restore(submitted: NotebookNode, source: NotebookNode) -> NotebookNode:
    """Lay a student's answers and added cells among the source's own tests and given cells.

    nbgrader undoes an edit to a test, but not its removal, nor a tag that tells Jupyter to skip it.
    """
    originals = {grade_id(cell): cell for cell in source.cells if grade_id(cell)}
    answers: dict[str, NotebookNode] = {}
    added_after: dict[str, list[NotebookNode]] = defaultdict(list)
    previous = ""
    for cell in submitted.cells:
        name = grade_id(cell)
        if name in originals and name not in answers:
            answers[name], previous = cell, name
        else:
            added_after[previous].append(_plain_cell(cell.cell_type, cell))

    cells = added_after[""]
    for name, original in originals.items():
        content = answers.get(name, {}) if _is_answer(original) else original
        cell = _plain_cell(original.cell_type, content)
        cell.metadata = copy.deepcopy(original.metadata)
        cells += [cell, *added_after[name]]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return new_notebook(cells=cells, metadata=copy.deepcopy(source.metadata))


def grade_id(cell: NotebookNode) -> str:
    return cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", "")


def _plain_cell(cell_type: str, content: dict) -> NotebookNode:
    """Make a cell with only the text of another, and any pictures that were pasted into it."""
    if cell_type == "code":
        return new_code_cell(content.get("source", ""))
    cell = new_markdown_cell(content.get("source", ""))
    if content.get("attachments"):
        cell.attachments = content["attachments"]
    return cell


def _is_answer(cell: NotebookNode) -> bool:
    return cell.metadata.get("nbgrader", {}).get("solution", False)


def _is_clutter(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _read_notebook(path: Path) -> NotebookNode:
    notebook = nbformat.convert(nbformat.reader.reads(path.read_text("utf-8-sig")), 4)
    for cell in notebook.cells:
        cell.source, cell.cell_type = "".join(cell.source), str(cell.cell_type)
        cell.metadata = {"nbgrader": {"grade_id": str(grade_id(cell))}}  # no more is trusted
    return notebook
