"""Is this score real?"""

from typing import Any

import streamlit as st
from ui import view
from ui.datasets import choose_dataset, open_data
from ui.experiments import Experiment, choose_splits, downloads, require_classes
from ui.runs import choose_run
from ui.settings import config_form, remembered
from ui.text import chart, header, plain

from u2gnn_lab.experiments.audit import Audit
from u2gnn_lab.store.manage import list_runs

SUBJECTS = {"run": "A finished run", "settings": "A dataset and settings"}
BADGES = {
    "flagged": ":red-badge[:material/error: Flagged]",
    "passed": ":green-badge[:material/check: Passed]",
    "note": ":blue-badge[:material/info: Note]",
}
LEAK = {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1, "epochs": 10}


def show(audit: Audit) -> None:
    st.subheader(plain(audit.title), anchor=False)
    say = st.error if audit.order_leak else st.warning if audit.flagged else st.success
    say(plain(audit.summary()))
    chart(audit.figure().update_layout(title=None, margin_t=34), "audit")
    for start in range(0, len(audit.checks), 3):
        for check, card in zip(audit.checks[start:], st.columns(3, border=True), strict=False):
            card.markdown(f"{BADGES[check.status]}  \n**{plain(check.question)}**")
            card.markdown(plain(check.finding))
    downloads(audit, "audit")


def show_a_leak() -> None:
    remembered("audit").clear()
    remembered("audit").update(LEAK)
    view.update(subject="settings", dataset="NOISE", task=None)
    Experiment("audit", "NOISE").start(open_data("NOISE"), **LEAK)


corner = header("Audit", "Is this score real? Six checks, which retrain the model to find out.")
left, right = corner.columns(2)
with left:
    default = "run" if list_runs() else "settings"
    subject = view.select(
        "What to audit", "subject", list(SUBJECTS), SUBJECTS.__getitem__, default=default
    )
run = choose_run(right) if subject == "run" else None
data = run.data if run else choose_dataset(right)
require_classes(data)
experiment = Experiment("audit", view.get("run" if run else "dataset"))
with st.container(border=True):
    arguments: dict[str, Any]
    if run:
        st.markdown(plain(run.score))
        arguments = {"run": str(run.path)}
    else:
        arguments = config_form(data, "audit").to_dict()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if not run:
            arguments["splits"] = choose_splits(data)
        asked = experiment.button("fact_check")
        example = st.button(
            "Show me a leak",
            help="Audits the authors' negative sampler on graphs that hold nothing to learn.",
        )
if example:
    show_a_leak()
if asked:
    experiment.start(data, **arguments)
if result := experiment.result():
    show(Audit.from_json(result))
