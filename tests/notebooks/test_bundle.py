"""What is handed out is complete, gives no answer away, and needs no network."""

import re
import subprocess
import sys
import zipfile

import nbformat
import pytest

from notebooks.refresh import FOLDER, NOTEBOOKS
from notebooks.teaching.__main__ import main
from notebooks.teaching.assignments import SOURCES
from notebooks.teaching.slides import draw_formulas


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    main(["bundle", "--to", str(folder)])
    zipfile.ZipFile(folder / "u2gnn-lab.zip").extractall(folder / "unpacked")
    return folder


def text_of(path):
    """Read any file as text, a notebook's cells without their escapes, with white space evened."""
    text = path.read_bytes().decode(errors="replace")
    if path.suffix == ".ipynb":
        text += " ".join(cell.source for cell in nbformat.reads(text, as_version=4).cells)
    return " ".join(text.split())


def secrets(region):
    """List every six lines in a row of the sources' hidden tests, or of their solutions."""
    passages = []
    for source in SOURCES.values():
        for cell in nbformat.read(source, as_version=4).cells:
            blocks = re.findall(f"(?s)# BEGIN {region}(.*?)# END {region}", cell.source)
            is_answer = cell.metadata.get("nbgrader", {}).get("solution")
            if region == "SOLUTION" and is_answer and cell.cell_type == "markdown":
                blocks = [cell.source]
            for block in blocks:
                lines = [
                    line for line in block.splitlines() if line.strip() and "import " not in line
                ]
                windows = (lines[start : start + 6] for start in range(max(len(lines) - 5, 1)))
                passages += [" ".join(" ".join(window).split()) for window in windows]
    return passages


def leaks(folder, passages):
    texts = {path: text_of(path) for path in folder.rglob("*") if path.is_file()}
    return {passage: path.name for passage in passages for path in texts if passage in texts[path]}


def test_no_solution_or_hidden_test_is_handed_out(dist):
    answers, tests = secrets("SOLUTION"), secrets("HIDDEN TESTS")
    assert len(answers) > 27 and len(leaks(dist / "solutions", answers)) > 27  # the search works
    assert len(leaks(SOURCES["1"].parent, tests)) > 100
    assert leaks(dist / "solutions", tests) == {}
    assert leaks(dist / "slides", answers + tests) == {}
    assert leaks(dist / "unpacked", answers + tests) == {}


def test_the_bundle_is_a_whole_project(dist):
    (project,) = (dist / "unpacked").iterdir()
    notebooks = {path.name for path in project.glob("notebooks/**/*.ipynb")}
    assert notebooks == {path.name for path in [*NOTEBOOKS, *SOURCES.values()]}
    for page in project / "README.md", project / "notebooks" / "README.md":
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), link
    assert "For lecturers" in text_of(FOLDER / "README.md")
    assert "For lecturers" not in text_of(project / "notebooks" / "README.md")
    program = "import u2gnn_lab as lab; print(lab.__file__, lab.example_path('teams').exists())"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=project, text=True)
    assert output.startswith(str(project)) and output.split()[-1] == "True"


def test_each_day_has_slides_that_need_no_network(dist):
    pages = sorted(dist.glob("slides/*"))
    assert [path.name for path in pages] == [f"day-{day:02}.html" for day in range(1, 11)]
    for path in pages:
        page = path.read_text("utf-8")
        assert 6 <= page.count("<section") <= 25 and '"figure"' in page and "By the end" in page
        assert re.findall(r'(?:src|href)="(?!data:|#)[^"]*|url\(|@import', page) == []
        assert "$" not in page, "some TeX was not drawn"


def test_a_formula_becomes_a_picture_that_sits_on_the_line():
    page = draw_formulas("<p>If $a &lt; b$ or $y_j$:</p> $$x^2$$")
    pictures = re.findall(r'class="(\w+)".*?align: (.*?)em" alt="(.*?)"', page)
    kinds, drops, formulas = zip(*pictures, strict=True)
    assert kinds == ("inline", "inline", "display") and formulas == ("a &lt; b", "y_j", "x^2")
    assert float(drops[1]) < -0.2 < float(drops[0]) <= 0  # only the subscript hangs below it
