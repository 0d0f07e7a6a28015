"""Maps of embeddings. A point's `customdata` is its graph's position, or its dataset-wide node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.explain import space
from u2gnn_lab.explain.epochs import epoch_maps
from u2gnn_lab.explain.projection import Projection, project
from u2gnn_lab.explain.reducers import NAMES
from u2gnn_lab.figures import graphs, theme

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

COLORS = {
    "class": "class",
    "prediction": "prediction",
    "error": "error",
    "label": "node label",
    "degree": "degree",
    "size": "graph size",
    "position": "position in the file",
}
"""What a map can be coloured by, and how a legend names it."""

_QUANTITIES = ("degree", "size", "position")
_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def embedding_map(
    run: Run | Projection,
    method: str = "pca",
    *,
    color: str | None = None,
    selected: Sequence[int] = (),
    near: Sequence[int] = (),
    **settings: Any,
) -> go.Figure:
    """A run's embeddings on a plane; `method` and `settings` are those of `explain.project`.

    Equal embeddings are fanned out into a small disc, so that each can be seen. Predictions and
    errors are out-of-fold. The points in `selected` and `near` are ringed.
    """
    made = run if isinstance(run, Projection) else project(run, method, **settings)
    xy, table = _fanned_out(made.xy), made.table()
    traces = _points(made.run, table, xy, color)
    for items, colour, name in (near, theme.GREY, "nearest"), (selected, theme.RED, "selected"):
        if (ringed := np.isin(made.items, items)).any():
            size = _dot_size(len(xy)) + (10 if len(items) < 20 else 3)
            traces.append(graphs.rings(xy[ringed], size, colour, name, 2.5))
    name = NAMES[made.recipe.method]
    axes: dict[str, Any] = {
        f"{axis}axis": {"title": f"{name} {number}", "showticklabels": False, "showgrid": False}
        | {"zeroline": False, "showline": True, "mirror": True, "linecolor": theme.FAINT}
        for number, axis in enumerate("xy", 1)
    }
    return theme.build(
        traces,
        520,
        hovermode="closest",
        showlegend=True,
        margin={"t": 44},
        legend={"y": 1.01},
        **axes,
    )


def embedding_epochs(
    run: Run, *, color: str | None = None, level: str = "graphs", source: str | None = None
) -> go.Figure:
    """The space as it forms: a PCA of each kept epoch, with a slider and a play button."""
    items, maps = epoch_maps(run, level, source)
    table = space.describe(run, level, items)
    traces = _points(run, table, maps[0 if 0 in maps else min(maps)], color)
    members = [table.index.get_indexer(trace["customdata"]) for trace in traces]
    frames: list[dict[str, Any]] = [
        {
            "name": str(epoch),
            "data": [{"type": "scatter", "x": xy[rows, 0], "y": xy[rows, 1]} for rows in members],
        }
        for epoch, xy in maps.items()
    ]

    def animate(epochs: list[str] | None, pause: int) -> dict[str, Any]:
        timing = {"frame": {"duration": pause, "redraw": False}, "transition": {"duration": 300}}
        return {"method": "animate", "args": [epochs, {"mode": "immediate", **timing}]}

    slider = {
        "steps": [{"label": str(epoch), **animate([str(epoch)], 300)} for epoch in maps],
        "currentvalue": {"prefix": "Epoch "}, "x": 0.1, "len": 0.9, "y": 0, "pad": {"t": 10},
    }  # fmt: skip
    play = {
        "type": "buttons", "buttons": [{"label": "▶ Play", **animate(None, 600)}],
        "x": 0, "xanchor": "left", "y": 0, "yanchor": "top", "pad": {"t": 36},
        "showactive": False, "bgcolor": "#F2F0EB", "font": {"color": "#111111"},
    }  # fmt: skip
    everything = np.concatenate(list(maps.values()))
    x, y = (
        {"visible": False, "range": [low - 0.15, high + 0.15]}
        for low, high in zip(everything.min(0), everything.max(0), strict=True)
    )
    return theme.build(
        traces, 520, frames=frames, sliders=[slider], updatemenus=[play],
        xaxis=x, yaxis=y, hovermode="closest", showlegend=True,
    )  # fmt: skip


def colors_for(table: pd.DataFrame) -> list[str]:
    """What these points can be coloured by. The first is the default."""
    return sorted((name for name in COLORS if name in table), key=lambda name: name != "label")


def _points(run: Run, table: pd.DataFrame, xy: np.ndarray, color: str | None) -> list[graphs.Trace]:
    color = color or colors_for(table)[0]
    space.check_choice("color", color, colors_for(table))
    hover, items = _hover(table), table.index.to_numpy()
    xy, size = xy.astype(np.float32), _dot_size(len(table))

    def trace(rows: np.ndarray, name: str, marker: dict[str, Any]) -> graphs.Trace:
        return {
            "type": "scatter", "mode": "markers", "x": xy[rows, 0], "y": xy[rows, 1],
            "customdata": items[rows].tolist(), "hovertext": hover[rows], "hoverinfo": "text",
            "marker": {"size": size, "opacity": 0.8, **marker}, "name": name,
            "showlegend": bool(name), "unselected": {"marker": {"opacity": 0.8}},
        }  # fmt: skip

    if color in _QUANTITIES:
        name = "mean degree" if color == "degree" and "node" not in table else COLORS[color]
        values = table[color].to_numpy(float)
        scale = {"color": values, "colorscale": theme.ORDERED, "cmin": values.min()}
        scale["cmax"] = max(np.percentile(values, 99), values.min() + 1e-9)  # a giant hides all
        scale["colorbar"] = {"title": {"text": name, "side": "right"}, "thickness": 10}
        scale["line"] = {"color": theme.FAINT, "width": 1}
        return [trace(np.ones(len(table), bool), "", scale)]

    values, rest = table[color].astype(object), np.ones(len(table), bool)
    kinds: dict[Any, tuple[str, str]] = {False: ("right", theme.SKY), True: ("wrong", theme.RED)}
    if color != "error":
        prefix = {"class": "class ", "prediction": "predicted ", "label": ""}[color]
        kinds = {
            name: (prefix + theme.short(name, 24), colour)
            for name, colour in _colours(run.data, values, color == "label").items()
        }
    outline = {"line": {"color": theme.GREY, "width": 0.5}} if color == "label" else {}
    traces = []
    for number, (kind, (name, colour)) in enumerate(kinds.items()):
        rows = values.isin([kind]).to_numpy()
        rest &= ~rows
        marker = {"color": colour, "symbol": _SYMBOLS[number % 4], **outline}
        traces.append(trace(rows, name, marker))
    if rest.any():
        name = "all others" if values[rest].notna().any() else "never tested"
        traces.insert(0, trace(rest, name, {"color": theme.GREY}))
    return traces


def _colours(data: GraphDataset, values: pd.Series, labels: bool) -> dict[Any, str]:
    """The commonest values in the colours that other figures give them, unless two would clash."""
    common = list(values.value_counts().index[: len(theme.PALETTE)])
    usual: dict[Any, str] = {name: theme.color(code) for code, name in enumerate(data.classes)}
    if labels:
        usual = dict(zip(data.label_names, theme.label_colors(data.label_names), strict=True))
    shown = {name: usual[name] for name in (common if labels else usual) if name in common}
    distinct = len(set(shown.values())) == len(shown)
    return shown if distinct else dict(zip(common, theme.PALETTE, strict=False))


def _hover(table: pd.DataFrame) -> np.ndarray:
    def column(name: str, before: str) -> list[str]:
        if name not in table:
            return [""] * len(table)
        codes, values = pd.factorize(table[name])
        return np.array([*(before + theme.text(x) for x in values), ""], object)[codes].tolist()

    words = {"graph": "graph ", "node": ", node ", "label": "<br>label ", "class": "<br>class "}
    words |= {"prediction": ", predicted ", "size": "<br>nodes in the graph: "}
    parts = [column(name, before) for name, before in words.items()]
    return np.array(["".join(row) for row in zip(*parts, strict=True)], object)


def _dot_size(points: int) -> float:
    return float(np.clip(13 - 2.3 * np.log10(points), 5, 10))


def _fanned_out(xy: np.ndarray) -> np.ndarray:
    """Points that coincide, set out like a sunflower's seeds around their true place."""
    rank = pd.DataFrame(xy).groupby([0, 1]).cumcount().to_numpy()
    radius = np.sqrt(rank) * min(0.008, 0.08 / np.sqrt(rank.max() + 1))
    turn = np.column_stack([0.75 * np.cos(rank * _GOLDEN_ANGLE), np.sin(rank * _GOLDEN_ANGLE)])
    span = np.ptp(xy, axis=0)
    return xy + radius[:, None] * turn * np.where(span > 0, span, 1)
