"""How the library's objects show: as a notebook cell's last value, and in a paper."""

import os
import re
from collections.abc import Iterable
from html import escape
from typing import Any

from u2gnn_lab.files import write_output


def html_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """A left-aligned table in which every value stays text."""

    def line(tag: str, cells: Iterable[object]) -> str:
        start = f'<{tag} style="text-align:left">'
        return "<tr>" + "".join(f"{start}{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    # The classes stop MathJax from reading a dollar sign as the start of a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    )


_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "²": "$^2$", "…": r"\dots{}"}
)


def latex_table(table: Any, caption: str, path: str | os.PathLike[str] | None) -> str:
    """A data frame of text as a `table` that needs no package. It is also written to any `path`."""

    def text(value: object) -> str:
        # Plain pdfLaTeX stops at a letter outside the Latin alphabets.
        escaped = re.sub(r"(?<![\w.])-(?=\d)", "−", str(value)).translate(_LATEX)
        return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]", lambda found: f"(U+{ord(found[0]):04X})", escaped)

    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in [table.columns, *table.values])
    lines = [
        r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}}}",
        rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}", r"\hline", header, r"\hline", *rows,
        r"\hline", r"\end{tabular}", r"\end{table}", "",
    ]  # fmt: skip
    if path is not None:
        write_output(path, "\n".join(lines))
    return "\n".join(lines)
