"""What a model is trained to do. An objective forms batches, and gives each one scalar loss."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab import sampler
from u2gnn_lab.batch import Batch
from u2gnn_lab.errors import LabError
from u2gnn_lab.inputs import Keys
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.setup import Setup


class Objective(nn.Module):
    """Its parameters, if it has any, are rows of which a step uses only a few."""

    def __init__(self, setup: Setup, learner: Learner) -> None:
        super().__init__()
        self.setup, self.config, self.trees = setup, setup.config, learner.model.trees
        self.items = learner.items  # an epoch meets each of them once

    def batch(self, items: np.ndarray, keys: Keys) -> Batch:
        return self.setup.task.level.batch(self.setup.inputs, items, keys, self.trees)

    def forward(self, model: Wrapped, batch: Batch, items: Tensor, keys: Keys) -> Tensor:
        raise NotImplementedError

    def own_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        assert self.setup.loss
        loss = self.setup.loss(outputs, batch)
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.requires_grad):
            raise LabError(
                "loss must return one number as a tensor, computed from the outputs with torch: "
                f"end with .mean(), and use no .item() or .detach(). It gave {loss!r:.80}."
            )
        return loss.squeeze()


class Supervised(Objective):
    """Algorithm 2: the target's own loss on the outputs, which for classes is cross-entropy."""

    y: Tensor
    importance: Tensor

    def __init__(self, setup: Setup, learner: Learner) -> None:
        super().__init__(setup, learner)
        self.target, dtype = setup.task.target, setup.inputs.dtype
        y = torch.tensor(self.target.truth(learner.items))
        importance = self.target.importance(learner.items, self.config.class_weights)
        self.register_buffer("y", y.to(dtype) if y.is_floating_point() else y, persistent=False)
        self.register_buffer("importance", torch.tensor(importance).to(dtype), persistent=False)

    def forward(self, model: Wrapped, batch: Batch, items: Tensor, keys: Keys) -> Tensor:
        outputs, y = model(batch), self.y[items]
        if self.setup.loss:
            return self.own_loss(outputs, replace(batch, y=y))
        loss = (self.target.loss(outputs, y, self.config) * self.importance[items]).sum(1).mean()
        return loss + model.network.l2_penalty() if hasattr(model.network, "l2_penalty") else loss


class NodeTable(Objective):
    """Algorithm 1: each node owns a row of a table, which its encoding must pick out."""

    def __init__(self, setup: Setup, learner: Learner) -> None:
        super().__init__(setup, learner)
        self.items = np.arange(setup.data.num_nodes)
        with torch.no_grad():
            width = learner.model.eval().encode(setup.sample.everything()).shape[1]
        rows = learner.initial_table(len(self.items), width).to(setup.inputs.dtype)
        self.table = nn.Embedding.from_pretrained(rows, freeze=False, sparse=True)

    def batch(self, items: np.ndarray, keys: Keys) -> Batch:
        return self.setup.inputs.around(items, keys, self.trees)

    def forward(self, model: Wrapped, batch: Batch, items: Tensor, keys: Keys) -> Tensor:
        count, how = self.config.negative_samples, self.config.negatives
        rivals = sampler.negatives(keys("negatives"), items[:1], count, len(self.items), how)[0]
        own, hits = self.table(items), items[:, None] == rivals
        return u2gnn.sampled_softmax_loss(model.encode(batch), own, self.table(rivals), hits).mean()


class MaskedFeatures(Objective):
    """Hide some nodes' features, and predict them from the nodes around."""

    def forward(self, model: Wrapped, batch: Batch, items: Tensor, keys: Keys) -> Tensor:
        hidden = sampler.uniform(keys("mask"), batch.nodes, 1) < self.config.mask_rate  # (n, 1)
        holder, hot = model.holder, self.setup.vocabulary.one_hot_width
        guess = holder.head(model.encode(replace(batch, x=batch.x * ~hidden)))
        truth = ((batch.x - holder.shift) / holder.spread)[:, : guess.shape[1]]
        if batch.asked is not None:
            truth, hidden = truth[batch.asked], hidden[batch.asked]
        losses = -(truth[:, :hot] * guess[:, :hot].log_softmax(1)).sum(1)
        if guess.shape[1] > hot:
            losses += functional.mse_loss(guess[:, hot:], truth[:, hot:], reduction="none").mean(1)
        return (losses * hidden[:, 0]).sum() / hidden.sum().clamp(min=1)


class OwnUnsupervised(Objective):
    """A user's loss on the node encodings."""

    def forward(self, model: Wrapped, batch: Batch, items: Tensor, keys: Keys) -> Tensor:
        return self.own_loss(model.encode(batch), batch)


def make_objective(setup: Setup, learner: Learner) -> Objective:
    kinds = {"table": NodeTable, "masked": MaskedFeatures, "own": OwnUnsupervised}
    return (Supervised if setup.supervised else kinds[setup.config.objective])(setup, learner)
