"""What is selected on the map: its picture, its nearest neighbours, and the way to Attention."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.explain import space
from u2gnn_lab.explain.projection import Recipe
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.run import Run
from ui import focus, view
from ui.text import plain

_NEAREST, _PICTURES = 6, 6


@dataclass
class Selection:
    """Graph positions, or dataset-wide node numbers. `item` is the one that the URL names."""

    level: str
    item: int | None = None
    items: list[int] = field(default_factory=list)
    near: list[int] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)


@focus.cached(max_entries=3, show_spinner="Reading the embeddings")
def _vectors(run: Run, recipe: Recipe) -> np.ndarray:
    return space.embeddings(run, recipe.level, recipe.source, recipe.fold)


def current(run: Run, recipe: Recipe) -> Selection:
    item, data = focus.number("graph", range(len(run.data))), run.data
    if item is not None and recipe.level == "nodes":
        node = focus.number("node", range(data.sizes[item]))
        item = None if node is None else int(data.graph_ptr[item]) + node
    if item is None:
        return Selection(recipe.level)
    circled = st.session_state.get(_key(run, recipe.level), [])
    near, distances = space.closest(_vectors(run, recipe), item, _NEAREST)
    items = circled if item in circled else [item]
    return Selection(recipe.level, item, items, near.tolist(), distances.tolist())


def choose(run: Run, level: str, items: list[int]) -> None:
    st.session_state[_key(run, level)] = items
    _look_at(run, level, items)


def _key(run: Run, level: str) -> str:
    return f"circled-{run.path.name}-{level}"


def _look_at(run: Run, level: str, items: list[int]) -> None:
    if level == "graphs":
        view.update(graph=items[0], node=None)
    else:
        graph = run.data.graph_of_node[items[0]]
        view.update(graph=graph, node=items[0] - run.data.graph_ptr[graph])


def show(run: Run, selection: Selection) -> None:
    level, item = selection.level, selection.item
    if item is None:
        what = "a graph: the sum of its nodes' vectors" if level == "graphs" else "a node's vector"
        st.info(
            f"Each point is {what}, flattened to two dimensions. **Click one** to see it and its "
            "nearest neighbours, or circle several with the lasso above the map.",
            icon=":material/ads_click:",
        )
        return
    row = space.describe(run, level, np.array([item])).astype(object).iloc[0]
    graph = int(row["position"])
    with st.container(horizontal=True, vertical_alignment="center", key="headline"):
        st.markdown(_headline(row), width="stretch")
        if st.button("Open in Attention", type="primary", icon=":material/hub:"):
            view.go("attention")
    node = focus.number("node", range(run.data.sizes[graph]))
    picture = figures.graph(run.data, graph, node=node, height=230).update_layout(margin_t=10)
    focus.clickable(picture, "picked", lambda nodes: view.update(node=nodes[0]))

    if len(selection.items) > 1:
        circled = space.describe(run, level, np.array(selection.items))
        st.markdown(f"**{len(circled):,} {level} selected**{_mix(circled)}")
        pages, page = range(0, len(circled), _PICTURES), 0
        if len(pages) > 1:
            page = st.number_input(f"Page, of {len(pages):,}", 1, len(pages), width=160) - 1
        some = circled[pages[page] :][:_PICTURES]
        _pictures(run, level, some, [""] * len(some), "circled")
    if selection.near:
        st.markdown(f"**Nearest {level} in the original space**")
        near = space.describe(run, level, np.array(selection.near))
        _pictures(run, level, near, [f"distance {d:.3g}" for d in selection.distances], "nearest")


def _headline(row: pd.Series) -> str:
    text = f"**Graph {plain(row['graph'])}"
    text += f", node {plain(row['node'])}**" if "node" in row else "**"
    if "class" in row:
        text += f" · class {plain(row['class'])}"
    if pd.notna(row.get("prediction")):
        text += f" · predicted {plain(row['prediction'])}"
    return text


def _mix(table: pd.DataFrame) -> str:
    if "class" not in table:
        return ""
    counts = table["class"].value_counts()
    parts = [f"{count:,} of class {plain(name)}" for name, count in counts.head(4).items()]
    return ": " + ", ".join(parts + ["…"] * (len(counts) > 4))


def _pictures(run: Run, level: str, table: pd.DataFrame, more: list[str], key: str) -> None:
    captions = [
        f"<b>{theme.short(row['graph'], 10)}</b>"
        + (f" · class {theme.short(row['class'], 10)}" if "class" in row else "")
        + f"<br>{extra}"
        for row, extra in zip(table.to_dict("records"), more, strict=True)
    ]
    figure = graphs.thumbnails(run.data, table.index.tolist(), captions, level == "nodes")
    focus.clickable(figure, key, lambda items: _look_at(run, level, items))
