"""What predicts new graphs, for a run and for a model file alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.forest import mixed
from u2gnn_lab.evaluation.trust import ApplicabilityDomain, Calibration, spread
from u2gnn_lab.training.network import TrainedNetwork


@dataclass(repr=False)
class Model:
    """Trained networks, whose mean predicts. `lab.load_model` gives one.

    Each method takes graphs as `load_dataset` does, with its other arguments, such as
    `skip_invalid=True`.
    """

    networks: TrainedNetwork
    experience: Calibration
    familiar: ApplicabilityDomain | None = None  # a model file has no training embeddings
    by: str = "network"
    forests: Sequence[forest.Forest] = ()
    committee: Callable[[], list[TrainedNetwork]] = (
        list  # whose spread counts, if not the networks'
    )

    @property
    def classes(self) -> np.ndarray:
        """The user's own values, in the order of `predict_proba`. Empty for numbers."""
        return self.networks.classes

    def predict(self, graphs: Any, **reading: Any) -> np.ndarray:
        """The class or number of each graph, as the user wrote them; a column for each target."""
        return self.networks.target.values(self.apply(self.read(graphs, **reading)))

    def predict_proba(self, graphs: Any, **reading: Any) -> np.ndarray:
        """(graphs, classes), or (graphs, targets, classes)."""
        return self.networks.target.probabilities(self.apply(self.read(graphs, **reading)))

    def trust(self, graphs: Any, level: float = 0.9, **reading: Any) -> pd.DataFrame:
        """As `Run.trust`. A model file holds no training embeddings, and so gives no `distance`."""
        data = self.read(graphs, **reading)
        ids = self.networks.plan.task.level.of(data).ids()
        return pd.concat([ids, self.assess(data, level)[1]], axis=1)

    def read(self, graphs: Any, **reading: Any) -> GraphDataset:
        plan = self.networks.plan
        return plan.task.level.new(graphs, None, plan.vocabulary.attributes, **reading)

    def table(self, data: GraphDataset, level: float | None) -> pd.DataFrame:
        # Ids and predictions, as for a CSV file. With a `level`, the columns of `trust` too.
        predictions, more = (
            self.assess(data, level) if level else (self.apply(data), pd.DataFrame())
        )
        for name in more.filter(regex="plausible$"):
            more[name] = [" or ".join(map(str, classes)) for classes in more[name]]
        ids = self.networks.plan.task.level.of(data).ids()
        return pd.concat([ids, self.networks.target.table(predictions, None), more], axis=1)

    def apply(self, data: GraphDataset) -> np.ndarray:
        # The predictions, with a warning of those that `assess` would mark as unfamiliar.
        predictions, table = self.assess(data, None)
        level, far = self.networks.plan.task.level.of(data), np.flatnonzero(table["unfamiliar"])
        if level.transductive:  # among so many, a few always lie far off
            far = far[table["reason"].str.contains("not seen|range").to_numpy()[far]]
        if len(far):
            warn(
                f"The model trained on nothing like {listed(map(level.name, far.tolist()), 3)} "
                f"({table['reason'][far[0]]}), so there it is guessing, however sure it seems."
            )
        return predictions

    def assess(self, data: GraphDataset, level: float | None) -> tuple[np.ndarray, pd.DataFrame]:
        # The predictions, and the columns of `trust`: without a `level`, only the last three.
        networks, target = self.networks, self.networks.target
        networks.vocabulary.check(data, labels=False)  # those get a reason in their row
        inputs, items = networks.inputs(data), networks.plan.task.level.of(data)
        embeddings, outputs = zip(*(one.read(inputs) for one in networks.members), strict=True)
        predictions = networks.decode(np.mean(outputs, axis=0))
        each = [one.predictions(inputs) for one in self.committee()] if level else []
        each = each or [networks.decode(one) for one in outputs]
        if self.forests:
            trees = self._by_forests(data)
            predictions = mixed(self.by, predictions, np.mean(trees, axis=0))
            each = [mixed(self.by, one, trees[k % len(trees)]) for k, one in enumerate(each)]
        table = pd.DataFrame(index=range(len(predictions)))
        if level is not None:
            bounds = self.experience.bounds(target, predictions, level)
            table = pd.concat([bounds, spread(target, predictions, each)], axis=1)
        reasons = self.experience.reasons(items, target, predictions)
        if self.familiar:
            table["distance"] = self.familiar.distance(embeddings[0])
            for item in np.flatnonzero(table["distance"] > 1):
                reasons[item].append(f"far from every training {items.noun}")
        texts = pd.Series(["; ".join(own) for own in reasons], dtype=str)
        return predictions, table.assign(unfamiliar=texts != "", reason=texts)

    def _by_forests(self, data: GraphDataset) -> list[np.ndarray]:
        molecules = bool(self.networks.plan.data.smiles)
        if molecules and not data.smiles:
            raise LabError("The forest reads molecules. Give SMILES, an SDF or RDKit molecules.")
        graphs = forest.describe(data, molecules)
        return [one.predict(graphs, np.arange(len(data))) for one in self.forests]

    def __repr__(self) -> str:
        count, names = len(self.networks.members), listed(self.networks.target.names)
        return f"<Model of {names}: the mean of {count} × {self.networks.plan.name}>"
