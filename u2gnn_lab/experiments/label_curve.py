"""`label_curve`: what pretraining is worth, as the labels get fewer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.baselines import names_in_runs
from u2gnn_lab.evaluation.folds import fewer_labels
from u2gnn_lab.evaluation.scores import overlap
from u2gnn_lab.experiments.compare import candidates, entry_of
from u2gnn_lab.experiments.comparison import Comparison
from u2gnn_lab.experiments.report import Report, describe_call, measured_in
from u2gnn_lab.experiments.roster import LABELS, Row
from u2gnn_lab.experiments.runner import Progress, run_trials, shared_splits, with_one_scale
from u2gnn_lab.experiments.trials import Trial
from u2gnn_lab.runs import pretrained
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.plan import data_and_config, prepare

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_DRAWS = 3  # of the labels, where there is one split


def label_curve(
    data: Any,
    config: Config | Any = None,
    *,
    init: Any,
    shares: Sequence[float] = (0.05, 0.2, 1.0),
    groups: ArrayLike | None = None,
    splits: Any = None,
    workers: int | None = None,
    cache: str | Path | None = None,
    progress: Progress = True,
    **settings: Any,
) -> LabelCurve:
    """Score a network from scratch, `init`'s encoder frozen and fine-tuned, and a baseline.

    All four get the same labels: each of `shares` of every fold's. The three networks have the
    same shape. One split is tried with three draws of its labels. The rest is as for `compare`.
    """
    data, config = data_and_config(data, config, settings)
    taken = [name for name in ("label_share", "freeze") if getattr(config, name) is not None]
    if taken:
        raise LabError(f"label_curve sets {taken[0]} itself. Leave it unset.")
    if not isinstance(shares, Sequence | np.ndarray) or not len(shares):
        raise LabError(f"shares must be a list, such as [0.05, 0.2, 1]; got {shares!r}.")
    shares = sorted({Config(label_share=share).label_share for share in shares})
    init = pretrained.open_init(init)
    config, model = config.replace(mode="supervised"), init.plan.builder
    whole, task = shared_splits(data, config, groups, splits), Task.of(data)
    folds = whole.folds
    if len(folds) == 1:
        folds = [replace(folds[0], number=number) for number in range(_DRAWS)]
    shaped = pretrained.inherited(with_one_scale(config, data), init)
    baseline = "forest" if task.level.pooled else names_in_runs(task, "supervised")[-1]
    weights = pretrained.start_from(init, prepare(data, shaped, model).with_folds(whole)).init

    comparisons, counts = [], []
    for share in shares:
        scratch, frozen = (
            shaped.replace(label_share=share, freeze=freeze).resolve(data, model=model)
            for freeze in (False, True)
        )
        some = replace(whole, folds=[fewer_labels(fold, task.target, scratch) for fold in folds])
        trials = {
            "scratch": Trial("u2gnn", scratch, model=model),
            "frozen": Trial("u2gnn", frozen, model=model, init=weights),
            "fine-tuned": Trial("u2gnn", scratch, model=model, init=weights),
            baseline: candidates(Row(baseline), config, 1, data)[0].trial,
        }
        records = run_trials(
            data, some, [*trials.values()], workers=workers, cache=cache, progress=progress
        )
        entries = {
            name: entry_of(LABELS.get(name, name.capitalize()), "model", [{}], [record], scratch)
            for name, record in zip(trials, records, strict=True)
        }
        how = whole.description + f", {_DRAWS} draws of the labels" * (len(whole.folds) == 1)
        shared = 0.0 if len(whole.folds) == 1 else overlap(whole)
        measure = task.target.measured_as(scratch.metric)
        comparisons.append(
            Comparison(
                data.name, None, scratch.metric, how, shared, entries, "scratch", measure=measure
            )
        )
        counts.append(round(np.mean([len(fold.train) for fold in some.folds])))
    call = describe_call(data, config, whole, {"shares": shares}, {"init": init})
    return LabelCurve(shares, counts, comparisons, provenance=call)


@dataclass(frozen=True, repr=False)
class LabelCurve(Report):
    """What `label_curve` measured: a `Comparison` for each share of the labels."""

    shares: list[float]
    labels: list[int]  # that a fold trains on, at each share
    comparisons: list[Comparison]

    _tool, _plain_arguments = "label_curve", ("shares",)

    @property
    def title(self) -> str:
        first = self.comparisons[0]
        return f"{first.dataset}: {measured_in(first.metric, first.measure)}, {first.splits}"

    def table(self) -> pd.DataFrame:
        """Tabulate each share and model. `difference`, `low` and `high` are against scratch."""
        rows = zip(self.comparisons, self.labels, strict=True)
        tables = [result.table().assign(labels=count) for result, count in rows]
        return pd.concat(tables, keys=self.shares, names=["share"]).drop(columns="tried")

    def readable(self) -> pd.DataFrame:
        rows = zip(self.comparisons, self.labels, strict=True)
        table = pd.concat(result.readable().assign(Labels=f"{count:,}") for result, count in rows)
        return table[["Labels", "Model", "Score", "Difference (95%)", "Verdict"]]

    def figure(self) -> Figure:
        """Plot the scores against the number of labels, beside their differences from scratch."""
        from u2gnn_lab.figures.experiments import label_curve_figure

        return label_curve_figure(self)

    def summary(self) -> str:
        rows = zip(self.comparisons, self.labels, strict=True)
        return " ".join(f"With {count:,} labels. {result.summary()}" for result, count in rows)

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        return {"comparisons": [Comparison.from_json(result) for result in stored["comparisons"]]}
