"""One picture for each task: a row for each dataset, and a mark for each model."""

from __future__ import annotations

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from benchmarks.results import plan, records
from benchmarks.results.tables import TITLES
from u2gnn_lab.figures import theme

_SYMBOLS = "circle", "diamond", "square", "triangle-up", "x"


def pictures() -> dict[str, go.Figure]:
    graphs = _dots(
        {"Accuracy, %": plan.ERRICA},
        ["u2gnn-full", "u2gnn-plus", "u2gnn-paper", "topological", "histogram"],
    )
    graphs.add_scatter(
        x=[score for score, _ in plan.BEST_PUBLISHED.values()],
        y=list(range(len(plan.ERRICA))),
        name="Best published",
        mode="markers",
        marker={"symbol": "line-ns-open", "size": 26, "color": theme.GREY, "line_width": 2},
    )
    panels = {"RMSE: lower is better": plan.RMSE, "AUC, %: higher is better": plan.MOLECULES[2:]}
    return {
        "graphs": graphs,
        "molecules": _dots(panels, ["u2gnn-full", "chemprop", "fingerprint"]),
        "nodes": _dots(
            {"Accuracy, or AUC on minesweeper, %": plan.NODES},
            ["u2gnn-full", "gcn", "graphsage", "gat", "features"],
        ),
    }


def _dots(panels: dict[str, list[str]], models: list[str]) -> go.Figure:
    figure, found = make_subplots(cols=len(panels), horizontal_spacing=0.12), records.found()
    for column, (title, sets) in enumerate(panels.items(), 1):
        for number, model in enumerate(models):
            rows = [row for row, name in enumerate(sets) if (name, model) in found]
            figure.add_scatter(
                x=[np.mean(found[sets[row], model]["folds"]) for row in rows],
                y=np.add(rows, 0.13 * (number - (len(models) - 1) / 2)),
                name=TITLES[model].strip("`"),
                showlegend=column == 1,
                mode="markers",
                marker={"symbol": _SYMBOLS[number], "size": 10, "color": theme.color(number)},
                row=1,
                col=column,
            )
        ticks = {"tickvals": list(range(len(sets))), "ticktext": sets, "zeroline": False}
        figure.update_yaxes(range=[len(sets) - 0.5, -0.5], **ticks, col=column)
        figure.update_xaxes(title=title, col=column)
    return theme.style(figure, 100 + 46 * max(map(len, panels.values())))
