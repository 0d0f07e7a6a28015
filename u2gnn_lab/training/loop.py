"""The training loop. It takes a group of folds, and moves them forward in lockstep."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch

from u2gnn_lab.engine.agreement import agrees
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Batch, Buckets
from u2gnn_lab.engine.stack import Stack
from u2gnn_lab.errors import LabError
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.objectives import make_objective
from u2gnn_lab.training.optimizers import StackAdam
from u2gnn_lab.training.replay import Replay


class Trainer:
    def __init__(self, inputs: Inputs, learners: list[Learner]) -> None:
        self.config = config = inputs.config
        self.objective = make_objective(inputs, learners)
        models = [one.initial_model(inputs, self.objective.outputs) for one in learners]
        if not agrees(models[0], inputs):
            raise LabError(
                "model/u2gnn.py no longer computes what the engine would train, so a score would "
                "not be this model's. Undo the edit."
            )
        self.stack = Stack(models, inputs)
        self.weights = weights = self.stack.weights
        self.optimizer = StackAdam(weights.values, weights.grads, config.weight_decay, config.clip)
        self._rate = weights.values.new_zeros(())
        self._loss = weights.values.new_zeros(len(learners))
        on_gpu = inputs.device.type == "cuda"
        self.buckets = Buckets() if on_gpu else None
        self.run_step = Replay(self.step, inputs.device) if on_gpu else self.step

    @torch.inference_mode()
    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> np.ndarray:
        """Train for one epoch, counted from 1, and return each model's mean loss."""
        config, before = self.config, self.optimizer.count.clone()
        decay = (1 + math.cos(math.pi * (epoch - 1) / config.epochs)) / 2
        self._rate.fill_(config.learning_rate * (decay if config.schedule == "cosine" else 1))
        self._loss.zero_()
        for number, batch in enumerate(self.objective.batches(epoch, self.buckets)):
            if number % 256 == 0:
                self.optimizer.settle()
            self.run_step(batch)
            on_step()
        losses = (self._loss / (self.optimizer.count - before)).cpu().numpy()
        if not np.isfinite(losses).all():
            raise LabError(f"The loss diverged in epoch {epoch}. Lower learning_rate, or set clip.")
        return losses

    def step(self, batch: Batch) -> None:
        encodings, back = self.stack.encode(batch)
        loss, gradient = self.objective.loss(self.stack, encodings, batch)
        back(gradient)
        self.optimizer.step(batch["active"], self._rate)
        self.objective.update(batch, self._rate)
        self._loss += loss
