"""`sweep`: search U2GNN's settings, choosing within each fold on its validation graphs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.metrics import Score
from u2gnn_lab.experiments.grids import Grid, expand, read_grid
from u2gnn_lab.experiments.report import Report, plus_minus, spelled
from u2gnn_lab.experiments.runner import Progress, run_trials, shared_splits
from u2gnn_lab.experiments.trials import Record, Trial, choose, chosen_readings

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def sweep(
    data: Any,
    config: Config | None = None,
    *,
    grid: str | Mapping[str, Any] = "steps-neighbors",
    one_at_a_time: bool | None = None,
    budget: int | None = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    workers: int | None = None,
    scheduler: Any = None,
    cache: str | Path | None = None,
    progress: Progress = True,
    **settings: Any,
) -> Sweep:
    """Train every candidate on the same folds, and let each fold choose its own.

    Args:
        data, config, groups, settings: As for `train`.
        grid: The values of each `Config` field, as in `{"steps": [1, 2], "hidden": [32, 128]}`;
            or "paper" for the paper's whole grid; or "steps-neighbors" for its figures.
        one_at_a_time: Vary each field with the others held, in place of every combination.
            By default, only "steps-neighbors" does.
        budget: Try only this many candidates, drawn at random.
        splits, workers, cache: As for `compare`.
        scheduler: The address of a Dask scheduler, or a Dask client, to run on its cluster.
    """
    config = (config or Config()).replace(**settings)
    singly = grid == "steps-neighbors" if one_at_a_time is None else one_at_a_time
    searched, data = read_grid(grid, config), as_dataset(data)
    base = config.resolve(data.catalogue_name)
    candidates = expand(searched, base, singly, budget)
    folds = shared_splits(data, config, groups, splits)

    trials, records = {}, {}
    for number, candidate in enumerate(candidates):
        try:
            resolved = config.replace(**candidate).resolve(data.catalogue_name)
            trials[number] = Trial("u2gnn", resolved)
        except LabError as error:
            records[number] = Record(error=str(error))
    finished = run_trials(
        data, folds, list(trials.values()),
        workers=workers, scheduler=scheduler, cache=cache, progress=progress,
    )  # fmt: skip
    records |= dict(zip(trials, finished, strict=True))
    ordered = [records[number] for number in range(len(candidates))]
    return Sweep(
        data.name, folds.description, config.to_dict(), base.to_dict(),
        searched, singly, candidates, ordered,
    )  # fmt: skip


@dataclass(frozen=True, repr=False)
class Sweep(Report):
    """What `sweep` measured. Report `score`, and not the best test score in the table."""

    dataset: str
    splits: str
    settings: dict[str, Any]  # what the user set
    base: dict[str, Any]  # the same, resolved
    grid: Grid
    one_at_a_time: bool
    candidates: list[dict[str, Any]]
    records: list[Record]

    @property
    def score(self) -> Score | None:
        """Each fold's test score under its own choice. None if every candidate failed."""
        test = [reading.test for reading in chosen_readings(self.records, self.base["selection"])]
        protocol = f"{self.splits}; settings chosen on each fold's validation graphs"
        return Score("U2GNN, tuned", test, self.base["metric"], protocol) if test else None

    @property
    def chosen(self) -> list[dict[str, Any]]:
        """Each fold's settings, with its epoch if supervised."""
        return [
            self.candidates[best] | self.records[best].readings[fold].chosen
            for fold, best in enumerate(choose(self.records, self.base["selection"]))
        ]

    @property
    def best_config(self) -> Config:
        """The candidate with the best mean validation score, for training a model to use.

        Its cross-validation score is optimistic: one fold validates on another's test graphs.
        """
        if self.score is None:
            raise LabError(self.summary())
        return Config(**self.settings | self.candidates[int(self.table()["validation"].argmax())])

    def table(self) -> pd.DataFrame:
        """A row for each candidate. `chosen_by` counts the folds that picked it."""
        picks = choose(self.records, self.base["selection"])
        rows = [
            candidate
            | _means(record)
            | {"chosen_by": picks.count(number), "seconds": record.seconds, "error": record.error}
            for number, (candidate, record) in enumerate(
                zip(self.candidates, self.records, strict=True)
            )
        ]
        return pd.DataFrame(rows).rename_axis("candidate")

    def curve(self, field: str) -> pd.DataFrame:
        """A row for each value of one field.

        The other fields are held if they were varied one at a time. Otherwise each fold chooses
        them on its validation graphs.
        """
        if field not in self.grid:
            raise LabError(f"field must be one of {', '.join(self.grid)}; got {field!r}.")
        held = {name: self.base[name] for name in self.grid if self.one_at_a_time}
        rows = []
        for value in self.grid[field]:
            records = [
                record
                for candidate, record in zip(self.candidates, self.records, strict=True)
                if (held | {field: value}).items() <= candidate.items()
            ]
            rows.append(_means(Record(chosen_readings(records, self.base["selection"]))))
        return pd.DataFrame(rows, pd.Index(self.grid[field], name=field)).sort_index()

    def figure(self, *others: Sweep) -> Figure:
        """The score against each field, as in the paper's Figures 2, 4 and 5.

        Each of the `others`, such as the same sweep on another dataset, adds a row of panels.
        """
        from u2gnn_lab.figures.experiments import sweep_figure

        return sweep_figure([self, *others])

    @property
    def title(self) -> str:
        mode = "" if "mode" in self.grid else f", {self.base['mode']}"
        return f"{self.dataset}{mode}: {self.base['metric']} in percent, {self.splits}"

    def readable(self) -> pd.DataFrame:
        table = self.table()
        shown = table[list(self.grid)].astype(str)
        shown["Validation"] = table["validation"].map("{:.1f}".format).replace("nan", "")
        shown["Test"] = list(map(plus_minus, table["test"], table["std"]))
        shown["Chosen by"] = [f"{n} fold{'s' * (n > 1)}" if n else "" for n in table["chosen_by"]]
        return shown.assign(Error=table["error"]) if table["error"].any() else shown

    def summary(self) -> str:
        if (score := self.score) is None:
            return f"Every candidate failed. The first said: {self.records[0].error}"
        table = self.table()
        failed = int((table["error"] != "").sum())
        return (
            f"Report {plus_minus(score.mean, score.std)}%: each fold chose its settings on its own "
            f"validation graphs. The best test score in the table, {table['test'].max():.1f}%, "
            "is no fair estimate, as picking it would be choosing on test folds. Best on "
            f"validation overall: {spelled(self.candidates[int(table['validation'].argmax())])}."
        ) + f" {failed} of {len(table)} candidates failed." * (failed > 0)

    def to_json(self) -> dict[str, Any]:
        score = self.score
        keys = {"accuracy": "mean", "std": "std", "folds": "folds", "protocol": "protocol"}
        headline = {key: getattr(score, name, None) for key, name in keys.items()}
        return headline | {"chosen": self.chosen} | super().to_json()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Sweep:
        """The result that `to_json` described."""
        return cls._build(stored, records=[Record.from_json(one) for one in stored["records"]])


def _means(record: Record) -> dict[str, float]:
    validation, test = (record.column(name) or [np.nan] for name in ("validation", "test"))
    return {
        "validation": float(np.mean(validation)),
        "test": float(np.mean(test)),
        "std": float(np.std(test)),
    }
