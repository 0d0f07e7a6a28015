"""A lane's worker: `python -m u2gnn_lab.app.jobs.worker PARENT LANE [FILE.py:NAME ...]`.

It imports torch before there is work, does its lane's jobs in order, and ends once the process
that started it is gone and the lane is empty. It holds no GPU: the code that computes does.
"""

import logging
import sys
import time
from importlib import import_module
from pathlib import Path

from u2gnn_lab._util import edits
from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab._util.parent import is_gone
from u2gnn_lab.app.jobs import maps, models
from u2gnn_lab.app.jobs.experiment import Experiment, is_experiment, job_path
from u2gnn_lab.app.jobs.workers import MAPS, Queue, devices, log_path, mark_failed
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.folder import RunBusy
from u2gnn_lab.runs.run import Run


def serve(parent: int, lane: str) -> None:
    queue = Queue(devices()[0] if lane == "auto" else lane)
    # A first run would wait for these, so import them while there is no work.
    to_import = ["torch._dynamo", "sklearn.ensemble"] if lane == "auto" else []
    while True:
        orphaned = is_gone(parent)  # read before the queue, or a last ticket could be missed
        if queue.waiting():
            if edits.saved_since_loading():
                return  # the next worker reads the model as it now is
            with queue.turn() as job_id:
                if job_id:
                    do(job_id, queue.lane)
        elif orphaned:
            return
        elif to_import:
            import_module(to_import.pop())
        time.sleep(0.05)


def do(job_id: str, lane: str) -> None:
    try:
        with own_code_errors():
            _do(job_path(job_id), lane)
    except RunBusy:
        pass  # a terminal or a notebook resumed it meanwhile
    except Exception as error:
        logging.exception("Job %s failed.", job_id)
        unexpected = f"{type(error).__name__}: {error}. See {log_path()}."
        mark_failed(job_id, str(error) if isinstance(error, LabError | OSError) else unexpected)


def _do(path: Path, lane: str) -> None:
    if lane == MAPS:
        maps.answer(path)
    elif is_experiment(path):
        Experiment(path).perform()
    else:
        run = Run(path)
        device = lane if lane in devices() else devices()[0]  # its GPU may have failed since
        Run(path, models.load(models.name_for(run))).resume(progress=False, device=device)


if __name__ == "__main__":
    models.offer(sys.argv[3:])
    serve(int(sys.argv[1]), sys.argv[2])
