"""What is predicted, and how it is scored.

A task has two halves. Its `Level` knows the items: what they are called, and how to batch them.
Its `Target` knows their values: the loss, the metrics and the linear probe. Everything else asks
these two, and never tests which kind it has.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.levels import Graphs, Level, Nodes
from u2gnn_lab.tasks.links import Linked, Links
from u2gnn_lab.tasks.numbers import Numbers
from u2gnn_lab.tasks.targets import Target


@dataclass(frozen=True)
class Task:
    level: Level
    known: Target | None  # None if the data has nothing to predict

    @classmethod
    def of(cls, data: GraphDataset) -> Task:
        if data.level == "links":
            return cls(Links(data), None if data.y is None else Linked(data))
        level = Nodes(data) if data.level == "nodes" else Graphs(data)
        if data.y is None:
            return cls(level, None)
        return cls(level, Classes(data) if data.classes else Numbers(data))

    @property
    def target(self) -> Target:
        if self.known is None:
            raise LabError(nothing_to_predict(self.level.data))
        return self.known

    @property
    def supports_self_training(self) -> bool:
        """Whether a model sees the unlabelled items as it trains, and they have one class each."""
        level, target = self.level, self.known
        one_class = target is not None and target.width == target.classes
        return one_class and level.transductive and level.mapped is level

    def variants(self, mode: str, objective: str | None, label_share: float) -> list[str]:
        """Which of `config.FULL_VARIANTS` suit this task. No rule reads a target's value."""
        if mode == "supervised":
            labels = len(self.known.labelled) if self.known else 0
            return self.level.variants(labels, label_share)
        data = self.level.data
        measured = len(data.attribute_names) - len(data.graph_attribute_names)
        rich = data.sparse_attribute_names or (measured and len(data.label_names) < 2)
        suited = objective if objective in ("context", "views") else "views" if rich else "context"
        kind, *size = self.level.variants(None, 1.0)
        return [kind, suited, *size]

    def settings(self, values: dict[str, Any], u2gnn: bool, own_loss: bool) -> dict[str, Any]:
        """Where this task departs from the preset's `values`."""
        own = self.level.settings(values, self.known, u2gnn, own_loss)
        return own | (self.known.settings(values) if self.known else {})

    def checked_metric(self, metric: str) -> str:
        if self.known and (metric := self.known.metric(metric)) not in self.known.metrics:
            raise LabError(
                f"metric={metric} does not suit the targets of {self.level.data.name}. Use "
                f"{', '.join(self.known.metrics)}; or set task, if they are read as the wrong kind."
            )
        return metric


def nothing_to_predict(data: GraphDataset) -> str:
    if data.target_candidates:
        return (
            f"{data.name} has no classes, as no column is plainly the target. Name one with "
            f"{advice.TARGETS}: {listed(data.target_candidates, 20)}."
        )
    return f"{data.name} has no classes or numbers to predict. Add them."
