"""Parts that several figures are built from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.figures import theme

Trace = dict[str, Any]
MOST_ROWS = 10  # neighbours listed, unless more than that were drawn


def kind(view: Inspection, position: int) -> str:
    """A node's label, as it is written beside its id. A bare number would read as another id."""
    label = view.labels[position]
    return f"label {label}" if label.isdecimal() else label


def node_name(view: Inspection, position: int, centre: int | None = None) -> str:
    """A node as an axis shows it: its id and its label."""
    name = f"{theme.short(view.names[position], 12)} · {theme.short(kind(view, position), 12)}"
    return f"<b>{name}</b> (itself)" if position == centre else name


def listed(drawn: np.ndarray) -> np.ndarray:
    """Which of a node's neighbours to list: all that were drawn, and others while there is room."""
    return drawn | (np.cumsum(~drawn) <= max(MOST_ROWS - drawn.sum(), 1))


def ticks(names: Sequence[str], **more: Any) -> dict[str, Any]:
    """An axis of named places. They are numbered, so that equal names stay apart."""
    every = 1 + len(names) // 45
    return {
        "tickvals": list(range(0, len(names), every)), "ticktext": list(names[::every]),
        "range": [-0.5, len(names) - 0.5], "showgrid": False, "zeroline": False,
        "fixedrange": True, "automargin": True, "ticks": "",
    } | more  # fmt: skip


def rows(names: Sequence[str], **more: Any) -> dict[str, Any]:
    """`ticks`, from the top down."""
    return ticks(names, range=[len(names) - 0.5, -0.5], **more)


def grid(
    z: np.ndarray, across: Sequence[str], down: Sequence[str], signed: bool = False, **more: Any
) -> Trace:
    """A heat map with its numbers written in, if they fit. NaN leaves a gap."""
    top = float(np.abs(np.nan_to_num(z)).max()) or 1
    written = [["" if math.isnan(x) else f"{x:z.2f}" for x in row] for row in z.tolist()]
    hover = [
        [
            "" if math.isnan(x) else f"{a}<br>{b}<br><b>{x:.4f}</b>"
            for b, x in zip(across, row, strict=True)
        ]
        for a, row in zip(down, z.tolist(), strict=True)
    ]
    fits, size = max(z.shape) <= 17, 13 if z.shape[1] < 7 else 11 if z.shape[1] < 12 else 9
    return {
        "type": "heatmap", "z": z, "xgap": 2 if fits else 0.5, "ygap": 2 if fits else 0.5,
        "colorscale": theme.SIGNED if signed else theme.AMOUNT,
        "zmin": -top if signed else 0, "zmax": top, "showscale": not fits,
        "colorbar": {"thickness": 10}, "text": written, "texttemplate": "%{text}" if fits else "",
        "textfont": {"size": size, "color": theme.INK}, "hovertext": hover, "hoverinfo": "text",
        "hoverongaps": False,
    } | more  # fmt: skip


def note(text: str, x: float, y: float, **more: Any) -> dict[str, Any]:
    """An annotation without an arrow."""
    return {"text": text, "x": x, "y": y, "showarrow": False} | more


def bars(values: Any, name: str, colour: str, **more: Any) -> Trace:
    """Horizontal bars, one for each of `rows`."""
    return {
        "type": "bar", "orientation": "h", "x": np.asarray(values, float), "name": name,
        "y": np.arange(len(values)), "marker": {"color": colour}, "cliponaxis": False,
        "hovertemplate": f"{name}: %{{x:.4f}}<extra></extra>",
    } | more  # fmt: skip
