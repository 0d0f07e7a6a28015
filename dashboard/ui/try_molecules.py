"""Molecules that the user pastes on a run's page: their predictions, and how far to trust them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import export, figures
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import read_pasted
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.outcomes import ranked_outputs
from u2gnn_lab.explain.space import most_similar
from u2gnn_lab.explain.wording import number, phrase
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.chart import chart
from ui.text import download_table, notices, plain, show_table, warn

TRUST = (
    "*Low* to *high*, or the *plausible* classes, should hold the truth 90% of the time. *Spread* "
    "is how much the run's models disagree. An *unfamiliar* graph is unlike those that they "
    "trained on, so its prediction is a guess."
)
_NEAREST = 6
_LONGEST_ADDRESS = 8000  # characters of SMILES; a server refuses an address much longer
_EXAMPLE = "CC(=O)Oc1ccccc1C(=O)O aspirin\nCCO"


@dataclass(frozen=True)
class Pasted:
    """The molecules that could be read. Row n of each part is the same molecule."""

    rows: pd.DataFrame  # as they were pasted
    data: GraphDataset
    table: pd.DataFrame  # their predictions or, from a run without targets, their embeddings
    notes: list[str]


def show(run: Run, by: str) -> None:
    focus.require_model(run)
    text = _ask()
    if not text:
        return
    pasted = _apply(run, text, by)
    warn(pasted.notes)
    show_table(pasted.table)
    if run.score:
        st.caption(TRUST)
    kind = "predictions" if run.score else "embeddings"
    file = f"{kind}-{by}.csv" if run.has_forest else f"{kind}.csv"
    download_table(f"Download the {kind}", pasted.table, file)

    data = pasted.data
    chosen = view.number("molecule", range(len(data))) or 0
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(data) > 1:
            pairs = zip(data.graph_ids, data.smiles, strict=True)
            titles = [" · ".join(dict.fromkeys(map(str, pair))) for pair in pairs]
            focus.pick("Look closer at", "molecule", chosen, dict(enumerate(titles)), [])
        target = focus.choose_target(run.data)
    _show_prediction(run, pasted, chosen, target, by)
    left, right = st.columns(2, gap="large")
    with left:
        _show_atoms(_inspect(run, text, by, chosen), target, by)
    with right:
        _show_nearest(run, data.smiles[chosen], target)


def _ask() -> str:
    def changes(text: str) -> dict[str, object]:
        long = len(text) > _LONGEST_ADDRESS
        view.passing()["smiles"] = text if long else ""
        return {"smiles": None if long else text or None, "molecule": None}

    text = view.get("smiles") or view.passing().get("smiles", "")
    label = "SMILES, one on each line and with or without names, or cells from a spreadsheet"
    st.text_area(label, placeholder=_EXAMPLE, **view.bind("smiles", text, changes))
    st.button("Predict", type="primary", on_click=view.update)  # leaving the box is what sends it
    if len(text) > _LONGEST_ADDRESS:
        st.caption("This list is too long for the page's address, so a reload forgets it.")
    return text if text.strip() else ""


@focus.cached(show_spinner="Asking every model")
def _apply(run: Run, text: str, by: str) -> Pasted:
    with notices() as notes:
        rows = read_pasted(text)
        problems = chemistry.molecules(list(rows["smiles"]), scaffolds=False).problems
        pairs = zip(rows["smiles"], problems, strict=True)
        unread = [f"{smiles[:80]!r} {problem}" for smiles, problem in pairs if problem]
        if len(unread) == len(rows):
            raise LabError(f"{unread[0]}.")
        if unread:
            notes.append(f"Left out: {listed(unread, 10)}.")
        rows = rows[[not problem for problem in problems]]
        data = run.read_new(rows)
        if run.score:
            table = export.predictions(run, data, trust=True, by=by)
        else:
            table = export.embeddings(run, data)
    return Pasted(rows, data, table, notes)


@focus.cached()
def _inspect(run: Run, text: str, by: str, chosen: int) -> Inspection:
    with notices():  # the table gives each reason for doubt
        return inspect(run, _apply(run, text, by).data.subset([chosen]))


def _show_prediction(run: Run, pasted: Pasted, chosen: int, target: int, by: str) -> None:
    """Put one row of the table in words, so that the two cannot disagree."""
    text = pasted.data.smiles[chosen]
    if run.data.graph_attribute_names:  # the model reads other columns too
        text = pasted.rows.iloc[[chosen]].to_csv(sep="\t", index=False)
    to = {"run": run.path.name, "smiles": text, "target": target or None}
    row = pasted.table.iloc[chosen]
    with st.container(horizontal=True, vertical_alignment="center"):
        if run.score:
            st.container(key="verdict", width="stretch").markdown(_headline(run, row, target, by))
        view.link("Open in Attention", "attention", to, "hub", button="molecule")
    if run.score and row["unfamiliar"]:
        st.warning(
            "**This molecule is unlike those that the model trained on,** so the prediction is a "
            f"guess: {plain(row['reason'])}.",
            icon=":material/explore_off:",
        )


def _headline(run: Run, row: pd.Series, target: int, by: str) -> str:
    targets = run.task.target
    prefix = f"{targets.names[target]}: " if targets.columns > 1 else ""
    column = targets.column(target).data
    predicted = row[f"{prefix}predicted"]
    if run.data.classes:
        answer = f"{phrase(column, predicted)}, at {row[f'{prefix}p({predicted})']:.0%}"
        bounds = f"Plausible at 90%: {row[f'{prefix}plausible']}."
    else:
        answer = phrase(column, predicted)
        low, high = number(row[f"{prefix}low"]), phrase(column, row[f"{prefix}high"])
        bounds = f"The 90% interval is {low} to {high}."
    return f"Predicted **{plain(answer)}** by the {by}. {plain(bounds)}"


def _show_atoms(inspection: Inspection, target: int, by: str) -> None:
    smiles = inspection.graph.smiles[0]
    reason = inspection.unavailable("contributions")
    if reason:
        chart(figures.graph(inspection.graph), "molecule", smiles)
        st.caption(plain(reason))
        return
    st.markdown("**What each atom contributes to the network's prediction**")
    best, *others = ranked_outputs(inspection, target)
    figure = figures.contributions(inspection, target=best, versus=others[0] if others else None)
    chart(figure, "molecule", smiles)
    if by != "network":
        st.caption(f"These shares explain the network's answer, and not the {by}'s.")


def _show_nearest(run: Run, smiles: str, target: int) -> None:
    st.markdown("**The most similar training molecules**")
    positions, similarities = most_similar(run, smiles, _NEAREST)
    names = theme.shortened([run.data.graph_ids[position] for position in positions], 18)
    column = run.task.known.column(target) if run.task.known else None
    captions = []
    for name, position, similarity in zip(names, positions, similarities, strict=True):
        lines = [f"<b>{name}</b>", f"similarity {similarity:.2f}"]
        if column and column.known[position, 0]:
            truth = np.asarray(column.data.labels)[position]
            lines.insert(1, theme.short(phrase(column.data, truth)))
        captions.append("<br>".join(lines))
    chart(graphs.thumbnails(run.data, positions, captions), "nearest", smiles)
