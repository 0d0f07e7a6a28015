"""The forest that stands beside every network on graphs, and can predict in its place.

Its trees are scikit-learn's extremely randomised ones. They are kept as plain arrays, so that a run
stores no pickle. One forest serves all the targets.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data import chemistry, duplicates
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import Score, score_folds
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.metrics import METRICS
from u2gnn_lab.tasks.targets import Target

_TREES, _AT_ONCE = 200, 25
_HOPS = 3
_MOST_COLUMNS = 8000  # the commonest are kept
_MOST_OUTPUTS = 8  # more are projected at random to this many (Joly, Geurts and Wehenkel, 2014)
_ROWS = 2000  # predicted at once


class Description(NamedTuple):
    """Graphs as the forest reads them. A key names the same column in every dataset."""

    keys: np.ndarray
    x: sparse.csr_array

    def dense(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        _, ours, theirs = np.intersect1d(self.keys, keys, return_indices=True)
        x = np.zeros((len(rows), len(keys)), np.float32)
        x[:, theirs] = self.x[rows][:, ours].toarray()
        return x


def reads(data: GraphDataset) -> str:
    if data.smiles:
        return "Morgan counts and RDKit's descriptors"
    return "counts of Weisfeiler-Lehman colours and degrees"


def describe(data: GraphDataset, molecules: bool) -> Description:
    """What `reads` names, with each graph's size and the means of its attributes."""
    owners, edge_counts = data.graph_of_node, np.diff(data.indptr[data.graph_ptr])
    names, numbers = ["nodes", "edges"], [data.sizes, edge_counts]
    for kind, values, titles, graph in (
        ("node", data.attributes, data.attribute_names, owners),
        ("edge", data.edge_attributes, data.edge_attribute_names, owners.repeat(data.degrees)),
    ):
        for title, column in zip(titles, () if values is None else values.T, strict=True):
            counts = np.bincount(graph, minlength=len(data)).clip(1)
            names.append(f"{kind} {title}")
            numbers.append(np.bincount(graph, column, len(data)) / counts)
    if molecules:
        described, descriptors = chemistry.descriptors(data.smiles)
        counted = chemistry.morgan_counts(data.smiles)
        keys = np.arange(counted.shape[1])
        names, numbers = [*names, *described], [*numbers, *descriptors.T]
    else:
        nodes, edges = duplicates.by_name(data)
        kinds = [*duplicates.refined(data, nodes, _HOPS, edges), -1 - torch.tensor(data.degrees)]
        keys, columns = np.unique_inverse(torch.cat(kinds).numpy())
        cells = np.tile(owners, len(kinds)), columns
        counted = sparse.csr_array((np.ones(len(columns), np.float32), cells))
    plain = np.nan_to_num(np.column_stack(numbers)).clip(-1e30, 1e30).astype(np.float32)
    x = sparse.hstack([sparse.csr_array(plain), counted], format="csr")
    return Description(np.r_[duplicates.hashes(names).numpy(), keys], x)


