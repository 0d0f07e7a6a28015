"""`compare`: several models on identical folds, each tuned on validation graphs alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.metrics import Score, Scores
from u2gnn_lab.evaluation.paired import overlap, paired_difference
from u2gnn_lab.experiments.report import Report, plus_minus, spelled
from u2gnn_lab.experiments.roster import DEFAULT_BUDGET, LABELS, MAX_BUDGET, candidates, model_names
from u2gnn_lab.experiments.runner import Progress, run_trials, shared_splits
from u2gnn_lab.experiments.trials import Record, choose

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def compare(
    data: Any,
    config: Config | None = None,
    *,
    models: str | Iterable[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    groups: ArrayLike | None = None,
    splits: Any = None,
    workers: int | None = None,
    cache: str | Path | None = None,
    progress: Progress = True,
    **settings: Any,
) -> Comparison:
    """Score U2GNN and the baselines on the folds that `train` would use.

    Args:
        data, config, groups, settings: As for `train`.
        splits: As for `train`; or "errica" for the published splits of a benchmark.
        models: Any of majority, histogram, wl, graphlet, gcn, graphsage, gat, gin, untrained and
            u2gnn, which are the default; and u2gnn-paper or u2gnn-plus, whatever the preset.
        budget: How many settings each model tries. Each fold keeps its best on validation graphs.
        workers: Processes to use; by default, one for each core. 0 works in this process.
        cache: The folder for finished trials, which are never repeated.
    """
    config, names = (config or Config()).replace(**settings), model_names(models)
    if type(budget) is not int or not 1 <= budget <= MAX_BUDGET:
        raise LabError(f"budget must be a whole number from 1 to {MAX_BUDGET}; got {budget!r}.")
    data, resolved = as_dataset(data), config.resolve()
    folds = shared_splits(data, config, groups, splits)
    plans = {name: candidates(name, config, budget, data.catalogue_name) for name in names}
    trials = [trial for plan in plans.values() for _, trial in plan]
    records = iter(run_trials(data, folds, trials, workers=workers, cache=cache, progress=progress))
    entries = {
        name: _entry(
            _label(name, plan[0][1].config),
            [tried for tried, _ in plan],
            [next(records) for _ in plan],
            resolved.selection,
        )
        for name, plan in plans.items()
    }
    return Comparison(
        data.name, data.catalogue_name, resolved.metric, folds.description, overlap(folds), entries
    )


@dataclass(frozen=True)
class Entry:
    """One model's row. `folds` is empty if every one of its trials failed."""

    label: str
    folds: list[float]
    chosen: list[dict[str, Any]]  # each fold's settings
    tried: int
    seconds: float
    error: str


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """What `compare` measured. Published figures are never part of it."""

    dataset: str
    catalogue_name: str | None
    metric: str
    splits: str
    overlap: float
    entries: dict[str, Entry]

    @property
    def scores(self) -> Scores:
        """The score of each model that finished, by name."""
        scores = Scores()
        for name, entry in self.entries.items():
            tuning = f"; best of {entry.tried} settings on validation graphs" * (entry.tried > 1)
            if entry.folds:
                kind: Any = "model" if name.startswith("u2gnn") else "baseline"
                scores[name] = Score(
                    entry.label, entry.folds, self.metric, self.splits + tuning, kind
                )
        return scores

    def reference(self, name: str | None = None) -> str | None:
        """The model that the others are set against: by default the first U2GNN that finished."""
        scores = self.scores
        if name is not None and name not in scores:
            raise LabError(f"reference must be one of {', '.join(scores)}; got {name!r}.")
        return name or min(scores, key=lambda one: scores[one].kind != "model", default=None)

    def table(self, reference: str | None = None) -> pd.DataFrame:
        """A row for each model. `difference` is its score minus the reference's, fold by fold.

        `low` and `high` bound a 95% interval that allows for overlapping training sets.
        """
        scores, reference, rows = self.scores, self.reference(reference), []
        for name, entry in self.entries.items():
            row = asdict(entry) | {"verdict": "failed"}
            if reference and (score := scores.get(name)):
                row |= {"mean": score.mean, "std": score.std, "verdict": "reference"}
                if name != reference:
                    gap = paired_difference(score.folds, scores[reference].folds, self.overlap)
                    verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "unclear"
                    row |= asdict(gap) | {"mean": score.mean, "difference": gap.mean}
                    row["verdict"] = verdict
            rows.append(row)
        columns = "label mean std difference low high verdict tried seconds error"
        return pd.DataFrame(rows, pd.Index(self.entries, name="model"), columns.split())

    def figure(self, reference: str | None = None) -> Figure:
        """Each model's folds, beside its paired difference from the reference."""
        from u2gnn_lab.figures.experiments import comparison_figure

        return comparison_figure(self, reference)

    @property
    def title(self) -> str:
        return f"{self.dataset}: {self.metric} in percent, {self.splits}"

    def readable(self, reference: str | None = None) -> pd.DataFrame:
        rows = []
        for row in self.table(reference).to_dict("records"):
            gap = "" if np.isnan(row["difference"]) else f"{row['difference']:+.1f}"
            if not np.isnan(row["low"]):
                gap += f" ({row['low']:+.1f} to {row['high']:+.1f})"
            verdict = ": ".join(filter(None, [row["verdict"], row["error"]]))
            score = plus_minus(row["mean"], row["std"])
            cost = str(row["tried"]), f"{row['seconds']:.1f}"
            rows.append([row["label"], score, gap, *cost, verdict])
        columns = ["Model", "Score", "Difference (95%)", "Tried", "Seconds", "Verdict"]
        return pd.DataFrame(rows, columns=columns)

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

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Comparison:
        """The result that `to_json` described."""
        entries = {name: Entry(**entry) for name, entry in stored["entries"].items()}
        return cls._build(stored, entries=entries)


def _label(model: str, config: Config) -> str:
    if model == "untrained" or model.startswith("u2gnn"):
        mode = ", unsupervised" * (config.mode == "unsupervised" and model != "untrained")
        return f"{LABELS[model.partition('-')[0]]} ({config.preset}{mode})"
    return LABELS[model]


def _entry(label: str, tried: list[dict[str, Any]], records: list[Record], selection: str) -> Entry:
    picks = [(tried[b], records[b].readings[k]) for k, b in enumerate(choose(records, selection))]
    failed = [(settings, r.error) for settings, r in zip(tried, records, strict=True) if r.error]
    errors = [f"{spelled(s)} failed. {error}" if picks else error for s, error in failed]
    return Entry(
        label,
        folds=[reading.test for _, reading in picks],
        chosen=[settings | reading.chosen for settings, reading in picks],
        tried=len(records) - len(failed),
        seconds=sum(record.seconds for record in records),
        error=" ".join(dict.fromkeys(errors)),
    )
