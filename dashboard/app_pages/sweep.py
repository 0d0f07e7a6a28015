"""The form that starts a sweep of U2GNN's settings."""

from typing import Any

import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.form import Form, recent, require_targets
from ui.text import guard, header, plain

from u2gnn_lab.config import OPTIONS
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import NOT_SEARCHED, expand, read_grid, read_values, suggested

GRIDS = {"steps-neighbors": "T and N", "paper": "The paper's whole grid", "own": "My own"}


def ask_for_grid(usual: str) -> dict[str, str]:
    """Ask which settings to vary. Return each one's values, as typed."""
    names = [name for name in OPTIONS if name not in NOT_SEARCHED]
    varied = [name for name in (view.get("vary") or usual).split(",") if name in names]
    binding = view.bind("vary", varied, lambda chosen: {"vary": ",".join(chosen) or ","})
    st.multiselect("Settings to vary", names, **binding)
    with st.container(horizontal=True):
        return {name: values_of(name) for name in varied}


def values_of(name: str) -> str:
    parameter = f"{name}.values"
    text = view.get(parameter) or ", ".join(map(str, suggested(name))).lower()
    binding = view.bind(parameter, text, lambda new: {parameter: new or None})
    about = f"{OPTIONS[name].help} Each is {OPTIONS[name].allowed}."
    st.text_input(f"Values of {plain(name)}", help=about, width=260, **binding)
    return text


def most_candidates() -> str | None:
    binding = view.bind(
        "budget", view.get("budget") or "", lambda new: {"budget": new.strip() or None}
    )
    st.text_input("Most candidates", placeholder="All", width=150, **binding)
    return view.get("budget")


def search(form: Form, grid: Any, singly: bool, most: str | None) -> tuple[dict[str, Any], str]:
    """Return the arguments for `sweep`, and a sentence that says what they will train."""
    if isinstance(grid, dict):
        grid = {name: read_values(name, text) for name, text in grid.items()}
    if most is not None and not (most.isdecimal() and len(most) < 10 and int(most)):
        raise LabError(f"Most candidates must be a whole number from 1; got {most!r:.40}.")
    grid, budget = read_grid(grid, form.config), int(most) if most else None
    count = len(expand(grid, form.config.resolve(form.data), singly, budget))
    searched = "; ".join(f"{name}: {', '.join(map(str, values))}" for name, values in grid.items())
    arguments = {"grid": grid, "one_at_a_time": singly, "budget": budget}
    return arguments, f"{count:,} to train, each as long as one run. {searched}."


corner = header("Sweep", "Search the settings. Each fold chooses on its own validation graphs.")
with st.container(), guard():
    data = choose_dataset(corner)
    require_targets(data)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            about = "T and N, in the unsupervised mode, redraws the paper's Figures 2, 4 and 5."
            is_u2gnn = view.get("model") in (None, "u2gnn")  # no other network has T and N
            usual = "steps-neighbors" if is_u2gnn else "own"
            kind = view.switch("Grid", "grid", GRIDS, usual, clears=["singly"], help=about)
            most = most_candidates()
            singly = view.toggle("One setting at a time", "singly", kind == "steps-neighbors")
        with st.container():
            varied = "steps" if is_u2gnn else "learning_rate"
            grid = ask_for_grid(varied) if kind == "own" else kind
        form, arguments, words = Form(data), dict[str, Any](), ""
        with form.checking():
            arguments, words = search(form, grid, singly, most)
        form.submit("Sweep", "tune", lambda: form.request("sweep", **arguments))
        if not form.problems:
            st.caption(plain(words))
recent("sweep")
