"""A run in words: how it stands beside its baselines and other runs, and how they differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.storage import digest, fingerprint
from u2gnn_lab.evaluation.scores import FEWEST_FOLDS, Score, Scores, overlap, paired_difference
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks.targets import METRICS

# What to call the fields of a dataset, where two datasets differ.
_PARTS = {
    **dict.fromkeys(("graph_ptr", "indptr", "indices"), "graphs"),
    **dict.fromkeys(("node_labels", "label_names"), "node labels"),
    **dict.fromkeys(("attributes", "attribute_names"), "attributes"),
    **dict.fromkeys(("y", "classes", "target_names"), "targets"),
    "groups": "groups",
}


def main_scores(run: Run) -> Scores:
    """Pick the model's scores and its baselines'. Only `paper` keeps the optimistic ones."""
    kinds = ["model", "baseline"] + ["optimistic"] * (run.config.preset == "paper")
    scores = Scores({name: score for name, score in run.scores.items() if score.kind in kinds})
    scores.warnings = run.scores.warnings
    return scores


def score_of(run: Run, by: str) -> Score:
    """Return the score of one predictor: "network", "forest" or "blend"."""
    assert run.score
    return run.score if by == "network" else run.scores[by]


def measure(score: Score) -> str:
    """Name what a score measures, with its unit, and say if lower is better."""
    return score.measure + " (lower is better)" * (METRICS[score.metric].sign < 0)


def how_tested(run: Run) -> str:
    """Explain the test to a reader who has never heard of a fold."""
    items, count = f"{run.task.level.noun}s", len(run.splits.folds)
    if count == 1:
        return f"The model was tested on {items} whose answers it had not been shown."
    return (
        f"The model was tested {count} times, each time on {items} whose answers it had not been "
        "shown. Each test is called a fold, and ± is the standard deviation over the folds."
    )


@dataclass(frozen=True)
class Verdict:
    summary: str
    reasons: list[str]  # why it can be behind
    better: Config | None  # what to try next


def verdict(run: Run, by: str = "network") -> Verdict | None:
    """Set a predictor against the strongest other baseline. Return None without targets."""
    if run.score is None:
        return None
    baselines = [s for name, s in run.scores.items() if s.kind == "baseline" and name != by]
    best = max(baselines, key=lambda baseline: baseline.merit)
    name = run.model_name if by == "network" else f"The {by}"
    rival = f"the {best.label.lower()} baseline"
    lead, summary = _against(score_of(run, by), best, overlap(run.splits), name, rival)
    if run.scores.warnings:
        summary += " But this score may be inflated: see the warning."
    is_u2gnn = by == "network" and run.bundled_model == "u2gnn" and not run.loss_name
    if lead > 0 or not is_u2gnn:  # the advice is about U2GNN
        return Verdict(summary, [], None)
    config, better = run.config, None
    if config.preset != "full":  # the same folds, so that the two can be compared
        kept = {key: getattr(config, key) for key in ("mode", "folds", "metric", "seed")}
        shared = ["task", "features", "max_labels", "class_weights", "validation", "device"]
        shared += ["epochs", "repeats", "label_share", "non_edges"]
        better = Config(preset="full", **kept, **{key: getattr(run.chosen, key) for key in shared})
    return Verdict(summary, _reasons(run), better)


def _against(
    score: Score, other: Score, overlap: float, name: str, rival: str
) -> tuple[float, str]:
    """Return the first score's lead over the other, as a number and as a sentence."""
    size = score.gap(score.mean, other.mean).lstrip("+-")  # as the two are shown
    lead = score.merit - other.merit if size.strip("0.") else 0
    text = f"{name} is level with {rival}."
    if lead:
        side = "ahead of" if lead > 0 else "behind"
        text = f"{name} is {size}{' points' if score.unit else ''} {side} {rival}."
    gap = paired_difference(score.folds, other.folds, overlap)
    if gap.low < gap.high:  # too few folds give NaN
        low, high = (score.number(end, signed=True) for end in (gap.low, gap.high))
        lower = ", where lower is better" if METRICS[score.metric].sign < 0 else ""
        unsure = f", so these tests cannot tell it from {rival}" * (gap.low <= 0 <= gap.high)
        text += f" The 95% interval is {low} to {high}{lower}{unsure}."
    return lead, text


