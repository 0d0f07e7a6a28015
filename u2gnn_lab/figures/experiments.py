"""The figures of `compare`, `audit` and `sweep`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from u2gnn_lab.config import OPTIONS
from u2gnn_lab.figures import theme
from u2gnn_lab.figures.training import with_unit
from u2gnn_lab.tasks.metrics import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.experiments.audit import Audit
    from u2gnn_lab.experiments.compare import Comparison
    from u2gnn_lab.experiments.sweep import Sweep

_VERDICTS = {
    "better": ("Clearly better", theme.GREEN, "triangle-up"),
    "unclear": ("Not clearly different", theme.GREY, "circle"),
    "worse": ("Clearly worse", theme.RED, "triangle-down"),
    "reference": ("Reference", theme.BLUE, "diamond"),
}
_STATUSES = {
    "flagged": ("Flagged", theme.RED, "x"),
    "passed": ("Passed", theme.GREEN, "circle"),
    "note": ("For information", theme.BLUE, "diamond"),
}
_PANELS_ACROSS = 3


def comparison_figure(comparison: Comparison, reference: str | None = None) -> go.Figure:
    """Each model's folds and mean, beside its paired difference from the reference."""
    table, reference = comparison.table(reference), comparison.reference(reference)
    table["row"] = np.arange(len(table))
    figure = make_subplots(1, 2, shared_yaxes=True, horizontal_spacing=0.04)
    folds = [comparison.entries[name].folds for name in table.index]
    figure.add_scatter(
        x=np.concatenate(folds),
        y=np.concatenate([row + np.linspace(-0.2, 0.2, len(f)) for row, f in enumerate(folds)]),
        name="One fold",
        mode="markers",
        marker={"color": theme.translucent(theme.GREY, 0.4), "size": 5},
        hovertemplate="One fold: %{x:.3~g}<extra></extra>",
    )
    for verdict, (name, colour, symbol) in _VERDICTS.items():
        if (rows := table[table["verdict"] == verdict]).empty:
            continue
        look = _marks(name, colour, symbol) | {"y": rows["row"], "text": theme.texts(rows["label"])}
        figure.add_scatter(
            x=rows["mean"], hovertemplate="%{text}: %{x:.3~g}<extra></extra>", **look
        )
        figure.add_scatter(
            x=rows["difference"].fillna(0),
            error_x={"array": rows["high"] - rows["difference"], "color": colour, "width": 4},
            hovertemplate="%{text}: %{x:+.3~g}<extra></extra>",
            showlegend=False,
            row=1,
            col=2,
            **look,
        )
    for row in table.loc[table["verdict"] == "failed", "row"]:
        figure.add_annotation(text="failed", x=0.5, xref="x domain", y=row, showarrow=False)
    against = theme.text(comparison.entries[reference].label) if reference else "the reference"
    figure.update_xaxes(title=f"Test {with_unit(comparison.metric)}", col=1)
    figure.update_xaxes(title=f"Difference from {against}, 95% interval", col=2)
    figure.add_vline(0, line={"color": theme.GREY, "width": 1}, layer="below", row=1, col=2)
    _name_rows(figure, theme.texts(table["label"]))
    return theme.style(figure, 150 + 34 * len(table), theme.text(comparison.title))


