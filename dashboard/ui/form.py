"""What the Train, Compare, Audit and Sweep pages share. A form starts work, and shows no result."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from u2gnn_lab._util.devices import fallback_notice
from u2gnn_lab.app.jobs import models
from u2gnn_lab.app.jobs.control import start_experiment
from u2gnn_lab.app.jobs.experiment import Request, list_work, open_work
from u2gnn_lab.app.jobs.workers import devices
from u2gnn_lab.app.uploads import find_splits, keep_splits
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.roster import suitable
from u2gnn_lab.experiments.runner import shared_splits
from ui import settings, view, work
from ui.text import for_page, plain

_RECENT = 5


class Form:
    """Draws the model, the folds and the settings. A refusal is kept, and shown by the button."""

    def __init__(
        self, data: GraphDataset, expanded: bool = False, model: bool = True, fixed: tuple = ()
    ) -> None:
        self.data = data
        self.problems: list[str] = []
        self.config, self.model = Config(), ""
        self.splits: Any = None
        with st.container(horizontal=True, gap="medium"):
            settings.first_fields(data)
            if model:
                with self.checking():
                    self.model = _choose_model(settings.as_task(data))
            row = st.container(width="content")
        with st.container(), self.checking():
            self.splits = _choose_splits(data, row)
        hide = [*fixed, *["folds"] * (view.get("splits") not in (None, "own"))]
        settings.other_fields(data, hide, expanded)
        with self.checking():
            config = Config(**settings.read(data, view.everything(), hide))
            config.resolve(data)
            self.config = config

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except LabError as error:
            self.problems.append(str(error))

    def request(self, tool: str, **arguments: Any) -> Path:
        """Start an experiment with these settings and folds."""
        splits = self.splits.to_json() if isinstance(self.splits, Splits) else self.splits
        if self.model:
            arguments["model"] = self.model
        return start_experiment(self.data, Request(tool, self.config.to_dict(), arguments, splits))

    def submit(self, label: str, icon: str, start: Callable[[], Path]) -> None:
        """Draw the button, which starts the work and opens its page."""
        device = devices()[0] if self.config.device in (None, "auto") else self.config.device
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            asked = view.pressed(label, icon, key="submit", type="primary")
            st.badge(f"Device: {plain(device)}", icon=":material/memory:", color="gray")
            notice = fallback_notice()
            if notice:
                st.caption(plain(notice))
        if asked and not self.problems:
            with self.checking():
                work.open_result(start)
        for problem in self.problems:
            refused = "**Nothing was started.** " if asked else ""
            st.error(refused + for_page(problem), icon=":material/error:")


def require_targets(data: GraphDataset) -> None:
    """End the page unless there is something to score: targets, or one graph's links."""
    if data.y is None and not data.suits_links:
        st.info(plain(f"{data.name} has no target, so there is nothing to score. Choose another."))
        raise view.Done


def recent(kind: str) -> None:
    """Link to the latest work of this kind."""
    listings = [listing for listing in list_work() if listing.kind == kind]
    if not listings:
        return
    st.subheader(f"Recent {work.KINDS[kind].plural.lower()}", anchor=False)
    with st.container(gap=None, key="recent"):
        for listing in listings[:_RECENT]:
            label = f"{listing.name} · {listing.created:%d %b %H:%M} · {listing.short_id}"
            view.link(plain(label), "result", {"id": listing.id}, work.KINDS[kind].icon)
        view.link(f"All {len(listings)}", "results", {"kind": kind}, "folder_open")


def _choose_model(data: GraphDataset) -> str:
    titles = {name or "u2gnn": title for name, title in models.choices().items()}
    offered = {*suitable(data), *models.offered(), view.get("model")}
    options = {name: title for name, title in titles.items() if name in offered}
    about = "To add your own, start the dashboard with `--model FILE.py:NAME`."
    view.select("Model", "model", options, help=about, width=150)
    name = view.get("model") or "u2gnn"
    return "" if name == "u2gnn" else models.checked(name)


def _choose_splits(data: GraphDataset, row: Any) -> Any:
    wanted = view.get("splits") or "own"
    options = {"own": "Cross-validation" if data.own_splits is None else "The set's own"}
    if data.smiles or wanted == "scaffold":
        options["scaffold"] = "Scaffold"
    if has_errica_splits(data) or wanted == "errica":
        options["errica"] = "Errica's"
    options["file"] = "From a file"
    options.setdefault(wanted, f"Those of {plain(wanted[-6:])}")
    with row:
        about = (
            "Cross-validation cuts the data into parts, called folds, and tests on each in turn. "
            "Errica et al. (2020) published fixed splits for nine benchmarks. A scaffold split "
            "tests the molecules with the rarest ring systems, as OGB does."
        )
        view.switch("Splits", "splits", options, help=about)
    if wanted == "file":
        _ask_for_file()
    splits = read_splits(data, view.everything())
    if isinstance(splits, Splits):
        st.caption(plain(f"Scored on {splits.description}."))
    return splits


def _ask_for_file() -> None:
    def received() -> None:
        file = st.session_state["splits-file"]
        view.update(file=keep_splits(file.getvalue(), file.name) if file else None)

    label = (
        "Splits as JSON: a list of folds, each with train and test positions, or Errica's format"
    )
    st.file_uploader(label, ["json", "gz"], key="splits-file", on_change=received)


def read_splits(data: GraphDataset, parameters: Mapping[str, str]) -> Any:
    """Return the `splits` argument. The parameter is one of the options, or some work's id."""
    wanted = parameters.get("splits", "own")
    if wanted in ("own", "errica", "scaffold"):
        return None if wanted == "own" else wanted
    if wanted != "file":
        holder = open_work(wanted)
        if fingerprint(holder.data)["graph_ptr"] != fingerprint(data)["graph_ptr"]:
            raise LabError("Those splits were made for other graphs. Choose others.")
        return holder.splits
    path = find_splits(parameters.get("file"))
    if path is None:
        raise LabError("Add a file of splits, or choose cross-validation.")
    config = Config(**settings.read(data, parameters))
    return shared_splits(config.read(data), config, None, path)
