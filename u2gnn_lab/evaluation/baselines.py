"""The scores that any model should beat, measured on the model's own folds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data import chemistry
from u2gnn_lab.data.closeness import Closeness
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.descriptors import standard_descriptors, standard_statistics
from u2gnn_lab.data.duplicates import adjacencies
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.probe import Matrix, estimator_outputs, fit_probe
from u2gnn_lab.evaluation.scores import Score, also_reported, score_folds
from u2gnn_lab.model.zoo import BASELINES, task_tags
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.links import Links
from u2gnn_lab.tasks.targets import Target

Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Learns from the first items, and gives its predictions for the second."""

OnStep = Callable[[], None]

_STEPS = 50  # of label propagation
# The names in `run.scores`, where they differ from the registry's.
_SCORE_NAMES = {
    "histogram": "label_histogram",
    "descriptors-alone": "descriptors",
    "statistics-alone": "statistics",
}


def predictions_of(
    predict: Predictor, task: Task, splits: Splits, on_step: OnStep = lambda: None
) -> list[np.ndarray]:
    predictions = []
    for fold in splits.folds:
        predictions.append(predict(task.level.train_indices(fold), fold.test))
        on_step()
    return predictions


def names_in_runs(task: Task, mode: str, objective: str = "") -> list[str]:
    """List the baselines that every such run scores, the simplest first, but for the constant."""
    tags = task_tags(task.level.data, mode, objective)
    return [name for name, entry in BASELINES.items() if tags.intersection(entry.in_runs)]


def baselines(task: Task, splits: Splits, config: Config, on_step: OnStep) -> dict[str, Score]:
    """Score the baselines that stand beside a run, but for the forest, which the run keeps."""
    names = names_in_runs(task, config.mode, config.objective)
    if task.target.constant_name:
        names.append(task.target.constant_name)
    return {
        _SCORE_NAMES.get(name, name): baseline(name, task, splits, config, on_step)
        for name in names
    }


def baseline(
    name: str, task: Task, splits: Splits, config: Config, on_step: OnStep = lambda: None
) -> Score:
    entry = BASELINES[name]
    predictions = predictions_of(predictor(name, task.target, config), task, splits, on_step)
    return Score(
        entry.label,
        score_folds(predictions, task, splits, config),
        config.metric,
        f"{splits.description}; {in_words(entry.how, task)}",
        "baseline",
        also=also_reported(predictions, task, splits, config),
    )


def in_words(text: str, task: Task) -> str:
    """Fill in the placeholders of a registry entry's text."""
    counted = "node labels" if len(task.level.data.label_names) > 1 else "degrees"
    return text.format(probe=task.target.probe_name, counted=counted, item=task.level.noun)


def predictor(name: str, target: Target, config: Config, **settings: Any) -> Predictor:
    """Build the predictor of a registry entry, from the function below that it names."""
    entry = BASELINES[name]
    if entry.kind == "closeness":
        return closeness(target, getattr(Closeness, entry.code))
    return globals()[entry.code](target, config, **settings)


def constant(target: Target, config: Config) -> Predictor:
    return lambda train, items: np.tile(target.constant(train), (len(items), 1))


def linear(target: Target, config: Config, x: Matrix) -> Predictor:
    return lambda train, items: target.decode(fit_probe(target, x, train, config)(x[items]), True)


def histogram(target: Target, config: Config, log: bool = False, scale: float = 1) -> Predictor:
    x = histograms(target.data)
    return linear(target, config, (x.log1p() if log else x) * scale)


def features(target: Target, config: Config, scale: float = 1) -> Predictor:
    return linear(target, config, own_features(target.data) * scale)


def descriptors(target: Target, config: Config) -> Predictor:
    scaled = config.replace(probe_scaling=True)
    return linear(target, scaled, standard_descriptors(target.data))


