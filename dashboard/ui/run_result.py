"""A run's page, below its heading."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import streamlit as st

from u2gnn_lab import export, figures
from u2gnn_lab.app.jobs import control, models
from u2gnn_lab.app.jobs.control import start_run
from u2gnn_lab.app.recipe import Recipe, special_splits
from u2gnn_lab.app.review import verdict
from u2gnn_lab.data.advice import for_form
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import final_title, predicts
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks.metrics import METRICS
from ui import focus, molecule, view, work
from ui.chart import Packed, chart
from ui.progress import duration, follow
from ui.text import download, guard, notices, plain, show_table, warn
from ui.upload import read_upload

_CARDS = 4  # the chart has every score
MOST_NODES = 500_000  # for a table with a row for each, built in the server's memory


def show(run: Run) -> None:
    warn(run.notices)
    if run.state != "finished":
        follow(run.path, run.config.epochs, lambda: _curves(run))
        return
    parts = {
        "Result": _result,
        "Downloads": _downloads,
        **({"Try a molecule": molecule.try_some} if run.data.smiles else {}),
        "New pairs" if run.score and not predicts(run) else "New graphs": _new_graphs,
        "Repeat it": _recipe,
    }
    shown = view.get("tab") if view.get("tab") in parts else "Result"
    tabs = st.tabs(list(parts), **view.bind("tab", shown, lambda name: {"tab": name}))
    for (name, part), tab in zip(parts.items(), tabs, strict=True):
        if name == shown:
            with tab, guard():
                part(run)


def _curves(run: Run) -> None:
    figure = figures.curves(run)
    chart(figure, "curves", run.path.name)
    if len(run.splits.folds) > 1 and any(trace.name == "validation" for trace in figure.data):
        st.caption(
            "Lines are means over the folds, and bands are ± one standard deviation. The training "
            "loss includes dropout and label smoothing, so it can lie above the validation loss."
        )


def _result(run: Run) -> None:
    status = control.status(run.path)
    took = f"{duration(status.seconds)} on {status.device or 'cpu'}, by the {run.trainer} trainer"
    if (judged := verdict(run)) is None:
        st.info(plain(f"Trained in {took}. These graphs have no classes, so there is no score."))
        _before_and_after(run)
        _curves(run)
        return
    fair = [score for score in run.scores.values() if score.kind != "optimistic"]
    for cell, score in zip(st.columns(min(len(fair), _CARDS)), fair, strict=False):
        how = f"{score.metric}; {score.protocol}"
        cell.metric(
            plain(score.label), plain(score.brief), plain(score.over_seeds) or None, "off",
            help=plain(how), border=True, delta_arrow="off", height="stretch",
        )  # fmt: skip
    metric = fair[0].metric + ", so lower is better" * (METRICS[fair[0].metric].sign < 0)
    st.caption(plain(f"Scores are {metric}: {fair[0].protocol}. Trained in {took}."))

    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{plain(judged.summary)}**", width="stretch")
            better = judged.better
            asked = better and view.pressed(f"Try the {better.preset} preset", "play_arrow")
        if better and asked:
            splits = special_splits(run.data, better, run.splits)
            work.open_result(lambda: start_run(run.data, better, splits))
        if run.winner:
            st.markdown(
                f"{run.winner} The forest is a model of its own, and the blend is its mean with "
                "the network. All three predict new graphs; the views explain the network."
            )
        if judged.reasons:
            st.markdown(f"Why that can happen: {plain(' '.join(judged.reasons))}")

    if run.task.target.columns > 1:
        each = [(name, one.brief, one.metric) for name, one in run.target_scores.items()]
        show_table(pd.DataFrame(each, columns=["Target", "The network's score", "Metric"]))
    _before_and_after(run)
    first, *others = run.task.target.figures
    target = focus.choose_target(run.data)
    left, right = st.columns([3, 2], gap="large")
    with left:
        chart(figures.scores(run), "scores", run.path.name)
    with right:
        _errors(run, first, target)
    if len(fair) < len(run.scores):
        st.caption(
            "The optimistic readings choose the epoch by looking at the test folds. They show how "
            "much that inflates a score, and are not results."
        )
    for name, cell in zip(others, st.columns(len(others) or 1, gap="large"), strict=False):
        with cell:
            _errors(run, name, target)
    _curves(run)


@focus.cached(show_spinner="Reading the embeddings")
def _map(run: Run, source: str) -> Packed:
    return Packed(figures.embedding_map(run, source=source).update_layout(height=380))


def _before_and_after(run: Run) -> None:
    if not run.has_untrained:
        return
    titles = {"untrained": "Before training", run.sources[0]: "After training"}
    for cell, (source, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
        with cell:
            st.markdown(f"**{title}**")
            chart(_map(run, source), f"map-{source}", run.path.name)
    if score := run.scores.get("untrained"):
        st.caption(plain(f"Training {score.protocol.partition('Training ')[2]}"))


def _errors(run: Run, name: str, target: int) -> None:
    try:
        chart(getattr(figures, name)(run, target=target), name, (run.path.name, target))
    except LabError as error:
        st.caption(plain(error))


def _downloads(run: Run) -> None:
    st.caption("Every table uses your own graph ids, node ids and class names.")
    source, large = run.sources[0], run.data.num_nodes > MOST_NODES
    if len(run.sources) > 1:
        source = view.switch("From the", "source", {name: name for name in run.sources})
    by = molecule.choose_predictor(run)
    off, noun = large or bool(run.model_problem), run.task.level.noun
    with st.container(horizontal=True):
        if run.score:
            _offer("Predictions", lambda: run.predictions(source, by=by))
            if not run.task.target.known.any(1).all():
                _offer(
                    f"Unlabelled {noun}s",
                    lambda: export.unlabelled(run, by=by),
                    bool(run.model_problem),
                )
            download("Scores (LaTeX)", run.scores.to_latex, "scores.tex")
        if "graphs" in run.task.level.maps:
            _offer("Graph embeddings", lambda: export.embeddings(run, source=source))
        _offer("Node embeddings", lambda: export.embeddings(run, nodes=True, source=source), off)
        lacks = "" if off else focus.open_graph(run, 0, None).unavailable("attention")
        _offer("Attention", lambda: export.attention(run), off or bool(lacks))
    if lacks:
        st.caption(plain(lacks))
    if large:
        st.caption(f"Above {MOST_NODES:,} nodes, a table of nodes is too large to download.")
    if not run.model_problem:
        _to_share(run)
    st.caption("For TensorFlow's Embedding Projector, the embeddings as a pair of files:")
    with st.container(horizontal=True):
        for file in ("vectors.tsv", "metadata.tsv"):

            def text(file: str = file) -> str:
                return export.to_projector(export.embeddings(run, source=source))[file]

            download(file, text, file)
    if run.score:
        st.caption(f"Each {noun} is predicted by the model of the fold that held it out:")
        show_table(run.predictions(source, by=by))


def _to_share(run: Run) -> None:
    def model_file() -> bytes:
        with TemporaryDirectory() as folder:
            run.save_model(path := Path(folder, "model.u2gnn"))
            return path.read_bytes()

    about = "The page holds the map and 36 of its points' attention, and opens in any browser."
    with st.container(horizontal=True):
        download("Page to hand out", lambda: export.to_html(run), "page.html", mime="text/html")
        if predicts(run):
            download("Model file", model_file, "model.u2gnn")
            about += " The model file predicts for a colleague, and holds none of your graphs."
    st.caption(about)


def _new_graphs(run: Run) -> None:
    focus.require_model(run)
    if run.score and not predicts(run):
        _new_pairs(run)
        return
    by = molecule.choose_predictor(run)
    st.caption(
        f"Apply {plain(final_title(run))} to graphs of your choice. "
        "They are read as the run's own were, and need no classes."
    )
    if not (
        reading := read_upload(f"new-{run.path.name}", run.read_new, hide=["task", "directed"])
    ):
        return
    with notices() as notes, st.spinner("Applying the model"):
        embeddings = export.embeddings(run, reading.data)
        table = embeddings
        if run.score:
            table = export.predictions(run, reading.data, trust=True, by=by)
    warn(map(for_form, notes))
    with st.container(horizontal=True):
        if run.score:
            _offer("New predictions", lambda: table)
        _offer("New embeddings", lambda: embeddings)
    show_table(table)
    if run.score:
        st.caption(molecule.TRUST)


def _new_pairs(run: Run) -> None:
    about = "Pairs to score: a CSV file with two columns of this graph's node ids"
    if file := st.file_uploader(about, key=f"pairs-{run.path.name}", on_change=view.update):
        with TemporaryDirectory() as folder, notices() as notes:
            (path := Path(folder, "pairs.csv")).write_bytes(file.getvalue())
            table = export.predictions(run, path)
        warn(notes)
        _offer("Scored pairs", lambda: table)
        show_table(table)


def _recipe(run: Run) -> None:
    recipe = Recipe.of(run, models.entry(models.name_for(run)))
    st.caption("On this machine, this trains the same model on the same graphs and folds:")
    show_code(recipe)
    st.caption("Or open this very run:")
    st.code(f"run = lab.load_run({run.path.name!r})", "python")


def show_code(recipe: Recipe) -> None:
    st.code(recipe.as_python(), "python", wrap_lines=True)
    if command := recipe.as_command():
        st.code(command, "bash", wrap_lines=True)


def _offer(label: str, table: Callable[[], pd.DataFrame], disabled: bool = False) -> None:
    file = f"{label.lower().replace(' ', '-')}.csv"
    download(label, lambda: export.to_csv(table()), file, mime="text/csv", disabled=disabled)
