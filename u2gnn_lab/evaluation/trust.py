"""How far to trust a prediction: its likely error, and whether the model met anything like it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data import chemistry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.tasks.targets import Target

_MOST_ERRORS = 999  # that are kept for one target or class, evenly spaced
_MARGIN = 0.2  # how far beyond the training range a value may lie, as a share of that range
_ROWS_AT_ONCE = 500


def conformal_quantile(errors: Sequence[float], level: float) -> float:
    """Return the error that a new item stays within at this level. `errors` are ascending.

    It is infinite if there are too few of them to tell.
    """
    rank = max(math.ceil((len(errors) + 1) * level - 1e-9), 1)
    return errors[rank - 1] if rank <= len(errors) else math.inf


def _ascending(errors: np.ndarray) -> list[float]:
    positions = np.linspace(0, len(errors) - 1, min(len(errors), _MOST_ERRORS))
    return np.sort(errors)[np.ceil(positions).astype(int)].tolist()


@dataclass(frozen=True)
class Calibration:
    """The errors on held-out items, from which split conformal prediction makes its bounds.

    Each class is calibrated apart, so that a rare one is covered as often as a common one. An
    error in a number is first divided by the size that is usual at the item's distance from the
    training data, so that intervals widen with that distance.
    """

    errors: list[list[list[float]]]  # by target, then by class (numbers have one list), ascending
    growth: list[float] = field(default_factory=list)  # for each target; see `_usual_error`

    @classmethod
    def fit(
        cls,
        target: Target,
        items: np.ndarray,
        predictions: np.ndarray,
        distances: np.ndarray | None = None,
    ) -> Calibration:
        """Calibrate on the `predictions` for held-out `items`, and their `distances` if known."""
        errors, growth = [], []
        for column in range(target.columns):
            column_target = target.column(column)
            known = target.known[items, column]
            truth = column_target.y[items[known], 0]
            sizes = column_target.nonconformity(target.part(predictions, column)[known], truth)
            if column_target.classes:
                errors.append([_ascending(sizes[truth == c]) for c in range(column_target.classes)])
                continue
            if distances is not None:
                growth.append(_fit_growth(distances[known], sizes))
                sizes = sizes / _usual_error(growth[-1], distances[known])
            errors.append([_ascending(sizes)])
        return cls(errors, growth)

    def bounds(
        self,
        target: Target,
        predictions: np.ndarray,
        level: float,
        distances: np.ndarray | None = None,
    ) -> pd.DataFrame:
        """Return intervals, or sets of classes, that hold the truth for `level` of new items."""
        if not isinstance(level, float) or not 0 < level < 1:
            raise LabError(f"level must lie between 0 and 1, as 0.9 does; got {level!r}.")
        tables = []
        for column, error_lists in enumerate(self.errors):
            limit = np.array([conformal_quantile(errors, level) for errors in error_lists])
            if self.growth:
                assert distances is not None
                limit = limit * _usual_error(self.growth[column], distances)
            tables.append(target.column(column).bounds(target.part(predictions, column), limit))
        return target.side_by_side(tables)


def _usual_error(growth: float, distances: np.ndarray) -> np.ndarray:
    """Return the size of error that is usual at these distances, relative to that at distance 0."""
    return np.exp(growth * distances)


def _fit_growth(distances: np.ndarray, errors: np.ndarray) -> float:
    """Fit `growth` by maximum likelihood, as if the errors had exponential distributions."""
    candidates = np.linspace(0.5, 3, 26)  # a far molecule never gets the narrower interval
    if not errors.any():
        return float(candidates[0])
    usual = _usual_error(candidates[:, None], distances)  # type: ignore[arg-type]
    losses = np.log((errors / usual).mean(1)) + np.log(usual).mean(1)
    return float(candidates[losses.argmin()])


def spread(target: Target, mean: np.ndarray, others: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return each target's deviation among `others`, of the output that `mean` rates most."""
    deviations = np.std(others, axis=0, ddof=1) if len(others) > 1 else np.full_like(mean, np.nan)
    rows = np.arange(len(mean))
    tables = []
    for column in range(target.columns):
        top = target.part(mean, column).argmax(1)
        tables.append(pd.DataFrame({"spread": target.part(deviations, column)[rows, top]}))
    return target.side_by_side(tables)


