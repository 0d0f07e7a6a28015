"""Regression. A model learns standardised values, and everything shown is in the user's units."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.tasks.targets import Target

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config

_STRATA = 5


class Numbers(Target):
    probe_name, noun = "ridge regression", "value"
    constant_name = "mean"
    figures = "parity", "residuals"

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.known = ~np.isnan(self.y)
        relative = "relative-" if self.columns > 1 else ""  # their units cannot be added up
        self.metrics = f"{relative}rmse", f"{relative}mae", "r2"

    def metric(self, asked: str) -> str:
        return f"relative-{asked}" if f"relative-{asked}" in self.metrics else asked

    @property
    def width(self) -> int:
        return self.columns

    @property
    def output_names(self) -> pd.Index:
        return pd.Index(self.names, name="target")

    def strata(self, items: np.ndarray) -> np.ndarray:
        """Bands of the first column, as even as its ties allow."""
        ranks = pd.Series(self.y[items, 0]).rank(pct=True).fillna(0).to_numpy()
        bands = int(np.clip(len(items) // 20, 1, _STRATA))
        return np.minimum(ranks * bands, bands - 1).astype(int)

    def scale(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.ma.masked_invalid(self.y[items])
        spread = values.std(0).filled(0)
        return values.mean(0).filled(0), np.where(spread > 0, spread, 1.0)

    def truth(self, items: np.ndarray) -> np.ndarray:
        shift, spread = self.scale(items)
        return (self.y - shift) / spread

    def loss(self, outputs: Tensor, y: Tensor, config: Config) -> Tensor:
        return (outputs - y.nan_to_num()).square()

    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        return outputs

    def validate(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        errors = ((outputs - self.y[items]) / self.scale(trained)[1])[self.known[items]]
        return self.measure(outputs, items, config), float(np.mean(errors**2))

    def perfect(self) -> np.ndarray:
        return np.nan_to_num(self.y)

    def constant(self, items: np.ndarray) -> np.ndarray:
        return self.scale(items)[0]

    def values(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if self.columns == 1 else predictions

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(predictions[:, 0] - y)

    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"low": predictions[:, 0] - limit, "high": predictions[:, 0] + limit})

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        if labels is None:
            return pd.DataFrame({"predicted": predictions[:, 0]})
        table = pd.DataFrame({"label": labels, "predicted": predictions[:, 0]})
        return table.assign(error=table["predicted"] - table["label"])
