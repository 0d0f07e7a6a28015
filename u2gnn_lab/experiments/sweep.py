"""`sweep`: search U2GNN's settings, choosing within each fold on its validation graphs."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.checks import counted
from u2gnn_lab.errors import LabError, score_warnings
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.experiments.report import Report, measured_in, spelled, with_direction
from u2gnn_lab.experiments.runner import Progress, caution, each_once, run_trials, shared_splits
from u2gnn_lab.experiments.trials import (
    Record,
    Trial,
    averaged,
    best_of,
    by_seed,
    choose,
    chosen_readings,
)
from u2gnn_lab.model.loading import load_model, name_of
from u2gnn_lab.tasks.metrics import METRICS
from u2gnn_lab.training.plan import data_and_config, prepare, with_splits

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def sweep(
    data: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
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

    Seeds are never chosen among: `repeats`, or several values of `seed`, are averaged.

    Args:
        data, config, model, loss, groups, settings: As for `train`.
        grid: The values of each `Config` field, as in `{"steps": [1, 2], "hidden": [32, 128]}`;
            or "paper" for the paper's whole grid; or "steps-neighbors" for its figures.
        one_at_a_time: Vary each field with the others held, in place of every combination.
            By default, only "steps-neighbors" does.
        budget: Try only this many candidates, drawn at random.
        splits, workers, cache: As for `compare`.
        scheduler: The address of a Dask scheduler, or a Dask client, to run on its cluster.
    """
    (data, config), model = data_and_config(data, config, settings), load_model(model)
    data, splits = with_splits(data, config, splits)
    singly = grid == "steps-neighbors" if one_at_a_time is None else one_at_a_time
    searched, base = read_grid(grid, config), config.resolve(data, model=model, loss=loss)
    if not searched.keys() & {"mode", "objective", "preset"}:  # those change what has an effect
        plan = prepare(data, config, model, loss)
        if idle := [name for name in searched if name in plan.unused]:
            raise LabError(
                f"With {plan.name} and these settings, {', '.join(idle)} would have no effect, so "
                "every value would score the same. Search something else, with grid=."
            )
    candidates = expand(searched, base, singly, budget)
    folds = shared_splits(data, config, groups, splits)

    trials, records = {}, {}
    for number, candidate in enumerate(candidates):
        try:
            resolved = config.replace(**candidate).resolve(data, model=model, loss=loss)
            trials[number] = Trial("u2gnn", resolved, model=model, loss=loss)
        except LabError as error:
            records[number] = Record(error=str(error))
    notices = dict(zip(trials, caution(data, folds, trials.values()), strict=True))
    finished = run_trials(
        data, folds, list(trials.values()),
        workers=workers, scheduler=scheduler, cache=cache, progress=progress,
    )  # fmt: skip
    records |= dict(zip(trials, finished, strict=True))
    ordered = [records[number] for number in range(len(candidates))]
    leaking = [bool(score_warnings(notices.get(n, []))) for n in range(len(candidates))]
    return Sweep(
        data.name, folds.description, config.to_dict(), base.to_dict(),
        searched, singly, candidates, ordered, name_of(model) if model else "U2GNN", leaking,
        notices=each_once(notices.values()),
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
    model: str = "U2GNN"
    leaking: list[bool] = field(default_factory=list)  # for each candidate

    @property
    def _config(self) -> Config:
        return Config(**self.base)

    @property
    def all_leak(self) -> bool:
        # Whether every candidate that finished has an inflated score.
        finished = [n for n, record in enumerate(self.records) if not record.error]
        return bool(finished) and set(finished) <= set(np.flatnonzero(self.leaking))

    @property
    def _sound(self) -> list[Record]:
        """The records that may be chosen. One that leaks counts as failed, unless all do."""
        barred = set() if self.all_leak else set(np.flatnonzero(self.leaking))
        return [Record(error="Leaks.") if n in barred else r for n, r in enumerate(self.records)]

    @property
    def _pooled(self) -> list[Record]:
        """Each sound record, averaged with those that differ from it only in their seed."""
        groups: dict[str, list[Record]] = {}
        for candidate, record in zip(self.candidates, self._sound, strict=True):
            groups.setdefault(spelled(_seedless(candidate)), []).append(record)
        return [averaged(groups[spelled(_seedless(one))]) for one in self.candidates]

    @property
    def _best(self) -> dict[str, Any]:
        """By the rule that each fold chooses by, applied to the means over folds."""
        usable = {n: _means(one) for n, one in enumerate(self._pooled) if not one.error}
        judged = [(means["validation"], means["loss"]) for means in usable.values()]
        return _seedless(self.candidates[list(usable)[best_of(judged, self._config)]])

    @property
    def score(self) -> Score | None:
        """Each fold's test score under its own choice. None if every candidate failed."""
        if not (readings := chosen_readings(self._pooled, self._config)):
            return None
        test, seeds = [reading.test for reading in readings], [one.seeds for one in readings]
        protocol = f"{self.splits}; settings chosen on each fold's validation data"
        repeats = by_seed(readings) if len(set(map(len, seeds))) == 1 else []
        return Score(f"{self.model}, tuned", test, self.base["metric"], protocol, repeats=repeats)

    @property
    def chosen(self) -> list[dict[str, Any]]:
        """Each fold's settings, with its epoch if supervised."""
        records = self._pooled
        return [
            _seedless(self.candidates[best]) | records[best].readings[fold].chosen
            for fold, best in enumerate(choose(records, self._config))
        ]

    @property
    def best_config(self) -> Config:
        """The candidate that is best on validation over all folds, for training a model to use.

        Its cross-validation score is optimistic: one fold validates on another's test graphs.
        """
        if self.score is None or self.all_leak:
            raise LabError(self.summary())
        return Config(**self.settings | self._best)

    def table(self) -> pd.DataFrame:
        """A row for each candidate. `chosen_by` counts the folds that picked it."""
        picks = [_seedless(self.candidates[best]) for best in choose(self._pooled, self._config)]
        rows = [
            candidate
            | _means(record)
            | {"chosen_by": picks.count(_seedless(candidate)), "seconds": record.seconds}
            | {"error": record.error}
            for candidate, record in zip(self.candidates, self.records, strict=True)
        ]
        table = pd.DataFrame(rows).rename_axis("candidate")
        return table.assign(leaks=self.leaking) if any(self.leaking) else table

    def curve(self, field: str) -> pd.DataFrame:
        """A row for each value of one field.

        The other fields are held if they were varied one at a time. Otherwise each fold chooses
        them on its validation graphs.
        """
        if field not in self.grid:
            raise LabError(f"field must be one of {', '.join(self.grid)}; got {field!r}.")
        held = {name: self.base[name] for name in self.grid if self.one_at_a_time}
        rows, every = [], self._sound if field == "seed" else self._pooled
        for value in self.grid[field]:
            records = [
                record
                for candidate, record in zip(self.candidates, every, strict=True)
                if (held | {field: value}).items() <= candidate.items()
            ]
            rows.append(_means(Record(chosen_readings(records, self._config))))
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
        return f"{self.dataset}{mode}: {measured_in(self.base['metric'])}, {self.splits}"

    def readable(self) -> pd.DataFrame:
        table = self.table()
        shown = table[list(self.grid)].astype(str)
        metric = self.base["metric"]
        shown["Validation"] = table["validation"].map(METRICS[metric].text).replace("nan", "")
        if self.base["selection"] == "loss":
            shown["Validation loss"] = table["loss"].map("{:#.3g}".format).replace("nan", "")
        tests = (record.column("test") for record in self.records)
        shown["Test"] = [Score("", x, metric, "").brief.rstrip("%") if x else "" for x in tests]
        shown["Chosen by"] = [counted(n, "fold") if n else "" for n in table["chosen_by"]]
        if any(self.leaking):
            shown["Leaks"] = ["yes" if leaks else "" for leaks in self.leaking]
        return shown.assign(Error=table["error"]) if table["error"].any() else shown

    def summary(self) -> str:
        if (score := self.score) is None:
            return f"Every candidate failed. The first said: {self.records[0].error}"
        if self.all_leak:
            return "Report no score, and use none of these settings: every candidate leaks."
        table = self.table()
        sign = METRICS[score.metric].sign
        best = score.number(sign * (sign * table["test"]).max()) + score.unit
        seeds = f", {score.over_seeds}" if score.repeats else ""
        rule = "loss" if self.base["selection"] == "loss" else "overall"
        text = (
            f"Report {score.brief} {with_direction(score.metric)}{seeds}: each fold chose its "
            f"settings on its own validation data. The best test score in the table, {best}, is "
            "no fair estimate, as picking it would be choosing on test folds. "
            f"Best on validation {rule}: {spelled(self._best)}."
        )
        if leaks := sum(self.leaking):
            text += f" Left out for leaking: {counted(leaks, 'candidate')}."
        if failed := int((table["error"] != "").sum()):
            text += f" {failed} of {len(table)} candidates failed."
        return text

    def to_json(self) -> dict[str, Any]:
        score = self.score
        headline = {k: getattr(score, k, None) for k in ("metric", "std", "folds", "protocol")}
        return {"score": score and score.mean, "chosen": self.chosen} | headline | super().to_json()

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        return {"records": [Record.from_json(one) for one in stored["records"]]}


def _seedless(candidate: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in candidate.items() if name != "seed"}


def _means(record: Record) -> dict[str, float]:
    values = {name: record.column(name) or [np.nan] for name in ("validation", "loss", "test")}
    means = {name: float(np.mean(column)) for name, column in values.items()}
    return means | {"std": float(np.std(values["test"]))}


# From a description of a search to its list of candidates.

MOST_CANDIDATES = 10_000
NAMED_GRIDS = ("steps-neighbors", "paper")

# Section 4.2 of the paper.
_FIGURES: dict[str, list] = {"steps": [1, 2, 3, 4, 5, 6], "neighbors": [4, 8, 16]}
_RATES: dict[str, list] = {"learning_rate": [5e-5, 1e-4, 5e-4, 1e-3]}
_SUPERVISED: dict[str, list] = {"hidden": [32, 128, 512, 1024], "batch_size": [1, 2, 4]}

NOT_SEARCHED = {
    **dict.fromkeys(("folds", "validation"), "every candidate must face the same folds"),
    "repeats": "every candidate must be averaged over as many seeds",
    "label_share": "it changes the folds. label_curve compares several shares",
    **dict.fromkeys(("metric", "selection"), "every candidate must be judged by the same rule"),
    **dict.fromkeys(
        ("device", "trainer", "group_size"), "it changes how the work is done, not what"
    ),
}

Grid = dict[str, list[Any]]


def read_grid(grid: str | Mapping[str, Any], config: Config) -> Grid:
    """The checked values of each field. A named grid leaves out the fields that `config` sets."""
    mode = config.mode or OPTIONS["mode"].default
    if isinstance(grid, str) and grid in NAMED_GRIDS:
        more = _RATES | (_SUPERVISED if mode == "supervised" else {}) if grid == "paper" else {}
        grid = {k: v for k, v in (_FIGURES | more).items() if k not in config.to_dict()}
    if not isinstance(grid, Mapping):
        raise LabError(
            f"grid must be {' or '.join(NAMED_GRIDS)}, or the values of each setting, as in "
            f"{{'steps': [1, 2, 3]}}; got {grid!r}."
        )
    if not grid:
        raise LabError("There is nothing to search: the grid is empty, or all its fields are set.")
    checked = {}
    for name, given in grid.items():
        config.replace(**{name: None})  # refuses an unknown name
        if name in NOT_SEARCHED:
            raise LabError(f"{name} cannot be searched: {NOT_SEARCHED[name]}.")
        if OPTIONS[name].only not in ("", mode) and "mode" not in grid:
            raise LabError(f"{name} has no effect unless mode={OPTIONS[name].only}.")
        values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        values = list(itertools.islice(values, MOST_CANDIDATES + 1))
        if len(values) > MOST_CANDIDATES:
            raise LabError(f"{name} has too many values: the limit is {MOST_CANDIDATES:,}.")
        checked[name] = list(dict.fromkeys(OPTIONS[name].check(name, value) for value in values))
        if not checked[name]:
            raise LabError(f"The grid gives no value for {name}.")
    return checked


def suggested(name: str) -> list[Any]:
    """Values to start from: the paper's, every choice, or else the default."""
    option = OPTIONS[name]
    every = [False, True] if option.type is bool else list(option.choices)
    return (_FIGURES | _RATES | _SUPERVISED).get(name) or every or [option.default]


def read_values(name: str, text: str) -> list[Any]:
    """A field's values, from text with commas."""
    Config().replace(**{name: None})
    option, values = OPTIONS[name], []
    for word in text.lower().replace(",", " ").split():
        try:
            value = (
                {"true": True, "false": False}[word] if option.type is bool else option.type(word)
            )
        except (KeyError, ValueError):
            value = word  # for `check` to refuse in its own words
        values.append(option.check(name, value))
    return values


def expand(
    grid: Grid, base: Config, one_at_a_time: bool, budget: int | None = None
) -> list[dict[str, Any]]:
    """Each candidate's value for every field of the grid. `base` is resolved."""
    if budget is not None and (type(budget) is not int or budget < 1):
        raise LabError(f"budget must be a whole number from 1; got {budget!r}.")
    sizes = [len(values) for values in grid.values()]
    if (count := sum(sizes) if one_at_a_time else math.prod(sizes)) > MOST_CANDIDATES:
        raise LabError(
            f"The grid has {count:,} candidates, and the limit is {MOST_CANDIDATES:,}. "
            "Give fewer values, or vary one setting at a time."
        )
    rows: Iterable[tuple] = itertools.product(*grid.values())
    if one_at_a_time:
        rows = dict.fromkeys(
            tuple(value if other == name else getattr(base, other) for other in grid)
            for name, values in grid.items()
            for value in values
        )
    found = [dict(zip(grid, row, strict=True)) for row in rows]
    # A prefix of one shuffled order, so that a larger budget reuses a smaller one's work.
    order = random.Random(base.seed).sample(range(len(found)), len(found))
    return [found[number] for number in sorted(order[:budget])]
