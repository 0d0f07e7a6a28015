"""Choosing and opening runs."""

from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab.app.jobs import models
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.manage import describe_run, list_runs, run_path
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.progress import follow
from ui.welcome import offer_first_runs


def open_run(run_id: str) -> Run:
    """Open the run with this id. One object serves every tab, so leave it unchanged."""
    path = run_path(run_id)
    damage = describe_run(path).damage
    if damage:
        raise LabError(damage)
    return _open(str(path), (path / "run.json").stat().st_mtime_ns, models.stamp())


@st.cache_resource(max_entries=10, show_spinner=False)
def _open(path: str, *stamps: object) -> Run:
    return models.open_run(Path(path))


def choose_run(where: DeltaGenerator) -> Run:
    """Open the finished run that the address names, and draw a select box in `where`.

    Until there is one, this offers the way there and ends the page.
    """
    titles = {run.id: run.title for run in list_runs() if not run.damage}
    if titles:
        with where:
            view.select_or_none("Run", "run", titles, clears=focus.OF_ONE_RUN)
    wanted = view.get("run")
    if wanted is None:
        if not titles:
            with st.container(border=True):
                st.subheader("No runs yet", anchor=False)
                offer_first_runs()
        raise view.Done
    run = open_run(wanted)
    if run.state != "finished":
        st.info("This page fills in when the run has finished.", icon=":material/hourglass_top:")
        follow(run.path, run.config.epochs)
        raise view.Done
    return run
