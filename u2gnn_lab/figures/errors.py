"""Where a run goes wrong, from its out-of-fold predictions.

In each figure, `target` picks one of several targets, and `by` is as for `run.predictions`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.wording import phrase
from u2gnn_lab.figures import graphs, theme

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run
    from u2gnn_lab.tasks.targets import Target

MOST_CLASSES, MOST_POINTS = 30, 5000
_BINS = 10


def _tested(run: Run, target: int | str, by: str, figure: str) -> pd.DataFrame:
    """Tabulate one target's predictions, for the items that were tested and have a true value."""
    items, folds, values = run.held_out(by=by)
    targets = run.task.target
    if figure not in targets.figures:
        raise LabError(f"{figure} does not suit these targets. Use {', '.join(targets.figures)}.")
    assert run.data.labels is not None
    table = targets.column_table(values, run.data.labels[items], targets.position(target))
    table = table.assign(item=items)[(folds >= 0) & table["label"].notna()]
    if table.empty:
        raise LabError(f"No test {run.task.level.noun} has a value for this target.")
    return table


def _titled(title: str, run: Run, by: str) -> str:
    """Name the predictor, if the run has more than one."""
    return f"{title} · {by}" if run.has_forest else title


def confusion(
    run: Run, *, target: int | str = 0, by: str = "network", height: int = 320
) -> go.Figure:
    """Plot predicted classes against true ones. Colour is the share of the true class."""
    tested, classes = _tested(run, target, by, "confusion"), pd.Index(run.data.classes)
    counts = np.zeros((len(classes),) * 2, int)
    np.add.at(counts, tuple(classes.get_indexer(tested[c]) for c in ("label", "predicted")), 1)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:MOST_CLASSES])
    cells = np.ix_(shown, shown)
    names = theme.texts(phrase(run.data, value) for value in classes[shown])
    heatmap = go.Heatmap(z=shares[cells], zmin=0, zmax=1, text=counts[cells], xgap=3, ygap=3)
    heatmap.update(colorscale=theme.SEQUENTIAL, showscale=False)
    heatmap.texttemplate = "%{text}" if len(shown) <= 12 else ""
    heatmap.textfont.size = 16 if len(shown) < 5 else 11
    heatmap.hovertext = [[f"{a}, predicted {b}" for b in names] for a in names]
    heatmap.hovertemplate = "%{hovertext}<br>%{text}, or %{z:.0%} of the class<extra></extra>"
    axis = {"tickvals": list(range(len(shown))), "showgrid": False, "zeroline": False}
    axis["ticktext"] = theme.shortened(map(run.data.class_title, classes[shown]), 14)
    title = "Confusion matrix" + f", {MOST_CLASSES} largest classes" * (len(shown) < len(classes))
    x = axis | {"title": "predicted class"}
    y = axis | {"title": "true class", "autorange": "reversed"}
    return theme.style(go.Figure(heatmap), height, _titled(title, run, by), xaxis=x, yaxis=y)


def roc(run: Run, *, target: int | str = 0, by: str = "network", height: int = 320) -> go.Figure:
    """Plot the ROC curve of two classes: true-positive rate against false-positive rate."""
    from sklearn.metrics import auc, roc_curve

    truth, chance, name = _two_classes(run, target, by, "roc")
    x, y, _ = roc_curve(truth, chance)
    traces = [_guide([0, 1], [0, 1]), _line(x, y)]
    title = _titled(f"ROC for {name}: area {100 * auc(x, y):.1f}%", run, by)
    return _unit_square(traces, height, title, "false positive rate", "true positive rate")


def precision_recall(
    run: Run, *, target: int | str = 0, by: str = "network", height: int = 320
) -> go.Figure:
    """Plot precision against recall, for the second of two classes."""
    from sklearn.metrics import average_precision_score, precision_recall_curve

    truth, chance, _ = _two_classes(run, target, by, "precision_recall")
    y, x, _ = precision_recall_curve(truth, chance, drop_intermediate=True)
    traces = [_guide([0, 1], [truth.mean()] * 2), _line(x, y, shape="hv")]
    title = f"Average precision {100 * average_precision_score(truth, chance):.1f}%"
    return _unit_square(traces, height, _titled(title, run, by), "recall", "precision")


