"""What is predicted, and how it is scored.

A task has two halves. Its `Level` knows the items: what they are called, and how to batch them.
Its `Target` knows their values: the loss, the metrics and the linear probe. Everything else asks
these two, and never tests which kind it has.
"""

from __future__ import annotations

from dataclasses import dataclass

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.levels import Graphs, Level
from u2gnn_lab.tasks.targets import Target


@dataclass(frozen=True)
class Task:
    level: Level
    known: Target | None  # None if the data has nothing to predict

    @classmethod
    def of(cls, data: GraphDataset) -> Task:
        return cls(Graphs(data), None if data.y is None else Classes(data))

    @property
    def target(self) -> Target:
        if self.known is None:
            raise LabError(f"{self.level.data.name} has no classes, so there is nothing to score.")
        return self.known
