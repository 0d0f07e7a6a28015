"""The questions of an audit. Each sets a percentage beside what it would be if all were well."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.duplicates import first_copies
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.paired import overlap, paired_difference
from u2gnn_lab.evaluation.scores import Score

CHANCE = 50.0
SIGMAS = 4  # how far past chance a reading must be, so that a sound method is almost never flagged
LEAST_DROP = 3.0  # points
MOST_DUPLICATES = 5.0  # percent of test graphs
_PERMUTATIONS = 100


@dataclass(frozen=True)
class Check:
    """`status` is passed, flagged, or note for a finding that does not count against the score."""

    name: str
    question: str
    status: str
    finding: str
    measured: float
    measured_as: str
    control: float
    control_as: str


def shuffled_order(filed: Score, shuffled: Score, splits: Splits) -> Check:
    gap = paired_difference(filed.folds, shuffled.folds, overlap(splits), level=0.99)
    flagged = gap.mean >= LEAST_DROP and gap.low > 0
    meaning = "That is no real drop."
    if flagged:
        meaning = f"The lost {gap.mean:.1f} points came from the file's order, not from the graphs."
    elif gap.mean >= LEAST_DROP:
        meaning = "These folds are too few or too varied to tell that drop from luck."
    return Check(
        "shuffled_order", "Does the score survive shuffling the file?", _status(flagged),
        f"Retrained on the same folds with the graphs in random order, the score goes from "
        f"{filed.mean:.1f}% to {shuffled.mean:.1f}%. {meaning}",
        filed.mean, "as filed", shuffled.mean, "shuffled",
    )  # fmt: skip


def position(embeddings: np.ndarray, seed: int) -> Check:
    """`embeddings` come from the shuffled file, where a graph's content says nothing of its place.

    In a sorted file, a sound model would reveal the position merely by revealing the class.
    """
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import StandardScaler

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
    limit = CHANCE + SIGMAS * np.std(null)
    return Check(
        "position", "Are the embeddings blind to position in the file?", _status(real > limit),
        f"From the embeddings of two held-out graphs of the shuffled file, a linear model tells "
        f"which came first {real:.1f}% of the time. {_against_chance(real, limit)}",
        float(real), "pairs put in order", CHANCE, "chance",
    )  # fmt: skip


def block_labels(accuracy: float, tested: int) -> Check:
    limit = CHANCE + SIGMAS * CHANCE / np.sqrt(tested)
    return Check(
        "block_labels", "Do meaningless labels score at chance?", _status(accuracy > limit),
        f"With the first half of the shuffled file called one class and the second half another, "
        f"the method scores {accuracy:.1f}%. {_against_chance(accuracy, limit)}",
        accuracy, "on meaningless labels", CHANCE, "chance",
    )  # fmt: skip


def duplicates(data: GraphDataset, splits: Splits, correct: np.ndarray) -> Check:
    """`correct` says for each graph whether its out-of-fold prediction was right."""
    first = first_copies(data)
    tested = np.concatenate([fold.test for fold in splits.folds])
    seen = np.concatenate([np.isin(first[fold.test], first[fold.known]) for fold in splits.folds])
    share, right = 100 * float(seen.mean()), 100 * correct[tested]
    finding = (
        f"{seen.sum():,} of {len(seen):,} test graphs ({share:.1f}%) have an identical copy among "
        "their fold's training or validation graphs."
    )
    if flagged := share > MOST_DUPLICATES:
        if not seen.all():
            finding += f" Accuracy is {right[seen].mean():.1f}% on those, "
            finding += f"and {right[~seen].mean():.1f}% on the rest."
        finding += " Remove the copies, or give them one group, to score unseen graphs alone."
    return Check(
        "duplicates", "Are the test graphs new to the model?", _status(flagged), finding,
        share, "test graphs seen before", 0.0, "none",
    )  # fmt: skip


def epoch_choice(audited: float, mean_epoch: float, per_fold: float) -> Check:
    gains = [round(value, 1) - round(audited, 1) for value in (mean_epoch, per_fold)]
    return Check(
        "epoch_choice", "What would choosing the epoch on test folds add?", "note",
        f"The one epoch with the best mean test score would read {mean_epoch:.1f}% "
        f"({gains[0]:+.1f}), and each fold's best test epoch {per_fold:.1f}% ({gains[1]:+.1f}). "
        f"The audited score, {audited:.1f}%, uses neither.",
        per_fold, "best test epoch per fold", audited, "as audited",
    )  # fmt: skip


def baseline(score: Score, histogram: Score, splits: Splits, shuffled: bool) -> Check:
    """`shuffled` says that `score` is the shuffled file's, since the audited one is inflated."""
    gap = paired_difference(score.folds, histogram.folds, overlap(splits))
    verdict = "clearly better" if gap.low > 0 else "clearly worse" if gap.high < 0 else ""
    at = f"At {score.mean:.1f}%{' on the shuffled file' * shuffled}"
    return Check(
        "baseline", "Does it beat simple counting?", "note",
        f"The label histogram, which only counts nodes of each kind, scores {histogram.mean:.1f}% "
        f"on these folds. {at}, the model is {verdict or 'not clearly different'}.",
        score.mean, "U2GNN, shuffled" if shuffled else "U2GNN", histogram.mean, "label histogram",
    )  # fmt: skip


def _status(flagged: object) -> str:
    return "flagged" if flagged else "passed"


def _against_chance(value: float, limit: float) -> str:
    if value > limit:
        return f"Chance is 50%, and luck explains no more than {limit:.0f}%."
    return f"Chance is 50%, and luck explains up to {min(limit, 100):.0f}%."
