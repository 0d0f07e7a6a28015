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

# The fewest graphs on which `statistics` is the default. With node labels, it validated better than
# `context` on 500 graphs of NCI1. With attributes, it did on 150 of ENZYMES, and not on 70.
_FEWEST_WITH_LABELS = 500
_FEWEST_WITH_ATTRIBUTES = 100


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
        """Tell whether training sees the unlabelled items, and they have one class each."""
        level, target = self.level, self.known
        one_class = target is not None and target.width == target.classes
        return one_class and level.transductive and level.mapped is level

    def variants(self, mode: str, objective: str | None, label_share: float) -> list[str]:
        """Choose among `presets.FULL_VARIANTS`. No rule reads a target's value."""
        if mode == "supervised":
            labels = len(self.known.labelled) if self.known else 0
            return self.level.variants(labels, label_share)
        data = self.level.data
        kind, *others = self.level.variants(None, 1.0)
        attributes = len(data.attribute_names) - len(data.graph_attribute_names)
        only_attributes = attributes and len(data.label_names) < 2
        if objective in ("context", "descriptors", "statistics", "views", "correlation"):
            variant = objective
        elif objective is None and data.sparse_attribute_names and [kind, *others] == ["nodes"]:
            variant = "correlation"
        elif objective is None and _suits_statistics(data, attributes):
            variant = "statistics"
        elif data.sparse_attribute_names or only_attributes or "communities" in others:
            variant = "views"
        elif objective is None and _has_descriptors(data):
            variant = "descriptors"
        else:
            variant = "context"
        return [kind, variant, *others]

    def settings(self, values: dict[str, Any], u2gnn: bool, own_loss: bool) -> dict[str, Any]:
        """Return the settings in which this task departs from the preset's `values`."""
        changes = self.level.settings(values, self.known, u2gnn, own_loss)
        return changes | (self.known.settings(values) if self.known else {})

    def check_objective(self, values: dict[str, Any]) -> None:
        """Refuse an unsupervised objective that cannot work on this data, with these settings."""
        data, objective = self.level.data, values["objective"]
        if objective == "descriptors" and not _has_descriptors(data):
            raise LabError(
                "objective=descriptors needs different molecules read from SMILES, with an "
                f"embedding for each, and {data.name} is not such a set. Leave objective unset."
            )
        if objective == "statistics" and not (self.level.pooled and len(data) > 1):
            raise LabError(
                "objective=statistics needs several graphs, with an embedding for each, and "
                f"{data.name} is not such a set. Leave objective unset."
            )
        if objective in ("descriptors", "statistics") and values["batch_size"] < 2:
            raise LabError(f"objective={objective} compares graphs: raise batch_size above 1.")

    def checked_metric(self, metric: str) -> str:
        if self.known is None:
            return metric
        metric = self.known.metric(metric)
        if metric not in self.known.metrics:
            raise LabError(
                f"metric={metric} does not suit the targets of {self.level.data.name}. Use "
                f"{', '.join(self.known.metrics)}; or set task, if they are read as the wrong kind."
            )
        return metric


def _has_descriptors(data: GraphDataset) -> bool:
    return data.level == "graphs" and len(set(data.smiles)) > 1


def _suits_statistics(data: GraphDataset, attributes: int) -> bool:
    """Tell whether there are enough graphs, whose nodes have labels or dense attributes."""
    if data.level != "graphs" or data.smiles or data.sparse_attribute_names:
        return False
    if attributes:
        return len(data) >= _FEWEST_WITH_ATTRIBUTES
    return len(data.label_names) > 1 and len(data) >= _FEWEST_WITH_LABELS


def nothing_to_predict(data: GraphDataset) -> str:
    """Say that the data has no targets, and what the user can do about it."""
    links = ' To predict its missing links, set task="links".' if data.suits_links else ""
    if data.target_candidates:
        return (
            f"{data.name} has no classes, as no column is plainly the target. Name one with "
            f"{advice.TARGETS}: {listed(data.target_candidates, 20)}.{links}"
        )
    return f"{data.name} has no classes or numbers to predict. Add them.{links}"
