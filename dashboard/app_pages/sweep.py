"""Search U2GNN's settings, and draw the score against each."""

from typing import Any

import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.experiments import Experiment, choose_splits, downloads, require_classes
from ui.settings import config_form, remembered
from ui.text import chart, header, plain

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.experiments.grids import NOT_SEARCHED, expand, read_grid, read_values, suggested
from u2gnn_lab.experiments.sweep import Sweep

GRIDS = {"steps-neighbors": "T and N", "paper": "The paper's whole grid", "own": "My own"}


def own_grid(base: Config) -> dict[str, list[Any]]:
    names = [n for n, o in OPTIONS.items() if n not in NOT_SEARCHED and o.only in ("", base.mode)]
    chosen = st.multiselect("Settings to vary", names, ["steps"])
    grid = {}
    with st.container(horizontal=True):
        for name in chosen:
            start = ", ".join(map(str, suggested(name))).lower()
            about = f"{OPTIONS[name].help} Each is {OPTIONS[name].allowed}."
            grid[name] = st.text_input(f"Values of {plain(name)}", start, help=about, width=260)
    return {name: read_values(name, text) for name, text in grid.items()}


def show(sweep: Sweep) -> None:
    (st.info if sweep.score else st.error)(plain(sweep.summary()))
    if sweep.score:
        chart(sweep.figure(), "sweep")
        notes = []
        if len(sweep.grid) > 1 and sweep.one_at_a_time:
            notes.append("Each panel varies one setting, and holds the others.")
        elif len(sweep.grid) > 1:
            notes.append("At each point, every fold chose the other settings for itself.")
        if sweep.base["mode"] == "supervised":
            notes.append("Validation scores run high, because those graphs chose the epoch.")
        st.caption(" ".join(notes))
    st.dataframe(sweep.readable(), hide_index=True)
    with st.container(horizontal=True):
        if sweep.score and st.button("Train the best on validation", icon=":material/play_arrow:"):
            remembered().clear()
            remembered().update(sweep.best_config.to_dict())
            view.go("train")
        downloads(sweep, "sweep")


data = choose_dataset(
    header("Sweep", "Search U2GNN's settings. Each fold chooses on its own validation graphs.")
)
require_classes(data)
experiment = Experiment("sweep", view.get("dataset"))
with st.container(border=True):
    config = config_form(data, "sweep")
    base = config.resolve(data.catalogue_name)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        kind = st.segmented_control(
            "Grid", GRIDS, default="steps-neighbors", required=True, format_func=GRIDS.__getitem__,
            help="T and N, in the unsupervised mode, redraws the paper's Figures 2, 4 and 5.",
        )  # fmt: skip
        budget = st.number_input("Most candidates", 1, value=None, placeholder="All", width=170)
        singly = st.toggle("One setting at a time", kind == "steps-neighbors")
    grid = read_grid(own_grid(base) if kind == "own" else kind, config)
    count = len(expand(grid, base, singly, budget))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        splits = choose_splits(data)
        asked = experiment.button("tune")
    searched = "; ".join(f"{name}: {', '.join(map(str, values))}" for name, values in grid.items())
    st.caption(plain(f"{count:,} to train, each as long as one run. {searched}."))
if asked:
    experiment.start(
        data, grid=grid, one_at_a_time=singly, budget=budget, splits=splits, **config.to_dict()
    )
if result := experiment.result():
    show(Sweep.from_json(result))
