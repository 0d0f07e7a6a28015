"""From an edge's label and attributes to the row that is added to its neighbour's token."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import listed
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

MOST_LABELS = 64  # the commonest; any other reads as no label
_FARTHEST = 1e6  # standard deviations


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
        """A row for each entry of `data.indices`."""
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
        """Each measure's mean and largest value on a node's edges, which sampling would hide."""
        found, linked = np.zeros((data.num_nodes, 2, len(self.measures))), data.degrees > 0
        if linked.any():
            values, starts = self._standardised(data), data.indptr[:-1][linked]
            found[linked, 0] = np.add.reduceat(values, starts) / data.degrees[linked, None]
            found[linked, 1] = np.maximum.reduceat(values, starts)
        # Rounded, so that the order of the sums leaves no trace.
        return np.floor(found.reshape(data.num_nodes, -1) * 2**14 + np.pi / 10) / 2**14

    def _standardised(self, data: GraphDataset) -> np.ndarray:
        values = np.column_stack([_attribute(data, name) for name in self.measures]).astype(float)
        return ((values - self.means) / self.spreads).clip(-_FARTHEST, _FARTHEST)


def _attribute(data: GraphDataset, name: str) -> np.ndarray:
    if data.edge_attributes is None or name not in data.edge_attribute_names:
        raise LabError(f"The model reads the edge attribute {name!r}, which {data.name} lacks.")
    return data.edge_attributes[:, data.edge_attribute_names.index(name)]