def audit_figure(audit: Audit) -> go.Figure:
    """Each measurement, joined to what it would be if all were well."""
    table = audit.table().assign(row=np.arange(len(audit.checks)))
    figure, percent = go.Figure(), table["metric"].map(lambda name: bool(METRICS[name].unit))
    # A score in the target's own unit has no place among percentages, so those share another scale.
    largest = table.loc[~percent, ["measured", "control"]].abs().max(axis=None)
    scale = np.where(percent, 1, 70 / (largest or 1))
    table[["measured", "control"]] = table[["measured", "control"]].mul(scale, axis=0).clip(0)
    for row, check in enumerate(audit.checks):
        colour, at = _STATUSES[check.status][1], table.iloc[row]
        line = {"color": theme.translucent(colour, 0.45), "width": 4}
        figure.add_shape(
            type="line", x0=at["control"], x1=at["measured"], y0=row, y1=row, line=line
        )
        text, unit = METRICS[check.metric].text, METRICS[check.metric].unit
        ends = [
            (at["control"], f"{theme.text(check.control_as)} <b>{text(check.control)}{unit}</b>"),
            (
                at["measured"],
                f"{theme.text(check.measured_as)} <b>{text(check.measured)}{unit}</b>",
            ),
        ]
        for (value, words), side in zip(sorted(ends), (-1, 1), strict=True):
            # Each label points away from the other, unless that would take it off the page.
            squeezed = not 22 < value < 78 and (value > 50) == (side > 0)
            figure.add_annotation(
                text=words,
                x=value,
                y=row,
                xanchor="left" if (side > 0) != squeezed else "right",
                xshift=side * (6 if squeezed else 11),
                yshift=17 if squeezed else 0,
                showarrow=False,
            )
    hover = {"hoverinfo": "skip"}
    for status, look in _STATUSES.items():
        if not (rows := table[table["status"] == status]).empty:
            figure.add_scatter(x=rows["measured"], y=rows["row"], **_marks(*look), **hover)
    control = _marks("Control", theme.GREY, "circle-open")
    figure.add_scatter(x=table["control"], y=table["row"], **control, **hover)
    figure.update_xaxes(title="Percent", range=[-3, 103], showgrid=False, zeroline=False)
    figure.update_xaxes(
        showline=True, ticks="outside", tickcolor=theme.FAINT, visible=bool(percent.all())
    )
    _name_rows(figure, theme.texts(table["question"]))
    figure.update_yaxes(showgrid=False)
    return theme.style(figure, 140 + 50 * len(table), theme.text(audit.title))


def sweep_figure(sweeps: Sequence[Sweep]) -> go.Figure:
    """The score against each searched field. Each sweep starts a row of panels."""
    across = min(_PANELS_ACROSS, max(len(sweep.grid) for sweep in sweeps))
    rows = [
        (sweep, list(sweep.grid)[start : start + across], start == 0)
        for sweep in sweeps
        for start in range(0, len(sweep.grid), across)
    ]
    figure = make_subplots(
        len(rows),
        across,
        shared_yaxes=True,
        horizontal_spacing=0.04,
        vertical_spacing=0.36 / len(rows),
    )
    for row, (sweep, fields, first) in enumerate(rows, 1):
        for column, field in enumerate(fields, 1):
            figure.add_traces(_curve(sweep.curve(field), row == column == 1), row, column)
            symbol = f" ({OPTIONS[field].symbol})" if OPTIONS[field].symbol else ""
            title = field.replace("_", " ").capitalize() + symbol
            axis = {"title": {"text": title, "standoff": 6}, "type": "category"}
            figure.update_xaxes(axis, row=row, col=column)
        figure.update_yaxes(title=with_unit(sweep.base["metric"]), row=row, col=1)
        if first:
            figure.add_annotation(
                text=theme.text(sweep.title),
                font={"size": 15},
                showarrow=False,
                **{"x": 0, "xref": "x domain", "xanchor": "left"},
                **{"y": 1, "yref": "y domain", "yanchor": "bottom", "yshift": 4},
                row=row,
                col=1,
            )
    return theme.style(figure, 60 + 290 * len(rows), legend=theme.BELOW)


def _curve(curve: pd.DataFrame, legend: bool) -> list[go.Scatter]:
    shared = {"x": [f"{v:g}" if type(v) is float else str(v) for v in curve.index.tolist()]}
    test = go.Scatter(
        y=curve["test"],
        error_y={"array": curve["std"], "color": theme.translucent(theme.BLUE, 0.45), "width": 4},
        line={"color": theme.BLUE},
        **_marks("Test, ± one standard deviation over folds", theme.BLUE, "circle", 9),
    )
    validation = go.Scatter(
        y=curve["validation"],
        line={"color": theme.ORANGE, "dash": "dot"},
        **_marks("Validation, which does the choosing", theme.ORANGE, "diamond", 8),
    )
    hover = "%{x}: %{y:.3~g}<extra></extra>"
    return [
        trace.update(shared, mode="lines+markers", showlegend=legend, hovertemplate=hover)
        for trace in (test, validation)
    ]


def _marks(name: str, colour: str, symbol: str, size: int = 12) -> dict[str, Any]:
    marker = {"color": colour, "symbol": symbol, "size": size, "line": {"color": colour}}
    return {"name": name, "legendgroup": name, "mode": "markers", "marker": marker}


def _name_rows(figure: go.Figure, names: list[str]) -> None:
    """Rows are numbered from the top, so that two with one name stay apart."""
    rows = len(names)
    figure.update_yaxes(
        tickvals=list(range(rows)), ticktext=names, range=[rows - 0.4, -0.7], zeroline=False
    )
