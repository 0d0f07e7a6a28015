"""Regression. A model learns standardised values, and everything shown is in the user's units."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.tasks.targets import Matrix, Probe, Target

if TYPE_CHECKING:
    from torch import Tensor

_STRATA = 5
_WORST = 0.1  # the share of predictions that are marked as furthest off
_PENALTIES = np.logspace(-3, 4, 8)


class Numbers(Target):
    metrics = "rmse", "mae", "r2"
    probe_name, noun, mistakes = "ridge regression", "value", "furthest off"
    constant_name = "mean", "Mean value", "always the training {}s' mean"
    figures = "parity", "residuals"

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.known = ~np.isnan(self.y)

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

    def judge(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        errors = ((outputs - self.y[items]) / self.scale(trained)[1])[self.known[items]]
        return self.measure(outputs, items, config), float(np.mean(errors**2))

    def perfect(self) -> np.ndarray:
        return np.nan_to_num(self.y)

    def constant(self, items: np.ndarray) -> np.ndarray:
        return self.scale(items)[0]

    def fit_probe(self, x: Matrix, items: np.ndarray, config: Config) -> Probe:
        """Ridge regression, whose penalty is chosen by leaving out one training item at a time."""
        from sklearn.linear_model import RidgeCV

        weight, bias = np.zeros((self.columns, x.shape[1])), self.constant(items)
        for column in range(self.columns):
            if len(rows := items[self.known[items, column]]) > 1:
                part = x[rows].astype(float)
                narrow = sparse.issparse(part) and part.shape[1] <= 256
                model = RidgeCV(_PENALTIES).fit(
                    part.toarray() if narrow else part, self.y[rows, column]
                )
                weight[column], bias[column] = model.coef_, model.intercept_
        return Probe(weight, bias)

    def svm_outputs(
        self, kernel: np.ndarray, train: np.ndarray, items: np.ndarray, cost: float, config: Config
    ) -> np.ndarray:
        from sklearn.svm import SVR

        outputs, y = np.zeros((len(items), self.columns)), self.truth(train)
        for column in range(self.columns):
            if len(rows := train[self.known[train, column]]):
                machine = SVR(kernel="precomputed", C=cost, max_iter=2_000_000)
                machine.fit(kernel[np.ix_(rows, rows)], y[rows, column])
                outputs[:, column] = machine.predict(kernel[np.ix_(items, rows)])
        shift, spread = self.scale(train)
        return outputs * spread + shift

    def forest(self, **settings: object) -> object:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(max_features=0.3, **settings)

    def values(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if self.columns == 1 else predictions

    def phrase(self, value: Any) -> str:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")

    def outcomes(self, predictions: np.ndarray) -> pd.DataFrame:
        error = pd.Series(np.abs(predictions - self.y)[:, 0])
        wrong = error > error.quantile(1 - _WORST)
        return pd.DataFrame({"prediction": predictions[:, 0], "error": error, "wrong": wrong})

    def verdict(self, prediction: np.ndarray, truth: Any) -> tuple[str, str, bool]:
        said = self.phrase(prediction[0])
        if pd.isna(truth):
            return said, "", False
        gap = self.phrase(abs(prediction[0] - truth))
        return said, f"The true value is {self.phrase(truth)}, so it is off by {gap}.", False

    def output_phrases(self) -> list[str]:
        return ["predicted value"]

    def prediction_phrases(self) -> list[str]:
        return ["predicted value"]

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        if labels is None:
            return pd.DataFrame({"predicted": predictions[:, 0]})
        table = pd.DataFrame({"label": labels, "predicted": predictions[:, 0]})
        return table.assign(error=table["predicted"] - table["label"])
