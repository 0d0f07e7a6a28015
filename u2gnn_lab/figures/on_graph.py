"""Attention and contributions, drawn on the graph. A dot's `customdata` is its node's position."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import Name, PairDataset
from u2gnn_lab.data.pairs import numbered_pairs
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import Drawing, adjacency, lay_out
from u2gnn_lab.explain.outcomes import Which, ranked_outputs
from u2gnn_lab.explain.wording import number, output_phrases
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run

_MOST_TAGS = 6
_MOST_NEIGHBORS, _MOST_PATHS = 20, 4  # that are drawn around a node, and to each suggestion
_CANVAS = np.array([370, 250])  # the pixels that a graph gets on a narrow page


def attention_graph(
    run: Run | Inspection,
    graph: Name = 0,
    node: Name = 0,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    fold: Which = None,
) -> go.Figure:
    """Draw one node's weights on the graph: thick lines to its neighbours, a ring on itself."""
    view = inspect(run, graph, fold, node=node)
    weights = view.matrix(node, hop, step, head, merged=False).iloc[0].groupby(level=0).sum()
    v = view.position(node)
    drawing, removed = _drawing(view, [v, *weights.index])
    place = pd.Series(range(len(drawing.nodes)), drawing.nodes)
    centre, size = drawing.xy[place[v]], graphs.dot_size(drawing)

    def spokes(nodes: list[int]) -> np.ndarray:
        ends = drawing.xy[place[nodes].to_numpy()]
        return np.stack([np.broadcast_to(centre, ends.shape), ends], axis=1)

    traces = [*removed, *graphs.edge_traces(view.graph, drawing)]
    for u, weight in weights.drop(v).items():
        line = {"color": theme.RED, "width": 1.5 + 0.6 * size * weight}
        traces.append(graphs.segments(spokes([u]), line))
    key = {"color": theme.RED, "width": 6}
    traces.append(
        graphs.segments(spokes([v]), key, f"attention{graphs.whose(view)}: thicker is more")
    )
    missed = [u for u in view.neighbors(v) if u in place.index and u not in weights.index]
    if missed:
        dots = {"color": theme.RED, "width": 2 if len(missed) < 10 else 0.7, "dash": "dot"}
        traces.append(graphs.segments(spokes(missed), dots, "not drawn"))
    thickness = 1.5 + 0.3 * size * weights[v]
    traces.append(graphs.rings(centre[None], size + 5 + thickness, theme.RED, width=thickness))
    nodes = graphs.node_trace(view.graph, drawing)
    for u, weight in weights.items():
        nodes["hovertext"][place[u]] += f"<br>weight <b>{weight:.3f}</b>"
    traces += [*graphs.motif_rings(view.graph, drawing), *graphs.keys(view.graph, drawing), nodes]

    largest = weights.sort_values(ascending=False, kind="stable").index[:_MOST_TAGS]
    ids = graphs.short_ids(view, 12)
    tags = {
        place[u]: ("itself" if u == v else ids[u], weights[u]) for u in dict.fromkeys([v, *largest])
    }
    return _finish(view, traces, drawing, _tags(drawing, tags))


def without_node(view: Inspection, removed: int) -> go.Figure:
    """Draw an edited graph, with a cross where the node at the old position `removed` was."""
    before = lay_out(view.unedited, [removed])
    drawing, ghosts = _what_remains(view, before)
    cross = graphs.rings(before.xy[before.nodes == removed], 14, theme.GREY)
    cross["marker"]["symbol"] = "x-thin"
    edges, nodes = graphs.edge_traces(view.graph, drawing), graphs.node_trace(view.graph, drawing)
    return _finish(view, [*ghosts, *edges, cross, nodes], drawing, [])


def contributions(
    run: Run | Inspection,
    graph: Name = 0,
    target: Name | None = None,
    *,
    versus: Name | None = None,
    node: Name | None = None,
    fold: Which = "held-out",
) -> go.Figure:
    """Colour the nodes by their share of the predicted class's lead over the runner-up.

    Given a `target` class, it is that one's score, less that of any `versus`. A regression's
    `target` is a column's name. `node` is ringed, and centres a large graph.
    """
    view = inspect(run, graph, fold)
    shares, _, name = shares_of(view, target, versus)
    around = [] if node is None else [view.position(node)]
    drawing, removed = _drawing(view, around)
    traces = [
        *removed,
        *graphs.edge_traces(view.graph, drawing),
        *graphs.motif_rings(view.graph, drawing),
        graphs.rings(drawing.places(around), graphs.dot_size(drawing) + 14, theme.GREY),
        graphs.node_trace(view.graph, drawing, shares, quantity=f"adds to the {theme.text(name)}"),
    ]
    return _finish(view, traces, drawing, [])


