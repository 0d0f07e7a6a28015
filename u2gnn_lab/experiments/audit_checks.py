"""The questions of an audit. Each sets a measurement beside what it would be if all were well."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from u2gnn_lab.data.pairs import asking
from u2gnn_lab.evaluation.baselines import names_in_runs, predictor
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Score, overlap, paired_difference, score_folds
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.links import Links
from u2gnn_lab.tasks.targets import METRICS, mean_of_defined, measure
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan

CHANCE = 50.0
SIGMAS = 4  # how far past chance a reading must be, so that a sound method is almost never flagged
DOUBTFUL_SIGMAS = 2.5  # from which it is inconclusive
LEAST_DROP = 3.0  # points, or percent of a score that is no percentage
MOST_DUPLICATES = 5.0  # percent of test items
_PERMUTATIONS, _MOST_PLACED = 100, 6000
Value = tuple[float, str]  # a number, and the words for it
_QUESTIONS = {
    "shuffled_order": "Does the score survive shuffling the file?",
    "position": "Are the embeddings blind to position in the file?",
    "block_labels": "Do meaningless labels score at chance?",
    "duplicates": "Are the test items new to the model?",
    "edges_left_in": "What would leaving the test edges in the graph add?",
    "revealing_features": "Are the features blind to the target?",
    "settings_choice": "Were the settings chosen without these test folds?",
    "epoch_choice": "What would choosing the epoch on test folds add?",
    "baseline": "Does it beat the simplest baseline?",
}


@dataclass(frozen=True)
class Check:
    """`status` is passed, flagged, inconclusive, or note for what does not bear on the score."""

    name: str
    question: str
    status: str
    finding: str
    measured: float
    measured_as: str
    control: float
    control_as: str
    metric: str = "accuracy"  # whose unit the two values have


def make_check(
    name: str, status: str, finding: str, measured: Value, control: Value, metric: str = "accuracy"
) -> Check:
    return Check(name, _QUESTIONS[name], status, str(finding), *measured, *control, metric)


def shuffled_order(filed: Score, shuffled: Score, splits: Splits, noun: str = "graph") -> Check:
    gap = paired_difference(filed.folds, shuffled.folds, overlap(splits), level=0.99)
    lost = filed.merit - shuffled.merit
    large = lost >= LEAST_DROP * (1 if filed.unit else abs(filed.mean) / 100)
    status, meaning = "passed", "That is no real drop."
    if large and gap.verdict(filed.metric) == "better":
        amount = filed.number(lost) + (" points" if filed.unit else "")
        status = "flagged"
        meaning = f"The lost {amount} came from the file's order, not from the graphs."
    elif large:
        status = "inconclusive"
        meaning = "These folds are too few or too varied to tell that drop from luck."
    finding = (
        f"Retrained on the same folds with the {noun}s in random order, the score goes from "
        f"{filed.text(filed.mean)} to {filed.text(shuffled.mean)}. {meaning}"
    )
    measured, control = (filed.mean, "as filed"), (shuffled.mean, "shuffled")
    return make_check("shuffled_order", status, finding, measured, control, filed.metric)


def position(embeddings: np.ndarray, seed: int, noun: str = "graph") -> Check:
    """`embeddings` come from the shuffled file, where a graph's content says nothing of its place.

    In a sorted file, a sound model would reveal the position merely by revealing the class.
    """
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import StandardScaler

    embeddings = embeddings[:: -(-len(embeddings) // _MOST_PLACED)]
    rng, count = np.random.default_rng(seed), len(embeddings)
    x = StandardScaler().fit_transform(embeddings.astype(float))
    places = np.column_stack(
        [np.arange(count), *(rng.permutation(count) for _ in range(_PERMUTATIONS))]
    )
    taus = []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(x):
        guesses = Ridge().fit(x[train], places[train]).predict(x[test])
        pairs = zip(guesses.T, places[test].T, strict=True)
        taus.append([stats.kendalltau(*pair).statistic for pair in pairs])
    real, *null = CHANCE * (1 + np.nan_to_num(taus).mean(0))
    status, meaning = _against_chance(real, float(np.std(null)))
    finding = (
        f"From the embeddings of two held-out {noun}s of the shuffled file, a linear model tells "
        f"which came first {real:.1f}% of the time. {meaning}"
    )
    measured, control = (float(real), "pairs put in order"), (CHANCE, "chance")
    return make_check("position", status, finding, measured, control)


def block_labels(accuracy: float, tested: int) -> Check:
    status, meaning = _against_chance(accuracy, CHANCE / np.sqrt(tested))
    finding = (
        f"With the first half of the shuffled file called one class and the second half another, "
        f"the method scores {accuracy:.1f}%. {meaning}"
    )
    measured, control = (accuracy, "on meaningless labels"), (CHANCE, "chance")
    return make_check("block_labels", status, finding, measured, control)


def duplicates(task: Task, splits: Splits, predictions: np.ndarray, score: Score) -> Check:
    """`predictions` are those of `splits.rows`. A node's copy has its features and neighbours."""
    level, (items, tested_by) = task.level, splits.rows(task.level)
    first = level.copies()
    seen, tested = np.zeros(len(items), bool), tested_by >= 0
    for fold in splits.folds:
        seen[tested_by == fold.number] = np.isin(first[fold.test], first[fold.known])
    share, things = 100 * float(seen[tested].mean()), f"{level.noun}s"
    finding = (
        f"{seen.sum():,} of {tested.sum():,} test {things} ({share:.1f}%) have an identical copy "
        f"among their fold's training or validation {things}."
    )
    flagged = share > MOST_DUPLICATES
    if flagged:
        if not seen[tested].all():
            metric = task.target.metrics[0]
            those, rest = (
                replace(score, metric=metric).text(
                    measure(metric, task.target.y[items[rows]], predictions[rows])
                )
                for rows in (seen, tested & ~seen)
            )
            name = metric.capitalize() if METRICS[metric].unit else metric.upper()
            finding += f" {name} is {those} on those, and {rest} on the rest."
        finding += f" Remove the copies, or give them one group, to score only unseen {things}."
    status = "flagged" if flagged else "passed"
    measured, control = (share, f"test {things} seen before"), (0.0, "none")
    check = make_check("duplicates", status, finding, measured, control)
    return replace(check, question=check.question.replace("items", things))


