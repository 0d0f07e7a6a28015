"""One column of graphs, nodes or edges, read as numbers, as categories or as a target."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.values import objects, plain
from u2gnn_lab.errors import LabError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 can be read in two ways
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0+|,00?)?")
_LIKE_A_NUMBER = re.compile(r"[\[(]?\s*[-+−]?[$€£]?[.,]?\d([^a-z]|e[-+]?\d)*|true|false")
_DATE = re.compile(r"\d+[-/]\d+[-/]\d+.*|\d+\.\d\d?\.\d+|\d+:\d+.*")
_VECTOR = re.compile(r"\[.*\]|\(.*,.*\)|.*,\s.*|.*,.*,.*|.*\..*,.*\..*")

# What a format can say of a column, beside the roles of `COLUMN_ROLES`.
KEY = "key"  # already used, as an id; or offered, and not worth a note
NAME = "name"  # identifies its row
EXTRA = "extra"  # a feature only on request
FEATURES = "features"  # a tensor: attributes, or labels if it is one-hot
ATTRIBUTE = "attribute"  # an attribute, whatever its name
MOTIF = "motif"


@dataclass(frozen=True, eq=False)
class Column:
    values: Any  # an entry for each row: objects with None for a gap, numbers, or a sparse matrix
    where: str  # "columns of nodes.csv", "node data"
    role: str = ""
    decimal: str = ""  # the decimal mark, if the values are the cells of a text file
    place: Callable[[int], str] | None = None  # names a row

    def fault(self, row: int, message: str) -> LabError:
        return LabError(f"{self.place(row) if self.place else self.where}: {message}")

    def take(self, rows: np.ndarray) -> Column:
        """These rows. Row -1 is a gap."""
        values, place = self.values[rows[rows >= 0]], self.place
        if (rows < 0).any():
            filled = np.full(len(rows), "" if self.decimal else None, object)
            filled[rows >= 0] = objects(values)
            values = filled
        return replace(self, values=values, place=place and (lambda row: place(rows[row])))

    @cached_property
    def gaps(self) -> np.ndarray:
        if sparse.issparse(self.values):
            return np.zeros(self.values.shape[0], bool)
        empty = pd.isna(self.values)
        if self.values.dtype == object and (self.decimal or infer_dtype(self.values) == "string"):
            empty |= self.values == ""
        return empty if empty.ndim == 1 else empty.all(1)

    @cached_property
    def is_single(self) -> bool:
        """Whether each row holds one value, and not a vector or a dict."""
        if self.values.dtype != object:
            return self.values.shape[1:] in ((), (1,)) and not sparse.issparse(self.values)
        return bool(self.decimal) or all(map(_is_single, self.values[~self.gaps][:1000]))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values look like numbers. If so, `numbers` insists that all are."""
        if self.values.dtype != object:
            return True
        sample = self.values[~self.gaps][:1000]
        if not self.decimal:
            return 2 * sum(len(_vector(value)) > 0 for value in sample) >= max(1, len(sample))
        texts = [text.lower() for text in sample if text.lower() not in MISSING]
        like = [_LIKE_A_NUMBER.fullmatch(text) and not _DATE.fullmatch(text) for text in texts]
        return 2 * sum(map(bool, like)) >= max(1, len(texts))

    def numbers(self, name: str) -> Any:
        """(rows, width), with NaN in the gaps."""
        if self.values.dtype != object:
            return self.values[:, None] if self.values.ndim == 1 else self.values
        filled = np.flatnonzero(~self.gaps)
        values = self.values[filled]
        kind = infer_dtype(values)
        found = None
        if kind != "string" or "_" not in "".join(values):  # Python reads 1_0 as 10
            plainly = kind in ("string", "integer", "floating", "mixed-integer-float", "boolean")
            with suppress(ValueError, OverflowError):
                found = values.astype(float)[:, None] if plainly and self.decimal != "," else None
        if found is None:
            found = self._one_by_one(name, filled, kind == "string")
        numbers = np.full((len(self.values), found.shape[1]), np.nan)
        numbers[filled] = found
        return numbers

    def _one_by_one(self, name: str, filled: np.ndarray, text: bool) -> np.ndarray:
        values = self.values[filled]
        codes, distinct = pd.factorize(values) if text else (np.arange(len(values)), values)
        vectors = [_parsed(value, self.decimal) if text else _vector(value) for value in distinct]
        lengths = [-1 if vector is None else len(vector) for vector in vectors]
        width = next((length for length in lengths if length > 0), 1)
        for code, length in enumerate(lengths):
            if length not in (-1, width):
                problem = f"is not {'a number' if width == 1 else counted(width, 'number')}."
                if text and (GROUPED.fullmatch(distinct[code]) or _THOUSANDS.match(distinct[code])):
                    problem = "may have a thousands separator. Save the numbers without one."
                row = filled[np.argmax(codes == code)]
                raise self.fault(row, f"{distinct[code]!r:.60} in {name!r} {problem}")
        rows = [[np.nan] * width if vector is None else vector for vector in vectors]
        return np.array(rows, float).reshape(-1, width)[codes]

    def categories(self) -> np.ndarray:
        """Each row's value, where no row has a gap."""
        if self.values.dtype != object:
            return self.values.reshape(-1)
        return typed(self.values if self.decimal else [str(plain(x)) for x in self.values])

    def targets(self, name: str) -> np.ndarray:
        """(rows, width) classes or numbers, with None or NaN in the gaps."""
        if not self.decimal:
            if self.is_single or not self.is_numeric:
                return np.where(self.gaps, np.array(None), self.values.reshape(-1))[:, None]
            numbers = self.numbers(name)
            return (numbers.toarray() if sparse.issparse(numbers) else numbers).astype(object)
        codes, texts = pd.factorize(self.values)
        given = np.array([text.lower() not in MISSING for text in texts], bool)
        values = np.where(texts == "", np.array(None), texts)  # among words, NA is a word
        if not given.any():
            return values[codes, None]
        if (whole := typed(texts[given])).dtype.kind == "i":
            values[given], values[~given] = whole, None
        elif all(_parsed(text, "") for text in texts[given]):
            numbers = np.array([(_parsed(text, "") or [])[0] for text in texts[given]])
            unusual = any(text.lower() in ("true", "false") or "[" in text for text in texts)
            if not unusual and (numbers != numbers.round()).any():  # 007 stays as written
                return self.numbers(name).astype(object)
            values[~given] = None
        return values[codes, None]


