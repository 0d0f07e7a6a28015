"""The graph, node and model in view."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from u2gnn_lab.app.jobs import models
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.outcomes import Which, fold_number
from u2gnn_lab.figures.graphs import kind
from u2gnn_lab.runs.run import Run
from ui import view
from ui.text import for_page, plain

LONGEST_LIST = 10_000
# The parameters that leave the address when the target, the graph or the run changes.
OF_ONE_TARGET = ("class", "versus", "towards")
OF_ONE_GRAPH = ("node", "neighbor", "edits", "class", "versus")
OF_ONE_RUN = (
    *OF_ONE_GRAPH,
    *("graph", "smiles", "only", "target", "towards", "handout"),
    *("fold", "network", "hop", "step", "head"),
    *("level", "source", "circled", "page", "frame"),
)


def cached(**more: Any) -> Callable:
    """Keep a function's results for every tab. A run is known by its folder and its code."""
    options: dict[str, Any] = {"max_entries": 32, "show_spinner": False} | more
    known: dict = {Run: lambda run: (str(run.path), run.created, models.stamp())}
    return st.cache_resource(hash_funcs=known, **options)


def require_model(run: Run) -> None:
    """End the page, or its part, if the run's model cannot be used."""
    if run.model_problem:
        st.info(for_page(run.model_problem), icon=":material/code_off:")
        name = models.name_for(run)
        if name not in models.choices():
            flag = plain(f"--model FILE.py:{name}")
            st.caption(f"The dashboard runs your code only if it is started with {flag}.")
        raise view.Done


def open_graph(run: Run, graph: int, which: Which, node: int = 0) -> Inspection:
    """Inspect one of the run's graphs. `which` is None for the final model."""
    fold = fold_number(run, "final" if which is None else which, run.task.level.item(graph, node))
    return _opened(run, graph, fold).at(node)


@cached()
def _opened(run: Run, graph: int, fold: int | None) -> Inspection:
    return inspect(run, graph, "final" if fold is None else fold)


def choose_target(data: GraphDataset) -> int:
    """Offer a choice among several targets, for the views that show one at a time."""
    names = {str(number): name for number, name in enumerate(data.target_names)}
    if len(names) < 2:
        return 0
    return int(view.select("Target", "target", names, clears=OF_ONE_TARGET, width=220))


def position(name: str, count: int) -> int | None:
    """Read a graph's, node's or fold's number from the address, and report one out of range."""
    value = view.number(name, range(count))
    if value is None and view.get(name) not in (None, "final", "held-out"):
        st.toast(f"The link names a {name} that is not there.", icon=":material/link_off:")
    return value


def pick(
    label: str, name: str, value: int, titles: Mapping[int, str], clears: Sequence[str], **more: Any
) -> None:
    """Let the user choose a position: from a list or, among very many, by typing it."""

    def changes(new: object) -> dict[str, Any]:
        return {**dict.fromkeys(clears), name: new}

    if len(titles) > LONGEST_LIST:
        how = view.bind(f"type-{name}", str(value), lambda text: changes(text.strip() or None))
        st.text_input(f"{label} (by position)", **how, **more)
    else:
        st.selectbox(label, **view.choices(f"pick-{name}", value, titles, changes), **more)


def node_title(inspection: Inspection, node: int) -> str:
    return f"{inspection.names[node]} · {kind(inspection, node)}"
