"""`sweep`: search a network's settings, choosing within each fold on its validation graphs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError, score_warnings
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.experiments.report import (
    PathLike,
    Report,
    as_plain,
    describe_call,
    measured_in,
    spelled,
    with_direction,
    without_nan,
)
from u2gnn_lab.experiments.roster import Grid, expand, read_grid
from u2gnn_lab.experiments.runner import (
    Progress,
    caution,
    each_once,
    run_trials,
    shared_splits,
    with_one_scale,
)
from u2gnn_lab.experiments.trials import (
    Record,
    Trial,
    averaged,
    best_of,
    by_seed,
    choose,
    chosen_readings,
    network_trial,
    require_effect,
)
from u2gnn_lab.model.loading import (
    arguments_of,
    constructor_arguments,
    is_u2gnn,
    keywords_of,
    load_model,
    name_of,
)
from u2gnn_lab.runs.execute import choose_trainer
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import METRICS, mean_of_defined
from u2gnn_lab.training.plan import data_and_config, prepare, require_memory, with_splits

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_TO_REPORT = "score to report"


def sweep(
    data: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
    grid: str | Mapping[str, Any] | None = None,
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
        data, config, model, loss, groups, splits: As for `train`. Any setting, such as `folds=5`,
            may also be given by keyword.
        grid: The values of settings, or of the model's own constructor arguments, as in
            `{"hops": [2, 3], "width": [32, 64]}`; or "paper" for the paper's whole grid. The
            default is "steps-neighbors", of the paper's figures; for another network, its hops
            and its learning rate.
        one_at_a_time: Vary each field with the others held, in place of every combination.
            By default, only "steps-neighbors" does.
        budget: Try only this many candidates, drawn at random.
        workers: Processes to use; by default, one for each core. 0 works in this process.
        scheduler: The address of a Dask scheduler, or a Dask client, to run on its cluster.
        cache: The folder for finished trials, which are never repeated.
        progress: Whether to show a progress bar, or a function to call with the share done.

    Example:
        >>> search = lab.sweep("MUTAG", model="gin", grid={"hops": [2, 3]}, epochs=2, folds=3)
        >>> print(search.score)
    """
    data, config = data_and_config(data, config, settings)
    model = load_model(model)
    search = plan_sweep(
        data,
        config,
        model=model,
        loss=loss,
        grid=grid,
        one_at_a_time=one_at_a_time,
        budget=budget,
        groups=groups,
        splits=splits,
    )
    data, folds, numbers = search.data, search.folds, range(len(search.candidates))
    trials = list(search.trials.values())
    notices = dict(zip(search.trials, caution(data, folds, trials), strict=True))
    finished = run_trials(
        data, folds, trials, workers=workers, scheduler=scheduler, cache=cache, progress=progress
    )
    records = dict(zip(search.trials, finished, strict=True)) | search.failed

    shown = as_plain(search.grid)
    arguments = {"grid": shown, "one_at_a_time": search.one_at_a_time, "budget": budget}
    code = {"model": model, "loss": loss, "grid": None if shown == search.grid else search.grid}
    return Sweep(
        data.name,
        folds.description,
        config.to_dict(),
        as_plain(search.base),
        shown,
        search.one_at_a_time,
        as_plain(search.candidates),
        [records[number] for number in numbers],
        name_of(model) if model else "U2GNN",
        [bool(score_warnings(notices.get(number, []))) for number in numbers],
        sorted(constructor_arguments(model) & search.grid.keys()),
        notices=each_once(notices.values()),
        provenance=describe_call(data, config, folds, arguments, code),
        measure=Task.of(data).target.measured_as(search.base["metric"]),
    )


class Search(NamedTuple):
    """All that is decided before a sweep trains."""

    data: GraphDataset
    folds: Splits
    grid: Grid
    base: dict[str, Any]  # each setting, and each searched argument, where it is not varied
    one_at_a_time: bool
    candidates: list[dict[str, Any]]
    trials: dict[int, Trial]  # by candidate
    failed: dict[int, Record]  # the candidates that have no trial


