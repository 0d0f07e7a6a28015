"""The results of a finished session: its models, and their scores on the test items."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from u2gnn_lab.evaluation.folds import Splits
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
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.session import Session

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
