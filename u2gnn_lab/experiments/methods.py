"""How each kind of model turns a trial into a record. Test items are scored, and nothing more."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.devices import claim_device
from u2gnn_lab.errors import LabError, out_of_memory
from u2gnn_lab.evaluation import baselines, descriptors, kernels
from u2gnn_lab.evaluation.baselines import Predictor
from u2gnn_lab.evaluation.estimators import estimator_outputs, unlabelled_graphs
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.trials import Reading, Record, Trial, averaged, best_of
from u2gnn_lab.model.baselines import BaselineNetwork
from u2gnn_lab.model.node_baselines import NodeNetwork
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import Matrix, Target
from u2gnn_lab.training.acceleration import DIFFERS, choose_trainer, obstacle
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.memory import require_memory
from u2gnn_lab.training.setup import Setup, prepare
from u2gnn_lab.training.supervised import SupervisedSession
from u2gnn_lab.training.threads import threads
from u2gnn_lab.training.unsupervised import UnsupervisedSession

SVM_COSTS = (0.1, 1, 10, 100, 1000)
PATIENCE = 20  # epochs that a baseline network waits for a better validation reading
NODE_PATIENCE = 50  # where an epoch is one update
_UPDATES = 16  # of a baseline network in an epoch, while that keeps a batch from 16 to 128 graphs

Method = Callable[[GraphDataset, Splits, Trial], Record]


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


def _predictor(build: Callable[..., Predictor]) -> Method:
    """Validate on the training items' fit; test, as a run does, on all that the level allows."""

    def method(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
        task, config, readings = Task.of(data), trial.config.resolve(), []
        target, predict = task.target, build(task.target, config, **trial.settings)
        for fold in splits.folds:
            outputs = target.encode(predict(fold.train, fold.validation))
            judged = target.judge(outputs, fold.validation, fold.train, config)
            test = target.measure(predict(task.level.taught(fold), fold.test), fold.test, config)
            readings.append(Reading(*judged, test, {}))
        return Record(readings)

    return method


def _forest(describe: Callable[[GraphDataset], Matrix]) -> Method:
    return _predictor(
        lambda target, config, **own: baselines.forest(target, describe(target.data), config, **own)
    )


def _linear(describe: Callable[[GraphDataset], Any]) -> Method:
    def method(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
        x = describe(data).log1p() if trial.settings.get("log") else describe(data)
        return _probe(x * trial.settings["scale"], Task.of(data), splits, trial.config.resolve())

    return method


def _wl(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    labelled = len(data.label_names) > 1 and trial.config.features != "degree"
    labels = data.node_labels if labelled else data.degrees
    assert labels is not None
    return _svm(kernels.wl_kernel(data, labels, **trial.settings), data, splits, trial)


def _graphlet(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    kernel = kernels.graphlet_kernel(data, seed=trial.config.seed, **trial.settings)
    return _svm(kernel, data, splits, trial)


def _untrained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    setup, records = prepare(data, trial.config, trial.model), []
    for repeat in range(setup.config.repeats):
        model = setup.learner(repeat=repeat).model
        x = Fitted(setup, model).embeddings(data) * model.holder.sum_scale.numpy()
        records.append(_probe(x, setup.task, splits, setup.config))
    return replace(averaged(records), edited=DIFFERS in obstacle(setup))


def _trained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    setup = prepare(data, trial.config, trial.model, trial.loss)
    require_memory(setup, len(splits.folds))
    config, (trainer, notice) = setup.config, choose_trainer(setup)
    if setup.supervised:
        session = SupervisedSession(setup, splits, trainer, config.device, final=False)
        scores = session.finish().scores
        optimistic = {name: s.folds for name, s in scores.items() if s.kind == "optimistic"}
        record = replace(_readings(session), optimistic=optimistic)
    else:
        unsupervised = UnsupervisedSession(setup, splits, trainer, config.device)
        while unsupervised.epoch < config.epochs:
            unsupervised.advance()
        embeddings = map(unsupervised.probed, range(config.repeats))
        record = averaged([_probe(x, setup.task, splits, config) for x in embeddings])
    edited = trainer != "fast" and DIFFERS in obstacle(setup)
    return replace(record, edited=edited, notice=notice if setup.is_u2gnn else "")


def _baseline_network(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Fold by fold, so that each can stop when it has ceased to improve."""
    settings, known = dict(trial.settings), len(splits.folds[0].train)
    config = trial.config.replace(learning_rate=settings.pop("learning_rate"), label_smoothing=0.0)
    network: Any = partial(NodeNetwork, kind=trial.method, **settings)
    size, patience = OPTIONS["batch_size"].high, NODE_PATIENCE
    if Task.of(data).level.pooled:
        network = partial(
            BaselineNetwork, kind=trial.method, mean_size=data.sizes.mean(), **settings
        )
        size, patience = int(np.clip(known // _UPDATES, 16, 128)), PATIENCE
    setup: Setup = prepare(data, config.replace(batch_size=size), network)
    readings = []
    for fold in splits.folds:
        session = SupervisedSession(setup, replace(splits, folds=[fold]), "autograd", "cpu", False)
        while session.epoch < min(setup.config.epochs, session.chosen.max() + 1 + patience):
            session.advance()
        readings += _readings(session).readings
    return Record(readings)


def _readings(session: SupervisedSession) -> Record:
    curves = map(session.at_chosen, ("validation_score", "validation_loss", "test_score"))
    epochs = session.chosen.reshape(session.config.repeats, -1) + 1
    repeats = zip(*(values.tolist() for values in (*curves, epochs)), strict=True)
    return averaged(
        [
            Record([Reading(a, b, c, {"epoch": n}) for a, b, c, n in zip(*one, strict=True)])
            for one in repeats
        ]
    )


def _estimator(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """It has no settings to choose among, so it is fitted once, to all that a fold may see."""
    config, target, graphs = trial.config.resolve(), Task.of(data).target, unlabelled_graphs(data)
    tests = [
        target.measure(estimator_outputs(trial.model, graphs, target, fold), fold.test, config)
        for fold in splits.folds
    ]
    return Record([Reading(0.0, 0.0, test, {}) for test in tests])


def _probe(x: Matrix, task: Task, splits: Splits, config: Config) -> Record:
    def build(target: Target, config: Config) -> Predictor:
        return lambda train, items: target.decode(
            target.fit_probe(x, train, config)(x[items]), probe=True
        )

    return _predictor(build)(task.level.data, splits, Trial("", config))


def _svm(kernel: np.ndarray, data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """The cost C is to a kernel what the epoch is to a network: chosen within the trial."""
    config, target, readings = trial.config.resolve(), Task.of(data).target, []

    def read(train: np.ndarray, graphs: np.ndarray, cost: float) -> tuple[float, float]:
        outputs = target.svm_outputs(kernel, train, graphs, cost, config)
        return target.judge(outputs, graphs, train, config)

    for fold in splits.folds:
        judged = [read(fold.train, fold.validation, cost) for cost in SVM_COSTS]
        best = best_of(judged, config)
        test = read(fold.known, fold.test, SVM_COSTS[best])[0]
        readings.append(Reading(*judged[best], test, {"C": SVM_COSTS[best]}))
    return Record(readings)


METHODS: dict[str, Method] = {
    "majority": _predictor(lambda target, _: baselines.constant(target)),
    "histogram": _linear(descriptors.histograms),
    "features": _linear(descriptors.own_features),
    "propagation": _predictor(lambda target, _, reach: baselines.propagation(target, reach)),
    "fingerprint": _forest(descriptors.fingerprints),
    "topological": _forest(descriptors.topological_profiles),
    "wl": _wl,
    "graphlet": _graphlet,
    **dict.fromkeys(("gcn", "graphsage", "gat", "gin"), _baseline_network),
    "untrained": _untrained,
    "u2gnn": _trained,
    "estimator": _estimator,
}
