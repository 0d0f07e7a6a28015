"""What `compare` gives for one dataset."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.scores import Kind, Score, Scores, paired_difference
from u2gnn_lab.experiments.report import Report, measured_in
from u2gnn_lab.tasks.metrics import METRICS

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
                    entry.label, entry.folds, self.metric, how, entry.kind, entry.repeats
                )
        return scores

    def reference(self, name: str | None = None) -> str | None:
        """The model that the others are set against: by default the first U2GNN that finished."""
        scores = self.scores
        if name is not None and name not in scores:
            raise LabError(f"reference must be one of {', '.join(scores)}; got {name!r}.")
        order = {one: (scores[one].kind != "model", not one.startswith("u2gnn")) for one in scores}
        return name or self.set_against or min(order, key=order.__getitem__, default=None)

    def against(self, reference: str) -> Comparison:
        """The same result with this model as the reference, in its LaTeX and JSON too."""
        return replace(self, set_against=self.reference(reference))

    def table(self, reference: str | None = None) -> pd.DataFrame:
        """A row for each model. `difference` is its score minus the reference's, fold by fold.

        `low` and `high` bound a 95% interval that allows for overlapping training sets.
        """
        scores, reference, rows = self.scores, self.reference(reference), []
        for name, entry in self.entries.items():
            row = asdict(entry) | {"verdict": "failed"}
            if reference and (score := scores.get(name)):
                row |= {"mean": score.mean, "std": score.std, "verdict": "reference"}
                row["seed_std"] = score.seed_std
                if name != reference:
                    gap = paired_difference(score.folds, scores[reference].folds, self.overlap)
                    row |= asdict(gap) | {"mean": score.mean, "difference": gap.mean}
                    row["verdict"] = gap.verdict(self.metric)
            rows.append(row)
        columns = "label mean std difference low high verdict tried seconds error"
        if any(score.repeats for score in scores.values()):
            columns = columns.replace("std", "std seed_std")
        return pd.DataFrame(rows, pd.Index(self.entries, name="model"), columns.split())

    def figure(self, reference: str | None = None) -> Figure:
        """Each model's folds, beside its paired difference from the reference."""
        from u2gnn_lab.figures.experiments import comparison_figure

        return comparison_figure(self, reference)

    @property
    def title(self) -> str:
        return f"{self.dataset}: {measured_in(self.metric)}, {self.splits}"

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
        for name, score in self.scores.items():
            texts[name] = ", ".join(filter(None, [score.brief.rstrip("%"), score.over_seeds]))
        return pd.Series(texts)

    def readable(self, reference: str | None = None) -> pd.DataFrame:
        rows, cells, number = [], self.cells(), METRICS[self.metric].text
        for name, row in self.table(reference).iterrows():
            gap, low, high = (number(row[k], True) for k in ("difference", "low", "high"))
            gap = "" if np.isnan(row["difference"]) else gap
            if not np.isnan(row["low"]):
                gap += f" ({low} to {high})"
            verdict = ": ".join(filter(None, [row["verdict"], row["error"]]))
            cost = str(row["tried"]), f"{row['seconds']:.1f}"
            rows.append([row["label"], cells[name], gap, *cost, verdict])
        columns = ["Model", "Score", "Difference (95%)", "Tried", "Seconds", "Verdict"]
        return pd.DataFrame(rows, columns=columns)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table as LaTeX with the best in bold, also written to `path` if one is given."""
        table = self.readable().set_axis(list(self.entries)).iloc[:, :3]
        if reference := self.reference():
            table.loc[reference, "Difference (95%)"] = "reference"
        return self._latex(table, path, {(name, "Score") for name in self.best})

    def summary(self, reference: str | None = None) -> str:
        table, name = self.table(reference), self.reference(reference)
        if name is None:
            return "No model finished."
        label, sentences = self.entries[name].label, []
        for verdict, words in [
            ("better", f"Clearly better than {label}"),
            ("worse", f"Clearly worse than {label}"),
            ("unclear", f"Not clearly different from {label}"),
            ("failed", "Failed"),
        ]:
            if labels := table.loc[table["verdict"] == verdict, "label"].tolist():
                sentences.append(f"{words}: {', '.join(labels)}.")
        if len(self.entries[name].folds) == 1:
            sentences.append("One split gives no interval, so no difference can be clear.")
        return " ".join(sentences)

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        return {"entries": {name: Entry(**entry) for name, entry in stored["entries"].items()}}