def statistics(target: Target, config: Config, most: int | None = None) -> Predictor:
    """Fit a linear model to the attributes' means and to the `most` commonest counts."""
    vocabulary = Vocabulary.fit(target.data, config.resolve(target.data))
    counts, *means = standard_statistics(target.data, vocabulary)
    x = np.hstack([counts[:, :most], *means])
    return linear(target, config.replace(probe_scaling=True), x)


def extra_trees(target: Target, config: Config, leaf: int = 1) -> Predictor:
    graphs = forest.describe(target.data, bool(target.data.smiles))
    return lambda train, items: forest.grow(graphs, target, train, config, leaf=leaf).predict(
        graphs, items
    )


def random_forest(
    target: Target, config: Config, x: Matrix, trees: int = 100, leaf: int = 1
) -> Predictor:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    settings = {"n_estimators": trees, "min_samples_leaf": leaf, "random_state": config.seed}
    model = RandomForestRegressor(max_features=0.3, **settings)
    if target.classes:
        model = RandomForestClassifier(**settings)

    def predict(train: np.ndarray, items: np.ndarray) -> np.ndarray:
        predictions = estimator_outputs(model, x.__getitem__, target, train, items)
        if not (target.classes and config.class_weights):
            return predictions
        # Most leaves hold one class, so weights on the items would barely move the trees.
        odds = predictions / target.constant(train).clip(1e-12)
        odds = odds.reshape(len(items), target.columns, -1)
        return (odds / odds.sum(-1, keepdims=True)).reshape(predictions.shape)

    return predict


def fingerprint_forest(target: Target, config: Config, **settings: int) -> Predictor:
    return random_forest(target, config, fingerprints(target.data), **settings)


def topological_forest(target: Target, config: Config, **settings: int) -> Predictor:
    return random_forest(target, config, topological_profiles(target.data), **settings)


