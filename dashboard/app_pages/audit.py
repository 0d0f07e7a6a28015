"""The form that starts an audit: is this score real?"""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from ui import view, work
from ui.datasets import choose_dataset, open_data
from ui.form import Form, recent, require_targets
from ui.runs import choose_run
from ui.text import guard, header, plain

from u2gnn_lab.app.jobs.control import start_experiment
from u2gnn_lab.app.jobs.experiment import Request
from u2gnn_lab.app.review import measure
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError

SUBJECTS = {"run": "A finished run", "settings": "A dataset and settings"}
LEAK = Config(preset="paper", mode="unsupervised", negatives="log-uniform", steps=1, epochs=10)


def of_a_run(corner: DeltaGenerator) -> None:
    run = choose_run(corner)
    require_targets(run.data)
    audited = {"id": run.path.name, "name": run.name}
    request = Request("audit", run.chosen.to_dict(), {}, run.splits.to_json(), audited)
    request.require_code()
    if run.model_problem:
        raise LabError(run.model_problem)
    with st.container(border=True):
        score = run.score
        if score:
            st.markdown(plain(f"{score.label}: {score.brief} {measure(score)}"))
            st.caption(plain(score.protocol))
        if view.pressed("Audit", "fact_check", key="submit", type="primary"):
            work.open_result(lambda: start_experiment(run.data, request))


def of_settings(corner: DeltaGenerator) -> None:
    data = choose_dataset(corner)
    require_targets(data)
    with st.container(border=True):
        form = Form(data)
        form.submit("Audit", "fact_check", lambda: form.request("audit"))


corner = header("Audit", "Is this score real? Six checks, which retrain the model to find out.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    usual = "run" if view.get("run") else "settings"
    subject = view.switch("What to audit", "subject", SUBJECTS, usual)
    st.space("stretch")
    about = "Audits the authors' negative sampler on graphs that hold nothing to learn."
    example = view.pressed("Show me a leak", "water_drop", help=about)
with st.container(), guard():
    (of_a_run if subject == "run" else of_settings)(corner)
if example:
    work.open_result(lambda: start_experiment(open_data("NOISE"), Request("audit", LEAK.to_dict())))
recent("audit")
