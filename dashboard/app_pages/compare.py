"""U2GNN beside the baselines, on identical folds."""

import pandas as pd
import streamlit as st
from ui import view
from ui.datasets import choose_dataset
from ui.experiments import Experiment, choose_splits, downloads, require_classes
from ui.settings import config_form
from ui.text import chart, header, plain

from u2gnn_lab.experiments.compare import Comparison
from u2gnn_lab.experiments.published import SOURCES, published
from u2gnn_lab.experiments.report import spelled
from u2gnn_lab.experiments.roster import (
    DEFAULT_BUDGET,
    DEFAULT_MODELS,
    LABELS,
    MAX_BUDGET,
    model_names,
)

PILLS = LABELS | {"u2gnn": "U2GNN (the preset below)"}


def show(comparison: Comparison) -> None:
    labels = {name: score.label for name, score in comparison.scores.items()}
    left, right = st.columns([3, 1], vertical_alignment="bottom")
    reference = None
    if labels:
        with right:
            reference = view.select(
                "Set against", "reference", list(labels), labels.__getitem__,
                default=comparison.reference(),
            )  # fmt: skip
    left.info(plain(comparison.summary(reference)), icon=":material/balance:")
    chart(comparison.figure(reference), "comparison")
    st.caption(
        "Differences are taken fold by fold. The intervals allow for the folds' overlapping "
        "training sets: where one crosses zero, these graphs cannot rank the two models."
    )
    st.dataframe(comparison.readable(reference), hide_index=True, height="content")
    with st.expander("What each fold chose on its validation graphs"):
        entries = [entry for entry in comparison.entries.values() if any(entry.chosen)]
        rows = [(e.label, k, spelled(one)) for e in entries for k, one in enumerate(e.chosen)]
        st.dataframe(pd.DataFrame(rows, columns=["Model", "Fold", "Settings"]), hide_index=True)
    downloads(comparison, "comparison", reference=reference)


def show_published(dataset: str) -> None:
    if (table := published(dataset)).empty:
        return
    with st.expander(f"Published figures for {dataset}: not measured here", icon=":material/book:"):
        sources = dict(list(table.groupby("source", sort=False)))
        for (source, rows), column in zip(sources.items(), st.columns(2), strict=False):
            shown = rows[["model", "setting", "mean", "std"]].rename(columns=str.capitalize)
            column.caption(plain(SOURCES[str(source)]))
            column.dataframe(shown, hide_index=True, height="content")


data = choose_dataset(
    header("Compare", "U2GNN beside the baselines: the same folds, and the same tuning budget.")
)
require_classes(data)
experiment = Experiment("compare", view.get("dataset"))
with st.container(border=True):
    models = st.pills(
        "Models",
        LABELS,
        selection_mode="multi",
        default=DEFAULT_MODELS,
        format_func=PILLS.__getitem__,
    )
    config = config_form(data, "compare")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        budget = st.number_input(
            "Settings per model", 1, MAX_BUDGET, DEFAULT_BUDGET, width=170,
            help="Each fold keeps a model's best setting on its validation graphs.",
        )  # fmt: skip
        splits = choose_splits(data)
        asked = experiment.button("leaderboard")
    st.caption("GCN, GraphSAGE, GAT and GIN take the longest. Finished work is never repeated.")
if asked:
    twin = f"u2gnn-{config.resolve().preset}" if "u2gnn" in models else None
    models = [name for name in models if name != twin]
    experiment.start(
        data, models=model_names(models), budget=budget, splits=splits, **config.to_dict()
    )
if result := experiment.result():
    show(Comparison.from_json(result))
if data.catalogue_name:
    show_published(data.catalogue_name)
