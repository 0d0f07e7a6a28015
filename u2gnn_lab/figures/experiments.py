"""The figures of `compare`, `audit` and `sweep`."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from u2gnn_lab.config import OPTIONS
from u2gnn_lab.figures import theme
from u2gnn_lab.figures.training import with_unit
from u2gnn_lab.tasks.targets import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.experiments.audit import Audit
    from u2gnn_lab.experiments.comparison import Comparison
    from u2gnn_lab.experiments.label_curve import LabelCurve
    from u2gnn_lab.experiments.ranking import Ranking
    from u2gnn_lab.experiments.sweep import Sweep

_VERDICTS = {
    "better": ("Clearly better", theme.GREEN, "triangle-up"),
    "unclear": ("Not clearly different", theme.GREY, "circle"),
    "no verdict": ("No verdict", theme.GREY, "circle-open"),
    "worse": ("Clearly worse", theme.RED, "triangle-down"),
    "reference": ("Reference", theme.BLUE, "diamond"),
}
_STATUSES = {
    "flagged": ("Flagged", theme.RED, "x"),
    "inconclusive": ("Inconclusive", theme.ORANGE, "square"),
    "passed": ("Passed", theme.GREEN, "circle"),
    "note": ("For information", theme.BLUE, "diamond"),
}
_PANELS_ACROSS = 3


def comparison_figure(comparison: Comparison, reference: str | None = None) -> go.Figure:
    """Plot each model's folds and mean, beside its paired difference from the reference."""
    table, reference = comparison.table(reference), comparison.reference(reference)
    table["row"] = np.arange(len(table))
    has_differences = table["difference"].notna().any()
    figure = make_subplots(1, 1 + int(has_differences), shared_yaxes=True, horizontal_spacing=0.06)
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
        rows = table[table["verdict"] == verdict]
        if rows.empty:
            continue
        look = _marks(name if has_differences else "Mean", colour, symbol)
        look |= {"y": rows["row"], "text": theme.texts(rows["label"])}
        figure.add_scatter(
            x=rows["mean"], hovertemplate="%{text}: %{x:.3~g}<extra></extra>", **look
        )
        if has_differences:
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
    measure = f"Test {with_unit(comparison.metric, comparison.measure)}"
    # Each title has short lines, so that the two stay apart on a phone.
    figure.update_xaxes(title="<br>".join(textwrap.wrap(measure, 17)), col=1)
    if has_differences:
        figure.update_xaxes(title="Difference,<br>95% interval", col=2)
        figure.add_vline(0, line={"color": theme.GREY, "width": 1}, layer="below", row=1, col=2)
    _name_rows(figure, [_lines(label, 18) for label in table["label"]])
    return theme.style_with_warnings(
        figure, 170 + 38 * len(table), comparison.title, comparison.warnings
    )


def label_curve_figure(curve: LabelCurve) -> go.Figure:
    """Plot each model's score by the number of labels, beside its difference from scratch."""
    figure = make_subplots(1, 2, horizontal_spacing=0.12)
    by_model = curve.table().groupby("model", sort=False)
    colours = theme.BLUE, theme.ORANGE, theme.GREEN, theme.GREY
    symbols = "diamond", "square", "circle", "x"
    for k, ((_, rows), colour, symbol) in enumerate(zip(by_model, colours, symbols, strict=True)):
        look = _marks(rows["label"].iloc[0], colour, symbol, 9)
        look |= {"mode": "lines+markers", "line": {"color": colour}}
        figure.add_scatter(x=rows["labels"], y=rows["mean"], **look)
        figure.add_scatter(
            x=rows["labels"] * 1.04 ** (k - 2) if k else rows["labels"],  # so that the bars part
            y=rows["difference"] if k else 0 * rows["mean"],
            error_y={"array": rows["high"] - rows["difference"], "color": colour, "width": 3},
            showlegend=False,
            row=1,
            col=2,
            **look,
        )
    figure.update_traces(hovertemplate="%{fullData.name}: %{y:.3~g}<extra></extra>")
    figure.update_xaxes(title="Training labels", type="log", tickvals=curve.labels)
    figure.update_yaxes(title=f"Test {with_unit(curve.comparisons[0].metric)}", col=1)
    figure.update_yaxes(title="Difference from scratch, 95% interval", col=2)
    return theme.style_with_warnings(figure, 420, curve.title, curve.warnings, margin_b=90)


