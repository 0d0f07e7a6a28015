"""One look for every figure: colour-blind-safe, and legible on light and dark pages alike."""

import html
import os
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from u2gnn_lab._util.files import write_output
from u2gnn_lab.errors import LabError

# Okabe and Ito's colours without their black, then four of Paul Tol's.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW = "#56B4E9", "#D55E00", "#F0E442"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, "#882255", "#999933", "#44AA99", "#AA4499")
GREY = "#7A7F8A"  # text and reference marks: about 4:1 on white and on near-black
FAINT = "rgba(128,132,143,0.22)"
INK = "#111111"  # text on a light fill
NEUTRAL = "#F2F0EB"  # a light fill that means nothing
CLEAR = "rgba(0,0,0,0)"

KINDS = "html", "svg", "pdf", "png"  # of file, for `save`

SEQUENTIAL = [[0, "#EAF2F9"], [0.5, "#6BAED6"], [1, "#08467F"]]
# Light enough to carry dark text from end to end.
AMOUNT = [[0, "#FBF3EA"], [1, "#EE8A3C"]]
SIGNED = [[0, "#3E9BD6"], [0.5, NEUTRAL], [1, "#E97B2E"]]
ORDERED = "Viridis"  # for points, which a pale end would hide

# Node labels take Paul Tol's light colours, so that they differ from classes and from attention.
LIGHT = ["#77AADD", "#EEDD88", "#44BB99", "#FFAABB", "#99DDFF", "#EE8866", "#BBCC33", "#AAAA00"]
LIGHT += ["#C2A5CF", "#C4C8CE"]
_ELEMENTS = {"C": LIGHT[9], "N": LIGHT[0], "O": LIGHT[3], "H": NEUTRAL, "S": LIGHT[1]}

UNTRAINED = {"symbol": "diamond", "size": 9, "color": YELLOW, "line": {"color": INK, "width": 1}}
BELOW = {"y": 0, "yref": "container", "yanchor": "bottom"}  # a legend's place, under everything

_AXIS: dict[str, Any] = dict.fromkeys(["gridcolor", "linecolor", "zerolinecolor"], FAINT)
_AXIS |= {"automargin": True, "ticks": "", "ticklabelstandoff": 4}
_AXIS |= {"title": {"font": {"size": 13}, "standoff": 8}}
_TEMPLATE = {
    "layout": {
        "font": {"color": GREY, "size": 13, "family": "Source Sans, system-ui, sans-serif"},
        "colorway": PALETTE,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "hoverlabel": {"align": "left"},
    }
}


