"""What is done with any run or experiment: opening, renaming, exporting and deleting it."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from u2gnn_lab.app.jobs import control
from u2gnn_lab.app.jobs.experiment import rename
from u2gnn_lab.app.uploads import export_run
from u2gnn_lab.runs.manage import Listing
from u2gnn_lab.runs.train import LONGEST_NAME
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
    """A name that leads to its result."""
    view.link(f"**{plain(name)}**", "result", {"id": work_id})


def show_warnings(warnings: Iterable[str]) -> None:
    """Why a score is too high, in the small print beside it."""
    for warning in warnings:
        st.caption(f":orange[:material/warning: {plain(warning)}]")


def opener(dialog: str) -> dict[str, Any]:
    """The arguments for a button that opens a dialog. Reruns leave it open, and Back closes it."""

    def note() -> None:
        view.update()
        view.passing()["dialog"] = dialog

    return {"on_click": note}


def is_open(dialog: str) -> bool:
    return view.passing().get("dialog") == dialog


def close() -> None:
    view.update()
    view.passing().pop("dialog", None)


def actions(one: Listing, then: str | None = None) -> None:
    """Rename, Export and Delete. After deleting, the page `then` opens."""

    def how(label: str) -> dict[str, Any]:
        return {"label": label, "key": f"{label}-{one.id}", "type": "tertiary"}

    if not one.damage:
        st.button(**how("Rename"), **opener(f"rename {one.id}"))
    if not one.damage and one.kind == "run":
        busy = control.status(one.path).active  # a queued run may start before the click
        file = f"{one.id}.zip"
        download(**how("Export"), data=lambda: _zipped(one), file=file, icon=None, disabled=busy)
    st.button(**how("Delete"), **opener(f"delete {one.id}"))
    if is_open(f"rename {one.id}"):
        _rename(one)
    if is_open(f"delete {one.id}"):
        _delete(one, then)


def _zipped(one: Listing) -> bytes:
    export_run(one.path, packed := io.BytesIO())
    return packed.getvalue()


@st.dialog("Rename", on_dismiss=close)
@guard()
def _rename(one: Listing) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", one.name, max_chars=LONGEST_NAME)
        if st.form_submit_button("Save", type="primary"):
            rename(one.path, name)
            close()
            view.refresh()


@st.dialog("Delete it?", on_dismiss=close)
@guard()
def _delete(one: Listing, then: str | None) -> None:
    st.markdown(f"{plain(one.title)} will be stopped and removed. This cannot be undone.")
    row = st.container(horizontal=True)
    deleting, keeping = row.button("Delete for good", type="primary"), row.button("Keep it")
    if deleting and one.path.exists():
        with st.spinner("Stopping and deleting"):
            control.delete(one.path)
    if deleting or keeping:
        close()
        view.passing()["then"] = then if deleting else None
        view.refresh()