def ranking_figure(ranking: Ranking) -> go.Figure:
    """Plot each model's difference from the reference on each dataset, and its mean rank."""
    means, labels = ranking.table()["mean_rank"].sort_values(kind="stable"), ranking.labels
    datasets, table = list(ranking.comparisons), ranking.differences()
    metrics = {name: result.metric for name, result in ranking.comparisons.items()}
    table["gap"] = [
        "" if np.isnan(gap) else METRICS[metrics[dataset]].text(gap, signed=True)
        for dataset, gap in zip(table["dataset"], table["difference"], strict=True)
    ]
    figure = make_subplots(1, 2, shared_yaxes=True, column_widths=[3, 1], horizontal_spacing=0.03)
    for verdict, look in _VERDICTS.items():
        rows = table[table["verdict"] == verdict]
        if not rows.empty:
            figure.add_scatter(
                x=rows["dataset"].map(datasets.index),
                y=means.index.get_indexer(rows["model"]),
                text=rows["gap"],
                textposition="middle right",
                hoverinfo="skip",
                **_marks(*look) | {"mode": "markers+text"},
            )
    figure.add_scatter(
        x=means,
        y=np.arange(len(means)),
        hovertemplate="%{x:.2f}<extra></extra>",
        row=1,
        col=2,
        error_x={"type": "constant", "value": ranking.critical_difference / 2, "width": 4},
        **_marks("Mean rank", theme.BLUE, "circle", 9),
        showlegend=False,
    )
    against = theme.text(labels[ranking.reference() or ""])
    ticks = map("{}<br>{}".format, theme.shortened(datasets), metrics.values())
    figure.update_xaxes(
        title=f"Difference from {against}, judged by its 95% interval<br>"
        "Of those that are only luck, 1 in 20 will look clear",
        tickvals=list(range(len(datasets))),
        ticktext=list(ticks),
        range=[-0.4, len(datasets) - 0.3],
        showgrid=False,
        zeroline=False,
        col=1,
    )
    figure.update_yaxes(showgrid=False, col=1)
    figure.update_xaxes(title="Mean rank<br>Bars apart: a clear gap", zeroline=False, col=2)
    _name_rows(figure, theme.texts(labels[name] for name in means.index))
    return theme.style_with_warnings(
        figure, 210 + 34 * len(means), "Which differences hold", ranking.warnings
    )


def audit_figure(audit: Audit) -> go.Figure:
    """Plot each measurement, joined to what it would be if all were well."""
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
        # The words stand above the marks, not beside them, so that a phone has room for both.
        metric = METRICS[check.metric]
        measured, control = (metric.text(x) + metric.unit for x in (check.measured, check.control))
        words = (
            f"<b>{theme.text(check.question)}</b><br>{theme.text(check.measured_as)} "
            f"<b>{measured}</b>"
        )
        if check.control_as:
            words += f" · ○ {theme.text(check.control_as)} <b>{control}</b>"
        place = {"x": 0, "xref": "paper", "xanchor": "left", "yanchor": "bottom", "yshift": 7}
        figure.add_annotation(text=words, y=row, align="left", showarrow=False, **place)
    hover = {"hoverinfo": "skip"}
    for status, look in _STATUSES.items():
        rows = table[table["status"] == status]
        if not rows.empty:
            figure.add_scatter(x=rows["measured"], y=rows["row"], **_marks(*look), **hover)
    hollow = _marks("Control", theme.GREY, "circle-open")
    figure.add_scatter(x=table["control"], y=table["row"], **hollow, **hover)
    figure.update_xaxes(title="Percent", range=[-3, 103], showgrid=False, zeroline=False)
    figure.update_xaxes(
        showline=True, ticks="outside", tickcolor=theme.FAINT, visible=bool(percent.all())
    )
    axis = {"tickvals": table["row"], "showticklabels": False, "zeroline": False}
    figure.update_yaxes(axis, range=[len(table) - 0.7, -0.8])
    return theme.style_with_warnings(figure, 150 + 70 * len(table), audit.title, audit.warnings)


