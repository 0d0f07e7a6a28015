"""A dataset at a glance: its classes, sizes and degrees, and a gallery of its graphs."""

from __future__ import annotations

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import UNLABELLED, GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.layout import WHOLE_GRAPH, lay_out
from u2gnn_lab.explain.wording import output_phrases
from u2gnn_lab.figures import theme
from u2gnn_lab.figures.errors import value_axis
from u2gnn_lab.figures.graphs import Trace, fitted, graph, legend, miniature, motif_rings
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.numbers import with_log_scale

MOST_CLASSES = 6  # that get a colour or a row of their own
MOST_BARS = 30
_CELL = np.array([1.5, 1.0])  # a gallery cell's width and height


def graph_classes(data: GraphDataset) -> np.ndarray | None:
    """Return each graph's class, if each has exactly one."""
    if data.y is None or not data.classes or data.y.shape != (len(data),):
        return None
    return data.y if data.y.min() >= 0 else None


def class_balance(data: GraphDataset, *, height: int = 260) -> go.Figure:
    """Plot how many graphs, or nodes, each class has."""
    if data.y is None or not data.classes:
        raise LabError(f"{data.name} has no classes.")
    y = data.y[data.y >= 0]
    counts = np.bincount(y, minlength=len(data.classes))
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS])
    phrases = output_phrases(data)
    bars = go.Bar(
        x=np.arange(len(shown)),
        y=counts[shown],
        marker_color=[theme.color(c) if len(counts) <= MOST_CLASSES else theme.BLUE for c in shown],
        text=[f"{count / len(y):.1%}" for count in counts[shown]],
        hovertext=[f"{theme.text(phrases[c])}: {counts[c]:,}" for c in shown],
        hoverinfo="text",
        textposition="outside",
        cliponaxis=False,
    )
    names = theme.shortened([data.class_title(data.classes[c]) for c in shown], 14)
    what = "class" if len(shown) == len(counts) else f"the {MOST_BARS} largest classes"
    axis = {"title": what, "tickvals": bars.x, "ticktext": names}
    return _counts(data, bars, height, "Class balance", axis)


def target_distribution(
    data: GraphDataset, *, target: int | str = 0, height: int = 260
) -> go.Figure:
    """Plot one target's values: `class_balance`, or a histogram of numbers."""
    column = Task.of(with_log_scale(data, allowed=True)).target.column(target)
    if data.classes:
        return class_balance(column.data, height=height)
    counts, edges = np.histogram(column.y[column.known], MOST_BARS)  # of logarithms, on that scale
    middles = column.values((edges[1:, None] + edges[:-1, None]) / 2)
    widths = 0.9 * np.diff(column.values(edges[:, None]))
    bars = go.Bar(x=middles, y=counts, width=widths, marker_color=theme.BLUE)
    bars.hovertemplate = "%{y:,} near %{x:.3~g}<extra></extra>"
    axis = value_axis(theme.short(column.names[0], 40), column)
    return _counts(data, bars, height, "Target values", axis)


def _counts(data: GraphDataset, bars: go.Bar, height: int, title: str, axis: dict) -> go.Figure:
    items = f"{Task.of(data).level.noun}s"
    return theme.style(go.Figure(bars), height, title, xaxis=axis, yaxis_title=items)


def homophily(data: GraphDataset, *, height: int = 260) -> go.Figure:
    """Plot how often a node's neighbours share its class, beside what chance would give."""
    shown = data.colouring
    assert shown is not None
    known = np.array(shown.names)[shown.codes] != UNLABELLED
    here, there = np.repeat(shown.codes, data.degrees), shown.codes[data.indices]
    both = np.repeat(known, data.degrees) & known[data.indices]
    shares = pd.Series((here == there)[both]).groupby(here[both]).mean()[:MOST_BARS]
    chance = np.bincount(shown.codes[known])[shares.index] / known.sum()
    x = np.arange(len(shares))
    tick = {"symbol": "line-ew", "size": 18, "line": {"color": theme.ORANGE, "width": 3}}
    traces = [
        go.Bar(x=x, y=shares, name="measured", marker_color=theme.BLUE),
        go.Scatter(x=x, y=chance, name="by chance", mode="markers", marker=tick),
    ]
    names = theme.shortened([shown.names[code] for code in shares.index], 14)
    figure = theme.style(go.Figure(traces), height, f"Neighbours of the same {shown.kind}")
    figure.update_xaxes(tickvals=x, ticktext=names)
    return figure.update_yaxes(tickformat=".0%", range=[0, 1.02])


def overview(data: GraphDataset, target: int | str = 0) -> dict[str, go.Figure]:
    """Draw the figures that suit this dataset, and return them by name."""
    figures = {} if data.y is None else {"targets": target_distribution(data, target=target)}
    if len(data) > 1:
        figures["sizes"] = size_distribution(data)
    elif data.colouring and len(data.indices):
        figures["homophily"] = homophily(data)
    return figures | {"degrees": degree_distribution(data)}


def size_distribution(data: GraphDataset, *, height: int = 260) -> go.Figure:
    """Plot a histogram of the graphs' sizes, stacked by class."""
    words = "Graph sizes", "nodes", "graphs"
    return _histogram(data, data.sizes, graph_classes(data), words, height)


def degree_distribution(data: GraphDataset, *, height: int = 260) -> go.Figure:
    """Plot a histogram of the nodes' degrees, stacked by their graph's class."""
    classes = graph_classes(data)
    y = None if classes is None else classes[data.graph_of_node]
    return _histogram(data, data.degrees, y, ("Degrees", "neighbours", "nodes"), height)


