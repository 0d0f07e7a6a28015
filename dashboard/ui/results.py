"""What the Train page shows of a finished run."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from u2gnn_lab import export, figures
from u2gnn_lab.review import verdict
from u2gnn_lab.run import Run
from ui.progress import duration
from ui.runs import start_run
from ui.text import chart, download, notices, plain
from ui.upload import read_upload

MOST_NODES = 500_000  # for a table with a row for each, built in the server's memory


def show_curves(run: Run) -> None:
    chart(figures.curves(run), "curves")
    if run.config.mode == "supervised":
        st.caption(
            "Lines are means over the folds, and bands are ± one standard deviation. The training "
            "loss includes dropout and label smoothing, so it can lie above the validation loss."
        )


def show_result(run: Run) -> None:
    took = f"{duration(run.train_seconds)} on {run.folder.status().get('device', 'cpu')}"
    if (judged := verdict(run)) is None:
        st.info(plain(f"Trained in {took}. These graphs have no classes, so there is no score."))
        show_curves(run)
        return
    fair = [score for score in run.scores.values() if score.kind != "optimistic"]
    *cells, last = st.columns(len(fair) + 1)
    for cell, score in zip(cells, fair, strict=True):
        value, how = f"{score.mean:.1f} ± {score.std:.1f}%", f"{score.metric}; {score.protocol}"
        cell.metric(plain(score.label), plain(value), help=plain(how), border=True)
    last.metric("Training", plain(took), border=True)
    st.caption(plain(f"{fair[0].metric.capitalize()}, {fair[0].protocol}."))

    with st.container(border=True):
        row = st.container(horizontal=True, vertical_alignment="center")
        row.markdown(f"**{plain(judged.summary)}**", width="stretch")
        if judged.better and row.button("Try the plus preset", icon=":material/play_arrow:"):
            # The settings alone give back only plain folds: not groups, nor splits from a file.
            fixed = not run.splits.description.endswith("-fold")
            start_run(run.data, judged.better, run.splits.to_json()["folds"] if fixed else None)
            st.rerun()
        if judged.reasons:
            st.markdown(f"Why that can happen: {plain(' '.join(judged.reasons))}")

    left, right = st.columns([3, 2], gap="large")
    with left:
        chart(figures.scores(run), "scores")
    with right:
        chart(figures.confusion(run), "confusion")
    if len(fair) < len(run.scores):
        st.caption(
            "The optimistic readings choose the epoch by looking at the test folds. They show how "
            "much that inflates a score, and are not results."
        )
    show_curves(run)


def show_downloads(run: Run) -> None:
    st.caption("Every table uses your own graph ids, node ids and class names.")
    source, large = run.sources[0], run.data.num_nodes > MOST_NODES
    if len(run.sources) > 1:
        source = st.radio("Embeddings from", run.sources, horizontal=True)
    with st.container(horizontal=True):
        if run.score:
            _offer("Predictions", lambda: export.predictions(run))
        _offer("Graph embeddings", lambda: export.embeddings(run, source=source))
        _offer("Node embeddings", lambda: export.embeddings(run, nodes=True, source=source), large)
        _offer("Attention", lambda: export.attention(run), large)
    if large:
        st.caption(f"Above {MOST_NODES:,} nodes, use `u2gnn-lab embed` or `u2gnn_lab.export`.")
    st.caption("For TensorFlow's Embedding Projector, the graph embeddings as a pair of files:")
    with st.container(horizontal=True):
        for file in ("vectors.tsv", "metadata.tsv"):

            def text(file: str = file) -> str:
                return export.to_projector(export.embeddings(run, source=source))[file]

            download(file, text, file)
    if run.score:
        st.caption("Each graph is predicted by the model of the fold that held it out:")
        st.dataframe(run.predictions(), hide_index=True)


def show_new_graphs(run: Run) -> None:
    st.caption(
        "Apply this run's final model to graphs that it has not seen. They need no classes: "
        "if only some have one, set Class to (none)."
    )
    if not (reading := read_upload("new-graphs", run.vocabulary.attributes)):
        return
    with notices(), st.spinner("Applying the model"):
        embeddings = export.embeddings(run, reading.data)
        table = export.predictions(run, reading.data) if run.score else embeddings
    with st.container(horizontal=True):
        if run.score:
            _offer("New predictions", lambda: table)
        _offer("New embeddings", lambda: embeddings)
    st.dataframe(table, hide_index=True)


def _offer(label: str, table: Callable[[], pd.DataFrame], disabled: bool = False) -> None:
    file = f"{label.lower().replace(' ', '-')}.csv"
    download(label, lambda: export.to_csv(table()), file, mime="text/csv", disabled=disabled)
