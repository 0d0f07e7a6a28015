"""What is in a dataset."""

import streamlit as st
from ui import addresses, focus, settings, view, work
from ui.chart import chart
from ui.datasets import choose_dataset, show_groups
from ui.form import read_splits
from ui.overview import show_gallery, show_statistics
from ui.text import for_page, guard, header, plain

from u2gnn_lab.app.jobs import models
from u2gnn_lab.app.jobs.control import start_run
from u2gnn_lab.app.uploads import Upload, find_upload
from u2gnn_lab.config import Config
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.figures.datasets import overview


@st.dialog("Remove this upload?", on_dismiss=work.close)
@guard()
def remove(upload: Upload) -> None:
    st.markdown("Runs and experiments keep their own copies of its graphs.")
    if st.button("Remove the upload", type="primary"):
        if upload.path.exists():
            upload.delete()
        view.go("datasets", {}, replace=True)


def about(data: GraphDataset, upload: Upload | None) -> str:
    if upload is None:
        entry = find_entry(data.catalogue_name or "")
        return entry.description if entry else ""
    if upload.original and upload.original.is_dir():
        return f"read from {listed(sorted(file.name for file in upload.original.iterdir()))}"
    return f"read from {upload.file}"


def offer_training(data: GraphDataset, upload: Upload | None) -> None:
    """Offer to train with this tab's settings from the Train page, and list them."""
    last = addresses.last_view("train")
    if last.get("dataset") != view.get("dataset") or "init" in last:
        last = settings.for_another_dataset(last)
    if last.get("splits") == "own":
        del last["splits"]
    chosen = settings.read(data, last, hide=["folds"] if "splits" in last else [])
    more = {name: last[name] for name in ("model", "splits") if name in last}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(data.name)}** &emsp; {plain(about(data, upload))}", width="stretch")
        if upload:
            st.button("Remove", icon=":material/delete:", **work.opener("remove"))
        to = {"dataset": view.get("dataset"), "file": last.get("file"), **chosen, **more}
        view.link("Choose settings", "train", to, "tune", button="settings")
        label = f"Train on {plain(data.name)}"
        asked = view.pressed(label, "play_arrow", key="submit", type="primary")
    with st.container(), guard():
        if chosen or more:
            listing = settings.spelled(chosen | more)
            st.caption(plain(f"It trains with {listing}."), text_alignment="right")
        if asked:
            model = "" if last.get("model", "u2gnn") == "u2gnn" else models.checked(last["model"])
            splits = read_splits(data, last)
            work.open_result(lambda: start_run(data, Config(**chosen), splits, model))
    if upload and work.is_open("remove"):
        remove(upload)


def show_distributions(data: GraphDataset) -> None:
    drawn = overview(data, focus.choose_target(data))
    for cell, name in zip(st.columns(len(drawn), gap="medium"), drawn, strict=True):
        with cell:
            chart(drawn[name], name, (view.get("dataset"), view.get("target")))
    if data.ordered_by_class:
        st.warning(
            "**This file is ordered by class.** Anything that learns a node's position in the "
            "file learns its class, as log-uniform negatives do. The defaults here do not, and "
            "the Audit page checks a run for it.",
            icon=":material/sort:",
        )


corner = header("Datasets", "Look at the graphs before a model does.")
with corner.container(horizontal=True, vertical_alignment="bottom"):
    picker = st.container()
    view.link("Upload", "upload", {}, "upload", button="upload")
data = choose_dataset(picker)
upload = find_upload(view.get("dataset"))
offer_training(data, upload)
show_statistics(data)
show_groups(data)
show_distributions(data)
show_gallery(data)
for note in data.notes:
    st.caption(f"**Note:** {for_page(note)}")
if data.credit:
    st.caption(f"**Credit:** {plain(data.credit)}")
