"""What a finished session gives: its models, and their scores on the test items."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import Probe, probe_folds
from u2gnn_lab.evaluation.scores import (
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


@dataclass
class Outcome:
    models: dict[str, TrainedNetwork]  # by `model_name`. The first one's embeddings are shown
    scores: Scores = field(default_factory=Scores)  # the model's own readings, no baselines
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)  # of the items, by source
    test: list[np.ndarray] = field(default_factory=list)  # each fold's predictions, first repeat
    validation: list[np.ndarray] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)  # each fold's, of the encodings


def outcome(session: Session) -> Outcome:
    """After `session.finish()`."""
    found = Outcome(
        {one.name: session.trained_network(k) for k, one in enumerate(session.learners)}
    )
    if session.folds:
        _test(session, found)
    elif not session.plan.supervised:
        _probe(session, found)
    return found


def _test(session: Session, found: Outcome) -> None:
    plan, config, splits = session.plan, session.config, session.splits
    outputs = session.outputs("test")
    found.test = [*map(plan.task.target.decode, session.averaged(outputs)[0])]
    found.validation = [
        *map(plan.task.target.decode, session.averaged(session.outputs("validation"))[0])
    ]
    items = f"{plan.task.level.noun}s"
    how = f"epoch chosen on validation {items}"
    if config.burn_in == 1 or not len(splits.folds[0].validation):
        how = "the last epoch"
    if session.members > 1:
        how += f"; the mean of {session.members} models"
    protocol = f"{splits.description}; {how}"
    found.scores["u2gnn"] = Score.of(
        plan.name, session.test_scores(outputs), config.metric, protocol
    )
    also = also_reported(found.test, plan.task, splits, config)
    found.scores["u2gnn"] = replace(found.scores["u2gnn"], also=also)
    found.scores |= optimistic_scores(session)
    found.embeddings["encoder"] = next(iter(found.models.values())).embeddings(plan.inputs)


def optimistic_scores(session: Session) -> Scores:
    curves = np.array([[row["test_score"] for row in one.history] for one in session.learners])
    test = curves.T.reshape(session.epoch, -1, len(session.folds))[:, :: session.members]
    items = f"{session.plan.task.level.noun}s"
    return optimistic_readings(test, session.config.metric, session.splits.description, items)


def _probe(session: Session, found: Outcome) -> None:
    """Algorithm 1's last line: a linear model of the embeddings, fold by fold."""
    plan, config, splits, task = session.plan, session.config, session.splits, session.plan.task
    readings: dict[str, list[list[float]]] = {}
    for k, (model, start) in enumerate(zip(found.models.values(), session.learners, strict=True)):
        embeddings = {"table": session.probed(k)} if config.has_table else {}
        embeddings["encoder"] = model.embeddings(plan.inputs)
        embeddings["untrained"] = replace(model, wrapped=start.model).embeddings(plan.inputs)
        found.embeddings = found.embeddings or embeddings
        for source, x in embeddings.items() if splits.folds else ():
            x = x * model.sum_scale if source != "table" else x
            scores, predictions, probes = probe_folds(x, task, splits, config)
            readings.setdefault(source, []).append(scores)
            found.test = found.test or predictions
            if source == "encoder":
                found.probes = found.probes or probes
                model.set_probe(Probe.mean(probes))
    untrained = readings.pop("untrained", None)
    for source, repeats in readings.items():
        how = f"{task.target.probe_name} on the last epoch's embeddings"
        if source == "table":
            how += f"; {config.negatives} negatives"
        label = f"{plan.name}, {task.level.read_out_as}{_SOURCES[source]}"
        found.scores[source] = Score.of(
            label, repeats, config.metric, f"{splits.description}; {how}"
        )
    if untrained:
        before = Score.of("Untrained encoder", untrained, config.metric, "", "baseline")
        finding = _did_it_help(found.scores["encoder"], before, splits)
        how = f"the same encoder at its first weights. {finding}"
        found.scores["untrained"] = replace(before, protocol=f"{splits.description}; {how}")


def _did_it_help(after: Score, before: Score, splits: Splits) -> str:
    gap = paired_difference(after.folds, before.folds, overlap(splits))
    change = after.gap(after.mean, before.mean)
    if len(splits.folds) < 2:
        word = "helped" if after.merit > before.merit else "did not help"
        return f"Training {word} on this one split: {change}"
    words = {"better": "helped", "worse": "did harm", "unclear": "made no clear difference"}
    low, high = (after.number(end, signed=True) for end in (gap.low, gap.high))
    return f"Training {words[gap.verdict(after.metric)]}: {change}, with 95% from {low} to {high}"