class Forest(NamedTuple):
    """The nodes of all its trees, in depth-first order, so that a left child follows its parent."""

    keys: np.ndarray  # of the columns that it reads
    scale: np.ndarray  # which they are divided by
    roots: np.ndarray
    column: np.ndarray  # that a node tests, or −1 at a leaf
    threshold: np.ndarray
    right: np.ndarray  # how far on the right child is; at a leaf, its row of `values`
    values: np.ndarray  # (rows, outputs), NaN for a target that no graph there had. Row 0: overall

    def predict(self, graphs: Description, rows: np.ndarray) -> np.ndarray:
        parts = [np.empty((0, self.values.shape[1]))]
        for start in range(0, len(rows), _ROWS):
            x = graphs.dense(rows[start : start + _ROWS], self.keys) / self.scale
            at = np.tile(self.roots, len(x))
            moving = np.arange(len(at))
            while len(moving := moving[self.column[at[moving]] >= 0]):
                node = at[moving]
                left = x[moving // len(self.roots), self.column[node]] <= self.threshold[node]
                at[moving] += np.where(left, 1, self.right[node])
            leaves = self.right[at].reshape(len(x), -1)
            parts.append(np.array([_mean(self.values[own], self.values[0]) for own in leaves]))
        return np.concatenate(parts)


def grow(
    graphs: Description,
    target: Target,
    train: np.ndarray,
    config: Config,
    on_step: Callable[[], None] = lambda: None,
    leaf: int = 1,
) -> Forest:
    """From the `train` graphs alone. `leaf` is the fewest of them that a leaf may hold."""
    from sklearn.ensemble import ExtraTreesRegressor

    counts = (graphs.x[train] != 0).sum(0)
    kept = np.lexsort([graphs.keys, -counts])[: np.clip(np.sum(counts > 1), 2, _MOST_COLUMNS)]
    x = graphs.dense(train, graphs.keys[kept])
    scale = np.where(np.abs(x).max(0) > 0, np.abs(x).max(0), 1)
    x = np.asfortranarray(x / scale)

    # Squared error on one-hot classes is Gini's impurity. Standard units suit any real ones.
    known = target.known[train].repeat(target.width // target.columns, axis=1)
    y = np.where(known, target.perfect()[train], np.nan)
    overall = target.constant(train)
    standard = np.nan_to_num((y - overall) / target.scale(train)[1])
    random, trees = np.random.default_rng(config.seed), []
    for _ in range(_TREES // _AT_ONCE):
        mix = np.eye(y.shape[1])
        if y.shape[1] > _MOST_OUTPUTS:
            mix = random.normal(size=(y.shape[1], _MOST_OUTPUTS))
        model = ExtraTreesRegressor(
            _AT_ONCE, max_features="sqrt" if target.classes else 0.3, min_samples_leaf=leaf,
            random_state=random.integers(2**31), n_jobs=torch.get_num_threads(),
        )  # fmt: skip
        model.fit(x, (standard @ mix).squeeze())
        trees += [_as_arrays(one.tree_, x, y) for one in model.estimators_]
        on_step()

    column, threshold, right, means = map(np.concatenate, zip(*trees, strict=True))
    if isinstance(target, Classes) and config.class_weights:  # as if every class were as common
        means, overall = (target.rebalanced(one, train) for one in (means, overall[None]))
    whole = np.ascontiguousarray(means).view(f"V{means[0].nbytes}").ravel()
    _, first, row = np.unique(whole, return_index=True, return_inverse=True)
    right[column < 0] = row + 1
    roots = np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])])
    return Forest(
        graphs.keys[kept], scale, roots, column.astype(np.int16), threshold,
        right.astype(np.min_scalar_type(right.max())), np.vstack([overall, means[first]]),
    )  # fmt: skip


def _as_arrays(tree: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Its columns, thresholds and right children, and each leaf's mean of the known values."""
    nodes, known = np.arange(tree.node_count), ~np.isnan(y)
    cells = tree.apply(x), np.arange(len(x))
    members = sparse.csr_array((np.ones(len(x)), cells), (len(nodes), len(x)))[tree.feature < 0]
    with np.errstate(invalid="ignore"):
        means = members @ np.where(known, y, 0) / (members @ known)
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -1e38), threshold)
    return tree.feature.clip(-1), threshold, tree.children_right - nodes, means


def _mean(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    counts = (~np.isnan(values)).sum(0)
    return np.where(counts > 0, np.nansum(values, 0) / counts.clip(1), otherwise)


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
    """The scores of the forest, the blend and each fold's own choice; and the overall choice."""
    tests, merits = [], []
    for by in PREDICTORS:
        validation, test = (
            [mixed(by, *pair) for pair in zip(*part, strict=True)]
            for part in zip(network, trees, strict=True)
        )
        tests.append(score_folds(test, task, splits, config))
        pairs = zip(validation, splits.folds, strict=True)
        merits.append([_merit(task.target, x, fold.validation, config) for x, fold in pairs])
    # One fold's validation graphs are another's test graphs. So only each fold's own choice is
    # scored, and never the overall one.
    chosen = np.take_along_axis(np.array(tests), np.argmax(merits, 0)[None], 0)[0].tolist()
    readings = {
        "forest": ("Forest", tests[2], f"extra trees on {reads(task.level.data)}"),
        "blend": ("Blend", tests[0], "the mean of the network and the forest"),
        "best": ("Validation's choice", chosen, "network, forest or blend, as each fold chose"),
    }
    scores = {
        name: Score(
            label,
            folds,
            config.metric,
            f"{splits.description}; {how}",
            "baseline" if name == "forest" else "blend",
        )
        for name, (label, folds, how) in readings.items()
    }
    return scores, PREDICTORS[np.mean(merits, 1).argmax()]


def _merit(target: Target, predictions: np.ndarray, items: np.ndarray, config: Config) -> float:
    """The metric. But accuracy is coarse on a few dozen graphs, so the Brier score stands in."""
    if not len(items):
        return 0.0
    if "accuracy" not in config.metric:
        return METRICS[config.metric].sign * target.measure(predictions, items, config)
    errors = (predictions - target.perfect()[items]).reshape(len(items), target.columns, -1)
    weights = target.importance(items, config.metric == "balanced-accuracy")[items]
    return -float(np.average(np.square(errors).sum(-1), weights=weights))
