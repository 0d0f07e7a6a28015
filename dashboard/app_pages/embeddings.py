"""A map of the graphs or nodes, from which any point leads to its attention."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure
from ui import focus, map_selection, view
from ui.chart import Packed, chart
from ui.map_selection import Selection
from ui.runs import choose_run
from ui.text import download, guard, header, plain

from u2gnn_lab import figures
from u2gnn_lab.app.jobs import maps as jobs
from u2gnn_lab.data.spreadsheet import to_csv
from u2gnn_lab.explain import projection, space
from u2gnn_lab.explain.outcomes import final_title, network_note, predicts
from u2gnn_lab.explain.projection import PARAMETERS, Projection, Recipe, epoch_table
from u2gnn_lab.figures import maps
from u2gnn_lab.runs.run import Run

METHODS = projection.NAMES | {"epochs": "Over the epochs"}
SOURCES = {"table": "The table of node rows, as in the paper", "encoder": "The encoder's outputs"}
TITLES = {"perplexity": "Perplexity", "neighbors": "Neighbours", "min_dist": "Least distance"}
# The map that is on the screen: its method, and what makes its exports.
Drawn = tuple[str, Callable[[], pd.DataFrame], Callable[[], Figure]]


def settings(run: Run, method: str) -> dict[str, Any]:
    """Offer the model, the source and the method's parameters."""
    chosen: dict[str, Any] = {}
    if len(run.sources) > 1:
        sources = {name: SOURCES[name] for name in run.sources}
        chosen["source"] = view.select("Embeddings", "source", sources)
    folds = range(len(run.splits.folds))
    # The folds of an unsupervised run share one encoder, and so one map.
    if folds and run.config.mode == "supervised" and method != "epochs":
        chosen["fold"] = focus.position("fold", len(folds))
        held_out = run.explained_by_default == "held-out"
        models = {-1: "Fold 0, held-out errors" if held_out else "The final model"}
        models |= {fold: f"Fold {fold}" for fold in folds}
        shown = -1 if chosen["fold"] is None else chosen["fold"]
        how = view.choices("fold", shown, models, lambda fold: {"fold": None if fold < 0 else fold})
        why = "Each model has its own space, so one map only ever shows one model."
        st.selectbox("Model", help=why, **how)
    for name, option in PARAMETERS.items():
        if method in option.group:
            chosen[name] = parameter(name)
    if not chosen:
        st.caption("This view has no settings.")
    return chosen


def parameter(name: str) -> Any:
    """Read a parameter as it was typed, even past its limits. The recipe then refuses it."""
    option, text = PARAMETERS[name], view.get(name)
    value = option.default if text is None else view.typed(text, option.type)
    how = view.bind(name, str(value), lambda new: {name: new.strip() or None})
    st.text_input(TITLES.get(name, "Seed"), help=option.help, **how)
    return value


@focus.cached(show_spinner="Reading the embeddings")
def open_map(run: Run, recipe: Recipe, look: dict[str, Any]) -> tuple[Projection, Packed]:
    """Make a map that is quick, or saved already, and its figure with nothing selected."""
    made = projection.project(run, **vars(recipe))
    return made, Packed(figures.embedding_map(made, **look))


@st.fragment(run_every=0.5)
@guard()
def wait_for(run: Run, recipe: Recipe) -> None:
    if projection.saved(run, recipe):
        view.refresh()
    status, name = jobs.request(run, recipe), projection.NAMES[recipe.method]
    if status is None or status.active:
        stage = status.stage if status and status.stage else "Waiting for its turn"
        st.progress(status.progress if status else 1.0, f"{name}: {stage}. Meanwhile, this is PCA.")
    else:
        reason = status.error or "Its worker stopped before it finished."
        st.error(plain(f"No {name} map. {reason} This is PCA."), icon=":material/error:")
        st.button("Try again", on_click=guard()(jobs.retry), args=(run, recipe))


