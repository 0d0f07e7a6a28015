"""Trains the run in a folder, from its start or from its checkpoint."""

from __future__ import annotations

import os
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tqdm.auto import tqdm

from u2gnn_lab._util import edits
from u2gnn_lab._util.devices import claim_device, pick_device
from u2gnn_lab._util.display import ticking, working
from u2gnn_lab._util.files import on_windows, retry_on_windows
from u2gnn_lab.errors import LabError, out_of_memory, warn
from u2gnn_lab.model.loading import name_of
from u2gnn_lab.runs import checkpoint, migrate
from u2gnn_lab.runs.acceleration import choose_trainer, new_session
from u2gnn_lab.runs.checkpoint import CHECKPOINT, JOURNAL, TABLE, Journal, Snapshots
from u2gnn_lab.runs.folder import FORMAT
from u2gnn_lab.runs.record import RunRecord
from u2gnn_lab.runs.results import write_results
from u2gnn_lab.runs.stored import require_loss, stored_plan
from u2gnn_lab.training.learner import Row
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.reference import outputs_match, reference_losses, reference_outputs
from u2gnn_lab.training.session import Session

START = "training.json"
Callback = Callable[[Row], object]


class _StopRequested(Exception):
    pass


class _CallbackFailed(Exception):
    """Keeps a user's own error apart from those of the disk."""


def resume_command(run: RunRecord) -> str:
    words = ["u2gnn-lab", "resume", os.fspath(run.path)]
    if not run.bundled_model:
        words += ["--model", f"FILE.py:{run.model_name}"]
    return subprocess.list2cmdline(words) if on_windows() else shlex.join(words)


def execute(
    run: RunRecord,
    progress: bool = True,
    device: str | None = None,
    *,
    model: Any = None,
    loss: Any = None,
    callback: Callback | None = None,
) -> None:
    """Train until finished, or until the folder is asked to stop. A finished run is left alone."""
    folder = run.folder
    again = "run.resume()" if run.loss_name else resume_command(run)
    if folder.has("results.json"):
        return
    require_loss(run, loss)
    plan = stored_plan(run, model, loss)
    if loss is not None and not run.loss_name:
        raise LabError("This run began with the usual loss, so it cannot go on with another.")

    def end(state: str, error: str = "") -> None:
        with suppress(OSError):  # on a full disk the run then shows as interrupted
            folder.update_status(state=state, error=error)

    with folder.lock():
        try:
            if not folder.has("results.json"):
                _Execution(run, plan, callback).train(progress, device or run.config.device)
            for name in CHECKPOINT, JOURNAL:
                retry_on_windows(lambda name=name: (run.path / name).unlink(missing_ok=True))  # type: ignore[misc]
        except _StopRequested:
            end("stopped")
        except KeyboardInterrupt as interrupt:
            end("stopped")
            interrupt.add_note(f"Every finished epoch is saved. Continue with: {again}")
            raise
        except _CallbackFailed as failure:
            end("stopped")
            raise failure.args[0] from None
        except OSError as error:
            advice = (
                "Check its permissions"
                if isinstance(error, PermissionError)
                else "Free some disk space"
            )
            message = f"Cannot write the run ({error}). {advice}, then: {again}"
            end("failed", message)
            raise LabError(message) from error
        except Exception as error:
            if not out_of_memory(error):
                end("failed", str(error))
                raise
            message = "Out of memory. Lower batch_size, neighbors, hidden or group_size."
            end("failed", message)
            raise LabError(message) from error


