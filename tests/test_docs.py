"""The manual is true: its examples run, its generated pages are current, and its links resolve."""

import re
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest

from benchmarks.results import page, records
from docs import reference
from tests.notices import may_warn
from u2gnn_lab.app.cli import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [*map(ROOT.joinpath, ("README.md", "CHANGELOG.md", "notebooks/README.md"))]
PAGES += sorted(ROOT.glob("docs/*.md"))
NOTEBOOKS = sorted([*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("notebooks/assignments/*.ipynb")])


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)


def each_page(language):
    pages = [path for path in PAGES if blocks(path, language)]
    return pytest.mark.parametrize("path", pages, ids=lambda path: str(path.relative_to(ROOT)))


@each_page("python")
@may_warn("will look better on them", "Degrees not seen", "is guessing", "predicts one")
@pytest.mark.skipif(not find_spec("grakel"), reason="GraKeL, which carries MUTAG, is absent")
def test_the_examples_run_and_print(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(path, "python")), path.name, "exec"), {})
    assert capsys.readouterr().out.strip()


def test_the_commands_are_real():
    lines = [line for path in PAGES for block in blocks(path, "sh") for line in block.splitlines()]
    commands = [line.partition("#")[0].split() for line in lines]
    ours = [words[1:] for words in commands if words[:1] == ["u2gnn-lab"]]
    assert ours and all(build_parser().parse_args(words).handler for words in ours)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {words[1] for words in commands if words[:1] == ["make"]} <= set(targets)


@pytest.mark.parametrize("writer", [reference, page], ids=["make docs", "make results"])
def test_the_generated_pages_are_current(writer):
    for path, text in writer.render().items():
        assert path.read_text("utf-8") == text, path.name


def test_a_record_keeps_every_digit_so_that_ties_stay_ties(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FILE", tmp_path / "records.jsonl")
    command = "compare MUTAG --models majority --budget 1"
    records.measure(command)
    folds = records.read()[command]["comparison"]["entries"]["majority"]["folds"]
    # MUTAG's larger class has 125 of its 188 graphs, dealt as evenly as can be to ten folds.
    assert all(min(abs(x - 100 * k / n) for k in (12, 13) for n in (18, 19)) < 1e-9 for x in folds)


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_links_resolve(path):
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        cells = nbformat.reads(text, as_version=4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
