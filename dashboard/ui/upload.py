"""Reading the user's files, with a form that says which column is which."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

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
    "or adjacency matrices; GraphML, GML, GEXF or node-link JSON; SMILES or SDF; .npz; a DGL .bin; "
    "the TU or GIN format. A zip may have a folder for each class"
)


@dataclass(frozen=True)
class Reading:
    data: GraphDataset
    path: Path  # the file, or a folder of the files
    options: dict[str, Any]  # the other arguments of `load_dataset`


class Received:
    """Uploaded files on disk, until they are replaced or the session ends."""

    def __init__(self, files: Sequence[UploadedFile]) -> None:
        self.ids = [file.file_id for file in files]
        self._scratch = TemporaryDirectory(prefix="u2gnn-lab-")
        self.skipped = Path(self._scratch.name, "skipped.csv")
        (folder := Path(self._scratch.name, "graphs")).mkdir()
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
        """Pages rerun at every click, so the last outcome is kept, a refusal too."""
        if self._last is None or self._last[0] != options:
            self.skipped.unlink(missing_ok=True)
            listing: dict = {"skip_invalid": self.skipped} if "skip_invalid" in options else {}
            try:
                with st.spinner("Reading the graphs"):
                    self._last = options, load(self.path, **options | listing)
            except LabError as error:
                self._last = options, error
        if isinstance(outcome := self._last[1], LabError):
            raise outcome
        return outcome


def read_upload(key: str, load: Load = load_dataset) -> Reading | None:
    """A place to drop files, then the column form. `load` takes what `load_dataset` does."""
    files = st.file_uploader(_FORMATS, accept_multiple_files=True, key=key, on_change=view.update)
    received = st.session_state.pop(f"{key}-received", None)
    if not files:
        return None
    if received is None or received.ids != [file.file_id for file in files]:
        received = Received(files)
    st.session_state[f"{key}-received"] = received

    try:
        with st.container(border=True):
            options = _form(key, received.tables())
        data = received.read(load, options)
    except LabError as error:
        raise LabError(advice.for_form(str(error))) from error
    for note in data.notes:
        st.info(plain(advice.for_form(note)), icon=":material/info:")
    if received.skipped.exists():
        download("skipped.csv", received.skipped.read_bytes(), "skipped.csv", key=f"{key}-skipped")
    return Reading(data, received.path, options)


def _form(key: str, tables: dict[str, list[str]]) -> dict[str, Any]:
    """The choices outlast a change of files, as people add a file when they are asked for one."""
    st.markdown("**Which column is which?** The usual names are found automatically.")
    found = [f"**{plain(file)}:** {plain(listed(header, 20))}" for file, header in tables.items()]
    st.caption(" &emsp; ".join(found[:8]) or "These files have no columns, but may have keys.")
    names = [name for header in tables.values() for name in header]
    chosen = st.session_state.setdefault(f"{key}-chosen", {})

    def field(name: str, usual: Any) -> dict[str, Any]:
        def changes(value: Any) -> dict[str, Any]:
            chosen[name] = value
            return {}

        return view.bind(f"{key}-{name}", chosen.setdefault(name, usual), changes)

    cells = (cell for _ in itertools.count() for cell in st.columns(5, vertical_alignment="bottom"))
    for role, meaning in COLUMN_ROLES.items():
        how = field(role, AUTOMATIC)
        next(cells).selectbox(
            advice.control(role), list(dict.fromkeys([AUTOMATIC, NONE, *names, chosen[role]])),
            help=f"The column or key that holds {meaning}. You may also type a name.",
            accept_new_options=True, **how,
        )  # fmt: skip
    mapped = {role: chosen[role] for role in COLUMN_ROLES if chosen[role] != AUTOMATIC}
    options: dict[str, Any] = {}
    if mapped:
        options["columns"] = {role: None if name == NONE else name for role, name in mapped.items()}
    lists = {
        "attributes": (
            f"Numeric node columns; by default all. Molecules offer {listed(ATOM_ATTRIBUTES)}.",
            [*names, *ATOM_ATTRIBUTES],
        ),
        "targets": ("The columns to predict, if that is not obvious.", names),
    }
    for name, (meaning, offered) in lists.items():
        how = field(name, [])
        next(cells).multiselect(
            advice.control(name), list(dict.fromkeys([NONE, *offered, *chosen[name]])),
            placeholder=AUTOMATIC, help=meaning, accept_new_options=True, **how,
        )  # fmt: skip
        if chosen[name]:
            options[name] = [one for one in chosen[name] if one != NONE]
    if next(cells).toggle("Skip invalid molecules", **field("skip", False)):
        options["skip_invalid"] = True
    return options
