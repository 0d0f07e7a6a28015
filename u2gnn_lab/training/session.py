"""A whole cross-validation in memory: training every fold's model, and then scoring them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.evaluation.probe import Probe, probe_folds
from u2gnn_lab.evaluation.scores import (
    Difference,
    Score,
    Scores,
    also_reported,
    optimistic_readings,
    overlap,
    paired_difference,
)
from u2gnn_lab.training.learner import Learner, Row
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.trainer import (
    AutogradTrainer,
    OnStep,
    Trainer,
    Worker,
    forked,
    is_large,
    threads,
    two_at_a_time,
)

Trainers = Callable[[list[Learner], str], list[Trainer]]
"""Makes the trainers of these learners, on this device."""


def autograd_trainers(learners: list[Learner], device: str) -> list[Trainer]:
    return [AutogradTrainer(learner, device) for learner in learners]


class Session:
    """With targets, each fold and seed has a model. Without them, each seed has one model.

    `state()` and the history together are a checkpoint.
    """

    def __init__(self, plan: Plan, device: str, trainers: Trainers = autograd_trainers) -> None:
        self.plan, self.config, self.device = plan, plan.config, device
        self.splits = plan.splits
        self.folds = plan.splits.folds if plan.supervised else []
        self.members = plan.members(len(self.folds))
        parts: Sequence[Fold | None] = [*self.folds] or [None]
        self.learners = [
            plan.learner(fold, repeat)
            for repeat in range(self.config.repeats * self.members)
            for fold in parts
        ]
        self.trainers = trainers(self.learners, device)
        self._places = [
            (trainer, place) for trainer in self.trainers for place in range(len(trainer.learners))
        ]
        self._workers: list[Worker] = []

    @property
    def epoch(self) -> int:
        return min(learner.epoch for learner in self.learners)

    @property
    def steps_per_epoch(self) -> int:
        """Count the steps that this process takes, and so reports."""
        return sum(trainer.steps_per_epoch for trainer in self._local_trainers)

    @property
    def _local_trainers(self) -> list[Trainer]:
        """List those that no other process has taken over. The first is always among them."""
        elsewhere = sum(len(worker.trainers) for worker in self._workers)
        return self.trainers[: len(self.trainers) - elsewhere]

    def trained_network(self, learner: int = 0) -> TrainedNetwork:
        trainer, place = self._places[learner]
        return trainer.trained_network(place)

    def objective_state(self, learner: int = 0) -> dict[str, np.ndarray]:
        state = self._places[learner][0].objective_state()
        return {name: x.cpu().numpy() for name, x in state.items()}

    def table(self, learner: int = 0) -> np.ndarray | None:
        return self.objective_state(learner)["table.weight"] if self.config.has_table else None

    def probed(self, learner: int = 0) -> np.ndarray:
        """Return the embeddings that an unsupervised learner would be scored on, if it ended."""
        table = self.table(learner)
        if table is not None:
            return self.plan.task.level.read_out(table)
        model = self.trained_network(learner)
        return model.embeddings(self.plan.inputs) * model.sum_scale

    def advance(self, on_step: OnStep = lambda: None) -> None:
        """Train every model for one more epoch."""
        self._train_here(on_step)
        for worker in self._workers:
            worker.receive_epoch()
        if self.folds:  # only to show what choosing on the test items would read
            scores = self.test_scores([learner.test_outputs for learner in self.learners])
            each_learner = scores.repeat(self.members, 0).flat
            for learner, score in zip(self.learners, each_learner, strict=True):
                learner.history[-1]["test_score"] = float(score)

    def _train_here(self, on_step: OnStep) -> None:
        """Train this process's models, two at a time where that is faster.

        The threads that each gets affect its rounding, so they are the same in every epoch.
        Small steps get one: on a busy machine, each operation would wait for the others.
        """

        def run_epoch(trainer: Trainer, on_step: OnStep) -> None:
            trainer.learners[0].on_step = on_step
            trainer.run_epoch()

        trainers, cores = self._local_trainers, torch.get_num_threads()
        jobs = [partial(run_epoch, trainer) for trainer in trainers]
        models = sum(len(trainer.learners) for trainer in trainers[:2])
        large = is_large(self.plan, models)
        in_pairs = self.device == "cpu" and min(len(jobs), cores, self.config.group_size) > 1
        # Another network's large steps keep all the cores, as its dropout may rule out pairs.
        in_pairs = in_pairs and (self.plan.is_u2gnn if large else models == 2)
        threads_each = cores // 2 if in_pairs else cores
        with threads(threads_each if large else 1):
            if in_pairs and not any(trainer.random for trainer in trainers):
                two_at_a_time(jobs, on_step)
            else:
                for job in jobs:
                    job(on_step)

    def averaged(self, outputs: list[np.ndarray]) -> list[list[np.ndarray]]:
        """Average the learners' outputs over each ensemble. Indexed by repeat, then by fold."""
        count, members = len(self.folds), self.members
        return [
            [np.mean(outputs[k::count][first : first + members], axis=0) for k in range(count)]
            for first in range(0, self.config.repeats * members, members)
        ]

    def test_scores(self, outputs: list[np.ndarray]) -> np.ndarray:
        """Score the learners' outputs for their test items. The shape is (repeats, folds)."""
        target, items = self.plan.task.target, [fold.test for fold in self.folds]
        repeats = [[target.decode(x) for x in repeat] for repeat in self.averaged(outputs)]
        return np.array([target.measure_folds(repeat, items, self.config) for repeat in repeats])

    def outputs(self, part: str) -> list[np.ndarray]:
        return [x for trainer in self.trainers for x in trainer.outputs(part)]

    def finish(self, on_epoch: OnStep = lambda: None, on_step: OnStep = lambda: None) -> None:
        """Train the remaining epochs, and then load each model's weights of its best one."""
        with forked(self.trainers) as self._workers:
            while self.epoch < self.config.epochs:
                self.advance(on_step)
                on_epoch()
        self._workers = []
        for trainer in self.trainers:
            trainer.restore_best_weights()

    def rows(self, epoch: int) -> list[Row]:
        """Return the history of one finished epoch: a row for each fold and seed."""
        several_seeds = self.config.repeats * self.members > 1
        return [
            {"epoch": epoch, "fold": learner.fold}
            | ({"repeat": learner.repeat} if several_seeds else {})
            | learner.history[epoch - 1]
            for learner in self.learners
        ]

    def state(self) -> dict[str, Tensor]:
        """Collect it under each learner's name, as another device may group them differently."""
        state = {"epoch": torch.tensor(self.epoch)}
        for trainer in self._local_trainers:
            state |= trainer.state()
        for worker in self._workers:
            state |= worker.state
        return state

    def remember(self, history: list[list[Row]]) -> None:
        """Give the learners the rows of the epochs that they finished before a checkpoint."""
        for rows in history:
            for learner, row in zip(self.learners, rows, strict=True):
                learner.remember(row)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Load a checkpoint's weights and optimisers. Call `remember` first."""
        for trainer in self.trainers:
            trainer.restore(state)


