import numpy as np
import pytest

from u2gnn_lab import GraphDataset
from u2gnn_lab.evaluation.notices import class_revealing_features

RANDOM = np.random.default_rng(0)
Y = np.arange(30) % 2
PER_GRAPH = {
    "coded": 7 - 3 * Y,
    "in ranges": Y + RANDOM.random(30) / 2,
    "id": RANDOM.permutation(30),
    "batch": np.arange(30) // 10,
    "constant": np.ones(30),
}


def pairs(labels, count=30, **fields):
    columns = {name: np.repeat(values, 2) for name, values in PER_GRAPH.items()}
    columns["varying"] = columns["coded"] + np.arange(60) % 2
    values = np.column_stack(list(columns.values()))[: 2 * count]
    return GraphDataset.from_edges(
        [2] * count, [], labels[:count], attributes=values, attribute_names=list(columns), **fields
    )


def test_features_that_decide_the_class():
    data = pairs(Y, node_labels=np.repeat(np.array(["sick", "fit"])[Y], 2))
    assert class_revealing_features(data) == ["node label", "coded", "in ranges"]


def test_a_few_graphs_may_agree_by_chance():
    assert class_revealing_features(pairs(Y, count=4)) == []


@pytest.mark.parametrize("several", [False, True])
def test_a_feature_that_ranks_the_numbers(several):
    y = np.exp(PER_GRAPH["id"] / 7)
    y[3] = np.nan
    data = pairs(np.column_stack([RANDOM.random(30), y]) if several else y)
    assert class_revealing_features(data) == ["id"]


def test_dummy_columns_of_the_target():
    y = np.arange(30) % 3
    columns = np.column_stack([np.eye(3)[y], np.arange(30) % 2])
    data = GraphDataset.from_edges([30], [], y, attributes=columns, attribute_names=list("abcx"))
    assert class_revealing_features(data) == ["a", "b", "c"]
