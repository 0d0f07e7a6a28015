"""Bringing one's own graphs."""

import io
import zipfile
from dataclasses import replace

import streamlit as st
from ui import view
from ui.datasets import show_groups
from ui.overview import show_gallery, show_statistics
from ui.text import download, header
from ui.upload import Reading, read_upload

from u2gnn_lab.app.uploads import keep_upload
from u2gnn_lab.data.load import example_path
from u2gnn_lab.runs.folder import LONGEST_NAME


def example() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        for file in example_path("teams").iterdir():
            zipped.write(file, file.name)
    return packed.getvalue()


def keep(reading: Reading, name: str) -> str:
    """Store the upload, and return its id. A second click gets the same id."""
    kept, key = view.passing().setdefault("kept", {}), repr((reading.path, reading.options, name))
    if key not in kept:
        kept[key] = keep_upload(replace(reading.data, name=name), reading.path, reading.options).id
    return kept[key]


corner = header("Upload graphs", "They stay on the machine that runs this dashboard.")
with corner.container(horizontal=True, horizontal_alignment="right"):
    download("Example", example, "teams.zip")
    view.link("Datasets", "datasets", {}, "database", button="back")
reading = read_upload("upload")
if reading:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.subheader("What was understood", anchor=False, width="stretch")
        name = st.text_input(
            "Name", key="name", placeholder=reading.data.name, max_chars=LONGEST_NAME, width=260
        )
        asked = view.pressed("Use these graphs", "check", type="primary")
    show_statistics(reading.data)
    show_groups(reading.data)
    show_gallery(reading.data)
    if asked:
        view.go("datasets", {"dataset": keep(reading, name.strip() or reading.data.name)})