@dataclass(frozen=True)
class ApplicabilityDomain:
    """The labels and the ranges of values that a model met in training. It holds no item."""

    labels: list[str]  # of nodes
    edge_labels: list[str]
    ranges: list[tuple[float, float]]  # of each target that is a number, with a margin
    input_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of extra inputs

    @classmethod
    def fit(cls, task: Task, train: np.ndarray, attributes: Sequence[str]) -> ApplicabilityDomain:
        """Describe the `train` items, for a model that reads these node attributes."""
        data, target = task.level.data, task.target
        visible = np.zeros(data.num_nodes, bool)
        visible[task.level.visible_nodes(train)] = True
        ranges = [] if target.classes else [_range_of(values) for values in target.y[train].T]
        input_ranges = {
            name: _range_of(_attribute(data, name)[visible])
            for name in data.graph_attribute_names
            if name in attributes
        }
        return cls(
            _present(data.node_labels, data.label_names, visible),
            _present(data.edge_labels, data.edge_label_names, visible.repeat(data.degrees)),
            ranges,
            input_ranges,
        )

    def reasons(self, level: Level, target: Target, predictions: np.ndarray) -> list[list[str]]:
        """List, for each item, what sets it apart from all that the model met."""
        data = level.data
        reasons: list[list[str]] = [[] for _ in predictions]
        nodes = np.arange(data.num_nodes)
        edge_owners = nodes.repeat(data.degrees)
        node_word, edge_word = ("element", "bond") if data.smiles else ("label", "edge label")
        for word, codes, names, seen, owners in (
            (node_word, data.node_labels, data.label_names, self.labels, nodes),
            (edge_word, data.edge_labels, data.edge_label_names, self.edge_labels, edge_owners),
        ):
            if codes is None or not seen or level.mapped is not level:
                continue
            unseen = np.flatnonzero(~np.isin(names, seen)[codes])
            by_item = pd.Series(np.array(names)[codes[unseen]]).groupby(
                level.items_of(owners[unseen])
            )
            for item, labels in by_item.unique().items():
                reasons[item].append(f"{word} not seen in training: {listed(sorted(labels))}")

        for name, (low, high) in self.input_ranges.items():
            if name in data.attribute_names:
                values = _attribute(data, name)
                for item in np.unique(level.items_of(nodes[(values < low) | (values > high)])):
                    reasons[item].append(f"{name} outside the training range")

        for column, (low, high) in enumerate(self.ranges):
            values = predictions[:, column]
            for item in np.flatnonzero((values < low) | (values > high)):
                reasons[item].append(
                    f"predicted {target.names[column]} far outside the training range"
                )
        return reasons


def _attribute(data: GraphDataset, name: str) -> np.ndarray:
    assert data.attributes is not None
    return data.attributes[:, data.attribute_names.index(name)].astype(float)


def _range_of(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not len(values):
        return -math.inf, math.inf
    low, high = float(values.min()), float(values.max())
    margin = max(_MARGIN * (high - low), 1e-6 * abs(high))
    return low - margin, high + margin


def _present(codes: np.ndarray | None, names: Sequence[str], where: np.ndarray) -> list[str]:
    return [] if codes is None else [names[code] for code in np.unique(codes[where])]


class TrainingMolecules:
    """Finds the training molecule that is most like a new one, by Tanimoto similarity."""

    related = 0.35  # a molecule this similar to a training one is never called far
    rare_share = 0.05  # nor is one that is nearer than this share of them are to each other

    def __init__(self, data: GraphDataset, train: np.ndarray) -> None:
        self.smiles = np.array(data.smiles, object)
        self.bits = chemistry.morgan_bits(data.smiles)
        self.train = train
        distinct = train[np.unique(self.smiles[train].astype(str), return_index=True)[1]]
        sample = distinct[:: math.ceil(len(distinct) / 1000)]
        similarities = self.nearest(self.bits[sample], distinct, skip=1)[1]
        self.limit = min(self.related, float(np.quantile(similarities, self.rare_share)))

    def nearest(
        self, bits: sparse.csr_array, among: np.ndarray, skip: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each fingerprint's nearest of these molecules, after `skip`, and how similar."""
        known = self.bits[among]
        rank = min(skip, len(among) - 1)
        positions, similarities = [], []
        for start in range(0, bits.shape[0], _ROWS_AT_ONCE):
            rows = bits[start : start + _ROWS_AT_ONCE].toarray()
            shared = (known @ rows.T).T
            tanimoto = shared / (rows.sum(1)[:, None] + known.sum(1) - shared).clip(1)
            best = np.argpartition(-tanimoto, rank)[:, rank] if rank else tanimoto.argmax(1)
            positions.append(among[best])
            similarities.append(tanimoto[np.arange(len(best)), best])
        return np.concatenate(positions), np.concatenate(similarities).astype(float)

    def compare(
        self, data: GraphDataset, embeddings: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the columns `nearest` and `similarity`, and which molecules are far."""
        positions, similarity = self.nearest(chemistry.morgan_bits(data.smiles), self.train)
        table = pd.DataFrame({"nearest": self.smiles[positions], "similarity": similarity})
        return table, similarity < self.limit


class TrainingEmbeddings:
    """Measures how far an embedding lies from those of the training items, or of an even sample."""

    neighbours = 3

    def __init__(self, embeddings: np.ndarray) -> None:
        distinct = np.unique(embeddings.astype(np.float32), axis=0)
        self.known = distinct[:: math.ceil(len(distinct) / 4000)]
        self.centre = self.known.mean(0)
        self.unit = float(np.abs(distinct).max()) or 1.0
        sample = self.known[:: math.ceil(len(self.known) / 1000)]
        self.limit = max(float(np.quantile(self._gaps(sample, skip=1).mean(1), 0.99)), 1e-4)

    def compare(
        self, data: GraphDataset, embeddings: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the column `distance`, and which items are far.

        A training item has the distance 0, and 1 is further than 99% of them are from each other.
        """
        gaps = self._gaps(embeddings)
        distance = np.where(gaps[:, 0] < 1e-3, 0, gaps.mean(1)) / self.limit
        return pd.DataFrame({"distance": distance}), distance > 1

    def _gaps(self, embeddings: np.ndarray, skip: int = 0) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        count = min(self.neighbours + skip, len(self.known))
        search = NearestNeighbors(n_neighbors=count, algorithm="brute")
        search.fit((self.known - self.centre).astype(float) / self.unit)
        gaps, _ = search.kneighbors((embeddings - self.centre).astype(float) / self.unit)
        return gaps[:, min(skip, count - 1) :]
