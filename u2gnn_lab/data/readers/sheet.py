"""One delimited text file, as spreadsheets and people save it. Every cell is read as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple, TextIO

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
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b", re.IGNORECASE)  # its first line
_MARKED = re.compile(r"^ *[#%](?![,;|]).*", re.MULTILINE)  # a comment, a header, or a hashtag
_PROSE = re.compile(r" *[#%]([#%\s]|$)")
_REMARK = re.compile(r"^(\d+(?:[ \t,;]+[-+\d.e]+)+)[ \t]+#.*", re.MULTILINE)  # after an edge
_NAMES_AN_END = re.compile(r"(?i)(source|src|from|user|node|protein)[\w ]{0,8}")


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pd.DataFrame  # indexed by row number, as a spreadsheet shows it
    decimal: str = ""  # the decimal mark; none where the cells are objects, as in a DataFrame
    headed: bool = True
    noun: str = "row"
    declared: str = ""  # what KONECT calls the graph: "sym", "asym" (directed) or "bip" (two-sided)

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
        """Return every column. The `keys` are those that the reader has used."""
        return {name: self.column(name, KEY if name in keys else "") for name in self.header}

    def require(self, role: str, options: Options, *also: str, other_way: str = "") -> str:
        """Find the name of the column that plays this role."""
        column = options.find(role, self.header, *also)
        if column is None:
            name = options.columns.get(role) or role
            header = "Its header row reads" if self.headed else "It has no header row, so they are"
            raise LabError(
                f"{self.name} has no column {name!r} ({COLUMN_ROLES[role]}). {header}: "
                f"{listed(self.header)}. Rename the column, or map it with {advice.COLUMN[role]}. "
                f"{other_way}".strip()
            )
        return column

    def filled(self, name: str) -> np.ndarray:
        """Return a column's values, and refuse an empty cell."""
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
    comments: "_Comments"


def frame_sheet(frame: pd.DataFrame, name: str) -> Sheet:
    cells = frame.astype(object).where(frame.notna(), None).rename(columns=str)
    _check_distinct(name, list(cells.columns))
    return Sheet(name, cells)


