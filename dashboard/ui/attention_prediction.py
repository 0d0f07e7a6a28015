"""The Attention page's views of the prediction: who contributes to it, and what would change it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.outcomes import final_title, model_title, outcomes
from u2gnn_lab.figures.on_graph import without_node
from u2gnn_lab.run import Run
from ui import focus, view
from ui.attention_node import CAUTION, Spot
from ui.chart import chart
from ui.text import plain

_LONGEST_LIST = 200
# In the address: "edge-4-5" cuts an edge, "node-4" removes a node, "label-4-2" gives it label 2.
_EDIT = re.compile(r"(?:edge|label)-\d{1,9}-\d{1,9}|node-\d{1,9}")


def verdict(run: Run, one: Inspection, item: int | None, target: int) -> str:
    """Which model the page shows, and what that model predicts. A new graph has no `item`."""
    who = plain(final_title(run) if item is None else model_title(run, one.fold, item))
    if not run.score:
        return f"This is {who}."
    said, judged, wrong = one.verdict(target)
    judged = f":red[**{plain(judged)}**]" if wrong else plain(judged)
    return f"Predicted **{plain(said)}**, by {who}. {judged}"


def other_classifier(run: Run, item: int | None, target: int) -> str:
    """Where the run's score comes from a model that this page cannot show, it says so."""
    if not run.score or "table" not in run.sources:
        return ""
    row = outcomes(run, "held-out", "table", target).iloc[item]
    theirs = f"never tested this {run.task.level.noun}"
    if row["fold"] >= 0:
        theirs = f"predicts {run.task.target.phrase(row['prediction'])}"
    return (
        "The run's score, and the table's map, come from another classifier, on the table of node "
        f"rows. That one {theirs}. The table has no attention, and no rows for an edited graph, so "
        "this page follows the encoder."
    )


def contributions(spot: Spot) -> None:
    one, whole = spot.one, spot.run.task.target
    outputs = one.logits.iloc[whole.part(np.arange(whole.width), spot.target)]
    titles = dict(
        zip(map(str, outputs.index), whole.column(spot.target).output_phrases(), strict=True)
    )
    target, versus = str(outputs.idxmax()), None
    left, right = st.columns([10, 9], gap="medium")
    with right:
        if len(titles) > 1:
            target, versus = _choose_outputs(titles, target)
        chart(figures.contribution_sum(one, target=target, versus=versus), "sum")
        st.caption(
            "A graph's embedding is the sum of its nodes' encodings, and each output is linear "
            "in it. So an output splits exactly into one share for each node, plus a bias."
        )
    with left:
        spot.draw(figures.contributions(one, target=target, versus=versus, node=spot.node))
        shares = one.contributions().iloc[spot.node].rename(str)
        share = shares[target] - (shares[versus] if versus else 0)
        st.caption(
            f"Orange raises it and blue lowers it: {spot.name()} adds **{share:+.3f}**. A "
            "node's share also reflects the neighbours that it attended to."
        )


def _choose_outputs(titles: dict[str, str], usual: str) -> tuple[str, str | None]:
    titles = {value: title.removeprefix("score of ") for value, title in titles.items()}
    first, second = st.columns(2)
    with first:
        target = view.select("Score of the class", "class", titles, usual, clears=["versus"])
    with second:
        others = {value: title for value, title in titles.items() if value != target}
        why = "Only the gap between two classes' scores decides the prediction."
        options = {"(nothing)": "nothing"} | others
        versus = view.select("Less the score of", "versus", options, help=why)
    return target, versus if versus in others else None


def what_if(spot: Spot) -> None:
    before, node = spot.one, spot.node
    try:
        after = _edited(before, _edits())
    except (LabError, IndexError):
        st.error("The link's edits do not fit this graph.", icon=":material/link_off:")
        st.button("Reset", on_click=view.update, kwargs={"edits": None})
        return
    left, right = st.columns([10, 9], gap="medium")
    with left:
        if node in after.origin:
            place = int(np.searchsorted(after.origin, node))
            near = after.origin[after.neighbors(place)].tolist()
            spot.draw(figures.attention_graph(after, node=place, **spot.stage))
        else:
            near = []
            spot.draw(without_node(after, node))
            st.caption(f"You removed {spot.name()}. Click another node to follow its weights.")
        st.caption(f"{CAUTION} An edit tests it: watch whether the prediction moves too.")
    with right:
        _editor(spot, near, after.origin.tolist())
        chart(figures.what_if(before, after, node, target=spot.target, **spot.stage), "what-if")
        st.caption("The model stays as it is. Nodes whose surroundings changed draw again.")
        if spot.run.config.atom_features and before.graph.smiles:
            st.caption("Atoms keep their charge, hydrogens and rings. For those, edit the SMILES.")


def _edits() -> list[str]:
    return [edit for edit in (view.get("edits") or "").split(".") if edit]


def _of_kind(edits: list[str], kind: str) -> list[list[int]]:
    return [[*map(int, edit.split("-")[1:])] for edit in edits if edit.startswith(kind)]


def _edited(one: Inspection, edits: list[str]) -> Inspection:
    if not all(map(_EDIT.fullmatch, edits)):
        raise LabError("That is not an edit.")
    if not edits:
        return one
    return one.edit(
        [(u, v) for u, v in _of_kind(edits, "edge")],
        [v for (v,) in _of_kind(edits, "node")],
        {v: one.graph.label_names[label] for v, label in _of_kind(edits, "label")},
    )


def _editor(spot: Spot, near: list[int], remaining: list[int]) -> None:
    node, names, edits = spot.node, spot.one.graph.label_names, _edits()

    def title(v: int) -> str:
        return focus.node_title(spot.one, v)

    def action(label: str, options: list[int], show: Callable[[int], str], start: str) -> None:
        """A list whose choice is applied at once, and which then empties again."""

        def changes(choice: int | None) -> dict[str, Any]:
            if choice is None:
                return {}
            earlier = [edit for edit in _edits() if edit != f"{start}-{choice}"]
            return {"node": node, "edits": ".".join([*earlier, f"{start}-{choice}"])}

        st.selectbox(
            label, options[:_LONGEST_LIST], None, show, placeholder="Choose", disabled=not options,
            **view.bind(label, None, changes),
        )  # fmt: skip

    here = [node] if node in remaining else []
    with st.container(horizontal=True):
        action("Remove its edge to", near, title, f"edge-{node}")
        nodes = list(dict.fromkeys(here + near + remaining)) if len(remaining) > 1 else []
        action("Remove a node", nodes, title, "node")
        read = set(spot.run.vocabulary.labels) if here else set()
        labels = [code for code, name in enumerate(names) if name in read]
        action("Change its label to", labels, names.__getitem__, f"label-{node}")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        done = "; ".join(_in_words(spot, edit) for edit in edits)
        st.caption(f"You {done}." if edits else f"Edit around {spot.name()}, or click another.")
        for label, left in ("Undo", ".".join(edits[:-1])), ("Reset", ""):
            st.button(
                label, on_click=view.update, kwargs={"edits": left or None}, disabled=not edits
            )


def _in_words(spot: Spot, edit: str) -> str:
    kind, *numbers = edit.split("-")
    first, last = int(numbers[0]), int(numbers[-1])
    if kind == "edge":
        return f"cut {spot.name(first)} from {spot.name(last)}"
    if kind == "label":
        return f"changed {spot.name(first)} to {plain(spot.one.graph.label_names[last])}"
    return f"removed {spot.name(first)}"
