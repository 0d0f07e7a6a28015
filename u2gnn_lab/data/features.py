"""From a node's label, degree and attributes to the row of X that the model reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.walks import return_chances
from u2gnn_lab.errors import LabError, warn

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

NO_COLUMN = -1
_ANCHORS = (1.0, -1.0, 0.0)


@dataclass(frozen=True)
class Vocabulary:
    """The meaning of each feature column, fixed by the training dataset.

    The columns are: one-hot labels, one-hot degrees, attributes, the log degree, return chances,
    and anchors. Anchors are constants. LayerNorm removes a vector's mean and scale, which is all
    that a narrow vector or a bare attribute has; beside constants, both survive.
    """

    labels: tuple[str, ...] = ()
    pooled: bool = False  # whether one more label column stands for all other labels
    degrees: tuple[int, ...] = ()  # the smallest degree of each bucket
    seen_degrees: tuple[int, ...] = ()
    attributes: tuple[str, ...] = ()
    log_degree: bool = False
    walks: int = 0  # the longest walk whose return chance has a column

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Vocabulary:
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        return cls(**fields)

    @classmethod
    def fit(cls, data: GraphDataset, config: Config) -> Vocabulary:
        kinds = _kinds(data, config.features)
        labels, pooled = _labels(data, config.max_labels) if "labels" in kinds else ((), False)
        seen = np.unique(data.degrees if "degree" in kinds else np.empty(0, int))
        return cls(
            labels=labels,
            pooled=pooled,
            degrees=_buckets(seen, config.degree_buckets),
            seen_degrees=tuple(seen.tolist()),
            attributes=data.attribute_names if "attributes" in kinds else (),
            log_degree=config.degree_encoding,
            walks=config.walks,
        )

    @property
    def one_hot_width(self) -> int:
        return len(self.labels) + self.pooled + len(self.degrees)

    @property
    def numeric_width(self) -> int:
        return len(self.attributes) + self.log_degree + max(0, self.walks - 1)

    @property
    def anchors(self) -> tuple[float, ...]:
        width = self.one_hot_width + self.numeric_width
        return _ANCHORS[: max(2, 4 - width)] if width < 3 or not self.one_hot_width else ()

    @property
    def columns(self) -> list[str]:
        tops = [*(degree - 1 for degree in self.degrees[1:]), None]
        return [
            *self.labels,
            *["other label"] * self.pooled,
            *(
                f"degree {low}" + ("+" if top is None else f"–{top}" if top > low else "")
                for low, top in zip(self.degrees, tops, strict=False)
            ),
            *self.attributes,
            *["log degree"] * self.log_degree,
            *(f"return in {length}" for length in range(2, self.walks + 1)),
            *(f"constant {value:g}" for value in self.anchors),
        ]

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def sentence(self) -> str:
        """What the model reads, in words."""
        parts = {
            f"its label ({listed(self.labels, 4)})": self.labels,
            "its degree": self.degrees or self.log_degree,
            f"its attributes ({listed(self.attributes, 4)})": self.attributes,
            "how often short random walks return to it": self.walks > 1,
        }
        *others, last = (part for part, present in parts.items() if present)
        whole = f"{', '.join(others)} and {last}" if others else f"only {last}"
        return f"Of each node, the model reads {whole}."

    def encode(self, data: GraphDataset) -> tuple[np.ndarray, np.ndarray]:
        """Each node's one-hot column numbers, and its values in the remaining columns."""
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
        values += [np.full(data.num_nodes, anchor) for anchor in self.anchors]
        return np.column_stack(hot), np.column_stack(values).astype(np.float32)

    def check(self, data: GraphDataset) -> None:
        """Warn of labels and degrees that training never saw; refuse if most labels are new."""
        if self.labels and not self.pooled and data.node_labels is not None:
            new = self._label_columns(data) == NO_COLUMN
            names = listed(data.label_names[code] for code in np.unique(data.node_labels[new]))
            if new.mean() > 0.5:
                raise LabError(
                    f"{new.mean():.0%} of these nodes have labels that the model never saw "
                    f"({names}). It knows {listed(self.labels)}. Use the same labels as in "
                    "training, or train on these graphs."
                )
            if new.any():
                warn(f"Node labels not seen in training are read as no label: {names}.")
        if self.degrees:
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
        missing = [name for name in self.attributes if name not in data.attribute_names]
        if missing or data.attributes is None:
            raise LabError(f"The model reads attributes that {data.name} lacks: {listed(missing)}.")
        return data.attributes[:, [data.attribute_names.index(name) for name in self.attributes]]


def _kinds(data: GraphDataset, features: str) -> set[str]:
    present = {"degree"}
    if data.node_labels is not None:
        present.add("labels")
    if data.attributes is not None:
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
    limit = OPTIONS["max_labels"].high or 0
    if not keep and len(codes) > limit:
        raise LabError(
            f"{data.name} has {len(codes):,} distinct node labels, and the limit is {limit:,}. "
            "Keep the commonest with max_labels=100 (--max-labels 100), or ignore them with "
            "features=degree (--features degree)."
        )
    kept = np.sort(codes[np.argsort(-counts, kind="stable")[: keep or None]])
    return tuple(data.label_names[code] for code in kept), len(kept) < len(codes)


def _buckets(seen: np.ndarray, most: int) -> tuple[int, ...]:
    """A bucket per degree if they fit; otherwise the last quarter grow geometrically."""
    if len(seen) > most:
        exact = most * 3 // 4
        edges = np.geomspace(seen[exact], seen[-1], most - exact).round()
        seen = np.union1d(seen[:exact], edges.astype(int))
    return tuple(seen.tolist())
