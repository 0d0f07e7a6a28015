"""The objectives of `paper` and `plus`, for packed batches, with their gradients by hand."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from u2gnn_lab._util.hashing import scramble
from u2gnn_lab.engine.layout import Buckets, Layout, Packed, count_along
from u2gnn_lab.engine.optimizers import RowAdam
from u2gnn_lab.engine.packing import (
    NOBODY,
    Hop,
    Resident,
    Visit,
    make_schedule,
    pack,
    unfold,
    visits,
)
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.training.inputs import draw_negatives, kept, shuffled, uniform
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.plan import Plan


class Objective(ABC):
    pooled = True  # whether the loss reads an encoding for each item, or for each of its nodes

    def __init__(self, plan: Plan, inputs: Resident, learners: list[Learner]) -> None:
        self.inputs, self.config, self.learners = inputs, inputs.config, learners
        self.items = [inputs.tensor(learner.train) for learner in learners]
        self.outputs = plan.outputs
        self.width = self.config.hops * (self.config.width or plan.vocabulary.width)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(max(map(len, self.items)) / self.config.batch_size)

    def batches(self, epoch: int, buckets: Buckets | None = None) -> Iterator[Packed]:
        """Yield each learner's items once, in a new order and with fresh neighbours."""
        orders = [
            shuffled(items, key)
            for items, key in zip(self.items, self.streams(epoch, "order"), strict=True)
        ]
        schedule = make_schedule(orders, self.config.batch_size)
        for visit in visits(self.inputs, schedule, not self.config.has_table):
            batches = self.lay_out(visit, epoch).batches(buckets)
            present = visit.schedule != NOBODY
            share = present.to(self.inputs.dtype) / present.sum(2, keepdim=True).clamp(min=1)
            extras = {"active": present.any(2)} | self.extras(visit.schedule, share, epoch)
            for batch, *values in zip(batches, *extras.values(), strict=True):
                batch.tensors.update(zip(extras, values, strict=True))
                yield batch

    def streams(self, epoch: int, purpose: str) -> Tensor:
        keys = [learner.key(epoch, purpose) for learner in self.learners]
        return torch.tensor(keys, device=self.inputs.device)

    def hops(self, visit: Visit, epoch: int) -> list[Hop]:
        def draw(nodes: Tensor, model: Tensor, hop: int) -> Tensor:
            return self.inputs.sampler.draw(nodes, self.streams(epoch, f"hop {hop}")[model])

        hops = unfold(self.inputs, visit, draw)
        if self.config.block_dropout:
            keys = self.streams(epoch, "block")
            for hop in hops:
                hop.noise = scramble(visit.nodes + keys[visit.cell % len(keys)])
        return hops

    def lay_out(self, visit: Visit, epoch: int) -> Layout:
        return pack(self.inputs, visit, self.hops(visit, epoch), self.pooled)

    def extras(self, schedule: Tensor, share: Tensor, epoch: int) -> dict[str, Tensor]:
        """Make more tensors for the batches, with the steps along the first axis.

        `share` is each item's weight in its batch's mean loss.
        """
        return {}

    @abstractmethod
    def loss(self, stack: Stack, encodings: Tensor, batch: Packed) -> tuple[Tensor, Tensor]:
        """Return each model's mean loss, and its gradient at the encodings."""

    def update(self, batch: Packed, rate: Tensor) -> None:  # noqa: B027
        """Step any parameters that the objective owns."""

    def state(self) -> dict[str, Tensor]:
        return {}


class Supervised(Objective):
    """Algorithm 2: a loss on a linear function of the embedding."""

    def __init__(self, plan: Plan, inputs: Resident, learners: list[Learner]) -> None:
        super().__init__(plan, inputs, learners)
        target, balanced = plan.task.target, self.config.class_weights
        y = np.stack([target.truth(learner.train).reshape(target.y.shape) for learner in learners])
        self.y = inputs.tensor(np.where(target.known, y, 0))  # (models, items, columns)
        weights = np.stack([target.importance(learner.train, balanced) for learner in learners])
        self.importance, self.classes = inputs.tensor(weights), len(inputs.data.classes)

    def extras(self, schedule: Tensor, share: Tensor, epoch: int) -> dict[str, Tensor]:
        config, dtype = self.config, self.inputs.dtype
        keys = self.streams(epoch, "dropout")[:, None]
        keep = kept(keys, schedule, self.width, config.dropout, dtype)
        seats = count_along(keys)[:, None], schedule
        y, weight = self.y[seats], self.importance[seats] * share[..., None]
        if not self.classes:
            return {"keep": keep, "target": y, "weight": weight}
        target = functional.one_hot(y, self.classes).to(dtype) * (1 - config.label_smoothing)
        target += config.label_smoothing / self.classes
        return {"keep": keep, "target": (target * weight[..., None]).flatten(2, 3)}

    def loss(self, stack: Stack, encodings: Tensor, batch: Packed) -> tuple[Tensor, Tensor]:
        scale, target = batch["keep"] * stack.sum_scale, batch["target"]
        outputs, back = stack.head(encodings * scale)
        if self.classes:
            loss, gradient = cross_entropy(outputs.view_as(target), target)
        else:
            loss, gradient = squared_error(outputs, target, batch["weight"])
        return loss, back(gradient.view_as(outputs)).mul_(scale)


