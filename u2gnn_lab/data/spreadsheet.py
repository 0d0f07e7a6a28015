"""Writing tables that are safe to open in a spreadsheet."""

import os
import re
from typing import Any

import pandas as pd

from u2gnn_lab._util.files import write_output
from u2gnn_lab.errors import warn

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
# Signs alone, as in the grades -, +/- and ++, and signed numbers. No spreadsheet runs these.
_HARMLESS = re.compile(r"[+-]+|\+/-|[+-](\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?%?", re.ASCII | re.I)


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> str:
    """Return the table as CSV text, and write it to `path` if one is given.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, with a warning.
    """
    text = as_text(table).to_csv(index=False, lineterminator="\r\n")
    if path is not None:
        write_output(path, text)
    return text


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before every cell and heading that a spreadsheet would run."""
    notice = apostrophe_notice(table)
    if not notice:
        return table
    warn(notice)
    table = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = pd.Series(map(_guarded, table[column]), table.index, object)
    return table.rename(columns=_guarded)


def apostrophe_notice(table: pd.DataFrame) -> str:
    """Say how `to_csv` changes this table's text. Return "" if it changes nothing."""
    cells = table.select_dtypes(exclude=["number", "bool"]).to_numpy(object).ravel()
    formulas = [cell for cell in (*table.columns, *cells) if _is_formula(cell)]
    if not formulas:
        return ""
    return (
        f"In the file, text such as {formulas[0][:40]} has an apostrophe in front, because a "
        "spreadsheet would run it as a formula."
    )


def _is_formula(value: Any) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not _HARMLESS.fullmatch(value)


def _guarded(value: Any) -> Any:
    return f"'{value}" if _is_formula(value) else value
