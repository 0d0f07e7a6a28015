"""Run the trials that are not yet cached: in this process, in others, or on a Dask cluster."""

from __future__ import annotations

import os
import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from tqdm.auto import tqdm

from u2gnn_lab import __version__
from u2gnn_lab._util.devices import gpus_for
from u2gnn_lab._util.parent import end_with
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError, Notice, warn
from u2gnn_lab.evaluation.folds import Splits, make_splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.experiments.methods import perform
from u2gnn_lab.experiments.trials import Cache, Record, Trial
from u2gnn_lab.tasks import nothing_to_predict

Progress = bool | Callable[[float], None]
"""Whether to show a bar, or a function to call with the share that is done."""


def shared_splits(data: GraphDataset, config: Config, groups: Any, splits: Any) -> Splits:
    """Make the folds that `train` would use. If none can validate, the training items stand in."""
    if data.y is None:
        raise LabError(nothing_to_predict(data))
    resolved = config.replace(mode="supervised").resolve(data)
    made = make_splits(data, resolved, groups, splits, config.chosen)
    folds = [f if len(f.validation) else replace(f, validation=f.train) for f in made.folds]
    return replace(made, folds=folds)


def with_one_scale(config: Config, data: GraphDataset) -> Config:
    """Fix how scores are measured, so that no trial's own preset can change that."""
    resolved = config.resolve(data)
    return config.replace(metric=resolved.metric, log_scale=resolved.log_scale)


def caution(data: GraphDataset, splits: Splits, trials: Iterable[Trial]) -> list[list[Notice]]:
    """Return each trial's notices, as `train` would give them, and warn of each once."""
    by_kind: dict[tuple, list[Notice]] = {}
    by_trial = []
    for trial in trials:
        config = trial.config
        kind = config.features, config.max_labels, config.has_table, config.negatives
        if trial.method == "u2gnn" and kind not in by_kind:
            with suppress(LabError):  # its trial fails, and says why
                vocabulary = Vocabulary.fit(data, config)
                by_kind[kind] = before_training(data, config, vocabulary, len(splits.folds))
        about_inputs = by_kind.get(kind, []) if trial.method == "u2gnn" else []
        by_trial.append([*splits.notices, *about_inputs])
    for notice in each_once(by_trial):
        warn(notice)
    return by_trial


def each_once(notices: Iterable[list[Notice]]) -> list[Notice]:
    return list(dict.fromkeys(notice for several in notices for notice in several))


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
    """Return a record for each trial. A failure is not cached, so it is tried again next time."""
    if workers is not None and (type(workers) is not int or workers < 0):
        raise LabError(f"workers must be a whole number from 0; got {workers!r}.")
    if workers is not None and scheduler is not None:
        raise LabError("Give workers or a scheduler, not both: a cluster brings its own workers.")
    store = Cache(data, splits, cache)
    distinct = {store.key(trial): trial for trial in trials}
    cached = {key: store.get(trial) for key, trial in distinct.items()}
    records = {key: record for key, record in cached.items() if record}
    todo = [trial for key, trial in distinct.items() if key not in records]

    # Only this process is sure to have the code that the caller means.
    if store.edited_here or workers == 0:
        away = []
    else:
        asked = workers is not None or scheduler is not None
        away = [trial for trial in todo if asked or not trial.runs_user_code]
    finished = _performed(data, splits, todo, away, workers, scheduler)
    with reporting(progress, data.name, len(distinct), "trial") as advance, closing(finished):
        advance(len(records))
        try:
            for trial, record in finished:
                store.put(trial, record)
                records[store.key(trial)] = record
                advance()
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("Every finished trial is saved. Run it again to continue.")
            raise
    for notice in filter(None, dict.fromkeys(record.notice for record in records.values())):
        warn(notice)
    return [records[store.key(trial)] for trial in trials]


def _performed(
    data: GraphDataset,
    splits: Splits,
    trials: list[Trial],
    away: list[Trial],
    workers: int | None,
    scheduler: Any,
) -> Generator[tuple[Trial, Record], None, None]:
    """Run those `away` in other processes, and then here whatever those could not take."""
    left = {id(trial): trial for trial in trials}
    if away:
        if scheduler is not None:
            finished: Any = on_cluster(data, splits, away, scheduler)
        else:
            finished = in_processes(data, splits, away, workers)
        with closing(finished):
            for number, record in finished:
                yield left.pop(id(away[number])), record
    for trial in left.values():
        yield trial, perform(data, splits, trial)


