"""From the labels and attributes of nodes and edges to the feature rows that a model reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data import chemistry
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.walks import Positions, return_chances
from u2gnn_lab.errors import LabError, warn

if TYPE_CHECKING:
    from u2gnn_lab.config import Config
    from u2gnn_lab.data.dataset import GraphDataset

MOST_LABELS = 64  # of edges: the commonest; any other reads as no label
_FARTHEST_EDGE_VALUE = 1e6  # standard deviations


@dataclass(frozen=True)
class EdgeVocabulary:
    """The columns are a 1, which tells a neighbour from the node itself; labels; and attributes.

    An attribute that is not just 0 or 1 is a *measure*, such as a weight. It is standardised over
    the whole dataset.
    """

    labels: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    means: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()

    @classmethod
    def fit(cls, data: GraphDataset) -> EdgeVocabulary:
        labels: tuple[str, ...] = ()
        if data.edge_labels is not None:
            codes, counts = np.unique(data.edge_labels, return_counts=True)
            kept = np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_LABELS]])
            labels = tuple(data.edge_label_names[code] for code in kept)
        if data.edge_attributes is None or not len(data.indices):
            return cls(labels)
        columns = dict(zip(data.edge_attribute_names, data.edge_attributes.T, strict=True))
        flags = tuple(name for name, x in columns.items() if np.isin(x, (0, 1)).all())
        measures = {name: x.astype(float) for name, x in columns.items() if name not in flags}
        means = tuple(float(x.mean()) for x in measures.values())
        spreads = tuple(float(x.std()) or 1.0 for x in measures.values())
        return cls(labels, flags, tuple(measures), means, spreads)

    @property
    def columns(self) -> list[str]:
        return ["is a neighbour", *self.labels, *self.flags, *self.measures]

    def encode(self, data: GraphDataset) -> np.ndarray:
        """Return a row for each entry of `data.indices`."""
        rows = np.zeros((len(data.indices), len(self.columns)), np.float32)
        rows[:, 0] = 1
        if not len(rows):
            return rows
        if self.labels:
            if data.edge_labels is None:
                raise LabError(
                    f"The model reads edge labels ({listed(self.labels)}); {data.name} has none."
                )
            column = pd.Index(self.labels).get_indexer(pd.Index(data.edge_label_names))
            rows[np.arange(len(rows)), 1 + column[data.edge_labels]] = 1
        for place, name in enumerate(self.flags, 1 + len(self.labels)):
            rows[:, place] = _attribute(data, name)
        if self.measures:
            rows[:, -len(self.measures) :] = self._standardised(data)
        return rows

    def around_nodes(self, data: GraphDataset) -> np.ndarray:
        """Return each measure's mean and largest value on a node's edges, which sampling hides."""
        summary = np.zeros((data.num_nodes, 2, len(self.measures)))
        linked = data.degrees > 0
        if linked.any():
            values, starts = self._standardised(data), data.indptr[:-1][linked]
            summary[linked, 0] = np.add.reduceat(values, starts) / data.degrees[linked, None]
            summary[linked, 1] = np.maximum.reduceat(values, starts)
        # Rounded, so that the order of the sums leaves no trace.
        return np.floor(summary.reshape(data.num_nodes, -1) * 2**14 + np.pi / 10) / 2**14

    def _standardised(self, data: GraphDataset) -> np.ndarray:
        values = np.column_stack([_attribute(data, name) for name in self.measures]).astype(float)
        return ((values - self.means) / self.spreads).clip(
            -_FARTHEST_EDGE_VALUE, _FARTHEST_EDGE_VALUE
        )


def _attribute(data: GraphDataset, name: str) -> np.ndarray:
    if data.edge_attributes is None or name not in data.edge_attribute_names:
        raise LabError(f"The model reads the edge attribute {name!r}, which {data.name} lacks.")
    return data.edge_attributes[:, data.edge_attribute_names.index(name)]


NO_COLUMN = -1
_MOST_LABELS = 1000
_ANCHORS = (1.0, -1.0, 0.0)
_FARTHEST = 1e8  # usual distances from an attribute's median; beyond, its products would overflow


class Everything:
    """Stands in for a `Config` that reads all the data's own features, and computes none."""

    features, degree_buckets, max_labels, walks, positions = "auto", 64, 0, 0, 0
    edges = atom_features = True
    degree_encoding = False


