"""U2GNN as scikit-learn estimators, for `Pipeline`, `cross_val_score` and `GridSearchCV`.

X is a list of SMILES, or of NetworkX, DGL or PyG graphs. Outside scikit-learn's splitters it may
also be one graph, a `GraphDataset`, a dataset's name or a path.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.runs.execute import session_for
from u2gnn_lab.runs.model import Model
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import prepare


def _constructor(mode: str) -> Callable[..., None]:
    """Make an `__init__` with a keyword for each `Config` field that affects one model.

    scikit-learn finds an estimator's parameters by reading this signature.
    """
    names = [
        name
        for name, option in OPTIONS.items()
        if option.only in ("", mode)
        and option.group != "Evaluation"
        and name not in ("mode", "task", "group_size", "ensemble")
    ] + ["model", "loss"]
    keywords = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords])

    def __init__(self: Any, **settings: Any) -> None:
        signature.bind(self, **settings)
        vars(self).update(dict.fromkeys(names) | settings)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


class _Estimator(BaseEstimator):
    def _fit(self, data: GraphDataset, mode: str) -> None:
        settings = self.get_params(deep=False)
        model, loss = settings.pop("model"), settings.pop("loss")
        plan = prepare(data, Config(mode=mode, **settings), model, loss)
        for notice in before_training(data, plan.config, plan.vocabulary, folds=0):
            warn(notice)
        with session_for(plan) as session:  # with no folds, one network trains on every item
            session.finish()
            self.model_ = Model(TrainedNetwork(plan, session.trained_network().wrapped))

    def _new(self, X: Any) -> GraphDataset:
        check_is_fitted(self)
        return self.model_.read(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.multi_output = False, True
        return tags


class U2GNNClassifier(ClassifierMixin, _Estimator):
    """Supervised U2GNN: one model, trained on all the graphs given, for all its epochs.

    The parameters are the fields of `Config`, apart from those of evaluation, and `model` and
    `loss` as for `train`. One left as None takes the preset's value.

    Attributes:
        classes_: The class labels, sorted.
        model_: The trained model, with its resolved `config` and its torch `network`.
    """

    __init__ = _constructor("supervised")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on these graphs. Without `y`, their own classes are used."""
        data = as_dataset(X, y, missing=())  # as in scikit-learn, every value of y counts
        if data.labels is not None:
            relabelled = data.with_labels(data.labels, missing=()).with_task("classification")
            data = replace(relabelled, catalogue_name=data.catalogue_name)
        if len(data.classes) < 2:
            raise LabError("A classifier needs graphs of at least two classes. Give them in y.")
        self._fit(data, "supervised")
        classes, y = self.model_.classes, self.model_.networks.target.y
        self.classes_ = classes if y.shape[1] == 1 else [classes[np.unique(c[c >= 0])] for c in y.T]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each graph, from `classes_`."""
        data = self._new(X)
        return self.model_.predict(data)

    def predict_proba(self, X: Any) -> Any:
        """Return (graphs, classes) in the order of `classes_`, or a list of those by target."""
        data = self._new(X)
        chances = self.model_.predict_proba(data)
        if chances.ndim == 2:
            return chances
        columns = zip(chances.swapaxes(0, 1), self.classes_, strict=True)
        return [x[:, np.isin(self.model_.classes, classes)] for x, classes in columns]


class U2GNNRegressor(RegressorMixin, _Estimator):
    """Supervised U2GNN for numbers: one target or several, where NaN is a gap.

    The parameters are as for `U2GNNClassifier`.

    Attributes:
        model_: The trained model, with its resolved `config` and its torch `network`.
    """

    __init__ = _constructor("supervised")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on these graphs. Without `y`, their own targets are used."""
        self._fit(as_dataset(X, y, missing=()).with_task("regression"), "supervised")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return (graphs,) or (graphs, targets), in the units of `y`."""
        data = self._new(X)
        return self.model_.predict(data)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the targets, each scored where it has a value."""
        predicted = self.predict(X)
        truth = np.asarray(y, float).reshape(len(predicted), -1)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        scores = []
        for true, guessed in zip(truth.T, predicted.reshape(truth.shape).T, strict=True):
            known = ~np.isnan(true)
            if known.any():
                scores.append(r2_score(true[known], guessed[known], sample_weight=weights[known]))
        return float(np.mean(scores))


class U2GNNEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Unsupervised U2GNN: turns each graph into a vector, and never sees a class.

    Every vector comes from the encoder, for training graphs too: the paper's node table has no
    rows for new graphs. The parameters are as for `U2GNNClassifier`.

    Attributes:
        model_: The trained model, with its resolved `config` and its torch `network`.
    """

    __init__ = _constructor("unsupervised")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on these graphs. `y` is ignored."""
        data = replace(as_dataset(X), y=None, classes=())
        self._fit(data, "unsupervised")
        self._n_features_out = self.model_.networks.embeddings(data.subset([0])).shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return (graphs, width): each graph's node encodings, summed."""
        data = self._new(X)
        self.model_.networks.vocabulary.check(data)
        return self.model_.networks.embeddings(data)
