"""The Attention page's views of the prediction: who contributes to it, and what would change it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.explain.inspection import Inspection
from ui import focus
from ui.attention_node import CAUTION, Spot, node_picker
from ui.text import chart, plain

_LONGEST_LIST = 200
Edit = tuple[str, int, Any]  # ("edge", u, v), ("node", v, None) or ("label", v, label)


def contributions(spot: Spot) -> None:
    one = spot.one
    if spot.run.config.mode != "supervised":
        st.info(
            "Contributions need a supervised run: there, the class score is a sum over the nodes. "
            "This run learned without classes."
        )
        return
    classes, ranking = [str(c) for c in one.logits.index], np.argsort(-one.logits.to_numpy())
    left, right = st.columns([10, 9], gap="medium")
    with right:
        st.markdown(_verdict(one))
        first, second = st.columns(2)
        target = first.selectbox("Score of the class", classes, int(ranking[0]))
        versus = second.selectbox(
            "Less the score of", [c for c in classes if c != target], None, placeholder="nothing",
            help="Only the gap between two classes' scores decides the prediction.",
        )  # fmt: skip
        chart(figures.contribution_sum(one, target=target, versus=versus), "sum")
        st.caption(
            "A graph's embedding is the sum of its nodes' encodings, and a class score is linear "
            "in it. So the score splits exactly into one share for each node, plus a bias."
        )
    with left:
        node_picker(figures.contributions(one, target=target, versus=versus, node=spot.node))
        shares = one.contributions().to_numpy()[spot.node]
        share = shares[classes.index(target)] - (shares[classes.index(versus)] if versus else 0)
        st.caption(
            f"Orange raises the score and blue lowers it: {spot.name()} adds **{share:+.3f}**. A "
            "node's share also reflects the neighbours that it attended to."
        )


def _verdict(one: Inspection) -> str:
    chances, truth = one.probabilities, one.graph.labels
    who = "The final model" if one.fold is None else f"Fold {one.fold}'s model"
    best, second = one.logits.nlargest(2)
    text = (
        f"{who} predicts **class {plain(chances.idxmax())}** with {chances.max():.0%}: it scores "
        f"{best:+.3f}, and the next class {second:+.3f}."
    )
    if truth is None:
        return text
    wrong = f" That is wrong: the class is {plain(truth[0])}."
    return text + (" That is right." if truth[0] == chances.idxmax() else wrong)


def what_if(spot: Spot) -> None:
    before, node = spot.one, spot.node
    edits: list[Edit] = st.session_state.setdefault(f"edits-{spot.run.path.name}-{spot.graph}", [])
    after = before.edit(
        [(u, v) for kind, u, v in edits if kind == "edge"],
        [v for kind, v, _ in edits if kind == "node"],
        {v: label for kind, v, label in edits if kind == "label"},
    )
    present = node in after.origin
    shown = int(np.searchsorted(after.origin, node)) if present else 0
    left, right = st.columns([10, 9], gap="medium")
    with left:
        node_picker(figures.attention_graph(after, node=shown, **spot.stage))
        if not present:
            st.caption(f"You removed {spot.name()}. Click another node to follow its weights.")
        st.caption(f"{CAUTION} An edit tests it: watch whether the prediction moves too.")
    with right:
        near = after.origin[after.neighbors(shown)].tolist() if present else []
        _editor(spot, edits, near, after.origin.tolist())
        chart(figures.what_if(before, after, node, **spot.stage), "what-if")
        st.caption("The model stays as it is. Nodes whose surroundings changed draw again.")


def _editor(spot: Spot, edits: list[Edit], near: list[int], remaining: list[int]) -> None:
    def title(v: int) -> str:
        return focus.node_title(spot.one, v)

    def action(label: str, options: list, show: Callable, edit: Callable[[Any], Edit]) -> None:
        """A list whose choice is applied at once, and which then empties again."""

        def apply() -> None:
            if st.session_state[label] is not None:
                edits.append(edit(st.session_state[label]))
            st.session_state[label] = None

        st.selectbox(
            label, options[:_LONGEST_LIST], None, show, label, on_change=apply,
            placeholder="Choose", disabled=not options,
        )  # fmt: skip

    def undo() -> None:
        del edits[-1:]

    node, here = spot.node, [spot.node] * (spot.node in remaining)
    with st.container(horizontal=True):
        action("Remove its edge to", near, title, lambda u: ("edge", node, u))
        nodes = list(dict.fromkeys(here + near + remaining)) if len(remaining) > 1 else []
        action("Remove a node", nodes, title, lambda v: ("node", v, None))
        labels = list(spot.run.vocabulary.labels) if here else []
        action("Change its label to", labels, str, lambda label: ("label", node, label))
    with st.container(horizontal=True, vertical_alignment="center"):
        words = {
            "edge": lambda u, v: f"cut {spot.name(u)} from {spot.name(v)}",
            "node": lambda v, _: f"removed {spot.name(v)}",
            "label": lambda v, label: f"made {spot.name(v)} {plain(label)}",
        }
        done = "; ".join(words[kind](a, b) for kind, a, b in edits)
        st.caption(f"You {done}." if edits else f"Edit around {spot.name()}, or click another.")
        st.button("Undo", on_click=undo, disabled=not edits)
        st.button("Reset", on_click=edits.clear, disabled=not edits)
