import numpy as np
import pytest

import u2gnn_lab as lab
from u2gnn_lab.evaluation.probe import svm_outputs
from u2gnn_lab.experiments.methods import graphlets, weisfeiler_lehman
from u2gnn_lab.tasks import Task

pytest.importorskip("grakel")


@pytest.fixture
def shapes():
    """A path, the same path renumbered, a triangle, one node, and two nodes without an edge."""
    edges = [[0, 1], [1, 2], [3, 5], [5, 4], [6, 7], [7, 8], [8, 6]]
    return lab.GraphDataset.from_edges([3, 3, 3, 1, 2], edges)


def test_wl_counts_labels_and_then_neighbourhoods(shapes):
    kernel = weisfeiler_lehman(shapes, lab.Config(), iterations=1)
    # Degrees stand in for labels. Here their neighbourhoods part only the nodes of degree 2.
    path = [0, 2, 1, 0, 2, 1, 0]
    counts = np.array(
        [path, path, [0, 0, 3, 0, 0, 0, 3], [1, 0, 0, 1, 0, 0, 0], [2, 0, 0, 2, 0, 0, 0]]
    )
    unit = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    assert kernel == pytest.approx(unit @ unit.T)


def test_graphlets_see_shapes_even_in_tiny_graphs(shapes):
    kernel = graphlets(shapes, lab.Config(seed=0), size=5, samples=10)
    assert kernel[0, :3] == pytest.approx([1, 1, 0])
    assert np.diag(kernel) == pytest.approx(1)


@pytest.mark.parametrize("y", [[0, 0, 2, 2], [0, 1, 2, 2], [1, 1, 1, 1]])
def test_svm_scores_keep_a_column_for_a_class_that_training_lacks(y):
    graphs, y = np.arange(4), np.array(y)
    target = Task.of(lab.GraphDataset.from_edges([1] * 7, [], [*y, 0, 1, 2])).target
    scores = svm_outputs(np.eye(4), 100, target, graphs, graphs, lab.Config())
    assert scores.shape == (4, 3)
    assert scores.argmax(1).tolist() == y.tolist()
