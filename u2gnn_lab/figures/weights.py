"""One node's attention as numbers: beside its references, over the steps, and as a matrix."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import WHOLE_GRAPH
from u2gnn_lab.explain.outcomes import Which
from u2gnn_lab.explain.wording import number, output_phrases, unit
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run

_NOT_DRAWN = "<i>not drawn</i>"


def attention_weights(
    run: Run | Inspection,
    graph: Name = 0,
    node: Name = 0,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    fold: Which = None,
) -> go.Figure:
    """Plot a node's weights, beside uniform attention, the untrained model, and other samples."""
    view = inspect(run, graph, fold, node=node)
    everyone = view.weights(node, hop, step, head)
    table = everyone[graphs.listed(everyone["draws"].to_numpy() > 0)]
    y, top = np.arange(len(table)), table[["weight", "uniform", "untrained", "high"]].max().max()
    full_names = graphs.node_names(view, table.index, table.index[0], whole=True)
    pickable = {"customdata": table.index.tolist(), **graphs.STEADY}
    ends = np.stack([np.column_stack([table[end], y + 0.33]) for end in ("low", "high")], axis=1)
    tick = {"symbol": "line-ns", "size": 22, "line": {"color": theme.BLUE, "width": 3}}
    traces = [
        graphs.bars(table["weight"], "trained", theme.RED, full_names, width=0.44) | pickable,
        graphs.marks(table["uniform"], "uniform", tick, full_names) | pickable,
        graphs.marks(table["untrained"], "untrained", theme.UNTRAINED, full_names) | pickable,
        graphs.segments(ends, {"color": theme.GREY, "width": 2}, "other samples")
        | {"mode": "lines+markers", "marker": {"size": 5, "color": theme.GREY}},
    ]
    values = [
        f"<b>{weight:.3f}</b>  drawn {draws}×" if draws else _NOT_DRAWN
        for weight, draws in zip(table["weight"], table["draws"], strict=True)
    ]
    values[0] = f"<b>{table['weight'].iloc[0]:.3f}</b>"  # the node itself is not a draw
    notes = [
        graphs.note(text, 1, row, xref="paper", xanchor="left") for row, text in enumerate(values)
    ]
    title = f"weight{graphs.whose(view)}"
    if len(table) < len(everyone):
        title += f" ({len(everyone) - len(table):,} more neighbours were not drawn)"
    layout: dict[str, Any] = {"annotations": notes, "margin": {"r": 120, "t": 24}}
    layout["legend"] = theme.BELOW | {"xref": "container", "x": 0.01}
    layout["xaxis"] = {"title": title, "range": [0, 1.06 * top], "fixedrange": True}
    layout["yaxis"] = graphs.rows(graphs.node_names(view, table.index, table.index[0]))
    return theme.build(traces, 120 + 36 * max(len(table), 3), **layout)


def attention_steps(
    run: Run | Inspection, graph: Name = 0, node: Name = 0, *, fold: Which = None
) -> go.Figure:
    """Plot a node's weights at every hop, step and head."""
    view = inspect(run, graph, fold, node=node)
    table = view.steps(node)
    table = table.loc[:, graphs.listed(table.notna().any().to_numpy())]
    varied = [name for name in table.index.names if len(table.index.unique(name)) > 1] or ["step"]
    stages = table.index.to_frame()[varied].to_dict("records")
    down = [", ".join(f"{name} {number}" for name, number in row.items()) for row in stages]
    across, slanted = graphs.node_names(view, table.columns, table.columns[0]), len(table.T) > 6
    if any(len(str(view.names[u])) > 6 for u in table.columns):  # there is room only for the ids
        across, slanted = [graphs.short_ids(view, 12)[u] for u in table.columns], True
    whole = graphs.node_names(view, table.columns, table.columns[0], whole=True)
    gaps = np.argwhere(table.isna().to_numpy()).tolist() if max(table.shape) <= 17 else []
    word = _NOT_DRAWN if len(across) <= 6 else "–"
    height = min(26 * len(down), 650) + (90 if slanted else 44)
    columns = graphs.ticks(across, side="top", tickangle=-40 if slanted else 0)
    trace, rows = graphs.grid(table.to_numpy(), whole, down), graphs.rows(down)
    notes = [graphs.note(word, x, y) for y, x in gaps]
    if view.attending:
        columns["title"], height = f"weight{graphs.whose(view)}", height + 24
    return theme.build([trace], height, xaxis=columns, yaxis=rows, annotations=notes)


