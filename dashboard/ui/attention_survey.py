"""The Attention page's views of many graphs: the whole dataset, and the page to hand out."""

from functools import partial
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from u2gnn_lab import export, figures
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import predicts
from u2gnn_lab.explain.statistics import surveyed
from u2gnn_lab.figures.graphs import whose
from u2gnn_lab.figures.handout import MOST, USUAL
from u2gnn_lab.runs.run import Run
from ui import attention_methods, focus, view
from ui.attention_node import Spot
from ui.chart import chart
from ui.text import download, for_page, plain


@focus.cached(show_spinner="Reading every node")
def _figure(name: str, run: Run, **settings: Any) -> Figure:
    return getattr(figures, name)(run, **settings)


def _same_kind(run: Run, fold: int | None, kind: str) -> None:
    st.markdown(f"**Does attention favour neighbours of the same {kind}?**")
    try:
        figure = _figure("same_class_attention", run, fold=fold)
    except LabError as error:
        st.caption(plain(error))
        return
    left, right = st.columns([2, 1], gap="large", vertical_alignment="center")
    with left:
        chart(figure, "same")
    right.caption(
        f"Of the weight that a node gives its neighbours, the share that goes to its own {kind}, "
        "less what a plain average would give. Right of zero, attention prefers its own kind. "
        "Only nodes with both kinds of neighbour count, and those that the model did not train on "
        "if there are any."
    )


def survey(spot: Spot) -> None:
    parts = {
        "attention": ("How attention spreads", _attention),
        "faithfulness": ("Test the explanations", attention_methods.faithfulness),
        "neighborhoods": ("Neighbourhoods that matter", attention_methods.substructures),
    }
    titles = {name: title for name, (title, _) in parts.items()}
    usual = "faithfulness" if spot.inspection.unavailable("attention") else "attention"
    draw = parts[view.switch("Question", "ask", titles, usual, label_visibility="collapsed")][1]
    try:
        draw(spot)
    except LabError as error:
        st.info(for_page(error))


def _attention(spot: Spot) -> None:
    reason = spot.inspection.unavailable("attention")
    if reason:
        raise LabError(reason)
    run, fold = spot.run, spot.attention_fold
    how = spot.stage | {"fold": fold}
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown(f"**How selective is attention{whose(spot.inspection)}?**")
        chart(_figure("attention_entropy", run, **how), "entropy")
        st.caption(
            "The entropy of each node's weights. If training leaves it near 1, the model is "
            "averaging its neighbours, and attention has little to show."
        )
    with right:
        st.markdown("**Which nodes attend to which?**")
        relative = view.toggle("Subtract uniform attention", "relative")
        chart(_figure("label_attention", run, relative=relative, **how), "labels")
        st.caption(
            "Mean weights mostly say which kinds are neighbours. Subtracting uniform attention "
            "leaves the model's own preference. Blank pairs never meet."
        )
    count = len(surveyed(run))
    if count < len(run.data):
        st.caption(f"Measured on a random {count:,} of the {len(run.data):,} graphs.")

    arguments = f"{spot.staged('run')}, fold={fold}"
    calls = [f"lab.explain.{name}({arguments})" for name in ("entropy", "label_attention")]
    if run.data.colouring:
        _same_kind(run, fold, run.data.colouring.kind)
        calls.append(f"lab.explain.same_class_attention(run, fold={fold})")
    spot.python("\n".join(calls))


def handout(spot: Spot) -> None:
    """Let a teacher choose some graphs, or nodes, and download them as one page."""
    run, level = spot.run, spot.run.task.level.mapped
    in_view = [] if spot.item is None else [spot.item]
    chosen = in_view
    if view.get("handout") is not None:
        numbers = [text for text in str(view.get("handout")).split(",") if text.isdecimal()]
        chosen = [int(text) for text in numbers if len(text) < 12 and int(text) < len(level)]
        chosen = list(dict.fromkeys(chosen))[:MOST]

    def changes(items: list[int]) -> dict[str, object]:
        return {"handout": ",".join(map(str, items)) or ","}

    st.markdown(
        "One HTML file that opens in any browser, with no Python or network. It holds the run's "
        f"map and, for each {level.noun} that you choose, its attention"
        + (" and the methods side by side." if predicts(run) else ".")
    )
    offered = range(len(level)) if len(level) <= focus.LONGEST_LIST else [*chosen, *in_view]
    how = view.choices("handout", chosen, {item: level.name(item) for item in offered}, changes)
    label, empty = f"The {level.noun}s on the page", f"A random {min(USUAL, len(level))}"
    st.multiselect(label, max_selections=MOST, placeholder=empty, **how)
    with st.container(horizontal=True):
        page = partial(export.to_html, run, graphs=chosen or None)
        download("Download the page", page, "page.html", mime="text/html", type="primary")
        if in_view and in_view[0] not in chosen and len(chosen) < MOST:
            label = f"Add {plain(level.name(in_view[0]))}"
            st.button(label, on_click=view.update, kwargs=changes(chosen + in_view))
    st.caption(
        f"Each {level.noun} is shown without edits, by the model that held it out, and takes about "
        "a second to explain."
    )
    spot.python(f'lab.export.to_html(run, "page.html", graphs={chosen or None})')
