"""Choosing and opening datasets: the catalogue's, the uploads, and the copies that results keep."""

from contextlib import suppress

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab._util.files import home
from u2gnn_lab.app.jobs.experiment import find_work, open_work
from u2gnn_lab.app.uploads import find_upload, list_uploads
from u2gnn_lab.data.catalogue import find_entry, list_datasets
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.errors import LabError
from ui import settings, view
from ui.text import plain


def open_data(key: str) -> GraphDataset:
    """Open a catalogue set by its name, or an upload or some work's own graphs by its id."""
    return _open(key, str(home()))


@st.cache_resource(max_entries=4, show_spinner="Reading the graphs")
def _open(key: str, place: str) -> GraphDataset:
    upload = find_upload(key)
    if upload:
        return upload.open()
    return load_dataset(key) if find_entry(key) else open_work(key).data


def show_groups(data: GraphDataset) -> None:
    """Say whether related graphs are kept together in the folds."""
    if data.own_splits is not None or len(data) == 1:
        return
    said = "none, so graphs of one patient or source can fall on both sides of a fold."
    if data.groups is not None:
        sizes = np.unique(data.groups, return_counts=True)[1]
        said = f"{len(sizes):,}, of up to {sizes.max():,} graphs. A group stays in one fold."
    st.container(key="groups").caption(f"**Groups:** {said}")


def choose_dataset(where: DeltaGenerator, label: str = "Dataset") -> GraphDataset:
    """Open the dataset that the address names, and draw a select box in `where`.

    This ends the page if there is no such dataset, or it has yet to be downloaded.
    """
    entries, key = {entry.name: entry for entry in list_datasets()}, view.get("dataset") or ""
    titles = {upload.id: upload.title for upload in list_uploads()} | {n: n for n in entries}
    if key not in titles:
        with suppress(LabError):
            holder = find_work(key)
            titles = {key: f"{holder.dataset} · as kept with {holder.short_id}"} | titles
    kept = settings.for_another_dataset(view.everything(), keep_init=True)
    with where:
        view.select_or_none(label, "dataset", titles, clears=[*view.everything().keys() - kept])
    if key not in titles:
        raise LabError(f"There is no dataset {key!r:.80} here. Choose another.")
    if key in entries and not entries[key].available:
        st.info(plain(f"{key} is not on this machine yet. {entries[key].description}."))
        if not view.pressed(f"Download {key}", "download", type="primary"):
            raise view.Done
        with st.spinner("Downloading", show_time=True):
            open_data(key)
        view.end()
        view.refresh()
    return open_data(key)
