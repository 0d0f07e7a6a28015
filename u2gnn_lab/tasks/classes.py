"""Classification. Each column has an output for each class, and a softmax over its own classes."""

from __future__ import annotations

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.tasks.targets import Target, mean_of_defined, measure, measure_each, recalls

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
        self.has_class = np.ones((self.columns, self.classes), bool)
        if self.columns > 1:
            present = self.counts(np.arange(len(self.y))) > 0
            self.has_class = present | ~present.any(1, keepdims=True)
        binary = (
            ("roc", "precision_recall", "calibration") if self.has_class.sum(1).max() == 2 else ()
        )
        self.figures = "confusion", *binary

    @property
    def width(self) -> int:
        return self.columns * self.classes

    def strata(self, items: np.ndarray) -> np.ndarray:
        """Use the class; or, with several columns, whether an item has any but the commonest."""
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
        """Give a user's lopsided classes a metric that the majority cannot win."""
        if self.data.catalogue_name or self.data.usual_metric or not self.lopsided:
            return super().settings(values)
        balanced = values["preset"] == "full" and values["mode"] == "supervised"
        return {"metric": "balanced-accuracy", "class_weights": balanced}

    def scale(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(self.has_class, 0, _NEVER).ravel(), np.ones(self.width)

    def _fields_of(self, column: int) -> dict[str, Any]:
        y, has_class = self.y[:, column], self.has_class[column]
        kept = {
            name: tuple(compress(getattr(self.data, name), has_class))
            for name in ("classes", "class_titles")
        }
        return {"y": np.where(y < 0, -1, has_class.cumsum()[y] - 1), **kept}

    def part(self, predictions: np.ndarray, which: int | str) -> np.ndarray:
        return super().part(predictions, which)[..., self.has_class[self.position(which)]]

    def counts(self, items: np.ndarray) -> np.ndarray:
        """Count these items in a (columns, classes) array."""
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
        if self.has_class.all():
            smoothing = config.label_smoothing
            return cross_entropy(scores.mT, y, reduction="none", label_smoothing=smoothing)
        has_class = scores.new_tensor(self.has_class)
        logs = (scores + (1 - has_class) * _NEVER).log_softmax(-1)
        true = logs.gather(-1, y[..., None])[..., 0]
        uniform = (logs * has_class).sum(-1) / has_class.sum(-1)
        return -true.lerp(uniform, config.label_smoothing)

    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        """Apply the softmax. A probe has a sigmoid for each class, scaled to add up to one."""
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
        if self.columns == 1:
            return super().measure(predictions, items, config)
        if self.has_class.all() or config.metric != "average-precision":
            scores = measure_each(config.metric, self.y[items], predictions)
        else:  # it asks which class is the column's second
            scores = [
                measure(config.metric, self.column(n).y[items], self.part(predictions, n))
                for n in range(self.columns)
            ]
        return mean_of_defined(np.array(scores)[self.varies])  # a constant one is always right

    def measure_folds(
        self, predictions: list[np.ndarray], tests: list[np.ndarray], config: Config
    ) -> list[float]:
        """Score each fold. In balanced accuracy, a class that it lacks takes its recall elsewhere.

        Otherwise guessing one of three classes would score 50% on a fold that holds only two.
        """
        if config.metric != "balanced-accuracy":
            return super().measure_folds(predictions, tests, config)
        table = np.full((len(tests), self.columns, self.classes), np.nan)
        for fold, column in np.ndindex(table.shape[:2]):
            y, scores = self.y[tests[fold], column], self._by_column(predictions[fold])[:, column]
            if len(np.unique(y[y >= 0])) > 1:
                table[fold, column] = recalls(y[y >= 0], scores[y >= 0])
        recall = np.ma.masked_invalid(table)
        pooled = np.ma.where(recall.mask, recall.mean(0), recall)
        by_column = np.ma.masked_where(np.ma.getmaskarray(recall).all(2), pooled.mean(2))
        return by_column.mean(1).filled(np.nan).tolist()

    def nonconformity(self, predictions: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 1 - predictions[np.arange(len(y)), y]

    def bounds(self, predictions: np.ndarray, limit: np.ndarray) -> pd.DataFrame:
        """List the plausible classes. The likeliest is always among them, and comes first."""
        order, plausible = np.argsort(-predictions, kind="stable"), 1 - predictions <= limit
        plausible[np.arange(len(order)), order[:, 0]] = True
        rows = zip(order, plausible, strict=True)
        sets = [tuple(self.data.classes[c] for c in ranked[kept[ranked]]) for ranked, kept in rows]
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
