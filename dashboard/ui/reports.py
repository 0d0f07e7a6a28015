"""An experiment's page, below its heading."""

import json
import shlex

import pandas as pd
import streamlit as st

from u2gnn_lab.app.jobs import control, models
from u2gnn_lab.app.jobs.control import start_run
from u2gnn_lab.app.jobs.experiment import Experiment
from u2gnn_lab.app.recipe import source_of, special_splits
from u2gnn_lab.errors import Notice
from u2gnn_lab.experiments.audit import Audit
from u2gnn_lab.experiments.comparison import Comparison
from u2gnn_lab.experiments.ranking import SOURCES, published
from u2gnn_lab.experiments.report import Report, spelled
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.experiments.sweep import Sweep
from ui import view, work
from ui.chart import chart
from ui.progress import follow
from ui.text import download, plain

_BADGES = {
    "flagged": ":red-badge[:material/error: Flagged]",
    "inconclusive": ":orange-badge[:material/help: Inconclusive]",
    "passed": ":green-badge[:material/check: Passed]",
    "note": ":blue-badge[:material/info: Note]",
}
_CHOSEN_BY_SWEEP = (
    "This run's score is optimistic: a sweep chose its settings on these same folds, whose "
    "validation data are each other's test data. Report the sweep's score, {score}."
)


def show(experiment: Experiment) -> None:
    if not experiment.folder.has("results.json"):
        follow(experiment.path)
        if control.status(experiment.path).active:
            st.caption("You can leave this page: the result will be here, and under Results.")
        return
    for notice in experiment.result["notices"]:
        st.warning(plain(notice), icon=":material/warning:")
    {"compare": _comparison, "audit": _audit, "sweep": _sweep}[experiment.request.tool](experiment)
    with st.expander("Repeat it", icon=":material/code:"):
        _repeat(experiment)


def _repeat(experiment: Experiment) -> None:
    """Show the code and the command that run this experiment again from its record."""
    record = experiment.result.get("provenance")
    if not record:
        st.caption("An earlier release made this, and kept no record. Use Change and run again.")
        return
    request = experiment.request
    arguments, command = ["data"], ["u2gnn-lab", "rerun", experiment.path.name]
    if "model" in record["code"]:
        entry = models.entry(request.arguments.get("model") or record["code"]["model"])
        arguments.append(f"model={entry!r}")
        command += ["--model", entry]
    names = [name for name in request.arguments.get("models", []) if name not in LABELS]
    if names:
        entries = {name: models.entry(name) for name in names}
        arguments.append(f"models={entries!r}")
        command += ["--models", ",".join(entries.values())]

    st.caption("On this machine, this uses the same graphs, folds, seeds and settings:")
    source = source_of(experiment.data, experiment.chosen, experiment.path.name)
    if source.path:
        lines = [
            "import u2gnn_lab as lab\n",
            f"data = {source.as_python()}",
            f"first = lab.load_result({str(experiment.path / 'results.json')!r})",
            f"result = first.rerun({', '.join(arguments)})",
            "print(result)",
        ]
        st.code("\n".join(lines), "python", wrap_lines=True)
    st.code(shlex.join(command), "bash", wrap_lines=True)
    st.caption("Elsewhere, give the JSON download and the same data: `u2gnn-lab rerun FILE DATA`.")


def _comparison(experiment: Experiment) -> None:
    comparison = Comparison.from_json(experiment.result)
    labels = {name: score.label for name, score in comparison.scores.items()}
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    if labels:
        with right:
            reference = view.select("Set against", "reference", labels, comparison.reference())
        comparison = comparison.against(reference)
    left.info(plain(comparison.summary()), icon=":material/balance:")
    chart(comparison.figure(), "comparison", experiment.path.name)
    st.caption(
        "Differences are taken fold by fold. The intervals allow for the folds' overlapping "
        "training sets: where one crosses zero, these graphs cannot rank the two models."
    )
    st.dataframe(comparison.readable(), hide_index=True, height="content")
    with st.expander("What each fold chose on its validation graphs"):
        entries = [entry for entry in comparison.entries.values() if any(entry.chosen)]
        rows = [(e.label, k, spelled(x)) for e in entries for k, x in enumerate(e.chosen)]
        st.dataframe(pd.DataFrame(rows, columns=["Model", "Fold", "Settings"]), hide_index=True)
    _downloads(comparison, "comparison")
    show_published(comparison.catalogue_name)


def show_published(dataset: str | None) -> None:
    table = published(dataset) if dataset else pd.DataFrame()
    if table.empty:
        return
    with st.expander(f"Published figures for {dataset}: not measured here", icon=":material/book:"):
        sources = dict(list(table.groupby("source", sort=False)))
        for (source, rows), column in zip(sources.items(), st.columns(len(sources)), strict=True):
            shown = rows[["model", "setting", "mean", "std"]].rename(columns=str.capitalize)
            column.caption(plain(SOURCES[str(source)]))
            column.dataframe(shown, hide_index=True, height="content")


def _audit(experiment: Experiment) -> None:
    audit = Audit.from_json(experiment.result)
    st.subheader(plain(audit.title), anchor=False)
    doubtful = any(check.status in ("flagged", "inconclusive") for check in audit.checks)
    say = st.error if audit.order_leak else st.warning if doubtful else st.success
    say(plain(audit.summary()))
    chart(audit.figure().update_layout(title=None, margin_t=20), "audit", experiment.path.name)
    for start in range(0, len(audit.checks), 3):
        for check, card in zip(audit.checks[start:], st.columns(3, border=True), strict=False):
            card.markdown(f"{_BADGES[check.status]}  \n**{plain(check.question)}**")
            card.markdown(plain(check.finding))
    _downloads(audit, "audit")


def _sweep(experiment: Experiment) -> None:
    sweep = Sweep.from_json(experiment.result)
    score = None if sweep.all_leak else sweep.score
    (st.info if score else st.error)(plain(sweep.summary()))
    if sweep.score:
        chart(sweep.figure(), "sweep", experiment.path.name)
        notes = []
        if len(sweep.grid) > 1 and sweep.one_at_a_time:
            notes.append("Each panel varies one setting, and holds the others.")
        elif len(sweep.grid) > 1:
            notes.append("At each point, every fold chose the other settings for itself.")
        if sweep.base["mode"] == "supervised" and sweep.base.get("burn_in") != 1:
            notes.append("Validation scores run high, because the same data chose the epoch.")
        if any(sweep.leaking) and not sweep.all_leak:
            notes.append("Candidates that leak are not drawn.")
        st.caption(" ".join(notes))
    st.dataframe(sweep.readable(), hide_index=True)
    with st.container(horizontal=True):
        why = "On the sweep's own folds. That run's score is optimistic, so report the sweep's."
        asked = score and view.pressed("Train the best on validation", "play_arrow", help=why)
        _downloads(sweep, "sweep")
    if score and asked:
        data, best = experiment.data, sweep.best_config
        splits = special_splits(data, best, experiment.splits)
        model = experiment.request.arguments.get("model", "")
        notices = [Notice("chosen-on-test", _CHOSEN_BY_SWEEP.format(score=score.brief))]
        work.open_result(lambda: start_run(data, best, splits, model, notices))


def _downloads(report: Report, name: str) -> None:
    files = {
        "csv": ("Table (CSV)", report.to_csv()),
        "tex": ("Table (LaTeX)", report.to_latex()),
        "json": ("Everything (JSON)", json.dumps(report.to_json())),
    }
    with st.container(horizontal=True):
        for kind, (label, text) in files.items():
            download(label, text, f"{name}.{kind}")
