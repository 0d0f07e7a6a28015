"""Charts that stay. `st.plotly_chart` would make a new one, without its zoom, for every figure."""

from collections.abc import Callable, Sequence
from pathlib import Path

import plotly
import streamlit as st
from plotly.graph_objects import Figure
from plotly.io.json import to_json_plotly
from streamlit.components.v1 import declare_component

from ui import view
from ui.text import guard

_chart = st.components.v2.component(
    "chart",
    html='<div class="chart" aria-busy="true"></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


class Packed:
    """A figure as it is sent. One that is kept need not be built or packed again."""

    def __init__(self, figure: Figure) -> None:
        self.text, self.height, self.moves = (
            figure.to_json(),
            figure.layout.height,
            bool(figure.frames),
        )


def chart(
    figure: Figure | Packed,
    name: str,
    subject: object = "",
    on_pick: Callable[[list[int]], None] | None = None,
    lasso: bool = False,
    marks: Sequence[dict] = (),
) -> None:
    """Show a figure. The zoom and hidden series are kept for as long as `subject` is the same.

    `on_pick` gets the `customdata` of the points that are clicked or circled. The frame that an
    animation stands at is kept in the address, as `frame`. `marks` are further traces, which
    can change without the figure being built again.
    """

    @guard()
    def picked() -> None:
        if on_pick and (items := st.session_state[name].get("picked")):
            on_pick(items)

    def turned() -> None:
        view.update(frame=st.session_state[name].get("frame"))

    packed = figure if isinstance(figure, Packed) else Packed(figure)
    data = {
        "name": name,
        "figure": packed.text,
        "marks": to_json_plotly(list(marks)),
        "height": packed.height,
        "subject": f"{name} {subject}",
        "picks": on_pick is not None,
        "lasso": lasso,
        "frame": view.get("frame") if packed.moves else None,
        "plotly": _plotly_address(),
    }
    _chart(
        key=name, data=data, height=data["height"], on_picked_change=picked, on_frame_change=turned
    )


@st.cache_resource(show_spinner=False)
def _plotly_address() -> str:
    """Has the server offer the installed package's plotly.js, so that charts work offline."""
    folder = Path(plotly.__file__).parent / "package_data"
    served = declare_component(f"plotly-{plotly.__version__}", path=folder)
    return f"component/{served.name}/plotly.min.js"
