import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from tests.samples import random_graphs
from u2gnn_lab import Config
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.selection import best_rows, readings
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.metrics import measure
from u2gnn_lab.training.setup import prepare

CONFIG = Config().resolve()


@pytest.mark.parametrize("classes", [2, 3])
def test_metrics_and_the_probe_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes + 1, size=80).clip(max=classes - 1)
    x = rng.integers(3, size=(80, 2)) + np.eye(classes, 2)[y]  # with ties
    target = Task.of(random_graphs(80).with_labels(y)).target
    p = target.decode(target.fit_probe(x, np.arange(80), CONFIG)(x), probe=True)
    theirs = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-3)).fit(x, y)
    np.testing.assert_allclose(p, theirs.predict_proba(x), atol=1e-6)
    for metric, expected in {
        "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        "balanced-accuracy": metrics.balanced_accuracy_score(y, p.argmax(1)),
        "roc-auc": metrics.roc_auc_score(np.eye(classes)[y], p),
    }.items():
        assert measure(metric, y, p) == pytest.approx(100 * expected)


def test_the_same_curves_read_three_ways():
    validation = np.array([[70, 60], [70, 80], [50, 70]])
    loss = np.array([[0.6, 0.5], [0.5, 0.6], [0.1, 0.7]])
    test = np.array([[90, 40], [50, 60], [70, 70]])
    assert best_rows(validation, loss, CONFIG.replace(selection="loss")).tolist() == [2, 0]
    fair = test[best_rows(validation, loss, CONFIG), [0, 1]]
    scores = readings(prepare(random_graphs(), CONFIG), Splits([], ""), fair[None], test[:, None])
    assert [(score.folds, score.kind) for score in scores.values()] == [
        ([50, 60], "model"),
        ([70, 70], "optimistic"),
        ([90, 70], "optimistic"),
    ]
