"""`train`: make the plan, write it to a new run folder, and carry it out."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import Notice, warn
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.evaluation.notices import about_folds, before_training
from u2gnn_lab.model.loading import load_model
from u2gnn_lab.runs import pretrained
from u2gnn_lab.runs.execute import Callback, choose_trainer, execute
from u2gnn_lab.runs.folder import LONGEST_NAME
from u2gnn_lab.runs.run import Run
from u2gnn_lab.training.plan import Plan, data_and_config, prepare, require_memory, with_splits


def train(
    data: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
    init: Any = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    path: str | Path | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train and score U2GNN, or a model of your own, saving everything in a new run folder.

    Args:
        data: A `GraphDataset`, a catalogue name, a path, or graphs in memory.
        config: A `Config`, a dict or a JSON file of settings; or else the graphs' labels. Any
            field, such as `folds=5`, may also be given by keyword, and then wins.
        model: A subclass of `U2GNN`; any torch module's class, built as `Net(features, outputs)`
            and called with a `Batch`; "FILE.py:NAME"; or a bundled one, such as "gin".
        loss: A function or a module of (outputs, batch) that returns a scalar, or a subclass of
            `parts.Objective`. Without targets, the outputs are the nodes' encodings.
        init: A finished run, or its folder, whose encoder this one starts from.
        groups: Graphs with the same value stay in one fold.
        splits: Fixed folds. One is (train, test) or (train, validation, test) positions, or a dict
            with those keys. Give a list of them, one dict, a JSON file, another run's `splits`,
            "scaffold" for OGB's split of molecules, or "errica" for a benchmark's published ones.
        name: What to call the run. By default it is named after the settings that you changed.
        path: The folder to save it in. By default it is a new one in the runs folder.
        progress: Whether to show a progress bar.
        callback: Called after each epoch with each new row of `run.history()`, as a dict.

    Example:
        >>> run = lab.train("MUTAG", epochs=2, folds=3)
        >>> print(run.scores)
    """
    data, config = data_and_config(data, config, settings)
    plan = make_plan(
        data, config, model=model, loss=loss, init=init, groups=groups, splits=splits, name=name
    )
    run = Run.create(plan, path)
    for notice in plan.notices:
        warn(notice)
    execute(run, progress=progress, callback=callback)
    return run


def make_plan(
    data: GraphDataset,
    config: Config,
    *,
    model: Any = None,
    loss: Any = None,
    init: Any = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    notices: Sequence[Notice] = (),
) -> Plan:
    """Decide everything that comes before training. Every refusal happens here."""
    data, splits = with_splits(data, config, splits)
    asked = config
    if init is not None:
        init = pretrained.open_init(init, model)
        model = model or init.plan.builder
        config = pretrained.inherited(config, init)

    plan = prepare(data, config, load_model(model), loss)
    if splits is None and plan.data.y is not None and plan.data.own_splits is None:
        require_memory(plan, plan.config.folds)  # at once, since making the folds takes seconds
    plan = plan.with_folds(make_splits(plan.data, plan.config, groups, splits, plan.chosen))
    fold_count = len(plan.splits.folds)
    recorded_folds = min(max(fold_count, 2), 100)
    own_splits = splits is None and plan.data.own_splits is not None
    if fold_count and not own_splits and recorded_folds != plan.config.folds:
        plan = replace(plan, config=plan.config.replace(folds=recorded_folds))
    require_memory(plan, fold_count)
    if plan.builder:
        plan.new_model()  # a user's network is refused now, if it cannot be built or called
    if plan.config.trainer == "fast":
        choose_trainer(plan)

    labels = [plan.name] if plan.builder else []
    if init is not None:
        plan = pretrained.start_from(init, plan)
        assert plan.origin
        labels.append(f"from {plan.origin.name.partition(',')[0]}")
    plan.require_freezable()

    notices = [*notices, *before_training(plan.data, plan.config, plan.vocabulary, fold_count)]
    notices += [*plan.splits.notices, *about_folds(plan.task, plan.splits)]
    if any(notice.code == "unscored-folds" for notice in notices):
        notices = [notice for notice in notices if notice.code != "rare-class"]
    changed = changes(asked.replace(preset=config.preset), plan.data, plan.builder)
    idle = [setting for setting in changed if setting in plan.unused]
    if idle:
        text = f"On this run, these settings have no effect: {', '.join(idle)}."
        notices.append(Notice("idle-settings", text))
    effective = {setting: value for setting, value in changed.items() if setting not in idle}
    run_name = name or _name(plan.data.name, plan.config, plan.variants, labels, effective)
    return replace(plan, notices=tuple(notices), run_name=run_name)


def create_run(
    data: GraphDataset,
    config: Config,
    *,
    path: str | Path | None = None,
    **arguments: Any,
) -> Path:
    """Write a run's folder for another process to train. `arguments` are those of `make_plan`."""
    return Run.create(make_plan(data, config, **arguments), path).path


def changes(chosen: Config, data: GraphDataset | None = None, model: Any = None) -> dict[str, Any]:
    """Return the chosen settings that differ from what the preset would give."""
    values = chosen.chosen.to_dict()
    kept = {name: values.pop(name) for name in ("mode", "preset") if name in values}
    if not values:
        return {}
    usual = Config(**kept, task=chosen.task).resolve(data, model=model).to_dict()
    if chosen.objective is not None:  # another objective has usual settings of its own
        with_objective = Config(**kept, task=chosen.task, objective=chosen.objective)
        usual_objective = usual["objective"]
        usual = with_objective.resolve(data, model=model).to_dict()
        usual["objective"] = usual_objective
    usual["task"] = "auto"
    return {name: value for name, value in values.items() if value != usual[name]}


def default_name(
    name: str,
    chosen: Config,
    more: Iterable[str] = (),
    data: GraphDataset | None = None,
    model: Any = None,
) -> str:
    """Name some work after its dataset and its settings. `more` is what else sets it apart."""
    values, variants = chosen.resolved(data, model, None)
    changed = {
        setting: value
        for setting, value in changes(chosen, data, model).items()
        if OPTIONS[setting].only in ("", values["mode"])
    }
    return _name(name, Config(**values), variants, more, changed)


def _name(
    dataset: str,
    config: Config,
    variants: Sequence[str],
    labels: Iterable[str],
    changed: dict[str, Any],
) -> str:
    """Write a name such as "Cora, full (few labels), supervised, epochs=3"."""
    preset = config.preset + (f" ({', '.join(variants)})" if variants else "")
    settings = [f"{name}={value}" for name, value in changed.items()]
    parts = [dataset[:60], preset, config.mode, *labels, *settings]
    return textwrap.shorten(", ".join(parts), LONGEST_NAME, placeholder=" …")
