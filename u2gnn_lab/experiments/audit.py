"""`audit`: is this score real?"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.arguments import data_and_config
from u2gnn_lab.config import Config
from u2gnn_lab.data.leaks import revealing_features_read
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.baselines import simplest
from u2gnn_lab.evaluation.folds import PARTS, Fold, Splits
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.experiments import checks
from u2gnn_lab.experiments.checks import Check
from u2gnn_lab.experiments.report import Report
from u2gnn_lab.experiments.runner import Progress, reporting, shared_splits
from u2gnn_lab.run import Run
from u2gnn_lab.tasks.metrics import METRICS
from u2gnn_lab.training.fit import new_session, on_device
from u2gnn_lab.training.session import Outcome
from u2gnn_lab.training.setup import Setup, prepare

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

    `subject` is a finished `Run`; or else graphs, with the other arguments as for `compare`.
    An audit trains the model two or three times.
    """
    run = subject if isinstance(subject, Run) else None
    if run is None:
        data, config = data_and_config(subject, config, settings)
        folds = shared_splits(data, config, groups, splits)
    elif config not in (None, Config()) or settings or groups is not None or splits is not None:
        raise LabError("A run brings its own settings and folds. To change them, audit its data.")
    elif run.score is None:
        raise LabError(f"{run.dataset_name} has no classes, so there is no score to audit.")
    else:
        data, config, folds = run.data, run.config.replace(device=run.chosen.device), run.splits
        model, loss = run.code(model, loss)
    setup = prepare(data, config, model, loss)
    if (count := len(setup.task.target.labelled)) < FEWEST_GRAPHS:
        raise LabError(
            f"An audit needs {FEWEST_GRAPHS} {setup.task.level.noun}s to tell a leak from luck; "
            f"{data.name} has {count}."
        )
    config, trainings = setup.config, 3 if setup.supervised and run is None else 2
    with reporting(progress, data.name, trainings * config.epochs, "epoch") as advance:
        score, predictions, epoch_choice = _as_filed(setup, folds, run, advance)
        shuffled, order = _order_checks(setup, folds, score, advance)
    leak = any(check.status == "flagged" for check in order)
    rest = [
        checks.duplicates(setup.task, folds, predictions, score),
        epoch_choice,
        checks.baseline(
            shuffled if leak else score, simplest(setup.task, folds, config)[1], folds, leak
        ),
    ]
    if revealing := revealing_features_read(data, setup.vocabulary):
        rest.insert(0, checks.revealing_features(revealing))
    advice = ""
    if config.has_table and config.negatives == "log-uniform":
        advice = "Use negatives=uniform" + ("." if leak else ": log-uniform ones can leak.")
    return Audit(data.name, score, order + rest, advice)