_SOURCES = {"table": "table rows", "encoder": "encodings"}
TRAINING_EFFECTS = {
    "better": "helped",
    "worse": "did harm",
    "unclear": "made no clear difference",
    "no verdict": "had too few folds to be judged",
}


@dataclass
class Outcome:
    models: dict[str, TrainedNetwork]  # by `model_name`. The first one's embeddings are shown
    scores: Scores = field(default_factory=Scores)  # the model's own readings, no baselines
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)  # of the items, by source
    test: list[np.ndarray] = field(default_factory=list)  # each fold's predictions, first repeat
    validation: list[np.ndarray] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)  # each fold's, of the encodings


def outcome(session: Session) -> Outcome:
    """Score a session. Call it after `session.finish()`."""
    learners = enumerate(session.learners)
    result = Outcome({learner.name: session.trained_network(k) for k, learner in learners})
    if session.folds:
        _test(session, result)
    elif not session.plan.supervised:
        _probe(session, result)
    return result


def _test(session: Session, result: Outcome) -> None:
    """Score each fold's supervised model on its test items."""
    plan, config, splits = session.plan, session.config, session.splits
    decode = plan.task.target.decode
    outputs = session.outputs("test")
    result.test = [decode(x) for x in session.averaged(outputs)[0]]
    result.validation = [decode(x) for x in session.averaged(session.outputs("validation"))[0]]
    how = f"epoch chosen on validation {plan.task.level.noun}s"
    if config.burn_in == 1 or not len(splits.folds[0].validation):
        how = "the last epoch"
    if session.members > 1:
        how += f"; the mean of {session.members} models"
    protocol = f"{splits.description}; {how}"
    score = Score.of(plan.name, session.test_scores(outputs), config.metric, protocol)
    also = also_reported(result.test, plan.task, splits, config)
    result.scores["u2gnn"] = replace(score, also=also)
    result.scores |= optimistic_scores(session)
    result.embeddings["encoder"] = next(iter(result.models.values())).embeddings(plan.inputs)


