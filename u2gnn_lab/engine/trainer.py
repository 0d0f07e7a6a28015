"""The engine's training loop. It moves a group of learners forward in lockstep."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.engine.layout import Buckets, Packed
from u2gnn_lab.engine.objectives import make_objective
from u2gnn_lab.engine.optimizers import StackAdam
from u2gnn_lab.engine.packing import Resident
from u2gnn_lab.engine.replay import Pool, Replay
from u2gnn_lab.engine.stack import Stack, embed, embeddings, plan_inference
from u2gnn_lab.training.inputs import Inputs
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.trainer import Trainer, group_size


def trainers(learners: list[Learner], device: str) -> list[Trainer]:
    """Make a trainer for each group of learners. On a GPU they take turns, and share memory."""
    plan = learners[0].plan
    inputs = Resident(plan.inputs, device)
    pool = None if device == "cpu" else Pool(inputs.device)
    size = group_size(plan, len(learners), device) if plan.supervised else 1
    return [
        FastTrainer(inputs, learners[k : k + size], pool) for k in range(0, len(learners), size)
    ]


@dataclass
class EngineNetwork(TrainedNetwork):
    """Only for the embeddings that a run stores as it trains."""

    device: str = "cpu"

    def node_embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        return embeddings(self.wrapped, self.inputs(data), False, self.device).numpy()

    def embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        return embeddings(self.wrapped, self.inputs(data), True, self.device).numpy()


class FastTrainer:
    """A `training.trainer.Trainer`."""

    random = False

    def __init__(self, inputs: Resident, learners: list[Learner], pool: Pool | None) -> None:
        self.config, self.learners, self.inputs = inputs.config, learners, inputs
        self.objective = make_objective(learners[0].plan, inputs, learners)
        self.steps_per_epoch = self.objective.steps_per_epoch
        self.stack = Stack([learner.model for learner in learners], inputs)
        values, grads = self.stack.weights.values, self.stack.weights.grads
        self.optimizer = StackAdam(values, grads, self.config.weight_decay, self.config.clip)
        self._rate, self._loss = values.new_zeros(()), values.new_zeros(len(learners))
        self._best, self._outputs = values.clone(), dict[str, list[np.ndarray]]()
        self.buckets = Buckets() if pool else None
        state = [self._loss, *self.optimizer.state().values(), *self.objective.state().values()]
        self.replay = Replay(pool, state) if pool else None

    @torch.inference_mode()
    def run_epoch(self) -> None:
        before, epoch = self.optimizer.count.clone(), self.learners[0].epoch + 1
        self._rate.fill_(self.config.learning_rate * self.learners[0].decay(epoch))
        self._loss.zero_()
        for number, batch in enumerate(self.objective.batches(epoch, self.buckets)):
            if number % 256 == 0:
                self.optimizer.settle()
            if self.replay:
                self.replay(self.take, batch)
            else:
                self.take(batch)
            self.learners[0].on_step()
        losses = (self._loss / (self.optimizer.count - before)).tolist()
        self._read_held_out()
        for k, learner in enumerate(self.learners):
            learner.record(losses[k], self._outputs["validation"][k])
            learner.test_outputs = self._outputs["test"][k]
            if learner.best_epoch == epoch:
                self._best[k] = self.stack.weights.values[k]

    def take(self, batch: Packed) -> None:
        encodings, back = self.stack.encode(batch)
        loss, gradient = self.objective.loss(self.stack, encodings, batch)
        back(gradient)
        self._loss += loss
        self.optimizer.step(batch["active"], self._rate)
        self.objective.update(batch, self._rate)

    def restore_best_weights(self) -> None:
        self.stack.weights.values.copy_(self._best)
        self._read_held_out()

    @cached_property
    def _held_out(self) -> list[Packed]:
        graphs = [np.r_[learner.validation, learner.test] for learner in self.learners]
        return list(plan_inference(self.inputs, graphs)) if len(graphs[0]) else []

    @torch.no_grad()
    def _read_held_out(self) -> None:
        outputs = torch.empty(len(self.learners), 0, 1)
        if self._held_out:
            outputs = self.stack.head(embed(self.stack, self._held_out) * self.stack.sum_scale)[0]
        self._outputs = {"validation": [], "test": []}
        for x, learner in zip(outputs.cpu(), self.learners, strict=True):
            validation, rest = np.split(
                learner.model.in_units(x).numpy(), [len(learner.validation)]
            )
            self._outputs["validation"].append(validation)
            self._outputs["test"].append(rest[: len(learner.test)])

    def outputs(self, part: str) -> list[np.ndarray]:
        return self._outputs[part]

    def trained_network(self, k: int) -> TrainedNetwork:
        learner, weights = self.learners[k], self.stack.weights
        model = copy.deepcopy(learner.model)
        model.network.load_state_dict(weights.named(weights.values[k].cpu()), strict=False)
        device = "cpu" if self.replay is None else str(self.inputs.device)
        return EngineNetwork(learner.plan, model.eval(), learner.fold, device=device)

    def objective_state(self) -> dict[str, Tensor]:
        state = self.objective.state()
        return {"table.weight": state["table.weights"]} if state else {}

    def state(self) -> dict[str, Tensor]:
        state = {f"{self.learners[0].name}.{name}": x for name, x in self.objective.state().items()}
        for name, rows in (self.optimizer.state() | {"best": self._best}).items():
            state |= {
                f"{learner.name}.{name}": x for learner, x in zip(self.learners, rows, strict=True)
            }
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