def edges_left_in(
    plan: Plan, splits: Splits, models: list[TrainedNetwork], score: Score, simple: Score
) -> Check:
    """Score the same link models, and the simplest baseline, with the test edges in the graph."""
    task, config, pairs = plan.task, plan.config, Links(plan.data).pairs
    predict = predictor(names_in_runs(task, "supervised")[0], task.target, config)
    every_edge, by_model, by_baseline = np.flatnonzero(task.target.y[:, 0] == 1), [], []
    for model, fold in zip(models, splits.folds, strict=False):
        by_model.append(model.predictions(asking(plan.data, pairs[fold.test])))
        by_baseline.append(predict(every_edge, fold.test))
    leaked = mean_of_defined(score_folds(by_model, task, splits, config))
    simple_leaked = mean_of_defined(score_folds(by_baseline, task, splits, config))
    finding = (
        f"Given the whole graph, test edges too, the same models would read {score.text(leaked)} "
        f"({score.gap(leaked, score.mean)}), and the untrained {simple.label.lower()} "
        f"{score.text(simple_leaked)} ({score.gap(simple_leaked, simple.mean)}). The audited "
        f"score, {score.text(score.mean)}, comes from graphs without them."
    )
    measured, control = (leaked, "test edges left in"), (score.mean, "as audited")
    return make_check("edges_left_in", "note", finding, measured, control, score.metric)


def epoch_choice(score: Score, audited: float, at_best_epoch: float, per_fold: float) -> Check:
    """Set the audited score beside those that choosing the epoch on test data would give."""
    shared, each = (
        f"{score.text(value)} ({score.gap(value, audited)})" for value in (at_best_epoch, per_fold)
    )
    finding = (
        f"The one epoch with the best mean test score would read {shared}, and each fold's best "
        f"test epoch {each}. The audited score, {score.text(audited)}, uses neither."
    )
    measured, control = (per_fold, "best test epoch per fold"), (audited, "as audited")
    return make_check("epoch_choice", "note", finding, measured, control, score.metric)


def against_baseline(score: Score, simple: Score, splits: Splits, shuffled: bool) -> Check:
    """`shuffled` says that `score` is the shuffled file's, since the audited one is inflated."""
    verdict = {
        "better": "is clearly better",
        "worse": "is clearly worse",
        "unclear": "is not clearly different",
        "no verdict": "gets no verdict, as these folds are too few for an interval",
    }[paired_difference(score.folds, simple.folds, overlap(splits)).verdict(score.metric)]
    where, name = " on the shuffled file" if shuffled else "", simple.label.lower()
    finding = (
        f"The {name} baseline, {simple.protocol.partition('; ')[2]}, scores "
        f"{score.text(simple.mean)} on these folds. At {score.text(score.mean)}{where}, the model "
        f"{verdict}."
    )
    measured, control = (
        (score.mean, score.label + (", shuffled" if shuffled else "")),
        (simple.mean, name),
    )
    return make_check("baseline", "note", finding, measured, control, score.metric)


def _against_chance(value: float, deviation: float) -> tuple[str, str]:
    """Give a status, and its reason. `deviation` is that of a reading by luck alone."""
    limit = CHANCE + SIGMAS * deviation
    if value > limit:
        return "flagged", f"Chance is 50%, and luck explains no more than {limit:.0f}%."
    if limit >= 100:
        return "inconclusive", "Chance is 50%, but with so few tested, luck explains any reading."
    if value > CHANCE + DOUBTFUL_SIGMAS * deviation:
        return (
            "inconclusive",
            f"Chance is 50%. That is high, but only above {limit:.0f}% is it sure.",
        )
    return "passed", f"Chance is 50%, and luck explains up to {limit:.0f}%."