def propagation(target: Target, config: Config, reach: float = 0.9) -> Predictor:
    """Average the training nodes' targets, weighted by their reach (Zhou et al., 2004)."""
    data = target.data
    scale = data.degrees.clip(1) ** -0.5
    values = reach * np.repeat(scale, data.degrees) * scale[data.indices]
    step = sparse.csr_array((values, data.indices, data.indptr), shape=(data.num_nodes,) * 2)

    def predict(train: np.ndarray, items: np.ndarray) -> np.ndarray:
        given = np.zeros((data.num_nodes, target.width))
        given[train] = np.repeat(target.known[train], target.width // target.columns, axis=1)
        start = spread = np.hstack([given * target.perfect(), given])
        for _ in range(_STEPS):
            spread = step @ spread + start
        total, weight = np.split(spread[items], 2, axis=1)
        return (total + 1e-12 * target.constant(train)) / (weight + 1e-12)

    return predict


def closeness(target: Target, measure: Callable[[Closeness, np.ndarray], np.ndarray]) -> Predictor:
    """Rank pairs by a measure of their two nodes, on the graph of the training edges."""

    def predict(train: np.ndarray, items: np.ndarray) -> np.ndarray:
        level = Links(target.data)
        x = measure(Closeness(level.seen_by(train)), level.pairs[items])
        chance = pd.Series(x).rank().to_numpy() / (len(x) + 1)
        return np.column_stack([1 - chance, chance])

    return predict


# Fixed vectors for the baselines. None of them reads a target.

_BINS = 50
_MOST_SOURCES = 200  # of shortest paths in one graph; betweenness is estimated beyond that


def histograms(data: GraphDataset) -> sparse.csr_array:
    """Count each node label in each graph. Without labels, count the degrees."""
    return _counts(data.graph_of_node, _kinds(data))


def own_features(data: GraphDataset) -> sparse.csr_array:
    """Return each node's label and attributes; with neither, its degree."""
    parts = [] if data.sparse_attributes is None else [data.sparse_attributes]
    if data.attributes is not None:
        x = data.attributes.astype(float)
        parts.append(sparse.csr_array((x - x.mean(0)) / np.where(x.std(0) > 0, x.std(0), 1)))
    if len(data.label_names) > 1 or not parts:
        parts.append(_counts(np.arange(data.num_nodes), _kinds(data)))
    return _narrow_indices(sparse.hstack(parts, format="csr", dtype=float))


def fingerprints(data: GraphDataset) -> sparse.csr_array:
    """Count Morgan's substructures, of radius up to 2, in each molecule."""
    if not data.smiles:
        raise LabError(f"Fingerprints need molecules read from SMILES, and {data.name} is not.")
    return _narrow_indices(chemistry.morgan_counts(data.smiles))


def topological_profiles(data: GraphDataset) -> np.ndarray:
    """Describe each graph by the eight histograms of Adamczyk and Czech's profile (2023).

    Of the nodes: the degree, and the least, largest, mean and spread of the neighbours' degrees.
    Of the edges: betweenness, the Jaccard index of the ends, and the local degree score.
    """
    return np.array([_profile(links.astype(float)) for links in adjacencies(data)], np.float32)


def _profile(links: sparse.csr_array) -> np.ndarray:
    count, degrees = links.shape[0], np.diff(links.indptr)
    u, v, starts = np.repeat(np.arange(count), degrees), links.indices, links.indptr[:-1]
    around, linked = np.zeros((4, count)), degrees > 0
    around[2] = links @ degrees / degrees.clip(1)
    around[3] = np.sqrt((links @ degrees**2 / degrees.clip(1) - around[2] ** 2).clip(0))
    of_edges = np.zeros((3, 0))
    if len(v):
        around[0, linked] = np.minimum.reduceat(degrees[v], starts[linked])
        around[1, linked] = np.maximum.reduceat(degrees[v], starts[linked])
        shared = (links @ links)[u, v]
        # An edge's rank is 1, plus how many of the node's neighbours have a larger degree.
        keys = u * count + (count - 1 - degrees[v])
        rank = np.sort(keys).searchsorted(keys) - starts[u] + 1
        score = sparse.csr_array((2 - np.log(rank) / np.log(degrees[u].clip(2)), (u, v)))
        local_degree = score.maximum(score.T)[u, v] - 1
        jaccard = shared / (degrees[u] + degrees[v] - shared)
        of_edges = np.array([_betweenness(links, u, v), jaccard, local_degree])[:, u < v]
    of_nodes = np.vstack([degrees, around])
    # Each statistic is binned over its own range in this graph, as its authors do.
    return np.concatenate([np.histogram(x.round(9), _BINS)[0] for x in (*of_nodes, *of_edges)])


def _betweenness(links: sparse.csr_array, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Count the shortest paths along each edge, by Brandes's algorithm from many sources."""
    from scipy.sparse.csgraph import dijkstra

    count = links.shape[0]
    sources = np.unique(np.linspace(0, count - 1, _MOST_SOURCES).round().astype(int))
    depth = dijkstra(links, indices=sources, unweighted=True).T  # (nodes, sources)
    deepest = int(depth[np.isfinite(depth)].max())
    paths = (depth == 0).astype(float)
    for level in range(1, deepest + 1):
        paths += (links @ (paths * (depth == level - 1))) * (depth == level)
    onward = np.zeros_like(paths)  # from each node: the share of paths ending at or beyond it
    for level in range(deepest, 0, -1):
        onward += (1 / paths.clip(1) + links @ (onward * (depth == level + 1))) * (depth == level)
    flow = sparse.csr_array(((paths[u] * onward[v] * (depth[v] > depth[u])).sum(1), (u, v)))
    return (flow + flow.T)[u, v] / 2


def _kinds(data: GraphDataset) -> np.ndarray:
    labels = data.node_labels if len(data.label_names) > 1 else data.degrees
    assert labels is not None
    return np.unique_inverse(labels)[1]


def _counts(rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    return _narrow_indices(sparse.csr_array((np.ones(len(rows)), (rows, columns))))


def _narrow_indices(x: sparse.csr_array) -> sparse.csr_array:
    """Use 32-bit indices, as scikit-learn takes no others."""
    parts = x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=x.shape)
