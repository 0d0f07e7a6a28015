"""Attention and explanations across methods and across a dataset."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy import stats
from scipy.sparse import csgraph

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import attribution, fidelity, statistics
from u2gnn_lab.explain.attribution import METHODS
from u2gnn_lab.explain.fidelity import Faithfulness
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import adjacency, lay_out
from u2gnn_lab.explain.wording import number
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run

_COLOURS = dict(zip((method.title for method in METHODS.values()), theme.PALETTE, strict=False))
_CONTROLS = {fidelity.RANDOM: "solid", "degree": "dash", "rarest label": "dashdot"}
_FEWEST = 5  # nodes, for an interval


def importances(
    run: Run | Inspection,
    graph: Any = 0,
    *,
    node: Name | None = None,
    target: int | str = 0,
    table: pd.DataFrame | None = None,
) -> go.Figure:
    """Draw a graph under every method, each on its own scale: `explain.importances`'s `table`."""
    view = inspect(run, graph, node=node)
    table = attribution.importances(view, node=node, target=target) if table is None else table
    around = [] if view.level.pooled else [view.predicted_item()]
    full_size, traces, captions = lay_out(view.graph, around), [], []
    size = float(np.clip(80 / np.sqrt(len(full_size.nodes)), 7, 20))
    for (method, column), centre in zip(table.items(), graphs.cells(table.shape[1]), strict=True):
        title, _, signed = METHODS[str(method)]
        drawing = graphs.fitted(full_size, centre, (0.86, 0.52))
        values = column.fillna(0).to_numpy()
        dots = graphs.node_trace(view.graph, drawing, values, size=size, quantity=title)
        dots["marker"] |= {"showscale": False, "colorbar": None}
        shown = values[drawing.nodes]
        if not signed:
            dots["marker"] |= {"colorscale": theme.AMOUNT, "cmin": shown.min(), "cmax": shown.max()}
        dots["customdata"] = view.origin[drawing.nodes].tolist()
        traces += [edge for edge in graphs.edge_traces(view.graph, drawing, 1) if "line" in edge]
        traces += graphs.motif_rings(view.graph, drawing, size + 6)
        traces += [graphs.rings(drawing.places(around), size + 9, theme.INK), dots]
        captions.append(f"<b>{title}</b><br>{number(shown.min())} to {number(shown.max())}")
    return graphs.contact_sheet(traces, captions, 245)


def faithfulness(run: Run | Faithfulness) -> go.Figure:
    """Plot how far the prediction moves as each signal's top nodes are removed, or kept alone."""
    result = run if isinstance(run, Faithfulness) else fidelity.faithfulness(run)
    traces = []
    for (signal, test), curve in result.curves().groupby(["signal", "test"], sort=False):
        colour = _COLOURS.get(signal.removesuffix(", untrained"), theme.GREY)
        dash = "solid" if signal in _COLOURS else _CONTROLS.get(signal, "dot")
        line = {"color": colour, "dash": dash, "width": 1.5 if dash != "solid" else 2.5}
        if test == "removed":
            trace = graphs.scatter("lines", [0, *curve["share"]], [0, *curve["change"]], signal)
        else:
            trace = graphs.scatter("lines", [*curve["share"], 1], [*curve["change"], 0], signal)
            trace |= {"showlegend": False, "xaxis": "x2"}
        hover = f"{signal}<br>%{{x:.0%}} {test}: %{{y:.3g}}<extra></extra>"
        traces.append(trace | {"line": line, "legendgroup": signal, "hovertemplate": hover})
    share = {"tickformat": ".0%", "anchor": "y"}
    left = share | {"domain": [0, 0.48], "title": "top nodes removed<br>(higher is better)"}
    right = share | {"domain": [0.52, 1], "title": "top nodes kept alone<br>(lower is better)"}
    change = {"title": result.quantity.removeprefix("the ")}
    return theme.build(traces, 440, xaxis=left, xaxis2=right, yaxis=change)


def substructures(run: Run, table: pd.DataFrame | None = None) -> go.Figure:
    """Draw the rows of `explain.substructures`. Each dot's `customdata` is its row."""
    table = attribution.substructures(run) if table is None else table
    traces, captions = [], []
    for row, centre in zip(table.itertuples(), graphs.cells(len(table)), strict=True):
        graph = run.data.subset([row.graph])
        hops = csgraph.dijkstra(adjacency(graph), indices=row.node, unweighted=True)
        rim = np.flatnonzero(hops == row.radius)  # edges among these lie further off
        nodes = np.flatnonzero(hops <= row.radius)
        ball = graph.without_edges(np.stack(np.meshgrid(rim, rim), -1)).piece(nodes)
        drawing = graphs.fitted(lay_out(ball), centre, (0.6, 0.2 + 0.08 * row.radius))
        dots = graphs.node_trace(ball, drawing, size=20 if len(nodes) < 9 else 16)
        if graph.node_labels is None:
            dots["text"] = [str(degree) for degree in graph.degrees[nodes]]
        dots |= {"customdata": [row.Index] * len(nodes), "hovertext": theme.text(row.neighborhood)}
        colour = theme.RED if row.effect > 0 else theme.BLUE
        traces += [edge for edge in graphs.edge_traces(ball, drawing) if "line" in edge]
        traces += [graphs.rings(drawing.xy[nodes == row.node], 27, colour), dots]
        captions.append(
            f'<span style="color:{colour}"><b>{number(row.effect, "+")}</b></span> in '
            f"{row.graphs:,} graphs<br>{row.agree} of {row.folds} folds agree"
        )
    return graphs.contact_sheet(traces, captions, 175)


