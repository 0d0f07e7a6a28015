import numpy as np
import pytest
from sklearn.tree import ExtraTreeRegressor

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab.evaluation import forest
from u2gnn_lab.tasks import Task

DATA = random_graphs(60, largest=14)
TRAIN, TEST = np.arange(45), np.arange(45, 60)


def predicted(y, data=DATA):
    data = data.with_labels(y)
    graphs = forest.describe(data, molecules=False)
    trees = forest.grow(graphs, Task.of(data).target, TRAIN, lab.Config().resolve(data))
    return trees, graphs, trees.predict(graphs, TEST)


def test_the_arrays_predict_what_scikit_learns_trees_do(monkeypatch):
    fitted, fit = [], ExtraTreeRegressor.fit

    def remembered(tree, *given, **more):
        fitted.append(tree)
        return fit(tree, *given, **more)

    monkeypatch.setattr(ExtraTreeRegressor, "fit", remembered)
    y = np.random.default_rng(0).integers(2, size=60)
    trees, graphs, ours = predicted(y)
    x = graphs.dense(TEST, trees.keys) / trees.scale
    theirs = np.mean([tree.predict(x) for tree in fitted], axis=0) + y[TRAIN].mean()
    np.testing.assert_allclose(ours[:, 1], theirs, atol=1e-9)


def test_a_regression_tree_ends_at_the_values_that_it_learned():
    y = DATA.sizes * np.pi
    trees, graphs, _ = predicted(y)
    np.testing.assert_allclose(trees.predict(graphs, TRAIN)[:, 0], y[TRAIN], atol=y.std() / 400)


def test_class_weights_divide_the_trees_mean_by_each_classes_share():
    y = (np.arange(60) % 9 == 0).astype(int)  # 5 of the 45 training graphs
    trees, graphs, weighted = predicted(y)
    votes = trees._replace(class_weights=np.empty(0)).predict(graphs, TEST)[:, 1]
    assert ((votes > 0) & (votes < 1)).any()
    np.testing.assert_allclose(weighted[:, 1], 8 * votes / (8 * votes + 1 - votes))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_target_does_not_matter(unit):
    y = DATA.sizes * np.pi
    errors = predicted(y * unit)[2][:, 0] / unit - y[TEST]
    assert np.abs(errors).mean() < 0.35 * y.std()


def test_new_graphs_are_described_in_the_same_columns():
    trees, _, together = predicted(DATA.sizes + 0.25)
    alone = forest.describe(DATA.subset(TEST[:2]), molecules=False)
    np.testing.assert_allclose(trees.predict(alone, np.arange(2)), together[:2])
