"""One delimited text file, as spreadsheets and people save it. Every cell is read as text."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import COLUMN_ROLES, USUAL_NAMES
from u2gnn_lab.data.readers.common import MISSING, open_text, simplified
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError

_USUAL = {simplified(name) for name in chain(*USUAL_NAMES.values())}


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    cells: pd.DataFrame  # indexed by row number, as a spreadsheet shows it

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def fault(self, position: int, message: str) -> LabError:
        return LabError(f"{self.path.name}, row {self.cells.index[position]}: {message}")

    def require(self, role: str, options: Options, *also: str) -> str:
        """The name of the column that plays this role."""
        if (column := options.find(role, self.columns, *also)) is None:
            raise LabError(
                f"{self.path.name} has no column {role!r} ({COLUMN_ROLES[role]}). Its header "
                f"row reads: {listed(self.columns)}. Rename the column, or map it: "
                f"--column {role}=NAME, or columns={{{role!r}: NAME}} in Python."
            )
        return column

    def text(self, column: str) -> np.ndarray:
        """A column in which every cell is filled."""
        values = self.cells[column].to_numpy(object)
        for row in np.flatnonzero(values == "")[:1]:
            raise self.fault(row, f"{column!r} is empty. Fill it in, or remove the row.")
        return values

    def is_blank(self, column: str) -> bool:
        return bool((self.cells[column] == "").all())

    def is_numeric(self, column: str) -> bool:
        """Whether any cell starts like a number. If so, `numbers` insists that all are."""
        values = pd.Series(self.cells[column].unique(), dtype=object).str.lower()
        starts = values.str.match(r"[-+−(]?[$€£]?[.,]?\d[^a-z]*(e[-+]?\d+)?$|true$|false$")
        return bool(starts.any() or (values.isin(MISSING).all() and not self.is_blank(column)))

    def numbers(self, columns: list[str]) -> np.ndarray:
        """These columns as finite numbers, with decimal points or decimal commas."""
        texts = pd.Series(self.cells[columns].to_numpy(object).ravel(), dtype=object)

        def refuse(bad: np.ndarray | pd.Series, problem: str) -> None:
            for cell in np.flatnonzero(bad)[:1]:
                row, column = divmod(cell, len(columns))
                raise self.fault(row, f"{texts[cell]!r} in {columns[column]!r} {problem}")

        spelled = texts.str.lower().replace({"true": "1", "false": "0"})
        spelled = spelled.str.replace("−", "-").str.replace(",", ".")
        with np.errstate(over="ignore"):
            values = pd.to_numeric(spelled, errors="coerce").to_numpy(np.float32)
        refuse(
            ~np.isfinite(values),
            "is not a finite number. Correct it, or name the columns to use with --attributes.",
        )
        commas = texts.str.contains(",", regex=False)
        if commas.any():
            grouped = texts.str.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
            advice = "may have a thousands separator. Save the numbers with decimal points only."
            points = texts.str.contains(".", regex=False)
            if points.any() or (self.separator != ";" and grouped[commas].all()):
                refuse(grouped & commas if grouped[commas].all() else grouped & points, advice)
        return values.reshape(-1, len(columns))


def is_table(file: Path) -> bool:
    return file.suffix.lower() in (".csv", ".tsv")


def read_header(path: Path) -> list[str]:
    return [name for name in _layout(path)[2] if name]


def read_table(path: Path) -> Table:
    separator, skipped, header = _layout(path)
    try:
        with open_text(path) as file:
            cells = pd.read_csv(
                file,
                sep=separator,
                names=range(len(header) + 1),  # one spare, for a separator at the end of a row
                skiprows=skipped,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise LabError(f"{path.name}, row {line[1]}: {_too_many(separator)}") from error
        raise LabError(f"{path.name} ends inside quotation marks. Is it cut short?") from error
    cells = cells.apply(_stripped).set_axis(cells.index + skipped + 1)
    cells = cells[(cells != "").any(axis=1) & (cells != cells.iloc[0]).any(axis=1)]

    # A nameless first column is a saved index. Any other means that cells have shifted.
    nameless = [column for column, name in enumerate([*header, ""]) if column and not name]
    for row in cells.index[(cells[nameless] != "").any(axis=1)][:1]:
        raise LabError(f"{path.name}, row {row}: {_too_many(separator)}")
    named = {column: name for column, name in enumerate(header) if name}
    for name, count in Counter(named.values()).items():
        if count > 1:
            raise LabError(f"{path.name} has {count} columns called {name!r}. Rename all but one.")
    return Table(path, separator, cells[list(named)].rename(columns=named))


def _layout(path: Path) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header's cells."""
    with open_text(path) as file:
        lines = list(islice(file, 200))
    try:
        readings = {mark: _rows(lines, mark) for mark in "\t;|, "}
    except csv.Error as error:
        raise LabError(f"{path.name} cannot be read as a table: {error}.") from error
    if not readings[","]:
        raise LabError(f"{path.name} is empty. It needs a header row, then a row for each item.")

    def rows_split_alike(mark: str) -> int:
        """How many rows the mark cuts into one common number of cells, if that is most of them."""
        widths = Counter(len(row) for row in readings[mark].values() if len(row) > 1)
        alike = max(widths.values(), default=0)
        return alike if 2 * widths.total() >= len(readings[mark]) else 0

    separator = max("\t;|,", key=rows_split_alike)
    if not rows_split_alike(separator):
        separator = " " if rows_split_alike(" ") > len(readings[" "]) / 2 else ","
    rows = readings[separator]

    # A title is shorter than the rows of the table, or has fewer of the usual column names.
    ends = {n: max(i for i, cell in enumerate(row) if cell) for n, row in rows.items()}
    usual_end = min(Counter(ends.values()).most_common(), key=lambda end: (-end[1], -end[0]))[0]
    known = {n: sum(simplified(cell) in _USUAL for cell in row) for n, row in rows.items()}
    first = next(n for n in rows if ends[n] >= usual_end)
    best = max(islice(rows, 10), key=known.__getitem__)
    header = best if known[best] > known[first] and known[best] > ends[best] / 2 else first
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in rows[header]]
    return separator, header, names + [""] * (max(map(len, rows.values())) - len(names))


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold something, by position."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader)
    return {position: row for position, row in enumerate(rows) if any(row)}


def _stripped(column: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(column.to_numpy(object))
    return pd.Series(np.array([text.strip() for text in texts], object)[codes], dtype=object)


def _too_many(separator: str) -> str:
    return (
        "there are more cells than the header has names. Name every column, and put quotation "
        f"marks around any value that contains {separator!r}."
    )
