"""The Attention page's view of the whole dataset."""

from typing import Any

import streamlit as st
from plotly.graph_objects import Figure

from u2gnn_lab import figures
from u2gnn_lab.explain.statistics import surveyed
from u2gnn_lab.run import Run
from ui import focus, view
from ui.attention_node import CAUTION, Spot
from ui.chart import chart


@focus.cached(show_spinner="Reading every node")
def _figure(name: str, run: Run, **settings: Any) -> Figure:
    return getattr(figures, name)(run, **settings)


def survey(spot: Spot) -> None:
    run, how = spot.run, spot.stage | {"fold": spot.one.fold}
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown("**How selective is attention?**")
        chart(_figure("attention_entropy", run, **how), "entropy")
        st.caption(
            "The entropy of each node's weights. If training leaves it near 1, the model is "
            "averaging its neighbours, and attention has little to show."
        )
    with right:
        st.markdown("**Which labels attend to which?**")
        relative = view.toggle("Subtract uniform attention", "relative")
        chart(_figure("label_attention", run, relative=relative, **how), "labels")
        st.caption(
            "Mean weights mostly say which labels are neighbours. Subtracting uniform attention "
            "leaves the model's own preference. Blank pairs never meet."
        )
    if (count := len(surveyed(run))) < len(run.data):
        st.caption(f"Measured on a random {count:,} of the {len(run.data):,} graphs.")

    st.markdown("**Does it find what matters?**")
    if run.data.motif is None or not run.data.motif.any():
        st.caption(
            f"{CAUTION} To measure how well it points to the nodes that decide the class, train "
            "on MOTIF-1HOP or MOTIF-3HOP, where those are known."
        )
        return
    left, right = st.columns([2, 1], gap="large", vertical_alignment="center")
    with left:
        chart(_figure("motif_recovery", run), "motifs")
    right.caption(
        f"{CAUTION} In this dataset the nodes that decide the class are known. Each bar is the "
        "chance that a signal ranks one of them above another node of the same graph. Degree "
        "needs no model, so a useful signal must beat it. Here alone, every graph is read by the "
        "model that held it out."
    )
