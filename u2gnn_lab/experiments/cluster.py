"""Runs trials on a Dask cluster. Graphs go out and records come back over the network alone."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Any

from u2gnn_lab import __version__
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.experiments.methods import perform
from u2gnn_lab.experiments.trials import Record, Trial


def on_cluster(
    data: GraphDataset, splits: Splits, trials: list[Trial], scheduler: Any
) -> Generator[tuple[int, Record], None, None]:
    """Each trial's number and record, as it ends. `scheduler` is an address or a Dask client."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise LabError('A scheduler needs Dask: pip install "u2gnn-lab[dask]".') from error
    try:
        own = not isinstance(scheduler, Client)
        connection = Client(scheduler, set_as_default=False) if own else nullcontext(scheduler)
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
            client.submit(_perform, problem, trial, pure=False): number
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
            if not own:
                client.cancel([problem, *futures])


def _hold(*problem: Any) -> tuple:
    return problem


def _perform(problem: tuple[GraphDataset, Splits, str], trial: Trial) -> Record:
    data, splits, version = problem
    if version != __version__:
        raise LabError(f"a worker has version {__version__}")
    return perform(data, splits, trial)
