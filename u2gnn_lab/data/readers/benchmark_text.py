"""The benchmarks' two text formats.

TUDataset's is NAME_A.txt, NAME_graph_indicator.txt and optional label files. That of DGCNN and GIN
is one file, whose first line counts the graphs. Each graph is a line `nodes class`, then a line for
each node: `label degree neighbours… attributes…`.
"""

import re
from itertools import islice
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.checks import objects
from u2gnn_lab.data.readers.column import ATTRIBUTE, Column
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.tables import Tables, owners
from u2gnn_lab.data.readers.text import fault, numbered_lines, open_text, parsed_as, unzipped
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
    empty = int(ids[-1]) - first + 1 - len(ids)
    if empty:
        count = checks.counted(empty, "graph")
        tables.notes.append(f"Graphs without nodes are left out ({count}).")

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
                raise LabError(f"{error} Go without it with {advice.NO_COLUMN[role]}.") from None
            raise
        if dtype is np.int64 and values.shape[1] > 1:  # several labels: their combination is one
            values = objects("/".join(map(str, row)) for row in values.tolist())
        elif role == "class" and (values == values.round()).all() and abs(values).max() < 2**53:
            values = values.astype(np.int64)
        getattr(tables, table)[column] = Column(values, f"{table[:-1]} data", role)
    return tables


def _parts(files: list[Path]) -> tuple[str, dict[str, Path]]:
    """Return the dataset's name, and its files by what they hold."""
    matches = [(_PART.fullmatch(unzipped(file).name), file) for file in files]
    parts = {match[2].lower(): file for match, file in matches if match}
    names = sorted({match[1] for match, _ in matches if match})
    if len(parts) < len(files) or len({name.lower() for name in names}) > 1:
        raise LabError(f"There is more than one TU dataset ({checks.listed(names)}). Choose one.")
    for part in ("A", "graph_indicator"):
        if part.lower() not in parts:
            raise LabError(
                f"{names[0]}_{part}.txt is missing. Give the folder or zip with all the TU files."
            )
    return names[0], parts


def _edges(parts: dict[str, Path], owner: np.ndarray) -> np.ndarray:
    """Read the edges as node numbers from 0."""
    path, indicator = parts["a"], parts["graph_indicator"].name
    pairs = _numbers(path, np.int32, width=2)
    pairs -= 1
    outside = (pairs < 0) | (pairs >= len(owner))
    if outside.any():
        row, end = np.argwhere(outside)[0]
        known = f"Node ids start at 1, and {indicator} lists {checks.counted(len(owner), 'node')}."
        raise _fault(path, row, f"there is no node {pairs[row, end] + 1}. {known}")
    graphs, run_on = owner[pairs], "Node ids must run on through the whole dataset."
    crossing = graphs[:, 0] != graphs[:, 1]
    if crossing.any():
        (u, v), (g, h) = pairs[crossing.argmax()] + 1, graphs[crossing.argmax()]
        message = f"the edge joins node {u} of graph {g} to node {v} of graph {h}. {run_on}"
        raise _fault(path, crossing.argmax(), message)
    if len(pairs) and (graphs == owner[0]).all():
        rest = owner[owner != owner[0]]
        if len(np.unique(rest)) < len(rest) and len(np.unique(pairs, axis=0)) < len(pairs):
            raise LabError(f"Every edge of {path.name} lands in graph {owner[0]}. {run_on}")
    labels = numbered_lines(parts["edge_labels"]) if "edge_labels" in parts else ()
    if next(islice(labels, len(pairs), None), None):
        raise LabError(
            f"{path.name} ends after {checks.counted(len(pairs), 'edge')}, but "
            f"{parts['edge_labels'].name} has more lines. It is probably cut short."
        )
    return pairs


def _numbers(path: Path, dtype: type, width: int | None) -> np.ndarray:
    """Read a file of finite numbers, one row a line."""
    first = next(numbered_lines(path), (0, ""))[1]
    separator = next((mark for mark in ";\t," if mark in first), None)
    if not first:
        return np.empty((0, width or 1), dtype)
    strictly = catch_warnings(action="error", category=DeprecationWarning)  # old NumPy rounds 1.5
    with parsed_as("TU text", path), open_text(path) as file, strictly:
        values: Any = np.loadtxt(filter(str.strip, file), dtype, None, separator, ndmin=2)
    bad = ~np.isfinite(values).all(1) | (width not in (None, values.shape[1]))
    if bad.any():
        raise _fault(path, bad.argmax(), f"expected {checks.counted(width or 1, 'finite number')}.")
    return values


def _fault(path: Path, row: int, message: str) -> LabError:
    return fault(path, next(islice(numbered_lines(path), row, None))[0], message)


def is_gin(file: Path) -> bool:
    lines = numbered_lines(file)
    count, first = next(lines, (0, ""))[1], next(lines, (0, ""))[1].split()
    return _is_count(count) and len(first) == 2 and _is_count(first[0])


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 19


def read_gin(path: Path) -> Tables:
    lines = numbered_lines(path)
    count = int(next(lines)[1])
    sizes, classes, degrees, targets = [], [], [], []
    labels: list[str] = []
    attributes: list[list[float]] = []

    def next_line() -> tuple[int, list[str]]:
        for number, line in lines:
            return number, line.split()
        raise LabError(f"{path.name} is cut short: it ends in graph {graph}, of {count} in all.")

    for graph in range(count):
        number, cells = next_line()
        if len(cells) != 2 or not _is_count(cells[0]):
            raise fault(path, number, f"expected the node count and class of graph {graph}.")
        size, start = int(cells[0]), len(labels)
        checks.check_limit(path.name, start + size, checks.MAX_NODES, "nodes")
        sizes.append(size)
        classes.append(cells[1])
        for _ in range(size):
            number, cells = next_line()
            neighbors, values = _node(path, number, cells, size)
            if attributes and len(values) != len(attributes[0]):
                raise fault(path, number, "the numbers after the degree do not match it.")
            labels.append(cells[0])
            degrees.append(len(neighbors))
            targets += [start + neighbor for neighbor in neighbors]
            attributes.append(values)
    extra = next(lines, None)
    if extra:
        raise fault(path, extra[0], f"the file goes on after the {count} graphs that line 1 names.")
    sources = np.repeat(np.arange(len(degrees)), degrees)
    pairs = np.column_stack([sources, np.array(targets, np.int64)])
    tables = Tables(unzipped(path).stem, range(count), owners(sizes), pairs, benchmark=True)
    tables.graphs["class"] = Column(objects(classes), "graph data", "class", ".")
    tables.nodes["node_label"] = Column(objects(labels), "node data", "node_label", ".")
    if attributes and attributes[0]:
        tables.nodes["attribute"] = Column(np.array(attributes), "node data", ATTRIBUTE)
    return tables


def _node(path: Path, number: int, cells: list[str], size: int) -> tuple[list[int], list[float]]:
    """Read a node's neighbours and attributes."""
    try:
        degree = int(cells[1])
        neighbors = [int(cell) for cell in cells[2 : 2 + degree]]
        values = [float(cell) for cell in cells[2 + degree :]]
    except (ValueError, IndexError):
        raise fault(path, number, "expected a node's label, degree and neighbours.") from None
    if len(neighbors) != degree:
        raise fault(path, number, f"the degree is {degree}, but {len(neighbors)} ids follow it.")
    if neighbors and not 0 <= min(neighbors) <= max(neighbors) < size:
        raise fault(path, number, f"neighbours in this graph must be from 0 to {size - 1}.")
    return neighbors, values
