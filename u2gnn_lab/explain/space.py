"""The points of a map: which graphs or nodes they are, their vectors, and what is known of them."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import outcomes

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

LEVELS = ("graphs", "nodes")
MOST_POINTS = {"graphs": 5000, "nodes": 3000}


def check_choice(name: str, value: object, choices: tuple[str, ...] | list[str]) -> None:
    if value not in choices:
        raise LabError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def folds_with_a_space(run: Run) -> list[int]:
    """The folds that trained an encoder of their own. An unsupervised run's folds share one."""
    return [fold.number for fold in run.splits.folds] if run.config.mode == "supervised" else []


@lru_cache(maxsize=2)  # a page asks again for each click
def embeddings(run: Run, level: str, source: str | None, fold: int | None) -> np.ndarray:
    """Every graph's or node's vector, all from one model. Leave them unchanged."""
    check_choice("level", level, LEVELS)
    return (run.graph_embeddings if level == "graphs" else run.node_embeddings)(source, fold)


def sample(run: Run, level: str) -> tuple[np.ndarray, list[str]]:
    """The graphs or dataset-wide node numbers to draw, and a note if they are not all."""
    data, most = run.data, MOST_POINTS[level]
    strata, by = np.zeros(len(data), int), []
    if data.y is not None:
        strata, by = data.y, ["class"]
    if level == "nodes":
        strata = strata[data.graph_of_node]
        if data.node_labels is not None:
            strata, by = strata * len(data.label_names) + data.node_labels, [*by, "node label"]
    if len(strata) <= most:
        return np.arange(len(strata)), []
    # Every stratum's first member comes first; after those, each fills up in proportion.
    order = np.random.default_rng(run.config.seed).permutation(len(strata))
    groups = pd.Series(order).groupby(strata[order])
    priority = (groups.cumcount() / groups.transform("size")).to_numpy()
    how = f"a sample stratified by {' and '.join(by)}" if by else "a random sample"
    note = f"Showing {most:,} of {len(strata):,} {level}: {how}."
    return np.sort(order[np.argsort(priority, kind="stable")[:most]]), [note]


def describe(
    run: Run, level: str, items: np.ndarray, source: str | None = None, fold: int | None = None
) -> pd.DataFrame:
    """A row for each graph or node. `position` is its graph's place in the file.

    Predictions belong to the embeddings: they are made from `source`, by the model of `fold` or,
    without one, by that of the fold that held each graph out.
    """
    data = run.data
    graphs = items if level == "graphs" else data.graph_of_node[items]
    table = pd.DataFrame({"graph": pd.Series(data.graph_ids).to_numpy()[graphs]}, items)
    if level == "nodes":
        within = items - data.graph_ptr[graphs]
        table["node"] = within if data.node_ids is None else data.node_ids[items]
        if data.node_labels is not None:
            table["label"] = np.array(data.label_names, object)[data.node_labels[items]]
        table["degree"] = data.degrees[items]
    else:
        table["degree"] = (np.diff(data.indptr[data.graph_ptr]) / data.sizes)[graphs]
    table["size"], table["position"] = data.sizes[graphs], graphs
    if data.labels is not None:
        table["class"] = data.labels[graphs]
    if run.score is not None:
        known = outcomes(run, "held-out" if fold is None else fold, source or run.sources[0])
        table = table.assign(**known.iloc[graphs].set_axis(items))
    return table


def closest(vectors: np.ndarray, item: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` other rows nearest to this one, and their Euclidean distances."""
    distances = np.linalg.norm(vectors - vectors[item], axis=1)
    order = np.argsort(distances, kind="stable")[: count + 1]
    order = order[order != item][:count]
    return order, distances[order]


def stand_in(vectors: np.ndarray, items: np.ndarray, item: int) -> int:
    """The place among `items` of the one that is nearest to `item` in the original space."""
    return int(np.linalg.norm(vectors[items] - vectors[item], axis=1).argmin())


def nearest(
    run: Run, graph: Name, count: int = 5, *, source: str | None = None, fold: int | None = None
) -> pd.DataFrame:
    """The graphs whose embeddings are closest to this graph's, in the original space."""
    if count < 1:
        raise LabError(f"count must be at least 1; got {count}.")
    items, distances = closest(run.graph_embeddings(source, fold), run.data.position(graph), count)
    table = describe(run, "graphs", items, source, fold)
    return table.assign(distance=distances).reset_index(drop=True)
