"""What is said of whole graphs from outside: by their files and folders, or by a graphs.csv."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.columns import SPLIT_NAMES
from u2gnn_lab.data.readers.column import Column, typed
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.sheet import Sheet
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.readers.target_roles import FOLDER
from u2gnn_lab.data.readers.text import unzipped
from u2gnn_lab.data.targets import FEW_CLASSES
from u2gnn_lab.errors import LabError


def by_id(files: Sequence[Path]) -> dict[str, Path]:
    """A graph's id is its file's name without the ending, and with its folder where needed."""
    files = sorted(files, key=_natural)
    ids = [unzipped(file).stem for file in files]
    if len(set(ids)) < len(ids):
        top = os.path.commonpath(files)
        ids = [file.relative_to(top).as_posix() for file in files]
    return dict(zip(ids, files, strict=True))


def _natural(file: Path) -> list[Any]:
    """Sorts g2 before g10."""
    parts = re.split(r"([0-9]+)", file.as_posix())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def add_folders(tables: Tables, files: Mapping[str, Path]) -> None:
    """Offer each file's folder as its class, unless folders are splits or hold one graph each."""
    folders = [file.parent.name for file in files.values()]
    one_each = len(set(folders)) == len(folders)
    alike = len({file.name for file in files.values()}) == 1 or len(folders) > FEW_CLASSES
    splits = {folder.lower() for folder in folders} & set(sum(SPLIT_NAMES, ()))
    several = len(set(folders)) > 1 and len(folders) == len(tables.graph_ids)
    if several and not (one_each and alike) and not splits:
        tables.graphs[FOLDER] = Column(typed(folders), "graph data")


def add_sheet(
    tables: Tables, sheet: Sheet, options: Options, where: str, files: Mapping[str, Path]
) -> None:
    """Add the sheet's columns to the graphs, and put the graphs in the sheet's order."""
    graphs = pd.Index(map(str, tables.graph_ids), dtype=object)
    folders = {file.parent.name: graph for graph, file in files.items()}
    aliases = folders if len(folders) == len(files) else {}
    aliases |= {file.name: graph for graph, file in files.items()} | {g: g for g in graphs}
    naming = [name for name in sheet.header if sheet.cells[name].isin(aliases).all()]
    key = sheet.require(
        "graph", options, "id", "name", "file", "filename", *naming[:1] if files else ()
    )
    ids = pd.Index([aliases.get(cell, cell) for cell in sheet.filled(key)], dtype=object)
    if ids.has_duplicates:
        row = int(ids.duplicated().argmax())
        raise sheet.fault(row, f"graph {ids[row]!r} is listed twice. Keep one row for it.")
    rows = ids.get_indexer(graphs)
    if (rows < 0).any() and not options.new:
        raise LabError(
            f"{sheet.name} has no row for {counted(int((rows < 0).sum()), 'graph')} in {where}: "
            f"{listed(map(repr, graphs[rows < 0]))}. Give each a row; its target may be blank."
        )
    if not (there := ids.isin(graphs)).all():
        row = int(there.argmin())
        raise sheet.fault(row, f"graph {ids[row]!r} is not in {where}. Add it, or remove this row.")
    order = np.argsort(np.where(rows < 0, len(ids), rows), kind="stable")
    tables.graph_ids, tables.owner = list(graphs[order]), np.argsort(order)[tables.owner]
    own = {name: column.take(order) for name, column in tables.graphs.items()}
    added = {name: column.take(rows[order]) for name, column in sheet.columns(key).items()}
    if len(added) > 1:  # the sheet's class comes before any in the files
        own.pop(options.find("class", own) or "", None)
    tables.graphs = added | {name: column for name, column in own.items() if name not in added}
    tables.notes += sheet.notes
