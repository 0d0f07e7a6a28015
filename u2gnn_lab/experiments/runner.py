"""Runs the trials that are not yet cached, and saves each the moment it ends."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from tqdm.auto import tqdm

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.devices import gpus_for
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.folds import Splits, make_splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.experiments.cluster import on_cluster
from u2gnn_lab.experiments.methods import perform
from u2gnn_lab.experiments.trials import Cache, Record, Trial

Progress = bool | Callable[[float], None]
"""Whether to show a bar, or a function to call with the share that is done."""

Finished = Generator[tuple[int, Record], None, None]


def shared_splits(data: GraphDataset, config: Config, groups: Any, splits: Any) -> Splits:
    """The folds that `train` would use, each sure to have validation graphs."""
    if data.y is None:
        raise LabError(f"{data.name} has no classes, so there is nothing to score. Add them.")
    config = config.replace(mode="supervised").resolve()
    return make_splits(data, config, groups, splits)


def _caution(data: GraphDataset, splits: Splits, configs: Iterable[Config]) -> None:
    """Give, once each, the warnings that `train` would give under these resolved settings."""
    kinds = {(c.features, c.max_labels, c.has_table, c.negatives): c for c in configs}
    notices = []
    for config in kinds.values():
        with suppress(LabError):  # its trial fails, and says why
            vocabulary = Vocabulary.fit(data, config)
            notices += before_training(data, config, vocabulary, len(splits.folds))
    for notice in dict.fromkeys(notices):
        warn(notice)


@contextmanager
def reporting(progress: Progress, title: str, total: int, unit: str) -> Iterator[Callable]:
    """Yield a function to call with the number of units just done."""
    done = 0

    def advance(units: int = 1) -> None:
        nonlocal done
        done += units
        bar.update(units)
        if callable(progress):
            progress(done / total)

    with tqdm(desc=title, total=total, unit=unit, disable=progress is not True) as bar:
        yield advance


def run_trials(
    data: GraphDataset,
    splits: Splits,
    trials: Sequence[Trial],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    cache: str | Path | None = None,
    progress: Progress = True,
) -> list[Record]:
    """A record for each trial. A failure is not cached, so it is tried again next time."""
    if workers is not None and (type(workers) is not int or workers < 0):
        raise LabError(f"workers must be a whole number from 0; got {workers!r}.")
    if workers is not None and scheduler is not None:
        raise LabError("Give workers or a scheduler, not both: a cluster brings its own workers.")
    _caution(data, splits, (trial.config for trial in trials if trial.method == "u2gnn"))
    store = Cache(data, splits, cache)
    distinct = {store.path(trial): trial for trial in trials}
    records = {path: record for path, trial in distinct.items() if (record := store.get(trial))}
    todo = [trial for path, trial in distinct.items() if path not in records]

    if todo and scheduler is not None:
        finished = on_cluster(data, splits, todo, scheduler)
    elif workers == 0:
        finished = ((number, perform(data, splits, trial)) for number, trial in enumerate(todo))
    else:
        finished = _in_processes(data, splits, todo, workers)
    with reporting(progress, data.name, len(distinct), "trial") as advance, closing(finished):
        advance(len(records))
        try:
            for number, record in finished:
                if not record.error:
                    store.put(todo[number], record)
                records[store.path(todo[number])] = record
                advance()
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("Every finished trial is saved. Run it again to continue.")
            raise
    return [records[store.path(trial)] for trial in trials]


def _in_processes(
    data: GraphDataset, splits: Splits, trials: list[Trial], workers: int | None
) -> Finished:
    """Each worker is a pool of its own, so that the death of one costs only its own trial.

    The pools are joblib's, which work from a notebook or a script without a `__main__` guard.
    """
    gpus = [len(gpus_for(trial.config.device or "cpu")) for trial in trials]
    workers = workers or (max(gpus) if gpus and all(gpus) else cpu_count())
    waiting, pools = list(enumerate(trials)), []
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future, tuple[int, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                if not idle:
                    pools.append(
                        ProcessPoolExecutor(1, initializer=_follow, initargs=[os.getpid()])
                    )
                    idle.append(pools[-1])
                (number, trial), pool = waiting[0], idle.pop()
                with suppress(BrokenExecutor):  # it died while idle, so the trial takes another
                    running[pool.submit(perform, data, splits, trial)] = number, pool
                    del waiting[0]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number, pool = running.pop(future)
                try:
                    record = future.result()
                    idle.append(pool)
                except BrokenExecutor:
                    record = Record(error="Its process was killed, most likely for lack of memory.")
                yield number, record
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=pool not in idle)


def _follow(parent: int) -> None:
    """End this worker when its parent is gone. Ctrl-C is left to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
