"""Graphs as dots and lines. Each dot's `customdata` is its node's position in the graph."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from u2gnn_lab.data.assemble import DIRECTION
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.layout import Drawing, lay_out
from u2gnn_lab.explain.wording import number
from u2gnn_lab.figures import theme

Trace = dict[str, Any]
_BONDS: dict[str, list[tuple[float, str]]] = {  # each stroke's distance from the middle, and dash
    "single": [(0, "solid")],
    "double": [(-1, "solid"), (1, "solid")],
    "triple": [(-1.6, "solid"), (0, "solid"), (1.6, "solid")],
    "aromatic": [(-1, "solid"), (1, "2px,3px")],
    "other": [(0, "dash")],
}
_DASHES = "solid", "dash", "dot", "dashdot", "longdash"
MOST_ROWS = 10  # neighbours listed, unless more than that were drawn
STEADY = {"selected": {"marker": {"opacity": 1}}, "unselected": {"marker": {"opacity": 1}}}


def graph(
    data: GraphDataset,
    graph: Name = 0,
    *,
    node: int | None = None,
    values: ArrayLike | None = None,
    title: str = "",
    height: int = 380,
) -> go.Figure:
    """Draw one graph, its nodes coloured by label or class, or by `values`: a number for each.

    Planted motif nodes are ringed, and so is the one at the position `node`. Of a large graph,
    only the surroundings of that node show, or those of the best-connected one.
    """
    data = data.subset([data.position(graph)])
    if node is not None and node not in range(data.num_nodes):
        raise LabError(f"node must be from 0 to {data.num_nodes - 1}; got {node!r}.")
    around = [] if node is None else [node]
    drawing = lay_out(data, around)
    if values is not None and np.shape(values) != (data.num_nodes,):
        raise LabError(f"values must hold one number for each of the {data.num_nodes} nodes.")
    numbers = None if values is None else np.asarray(values, float)
    traces = [*edge_traces(data, drawing), *motif_rings(data, drawing)]
    traces += [*(keys(data, drawing) if values is None else ()), node_trace(data, drawing, numbers)]
    if around:
        traces.insert(1, rings(drawing.places(around), dot_size(drawing) + 12, theme.RED, width=3))
    return canvas(traces, drawing, height, theme.text(title))


def thumbnails(
    data: GraphDataset, items: Sequence[int], captions: Sequence[str], nodes: bool = False
) -> go.Figure:
    """Draw small graphs in rows of three. Every dot's `customdata` is its picture's item.

    Items are graph positions or, if `nodes`, dataset-wide node numbers, which are then ringed.
    """
    traces = []
    for item, centre in zip(items, cells(len(items)), strict=True):
        position = data.graph_of_node[item] if nodes else item
        graph, around = data.subset([position]), [item - data.graph_ptr[position]] if nodes else []
        drawing = fitted(lay_out(graph, around), centre, (0.88, 0.52))
        *edges, dots = miniature(graph, drawing)
        dots["customdata"] = [int(item)] * len(drawing.nodes)
        traces += [edge for edge in edges if edge["mode"] == "lines"] + [dots]
        if around:
            traces.append(rings(drawing.places(around), 16, theme.RED))
    return contact_sheet(traces, captions, 155)


def scatter(mode: str, x: Any, y: Any, name: str = "", **more: Any) -> Trace:
    """Make a trace of "markers", "lines" or "text". A name puts it in the legend."""
    trace = {"type": "scatter", "mode": mode, "x": x, "y": y, "name": name}
    return trace | {"showlegend": bool(name)} | more


def cells(count: int) -> np.ndarray:
    """Return the centres of this many pictures, in rows of three."""
    return np.array([(cell % 3, -(cell // 3)) for cell in range(count)])


def contact_sheet(traces: list[Trace], captions: Sequence[str], row_height: int) -> go.Figure:
    """Build a figure of pictures that stand in `cells`, with a caption under each."""
    x, y = cells(len(captions)).T
    look = {"textposition": "bottom center", "textfont": {"size": 12}, "hoverinfo": "skip"}
    traces.append(scatter("text", x, y - 0.3, "", text=captions, **look))
    lines, hidden = (len(captions) + 2) // 3, {"visible": False, "fixedrange": True}
    layout: Trace = {
        "hovermode": "closest",
        "showlegend": False,
        "margin": dict.fromkeys("lrtb", 0),
    }
    layout["xaxis"] = hidden | {"range": [-0.5, 2.5], "scaleanchor": "y"}
    layout["yaxis"] = hidden | {"range": [0.3 - lines, 0.34]}
    return theme.build(traces, row_height * lines, **layout)


def fitted(drawing: Drawing, centre: np.ndarray, room: ArrayLike) -> Drawing:
    """Move a drawing to `centre`, and shrink it to this width and height."""
    low, high = drawing.bounds
    scale = (room / (high - low).clip(1)).min()
    return replace(drawing, xy=(drawing.xy - (low + high) / 2) * scale + centre)


def miniature(graph: GraphDataset, drawing: Drawing) -> list[Trace]:
    """Draw a small graph's edges, then its dots. A molecule has letters for all but its carbons."""
    dots = node_trace(graph, drawing, size=float(np.clip(40 / np.sqrt(len(drawing.nodes)), 5, 12)))
    labelled = graph.colouring and graph.colouring.kind == "label"
    if labelled and theme.are_elements(graph.label_names):
        letters = ["" if element == "C" else element for element in dots["text"]]
        dots |= {"mode": "markers+text", "text": letters}
        dots["textfont"]["size"] = 9
        dots["marker"] |= {"size": [11 if x else 3 for x in letters], "line": {"width": 0}}
    return [*edge_traces(graph, drawing, 1), dots]


