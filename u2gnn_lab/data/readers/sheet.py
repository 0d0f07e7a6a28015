"""One delimited text file, as spreadsheets and people save it. Every cell is read as text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, waiting
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import COLUMN_ROLES, USUAL_NAMES
from u2gnn_lab.data.readers.column import GROUPED, KEY, Column
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.text import ending, open_text
from u2gnn_lab.data.values import simplified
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
    notes: Sequence[str] = ()

    @property
    def header(self) -> list[str]:
        return list(self.cells.columns)

    def place(self, position: int) -> str:
        return f"{self.name}, row {self.cells.index[position]}"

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
                f"{listed(self.header)}. Rename the column, or map it with {advice.column(role)}. "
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
    try:
        with open_text(path) as file:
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
                if not isinstance(cells.index, pd.RangeIndex):  # pandas made room for extra cells
                    raise LabError(f"{path.name}, row {skipped + 1}: {_too_many(separator)}")
                rows = cells.index + skipped + 1
                grid = np.column_stack([_stripped(cells[column]) for column in cells])
                heading = grid[0] if heading is None and headed and len(grid) else heading
                filled = grid != ""
                if (shifted := filled[:, nameless].any(1)).any():
                    row = rows[shifted.argmax()]
                    raise LabError(f"{path.name}, row {row}: {_too_many(separator)}")
                kept = filled.any(1) & (grid != heading).any(1)
                parts.append(pd.DataFrame(grid[kept][:, list(named)], rows[kept], dtype=object))
                waiting.reached(rows.stop, "rows")
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise LabError(f"{path.name}, row {line[1]}: {_too_many(separator)}") from error
        raise LabError(f"{path.name} ends inside quotation marks. Is it cut short?") from error
    cells = pd.concat(parts).set_axis(list(named.values()), axis=1)
    notes = _pairs_of_numbers(path, cells) if separator == "," else []
    return Sheet(path.name, cells, decimal_mark(cells, separator), headed, notes)


def decimal_mark(cells: pd.DataFrame, separator: str) -> str:
    """A comma if some cell, such as 1,5, can only be read that way; or if semicolons suggest it."""
    sample = set(cells.iloc[: max(50, 50_000 // max(1, cells.shape[1]))].to_numpy(object).ravel())
    fractions = [found for cell in sample if (found := _FRACTION.fullmatch(cell))]
    if any(found[1] == "," and not GROUPED.fullmatch(found[0]) for found in fractions):
        return ","
    return "," if separator == ";" and {found[1] for found in fractions} == {","} else "."


def _pairs_of_numbers(path: Path, cells: pd.DataFrame) -> list[str]:
    """Between commas, "3,10" is DGL's way to write a vector, and otherwise a decimal number."""
    notes = []
    for name in cells:
        sample = cells[name].to_numpy()[:1000]
        if len(sample) and all(re.fullmatch(r"-?\d+,-?[\d.]+|-?[\d.]+,-?\d+", x) for x in sample):
            if simplified(name).startswith("feat") or not all(map(_FRACTION.fullmatch, sample)):
                cells[name] = "[" + cells[name] + "]"
            elif not all(map(GROUPED.fullmatch, sample)):
                notes.append(
                    f"{sample[0]!r} in {name!r} of {path.name} is read with a decimal comma. "
                    f"If it is two numbers, write [{sample[0]}]."
                )
    return notes


def layout_of(path: Path, mapped: Collection[str] = ()) -> Layout:
    """`mapped` holds the names that the user gave for columns: a row that has one is a header."""
    lines: list[str] = []
    with open_text(path) as file:
        for line in islice(file, 200):
            lines.append(line)
            if len(lines) > 12 and len(lines) * len(line) > 40_000:
                break
    comments = next((n for n, x in enumerate(lines) if not re.match(r"[#%](?![,;|])|\s*$", x)), 0)
    words = re.findall(r"\w+", "".join(lines[:comments]))
    if words and not match(words, *mapped) and not _names_both_ends(lines[:comments]):
        below = _layout(path, ["\n"] * comments + lines[comments:], mapped)
        if not below.headed or match(below.header, *USUAL_NAMES["source"]):
            return below
    return _layout(path, lines, mapped)


def _names_both_ends(lines: list[str]) -> bool:
    """Whether the last comment is the header, as NumPy writes it."""
    words = re.findall(r"\w+", "".join(lines).strip().rpartition("\n")[2])
    return all(match(words, *USUAL_NAMES[end]) for end in ("source", "target")) and len(words) < 6


def _layout(path: Path, lines: list[str], mapped: Collection[str]) -> Layout:
    readings = {mark: _rows(lines, mark) for mark in "\t;|, "}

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
    known = {n: sum(simplified(cell) in _USUAL for cell in rows[n][:50]) for n in top}
    best = max(top, key=known.__getitem__)
    header = best if known[best] > known[first] and known[best] > ends[best] / 2 else first
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in rows[header]]
    headed = bool(known[header] or match(names, *mapped) or not usual_end or not all(names[:2]))
    if not headed:
        # A first row is an edge if it is two numbers, or if one of its ends comes up again.
        later = {cell for n, row in rows.items() if n > header and row != names for cell in row[:2]}
        numbers = all(re.fullmatch(r"-?[\d.]+", cell) for cell in names[:2])
        headed = not (numbers or later & set(names[:2]) or ending(path) in EDGE_LISTS)
    if not headed:
        names = [f"column{number + 1}" for number in range(ends[header] + 1)]
    names += [""] * (max(len(row) for n, row in rows.items() if n >= header) - len(names))
    return Layout(separator, header, names, headed)


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold something, by position."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader)
    try:
        return {position: row for position, row in enumerate(rows) if any(row)}
    except csv.Error:  # a cell of over 128 KB, so this is not the separator
        return {}


def _stripped(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column.to_numpy(object))
    return np.array([text.strip() for text in texts], object)[codes]


def _check_distinct(table: str, header: list[str]) -> None:
    for name, count in Counter(header).items():
        if count > 1:
            raise LabError(f"{table} has {count} columns called {name!r}. Rename all but one.")


def _too_many(separator: str) -> str:
    return (
        "there are more cells than the header has names. Name every column, and put quotation "
        f"marks around any value that contains {separator!r}."
    )
