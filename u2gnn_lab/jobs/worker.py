"""The training worker: `python -m u2gnn_lab.jobs.worker DEVICE`.

It imports torch before there is work, trains its device's queue in order, and ends once the
process that started it is gone and the queue is empty.
"""

from __future__ import annotations

import logging
import os
import sys
import time

import torch

from u2gnn_lab.devices import pick_device
from u2gnn_lab.jobs.process import parent_gone
from u2gnn_lab.jobs.queue import Queue
from u2gnn_lab.jobs.training import mark_failed
from u2gnn_lab.store.folder import RunBusy
from u2gnn_lab.store.manage import run_path
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.execute import execute


def serve(device: str) -> None:
    # Whether the device is here is checked for each run, which then fails with the reason.
    queue, gone = Queue(pick_device(device) if device == "auto" else device), parent_gone()
    while True:
        orphaned = gone.is_set()  # read before the queue, or a last ticket could be missed
        if queue.waiting():
            with queue.turn(os.getpid()) as run_id:
                if run_id:
                    _train(run_id, queue.device)
        elif orphaned:
            return
        time.sleep(0.05)


def _train(run_id: str, device: str) -> None:
    try:
        execute(RunRecord(run_path(run_id)), progress=False, device=device)
    except RunBusy:
        pass  # a terminal or a notebook resumed it meanwhile
    except Exception as error:
        logging.exception("Run %s failed.", run_id)
        mark_failed(run_id, str(error))
    finally:
        torch.cuda.empty_cache()


if __name__ == "__main__":
    serve(sys.argv[1])
