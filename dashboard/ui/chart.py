"""Charts that stay. `st.plotly_chart` would make a new one, without its zoom, for every figure."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import plotly
import streamlit as st
from plotly.graph_objects import Figure
from plotly.io.json import to_json_plotly
from streamlit.components.v1 import declare_component

from ui import view
from ui.text import guard

_SCROLL_BAR = 16  # pixels
_chart = st.components.v2.component(
    "chart",
    html='<div class="chart" aria-busy="true"></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


class Packed:
    """A figure as it is sent. One that is kept need not be built or packed again."""

    def __init__(self, figure: Figure) -> None:
        self.text = figure.to_json()
        self.height = figure.layout.height
        self.moves = bool(figure.frames)


def chart(
    figure: Figure | Packed,
    name: str,
    subject: object = "",
    on_pick: Callable[[list[int]], None] | None = None,
    lasso: bool = False,
    marks: Sequence[dict] = (),
    least_width: int = 0,
) -> None:
    """Show a figure. The zoom and hidden series are kept for as long as `subject` is the same.

    `on_pick` gets the `customdata` of the points that are clicked or circled. The frame that an
    animation stands at is kept in the address, as `frame`. `marks` are further traces, which
    can change without the figure being built again. With less room than `least_width` pixels,
    the chart scrolls sideways.
    """

    @guard()
    def receive(kind: str, act: Callable[[Any], None] | None) -> None:
        """Act on a message once: the browser repeats it with each action, so that none is lost.

        A click on an earlier picture, which was still on the screen, means nothing in this one.
        """
        message = st.session_state.get(name, {}).get(kind)
        heard = st.session_state.setdefault("_heard", set())
        if act and message and message["id"] not in heard:
            if message["subject"] == data["subject"]:
                act(message["value"])
            else:
                view.update()
            heard.add(message["id"])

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
        "least_width": least_width,
        "plotly": _plotly_address(),
    }
    _chart(
        key=name,
        data=data,
        on_picked_change=lambda: receive("picked", on_pick),
        on_frame_change=lambda: receive("frame", lambda frame: view.update(frame=frame)),
        height=packed.height + (_SCROLL_BAR if least_width else 0),
    )


@st.cache_resource(show_spinner=False)
def _plotly_address() -> str:
    """Have the server offer the installed package's plotly.js, so that charts work offline."""
    folder = Path(plotly.__file__).parent / "package_data"
    served = declare_component(f"plotly-{plotly.__version__}", path=folder)
    return f"component/{served.name}/plotly.min.js"