@dataclass(frozen=True)
class Vocabulary:
    """The meaning of each feature column, fixed by the training dataset.

    First come the one-hot columns: labels and degrees. Then the numeric ones, which each fold
    standardises: attributes, the log degree, return chances, and measures of the node's edges. Atom
    features, positions, anchors and sparse attributes follow as they are.

    Anchors are constants. LayerNorm removes a vector's mean and scale, which is all that a narrow
    vector or a bare attribute has; beside constants, both survive.
    """

    labels: tuple[str, ...] = ()
    pooled: bool = False  # whether one more label column stands for all other labels
    degrees: tuple[int, ...] = ()  # the smallest degree of each bucket
    seen_degrees: tuple[int, ...] = ()
    attributes: tuple[str, ...] = ()
    log_degree: bool = False
    walks: int = 0  # the longest walk whose return chance has a column
    centres: tuple[float, ...] = ()  # of each attribute: its median
    scales: tuple[float, ...] = ()  # and its usual distance from that
    atom_features: tuple[str, ...] = ()
    sparse_attributes: tuple[str, ...] = ()
    edges: EdgeVocabulary | None = None
    positions: Positions | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Vocabulary:
        def frozen(values: dict[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if type(v) is list else v for k, v in values.items()}

        values = frozen(stored)
        if values.get("edges"):
            values["edges"] = EdgeVocabulary(**frozen(values["edges"]))
        if values.get("positions"):
            values["positions"] = Positions(**frozen(values["positions"]))
        return cls(**values)

    @classmethod
    def fit(cls, data: GraphDataset, config: Config | Everything) -> Vocabulary:
        kinds = _kinds(data, config.features)
        labels, pooled = _labels(data, config.max_labels) if "labels" in kinds else ((), False)
        seen = np.unique(data.degrees if "degree" in kinds else np.empty(0, int))
        attributes = data.attributes if "attributes" in kinds else None
        centres, scales = ((), ()) if attributes is None else _usual_values(attributes)
        return cls(
            labels=labels,
            pooled=pooled,
            degrees=_buckets(seen, config.degree_buckets),
            seen_degrees=tuple(seen.tolist()),
            attributes=data.attribute_names if "attributes" in kinds else (),
            log_degree=config.degree_encoding,
            walks=config.walks,
            centres=centres,
            scales=scales,
            atom_features=_atom_features(data) if config.atom_features else (),
            sparse_attributes=data.sparse_attribute_names if "attributes" in kinds else (),
            edges=EdgeVocabulary.fit(data) if config.edges else None,
            positions=Positions.fit(data, config.positions),
        )

    @property
    def one_hot_width(self) -> int:
        return len(self.labels) + self.pooled + len(self.degrees)

    @property
    def numeric_width(self) -> int:
        return len(self.attributes) + self.log_degree + max(0, self.walks - 1) + len(self._around)

    @property
    def _around(self) -> list[str]:
        measures = self.edges.measures if self.edges else ()
        return [f"{kind} edge {name}" for kind in ("mean", "largest") for name in measures]

    @property
    def edge_width(self) -> int:
        return len(self.edges.columns) if self.edges else 0

    @property
    def anchors(self) -> tuple[float, ...]:
        if self.sparse_attributes:
            return ()
        width = self.one_hot_width + self.numeric_width + len(self.atom_features)
        return _ANCHORS[: max(2, 4 - width)] if width < 3 or not self.one_hot_width else ()

    @property
    def columns(self) -> list[str]:
        tops = [*(degree - 1 for degree in self.degrees[1:]), None]
        return [
            *self.labels,
            *(["other label"] if self.pooled else []),
            *(
                f"degree {low}" + ("+" if top is None else f"–{top}" if top > low else "")
                for low, top in zip(self.degrees, tops, strict=False)
            ),
            *self.attributes,
            *(["log degree"] if self.log_degree else []),
            *(f"return in {length}" for length in range(2, self.walks + 1)),
            *self._around,
            *self.atom_features,
            *(f"position {k + 1}" for k in range(self.positions.width if self.positions else 0)),
            *(f"constant {value:g}" for value in self.anchors),
            *self.sparse_attributes,
        ]

    @cached_property
    def width(self) -> int:
        return len(self.columns)

    @property
    def sentence(self) -> str:
        """Say in words what the model reads."""
        parts = {
            f"its label ({listed(self.labels, 4)})": self.labels,
            "its degree": self.degrees or self.log_degree,
            f"its attributes ({listed(self.attributes, 4)})": self.attributes,
            f"{len(self.sparse_attributes):,} sparse attributes": self.sparse_attributes,
            "its atom's features": self.atom_features,
            "how often short random walks return to it": self.walks > 1,
            "its place among the graph's communities": self.positions,
        }
        *others, last = (part for part, present in parts.items() if present)
        whole = f"{', '.join(others)} and {last}" if others else f"only {last}"
        if self.edges and len(self.edges.columns) > 1:
            # The first column only marks a token as having an edge.
            whole += f"; of each edge, {listed(self.edges.columns[1:])}"
        return f"Of each node, the model reads {whole}."

    def encode(self, data: GraphDataset) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's one-hot column numbers, and its values in the other dense columns."""
        hot = [np.empty((data.num_nodes, 0), np.int64)]
        values: list[np.ndarray] = [np.empty((data.num_nodes, 0), np.float32)]
        if self.labels:
            hot.append(self._label_columns(data))
        if self.degrees:
            bucket = np.searchsorted(self.degrees, data.degrees, side="right") - 1
            hot.append(len(self.labels) + self.pooled + bucket.clip(0))
        if self.attributes:
            values.append(self._attribute_values(data))
        if self.log_degree:
            values.append(np.log1p(data.degrees))
        if self.walks > 1:
            values.append(return_chances(data, self.walks))
        if self.edges and self.edges.measures:
            values.append(self.edges.around_nodes(data))
        if self.atom_features:
            if data.atom_features is None:
                raise LabError(
                    f"The model reads atom features, and {data.name} has none. Give molecules as "
                    "SMILES, an SDF or RDKit molecules."
                )
            places = _places(self.atom_features, data.atom_feature_names)
            values.append(data.atom_features[:, places] * (places >= 0))  # a missing one is 0
        if self.positions:
            values.append(self.positions.encode(data))
        values += [np.full(data.num_nodes, anchor) for anchor in self.anchors]
        return np.column_stack(hot), np.column_stack(values).astype(np.float32)

    def encode_sparse(self, data: GraphDataset) -> sparse.csr_array | None:
        """Return the sparse columns. Each row has unit norm, as is usual for counts of words."""
        names = self.sparse_attributes
        if not names:
            return None
        x, given_names = data.sparse_attributes, data.sparse_attribute_names
        if x is None and data.attributes is not None:
            x, given_names = sparse.csr_array(data.attributes), data.attribute_names
        if x is None or (given_names != names and (_places(names, given_names) < 0).any()):
            missing = [name for name in names if name not in set(given_names)]
            raise LabError(f"The model reads attributes that {data.name} lacks: {listed(missing)}.")
        x = (x if given_names == names else x[:, _places(names, given_names)]).astype(float)
        x.sort_indices()
        lengths = np.sqrt(x.multiply(x).sum(1))
        x.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(x.indptr))
        return x.astype(np.float32)

    def check(self, data: GraphDataset, labels: bool = True, degrees: bool = True) -> None:
        """Warn of labels and degrees that training never saw; refuse if most labels are new."""
        if self.positions:
            self.positions.check(data)
        if self.labels and not self.pooled and data.node_labels is not None:
            new = self._label_columns(data) == NO_COLUMN
            names = listed(data.label_names[code] for code in np.unique(data.node_labels[new]))
            if new.mean() > 0.5 and not data.smiles:  # an element cannot be misspelt
                raise LabError(
                    f"{new.mean():.0%} of these nodes have labels that the model never saw "
                    f"({names}). It knows {listed(self.labels)}. Use the same labels as in "
                    "training, or train on these graphs."
                )
            if new.any() and labels:
                warn(f"Node labels not seen in training are read as no label: {names}.")
        if degrees and any(self.seen_degrees):
            unseen = np.setdiff1d(data.degrees, self.seen_degrees).tolist()
            if unseen:
                warn(f"Degrees not seen in training join a neighbouring bucket: {listed(unseen)}.")

    def _label_columns(self, data: GraphDataset) -> np.ndarray:
        if data.node_labels is None:
            raise LabError(
                f"The model reads node labels ({listed(self.labels)}), but {data.name} has none."
            )
        columns = pd.Index(self.labels).get_indexer(pd.Index(data.label_names))
        if self.pooled:
            columns[columns == NO_COLUMN] = len(self.labels)
        return columns[data.node_labels]

    def _attribute_values(self, data: GraphDataset) -> np.ndarray:
        places = _places(self.attributes, data.attribute_names)
        missing = [name for name, place in zip(self.attributes, places, strict=True) if place < 0]
        if missing or data.attributes is None:
            raise LabError(f"The model reads attributes that {data.name} lacks: {listed(missing)}.")
        values = data.attributes[:, places]
        if not self.centres:  # a run of format 1
            return values
        # Single precision would lose timestamps, or values of 1e-15, before a fold scales them.
        centres, scales = np.array(self.centres), np.array(self.scales)
        awkward = (np.abs(centres) > 1e4 * scales) | (scales < 1e-6) | (scales > 1e6)
        moved = ((values - centres) / scales).clip(-_FARTHEST, _FARTHEST)
        return np.where(
            awkward, moved, values.clip(*centres + np.outer([-1, 1], _FARTHEST * scales))
        )


