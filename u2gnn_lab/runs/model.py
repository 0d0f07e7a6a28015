"""`Model`: everything that predicts new graphs, for a run, a model file and an estimator alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.trust import (
    ApplicabilityDomain,
    Calibration,
    TrainingEmbeddings,
    TrainingMolecules,
    spread,
)
from u2gnn_lab.model.batch import Batch, Reads
from u2gnn_lab.runs import migrate
from u2gnn_lab.training.network import TrainedNetwork, outputs_match, reference_outputs
from u2gnn_lab.training.plan import Plan

STILL_OPENS = "Its scores and maps still open."
_USUALLY_FAR = 0.05  # the share of items that may lie far off without a warning


@dataclass(repr=False)
class Model:
    """Trained networks and forests, with what tells how far to trust them.

    `lab.load_model` and `run.model()` give one. Each method takes graphs as `load_dataset` does,
    with its other arguments, such as `skip_invalid=True`.
    """

    networks: TrainedNetwork
    forests: Sequence[forest.Forest] = ()
    by: str = "network"  # what predicts, unless a call says otherwise
    calibrate: Callable[[], Mapping[str, Calibration]] | None = None  # only bounds need it
    domain: ApplicabilityDomain | None = None
    training_items: TrainingMolecules | TrainingEmbeddings | None = None  # a file holds none
    graph: GraphDataset | None = None  # on which a link model scores pairs

    @property
    def classes(self) -> np.ndarray:
        """The user's own values, in the order of `predict_proba`. Empty for numbers."""
        return self.networks.classes

    @property
    def config(self) -> Config:
        """The settings that it was trained with."""
        return self.networks.config

    @property
    def network(self) -> nn.Module:
        """The first network, as a plain torch module. It reads what `batch` gives."""
        return self.networks.network

    def predict(self, graphs: Any, *, by: str | None = None, **reading: Any) -> np.ndarray:
        """Predict each graph's class or number, as the user wrote them; a column for each target.

        Args:
            graphs: Anything that `load_dataset` reads, or one SMILES.
            by: "network", "forest" or "blend". By default, what the model was saved with.

        Example:
            >>> lab.load_model("solubility.safetensors").predict(["CCO", "c1ccccc1"])
        """
        return self.networks.target.values(self.apply(self.read(graphs, **reading), by))

    def predict_proba(self, graphs: Any, *, by: str | None = None, **reading: Any) -> np.ndarray:
        """Return probabilities, in the shape (graphs, classes) or (graphs, targets, classes)."""
        return self.networks.target.probabilities(self.apply(self.read(graphs, **reading), by))

    def trust(
        self, graphs: Any, level: float = 0.9, *, by: str | None = None, **reading: Any
    ) -> pd.DataFrame:
        """Predict, with the columns of `Run.trust`. A file knows no nearest training item."""
        data = self.read(graphs, **reading)
        predictions, trust_columns = self.assess(data, by, level)
        return self._table(data, predictions, trust_columns)

    def batch(self, graphs: Any, **reading: Any) -> Batch:
        """Join these graphs into the one `Batch` that `network` reads, with `x` standardised."""
        data = self.read(graphs, **reading)
        self.networks.vocabulary.check(data)
        level = self.networks.plan.task.level.of(data)
        if level.mapped is not level:
            raise LabError("A link model scores pairs with more than its network. Use predict.")
        batch = level.batch(self.networks.inputs(data), np.arange(len(level)), None, Reads())
        return replace(batch, x=self.networks.wrapped.standardised(batch.x))

    def read(self, graphs: Any, **reading: Any) -> GraphDataset:
        # Read the input of `predict` as a dataset.
        plan = self.networks.plan
        level = plan.task.level if self.graph is None else plan.task.level.of(self.graph)
        return level.new(graphs, None, plan.vocabulary.attributes, **reading)

    def table(self, data: GraphDataset, by: str | None, level: float | None) -> pd.DataFrame:
        # Tabulate ids and predictions for a CSV file. With a `level`, add the columns of `trust`.
        if level is None:
            return self._table(data, self.apply(data, by), pd.DataFrame())
        predictions, trust_columns = self.assess(data, by, level)
        for name in trust_columns.filter(regex="plausible$"):
            sets = trust_columns[name]
            trust_columns[name] = [" or ".join(map(str, classes)) for classes in sets]
        return self._table(data, predictions, trust_columns)

    def _table(
        self, data: GraphDataset, predictions: np.ndarray, trust_columns: pd.DataFrame
    ) -> pd.DataFrame:
        ids = self.networks.plan.task.level.of(data).ids()
        if data.smiles and data.level == "graphs":
            ids["smiles"] = data.smiles
        predicted = self.networks.target.table(predictions, None)
        table = pd.concat([ids, predicted, trust_columns], axis=1)
        for name, values in data.other_columns.items():  # so that the result is the shortlist
            table[f"{name} (given)" if name in table else name] = values
        return table

    def apply(self, data: GraphDataset, by: str | None = None) -> np.ndarray:
        # Return probabilities or numbers, and warn of the items that `trust` would flag.
        predictions, table = self.assess(data, by)
        level = self.networks.plan.task.level.of(data)
        flagged = table["unfamiliar"].to_numpy()
        only_far = (table["reason"] == _far_from_training(level.noun)).to_numpy()
        # Among many items like the training ones, a few embeddings always lie far off.
        if "distance" in table and (level.transductive or only_far.mean() < _USUALLY_FAR):
            flagged = flagged & ~only_far
        unfamiliar = np.flatnonzero(flagged)
        if len(unfamiliar):
            names = listed(map(level.name, unfamiliar.tolist()), 3)
            warn(
                f"The model trained on nothing like {names} ({table['reason'][unfamiliar[0]]}), "
                "so there it is guessing, however sure it seems."
            )
        return predictions

    def assess(
        self, data: GraphDataset, by: str | None = None, level: float | None = None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        # Return the predictions and the columns of `trust`. Without a `level` it has no bounds.
        by = self.checked_predictor(by)
        target = self.networks.target
        items = self.networks.plan.task.level.of(data)
        # The domain gives each unseen label a reason in its own row.
        self.networks.vocabulary.check(data, labels=self.domain is None)
        embeddings, predictions, by_member = self._predict(data, by)

        reasons: list[list[str]] = [[] for _ in predictions]
        if self.domain:
            reasons = self.domain.reasons(items, target, predictions)
        nearness = pd.DataFrame(index=range(len(predictions)))
        if self.training_items:
            if isinstance(self.training_items, TrainingMolecules):
                _require_molecules(data, "This model compares molecules with those it trained on.")
            nearness, far = self.training_items.compare(data, embeddings)
            for item in np.flatnonzero(far):
                reasons[item].append(_far_from_training(items.noun))

        columns = [nearness]
        if level is not None:
            distances = 1 - nearness["similarity"].to_numpy() if "similarity" in nearness else None
            bounds = self.calibrations[by].bounds(target, predictions, level, distances)
            columns = [bounds, spread(target, predictions, by_member), nearness]
        texts = pd.Series(["; ".join(reason) for reason in reasons], dtype=str)
        return predictions, pd.concat(columns, axis=1).assign(unfamiliar=texts != "", reason=texts)

    @cached_property
    def calibrations(self) -> Mapping[str, Calibration]:
        # Each predictor's calibration. On many molecules it is slow, so it waits until asked for.
        if self.calibrate is None:
            raise LabError("This model has no held-out errors to calibrate on. Use lab.train.")
        return self.calibrate()

    def checked_predictor(self, by: str | None) -> str:
        by = self.by if by is None else by
        if by not in forest.PREDICTORS:
            raise LabError(f"by must be network, forest or blend; got {by!r}.")
        if by != "network" and not self.forests:
            raise LabError(
                f"by={by!r} needs a forest of decision trees, and this model has no forest. Only "
                "a supervised run on whole graphs grows one. To keep it in a model file, save that "
                'with by="blend" or by="forest".'
            )
        return by

    def _predict(
        self, data: GraphDataset, by: str
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the first network's embeddings, the predictions, and each member's own."""
        inputs = self.networks.inputs(data)
        readings = [network.read(inputs) for network in self.networks.members]
        embeddings = readings[0][0]
        outputs = [output for _, output in readings]
        predictions = self.networks.decode(np.mean(outputs, axis=0))
        by_member = [self.networks.decode(output) for output in outputs]
        if by == "network":
            return embeddings, predictions, by_member

        molecules = bool(self.networks.plan.data.smiles)
        if molecules:
            _require_molecules(data, "The forest reads molecules.")
        description = forest.describe(data, molecules)
        by_forest = [trees.predict(description, np.arange(len(data))) for trees in self.forests]
        predictions = forest.mixed(by, predictions, np.mean(by_forest, axis=0))
        by_member = [
            forest.mixed(by, member, by_forest[number % len(by_forest)])
            for number, member in enumerate(by_member)
        ]
        return embeddings, predictions, by_member

    def __repr__(self) -> str:
        plan = self.networks.plan
        names = listed(plan.task.known.names) if plan.task.known else "embeddings"
        networks = f"the mean of {len(self.networks.members)} × {plan.name}"
        forests = f"{len(self.forests)} forests"
        what = {"network": networks, "forest": forests, "blend": f"{networks}, and {forests}"}
        return f"<Model of {names}: {what[self.by]}>"


def _far_from_training(noun: str) -> str:
    return f"far from every training {noun}"


def _require_molecules(data: GraphDataset, why: str) -> None:
    if not data.smiles:
        raise LabError(f"{why} Give SMILES, an SDF or RDKit molecules.")


def rebuild_network(plan: Plan, arrays: Mapping[str, np.ndarray], fold: int) -> TrainedNetwork:
    """Build the plan's network with these stored weights."""
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    model = plan.new_model()
    head = "head" if model.holder is model.network else "around.head"
    if not plan.supervised and f"{head}.bias" in tensors:
        model.set_head(tensors[f"{head}.weight"], tensors[f"{head}.bias"])
    try:
        model.load_stored(migrate.model_weights(tensors, model.stored()))
    except LabError as error:
        raise code_changed(plan, str(error)) from None
    return TrainedNetwork(plan, model.eval(), fold)


def verify_code(network: TrainedNetwork, reference: Mapping[str, np.ndarray]) -> None:
    """Refuse model code that no longer gives the stored reference outputs."""
    try:
        now = reference_outputs(network.plan, network.wrapped, reference["nodes"])
    except Exception as error:
        raise code_changed(network.plan, f"it raises {type(error).__name__}: {error}") from error
    if not outputs_match(reference["values"], now):
        raise code_changed(network.plan, "it no longer gives the outputs that were stored")


def code_changed(plan: Plan, how: str) -> LabError:
    return LabError(
        f"The code of {plan.name} is not what this run trained: {how}. {STILL_OPENS} To use the "
        "model, go back to the code of that time, or train again."
    )
