"""Regression. A model learns standardised values, and everything shown is in the user's units."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.targets import UNNAMED
from u2gnn_lab.tasks.targets import Target

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config

_STRATA = 5
_WIDE = 100  # the 95th percentile over the 5th, from which a target spans orders of magnitude


def with_log_scale(data: GraphDataset, allowed: bool) -> GraphDataset:
    """Mark the targets that are to be learned and scored as logarithms: none, unless `allowed`."""
    names: tuple[str, ...] = ()
    if allowed and data.y is not None and not data.classes:
        columns = zip(data.target_names or UNNAMED, data.y.reshape(len(data.y), -1).T, strict=True)
        names = tuple(name for name, values in columns if _suits_a_log_scale(values))
    if names == data.log_target_names:
        return data
    marked = replace(data, log_target_names=names)
    marked.per_node_memo.update(data.per_node_memo)
    return marked


def _suits_a_log_scale(values: np.ndarray) -> bool:
    """Test whether they are positive, span orders of magnitude, and are more even as logarithms."""
    values = np.unique(values[~np.isnan(values)])  # an assay's limit counts once
    if len(values) < 4 or values[0] <= 0:
        return False
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
    place = (median - low) / (high - low)
    log_place = np.log(median / low) / np.log(high / low)
    return bool(high >= _WIDE * low and abs(log_place - 0.5) < abs(place - 0.5))


class Numbers(Target):
    probe_name, noun = "ridge regression", "value"
    constant_name = "mean"
    figures = "parity", "residuals"

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.known = ~np.isnan(self.y)
        self.logged = np.isin(self.names, data.log_target_names)
        if self.logged.any():
            self.y = np.log10(self.y, out=self.y.astype(float), where=self.logged)
        if self.columns == 1:
            self.unit, self.log_scale = "".join(data.target_unit_names), bool(self.logged[0])
        relative = "relative-" if self.columns > 1 else ""  # their units cannot be added up
        self.metrics = f"{relative}rmse", f"{relative}mae", "r2"

    def metric(self, asked: str) -> str:
        return f"relative-{asked}" if f"relative-{asked}" in self.metrics else asked

    def measured_as(self, metric: str) -> str:
        if metric not in ("rmse", "mae"):
            return f"{metric} on a log scale" if self.logged.any() else metric
        if self.log_scale:
            return f"{metric} in log10 {self.unit or 'units'}"
        return f"{metric} in {self.unit}" if self.unit else metric

    def _fields_of(self, column: int) -> dict[str, Any]:
        assert self.data.y is not None
        units = self.data.target_unit_names[column : column + 1]
        return {"y": self.data.y[:, column], "target_unit_names": units}

    @property
    def width(self) -> int:
        return self.columns

    @property
    def output_names(self) -> pd.Index:
        return pd.Index(self.names, name="target")

    def strata(self, items: np.ndarray) -> np.ndarray:
        """Cut the first column into bands, as even as its ties allow."""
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
        if self.logged.any():
            with np.errstate(over="ignore"):
                predictions = np.where(self.logged, 10 ** predictions.astype(float), predictions)
        return predictions[:, 0] if self.columns == 1 else predictions

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(predictions[:, 0] - y)

    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        margin = np.reshape(limit, (-1, 1))
        low, high = self.values(predictions - margin), self.values(predictions + margin)
        return pd.DataFrame({"low": low, "high": high})

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        table = pd.DataFrame({"predicted": self.values(predictions)})
        if labels is None:
            return table
        table.insert(0, "label", labels)
        table["error"] = table["predicted"] - table["label"]
        if self.log_scale:  # 1 is tenfold too high
            table["log_error"] = predictions[:, 0] - np.log10(table["label"].where(labels > 0))
        return table
