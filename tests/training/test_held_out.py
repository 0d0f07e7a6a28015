"""No fold's weights depend on the items that it holds out."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.own_models import Net
from tests.samples import random_graphs
from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.training.plan import prepare
from u2gnn_lab.training.session import Session

DATA = random_graphs(18, attributes=2)
THIRDS = np.arange(18).reshape(3, 6)
FOLDS = [Fold(k, *np.roll(THIRDS, k, axis=0)) for k in range(3)]


def weights_by_fold(data, model, burn_in):
    config = lab.Config(epochs=3, hidden=8, burn_in=burn_in, learning_rate=0.03, device="cpu")
    session = Session(prepare(data, config, model).with_folds(Splits(FOLDS, "")), "cpu")
    session.finish()
    return [session.trained_network(k).wrapped.stored() for k in range(3)]


@pytest.mark.parametrize("model", [None, Net], ids=["U2GNN", "batch norm"])
@pytest.mark.parametrize("burn_in", [0.0, 1.0], ids=["test items", "validation items too"])
def test_other_features_and_targets_leave_a_fold_as_it_was(model, burn_in):
    held_out = np.r_[FOLDS[0].test, FOLDS[0].validation] if burn_in else FOLDS[0].test
    attributes, y = DATA.attributes.copy(), DATA.y.copy()
    attributes[np.isin(DATA.graph_of_node, held_out)] += 3
    y[held_out] = 1 - y[held_out]
    before = weights_by_fold(DATA, model, burn_in)
    after = weights_by_fold(replace(DATA, attributes=attributes, y=y), model, burn_in)
    torch.testing.assert_close(after[0], before[0], rtol=0, atol=0)
    assert not torch.equal(after[1]["head.weight"], before[1]["head.weight"])  # it trains on them
