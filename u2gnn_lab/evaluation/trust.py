"""Two reasons to doubt a prediction: the models disagree, or they never met anything like it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from u2gnn_lab.tasks.targets import Target

_NEIGHBOURS, _USUAL, _MEASURED = 3, 0.99, 1000


def spread(target: Target, final: np.ndarray, others: Sequence[np.ndarray]) -> pd.DataFrame:
    """For each column, the deviation among the `others` of the output that `final` rates most."""
    table = {}
    for column, name in enumerate(target.names):
        heading, values = "spread" if target.columns == 1 else f"{name}: spread", np.nan
        if len(others) > 1:
            deviations = target.part(np.std(others, axis=0, ddof=1), column)
            values = deviations[np.arange(len(final)), target.part(final, column).argmax(1)]
        table[heading] = values
    return pd.DataFrame(table, range(len(final)))


class Familiar:
    """The embeddings of the training items, and how far apart those usually are."""

    def __init__(self, known: np.ndarray) -> None:
        self._known = np.unique(known.astype(np.float32), axis=0)
        self._centre, self._unit = self._known.mean(0), float(np.abs(known).max()) or 1.0
        some = self._known[:: -(-len(self._known) // _MEASURED)]
        self._usual = max(float(np.quantile(self._gaps(some, skip=1), _USUAL)), 1e-4)

    def distance(self, embeddings: np.ndarray) -> np.ndarray:
        """In units of the gap that only 1% of the training items exceed. One of them has 0."""
        nearest = self._gaps(embeddings, count=1)
        return np.where(nearest < 1e-3, 0, self._gaps(embeddings)) / self._usual

    def _gaps(self, x: np.ndarray, skip: int = 0, count: int = _NEIGHBOURS) -> np.ndarray:
        from sklearn.neighbors import NearestNeighbors

        count = min(count + skip, len(self._known))
        known, x = ((one - self._centre).astype(float) / self._unit for one in (self._known, x))
        gaps = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(known).kneighbors(x)[0]
        return gaps[:, min(skip, count - 1) :].mean(1)