class NodeTable(Objective):
    """Algorithm 1: each node owns a row of a table, which its encoding must pick out."""

    def __init__(self, plan: Plan, inputs: Resident, learners: list[Learner]) -> None:
        super().__init__(plan, inputs, learners)
        table = learners[0].initial_table(inputs.data.num_nodes, self.width)
        self.table = table.to(inputs.device, inputs.dtype)
        self.optimizer = RowAdam(self.table)

    def extras(self, schedule: Tensor, share: Tensor, epoch: int) -> dict[str, Tensor]:
        config, first = self.config, schedule[:, 0, :1]
        key = self.learners[0].key(epoch, "negatives")
        negatives = draw_negatives(
            key, first[:, 0], config.negative_samples, len(self.table), config.negatives
        )
        positives = schedule[:, 0].where(schedule[:, 0] != NOBODY, first)
        return {"rows": torch.cat([positives, negatives], dim=1), "share": share}

    def loss(self, stack: Stack, encodings: Tensor, batch: Packed) -> tuple[Tensor, Tensor]:
        """Compute `sampled_softmax_loss`, with its gradients."""
        h, rows, share = encodings[0], batch["rows"], batch["share"].T
        positives, negatives = self.table.index_select(0, rows).tensor_split([len(h)])
        true = (h * positives).sum(1, keepdim=True)
        false = (h @ negatives.T).masked_fill_(rows[: len(h), None] == rows[len(h) :], -math.inf)
        top = torch.maximum(true, false.amax(1, keepdim=True))
        true_odds = true.sub_(top).exp()
        total = false.sub_(top).exp_().sum(1, keepdim=True).add_(true_odds)
        into_true, into_false = (true_odds / total).sub_(1).mul_(share), false.mul_(share / total)
        self.row_grads = torch.cat([into_true * h, into_false.T @ h])
        loss = total.log_().sub_(true).mul_(share).sum(0)
        return loss, torch.addmm(into_true * positives, into_false, negatives)[None]

    def update(self, batch: Packed, rate: Tensor) -> None:
        self.optimizer.step(batch["rows"], self.row_grads, rate)

    def state(self) -> dict[str, Tensor]:
        return {f"table.{name}": value for name, value in self.optimizer.state().items()}


class MaskedFeatures(Objective):
    """Hide some nodes' features, and predict them from the nodes around."""

    pooled = False

    def hidden(self, nodes: Tensor, epoch: int) -> Tensor:
        key = self.learners[0].key(epoch, "mask")
        return uniform(key, nodes, 1)[..., 0] < self.config.mask_rate

    def hops(self, visit: Visit, epoch: int) -> list[Hop]:
        hops = super().hops(visit, epoch)
        first = hops[0].members
        hops[0].members = first.masked_fill(self.hidden(first, epoch), self.inputs.blank)
        return hops

    def lay_out(self, visit: Visit, epoch: int) -> Layout:
        layout = super().lay_out(visit, epoch)
        layout.column("node", "outputs", visit.nodes)
        layout.column("hidden", "outputs", self.hidden(visit.nodes, epoch))
        return layout

    def loss(self, stack: Stack, encodings: Tensor, batch: Packed) -> tuple[Tensor, Tensor]:
        hot, hidden = self.inputs.vocabulary.one_hot_width, batch["hidden"].view(1, -1, 1)
        share = hidden.to(encodings) / hidden.sum().clamp(min=1)
        guess, back = stack.head(encodings)
        truth = stack.features(batch["node"])[..., : self.outputs]
        loss, into_hot = cross_entropy(guess[..., :hot], truth[..., :hot] * share)
        weight = share / max(1, self.outputs - hot)
        rest, into_rest = squared_error(guess[..., hot:], truth[..., hot:], weight)
        return loss + rest, back(torch.cat([into_hot, into_rest], -1))


def squared_error(guess: Tensor, truth: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return each model's weighted squared error, and its gradient at the guess."""
    error = guess - truth
    weighted = error * weight
    return (error * weighted).sum((1, 2)), 2 * weighted


def cross_entropy(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Return each model's loss and its gradient. A row of `target` sums to the item's weight."""
    logs = logits.log_softmax(-1)
    loss = (logs * target).sum((1, 2)).neg_()
    return loss, logs.exp_().mul_(target.sum(-1, keepdim=True)).sub_(target)


def make_objective(plan: Plan, inputs: Resident, learners: list[Learner]) -> Objective:
    kinds: dict[str, type[Objective]] = {"table": NodeTable, "masked": MaskedFeatures}
    kind = Supervised if plan.supervised else kinds[plan.config.objective]
    return kind(plan, inputs, learners)
