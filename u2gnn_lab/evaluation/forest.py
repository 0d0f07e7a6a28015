"""The forest that stands beside every network on graphs, and can predict in its place.

Its trees are scikit-learn's extremely randomised ones. They are kept as plain arrays, so that a run
stores no pickle. One forest serves all the targets.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data import chemistry, duplicates
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.descriptors import attribute_means, neighborhood_counts, sizes
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Kind, Score, score_folds
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import METRICS, Target

_TREES, _AT_ONCE = 200, 25
_MOST_COLUMNS = 8000  # the commonest are kept
_NARROW, _WIDE = (128, 0.3), (1024, 0.15)  # columns in a tree, and the share that a split tries
_MOST_OUTPUTS = 8  # more are projected at random to this many (Joly, Geurts and Wehenkel, 2014)
_SPARSE = 0.03  # where fewer of the cells are filled, trees grow faster on a sparse matrix
_LEAF_STEPS = 256  # per standard deviation. Leaves are rounded to these, and share stored values
_ROWS = 2000  # predicted at once


class Description(NamedTuple):
    """Graphs as the forest reads them. A key names the same column in every dataset."""

    keys: np.ndarray
    x: sparse.csr_array
    complete: bool = False  # whether every column is listed, even one that is 0 for all graphs

    def dense(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        _, ours, theirs = np.intersect1d(self.keys, keys, return_indices=True)
        if self.complete and len(theirs) < len(keys):
            raise LabError(
                f"The forest reads {len(keys) - len(theirs)} descriptors or attributes that are "
                "missing here. Give the attributes that it was trained with, install an RDKit that "
                'is no older than the one it was trained with, or use by="network".'
            )
        x = np.zeros((len(rows), len(keys)), np.float32)
        x[:, theirs] = self.x[rows][:, ours].toarray()
        return x


def reads(data: GraphDataset) -> str:
    if data.smiles:
        return "Morgan counts and RDKit's descriptors"
    return "counts of Weisfeiler-Lehman colours and degrees"


def describe(data: GraphDataset, molecules: bool) -> Description:
    """Compute what `reads` names, with each graph's size and the means of its attributes."""
    columns = sizes(data) | attribute_means(data)
    if molecules:
        descriptor_names, descriptors = chemistry.descriptors(data.smiles)
        columns |= zip(descriptor_names, descriptors.T, strict=True)
        blocks = chemistry.morgan_counts(data.smiles), chemistry.stereo_counts(data.smiles)
        counts = sparse.hstack(blocks)
        keys = np.arange(counts.shape[1])
    else:
        keys, counts = neighborhood_counts(data)
    numbers = np.nan_to_num(np.column_stack(list(columns.values()))).clip(-1e30, 1e30)
    x = sparse.hstack([sparse.csr_array(numbers.astype(np.float32)), counts], format="csr")
    return Description(np.r_[duplicates.hashes(list(columns)).numpy(), keys], x, molecules)


