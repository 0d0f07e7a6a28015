"""The training loop. It takes a group of folds, and moves them forward in lockstep."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Batch, Buckets
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.u2gnn import U2GNN
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.objectives import make_objective
from u2gnn_lab.training.optimizers import StackAdam
from u2gnn_lab.training.replay import Replay


class Trainer:
    def __init__(self, inputs: Inputs, learners: list[Learner]) -> None:
        self.config = config = inputs.config
        self.objective = make_objective(inputs, learners)
        self._initial = [one.initial_model(inputs, self.objective.outputs) for one in learners]
        self.stack = Stack(self._initial, inputs)
        self.optimizer = StackAdam(self.stack.weights, config.weight_decay, config.clip)
        self._rate = self.stack.weights.new_zeros(())
        self._loss = self.stack.weights.new_zeros(len(learners))
        on_gpu = inputs.device.type == "cuda"
        self.buckets = Buckets() if on_gpu else None
        self.run_step = Replay(self.step, inputs.device) if on_gpu else self.step

    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> np.ndarray:
        """Train for one epoch, counted from 1, and return each model's mean loss."""
        config, before = self.config, self.optimizer.count.clone()
        decay = (1 + math.cos(math.pi * (epoch - 1) / config.epochs)) / 2
        self._rate.fill_(config.learning_rate * (decay if config.schedule == "cosine" else 1))
        self._loss.zero_()
        for batch in self.objective.batches(epoch, self.buckets):
            self.run_step(batch)
            on_step()
        losses = (self._loss / (self.optimizer.count - before)).cpu().numpy()
        if not np.isfinite(losses).all():
            raise LabError(f"The loss diverged in epoch {epoch}. Lower learning_rate, or set clip.")
        return losses

    def step(self, batch: Batch) -> None:
        self.stack.grads.zero_()
        loss = self.objective.loss(self.stack, batch)
        loss.sum().backward()  # the models share no weight, so each gets its own loss's gradient
        self.optimizer.step(self.stack.grads, batch["active"], self._rate)
        self.objective.update(batch, self._rate)
        self._loss += loss.detach()

    def model(self, index: int, weights: Tensor | None = None) -> U2GNN:
        """One learner as a plain model on the CPU, with its current weights or the given ones."""
        model = copy.deepcopy(self._initial[index])
        row = self.stack.weights[index] if weights is None else weights
        nn.utils.vector_to_parameters(row.to("cpu", copy=True), model.parameters())
        return model

    def state(self) -> dict[str, Tensor]:
        """The live tensors that training changes. Copying into them restores a checkpoint."""
        return self.optimizer.state() | self.objective.state()
