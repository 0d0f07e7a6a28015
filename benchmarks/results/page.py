"""Writes docs/results.md from the records, with its picture and the README's tables."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

from benchmarks.results import tables
from u2gnn_lab._util.files import write_output
from u2gnn_lab.figures import save

ROOT = Path(__file__).parents[2]


def write() -> None:
    for path, text in render().items():
        write_output(path, text)
    ranking = tables.ranking()
    if ranking.comparisons:
        save(ranking.figure(), ROOT / "docs/images/table-2.svg", width=820)


def render() -> dict[Path, str]:
    template = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    page = template.substitute({key: getattr(tables, key)() for key in template.get_identifiers()})
    readme = re.sub(
        r"(?s)(<!-- results: (\w+) -->\n).*?(?=<!-- end -->)",
        lambda match: f"{match[1]}{getattr(tables, match[2])()}\n",
        (ROOT / "README.md").read_text(encoding="utf-8"),
    )
    return {ROOT / "docs/results.md": page, ROOT / "README.md": readme}