def calibration(
    run: Run, *, target: int | str = 0, by: str = "network", height: int = 320
) -> go.Figure:
    """Plot how often the second of two classes is true, against its predicted probability."""
    truth, chance, _ = _two_classes(run, target, by, "calibration")
    pairs = pd.DataFrame({"said": chance, "true": truth})
    bins = pairs.groupby((chance * _BINS).astype(int).clip(max=_BINS - 1))
    means, sizes = bins.mean(), bins.size()
    points = _line(means["said"], means["true"]) | {"mode": "lines+markers", "customdata": sizes}
    points["marker"] = {"size": 5 + 13 * np.sqrt(sizes / sizes.max()), "opacity": 1}
    points["hovertemplate"] = "%{customdata:,} at about %{x:.0%}: %{y:.0%} true<extra></extra>"
    traces, title = [_guide([0, 1], [0, 1]), points], _titled("Calibration", run, by)
    return _unit_square(traces, height, title, "predicted probability", "share true")


def parity(run: Run, *, target: int | str = 0, by: str = "network", height: int = 320) -> go.Figure:
    """Plot predicted numbers against true ones. A perfect model lies on the dashed line."""
    table, column = _tested(run, target, by, "parity"), run.task.target.column(target)
    both = table[["label", "predicted"]]
    ends = [both.min(axis=None), both.max(axis=None)]
    traces = [_guide(ends, ends), _dots(run, table, "label", "predicted")]
    x = value_axis(f"true {theme.short(column.names[0], 36)}", column)
    y = value_axis("predicted", column)
    return theme.build(traces, height, _titled("Parity", run, by), xaxis=x, yaxis=y)


def residuals(
    run: Run, *, target: int | str = 0, by: str = "network", height: int = 320
) -> go.Figure:
    """Plot each error against its prediction. On a log scale, the error is a ratio."""
    table, column = _tested(run, target, by, "residuals"), run.task.target.column(target)
    perfect, y = 0, value_axis("predicted − true", column)
    if column.log_scale:
        table["error"] = table["predicted"] / table["label"]
        perfect, y["title"] = 1, "predicted ÷ true"
    ends = [table["predicted"].min(), table["predicted"].max()]
    traces = [_guide(ends, [perfect] * 2), _dots(run, table, "predicted", "error")]
    x = value_axis("predicted", column)
    return theme.build(traces, height, _titled("Residuals", run, by), xaxis=x, yaxis=y)


def value_axis(title: str, column: Target) -> dict[str, Any]:
    """Describe an axis for a target's values: in its unit, and on the scale that is learned."""
    unit = f" ({theme.text(column.unit)})" if column.unit else ""
    scale = {"type": "log", "tickformat": ",~g", "nticks": 8} if column.log_scale else {}
    return {"title": title + unit} | scale


def _two_classes(
    run: Run, target: int | str, by: str, figure: str
) -> tuple[np.ndarray, np.ndarray, str]:
    """Pool all the folds. So an area can differ from the mean of each fold's area."""
    table, second = _tested(run, target, by, figure), run.data.classes[-1]
    truth = (table["label"] == second).to_numpy(bool)
    if truth.all() or not truth.any():
        raise LabError("The test set has only one of this target's classes, so there is no curve.")
    chance = table["score" if "score" in table else f"p({second})"]  # a link has only a score
    return truth, chance.to_numpy(), theme.short(phrase(run.data, second), 18)


def _line(x: Any, y: Any, **look: Any) -> graphs.Trace:
    trace: graphs.Trace = {
        "type": "scatter",
        "mode": "lines",
        "x": np.asarray(x),
        "y": np.asarray(y),
    }
    trace |= {"line": {"color": theme.BLUE, "width": 2.5, **look}, "showlegend": False}
    return trace | {"hovertemplate": "%{x:.1%}, %{y:.1%}<extra></extra>"}


def _guide(x: list, y: list) -> graphs.Trace:
    line = _line(x, y, color=theme.GREY, width=1, dash="dash")
    return line | {"hoverinfo": "skip", "hovertemplate": None}


def _dots(run: Run, table: pd.DataFrame, x: str, y: str) -> graphs.Trace:
    table = table.iloc[:: -(-len(table) // MOST_POINTS)]
    return _line(table[x], table[y]) | {
        "mode": "markers",
        "marker": {"color": theme.BLUE, "size": 7 if len(table) < 300 else 4, "opacity": 0.6},
        "hovertext": theme.texts(map(run.task.level.name, table["item"])),
        "hovertemplate": "%{hovertext}<br>%{x:.4~g}, %{y:.4~g}<extra></extra>",
    }


def _unit_square(traces: list, height: int, title: str, x: str, y: str) -> go.Figure:
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%", "dtick": 0.25}
    return theme.build(traces, height, title, xaxis=axis | {"title": x}, yaxis=axis | {"title": y})
