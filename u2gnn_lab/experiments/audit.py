"""`audit`: is this score real?"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.baselines import baseline, names_in_runs
from u2gnn_lab.evaluation.folds import PARTS, Fold, Splits
from u2gnn_lab.evaluation.notices import revealing_features_read, revealing_notice
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.experiments.audit_checks import (
    Check,
    against_baseline,
    block_labels,
    duplicates,
    edges_left_in,
    epoch_choice,
    make_check,
    position,
    shuffled_order,
)
from u2gnn_lab.experiments.report import Report, describe_call, with_direction
from u2gnn_lab.experiments.runner import Progress, reporting, shared_splits
from u2gnn_lab.experiments.trials import with_nan
from u2gnn_lab.runs.execute import session_for
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks.targets import METRICS, mean_of_defined
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan, data_and_config, prepare, with_splits
from u2gnn_lab.training.session import Outcome, outcome

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FEWEST_GRAPHS = 30
ORDER_CHECKS = ("shuffled_order", "position", "block_labels")
_MOST_PROBES = 50  # epochs at which an unsupervised model is probed


def audit(
    subject: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    progress: Progress = True,
    **settings: Any,
) -> Audit:
    """Look for the ways in which a score can be higher than the model deserves.

    An audit trains the model two or three times.

    Args:
        subject: A finished `Run`, which brings its own settings and folds; or data, as for `train`.
        config, groups, splits: As for `train`. Any setting may also be given by keyword.
        model, loss: As for `train`. For a run of your own code, give that code again.
        progress: Whether to show a progress bar, or a function to call with the share done.

    Example:
        >>> report = lab.audit("MUTAG", epochs=2, folds=3)
        >>> print(report.flagged)
    """
    run = subject if isinstance(subject, Run) else None
    if run is None:
        data, config = data_and_config(subject, config, settings)
        data, splits = with_splits(data, config, splits)
        folds = shared_splits(data, config, groups, splits)
    elif config not in (None, Config()) or settings or groups is not None or splits is not None:
        raise LabError("A run brings its own settings and folds. To change them, audit its data.")
    elif run.score is None:
        raise LabError(f"{run.dataset_name} has no classes, so there is no score to audit.")
    else:
        data, config, folds = run.data, run.config.replace(device=run.chosen.device), run.splits
        run = Run(run.path, *run.code(model, loss))
        model, loss = run.builder, run.loss
    plan = replace(prepare(data, config, model, loss), init=run.plan.init if run else None)
    level, count = plan.task.level, len(plan.task.target.labelled)
    if count < FEWEST_GRAPHS:
        raise LabError(
            f"An audit needs {FEWEST_GRAPHS} {level.noun}s to tell a leak from luck; {data.name} "
            f"has {count}."
        )

    trains_as_filed = run is None or not plan.supervised
    trains_on_blocks = plan.supervised and level.mapped is level
    epochs = (1 + trains_as_filed + trains_on_blocks) * plan.config.epochs
    with reporting(progress, data.name, epochs, "epoch") as advance:
        score, predictions, epoch_check, models = _as_filed(plan, folds, run, advance)
        shuffled, checks = _order_checks(plan, folds, score, advance)
    leak = any(check.status == "flagged" for check in checks)

    revealing = revealing_features_read(data, plan.vocabulary)
    if revealing:
        measured, finding = (100.0, "decided by a feature"), revealing_notice(revealing)
        checks.append(make_check("revealing_features", "flagged", finding, measured, (0.0, "none")))
    notices = [notice for notice in (run.notices if run else ()) if notice.code == "chosen-on-test"]
    for notice in notices:
        measured, control = (score.mean, "as audited"), (score.mean, "")
        checks.append(
            make_check("settings_choice", "flagged", notice, measured, control, score.metric)
        )
    simple = baseline(names_in_runs(plan.task, "supervised")[0], plan.task, folds, plan.config)
    if level.mapped is level:
        checks.append(duplicates(plan.task, folds, predictions, score))
    else:
        checks.append(edges_left_in(plan, folds, models, score, simple))
    compared = replace(shuffled if leak else score, label=plan.name)
    checks += [epoch_check, against_baseline(compared, simple, folds, leak)]

    advice = ""
    if plan.config.has_table and plan.config.negatives == "log-uniform":
        advice = "Use negatives=uniform" + ("." if leak else ": log-uniform ones can leak.")
    arguments = {"needs_run": bool(notices or plan.init)}
    call = describe_call(data, config, folds, arguments, {"model": plan.builder, "loss": loss})
    return Audit(data.name, score, checks, advice, notices=notices, provenance=call)


def _as_filed(
    plan: Plan, splits: Splits, run: Run | None, advance: Callable
) -> tuple[Score, np.ndarray, Check, list[TrainedNetwork]]:
    """Return the score under audit, its predictions, the check of its epoch, and its models."""
    curve: list[list[float]] = []
    config, sign = plan.config, METRICS[plan.config.metric].sign

    def probe(session: Any) -> None:
        if (config.epochs - session.epoch) % -(-config.epochs // _MOST_PROBES) == 0:
            embeddings = map(session.probed, range(config.repeats))
            scores = [probe_folds(x, plan.task, splits, config)[0] for x in embeddings]
            curve.append(np.mean(scores, axis=0).tolist())

    if run is None or not plan.supervised:  # an unsupervised run keeps no earlier scores
        trained = _train(plan, splits, advance, None if plan.supervised else probe)
    if run is not None:
        scores, predictions = run.scores, run.array("outputs", "probabilities")
    else:
        scores, predictions = trained.scores, splits.in_rows(plan.task.level, trained.test)
    if plan.supervised:
        names = "u2gnn", "optimistic_mean_epoch", "optimistic_per_fold"
        readings = [scores[name].mean for name in names]
    else:
        merit = sign * np.array(curve)
        merit = merit[:, ~np.isnan(merit).any(0)]  # without the folds that cannot be scored
        readings = [sign * x for x in (merit[-1].mean(), merit.mean(1).max(), merit.max(0).mean())]
    models = run.ensemble().members if run else list(trained.models.values())
    epochs = epoch_choice(_first(scores), *map(float, readings))
    return _first(scores), predictions, epochs, models


def _order_checks(
    plan: Plan, splits: Splits, score: Score, advance: Callable
) -> tuple[Score, list[Check]]:
    """Score the shuffled file, and make the three checks that use it."""
    config, level = plan.config, plan.task.level
    data, order = level.shuffled(np.random.default_rng(config.seed))
    shuffled, moved_to = replace(plan, data=data), order.argsort()
    folds = [
        Fold(fold.number, *(np.sort(moved_to[getattr(fold, part)]) for part in PARTS))
        for fold in splits.folds
    ]
    moved = replace(splits, folds=folds)
    trained = _train(shuffled, moved, advance)
    embeddings = next(iter(trained.embeddings.values()))

    survives = shuffled_order(score, _first(trained.scores), splits, level.mapped.noun)
    if level.mapped is not level:  # the items have no embeddings, and no place in a file
        return _first(trained.scores), [survives]
    blocks_y = (np.arange(len(level)) >= len(level) / 2).astype(np.int64)
    labelled = replace(
        data, y=blocks_y, classes=("first", "second"), target_names=(), class_titles=()
    )
    halves = replace(plan, data=labelled, config=config.replace(metric="accuracy", task="auto"))
    if plan.supervised:  # with our loss, as the user's may be written for other targets
        blocks = _first(_train(replace(halves, loss=None), moved, advance).scores).folds
    else:  # training never saw the classes, so only the probe need be fitted again
        blocks = probe_folds(embeddings, halves.task, moved, halves.config)[0]
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    return _first(trained.scores), [
        survives,
        position(embeddings, config.seed, level.noun),
        block_labels(mean_of_defined(blocks), len(tested)),
    ]


def _train(plan: Plan, splits: Splits, advance: Callable, watch: Callable | None = None) -> Outcome:
    with session_for(plan.with_folds(splits)) as session:

        def after_epoch() -> None:
            if watch:
                watch(session)
            advance()

        session.finish(after_epoch)
        return outcome(session)


def _first(scores: Scores) -> Score:
    return next(iter(scores.values()))


@dataclass(frozen=True, repr=False)
class Audit(Report):
    """What `audit` found."""

    dataset: str
    score: Score
    checks: list[Check]
    advice: str

    _tool = "audit"

    @property
    def flagged(self) -> list[str]:
        """The names of the checks that found a problem."""
        return [check.name for check in self.checks if check.status == "flagged"]

    @property
    def order_leak(self) -> bool:
        """Whether the method gives away where a graph stands in the file."""
        return any(name in ORDER_CHECKS for name in self.flagged)

    @property
    def title(self) -> str:
        measure = with_direction(self.score.metric, self.score.measure)
        return f"Is {self.score.text(self.score.mean)} {measure} on {self.dataset} real?"

    def summary(self) -> str:
        checks = {check.name: check for check in self.checks}
        text, sign = self.score.text, METRICS[self.score.metric].sign
        shuffled = (
            f"With the graphs shuffled, the score is {text(checks['shuffled_order'].control)}."
        )
        if "shuffled_order" in self.flagged:
            sentences = ["No: the order of the file leaks into it.", shuffled]
        elif self.order_leak:
            leak = "Do not trust it: this method gives away each graph's position in the file"
            sentences = [f"{leak}, which inflates the score of a sorted one.", shuffled]
        elif any(check.status == "inconclusive" for check in self.checks):
            sentences = ["Inconclusive: an order leak was neither found nor ruled out.", shuffled]
        else:
            sentences = ["No order leak was found: the score does not come from the file's order."]
        if "settings_choice" in self.flagged:
            sentences.insert(0, "It is optimistic: its settings were chosen on these same folds.")
        if "revealing_features" in self.flagged:
            sentences.insert(0, "Do not trust it: a feature gives the target away.")
        if "duplicates" in self.flagged:
            share, things = (
                checks["duplicates"].measured,
                checks["duplicates"].measured_as.split()[1],
            )
            sentences.append(f"Take care: {share:.0f}% of test {things} have a copy in training.")
        simple = checks["baseline"]
        if sign * simple.control >= sign * simple.measured:
            rival = "the shuffled score" if self.order_leak else "the model"
            sentences.append(
                f"The simplest baseline, at {text(simple.control)}, is at least as good as {rival}."
            )
        return " ".join([*sentences, self.advice]).strip()

    def table(self) -> pd.DataFrame:
        """Tabulate the checks."""
        return pd.DataFrame(map(asdict, self.checks)).set_index("name")

    def figure(self) -> Figure:
        """Plot each measurement beside its control."""
        from u2gnn_lab.figures.experiments import audit_figure

        return audit_figure(self)

    def readable(self) -> pd.DataFrame:
        return self.table()[["question", "status", "finding"]].rename(columns=str.capitalize)

    def rerun(self, data: Any = None, **arguments: Any) -> Self:
        """Audit again. `data` is the run that was audited, or as for a comparison."""
        if isinstance(data, Run):
            return audit(data, **arguments)  # type: ignore[return-value]
        if self.provenance and self.provenance["arguments"]["needs_run"]:
            raise LabError("This audit depends on how its run was started. Give it: rerun(run).")
        return super().rerun(data, **arguments)

    def to_json(self) -> dict[str, Any]:
        return {"order_leak": self.order_leak} | super().to_json()

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        scores = {part: with_nan(stored["score"].get(part, [])) for part in ("folds", "repeats")}
        checks = [Check(**check) for check in stored["checks"]]
        return {"score": Score(**stored["score"] | scores), "checks": checks}

    def __repr__(self) -> str:
        parts = [
            f"[{check.status}] {check.question}\n"
            + textwrap.indent(textwrap.fill(check.finding, 96), " " * 4)
            for check in self.checks
        ]
        return "\n\n".join([f"{self.title}\n{textwrap.fill(self.summary(), 100)}", *parts])
