"""What runs the loop: its device, seeds, threads and processes, and a checkpoint's state."""

from __future__ import annotations

import copy
import math
import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Event
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab._util import edits
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import unwrapped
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


# Train folds in several processes, since Python runs only one thread of small steps at a time.
#
# The processes are forked, so each has this one's data and code without a copy. This process trains
# the first share of the folds itself. The results are those of training fold after fold.

_STEP_OVERHEAD = 500  # a step costs Python about as much as this many more nodes would
_WORTH_FORKING = 200_000  # nodes, with that overhead, in all the steps of a session
_NODES_AT_ONCE = 20_000  # in the steps under way. It bounds the memory


def process_count(trainers: Sequence[Trainer]) -> int:
    """Decide how many processes train, with one thread each. 1 means this process alone."""
    first = trainers[0]
    plan, cores = first.learners[0].plan, torch.get_num_threads()
    steps = plan.config.epochs * sum(trainer.steps_per_epoch for trainer in trainers)
    if not isinstance(first, AutogradTrainer):
        return 1
    if steps * (plan.step_nodes + _STEP_OVERHEAD) < _WORTH_FORKING:
        return 1
    # Forking is safe only on Linux, and only if autograd has started no threads for a GPU.
    if sys.platform != "linux" or first.device != "cpu" or torch.accelerator.is_available():
        return 1
    # A user's code may keep notes in the user's variables, which another process cannot reach.
    home = getattr(unwrapped(plan.builder), "__module__", "") if plan.builder else __name__
    if plan.loss or not home.startswith("u2gnn_lab.") or edits.patched():
        return 1
    if multiprocessing.current_process().daemon:  # it may have no children
        return 1
    fitting = max(2, int(_NODES_AT_ONCE // plan.step_nodes))
    count = min(cores, len(trainers), plan.config.group_size, fitting)
    return 1 if count == 2 and cores > 3 else count  # two threads can use more cores each


class Worker:
    """A process that trains some folds. The trainers in this process follow it."""

    def __init__(self, trainers: Sequence[Trainer]) -> None:
        self.trainers = trainers
        self.state: dict[str, torch.Tensor] = {}  # after the last epoch that was received
        context = multiprocessing.get_context("fork")
        self._reader, writer = context.Pipe(duplex=False)
        self._process = context.Process(target=self._train, args=(writer, os.getpid()), daemon=True)
        # `seeded` holds the lock on the generators, so that no other thread has it at the fork.
        with writer, seeded(0), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            self._process.start()

    def _train(self, writer: Connection, parent: int) -> None:
        """Run in the new process: train every remaining epoch, and send the results of each."""
        self._reader.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
        sys.breakpointhook = lambda *args, **kwargs: None  # only the parent has a keyboard

        def end_with_parent() -> None:
            if os.getppid() != parent:
                os._exit(1)

        learners = [trainer.learners[0] for trainer in self.trainers]
        try:
            while learners[0].epoch < learners[0].config.epochs:
                state: dict[str, object] = {}
                for trainer, learner in zip(self.trainers, learners, strict=True):
                    learner.on_step = end_with_parent
                    trainer.run_epoch()
                    state |= {name: x.numpy() for name, x in trainer.state().items()}
                epochs = [(learner.history[-1], learner.test_outputs) for learner in learners]
                writer.send((epochs, state))
        except Exception as error:
            end_with_parent()
            error.add_note(f"In a process that trains other folds:\n{traceback.format_exc()}")
            writer.send(error)

    def receive_epoch(self) -> None:
        """Wait for the next epoch, and add it to the learners' histories."""
        try:
            message = self._reader.recv()
        except (EOFError, OSError):
            raise LabError(
                "A process that trained some of the folds has ended, perhaps for lack of memory. "
                "With group_size=1, they all train in one process."
            ) from None
        if isinstance(message, Exception):
            raise message
        epochs, state = message
        self.state = {name: torch.from_numpy(x) for name, x in state.items()}
        for trainer, (row, test_outputs) in zip(self.trainers, epochs, strict=True):
            trainer.learners[0].remember(row)
            trainer.learners[0].test_outputs = test_outputs

    def update_trainers(self) -> None:
        """Give the trainers in this process the weights that were last received."""
        for trainer in self.trainers if self.state else ():
            trainer.restore(self.state)

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._reader.close()


@contextmanager
def forked(trainers: Sequence[Trainer]) -> Iterator[list[Worker]]:
    """Start a worker for each share of the trainers but the first, and end them all afterwards."""
    count, workers = process_count(trainers), []
    with ExitStack() as stack:
        if count > 1:
            stack.enter_context(threads(1))
        for number in range(1, count):
            start, stop = (len(trainers) * k // count for k in (number, number + 1))
            workers.append(Worker(trainers[start:stop]))
            stack.callback(workers[-1].end)
        yield workers
    for worker in workers:
        worker.update_trainers()