def _as_filed(
    setup: Setup, splits: Splits, run: Run | None, advance: Callable
) -> tuple[Score, np.ndarray, Check]:
    """The score under audit, its predictions, and what other epochs would have read."""
    curve: list[list[float]] = []
    config, sign = setup.config, METRICS[setup.config.metric].sign

    def probe(session: Any) -> None:
        if (config.epochs - session.epoch) % -(-config.epochs // _MOST_PROBES) == 0:
            embeddings = map(session.probed, range(config.repeats))
            scores = [probe_folds(x, setup.task, splits, config)[0] for x in embeddings]
            curve.append(np.mean(scores, axis=0).tolist())

    if run is None or not setup.supervised:  # an unsupervised run keeps no earlier scores
        outcome = _train(setup, splits, advance, None if setup.supervised else probe)
    if run is not None:
        scores, predictions = run.scores, run.array("outputs", "probabilities")
    else:
        assert outcome.predictions is not None
        scores, predictions = outcome.scores, outcome.predictions
    if setup.supervised:
        names = "u2gnn", "optimistic_mean_epoch", "optimistic_per_fold"
        readings = [scores[name].mean for name in names]
    else:
        merit = sign * np.array(curve)
        readings = [sign * x for x in (merit[-1].mean(), merit.mean(1).max(), merit.max(0).mean())]
    return _first(scores), predictions, checks.epoch_choice(_first(scores), *map(float, readings))


def _order_checks(
    setup: Setup, splits: Splits, score: Score, advance: Callable
) -> tuple[Score, list[Check]]:
    """The score of the shuffled file, and the three checks that use that file."""
    config, level = setup.config, setup.task.level
    data, order = level.shuffled(np.random.default_rng(config.seed))
    shuffled, moved_to = replace(setup, data=data), order.argsort()
    folds = [
        Fold(fold.number, *(np.sort(moved_to[getattr(fold, part)]) for part in PARTS))
        for fold in splits.folds
    ]
    moved = replace(splits, folds=folds)
    outcome = _train(shuffled, moved, advance, final=True)
    embeddings = next(iter(outcome.embeddings.values()))

    blocks_y = (np.arange(len(level)) >= len(level) / 2).astype(np.int64)
    labelled = replace(
        data, y=blocks_y, classes=("first", "second"), target_names=(), class_titles=()
    )
    halves = replace(setup, data=labelled, config=config.replace(metric="accuracy", task="auto"))
    if setup.supervised:  # with our loss, as the user's may be written for other targets
        blocks = _first(_train(replace(halves, loss=None), moved, advance).scores).folds
    else:  # training never saw the classes, so only the probe need be fitted again
        blocks = probe_folds(embeddings, halves.task, moved, halves.config)[0]
    tested = np.unique(np.concatenate([fold.test for fold in folds]))
    return _first(outcome.scores), [
        checks.shuffled_order(score, _first(outcome.scores), splits, level.noun),
        checks.position(embeddings, config.seed, level.noun),
        checks.block_labels(float(np.mean(blocks)), len(tested)),
    ]


def _train(
    setup: Setup,
    splits: Splits,
    advance: Callable,
    watch: Callable[[Any], None] | None = None,
    final: bool = False,
) -> Outcome:
    with on_device(setup, len(splits.folds)) as place:
        session = new_session(setup, splits, *place, final)

        def after_epoch() -> None:
            if watch:
                watch(session)
            advance()

        return session.finish(after_epoch)


def _first(scores: Scores) -> Score:
    return next(iter(scores.values()))


@dataclass(frozen=True, repr=False)
class Audit(Report):
    """What `audit` found."""

    dataset: str
    score: Score
    checks: list[Check]
    advice: str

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
        return f"Is {self.score.text(self.score.mean)} {self.score.metric} on {self.dataset} real?"

    def summary(self) -> str:
        found = {check.name: check for check in self.checks}
        text, sign = self.score.text, METRICS[self.score.metric].sign
        shuffled = (
            f"With the graphs shuffled, the score is {text(found['shuffled_order'].control)}."
        )
        if "shuffled_order" in self.flagged:
            sentences = ["No: the order of the file leaks into it.", shuffled]
        elif self.order_leak:
            leak = "Do not trust it: this method gives away each graph's position in the file"
            sentences = [f"{leak}, which inflates the score of a sorted one.", shuffled]
        else:
            sentences = ["No order leak was found: the score does not come from the file's order."]
        if "revealing_features" in self.flagged:
            sentences.insert(0, "Do not trust it: a feature gives the target away.")
        if "duplicates" in self.flagged:
            share, things = found["duplicates"].measured, found["duplicates"].measured_as.split()[1]
            sentences.append(f"Take care: {share:.0f}% of test {things} have a copy in training.")
        if sign * (simple := found["baseline"]).control >= sign * simple.measured:
            sentences.append(f"Ignoring the edges does as well or better: {text(simple.control)}.")
        return " ".join([*sentences, self.advice]).strip()

    def table(self) -> pd.DataFrame:
        """A row for each check."""
        return pd.DataFrame(map(asdict, self.checks)).set_index("name")

    def figure(self) -> Figure:
        """Each measurement beside its control."""
        from u2gnn_lab.figures.experiments import audit_figure

        return audit_figure(self)

    def readable(self) -> pd.DataFrame:
        return self.table()[["question", "status", "finding"]].rename(columns=str.capitalize)

    def to_json(self) -> dict[str, Any]:
        return {"order_leak": self.order_leak, "summary": self.summary()} | asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Audit:
        """The result that `to_json` described."""
        found = [Check(**check) for check in stored["checks"]]
        return cls._build(stored, score=Score(**stored["score"]), checks=found)

    def __repr__(self) -> str:
        parts = [
            f"{f'[{check.status}]':<10}{check.question}\n"
            + textwrap.indent(textwrap.fill(check.finding, 90), " " * 10)
            for check in self.checks
        ]
        return "\n\n".join([f"{self.title}\n{textwrap.fill(self.summary(), 100)}", *parts])
