"""`compare`: several models on identical folds, each tuned on validation graphs alone."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from numpy.typing import ArrayLike

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Kind, overlap
from u2gnn_lab.experiments.comparison import Comparison, Entry
from u2gnn_lab.experiments.ranking import Ranking
from u2gnn_lab.experiments.report import as_plain, describe_call, spelled
from u2gnn_lab.experiments.roster import (
    DEFAULT_BUDGET,
    LABELS,
    MAX_BUDGET,
    OBJECTIVES,
    Row,
    entrants,
    expand,
    read_grid,
    suitable,
    usual_models,
)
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
    by_seed,
    choose,
    network_trial,
    require_effect,
)
from u2gnn_lab.model.loading import BUNDLED, constructor_arguments, is_u2gnn, load_model, name_of
from u2gnn_lab.model.zoo import BASELINES, RATES, shared_grid
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.plan import data_and_config, with_splits

_MOST_DATASETS = 200

# The settings that reach a baseline which is no network.
_FOR_BASELINES = "metric", "class_weights", "selection", "seed", "features"
# Every network of a table trains alike in these, or else its row says how it differs.
_PROTOCOL = "mode", "epochs", "batch_size", "schedule", "ensemble", "burn_in", "selection"


class Candidate(NamedTuple):
    """One of the settings that a row tries."""

    settings: dict[str, Any]
    trial: Trial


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
) -> Comparison | Ranking:
    """Score U2GNN and other models on the folds that `train` would use.

    Every network reads the same features and trains under the same settings, unless its row says
    otherwise.

    Args:
        data, config, groups, splits: As for `train`. A list of datasets gives a `Ranking`. Any
            setting, such as `folds=5`, may also be given by keyword.
        models: A list of rows, or a dict that names them. A row is a name, such as "forest" or
            "gin"; a network, as for `train`; or a scikit-learn estimator of NetworkX graphs. A
            `Config`, an objective's name or a loss is U2GNN with that change. A tuple combines
            them, as in `(Mine, Config(hops=1))`, and may add a grid of its own, as for `sweep`.
        model: A network of your own, to stand beside `models`.
        loss: As for `train`. It trains U2GNN and your own networks, and no baseline.
        budget: How many settings each model tries. Each fold keeps its best on validation graphs.
        workers: Processes to use; by default, one for each core. 0 works in this process.
        cache: The folder for finished trials, which are never repeated.
        progress: Whether to show a progress bar, or a function to call with the share done.

    Example:
        >>> rows = {"gin": "gin", "u2gnn": "u2gnn", "one hop": lab.Config(hops=1)}
        >>> print(lab.compare("MUTAG", models=rows, budget=1, epochs=2, folds=3))
    """
    running: dict[str, Any] = {"workers": workers, "cache": cache, "progress": progress}
    if _is_several(data):
        datasets = [data_and_config(source, config, settings) for source in data]  # before any work
        return _across(datasets, models, model, groups, splits, loss=loss, budget=budget, **running)

    data, config = data_and_config(data, config, settings)
    data, folds, rows, plans = plan_comparison(
        data,
        config,
        models=models,
        model=model,
        loss=loss,
        budget=budget,
        groups=groups,
        splits=splits,
    )
    trials = [candidate.trial for plan in plans.values() for candidate in plan]
    notices = each_once(caution(data, folds, trials)) + _unequal_budgets(rows, plans)
    records = iter(run_trials(data, folds, trials, **running))

    shared, entries = config.resolve(data, loss=loss), {}
    for name, plan in plans.items():
        row, first = rows[name], plan[0].trial
        kind: Kind = "baseline" if row.name in (*BASELINES, "untrained") else "model"
        tried = [as_plain(candidate.settings) for candidate in plan]
        label = _label(name, row, first, Task.of(data))
        entry = entry_of(label, kind, tried, [next(records) for _ in plan], shared)
        inputs = "; ".join(filter(None, [entry.inputs, _departures(plan, shared, loss)]))
        entries[name] = replace(entry, inputs=inputs)

    arguments = {"budget": budget, "models": {name: _describe(row) for name, row in rows.items()}}
    call = describe_call(data, config, folds, arguments, {"loss": loss})
    call["trials"] = {
        name: [trial.config.to_dict() | as_plain(trial.settings) for _, trial in plan]
        for name, plan in plans.items()
    }
    return Comparison(
        data.name,
        data.catalogue_name,
        shared.metric,
        folds.description,
        overlap(folds),
        entries,
        notices=notices,
        provenance=call,
        measure=Task.of(data).target.measured_as(shared.metric),
    )


def plan_comparison(
    data: GraphDataset,
    config: Config,
    *,
    models: Any = None,
    model: Any = None,
    loss: Any = None,
    budget: int = DEFAULT_BUDGET,
    groups: ArrayLike | None = None,
    splits: Any = None,
) -> tuple[GraphDataset, Splits, dict[str, Row], dict[str, list[Candidate]]]:
    """Decide the folds, the rows and each row's candidates. Every refusal happens here."""
    if type(budget) is not int or not 1 <= budget <= MAX_BUDGET:
        raise LabError(f"budget must be a whole number from 1 to {MAX_BUDGET}; got {budget!r}.")
    data, splits = with_splits(data, config, splits)
    rows = _rows(data, config, models, model)
    folds = shared_splits(data, config, groups, splits)
    config = with_one_scale(config, data)
    plans = {name: candidates(row, config, budget, data, loss) for name, row in rows.items()}
    return data, folds, rows, plans


