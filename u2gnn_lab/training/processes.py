"""Train folds in several processes, since Python runs only one thread of small steps at a time.

The processes are forked, so each has this one's data and code without a copy. This process trains
the first share of the folds itself. The results are those of training fold after fold.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection

import torch

from u2gnn_lab._util import edits
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import unwrapped
from u2gnn_lab.training.learner import seeded
from u2gnn_lab.training.trainer import AutogradTrainer, Trainer, threads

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
