"""A dataset at a glance, for the Datasets and Upload pages."""

from functools import partial

import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.config import Config
from u2gnn_lab.data import summary
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError
from ui import settings, view
from ui.chart import chart
from ui.text import plain

_CARDS = {
    "Graphs": ("{graphs:,}", "{nodes:,} nodes"),
    "Nodes per graph": ("{mean_nodes:,.1f}", "at most {max_nodes:,}"),
    "Edges": ("{edges:,}", "{direction}"),
    "Mean degree": ("{mean_neighbors:,.1f}", "at most {max_neighbors:,}"),
    "Isolated nodes": ("{isolated_nodes:,}", "without any edge"),
}
_SHOWN_ELSEWHERE = ("Graphs", "Nodes", "Edges", "Ordered by class", "By default", "Note", "Credit")


def show_statistics(data: GraphDataset) -> None:
    facts = data.describe() | {"direction": "directed" if data.directed else "undirected"}
    for cell, (label, texts) in zip(st.columns(len(_CARDS)), _CARDS.items(), strict=True):
        value, detail = (text.format(**facts) for text in texts)
        cell.metric(label, value, detail, delta_color="off", delta_arrow="off", border=True)
    rows = [row for row in summary.rows(data) if row[0] not in _SHOWN_ELSEWHERE]
    rows.append(("By default", _read_by_default(data, data.catalogue_name, fingerprint(data))))
    st.caption(" &emsp; ".join(f"**{heading}:** {plain(text)}" for heading, text in rows))


@st.cache_data(max_entries=8, show_spinner=False)
def _read_by_default(_data: GraphDataset, *key: object) -> str:
    """Say what a run reads if the Train page's form is left as it is."""
    try:
        return Vocabulary.fit(_data, Config(**settings.read(_data, {})).resolve(_data)).sentence
    except LabError as error:
        return f"The model cannot train on these graphs. {error}"


def show_gallery(data: GraphDataset) -> None:
    page = view.number("gallery", range(10**9)) or 0
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Gallery", anchor=False, width="stretch")
        for label, icon, step in ("Previous", "chevron_left", -1), ("Next", "chevron_right", 1):
            turn = partial(view.update, gallery=page + step or None)
            st.button(label, icon=f":material/{icon}:", disabled=page + step < 0, on_click=turn)
    chart(figures.gallery(data, page=page), "gallery", (data.name, page))
