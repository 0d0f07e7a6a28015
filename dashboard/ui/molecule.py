"""A molecule that the user types: its prediction, its atoms' shares, and how far to trust it."""

import pandas as pd
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import inspect, nearest
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.run import Run
from ui import focus, view
from ui.attention_prediction import verdict
from ui.chart import chart
from ui.text import notices, plain

_NEAREST = 6


def ask(run: Run) -> str | None:
    def changes(text: str) -> dict[str, object]:
        return {**dict.fromkeys(focus.OF_ONE_GRAPH), "smiles": text.strip() or None}

    how = view.bind("smiles", view.get("smiles") or "", changes)
    st.text_input("SMILES", placeholder="Paste one, such as CC(=O)Oc1ccccc1C(=O)O", **how)
    return view.get("smiles")


@focus.cached()
def open_molecule(run: Run, smiles: str) -> Inspection:
    if not run.data.smiles:
        raise LabError("This run did not train on molecules read from SMILES.")
    return inspect(run, [smiles])  # in a list, so that it is never taken for an id or a path


@focus.cached(show_spinner="Asking every model")
def _trust(run: Run, smiles: str) -> pd.Series:
    return run.trust([smiles]).iloc[0]


def show_doubts(run: Run, smiles: str, target: int) -> None:
    if not run.score:
        return
    row = _trust(run, smiles)
    if row["unfamiliar"]:
        st.warning(
            "**This molecule is unlike those that the model trained on,** so the prediction is a "
            f"guess: it lies {row['distance']:.1f} times as far from them as their own outliers.",
            icon=":material/explore_off:",
        )
    spread = row.filter(regex="spread$").iloc[target]
    if pd.isna(spread):
        st.caption("This run has one model. Train with repeats to see how far models disagree.")
    else:
        st.caption(
            f"The run's fold and seed models differ by a standard deviation of {spread:.2g}."
        )


def try_one(run: Run) -> None:
    """For a run's page."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        smiles, target = ask(run), focus.choose_target(run.data)
    if not smiles:
        return
    with notices():
        one = open_molecule(run, smiles)
    to = {"run": run.path.name, "smiles": smiles, "target": target or None}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.container(key="verdict", width="stretch").markdown(verdict(run, one, None, target))
        view.link("Open in Attention", "attention", to, "hub", button="molecule")
    show_doubts(run, smiles, target)
    left, right = st.columns(2, gap="large")
    with left:
        if reason := one.unavailable("contributions"):
            chart(figures.graph(one.graph), "molecule", smiles)
            st.caption(plain(reason))
        else:
            st.markdown("**What each atom contributes**")
            part = run.task.target.part(one.logits.to_numpy(), target)
            output = one.logits.index[target * len(part) + part.argmax()]
            chart(figures.contributions(one, target=output), "molecule", smiles)
    with right:
        st.markdown("**The nearest training molecules**")
        _show_nearest(run, smiles, target)


def _show_nearest(run: Run, smiles: str, target: int) -> None:
    table = nearest(run, [smiles], _NEAREST)
    captions = [f"<b>graph {name}</b>" for name in theme.shortened(table["graph"], 12)]
    for row, (position, distance) in enumerate(
        zip(table["position"], table["distance"], strict=True)
    ):
        if run.task.known and (column := run.task.known.column(target)).known[position, 0]:
            captions[row] += f"<br>{theme.short(column.phrase(column.written(position, 0)))}"
        captions[row] += f"<br>distance {distance:.3g}"
    chart(graphs.thumbnails(run.data, table["position"].tolist(), captions), "nearest", smiles)
