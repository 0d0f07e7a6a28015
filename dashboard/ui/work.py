"""What is done with any run or experiment: opening, renaming, exporting and deleting it."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from u2gnn_lab.app.jobs import control
from u2gnn_lab.app.jobs.experiment import rename
from u2gnn_lab.app.uploads import export_run
from u2gnn_lab.runs.folder import LONGEST_NAME
from u2gnn_lab.runs.manage import Listing
from ui import view
from ui.text import download, guard, plain


class Kind(NamedTuple):
    title: str
    plural: str
    icon: str
    form: str  # the page that starts one


KINDS = {
    "run": Kind("Run", "Runs", "play_circle", "train"),
    "compare": Kind("Comparison", "Comparisons", "leaderboard", "compare"),
    "audit": Kind("Audit", "Audits", "fact_check", "audit"),
    "sweep": Kind("Sweep", "Sweeps", "tune", "sweep"),
}


def open_result(start: Callable[[], Path]) -> None:
    """Start some work, and go to its page."""
    with st.spinner("Preparing"):
        path = start()
    view.go("result", {"id": path.name})


def link(name: str, work_id: str) -> None:
    """Link a name to its result."""
    view.link(f"**{plain(name)}**", "result", {"id": work_id})


def show_warnings(warnings: Iterable[str]) -> None:
    """Say why a score is too high, in small print beside it."""
    for warning in warnings:
        st.caption(f":orange[:material/warning: {plain(warning)}]")


def opener(dialog: str) -> dict[str, Any]:
    """Return the arguments for a button that opens a dialog. Back closes the dialog."""

    def note() -> None:
        view.update()
        view.passing()["dialog"] = dialog

    return {"on_click": note}


def is_open(dialog: str) -> bool:
    return view.passing().get("dialog") == dialog


def close() -> None:
    view.update()
    view.passing().pop("dialog", None)


def actions(listing: Listing, then: str | None = None) -> None:
    """Draw Rename, Export and Delete. After deleting, the page `then` opens."""

    def button(label: str) -> dict[str, Any]:
        return {"label": label, "key": f"{label}-{listing.id}", "type": "tertiary"}

    if not listing.damage:
        st.button(**button("Rename"), **opener(f"rename {listing.id}"))
    if not listing.damage and listing.kind == "run":
        busy = control.status(listing.path).active  # a queued run may start before the click
        file = f"{listing.id}.zip"
        download(
            **button("Export"), data=lambda: _zipped(listing), file=file, icon=None, disabled=busy
        )
    st.button(**button("Delete"), **opener(f"delete {listing.id}"))
    if is_open(f"rename {listing.id}"):
        _rename(listing)
    if is_open(f"delete {listing.id}"):
        _delete(listing, then)


def _zipped(listing: Listing) -> bytes:
    packed = io.BytesIO()
    export_run(listing.path, packed)
    return packed.getvalue()


@st.dialog("Rename", on_dismiss=close)
@guard()
def _rename(listing: Listing) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", listing.name, max_chars=LONGEST_NAME)
        if st.form_submit_button("Save", type="primary"):
            rename(listing.path, name)
            close()
            view.refresh()


@st.dialog("Delete it?", on_dismiss=close)
@guard()
def _delete(listing: Listing, then: str | None) -> None:
    st.markdown(f"{plain(listing.title)} will be stopped and removed. This cannot be undone.")
    row = st.container(horizontal=True)
    deleting, keeping = row.button("Delete for good", type="primary"), row.button("Keep it")
    if deleting and listing.path.exists():
        with st.spinner("Stopping and deleting"):
            control.delete(listing.path)
    if deleting or keeping:
        close()
        view.passing()["then"] = then if deleting else None
        view.refresh()
