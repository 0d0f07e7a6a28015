"""The graph and node in view, and clicks on charts that change them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import streamlit as st
from plotly.graph_objects import Figure

from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.figures.panels import kind
from u2gnn_lab.run import Run
from ui import view
from ui.text import chart, guard

_LONGEST_LIST = 10_000


def cached(**more: Any) -> Callable:
    """Keep a function's results for every tab. A run is known by its folder."""
    options: dict[str, Any] = {"max_entries": 32, "show_spinner": False} | more
    return st.cache_resource(hash_funcs={Run: lambda run: (str(run.path), run.created)}, **options)


@cached()
def open_graph(run: Run, graph: int, fold: int | None) -> Inspection:
    return inspect(run, graph, fold)


def number(name: str, allowed: range) -> int | None:
    """A whole number from the URL. One that does not fit is reported and dropped."""
    text = view.get(name)
    if text is None or (text.isdecimal() and len(text) < 12 and int(text) in allowed):
        return None if text is None else int(text)
    if name in view.KEPT:
        st.toast(f"The link names a {name} that is not there.", icon=":material/link_off:")
    view.update(**{name: None})
    return None


def pick(
    label: str,
    name: str,
    count: int,
    show: Callable[[int], str],
    default: Callable[[], int] = int,
    clears: Sequence[str] = (),
) -> int:
    """A position, tied to the URL: from a list or, among very many, typed."""
    value = number(name, range(count))
    key, value = f"pick-{name}", default() if value is None else value
    view.update(**{name: value})
    st.session_state[key] = value

    def changed() -> None:
        view.update(**dict.fromkeys(clears), **{name: st.session_state[key]})

    if count > _LONGEST_LIST:
        st.number_input(f"{label} (by position)", 0, count - 1, key=key, on_change=changed)
    else:
        st.selectbox(label, range(count), format_func=show, key=key, on_change=changed)
    return value


def switch(label: str, name: str, options: dict[str, str], **more: Any) -> str:
    """One of a few options, tied to the URL. `options` gives each one's text."""
    value = str(view.get(name)) if view.get(name) in options else next(iter(options))
    st.session_state[key := f"switch-{name}"] = value

    def changed() -> None:
        view.update(**{name: st.session_state[key] or value})

    st.segmented_control(
        label, list(options), format_func=options.__getitem__, key=key, on_change=changed, **more
    )
    return value


def clickable(
    figure: Figure, key: str, on_pick: Callable[[list[int]], None], lasso: bool = False
) -> None:
    """A chart that hands over the `customdata` of the points that are clicked or circled."""

    @guard()
    def selected() -> None:
        points = st.session_state[key]["selection"]["points"]
        if found := [int(np.ravel(p["customdata"])[0]) for p in points if "customdata" in p]:
            on_pick(list(dict.fromkeys(found)))

    modes = ("points", "box", "lasso") if lasso else "points"
    config = {"displayModeBar": True} if lasso else {}
    chart(figure, key, on_select=selected, selection_mode=modes, config=config)


def graph_title(run: Run, graph: int) -> str:
    data = run.data
    known = "" if data.y is None else f" · class {data.classes[data.y[graph]]}"
    return f"{data.graph_ids[graph]}{known} · {data.sizes[graph]:,} nodes"


def node_title(one: Inspection, node: int) -> str:
    return f"{one.names[node]} · {kind(one, node)}"
