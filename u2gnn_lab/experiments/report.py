"""What every experiment's result shares: its text, its downloads, and the record to rerun it."""

from __future__ import annotations

import json
import os
import platform
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

import u2gnn_lab
from u2gnn_lab._util.display import html_paragraphs, html_table, latex_table, text_table
from u2gnn_lab._util.files import write_output
from u2gnn_lab.config import Config
from u2gnn_lab.data import spreadsheet
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import INFLATING, LabError, Notice, as_warnings, warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.model.loading import BUNDLED, bundled_name, name_of
from u2gnn_lab.runs.folder import notices_from_json, notices_to_json
from u2gnn_lab.runs.migrate import EXPERIMENT_FORMAT, experiment_result
from u2gnn_lab.tasks.targets import METRICS
from u2gnn_lab.training.plan import data_and_config, with_splits

PathLike = str | os.PathLike[str]

# A key that only this kind of result has, or that those before it lack, and its class.
_KINDS = {
    "entries": "Comparison",
    "checks": "Audit",
    "grid": "Sweep",
    "shares": "LabelCurve",
    "comparisons": "Ranking",
}


def load_result(path: PathLike) -> Any:
    """Open a comparison, audit, sweep or label curve that `save` wrote, or `--json` printed."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
        stored = stored.get("result", stored)  # as the dashboard keeps it
        kinds = [kind for key, kind in _KINDS.items() if key in stored]
        return getattr(u2gnn_lab, kinds[0]).from_json(stored)
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise LabError(f"{path} is no saved comparison, audit or sweep, or is damaged.") from error


@dataclass(frozen=True, repr=False)
class Report(ABC):
    notices: list[Notice] = field(default_factory=list, kw_only=True)  # what a reader should know
    # The settings, seeds, folds, versions and hashes of the data: see `describe_call`.
    provenance: dict[str, Any] = field(default_factory=dict, kw_only=True, compare=False)
    measure: str = field(default="", kw_only=True)  # the metric with its unit, as in a `Score`

    _tool: ClassVar[str]  # the function that makes it
    _plain_arguments: ClassVar[tuple[str, ...]] = ()  # of that function, which the record holds

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    @abstractmethod
    def readable(self) -> pd.DataFrame:
        """Return the table as rounded text, for people."""

    @abstractmethod
    def summary(self) -> str:
        """State the finding in plain words."""

    @property
    def warnings(self) -> tuple[str, ...]:
        # The notices that must go wherever the scores go.
        codes = *INFLATING, "unequal-budgets"
        return as_warnings(notice for notice in self.notices if notice.code in codes)

    def to_json(self) -> dict[str, Any]:
        """Return plain values, from which `from_json` rebuilds the result."""
        rows = json.loads(self.table().reset_index().to_json(orient="records", double_precision=15))
        read = {"format": EXPERIMENT_FORMAT, "summary": self.summary(), "table": rows}
        return without_nan(read | asdict(self) | notices_to_json(self.notices))

    def save(self, path: PathLike) -> None:
        """Write the result and its record as JSON, which `lab.load_result` opens."""
        write_output(path, json.dumps(self.to_json()) + "\n")

    def to_csv(self, path: PathLike | None = None) -> str:
        """Return the table as CSV, with the finding and any warning. Write it to any `path`."""
        table = self._csv_table().assign(summary=self.summary())
        if self.warnings:
            table["warning"] = " ".join(self.warnings)
        return spreadsheet.to_csv(table, path)

    def _csv_table(self) -> pd.DataFrame:
        return self.table().reset_index()

    def to_latex(self, path: PathLike | None = None) -> str:
        """Return the table as LaTeX, with the finding in its caption. Write it to any `path`."""
        table = self.readable().drop(columns=["Finding", "Error"], errors="ignore")
        return self._latex(table, path, self.summary())

    def _latex(self, table: pd.DataFrame, path: Any, note: str, bold: Collection = ()) -> str:
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return latex_table(table, " ".join(filter(None, [title, note, *self.warnings])), path, bold)

    def rerun(self, data: Any = None, **arguments: Any) -> Self:
        """Run the experiment again, with the same settings, seeds and folds.

        Args:
            data: The same data, as for `train`. A set from the catalogue is found by its name.
            arguments: `workers`, `cache`, `progress` or `device`. A result holds no code, so give
                any of your own again, as `model`, `loss` or `models={"mine": Mine}`.

        Example:
            >>> lab.load_result("comparison.json").rerun()
        """
        call = self.provenance
        if not call:
            raise LabError("This result is from a release that kept no record of its settings.")
        missing = [name for name in call["code"] if name not in arguments]
        if missing:
            names = ", ".join(f"{name}={call['code'][name]}" for name in missing)
            raise LabError(f"A result holds no code. Give it again: rerun({names}).")
        config = Config().replace(**call["settings"])
        data = _same_data(call["data"], data, config, arguments.pop("splits", None))
        now = _versions()
        changed = [f"{name} {x}" for name, x in call["versions"].items() if now.get(name) != x]
        if changed:
            warn(f"This result was made with {', '.join(changed)}, so the numbers may differ now.")
        tool = getattr(u2gnn_lab, self._tool)
        folds = Splits.from_json(call["splits"])
        return tool(data, config, splits=folds, **self._rerun_arguments(arguments))

    def _rerun_arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Complete these from the record. It may name a bundled model, and never a file to run."""
        stored = self.provenance["arguments"]
        arguments = {name: stored[name] for name in self._plain_arguments}
        if stored.get("model") in BUNDLED:
            arguments["model"] = stored["model"]
        return arguments | given

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Rebuild the result that `to_json` described."""
        stored = experiment_result(stored)
        stored = stored | {"notices": notices_from_json(stored)}
        values = stored | cls._parts(stored)
        return cls(**{part.name: values[part.name] for part in fields(cls) if part.name in values})

    @staticmethod
    @abstractmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        """Rebuild the fields that are objects of their own."""

    def __repr__(self) -> str:
        table = self.readable()
        words = (textwrap.fill(text, 100) for text in (self.summary(), *self.warnings))
        return "\n\n".join([self.title, text_table(table.columns, table.to_numpy()), *words])

    def _repr_html_(self) -> str:
        table = self.readable()
        words = html_paragraphs([self.summary(), *self.warnings])
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self.title)}</b></p>'
            f"{html_table(table.columns, table.to_numpy())}{words}</div>"
        )


def describe_call(
    data: GraphDataset,
    config: Config,
    splits: Splits,
    arguments: dict[str, Any],
    code: dict[str, Any],
) -> dict[str, Any]:
    """Record an experiment in plain values. Of the arguments in `code`, only names are kept."""
    bundled = bundled_name(code.get("model"))
    if bundled:
        arguments, code = arguments | {"model": bundled}, code | {"model": None}
    resolved = config.resolve(data)
    return {
        "data": {
            "name": data.name,
            "catalogue_name": data.catalogue_name,
            "fingerprint": dict(fingerprint(data)),
        },
        "settings": config.replace(device=None).to_dict(),
        "arguments": arguments,
        "code": {name: name_of(value) for name, value in code.items() if value is not None},
        "seeds": list(range(resolved.seed, resolved.seed + resolved.repeats)),
        "splits": splits.to_json(),
        "versions": _versions(),
    }


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy", "scikit-learn")}
    return {"u2gnn-lab": u2gnn_lab.__version__, "python": platform.python_version()} | libraries


def _same_data(recorded: dict[str, Any], given: Any, config: Config, splits: Any) -> GraphDataset:
    """Read the data, and refuse any but that of the record."""
    name = recorded["name"]
    if given is None:
        entry = find_entry(recorded["catalogue_name"] or "")
        if entry is None:
            raise LabError(f"A result does not hold its data. Give {name} again: rerun(data).")
        given = entry.name
    data, _ = with_splits(data_and_config(given, config, {})[0], config, splits)
    hashes = fingerprint(data)
    differing = [part for part, x in recorded["fingerprint"].items() if hashes.get(part, x) != x]
    if differing:
        advice = " If you split its links yourself, give those splits too." * (
            data.level == "links"
        )
        raise LabError(
            f"This is not the {name} that the result was made from: it differs in "
            f"{', '.join(differing)}. Give the very same data: rerun(data).{advice}"
        )
    return data


def as_plain(value: Any) -> Any:
    """Return a value as JSON can hold it. A class, a function or any other object becomes text."""
    if isinstance(value, Mapping):
        return {str(name): as_plain(x) for name, x in value.items()}
    if isinstance(value, list):
        return [as_plain(x) for x in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or repr(value)


def without_nan(values: dict[str, Any]) -> dict[str, Any]:
    """Write null for a score that is not defined, as JSON has no NaN."""
    return json.loads(json.dumps(values), parse_constant=lambda _: None)


def with_direction(metric: str, measure: str = "") -> str:
    return (measure or metric) + (" (lower is better)" if METRICS[metric].sign < 0 else "")


def measured_in(metric: str, measure: str = "") -> str:
    return f"{metric} in percent" if METRICS[metric].unit else with_direction(metric, measure)


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "The preset"