def plan_sweep(
    data: GraphDataset,
    config: Config,
    *,
    model: Any = None,
    loss: Any = None,
    grid: str | Mapping[str, Any] | None = None,
    one_at_a_time: bool | None = None,
    budget: int | None = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
) -> Search:
    """List the candidates and their trials, and refuse a search that could only fail."""
    model = load_model(model)
    data, splits = with_splits(data, config, splits)
    grid = _usual_grid(model, config) if grid is None else grid
    singly = grid == "steps-neighbors" if one_at_a_time is None else one_at_a_time
    searched = read_grid(grid, config, constructor_arguments(model))
    arguments = constructor_arguments(model) & searched.keys()
    base = config.resolve(data, model=model, loss=loss).to_dict()
    base |= {name: arguments_of(model)[name] for name in arguments}
    candidates = expand(searched, base, singly, budget)
    folds = shared_splits(data, config, groups, splits)

    config = with_one_scale(config, data)
    trials: dict[int, Trial] = {}
    failed = {}
    for number, candidate in enumerate(candidates):
        try:
            trial = network_trial(data, config, model, loss, candidate)
            if not trials:  # one that can train is enough
                _require_trainable(data, folds, trial)
            trials[number] = trial
        except LabError as error:
            failed[number] = Record(error=str(error))
    if not trials:
        raise LabError(f"No candidate can train. With {spelled(candidates[0])}: {failed[0].error}")
    require_effect(data, next(iter(trials.values())), searched)
    return Search(data, folds, searched, base, singly, candidates, trials, failed)


def _require_trainable(data: GraphDataset, folds: Splits, trial: Trial) -> None:
    """Make the refusals that `train` would make of this trial."""
    plan = prepare(data, trial.config, trial.builder, trial.loss)
    require_memory(plan, len(folds.folds))
    with own_code_errors(plan.name):
        plan.new_model()
    if plan.config.trainer == "fast":
        choose_trainer(plan)


