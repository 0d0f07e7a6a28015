"""How the library's objects show as a notebook cell's last value."""

from collections.abc import Iterable
from html import escape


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
