"""`audit`: is this score real?"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.baselines import label_histogram
from u2gnn_lab.evaluation.folds import PARTS, Fold, Splits
from u2gnn_lab.evaluation.metrics import Score, Scores
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.experiments import checks
from u2gnn_lab.experiments.checks import Check
from u2gnn_lab.experiments.methods import probed_embeddings
from u2gnn_lab.experiments.report import Report
from u2gnn_lab.experiments.runner import Progress, reporting, shared_splits
from u2gnn_lab.run import Run
from u2gnn_lab.training.fit import prepare, start_session
from u2gnn_lab.training.session import Outcome, Session

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FEWEST_GRAPHS = 30
ORDER_CHECKS = ("shuffled_order", "position", "block_labels")
_MOST_PROBES = 50  # epochs at which an unsupervised model is probed


def audit(
    subject: Any,
    config: Config | None = None,
    *,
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
        data, config = as_dataset(subject), (config or Config()).replace(**settings)
        folds = shared_splits(data, config, groups, splits)
    elif (config and config.to_dict()) or settings or groups is not None or splits is not None:
        raise LabError("A run brings its own settings and folds. To change them, audit its data.")
    elif run.score is None:
        raise LabError(f"{run.dataset_name} has no classes, so there is no score to audit.")
    else:
        data, config, folds = run.data, run.config.replace(device=run.chosen.device), run.splits
    if len(data) < FEWEST_GRAPHS:
        raise LabError(
            f"An audit needs {FEWEST_GRAPHS} graphs to tell a leak from luck; "
            f"{data.name} has {len(data)}."
        )
    config = prepare(data, config)[0]
    supervised = config.mode == "supervised"
    trainings = 3 if supervised and run is None else 2
    with reporting(progress, data.name, trainings * config.epochs, "epoch") as advance:
        score, correct, epoch_choice = _as_filed(data, config, folds, run, advance)
        shuffled, order = _order_checks(data, config, folds, score, advance)
    leak = any(check.status == "flagged" for check in order)
    rest = [
        checks.duplicates(data, folds, correct),
        epoch_choice,
        checks.baseline(
            shuffled if leak else score, label_histogram(data, folds, config), folds, leak
        ),
    ]
    advice = ""
    if config.has_table and config.negatives == "log-uniform":
        advice = "Use negatives=uniform" + ("." if leak else ": log-uniform ones can leak.")
    return Audit(data.name, score, order + rest, advice)


def _as_filed(
    data: GraphDataset, config: Config, splits: Splits, run: Run | None, advance: Callable
) -> tuple[Score, np.ndarray, Check]:
    """The score under audit, which graphs it got right, and what other epochs would have read."""
    curve: list[list[float]] = []

    def probe(session: Session) -> None:
        if (config.epochs - session.epoch) % -(-config.epochs // _MOST_PROBES) == 0:
            curve.append(probe_folds(probed_embeddings(session), data, splits, config)[0])

    supervised = config.mode == "supervised"
    if run is None or not supervised:  # an unsupervised run keeps no scores of earlier epochs
        outcome = _train(data, config, splits, advance, None if supervised else probe)
    if run is not None:
        scores, correct = run.scores, run.predictions()["correct"].to_numpy()
    else:
        assert outcome.probabilities is not None
        scores, correct = outcome.scores, outcome.probabilities.argmax(1) == data.y
    if supervised:
        names = "u2gnn", "optimistic_mean_epoch", "optimistic_per_fold"
        readings = [scores[name].mean for name in names]
    else:
        means = np.mean(curve, axis=1)
        readings = [means[-1], means.max(), np.max(curve, axis=0).mean()]
    return _first(scores), correct, checks.epoch_choice(*map(float, readings))


def _order_checks(
    data: GraphDataset, config: Config, splits: Splits, score: Score, advance: Callable
) -> tuple[Score, list[Check]]:
    """The score of the shuffled file, and the three checks that use that file."""
    order = np.random.default_rng(config.seed).permutation(len(data))
    shuffled, moved_to = data.subset(order), order.argsort()
    folds = [
        Fold(fold.number, *(np.sort(moved_to[getattr(fold, part)]) for part in PARTS))
        for fold in splits.folds
    ]
    moved = replace(splits, folds=folds)
    outcome = _train(shuffled, config, moved, advance, final=True)
    embeddings = next(iter(outcome.embeddings.values()))

    halves = replace(shuffled, y=np.arange(len(data)) * 2 // len(data), classes=("first", "second"))
    plain = config.replace(metric="accuracy")
    if config.mode == "supervised":
        blocks = _first(_train(halves, plain, moved, advance).scores).folds
    else:  # training never saw the classes, so only the probe need be fitted again
        blocks = probe_folds(embeddings, halves, moved, plain)[0]
    return _first(outcome.scores), [
        checks.shuffled_order(score, _first(outcome.scores), splits),
        checks.position(embeddings, config.seed),
        checks.block_labels(float(np.mean(blocks)), sum(len(fold.test) for fold in folds)),
    ]


def _train(
    data: GraphDataset,
    config: Config,
    splits: Splits,
    advance: Callable,
    watch: Callable[[Session], None] | None = None,
    final: bool = False,
) -> Outcome:
    session = start_session(data, *prepare(data, config), splits, final)
    while session.epoch < config.epochs:
        session.advance()
        if watch:
            watch(session)
        advance()
    return session.outcome()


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
        return f"Is {self.score.mean:.1f}% {self.score.metric} on {self.dataset} real?"

    def summary(self) -> str:
        found = {check.name: check for check in self.checks}
        shuffled = f"With the graphs shuffled, the score is {found['shuffled_order'].control:.1f}%."
        if "shuffled_order" in self.flagged:
            sentences = ["No: the order of the file leaks into it.", shuffled]
        elif self.order_leak:
            leak = "Do not trust it: this method gives away each graph's position in the file"
            sentences = [f"{leak}, which inflates the score of a sorted one.", shuffled]
        else:
            sentences = ["No order leak was found: the score does not come from the file's order."]
        if "duplicates" in self.flagged:
            share = found["duplicates"].measured
            sentences.append(f"Take care: {share:.0f}% of test graphs have a copy in training.")
        if (counting := found["baseline"]).control >= counting.measured:
            sentences.append(f"Simple counting does as well or better: {counting.control:.1f}%.")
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