def read_sheet(path: Path, options: Options, known_ids: Collection[str] = ()) -> Sheet:
    """Read a table. A first row that starts with one of the `known_ids` is no header."""
    separator, skipped, header, headed, comments = layout_of(path, options.mapped, known_ids)
    # A nameless first column is a saved index. Any other means that cells have shifted.
    nameless = [column for column, name in enumerate([*header, ""]) if column and not name]
    named = {column: name for column, name in enumerate(header) if name}
    _check_distinct(path.name, list(named.values()))
    parts, heading = [], None
    with parsed_as("CSV", path), open_text(path) as file:
        for cells in pd.read_csv(
            _WithoutComments(file, comments),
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
            shifted = filled[:, nameless].any(1)
            if shifted.any():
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
    decimal = decimal_mark(cells, separator)
    return Sheet(path.name, cells, decimal, headed, declared=comments.declared)


def decimal_mark(cells: pd.DataFrame, separator: str) -> str:
    """Choose the comma if a cell such as 1,5 has no other reading, or semicolons suggest it."""
    sample = set(cells.iloc[: max(50, 50_000 // max(1, cells.shape[1]))].to_numpy(object).ravel())
    fractions = list(filter(None, map(_FRACTION.fullmatch, sample)))
    if any(number[1] == "," and not GROUPED.fullmatch(number[0]) for number in fractions):
        return ","
    return "," if separator == ";" and {number[1] for number in fractions} == {","} else "."


class _Comments:
    """Tells comments from the rows that only start like one, going by a file's first lines."""

    def __init__(self, lines: list[str], usual: set[str]) -> None:
        declaration = _KONECT.match(lines[0]) if lines else None
        self.declared = declaration[1].lower() if declaration else ""
        lines = [self._tidy(line) for line in lines]
        plain = [line for line in lines if line.strip() and not _MARKED.match(line)]
        if len(plain) < 2:
            plain = [line for line in lines if not _PROSE.match(line)]
        self.separator = _separator(plain)
        rows = [row for _, row in filled_rows(plain, self.separator)]
        self.width = max(Counter(map(len, rows)).most_common(1), default=(0,))[0]
        ends = [cell for row in rows[1:] for cell in row[:2]]
        self.numbered = bool(ends) and all(cell.isdecimal() for cell in ends)

        # Ids may start with a mark, as hashtags do. Then they come up again, or fill the file.
        marked = [self._cells(x) for x in lines if _MARKED.match(x) and not self.is_comment(x)]
        recurring = {cell for row in marked for cell in row[:2]} & set(ends)
        hashtags = any(cell[:1] == "#" for row in [*rows, *marked] for cell in row[1:2])
        marked_ids = bool(recurring or hashtags or len(marked) > len(rows))

        self.header = -1  # the line of a header that was marked like a comment
        self.first_lines = [self.removed(line) for line in lines]
        above = list(takewhile(lambda line: _MARKED.match(line) or not line.strip(), lines))
        for number, line in enumerate(above):
            if usual & set(map(simplified, re.split("[\t;|,]", line))):
                self.first_lines[number] = line
                break
            if not marked_ids:
                self.first_lines[number] = "\n"
            is_last = not "".join(above[number + 1 :]).strip("#% \n")
            if is_last and not self.first_lines[number].strip() and self._is_header(line):
                self.header, self.first_lines[number] = number, line.lstrip("#% \t")

    def _cells(self, line: str) -> list[str]:
        return next(filled_rows([line], self.separator), (0, []))[1]

    def _tidy(self, text: str) -> str:
        text = text.replace("\t", " ") if self.declared else text
        text = re.sub("(?m)^//", "# ", text) if "//" in text else text
        return _REMARK.sub(r"\1", text) if "#" in text else text

    def _is_header(self, line: str) -> bool:
        names = self._cells(line.lstrip("#% \t"))
        if len(names) != self.width or self.width < 2 or any(x.isdecimal() for x in names):
            return False
        if self.declared or line.lstrip().startswith("%%"):
            return False
        is_prose = _PROSE.match(line) or (self.separator == " " and self.numbered)
        return self.separator == "\t" or not is_prose or bool(_NAMES_AN_END.fullmatch(names[0]))

    def is_comment(self, line: str) -> bool:
        """Judge a line that starts with # or %."""
        cells = self._cells(line)
        if self.separator == " ":
            return self.numbered or len(cells) != self.width or bool(_PROSE.match(line))
        if self.numbered and (len(cells) != self.width or cells[0].strip("#% ").isdecimal()):
            return True
        if line.count('"') % 2:  # it closes a cell of several lines
            return False
        unlike_a_row = len(cells) != self.width or self.width == 2 or self.numbered
        return sum(map(bool, cells)) == 1 or bool(_PROSE.match(line) and unlike_a_row)

    def removed(self, text: str) -> str:
        """Blank the comments, so that each row keeps its number."""
        text = self._tidy(text)
        if "#" not in text and "%" not in text:  # far quicker than the search below
            return text
        return _MARKED.sub(lambda line: "" if self.is_comment(line[0]) else line[0], text)


class _WithoutComments(io.TextIOBase):
    """A file for pandas to read."""

    def __init__(self, file: TextIO, comments: _Comments) -> None:
        self.file, self.comments = file, comments
        self.start = "".join(comments.first_lines)
        for _ in comments.first_lines:
            file.readline()

    def read(self, size: int | None = -1) -> str:
        start, self.start = self.start, ""
        text = self.file.read(size or -1) + self.file.readline()
        return start + self.comments.removed(text)


def _separator(lines: list[str]) -> str:
    """Choose the mark that cuts the most rows into one common number of cells."""
    readings = {mark: [row for _, row in filled_rows(lines, mark)] for mark in "\t;|, "}

    def rows_split_alike(mark: str) -> int:
        widths = Counter(len(row) for row in readings[mark] if len(row) > 1)
        alike = max(widths.values(), default=0)
        return alike if 2 * widths.total() >= len(readings[mark]) else 0

    separator = max("\t;|,", key=rows_split_alike)
    if rows_split_alike(separator):
        return separator
    return " " if rows_split_alike(" ") > len(readings[" "]) / 2 else ","


def layout_of(path: Path, mapped: Collection[str] = (), known_ids: Collection[str] = ()) -> Layout:
    """Find the separator and the header. A row with one of the `mapped` names is a header."""
    usual = _USUAL | set(map(simplified, mapped))
    with open_text(path) as file:
        lines = file.readlines(40_000)[:200]
        lines += islice(file, max(0, 12 - len(lines)))
    comments = _Comments(lines, usual)
    separator = _separator(comments.first_lines)
    rows = dict(filled_rows(comments.first_lines, separator))
    if not rows:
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
    headed = bool(known[header] or not usual_end or not all(names[:2]) or header == comments.header)
    if not headed:
        # A first row is data if it starts with a number or a molecule, or an end comes up again.
        later = {cell for n, row in rows.items() if n > header and row != names for cell in row[:2]}
        molecule = any("c" in x.lower() and chemistry.is_smiles(x) for x in names[:2])
        plain = molecule or re.fullmatch(r"-?[\d.]+", names[0]) or later & set(names[:2])
        headed = not plain and ending(path) not in EDGE_LISTS and names[0] not in known_ids
    if not headed:
        names = [f"column{number + 1}" for number in range(ends[header] + 1)]
    names += [""] * (max(len(row) for n, row in rows.items() if n >= header) - len(names))
    return Layout(separator, header, names, headed, comments)


def filled_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold something, each with its position."""
    with suppress(csv.Error):  # a cell of over 128 KB, so this is not the separator
        for n, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield n, cells


def _stripped(column: pd.Series) -> np.ndarray:
    codes, texts = pd.factorize(column.to_numpy(object))
    return np.array([text.strip() for text in texts], object)[codes]


def _check_distinct(table: str, header: list[str]) -> None:
    for name, count in Counter(header).items():
        if count > 1:
            raise LabError(f"{table} has {count} columns called {name!r}. Rename all but one.")
