"""Reading the user's files, with a form that says which column is which."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import COLUMN_ROLES
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import list_tables, load_dataset
from u2gnn_lab.data.readers.molecules import ATOM_ATTRIBUTES
from u2gnn_lab.errors import LabError
from ui.text import download, plain

AUTOMATIC, NONE = "(automatic)", "(none)"


@dataclass(frozen=True)
class Reading:
    data: GraphDataset
    file: str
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

    def read(self, options: dict[str, Any]) -> GraphDataset:
        """Pages rerun at every click, so the last outcome is kept, a refusal too."""
        if self._last is None or self._last[0] != options:
            self.skipped.unlink(missing_ok=True)
            listing: dict = {"skip_invalid": self.skipped} if "skip_invalid" in options else {}
            try:
                with st.spinner("Reading the graphs"):
                    self._last = options, load_dataset(self.path, **options | listing)
            except LabError as error:
                self._last = options, error
        if isinstance(outcome := self._last[1], LabError):
            raise outcome
        return outcome


def read_upload(key: str, needed: Sequence[str] = ()) -> Reading | None:
    """A place to drop files, then the column form. `needed` are attributes that a model reads."""
    files = st.file_uploader(
        "A zip, or the files themselves: edges.csv with optional nodes.csv and graphs.csv; "
        "GraphML or node-link JSON; a CSV of SMILES; an SDF; a DGL .bin; the TU or GIN format",
        accept_multiple_files=True,
        key=key,
    )
    received = st.session_state.pop(f"{key}-received", None)
    if not files:
        return None
    if received is None or received.ids != [file.file_id for file in files]:
        received = Received(files)
    st.session_state[f"{key}-received"] = received

    with st.container(border=True):
        options = _form(f"{key}-{'-'.join(received.ids)}", received.tables(), needed)
    data = received.read(options)
    for note in data.notes:
        st.info(plain(note), icon=":material/info:")
    if received.skipped.exists():
        download("skipped.csv", received.skipped.read_bytes(), "skipped.csv", key=key * 2)
    return Reading(data, received.path.name, options)


def _form(key: str, tables: dict[str, list[str]], needed: Sequence[str]) -> dict[str, Any]:
    st.markdown("**Which column is which?** The usual names are found automatically.")
    found = [f"**{plain(file)}:** {plain(listed(header, 20))}" for file, header in tables.items()]
    if found:
        st.caption(" &emsp; ".join(found[:8]))
    names = list(dict.fromkeys(name for header in tables.values() for name in header))
    cells, columns = [cell for _ in range(2) for cell in st.columns(5)], {}
    for (role, meaning), cell in zip(COLUMN_ROLES.items(), cells, strict=False):
        name = cell.selectbox(
            "SMILES" if role == "smiles" else role.replace("_", " ").capitalize(),
            [AUTOMATIC, NONE, *names],
            help=f"The column or key that holds {meaning}. You may also type a name.",
            accept_new_options=True,
            key=f"{key}-{role}",
        )
        if name != AUTOMATIC:
            columns[role] = None if name == NONE else name
    attributes = cells[-2].multiselect(
        "Attributes",
        list(dict.fromkeys([NONE, *names, *ATOM_ATTRIBUTES])),
        needed if set(needed) <= ATOM_ATTRIBUTES.keys() else None,
        placeholder=AUTOMATIC,
        help=f"Numeric node columns; by default all. Molecules offer {listed(ATOM_ATTRIBUTES)}.",
        accept_new_options=True,
        key=f"{key}-attributes",
    )
    cells[-1].space("small")
    options: dict[str, Any] = {"columns": columns} if columns else {}
    if attributes:
        options["attributes"] = [name for name in attributes if name != NONE]
    if cells[-1].toggle("Skip invalid molecules", key=f"{key}-skip"):
        options["skip_invalid"] = True
    return options
