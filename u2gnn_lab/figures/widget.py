"""The Attention page in small, for notebooks."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import inspect
from u2gnn_lab.explain.models import Which
from u2gnn_lab.figures.arithmetic import attention_arithmetic
from u2gnn_lab.figures.on_graph import attention_graph
from u2gnn_lab.figures.weights import attention_weights

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

# In pixels. A FigureWidget inside a box cannot measure the room that it has.
_WIDTHS = {attention_graph: 400, attention_weights: 540, attention_arithmetic: 940}


def attention_widget(run: Run, graph: Name = 0, node: Name = 0, *, fold: Which = None) -> Any:
    """An ipywidgets explorer: choose a graph, click a node, and move through the steps."""
    try:
        import anywidget  # noqa: F401
        import ipywidgets as widgets
    except ImportError as error:
        raise LabError(
            f'The explorer needs {error.name}: pip install "u2gnn-lab[notebooks]".'
        ) from error
    from plotly.graph_objects import FigureWidget

    view_of = lru_cache(8)(lambda position: inspect(run, position, fold))
    first = run.data.position(graph)

    def nodes_of(position: int) -> list[tuple[str, int]]:
        view = view_of(position)
        return [(f"{name} · {view.labels[v]}", v) for v, name in enumerate(view.names)]

    graphs = widgets.BoundedIntText(first, min=0, max=len(run.data) - 1, description="Graph")
    nodes = widgets.Dropdown(
        options=nodes_of(first), value=view_of(first).position(node), description="Node"
    )
    stages = {
        name: widgets.IntSlider(1, min=1, max=most, description=name.capitalize())
        for name in ("hop", "step", "head")
        if (most := getattr(run.config, f"{name}s")) > 1
    }
    canvases = {draw: FigureWidget() for draw in _WIDTHS}

    def clicked(trace: Any, points: Any, _: Any) -> None:
        if points.point_inds:
            nodes.value = int(trace.customdata[points.point_inds[0]])

    def redraw(_: Any = None) -> None:
        stage = {name: slider.value for name, slider in stages.items()}
        for draw, canvas in canvases.items():
            figure = draw(view_of(graphs.value), node=nodes.value, **stage)
            for heatmap in figure.select_traces({"type": "heatmap"}):
                heatmap.z = np.where(np.isnan(heatmap.z), None, heatmap.z)  # JSON has no NaN
            canvas.data = ()
            canvas.layout = figure.layout.update(width=_WIDTHS[draw])
            canvas.add_traces(figure.data)
        canvases[attention_graph].data[-1].on_click(clicked)

    def change_graph(_: Any) -> None:
        nodes.unobserve(redraw, "value")
        nodes.options = nodes_of(graphs.value)
        nodes.value = 0
        nodes.observe(redraw, "value")
        redraw()

    graphs.observe(change_graph, "value")
    for control in nodes, *stages.values():
        control.observe(redraw, "value")
    redraw()
    picture, weights, arithmetic = canvases.values()
    controls = widgets.HBox([graphs, nodes, *stages.values()], layout={"flex_flow": "row wrap"})
    halves = widgets.HBox([picture, weights], layout={"flex_flow": "row wrap"})
    return widgets.VBox([controls, halves, arithmetic])
