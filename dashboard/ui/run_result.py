"""A run's page, below its heading."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import streamlit as st

from u2gnn_lab import export, figures
from u2gnn_lab.app import review
from u2gnn_lab.app.jobs import control, models
from u2gnn_lab.app.jobs.control import start_run
from u2gnn_lab.app.recipe import Recipe, special_splits
from u2gnn_lab.data.advice import for_form
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import final_title, predicts
from u2gnn_lab.runs.run import Run
from u2gnn_lab.training.session import describe_training
from ui import focus, try_molecules, view, work
from ui.chart import Packed, chart
from ui.progress import duration, follow, recent_figure
from ui.text import (
    as_csv,
    download,
    download_table,
    guard,
    notices,
    plain,
    show_apostrophe_notice,
    show_table,
    warn,
)
from ui.upload import Received, read_upload

_CARDS = 5  # the chart has every score
MOST_NODES = 500_000  # for a table with a row for each, built in the server's memory


def show(run: Run, finished: bool) -> None:
    warn(run.notices)
    if not finished:
        follow(run.path, run.config.epochs, lambda: _curves(run))
        return
    by = _choose_predictor(run)
    parts = {
        "Result": _result,
        "Downloads": _downloads,
        **({"Try a molecule": try_molecules.show} if run.data.smiles else {}),
        "New pairs" if run.score and not predicts(run) else "New graphs": _new_graphs,
        "Repeat it": _recipe,
    }
    shown = view.chosen("tab", parts)
    tabs = st.tabs(list(parts), **view.bind("tab", shown, lambda name: {"tab": name}))
    for (name, part), tab in zip(parts.items(), tabs, strict=True):
        if name == shown:
            with tab, guard():
                part(run, by)


def _choose_predictor(run: Run) -> str:
    """Draw the one switch that every score, plot, table and file on the page follows."""
    if not run.has_forest:
        return "network"
    names = "network", "forest", "blend"
    titles = {name: name.title() + " (recommended)" * (name == run.best) for name in names}
    about = (
        "The forest is a second model, made of decision trees, and the blend is the mean of the "
        "two. Attention, embeddings and explanations are always the network's."
    )
    return view.switch("Predict with", "by", titles, run.best, help=about)


def _curves(run: Run) -> None:
    chart(recent_figure([run.path], "curves", lambda: figures.curves(run)), "curves", run.path.name)
    if len(run.splits.folds) > 1 and run.config.mode == "supervised":
        st.caption(
            "These curves are the network's. Lines are means over the folds, and bands are ± one "
            "standard deviation. The training loss includes dropout and label smoothing, so it can "
            "lie above the validation loss."
        )


def _result(run: Run, by: str) -> None:
    status = control.status(run.path)
    took = f"{duration(status.seconds)} on {status.device or 'cpu'}, by the {run.trainer} trainer"
    verdict = review.verdict(run, by)
    if verdict is None:
        st.info(plain(f"Trained in {took}. These graphs have no targets, so there is no score."))
        _before_and_after(run)
        _curves(run)
        return
    _cards(run, by)
    measure = f"Scores are {review.measure(review.score_of(run, by))}: {run.splits.description}."
    st.caption(plain(f"{measure} {review.how_tested(run)} Trained in {took}."))
    _verdict(run, verdict.summary)

    if run.task.target.columns > 1:
        rows = [(name, score.brief, score.measure) for name, score in run.target_scores.items()]
        show_table(pd.DataFrame(rows, columns=["Target", "The network's score", "Metric"]))
    _before_and_after(run)
    first, *others = run.task.target.figures
    target = focus.choose_target(run.data)
    left, right = st.columns([3, 2], gap="large")
    with left:
        chart(figures.scores(run), "scores", run.path.name)
    with right:
        _errors(run, first, target, by)
    if any(score.kind == "optimistic" for score in review.main_scores(run).values()):
        st.caption(
            "The optimistic scores choose the epoch by looking at the test folds, as the paper's "
            "authors did. They show how much that inflates a score. Do not report them."
        )
    for name, cell in zip(others, st.columns(len(others) or 1, gap="large"), strict=False):
        with cell:
            _errors(run, name, target, by)
    _curves(run)


def _cards(run: Run, by: str) -> None:
    """Show the chosen predictor's score, the score of choosing as recommended, and baselines."""
    scores = run.scores
    first = scores[next(iter(scores)) if by == "network" else by]
    caution = "may be inflated" if scores.warnings else ""
    if run.has_forest:
        cards = [
            (first, "the predictor in use"),
            (scores["best"], caution or "to report, if you follow our advice"),
        ]
    else:
        cards = [(first, caution or "the score to report")]
    for name, score in scores.items():
        if score.kind == "baseline" and name != by:
            cards.append((score, "baseline"))
        elif score.kind == "model" and score is not first:
            cards.append((score, "the network" if run.has_forest else ""))
    for cell, (score, role) in zip(st.columns(min(len(cards), _CARDS)), cards, strict=False):
        cell.metric(
            plain(score.label),
            plain(score.brief),
            plain(", ".join(filter(None, [role, score.over_seeds]))) or None,
            delta_color="off",
            delta_arrow="off",
            help=plain(f"{score.measure}; {score.protocol}"),
            border=True,
            height="stretch",
        )


