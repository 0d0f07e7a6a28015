"""The form that starts a comparison: U2GNN beside the baselines, on identical folds."""

import streamlit as st
from ui import settings, view
from ui.datasets import choose_dataset
from ui.form import Form, recent, require_targets
from ui.reports import show_published
from ui.text import guard, header, plain

from u2gnn_lab.app.jobs import models
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import DEFAULT_BUDGET, LABELS, MAX_BUDGET, suitable, usual_models

PILLS = LABELS | {"u2gnn": "U2GNN (the preset below)"}
PILLS |= {name: plain(name) for name in models.offered()}


def choose_models(data: GraphDataset) -> list[str]:
    text, offered = view.get("models"), [*suitable(data), *models.offered()]
    usual = usual_models(data, view.get("mode") or "supervised")
    wanted = usual if text is None else [name for name in text.split(",") if name]
    wanted = [name for name in wanted if name in offered or name not in PILLS]
    known = [name for name in wanted if name in offered]
    titles = {name: PILLS[name] for name in offered}
    binding = view.choices("models", known, titles, lambda new: {"models": ",".join(new) or ","})
    st.pills("Models", selection_mode="multi", **binding)
    return wanted


def checked(names: list[str], preset: str) -> list[str]:
    """Refuse unknown names, and drop the second of two names for one model."""
    names = [name for name in names if "u2gnn" not in names or name != f"u2gnn-{preset}"]
    unknown = [name for name in names if name not in PILLS]
    if unknown:
        raise LabError(f"There is no model {unknown[0]!r:.60} here. Choose among those above.")
    if not names:
        raise LabError("Choose at least one model.")
    return names


corner = header(
    "Compare", "U2GNN beside the baselines: the same folds, and the same tuning budget."
)
with st.container(), guard():
    data = choose_dataset(corner)
    require_targets(data)
    with st.container(border=True):
        names = choose_models(settings.as_task(data))
        budget = view.switch(
            "Settings that each model tries",
            "budget",
            {str(n): str(n) for n in range(1, MAX_BUDGET + 1)},
            str(DEFAULT_BUDGET),
            help="Each fold keeps a model's best setting on its validation graphs.",
        )
        form = Form(data, model=False)
        with form.checking():
            names = checked(names, form.config.resolve().preset)
        form.submit(
            "Compare",
            "leaderboard",
            lambda: form.request("compare", models=names, budget=int(budget)),
        )
        st.caption("GCN, GraphSAGE, GAT and GIN take the longest. Finished work is never repeated.")
    show_published(data.catalogue_name)
recent("compare")
