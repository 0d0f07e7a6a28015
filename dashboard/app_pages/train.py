"""The form that starts a run."""

import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.form import Form, recent
from ui.run_result import show_code
from ui.runs import open_run
from ui.text import guard, header, plain

from u2gnn_lab.app.jobs import models
from u2gnn_lab.app.jobs.control import start_run
from u2gnn_lab.app.recipe import Recipe, Source
from u2gnn_lab.runs.pretrained import SHAPE


def offer_code(form: Form) -> None:
    """Only where it can be told without a run. A run's own page always has it."""
    source = Source.named(str(view.get("dataset")))
    if source.path and form.splits is None and not form.problems:
        with st.expander("The same in Python, or as a command", icon=":material/code:"):
            show_code(Recipe(source, form.config, model=models.entry(form.model)))


def show_init(run_id: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Start from scratch instead", on_click=view.update, kwargs={"init": None})
        st.markdown(
            f"**Fine-tuning {plain(open_run(run_id).name)}.** Its encoder fixes the model's "
            "shape. *Label share* and *Freeze* are under Training."
        )


corner = header("Train", "Every run is scored beside simple baselines, on the same folds.")
with st.container(), guard():
    data = choose_dataset(corner)
    with st.container(border=True):
        if init := view.get("init"):
            show_init(init)
        form = Form(data, expanded=True, fixed=SHAPE if init else ())
        form.submit(
            f"Train on {plain(data.name)}",
            "play_arrow",
            lambda: start_run(data, form.config, form.splits, form.model, init=init),
        )
    if not init:
        offer_code(form)
recent("run")
