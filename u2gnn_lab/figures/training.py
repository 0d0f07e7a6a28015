"""How a run learned and how it scored: its curves, and its scores beside the baselines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.errors import LabError
from u2gnn_lab.figures import theme
from u2gnn_lab.tasks.targets import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.evaluation.scores import Score
    from u2gnn_lab.runs.run import Run

CURVES = {
    "validation_score": "Validation score",
    "validation_loss": "Validation loss",
    "train_loss": "Training loss",
}
_COLOURS = {"model": theme.BLUE, "blend": theme.GREEN, "optimistic": theme.ORANGE}


def curves(run: Run, *, height: int = 320) -> go.Figure:
    """Plot the loss and validation score so far: the mean over folds, ± one deviation.

    Test scores are left out, so that nothing is chosen by looking at them.
    """
    history, supervised = run.history(), run.config.mode == "supervised"
    traces = _band(history, "train_loss", "training", theme.BLUE)
    layout: dict[str, Any] = {"xaxis": _epochs(run.config.epochs), "yaxis_title": "loss"}
    if supervised:
        traces += _band(history, "validation_loss", "validation", theme.ORANGE)
        right = _band(history, "validation_score", "validation", theme.ORANGE)
        traces += [trace | {"xaxis": "x2", "yaxis": "y2", "showlegend": False} for trace in right]
        layout["xaxis2"] = layout["xaxis"] | {"domain": [0.55, 1], "anchor": "y2"}
        layout["yaxis2"] = {"title": f"validation {metric_title(run)}", "anchor": "x2"}
        layout["xaxis"]["domain"] = [0, 0.46]
    if supervised and run.state == "finished" and run.config.burn_in < 1:
        epoch = run.chosen_epochs["final"]
        mark = {"type": "line", "x0": epoch, "x1": epoch, "yref": "paper", "y0": 0, "y1": 1}
        mark["line"] = {"color": theme.GREY, "dash": "dot", "width": 1.5}
        mark["name"] = f"first model's epoch: {epoch}"
        layout["shapes"] = [mark | {"xref": "x", "showlegend": True}, mark | {"xref": "x2"}]
    return theme.style(go.Figure(traces), height, showlegend=True, hovermode="x", **layout)


def compare_curves(
    runs: Sequence[Run], curve: str = "validation_score", *, height: int = 340
) -> go.Figure:
    """Plot validation_score, validation_loss or train_loss for each run that has it."""
    if curve not in CURVES:
        raise LabError(f"curve must be one of {', '.join(CURVES)}; got {curve!r}.")
    traces = []
    for number, run in enumerate(runs):
        name = f"{number + 1}. {theme.short(run.name, 48)}"
        traces += _band(run.history(), curve, name, theme.color(number), 0.1)
    axis = _epochs(max((run.config.epochs for run in runs), default=1))
    title, metrics = CURVES[curve], {metric_title(run) for run in runs if run.splits.folds}
    if curve == "validation_score" and len(metrics) == 1:
        title = f"Validation {metrics.pop()}"
    return theme.style(go.Figure(traces), height, xaxis=axis, yaxis_title=title, showlegend=True)


def metric_title(run: Run) -> str:
    return with_unit(run.config.metric, run.task.target.measured_as(run.config.metric))


def with_unit(metric: str, measure: str = "") -> str:
    """Name a metric, or a score's `measure`, for an axis. Say if lower is better."""
    unit, lower = METRICS[metric].unit, METRICS[metric].sign < 0
    return theme.text(measure or metric) + (unit and f", {unit}") + " (lower is better)" * lower


def _epochs(count: int) -> dict[str, Any]:
    axis = {"title": "epoch", "range": [1 - count / 50, count * 1.02], "zeroline": False}
    return axis | {"dtick": 1 if count < 8 else None}


def _band(
    history: pd.DataFrame, column: str, name: str, colour: str, opacity: float = 0.18
) -> list[dict[str, Any]]:
    if column not in history or history.empty:
        return []
    by_epoch = history.groupby("epoch")[column]
    x, mean = by_epoch.mean().index.to_numpy(), by_epoch.mean().to_numpy()
    spread = by_epoch.std(ddof=0).to_numpy()
    outline = np.r_[mean + spread, (mean - spread)[::-1]]
    outline = outline.clip(history[column].min(), history[column].max())  # no accuracy above 100
    band = {"x": np.r_[x, x[::-1]], "y": outline, "mode": "lines", "line": {"width": 0}}
    band |= {"fill": "toself", "fillcolor": theme.translucent(colour, opacity)}
    band |= {"hoverinfo": "skip", "showlegend": False}
    line = {"x": x, "y": mean, "customdata": spread, "name": name, "line": {"color": colour}}
    line["mode"] = "lines+markers" if len(x) < 8 else "lines"
    line["hovertemplate"] = "%{y:.4~g} ± %{customdata:.2~g}"
    return [trace | {"type": "scatter", "legendgroup": name} for trace in (band, line)]


def scores(run: Run, *, optimistic: bool | None = None, height: int | None = None) -> go.Figure:
    """Plot a run's scores beside its baselines: the mean, ± one deviation, and each fold.

    `optimistic` adds the scores that choose the epoch on test data. By default `paper` has them.
    """
    if optimistic is None:
        optimistic = run.config.preset == "paper"
    shown = [score for score in run.scores.values() if optimistic or score.kind != "optimistic"]
    if not shown:
        raise LabError(f"{run.dataset_name} has no classes, so there are no scores.")
    traces = [trace for row, score in enumerate(shown) for trace in _score_row(score, row)]
    margin = {"x": 1, "xref": "paper", "xanchor": "left", "showarrow": False}
    notes = [margin | {"y": row, "text": score.brief} for row, score in enumerate(shown)]
    names = [theme.text(score.label).replace(": ", ":<br>") for score in shown]
    figure = go.Figure(traces, {"annotations": notes, "showlegend": False})
    figure.update_xaxes(title=metric_title(run), showgrid=True)
    figure.update_yaxes(tickvals=list(range(len(names))), ticktext=names, showgrid=False)
    figure.update_yaxes(range=[len(names) - 0.5, -0.5], zeroline=False)
    height = height or max(320, 100 + 38 * len(names))
    title, warnings = "Scores on the test folds", run.scores.warnings
    return theme.style_with_warnings(figure, height, title, warnings, margin_r=92)


def _score_row(score: Score, row: int) -> list[go.Scatter]:
    """Draw a dot for each fold, and a larger mark with an error bar for their mean."""
    colour = _COLOURS.get(score.kind, theme.GREY)
    heights = row + np.linspace(-0.2, 0.2, len(score.folds) + 2)[1:-1]
    folds = go.Scatter(x=score.folds, y=heights, mode="markers", hoverinfo="text")
    folds.marker = {"color": theme.translucent(colour, 0.4), "size": 6}
    folds.hovertext = [f"fold {k}: {score.text(value)}" for k, value in enumerate(score.folds)]
    mean = go.Scatter(x=[score.mean], y=[row], name=theme.text(score.label), mode="markers")
    symbol = "diamond" if score.kind == "optimistic" else "circle"
    mean.marker = {"color": colour, "size": 13, "symbol": symbol}
    mean.error_x = {"array": [score.std], "color": colour, "width": 0, "thickness": 2}
    mean.update(hovertext=theme.text(score.protocol).replace("; ", "<br>"), hoverinfo="text")
    return [folds, mean]
