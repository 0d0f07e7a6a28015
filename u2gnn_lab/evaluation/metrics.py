"""Scores, each with the protocol that produced it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from u2gnn_lab.display import html_table


def measure(metric: str, y: np.ndarray, probabilities: np.ndarray) -> float:
    """The metric in percent, over the classes present. ROC AUC of a single class is 50."""
    present = np.unique(y)
    if metric == "roc-auc":  # each class against the rest, from ranks (Mann and Whitney)
        if len(present) < 2:
            return 50.0
        member = y[:, None] == present
        ranks, inside = pd.DataFrame(probabilities[:, present]).rank().to_numpy(), member.sum(0)
        wins = (ranks * member).sum(0) - inside * (inside + 1) / 2
        return 100 * float(np.mean(wins / (inside * (len(y) - inside))))
    right = probabilities.argmax(1) == y
    if metric == "balanced-accuracy":
        return 100 * float(np.mean([right[y == c].mean() for c in present]))
    return 100 * float(right.mean())


@dataclass(frozen=True, repr=False)
class Score:
    """One reading of a run: a value in percent for each test fold."""

    label: str
    folds: list[float]
    metric: str
    protocol: str
    kind: Literal["model", "baseline", "optimistic"] = "model"

    def __post_init__(self) -> None:
        object.__setattr__(self, "folds", [float(value) for value in self.folds])

    @property
    def mean(self) -> float:
        """The mean over folds."""
        return float(np.mean(self.folds))

    @property
    def std(self) -> float:
        """The standard deviation over folds."""
        return float(np.std(self.folds))

    @property
    def brief(self) -> str:
        # "86.7 ± 3.2%". One fold has no spread to show.
        spread = f" ± {self.std:.1f}" if len(self.folds) > 1 else ""
        return f"{self.mean:.1f}{spread}%"

    def __repr__(self) -> str:
        return f"{self.label}: {self.brief} {self.metric} ({self.protocol})"


class Scores(dict[str, Score]):
    """Every reading of a run, by name. The first is the one to report."""

    def to_frame(self) -> pd.DataFrame:
        columns = ["label", "mean", "std", "metric", "kind", "protocol"]
        rows = [[getattr(score, column) for column in columns] for score in self.values()]
        return pd.DataFrame(rows, index=list(self), columns=columns)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values())) or "No scores: the graphs have no classes."

    def _repr_html_(self) -> str:
        return html_table(
            ["Reading", f"{next(iter(self.values())).metric}, %" if self else "", "Protocol"],
            ([s.label, f"{s.mean:.1f}\u00a0±\u00a0{s.std:.1f}", s.protocol] for s in self.values()),
        )