def optimistic_scores(session: Session) -> Scores:
    """Return the scores that choosing the epoch on the test items would give."""
    histories = [learner.history for learner in session.learners]
    curves = np.array([[row["test_score"] for row in history] for history in histories])
    test = curves.T.reshape(session.epoch, -1, len(session.folds))[:, :: session.members]
    items = f"{session.plan.task.level.noun}s"
    return optimistic_readings(test, session.config.metric, session.splits.description, items)


def _probe(session: Session, result: Outcome) -> None:
    """Fit a linear model to the embeddings, fold by fold: the last line of Algorithm 1."""
    plan, config, splits, task = session.plan, session.config, session.splits, session.plan.task
    readings: dict[str, list[list[float]]] = {}
    for k, model in enumerate(result.models.values()):
        untrained = replace(model, wrapped=session.learners[k].model)
        embeddings = {"table": session.probed(k)} if config.has_table else {}
        embeddings["encoder"] = model.embeddings(plan.inputs)
        embeddings["untrained"] = untrained.embeddings(plan.inputs)
        result.embeddings = result.embeddings or embeddings
        if not splits.folds:
            return
        for source, x in embeddings.items():
            scaled = x if source == "table" else x * model.sum_scale
            scores, predictions, probes = probe_folds(scaled, task, splits, config)
            readings.setdefault(source, []).append(scores)
            result.test = result.test or predictions
            if source == "encoder":
                result.probes = result.probes or probes
                model.set_probe(Probe.mean(probes))

    before = Score.of("Untrained encoder", readings.pop("untrained"), config.metric, "", "baseline")
    for source, repeats in readings.items():
        protocol = f"{splits.description}; {task.target.probe_name} on the last epoch's embeddings"
        if source == "table":
            protocol += f"; {config.negatives} negatives"
        label = f"{plan.name}, {task.level.read_out_as}{_SOURCES[source]}"
        result.scores[source] = Score.of(label, repeats, config.metric, protocol)
    finding = describe_training(result.scores["encoder"], before, splits)
    protocol = f"{splits.description}; the same encoder before training. {finding}"
    result.scores["untrained"] = replace(before, protocol=protocol)


def training_gain(trained: Score, untrained: Score, splits: Splits) -> Difference:
    """Compare an encoder with itself before training, fold by fold."""
    return paired_difference(trained.folds, untrained.folds, overlap(splits))


def describe_training(trained: Score, untrained: Score, splits: Splits) -> str:
    """Say whether training helped, as `training_gain` finds."""
    gain = training_gain(trained, untrained, splits)
    change = trained.gap(trained.mean, untrained.mean)
    effect = TRAINING_EFFECTS[gain.verdict(trained.metric)]
    if np.isnan(gain.low):
        return f"Training {effect}: {change}"
    low, high = (trained.number(end, signed=True) for end in (gain.low, gain.high))
    return f"Training {effect}: {change} (95% interval {low} to {high})"
