"""Molecules that the user pastes: their predictions, their atoms' shares, and how far to trust."""

import re

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import export, figures
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import inspect, nearest
from u2gnn_lab.explain.inspection import Inspection, with_label_names
from u2gnn_lab.explain.outcomes import ranked_outputs
from u2gnn_lab.explain.wording import number, phrase
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.attention_node import Spot
from ui.attention_prediction import headline
from ui.chart import chart
from ui.text import download, notices, plain, show_table, warn

TRUST = (
    "*Low* to *high*, or the *plausible* classes, held the truth for 90% of the held-out graphs. "
    "*Spread* is how much the run's models disagree. An *unfamiliar* graph is unlike those that "
    "they trained on, so its prediction is a guess."
)
_NEAREST = 6
_LONGEST_ADDRESS = 8000  # characters of SMILES; a server refuses an address much longer
_BETWEEN = re.compile(r"[\s,;]+")
_EXAMPLE = "CC(=O)Oc1ccccc1C(=O)O aspirin\nCCO"
Molecules = tuple[tuple[str, str], ...]  # each one's SMILES and name


@st.cache_resource(max_entries=8, show_spinner=False)
def read_list(text: str) -> tuple[Molecules, list[str]]:
    """A SMILES on each line, with or without a name after it; and what cannot be read."""
    lines, words = text.splitlines(), _BETWEEN.split(text.strip(" ,;"))
    if len(lines) == 1 and all(map(chemistry.is_smiles, words)):
        lines = words
    rows = {n: _BETWEEN.split(line.strip(), 1) for n, line in enumerate(lines, 1) if line.strip()}
    problems = chemistry.molecules([row[0] for row in rows.values()], scaffolds=False).problems
    good, bad = [], []
    for (line, (smiles, *name)), problem in zip(rows.items(), problems, strict=True):
        if problem:
            bad.append(f"line {line}: " * (len(rows) > 1) + f"{smiles[:80]!r} {problem}")
        else:
            good.append((smiles, "".join(name) or str(line)))
    if not good:
        raise LabError(f"{bad[0][0].upper()}{bad[0][1:]}.")
    return tuple(good), bad


@focus.cached()
def open_molecule(run: Run, smiles: str) -> Inspection:
    if not run.data.smiles:
        raise LabError("This run did not train on molecules read from SMILES.")
    with notices():  # `show_doubts` has them
        return inspect(run, with_label_names(run.read_new([smiles]), run.data.label_names))


@focus.cached(show_spinner="Asking every model")
def _applied(run: Run, molecules: Molecules, by: str) -> tuple[pd.DataFrame, list[str]]:
    """Their predictions or, from a run without targets, their embeddings; and the warnings."""
    with notices() as notes:
        data = run.read_new(pd.DataFrame(molecules, columns=["smiles", "name"]))
        if run.score:
            return export.predictions(run, data, trust=True, by=by), notes
        return export.embeddings(run, data), notes


def show_doubts(run: Run, smiles: str, target: int) -> None:
    table, notes = _applied(run, ((smiles, smiles),), "network")
    if not run.score:
        warn(notes)
        return
    warn(note for note in notes if "nothing like" not in note)
    row = table.iloc[0]
    if row["unfamiliar"]:
        st.warning(
            "**This molecule is unlike those that the model trained on,** so the prediction is a "
            f"guess: {plain(row['reason'])}.",
            icon=":material/explore_off:",
        )
    spread = row.filter(regex="spread$").iloc[target]
    if run.data.classes:
        said = f"Plausible at 90%: {row.filter(regex='plausible$').iloc[target]}."
    else:
        low, high = (number(row.filter(regex=f"{end}$").iloc[target]) for end in ("low", "high"))
        said = f"The 90% interval is {low} to {high}."
    if not pd.isna(spread):
        said += f" The run's models differ by a standard deviation of {spread:.2g}."
    st.caption(plain(said))


def choose_predictor(run: Run) -> str:
    """Offer the network, the forest and the blend. Start on the one that validated best."""
    if not run.has_forest:
        return "network"
    titles = {name: name.title() for name in ("network", "forest", "blend")}
    titles[run.best] += " (best on validation)"
    return view.switch("Predict with", "by", titles, run.best)


def try_some(run: Run) -> None:
    """For a run's page."""
    focus.require_model(run)
    if not (text := _ask()):
        return
    molecules, unread = read_list(text)
    if unread:
        warn([f"Left out {listed(unread, 10)}."])
    chosen = view.number("molecule", range(len(molecules))) or 0
    if len(molecules) > 1 or run.winner:
        _show_all(run, molecules)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(molecules) > 1:
            titles = {n: f"{name} · {smiles}" for n, (smiles, name) in enumerate(molecules)}
            focus.pick("Look closer at", "molecule", chosen, titles, [])
        target = focus.choose_target(run.data)
    _show_one(run, molecules[chosen][0], target)


def _ask() -> str:
    def changes(text: str) -> dict[str, object]:
        long = len(text) > _LONGEST_ADDRESS
        view.passing()["smiles"] = text if long else ""
        return {"smiles": None if long else text or None, "molecule": None}

    text = view.get("smiles") or view.passing().get("smiles", "")
    label = "SMILES, one on each line. A name may follow each"
    st.text_area(label, placeholder=_EXAMPLE, **view.bind("smiles", text, changes))
    st.button("Predict", type="primary", on_click=view.update)  # leaving the box is what sends it
    if len(text) > _LONGEST_ADDRESS:
        st.caption("This list is too long for the page's address, so a reload forgets it.")
    return text.strip()


def _show_all(run: Run, molecules: Molecules) -> None:
    table, notes = _applied(run, molecules, choose_predictor(run))
    warn(notes if len(molecules) > 1 else [])
    show_table(table)
    if run.score:
        st.caption(TRUST)
    kind = "predictions" if run.score else "embeddings"
    download(f"Download the {kind}", lambda: export.to_csv(table), f"{kind}.csv", mime="text/csv")


def _show_one(run: Run, smiles: str, target: int) -> None:
    one = open_molecule(run, smiles)
    to = {"run": run.path.name, "smiles": smiles, "target": target or None}
    with st.container(horizontal=True, vertical_alignment="center"):
        spot = Spot(run, smiles, None, one, 0, target)
        st.container(key="verdict", width="stretch").markdown(headline(spot))
        view.link("Open in Attention", "attention", to, "hub", button="molecule")
    show_doubts(run, smiles, target)
    left, right = st.columns(2, gap="large")
    with left:
        if reason := one.unavailable("contributions"):
            chart(figures.graph(one.graph), "molecule", smiles)
            st.caption(plain(reason))
        else:
            st.markdown("**What each atom contributes**")
            best, second, *_ = *ranked_outputs(one, target), None
            chart(figures.contributions(one, target=best, versus=second), "molecule", smiles)
    with right:
        st.markdown("**The nearest training molecules**")
        _show_nearest(run, smiles, target)


def _show_nearest(run: Run, smiles: str, target: int) -> None:
    with notices():
        table = nearest(run, [smiles], _NEAREST)
    captions = [f"<b>{name}</b>" for name in theme.shortened(table["graph"], 18)]
    for row, position in enumerate(table["position"]):
        if run.task.known and (column := run.task.known.column(target)).known[position, 0]:
            truth = phrase(run.data, np.asarray(column.data.labels)[position])
            captions[row] += f"<br>{theme.short(truth)}"
        captions[row] += f"<br>distance {table['distance'][row]:.3g}"
    chart(graphs.thumbnails(run.data, table["position"].tolist(), captions), "nearest", smiles)
