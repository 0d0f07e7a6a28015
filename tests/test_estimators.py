import pickle

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from u2gnn_lab import LabError, LabWarning
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.estimators import U2GNNClassifier, U2GNNEmbedder

SIZES = [6, 7, 8] * 4
GRAPHS = [make(range(n)) for n in SIZES for make in (nx.path_graph, nx.cycle_graph)]
Y = ["path", "ring"] * len(SIZES)
QUICK = {"hidden": 16, "epochs": 20, "learning_rate": 0.02, "dropout": 0.0}


@pytest.mark.parametrize("estimator", [U2GNNClassifier, U2GNNEmbedder])
def test_parameters_follow_scikit_learn(estimator):
    model = clone(estimator(steps=3).set_params(seed=5))
    assert repr(model) == f"{estimator.__name__}(seed=5, steps=3)"
    assert not {"mode", "folds"} & model.get_params().keys()
    assert ("negatives" in model.get_params()) != is_classifier(model)
    with pytest.raises(TypeError, match="stepz"):
        estimator(stepz=3)
    with pytest.raises(LabError, match="steps must be"):
        estimator(steps=0).fit(GRAPHS, Y)


def test_the_classifier_learns_and_keeps_the_users_labels(monkeypatch, tmp_path):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    with pytest.raises(NotFittedError):
        U2GNNClassifier().predict(GRAPHS)
    model = pickle.loads(pickle.dumps(U2GNNClassifier(**QUICK).fit(GRAPHS, Y)))
    assert model.classes_.tolist() == ["path", "ring"] and model.score(GRAPHS, Y) == 1
    assert model.predict(nx.cycle_graph(7)).tolist() == ["ring"]
    np.testing.assert_allclose(model.predict_proba(GRAPHS).sum(1), 1)
    assert not runs_folder().exists()
    with pytest.warns(LabWarning, match="Degrees not seen.*5"):
        model.predict(nx.star_graph(5))


def test_one_class_is_refused():
    with pytest.raises(LabError, match="two classes"):
        U2GNNClassifier().fit(GRAPHS, ["same"] * len(GRAPHS))


def test_grid_search_finds_the_setting_that_learns():
    grid = {"learning_rate": np.array([1e-8, 0.02])}
    search = GridSearchCV(U2GNNClassifier(**QUICK), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(GRAPHS, Y).best_params_ == {"learning_rate": 0.02}


def test_the_embedder_works_in_a_pipeline():
    steps = U2GNNEmbedder(hidden=16, epochs=1), StandardScaler(), LogisticRegression(C=1e4)
    assert cross_val_score(make_pipeline(*steps), GRAPHS, Y, cv=2).mean() > 0.9


def test_the_embedder_ignores_classes_and_treats_training_graphs_like_new_ones():
    model = U2GNNEmbedder(hidden=16, epochs=1).set_output(transform="pandas")
    first = model.fit_transform(GRAPHS, Y)
    np.testing.assert_array_equal(first, clone(model).fit(GRAPHS).transform(GRAPHS))
    assert first.columns[0] == "u2gnnembedder0"
