"""graphs.csv: a row for each graph, with its class and perhaps its group."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.readers.common import ignored, typed_classes
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.table import Table, read_table
from u2gnn_lab.errors import LabError

CLASS_ADVICE = "To use one as the class: --column class=NAME."


@dataclass(frozen=True)
class ClassTable:
    table: Table
    ids: pd.Index
    labels: np.ndarray | None
    groups: np.ndarray | None
    notes: list[str]

    def positions(self, graphs: pd.Index, where: str) -> np.ndarray:
        """The row of each of these graphs. They must be exactly the table's."""
        positions = self.ids.get_indexer(graphs)
        if len(absent := graphs[positions < 0]):
            raise LabError(
                f"{self.table.path.name} has no row for {counted(len(absent), 'graph')} in "
                f"{where}: {listed(map(repr, absent))}. Give every graph a row."
            )
        for row in np.flatnonzero(~self.ids.isin(graphs))[:1]:
            message = f"graph {self.ids[row]!r} is not in {where}. Add it, or remove this row."
            raise self.table.fault(row, message)
        return positions


def read_class_table(path: Path, options: Options) -> ClassTable:
    table = read_table(path)
    graph = table.require("graph", options, "id", "name", "file", "filename")
    ids = pd.Index(table.text(graph), dtype=object)
    for row in np.flatnonzero(ids.duplicated())[:1]:
        raise table.fault(row, f"graph {ids[row]!r} is listed twice. Keep one row for it.")
    rest = [column for column in table.columns if column != graph]
    label = options.find("class", rest, "target")
    if label is None and len(rest) == 1 and "class" not in options.columns:
        label = rest[0]
    group = options.find("group", [column for column in rest if column != label])
    labels = None
    if label and not table.is_blank(label):
        labels = typed_classes(table.cells[label])
        for row in np.flatnonzero(pd.isna(labels) | (table.cells[label] == ""))[:1]:
            message = f"graph {ids[row]!r} has no class. Give it one, or remove the graph."
            raise table.fault(row, message)
    unused = [column for column in rest if column not in (label, group)]
    return ClassTable(
        table,
        ids,
        labels,
        pd.factorize(table.text(group))[0] if group else None,
        ignored(f"columns of {path.name}", unused, "" if label else CLASS_ADVICE),
    )
