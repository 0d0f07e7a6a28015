"""What a model is trained to do. An objective plans an epoch's batches, and gives their loss."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from u2gnn_lab import sampler
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Batch, Buckets, Layout
from u2gnn_lab.engine.packing import NOBODY, Visit, make_schedule, pack, visits
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.model.u2gnn import sampled_softmax_loss
from u2gnn_lab.training.learner import FINAL, Learner
from u2gnn_lab.training.optimizers import RowAdam


class Objective(ABC):
    whole_graphs = True  # whether a batch's items are graphs, or single nodes

    def __init__(self, inputs: Inputs, learners: list[Learner]) -> None:
        self.inputs, self.config, self.learners = inputs, inputs.config, learners
        self.items = [inputs.tensor(learner.graphs) for learner in learners]

    @property
    def outputs(self) -> int:
        """The width of the model's head."""
        return 1

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(max(map(len, self.items)) / self.config.batch_size)

    def batches(self, epoch: int, buckets: Buckets | None = None) -> Iterator[Batch]:
        """Each learner meets each of its items once, in a new order, with fresh neighbours."""
        orders = [
            items[sampler.scramble(items + key).argsort()]
            for items, key in zip(self.items, self.streams(epoch, "order"), strict=True)
        ]
        schedule = make_schedule(orders, self.config.batch_size)
        for visit in visits(self.inputs, schedule, self.whole_graphs):
            batches = self.lay_out(visit, epoch).batches(buckets)
            present = visit.schedule != NOBODY
            share = present / present.sum(2, keepdim=True).clamp(min=1)
            extras = {"items": visit.schedule, "active": present.any(2), "share": share}
            extras |= self.extras(visit.schedule, epoch)
            for step, batch in enumerate(batches):
                batch.tensors |= {name: values[step] for name, values in extras.items()}
                yield batch

    def streams(self, epoch: int, purpose: str) -> Tensor:
        keys = [sampler.stream(self.config.seed, one.fold, epoch, purpose) for one in self.learners]
        return torch.tensor(keys, device=self.inputs.device)

    def sequences(self, visit: Visit, epoch: int) -> list[Tensor]:
        return [
            self.inputs.sampler.draw(visit.nodes, self.streams(epoch, f"hop {hop}")[visit.model])
            for hop in range(self.config.hops)
        ]

    def lay_out(self, visit: Visit, epoch: int) -> Layout:
        noise = None
        if self.config.block_dropout:
            noise = sampler.scramble(visit.nodes + self.streams(epoch, "block")[visit.model])
        return pack(self.inputs, visit, self.sequences(visit, epoch), noise)

    def extras(self, schedule: Tensor, epoch: int) -> dict[str, Tensor]:
        """More tensors for the batches, with the steps along the first axis."""
        return {}

    @abstractmethod
    def loss(self, stack: Stack, batch: Batch) -> Tensor:
        """Each model's mean loss."""

    def update(self, batch: Batch, rate: Tensor) -> None:  # noqa: B027
        """Step any parameters that the objective owns."""

    def state(self) -> dict[str, Tensor]:
        return {}


class Classification(Objective):
    """Algorithm 2: cross-entropy on a linear function of the graph embedding."""

    def __init__(self, inputs: Inputs, learners: list[Learner]) -> None:
        super().__init__(inputs, learners)
        y = inputs.data.y
        assert y is not None
        self.y = inputs.tensor(y)
        weights = np.ones((len(learners), self.outputs), np.float32)
        if self.config.class_weights:
            for row, learner in zip(weights, learners, strict=True):
                counts = np.bincount(y[learner.graphs], minlength=self.outputs)
                row[:] = counts.sum() / np.count_nonzero(counts) / counts.clip(1)
        self.class_weights = inputs.tensor(weights)

    @property
    def outputs(self) -> int:
        return len(self.inputs.data.classes)

    def extras(self, schedule: Tensor, epoch: int) -> dict[str, Tensor]:
        config, y = self.config, self.y[schedule]
        width = config.hops * (config.width or self.inputs.vocabulary.width)
        draws = sampler.uniform(self.streams(epoch, "dropout")[:, None], schedule, width)
        target = functional.one_hot(y, self.outputs) * (1 - config.label_smoothing)
        target += config.label_smoothing / self.outputs
        weight = self.class_weights.expand(len(y), -1, -1).gather(2, y)
        return {
            "keep": (draws >= config.dropout) / (1 - config.dropout),
            "target": target * weight[..., None],
        }

    def loss(self, stack: Stack, batch: Batch) -> Tensor:
        logits = stack.classify(stack.pool(stack.encode(batch), batch) * batch["keep"])
        return (logits.log_softmax(-1) * (batch["target"] * -batch["share"][..., None])).sum((1, 2))


