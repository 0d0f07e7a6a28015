"""How things show: tables in terminals, notebooks and papers, and a line of progress."""

import os
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from html import escape
from typing import Any

from tqdm.auto import tqdm

from u2gnn_lab._util.files import write_output


def html_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """Write a left-aligned table in which every value stays text."""

    def line(tag: str, cells: Iterable[object]) -> str:
        start = f'<{tag} style="text-align:left">'
        return "<tr>" + "".join(f"{start}{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    # The classes stop MathJax from reading a dollar sign as the start of a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    )


def html_paragraphs(texts: Iterable[str]) -> str:
    """Write a paragraph for each text, which stays text."""
    return "".join(f'<p class="tex2jax_ignore mathjax_ignore">{escape(x)}</p>' for x in texts)


def text_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "²": "$^2$", "–": "--", "…": r"\dots{}"}
)


def latex_table(
    table: Any, caption: str, path: str | os.PathLike[str] | None, bold: Collection[tuple] = ()
) -> str:
    """Turn a data frame of text into a LaTeX table that needs no package, saved to any `path`.

    `bold` holds the (index, column) of each cell to set so.
    """

    def text(value: object) -> str:
        # Plain pdfLaTeX stops at a letter outside the Latin alphabets.
        escaped = re.sub(r"(?<![\w.])-(?=\d)", "−", str(value)).translate(_LATEX)
        return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ]", lambda match: f"(U+{ord(match[0]):04X})", escaped)

    def cell(index: object, column: str) -> str:
        value = text(table.loc[index, column])
        return rf"\textbf{{{value}}}" if (index, column) in bold else value

    body = [[cell(index, column) for column in table.columns] for index in table.index]
    header, *rows = (" & ".join(row) + r" \\" for row in [map(text, table.columns), *body])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(caption)}}}",
        rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}",
        r"\hline",
        header,
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        "",
    ]
    if path is not None:
        write_output(path, "\n".join(lines))
    return "\n".join(lines)


_QUIET = 1.5  # seconds before the line appears, and between its changes
_progress: dict[int, str] = {}  # by the thread that works


@contextmanager
def ticking(tick: Callable[[], object]) -> Iterator[None]:
    """Call `tick` from another thread, for as long as the block takes."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(_QUIET):
            tick()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def working(what: str, shown: bool = True) -> Iterator[None]:
    worker, start, line = threading.get_ident(), time.monotonic(), None

    def show() -> None:
        nonlocal line
        text = f"{what}: {time.monotonic() - start:.0f} s{_progress.get(worker, '')}"
        if line is None:
            line = tqdm(desc=text, bar_format="{desc}", leave=False, disable=not shown)
        else:
            line.set_description_str(text)

    try:
        with ticking(show):
            yield
    finally:
        _progress.pop(worker, None)
        if line is not None:
            line.close()


def reading(name: str) -> AbstractContextManager[None]:
    return working(f"Reading {name}")


def reached(done: int, unit: str, total: int = 0) -> None:
    """Say how far the reading has come."""
    _progress[threading.get_ident()] = f", {done:,}{f' of {total:,}' if total else ''} {unit}"
