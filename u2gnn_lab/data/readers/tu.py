"""The TUDataset format: NAME_A.txt, NAME_graph_indicator.txt and optional label files."""

import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.readers.column import ATTRIBUTE, Column
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.readers.text import fault, numbered_lines, open_text, unzipped
from u2gnn_lab.data.values import objects
from u2gnn_lab.errors import LabError

_PART = re.compile(
    r"(.+?)_(A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt", re.IGNORECASE
)
# Each optional file: its table, its column's name, its role, and the type of its numbers.
_COLUMNS: dict[str, tuple[str, str, str, type]] = {
    "graph_labels": ("graphs", "label", "class", np.float64),
    "graph_attributes": ("graphs", "graph_attribute", "class", np.float64),
    "node_labels": ("nodes", "node_label", "node_label", np.int64),
    "node_attributes": ("nodes", "attribute", ATTRIBUTE, np.float64),
    "edge_labels": ("edges", "edge_label", "edge_label", np.int64),
    "edge_attributes": ("edges", "edge_attribute", ATTRIBUTE, np.float64),
}
_RUN_ON = "node ids must run on through the whole dataset"


def is_tu(file: Path) -> bool:
    return bool(_PART.fullmatch(unzipped(file).name))


def read_tu(files: list[Path], options: Options) -> Tables:
    name, parts = _parts(files)
    indicator = parts["graph_indicator"]
    numbers = _numbers(indicator, np.int32, width=1)[:, 0]
    checks.check_limit(indicator.name, len(numbers), checks.MAX_NODES, "nodes")
    if not len(numbers):
        raise LabError(f"{indicator.name} is empty. It needs one line for each node.")
    ids, owner = np.unique(numbers, return_inverse=True)
    node_ids = np.arange(1, len(owner) + 1).astype(object)
    pairs = _edges(parts, numbers)
    tables = Tables(name, list(map(str, ids)), owner.astype(np.int32), pairs, node_ids)
    tables.benchmark, tables.notes = True, tables.cut_short(parts["a"].name)
    first = min(int(ids[0]), 1)
    if empty := int(ids[-1]) - first + 1 - len(ids):
        tables.notes.append(
            f"Graphs without nodes are left out ({checks.counted(empty, 'graph')})."
        )

    for part, (table, column, role, dtype) in _COLUMNS.items():
        if part not in parts or options.switched_off(role):
            continue
        try:
            values = _numbers(parts[part], dtype, width=None)
            if table == "graphs" and empty and len(values) >= len(ids) + empty:
                values = values[ids - first]
            elif table == "graphs" and int(ids[-1]) - int(ids[0]) >= len(ids):
                raise LabError(
                    f"{indicator.name} skips some graph ids, so the lines of {parts[part].name} "
                    "cannot be matched to graphs. Number the graphs 1, 2, 3…"
                )
            if len(values) != tables.rows(table):
                raise LabError(
                    f"{parts[part].name} has {checks.counted(len(values), 'line')} for "
                    f"{checks.counted(tables.rows(table), table[:-1])}. A file is cut short."
                )
        except LabError as error:
            if table == "edges" or part == "graph_attributes":
                tables.notes.append(f"{parts[part].name} is left out. {error}")
                continue
            if role == "node_label":
                raise LabError(f"{error} Go without it with {advice.column(role, None)}.") from None
            raise
        if dtype is np.int64 and values.shape[1] > 1:  # several labels: their combination is one
            values = objects("/".join(map(str, row)) for row in values.tolist())
        elif role == "class" and (values == values.round()).all() and abs(values).max() < 2**53:
            values = values.astype(np.int64)
        getattr(tables, table)[column] = Column(values, f"{table[:-1]} data", role)
    return tables


def _parts(files: list[Path]) -> tuple[str, dict[str, Path]]:
    """The dataset's name, and its files by what they hold."""
    found = [(match, file) for file in files if (match := _PART.fullmatch(unzipped(file).name))]
    parts = {match[2].lower(): file for match, file in found}
    names = sorted({match[1] for match, _ in found})
    if len(parts) < len(found) or len({name.lower() for name in names}) > 1:
        raise LabError(f"There is more than one TU dataset ({checks.listed(names)}). Choose one.")
    for part in ("A", "graph_indicator"):
        if part.lower() not in parts:
            raise LabError(
                f"{names[0]}_{part}.txt is missing. Give the folder or zip with all the TU files."
            )
    return names[0], parts


def _edges(parts: dict[str, Path], owner: np.ndarray) -> np.ndarray:
    """The edges as node numbers from 0."""
    path, indicator = parts["a"], parts["graph_indicator"].name
    pairs = _numbers(path, np.int32, width=2)
    pairs -= 1
    if (outside := (pairs < 0) | (pairs >= len(owner))).any():
        row, end = np.argwhere(outside)[0]
        raise _fault(
            path,
            row,
            f"there is no node {pairs[row, end] + 1}. Node ids start at 1, and {indicator} "
            f"lists {checks.counted(len(owner), 'node')}.",
        )
    if (crossing := owner[pairs[:, 0]] != owner[pairs[:, 1]]).any():
        row = crossing.argmax()
        u, v = pairs[row]
        raise _fault(
            path,
            row,
            f"the edge joins node {u + 1} of graph {owner[u]} to node {v + 1} of graph {owner[v]}. "
            f"An edge must stay inside one graph; {_RUN_ON}.",
        )
    if len(pairs) and (owner[pairs[:, 0]] == owner[0]).all():
        rest = owner[owner != owner[0]]
        if len(np.unique(rest)) < len(rest) and len(np.unique(pairs, axis=0)) < len(pairs):
            raise LabError(
                f"Every edge of {path.name} lands in graph {owner[0]}, some of them twice. "
                f"It seems that node ids start again at 1 in each graph, but {_RUN_ON}."
            )
    labels = numbered_lines(parts["edge_labels"]) if "edge_labels" in parts else ()
    if next(islice(labels, len(pairs), None), None):
        raise LabError(
            f"{path.name} ends after {checks.counted(len(pairs), 'edge')}, but "
            f"{parts['edge_labels'].name} has more lines. It is probably cut short."
        )
    return pairs


def _numbers(path: Path, dtype: type, width: int | None) -> np.ndarray:
    """A file of finite numbers, one row a line."""
    first = next(numbered_lines(path), (0, ""))[1]
    separator = next((mark for mark in ";\t," if mark in first), None)
    values: np.ndarray | None
    with open_text(path) as file, warnings.catch_warnings(action="ignore"):  # empty is fine
        try:
            values = np.loadtxt(filter(str.strip, file), dtype, None, separator, ndmin=2)
        except ValueError:
            values = None
    if values is not None and not len(values):
        return values.reshape(0, width or 1)
    width = width or len(first.split(separator))
    if values is not None and values.shape[1] == width and np.isfinite(values).all():
        return values

    noun = "whole number" if np.issubdtype(dtype, np.integer) else "finite number"
    for number, line in numbered_lines(path):
        if not _is_row(line.split(separator), dtype, width):
            message = f"expected {checks.counted(width, noun)}, found {line[:60]!r}."
            raise fault(path, number, message)
    raise LabError(f"{path.name} should hold {checks.counted(width, noun)} on each line.")


def _is_row(cells: list[str], dtype: type, width: int) -> bool:
    try:
        with np.errstate(over="ignore"):
            return len(cells) == width and all(np.isfinite(dtype(cell)) for cell in cells)
    except (ValueError, OverflowError):
        return False


def _fault(path: Path, row: int, message: str) -> LabError:
    return fault(path, next(islice(numbered_lines(path), row, None))[0], message)
