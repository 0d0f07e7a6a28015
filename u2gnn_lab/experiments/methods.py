"""How each kind of model turns a trial into a record. Test graphs are scored, and nothing more."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.devices import claim_device
from u2gnn_lab.engine.inference import graph_embeddings
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.errors import LabError, out_of_memory
from u2gnn_lab.evaluation import kernels
from u2gnn_lab.evaluation.baselines import histograms, majority
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import Matrix, Probe, probe_folds
from u2gnn_lab.experiments.networks import score_network
from u2gnn_lab.experiments.trials import Reading, Record, Trial, best_of, judge
from u2gnn_lab.training.fit import prepare, start_session
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.threads import threads

SVM_COSTS = (0.1, 1, 10, 100, 1000)


def perform(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Run a trial on one thread, so that its result is the same in any process.

    Whatever goes wrong is the record's `error`, so that the other trials can go on.
    """
    try:
        with claim_device(trial.config.device or "cpu") as device, threads(1), threadpool_limits(1):
            placed, start = trial.config.replace(device=device), time.monotonic()
            record = METHODS[trial.method](data, splits, replace(trial, config=placed))
            return replace(record, seconds=time.monotonic() - start, device=device)
    except LabError as error:
        return Record(error=str(error))
    except Exception as error:
        if out_of_memory(error):
            return Record(error="Out of memory.")
        return Record(error=f"{type(error).__name__}: {error}")


def _majority(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    config = trial.config.resolve()
    inner = [replace(f, validation=f.validation[:0], test=f.validation) for f in splits.folds]
    validation = majority(data, replace(splits, folds=inner), config).folds
    test = majority(data, splits, config).folds
    return Record([Reading(a, 0.0, b, {}) for a, b in zip(validation, test, strict=True)])


def _histogram(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    x = histograms(data)
    x = x.log1p() if trial.settings["log"] else x
    return _probe(x * trial.settings["scale"], data, splits, trial.config.resolve())


def _wl(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    labelled = len(data.label_names) > 1 and trial.config.features != "degree"
    labels = data.node_labels if labelled else data.degrees
    assert labels is not None
    return _svm(kernels.wl_kernel(data, labels, **trial.settings), data, splits, trial)


def _graphlet(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    kernel = kernels.graphlet_kernel(data, seed=trial.config.seed, **trial.settings)
    return _svm(kernel, data, splits, trial)


def _untrained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    config, vocabulary = prepare(data, trial.config)
    inputs = Inputs(data, vocabulary, config, torch.device(config.device))
    model = Session.final_learner(inputs).initial_model(inputs, len(data.classes))
    return _probe(graph_embeddings(model, inputs) * model.sum_scale.numpy(), data, splits, config)


def _u2gnn(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    config, vocabulary = prepare(data, trial.config)
    session = start_session(data, config, vocabulary, splits, final=False)
    while session.epoch < config.epochs:
        session.advance()
    if config.mode == "unsupervised":
        return _probe(probed_embeddings(session), data, splits, config)
    outcome, losses = session.outcome(), session.curves["validation_loss"]
    test, epochs = outcome.scores["u2gnn"].folds, [outcome.epochs[f.number] for f in splits.folds]
    return Record(
        [
            Reading(outcome.validation[k], float(losses[epoch - 1, k]), test[k], {"epoch": epoch})
            for k, epoch in enumerate(epochs)
        ],
        {name: s.folds for name, s in outcome.scores.items() if s.kind == "optimistic"},
    )


def probed_embeddings(session: Session) -> np.ndarray:
    """What an unsupervised run would be scored on, if it ended now."""
    if (table := session.table) is not None:
        return np.add.reduceat(table, session.data.graph_ptr[:-1])
    model = session.current_model()
    return graph_embeddings(model, session.inputs) * model.sum_scale.numpy()


def _probe(x: Matrix, data: GraphDataset, splits: Splits, config: Config) -> Record:
    """Validate on the training graphs' fit; test, as a run does, on the fit to both parts."""
    y, readings = data.y, []
    assert y is not None
    for fold, test in zip(splits.folds, probe_folds(x, data, splits, config)[0], strict=True):
        probe = Probe.fit(x[fold.train], y[fold.train], len(data.classes), config.class_weights)
        logits = np.log(probe.probabilities(x[fold.validation]).clip(1e-300))
        readings.append(Reading(*judge(logits, y[fold.validation], config), test, {}))
    return Record(readings)


def _svm(kernel: np.ndarray, data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """The cost C is to a kernel what the epoch is to a network: chosen within the trial."""
    config, readings = trial.config.resolve(), []
    weights = "balanced" if config.class_weights else None

    def read(train: np.ndarray, graphs: np.ndarray, cost: float) -> tuple[float, float]:
        assert data.y is not None
        scores = kernels.svm_scores(
            kernel, train, data.y[train], graphs, len(data.classes), C=cost, class_weight=weights
        )
        return judge(scores, data.y[graphs], config)

    for fold in splits.folds:
        judged = [read(fold.train, fold.validation, cost) for cost in SVM_COSTS]
        best = best_of(judged, config.selection)
        test = read(fold.known, fold.test, SVM_COSTS[best])[0]
        readings.append(Reading(*judged[best], test, {"C": SVM_COSTS[best]}))
    return Record(readings)


METHODS: dict[str, Callable[[GraphDataset, Splits, Trial], Record]] = {
    "majority": _majority,
    "histogram": _histogram,
    "wl": _wl,
    "graphlet": _graphlet,
    **dict.fromkeys(("gcn", "graphsage", "gat", "gin"), score_network),
    "untrained": _untrained,
    "u2gnn": _u2gnn,
}
