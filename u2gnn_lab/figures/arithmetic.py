"""Equations 5 and 6 with one node's own numbers, from left to right."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.models import Which
from u2gnn_lab.figures import panels, theme

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

_DOMAINS = [(0, 0.255), (0.27, 0.525), (0.54, 0.625), (0.645, 0.73), (0.745, 1)]
_WRITTEN = 8  # the widest vector whose numbers fit in their cells


def attention_arithmetic(
    run: Run | Inspection,
    graph: Name = 0,
    node: Name = 0,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    fold: Which = None,
    neighbor: Name | None = None,
) -> go.Figure:
    """Query × keys, their scaled sums, the softmax, and the mean of the values that it weights.

    There is a row for each token of the sequence. Those of `neighbor` are outlined.
    """
    view = inspect(run, graph, fold)
    numbers = view.arithmetic(node, hop, step, head)
    tokens, width = numbers.keys.shape
    names = [panels.node_name(view, u, numbers.nodes[0]) for u in numbers.nodes]
    down = ["<b>query q</b>", *names, "<b>weighted sum</b>"]
    gap, none = np.full(width, np.nan), [np.nan]
    parts = {
        "<b>1. Query and keys</b><br>q = Q·h, and each k = K·h": (
            np.vstack([numbers.query, numbers.keys, gap])
        ),
        "<b>2. Multiply</b><br>q × k, column by column": (
            np.vstack([gap, numbers.query * numbers.keys, gap])
        ),
        f"<b>3. Score</b><br>sum ÷ √{width}": np.r_[none, numbers.scores, none][:, None],
        "<b>4. Weight</b><br>softmax": np.r_[none, numbers.weights, none][:, None],
        "<b>5. Mix the values</b><br>v = V·h, each times its weight": (
            np.vstack([gap, numbers.values, numbers.output])
        ),
    }
    traces, notes, layout = [], [], dict[str, Any]()
    for number, ((title, z), domain) in enumerate(zip(parts.items(), _DOMAINS, strict=True), 1):
        axis, single = str(number) if number > 1 else "", number in (3, 4)
        across = [f"column {column + 1}" for column in range(width)]
        across = [("score", "weight")[number - 3]] if single else across
        trace = panels.grid(z, across, down, number != 4, xaxis=f"x{axis}", showscale=False)
        if single:
            trace["text"] = [["" if np.isnan(x) else f"{x:.3f}"] for x in z[:, 0]]
        trace["texttemplate"] = "%{text}" if single or width <= _WRITTEN else ""
        traces.append(trace)
        layout[f"xaxis{axis}"] = {"domain": domain, "visible": False, "fixedrange": True}
        notes.append(panels.note(title, sum(domain) / 2, 1, xref="paper", yref="paper"))
        notes[-1] |= {"xanchor": "center", "yanchor": "bottom", "yshift": 3}
    chosen = np.flatnonzero(numbers.nodes == (-1 if neighbor is None else view.position(neighbor)))
    outline = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": theme.GREEN}}
    return theme.build(
        traces, 62 + (tokens + 2) * (34 if tokens < 8 else 24), margin={"t": 48},
        yaxis=panels.rows(down), annotations=notes,
        shapes=[outline | {"y0": row + 0.5, "y1": row + 1.5} for row in chosen], **layout,
    )  # fmt: skip