def contribution_sum(
    run: Run | Inspection,
    graph: Name = 0,
    target: Name | None = None,
    *,
    versus: Name | None = None,
    fold: Which = "held-out",
) -> go.Figure:
    """Add up the bias and the nodes' contributions, label by label, to that lead or score."""
    view = inspect(run, graph, fold)
    shares, bias, name = shares_of(view, target, versus)
    kinds = np.array([graphs.kind(view, v) for v in range(len(shares))])
    by_label = pd.Series(shares).groupby(kinds).agg(["sum", "size"])
    by_label = by_label.sort_values("sum", key=abs, ascending=False)
    total = f"<b>{theme.text(name).replace(' over ', '<br>over ')}</b>"
    parts = [("bias", bias)]
    by_label.index = theme.shortened(by_label.index)
    parts += [(f"{n} × {label}", x) for label, x, n in by_label[:7].itertuples()]
    rest = by_label[7:]
    if len(rest):
        parts.append((f"{rest['size'].sum()} other nodes", rest["sum"].sum()))
    names, values = [part for part, _ in parts], [value for _, value in parts]
    trace: graphs.Trace = {"type": "waterfall", "orientation": "h", "hoverinfo": "skip"}
    trace |= {"x": [*values, 0], "y": list(range(len(parts) + 1)), "cliponaxis": False}
    trace |= {"measure": ["relative"] * len(parts) + ["total"], "constraintext": "none"}
    trace |= {"text": [number(x, "+") for x in [*values, sum(values)]], "textangle": 0}
    trace |= {"textposition": "auto", "connector": {"line": {"color": theme.GREY, "width": 1}}}
    colours = {"increasing": theme.RED, "decreasing": theme.BLUE, "totals": theme.GREY}
    trace |= {bars: {"marker": {"color": colour}} for bars, colour in colours.items()}
    ends = np.cumsum([0, *values])
    pad = 0.15 * np.ptp(ends) or 1
    across = {"range": [ends.min() - pad, ends.max() + pad], "showgrid": True, "fixedrange": True}
    down, height = graphs.rows([*names, total]), 90 + 34 * (len(parts) + 1)
    return theme.build([trace], height, xaxis=across, yaxis=down, margin={"t": 10})


def shares_of(
    view: Inspection, target: Name | None, versus: Name | None
) -> tuple[np.ndarray, float, str]:
    """Return each node's share of one output less another, the bias, and that quantity's name."""
    targets, outputs = view.model.target, [str(name) for name in view.logits.index]
    chosen = ranked_outputs(view)[:2] if target is None else [str(target)]
    if versus is not None:
        chosen = [chosen[0], str(versus)]
    signs = np.zeros(len(outputs))
    columns = map(targets.column, range(targets.columns))
    phrases = [text for column in columns for text in output_phrases(column.data)]
    for name, sign in zip(chosen, (1, -1), strict=False):
        if name not in outputs:
            raise LabError(f"{name!r} is not an output of this run. It has: {', '.join(outputs)}.")
        signs[outputs.index(name)] += sign
    words = map(html.unescape, theme.shortened([phrases[outputs.index(x)] for x in chosen], 24))
    start = "lead of " if len(chosen) > 1 else "score of " if targets.data.classes else ""
    name = start + " over ".join(words)
    return view.contributions().to_numpy() @ signs, float(view.bias @ signs), name


def _drawing(view: Inspection, around: list[int]) -> tuple[Drawing, list[graphs.Trace]]:
    return _what_remains(view, lay_out(view.unedited, view.origin[around].tolist()))


def _what_remains(view: Inspection, before: Drawing) -> tuple[Drawing, list[graphs.Trace]]:
    """Place the nodes where they stood before any edit, and draw the edges that were removed."""
    if view.unedited is view.graph:
        return before, []
    nodes = np.flatnonzero(np.isin(view.origin, before.nodes))
    kept = np.isin(before.nodes, view.origin)
    links = np.zeros((len(kept), len(kept)), bool)
    links[np.ix_(kept, kept)] = adjacency(view.graph)[nodes][:, nodes].toarray()
    stays = links[before.edges[:, 0], before.edges[:, 1]]
    edges = (np.cumsum(kept) - 1)[before.edges[stays]]
    line = {"color": theme.GREY, "width": 1, "dash": "dash"}
    ghosts = graphs.segments(before.xy[before.edges[~stays]], line, "removed")
    drawing = Drawing(nodes, before.xy[kept], edges, len(view.names), before.bounds)
    return drawing, [] if stays.all() else [ghosts]


def _finish(
    view: Inspection, traces: list[graphs.Trace], drawing: Drawing, notes: list[dict]
) -> go.Figure:
    traces[-1]["customdata"] = view.origin[drawing.nodes].tolist()  # as before any edit
    return graphs.canvas(traces, drawing, 440, notes=notes)