def _verdict(run: Run, summary: str) -> None:
    """Show the summary and the recommendation, and what to try if the network lost."""
    network = review.verdict(run)
    assert network
    with st.container(border=True, key="verdict-box"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{plain(summary)}**", width="stretch")
            better = network.better
            asked = better and view.pressed(f"Try the {better.preset} preset", "play_arrow")
        if better and asked:
            splits = special_splits(run.data, better, run.splits)
            work.open_result(lambda: start_run(run.data, better, splits))
        if run.has_forest:
            st.markdown(plain(run.recommendation))
        if network.reasons:
            reasons = plain(" ".join(network.reasons))
            st.markdown(f"The network did not beat every baseline. Possible reasons: {reasons}")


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
    scores = run.scores
    if "untrained" in scores:
        finding = describe_training(scores["encoder"], scores["untrained"], run.splits)
        if run.config.has_table:
            finding += ". That is for the encodings, while the second map shows the table's rows."
        st.caption(plain(finding))


def _errors(run: Run, name: str, target: int, by: str) -> None:
    try:
        chart(getattr(figures, name)(run, target=target, by=by), name, (run.path.name, target, by))
    except LabError as error:
        st.caption(plain(error))


def _downloads(run: Run, by: str) -> None:
    st.caption("Every table uses your own graph ids, node ids and class names.")
    source, large = run.sources[0], run.data.num_nodes > MOST_NODES
    if len(run.sources) > 1:
        source = view.switch("From the", "source", {name: name for name in run.sources})
    no_model, noun = bool(run.model_problem), run.task.level.noun
    no_nodes, named = large or no_model, _in_file_name(run, by)
    with st.container(horizontal=True):
        if run.score:
            _offer("Predictions", lambda: run.predictions(source, by=by), named)
            if not run.task.target.known.any(1).all():
                _offer(
                    f"Unlabelled {noun}s", lambda: export.unlabelled(run, by=by), named, no_model
                )
            download("Scores (LaTeX)", run.scores.to_latex, "scores.tex")
        embeddings = partial(export.embeddings, run, source=source)
        if "graphs" in run.task.level.maps:
            _offer("Graph embeddings", embeddings)
        _offer("Node embeddings", partial(embeddings, nodes=True), disabled=no_nodes)
        lacks = "" if no_nodes else focus.open_graph(run, 0, None).unavailable("attention")
        _offer("Attention", lambda: export.attention(run), disabled=no_nodes or bool(lacks))
    show_apostrophe_notice(_users_names(run.data))
    if lacks:
        st.caption(plain(lacks))
    if large:
        st.caption(f"Above {MOST_NODES:,} nodes, a table of nodes is too large to download.")
    if not no_model:
        _to_share(run, by)
    st.caption("For TensorFlow's Embedding Projector, the embeddings as a pair of files:")
    with st.container(horizontal=True):
        for file in ("vectors.tsv", "metadata.tsv"):
            download(file, lambda file=file: export.to_projector(embeddings())[file], file)
    if run.score:
        who = by if run.has_forest else "model"
        st.caption(f"Each {noun} is predicted by the {who} of the fold that held it out:")
        show_table(run.predictions(source, by=by))


def _users_names(data: GraphDataset) -> pd.DataFrame:
    """Gather the user's own text, which may stand in any table that is made on a click."""
    nodes = () if data.node_ids is None else data.node_ids
    names = [*data.graph_ids, *data.classes, *data.label_names, *data.target_names, *nodes]
    return pd.DataFrame({"name": names}, dtype=object)


def _in_file_name(run: Run, by: str) -> str:
    return f"-{by}" if run.has_forest else ""


def _to_share(run: Run, by: str) -> None:
    def model_file() -> bytes:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.u2gnn")
            run.save_model(path, by=by)
            return path.read_bytes()

    with st.container(horizontal=True):
        download("Page to hand out", lambda: export.to_html(run), "page.html", mime="text/html")
        to = {"run": run.path.name, "view": "handout"}
        view.link("Choose its graphs", "attention", to, "hub", button="handout")
        if predicts(run):
            download("Model file", model_file, f"model{_in_file_name(run, by)}.u2gnn")
    about = "The page holds the map and some graphs' attention, and opens in any browser."
    if predicts(run):
        about += (
            f" The model file lets a colleague predict with the {by}. It holds none of your "
            "graphs, but it reveals the names of your labels, attributes and classes, the ranges "
            "of your inputs and targets, and the sizes of the held-out errors."
        )
    if by != "network":
        about += (
            " **The forest's leaves hold your training targets, and its branches partly describe "
            "the graphs.** To keep those back, share the network."
        )
    st.caption(about)


def _new_graphs(run: Run, by: str) -> None:
    focus.require_model(run)
    if run.score and not predicts(run):
        _new_pairs(run)
        return
    who = f"the {by}" if run.has_forest else plain(final_title(run))
    st.caption(
        f"Apply {who} to graphs of your choice. They are read as the run's own were, and need no "
        "targets."
    )
    hidden = ["task", "directed", "bipartite"]
    reading = read_upload(f"new-{run.path.name}", run.read_new, hide=hidden)
    if not reading:
        return
    with notices() as notes, st.spinner("Applying the model"):
        embeddings = export.embeddings(run, reading.data)
        table = embeddings
        if run.score:
            table = export.predictions(run, reading.data, trust=True, by=by)
    warn(map(for_form, notes))
    with st.container(horizontal=True):
        if run.score:
            _offer("New predictions", lambda: table, _in_file_name(run, by))
        _offer("New embeddings", lambda: embeddings)
    show_apostrophe_notice(table)
    show_table(table)
    if run.score:
        st.caption(try_molecules.TRUST)


def _new_pairs(run: Run) -> None:
    about = "Pairs to score: a table with a column of this graph's node ids for each end"
    file = st.file_uploader(about, key=f"pairs-{run.path.name}", on_change=view.update)
    if file:
        received = Received([file])
        with notices() as notes:
            table = export.predictions(run, received.path)
        warn(notes)
        download_table("Scored pairs", table, "scored-pairs.csv")
        show_table(table)


def _recipe(run: Run, by: str) -> None:
    recipe = Recipe.of(run, models.entry(models.name_for(run)))
    st.caption("On this machine, this trains the same model on the same graphs and folds:")
    show_code(recipe)
    st.caption("Or open this very run:")
    code = f"run = lab.load_run({run.path.name!r})"
    st.code(code + f"\nrun.predictions(by={by!r})" * run.has_forest, "python")


def show_code(recipe: Recipe) -> None:
    st.code(recipe.as_python(), "python", wrap_lines=True)
    command = recipe.as_command()
    if command:
        st.code(command, "bash", wrap_lines=True)


def _offer(
    label: str, table: Callable[[], pd.DataFrame], suffix: str = "", disabled: bool = False
) -> None:
    file = f"{label.lower().replace(' ', '-')}{suffix}.csv"
    download(label, lambda: as_csv(table()), file, mime="text/csv", disabled=disabled)
