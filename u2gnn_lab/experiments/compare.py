"""`compare`: several models on identical folds, each tuned on validation graphs alone."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.arguments import data_and_config
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.paired import overlap, paired_difference
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.experiments.report import Report, measured_in, spelled
from u2gnn_lab.experiments.roster import DEFAULT_BUDGET, LABELS, MAX_BUDGET, candidates, entrants
from u2gnn_lab.experiments.runner import Progress, run_trials, shared_splits
from u2gnn_lab.experiments.trials import Record, Trial, by_seed, choose
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.setup import settled

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_BASELINES = [name for name in LABELS if not name.startswith("u2gnn")]


def compare(
    data: Any,
    config: Config | Any = None,
    *,
    models: Any = None,
    model: Any = None,
    loss: Any = None,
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
        data, config, groups, splits, settings: As for `train`.
        models: Any of majority, histogram, wl, graphlet, gcn, graphsage, gat, gin, untrained and
            u2gnn, which are the default for graphs; features and propagation, for nodes;
            fingerprint or topological, which are forests; u2gnn-paper, -plus or -full, whatever
            the preset; dgcnn, gfn or ugformer; a network as for `train`; or a scikit-learn
            estimator of NetworkX graphs. A dict gives each row its name.
        model: A network of your own, to stand beside `models`.
        loss: As for `train`. It trains U2GNN and your own networks, and no baseline.
        budget: How many settings each model tries. Each fold keeps its best on validation graphs.
        workers: Processes to use; by default, one for each core. 0 works in this process.
        cache: The folder for finished trials, which are never repeated.
    """
    if type(budget) is not int or not 1 <= budget <= MAX_BUDGET:
        raise LabError(f"budget must be a whole number from 1 to {MAX_BUDGET}; got {budget!r}.")
    data, config = data_and_config(data, config, settings)
    resolved, task = settled(config, data), Task.of(data)
    rows = entrants(task.level.rivals if models is None else models)
    rows |= {} if model is None else entrants([model])
    folds = shared_splits(data, config, groups, splits)
    plans = {name: candidates(one, config, budget, data, loss) for name, one in rows.items()}
    trials = [trial for plan in plans.values() for _, trial in plan]
    records = iter(run_trials(data, folds, trials, workers=workers, cache=cache, progress=progress))
    entries = {
        name: _entry(
            _label(name, rows[name], plan[0][1], task),
            "baseline" if rows[name] in _BASELINES else "model",
            [tried for tried, _ in plan],
            [next(records) for _ in plan],
            resolved,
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
    kind: str = ""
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

    @property
    def scores(self) -> Scores:
        """The score of each model that finished, by name."""
        scores = Scores()
        for name, entry in self.entries.items():
            how = self.splits
            if entry.tried > 1:
                how += f"; best of {entry.tried} settings on validation data"
            if entry.folds:
                kind: Any = entry.kind or ("model" if name.startswith("u2gnn") else "baseline")
                scores[name] = Score(
                    entry.label, entry.folds, self.metric, how, kind, entry.repeats
                )
        return scores

    def reference(self, name: str | None = None) -> str | None:
        """The model that the others are set against: by default the first U2GNN that finished."""
        scores = self.scores
        if name is not None and name not in scores:
            raise LabError(f"reference must be one of {', '.join(scores)}; got {name!r}.")
        order = {one: (scores[one].kind != "model", not one.startswith("u2gnn")) for one in scores}
        return name or min(order, key=order.__getitem__, default=None)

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

    def readable(self, reference: str | None = None) -> pd.DataFrame:
        rows, scores = [], self.scores
        for name, row in self.table(reference).iterrows():
            score, gap, value = scores.get(str(name)), "", ""
            if score:
                value = ", ".join(filter(None, [score.brief.rstrip("%"), score.over_seeds]))
                gap, low, high = (score.number(row[k], True) for k in ("difference", "low", "high"))
                gap = "" if np.isnan(row["difference"]) else gap
                if not np.isnan(row["low"]):
                    gap += f" ({low} to {high})"
            verdict = ": ".join(filter(None, [row["verdict"], row["error"]]))
            cost = str(row["tried"]), f"{row['seconds']:.1f}"
            rows.append([row["label"], value, gap, *cost, verdict])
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


def _label(name: str, model: Any, trial: Trial, task: Task) -> str:
    if model != name:
        return name
    if name == "majority":
        return task.target.constant_name[1]
    if trial.method in ("u2gnn", "untrained") and trial.model is None:
        unsupervised = trial.config.mode == "unsupervised" and trial.method == "u2gnn"
        how = f"{trial.config.preset}, unsupervised" if unsupervised else trial.config.preset
        return f"{LABELS[trial.method]} ({how})"
    return LABELS[name]


def _entry(
    label: str, kind: str, tried: list[dict[str, Any]], records: list[Record], config: Config
) -> Entry:
    picks = [(tried[b], records[b].readings[k]) for k, b in enumerate(choose(records, config))]
    failed = [(settings, r.error) for settings, r in zip(tried, records, strict=True) if r.error]
    errors = [f"{spelled(s)} failed. {error}" if picks else error for s, error in failed]
    return Entry(
        label,
        folds=[reading.test for _, reading in picks],
        chosen=[settings | reading.chosen for settings, reading in picks],
        tried=len(records) - len(failed),
        seconds=sum(record.seconds for record in records),
        error=" ".join(dict.fromkeys(errors)),
        kind=kind,
        repeats=by_seed([reading for _, reading in picks]),
    )
