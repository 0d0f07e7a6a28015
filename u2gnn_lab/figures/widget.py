"""The Attention page in small, for notebooks."""

import gzip
import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import inspect
from u2gnn_lab.explain.outcomes import Which
from u2gnn_lab.figures.on_graph import attention_graph
from u2gnn_lab.figures.weights import attention_arithmetic, attention_weights
from u2gnn_lab.runs.run import Run

# The pixels that each figure needs. They share a row where there is room.
_WIDTHS = {attention_graph: 400, attention_weights: 440, attention_arithmetic: 2000}


def attention_widget(run: Run, graph: Name = 0, node: Name = 0, *, fold: Which = None) -> Any:
    """Make an ipywidgets explorer: choose a graph, click a node, and move through the steps."""
    try:
        import anywidget  # noqa: F401
        import ipywidgets as widgets
    except ImportError as error:
        raise LabError(
            f'The explorer needs {error.name}: pip install "u2gnn-lab[notebooks]".'
        ) from error

    view_of = lru_cache(8)(lambda position, node=0: inspect(run, position, fold, node=node))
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
        for name, most in view_of(first).stages.items()
        if most > 1
    }
    drawn = dict(_WIDTHS)
    if view_of(first).unavailable("arithmetic"):
        del drawn[attention_arithmetic]

    def redraw(_: Any = None) -> None:
        # In a node task, each node has its own held-out fold.
        view = view_of(graphs.value, 0 if run.task.level.pooled else nodes.value)
        stage = {name: slider.value for name, slider in stages.items()}
        figures = [draw(view, node=nodes.value, **stage).to_json() for draw in drawn]
        canvas.figures.value = json.dumps(figures)

    def clicked(_: Any, node: int, buffers: Any) -> None:
        nodes.value = node

    def change_graph(_: Any) -> None:
        nodes.unobserve(redraw, "value")
        nodes.options = nodes_of(graphs.value)
        nodes.value = 0
        nodes.observe(redraw, "value")
        redraw()

    canvas = _canvas_class()(figures=widgets.Text(), shares=list(drawn.values()))
    redraw()
    canvas.on_msg(clicked)
    graphs.observe(change_graph, "value")
    for control in nodes, *stages.values():
        control.observe(redraw, "value")
    controls = widgets.HBox([graphs, nodes, *stages.values()], layout={"flex_flow": "row wrap"})
    return widgets.VBox([controls, canvas])


@cache
def _canvas_class() -> type:
    """Define a widget that redraws whole figures. Plotly's sends changes, which can be missed.

    anywidget drops every update of a widget that took over two seconds to start. So its module is
    small, and the figures stand in a plain widget. Another, which all share, holds plotly.js.
    """
    import anywidget
    import ipywidgets as widgets
    import traitlets
    from plotly.offline import get_plotlyjs

    def link(default: Any = None) -> Any:
        return traitlets.Any(default).tag(sync=True, **widgets.widget_serialization)

    class Canvas(anywidget.AnyWidget):
        _esm = Path(__file__).with_suffix(".js").read_text("utf-8")
        plotly = link(widgets.Image(value=gzip.compress(get_plotlyjs().encode(), 4)))
        figures = link()
        shares = traitlets.List(traitlets.Int()).tag(sync=True)

    return Canvas
