"""Scores with the protocol that produced them, the choice of epoch, and paired differences."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from u2gnn_lab._util.display import html_table, latex_table, text_table
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.tasks.metrics import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.config import Config
    from u2gnn_lab.evaluation.folds import Splits
    from u2gnn_lab.tasks import Task

Kind = Literal["model", "baseline", "blend", "optimistic"]


@dataclass(frozen=True, repr=False)
class Score:
    """One reading of a run: a value for each test fold, averaged over any `repeats`."""

    label: str
    folds: list[float]
    metric: str
    protocol: str
    kind: Kind = "model"
    repeats: list[list[float]] = field(default_factory=list)  # each seed's folds, if several
    also: dict[str, list[float]] = field(default_factory=dict)  # the folds by other metrics

    def __post_init__(self) -> None:
        object.__setattr__(self, "folds", [float(value) for value in self.folds])

    @classmethod
    def of(cls, label: str, values: Any, metric: str, protocol: str, kind: Kind = "model") -> Score:
        # From (repeats, folds) values.
        repeats = np.asarray(values).tolist() if len(values) > 1 else []
        return cls(label, np.mean(values, axis=0), metric, protocol, kind, repeats)

    @property
    def mean(self) -> float:
        """The mean over folds."""
        return float(np.mean(self.folds))

    @property
    def std(self) -> float:
        """The standard deviation over folds."""
        return float(np.std(self.folds))

    @property
    def seed_std(self) -> float | None:
        """The standard deviation of the mean over seeds. None with one seed."""
        return float(np.std(np.mean(self.repeats, axis=1))) if self.repeats else None

    @property
    def unit(self) -> str:
        """A percent sign, or nothing where the metric has the target's own unit, or none."""
        return METRICS[self.metric].unit

    def number(self, value: float, signed: bool = False) -> str:
        # A value of this metric, or a difference of two, rounded as the score is.
        return METRICS[self.metric].text(value, signed)

    def text(self, value: float) -> str:
        return self.number(value) + self.unit

    def gap(self, value: float, other: float) -> str:
        # The first less the second. Percentages are first rounded, as a reader would find them.
        rounded = round(value, 1) - round(other, 1) if self.unit else value - other
        return self.number(rounded, signed=True)

    @property
    def merit(self) -> float:
        # The mean, signed so that more is better.
        return METRICS[self.metric].sign * self.mean

    @property
    def brief(self) -> str:
        # "86.7 ± 3.2%". One fold has no spread to show.
        spread = f" ± {self._spread(self.std)}" if len(self.folds) > 1 else ""
        return f"{self.number(self.mean)}{spread}{self.unit}"

    def _spread(self, value: float) -> str:
        """To as many decimals as the mean has."""
        decimals = self.number(self.mean).partition(".")[2]
        return self.number(value) if "e" in decimals else f"{value:,.{len(decimals)}f}"

    @property
    def over_seeds(self) -> str:
        # "± 0.8 over 3 seeds", or nothing.
        if self.seed_std is None:
            return ""
        return f"± {self._spread(self.seed_std)} over {len(self.repeats)} seeds"

    @property
    def others(self) -> str:
        # ", mrr 41.0%, hits@20 80.3%", or nothing.
        return "".join(f", {name} {self.text(float(np.mean(x)))}" for name, x in self.also.items())

    def __repr__(self) -> str:
        seeds = f", {self.over_seeds}" if self.repeats else ""
        return f"{self.label}: {self.brief} {self.metric}{seeds}{self.others} ({self.protocol})"


def score_folds(
    predictions: list[np.ndarray], task: Task, splits: Splits, config: Config
) -> list[float]:
    """From each fold's predictions for its test items."""
    pairs = zip(predictions, splits.folds, strict=True)
    return [task.target.measure(one, fold.test, config) for one, fold in pairs]


def also_reported(
    predictions: list[np.ndarray], task: Task, splits: Splits, config: Config
) -> dict[str, list[float]]:
    """The same, by each other metric that this kind of target is given."""
    others = [name for name in task.target.also_reported if name != config.metric]
    return {
        name: score_folds(predictions, task, splits, config.replace(metric=name)) for name in others
    }


