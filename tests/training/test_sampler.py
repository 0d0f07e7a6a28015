import numpy as np
import pytest
import torch
from scipy import stats

from u2gnn_lab import GraphDataset
from u2gnn_lab.training.inputs import Sampler, draw_negatives, stream

STAR = GraphDataset.from_edges([9], [(0, leaf) for leaf in range(1, 8)])  # node 8 is isolated
KEYS = torch.tensor([stream(0, 0, epoch, "test") for epoch in range(5000)])


def test_neighbours_are_drawn_uniformly_and_independently():
    draws = Sampler(STAR, 4, torch.device("cpu")).draw(torch.zeros(5000, dtype=torch.long), KEYS)
    assert draws[:, 0].eq(0).all()
    assert draws[:, 1:].unique().tolist() == list(range(1, 8))
    assert stats.chisquare(draws[:, 1:].flatten().bincount()[1:]).pvalue > 0.001
    for first, second in (1, 2), (2, 3), (1, 4):
        joint = ((draws[:, first] - 1) * 7 + draws[:, second] - 1).bincount(minlength=49)
        assert stats.chisquare(joint).pvalue > 0.001


def test_a_leaf_repeats_its_neighbour_and_an_isolated_node_itself():
    draws = Sampler(STAR, 3, torch.device("cpu")).draw(torch.tensor([5, 8]), 0)
    assert draws.tolist() == [[5, 0, 0, 0], [8, 8, 8, 8]]


def test_every_part_of_a_streams_name_matters():
    names = (0, 0, 0, "a"), (1, 0, 0, "a"), (0, 1, 0, "a"), (0, 0, 1, "a"), (0, 0, 0, "b")
    assert len({stream(*name) for name in names}) == 5


def test_prediction_draws_each_kind_of_neighbour_as_near_its_share_as_can_be():
    kinds = torch.tensor([0, 1, 2, 1, 2, 1, 1, 1, 0])  # the hub has five of kind 1, two of kind 2
    for key in KEYS[:20].tolist():
        hub = Sampler(STAR, 10, torch.device("cpu")).evenly_spaced(kinds, key)[0, 1:]
        assert kinds[hub].eq(1).sum() in (7, 8)


@pytest.mark.parametrize("distribution", ["uniform", "log-uniform"])
def test_negatives_follow_their_distribution(distribution):
    counts = draw_negatives(1, torch.arange(100), 200, 20, distribution).flatten().bincount()
    shares = np.diff(np.log(np.arange(1, 22))) if distribution == "log-uniform" else np.ones(20)
    assert stats.chisquare(counts, shares / shares.sum() * 20_000).pvalue > 0.001