def motif_recovery(run: Run | Faithfulness) -> go.Figure:
    """Plot how well each method, and each rule that needs no model, finds the planted nodes."""
    table = run.recovery if isinstance(run, Faithfulness) else fidelity.motif_recovery(run)
    if table is None:
        raise LabError("No nodes were marked as a motif. Give faithfulness a motif=.")
    signals = list(table["signal"])
    colours = [theme.GREEN if signal in _COLOURS else theme.GREY for signal in signals]
    error = {"array": table["error"].fillna(0), "color": theme.GREY}
    notes = [
        graphs.note(f"<b>{auc:.2f}</b>", 1, row, xref="paper", xanchor="left")
        for row, auc in enumerate(table["auc"])
    ]
    notes.append(graphs.note("chance", 0.5, 1, yref="paper", yanchor="bottom"))
    title = f"ROC AUC over {table['graphs'][0]:,} graphs with a motif, ± standard error"
    bars = graphs.bars(table["auc"], "ROC AUC", "", signals, error_x=error, width=0.6)
    bars["marker"]["color"] = colours
    axes: graphs.Trace = {
        "xaxis": {"range": [0, 1.01], "title": title},
        "yaxis": graphs.rows(signals),
    }
    figure = theme.build([bars], 110 + 28 * len(table), annotations=notes, margin={"r": 50}, **axes)
    return figure.add_vline(0.5, line={"color": theme.GREY, "dash": "dash", "width": 1.5})


def attention_entropy(
    run: Run, *, hop: int = 1, step: int = 1, head: int = 1, fold: int | None = None
) -> go.Figure:
    """Plot how evenly nodes spread their attention, after training and before it."""
    table = statistics.entropy(run, hop, step, head, fold)
    edges = np.linspace(min(table[["trained", "untrained"]].min().min(), 0.9), 1, 21)
    traces = []
    for name, colour in ("trained", theme.RED), ("untrained", theme.GREY):
        shares = np.histogram(table[name], edges)[0] / len(table)
        bars = {"type": "bar", "x": (edges[1:] + edges[:-1]) / 2, "y": shares}
        bars |= {"name": f"{name}: mean {table[name].mean():.3f}", "marker": {"color": colour}}
        traces.append(bars | {"hovertemplate": "%{y:.1%} of nodes near %{x:.3f}<extra></extra>"})
    across = {"title": "entropy: 0 is one token alone, 1 is a plain average"}
    up = {"title": "share of nodes", "tickformat": ".0%"}
    return theme.build(traces, 380, bargap=0.1, xaxis=across, yaxis=up)


def label_attention(
    run: Run,
    *,
    hop: int = 1,
    step: int = 1,
    head: int = 1,
    fold: int | None = None,
    relative: bool = False,
) -> go.Figure:
    """Plot the mean attention between node labels. `relative` subtracts uniform attention.

    A pair of labels that never meets is left blank.
    """
    table = statistics.label_attention(run, hop, step, head, fold)
    values = table["weight"] - table["uniform"] if relative else table["weight"]
    values = values.where(table["uniform"] > 0)
    labels = int(np.sqrt(len(table)))  # there is one more column than there are rows
    across, whole = (cut(table["target"][: labels + 1]) for cut in (theme.shortened, theme.texts))
    z = values.to_numpy().reshape(labels, -1)
    trace = graphs.grid(z, [f"to {name}" for name in whole], whole[1:], relative)
    receives = graphs.ticks(across, side="top", title="receives")
    return theme.build([trace], 380, xaxis=receives, yaxis=graphs.rows(across[1:], title="gives"))


def same_class_attention(run: Run, *, fold: int | None = None) -> go.Figure:
    """Plot how much more attention a node gives its own class than uniform weights would."""
    table = statistics.same_class_attention(run, fold)
    table = table[table["nodes"] >= _FEWEST]
    if table.empty:
        raise LabError(f"Fewer than {_FEWEST} nodes have both kinds of neighbour: too few to tell.")
    names = [f"hop {x.hop}, head {x.head} ({x.nodes:,} nodes)" for x in table.itertuples()]
    error = {"array": stats.t.ppf(0.975, table["nodes"] - 1) * table["error"], "color": theme.GREY}
    gain = table["trained"] - table["uniform"]
    at_start = table["untrained"] - table["uniform"]
    traces = [
        graphs.bars(gain, "trained", theme.RED, names, error_x=error),
        graphs.marks(at_start, "untrained", theme.UNTRAINED, names),
    ]
    assert run.data.colouring
    title = (
        f"weight on the same {run.data.colouring.kind},<br>above the uniform "
        f"{table['uniform'].mean():.0%}, with a 95% interval"
    )
    across = {"title": title, "tickformat": "+.1~%", "zerolinecolor": theme.GREY, "showgrid": True}
    return theme.build(
        traces, 135 + 24 * max(len(table), 3), bargap=0.35, xaxis=across, yaxis=graphs.rows(names)
    )
