"""Which of a finished run's stored models answers, and how they are put together."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.forest import Forest
from u2gnn_lab.evaluation.probe import Probe
from u2gnn_lab.evaluation.trust import ApplicabilityDomain, Calibration
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.model import Model
from u2gnn_lab.runs.readings import RunReadings
from u2gnn_lab.runs.stored import changed, rebuilt, stored_plan, verify
from u2gnn_lab.training.learner import FINAL, model_name
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan


class StoredModels:
    def __init__(self, run: RunReadings, model: Any, loss: Any) -> None:
        self.run, self.builder, self.loss = run, model, loss
        self._networks: dict[int | None, TrainedNetwork] = {}
        self._predictors: dict[tuple[int | None, str], Model] = {}

    @cached_property
    def plan(self) -> Plan:
        return stored_plan(self.run, self.builder, self.loss)

    @cached_property
    def problem(self) -> str:
        """Why they cannot be used, or ""."""
        try:
            model, folder = self._read(None), self.run.folder
            reference = folder.read_arrays("outputs.safetensors", "reference.")
            if reference := reference or migrate.reference(folder):
                verify(model, reference)
            elif not migrate.gives_its_embeddings(model, self.run.stored_embeddings("encoder")):
                raise changed(self.plan, "it no longer gives the embeddings that were stored")
        except LabError as error:
            return str(error)
        return ""

    def one(self, fold: int | None) -> TrainedNetwork:
        """A fresh copy."""
        run = self.run
        run.require_finished()
        if fold is not None and fold not in range(len(run.splits.folds)):
            have = f"folds 0 to {len(run.splits.folds) - 1}" if run.splits.folds else "no folds"
            raise LabError(f"fold is {fold!r}, but this run has {have}.")
        if self.problem:
            raise LabError(self.problem)
        if self.plan.supervised or fold is None:
            return self._read(fold)
        model, probe = self._read(None), self.arrays(f"probe{fold}")
        if not probe:
            probe = migrate.probe(model, run.stored_embeddings("encoder"), run.train_indices(fold))
        model.set_probe(Probe(**probe))
        return model

    def networks(self, fold: int | None) -> TrainedNetwork:
        """`one(fold)`, joined by the others whose mean predicts: all of them, or that fold's."""
        if fold not in self._networks:
            first = self.one(fold)
            averaged = self.plan.supervised and self.run.members
            self._networks[fold] = replace(first, others=self._all(fold)[1:] if averaged else ())
        return self._networks[fold]

    def predictor(self, fold: int | None, by: str) -> Model:
        if (fold, by) not in self._predictors:
            run, networks = self.run, self.networks(fold)
            _, numbers = networks.target, self._numbers(fold)
            train = run.train_indices(FINAL if fold is None and run.members else fold)
            experience = Calibration.of(run.task, train, *run.calibration(by))
            x = run.stored_embeddings("encoder") if fold is None else networks.embeddings(run.data)
            familiar = (
                ApplicabilityDomain(x[train]) if run.task.level.mapped is run.task.level else None
            )
            forests = [self._forest(number) for number in numbers if by != "network"]
            committee = list if fold is not None or networks.others else lambda: self._all(None)
            self._predictors[fold, by] = Model(
                networks, experience, familiar, by, forests, committee
            )
        return self._predictors[fold, by]

    def _all(self, fold: int | None) -> list[TrainedNetwork]:
        if not self.plan.supervised:
            return [self.one(number) for number in self._numbers(fold)]
        seeds = max(self.run.members, 1) * (self.run.config.repeats if fold is None else 1)
        return [self._read(number, seed) for seed in range(seeds) for number in self._numbers(fold)]

    def _numbers(self, fold: int | None) -> list[int]:
        return list(range(len(self.run.splits.folds))) if fold is None else [fold]

    def _read(self, fold: int | None, repeat: int = 0) -> TrainedNetwork:
        if fold is None:
            fold = self.run.final_fold if self.plan.supervised else FINAL
        return rebuilt(self.plan, self.arrays(model_name(fold, repeat)), fold)

    def _forest(self, fold: int) -> Forest:
        with self.run.folder.reading("forest.safetensors"):
            return Forest(**self.run.folder.read_arrays("forest.safetensors", f"fold{fold}."))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return self.run.folder.read_arrays("weights.safetensors", f"{name}.")
