"""A run in words: how it stands beside its baselines and other runs, and how they differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.storage import digest, fingerprint
from u2gnn_lab.evaluation.scores import Score, overlap, paired_difference
from u2gnn_lab.tasks.metrics import METRICS

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

# What to call the fields of a dataset, where two datasets differ.
_PARTS = {
    **dict.fromkeys(("graph_ptr", "indptr", "indices"), "graphs"),
    **dict.fromkeys(("node_labels", "label_names"), "node labels"),
    **dict.fromkeys(("attributes", "attribute_names"), "attributes"),
    **dict.fromkeys(("y", "classes", "target_names"), "targets"),
    "groups": "groups",
}


@dataclass(frozen=True)
class Verdict:
    ahead: bool  # of every baseline, in the mean
    summary: str
    reasons: list[str]  # why it can be behind
    better: Config | None  # what to try next


def verdict(run: Run) -> Verdict | None:
    """The run against its strongest baseline, on the same folds. None without classes."""
    if (score := run.score) is None:
        return None
    best = max((s for s in run.scores.values() if s.kind == "baseline"), key=lambda s: s.merit)
    names = run.model_name, f"the {best.label.lower()} baseline"
    lead, summary = _against(score, best, overlap(run.splits), *names)
    if lead > 0 or run.bundled_model != "u2gnn" or run.loss_name:  # the advice is about U2GNN
        return Verdict(lead > 0, summary, [], None)
    config, better = run.config, None
    if config.preset != "full":  # the same folds, so that the two can be compared
        kept = {key: getattr(config, key) for key in ("mode", "folds", "metric", "seed")}
        shared = ["task", "features", "max_labels", "class_weights", "validation", "device"]
        shared += ["epochs", "repeats", "label_share", "non_edges"]
        better = Config(preset="full", **kept, **{key: getattr(run.chosen, key) for key in shared})
    return Verdict(False, summary, _reasons(run), better)


def _against(score: Score, other: Score, overlap: float, one: str, two: str) -> tuple[float, str]:
    """The first score's lead, and that in words. `one` and `two` are what to call them."""
    size = score.gap(score.mean, other.mean).lstrip("+-")  # as the two are shown
    lead = score.merit - other.merit if size.strip("0.") else 0
    text = f"{one} is level with {two}."
    if lead:
        side = "ahead of" if lead > 0 else "behind"
        text = f"{one} is {size}{' points' if score.unit else ''} {side} {two}."
    gap = paired_difference(score.folds, other.folds, overlap)
    if gap.low < gap.high:  # false for the NaN of a single fold
        low, high = (score.number(end, signed=True) for end in (gap.low, gap.high))
        lower = ", where lower is better" if METRICS[score.metric].sign < 0 else ""
        unsure = f", so these folds cannot tell it from {two}" if gap.low <= 0 <= gap.high else ""
        text += f" The 95% interval is {low} to {high}{lower}{unsure}."
    return lead, text


def same_dataset(one: Run, other: Run) -> bool:
    """Whether they have the same graphs and targets, whatever their names and features."""
    first, second = fingerprint(one.data), fingerprint(other.data)
    return all(first[part] == second[part] for part in ("graph_ptr", "indices", "y"))


def head_to_head(runs: Sequence[Run]) -> list[str]:
    """Each scored run against the first that it can be paired with, or why there is none."""
    scored = [(n, run) for n, run in enumerate(runs, 1) if run.state == "finished" and run.score]
    sentences = []
    for at, (number, run) in enumerate(scored[1:], 1):
        first, other = min(scored[:at], key=lambda pair: bool(_mismatch(run, pair[1])))
        names = f"Run {number}", f"run {first}"
        if why := _mismatch(run, other):
            sentences.append(f"Run {number} cannot be judged against run {first}: {why}.")
        elif run.score and other.score:
            text = _against(run.score, other.score, overlap(run.splits), *names)[1]
            alone = " One split gives no interval." if len(run.score.folds) == 1 else ""
            sentences.append(text + alone)
    return sentences


def _mismatch(run: Run, other: Run) -> str:
    if not same_dataset(run, other):
        return "they are of different datasets"
    if run.config.metric != other.config.metric:
        return "they have different metrics"
    tests = [[fold.test.tolist() for fold in one.splits.folds] for one in (run, other)]
    return "" if tests[0] == tests[1] else "they were tested on different folds"


def _reasons(run: Run) -> list[str]:
    config, reasons = run.config, []
    if config.has_table:
        reasons.append(
            "The objective asks each node to pick out its own row of a table. That need not "
            "teach it anything about the classes, and the table learns slowly."
        )
    elif config.mode == "unsupervised":
        reasons.append("The model never saw the classes, so it may keep what does not decide them.")
    if config.hops == 1:
        reasons.append(
            "The model sees one hop, however many steps it takes. Counts of labels or degrees "
            "already hold much of what one hop shows."
        )
    if not (config.degree_encoding or run.vocabulary.degrees):
        reasons.append(f"Every node draws {config.neighbors} neighbours, which hides its degree.")
    if not config.width and run.vocabulary.width < 16:
        reasons.append(f"The model is only as wide as its features: {run.vocabulary.width}.")
    if run.data.smiles and not config.edges:
        reasons.append("The model reads no bonds, so benzene looks to it like cyclohexane.")
    if config.mode == "supervised" and not config.burn_in:
        if run.chosen_epochs["final"] > 0.9 * config.epochs:
            reasons.append("The folds chose their last epochs, so more epochs may help.")
        if (held := len(run.splits.folds[0].validation)) < 100:
            items = f"{run.task.level.noun}s"
            reasons.append(f"Each fold chooses its epoch on only {held} {items}, which is noisy.")
    return reasons or ["On many benchmarks, simple counts are as good as any neural network."]


def differences(runs: Sequence[Run]) -> pd.DataFrame:
    """All in which the runs differ, as text: a row for each, and a column for each run.

    Graphs and folds are compared by content. Runs with the same letter there have the same ones.
    """
    settings = [
        {k: v for k, v in run.config.to_dict().items() if OPTIONS[k].only in ("", run.config.mode)}
        for run in runs
    ]
    rows = {"dataset": [run.dataset_name for run in runs]}
    rows["model"] = [run.model_name for run in runs]
    rows["loss"] = [run.loss_name or "the usual" for run in runs]
    if len({run.dataset_name for run in runs}) < len(runs):  # a name does not say it all
        contents = [fingerprint(run.data) for run in runs]
        parts = dict.fromkeys(_PARTS.get(name, "other data") for name in contents[0])
        for part in parts:
            names = [name for name in contents[0] if _PARTS.get(name, "other data") == part]
            rows[part] = _lettered([digest([one[name] for name in names]) for one in contents])
        letters = _lettered([digest(run.splits.to_json()["folds"]) for run in runs])
        if len(set(letters)) > 1:
            described = zip(letters, runs, strict=True)
            rows["splits"] = [f"{letter}: {run.splits.description}" for letter, run in described]
    rows |= {key: [str(one.get(key, "–")) for one in settings] for key in OPTIONS}
    differing = {key: values for key, values in rows.items() if len(set(values)) > 1}
    names = [f"{number}. {run.name}" for number, run in enumerate(runs, 1)]
    return pd.DataFrame(list(differing.values()), list(differing), names)


def _lettered(digests: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(digests))
    return [f"version {chr(ord('A') + distinct.index(one))}" for one in digests]