def _usual_values(attributes: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return each column's median, and the median distance from it of the values that differ."""
    centres, scales = [], []
    for column in attributes.T:
        centres.append(float(np.quantile(column, 0.5, method="lower")))
        gaps = np.abs(column[column != centres[-1]].astype(float) - centres[-1])
        scales.append(float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 1.0)
    return tuple(centres), tuple(scales)


def _atom_features(data: GraphDataset) -> tuple[str, ...]:
    """Name the atom features to read. Few sets have heavy hydrogens, so those need to occur."""
    if data.atom_features is None:
        return ()
    columns = zip(data.atom_feature_names, data.atom_features.T, strict=True)
    return tuple(
        name for name, column in columns if name != chemistry.HEAVY_HYDROGENS or column.any()
    )


def _places(wanted: tuple[str, ...], names: tuple[str, ...]) -> np.ndarray:
    place = {name: number for number, name in reversed(list(enumerate(names)))}
    return np.array([place.get(name, -1) for name in wanted], int)


def _kinds(data: GraphDataset, features: str) -> set[str]:
    present = {"degree"}
    if data.node_labels is not None:
        present.add("labels")
    if data.attributes is not None or data.sparse_attributes is not None:
        present.add("attributes")
    if features == "all":
        return present
    if features == "auto":
        if len(data.label_names) < 2:
            present.discard("labels")
        if data.catalogue_name == "PROTEINS":  # the only one of the paper's sets with attributes
            present.discard("attributes")
        return present - {"degree"} or {"degree"}
    if features not in present:
        raise LabError(f"features={features} needs node {features}, but {data.name} has none.")
    return {features}


def _labels(data: GraphDataset, keep: int) -> tuple[tuple[str, ...], bool]:
    assert data.node_labels is not None
    codes, counts = np.unique(data.node_labels, return_counts=True)
    if not keep and len(codes) > _MOST_LABELS:
        raise LabError(
            f"{data.name} has {len(codes):,} distinct node labels, and the limit is "
            f"{_MOST_LABELS:,}. Keep the commonest with max_labels=100 (--max-labels 100), or "
            "ignore them with features=degree (--features degree)."
        )
    kept = np.sort(codes[np.argsort(-counts, kind="stable")[: keep or None]])
    return tuple(data.label_names[code] for code in kept), len(kept) < len(codes)


def _buckets(seen: np.ndarray, most: int) -> tuple[int, ...]:
    """Give each degree a bucket. If they do not fit, the last quarter grow geometrically."""
    if len(seen) > most:
        exact = most * 3 // 4
        edges = np.geomspace(seen[exact], seen[-1], most - exact).round()
        seen = np.union1d(seen[:exact], edges.astype(int))
    return tuple(seen.tolist())
