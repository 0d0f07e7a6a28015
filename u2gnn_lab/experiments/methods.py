"""How each kind of model turns a trial into a record. Test items are scored, and nothing more."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from u2gnn_lab._util.devices import claim_device
from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.duplicates import adjacencies
from u2gnn_lab.errors import LabError, out_of_memory
from u2gnn_lab.evaluation import baselines
from u2gnn_lab.evaluation.baselines import Predictor
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import Matrix, estimator_outputs, svm_outputs, unlabelled_graphs
from u2gnn_lab.evaluation.scores import score_folds
from u2gnn_lab.experiments.trials import Reading, Record, Trial, averaged, best_of
from u2gnn_lab.model.loading import BUNDLED, load_model
from u2gnn_lab.model.zoo.convolutions import GraphNetwork, NodeNetwork
from u2gnn_lab.model.zoo.kernels import awe_kernel, dgk_kernel, require_few_graphs, wl_kernel
from u2gnn_lab.runs.execute import choose_trainer, new_session
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.links import Links
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.outcome import optimistic_scores
from u2gnn_lab.training.plan import prepare, require_memory
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.trainer import threads

# The graph kernels, as `compare` calls them: (graphs, graphs). None looks at a target.


def weisfeiler_lehman(data: GraphDataset, config: Config, iterations: int) -> np.ndarray:
    return wl_kernel(data, _labels(data, config), iterations)


def deep(data: GraphDataset, config: Config, **settings: Any) -> np.ndarray:
    return dgk_kernel(data, _labels(data, config), seed=config.seed, **settings)


def anonymous_walks(data: GraphDataset, config: Config, **settings: Any) -> np.ndarray:
    return awe_kernel(data, seed=config.seed, **settings)


def _labels(data: GraphDataset, config: Config) -> np.ndarray:
    if data.node_labels is None or len(data.label_names) < 2 or config.features == "degree":
        return data.degrees
    return data.node_labels


def graphlets(data: GraphDataset, config: Config, size: int, samples: int) -> np.ndarray:
    """From the shapes of random sets of 3 to `size` nodes. It ignores node labels."""
    require_few_graphs(data)
    kernel = _grakel().GraphletSampling(
        k=size, sampling={"n_samples": samples}, random_state=config.seed, normalize=True
    )
    return kernel.fit_transform([links.toarray()] for links in adjacencies(data))


def _grakel() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            import grakel
    except ImportError as error:
        raise LabError(
            f"This needs GraKeL, which could not be imported ({error}). GraKeL exists for Python "
            "3.11 and 3.12: install U2GNN Lab on one of those, and it comes along."
        ) from error
    return grakel


SVM_COSTS = (0.1, 1, 10, 100, 1000)
_PATIENCE, _LEAST_UPDATES = 20, 50  # epochs, and updates, that a baseline network waits to improve
_UPDATES = 16  # of a baseline network in an epoch, while that keeps a batch from 16 to 128 graphs

Method = Callable[[GraphDataset, Splits, Trial], Record]


def perform(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Run a trial on one thread, so that its result is the same in any process.

    Whatever goes wrong is the record's `error`, so that the other trials can go on.
    """
    try:
        with (
            claim_device(trial.config.device or "cpu") as device, threads(1), threadpool_limits(1),
            own_code_errors(),
        ):  # fmt: skip
            placed, start = trial.config.replace(device=device), time.monotonic()
            record = METHODS[trial.method](data, splits, replace(trial, config=placed))
            return replace(record, seconds=time.monotonic() - start, device=device)
    except LabError as error:
        return Record(error=str(error))
    except Exception as error:
        if out_of_memory(error):
            return Record(error="Out of memory.")
        return Record(error=f"{type(error).__name__}: {error}")


