"""Scores with the protocol that produced them, the choice of epoch, and paired differences."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from u2gnn_lab._util.display import html_paragraphs, html_table, latex_table, text_table
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import METRICS, mean_of_defined

Kind = Literal["model", "baseline", "blend", "optimistic"]

FEWEST_FOLDS = 3  # that give an interval
_TIED = 1 / 15  # the range of differences, as a share of their mean, up to which they are tied


@dataclass(frozen=True, repr=False)
class Score:
    """One score of a run: a value for each test fold, averaged over any `repeats`.

    A fold on which the metric is undefined, as when it lacks a class, holds NaN and is left out.
    """

    label: str
    folds: list[float]
    metric: str
    protocol: str
    kind: Kind = "model"
    repeats: list[list[float]] = field(default_factory=list)  # each seed's folds, if several
    also: dict[str, list[float]] = field(default_factory=dict)  # the folds by other metrics
    measure: str = ""  # the metric with the target's unit, such as "rmse in log10 nM"

    def __post_init__(self) -> None:
        object.__setattr__(self, "folds", [float(value) for value in self.folds])
        object.__setattr__(self, "measure", self.measure or self.metric)

    @classmethod
    def of(cls, label: str, values: Any, metric: str, protocol: str, kind: Kind = "model") -> Score:
        # Make a score from (repeats, folds) values.
        repeats = np.asarray(values).tolist() if len(values) > 1 else []
        return cls(label, np.mean(values, axis=0), metric, protocol, kind, repeats)

    @property
    def mean(self) -> float:
        """The mean over folds."""
        return mean_of_defined(self.folds)

    @property
    def std(self) -> float:
        """The standard deviation over folds."""
        return float(np.sqrt(mean_of_defined((np.array(self.folds) - self.mean) ** 2)))

    @property
    def seed_std(self) -> float | None:
        """The standard deviation of the mean over seeds. None with one seed."""
        return float(np.std(list(map(mean_of_defined, self.repeats)))) if self.repeats else None

    @property
    def unit(self) -> str:
        """A percent sign, or nothing where the metric has the target's own unit, or none."""
        return METRICS[self.metric].unit

    def number(self, value: float, signed: bool = False) -> str:
        # Round a value of this metric, or a difference of two, as the score is rounded.
        return METRICS[self.metric].text(value, signed)

    def text(self, value: float) -> str:
        return self.number(value) + self.unit

    def gap(self, value: float, other: float) -> str:
        # Subtract `other`. Percentages are first rounded, so that it adds up as it is shown.
        rounded = round(value, 1) - round(other, 1) if self.unit else value - other
        return self.number(rounded, signed=True)

    @property
    def merit(self) -> float:
        # The mean, signed so that more is better.
        return METRICS[self.metric].sign * self.mean

    @property
    def brief(self) -> str:
        # "86.7 ± 3.2%". One fold has no spread to show.
        spread = f" ± {self._spread(self.std)}" if np.isfinite(self.folds).sum() > 1 else ""
        return f"{self.number(self.mean)}{spread}{self.unit}"

    def _spread(self, value: float) -> str:
        """Round to as many decimals as the mean has."""
        decimals = self.number(self.mean).partition(".")[2]
        return self.number(value) if "e" in decimals else f"{value:,.{len(decimals)}f}"

    @property
    def over_seeds(self) -> str:
        # "± 0.8 over 3 seeds", or nothing.
        if self.seed_std is None:
            return ""
        return f"± {self._spread(self.seed_std)} over {len(self.repeats)} seeds"

    @property
    def cell(self) -> str:
        # For a paper's table, with one spread: over the folds, or on one split over the seeds.
        over_seeds = self.over_seeds.partition(" over")[0] if len(self.folds) == 1 else ""
        return f"{self.brief.rstrip('%')} {over_seeds}".strip()

    @property
    def spread_caption(self) -> str:
        # Say what the spread of `cell` is.
        seeds = len(self.repeats)
        if len(self.folds) == 1:
            return f"Mean ± standard deviation over {seeds} seeds." if seeds else ""
        each = f", each the mean of {seeds} seeds" if seeds else ""
        return f"Mean ± standard deviation over {len(self.folds)} folds{each}."

    @property
    def others(self) -> str:
        # ", mrr 41.0%, hits@20 80.3%", or nothing.
        return "".join(f", {name} {self.text(mean_of_defined(x))}" for name, x in self.also.items())

    def __repr__(self) -> str:
        seeds = f", {self.over_seeds}" if self.repeats else ""
        return f"{self.label}: {self.brief} {self.measure}{seeds}{self.others} ({self.protocol})"


def score_folds(
    predictions: list[np.ndarray], task: Task, splits: Splits, config: Config
) -> list[float]:
    """Score each fold's predictions for its test items. A fold that cannot be scored gets NaN."""
    return task.target.measure_folds(predictions, [fold.test for fold in splits.folds], config)


def also_reported(
    predictions: list[np.ndarray], task: Task, splits: Splits, config: Config
) -> dict[str, list[float]]:
    """Score the folds by each other metric that this kind of target has, where it is defined."""
    scores = {
        name: score_folds(predictions, task, splits, config.replace(metric=name))
        for name in task.target.also_reported
        if name != config.metric
    }
    return {name: folds for name, folds in scores.items() if not np.isnan(folds).all()}