def _rows(data: GraphDataset, config: Config, models: Any, model: Any) -> dict[str, Row]:
    usual = usual_models(data, config.mode or "supervised")
    return entrants(usual if models is None else models, model)


def candidates(
    row: Row, config: Config, budget: int, data: GraphDataset, loss: Any = None
) -> list[Candidate]:
    """List the settings that a row tries: its own grid, or else `budget` of the usual ones."""
    level = Task.of(data).level
    if (row.name and row.name not in suitable(data)) or (row.is_estimator and not level.pooled):
        raise LabError(
            f"{LABELS.get(row.name, 'A scikit-learn estimator')} does not suit the {level.noun}s "
            f"of {data.name}. Choose from: {', '.join(suitable(data))}."
        )
    config = config.replace(**row.config.to_dict())
    if row.is_estimator or (row.name in BASELINES and row.name not in BUNDLED):
        return _baseline_candidates(row, config, budget, data)

    if row.loss is not None:
        loss = row.loss
    elif row.config.objective in OBJECTIVES:
        loss = None
    elif loss is not None and row.name in (*BUNDLED, "untrained"):
        config, loss = config.replace(objective=None), None
    return _network_candidates(row, config, budget, data, loss)


def _baseline_candidates(
    row: Row, config: Config, budget: int, data: GraphDataset
) -> list[Candidate]:
    """List those of a baseline that is no network, or of a scikit-learn estimator."""
    usual: list[dict[str, Any]]
    if row.is_estimator:
        method, usual, allowed = "estimator", [{}], row.model.get_params() if row.grid else {}
    else:
        method, usual = row.name, BASELINES[row.name].candidates(Task.of(data).level.noun)
        allowed = usual[0]
    idle = [name for name in row.config.to_dict() if name not in _FOR_BASELINES]
    idle += [name for name in row.grid or () if name not in allowed]
    idle += [] if row.loss is None else ["a loss"]
    if idle:
        label = LABELS[row.name] if row.name else name_of(row.model)
        raise LabError(f"With {label}, {', '.join(idle)} would have no effect.")

    resolved = config.replace(mode="supervised").resolve(data)
    shared = Config(**{name: getattr(resolved, name) for name in _FOR_BASELINES})
    tried = usual[:budget]
    if row.grid is not None:
        tried = expand(read_grid(row.grid, config, allowed), resolved, False)
    model = row.model if row.is_estimator else None
    return [Candidate(x, Trial(method, shared, usual[0] | x, model)) for x in tried]


def _network_candidates(
    row: Row, config: Config, budget: int, data: GraphDataset, loss: Any
) -> list[Candidate]:
    """List a network's. Its first is what `train` would train. A setting that is set stays."""
    builder = load_model(row.model) if row.name in ("", *BUNDLED) else None
    if row.name.startswith("u2gnn-"):
        config = config.replace(preset=row.name.removeprefix("u2gnn-"))
    base = config.resolve(data, model=builder, loss=loss)

    # To see whether one of the row's own settings has an effect, it is also tried unset.
    asked: dict[str, list[Any]] = {name: [None] for name in row.config.to_dict() if name != "mode"}
    if row.grid is not None:
        if "seed" in row.grid:
            raise LabError("Seeds are never chosen among. Set repeats to average over several.")
        searched = read_grid(row.grid, config, constructor_arguments(builder))
        tried = expand(searched, base, False)
        asked |= searched
    else:
        usual = [{}, *shared_grid("u2gnn", base.preset)] if is_u2gnn(builder) else RATES
        if row.name in BUNDLED:
            usual = BASELINES[row.name].candidates(Task.of(data).level.noun)
        fixed = config.to_dict().keys() | ({"hops"} if base.has_table else set())
        tried = [{name: x[name] for name in x if name not in fixed} for x in usual]

    plan: list[Candidate] = []
    for settings in tried:
        trial = network_trial(data, config, builder, loss, settings)
        if row.name == "untrained":
            trial = replace(trial, method="untrained")
        if all(trial != earlier.trial for earlier in plan):
            plan.append(Candidate(settings, trial))
    if asked:
        require_effect(data, plan[0].trial, asked)
    return plan if row.grid is not None else plan[:budget]


