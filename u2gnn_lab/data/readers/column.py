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

from u2gnn_lab.data.checks import counted, numbered, objects, plain
from u2gnn_lab.errors import LabError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 can be read in two ways
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?")
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0+|,00?)?")
_VECTOR = re.compile(r"\[.*\]|\(.*,.*\)|.*,\s.*|.*,.*,.*|.*\..*,.*\..*")

# What a format can say of a column, beside the roles of `COLUMN_ROLES`.
KEY = "key"  # already used, as an id; or offered, and not worth a note
NAME = "name"  # identifies its row
EXTRA = "extra"  # a feature only on request
FEATURES = "features"  # a tensor: attributes, or labels if it is one-hot
ATTRIBUTE = "attribute"  # an attribute, whatever its name
MOTIF = "motif"
INDICES = "indices"  # node classes as PyG and DGL number them, with -1 for none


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
        """Take these rows. Row -1 is a gap."""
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
        vectors = (_numbers(cell, "") for cell in sample)
        lengths = [len(vector) for vector in vectors if vector is not None]
        return 2 * sum(map(bool, lengths)) >= max(1, len(lengths))

    def numbers(self, name: str) -> Any:
        """Read the values as (rows, width) numbers, with NaN in the gaps."""
        if self.values.dtype != object:
            return self.values[:, None] if self.values.ndim == 1 else self.values
        cells = np.where(self.gaps, np.array(None), self.values)
        kind = infer_dtype(cells)
        plainly = kind in ("integer", "floating", "mixed-integer-float")
        if kind == "string":
            plainly = self.decimal != "," and "_" not in "".join(filter(None, cells))
        if plainly:
            with suppress(ValueError, OverflowError):
                return cells.astype(float)[:, None]
        codes, distinct = np.arange(len(cells)), cells
        if kind == "string":
            codes, distinct = pd.factorize(self.values, use_na_sentinel=False)
        vectors = [_numbers(cell, self.decimal or ".") for cell in distinct]
        width = next((len(vector) for vector in vectors if vector), 1)
        for code, (cell, vector) in enumerate(zip(distinct, vectors, strict=True)):
            if vector is not None and len(vector) != width:
                problem = f"is not {'a number' if width == 1 else counted(width, 'number')}."
                if _THOUSANDS.fullmatch(str(cell)):
                    problem = "may have a thousands separator. Save the numbers without one."
                row = int(np.argmax(codes == code))
                raise self.fault(row, f"{cell!r:.60} in {name!r} {problem}")
        return np.array([x or [np.nan] * width for x in vectors], float).reshape(-1, width)[codes]

    def categories(self) -> np.ndarray:
        """Read each row's value as a category. No row may have a gap."""
        if self.values.dtype != object:
            return self.values.reshape(-1)
        return typed(self.values if self.decimal else [str(plain(x)) for x in self.values])

    def parts(self, name: str) -> dict[str, Column]:
        """Split a column of vectors into one column for each place in them."""
        if self.is_single or not self.is_numeric:
            return {name: self}
        values = self.numbers(name)
        values = values.toarray() if sparse.issparse(values) else values
        names = numbered(name, values.shape[1])
        return {part: replace(self, values=x) for part, x in zip(names, values.T, strict=True)}


def typed(texts: Any) -> np.ndarray:
    """Turn labels into whole numbers if all of them plainly are: 1 and 1.0, but not 007."""
    codes, names = pd.factorize(np.asarray(texts, dtype=object))
    matches = [_WHOLE.fullmatch(name) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return (np.array(numbers, np.int64) if len(numbers) == len(names) else names)[codes]


def _numbers(cell: Any, decimal: str) -> list[float] | None:
    """Parse a cell's numbers: None if it says that it is missing, and none if it is unclear.

    Without a `decimal` mark, 1,234 passes as some number.
    """
    parts = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, str):
        text = cell.lower().replace("−", "-")
        if text in MISSING:
            return None
        if _THOUSANDS.fullmatch(text) and not re.fullmatch(rf".?\d+[{decimal}\d]\d+", text):
            return [] if decimal else [0]
        text = text.replace("_", "?")  # or Python would read 1_0 as 10
        parts = [{"true": "1", "false": "0"}.get(text, text.replace(",", "."))]
        if _VECTOR.fullmatch(text):
            parts = text.strip("[]()").replace(",", " ").split()
    try:
        return None if cell is None else np.array(parts, float).ravel().tolist()
    except (ValueError, TypeError, OverflowError):
        return []


def _is_single(cell: Any) -> bool:
    sized = hasattr(cell, "__len__") and not isinstance(cell, str)
    return not sized or len(_numbers(cell, "") or ()) == 1
