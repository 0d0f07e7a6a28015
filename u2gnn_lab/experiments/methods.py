"""How each kind of model turns a trial into a record. Test items are scored, and nothing more."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Iterable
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
from u2gnn_lab.model.zoo import BASELINES
from u2gnn_lab.model.zoo.kernels import awe_kernel, dgk_kernel, require_few_graphs, wl_kernel
from u2gnn_lab.runs.execute import choose_trainer, new_session
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan, prepare, require_memory
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.trainer import threads

# The graph kernels, as the registry names them: (graphs, graphs). None looks at a target.


def weisfeiler_lehman(data: GraphDataset, config: Config, iterations: int) -> np.ndarray:
    return wl_kernel(data, _labels(data, config), iterations)


def deep_graph_kernel(data: GraphDataset, config: Config, **settings: Any) -> np.ndarray:
    return dgk_kernel(data, _labels(data, config), seed=config.seed, **settings)


def anonymous_walks(data: GraphDataset, config: Config, **settings: Any) -> np.ndarray:
    return awe_kernel(data, seed=config.seed, **settings)


def _labels(data: GraphDataset, config: Config) -> np.ndarray:
    if data.node_labels is None or len(data.label_names) < 2 or config.features == "degree":
        return data.degrees
    return data.node_labels


def graphlets(data: GraphDataset, config: Config, size: int, samples: int) -> np.ndarray:
    """Count the shapes of random sets of 3 to `size` nodes. Node labels are ignored."""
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

Method = Callable[[GraphDataset, Splits, Trial], Record]


def perform(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Run a trial on one thread, so that its result is the same in any process.

    Whatever goes wrong is the record's `error`, so that the other trials can go on.
    """
    try:
        with (
            claim_device(trial.config.device or "cpu") as device,
            threads(1),
            threadpool_limits(1),
            own_code_errors(),
        ):
            placed, start = trial.config.replace(device=device), time.monotonic()
            record = METHODS[trial.method](data, splits, replace(trial, config=placed))
    except LabError as error:
        return Record(error=str(error))
    except Exception as error:
        if out_of_memory(error):
            return Record(error="Out of memory.")
        return Record(error=f"{type(error).__name__}: {error}")
    inputs = record.inputs
    if trial.method in BASELINES:
        inputs = baselines.in_words(BASELINES[trial.method].reads, Task.of(data))
    return replace(record, seconds=time.monotonic() - start, device=device, inputs=inputs)


