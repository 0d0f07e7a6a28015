"""What the three tools' results share: they read well as text and in a notebook, and are JSON."""

from __future__ import annotations

import json
import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from html import escape
from typing import Any, Self

import pandas as pd

from u2gnn_lab.display import html_table, latex_table
from u2gnn_lab.tasks.metrics import METRICS


@dataclass(frozen=True, repr=False)
class Report(ABC):
    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    @abstractmethod
    def readable(self) -> pd.DataFrame:
        """The table as rounded text, for people."""

    @abstractmethod
    def summary(self) -> str:
        """The finding, in plain words."""

    def to_json(self) -> dict[str, Any]:
        """Plain values, from which `from_json` rebuilds the result."""
        rows = json.loads(self.table().reset_index().to_json(orient="records", double_precision=15))
        return {"summary": self.summary(), "table": rows} | asdict(self)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table as LaTeX, which is also written to `path` if one is given."""
        table = self.readable().drop(columns=["Finding", "Error"], errors="ignore")
        return latex_table(table, self.title, path)

    @classmethod
    def _build(cls, stored: dict[str, Any], **parsed: Any) -> Self:
        return cls(**{field.name: (stored | parsed)[field.name] for field in fields(cls)})

    def __repr__(self) -> str:
        table = self.readable().astype(str)
        rows = [list(table.columns), *table.to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n\n".join([self.title, "\n".join(lines), textwrap.fill(self.summary(), 100)])

    def _repr_html_(self) -> str:
        table = self.readable()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"{html_table(table.columns, table.to_numpy())}<p>{escape(self.summary())}</p></div>"
        )


def measured_in(metric: str) -> str:
    return f"{metric} in percent" if METRICS[metric].unit else metric


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "The preset"