def canvas(
    traces: list[Trace], drawing: Drawing, height: int, title: str = "", notes: Sequence[dict] = ()
) -> go.Figure:
    """Build a figure without axes, in which a circle stays a circle."""
    low, high = drawing.bounds
    pad = 0.07 * (high - low).max() or 1
    x, y = (
        {"visible": False, "range": [a - pad, b + pad], "zeroline": False}
        for a, b in zip(low, high, strict=True)
    )
    if not drawing.whole:
        text = f"Neighbourhood view: {len(drawing.nodes)} of {drawing.total:,} nodes"
        notes = [*notes, note(text, 0, 0, xref="paper", yref="paper", xanchor="left")]
    layout: Trace = {"xaxis": x, "yaxis": y | {"scaleanchor": "x"}, "annotations": notes}
    layout |= {"hovermode": "closest", "dragmode": "pan", "margin": {"l": 16, "r": 16, "b": 20}}
    return theme.build(traces, height, title, **layout)


def dot_size(drawing: Drawing) -> float:
    return float(np.clip(125 / np.sqrt(len(drawing.nodes)), 10, 30))


def segments(ends: np.ndarray, line: dict[str, Any], name: str = "") -> Trace:
    """Draw straight lines between (lines, 2 ends, 2 coordinates)."""
    points = np.pad(ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    x, y = points.astype(np.float32).T
    return scatter("lines", x, y, name, line=line, hoverinfo="skip")


def edge_traces(graph: GraphDataset, drawing: Drawing, width: float = 1.5) -> list[Trace]:
    """Draw bonds as chemists do, and other edges by their label and their first attribute."""
    opacity = 0.55 if len(drawing.edges) < 3 * len(drawing.nodes) else 0.25
    line = {"color": theme.translucent(theme.GREY, opacity), "width": width}
    ends = drawing.xy[drawing.edges]
    if (graph.edge_labels is None and graph.edge_attributes is None) or not len(ends):
        return [segments(ends, line)]
    entries = graph.edge_entries(*drawing.nodes[drawing.edges].T)
    kinds = np.full(len(ends), "", object)
    if graph.edge_labels is not None:
        kinds = np.array(graph.edge_label_names, object)[graph.edge_labels[entries]]
    if set(kinds) <= _BONDS.keys():
        traces = _bonds(drawing, kinds, line | {"color": theme.GREY})
    else:
        widths = width * _thickness(graph, entries)
        dashes = dict(zip(sorted(set(kinds)), cycle(_DASHES), strict=False))
        traces = []
        for kind, w in sorted(set(zip(kinds, widths.tolist(), strict=True))):
            look = line | {"width": w, "dash": dashes[kind]}
            traces.append(segments(ends[(kinds == kind) & (widths == w)], look))
    if graph.directed and graph.edge_attributes is not None:
        forward, backward = graph.edge_attributes[entries, -2:].T > 0
        arrows = np.concatenate([ends[forward], ends[backward, ::-1]])
        traces.append(arrowheads(arrows, theme.GREY, 6 * width))
    unseen = {"size": 6, "color": theme.CLEAR}  # to carry each edge's words
    words = {"hovertext": theme.texts(map(graph.edge_text, entries)), "hoverinfo": "text"}
    return [*traces, rings(ends.mean(1), 0, theme.CLEAR) | {"marker": unseen} | words]


def arrowheads(ends: np.ndarray, colour: str, size: float) -> Trace:
    """Mark the direction of lines that run between (lines, 2 ends, 2 coordinates)."""
    steps = ends[:, 1] - ends[:, 0]
    x, y = (ends[:, 0] + 0.68 * steps).T
    angles = np.degrees(np.arctan2(*steps.T))  # clockwise from straight up
    marker = {"symbol": "arrow", "angle": angles, "size": size, "color": colour}
    return scatter("markers", x, y, "", marker=marker, hoverinfo="skip") | STEADY


def _bonds(drawing: Drawing, kinds: np.ndarray, line: dict[str, Any]) -> list[Trace]:
    import networkx as nx

    ends = drawing.xy[drawing.edges]
    aside = 0.09 * (ends[:, 1] - ends[:, 0])[:, None, ::-1] * [1, -1]
    aromatic = nx.Graph(drawing.edges[kinds == "aromatic"].tolist())
    for ring in islice(nx.chordless_cycles(aromatic, 7), len(aromatic)):  # no molecule has more
        outward = ((drawing.xy[ring].mean(0) - ends) * aside).sum((1, 2)) < 0
        aside[outward & np.isin(drawing.edges, ring).all(1)] *= -1  # so that the dots go inside
    strokes: dict[str, list[np.ndarray]] = {}
    for kind in sorted(set(kinds)):
        for shift, dash in _BONDS[kind]:
            strokes.setdefault(dash, []).append((ends + shift * aside)[kinds == kind])
    return [segments(np.concatenate(x), line | {"dash": dash}) for dash, x in strokes.items()]


def _thickness(graph: GraphDataset, entries: np.ndarray) -> np.ndarray:
    """Scale the edges' widths in five steps, from the smallest weight drawn to the largest."""
    names = [name for name in graph.edge_attribute_names if name not in DIRECTION]
    if graph.edge_attributes is None or not names:
        return np.ones(len(entries))
    column = names.index("weight") if "weight" in names else 0
    values = np.abs(graph.edge_attributes[entries, column])
    return 0.4 + 0.7 * np.round(4 * (values - values.min()) / (np.ptp(values) or 1))


def rings(xy: np.ndarray, size: ArrayLike, colour: str, name: str = "", width: float = 2) -> Trace:
    marker = {"size": size, "color": theme.CLEAR, "line": {"color": colour, "width": width}}
    trace = scatter("markers", xy[:, 0], xy[:, 1], name, marker=marker, hoverinfo="skip")
    return trace | STEADY | {"cliponaxis": False}


def motif_rings(graph: GraphDataset, drawing: Drawing, size: float = 0) -> list[Trace]:
    if graph.motif is None or not graph.motif[drawing.nodes].any():
        return []
    planted = drawing.xy[graph.motif[drawing.nodes]]
    return [rings(planted, size or dot_size(drawing) + 8, theme.GREEN, "planted motif")]


def palette(data: GraphDataset) -> list[str]:
    """Choose a colour for each name of the dataset's `colouring`."""
    if data.colouring is None or data.colouring.kind == "label":
        return theme.label_colors(data.label_names or [""])
    return [*(theme.pale(theme.color(code)) for code in range(len(data.classes))), theme.NEUTRAL]


def keys(graph: GraphDataset, drawing: Drawing) -> list[Trace]:
    """Make a legend for the colours, unless the letters on the dots explain them."""
    if graph.colouring is None or graph.colouring.kind == "label":
        return []
    return legend(graph, set(graph.colouring.codes[drawing.nodes].tolist()))


def legend(data: GraphDataset, codes: set[int]) -> list[Trace]:
    if data.colouring is None or len(codes) > len(theme.PALETTE):
        return []
    names, colours = theme.shortened(data.colouring.names, 22), palette(data)
    dot = {"size": 11, "line": {"color": theme.GREY, "width": 1}}
    return [
        scatter("markers", [None], [None], names[code], marker=dot | {"color": colours[code]})
        for code in sorted(codes)
    ]


def _charges(graph: GraphDataset, nodes: np.ndarray) -> list[str]:
    """Write each atom's formal charge as in "2+", or as "" if it has none."""
    if graph.atom_features is None:
        return [""] * len(nodes)
    charges = graph.atom_features[nodes, graph.atom_feature_names.index("charge")].astype(int)
    signs = {-1: "−", 0: "", 1: "+"}
    return [signs.get(x, f"{abs(x)}{signs[np.sign(x)]}") for x in charges]


def node_trace(
    graph: GraphDataset,
    drawing: Drawing,
    values: np.ndarray | None = None,
    *,
    size: float | None = None,
    quantity: str = "value",
) -> Trace:
    """Draw the dots, lettered with their labels, or else their ids, where there is room."""
    nodes, size = drawing.nodes, size or dot_size(drawing)
    names, degrees, charges = graph.node_names(0), graph.degrees, _charges(graph, nodes)
    kind, codes, words = graph.colouring or ("", np.zeros(graph.num_nodes, int), ("",))
    labels = [words[code] for code in codes[nodes]]
    hover = [
        f"<b>node {theme.text(names[v])}</b><br>"
        + (f"{kind} {theme.text(label)}{charge}, " if label else "")
        + f"degree {degrees[v]}"
        + ("" if values is None else f"<br>{quantity} {number(values[v], '+')}")
        for v, label, charge in zip(nodes, labels, charges, strict=True)
    ]
    marker: dict[str, Any] = {"size": size, "opacity": 1, "line": {"color": theme.GREY, "width": 1}}
    if values is None:
        marker["color"] = np.array(palette(graph))[codes[nodes]].tolist()
    else:
        top = float(np.abs(values[nodes]).max()) or 1
        title = {"text": quantity, "side": "right", "font": {"size": 12}}
        bar = {"title": title, "thickness": 10, "len": 0.7, "exponentformat": "e"}
        marker |= {"color": values[nodes], "colorscale": theme.SIGNED, "colorbar": bar}
        marker |= {"cmin": -top, "cmax": top}
    letters = labels if kind == "label" else [str(names[v]) for v in nodes]
    inside = all(len(word) <= 3 for word in letters)  # words go below large dots
    font = {"color": theme.INK, "size": round(size * 0.46)} if inside else {"size": 12}
    mode = "markers+text" if size >= (16 if inside else 22) else "markers"
    text = [a + b for a, b in zip(theme.shortened(letters, 12), charges, strict=True)]
    dots = scatter(mode, drawing.xy[:, 0], drawing.xy[:, 1], "nodes", marker=marker, text=text)
    dots |= {"textfont": font, "textposition": "middle center" if inside else "bottom center"}
    dots |= {"customdata": nodes.tolist(), "hovertext": hover, "hoverinfo": "text"}
    return dots | STEADY | {"showlegend": False, "cliponaxis": False}


def whose(view: Inspection, pattern: str = " in {}") -> str:
    """Name the network whose attention a figure shows, if the model is the mean of several."""
    return pattern.format(view.attending) if view.attending else ""


def kind(view: Inspection, position: int) -> str:
    """Write a node's label to stand beside its id. A bare number would read as another id."""
    label = view.labels[position]
    shown = view.graph.colouring
    return f"{shown.kind} {label}" if shown and label.isdecimal() else label


def node_names(
    view: Inspection, positions: Iterable[int], centre: int | None = None, whole: bool = False
) -> list[str]:
    """Name nodes for an axis, by id and label. The names are cut to fit, unless `whole`."""
    ids, names = short_ids(view, 20), []
    for v in positions:
        name = f"{ids[v]} · {theme.short(kind(view, v), 12)}"
        if whole:
            name = theme.text(f"{view.names[v]} · {kind(view, v)}")
        elif len(str(view.names[v])) > 10:  # such an id says more than a label, and needs the room
            name = ids[v]
        names.append(f"<b>{name}</b> (itself)" if v == centre else name)
    return names


@lru_cache(maxsize=8)
def short_ids(view: Inspection, most: int) -> list[str]:
    """Shorten the graph's node ids, and keep them distinct."""
    return theme.shortened(view.names, most)


def listed(drawn: np.ndarray) -> np.ndarray:
    """Choose the neighbours to list: all that were drawn, and others while there is room."""
    return drawn | (np.cumsum(~drawn) <= max(MOST_ROWS - drawn.sum(), 1))


def ticks(names: Sequence[str], **more: Any) -> dict[str, Any]:
    """Make an axis of named places. They are numbered, so that equal names stay apart."""
    every = 1 + len(names) // 45
    axis: Trace = {"tickvals": list(range(0, len(names), every)), "ticktext": list(names[::every])}
    axis |= {"range": [-0.5, len(names) - 0.5], "fixedrange": True, "ticklabeloverflow": "allow"}
    return axis | {"showgrid": False, "zeroline": False} | more


def rows(names: Sequence[str], **more: Any) -> dict[str, Any]:
    """Make an axis of named places, from the top down."""
    return ticks(names, range=[len(names) - 0.5, -0.5], **more)


def grid(
    z: np.ndarray, across: Sequence[str], down: Sequence[str], signed: bool = False, **more: Any
) -> Trace:
    """Draw a heat map with its numbers written in, if they fit. NaN leaves a gap.

    `across` and `down` name the columns and rows under the pointer, so do not shorten them.
    """
    top = float(np.abs(np.nan_to_num(z)).max()) or 1
    written = [["" if math.isnan(x) else f"{x:z.2f}" for x in row] for row in z.tolist()]
    hover = [
        [f"{a}<br>{b}<br><b>{x:.4f}</b>" for b, x in zip(across, row, strict=True)]
        for a, row in zip(down, z.tolist(), strict=True)
    ]
    fits, size = max(z.shape) <= 17, 13 if z.shape[1] < 7 else 11 if z.shape[1] < 12 else 9
    trace: Trace = {"type": "heatmap", "z": z, "zmin": -top if signed else 0, "zmax": top}
    trace |= {"xgap": 2 if fits else 0.5, "ygap": 2 if fits else 0.5, "showscale": not fits}
    trace |= {"colorscale": theme.SIGNED if signed else theme.AMOUNT, "colorbar": {"thickness": 10}}
    trace |= {"text": written, "texttemplate": "%{text}" if fits else "", "hovertext": hover}
    trace |= {"textfont": {"size": size, "color": theme.INK}, "hoverinfo": "text"}
    return trace | {"hoverongaps": False} | more


def note(text: str, x: float, y: float, **more: Any) -> dict[str, Any]:
    """Make an annotation without an arrow."""
    return {"text": text, "x": x, "y": y, "showarrow": False} | more


def bars(values: Any, name: str, colour: str, full_names: Sequence[str], **more: Any) -> Trace:
    """Draw horizontal bars, one for each of `rows`. `full_names` show under the pointer."""
    trace: Trace = {"type": "bar", "orientation": "h", "x": np.asarray(values, float), "name": name}
    trace |= {"y": np.arange(len(values)), "marker": {"color": colour}, "cliponaxis": False}
    return trace | _hover(name, full_names) | more


def marks(values: Any, name: str, marker: dict, full_names: Sequence[str]) -> Trace:
    """Draw a marker in each of `rows`, to compare `bars` with."""
    trace = scatter("markers", values, np.arange(len(values)), name, marker=marker)
    return trace | _hover(name, full_names)


def _hover(name: str, full_names: Sequence[str]) -> Trace:
    template = f"%{{hovertext}}<br>{name}: %{{x:.4f}}<extra></extra>"
    return {"hovertext": list(full_names), "hovertemplate": template}
