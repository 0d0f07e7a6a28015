"""The points of a map: which graphs or nodes they are, their vectors, and what is known of them."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import chemistry
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.outcomes import outcomes, predicts, roles

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset
    from u2gnn_lab.runs.run import Run
    from u2gnn_lab.tasks.targets import Target

MOST_POINTS = {"graphs": 5000, "nodes": 3000}


def check_choice(name: str, value: object, choices: tuple[str, ...] | list[str]) -> None:
    if value not in choices:
        raise LabError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def read_new_graphs(run: Run, graphs: Any) -> GraphDataset:
    if run.task.level.mapped is not run.task.level:
        raise LabError(f"A link run reads only its own graph, and {graphs!r:.60} is not of it.")
    return run.read_new(graphs)


def known(run: Run) -> Target | None:
    """Return the targets of a map's points, if they have any."""
    return run.task.known if run.task.level.mapped is run.task.level else None


@lru_cache(maxsize=2)  # a page asks again for each click
def embeddings(run: Run, level: str, source: str | None, fold: int | None) -> np.ndarray:
    """Return every graph's or node's vector, from one model. Do not change the array."""
    check_choice("level", level, run.task.level.maps)
    return (run.graph_embeddings if level == "graphs" else run.node_embeddings)(source, fold)


def sample(run: Run, level: str) -> tuple[np.ndarray, list[str]]:
    """Choose the graphs or dataset-wide node numbers to draw, with a note if they are not all."""
    data, most, target = run.data, MOST_POINTS[level], known(run)
    points = np.arange(len(data) if level == "graphs" else data.num_nodes)
    strata, by = np.zeros(len(points), int), []
    if target:
        strata = target.strata(np.arange(len(target.y)))[items_at(run, level, points)]
        by = [target.noun]
    if level == "nodes" and data.node_labels is not None:
        strata, by = strata * len(data.label_names) + data.node_labels, [*by, "node label"]
    if len(strata) <= most:
        return points, []
    # Every stratum's first member comes first; after those, each fills up in proportion.
    order = np.random.default_rng(run.config.seed).permutation(len(strata))
    groups = pd.Series(order).groupby(strata[order])
    priority = (groups.cumcount() / groups.transform("size")).to_numpy()
    how = f"a sample stratified by {' and '.join(by)}" if by else "a random sample"
    note = f"Showing {most:,} of {len(strata):,} {level}: {how}."
    return np.sort(order[np.argsort(priority, kind="stable")[:most]]), [note]


def items_at(run: Run, level: str, points: np.ndarray) -> np.ndarray:
    """Find the item whose target each point is shown with: itself, or the graph that it is in."""
    return points if level == run.task.level.maps[0] else run.data.graph_of_node[points]


def describe(
    run: Run,
    level: str,
    points: np.ndarray,
    source: str | None = None,
    fold: int | None = None,
    target: int | str = 0,
) -> pd.DataFrame:
    """Tabulate these graphs or nodes. `position` is the place in the file of what is predicted.

    Predictions belong to the embeddings: they are made from `source`, by the model of `fold` or,
    without one, by that of the fold that held each item out. They are of one `target`.
    """
    data, items = run.data, items_at(run, level, points)
    graphs = points if level == "graphs" else data.graph_of_node[points]
    table = pd.DataFrame({"graph": pd.Series(data.graph_ids).to_numpy()[graphs]}, points)
    if level == "nodes":
        within = points - data.graph_ptr[graphs]
        table["node"] = within if data.node_ids is None else data.node_ids[points]
        if data.node_labels is not None:
            table["label"] = np.array(data.label_names, object)[data.node_labels[points]]
        table["degree"] = data.degrees[points]
    else:
        table["degree"] = (np.diff(data.indptr[data.graph_ptr]) / data.sizes)[graphs]
    if len(data) > 1:
        table["size"] = data.sizes[graphs]
    table["position"] = items
    targets = known(run)
    if targets:
        column = targets.column(target)
        table[column.noun] = np.asarray(column.data.labels)[items]
    elif target != 0:
        raise LabError(f"These {level} have no targets, so target cannot be {target!r}.")
    if predicts(run) and source != "untrained":
        which = "held-out" if fold is None else fold
        predicted = outcomes(run, which, source or run.sources[0], target).drop(columns="wrong")
        table = table.assign(**predicted.iloc[items].set_axis(points))
        parts = roles(run, fold)
        if len(set(parts)) > 1:
            table["split"] = parts[items]
    return table


def closest(vectors: np.ndarray, item: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the `count` other rows nearest to this one, and their Euclidean distances."""
    distances = np.linalg.norm(vectors - vectors[item], axis=1)
    order = np.argsort(distances, kind="stable")[: count + 1]
    order = order[order != item][:count]
    return order, distances[order]


def stand_in(vectors: np.ndarray, items: np.ndarray, item: int) -> int:
    """Find the place among `items` of the nearest to `item` in the original space."""
    return int(np.linalg.norm(vectors[items] - vectors[item], axis=1).argmin())


def nearest(
    run: Run, graph: Any, count: int = 5, *, source: str | None = None, fold: int | None = None
) -> pd.DataFrame:
    """List the graphs whose embeddings are closest to this graph's, by Euclidean `distance`.

    New graphs, such as SMILES, are set beside those that the model trained on, and each gets its
    rows under a `query` column. In a node task, the neighbours of a node's position are nodes.
    """
    if count < 1:
        raise LabError(f"count must be at least 1; got {count}.")
    level, queries = run.task.level.mapped, None
    position = level.find(graph)
    if position is not None:
        items, distances = closest(run.item_embeddings(source, fold), position, count)
    elif source not in (None, "encoder"):
        raise LabError(f"Only the encoder can embed new graphs, so source cannot be {source!r}.")
    else:
        from sklearn.neighbors import NearestNeighbors

        new, known, source = read_new_graphs(run, graph), run.train_indices(fold), "encoder"
        count = min(count, len(known))
        search = NearestNeighbors(n_neighbors=count)
        search.fit(run.item_embeddings(source, fold)[known].astype(float))
        distances, rows = (x.ravel() for x in search.kneighbors(run.embed(new, fold).astype(float)))
        items, queries = known[rows], level.of(new).ids().iloc[:, -1].repeat(count).to_numpy()
    table = describe(run, level.maps[0], items, source, fold).assign(distance=distances)
    if queries is not None:
        table.insert(0, "query", queries)
    if run.data.smiles:
        table["smiles"] = [run.data.smiles[number] for number in level.graphs_of(items)]
    return table.reset_index(drop=True)


def most_similar(run: Run, smiles: str, count: int) -> tuple[list[int], list[float]]:
    """Find the training molecules most like this one, and their similarity, as `trust` does."""
    molecules: Any = run.predictor().training_items
    bits, among, positions, similarities = chemistry.morgan_bits([smiles]), molecules.train, [], []
    for _ in range(min(count, len(among))):
        (position,), (similarity,) = molecules.nearest(bits, among)
        positions.append(int(position))
        similarities.append(float(similarity))
        among = among[among != position]
    return positions, similarities
