"""The engine's training loop. It moves a group of learners forward in lockstep."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from u2gnn_lab.engine.inference import embed, plan_inference
from u2gnn_lab.engine.layout import Buckets, Packed
from u2gnn_lab.engine.objectives import make_objective
from u2gnn_lab.engine.optimizers import StackAdam
from u2gnn_lab.engine.replay import Pool, Replay
from u2gnn_lab.engine.resident import Resident
from u2gnn_lab.engine.stack import Stack

if TYPE_CHECKING:
    from u2gnn_lab.model.wrapped import Wrapped
    from u2gnn_lab.training.learner import Learner
    from u2gnn_lab.training.setup import Setup


def trainers(setup: Setup, groups: list[list[Learner]], device: str) -> list[FastTrainer]:
    """A trainer for each group. They take turns on a GPU, and so share their memory there."""
    inputs = Resident(setup.inputs, device)
    pool = None if device == "cpu" else Pool(inputs.device)
    return [FastTrainer(setup, inputs, group, pool) for group in groups]


class FastTrainer:
    """A `training.trainer.Trainer`."""

    random = False

    def __init__(
        self, setup: Setup, inputs: Resident, learners: list[Learner], pool: Pool | None
    ) -> None:
        self.config, self.learners, self.inputs = setup.config, learners, inputs
        self.objective = make_objective(setup, inputs, learners)
        self._of_graphs = setup.task.level.pooled
        self.steps_per_epoch = self.objective.steps_per_epoch
        self.stack = Stack([learner.model.network for learner in learners], inputs)
        values, grads = self.stack.weights.values, self.stack.weights.grads
        self.optimizer = StackAdam(values, grads, self.config.weight_decay, self.config.clip)
        self._rate, self._loss = values.new_zeros(()), values.new_zeros(len(learners))
        self.buckets = Buckets() if pool else None
        self.replay = Replay(pool) if pool else None

    @torch.inference_mode()
    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> list[float]:
        before = self.optimizer.count.clone()
        self._rate.fill_(self.learners[0].rate(self.config, epoch))
        self._loss.zero_()
        for number, batch in enumerate(self.objective.batches(epoch, self.buckets)):
            if number % 256 == 0:
                self.optimizer.settle()
            if self.replay:
                self.replay(self.take, batch)
            else:
                self.take(batch)
            on_step()
        return (self._loss / (self.optimizer.count - before)).tolist()

    def take(self, batch: Packed) -> None:
        self._loss += self._backward(batch)
        self.optimizer.step(batch["active"], self._rate)
        self.objective.update(batch, self._rate)

    def _backward(self, batch: Packed) -> Tensor:
        encodings, back = self.stack.encode(batch)
        loss, gradient = self.objective.loss(self.stack, encodings, batch)
        back(gradient)
        return loss

    @cached_property
    def _held_out(self) -> list[Packed]:
        items = [learner.held_out for learner in self.learners]
        return list(plan_inference(self.inputs, items, self._of_graphs))

    @torch.no_grad()
    def outputs(self) -> list[Tensor]:
        outputs = self.stack.head(embed(self.stack, self._held_out) * self.stack.sum_scale)[0].cpu()
        return [x[: len(one.held_out)] for x, one in zip(outputs, self.learners, strict=True)]

    def weights(self, k: int) -> Tensor:
        return self.stack.weights.values[k]

    def model(self, k: int, weights: Tensor | None = None) -> Wrapped:
        model = copy.deepcopy(self.learners[k].model)
        named = self.stack.weights.named((self.weights(k) if weights is None else weights).cpu())
        model.network.load_state_dict(named, strict=False)
        return model.eval()

    def table(self) -> Tensor | None:
        return self.objective.state().get("table.weights")

    @torch.no_grad()
    def first_step(self) -> dict[str, Tensor]:
        loss = self._backward(next(self.objective.batches(1, self.buckets)))
        return self.stack.weights.named(self.stack.weights.grads[0]) | {"loss": loss[0]}

    def state(self) -> dict[str, Tensor]:
        """Under the names of format 1, which had no repeats."""
        repeats = [f"{one.repeat}/" if one.repeat else "" for one in self.learners]
        state = {repeats[0] + name: x for name, x in self.objective.state().items()}
        for name, rows in self.optimizer.state().items():
            for repeat, learner, row in zip(repeats, self.learners, rows, strict=True):
                state[f"{repeat}{learner.fold}.{name}"] = row
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
