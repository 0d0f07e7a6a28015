import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from tests.samples import random_graphs
from u2gnn_lab import Config
from u2gnn_lab.evaluation.probe import fit_probe
from u2gnn_lab.evaluation.scores import Score, Scores, optimistic_readings
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.targets import measure
from u2gnn_lab.training.plan import prepare

CONFIG = Config(preset="paper").resolve()


@pytest.mark.parametrize("classes", [2, 3])
def test_metrics_and_the_probe_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes + 1, size=80).clip(max=classes - 1)
    x = rng.integers(3, size=(80, 2)) + np.eye(classes, 2)[y]  # with ties
    target = Task.of(random_graphs(80).with_labels(y)).target
    p = target.decode(fit_probe(target, x, np.arange(80), CONFIG)(x), probe=True)
    theirs = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-3)).fit(x, y)
    np.testing.assert_allclose(p, theirs.predict_proba(x), atol=1e-6)
    for metric, expected in {
        "accuracy": metrics.accuracy_score(y, p.argmax(1)),
        "balanced-accuracy": metrics.balanced_accuracy_score(y, p.argmax(1)),
        "roc-auc": metrics.roc_auc_score(np.eye(classes)[y], p),
    }.items():
        assert measure(metric, y, p) == pytest.approx(100 * expected)


@pytest.mark.parametrize(
    ("settings", "epoch"), [({}, 2), ({"selection": "loss"}, 3), ({"burn_in": 0.75}, 4)]
)
def test_validation_chooses_the_epoch(settings, epoch):
    learner = prepare(
        random_graphs(), CONFIG.replace(preset="paper", epochs=4, **settings)
    ).learner()
    for score, loss in (70, 0.6), (70, 0.5), (50, 0.1), (60, 0.9):
        learner.remember({"validation_score": score, "validation_loss": loss})
    assert learner.best_epoch == epoch


def test_two_optimistic_ways_to_read_the_test_curves():
    scores = optimistic_readings(np.array([[[90, 40]], [[50, 60]], [[70, 70]]]), "accuracy", "", "")
    assert [score.folds for score in scores.values()] == [[70, 70], [90, 70]]


def test_a_latex_cell_has_one_spread_which_the_caption_names():
    two_seeds = [[70, 80], [74, 88]]
    score = Score.of("U2GNN", two_seeds, "accuracy", "splits of Errica et al.")
    latex = Scores(u2gnn=score).to_latex()
    assert r"U2GNN & 78.0 $\pm$ 6.0 \\" in latex
    assert "Splits of Errica et al." in latex
    assert "over 2 folds, each the mean of 2 seeds" in latex