class Forest(NamedTuple):
    """The nodes of all its trees, in depth-first order, so that a left child follows its parent."""

    keys: np.ndarray  # of the columns that it reads
    scale: np.ndarray  # which they are divided by
    roots: np.ndarray
    column: np.ndarray  # that a node tests, or −1 at a leaf
    threshold: np.ndarray
    right: np.ndarray  # how far on the right child is; at a leaf, its row of `values`
    values: np.ndarray  # (rows, outputs), NaN for a target that no graph there had. Row 0: overall
    class_weights: np.ndarray = np.empty(0)  # (targets, classes), applied to the trees' mean

    def predict(self, graphs: Description, rows: np.ndarray) -> np.ndarray:
        parts = [np.empty((0, self.values.shape[1]))]
        for start in range(0, len(rows), _ROWS):
            x = graphs.dense(rows[start : start + _ROWS], self.keys) / self.scale
            means = [_mean(self.values[leaves], self.values[0]) for leaves in self._leaves(x)]
            parts.append(np.array(means))
        predictions = np.concatenate(parts)
        if not self.class_weights.size:
            return predictions
        # Most leaves hold one class, so that weighting them one by one would change nothing.
        odds = predictions.reshape(len(rows), *self.class_weights.shape) * self.class_weights
        return (odds / odds.sum(-1, keepdims=True).clip(1e-300)).reshape(predictions.shape)

    def _leaves(self, x: np.ndarray) -> np.ndarray:
        """Send each graph down each tree, and return (graphs, trees) rows of `values`."""
        nodes = np.tile(self.roots, len(x))
        moving = np.flatnonzero(self.column[nodes] >= 0)
        while len(moving):
            node = nodes[moving]
            left = x[moving // len(self.roots), self.column[node]] <= self.threshold[node]
            nodes[moving] += np.where(left, 1, self.right[node])
            moving = moving[self.column[nodes[moving]] >= 0]
        return self.right[nodes].reshape(len(x), -1)


def _mean(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    counts = (~np.isnan(values)).sum(0)
    return np.where(counts > 0, np.nansum(values, 0) / counts.clip(1), otherwise)


class _Tree(NamedTuple):
    column: np.ndarray
    threshold: np.ndarray
    right: np.ndarray
    leaves: np.ndarray  # the node at which each training graph ends


def grow(
    graphs: Description,
    target: Target,
    train: np.ndarray,
    config: Config,
    on_step: Callable[[], None] = lambda: None,
    leaf: int = 1,
) -> Forest:
    """Grow a forest on the `train` graphs alone. `leaf` is the fewest that a leaf may hold."""
    filled = (graphs.x[train] != 0).sum(0)
    kept = np.lexsort([graphs.keys, -filled])[: np.clip(np.sum(filled > 1), 2, _MOST_COLUMNS)]
    x = graphs.dense(train, graphs.keys[kept])
    scale = np.abs(x).max(0)
    scale[scale == 0] = 1
    x = np.asfortranarray(x / scale)

    # Squared error on one-hot classes is Gini's impurity. Standard units suit any real ones.
    known = target.known[train].repeat(target.width // target.columns, axis=1)
    y = np.where(known, target.perfect()[train], np.nan)
    overall, spread = target.constant(train), target.scale(train)[1]
    outputs = np.nan_to_num((y - overall) / spread)
    if target.classes == 2:  # the first class's column only mirrors the second's
        outputs = outputs[:, 1::2]

    tree_count = _TREES
    if target.classes:
        matrix = sparse.csc_array(x) if np.count_nonzero(x) < _SPARSE * x.size else x
        grow_tree = partial(_fit_tree, x, matrix, leaf, max_features="sqrt")
    else:
        grow_tree = partial(_regression_tree, x, *_relevance(x, outputs), leaf)
        tree_count = int(np.clip(_TREES * 2000 // len(train), _TREES // 4, _TREES))

    random = np.random.default_rng(config.seed)
    trees: list[_Tree] = []
    leaf_means = []
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        while len(trees) < tree_count:
            taught = outputs
            if outputs.shape[1] > _MOST_OUTPUTS:
                taught = outputs @ random.normal(size=(outputs.shape[1], _MOST_OUTPUTS))
            seeds = random.integers(2**31, size=_AT_ONCE)
            batch = list(pool.map(partial(grow_tree, taught), seeds))
            leaf_means.append(_leaf_means(batch, y))
            trees += batch
            on_step()

    means = np.concatenate(leaf_means)
    if not target.classes:
        means = overall + np.round((means - overall) / spread * _LEAF_STEPS) * spread / _LEAF_STEPS
    forest = _packed(trees, means, overall, graphs.keys[kept], scale)
    if target.classes and config.class_weights:  # as if every class were as common
        shares = overall.reshape(target.columns, -1)
        return forest._replace(class_weights=1 / np.where(shares > 0, shares, 1))
    return forest


def _regression_tree(
    x: np.ndarray, relevance: np.ndarray, explained: float, leaf: int, y: np.ndarray, seed: int
) -> _Tree:
    """Fit a tree to a sample of the columns, drawn in proportion to their `relevance`.

    Trying every column is slow. A few suffice for a bulk property such as solubility, while an
    activity needs many substructures. So the more one column has `explained`, the more trees are
    narrow.
    """
    random = np.random.default_rng(seed)
    width, share = _NARROW if random.random() < explained else _WIDE
    columns = np.argsort(random.exponential(size=len(relevance)) / relevance)[:width]
    x = x.T[columns].T
    split = max(2, int(np.sqrt(len(x)) / 14))  # larger sets get larger leaves
    tree = _fit_tree(x, x, leaf, y, seed, max_features=share, min_samples_split=split)
    return tree._replace(column=np.where(tree.column < 0, -1, columns[tree.column]))


def _relevance(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Rate each column by how often it is filled and how it correlates; and give the best r²."""
    varied = x.min(0) < x.max(0)
    correlations = varied * np.abs(y.T.astype(np.float32) @ x) / (len(x) * x.std(0) + 1e-9)
    by_chance = 1 / np.sqrt(len(x))
    relevance = np.count_nonzero(x, axis=0) * (correlations.max(0) + by_chance)
    return np.where(varied, relevance, 1e-9), float(np.mean(correlations.max(1) ** 2))


def _fit_tree(
    x: np.ndarray, matrix: Any, leaf: int, y: np.ndarray, seed: int, **settings: Any
) -> _Tree:
    """Fit one tree to `matrix`, which is `x` itself or its sparse form."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    with config_context(skip_parameter_validation=True):  # it takes longer than a small tree
        model = ExtraTreeRegressor(min_samples_leaf=leaf, random_state=seed, **settings)
        tree = model.fit(matrix, y, check_input=False).tree_
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -1e38), threshold)
    right = tree.children_right - np.arange(tree.node_count)
    return _Tree(np.maximum(tree.feature, -1), threshold, right, tree.apply(x))


def _roots(trees: list[_Tree]) -> np.ndarray:
    return np.cumsum([0, *(len(tree.column) for tree in trees[:-1])])


def _leaf_means(trees: list[_Tree], y: np.ndarray) -> np.ndarray:
    """Average the known values of the training graphs in each leaf of these trees."""
    is_leaf = np.concatenate([tree.column for tree in trees]) < 0
    nodes = np.array([tree.leaves for tree in trees]) + _roots(trees)[:, None]
    cells = nodes.ravel(), np.tile(np.arange(len(y)), len(trees))
    members = sparse.csr_array((np.ones(nodes.size), cells), (len(is_leaf), len(y)))[is_leaf]
    known = ~np.isnan(y)
    with np.errstate(invalid="ignore"):
        return members @ np.where(known, y, 0) / (members @ known)


def _packed(
    trees: list[_Tree], means: np.ndarray, overall: np.ndarray, keys: np.ndarray, scale: np.ndarray
) -> Forest:
    """Join the trees into flat arrays, in which leaves with equal `means` share one row."""
    column, threshold, right, _ = map(np.concatenate, zip(*trees, strict=True))
    as_bytes = np.ascontiguousarray(means).view(f"V{means[0].nbytes}").ravel()
    _, first, row = np.unique(as_bytes, return_index=True, return_inverse=True)
    right[column < 0] = row + 1
    right = right.astype(np.min_scalar_type(right.max()))
    values = np.vstack([overall, means[first]])
    return Forest(keys, scale, _roots(trees), column.astype(np.int16), threshold, right, values)


# The network, the forest and their mean, and which of the three validation prefers.

PREDICTORS = "blend", "network", "forest"  # a tie goes to the first


class HeldOut(NamedTuple):
    """Each fold's predictions for the items that it did not train on."""

    validation: list[np.ndarray]
    test: list[np.ndarray]


def mixed(by: str, network: np.ndarray, trees: np.ndarray) -> np.ndarray:
    return {"network": network, "forest": trees, "blend": (network + trees) / 2}[by]


def compete(
    network: HeldOut, trees: HeldOut, task: Task, splits: Splits, config: Config
) -> tuple[dict[str, Score], str]:
    """Score the forest, the blend and each fold's choice, and name the best on validation."""
    tests, merits = {}, []
    for by in PREDICTORS:
        test = [mixed(by, *pair) for pair in zip(network.test, trees.test, strict=True)]
        tests[by] = score_folds(test, task, splits, config)
        folds = zip(network.validation, trees.validation, splits.folds, strict=True)
        merits.append(
            [_merit(task.target, mixed(by, a, b), fold.validation, config) for a, b, fold in folds]
        )
    # A fold whose validation graphs cannot be scored has no preference.
    merit = np.nan_to_num(merits)
    # One fold's validation graphs are another's test graphs. So only each fold's own choice is
    # scored, and never the overall one.
    chosen = [tests[PREDICTORS[best]][fold] for fold, best in enumerate(merit.argmax(0))]
    inputs = reads(task.level.data)
    readings: dict[str, tuple[str, list[float], str, Kind]] = {
        "forest": ("Forest", tests["forest"], f"extra trees on {inputs}", "baseline"),
        "blend": ("Blend", tests["blend"], "the mean of the network and the forest", "blend"),
        "best": ("Each fold's choice", chosen, "network, forest or blend, by validation", "blend"),
    }
    scores = {
        name: Score(label, values, config.metric, f"{splits.description}; {how}", kind)
        for name, (label, values, how, kind) in readings.items()
    }
    return scores, PREDICTORS[merit.mean(1).argmax()]


def _merit(target: Target, predictions: np.ndarray, items: np.ndarray, config: Config) -> float:
    """Rate validation predictions, by the Brier score where an accuracy would be too coarse."""
    if not len(items):
        return np.nan
    score = target.measure(predictions, items, config)
    if "accuracy" not in config.metric or np.isnan(score):
        return METRICS[config.metric].sign * score
    errors = (predictions - target.perfect()[items]).reshape(len(items), target.columns, -1)
    weights = target.importance(items, config.metric == "balanced-accuracy")[items]
    return -float(np.average(np.square(errors).sum(-1), weights=weights))