def typed(texts: Any) -> np.ndarray:
    """Labels read as text, as whole numbers if all of them plainly are: 1 and 1.0, but not 007."""
    codes, names = pd.factorize(np.asarray(texts, dtype=object))
    matches = [_WHOLE.fullmatch(name) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return (np.array(numbers, np.int64) if len(numbers) == len(names) else names)[codes]


def _parsed(text: str, decimal: str) -> list[float] | None:
    """The numbers in a cell: None if it says that it is missing, and empty if it is unclear."""
    text = text.lower().replace("−", "-")
    if text in MISSING:
        return None
    if "_" in text or (decimal and (mark := GROUPED.fullmatch(text)) and mark[1] != decimal):
        return []
    parts = [{"true": "1", "false": "0"}.get(text, text.replace(",", "."))]
    if _VECTOR.fullmatch(text) and not _THOUSANDS.fullmatch(text):
        parts = text.strip("[]()").replace(",", " ").split()
    try:
        return [float(part) for part in parts]
    except ValueError:
        return []


def _is_single(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__") or len(_vector(value)) == 1


def _vector(value: Any) -> np.ndarray:
    """A number or a sequence of numbers as a flat array; anything else as an empty one."""
    try:
        array = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
    except ValueError:  # ragged
        return np.empty(0)
    return array.astype(float).ravel() if array.dtype.kind in "biuf" else np.empty(0)
