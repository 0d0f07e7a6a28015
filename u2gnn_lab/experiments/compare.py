"""`compare`: several models on identical folds, each tuned on validation graphs alone."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, cast

from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.published_splits import has_errica_splits
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.baselines import BASELINES
from u2gnn_lab.evaluation.scores import Kind, overlap
from u2gnn_lab.experiments.comparison import Comparison, Entry
from u2gnn_lab.experiments.ranking import Ranking
from u2gnn_lab.experiments.report import spelled
from u2gnn_lab.experiments.roster import (
    DEFAULT_BUDGET,
    LABELS,
    MAX_BUDGET,
    candidates,
    entrants,
    suitable,
)
from u2gnn_lab.experiments.runner import Progress, caution, each_once, run_trials, shared_splits
from u2gnn_lab.experiments.trials import Record, Trial, by_seed, choose
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.plan import data_and_config, with_splits

_MOST_DATASETS = 200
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
) -> Comparison | Ranking:
    """Score U2GNN and the baselines on the folds that `train` would use.

    Args:
        data, config, groups, splits, settings: As for `train`. Several datasets give a `Ranking`.
        models: Names from docs/experiments.md, such as "forest", "gin" or "u2gnn-paper"; a network
            as for `train`; or a scikit-learn estimator of NetworkX graphs. A `Config`, an
            objective's name or a loss is U2GNN with that change. A dict gives each row its name.
        model: A network of your own, to stand beside `models`.
        loss: As for `train`. It trains U2GNN and your own networks, and no baseline.
        budget: How many settings each model tries. Each fold keeps its best on validation graphs.
        workers: Processes to use; by default, one for each core. 0 works in this process.
        cache: The folder for finished trials, which are never repeated.
    """
    if type(budget) is not int or not 1 <= budget <= MAX_BUDGET:
        raise LabError(f"budget must be a whole number from 1 to {MAX_BUDGET}; got {budget!r}.")
    if _is_several(data):
        datasets = [data_and_config(one, config, settings) for one in data]  # before any work
        return _across(
            datasets, models, model, splits, loss=loss,
            budget=budget, groups=groups, workers=workers, cache=cache, progress=progress,
        )  # fmt: skip
    data, config = data_and_config(data, config, settings)
    data, splits = with_splits(data, config, splits)
    resolved, task = config.resolve(data), Task.of(data)
    rows = entrants(task.level.compared if models is None else models, model)
    folds = shared_splits(data, config, groups, splits)
    plans = {name: candidates(one, config, budget, data, loss) for name, one in rows.items()}
    trials = [trial for plan in plans.values() for _, trial in plan]
    notices = each_once(caution(data, folds, trials))
    records = iter(run_trials(data, folds, trials, workers=workers, cache=cache, progress=progress))
    entries = {
        name: entry_of(
            _label(name, rows[name], plan[0][1], task),
            "baseline" if rows[name] in _BASELINES else "model",
            [tried for tried, _ in plan],
            [next(records) for _ in plan],
            resolved,
        )
        for name, plan in plans.items()
    }
    return Comparison(
        data.name, data.catalogue_name, resolved.metric, folds.description, overlap(folds), entries,
        notices=notices,
    )  # fmt: skip


def _is_several(data: Any) -> bool:
    """Whether this is a list of datasets, and not one dataset as a list of graphs or SMILES."""
    if not isinstance(data, list | tuple) or not 0 < len(data) <= _MOST_DATASETS:
        return False
    texts = [one for one in data if isinstance(one, str) and one.strip()]
    return (
        any(isinstance(one, GraphDataset | os.PathLike) for one in data)
        or any(find_entry(text) or os.path.isfile(text) for text in texts)  # noqa: PTH113
        or sum(map(os.path.isdir, texts)) == len(data)
    )


def _across(
    datasets: list[tuple[GraphDataset, Config]], models: Any, model: Any, splits: Any, **more: Any
) -> Ranking:
    if more["groups"] is not None or splits not in (None, "errica", "scaffold"):
        raise LabError(
            "Groups and fixed splits belong to one dataset. With several, splits is errica or "
            "scaffold, and each dataset brings its own groups."
        )
    found: dict[str, Comparison] = {}
    for number, (data, config) in enumerate(datasets, 1):
        rows = entrants(Task.of(data).level.compared if models is None else models, model)
        unfit = [name for name in LABELS if name not in suitable(data)]
        rows = {name: one for name, one in rows.items() if one not in unfit} or rows
        folds = None if splits == "errica" and not has_errica_splits(data) else splits
        name = f"{data.name} ({number})" if data.name in found else data.name
        found[name] = cast(Comparison, compare(data, config, models=rows, splits=folds, **more))
    return Ranking(found)


def _label(name: str, model: Any, trial: Trial, task: Task) -> str:
    if model != name:
        return name
    if name == "majority":
        return BASELINES[task.target.constant_name][0]
    if trial.method in ("u2gnn", "untrained") and trial.model is None:
        unsupervised = trial.config.mode == "unsupervised" and trial.method == "u2gnn"
        how = f"{trial.config.preset}, unsupervised" if unsupervised else trial.config.preset
        return f"{LABELS[trial.method]} ({how})"
    return LABELS[name]


def entry_of(
    label: str, kind: Kind, tried: list[dict[str, Any]], records: list[Record], config: Config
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
