"""What if's edits. They stand in the address, and every view of the graph shows them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import predicts
from ui import focus, view
from ui.attention_node import Spot
from ui.text import plain

_LONGEST_LIST = 200
# In the address: "edge-4-5" cuts an edge, "node-4" removes a node, "label-4-2" gives it label 2.
_EDIT = re.compile(r"(?:edge|label)-\d{1,9}-\d{1,9}|node-\d{1,9}")


def apply(spot: Spot) -> Spot:
    """Return the spot after the edits. If they cannot be made, say why and end the page."""
    if not _edits():
        return spot
    graph = spot.inspection.graph
    if not all(_fits(edit, spot) for edit in _edits()):
        st.error("The link's edits do not fit this graph.", icon=":material/link_off:")
        st.button("Reset", on_click=view.update, kwargs={"edits": None})
        raise view.Done
    changes: dict[str, Any] = {
        "remove_edges": [(u, v) for u, v in _of_kind("edge")],
        "remove_nodes": [v for (v,) in _of_kind("node")],
        "relabel": {v: graph.label_names[label] for v, label in _of_kind("label")},
    }
    try:
        after = spot.inspection.edit(**changes)
    except LabError as error:
        st.warning(plain(error), icon=":material/block:")
        summary(spot)
        raise view.Done from None
    try:
        if predicts(spot.run) and after.item is not None:
            _ = after.logits
    except Exception:  # a user's model may fail on the edited graph, and there must be a way back
        summary(spot)
        raise
    remaining = after.origin.tolist()
    node = remaining.index(spot.node) if spot.node in remaining else -1
    line = f"view = view.edit({', '.join(f'{k}={v!r}' for k, v in changes.items() if v)})"
    return replace(spot, inspection=after, node=node, unedited=spot, edit_lines=(line,))


def _fits(edit: str, spot: Spot) -> bool:
    if not _EDIT.fullmatch(edit):
        return False
    graph, kind = spot.inspection.graph, edit.partition("-")[0]
    node, *others = map(int, edit.split("-")[1:])
    if node >= graph.num_nodes:
        return False
    allowed = spot.inspection.neighbors(node) if kind == "edge" else range(len(graph.label_names))
    return all(other in allowed for other in others)


def marked(titles: Mapping[int, str], label_names: Sequence[str]) -> dict[int, str]:
    """Add to the titles of a graph's nodes what the edits did to them."""
    marks = {v: f" → {label_names[n]}" for v, n in _of_kind("label") if n < len(label_names)}
    marks |= {v: " · removed" for (v,) in _of_kind("node")}
    return {node: title + marks.get(node, "") for node, title in titles.items()}


def editor(spot: Spot) -> None:
    before, origin = spot.unedited or spot, spot.inspection.origin.tolist()
    node, names = before.node, before.inspection.graph.label_names

    def nodes(positions: Sequence[int]) -> dict[int, str]:
        """Title these nodes of the edited graph, under their positions in the unedited one."""
        listed = list(dict.fromkeys(positions))[:_LONGEST_LIST]
        return {origin[v]: focus.node_title(spot.inspection, v) for v in listed}

    def action(label: str, titles: Mapping[int, str], start: str) -> None:
        """Show a list whose choice is applied at once, and which then empties again."""

        def changes(choice: int | None) -> dict[str, Any]:
            if choice is None:
                return {}
            edits = [edit for edit in _edits() if edit != f"{start}-{choice}"]
            edits.append(f"{start}-{choice}")
            return {
                "graph": spot.position,
                "node": node,
                "neighbor": None,
                "edits": ".".join(edits),
            }

        how = view.choices(label, None, titles, changes)
        st.selectbox(label, index=None, placeholder="Choose", disabled=not titles, **how)

    here = [] if spot.removed else [spot.node]
    near = [] if spot.removed else spot.inspection.neighbors(spot.node).tolist()
    removable = [*here, *near, *range(len(origin))] if len(origin) > 1 else []
    read = set(spot.run.vocabulary.labels) if here else set()
    labels = {code: name for code, name in enumerate(names) if name in read}
    with st.container(horizontal=True):
        action("Remove its edge to", nodes(near), f"edge-{node}")
        action("Remove a node", nodes(removable), "node")
        action("Change its label to", dict([*labels.items()][:_LONGEST_LIST]), f"label-{node}")
    summary(spot)


def summary(spot: Spot) -> None:
    """Put the edits into words, with Undo and Reset."""
    edits, before = _edits(), spot.unedited or spot
    text = f"Edit around {before.name()}, or click another."
    if edits:
        text = f"You {'; '.join(_in_words(before, edit) for edit in edits)}."
    if spot.unedited:
        text = f"**The graph is edited.** {text}"
        if spot.inspection.graph.smiles:
            text += f" It is now {plain(spot.inspection.graph.smiles[0])}"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="edits"):
        st.caption(text)
        for label, left in ("Undo", ".".join(edits[:-1])), ("Reset", ""):
            st.button(
                label, on_click=view.update, kwargs={"edits": left or None}, disabled=not edits
            )


def _edits() -> list[str]:
    return [edit for edit in (view.get("edits") or "").split(".") if edit]


def _of_kind(kind: str) -> list[list[int]]:
    edits = [edit for edit in _edits() if edit.startswith(kind) and _EDIT.fullmatch(edit)]
    return [[*map(int, edit.split("-")[1:])] for edit in edits]


def _in_words(spot: Spot, edit: str) -> str:
    kind, *numbers = edit.split("-")
    first, last = int(numbers[0]), int(numbers[-1])
    if kind == "edge":
        return f"cut {spot.name(first)} from {spot.name(last)}"
    if kind == "label":
        return f"changed {spot.name(first)} to {plain(spot.inspection.graph.label_names[last])}"
    return f"removed {spot.name(first)}"