def _baseline(build: Callable[..., Predictor]) -> Method:
    """Validate on the training items' fit; test, as a run does, on all that the level allows."""

    def method(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
        task, config, readings = Task.of(data), trial.config.resolve(), []
        target, predict = task.target, build(task.target, config, **trial.settings)
        tests = score_folds(baselines.predictions_of(predict, task, splits), task, splits, config)
        for fold, test in zip(splits.folds, tests, strict=True):
            outputs = target.encode(predict(fold.train, fold.validation))
            judged = target.validate(outputs, fold.validation, fold.train, config)
            readings.append(Reading(*judged, test, {}))
        return Record(readings)

    return method


def _forest(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """As in a run: the forest that validation has checked is the one that is tested."""
    target, config, readings = Task.of(data).target, trial.config.resolve(), []
    predict = baselines.extra_trees(target, config, **trial.settings)
    for fold in splits.folds:
        found = predict(fold.train, np.r_[fold.validation, fold.test])
        validation, test = np.split(found, [len(fold.validation)])
        judged = target.validate(target.encode(validation), fold.validation, fold.train, config)
        readings.append(Reading(*judged, target.measure(test, fold.test, config), {}))
    return Record(readings)


def _probed(x: Matrix, data: GraphDataset, splits: Splits, config: Config) -> Record:
    return _baseline(baselines.linear)(data, splits, Trial("", config, {"x": x}))


def _kernel(compute: Callable[..., np.ndarray]) -> Method:
    """An SVM, whose cost C is chosen on the validation set."""

    def method(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
        config, target, readings = trial.config.resolve(), Task.of(data).target, []
        kernel = compute(data, config, **trial.settings)

        def read(train: np.ndarray, graphs: np.ndarray, cost: float) -> tuple[float, float]:
            outputs = svm_outputs(kernel, cost, target, train, graphs, config)
            return target.validate(outputs, graphs, train, config)

        for fold in splits.folds:
            judged = [read(fold.train, fold.validation, cost) for cost in SVM_COSTS]
            best = best_of(judged, config)
            test = read(fold.known, fold.test, SVM_COSTS[best])[0]
            readings.append(Reading(*judged[best], test, {"C": SVM_COSTS[best]}))
        return Record(readings)

    return method


def _estimator(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """It has no settings to choose among, so it is fitted once, to all that a fold may see."""
    task, graphs = Task.of(data), unlabelled_graphs(data)
    predict = partial(
        estimator_outputs, trial.model, lambda at: [graphs[g] for g in at], task.target
    )
    found = baselines.predictions_of(predict, task, splits)
    tests = score_folds(found, task, splits, trial.config.resolve())
    return Record([Reading(0.0, 0.0, test, {}) for test in tests])


def _untrained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    plan = prepare(data, trial.config, trial.model)
    models = (
        TrainedNetwork(plan, plan.learner(repeat=n).model) for n in range(plan.config.repeats)
    )
    embeddings = (model.embeddings(data) * model.sum_scale for model in models)
    return averaged([_probed(x, data, splits, plan.config) for x in embeddings])


def _trained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    plan = replace(prepare(data, trial.config, trial.model, trial.loss), init=trial.init)
    require_memory(plan, len(splits.folds))
    config, (trainer, notice) = plan.config, choose_trainer(plan)
    session = new_session(plan.with_folds(splits), trainer, config.device)
    session.finish()
    if not plan.supervised:
        embeddings = map(session.probed, range(config.repeats))
        return replace(
            averaged([_probed(x, data, splits, config) for x in embeddings]), notice=notice
        )
    optimistic = {name: score.folds for name, score in optimistic_scores(session).items()}
    return replace(_readings(session), optimistic=optimistic, notice=notice)


def _network(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Fold by fold, so that each can stop when it has ceased to improve."""
    level, keywords = Task.of(data).level, dict(trial.settings)
    if trial.method in BUNDLED:
        network: Any = load_model(trial.method)
    else:
        network = partial(GraphNetwork if level.pooled else NodeNetwork, kind=trial.method)
    size = np.clip(len(splits.folds[0].train) // _UPDATES, 16, 128) if level.pooled else len(level)
    config = trial.config.replace(
        preset="paper", label_smoothing=0.0, learning_rate=keywords.pop("learning_rate"),
        batch_size=keywords.pop("batch_size", int(size)),
    )  # fmt: skip
    plan, readings = prepare(data, config, partial(network, **keywords)), []
    for fold in splits.folds:
        session = Session(plan.with_folds(replace(splits, folds=[fold])), plan.config.device)
        session.finish(patience=max(_PATIENCE, _LEAST_UPDATES // len(session.learners[0].sizes)))
        readings += _readings(session).readings
    return Record(readings)


def _readings(session: Session) -> Record:
    target, config, records = session.plan.task.target, session.config, []
    tests = session.test_scores(session.outputs("test")).tolist()
    epochs = np.reshape([one.best_epoch for one in session.learners], (-1, len(session.folds)))
    for repeat, outputs in enumerate(session.averaged(session.outputs("validation"))):
        chosen = epochs[repeat * session.members].tolist()
        folds = zip(session.folds, outputs, tests[repeat], chosen, strict=True)
        records.append(Record([
            Reading(*target.validate(x, fold.validation, fold.train, config), test, {"epoch": n})
            for fold, x, test, n in folds
        ]))  # fmt: skip
    return averaged(records)


METHODS: dict[str, Method] = {
    "majority": _baseline(baselines.constant),
    "histogram": _baseline(baselines.histogram),
    "features": _baseline(baselines.features),
    "propagation": _baseline(baselines.propagation),
    **{name: _baseline(baselines.BASELINES[name][2]) for name in Links.baselines},
    "forest": _forest,
    "fingerprint": _baseline(baselines.fingerprint_forest),
    "topological": _baseline(baselines.topological_forest),
    "wl": _kernel(weisfeiler_lehman),
    "graphlet": _kernel(graphlets),
    "dgk": _kernel(deep),
    "awe": _kernel(anonymous_walks),
    **dict.fromkeys(("gcn", "graphsage", "gat", "gin", *BUNDLED), _network),
    "untrained": _untrained,
    "u2gnn": _trained,
    "estimator": _estimator,
}