def _usual_grid(model: Any, config: Config) -> str | Grid:
    if is_u2gnn(model):
        return "steps-neighbors"
    grid: Grid = {"hops": [2, 3, 5]} if "hops" in keywords_of(model) else {}
    grid["learning_rate"] = [1e-3, 3e-3, 1e-2]
    return {name: values for name, values in grid.items() if name not in config.to_dict()}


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
    arguments: list[str] = field(default_factory=list)  # those of the grid for the constructor

    _tool, _plain_arguments = "sweep", ("grid", "one_at_a_time", "budget")

    @property
    def _config(self) -> Config:
        return Config(metric=self.base["metric"], selection=self.base["selection"])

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
        return [averaged(groups[spelled(_seedless(candidate))]) for candidate in self.candidates]

    @property
    def _best(self) -> dict[str, Any]:
        """The candidate that wins by each fold's rule, applied to the means over folds."""
        if self.reportable is None:
            raise LabError(self.summary())
        usable = {n: _means(record) for n, record in enumerate(self._pooled) if not record.error}
        judged = [(means["validation"], means["loss"]) for means in usable.values()]
        return _seedless(self.candidates[list(usable)[best_of(judged, self._config)]])

    @property
    def score(self) -> Score | None:
        """Each fold's test score under its own choice. None if every candidate failed."""
        readings = chosen_readings(self._pooled, self._config)
        if not readings:
            return None
        test = [reading.test for reading in readings]
        protocol = f"{self.splits}; settings chosen on each fold's validation data"
        repeats = by_seed(readings) if len({len(x.seeds) for x in readings}) == 1 else []
        label, metric = f"{self.model}, tuned", self.base["metric"]
        return Score(label, test, metric, protocol, repeats=repeats, measure=self.measure)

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
        best = {name: x for name, x in self._best.items() if name not in self.arguments}
        return Config(**self.settings | best)

    @property
    def best_arguments(self) -> dict[str, Any]:
        """That candidate's arguments for the model's constructor. Any object is given by name."""
        return {name: x for name, x in self._best.items() if name in self.arguments}

    def table(self) -> pd.DataFrame:
        """Tabulate the candidates. `chosen_by` counts the folds that picked each."""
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
        """Tabulate the score for each value of one field.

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
                if candidate | held | {field: value} == candidate
            ]
            rows.append(_means(Record(chosen_readings(records, self._config))))
        curve = pd.DataFrame(rows, pd.Index(pd.Series(self.grid[field]), name=field))
        return curve if curve.index.dtype == object else curve.sort_index()

    def figure(self, *others: Sweep) -> Figure:
        """Plot the score against each field, as in the paper's Figures 2, 4 and 5.

        Each of the `others`, such as the same sweep on another dataset, adds a row of panels.
        """
        from u2gnn_lab.figures.experiments import sweep_figure

        return sweep_figure([self, *others])

    @property
    def title(self) -> str:
        mode = "" if "mode" in self.grid else f", {self.base['mode']}"
        model = "" if self.model == "U2GNN" else f", {self.model}"
        measure = measured_in(self.base["metric"], self.measure)
        return f"{self.dataset}{model}{mode}: {measure}, {self.splits}"

    def readable(self) -> pd.DataFrame:
        table = self.table()
        shown = table[list(self.grid)].astype(str)
        metric = self.base["metric"]
        shown["Validation"] = table["validation"].map(METRICS[metric].text).replace("nan", "")
        if self.base["selection"] == "loss":
            shown["Validation loss"] = table["loss"].map("{:#.3g}".format).replace("nan", "")
        tests = [
            Score("", record.column("test"), metric, "", repeats=by_seed(record.readings))
            for record in self.records
        ]
        shown["Test"] = [score.cell if score.folds else "" for score in tests]
        shown["Chosen by"] = [counted(n, "fold") if n else "" for n in table["chosen_by"]]
        if any(self.leaking):
            shown["Leaks"] = ["yes" if leaks else "" for leaks in self.leaking]
        return shown.assign(Error=table["error"]) if table["error"].any() else shown

    def summary(self) -> str:
        score = self.score
        if score is None:
            return f"Every candidate failed. The first said: {self.records[0].error}"
        if self.all_leak:
            return "Report no score, and use none of these settings: every candidate leaks."
        table = self.table()
        sign = METRICS[score.metric].sign
        best = score.number(sign * (sign * table["test"]).max()) + score.unit
        seeds = f", {score.over_seeds}" if score.repeats else ""
        rule = "loss" if self.base["selection"] == "loss" else "overall"
        measure = with_direction(score.metric, self.measure)
        text = (
            f"Report {score.brief} {measure}{seeds}: each fold chose its "
            f"settings on its own validation data. The best test score in the table, {best}, is "
            "no fair estimate, as picking it would be choosing on test folds. "
            f"Best on validation {rule}: {spelled(self._best)}."
        )
        leaks, failed = sum(self.leaking), int((table["error"] != "").sum())
        if leaks:
            text += f" Left out for leaking: {counted(leaks, 'candidate')}."
        if failed:
            text += f" {failed} of {len(table)} candidates failed."
        return text

    @property
    def reportable(self) -> Score | None:
        # The score that a download may give: none, if every candidate leaks.
        return None if self.all_leak else self.score

    def to_latex(self, path: PathLike | None = None) -> str:
        """Return the table as LaTeX, ending in the score to report. Write it to any `path`."""
        table, score = self.readable().drop(columns="Error", errors="ignore"), self.reportable
        if score is None:
            return self._latex(table, path, self.summary())
        table.loc[len(table)] = dict.fromkeys(table, "") | {
            table.columns[0]: _TO_REPORT.capitalize(),
            "Test": score.cell,
        }
        note = f"{score.spread_caption} In the last row, each fold chose on its validation data."
        return self._latex(table, path, note.strip(), {(len(table) - 1, "Test")})

    def _csv_table(self) -> pd.DataFrame:
        table, score = super()._csv_table().astype(object), self.reportable
        if score is not None:
            table.loc[len(table)] = {"candidate": _TO_REPORT, "test": score.mean, "std": score.std}
        return table.assign(metric=self.measure or self.base["metric"])

    def to_json(self) -> dict[str, Any]:
        score = self.reportable
        headline = {k: getattr(score, k, None) for k in ("metric", "std", "folds", "protocol")}
        headline |= {"score": score and score.mean, "chosen": self.chosen}
        return without_nan(headline) | super().to_json()

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        return {"records": [Record.from_json(record) for record in stored["records"]]}


def _seedless(candidate: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in candidate.items() if name != "seed"}


def _means(record: Record) -> dict[str, float]:
    values = {name: record.column(name) or [np.nan] for name in ("validation", "loss", "test")}
    means = {name: mean_of_defined(column) for name, column in values.items()}
    return means | {"std": Score("", values["test"], "", "").std}
