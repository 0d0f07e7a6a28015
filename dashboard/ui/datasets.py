"""Choosing and opening datasets: the catalogue's, and the user's uploads."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab.data.catalogue import list_datasets
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import load_dataset
from u2gnn_lab.paths import home
from u2gnn_lab.store.uploads import find_upload, list_uploads
from ui import view
from ui.text import guard, plain


def open_data(key: str) -> GraphDataset:
    """A catalogue set by name, or an upload by id."""
    return _open(key, str(home()))


@st.cache_resource(max_entries=4, show_spinner="Reading the graphs")
def _open(key: str, place: str) -> GraphDataset:
    upload = find_upload(key)
    return upload.open() if upload else load_dataset(key)


def choose_dataset(where: DeltaGenerator | None = None) -> GraphDataset:
    """As `offer_datasets`, but it ends the page until there is a dataset."""
    if (data := offer_datasets(where)) is None:
        st.stop()
    return data


def offer_datasets(where: DeltaGenerator | None = None) -> GraphDataset | None:
    """The dataset named in the URL, or else MUTAG, with a select box in `where`.

    For one that is not on this machine, this offers the download and returns None.
    """
    entries = {entry.name: entry for entry in list_datasets()}
    titles = {upload.id: upload.title for upload in list_uploads()} | {n: n for n in entries}
    if (wanted := view.get("dataset")) and wanted not in titles:
        st.warning(plain(f"There is no dataset {wanted!r:.80} here, so another is shown."))
    first = next(entry.name for entry in entries.values() if entry.available)
    with where or st.container():
        key = view.select("Dataset", "dataset", list(titles), titles.__getitem__, default=first)
    if not (entry := entries.get(key)) or entry.available:
        return open_data(key)
    st.info(plain(f"{entry.name} is not on this machine yet. {entry.description}."))
    if st.button(f"Download {key}", type="primary", icon=":material/download:"):
        with guard(), st.spinner("Downloading", show_time=True):
            open_data(key)
            st.rerun()
    return None