class Scores(dict[str, Score]):
    """Every score of a run, by name. The first is the one to report."""

    show_optimistic = True  # whether printing shows the scores that were chosen on test data
    warnings: tuple[str, ...] = ()  # they say that the run's score is too high

    def to_frame(self) -> pd.DataFrame:
        columns = ["label", "mean", "std", "metric", "kind", "protocol"]
        if any(score.repeats for score in self.values()):
            columns.insert(3, "seed_std")
        if any(score.measure != score.metric for score in self.values()):
            columns.insert(-2, "measure")
        rows = [[getattr(score, column) for column in columns] for score in self.values()]
        also = [{name: mean_of_defined(x) for name, x in s.also.items()} for s in self.values()]
        return pd.DataFrame(rows, list(self), columns).join(pd.DataFrame(also, list(self)))

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the fair scores as LaTeX, with any warning of a leak. Write it to any `path`."""
        fair = [score for score in self.values() if score.kind != "optimistic"]
        if not fair:
            raise LabError("There are no scores: the graphs have no classes.")
        first = fair[0]
        heading = f"{first.measure} (%)" if first.unit else first.measure
        rows = [(score.label, score.cell) for score in fair]
        protocol = first.protocol[:1].upper() + first.protocol[1:].removesuffix(".") + "."
        caption = " ".join(filter(None, [protocol, first.spread_caption, *self.warnings]))
        return latex_table(pd.DataFrame(rows, columns=["Model", heading]), caption, path)

    def __repr__(self) -> str:
        if not self:
            return "No scores: the graphs have no classes."
        warnings = (textwrap.fill(text, 100) for text in self.warnings)
        return "\n\n".join([text_table(*self._table()), *warnings])

    def _repr_html_(self) -> str:
        if not self:
            return repr(self)
        header, rows = self._table()
        rows = [[cell.replace(" ± ", "\u00a0±\u00a0") for cell in row] for row in rows]
        return html_table(header, rows) + html_paragraphs(self.warnings)

    def _table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header, which describes the folds once, and the rows."""
        first = next(iter(self.values()))
        folds = first.protocol.partition("; ")[0]
        rows = [
            [
                s.label,
                ", ".join(filter(None, [s.brief, s.over_seeds])),
                *(s.text(mean_of_defined(s.also[m])) if m in s.also else "" for m in first.also),
                s.protocol.removeprefix(folds).removeprefix("; "),
            ]
            for s in self.values()
            if self.show_optimistic or s.kind != "optimistic"
        ]
        return ["", first.measure, *first.also, folds], rows


def rank(score: float, loss: float, config: Config) -> tuple[float, ...]:
    """Rank a validation result, lowest first. Where the metric is undefined, the loss decides."""
    if config.selection == "loss" or np.isnan(score):
        return (loss,)
    return -METRICS[config.metric].sign * score, loss


def optimistic_readings(test: np.ndarray, metric: str, folds: str, items: str) -> Scores:
    """Choose epochs on (epochs, repeats, folds) test scores. `folds` and `items` are words."""
    merit = METRICS[metric].sign * test
    return Scores(
        optimistic_mean_epoch=Score.of(
            "Optimistic: best mean test epoch",
            test[np.nansum(merit, 2).argmax(0), np.arange(test.shape[1])],
            metric,
            f"{folds}; one epoch chosen on the test folds, as the authors did",
            "optimistic",
        ),
        optimistic_per_fold=Score.of(
            "Optimistic: best test epoch per fold",
            METRICS[metric].sign * merit.max(0),
            metric,
            f"{folds}; each fold's epoch chosen on its test {items}",
            "optimistic",
        ),
    )


@dataclass(frozen=True)
class Difference:
    """A mean difference in the metric's unit. Without an interval, `low` and `high` are NaN."""

    mean: float
    low: float
    high: float

    def verdict(self, metric: str) -> str:
        """Call the first clearly "better" or "worse", or else "unclear".

        With too few folds for an interval, there is "no verdict".
        """
        if np.isnan(self.low) and self.mean != 0:
            return "no verdict"
        if not (self.low > 0 or self.high < 0):
            return "unclear"
        return "better" if METRICS[metric].sign * self.mean > 0 else "worse"


def overlap(splits: Splits) -> float:
    """Return the number of test graphs per training graph."""
    return float(np.mean([len(fold.test) / len(fold.known) for fold in splits.folds]))


def paired_difference(
    first: Sequence[float], second: Sequence[float], overlap: float, level: float = 0.95
) -> Difference:
    """Subtract the second from the first, with the corrected interval of Nadeau and Bengio (2003).

    Folds share most of their training graphs, so their scores are not independent. The usual
    variance of a mean, s²/k, is too small, and becomes s²(1/k + test/train).

    Folds with a NaN are left out. Fewer than three give no interval, and nor do equal scores.
    """
    gaps = np.subtract(first, second)
    gaps = gaps[~np.isnan(gaps)]
    k, mean = len(gaps), mean_of_defined(gaps)
    if np.allclose(gaps, 0, atol=1e-12 * np.nanmax(np.abs([0, *first]))) and k:
        return Difference(0.0, np.nan, np.nan)
    if k < FEWEST_FOLDS:
        return Difference(mean, np.nan, np.nan)
    variance = gaps.var(ddof=1)
    if np.ptp(gaps) <= _TIED * abs(mean):
        # Scores move in steps of one item, so they tie by chance. Allow for a fold with no gap.
        variance = np.append(gaps, 0).var(ddof=1)
    margin = float(stats.t.ppf((1 + level) / 2, k - 1) * np.sqrt(variance * (1 / k + overlap)))
    return Difference(mean, mean - margin, mean + margin)
