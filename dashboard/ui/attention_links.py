"""The Attention page's view of a link run: what it suggests for a node, and what each end reads."""

from contextlib import suppress

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.data.dataset import Name
from u2gnn_lab.data.pairs import numbered_pairs
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.attention_node import Spot
from ui.chart import chart
from ui.text import notices, plain, show_table

_COUNT = 5


@focus.cached(show_spinner="Scoring its missing links")
def _suggested(run: Run, node: Name) -> pd.DataFrame:
    with notices():
        return run.suggest(node, _COUNT)


@focus.cached()
def default_node(run: Run, favourite: int) -> int:
    """Choose a node to open on. A hub may be joined to every other, and then has no suggestions."""
    names = run.data.node_names(0)
    for node in [favourite, *np.argsort(run.data.degrees, kind="stable")[:10].tolist()]:
        with suppress(LabError):
            _suggested(run, names[node])
            return node
    return favourite


def suggestions(spot: Spot) -> None:
    run, inspection = spot.run, spot.inspection
    if spot.unedited:
        st.info("Links are suggested for the graph as it is. Reset the edits to see them.")
        return
    node = inspection.names[spot.node]
    try:
        table = _suggested(run, node)
    except LabError as error:
        st.info(plain(f"There is nothing to suggest. Node {error} Choose another node."))
        return
    ends = numbered_pairs(run.data, table[["source", "target"]])[:, 1].tolist()
    wanted = view.number("neighbor", range(len(inspection.names)))
    chosen = ends.index(wanted) if wanted in ends else 0

    def clicked(nodes: list[int]) -> None:
        known = nodes[0] in ends
        view.update(neighbor=nodes[0] if known else None, node=spot.node if known else nodes[0])

    left, right = st.columns([10, 9], gap="medium")
    with left:
        figure = figures.suggested_links(run, node, chosen=chosen, table=table)
        chart(figure, "links", (run.path.name, node), clicked)
        st.caption("Click a suggestion to look at it, or any other node for its own suggestions.")
    with right:
        titles = {end: str(inspection.names[end]) for end in ends}
        focus.pick("Suggested link to", "neighbor", ends[chosen], titles, [], width=220)
        show_table(table)
        st.caption(
            "A score ranks pairs, and is no probability: training saw as many non-edges as edges. "
            "It also reads how close the two nodes are, which attention does not show."
        )
        if run.data.sides is not None:
            st.caption(
                "Links cross between the two sides, so a pair shares no neighbour. "
                "*Paths of three* counts the ways from one end to the other along three edges."
            )
        if getattr(run.data, "ordered", False):
            st.caption("These links start at this node. Their reverses have scores of their own.")
    if not inspection.unavailable("attention"):
        pair = {"weights": spot.node, "other-weights": ends[chosen]}
        for cell, (key, end) in zip(st.columns(2, gap="medium"), pair.items(), strict=True):
            with cell:
                st.markdown(f"**Where node {plain(inspection.names[end])} looks**")
                chart(figures.attention_weights(inspection, node=end, **spot.stage), key)
    spot.python(f"run.suggest({node!r}, {_COUNT})")