def _histogram(
    data: GraphDataset,
    values: np.ndarray,
    y: np.ndarray | None,
    words: tuple[str, str, str],
    height: int,
) -> go.Figure:
    """Count whole numbers in bins. With a long tail, each bin is twice as wide as the last."""
    title, measured, counted = words
    low, high = int(values.min()), int(values.max())
    doubling = high > MOST_BARS and high > 12 * np.median(values)
    if doubling:
        edges = np.union1d(0, 2 ** np.arange(high.bit_length() + 1))
        edges = edges[np.searchsorted(edges, low, "right") - 1 :]
    else:
        width = (high - low) // MOST_BARS + 1
        edges = np.arange(low, high + width + 1, width)
    starts, ends = edges[:-1], edges[1:] - 1
    spans = [f"{a:,}" if a == b else f"{a:,}–{b:,}" for a, b in zip(starts, ends, strict=True)]
    parts = {"": values}
    if y is not None and len(data.classes) <= MOST_CLASSES:
        names = theme.shortened(output_phrases(data), 18)
        parts = {name: values[y == code] for code, name in enumerate(names)}
    x = np.arange(len(starts)) if doubling else (starts + ends) / 2
    figure = go.Figure(layout={"barmode": "stack", "bargap": 0.1, "legend_traceorder": "normal"})
    for number, (name, part) in enumerate(parts.items()):
        counts = np.histogram(part, edges)[0]
        figure.add_bar(x=x, y=counts, name=name, customdata=spans, marker_color=theme.color(number))
    figure.update_traces(hovertemplate=f"%{{customdata}} {measured}: %{{y:,}} {counted}")
    axis: dict = {"title": measured, "dtick": 1 if high - low < 8 else None}
    if doubling:
        axis = {"title": f"{measured}, in doubling bins", "tickvals": x[::2]}
        axis["ticktext"] = [f"{start:,}" for start in starts[::2]]
    return theme.style(figure, height, title, xaxis=axis, yaxis_title=counted)


def gallery(data: GraphDataset, per_class: int = 5, page: int = 0) -> go.Figure:
    """Draw a row of graphs for each class, with their nodes coloured by label.

    Each later `page` shows the next graphs; with more than six classes, the next classes first.
    """
    if per_class < 1 or page < 0:
        raise LabError(f"per_class counts from 1 and page from 0; got {per_class} and {page}.")
    if len(data) == 1:  # of a large graph, each page shows another node's surroundings
        centre = np.argsort(-data.degrees, kind="stable")[page % data.num_nodes]
        return graph(data, node=int(centre) if data.num_nodes > WHOLE_GRAPH else None, height=460)
    rows = _rows(data, per_class, page)
    traces: list[Trace] = []
    notes: list[dict] = []
    codes: set[int] = set()
    ids = [data.graph_ids[position] for _, members in rows for position in members]
    short_ids = dict(zip(ids, theme.shortened(ids), strict=True))
    for row, (heading, members) in enumerate(rows):
        middle = -row * _CELL[1]
        notes.append({"x": -0.58 * _CELL[0], "y": middle, "text": heading, "textangle": -90})
        for column, position in enumerate(members):
            item, centre = data.subset([position]), np.array([column * _CELL[0], middle])
            drawing = fitted(lay_out(item), centre, _CELL * (0.8, 0.66))
            keyed = any(trace["name"] == "planted motif" for trace in traces)
            traces += [ring | {"showlegend": not keyed} for ring in motif_rings(item, drawing, 16)]
            traces += miniature(item, drawing)
            if item.colouring:
                codes |= set(item.colouring.codes[drawing.nodes].tolist())
            part = "" if drawing.whole else f"{len(drawing.nodes)} of "
            caption = f"graph {short_ids[item.graph_ids[0]]} · {part}{item.num_nodes:,} nodes"
            notes.append({"x": centre[0], "y": middle - 0.44, "text": caption, "font_size": 12})
    traces += legend(data, codes)
    across = {"visible": False, "range": [-0.66 * _CELL[0], (per_class - 0.5) * _CELL[0]]}
    down = {"visible": False, "range": [0.45 - len(rows), 0.45], "scaleanchor": "x"}
    figure = theme.style(go.Figure(traces), 150 * len(rows) + 50, xaxis=across, yaxis=down)
    figure.layout.annotations = [go.layout.Annotation(showarrow=False, **note) for note in notes]
    figure.update_legends(itemclick=False, itemdoubleclick=False)
    return figure.update_layout(dragmode=False, hovermode="closest")


def _rows(data: GraphDataset, length: int, page: int) -> list[tuple[str, np.ndarray]]:
    """Pick each row's heading and graphs. Past the last graph, the first comes again."""

    def take(members: np.ndarray, page: int, count: int) -> np.ndarray:
        return np.roll(members, -page * count)[:count]

    y = graph_classes(data)
    if y is None:
        shown = take(np.arange(len(data)), page, 2 * length)
        return [("", shown[at : at + length]) for at in range(0, len(shown), length)]
    present = np.unique(y)
    lap, part = divmod(page, -(-len(present) // MOST_CLASSES))
    names = theme.shortened(output_phrases(data), 18)
    return [
        (f"<b>{names[c]}</b>", take(np.flatnonzero(y == c), lap, length))
        for c in present[part * MOST_CLASSES :][:MOST_CLASSES]
    ]