def still_map(run: Run, recipe: Recipe, look: dict[str, Any], selection: Selection) -> Drawn:
    shown = recipe
    with st.container():
        if recipe.method != "pca" and not projection.saved(run, recipe):
            wait_for(run, recipe)
            shown = replace(recipe, method="pca").settled(run)
    made, packed = open_map(run, shown, look)
    ringed, near = selection.ringed, selection.near
    on_pick = partial(map_selection.choose, run, recipe.level)
    marks = maps.marks(made, ringed, near)
    chart(packed, "map", (run.path.name, shown.name), on_pick, lasso=True, marks=marks)
    trust = "There are too few different points to measure trustworthiness."
    if made.trustworthiness is not None:
        trust = (
            f"**Trustworthiness {made.trustworthiness:.2f}.** At 1, a point's nearest neighbours "
            "here are also its nearest in the original space; about 0.5 is chance."
        )
    notes = [whose(run, recipe), network_note(run), trust, *map(plain, made.notes)]
    if pd.DataFrame(made.xy).duplicated().any():
        notes.append("Equal embeddings are fanned out into small discs.")
    st.caption(" ".join(notes))
    figure = partial(figures.embedding_map, made, selected=ringed, near=near, **look)
    return shown.method, partial(made.table, look["target"]), figure


def moving_map(run: Run, recipe: Recipe, look: dict[str, Any], selection: Selection) -> Drawn:
    level, source = recipe.level, recipe.source
    figure = figures.embedding_epochs(
        run, level=level, source=source, selected=selection.ringed, **look
    )
    on_pick = partial(map_selection.choose, run, level)
    chart(figure, "map", (run.path.name, "epochs", recipe.name), on_pick, lasso=True)
    count = sum(len(trace.customdata) for trace in figure.data if trace.customdata is not None)
    st.caption(
        f"{whose(run, recipe)} {network_note(run)} These are {count:,} {level}. Epoch 0 is before "
        "any training. Each epoch has its own PCA, scaled and turned to match the next."
    )
    return "epochs", partial(epoch_table, run, level, source, look["target"]), lambda: figure


def whose(run: Run, recipe: Recipe) -> str:
    """Say which model places the points, and which predicts."""
    if recipe.fold is not None:
        return (
            f"**Places and predictions are those of fold {recipe.fold}'s model,** which learned "
            "from some of these. Its errors here are therefore no score."
        )
    source = f", from its {recipe.source}" if len(run.sources) > 1 else ""
    model = "fold 0's model" if run.config.mode == "supervised" else "the run's encoder"
    if run.explained_by_default == "final":
        model = final_title(run)
    text = f"**Placed by {plain(model)}{source}.**"
    if predicts(run):
        labelled = "" if run.task.target.known.any(1).all() else "labelled "
        text += f" Each {labelled}{run.task.level.noun} is predicted by the fold that held it out"
        text += f", with a classifier on the {recipe.source}." if len(run.sources) > 1 else "."
    return text


run = choose_run(header("Embeddings", "What the model finds alike lies close. Click a point."))
with st.container(horizontal=True, vertical_alignment="bottom"):
    level, levels = run.task.level.maps[0], {name: name.title() for name in run.task.level.maps}
    if len(levels) > 1:
        level = view.switch("Points", "level", levels, clears=["circled", "page"])
    method = view.switch("Map", "map", METHODS, clears=["frame"])
    colors = maps.colors_for(space.describe(run, level, run.data.graph_ptr[:1]))
    color = view.select(
        "Colour", "color", {name: maps.COLORS[name].capitalize() for name in colors}
    )
    look: dict[str, Any] = {"color": color, "target": focus.choose_target(run.data)}
    with st.popover("Settings", icon=":material/tune:"):
        chosen = settings(run, method)
    export = st.popover("Export", icon=":material/download:")

recipe = Recipe("pca" if method == "epochs" else method, level, **chosen).settled(run)
plain_recipe = Recipe("pca", level, recipe.source, recipe.fold).settled(run)
selection = map_selection.current(run, plain_recipe)
left, right = st.columns([3, 2], gap="medium")
with right:
    map_selection.show(run, plain_recipe, selection, look["target"])
with left:
    draw = moving_map if method == "epochs" else still_map
    shown, table, figure = draw(run, recipe, look, selection)

with export:
    name = f"{run.path.name}-{level}-{shown}"
    if shown != method:
        st.caption(f"Until {METHODS[method]} is ready, these are of {METHODS[shown]}.")
    download("Coordinates (CSV)", lambda: to_csv(table()), f"{name}.csv", mime="text/csv")
    label = "Figure (HTML, works offline)"
    download(label, lambda: figure().to_html(auto_play=False), f"{name}.html", mime="text/html")
    st.caption("SVG and PNG are above the map, as on every chart.")