def same_dataset(run: Run, other: Run) -> bool:
    """Tell whether they have the same graphs and targets, whatever their names and features."""
    first, second = fingerprint(run.data), fingerprint(other.data)
    return all(first[part] == second[part] for part in ("graph_ptr", "indices", "y"))


def head_to_head(runs: Sequence[Run]) -> list[str]:
    """Set each scored run against the first comparable one, or say why there is none."""
    scored = [(n, run) for n, run in enumerate(runs, 1) if run.state == "finished" and run.score]
    sentences = []
    for at, (number, run) in enumerate(scored[1:], 1):
        first, other = min(scored[:at], key=lambda pair: bool(_mismatch(run, pair[1])))
        names = f"Run {number}", f"run {first}"
        why = _mismatch(run, other)
        if why:
            sentences.append(f"Run {number} cannot be judged against run {first}: {why}.")
        elif run.score and other.score:
            text = _against(run.score, other.score, overlap(run.splits), *names)[1]
            caveat = " So few folds give no interval." * (len(run.score.folds) < FEWEST_FOLDS)
            for position, each in (first, other), (number, run):
                if each.scores.warnings:
                    caveat += f" But run {position}'s score may be inflated: see its warning."
            sentences.append(text + caveat)
    return sentences


def _mismatch(run: Run, other: Run) -> str:
    if not same_dataset(run, other):
        return "they are of different datasets"
    if score_of(run, "network").measure != score_of(other, "network").measure:
        return "they have different metrics or scales"
    tests = [[fold.test.tolist() for fold in each.splits.folds] for each in (run, other)]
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
        held = len(run.splits.folds[0].validation)
        if held < 100:
            items = f"{run.task.level.noun}s"
            reasons.append(f"Each fold chooses its epoch on only {held} {items}, which is noisy.")
    return reasons or ["On many benchmarks, simple counts are as good as any neural network."]


def differences(runs: Sequence[Run]) -> pd.DataFrame:
    """Tabulate how the runs differ: a row for each difference, and a column for each run.

    Graphs and folds are compared by content. Runs with the same letter there have the same ones.
    """
    settings = [
        {k: v for k, v in run.config.to_dict().items() if OPTIONS[k].only in ("", run.config.mode)}
        for run in runs
    ]
    rows = {"dataset": [run.dataset_name for run in runs]}
    rows["model"] = [run.model_name for run in runs]
    rows["loss"] = [run.loss_name or "the usual" for run in runs]
    origins = [run.record["init"] for run in runs]
    rows["starts from"] = [f"{x['name']} ({x['id']})" if x else "random weights" for x in origins]
    if len({run.dataset_name for run in runs}) < len(runs):  # a name does not say it all
        contents = [fingerprint(run.data) for run in runs]
        fields = {name: None for hashes in contents for name in hashes}  # links have more
        parts = dict.fromkeys(_PARTS.get(name, "other data") for name in fields)
        for part in parts:
            names = [name for name in fields if _PARTS.get(name, "other data") == part]
            rows[part] = _lettered([digest([hashes.get(n) for n in names]) for hashes in contents])
        letters = _lettered([digest(run.splits.to_json()["folds"]) for run in runs])
        if len(set(letters)) > 1:
            described = zip(letters, runs, strict=True)
            rows["splits"] = [f"{letter}: {run.splits.description}" for letter, run in described]
    rows |= {key: [str(values.get(key, "–")) for values in settings] for key in OPTIONS}
    differing = {key: values for key, values in rows.items() if len(set(values)) > 1}
    names = [f"{number}. {run.name}" for number, run in enumerate(runs, 1)]
    return pd.DataFrame(list(differing.values()), list(differing), names)


def _lettered(digests: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(digests))
    return [f"version {chr(ord('A') + distinct.index(value))}" for value in digests]
