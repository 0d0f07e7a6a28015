"""One look for every figure: colour-blind-safe, and legible on light and dark pages alike."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

# Okabe and Ito's colours without their black, then four of Paul Tol's.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW = "#56B4E9", "#D55E00", "#F0E442"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, "#882255", "#999933", "#44AA99", "#AA4499")
GREY = "#7A7F8A"  # text and reference marks: about 4:1 on white and on near-black
FAINT = "rgba(128,132,143,0.22)"
CLEAR = "rgba(0,0,0,0)"

SEQUENTIAL = [[0, "#EAF2F9"], [0.5, "#6BAED6"], [1, "#08467F"]]
DIVERGING = [[0, BLUE], [0.5, "#F2F0EB"], [1, RED]]
ORDERED = "Viridis"  # for points, which a pale end would hide

_AXIS = {"gridcolor": FAINT, "linecolor": FAINT, "zerolinecolor": FAINT, "automargin": True}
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
    """A user's name or label, so that Plotly shows it as typed: no tags, formulas or templates."""
    return html.escape(str(value), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def texts(values: Iterable[object]) -> list[str]:
    return [text(value) for value in values]


def short(value: object, most: int = 16) -> str:
    """`text`, cut to fit an axis or a legend."""
    name = str(value)
    return text(name if len(name) <= most else name[: most - 1] + "…")


def color(number: int) -> str:
    """The colour of a class, a label or a series."""
    return PALETTE[number % len(PALETTE)]


def translucent(colour: str, opacity: float = 0.18) -> str:
    return "rgba({},{},{},{})".format(*hex_to_rgb(colour), opacity)


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on this colour."""
    red, green, blue = hex_to_rgb(colour)
    return "#111111" if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else "#FFFFFF"


def style(figure: go.Figure, height: int = 360, title: str = "", **layout: Any) -> go.Figure:
    """Give a figure the common look, then `layout`. The title is markup: use `text` on names."""
    figure.layout.template = _TEMPLATE
    figure.update_layout(
        height=height,
        paper_bgcolor=CLEAR,
        plot_bgcolor=CLEAR,
        margin={"l": 10, "r": 10, "t": 64 if title else 34, "b": 10},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "bgcolor": CLEAR},
    )
    if title:
        place = {"x": 0, "xref": "paper", "y": 1, "yanchor": "top", "pad": {"t": 10}}
        figure.update_layout(title={"text": title, "font": {"size": 15}, **place})
    return figure.update_layout(**layout)