class _Execution:
    session: Session

    def __init__(self, run: RunRecord, plan: Plan, callback: Callback | None) -> None:
        self.run, self.folder, self.plan, self.callback = run, run.folder, plan, callback
        for leftover in [run.path / "stop", *run.path.rglob(".*.partial")]:
            leftover.unlink(missing_ok=True)
        self._started = time.monotonic() - self.folder.status()["seconds"]
        self._reported, self._step = time.monotonic(), 0
        self.journal, self.notices = Journal(self.folder), list[str]()

    def train(self, progress: bool, device: str) -> None:
        device, epochs = pick_device(device), self.run.config.epochs
        self.folder.update_status(state="running", error="", device=device)
        with claim_device(device, waiting=self._heed_stop) as claimed:
            with working(f"Preparing {self.run.dataset_name}", progress):
                self._start(claimed)
            session, snapshots = self.session, Snapshots(self.session, self.folder)
            layout = "{desc}: {percentage:3.0f}%|{bar}| {unit} [{elapsed}<{remaining}]"
            self._bar = tqdm(
                desc=self.run.dataset_name, total=epochs, initial=session.epoch, unit="",
                bar_format=layout, disable=not progress, mininterval=0.25,
            )  # fmt: skip
            with self._bar, ticking(self._bar.refresh):
                snapshots.take_if_due()  # again for a checkpoint, in case it was cut short
                self._report()
                session.finish(lambda: self._end_epoch(snapshots), self._on_step)
            self.journal.write_table()
            with working("Scoring the baselines", progress):
                write_results(
                    self.folder, session, lambda: time.monotonic() - self._started, self._heed_stop
                )

    def _start(self, device: str) -> None:
        """Choose the trainer, and take up the checkpoint if it is sound and the model's own."""
        folder, plan = self.folder, self.plan
        resuming = folder.has(CHECKPOINT)
        before = migrate.run_start(folder.read_json(START) if folder.has(START) else None)
        self.notices, trainer = before["notices"] if resuming else [], "autograd"
        if not resuming or before["trainer"] == "fast":
            trainer, notice = choose_trainer(plan)
            self._tell(notice)
        if edits.saved_since_loading():
            self._tell(
                "A file in u2gnn_lab was saved after this process had read it, so this run may "
                "use it as it was. Restart the kernel or the dashboard to be sure."
            )
        now = {"outputs": reference_outputs(plan, plan.new_model(), plan.sample_nodes)}
        now["losses"] = reference_losses(plan)[0]
        same = all(outputs_match(before.get(name, x), x) for name, x in now.items())
        if resuming and not (same and (not plan.loss or name_of(plan.loss) == self.run.loss_name)):
            raise LabError(
                f"{plan.name}, its loss or its training has changed since this run began, so the "
                "checkpoint belongs to another. Undo the change to resume, or train a new run."
            )
        self.session = new_session(plan, self.run.splits, trainer, device)
        try:
            if resuming:
                checkpoint.restore(folder, self.journal, self.session, trainer)
        except (OSError, ValueError, LookupError, RuntimeError) as error:
            self._tell(f"The checkpoint is damaged ({error}), so training starts again.")
            self.session = new_session(plan, self.run.splits, trainer, device)
            (self.run.path / CHECKPOINT).unlink()
        self.journal.begin([self.session.rows(n + 1) for n in range(self.session.epoch)])
        if self.session.epoch:  # in today's form, whichever release or trainer wrote it
            checkpoint.save(folder, self.journal, self.session)
        (self.run.path / TABLE).unlink(missing_ok=True)
        references = {name: x.tolist() for name, x in now.items()}
        folder.write_json(START, {"trainer": trainer, "notices": self.notices} | references)
        if (record := folder.read_json("run.json"))["format"] < FORMAT:
            folder.write_json("run.json", migrate.run_record(record) | {"format": FORMAT})

    def _tell(self, notice: str) -> None:
        if notice and notice not in self.notices:
            self.notices.append(notice)
            warn(notice)

    def _end_epoch(self, snapshots: Snapshots) -> None:
        self._step = 0
        self.journal.add(self.session.rows(self.session.epoch))
        checkpoint.save(self.folder, self.journal, self.session)
        snapshots.take_if_due()
        self._call_back()
        self._report()

    def _call_back(self) -> None:
        if self.callback:
            try:
                for row in self.session.rows(self.session.epoch):
                    self.callback(row)
            except Exception as error:
                self._report()
                raise _CallbackFailed(error) from None

    def _on_step(self) -> None:
        self._step += 1
        if time.monotonic() - self._reported > 0.5:
            self._report()

    def _report(self) -> None:
        self._reported = time.monotonic()
        done = self.session.epoch + self._step / self.session.steps_per_epoch
        self._bar.unit = f"{self.session.epoch}/{self.run.config.epochs} epochs"
        self._bar.update(done - self._bar.n)
        self.folder.update_status(
            epoch=self.session.epoch,
            progress=done / self.run.config.epochs,
            seconds=self._reported - self._started,
        )
        self._heed_stop()

    def _heed_stop(self) -> None:
        if self.folder.has("stop"):
            raise _StopRequested
