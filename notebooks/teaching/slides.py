"""Make each day's slides from the plan in notebooks/README.md and the lessons' saved outputs.

A lesson gives a slide for its aims, and one for each numbered section: its opening paragraph, its
first formula, its first figure and its checked claims. nbconvert's own slides fetch reveal.js and
MathJax, so these use a template of ours and MathML, and are one file that needs no network.
"""

import base64
import html
import re
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from notebooks.teaching.assignments import FOLDER

LESSONS = FOLDER.parent
MOST_CLAIMS = 4


def write_slides(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    exporter = HTMLExporter(template_file="slides.html.j2", extra_template_paths=[str(FOLDER)])
    exporter.register_filter("with_mathml", with_mathml)
    paths = []
    for day in read_plan():
        title = f"Day {day['Day']} · {day['Lecture']}"
        cells = [slide(f"# {title}\n\nU2GNN Lab", "cover")]
        for name in re.findall(r"\d\d_\w+\.ipynb", day["Notebook"]):
            cells += lesson_slides(nbformat.read(LESSONS / name, as_version=4))
        cells.append(slide(f"## Show or discuss\n\n{day['Show or discuss']}", "cover"))
        page, _ = exporter.from_notebook_node(new_notebook(cells=cells, metadata={"title": title}))
        paths.append(folder / f"day-{int(day['Day']):02}.html")
        paths[-1].write_text(page, "utf-8")
    return paths


def read_plan() -> list[dict[str, str]]:
    """Read the table of days, as a dict for each row."""
    readme = (LESSONS / "README.md").read_text("utf-8")
    table = readme[readme.index("| Day |") :].partition("\n\n")[0]
    header, _, *rows = ([x.strip() for x in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def lesson_slides(lesson: NotebookNode) -> list[NotebookNode]:
    title, *paragraphs = lesson.cells[0].source.split("\n\n")
    aims = next(paragraph for paragraph in paragraphs if paragraph.startswith("- "))
    slides = [slide(f"#{title}\n\nBy the end you can\n\n{aims}")]
    for heading, parts in sections(lesson).items():
        if re.match(r"## \d+\. ", heading):
            slides.append(section_slide(re.sub(r"\d+\. ", "", heading, count=1), parts))
    return slides


def sections(lesson: NotebookNode) -> dict[str, list[str | NotebookNode]]:
    """Gather the paragraphs and the outputs under each second-level heading."""
    parts: list[str | NotebookNode] = []
    by_heading = {}
    for cell in lesson.cells:
        if cell.cell_type != "markdown":
            parts += cell.get("outputs", [])
        elif "<details>" not in cell.source:  # an exercise's solution
            for paragraph in cell.source.split("\n\n"):
                if paragraph.startswith("## "):
                    parts = by_heading[paragraph] = []
                else:
                    parts.append(paragraph)
    return by_heading


def section_slide(heading: str, parts: list[str | NotebookNode]) -> NotebookNode:
    paragraphs = [part for part in parts if isinstance(part, str)]
    outputs = [part for part in parts if not isinstance(part, str)]
    pictures = [url for url in map(picture_url, outputs) if url]
    printed = "".join(output.get("text", "") for output in outputs)
    claims = re.findall(r"(?m)^✓ .*", printed)[:MOST_CLAIMS]

    shown = paragraphs[:1]
    for number, paragraph in enumerate(paragraphs):
        if paragraph.startswith(("$$", "|", "1. ", "- ")):  # a formula, a table or a list
            shown += paragraphs[max(number - 1, 1) : number + 1]  # with what leads up to it
            break
    text = "\n\n".join([heading, *shown])
    return slide(text, claims=claims, picture=pictures[0] if pictures else "")


def picture_url(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        return f"data:image/png;base64,{data['image/png']}"
    if "image/svg+xml" in data:
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f"data:image/svg+xml;base64,{encoded}"
    return ""


def slide(text: str, style: str = "", **content: object) -> NotebookNode:
    without_links = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)  # the file travels on its own
    return new_markdown_cell(without_links, metadata={"style": style, **content})


def with_mathml(page: str) -> str:
    """Replace the TeX that nbconvert leaves between dollar signs by MathML."""

    def replace(match: re.Match) -> str:
        return convert(html.unescape(match[2]), display="block" if match[1] == "$$" else "inline")

    return re.sub(r"(?s)(\$\$?)(.+?)\1", replace, page)
