"""Settings, live curves and the result."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from ui import view
from ui.datasets import offer_datasets, open_data
from ui.progress import follow_run
from ui.results import show_curves, show_downloads, show_new_graphs, show_result
from ui.runs import open_run, select_run, start_run, usable_runs
from ui.settings import collapse, config_form
from ui.text import guard, header, plain

from u2gnn_lab.config import Config
from u2gnn_lab.jobs.training import devices
from u2gnn_lab.review import as_command, as_python
from u2gnn_lab.run import Run
from u2gnn_lab.store.uploads import Upload, find_upload, list_uploads


def show_code(source: str, config: Config, upload: Upload | None) -> None:
    call = (upload.file, config, upload.options) if upload else (source, config, None)
    st.code(as_python(*call), "python", wrap_lines=True)
    st.code(as_command(*call), "bash", wrap_lines=True)


def new_run(corner: DeltaGenerator) -> None:
    if (data := offer_datasets(corner)) is None:
        return
    bar = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    config = config_form(data, bar=bar)
    device = devices()[0] if config.device in (None, "auto") else config.device
    bar.space("stretch")
    bar = bar.container(horizontal=True, vertical_alignment="center", width="content")
    bar.badge(f"Device: {plain(device)}", icon=":material/memory:", color="gray")
    with bar.popover("Code", icon=":material/code:"):
        show_code(data.name, config, find_upload(view.get("dataset")))
    label = f"Train on {plain(data.name)}"
    if bar.button(label, type="primary", icon=":material/play_arrow:", on_click=collapse):
        start_run(data, config)


def show_run(run: Run, bar: DeltaGenerator) -> None:
    for notice in run.notices:
        st.warning(plain(notice), icon=":material/warning:")
    if run.state != "finished":
        follow_run(run, lambda: show_curves(run))
        return
    if bar.button("See attention", icon=":material/hub:", type="primary"):
        view.go("attention")
    if bar.button("See embeddings", icon=":material/scatter_plot:"):
        view.go("embeddings")
    parts = {
        "Result": show_result,
        "Downloads": show_downloads,
        "New graphs": show_new_graphs,
        "Repeat it": show_recipe,
    }
    tabs = st.tabs(list(parts), key="result-tab", on_change="rerun")
    for tab, show in zip(tabs, parts.values(), strict=True):
        if tab.open:
            with tab, guard():
                show(run)


def show_recipe(run: Run) -> None:
    namesakes = (upload for upload in list_uploads() if upload.name == run.dataset_name)
    upload = next((u for u in namesakes if open_data(u.id).describe() == run.data.describe()), None)
    if not (upload or run.data.catalogue_name):
        st.caption("Put your file's path, and any column options, in place of the dataset's name.")
    if "fixed" in run.splits.description:
        st.caption("This run had fixed splits. Pass the same ones with `splits` or `--splits`.")
    show_code(run.dataset_name, run.chosen, upload)
    st.caption("Or open this very run:")
    st.code(f"run = lab.load_run({run.path.name!r})", "python")


corner = header("Train", "Every run is scored beside two baselines, on the same folds.")
with st.container(), guard():
    new_run(corner)
if runs := usable_runs():
    st.divider()
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    with bar:
        run_id = select_run(runs)
    show_run(open_run(run_id), bar)
else:
    st.caption(
        "No runs yet. Press the blue button, and the curves appear here as the model learns."
    )
