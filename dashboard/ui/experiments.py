"""What the Compare, Audit and Sweep pages share: the folds, the background task and downloads."""

import json
import tempfile
from pathlib import Path
from typing import Any

import streamlit as st

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.experiments.report import Report
from u2gnn_lab.experiments.runner import shared_splits
from u2gnn_lab.export import to_csv
from u2gnn_lab.jobs.tasks import Task, find_task, start_task
from ui import view
from ui.progress import follow_task
from ui.settings import remembered
from ui.text import download, plain

_DOING = {"compare": "Comparing", "audit": "Auditing", "sweep": "Searching"}


def require_classes(data: GraphDataset) -> None:
    if data.y is None:
        st.info(plain(f"{data.name} has no classes, so there is nothing to score. Choose another."))
        st.stop()


def choose_splits(data: GraphDataset) -> Any:
    """The `splits` argument, as JSON values. Ends the page while a file is awaited."""
    options = ["Stratified", *["Errica's"] * has_errica_splits(data), "From a file"]
    about = "Errica et al. (2020) published fixed splits for nine benchmarks."
    kind = st.segmented_control("Folds", options, default=options[0], required=True, help=about)
    if kind != options[-1]:
        return None if kind == options[0] else "errica"
    upload = st.file_uploader("Splits, as JSON in Errica's format", ["json", "gz"])
    if upload is None:
        st.stop()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "splits").with_suffix(Path(upload.name).suffix.lower())
        path.write_bytes(upload.getvalue())
        return shared_splits(data, Config(), None, path).to_json()["folds"]


class Experiment:
    """A page's latest task on one subject. It is kept in the URL, and for the tab's lifetime."""

    def __init__(self, tool: str, subject: str | None) -> None:
        self.tool, self.key = tool, (tool, subject)
        self.known: dict[tuple, str] = st.session_state.setdefault("_experiments", {})
        linked = find_task(view.get("task"))
        if linked and linked.id not in self.known.values() and linked.arguments.get("tool") == tool:
            self.known[self.key] = linked.id
            remembered(tool).clear()  # so that the form shows what gave the result below it
            remembered(tool).update({n: v for n, v in linked.arguments.items() if n in OPTIONS})
        view.update(task=self.known.get(self.key))

    @property
    def task(self) -> Task | None:
        return find_task(self.known.get(self.key))

    def start(self, data: GraphDataset, **arguments: Any) -> None:
        function = "u2gnn_lab.experiments.background:call"
        with st.spinner("Starting"):
            self.known[self.key] = start_task(function, data, tool=self.tool, **arguments).id
        view.update(task=self.known[self.key])
        st.rerun()

    def button(self, icon: str) -> bool:
        busy = self.task is not None and self.task.status()["state"] == "running"
        return st.button(
            self.tool.capitalize(), type="primary", icon=f":material/{icon}:", disabled=busy
        )

    def result(self) -> dict[str, Any] | None:
        """The result's JSON. Until there is one, this shows the task's progress."""
        return follow_task(task, _DOING[self.tool]) if (task := self.task) else None


def downloads(report: Report, name: str, **arguments: Any) -> None:
    """`arguments` go to the report's `table`."""
    files = {
        "csv": ("Table (CSV)", to_csv(report.table(**arguments).reset_index())),
        "json": ("Everything (JSON)", json.dumps(report.to_json())),
    }
    with st.container(horizontal=True):
        for kind, (label, text) in files.items():
            download(label, text, f"{name}.{kind}")