def attention_matrix(
    run: Run | Inspection,
    graph: Name = 0,
    node: Name | None = 0,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    fold: Which = None,
    merged: bool = True,
) -> go.Figure:
    """Plot the weights within a node's sequence or, with `node=None`, those of every node."""
    view = inspect(run, graph, fold, node=node)
    if node is not None:
        table = view.matrix(node, hop, step, head, merged)
    elif len(view.names) <= WHOLE_GRAPH:
        table = view.graph_matrix(hop, step, head)
    else:
        raise LabError(f"A whole graph's matrix is drawn up to {WHOLE_GRAPH} nodes. Choose a node.")
    centre = None if node is None else table.index[0]
    names = graphs.node_names(view, table.index, centre)
    whole = graphs.node_names(view, table.index, centre, whole=True)
    trace = graphs.grid(table.to_numpy(), [f"to {name}" for name in whole], whole)
    if node is None:
        trace |= {"texttemplate": "", "showscale": True}
    font, angle = {"size": 12 if len(names) < 18 else 10}, -90 if len(names) > 9 else None
    title = f"receives{graphs.whose(view, ', in {}')}"
    columns = graphs.ticks(names, side="top", title=title, tickfont=font, tickangle=angle)
    rows = graphs.rows(names, title="gives", tickfont=font)
    height = int(np.clip(130 + 48 * len(names), 260, 480))
    return theme.build([trace], height, xaxis=columns, yaxis=rows)


def what_if(
    before: Inspection,
    after: Inspection,
    node: Name = 0,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    target: int | str = 0,
) -> go.Figure:
    """Plot a node's weights and the prediction, before and after `before.edit(...)`."""
    if after.unedited is not before.unedited:
        raise LabError("what_if compares a view with an edit of it: after = before.edit(...).")
    v = before.position(node)
    old, new = before.weights(v, hop, step, head)["weight"], pd.Series(dtype=float)
    was = np.searchsorted(before.origin, after.origin)  # each remaining node's place in `before`
    place = min(int(np.searchsorted(was, v)), len(was) - 1)
    before, after = before.at(v), after.at(place)
    if v in was:
        new = after.weights(place, hop, step, head)["weight"]
        new.index = was[new.index]
    old = old[graphs.listed((old.notna() | new.reindex(old.index).notna()).to_numpy())]
    notes = [
        graphs.note(_NOT_DRAWN if u in side.index else "<i>removed</i>", 0, row + shift)
        | {"xanchor": "left", "font": {"size": 11}}
        for side, shift in ((old, -0.2), (new, 0.2))
        for row, u in enumerate(old.index)
        if np.isnan(side.get(u, np.nan))
    ]
    names, whole = (graphs.node_names(before, old.index, v, uncut) for uncut in (False, True))
    traces = _before_and_after(np.array([old, new.reindex(old.index)]), whole)
    across = {"range": [0, 1.22], "showticklabels": False, "showgrid": False, "fixedrange": True}
    title = {"title": graphs.whose(before, "weights in {}"), "side": "top"}
    axes: dict[str, Any] = {"xaxis": across | title, "yaxis": graphs.rows(names)}
    rows = float(len(names))
    known = before.model.plan.task.known
    if known is not None and before.level.mapped is before.level:
        sides = np.array([known.part(x.prediction.to_numpy(), target) for x in (before, after)])
        likely = np.sort(np.argsort(-sides.sum(0))[:5])
        if not before.level.pooled and v not in was:  # the predicted node was removed
            sides[1] = np.nan
        data = known.column(target).data
        phrases = [f"predicted value{unit(data, ' ({})')}"]
        if data.classes:
            phrases = [output_phrases(data, "P({})")[n] for n in likely]
        apart = {"xaxis": "x2", "yaxis": "y2", "showlegend": False}
        traces += _before_and_after(sides[:, likely], theme.texts(phrases), **apart)
        if not data.classes:  # a number has a scale of its own, and a sign
            ends = np.array([np.nanmin(sides, initial=0), np.nanmax(sides, initial=0)])
            across = {"range": ends + 0.3 * np.ptp(ends) * np.sign(ends), "fixedrange": True}
        rows += 0.5 + len(likely)
        bold = [f"<b>{name}</b>" for name in theme.shortened(phrases, 25)]
        axes["xaxis2"] = across | {"anchor": "y2", "zerolinecolor": theme.GREY}
        axes["yaxis2"] = graphs.rows(bold, anchor="x2", domain=[0, len(likely) / rows])
        axes["yaxis"]["domain"] = [1 - len(names) / rows, 1]
    height = int(90 + 40 * rows)
    return theme.build(traces, height, annotations=notes, bargap=0.2, legend=theme.BELOW, **axes)


def _before_and_after(sides: np.ndarray, whole: list[str], **more: Any) -> list[graphs.Trace]:
    looks = ("before", theme.GREY), ("after", theme.RED)
    return [
        graphs.bars(side, name, colour, whole, textposition="outside", legendgroup=name, **more)
        | {"text": [number(x) if np.isfinite(x) else "" for x in side]}
        | {"hovertemplate": f"%{{hovertext}}<br>{name}: %{{text}}<extra></extra>"}
        for side, (name, colour) in zip(sides, looks, strict=True)
    ]


