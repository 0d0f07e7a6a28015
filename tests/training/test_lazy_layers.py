"""A layer that learns its size at its first call starts from seeded weights, bias and all."""

import pytest
import torch
from torch import nn

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab.model.u2gnn import sum_pool
from u2gnn_lab.training.plan import prepare
from u2gnn_lab.training.trainer import AutogradTrainer

DATA = random_graphs(12)


class LateBias(nn.LazyLinear):
    """As in PyG's lazy layers, the bias has a size at once and values only at the first call."""

    def __init__(self, outputs):
        super().__init__(outputs)
        self.bias = nn.Parameter(torch.full((outputs,), torch.nan))

    def initialize_parameters(self, x):
        self.in_features = x.shape[-1]
        if self.has_uninitialized_params():
            self.weight.materialize((self.out_features, self.in_features))
            self.reset_parameters()


class Lazy(nn.Sequential):
    def __init__(self, features, outputs):
        super().__init__(LateBias(5), nn.LazyBatchNorm1d(), nn.LazyLinear(outputs))

    def forward(self, batch):
        return sum_pool(super().forward(batch.x), batch.batch, batch.num_graphs)


class LazyLoss(nn.Sequential):
    def __init__(self):
        super().__init__(LateBias(3), nn.LazyBatchNorm1d())

    def forward(self, outputs, batch):
        return super().forward(outputs)[:, 0].exp().mean()


def test_one_seed_gives_one_set_of_lazy_weights():
    def weights(seed):
        learner = prepare(DATA, lab.Config(seed=seed), Lazy, LazyLoss).learner()
        return learner.model.stored() | AutogradTrainer(learner).objective.state_dict()

    first, again, other = weights(0), weights(0), weights(1)
    torch.testing.assert_close(first, again, rtol=0, atol=0)  # and so nothing is NaN
    for layer in "0.bias", "loss.0.bias":
        assert not torch.equal(first[layer], other[layer])
    for norm in "1", "loss.1":  # no batch has shaped the statistics yet
        assert (first[f"{norm}.running_mean"] == 0).all()
        assert (first[f"{norm}.running_var"] == 1).all()


def test_a_lazy_layer_that_is_never_called_is_refused():
    class Unused(Lazy):
        def forward(self, batch):
            return sum_pool(self[2](batch.x), batch.batch, batch.num_graphs)

    with pytest.raises(lab.LabError, match=r"0\.weight belongs to a lazy layer"):
        prepare(DATA, lab.Config(), Unused).new_model()
