"""What is selected on the map: its picture, its nearest neighbours, and the way to Attention."""

import base64
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.explain import space
from u2gnn_lab.explain.outcomes import model_title
from u2gnn_lab.explain.projection import Recipe
from u2gnn_lab.explain.wording import phrase
from u2gnn_lab.figures import graphs, theme
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.chart import chart
from ui.text import plain

_NEAREST, _PICTURES, _MOST_KINDS = 6, 6, 6


@dataclass
class Selection:
    """Graph positions, or dataset-wide node numbers. `item` is the one whose details show."""

    item: int | None = None
    circled: list[int] = field(default_factory=list)
    near: list[int] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)

    @property
    def ringed(self) -> list[int]:
        return self.circled if self.item is None else [self.item, *self.circled]


def current(run: Run, recipe: Recipe) -> Selection:
    data, count = run.data, len(run.data)
    item = focus.position("graph", count)
    if recipe.level == "nodes":
        graph, count = 0 if len(data) == 1 else item, data.num_nodes
        node = None if graph is None else focus.position("node", data.sizes[graph])
        item = None if node is None else int(data.graph_ptr[graph]) + node
    circled = [point for point in _unpacked(view.get("circled") or "") if point < count]
    if item is None:
        return Selection(None, circled)
    vectors = space.embeddings(run, recipe.level, recipe.source, recipe.fold)
    near, distances = space.closest(vectors, item, _NEAREST)
    return Selection(item, circled, near.tolist(), distances.tolist())


def choose(run: Run, level: str, items: list[int]) -> None:
    circled = _packed(items) if len(items) > 1 else None
    view.update(**_place(run, level, items[0]), circled=circled, page=None)


def _place(run: Run, level: str, item: int) -> dict[str, int | None]:
    if level == "graphs":
        return {"graph": item, "node": None}
    graph = run.data.graph_of_node[item]
    return {"graph": graph, "node": item - run.data.graph_ptr[graph]}


def _packed(items: list[int]) -> str:
    """Fit thousands of numbers into an address, by compressing the gaps between them."""
    gaps = np.diff(sorted(items), prepend=0).astype("<u4")
    return base64.urlsafe_b64encode(zlib.compress(gaps.tobytes(), 9)).decode()


def _unpacked(text: str) -> list[int]:
    with suppress(ValueError, zlib.error):
        most = 4 * max(space.MOST_POINTS.values())
        gaps = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text), most)
        return np.unique(np.frombuffer(gaps, "<u4").cumsum(dtype=np.int64)).tolist()
    return []


def show(run: Run, recipe: Recipe, selection: Selection, target: int) -> None:
    level = recipe.level
    if selection.item is not None:
        _chosen(run, recipe, selection.item, target)
    elif not selection.circled:
        what = "a graph: the sum of its nodes' vectors" if level == "graphs" else "a node's vector"
        st.info(
            f"Each point is {what}, flattened to two dimensions. **Click one** to see it and its "
            "nearest neighbours, or circle several with the lasso above the map.",
            icon=":material/ads_click:",
        )
    with st.container():
        if selection.circled:
            _circled(run, recipe, recipe.describe(run, selection.circled, target), target)
    if selection.near:
        st.markdown(f"**Nearest {level} in the original space**")
        gaps = [f"{distance:.3g} away" for distance in selection.distances]
        _pictures(run, level, recipe.describe(run, selection.near, target), target, gaps, "nearest")
        st.caption("Gaps are Euclidean, in the embeddings' own units.")


