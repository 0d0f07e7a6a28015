"""What `compare` gives for one dataset."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.scores import Kind, Score, Scores, paired_difference
from u2gnn_lab.experiments.report import PathLike, Report, measured_in
from u2gnn_lab.experiments.roster import LABELS, Row, entrants
from u2gnn_lab.experiments.trials import with_nan
from u2gnn_lab.tasks.targets import METRICS

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Entry:
    """One model's row. `folds` is empty if every one of its trials failed."""

    label: str
    folds: list[float]
    chosen: list[dict[str, Any]]  # each fold's settings
    tried: int
    seconds: float
    error: str
    kind: Kind
    repeats: list[list[float]] = field(default_factory=list)  # each seed's folds
    inputs: str = ""  # what it read, and how its training differed from the table's


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """What `compare` measured. Published figures are never part of it."""

    dataset: str
    catalogue_name: str | None
    metric: str
    splits: str
    overlap: float
    entries: dict[str, Entry]
    set_against: str | None = None

    _tool, _plain_arguments = "compare", ("budget",)

    @property
    def scores(self) -> Scores:
        """The score of each model that finished, by name."""
        scores = Scores()
        for name, entry in self.entries.items():
            how = self.splits
            if entry.tried > 1:
                how += f"; best of {entry.tried} settings on validation data"
            if entry.folds:
                scores[name] = Score(
                    entry.label,
                    entry.folds,
                    self.metric,
                    how,
                    entry.kind,
                    entry.repeats,
                    measure=self.measure,
                )
        return scores

    def reference(self, name: str | None = None) -> str | None:
        """Name the model that the others are set against: by default the first U2GNN."""
        scores = self.scores
        if name is not None and name not in scores:
            raise LabError(f"reference must be one of {', '.join(scores)}; got {name!r}.")
        order = {row: (scores[row].kind != "model", not row.startswith("u2gnn")) for row in scores}
        return name or self.set_against or min(order, key=order.__getitem__, default=None)

    def against(self, reference: str) -> Comparison:
        """Return the same result with this model as the reference, in its LaTeX and JSON too."""
        return replace(self, set_against=self.reference(reference))

    def table(self, reference: str | None = None) -> pd.DataFrame:
        """Tabulate the models. `difference` is a score minus the reference's, fold by fold.

        `low` and `high` bound a 95% interval that allows for overlapping training sets. With
        fewer than three folds they are NaN, and there is "no verdict".
        """
        scores, reference, rows = self.scores, self.reference(reference), []
        for name, entry in self.entries.items():
            row = asdict(entry) | {"verdict": "failed"}
            score = scores.get(name)
            if reference and score:
                row |= {"mean": score.mean, "std": score.std, "verdict": "reference"}
                row["seed_std"] = score.seed_std
                if name != reference:
                    gap = paired_difference(score.folds, scores[reference].folds, self.overlap)
                    row |= asdict(gap) | {"mean": score.mean, "difference": gap.mean}
                    row["verdict"] = gap.verdict(self.metric)
            rows.append(row)
        columns = "label mean std difference low high verdict inputs tried seconds error"
        if any(score.repeats for score in scores.values()):
            columns = columns.replace("std", "std seed_std")
        return pd.DataFrame(rows, pd.Index(self.entries, name="model"), columns.split())

    def figure(self, reference: str | None = None) -> Figure:
        """Plot each model's folds, beside its paired difference from the reference."""
        from u2gnn_lab.figures.experiments import comparison_figure

        return comparison_figure(self, reference)

    @property
    def title(self) -> str:
        return f"{self.dataset}: {measured_in(self.metric, self.measure)}, {self.splits}"

    @property
    def best(self) -> list[str]:
        # The models with the best score, as it is shown.
        scores = self.scores
        shown = {name: score.number(score.mean) for name, score in scores.items()}
        top = max(scores, key=lambda name: scores[name].merit, default="")
        return [name for name in shown if shown[name] == shown[top]]

    def cells(self) -> pd.Series:
        # Each model's score as text.
        texts = dict.fromkeys(self.entries, "failed")
        return pd.Series(texts | {name: score.cell for name, score in self.scores.items()})

    @property
    def caption(self) -> str:
        # What the spread in a cell is. A model without seeds, such as a kernel, has fewer.
        scores = self.scores.values()
        return max(scores, key=lambda score: len(score.repeats)).spread_caption if scores else ""

    def readable(self, reference: str | None = None) -> pd.DataFrame:
        rows, cells, number = [], self.cells(), METRICS[self.metric].text
        for name, row in self.table(reference).iterrows():
            gap, low, high = (number(row[k], True) for k in ("difference", "low", "high"))
            gap = "" if np.isnan(row["difference"]) else gap
            if not np.isnan(row["low"]):
                gap += f" ({low} to {high})"
            verdict = ": ".join(filter(None, [row["verdict"], row["error"]]))
            cost = str(row["tried"]), f"{row['seconds']:.1f}"
            rows.append([row["label"], cells[name], gap, verdict, row["inputs"], *cost])
        columns = ["Model", "Score", "Difference (95%)", "Verdict", "Reads", "Tried", "Seconds"]
        return pd.DataFrame(rows, columns=columns)

    def to_latex(self, path: PathLike | None = None) -> str:
        """Return the table as LaTeX with the best in bold. Write it to any `path`."""
        table = self.readable().set_axis(list(self.entries))
        table = table[["Model", "Score", "Difference (95%)", "Reads"]]
        reference = self.reference()
        if reference:
            table.loc[reference, "Difference (95%)"] = "reference"
        return self._latex(table, path, self.caption, {(name, "Score") for name in self.best})

    def summary(self, reference: str | None = None) -> str:
        table, name = self.table(reference), self.reference(reference)
        if name is None:
            return "No model finished."
        label, sentences = self.entries[name].label, []
        for verdict, words in [
            ("better", f"Clearly better than {label}"),
            ("worse", f"Clearly worse than {label}"),
            ("unclear", f"Not clearly different from {label}"),
            ("no verdict", "No verdict, as these folds are too few for an interval"),
            ("failed", "Failed"),
        ]:
            labels = table.loc[table["verdict"] == verdict, "label"].tolist()
            if labels:
                sentences.append(f"{words}: {', '.join(labels)}.")
        return " ".join(sentences) or f"{label} is the only model, so nothing is compared."

    def _csv_table(self) -> pd.DataFrame:
        return super()._csv_table().assign(metric=self.measure or self.metric)

    def rerun(self, data: Any = None, **arguments: Any) -> Self:
        """Compare again, with the same settings, seeds, folds and reference."""
        again = super().rerun(data, **arguments)
        if self.set_against not in again.scores:  # none was named, or this time it failed
            return again
        return replace(again, set_against=self.set_against)

    def _rerun_arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        supplied = entrants(given["models"]) if "models" in given else {}
        rows = {}
        for name, stored in self.provenance["arguments"]["models"].items():
            row = supplied.get(name.removesuffix(" (yours)"))
            if not stored["needs_code"] and stored["model"] in LABELS:
                row = Row(stored["model"])
            elif name in supplied:
                row = supplied[name]
            if row is None:
                raise LabError(
                    f"A result holds no code. Give that of the row {name!r} again: "
                    f"rerun(models={{{name!r}: ...}})."
                )
            config = Config().replace(**stored["settings"])
            rows[name] = replace(row, config=config, grid=row.grid or stored["grid"])
        return super()._rerun_arguments(given | {"models": rows})

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        entries = {name: Entry(**entry) for name, entry in stored["entries"].items()}
        for name, entry in entries.items():
            folds, repeats = with_nan(entry.folds), with_nan(entry.repeats)
            entries[name] = replace(entry, folds=folds, repeats=repeats)
        return {"entries": entries}
