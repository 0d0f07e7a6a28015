"""Maps of embeddings. A point's `customdata` is its graph's position, or its dataset-wide node."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import space
from u2gnn_lab.explain.projection import NAMES, Projection, epoch_maps, principal_plane, project
from u2gnn_lab.explain.wording import on_log_scale, phrase, unit
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run

COLORS = {  # what a map can be coloured by, and how a legend names it
    "class": "class",
    "value": "true value",
    "prediction": "prediction",
    "error": "error",
    "split": "split",
    "label": "node label",
    "degree": "degree",
    "size": "graph size",
    "position": "position in the file",
}
_QUANTITIES = ("degree", "size", "position")
_NAMED = {  # the colour of each value, and its name
    "error": {False: ("right", theme.SKY), True: ("wrong", theme.RED)},
    "split": {
        "test": ("test", theme.SKY),
        "validation": ("validation", theme.GREEN),
        "train": ("train", theme.RED),
    },
}
_LEFT_OVER = {"class": "unlabelled", "value": "unlabelled", "split": "unused"}
_SYMBOLS = ("circle", "diamond", "square", "triangle-up")
_STAND_IN = "nearest to the selected, which is not sampled"
_LOOK: dict[str, Any] = {"height": 520, "hovermode": "closest", "showlegend": True}
_LOOK["legend"] = {"y": 0.95, "yref": "container", "yanchor": "top"}  # under the tools
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def embedding_map(
    run: Run | Projection,
    method: str = "pca",
    *,
    color: str | None = None,
    selected: Sequence[int] = (),
    near: Sequence[int] = (),
    target: int | str = 0,
    **settings: Any,
) -> go.Figure:
    """Plot a run's embeddings on a plane. `method` and `settings` are those of `explain.project`.

    Equal embeddings are fanned out into a small disc, so that each can be seen. Predictions and
    errors are made from the map's `source`: out-of-fold, or on a `fold`'s map by that fold's model.
    The points in `selected` and `near` are ringed; the first selected, even outside the sample.
    """
    if isinstance(run, Projection) and (settings or method not in ("pca", run.recipe.method)):
        raise LabError("This map is made already. Give method and settings to explain.project.")
    made = run if isinstance(run, Projection) else project(run, method, **settings)
    traces = _points(made.run, made.table(target), _places(made), color, target)
    traces += marks(made, selected, near)
    name = NAMES[made.recipe.method]
    axes: dict[str, Any] = {
        f"{axis}axis": {"title": f"{name} {number}", "showticklabels": False, "showgrid": False}
        | {"zeroline": False, "showline": True, "mirror": True, "linecolor": theme.FAINT}
        for number, axis in enumerate("xy", 1)
    }
    return theme.build(traces, **_LOOK, **axes)


def marks(made: Projection, selected: Sequence[int], near: Sequence[int]) -> list[graphs.Trace]:
    """Draw the rings of `embedding_map`. A page sends them apart, as a click changes only them."""
    xy, traces = _places(made), []
    for items, colour, name in (near, theme.GREY, "nearest"), (selected, theme.RED, "selected"):
        ringed = np.isin(made.items, items)
        if ringed.any():
            traces.append(_rings(xy, ringed, colour, name))
    if len(selected) and selected[0] not in made.items:
        traces.append(_outsider(made, xy, selected[0]))
    return traces


def _rings(xy: np.ndarray, rows: np.ndarray, colour: str, name: str) -> graphs.Trace:
    size = _dot_size(len(xy)) + (10 if len(xy[rows]) < 20 else 3)
    return graphs.rings(xy[rows], size, colour, name, 2.5)


def _outsider(made: Projection, xy: np.ndarray, item: int) -> graphs.Trace:
    """Ring a point outside the sample: where PCA puts it, or else at its nearest neighbour."""
    recipe = made.recipe
    vectors = space.embeddings(made.run, recipe.level, recipe.source, recipe.fold)
    if recipe.method != "pca":
        nearest = space.stand_in(vectors, made.items, item)
        return _rings(xy, np.array([nearest]), theme.RED, _STAND_IN)
    place = principal_plane(vectors[made.items], vectors[[item]])[0]
    return graphs.rings(place, _dot_size(len(xy)) + 10, theme.RED, "selected (not sampled)", 2.5)


def embedding_epochs(
    run: Run,
    *,
    color: str | None = None,
    level: str | None = None,
    source: str | None = None,
    selected: Sequence[int] = (),
    target: int | str = 0,
) -> go.Figure:
    """Animate the embeddings as they form: a PCA of each kept epoch, with a slider and Play.

    The points in `selected` stay ringed. If the first was not kept, its nearest neighbour is.
    """
    level = level or run.task.level.maps[0]
    items, maps = epoch_maps(run, level, source)
    table, first = space.describe(run, level, items, source, None, target), maps[min(maps)]
    traces = _points(run, table, first, color, target)
    members = [table.index.get_indexer(trace["customdata"]) for trace in traces]
    ringed = {"selected": np.flatnonzero(np.isin(items, selected))}
    if len(selected) and selected[0] not in items:
        vectors = space.embeddings(run, level, source, None)
        ringed[_STAND_IN] = np.array([space.stand_in(vectors, items, selected[0])])
    for name, rows in ringed.items():
        if len(rows):
            traces.append(_rings(first, rows, theme.RED, name))
            members.append(rows)
    frames: list[dict[str, Any]] = [
        {
            "name": str(epoch),
            "data": [{"type": "scatter", "x": xy[rows, 0], "y": xy[rows, 1]} for rows in members],
        }
        for epoch, xy in maps.items()
    ]

    def control(label: str, epochs: list | None, pause: int = 300, **more: Any) -> dict[str, Any]:
        timing = {"frame": {"duration": pause, "redraw": False}, "transition": {"duration": 300}}
        how = {"mode": "immediate", "fromcurrent": True, **timing}
        return {"label": label, "method": "animate", "args": [epochs, how], **more}

    slider = {"steps": [control(str(epoch), [str(epoch)]) for epoch in maps], "y": 0}
    slider |= {"pad": {"t": 30}, "currentvalue": {"prefix": "Epoch ", "xanchor": "right"}}
    buttons = [control("Play", None, 600, name="play"), control("Pause", [None], 0)]
    play = {"type": "buttons", "buttons": buttons, "direction": "right", "showactive": False}
    play |= {"x": 0, "xanchor": "left", "y": 0, "pad": {"t": 12}}
    play |= {"bgcolor": theme.NEUTRAL, "font_color": theme.INK}
    everything = np.concatenate(list(maps.values()))
    x, y = (
        {"visible": False, "range": [low - 0.15, high + 0.15]}
        for low, high in zip(everything.min(0), everything.max(0), strict=True)
    )
    return theme.build(
        traces, frames=frames, sliders=[slider], updatemenus=[play], xaxis=x, yaxis=y, **_LOOK
    )


def colors_for(table: pd.DataFrame) -> list[str]:
    """List what these points can be coloured by. The first is the default."""
    first = "label" if "size" in table else ""  # of one graph, the classes say more
    return sorted((name for name in COLORS if name in table), key=lambda name: name != first)


def _points(
    run: Run, table: pd.DataFrame, xy: np.ndarray, color: str | None, target: int | str
) -> list[graphs.Trace]:
    color = color or colors_for(table)[0]
    space.check_choice("color", color, colors_for(table))
    data = run.task.target.column(target).data if space.known(run) else run.data
    hover, items = _hover(data, table), table.index.to_numpy()
    xy, size = xy.astype(np.float32), _dot_size(len(table))

    def trace(rows: np.ndarray, name: str, marker: dict[str, Any]) -> graphs.Trace:
        marker = {"size": size, "opacity": 0.8} | marker
        dots = graphs.scatter("markers", xy[rows, 0], xy[rows, 1], name, marker=marker)
        dots |= {"customdata": items[rows].tolist(), "hovertext": hover[rows], "hoverinfo": "text"}
        return dots | {"unselected": {"marker": {"opacity": 0.8}}}

    left_over = _LEFT_OVER.get(color, "never tested")
    if color in _QUANTITIES or ("value" in table and table[color].dtype == float):
        name = "mean degree" if color == "degree" and "node" not in table else COLORS[color]
        known = table[color].notna().to_numpy()
        values = table[color].to_numpy(float)[known]
        others = [] if known.all() else [trace(~known, left_over, {"color": theme.FAINT})]
        if not known.any():
            return others
        bar: dict[str, Any] = {"thickness": 10}
        if color not in _QUANTITIES and on_log_scale(data) and color == "error":
            name = "error in log₁₀: 1 is tenfold"
        elif color not in _QUANTITIES:
            name += theme.text(unit(data, " ({})"))
            if on_log_scale(data):
                values = np.log10(values)
                ticks = np.arange(np.floor(values.min()), values.max() + 1)
                bar |= {"tickvals": ticks, "ticktext": [f"{10**tick:,.12g}" for tick in ticks]}
        scale = {"color": values, "colorscale": theme.ORDERED, "cmin": values.min()}
        top = np.percentile(values, 99)  # or one giant would hide all else
        scale["cmax"] = top if top > values.min() else values.max()
        scale["colorbar"] = bar | {"title": {"text": name, "side": "right"}}
        scale["line"] = {"color": theme.FAINT, "width": 1}
        return [*others, trace(known, "", scale)]

    values, rest = table[color].astype(object), np.ones(len(table), bool)
    kinds: Any = _NAMED.get(color)
    if kinds is None:
        colours = _colours(run.data, values, color == "label")
        words = [kind if color == "label" else phrase(run.data, kind) for kind in colours]
        prefix = "predicted " if color == "prediction" else ""
        if color == "label" and all(map(str.isdecimal, run.data.label_names)):
            prefix = "label "
        names = [prefix + name for name in theme.shortened(words, 26)]
        kinds = {kind: (name, colours[kind]) for kind, name in zip(colours, names, strict=True)}
    outline = {"line": {"color": theme.GREY, "width": 0.5}} if color == "label" else {}
    traces = []
    for number, (kind, (name, colour)) in enumerate(kinds.items()):
        rows = values.isin([kind]).to_numpy()
        rest &= ~rows
        marker = {"color": colour, "symbol": _SYMBOLS[number % 4], **outline}
        traces.append(trace(rows, name, marker))
    if rest.any():
        many = color not in _NAMED and values[rest].notna().any()
        colour = theme.GREY if many else theme.translucent(theme.GREY, 0.35)
        traces.insert(0, trace(rest, "all others" if many else left_over, {"color": colour}))
    return traces


def _colours(data: GraphDataset, values: pd.Series, labels: bool) -> dict[Any, str]:
    """Give the commonest values the colours that other figures do, unless two would clash."""
    common = list(values.value_counts().index[: len(theme.PALETTE)])
    usual: dict[Any, str] = {name: theme.color(code) for code, name in enumerate(data.classes)}
    if labels:
        usual = dict(zip(data.label_names, theme.label_colors(data.label_names), strict=True))
    shown = {name: usual[name] for name in (common if labels else usual) if name in common}
    distinct = len(set(shown.values())) == len(shown)
    return shown if distinct else dict(zip(common, theme.PALETTE, strict=False))


def _hover(data: GraphDataset, table: pd.DataFrame) -> np.ndarray:
    def said(value: Any) -> str:
        return theme.text(phrase(data, value))

    several = len(data) > 1
    lines: dict[str, Callable[[Any], str]] = {
        "graph": lambda x: f"graph {theme.text(x)}" * (several or "node" not in table),
        "node": lambda x: ", " * several + f"node {theme.text(x)}",
        "label": lambda x: f"<br>label {theme.text(x)}",
        "class": lambda x: f"<br>{said(x)}",
        "value": lambda x: f"<br>true value {said(x)}",
        "prediction": lambda x: f"<br>predicted {said(x)}",
        "fold": lambda x: f" by fold {x}" if x >= 0 else "",
        "size": lambda x: f"<br>nodes in the graph: {x}",
    }
    hover = np.full(len(table), "", object)
    for name, line in lines.items():
        if name in table:
            codes, values = pd.factorize(table[name])
            hover += np.array([*map(line, values), ""], object)[codes]
    return hover


def _dot_size(points: int) -> float:
    return float(np.clip(13 - 2.3 * np.log10(points), 5, 10))


def _places(made: Projection) -> np.ndarray:
    """Spread points that coincide into a small spiral around their true place."""
    xy = made.xy
    rank = pd.DataFrame(xy).groupby([0, 1]).cumcount().to_numpy()
    radius = np.sqrt(rank) * min(0.008, 0.08 / np.sqrt(rank.max() + 1))
    turn = np.column_stack([0.75 * np.cos(rank * _GOLDEN_ANGLE), np.sin(rank * _GOLDEN_ANGLE)])
    span = np.ptp(xy, axis=0)
    return xy + radius[:, None] * turn * np.where(span > 0, span, 1)