def _chosen(run: Run, recipe: Recipe, item: int, target: int) -> None:
    row = recipe.describe(run, [item], target).astype(object).iloc[0]
    graph = int(_place(run, recipe.level, item)["graph"] or 0)
    node = view.number("node", range(run.data.sizes[graph]))
    with st.container(key="headline", gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(_headline(run, row, target), width="stretch")
            to = {"run": run.path.name, "graph": graph, "node": node, "fold": recipe.fold}
            to["target"] = target or None
            view.link("Open in Attention", "attention", to, "hub", button="primary")
            nothing = dict.fromkeys(("graph", "node", "circled", "page"))
            st.button("Clear", on_click=view.update, kwargs=nothing, help="Select nothing")
        st.caption(_prediction(run, recipe, row, target))
    picture = figures.graph(run.data, graph, node=node, height=230)
    chart(picture, "picked", (run.path.name, graph), lambda nodes: view.update(node=nodes[0]))


def _headline(run: Run, row: pd.Series, target: int) -> str:
    name = ", ".join(f"{part} {row[part]}" for part in _naming(run, row))
    truth = _truths(run, row.to_frame().T, target)[0]
    return f"**{plain(name[0].upper() + name[1:])}**{truth and f' · {plain(truth)}'}"


def _naming(run: Run, table: pd.DataFrame | pd.Series) -> list[str]:
    """List the columns that say which point it is."""
    return ["graph"] if "node" not in table else ["graph", "node"][len(run.data) == 1 :]


def _truths(run: Run, table: pd.DataFrame, target: int) -> list[str]:
    if space.known(run) is None:
        return [""] * len(table)
    column = run.task.target.column(target)
    return ["unlabelled" if pd.isna(x) else phrase(column.data, x) for x in table[column.noun]]


def _prediction(run: Run, recipe: Recipe, row: pd.Series, target: int) -> str:
    if "prediction" not in row:
        return ""
    if pd.isna(row["prediction"]):
        return f"No fold tested this {run.task.level.noun}."
    fold = None if row["fold"] < 0 else int(row["fold"])
    who = model_title(run, fold, int(row["position"]), str(recipe.source))
    said = phrase(run.task.target.column(target).data, row["prediction"])
    return f"Predicted **{plain(said)}** by {plain(who)}."


def _circled(run: Run, recipe: Recipe, table: pd.DataFrame, target: int) -> None:
    lines = [f"**{len(table):,} {recipe.level} selected**"]
    if "label" in table:
        lines.append(f"Labels: {_mix(table['label'])}")
    if "class" in table:
        whose = "Classes" if recipe.level == run.task.level.maps[0] else "In graphs"
        lines.append(f"{whose}: {_mix(pd.Series(_truths(run, table, target)))}")
    if "value" in table and table["value"].notna().any():
        data = run.task.target.column(target).data
        low, median, high = (phrase(data, x) for x in table["value"].agg(["min", "median", "max"]))
        lines.append(plain(f"True values: {low} to {high}, median {median}"))
    st.container(key="caught").markdown("  \n".join(lines))
    pages = -(-len(table) // _PICTURES)
    page = view.number("page", range(1, pages + 1)) or 1
    some = table[(page - 1) * _PICTURES :][:_PICTURES]
    _pictures(run, recipe.level, some, target, [""] * len(some), "circled")
    if pages > 1:
        st.pagination(pages, max_visible_pages=5, **view.bind("page", page, lambda n: {"page": n}))


def _mix(values: pd.Series) -> str:
    counts = values.value_counts()
    parts = [f"{count:,} × {plain(name)}" for name, count in counts[:_MOST_KINDS].items()]
    if len(counts) > _MOST_KINDS:
        parts.append(f"{counts[_MOST_KINDS:].sum():,} others")
    return ", ".join(parts)


def _pictures(
    run: Run, level: str, table: pd.DataFrame, target: int, more: list[str], name: str
) -> None:
    part = _naming(run, table)[0]
    captions = [f"<b>{part} {short}</b>" for short in theme.shortened(table[part], 12)]
    if space.known(run):
        phrases = theme.shortened(_truths(run, table, target), 16)
        captions = [f"{a}<br>{b}" for a, b in zip(captions, phrases, strict=True)]
    captions = [f"{a}<br>{b}" for a, b in zip(captions, more, strict=True)]
    figure = graphs.thumbnails(run.data, table.index.tolist(), captions, level == "nodes")
    subject = run.path.name, level
    chart(figure, name, subject, lambda items: view.update(**_place(run, level, items[0])))
