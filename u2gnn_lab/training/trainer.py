"""What goes around the loop: its device, threads and seeds, and the state of a checkpoint."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from queue import SimpleQueue
from threading import Event
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.training import loop
from u2gnn_lab.training.learner import Learner, generator_states, seeded
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.objectives import Objective, SelfTraining, Supervised, UserLoss
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.unsupervised import UNSUPERVISED


class Trainer(Protocol):
    """What a session needs from the loop or the engine. `k` is a position in `learners`."""

    learners: list[Learner]
    steps_per_epoch: int
    random: bool  # it draws from the process's generators, so it cannot train beside another

    def run_epoch(self) -> None:
        """Train for one more epoch, and let each learner `record` it."""

    def restore_best_weights(self) -> None:
        """Load each learner's weights of its best epoch."""

    def outputs(self, part: str) -> list[np.ndarray]:
        """Predict each learner's "validation" or "test" items, in the target's units."""

    def trained_network(self, k: int) -> TrainedNetwork:
        """Return a copy of a learner's model as it stands, on the CPU."""

    def objective_state(self) -> dict[str, Tensor]:
        """Return the objective's parameters, such as Algorithm 1's `table.weight`."""

    def state(self) -> dict[str, Tensor]:
        """Return everything that training changes, under each learner's name."""

    def restore(self, state: Mapping[str, Tensor]) -> None: ...


def make_objective(learner: Learner) -> Objective:
    if learner.plan.loss:
        return UserLoss(learner)
    if not learner.plan.supervised:
        return UNSUPERVISED[learner.config.objective](learner)
    self_training = learner.config.self_training and learner.plan.task.supports_self_training
    return SelfTraining(learner) if self_training else Supervised(learner)


class AutogradTrainer:
    """Trains one learner, by `loop.train_fold`."""

    def __init__(self, learner: Learner, device: str = "cpu") -> None:
        self.learner, self.learners, self.device = learner, [learner], device
        self.random = True  # until an epoch has shown otherwise
        self.steps_per_epoch = len(learner.sizes)
        self.model = copy.deepcopy(learner.model).to(device)
        with seeded(learner.key(0, "objective")):
            self.objective = make_objective(learner).to(device)
        self._epochs = loop.train_fold(self.model, self.objective, learner)
        self.optimizers = next(self._epochs)

    def _seeded(self, key: int) -> AbstractContextManager[None]:
        return seeded(key, self.device) if self.random else nullcontext()

    def run_epoch(self) -> None:
        with self._seeded(self.learner.key(self.learner.epoch + 1, "torch")):
            before = generator_states()
            next(self._epochs)
            if self.device == "cpu":
                self.random = self.random and generator_states() != before

    def restore_best_weights(self) -> None:
        self.model.load_stored(self.learner.best_weights)

    def outputs(self, part: str) -> list[np.ndarray]:
        with self._seeded(0):
            return [self.learner.predict(self.model, getattr(self.learner, part))]

    def trained_network(self, k: int = 0) -> TrainedNetwork:
        model = copy.deepcopy(self.learner.model)  # it has read no graph, and so cached none
        model.load_stored(self.model.stored())
        return TrainedNetwork(self.learner.plan, model.eval(), self.learner.fold)

    def objective_state(self) -> dict[str, Tensor]:
        return self.objective.state_dict()

    def state(self) -> dict[str, Tensor]:
        learner = self.learner
        state = self.model.stored() | self.objective.state_dict(prefix="objective.")
        if learner.best_epoch < learner.epoch:
            state |= {f"best/{name}": x for name, x in learner.best_weights.items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, values in optimizer.state_dict()["state"].items():
                for key, x in values.items():
                    if x is not None:
                        state[f"{number}/{index}/{key}"] = torch.as_tensor(x)
        return {f"{learner.name}.{name}": x for name, x in state.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        prefix, weights = f"{self.learner.name}.", self.model.stored()
        saved = {key.removeprefix(prefix): x for key, x in state.items() if key.startswith(prefix)}
        best = {name: saved.pop(f"best/{name}", saved[name]) for name in weights}
        self.learner.best_weights = best
        for name, x in (weights | self.objective.state_dict(prefix="objective.")).items():
            x.copy_(saved.pop(name))
        optimizer_states = [optimizer.state_dict() for optimizer in self.optimizers]
        for name, x in saved.items():
            number, index, key = name.split("/")
            value = x.clone() if x.is_floating_point() else int(x)  # as SparseAdam counts
            optimizer_states[int(number)]["state"].setdefault(int(index), {})[key] = value
        for optimizer, optimizer_state in zip(self.optimizers, optimizer_states, strict=True):
            optimizer.load_state_dict(optimizer_state)


T = TypeVar("T")
OnStep = Callable[[], None]

_WORTH_SHARING = 40_000_000  # products in one step, before merging


def is_large(plan: Plan, models: int) -> bool:
    """Tell whether a step of this many models is worth sharing among threads."""
    config = plan.config
    d = config.width or plan.vocabulary.width
    products = config.hops * config.steps * d * (config.hidden + 8 * d)
    return models * plan.step_nodes * products >= _WORTH_SHARING


def group_size(plan: Plan, models: int, device: str) -> int:
    """Decide how many models the engine stacks. Large steps on the CPU get two groups.

    The number of cores has no say, so that it has none in the rounding either.
    """
    halve = device == "cpu" and is_large(plan, models)
    return min(plan.config.group_size, math.ceil(models / 2) if halve else models)


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def two_at_a_time(jobs: Sequence[Callable[[OnStep], T]], on_step: OnStep) -> list[T]:
    """Run jobs on two threads.

    `on_step` is called in this thread, and whatever it raises stops the jobs at their next step.
    """
    stepped: SimpleQueue[bool] = SimpleQueue()
    cancelled = Event()

    def report() -> None:
        if cancelled.is_set():
            raise CancelledError
        stepped.put(True)

    with ThreadPoolExecutor(2) as pool:
        try:
            futures = [pool.submit(job, report) for job in jobs]
            for future in futures:
                future.add_done_callback(lambda _: stepped.put(False))
            for _ in futures:
                while stepped.get():
                    on_step()
        finally:
            cancelled.set()
    return [future.result() for future in futures]
