"""Classification. Each column has an output for each class, and a softmax of its own."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.naming import class_phrase
from u2gnn_lab.tasks.targets import Matrix, Probe, Target

if TYPE_CHECKING:
    from torch import Tensor

_CERTAIN = 30.0  # a probe's score for or against a class when training saw only one side


class Classes(Target):
    metrics = "accuracy", "balanced-accuracy", "roc-auc", "average-precision"
    probe_name, noun, mistakes = "logistic regression", "class", "misclassified"
    constant_name = "majority", "Majority class", "always the training {}s' commonest class"

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.known, self.classes = self.y >= 0, len(data.classes)
        binary = ("roc", "precision_recall", "calibration") if self.classes == 2 else ()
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

        losses = cross_entropy(
            outputs.reshape(-1, self.classes), y.flatten().clamp(min=0),
            reduction="none", label_smoothing=config.label_smoothing,
        )  # fmt: skip
        return losses.view(-1, self.columns)

    def decode(self, outputs: np.ndarray, probe: bool = False) -> np.ndarray:
        """A probe has a sigmoid for each class, and those are scaled to add up to one."""
        scores = self._by_column(special.log_expit(outputs) if probe else outputs)
        return special.softmax(scores, axis=-1).reshape(outputs.shape)

    def encode(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(predictions.clip(1e-300))

    def judge(
        self, outputs: np.ndarray, items: np.ndarray, trained: np.ndarray, config: Config
    ) -> tuple[float, float]:
        logs = special.log_softmax(self._by_column(outputs), axis=-1)
        losses = -np.take_along_axis(logs, self.y[items, :, None], -1)[..., 0]
        importance = self.importance(items, config.class_weights)[items]
        return self.measure(logs, items, config), float(np.average(losses, weights=importance))

    def perfect(self) -> np.ndarray:
        return (self.y[..., None] == np.arange(self.classes)).reshape(len(self.y), -1).astype(float)

    def constant(self, items: np.ndarray) -> np.ndarray:
        counts = self.counts(items)
        return (counts / counts.sum(1, keepdims=True).clip(1)).ravel()

    def fit_probe(self, x: Matrix, items: np.ndarray, config: Config) -> Probe:
        """The paper's: LIBLINEAR logistic regression, one class against the rest."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        weight = np.zeros((self.columns, self.classes, x.shape[1]))
        bias, importance = np.zeros(weight.shape[:2]), self.importance(items, config.class_weights)
        for column, c in np.ndindex(bias.shape):
            rows = items[self.known[items, column]]
            member = self.y[rows, column] == c
            if c == 1 and self.classes == 2:  # the same question as class 0's, turned round
                weight[column, 1], bias[column, 1] = -weight[column, 0], -bias[column, 0]
            elif member.all() or not member.any():
                bias[column, c] = _CERTAIN if member.any() else -_CERTAIN
            else:
                model = LogisticRegression(solver="liblinear", tol=1e-3, random_state=0)
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    warnings.filterwarnings("ignore", "The solver 'liblinear'", FutureWarning)
                    model.fit(x[rows], member, importance[rows, column] * self.columns)
                weight[column, c], bias[column, c] = model.coef_[0], model.intercept_[0]
        return Probe(weight.reshape(self.width, -1), bias.ravel())

    def svm_outputs(
        self, kernel: np.ndarray, train: np.ndarray, items: np.ndarray, cost: float, config: Config
    ) -> np.ndarray:
        from sklearn.svm import SVC

        scores = np.full((len(items), self.columns, self.classes), -_CERTAIN)
        weights = "balanced" if config.class_weights else None
        for column in range(self.columns):
            rows = train[self.known[train, column]]
            if len(present := np.unique(self.y[rows, column])) < 2:
                scores[:, column, present] = 0
                continue
            machine = SVC(kernel="precomputed", C=cost, class_weight=weights)
            machine.fit(kernel[np.ix_(rows, rows)], self.y[rows, column])
            scores[:, column, present] = _margins(machine, kernel[np.ix_(items, rows)])
        return scores.reshape(len(items), -1)

    def forest(self, **settings: Any) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(**settings)

    def written(self, items: np.ndarray, column: int) -> np.ndarray:
        return self.data.class_values[self.y[items, column]]

    def ask(self, estimator: Any, x: Any) -> np.ndarray:
        classes = pd.Index(self.data.classes)
        if hasattr(estimator, "predict_proba"):
            found, absent = estimator.predict_proba(x), 0.0
        elif hasattr(estimator, "decision_function"):
            found, absent = _margins(estimator, x), -np.inf
        else:
            return np.eye(self.classes)[classes.get_indexer(estimator.predict(x))]
        scores = np.full((len(found), self.classes), absent)
        scores[:, classes.get_indexer(estimator.classes_)] = found
        return scores

    def values(self, predictions: np.ndarray) -> np.ndarray:
        values = self.data.class_values[self._by_column(np.nan_to_num(predictions)).argmax(-1)]
        return values[:, 0] if self.columns == 1 else values

    def probabilities(self, predictions: np.ndarray) -> np.ndarray:
        return predictions if self.columns == 1 else self._by_column(predictions)

    def phrase(self, value: Any) -> str:
        return class_phrase(self.data, value)

    def outcomes(self, predictions: np.ndarray) -> pd.DataFrame:
        table = self._column_table(predictions, self.data.labels)
        error = ~table["correct"].astype("boolean")
        wrong = error.fillna(False).astype(bool)
        return pd.DataFrame({"prediction": table["predicted"], "error": error, "wrong": wrong})

    def verdict(self, prediction: np.ndarray, truth: Any) -> tuple[str, str, bool]:
        best = self.data.classes[prediction.argmax()]
        said = f"{self.phrase(best)}, at {prediction.max():.0%}"
        if pd.isna(truth):
            return said, "", False
        if truth == best:
            return said, "That is right.", False
        return said, f"That is wrong: it is {self.phrase(truth)}.", True

    def output_phrases(self) -> list[str]:
        return [f"score of {self.phrase(value)}" for value in self.data.classes]

    def prediction_phrases(self) -> list[str]:
        return [f"P({self.phrase(value)})" for value in self.data.classes]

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


def _margins(machine: Any, x: Any) -> np.ndarray:
    margins = machine.decision_function(x)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