def _unequal_budgets(rows: dict[str, Row], plans: dict[str, list[Candidate]]) -> list[Notice]:
    """Say so if the rows that have something to tune try different numbers of settings."""
    by_count: dict[int, list[str]] = {}
    for name, plan in plans.items():
        if rows[name].grid or plan[0].settings or plan[0].trial.method in ("u2gnn", "untrained"):
            by_count.setdefault(len(plan), []).append(name)
    if len(by_count) < 2:
        return []
    counts = "; ".join(f"{n} for {', '.join(by_count[n])}" for n in sorted(by_count, reverse=True))
    text = f"The tuning budgets differ, which favours the larger. Settings tried: {counts}."
    return [Notice("unequal-budgets", text)]


def _departures(plan: list[Candidate], shared: Config, loss: Any) -> str:
    """Say how a network's training differs from the table's own settings."""
    trial = plan[0].trial
    if trial.method != "u2gnn":
        return ""
    departures = []
    for name in _PROTOCOL:
        values = dict.fromkeys(getattr(candidate.trial.config, name) for candidate in plan)
        if OPTIONS[name].only in ("", trial.config.mode) and [*values] != [getattr(shared, name)]:
            departures.append(f"{name}={' or '.join(map(str, values))}")
    if trial.loss is not loss:
        departures.append(f"loss={name_of(trial.loss)}" if trial.loss else "the usual loss")
    return ", ".join(departures)


def _describe(row: Row) -> dict[str, Any]:
    """Describe a row for the record. A user's code is only named."""
    searched = row.grid and read_grid(row.grid, Config(), row.grid)
    return {
        "model": row.name or name_of(row.model),
        "settings": row.config.to_dict(),
        "grid": as_plain(searched),
        "needs_code": not row.name or row.loss is not None or as_plain(searched) != searched,
    }


def _label(name: str, row: Row, trial: Trial, task: Task) -> str:
    if row.name != name:
        return name
    if name == "majority":
        return BASELINES[task.target.constant_name].label
    if name in ("u2gnn", "untrained"):
        unsupervised = trial.config.mode == "unsupervised" and name == "u2gnn"
        return f"{LABELS[name]} ({trial.config.preset}{', unsupervised' if unsupervised else ''})"
    return LABELS[name]


def entry_of(
    label: str, kind: Kind, tried: list[dict[str, Any]], records: list[Record], config: Config
) -> Entry:
    """Let each fold choose among a row's records, on its validation items."""
    best = choose(records, config)
    readings = [records[number].readings[fold] for fold, number in enumerate(best)]
    errors = [
        f"{spelled(settings)} failed. {record.error}" if best else record.error
        for settings, record in zip(tried, records, strict=True)
        if record.error
    ]
    return Entry(
        label,
        folds=[reading.test for reading in readings],
        chosen=[tried[n] | reading.chosen for n, reading in zip(best, readings, strict=True)],
        tried=len(records) - len(errors),
        seconds=sum(record.seconds for record in records),
        error=" ".join(dict.fromkeys(errors)),
        kind=kind,
        repeats=by_seed(readings),
        inputs=" or ".join(dict.fromkeys(record.inputs for record in records if record.inputs)),
    )


def _is_several(data: Any) -> bool:
    """Tell a list of datasets from one dataset that is a list of graphs or SMILES."""
    if not isinstance(data, list | tuple) or not 0 < len(data) <= _MOST_DATASETS:
        return False
    texts = [source for source in data if isinstance(source, str) and source.strip()]
    return (
        any(isinstance(source, GraphDataset | os.PathLike) for source in data)
        or any(find_entry(text) or os.path.isfile(text) for text in texts)  # noqa: PTH113
        or sum(map(os.path.isdir, texts)) == len(data)
    )


def _across(
    datasets: list[tuple[GraphDataset, Config]],
    models: Any,
    model: Any,
    groups: Any,
    splits: Any,
    **arguments: Any,
) -> Ranking:
    """Compare on each dataset those of the models that suit it."""
    if groups is not None or splits not in (None, "errica", "scaffold"):
        raise LabError(
            "Groups and fixed splits belong to one dataset. With several, splits is errica or "
            "scaffold, and each dataset brings its own groups."
        )
    comparisons: dict[str, Comparison] = {}
    for number, (data, config) in enumerate(datasets, 1):
        rows = _rows(data, config, models, model)
        rows = {
            name: row for name, row in rows.items() if row.name in ("", *suitable(data))
        } or rows
        folds = None if splits == "errica" and not has_errica_splits(data) else splits
        name = f"{data.name} ({number})" if data.name in comparisons else data.name
        result = compare(data, config, models=rows, splits=folds, **arguments)
        comparisons[name] = cast(Comparison, result)
    return Ranking(comparisons)
