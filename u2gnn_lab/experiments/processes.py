"""Runs trials in other processes on this machine."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
from filelock import FileLock
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.devices import gpus_for
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.methods import perform
from u2gnn_lab.experiments.trials import Record, Trial


def in_processes(
    data: GraphDataset, splits: Splits, trials: list[Trial], workers: int | None
) -> Generator[tuple[int, Record], None, None]:
    """Each trial's number and record, as it ends. One whose model cannot travel is left out.

    Each worker is a pool of its own, so that the death of one costs only its own trial. The pools
    are joblib's, which work from a notebook or a script without a `__main__` guard.
    """
    gpus = [len(gpus_for(trial.config.device or "cpu")) for trial in trials]
    workers = workers or (max(gpus) if gpus and all(gpus) else cpu_count())
    waiting, pools = [], []
    for number, trial in enumerate(trials):
        with suppress(Exception):
            waiting.append((number, cloudpickle.dumps(trial)))
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future, tuple[int, ProcessPoolExecutor]] = {}
    scratch = TemporaryDirectory(prefix="u2gnn-lab-", ignore_cleanup_errors=True)
    with scratch as folder, FileLock(alive := Path(folder, "parent")):
        try:
            while waiting or running:
                while waiting and len(running) < workers:
                    if not idle:
                        pools.append(ProcessPoolExecutor(1, initializer=_follow, initargs=[alive]))
                        idle.append(pools[-1])
                    (number, sent), pool = waiting[0], idle.pop()
                    with suppress(BrokenExecutor):  # it died while idle, so the trial takes another
                        running[pool.submit(_perform, data, splits, sent)] = number, pool
                        del waiting[0]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    number, pool = running.pop(future)
                    try:
                        record = future.result()
                        idle.append(pool)
                    except BrokenExecutor:
                        killed = "Its process was killed, most likely for lack of memory."
                        record = Record(error=killed)
                    if record:
                        yield number, record
        finally:
            for pool in pools:
                pool.shutdown(kill_workers=pool not in idle)


def _perform(data: GraphDataset, splits: Splits, sent: bytes) -> Record | None:
    try:
        trial = cloudpickle.loads(sent)
    except (ImportError, AttributeError):
        return None
    return perform(data, splits, trial)


def _follow(alive: Path) -> None:
    """End this worker when its parent's lock comes free. Ctrl-C is left to the parent.

    The parent's process id would not do: on Windows it stays the same when the parent is gone.
    """

    def watch() -> None:
        with suppress(OSError):
            FileLock(alive).acquire(poll_interval=0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
