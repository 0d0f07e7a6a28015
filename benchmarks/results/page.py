"""Writes docs/results.md from the records, with its pictures and the README's headline table."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template

from benchmarks.results.pictures import pictures
from benchmarks.results.tables import Tables
from u2gnn_lab.figures import save
from u2gnn_lab.files import atomic

ROOT = Path(__file__).parents[2]


def write() -> None:
    for path, text in render().items():
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    for name, figure in pictures().items():
        save(figure, ROOT / f"docs/images/results-{name}.svg", width=820)


def render() -> dict[Path, str]:
    tables = Tables()
    template = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    page = template.substitute(
        {name: getattr(tables, name)() for name in template.get_identifiers()}
    )
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    block = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)"
    return {
        ROOT / "docs/results.md": page,
        ROOT / "README.md": re.sub(block, f"{tables.headline()}\n", readme),
    }
