"""The single-file format of DGCNN and GIN.

The first line counts the graphs. Each graph is a line `nodes class`, then a line for each node:
`label degree neighbours… attributes…`.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from u2gnn_lab.data import checks
from u2gnn_lab.data.readers.column import ATTRIBUTE, Column
from u2gnn_lab.data.readers.tables import Tables, owners
from u2gnn_lab.data.readers.text import fault, numbered_lines, unzipped
from u2gnn_lab.data.values import objects
from u2gnn_lab.errors import LabError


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
    for graph in range(count):
        number, cells = _next(lines, path, graph, count)
        if len(cells) != 2 or not _is_count(cells[0]):
            raise fault(path, number, f"expected the node count and class of graph {graph}.")
        size, start = int(cells[0]), len(labels)
        checks.check_limit(path.name, start + size, checks.MAX_NODES, "nodes")
        sizes.append(size)
        classes.append(cells[1])
        for _ in range(size):
            number, cells = _next(lines, path, graph, count)
            neighbors, values = _node(path, number, cells, size)
            if attributes and len(values) != len(attributes[0]):
                raise fault(path, number, "the numbers after the degree do not match it.")
            labels.append(cells[0])
            degrees.append(len(neighbors))
            targets += [start + neighbor for neighbor in neighbors]
            attributes.append(values)
    if extra := next(lines, None):
        raise fault(path, extra[0], f"the file goes on after the {count} graphs that line 1 names.")
    sources = np.repeat(np.arange(len(degrees)), degrees)
    pairs = np.column_stack([sources, np.array(targets, np.int64)])
    tables = Tables(unzipped(path).stem, range(count), owners(sizes), pairs, benchmark=True)
    tables.graphs["class"] = Column(objects(classes), "graph data", "class", ".")
    tables.nodes["node_label"] = Column(objects(labels), "node data", "node_label", ".")
    if attributes and attributes[0]:
        tables.nodes["attribute"] = Column(np.array(attributes), "node data", ATTRIBUTE)
    return tables


def _next(
    lines: Iterator[tuple[int, str]], path: Path, graph: int, count: int
) -> tuple[int, list[str]]:
    for number, line in lines:
        return number, line.split()
    raise LabError(f"{path.name} is cut short: it ends in graph {graph}, of {count} in all.")


def _node(path: Path, number: int, cells: list[str], size: int) -> tuple[list[int], list[float]]:
    """A node's neighbours and attributes."""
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
