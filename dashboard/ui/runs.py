"""Choosing, opening and starting runs."""

from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs import training
from u2gnn_lab.run import Run
from u2gnn_lab.store.manage import Listing, describe_run, list_runs, run_path
from u2gnn_lab.training.create import create_run
from ui import view
from ui.datasets import open_data
from ui.progress import follow_run
from ui.text import guard, plain


def open_run(run_id: str) -> Run:
    """The run with this id in the runs folder. One object serves every tab: leave it unchanged."""
    path = run_path(run_id)
    return _open(str(path), (path / "run.json").stat().st_mtime_ns)


@st.cache_resource(max_entries=8, show_spinner=False)
def _open(path: str, stamp: int) -> Run:
    return Run(Path(path))


def choose_run(where: DeltaGenerator | None = None) -> Run:
    """The finished run named in the URL, or else the newest, with a select box in `where`.

    Until there is one, this offers the way there and ends the page.
    """
    if not (runs := usable_runs()):
        offer_first_run()
        st.stop()
    with where or st.container():
        run = open_run(select_run(runs))
    if run.state != "finished":
        st.info("This page fills in when the run has finished.", icon=":material/hourglass_top:")
        follow_run(run)
        st.stop()
    return run


def usable_runs() -> list[Listing]:
    """The runs that open. If the URL names another, this says what is wrong with it."""
    usable = [run for run in list_runs() if not run.damage]
    if (wanted := view.get("run")) and wanted not in [run.id for run in usable]:
        with guard():
            raise LabError(describe_run(run_path(wanted)).damage)
        view.update(run=None, graph=None, node=None)
    return usable


def select_run(runs: list[Listing]) -> str:
    titles = {run.id: run.title for run in runs}
    finished = next((run.id for run in runs if run.state == "finished"), None)
    return view.select(
        "Run", "run", list(titles), titles.__getitem__, default=finished, clears=("graph", "node")
    )


def offer_first_run() -> None:
    training.warm()
    with st.container(border=True, horizontal_alignment="center"):
        st.space()
        st.subheader("No runs yet", anchor=False, text_alignment="center")
        st.markdown(
            "Train the paper's model on MUTAG, 188 small molecules. It takes under a minute.",
            text_alignment="center",
        )
        if st.button("Train on MUTAG", type="primary", icon=":material/play_arrow:"):
            start_run(open_data("MUTAG"), Config())
            st.rerun()
        st.space()


def start_run(data: GraphDataset, config: Config, splits: list | None = None) -> None:
    """Queue a new run, and make it the one in view. A repeated click finds the same run."""
    asked, path = st.session_state.get("_started", (None, None))
    with st.spinner(f"Preparing {plain(data.name)}"):
        if asked != (data, config, splits) or not path.exists() or not training.status(path).active:
            path = create_run(data, config, splits=splits)
            training.submit(path)
            st.session_state["_started"] = (data, config, splits), path
        view.update(run=path.name, graph=None, node=None)