class NodeTable(Objective):
    """Algorithm 1: each node owns a row of a table, which its encoding must pick out."""

    whole_graphs = False

    def __init__(self, inputs: Inputs, learners: list[Learner]) -> None:
        super().__init__(inputs, learners)
        nodes, d = inputs.data.num_nodes, self.config.width or inputs.vocabulary.width
        self.items = [torch.arange(nodes, device=inputs.device)]
        generator = torch.Generator().manual_seed(
            sampler.stream(self.config.seed, FINAL, 0, "table")
        )
        bound = math.sqrt(6 / (nodes + d))  # Glorot's
        self.table = torch.empty(nodes, d).uniform_(-bound, bound, generator=generator)
        self.table = self.table.to(inputs.device)
        self.optimizer = RowAdam(self.table)

    def extras(self, schedule: Tensor, epoch: int) -> dict[str, Tensor]:
        config, first = self.config, schedule[:, 0, :1]
        key = sampler.stream(config.seed, FINAL, epoch, "negatives")
        rivals = sampler.negatives(
            key, first[:, 0], config.negative_samples, len(self.table), config.negatives
        )
        own = schedule[:, 0].where(schedule[:, 0] != NOBODY, first)
        return {"rows": torch.cat([own, rivals], dim=1)}

    def loss(self, stack: Stack, batch: Batch) -> Tensor:
        size, rows = batch["items"].shape[1], batch["rows"]
        h = stack.pool(stack.encode(batch), batch)[0]  # each seat holds one node
        self._used = self.table.index_select(0, rows).requires_grad_()
        own, rivals = self._used.split([size, len(rows) - size])
        losses = sampled_softmax_loss(h, own, rivals, hits=rows[:size, None] == rows[size:])
        return (losses * batch["share"]).sum(1)

    def update(self, batch: Batch, rate: Tensor) -> None:
        assert self._used.grad is not None
        self.optimizer.step(batch["rows"], self._used.grad, rate)

    def state(self) -> dict[str, Tensor]:
        return {f"table.{name}": value for name, value in self.optimizer.state().items()}


class MaskedFeatures(Objective):
    """Hide some nodes' features, and predict them from the nodes around."""

    @property
    def outputs(self) -> int:
        return self.inputs.vocabulary.one_hot_width + self.inputs.vocabulary.numeric_width

    def hidden(self, nodes: Tensor, epoch: int) -> Tensor:
        key = sampler.stream(self.config.seed, FINAL, epoch, "mask")
        return sampler.uniform(key, nodes, 1)[..., 0] < self.config.mask_rate

    def sequences(self, visit: Visit, epoch: int) -> list[Tensor]:
        first, *later = super().sequences(visit, epoch)
        return [first.masked_fill(self.hidden(first, epoch), self.inputs.blank), *later]

    def lay_out(self, visit: Visit, epoch: int) -> Layout:
        layout = super().lay_out(visit, epoch)
        layout.column("node", "nodes", visit.nodes)
        layout.column("hidden", "nodes", self.hidden(visit.nodes, epoch))
        return layout

    def loss(self, stack: Stack, batch: Batch) -> Tensor:
        net, hot = stack.net, self.inputs.vocabulary.one_hot_width
        guess = net.head(stack.encode(batch)[None])
        truth = ((self.inputs.rows(batch["node"]) - net.shift) / net.spread)[..., : self.outputs]
        losses = -(guess[..., :hot].log_softmax(-1) * truth[..., :hot]).sum(-1)
        if self.outputs > hot:
            losses = losses + (guess[..., hot:] - truth[..., hot:]).square().mean(-1)
        return (losses * batch["hidden"]).sum(1) / batch["hidden"].sum(1).clamp(min=1)


def make_objective(inputs: Inputs, learners: list[Learner]) -> Objective:
    if inputs.config.mode == "supervised":
        return Classification(inputs, learners)
    return {"table": NodeTable, "masked": MaskedFeatures}[inputs.config.objective](inputs, learners)
