"""One delimited text file, as spreadsheets and people save it. Every cell is read as text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from u2gnn_lab._util import display
from u2gnn_lab.data import advice, chemistry
from u2gnn_lab.data.checks import listed, simplified
from u2gnn_lab.data.columns import COLUMN_ROLES, USUAL_NAMES
from u2gnn_lab.data.readers.column import GROUPED, KEY, Column
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.text import ending, open_text, parsed_as
from u2gnn_lab.errors import LabError

EDGE_LISTS = (".edgelist", ".edges", ".el")
_USUAL = {simplified(name) for name in chain(*USUAL_NAMES.values())}
_FRACTION = re.compile(r"[-+−]?\d*([.,])\d+")


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pd.DataFrame  # indexed by row number, as a spreadsheet shows it
    decimal: str = ""  # the decimal mark; none where the cells are objects, as in a DataFrame
    headed: bool = True
    noun: str = "row"

    @property
    def header(self) -> list[str]:
        return list(self.cells.columns)

    def place(self, position: int) -> str:
        return f"{self.name}, {self.noun} {self.cells.index[position]}"

    def fault(self, position: int, message: str) -> LabError:
        return LabError(f"{self.place(position)}: {message}")

    def column(self, name: str, role: str = "") -> Column:
        values = self.cells[name].to_numpy(object)
        return Column(values, f"columns of {self.name}", role, self.decimal, self.place)

    def columns(self, *keys: str | None) -> dict[str, Column]:
        """Every column. The reader has used the `keys`."""
        return {name: self.column(name, KEY if name in keys else "") for name in self.header}

    def require(self, role: str, options: Options, *also: str, other_way: str = "") -> str:
        """The name of the column that plays this role."""
        if (column := options.find(role, self.header, *also)) is None:
            name = options.columns.get(role) or role
            header = "Its header row reads" if self.headed else "It has no header row, so they are"
            raise LabError(
                f"{self.name} has no column {name!r} ({COLUMN_ROLES[role]}). {header}: "
                f"{listed(self.header)}. Rename the column, or map it with {advice.COLUMN[role]}. "
                f"{other_way}".strip()
            )
        return column

    def filled(self, name: str) -> np.ndarray:
        """A column in which every cell is filled."""
        column = self.column(name)
        if column.gaps.any():
            message = f"{name!r} is empty. Fill it in, or remove the row."
            raise self.fault(int(column.gaps.argmax()), message)
        return column.values


class Layout(NamedTuple):
    separator: str
    skipped: int  # the rows above the header
    header: list[str]  # where there is no header row: column1, column2…
    headed: bool


def frame_sheet(frame: pd.DataFrame, name: str) -> Sheet:
    cells = frame.astype(object).where(frame.notna(), None).rename(columns=str)
    _check_distinct(name, list(cells.columns))
    return Sheet(name, cells)


def read_sheet(path: Path, options: Options) -> Sheet:
    separator, skipped, header, headed = layout_of(path, options.mapped)
    # A nameless first column is a saved index. Any other means that cells have shifted.
    nameless = [column for column, name in enumerate([*header, ""]) if column and not name]
    named = {column: name for column, name in enumerate(header) if name}
    _check_distinct(path.name, list(named.values()))
    parts, heading = [], None
    with parsed_as("CSV", path), open_text(path) as file:
        for cells in pd.read_csv(
            file,
            sep=separator,
            names=range(len(header) + 1),  # one spare, for a separator at the end of a row
            skiprows=skipped,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1000, 2_000_000 // len(header)),
        ):
            rows = cells.index + skipped + 1
            grid = np.column_stack([_stripped(cells[column]) for column in cells])
            heading = grid[0] if heading is None and headed and len(grid) else heading
            filled = grid != ""
            if (shifted := filled[:, nameless].any(1)).any():
                raise LabError(
                    f"{path.name}, row {rows[shifted.argmax()]}: there are more cells than the "
                    "header has names. Name every column, and put quotation marks around any "
                    f"value that contains {separator!r}."
                )
            kept = filled.any(1) & (grid != heading).any(1)
            parts.append(pd.DataFrame(grid[kept][:, list(named)], rows[kept], dtype=object))
            display.reached(rows.stop, "rows")
    cells = pd.concat(parts).set_axis(list(named.values()), axis=1)
    if "feat" in cells and separator == ",":  # DGL's vectors, in which "3,10" is two numbers
        cells["feat"] = cells["feat"].str.replace(",", ", ")
    return Sheet(path.name, cells, decimal_mark(cells, separator), headed)


def decimal_mark(cells: pd.DataFrame, separator: str) -> str:
    """A comma if some cell, such as 1,5, can only be read that way; or if semicolons suggest it."""
    sample = set(cells.iloc[: max(50, 50_000 // max(1, cells.shape[1]))].to_numpy(object).ravel())
    fractions = [found for cell in sample if (found := _FRACTION.fullmatch(cell))]
    if any(found[1] == "," and not GROUPED.fullmatch(found[0]) for found in fractions):
        return ","
    return "," if separator == ";" and {found[1] for found in fractions} == {","} else "."


def layout_of(path: Path, mapped: Collection[str] = ()) -> Layout:
    """`mapped` holds the names that the user gave for columns: a row that has one is a header."""
    usual = _USUAL | set(map(simplified, mapped))
    with open_text(path) as file:
        lines = file.readlines(40_000)[:200]
        lines += islice(file, max(0, 12 - len(lines)))
    for n, line in enumerate(lines):  # comments above the table, unless one is its header
        is_comment = re.match(r"[#%](?![,;|])|\s*$", line)
        if not is_comment or usual & set(map(simplified, re.split("[\t;|,]", line))):
            break
        lines[n] = "\n"
    readings = {mark: dict(filled_rows(lines, mark)) for mark in "\t;|, "}

    def rows_split_alike(mark: str) -> int:
        """How many rows the mark cuts into one common number of cells, if that is most of them."""
        widths = Counter(len(row) for row in readings[mark].values() if len(row) > 1)
        alike = max(widths.values(), default=0)
        return alike if 2 * widths.total() >= len(readings[mark]) else 0

    separator = max("\t;|,", key=rows_split_alike)
    if not rows_split_alike(separator):
        separator = " " if rows_split_alike(" ") > len(readings[" "]) / 2 else ","
    if not (rows := readings[separator]):
        raise LabError(f"{path.name} is empty. It needs a header row, then a row for each item.")

    # A title is shorter than the rows of the table, or has fewer of the usual column names.
    ends = {n: max(i for i, cell in enumerate(row) if cell) for n, row in rows.items()}
    usual_end = min(Counter(ends.values()).most_common(), key=lambda end: (-end[1], -end[0]))[0]
    first = next(n for n in rows if ends[n] >= usual_end)
    top = [*islice(rows, 10), first]
    known = {n: sum(simplified(cell) in usual for cell in rows[n][:50]) for n in top}
    best = max(top, key=known.__getitem__)
    header = best if known[best] > known[first] and known[best] > ends[best] / 2 else first
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in rows[header]]
    headed = bool(known[header] or not usual_end or not all(names[:2]))
    if not headed:
        # A first row is data if it starts with a number or a molecule, or an end comes up again.
        later = {cell for n, row in rows.items() if n > header and row != names for cell in row[:2]}
        molecule = any("c" in x.lower() and chemistry.is_smiles(x) for x in names[:2])
        plain = molecule or re.fullmatch(r"-?[\d.]+", names[0]) or later & set(names[:2])
        headed = not plain and ending(path) not in EDGE_LISTS
    if not headed:
        names = [f"column{number + 1}" for number in range(ends[header] + 1)]
    names += [""] * (max(len(row) for n, row in rows.items() if n >= header) - len(names))
    return Layout(separator, header, names, headed)


def filled_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with its position."""
    with suppress(csv.Error):  # a cell of over 128 KB, so this is not the separator
        for n, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            if any(cells := [cell.strip() for cell in row]):
                yield n, cells


def _stripped(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column.to_numpy(object))
    return np.array([text.strip() for text in texts], object)[codes]


def _check_distinct(table: str, header: list[str]) -> None:
    for name, count in Counter(header).items():
        if count > 1:
            raise LabError(f"{table} has {count} columns called {name!r}. Rename all but one.")