def in_processes(
    data: GraphDataset, splits: Splits, trials: list[Trial], workers: int | None
) -> Generator[tuple[int, Record], None, None]:
    """Yield each trial's number and record as it ends. One that cannot be sent is left out.

    Each worker is a pool of its own, so that the death of one costs only its own trial. The pools
    are joblib's, which work from a notebook or a script without a `__main__` guard.
    """
    free = list(enumerate(worker_cards(trials, workers)))
    waiting = []
    for number, trial in enumerate(trials):
        with suppress(Exception):
            waiting.append((number, cloudpickle.dumps(trial)))
    pools: dict[int, ProcessPoolExecutor] = {}
    running: dict[Future, tuple[int, int, int | None]] = {}
    try:
        while waiting or running:
            while waiting and free:
                (number, sent), (worker, card) = waiting[0], free[0]
                if worker not in pools:
                    pools[worker] = _new_pool()
                try:
                    future = pools[worker].submit(_perform, data, splits, sent, card)
                except BrokenExecutor:  # its process has died, so the trial takes a new one
                    del pools[worker]
                    continue
                running[future] = number, worker, card
                del waiting[0], free[0]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number, worker, card = running.pop(future)
                free.append((worker, card))
                if isinstance(future.exception(), BrokenExecutor):
                    yield number, Record(error="It was killed, most likely for lack of memory.")
                elif future.result():
                    yield number, future.result()
    finally:
        busy = {worker for _, worker, _ in running.values()}
        for worker, pool in pools.items():
            pool.shutdown(kill_workers=worker in busy)


def worker_cards(trials: Sequence[Trial], workers: int | None) -> list[int | None]:
    """Return each worker's GPU, or None. It uses no other, and so opens a context on no other.

    By default there is a worker for each thread that torch may use, or for each GPU if every trial
    trains on one.
    """
    allowed = [gpus_for(trial.config.device or "cpu") for trial in trials]
    cards = sorted({card for several in allowed for card in several})
    if not workers:
        workers = len(cards) if all(allowed) else min(cpu_count(), torch.get_num_threads())
    return [cards[worker % len(cards)] if cards else None for worker in range(workers)]


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=[os.getpid()])


def _follow(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
    end_with(parent)


def _perform(data: GraphDataset, splits: Splits, sent: bytes, card: int | None) -> Record | None:
    try:
        trial = cloudpickle.loads(sent)
    except (ImportError, AttributeError):
        return None
    if card is not None and trial.config.device in ("auto", "cuda"):
        trial = replace(trial, config=trial.config.replace(device=f"cuda:{card}"))
    return perform(data, splits, trial)


def on_cluster(
    data: GraphDataset, splits: Splits, trials: list[Trial], scheduler: Any
) -> Generator[tuple[int, Record], None, None]:
    """Yield each trial's number and record as it ends. `scheduler` is an address or a client."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise LabError('A scheduler needs Dask: pip install "u2gnn-lab[dask]".') from error
    try:
        borrowed = isinstance(scheduler, Client)
        connection = nullcontext(scheduler) if borrowed else Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LabError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786."
        ) from error

    with connection as client:
        if not client.nthreads():
            warn("The cluster has no workers yet. The trials wait for one to join.")
        # Scattered data dies with its worker. A task's result is made again by the scheduler.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            problem = client.submit(_hold, data, splits, __version__, pure=False)
        futures = {
            client.submit(_perform_on_cluster, problem, trial, pure=False): number
            for number, trial in enumerate(trials)
        }
        try:
            for future in as_completed(futures, loop=client.loop):
                try:
                    record = future.result()
                except KilledWorker:
                    record = Record(error="It killed several workers, most likely by its memory.")
                except Exception as error:
                    lost = isinstance(error, CancelledError)
                    cause = "it dropped the work" if lost else f"{type(error).__name__}: {error}"
                    raise LabError(
                        f"The cluster failed ({cause}). The scheduler must "
                        f"stay up, and it and every worker need U2GNN Lab {__version__}. Finished "
                        "trials are saved: run it again to continue."
                    ) from error
                yield futures[future], record
        finally:
            if borrowed:
                client.cancel([problem, *futures])


def _hold(*problem: Any) -> tuple:
    return problem


def _perform_on_cluster(problem: tuple[GraphDataset, Splits, str], trial: Trial) -> Record:
    data, splits, version = problem
    if version != __version__:
        raise LabError(f"a worker has version {__version__}")
    return perform(data, splits, trial)
