"""The form that starts a run."""

from pathlib import Path

import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.form import Form, recent
from ui.run_result import show_code
from ui.text import guard, header, plain

from u2gnn_lab.app.jobs import models
from u2gnn_lab.app.jobs.control import open_init, start_run
from u2gnn_lab.app.recipe import Recipe, Source
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.runs.pretrained import SHAPE
from u2gnn_lab.runs.run import Run


def offer_code(form: Form) -> None:
    """Show the code for this form, if it needs no run. A run's own page always has its code."""
    source = Source.named(str(view.get("dataset")))
    if source.path and form.splits is None and not form.problems:
        with st.expander("The same in Python, or as a command", icon=":material/code:"):
            show_code(Recipe(source, form.config, model=models.entry(form.model)))


def show_init(init: str, data: GraphDataset) -> None:
    """Say what is being fine-tuned. End the page if these graphs give it nothing to learn."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Start from scratch instead", on_click=view.update, kwargs={"init": None})
        start = open_init(init)
        name = Run(start.parent).record["init"]["name"] if isinstance(start, Path) else start.name
        st.markdown(
            f"**Fine-tuning {plain(name)}.** Its encoder fixes the model's shape. *Label share* "
            "and *Freeze* are under Training."
        )
    if data.y is None and not (data.suits_links or view.get("mode") == "unsupervised"):
        st.info(
            f"{plain(data.name)} has no targets to learn. Under **Fine-tune on**, choose graphs of "
            "the same kind that have some."
        )
        raise view.Done


corner = header("Train", "Every run is scored beside simple baselines, on the same test data.")
with st.container(), guard():
    init = view.get("init")
    data = choose_dataset(corner, "Fine-tune on" if init else "Dataset")
    with st.container(border=True):
        if init:
            show_init(init, data)
        form = Form(data, expanded=True, fixed=SHAPE if init else ())
        form.submit(
            f"Train on {plain(data.name)}",
            "play_arrow",
            lambda: start_run(data, form.config, form.splits, form.model, init=init),
        )
    if not init:
        offer_code(form)
recent("run")
