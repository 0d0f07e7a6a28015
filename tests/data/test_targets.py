import json

import numpy as np
import pandas as pd
import pytest
import torch

from u2gnn_lab import GraphDataset, LabError, LabWarning

pytestmark = pytest.mark.filterwarnings("error::u2gnn_lab.LabWarning")

NAMED = GraphDataset.from_edges([2, 1, 1], [(0, 1)], graph_ids=["a", "b", "c"])
UNNAMED = GraphDataset.from_edges([2, 1, 1], [(0, 1)])


@pytest.mark.parametrize(
    ("labels", "classes", "y"),
    [
        (["x", None, "w"], ("w", "x"), [1, -1, 0]),
        ([1.0, np.nan, 0.0], (0, 1), [1, -1, 0]),
        (pd.array([5, pd.NA, 3]), (3, 5), [1, -1, 0]),
        ([0.5, None, 2], (), [0.5, np.nan, 2]),
        (torch.tensor([[0, 1], [1, torch.nan], [0, 0]]), (0, 1), [[0, 1], [1, -1], [0, 0]]),
        ([[0.5, 3], None, [1.5, 4]], (), [[0.5, 3], [np.nan, np.nan], [1.5, 4]]),
    ],
)
def test_classes_numbers_and_gaps(labels, classes, y):
    data = NAMED.with_labels(labels)
    assert data.classes == classes and data.y.dtype == (np.int64 if classes else np.float64)
    np.testing.assert_array_equal(data.y, y)
    np.testing.assert_array_equal(NAMED.with_labels(data.labels).y, y)
    assert json.dumps(data.describe(), allow_nan=False) and "Gaps" in data._repr_html_()


def test_whole_numbers_are_classes_unless_they_hardly_repeat():
    many = GraphDataset.from_edges([1] * 40, [])
    assert many.with_labels(range(100, 140)).classes == ()
    assert len(many.with_labels(np.arange(40) % 30).classes) == 30


@pytest.mark.parametrize(
    ("data", "labels", "expected"),
    [
        (NAMED, pd.Series(["z", "x", "y"], list("cab")), ["x", "y", "z"]),
        (NAMED, {"c": "z", "a": "x"}, ["x", None, "z"]),
        (NAMED, pd.DataFrame({"t": [3, 1, 2, 4]}, list("cabd")), [1, 2, 3]),
        (NAMED, pd.Series(["z", "x", "y"], [7, 2, 5]), ["z", "x", "y"]),
        (UNNAMED, pd.Series(["z", "x", "y"], [7, 2, 1]), ["z", "x", "y"]),
        (UNNAMED.subset([2, 0, 1]), pd.Series(["z", "x", "y"], [1, 2, 0]), ["x", "y", "z"]),
    ],
)
def test_labels_are_matched_by_id_where_they_have_ids(data, labels, expected):
    assert data.with_labels(labels).labels.tolist() == expected


def test_the_index_of_a_shuffled_table_is_not_taken_for_ids():
    with pytest.warns(LabWarning, match="matched by position"):
        data = UNNAMED.with_labels(pd.Series(["z", "x", "y"], [2, 0, 1]))
    assert data.labels.tolist() == ["z", "x", "y"]


def test_labels_for_nodes_make_a_node_task():
    path = GraphDataset.from_edges([4], [(0, 1), (1, 2), (2, 3)], node_ids=np.array(list("pqrs")))
    data = path.with_labels({"r": "b", "p": "a", "q": "a"})
    assert (data.level, data.labels.tolist()) == ("nodes", ["a", "a", "b", None])
    assert data.describe()["homophily"] == 50


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.DataFrame({"s": [0.5, 1, 2], "t": [0, 1, 0]}), "'t' holds classes.*'s' holds numbers"),
        ([[0.5, "x"], [1, "y"], [2, "x"]], "one kind"),
        ([0.5, np.inf, 1], "infinite"),
        ([[1, 2], [1], [1, 2]], "same number of values"),
        ({"x": 1}, "The labels are for x, but the ids are a, b, c"),
        (pd.Series([1, 2, 3], list("aab")), "the id 'a' twice"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(LabError, match=message):
        NAMED.with_labels(labels)


def test_the_guess_can_be_overridden():
    numbers = NAMED.with_labels([7, None, 3]).with_task("regression")
    np.testing.assert_array_equal(numbers.y, [7, np.nan, 3])
    classes = numbers.with_task("classification")
    assert (numbers.classes, classes.classes, classes.y.tolist()) == ((), (3, 7), [1, -1, 0])
    with pytest.raises(LabError, match=r"needs numbers.*'x'"):
        NAMED.with_labels(list("xyx")).with_task("regression")
    with pytest.raises(LabError, match="needs classes"):
        NAMED.with_labels([0.1, 0.2, 0.3]).with_task("classification")
