"""Reading the user's files, with a form that says which column is which."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import COLUMN_ROLES
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import list_tables, load_dataset
from u2gnn_lab.data.readers.molecules import ATOM_ATTRIBUTES
from u2gnn_lab.errors import LabError
from ui import view
from ui.text import download, plain

AUTOMATIC, NONE = "(automatic)", "(none)"
Load = Callable[..., GraphDataset]
_FORMATS = (
    "A zip, or the files themselves: edges.csv with optional nodes.csv and graphs.csv; edge lists "
    "or adjacency matrices (also .mtx); GraphML, GML, GEXF or node-link JSON; SMILES or SDF; "
    ".npz; a DGL .bin; the TU or GIN format. A zip may have a folder for each class"
)


@dataclass(frozen=True)
class Reading:
    data: GraphDataset
    path: Path  # the file, or a folder of the files
    options: dict[str, Any]  # the other arguments of `load_dataset`, and any `task`


class Received:
    """Uploaded files on disk, until they are replaced or the session ends."""

    def __init__(self, files: Sequence[UploadedFile], earlier: "Received | None" = None) -> None:
        self.ids = [file.file_id for file in files]
        # The form's choices outlast the adding of a file. They never pass to other files.
        added = earlier is not None and set(earlier.ids) < set(self.ids)
        self.chosen: dict[str, Any] = earlier.chosen if earlier and added else {}
        self._scratch = TemporaryDirectory(prefix="u2gnn-lab-")
        self.skipped = Path(self._scratch.name, "skipped.csv")
        starts = {re.split(r"\W|_", file.name)[0] for file in files}  # as in office_edges.csv
        name = starts.pop() if len(starts) == 1 else ""
        folder = Path(self._scratch.name, name or "untitled")
        folder.mkdir()
        for file in files:
            path = folder / PureWindowsPath(file.name).name  # splits at both kinds of slash
            if path.exists():
                raise LabError(f"Two files are called {file.name}. Remove or rename one.")
            path.write_bytes(file.getbuffer())
        self.path = path if len(files) == 1 else folder
        self._tables: dict[str, list[str]] | None = None
        self._last: tuple[dict[str, Any], GraphDataset | LabError] | None = None

    def tables(self) -> dict[str, list[str]]:
        if self._tables is None:
            self._tables = list_tables(self.path)
        return self._tables

    def read(self, load: Load, options: dict[str, Any]) -> GraphDataset:
        """Read the files. Keep the last outcome, even a refusal, as every click reruns the page."""
        if self._last is None or self._last[0] != options:
            self.skipped.unlink(missing_ok=True)
            arguments = dict(options)
            task = arguments.pop("task", None)
            if "skip_invalid" in options:
                arguments["skip_invalid"] = self.skipped
            try:
                with st.spinner("Reading the graphs"):
                    data = load(self.path, **arguments)
                self._last = options, data.with_task(task) if task else data
            except LabError as error:
                self._last = options, error
        outcome = self._last[1]
        if isinstance(outcome, LabError):
            raise outcome
        return outcome


def read_upload(key: str, load: Load = load_dataset, hide: Sequence[str] = ()) -> Reading | None:
    """Draw a place to drop files, then the form without the options in `hide`. Read them."""
    files = st.file_uploader(_FORMATS, accept_multiple_files=True, key=key, on_change=view.update)
    received = st.session_state.pop(f"{key}-received", None)
    if not files:
        return None
    if received is None or received.ids != [file.file_id for file in files]:
        received = Received(files, received)
    st.session_state[f"{key}-received"] = received

    try:
        with st.container(border=True):
            options = _form(key, received, hide)
        data = received.read(load, options)
    except LabError as error:
        raise LabError(advice.for_form(str(error))) from error
    for note in data.notes:
        st.info(plain(advice.for_form(note)), icon=":material/info:")
    if received.skipped.exists():
        download("skipped.csv", received.skipped.read_bytes(), "skipped.csv", key=f"{key}-skipped")
    return Reading(data, received.path, options)


def _form(key: str, received: Received, hide: Sequence[str]) -> dict[str, Any]:
    tables, chosen = received.tables(), received.chosen
    st.markdown("**Which column is which?** The usual names are found automatically.")
    headers = [f"**{plain(file)}:** {plain(listed(row, 20))}" for file, row in tables.items()]
    st.caption(" &emsp; ".join(headers[:8]) or "These files have no columns, but may have keys.")
    names = [name for header in tables.values() for name in header]
    cells = (cell for _ in itertools.count() for cell in st.columns(5, vertical_alignment="bottom"))

    def ask(name: str, control: Control) -> Any:
        def changes(value: Any) -> dict[str, Any]:
            chosen[name] = value
            return {}

        value = chosen.setdefault(name, control.usual)
        arguments = view.bind(f"{key}-{name}", value, changes)
        with next(cells):
            return control.draw(
                names, value, label=advice.control(name), help=control.help, **arguments
            )

    columns = {}
    for role, meaning in COLUMN_ROLES.items():
        about = f"The column or key that holds {meaning}. You may also type a name."
        name = ask(role, Control(_one_column, AUTOMATIC, about))
        if name != AUTOMATIC:
            columns[role] = None if name == NONE else name
    options = {name: ask(name, control) for name, control in OPTIONS.items() if name not in hide}
    options["columns"] = columns or None
    return {name: value for name, value in options.items() if value is not None}


class Control(NamedTuple):
    draw: Callable[..., Any]  # given the columns' names and its value; returns the option, or None
    usual: Any
    help: str


def _one_column(names: list[str], value: str, **arguments: Any) -> str:
    st.selectbox(
        options=dict.fromkeys([AUTOMATIC, NONE, *names, value]),
        accept_new_options=True,
        **arguments,
    )
    return value


def _columns(names: list[str], value: list[str], **arguments: Any) -> list[str] | None:
    offered = dict.fromkeys([NONE, *names, *value])
    st.multiselect(options=offered, placeholder=AUTOMATIC, accept_new_options=True, **arguments)
    return [name for name in value if name != NONE] if value else None


def _attributes(names: list[str], value: list[str], **arguments: Any) -> list[str] | None:
    return _columns([*names, *ATOM_ATTRIBUTES], value, **arguments)


def _one_of(options: dict[str, Any], _: list[str], value: str, **arguments: Any) -> Any:
    st.selectbox(options=[AUTOMATIC, *options], **arguments)
    return options.get(value)


def _switch(_: list[str], value: bool, **arguments: Any) -> bool | None:
    st.toggle(**arguments)
    return value or None


# Beside the roles of the columns. `advice.control` gives each its label.
OPTIONS = {
    "attributes": Control(
        _attributes,
        [],
        "The columns to read as features; by default, all numbers of nodes and edges. Molecules "
        f"offer {listed(ATOM_ATTRIBUTES)}.",
    ),
    "targets": Control(_columns, [], "The columns to predict, if that is not obvious."),
    "task": Control(
        partial(_one_of, {"classes": "classification", "numbers": "regression"}),
        AUTOMATIC,
        "Whole numbers, such as counts or grades, can be either.",
    ),
    "missing": Control(
        lambda _, value, **arguments: _columns([], value, **arguments),
        [],
        "Type what stands for an unknown target, such as -1 or nd. (none) keeps every value.",
    ),
    "keep_bounds": Control(_switch, False, "Read a target such as >64 as the number 64."),
    "directed": Control(
        partial(_one_of, {"yes": True, "no": False}), AUTOMATIC, "Whether edges keep a direction."
    ),
    "bipartite": Control(
        partial(_one_of, {"yes": True, "no": False}),
        AUTOMATIC,
        "Whether an edge's two ends are different kinds of thing, such as users and films.",
    ),
    "skip_invalid": Control(_switch, False, "Go on past molecules that cannot be read."),
}