def _tags(drawing: Drawing, tags: dict[int, tuple[str, float]]) -> list[dict]:
    """Put a name and a weight beside some dots, inside the canvas and where they hide least."""
    extent = np.ptp(drawing.bounds, axis=0)
    scale = ((extent + 0.14 * extent.max()) / _CANVAS).max().clip(1e-9)
    pixels = (drawing.xy - drawing.bounds.mean(0)) / scale
    taken = np.vstack([pixels, pixels[drawing.edges].mean(1)])
    angles, radius = np.linspace(0, 2 * np.pi, 16, endpoint=False), graphs.dot_size(drawing) / 2
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    look: dict[str, Any] = {"bgcolor": "#FFFFFF", "bordercolor": theme.RED, "borderpad": 2}
    notes = []
    for dot, (name, weight) in tags.items():
        half = np.array([19 + 3.2 * len(html.unescape(name)), 10])  # the tag's, in pixels
        # Each place just clears the dot, whichever side of the tag is nearest.
        around = directions / (np.abs(directions) / (half + radius + 5)).max(1, keepdims=True)
        gaps = np.abs(pixels[dot] + around[:, None] - np.delete(taken, dot, axis=0))
        hidden = (1 / (0.1 + (gaps / (radius + half)).max(-1)) ** 4).sum(1)
        outside = (np.abs(pixels[dot] + around) + half - _CANVAS / 2).clip(0).sum(1)
        shift = around[(hidden + 1e5 * outside).argmin()]
        across = np.outer([-1, -0.5, 0, 0.5, 1], [half[0] - 8, 0])
        taken = np.vstack([taken, pixels[dot] + shift + across])
        text = f"{name}: <b>{weight:.2f}</b>"
        note = graphs.note(text, *drawing.xy[dot], xshift=shift[0], yshift=shift[1], **look)
        notes.append(note | {"font": {"color": theme.INK, "size": 12}})
    return notes


def suggested_links(
    run: Run, node: Name, count: int = 5, *, chosen: int = 0, table: pd.DataFrame | None = None
) -> go.Figure:
    """Draw `run.suggest` as dashed lines, and ring the nodes that lead to its row `chosen`.

    Those are shared neighbours or, in a two-sided graph, nodes on some paths of three edges.
    """
    table, data = run.suggest(node, count) if table is None else table, run.data
    assert isinstance(data, PairDataset)
    if chosen not in range(len(table)):
        raise LabError(f"chosen must be a row from 0 to {len(table) - 1}; got {chosen!r}.")
    (start, *_), targets = numbered_pairs(data, table[["source", "target"]]).T
    links = adjacency(data)
    near = links[[start]].indices
    between = []  # for each suggestion, the nodes on the way to it
    for target in targets:
        far = links[[target]].indices
        if data.sides is None:
            between.append(np.intersect1d(near, far)[:_MOST_NEIGHBORS])
        else:
            first, second = (ends[:_MOST_PATHS] for ends in links[near][:, far].nonzero())
            between.append(np.union1d(near[first], far[second]))
    others = near[: _MOST_NEIGHBORS if data.sides is None else _MOST_PATHS]
    nodes = np.unique(np.concatenate([[start], targets, others, *between]))
    piece, (centre, *ends) = data.piece(nodes), np.searchsorted(nodes, [start, *targets])
    traces = []
    if piece.sides is not None:
        piece = replace(piece, node_labels=piece.sides, label_names=(*data.side_names, "?"))
        traces = graphs.legend(piece, {0, 1})
    drawing = lay_out(piece, [centre, *ends], joined=[(centre, end) for end in ends])
    xy, size = dict(zip(nodes[drawing.nodes], drawing.xy, strict=True)), graphs.dot_size(drawing)
    lines = np.array([(xy[start], xy[target]) for target in targets])
    ringed = np.array([xy[v] for v in between[chosen] if v in xy]).reshape(-1, 2)
    evidence = "shared neighbour" if data.sides is None else "on a path of three"
    dots = graphs.node_trace(piece, drawing)
    names = [piece.node_names(0)[v] for v in drawing.nodes]
    dots |= {"customdata": nodes[drawing.nodes].tolist(), "hovertext": theme.texts(names)}
    named = np.isin(drawing.nodes, [centre, *ends]) | (len(names) <= _MOST_NEIGHBORS)
    dots |= {"mode": "markers+text", "text": np.where(named, theme.shortened(names, 12), "")}
    dashed = {"color": theme.RED, "dash": "dash"}
    traces += [
        *graphs.edge_traces(piece, drawing),
        graphs.segments(lines, dashed | {"width": 1.5}, "suggested"),
        graphs.segments(lines[[chosen]], dashed | {"width": 4}),
        *([graphs.arrowheads(lines, theme.RED, 15)] if data.ordered else []),
        graphs.rings(xy[start][None], size + 10, theme.RED, width=3),
        graphs.rings(ringed, size + 8, theme.GREEN, evidence),
    ]
    return graphs.canvas([*traces, dots], drawing, 440)