def _baseline(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    task, config = Task.of(data), trial.config.resolve()
    predict = baselines.predictor(trial.method, task.target, config, **trial.settings)
    return _fitted(predict, task, splits, config)


def _fitted(predict: Predictor, task: Task, splits: Splits, config: Config) -> Record:
    """Validate a fit to the training items. Test, as a run does, a fit to all that may be used."""
    target, readings = task.target, []
    tests = score_folds(baselines.predictions_of(predict, task, splits), task, splits, config)
    for fold, test in zip(splits.folds, tests, strict=True):
        outputs = target.encode(predict(fold.train, fold.validation))
        judged = target.validate(outputs, fold.validation, fold.train, config)
        readings.append(Reading(*judged, test, {}))
    return Record(readings)


def _forest(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Test the very forest that validation has checked, as a run does."""
    task, config = Task.of(data), trial.config.resolve()
    predict = baselines.predictor(trial.method, task.target, config, **trial.settings)
    judged, tested = [], []
    for fold in splits.folds:
        predictions = predict(fold.train, np.r_[fold.validation, fold.test])
        validation, test = np.split(predictions, [len(fold.validation)])
        outputs = task.target.encode(validation)
        judged.append(task.target.validate(outputs, fold.validation, fold.train, config))
        tested.append(test)
    tests = score_folds(tested, task, splits, config)
    return Record([Reading(*pair, test, {}) for pair, test in zip(judged, tests, strict=True)])


def _kernel(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Fit an SVM on a graph kernel, and choose its cost C on the validation set."""
    config, task = trial.config.resolve(), Task.of(data)
    kernel = globals()[BASELINES[trial.method].code](data, config, **trial.settings)
    target, readings, tested = task.target, [], []
    for fold in splits.folds:
        judged = []
        for cost in SVM_COSTS:
            outputs = svm_outputs(kernel, cost, target, fold.train, fold.validation, config)
            judged.append(target.validate(outputs, fold.validation, fold.train, config))
        best = best_of(judged, config)
        readings.append(Reading(*judged[best], np.nan, {"C": SVM_COSTS[best]}))
        outputs = svm_outputs(kernel, SVM_COSTS[best], target, fold.known, fold.test, config)
        tested.append(target.decode(outputs))
    tests = score_folds(tested, task, splits, config)
    return Record([x._replace(test=test) for x, test in zip(readings, tests, strict=True)])


def _estimator(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Fit a scikit-learn estimator. It needs validation only to choose among a grid's settings."""
    from sklearn.base import clone

    task, graphs, config = Task.of(data), unlabelled_graphs(data), trial.config.resolve()
    estimator = clone(trial.model).set_params(**trial.settings) if trial.settings else trial.model
    predict = partial(estimator_outputs, estimator, lambda at: [graphs[g] for g in at], task.target)
    if trial.settings:
        record = _fitted(predict, task, splits, config)
    else:
        tests = score_folds(baselines.predictions_of(predict, task, splits), task, splits, config)
        record = Record([Reading(0.0, 0.0, test, {}) for test in tests])
    return replace(record, inputs="NetworkX graphs")


def _probed(embeddings: Iterable[Matrix], plan: Plan, splits: Splits) -> Record:
    """Score a linear probe of each seed's embeddings."""
    probes = (baselines.linear(plan.task.target, plan.config, x) for x in embeddings)
    return averaged([_fitted(probe, plan.task, splits, plan.config) for probe in probes])


def _untrained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    plan = prepare(data, trial.config, trial.builder)
    seeds = range(plan.config.repeats)
    networks = (TrainedNetwork(plan, plan.learner(repeat=seed).model) for seed in seeds)
    embeddings = (network.embeddings(data) * network.sum_scale for network in networks)
    return replace(_probed(embeddings, plan, splits), inputs=_inputs(plan))


def _trained(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    """Train any network exactly as `train` does."""
    plan = replace(prepare(data, trial.config, trial.builder, trial.loss), init=trial.init)
    require_memory(plan, len(splits.folds))
    trainer, notice = choose_trainer(plan)
    session = new_session(plan.with_folds(splits), trainer, plan.config.device)
    session.finish()
    if plan.supervised:
        record = _readings(session)
    else:
        record = _probed(map(session.probed, range(plan.config.repeats)), plan, splits)
    return replace(record, notice=notice, inputs=_inputs(plan))


def _inputs(plan: Plan) -> str:
    """Count the features that a network reads."""
    edge_features = plan.vocabulary.edge_width - 1  # the first column only marks a neighbour
    if edge_features > 0 and plan.reads_edges:
        return f"{plan.vocabulary.width} node and {edge_features} edge features"
    return f"{plan.vocabulary.width} node features" + (" only" if edge_features > 0 else "")


def _readings(session: Session) -> Record:
    target, config, records = session.plan.task.target, session.config, []
    tests = session.test_scores(session.outputs("test")).tolist()
    epochs = np.reshape([learner.best_epoch for learner in session.learners], (-1, len(tests[0])))
    for repeat, outputs in enumerate(session.averaged(session.outputs("validation"))):
        readings = []
        for number, fold in enumerate(session.folds):
            judged = target.validate(outputs[number], fold.validation, fold.train, config)
            epoch = int(epochs[repeat * session.members, number])
            readings.append(Reading(*judged, tests[repeat][number], {"epoch": epoch}))
        records.append(Record(readings))
    return averaged(records)


_BY_KIND = {"predictor": _baseline, "closeness": _baseline, "forest": _forest, "kernel": _kernel}
METHODS: dict[str, Method] = {
    **{name: _BY_KIND[entry.kind] for name, entry in BASELINES.items() if entry.kind in _BY_KIND},
    "untrained": _untrained,
    "u2gnn": _trained,
    "estimator": _estimator,
}
