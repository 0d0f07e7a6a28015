"""What the three tools' results share: they read well as text and in a notebook, and are JSON."""

from __future__ import annotations

import json
import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from html import escape
from typing import Any, Self

import pandas as pd

from u2gnn_lab._util.display import html_table, latex_table, text_table
from u2gnn_lab.errors import Notice, notices_from_json, notices_to_json, score_warnings
from u2gnn_lab.runs.migrate import EXPERIMENT_FORMAT, experiment_result
from u2gnn_lab.tasks.metrics import METRICS


@dataclass(frozen=True, repr=False)
class Report(ABC):
    notices: list[Notice] = field(default_factory=list, kw_only=True)  # what a reader should know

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
        read = {"format": EXPERIMENT_FORMAT, "summary": self.summary(), "table": rows}
        return read | asdict(self) | notices_to_json(self.notices)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table as LaTeX, which is also written to `path` if one is given."""
        table = self.readable().drop(columns=["Finding", "Error"], errors="ignore")
        return self._latex(table, path)

    def _latex(self, table: pd.DataFrame, path: Any, bold: Collection[tuple] = ()) -> str:
        return latex_table(table, ". ".join([self.title, *self._warnings]), path, bold)

    @property
    def _warnings(self) -> list[str]:
        return [f"Warning: {one}" for one in score_warnings(self.notices)]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The result that `to_json` described."""
        stored = experiment_result(stored)
        stored = stored | {"notices": notices_from_json(stored)}
        values = stored | cls._parts(stored)
        return cls(**{one.name: values[one.name] for one in fields(cls)})

    @staticmethod
    @abstractmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        """The fields that are objects of their own, rebuilt."""

    def __repr__(self) -> str:
        table = self.readable()
        words = (textwrap.fill(one, 100) for one in (self.summary(), *self._warnings))
        return "\n\n".join([self.title, text_table(table.columns, table.to_numpy()), *words])

    def _repr_html_(self) -> str:
        table = self.readable()
        words = "".join(f"<p>{escape(one)}</p>" for one in (self.summary(), *self._warnings))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"{html_table(table.columns, table.to_numpy())}{words}</div>"
        )


def with_direction(metric: str) -> str:
    return f"{metric} (lower is better)" if METRICS[metric].sign < 0 else metric


def measured_in(metric: str) -> str:
    return f"{metric} in percent" if METRICS[metric].unit else with_direction(metric)


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "The preset"
