"""A lane's worker: `python -m u2gnn_lab.jobs.worker LANE [FILE.py:NAME ...]`.

It imports torch before there is work, does its lane's jobs in order, and ends once the process
that started it is gone and the lane is empty. It holds no GPU: the code that computes does.
"""

from __future__ import annotations

import logging
import os
import sys
import time
from pathlib import Path

import torch

from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs import maps, models
from u2gnn_lab.jobs.experiment import is_experiment
from u2gnn_lab.jobs.listing import job_path
from u2gnn_lab.jobs.process import Child, parent_gone
from u2gnn_lab.jobs.queue import MAPS, Queue
from u2gnn_lab.jobs.workers import devices, log_path, mark_failed
from u2gnn_lab.model import edits
from u2gnn_lab.store.folder import RunBusy, RunFolder
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.execute import execute


def serve(lane: str) -> None:
    queue = Queue(devices()[0] if lane == "auto" else lane)
    if lane == MAPS:
        torch.set_num_threads(1)  # OpenMP's threads wait on each other when cores are shared
    while True:
        orphaned = parent_gone()  # read before the queue, or a last ticket could be missed
        if queue.waiting():
            if edits.saved_since_loading():
                return  # the next worker reads the model as it now is
            with queue.turn(os.getpid()) as job_id:
                if job_id:
                    _do(job_id, queue.lane)
        elif orphaned:
            return
        time.sleep(0.05)


def _do(job_id: str, lane: str) -> None:
    try:
        path = job_path(job_id)
        if lane == MAPS:
            maps.answer(path)
        elif is_experiment(path):
            _experiment(path, lane)
        else:
            run = RunRecord(path)
            execute(run, progress=False, device=lane, model=models.load(models.name_for(run)))
    except RunBusy:
        pass  # a terminal or a notebook resumed it meanwhile
    except (LabError, OSError) as error:
        mark_failed(job_id, str(error))
    except Exception as error:
        logging.exception("Job %s failed.", job_id)
        mark_failed(job_id, f"{type(error).__name__}: {error}. See {log_path()}.")


def _experiment(path: Path, device: str) -> None:
    """In a process of its own, as ending one is the only way to stop it on every system.

    Nothing is lost but the trials under way, since each is saved the moment it ends.
    """
    folder = RunFolder(path)
    folder.update_status(state="running", progress=0.0, seconds=0.0, device=device, error="")
    child = Child("u2gnn_lab.jobs.perform", path, *models.offered().values(), log=log_path())
    try:
        while child.alive and not folder.has("stop"):
            time.sleep(0.05)
    finally:
        child.process.kill()
        child.process.wait()
        child.release()
    if folder.status()["state"] in ("finished", "failed"):
        return
    if folder.has("stop"):
        folder.update_status(state="stopped")
    else:
        raise LabError(f"Its process ended early, perhaps for lack of memory. See {log_path()}.")


if __name__ == "__main__":
    models.offer(sys.argv[2:])
    serve(sys.argv[1])