def text(value: object) -> str:
    """Escape a user's text, so that Plotly shows it as typed: no tags, formulas or templates."""
    return html.escape(str(value), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def texts(values: Iterable[object]) -> list[str]:
    return [text(value) for value in values]


def short(value: object, most: int = 16) -> str:
    """Escape a name, and cut it to fit. The middle goes, as names often differ at the end."""
    name, end = str(value), most // 2
    return text(name if len(name) <= most else f"{name[: most - end - 1]}…{name[-end:]}")


def shortened(values: Iterable[object], most: int = 16) -> list[str]:
    """Shorten several names so that they stay distinct: by cutting less, or else by numbering."""
    names = [str(value) for value in values]
    distinct = dict.fromkeys(names)
    for length in most, most + 4, most + 8:
        cut = {name: short(name, length) for name in distinct}
        if len(set(cut.values())) == len(distinct):
            break
    else:
        cut = {name: f"{short(name, most)} ({n})" for n, name in enumerate(distinct, 1)}
    return [cut[name] for name in names]


def color(number: int) -> str:
    """Return the colour of a class, a label or a series."""
    return PALETTE[number % len(PALETTE)]


def are_elements(labels: Sequence[str]) -> bool:
    return {"C", "N", "O"} <= set(labels)


def label_colors(labels: Sequence[str]) -> list[str]:
    """Choose a colour for each of a dataset's node labels. Common elements get their usual ones."""
    fixed = _ELEMENTS if are_elements(labels) else {}
    others = cycle(colour for colour in LIGHT if colour not in fixed.values())
    return [fixed.get(label) or next(others) for label in labels]


def pale(colour: str) -> str:
    """Lighten a colour enough to carry dark letters."""
    return "#{:02X}{:02X}{:02X}".format(*((3 * x + 2 * 255) // 5 for x in hex_to_rgb(colour)))


def translucent(colour: str, opacity: float = 0.18) -> str:
    return "rgba({},{},{},{})".format(*hex_to_rgb(colour), opacity)


def style(figure: go.Figure, height: int = 360, title: str = "", **layout: Any) -> go.Figure:
    """Give a figure the common look, then `layout`. The title is markup: use `text` on names."""
    figure.layout.template = _TEMPLATE
    return figure.update_layout(_common(height, title)).update_layout(**layout)


def style_with_warnings(
    figure: go.Figure, height: int, title: str, warnings: Sequence[str], gap: int = 0, **layout: Any
) -> go.Figure:
    """Apply the common look, with any warnings under the title, and `gap` pixels below those.

    Plotly does not wrap text, so the lines are short enough for a phone.
    """
    lines = texts(textwrap.wrap(title, 46))
    for warning in warnings:
        for line in texts(textwrap.wrap(warning, 58)):
            lines.append(f'<span style="font-size:12px;color:{RED}">{line}</span>')
    above = 20 * len(lines)
    style(figure, height + above, "<br>".join(lines), margin_t=20 + gap + above, **layout)
    # Plotly sets a title of several lines one line too high.
    return figure.update_layout(title_pad_t=22 if len(lines) > 1 else 10)


def build(
    traces: list[dict], height: int, title: str = "", frames: list | None = None, **layout: Any
) -> go.Figure:
    """Build a figure with the common look. It is quicker than `style`: Plotly reads it once."""
    common = _common(height, title) | {"template": _TEMPLATE}
    for name in common.keys() & layout.keys():
        layout[name] = common[name] | layout[name]
    return go.Figure(traces, common | layout, frames)


def _common(height: int, title: str) -> dict[str, Any]:
    """Return the common layout. A legend grows as it wraps, so under a title it goes below."""
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "bgcolor": CLEAR}
    common = {
        "height": height,
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "modebar": {"bgcolor": CLEAR, "color": GREY, "activecolor": BLUE},
        "margin": {"l": 10, "r": 10, "t": 44 if title else 34, "b": 10},
        "legend": legend | BELOW if title else legend,
    }
    if title:
        place = {"x": 0, "xref": "container", "y": 1, "yanchor": "top", "pad": {"t": 10, "l": 4}}
        common["title"] = {"text": title, "font": {"size": 15}, **place}
    return common


def save(figure: go.Figure, path: str | os.PathLike[str], *, width: int = 900) -> None:
    """Write a figure as HTML, SVG, PDF or PNG, by the file's ending. All but HTML need Chrome."""
    path = Path(path)
    kind = path.suffix.lower().lstrip(".")
    if kind not in KINDS:
        raise LabError(f"A figure's file must end in .{', .'.join(KINDS)}; got {path.name}.")
    private = {"showSendToCloud": False}
    write_output(path, figure.to_html(private) if kind == "html" else _picture(figure, kind, width))


def _picture(figure: go.Figure, kind: str, width: int) -> bytes:
    try:
        import kaleido
    except ImportError as error:
        raise LabError(f"A .{kind} file needs Kaleido: pip install kaleido") from error
    on_paper = go.Figure(figure).update_layout(paper_bgcolor="white")
    size = {"width": width, "height": figure.layout.height, "scale": 2 if kind == "png" else 1}
    options = {"mathjax": False, "path": os.environ.get("BROWSER_PATH") or shutil.which("chromium")}
    try:
        return kaleido.calc_fig_sync(on_paper, {"format": kind, **size}, kopts=options)
    except (RuntimeError, OSError) as error:
        raise LabError(
            f"A .{kind} file is drawn by Chrome or Chromium, which did not start. Install one, or "
            f"run `plotly_get_chrome`; or save as .html. ({type(error).__name__})"
        ) from error
