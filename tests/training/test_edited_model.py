import pytest
import torch

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab.model import u2gnn


def test_an_edited_model_is_not_trained_as_the_stock_one(monkeypatch):
    edit = lambda self, x: self.reduce(torch.tanh(self.expand(x)))  # noqa: E731
    monkeypatch.setattr(u2gnn.Transition, "forward", edit)
    with pytest.raises(lab.LabError, match="no longer computes"):
        lab.train(random_graphs(), epochs=1, folds=2, progress=False)
