"""Assemble a finished run's stored weights, forests and held-out errors into a `Model`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.forest import PREDICTORS, Forest
from u2gnn_lab.evaluation.probe import Probe
from u2gnn_lab.evaluation.trust import (
    ApplicabilityDomain,
    Calibration,
    TrainingEmbeddings,
    TrainingMolecules,
)
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.folder import FORESTS
from u2gnn_lab.runs.model import Model, code_changed, rebuild_network, verify_code
from u2gnn_lab.training.learner import FINAL, model_name
from u2gnn_lab.training.network import TrainedNetwork

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run


def code_problem(run: Run) -> str:
    """Say why the run's networks cannot be used with the code at hand, or return ""."""
    try:
        network = _read_network(run, run.results["predicting"][0][0])
        reference = run.folder.read_arrays("outputs.safetensors", "reference.")
        reference = reference or migrate.reference(run.folder)
        if reference:
            verify_code(network, reference)
        elif not migrate.gives_its_embeddings(network, run.stored_embeddings("encoder")):
            raise code_changed(run.plan, "it no longer gives the embeddings that were stored")
    except LabError as error:
        return str(error)
    return ""


def load_network(run: Run, fold: int | None) -> TrainedNetwork:
    """Load one fold's network, or the first of those that predict new graphs."""
    run.require_finished()
    folds = run.splits.folds
    if fold is not None and (isinstance(fold, bool) or fold not in range(len(folds))):
        have = f"folds 0 to {len(folds) - 1}" if folds else "no folds"
        raise LabError(f"fold is {fold!r}, but this run has {have}.")
    if run.model_problem:
        raise LabError(run.model_problem)
    if fold is None:
        return _read_network(run, run.results["predicting"][0][0])
    if run.plan.supervised:
        return _read_network(run, fold)

    # Without labels, the folds share one encoder, and each has its own linear probe.
    network = _read_network(run, FINAL)
    probe = run.weights(f"probe{fold}")
    if not probe:
        probe = migrate.probe(network, run.stored_embeddings("encoder"), run.train_indices(fold))
    network.set_probe(Probe(**probe))
    return network


def load_ensemble(run: Run, fold: int | None) -> TrainedNetwork:
    """Load all the networks whose mean predicts: the run's, or one fold's."""
    first = load_network(run, fold)
    if fold is None:
        others = run.results["predicting"][1:]
    else:
        others = [(fold, seed) for seed in range(1, run.results["members"])]
    return replace(first, others=[_read_network(run, *other) for other in others])


def _read_network(run: Run, fold: int, repeat: int = 0) -> TrainedNetwork:
    return rebuild_network(run.plan, run.weights(model_name(fold, repeat)), fold)


def load_predictor(run: Run, networks: TrainedNetwork, fold: int | None) -> Model:
    """Join these networks with the forests, the calibration and the domain of the same folds."""
    task, level = run.task, run.task.level
    if task.known is None:
        return Model(networks)
    train = run.learned_from(fold)
    model = Model(networks, domain=ApplicabilityDomain.fit(task, train, run.vocabulary.attributes))

    if run.data.smiles and level.pooled:
        model.training_items = TrainingMolecules(run.data, train)
    elif level.mapped is level:
        stored = fold is None or not run.plan.supervised
        embeddings = run.stored_embeddings("encoder") if stored else networks.embeddings(run.data)
        model.training_items = TrainingEmbeddings(embeddings[train])
    elif fold is not None:
        model.graph = level.seen_by(train)

    if run.has_forest:
        numbers = range(len(run.splits.folds)) if fold is None else [fold]
        with run.folder.reading(FORESTS):
            arrays = [run.folder.read_arrays(FORESTS, f"fold{number}.") for number in numbers]
            model.forests = [Forest(**forest) for forest in arrays]
    model.calibrate = partial(calibrate, run, model)
    return model


def calibrate(run: Run, model: Model) -> dict[str, Calibration]:
    """Calibrate each of the model's predictors on the run's held-out predictions."""
    folds = run.splits.folds
    # A lone split's test items are left untouched, where its validation predictions were stored.
    on_validation = len(folds) == 1 and run.has_output("validation")
    if on_validation:
        items = folds[0].validation
        fold_numbers = np.zeros(len(items), int)
    else:
        items, fold_numbers = run.splits.rows(run.task.level)
    tested = fold_numbers >= 0

    distances = None
    molecules = model.training_items
    if isinstance(molecules, TrainingMolecules) and not run.task.target.classes:
        distances = np.zeros(len(items))
        for fold in folds:
            rows = fold_numbers == fold.number
            if rows.any():
                bits = molecules.bits[items[rows]]
                distances[rows] = 1 - molecules.nearest(bits, run.train_indices(fold.number))[1]
        distances = distances[tested]

    calibrations = {}
    for by in PREDICTORS if model.forests else ["network"]:
        predictions = run.stored_predictions("validation" if on_validation else "probabilities", by)
        calibrations[by] = Calibration.fit(
            run.task.target, items[tested], predictions[tested], distances
        )
    return calibrations
