"""The TUDataset format: NAME_A.txt, NAME_graph_indicator.txt and optional label files."""

import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.common import (
    build,
    cut_short_note,
    fault,
    noted,
    numbered_lines,
    open_text,
)
from u2gnn_lab.errors import LabError

_PART = re.compile(
    r"(.+?)_(A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt", re.IGNORECASE
)


def is_tu(file: Path) -> bool:
    return bool(_PART.fullmatch(file.name))


def read_tu(files: list[Path]) -> GraphDataset:
    name, parts = _parts(files)
    indicator = parts["graph_indicator"]
    owner = _numbers(indicator, np.int32, width=1)[:, 0]
    checks.check_limit(indicator.name, len(owner), checks.MAX_NODES, "nodes")
    if not len(owner):
        raise LabError(f"{indicator.name} is empty. It needs one line for each node.")
    graph_ids, sizes = np.unique(owner, return_counts=True)
    pairs = _edges(parts, owner)

    def table(part: str, dtype: type, rows: int, unit: str) -> np.ndarray | None:
        if part not in parts:
            return None
        values = _numbers(parts[part], dtype, width=1 if part == "graph_labels" else None)
        if len(values) != rows:
            raise LabError(
                f"{parts[part].name} has {checks.counted(len(values), 'line')} for "
                f"{checks.counted(rows, unit)} in {indicator.name}. One of the two is cut short."
            )
        return values

    node_labels = table("node_labels", np.int64, len(owner), "node")
    attributes = table("node_attributes", np.float32, len(owner), "node")
    labels = table("graph_labels", np.float64, len(sizes), "graph")
    if labels is not None and graph_ids[-1] - graph_ids[0] + 1 != len(sizes):
        raise LabError(f"{indicator.name} skips some graph ids. Number the graphs 1, 2, 3…")
    if labels is not None and (labels == labels.round()).all():
        labels = labels.astype(np.int64)

    order = np.argsort(owner, kind="stable")  # a graph's nodes need not be listed together
    data = build(
        sizes,
        np.argsort(order).astype(np.int32)[pairs],
        labels,
        name=name,
        graph_ids=graph_ids.astype(str),
        node_ids=(order + 1).astype(object),
        node_labels=None if node_labels is None else _joined(node_labels[order]),
        attributes=None if attributes is None else attributes[order],
    )
    unused = [p for p in ("edge_labels", "edge_attributes", "graph_attributes") if p in parts]
    notes = [f"{part.replace('_', ' ').capitalize()} are ignored." for part in unused]
    return noted(data, notes + cut_short_note(data, parts["a"]))


def _parts(files: list[Path]) -> tuple[str, dict[str, Path]]:
    """The dataset's name, and its files by what they hold."""
    found = [(match, file) for file in files if (match := _PART.fullmatch(file.name))]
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
    for row, end in np.argwhere((pairs < 0) | (pairs >= len(owner)))[:1]:
        raise _fault(
            path,
            row,
            f"there is no node {pairs[row, end] + 1}. Node ids start at 1, and {indicator} "
            f"lists {checks.counted(len(owner), 'node')}.",
        )
    for row in np.flatnonzero(owner[pairs[:, 0]] != owner[pairs[:, 1]])[:1]:
        u, v = pairs[row]
        raise _fault(
            path,
            row,
            f"the edge joins node {u + 1} of graph {owner[u]} to node {v + 1} of graph {owner[v]}. "
            "An edge must stay inside one graph; node ids run on through the whole dataset.",
        )
    if "edge_labels" in parts and sum(1 for _ in numbered_lines(parts["edge_labels"])) > len(pairs):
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


def _joined(labels: np.ndarray) -> np.ndarray:
    """A few TU sets give a node several labels. Their combination is its label here."""
    if labels.shape[1] == 1:
        return labels[:, 0]
    return np.array(["/".join(map(str, row)) for row in labels.tolist()])
