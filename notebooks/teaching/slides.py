"""Make each day's slides from the plan in notebooks/README.md and the lessons' saved outputs.

A lesson gives a slide for its aims, and one or two for each numbered section: its opening, its
formulas, a figure and its checked claims. nbconvert's own slides fetch reveal.js and MathJax, so
these use a template of ours, with formulas as pictures. Each is one file that needs no network.
"""

import base64
import html
import re
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import nbformat
import ziamath
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from notebooks.teaching.assignments import FOLDER

Part: TypeAlias = str | NotebookNode  # a paragraph, or a cell's output
LESSONS = FOLDER.parent
MOST_CLAIMS = 4
FORMULA_SIZE = 20  # in a formula's own units, the height of the text around it


def write_slides(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    exporter = HTMLExporter(template_file="slides.html.j2", extra_template_paths=[str(FOLDER)])
    exporter.register_filter("draw_formulas", draw_formulas)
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
    slides = []
    for heading, parts in sections(lesson).items():
        if heading.startswith("# "):
            aims = next(part for part in parts if isinstance(part, str) and part.startswith("- "))
            text = f"#{heading}\n\nBy the end you can\n\n{aims}"
            slides.append(slide(text, picture=main_picture(parts)))
        elif re.match(r"## \d+\. ", heading):
            slides += section_slides(re.sub(r"\d+\. ", "", heading, count=1), parts)
    return slides


def sections(lesson: NotebookNode) -> dict[str, list[Part]]:
    """Gather the paragraphs and the outputs under the title and each second-level heading."""
    parts: list[Part] = []
    by_heading: dict[str, list[Part]] = {}
    for cell in lesson.cells:
        if cell.cell_type != "markdown":
            parts += cell.get("outputs", [])
        elif "<details>" not in cell.source:  # an exercise's solution
            for paragraph in cell.source.split("\n\n"):
                if paragraph.startswith(("# ", "## ")):
                    parts = by_heading[paragraph] = []
                else:
                    parts.append(paragraph)
    return by_heading


def section_slides(heading: str, parts: list[Part]) -> list[NotebookNode]:
    opening, *paragraphs = (part for part in parts if isinstance(part, str))
    displays = []
    for before, paragraph in pairwise([opening, *paragraphs]):
        if paragraph.startswith(("$$", "|", "1. ", "- ", "```")):  # a formula, table, list or code
            if before != opening and not before.startswith("$$"):
                displays.append(re.split(r"(?<=[a-z$)]\.) ", before)[-1])  # its last sentence
            displays.append(paragraph)

    text, picture = "\n\n".join([heading, opening, *displays]), main_picture(parts)
    claims = [claim for part in parts for claim in claims_in(part)][:MOST_CLAIMS]
    if displays and picture:
        return [slide(text), slide(heading, picture=picture, claims=claims)]
    return [slide(text, picture=picture, claims=claims)]


def claims_in(part: Part) -> list[str]:
    return [] if isinstance(part, str) else re.findall(r"(?m)^✓ .*", part.get("text", ""))


def main_picture(parts: list[Part]) -> str:
    """Return the address of the figure that stands nearest to the first claim, or ""."""
    first_claim = next((place for place, part in enumerate(parts) if claims_in(part)), 0)
    places = sorted(range(len(parts)), key=lambda place: abs(place - first_claim - 1))
    for part in (parts[place] for place in places):
        data = {} if isinstance(part, str) else part.get("data", {})
        if "image/png" in data:
            return f"data:image/png;base64,{data['image/png']}"
        if "image/svg+xml" in data:
            return svg_address(data["image/svg+xml"])
    return ""


def svg_address(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def slide(text: str, style: str = "", **content: object) -> NotebookNode:
    without_links = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)  # the file travels on its own
    return new_markdown_cell(without_links, metadata={"style": style, **content})


def draw_formulas(page: str) -> str:
    """Replace the TeX that nbconvert leaves between dollar signs by pictures."""

    def draw(match: re.Match) -> str:
        tex, is_inline = html.unescape(match[2]), match[1] == "$"
        formula = ziamath.Latex(tex, size=FORMULA_SIZE * 1.1, inline=is_inline, margin=0.5)
        width, _ = formula.getsize()
        style = f"width: {(width + 1) / FORMULA_SIZE:.2f}em; "
        style += f"vertical-align: {(formula.getyofst() - 0.5) / FORMULA_SIZE:.2f}em"
        kind = "inline" if is_inline else "display"
        address = svg_address(formula.svg())
        return f'<img class="{kind}" style="{style}" alt="{html.escape(tex)}" src="{address}">'

    return re.sub(r"(?s)(\$\$?)(.+?)\1", draw, page)
