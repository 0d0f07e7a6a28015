"""A run in words: how it stands beside its baselines, how to repeat it, and how two differ."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from u2gnn_lab.config import OPTIONS, Config, flag
from u2gnn_lab.evaluation.paired import overlap, paired_difference

if TYPE_CHECKING:
    from u2gnn_lab.run import Run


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
    rival = max((s for s in run.scores.values() if s.kind == "baseline"), key=lambda s: s.mean)
    gap = paired_difference(score.folds, rival.folds, overlap(run.splits))
    name = f"the {rival.label.lower()} baseline"
    lead = round(round(score.mean, 1) - round(rival.mean, 1), 1)  # as the two are shown
    summary = f"U2GNN is level with {name}."
    if lead:
        summary = f"U2GNN is {abs(lead)} points {'ahead of' if lead > 0 else 'behind'} {name}."
    if gap.low < gap.high:  # false for the NaN of a single fold
        unsure = ", so these folds cannot tell them apart" * (gap.low <= 0 <= gap.high)
        summary += f" The 95% interval is {gap.low:+.1f} to {gap.high:+.1f}{unsure}."
    if lead > 0:
        return Verdict(True, summary, [], None)
    config, better = run.config, None
    if config.preset == "paper":  # the same folds, so that the two can be compared
        kept = {key: getattr(config, key) for key in ("mode", "folds", "metric", "seed")}
        shared = ("features", "max_labels", "class_weights", "validation", "device")
        better = Config(preset="plus", **kept, **{key: getattr(run.chosen, key) for key in shared})
    return Verdict(False, summary, _reasons(run), better)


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
    if config.mode == "supervised":
        if run.chosen_epochs["final"] > 0.9 * config.epochs:
            reasons.append("The folds chose their last epochs, so more epochs may help.")
        if (held := len(run.splits.folds[0].validation)) < 100:
            reasons.append(f"Each fold chooses its epoch on only {held} graphs, which is noisy.")
    return reasons or ["On many benchmarks, simple counts are as good as any neural network."]


def differences(runs: Sequence[Run]) -> pd.DataFrame:
    """The settings in which the runs differ, as text: a row for each, and a column for each run."""
    columns = [
        {"dataset": run.dataset_name}
        | {
            k: v
            for k, v in run.config.to_dict().items()
            if OPTIONS[k].only in ("", run.config.mode)
        }
        for run in runs
    ]
    rows = {key: [str(column.get(key, "–")) for column in columns] for key in ("dataset", *OPTIONS)}
    differing = {key: values for key, values in rows.items() if len(set(values)) > 1}
    names = [f"{number}. {run.name}" for number, run in enumerate(runs, 1)]
    return pd.DataFrame(list(differing.values()), list(differing), names)


def as_python(source: str, config: Config, reading: Mapping[str, Any] | None = None) -> str:
    """A script that trains this. `reading` holds the other arguments of `load_dataset`."""
    loaded = ", ".join([repr(source), *(f"{k}={v!r}" for k, v in (reading or {}).items())])
    return (
        f"import u2gnn_lab as lab\n\ndata = lab.load_dataset({loaded})\n"
        f"run = lab.train(data, lab.{config!r})\nprint(run.scores)"
    )


def as_command(source: str, config: Config, reading: Mapping[str, Any] | None = None) -> str:
    """The same as `as_python`, for a POSIX shell."""
    reading = reading or {}
    words = ["u2gnn-lab", "train", f"./{source}" if source.startswith("-") else source]
    for role, name in reading.get("columns", {}).items():
        words += ["--column", f"{role}={name or ''}"]
    if "attributes" in reading:
        words.append(f"--attributes={','.join(reading['attributes'])}")
    words += ["--skip-invalid"] * bool(reading.get("skip_invalid"))
    for name, value in config.to_dict().items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [flag(name), str(value)]
    return shlex.join(words)