# Where each of the arithmetic's five parts stands: its band from the top, and its span across.
_IN_ONE_BAND = [(0, 0, 0.255), (0, 0.27, 0.525), (0, 0.54, 0.625), (0, 0.645, 0.73), (0, 0.745, 1)]
_IN_THREE = [(0, 0, 0.81), (1, 0, 0.81), (1, 0.825, 0.905), (1, 0.92, 1), (2, 0, 0.81)]
_SIDE_BY_SIDE, _STACKED = 7, 20  # the widest vectors whose numbers fit, in one band and in three
_HEADING = 48  # pixels above each band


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
    """Work through equations 5 and 6: query × keys, the scores, the softmax, the mixed values.

    There is a row for each token of the sequence. Those of `neighbor` are outlined. Where the
    model reads edges, each row says what its edge adds to its score.
    """
    view = inspect(run, graph, fold, node=node)
    numbers = view.arithmetic(node, hop, step, head)
    tokens, width = numbers.keys.shape
    ends = ["<b>query q</b>"], ["<b>weighted sum</b>"]
    down, whole = (
        [*ends[0], *graphs.node_names(view, numbers.nodes, numbers.nodes[0], uncut), *ends[1]]
        for uncut in (False, True)
    )
    if numbers.edges is not None and numbers.edge_shares is not None:
        pairs = zip(numbers.edges, numbers.edge_shares, strict=True)
        for row, (edge, share) in enumerate(pairs, 1):
            if edge:
                down[row] += f"<br><sup>{theme.short(edge, 24)}: {share:+.2f} of the score</sup>"
                whole[row] += f"<br>its edge ({theme.text(edge)}) adds {share:+.4f} to the score"
    gap, none = np.full(width, np.nan), [np.nan]
    parts = {
        f"<b>1. Query and keys</b>{graphs.whose(view)}<br>q = Q·h, and each k = K·h": (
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
    stacked = _SIDE_BY_SIDE < width <= _STACKED
    # Each band's first row, and the row after its last.
    bands = [(0, tokens + 1), (1, tokens + 1), (1, tokens + 2)] if stacked else [(0, tokens + 2)]
    layout, height = _bands(bands, down, 34 if tokens < 8 or numbers.edges else 24)
    traces, notes, hidden = [], [], {"visible": False, "fixedrange": True}
    places = _IN_THREE if stacked else _IN_ONE_BAND
    for position, ((title, z), (band, *span)) in enumerate(zip(parts.items(), places, strict=True)):
        x, y, single = f"x{position + 2}", f"y{band + 2}", {2: "score", 3: "weight"}.get(position)
        across = [single] if single else [f"column {column + 1}" for column in range(width)]
        trace = graphs.grid(z, across, whole, single != "weight", xaxis=x, yaxis=y, showscale=False)
        if single:
            trace["text"] = [["" if np.isnan(value) else f"{value:.3f}"] for value in z[:, 0]]
        trace["texttemplate"] = "%{text}" if single or width <= _STACKED else ""
        trace["textfont"]["size"] = 12 if stacked or single else 11
        traces.append(trace)
        layout[f"xaxis{position + 2}"] = hidden | {"domain": span, "anchor": y}
        above = {"xref": "paper", "yref": f"{y} domain", "xanchor": "left", "yanchor": "bottom"}
        notes.append(graphs.note(title, span[0], 1, yshift=3, align="left", **above))
    chosen = np.flatnonzero(numbers.nodes == (-1 if neighbor is None else view.position(neighbor)))
    outlines = [
        {"type": "rect", "line": {"color": theme.GREEN}, "xref": "paper", "yref": f"y{band + 2}"}
        | {"x0": 0, "x1": max(end for at, _, end in places if at == band)}
        | {"y0": row + 0.5, "y1": row + 1.5}
        for band in range(len(bands))
        for row in chosen
    ]
    return theme.build(
        traces, height, margin={"t": _HEADING}, annotations=notes, shapes=outlines, **layout
    )


def _bands(
    bands: list[tuple[int, int]], names: list[str], pixels: int
) -> tuple[dict[str, Any], int]:
    """Make an axis for each band of rows, from y2 on, and work out the figure's height."""
    total = sum(pixels * (end - start) + _HEADING for start, end in bands) - _HEADING
    axes, top = {}, total
    for position, (start, end) in enumerate(bands):
        bottom = top - pixels * (end - start)
        shown = {"range": [end - 0.5, start - 0.5], "domain": [bottom / total, top / total]}
        axes[f"yaxis{position + 2}"] = graphs.ticks(names, anchor="free", **shown)
        top = bottom - _HEADING
    return axes, total + _HEADING + 10
