"""What is predicted, and how it is scored.

A task has two halves. Its `Level` knows the items: what they are called, and how to batch them.
Its `Target` knows their values: the loss, the metrics and the linear probe. Everything else asks
these two, and never tests which kind it has.
"""

from __future__ import annotations

from dataclasses import dataclass

from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.levels import Graphs, Level, Nodes
from u2gnn_lab.tasks.numbers import Numbers
from u2gnn_lab.tasks.targets import Target


@dataclass(frozen=True)
class Task:
    level: Level
    known: Target | None  # None if the data has nothing to predict

    @classmethod
    def of(cls, data: GraphDataset) -> Task:
        level = Nodes(data) if data.level == "nodes" else Graphs(data)
        if data.y is None:
            return cls(level, None)
        return cls(level, Classes(data) if data.classes else Numbers(data))

    @property
    def target(self) -> Target:
        if self.known is None:
            raise LabError(nothing_to_predict(self.level.data))
        return self.known

    def settle(self, config: Config) -> Config:
        """Fill every unset field, with what suits this task before what the preset says."""
        data, chosen = self.level.data, config.to_dict()
        own = self.level.settings(config.resolve(data.catalogue_name), self.known)
        if self.known:
            metrics = self.known.metrics
            own["metric"] = data.usual_metric if data.usual_metric in metrics else metrics[0]
            if chosen.get("metric", own["metric"]) not in metrics:
                raise LabError(
                    f"metric={chosen['metric']} does not suit the targets of {data.name}. Use "
                    f"{', '.join(metrics)}; or set task, if they are read as the wrong kind."
                )
        return Config(**own | chosen).resolve(data.catalogue_name)


def nothing_to_predict(data: GraphDataset) -> str:
    if data.target_candidates:
        return (
            f"{data.name} has no classes, as no column is plainly the target. Name one with "
            f"targets=[NAME] (--targets NAME): {listed(data.target_candidates, 20)}."
        )
    return f"{data.name} has no classes or numbers to predict. Add them."
