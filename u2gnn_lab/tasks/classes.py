"""Classification. Each column has an output for each class, and a softmax over its own classes."""

from __future__ import annotations

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.tasks.metrics import measure_each
from u2gnn_lab.tasks.targets import Target

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.config import Config

_NEVER = -1e4  # added to the score of a class that belongs to another target
_LOPSIDED = 3  # the commonest class against the rarest


class Classes(Target):
    metrics: tuple[str, ...] = "accuracy", "balanced-accuracy", "roc-auc", "average-precision"
    probe_name, noun = "logistic regression", "class"
    constant_name = "majority"

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.known, self.classes = self.y >= 0, len(data.classes)
        self.own = np.ones((self.columns, self.classes), bool)  # each column's classes
        if self.columns > 1:
            present = self.counts(np.arange(len(self.y))) > 0
            self.own = present | ~present.any(1, keepdims=True)
        binary = ("roc", "precision_recall", "calibration") if self.own.sum(1).max() == 2 else ()
        self.figures = "confusion", *binary

    @property
    def width(self) -> int:
        return self.columns * self.classes

    def strata(self, items: np.ndarray) -> np.ndarray:
        """With several columns: whether an item has any but the commonest class."""
        if self.columns == 1:
            return self.y[items, 0]
        commonest = self.counts(items).argmax(1)
        return (self.known & (self.y != commonest))[items].any(1).astype(int)

    @property
    def output_names(self) -> pd.Index:
        if self.columns == 1:
            return pd.Index(self.data.class_values, name="class")
        names = [f"{name}: {value}" for name in self.names for value in self.data.classes]
        return pd.Index(names, name="class")

    @property
    def lopsided(self) -> bool:
        counts = np.ma.masked_equal(self.counts(self.labelled), 0)
        return bool(np.any(counts.max(1) >= _LOPSIDED * counts.min(1)))

    def settings(self, values: dict[str, Any]) -> dict[str, Any]:
        """A user's lopsided classes get a metric that the majority cannot win."""
        if self.data.catalogue_name or self.data.usual_metric or not self.lopsided:
            return super().settings(values)
        balanced = values["preset"] == "full" and values["mode"] == "supervised"
        return {"metric": "balanced-accuracy", "class_weights": balanced}

    def scale(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(self.own, 0, _NEVER).ravel(), np.ones(self.width)

    def rebalanced(self, predictions: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The probabilities that there would be if these items' classes were equally common."""
        odds = self._by_column(predictions) / self.counts(items).clip(1)
        return (odds / odds.sum(-1, keepdims=True).clip(1e-300)).reshape(predictions.shape)

    def _fields_of(self, column: int) -> dict[str, Any]:
        y, own = self.y[:, column], self.own[column]
        kept = {
            name: tuple(compress(getattr(self.data, name), own))
            for name in ("classes", "class_titles")
        }
        return {"y": np.where(y < 0, -1, own.cumsum()[y] - 1), **kept}

    def part(self, predictions: np.ndarray, which: int | str) -> np.ndarray:
        return super().part(predictions, which)[..., self.own[self.position(which)]]

    def counts(self, items: np.ndarray) -> np.ndarray:
        """(columns, classes)."""
        return np.array([np.bincount(y[y >= 0], minlength=self.classes) for y in self.y[items].T])

    def importance(self, items: np.ndarray, balanced: bool) -> np.ndarray:
        plain = super().importance(items, balanced)
        if not balanced:
            return plain
        counts = self.counts(items)
        each = counts.sum(1) / np.count_nonzero(counts, axis=1).clip(1)  # if all were equal
        return plain * (each[:, None] / counts.clip(1))[np.arange(self.columns), self.y]

    def truth(self, items: np.ndarray) -> np.ndarray:
        return self.y[:, 0] if self.columns == 1 else self.y

    def loss(self, outputs: Tensor, y: Tensor, config: Config) -> Tensor:
        from torch.nn.functional import cross_entropy

        scores, y = outputs.reshape(len(outputs), self.columns, -1), y.view(len(y), -1).clamp(min=0)
        if self.own.all():
            smoothing = config.label_smoothing
            return cross_entropy(scores.mT, y, reduction="none", label_smoothing=smoothing)
        own = scores.new_tensor(self.own)
        logs = (scores + (1 - own) * _NEVER).log_softmax(-1)
        true, uniform = logs.gather(-1, y[..., None])[..., 0], (logs * own).sum(-1) / own.sum(-1)
        return -true.lerp(uniform, config.label_smoothing)

    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        """A probe has a sigmoid for each class, and those are scaled to add up to one."""
        scores = self._by_column(special.log_expit(outputs) if probe else outputs)
        return special.softmax(scores, axis=-1).reshape(outputs.shape)

    def encode(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(predictions.clip(1e-300))

    def validate(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        logs = special.log_softmax(self._by_column(outputs), axis=-1)
        losses = -np.take_along_axis(logs, self.y[items, :, None], -1)[..., 0]
        importance = self.importance(items, config.class_weights)[items]
        return self.measure(logs, items, config), float(np.average(losses, weights=importance))

    def measure(self, predictions: np.ndarray, items: np.ndarray, config: Config) -> float:
        if self.own.all() or config.metric != "average-precision":  # it asks which class is second
            return super().measure(predictions, items, config)
        columns = (
            (self.column(n).y[items], self.part(predictions, n)) for n in range(self.columns)
        )
        each = [measure_each(config.metric, *one) for one in columns]
        return float(np.nanmean(each))

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 1 - predictions[np.arange(len(y)), y]

    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        """The likeliest class is always plausible, and comes first."""
        order, plausible = np.argsort(-predictions, kind="stable"), 1 - predictions <= limit
        plausible[np.arange(len(order)), order[:, 0]] = True
        rows = zip(order, plausible, strict=True)
        sets = [tuple(self.data.classes[c] for c in own[kept[own]]) for own, kept in rows]
        return pd.DataFrame({"plausible": sets})

    def perfect(self) -> np.ndarray:
        return (self.y[..., None] == np.arange(self.classes)).reshape(len(self.y), -1).astype(float)

    def constant(self, items: np.ndarray) -> np.ndarray:
        counts = self.counts(items)
        return (counts / counts.sum(1, keepdims=True).clip(1)).ravel()

    def values(self, predictions: np.ndarray) -> np.ndarray:
        values = self.data.class_values[self._by_column(np.nan_to_num(predictions)).argmax(-1)]
        return values[:, 0] if self.columns == 1 else values

    def probabilities(self, predictions: np.ndarray) -> np.ndarray:
        return predictions if self.columns == 1 else self._by_column(predictions)

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        table, made = pd.DataFrame(index=range(len(predictions))), ~np.isnan(predictions[:, 0])
        if labels is not None:
            table["label"] = labels
        predicted = pd.Series(self.data.class_values[np.nan_to_num(predictions).argmax(1)])
        table["predicted"] = predicted if made.all() else predicted.astype(object)[made]
        if labels is not None:
            correct, judged = table["label"] == table["predicted"], made & pd.notna(labels)
            table["correct"] = correct if judged.all() else correct.astype("boolean").where(judged)
        table[[f"p({name})" for name in self.data.classes]] = predictions
        return table

    def _by_column(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), self.columns, self.classes)
