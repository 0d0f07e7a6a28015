"""How far to trust a prediction: its likely error, and whether the model met anything like it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import listed
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.tasks.targets import Target

_NEIGHBOURS, _USUAL = 3, 0.99
_MOST_KNOWN, _MEASURED = 4000, 1000  # training items that distances are taken to, and among
_MOST_ERRORS = 999
_BEYOND = 0.2  # of the training values' range


@dataclass(frozen=True)
class Calibration:
    """What a model met in training, and how it then did on held-out items. It holds no item."""

    labels: list[str]  # of nodes
    edge_labels: list[str]
    ranges: list[tuple[float, float]]  # for each target that is a number: what is not far outside
    errors: list[list[float]]  # for each target: the held-out items' nonconformity, ascending

    @staticmethod
    def of(
        task: Task, train: np.ndarray, items: np.ndarray, predictions: np.ndarray
    ) -> Calibration:
        """`predictions` are those for the held-out `items`."""
        target, data, errors, ranges = task.target, task.level.data, [], []
        for column in range(target.columns):
            alone, known = target.column(column), target.known[items, column]
            own = target.part(predictions, column)[known]
            wrong = np.sort(alone.nonconformity(own, alone.y[items[known], 0]))
            places = np.linspace(0, len(wrong) - 1, min(len(wrong), _MOST_ERRORS))
            errors.append(wrong[np.ceil(places).astype(int)].tolist())
            if not target.classes:
                values = np.ma.masked_invalid(target.y[train, column])
                ends = values.min() - _BEYOND * values.ptp(), values.max() + _BEYOND * values.ptp()
                ranges.append((float(f"{ends[0]:.3g}"), float(f"{ends[1]:.3g}")))
        nodes = np.zeros(data.num_nodes, bool)
        nodes[task.level.visible_nodes(train)] = True
        return Calibration(
            _present(data.node_labels, data.label_names, nodes),
            _present(data.edge_labels, data.edge_label_names, nodes.repeat(data.degrees)),
            ranges, errors,
        )  # fmt: skip

    def bounds(self, target: Target, predictions: np.ndarray, level: float) -> pd.DataFrame:
        """Split conformal prediction: what would have held the truth for `level` of those items."""
        if not 0 < level < 1:
            raise LabError(f"level must lie between 0 and 1, as 0.9 does; got {level!r}.")
        parts = []
        for column, errors in enumerate(self.errors):
            limit = [*errors, np.inf][max(int(np.ceil((len(errors) + 1) * level - 1e-9)) - 1, 0)]
            parts.append(target.column(column).bounds(target.part(predictions, column), limit))
        return target.side_by_side(parts)

    def reasons(self, level: Level, target: Target, predictions: np.ndarray) -> list[list[str]]:
        """For each item, what sets it apart from all that the model met."""
        data, found = level.data, [list[str]() for _ in predictions]
        nodes = np.arange(data.num_nodes)
        owners = nodes.repeat(data.degrees)
        kinds = ("element", "bond") if data.smiles else ("label", "edge label")
        for kind, codes, names, seen, at in (
            (kinds[0], data.node_labels, data.label_names, self.labels, nodes),
            (kinds[1], data.edge_labels, data.edge_label_names, self.edge_labels, owners),
        ):  # fmt: skip
            if codes is not None and seen:
                new = np.flatnonzero(~np.isin(names, seen)[codes])
                unseen = pd.Series(np.array(names)[codes[new]]).groupby(level.items_of(at[new]))
                for item, labels in unseen.unique().items():
                    found[item].append(f"{kind} not seen in training: {listed(sorted(labels))}")
        for name, (low, high), values in zip(
            target.names, self.ranges, predictions.T, strict=False
        ):
            for item in np.flatnonzero((values < low) | (values > high)):
                found[item].append(f"predicted {name} far outside the training range")
        return found


def _present(codes: np.ndarray | None, names: Sequence[str], where: np.ndarray) -> list[str]:
    return [] if codes is None else [names[code] for code in np.unique(codes[where])]


def spread(target: Target, mean: np.ndarray, others: Sequence[np.ndarray]) -> pd.DataFrame:
    """For each column, the deviation among the `others` of the output that `mean` rates most."""
    deviations = np.std(others, axis=0, ddof=1) if len(others) > 1 else np.full_like(mean, np.nan)
    pairs = zip(*(np.split(x, target.columns, 1) for x in (deviations, mean)), strict=True)
    return target.side_by_side(
        [pd.DataFrame({"spread": x[np.arange(len(x)), own.argmax(1)]}) for x, own in pairs]
    )


class ApplicabilityDomain:
    """The embeddings of the training items, or of an even sample, and how far apart they lie."""

    def __init__(self, known: np.ndarray) -> None:
        known = np.unique(known.astype(np.float32), axis=0)
        self._known = known[:: -(-len(known) // _MOST_KNOWN)]
        self._centre, self._unit = self._known.mean(0), float(np.abs(known).max()) or 1.0
        some = self._known[:: -(-len(self._known) // _MEASURED)]
        self._usual = max(float(np.quantile(self._gaps(some, 1).mean(1), _USUAL)), 1e-4)

    def distance(self, embeddings: np.ndarray) -> np.ndarray:
        """In units of the gap that only 1% of the training items exceed. One of them has 0."""
        gaps = self._gaps(embeddings)
        return np.where(gaps[:, 0] < 1e-3, 0, gaps.mean(1)) / self._usual

    def _gaps(self, x: np.ndarray, skip: int = 0) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        count = min(_NEIGHBOURS + skip, len(self._known))
        known, x = ((one - self._centre).astype(float) / self._unit for one in (self._known, x))
        gaps = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(known).kneighbors(x)[0]
        return gaps[:, min(skip, count - 1) :]