class Scores(dict[str, Score]):
    """Every reading of a run, by name. The first is the one to report."""

    def to_frame(self) -> pd.DataFrame:
        columns = ["label", "mean", "std", "metric", "kind", "protocol"]
        if any(score.repeats for score in self.values()):
            columns.insert(3, "seed_std")
        rows = [[getattr(score, column) for column in columns] for score in self.values()]
        also = [{name: np.mean(x) for name, x in score.also.items()} for score in self.values()]
        return pd.DataFrame(rows, list(self), columns).join(pd.DataFrame(also, list(self)))

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        """The fair readings as a LaTeX table, which is also written to `path` if one is given."""
        if not (fair := [score for score in self.values() if score.kind != "optimistic"]):
            raise LabError("There are no scores: the graphs have no classes.")
        rows = [(s.label, ", ".join(filter(None, [s.brief, s.over_seeds]))) for s in fair]
        table = pd.DataFrame(rows, columns=["Model", fair[0].metric])
        return latex_table(table, fair[0].protocol.capitalize(), path)

    def __repr__(self) -> str:
        if not self:
            return "No scores: the graphs have no classes."
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        if not self:
            return repr(self)
        header, rows = self._table()
        return html_table(
            header, [[cell.replace(" ± ", "\u00a0±\u00a0") for cell in r] for r in rows]
        )

    def _table(self) -> tuple[list[str], list[list[str]]]:
        """The folds are described once, in the header."""
        first = next(iter(self.values()))
        folds = first.protocol.partition("; ")[0]
        rows = [
            [
                s.label,
                ", ".join(filter(None, [s.brief, s.over_seeds])),
                *(s.text(float(np.mean(s.also[m]))) if m in s.also else "" for m in first.also),
                s.protocol.removeprefix(folds).removeprefix("; "),
            ]
            for s in self.values()
        ]
        return ["", first.metric, *first.also, folds], rows


def rank(score: float, loss: float, config: Config) -> tuple[float, ...]:
    """Of a validation reading. The lowest is the best, and the earliest wins a tie."""
    return (loss,) if config.selection == "loss" else (-METRICS[config.metric].sign * score, loss)


def optimistic_readings(test: np.ndarray, metric: str, folds: str, items: str) -> Scores:
    """From the (epochs, repeats, folds) test scores. `folds` and `items` are words for them."""
    merit = METRICS[metric].sign * test
    return Scores(
        optimistic_mean_epoch=Score.of(
            "Optimistic: best mean test epoch",
            test[merit.mean(2).argmax(0), np.arange(test.shape[1])],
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
    """In the metric's unit. A single fold gives no interval: `low` and `high` are then NaN."""

    mean: float
    low: float
    high: float

    def verdict(self, metric: str) -> str:
        """Whether the first is clearly "better", clearly "worse", or that is "unclear"."""
        if not (self.low > 0 or self.high < 0):
            return "unclear"
        return "better" if METRICS[metric].sign * self.mean > 0 else "worse"


def overlap(splits: Splits) -> float:
    """Test graphs per training graph."""
    return float(np.mean([len(fold.test) / len(fold.known) for fold in splits.folds]))


def paired_difference(
    first: Sequence[float], second: Sequence[float], overlap: float, level: float = 0.95
) -> Difference:
    """First minus second, with the corrected interval of Nadeau and Bengio (2003).

    Folds share most of their training graphs, so their scores are not independent. The usual
    variance of a mean, s²/k, is too small, and becomes s²(1/k + test/train).
    """
    gaps = np.subtract(first, second)
    k, mean = len(gaps), float(gaps.mean())
    if k < 2:
        return Difference(mean, np.nan, np.nan)
    error = np.sqrt(gaps.var(ddof=1) * (1 / k + overlap))
    margin = float(stats.t.ppf((1 + level) / 2, k - 1) * error)
    return Difference(mean, mean - margin, mean + margin)
