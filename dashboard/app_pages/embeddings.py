"""A map of the graphs or nodes, from which any point leads to its attention."""

from functools import partial
from typing import Any

import streamlit as st
from ui import focus, map_selection, view
from ui.runs import choose_run
from ui.text import download, guard, header, plain

from u2gnn_lab import figures
from u2gnn_lab.data.spreadsheet import to_csv
from u2gnn_lab.explain import projection, reducers, space
from u2gnn_lab.explain.epochs import epoch_table
from u2gnn_lab.explain.projection import PARAMETERS, Projection, Recipe
from u2gnn_lab.figures import maps
from u2gnn_lab.jobs import projection as worker
from u2gnn_lab.run import Run

METHODS = reducers.NAMES | {"epochs": "Over the epochs"}
SOURCES = {"table": "The table of node rows, as in the paper", "encoder": "The encoder's outputs"}
TITLES = {"perplexity": "Perplexity", "neighbors": "Neighbours", "min_dist": "Least distance"}


def settings(run: Run, method: str) -> dict[str, Any]:
    """The model, the source and the method's parameters, all kept in the URL."""
    chosen: dict[str, Any] = {}
    if len(run.sources) > 1:
        chosen["source"] = view.select("Embeddings", "source", run.sources, SOURCES.__getitem__)
    if len(run.chosen_epochs) > 1 and method != "epochs":
        models = {str(fold.number): f"Fold {fold.number}" for fold in run.splits.folds}
        models = {"final": "Final: trained on all graphs"} | models
        why = "Each model has its own space, so one map only ever shows one model."
        model = view.select("Model", "fold", list(models), models.__getitem__, help=why)
        chosen["fold"] = None if model == "final" else int(model)
    for name, option in PARAMETERS.items():
        if method in option.group:
            try:
                chosen[name] = option.check(name, option.type(view.get(name) or option.default))
            except ValueError:
                chosen[name] = option.default
            st.session_state[name] = chosen[name]
            st.number_input(
                TITLES.get(name, "Seed"), option.low, option.high, key=name, help=option.help,
                step=0.05 if name == "min_dist" else option.type(1),
                on_change=lambda name=name: view.update(**{name: st.session_state[name]}),
            )  # fmt: skip
    if not chosen:
        st.caption("This view has no settings.")
    return chosen


@focus.cached(show_spinner="Reading the embeddings")
def principal_components(run: Run, recipe: Recipe) -> Projection:
    return projection.project(run, **vars(recipe))


@st.fragment(run_every=0.5)
@guard()
def wait_for(run: Run, recipe: Recipe) -> None:
    if projection.saved(run, recipe):
        st.rerun()
    status = worker.request(run, recipe)
    if status.error:
        st.error(plain(status.error), icon=":material/error:")
        st.button("Try again", on_click=worker.retry, args=(run, recipe))
    else:
        name = reducers.NAMES[recipe.method]
        st.progress(status.share, f"{name}: {status.stage}. Meanwhile, this is PCA.")


def trust(made: Projection) -> str:
    if made.trustworthiness is None:
        return "There are too few different points to measure trustworthiness."
    return (
        f"**Trustworthiness {made.trustworthiness:.2f}.** At 1, a point's nearest neighbours here "
        "are also its nearest in the original space; about 0.5 is chance."
    )


run = choose_run(header("Embeddings", "What the model finds alike lies close. Click a point."))
with st.container(horizontal=True, vertical_alignment="bottom"):
    level = focus.switch("Points", "level", {name: name.title() for name in space.LEVELS})
    method = focus.switch("Map", "map", METHODS)
    colors = maps.colors_for(space.describe(run, level, run.data.graph_ptr[:1]))
    color = view.select("Colour", "color", colors, lambda name: maps.COLORS[name].capitalize())
    with st.popover("Settings", icon=":material/tune:"):
        chosen = settings(run, method)
    export = st.popover("Export", icon=":material/download:")

recipe = Recipe("pca" if method == "epochs" else method, level, **chosen).settled(run)
plain_recipe = Recipe("pca", level, recipe.source, recipe.fold).settled(run)
selection = map_selection.current(run, plain_recipe)
left, right = st.columns([3, 2], gap="medium")
with left:
    if method == "epochs":
        figure = figures.embedding_epochs(run, color=color, level=level, source=recipe.source)
        table = partial(epoch_table, run, level, recipe.source)
        count = sum(len(trace.x) for trace in figure.data)
        notes = [
            f"{count:,} {level}, as the model that trains on all graphs saw them. Epoch 0 is "
            "before any training. Each epoch has its own PCA, scaled and turned to match the next."
        ]
    else:
        made = None if method == "pca" else projection.saved(run, recipe)
        if method != "pca" and made is None:
            wait_for(run, recipe)
        made = made or principal_components(run, plain_recipe)
        figure = figures.embedding_map(
            made, color=color, selected=selection.items, near=selection.near
        )
        table, notes = partial(made.table), [trust(made), *map(plain, made.notes)]
        if len({*map(tuple, made.xy)}) < len(made.xy):
            notes.append("Equal embeddings are fanned out into small discs.")
    if color in ("prediction", "error"):
        notes.append("Each prediction is by the fold that held the graph out.")
    focus.clickable(figure, "map", partial(map_selection.choose, run, level), lasso=True)
    st.caption(" ".join(notes))
with right:
    map_selection.show(run, selection)

with export:
    name = f"{run.path.name}-{level}-{method}"
    download("Coordinates (CSV)", lambda: to_csv(table()), f"{name}.csv", mime="text/csv")
    page = partial(figure.to_html, auto_play=False)
    download("Figure (HTML, works offline)", page, f"{name}.html", mime="text/html")
    st.caption("For a PNG, use the camera above the map.")
