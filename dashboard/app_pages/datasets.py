"""What is in a dataset, and uploading one's own."""

import io
import zipfile
from dataclasses import replace

import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.runs import start_run
from ui.settings import default_config
from ui.text import chart, download, guard, header, plain
from ui.upload import read_upload

from u2gnn_lab import figures
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import example_path
from u2gnn_lab.store.manage import LONGEST_NAME
from u2gnn_lab.store.uploads import find_upload, keep_upload


def show_statistics(data: GraphDataset) -> None:
    facts = data.describe()
    cards = {
        "Graphs": ("{graphs:,}", "{nodes:,} nodes"),
        "Classes": ("{classes:,}", "largest {majority_class:.1f}%" if data.classes else "none"),
        "Nodes per graph": ("{mean_nodes:,.1f}", "at most {max_nodes:,}"),
        "Edges": ("{edges:,}", "undirected"),
        "Mean degree": ("{mean_neighbors:,.1f}", "at most {max_neighbors:,}"),
        "Node labels": ("{node_labels:,}", "attributes: {attributes:,}"),
    }
    for cell, (label, texts) in zip(st.columns(len(cards)), cards.items(), strict=True):
        value, detail = (text.format(**facts) for text in texts)
        cell.metric(label, value, detail, delta_color="off", delta_arrow="off", border=True)
    names = {
        "Classes": data.classes,
        "Node labels": data.label_names,
        "Attributes": data.attribute_names,
    }
    lines = [f"**{heading}:** {plain(listed(x))}" for heading, x in names.items() if x]
    if isolated := facts["isolated_nodes"]:
        lines.append(f"**Isolated nodes:** {isolated:,}")
    st.caption(" &emsp; ".join(lines))


def show_distributions(data: GraphDataset) -> None:
    draw = [figures.class_balance] if data.classes else []
    draw += [figures.size_distribution, figures.degree_distribution]
    for cell, figure in zip(st.columns(len(draw), gap="medium"), draw, strict=True):
        with cell:
            chart(figure(data), figure.__name__)
    if data.ordered_by_class:
        st.warning(
            "**This file is ordered by class.** Anything that learns a node's position in the "
            "file learns its class, as log-uniform negatives do. The defaults here do not, and "
            "the Audit page checks a run for it.",
            icon=":material/sort:",
        )


@st.fragment
@guard()
def show_gallery(data: GraphDataset, key: str) -> None:
    page = st.session_state.setdefault(key, 0)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Gallery", anchor=False, width="stretch")
        for label, icon, step in ("Previous", "chevron_left", -1), ("Next", "chevron_right", 1):
            st.button(
                label,
                icon=f":material/{icon}:",
                disabled=page + step < 0,
                on_click=st.session_state.update,
                args=({key: page + step},),
            )
    chart(figures.gallery(data, page=page), "gallery")


def example() -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        for file in example_path("teams").iterdir():
            zipped.write(file, file.name)
    return packed.getvalue()


def upload_page() -> None:
    corner = header("Upload graphs", "They stay on the machine that runs this dashboard.")
    with corner.container(horizontal=True, horizontal_alignment="right"):
        download("Example", example, "teams.zip")
        st.button("Back", icon=":material/close:", on_click=view.update, kwargs={"upload": None})
    if not (reading := read_upload("upload")):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("What was understood", anchor=False, width="stretch")
        name = st.text_input("Name", reading.data.name, max_chars=LONGEST_NAME, width=260).strip()
        if st.button("Use these graphs", type="primary", icon=":material/check:"):
            data = replace(reading.data, name=name or reading.data.name)
            view.update(dataset=keep_upload(data, reading.file, reading.options).id, upload=None)
            st.rerun()
    show_statistics(reading.data)
    show_gallery(reading.data, "gallery-upload")


def dataset_page() -> None:
    corner = header("Datasets", "Look at the graphs before a model does.")
    row = corner.container(horizontal=True, vertical_alignment="bottom")
    picker = row.container()
    row.button("Upload", icon=":material/upload:", on_click=view.update, kwargs={"upload": 1})
    data = choose_dataset(picker)
    upload, entry = find_upload(view.get("dataset")), find_entry(data.catalogue_name or "")
    about = f"read from {upload.file}" if upload else entry.description if entry else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(data.name)}** &emsp; {plain(about)}", width="stretch")
        if upload:
            with st.popover("Remove", icon=":material/delete:"):
                st.markdown("Remove this upload? Runs keep their own copies of it.")
                st.button("Remove the upload", on_click=guard()(upload.delete))
        if st.button("Choose settings", icon=":material/tune:"):
            view.go("train")
        if st.button(f"Train on {plain(data.name)}", type="primary", icon=":material/play_arrow:"):
            start_run(data, default_config(data))
            view.go("train")
    show_statistics(data)
    show_distributions(data)
    show_gallery(data, f"gallery-{view.get('dataset')}")
    for note in data.notes:
        st.caption(f"**Note:** {plain(note)}")
    if data.credit:
        st.caption(f"**Credit:** {plain(data.credit)}")


if view.get("upload"):
    upload_page()
else:
    dataset_page()