def sweep_figure(sweeps: Sequence[Sweep]) -> go.Figure:
    """Plot the score against each searched field. Each sweep starts a row of panels."""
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
        vertical_spacing=0.5 / len(rows),
    )
    for row, (sweep, fields, first) in enumerate(rows, 1):
        for column, field in enumerate(fields, 1):
            figure.add_traces(_curve(sweep, field, row == column == 1), row, column)
            title = theme.text(field.replace("_", " ").capitalize())
            if field not in sweep.arguments and OPTIONS[field].symbol:
                title += f" ({OPTIONS[field].symbol})"
            axis = {"title": {"text": title, "standoff": 6}, "type": "category"}
            figure.update_xaxes(axis, row=row, col=column)
        figure.update_yaxes(title=with_unit(sweep.base["metric"], sweep.measure), row=row, col=1)
        if first:
            figure.add_annotation(
                text=f"{_lines(sweep.title, 40)}<br><sup>{_finding(sweep)}</sup>",
                align="left",
                font={"size": 14},
                showarrow=False,
                **{"x": 0, "xref": "x domain", "xanchor": "left"},
                **{"y": 1, "yref": "y domain", "yanchor": "bottom", "yshift": 4},
                row=row,
                col=1,
            )
    warnings = list(dict.fromkeys(text for sweep in sweeps for text in sweep.warnings))
    return theme.style_with_warnings(
        figure, 60 + 320 * len(rows), "", warnings, 64, legend=theme.BELOW
    )


def _finding(sweep: Sweep) -> str:
    score = sweep.reportable
    return f"Report {score.brief}: each fold chose its own settings" if score else "Report no score"


def _curve(sweep: Sweep, field: str, legend: bool) -> list[go.Scatter]:
    curve = sweep.curve(field)
    role = "whose loss" if sweep.base["selection"] == "loss" else "which"
    shared = {"x": [f"{v:g}" if type(v) is float else theme.text(v) for v in curve.index.tolist()]}
    test = go.Scatter(
        y=curve["test"],
        error_y={"array": curve["std"], "color": theme.translucent(theme.BLUE, 0.45), "width": 4},
        line={"color": theme.BLUE},
        **_marks("Test, ± one standard deviation over folds", theme.BLUE, "circle", 9),
    )
    validation = go.Scatter(
        y=curve["validation"],
        line={"color": theme.ORANGE, "dash": "dot"},
        **_marks(f"Validation, {role} does the choosing", theme.ORANGE, "diamond", 8),
    )
    hover = "%{x}: %{y:.3~g}<extra></extra>"
    return [
        trace.update(shared, mode="lines+markers", showlegend=legend, hovertemplate=hover)
        for trace in (test, validation)
    ]


def _lines(text: str, width: int) -> str:
    return "<br>".join(theme.texts(textwrap.wrap(text, width)))


def _marks(name: str, colour: str, symbol: str, size: int = 12) -> dict[str, Any]:
    marker = {"color": colour, "symbol": symbol, "size": size, "line": {"color": colour}}
    return {"name": name, "legendgroup": name, "mode": "markers", "marker": marker}


def _name_rows(figure: go.Figure, names: list[str]) -> None:
    """Number the rows from the top, so that two with one name stay apart."""
    rows = len(names)
    figure.update_yaxes(
        tickvals=list(range(rows)), ticktext=names, range=[rows - 0.4, -0.7], zeroline=False
    )
