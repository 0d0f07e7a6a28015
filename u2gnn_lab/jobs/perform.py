"""Does one experiment, for a worker: `python -m u2gnn_lab.jobs.perform FOLDER [MODEL ...]`."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from u2gnn_lab.errors import LabError, LabWarning
from u2gnn_lab.experiments.audit import audit
from u2gnn_lab.experiments.compare import compare
from u2gnn_lab.experiments.report import Report
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.experiments.sweep import sweep
from u2gnn_lab.jobs import models
from u2gnn_lab.jobs.experiment import Experiment
from u2gnn_lab.jobs.process import end_with_parent
from u2gnn_lab.jobs.workers import log_path
from u2gnn_lab.store.manage import run_path

_TOOLS: dict[str, Any] = {"compare": compare, "audit": audit, "sweep": sweep}


def perform(experiment: Experiment) -> None:
    folder, started = experiment.folder, time.monotonic()

    def report(share: float) -> None:
        folder.update_status(progress=share, seconds=time.monotonic() - started)

    with folder.lock(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LabWarning)
        try:
            result = _call(experiment, report).to_json()
            said = [str(w.message) for w in caught if issubclass(w.category, LabWarning)]
            report(1.0)
            folder.update_status(notices=list(dict.fromkeys(said)))
            folder.write_json("results.json", {"result": result})  # its presence means finished
            folder.update_status(state="finished")
        except (LabError, OSError) as error:
            folder.update_status(state="failed", error=str(error))
        except Exception as error:
            folder.update_status(state="failed", error=f"{type(error).__name__}: see {log_path()}.")
            raise


def _call(experiment: Experiment, report: Callable[[float], None]) -> Report:
    request = experiment.request
    if request.audited:
        return audit(models.open_run(run_path(request.audited["id"])), progress=report)
    arguments = request.arguments | {"splits": request.splits}
    if "model" in arguments:
        arguments["model"] = models.load(arguments["model"])
    if set(names := arguments.get("models", [])) - LABELS.keys():
        arguments["models"] = {n: n if n in LABELS else models.load(n) for n in names}
    return _TOOLS[request.tool](experiment.data, experiment.chosen, progress=report, **arguments)


if __name__ == "__main__":
    end_with_parent()
    models.offer(sys.argv[2:])
    perform(Experiment(Path(sys.argv[1])))
