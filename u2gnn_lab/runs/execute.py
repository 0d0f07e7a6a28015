"""Train the run in a folder, from its start or from its checkpoint."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from tqdm.auto import tqdm

from u2gnn_lab._util import edits
from u2gnn_lab._util.devices import claim_device, pick_device
from u2gnn_lab._util.display import ticking, working
from u2gnn_lab._util.files import retry_on_windows
from u2gnn_lab.errors import (
    LabError,
    Notice,
    notices_from_json,
    notices_to_json,
    out_of_memory,
    warn,
)
from u2gnn_lab.model.loading import name_of
from u2gnn_lab.runs import checkpoint
from u2gnn_lab.runs.checkpoint import CHECKPOINT, JOURNAL, TABLE, Journal, Snapshots
from u2gnn_lab.runs.folder import FORMAT, RESULTS, TRAINING
from u2gnn_lab.runs.results import write_results
from u2gnn_lab.training.learner import Row, seeded
from u2gnn_lab.training.network import comparable, outputs_match, reference_outputs
from u2gnn_lab.training.plan import Plan, require_memory
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.trainer import make_objective

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

Callback = Callable[[Row], object]


class _StopRequested(Exception):
    pass


class _CallbackFailed(Exception):
    """Keeps a user's own error apart from those of the disk."""


def execute(
    run: Run, progress: bool = True, device: str | None = None, callback: Callback | None = None
) -> None:
    """Train until finished, or until the folder is asked to stop. A finished run is left alone."""
    folder = run.folder
    if folder.has(RESULTS):
        return
    run.require_loss()
    plan = run.plan
    if run.loss is not None and not run.loss_name:
        raise LabError("This run began with the usual loss, so it cannot go on with another.")
    again = "run.resume()" if run.loss_name else run.resume_command

    def end(state: str, error: str = "") -> None:
        with suppress(OSError):  # on a full disk the run then shows as interrupted
            folder.update_status(state=state, error=error)

    notices: list[Notice] = []
    with folder.lock():
        try:
            if not folder.has(RESULTS):
                notices = _Execution(run, plan, callback).train(
                    progress, device or run.config.device
                )
            fold_forests = run.path.glob("forest-fold*.safetensors")
            for path in run.path / CHECKPOINT, run.path / JOURNAL, *fold_forests:
                retry_on_windows(partial(path.unlink, missing_ok=True))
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
    for notice in notices:
        warn(notice)


def choose_trainer(plan: Plan) -> tuple[str, str]:
    """Return the trainer's name, and a notice if the user's own code rules the engine out."""
    config = plan.config
    if config.trainer == "autograd" or (config.trainer == "auto" and config.preset == "full"):
        return "autograd", ""
    try:
        from u2gnn_lab.engine import why_unsupported
    except (ImportError, AttributeError) as error:  # it uses some of torch's private operations
        reason, surprising = f"the engine cannot run here ({error})", True
    else:
        reason, surprising = why_unsupported(plan)
    if not reason:
        return "fast", ""
    if plan.config.trainer == "fast":
        raise LabError(f"trainer is fast, but {reason}. Use trainer=auto.")
    return "autograd", f"Training with autograd, which is slower: {reason}." if surprising else ""


def new_session(plan: Plan, trainer: str, device: str) -> Session:
    if trainer == "autograd":
        return Session(plan, device)
    from u2gnn_lab.engine import trainers

    return Session(plan, device, trainers)


@contextmanager
def session_for(plan: Plan) -> Iterator[Session]:
    """Start a session in memory, with no run folder, on a device that is held for it."""
    require_memory(plan, len(plan.splits.folds))
    trainer, notice = choose_trainer(plan)
    if notice:
        warn(notice)
    with claim_device(plan.config.device) as device:
        yield new_session(plan, trainer, device)


def _references(plan: Plan) -> dict[str, np.ndarray]:
    """Run the code forward once, so that a resumed run can tell whether it has changed."""
    references = {"outputs": reference_outputs(plan, plan.new_model(), plan.sample_nodes)}
    if plan.loss:  # on the very batch that training starts with
        learner = plan.learner(plan.splits.folds[0] if plan.supervised else None)
        with seeded(0), torch.enable_grad():
            batch = next(learner.batches(learner.model, 1))
            loss = make_objective(learner)(learner.model, batch)
        references["first loss"] = comparable(loss.detach().numpy().reshape(1))
    return references


class _Execution:
    """One stretch of training, which reports its progress to the run folder."""

    session: Session

    def __init__(self, run: Run, plan: Plan, callback: Callback | None) -> None:
        self.run, self.folder, self.plan, self.callback = run, run.folder, plan, callback
        for leftover in [run.path / "stop", *run.path.rglob(".*.partial")]:
            leftover.unlink(missing_ok=True)
        self.journal = Journal(self.folder)
        self.notices: list[Notice] = []
        self._started = time.monotonic() - self.folder.status()["seconds"]
        self._reported = time.monotonic()
        self._step = 0

    def train(self, progress: bool, device: str) -> list[Notice]:
        """Train the remaining epochs and write the results. Returns the notices about those."""
        device = pick_device(device)
        self.folder.update_status(state="running", error="", device=device)
        with claim_device(device, waiting=self._heed_stop) as claimed:
            with working(f"Preparing {self.run.dataset_name}", progress):
                self._start(claimed)
            snapshots = Snapshots(self.session, self.folder)
            self._bar = tqdm(
                desc=self.run.dataset_name,
                total=self.run.config.epochs,
                initial=self.session.epoch,
                unit="",
                bar_format="{desc}: {percentage:3.0f}%|{bar}| {unit} [{elapsed}<{remaining}]",
                disable=not progress,
                mininterval=0.25,
            )
            with self._bar, ticking(self._bar.refresh):
                snapshots.take_if_due()  # again for a checkpoint, in case it was cut short
                self._report()
                self.session.finish(lambda: self._end_epoch(snapshots), self._on_step)
            self.journal.write_table()
            with working("Scoring the baselines", progress):
                return write_results(self.folder, self.session, self._seconds, self._heed_stop)

    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _start(self, device: str) -> None:
        """Choose the trainer, and take up the checkpoint if it is sound and the model's own."""
        folder, plan = self.folder, self.plan
        resuming = folder.has(CHECKPOINT)
        references = _references(plan)
        trainer = "fast"
        if resuming:
            before = self.run.training_record
            self._require_same_code(before, references)
            self.notices = notices_from_json(before)
            trainer = before["trainer"]
        if trainer == "fast":
            trainer, notice = choose_trainer(plan)
            self._tell("slower-trainer", notice)
        if edits.saved_since_loading():
            self._tell(
                "stale-code",
                "A file in u2gnn_lab was saved after this process had read it, so this run may "
                "use it as it was. Restart the kernel or the dashboard to be sure.",
            )

        self.session = new_session(plan, trainer, device)
        try:
            if resuming:
                checkpoint.restore(folder, self.journal, self.session, trainer)
        except (OSError, ValueError, LookupError, RuntimeError) as error:
            text = f"The checkpoint is damaged ({error}), so training starts again."
            self._tell("damaged-checkpoint", text)
            self.session = new_session(plan, trainer, device)
            (self.run.path / CHECKPOINT).unlink()
        self.journal.begin([self.session.rows(n + 1) for n in range(self.session.epoch)])
        if self.session.epoch:  # in today's form, whichever release or trainer wrote it
            checkpoint.save(folder, self.journal, self.session)
        (self.run.path / TABLE).unlink(missing_ok=True)

        stored = {name: values.tolist() for name, values in references.items()}
        folder.write_json(TRAINING, {"trainer": trainer} | notices_to_json(self.notices) | stored)
        if self.run.record["format"] < FORMAT:
            name = folder.read_json("run.json")["name"]  # it may have been renamed since
            folder.write_json("run.json", self.run.record | {"format": FORMAT, "name": name})

    def _require_same_code(self, before: dict, references: dict[str, np.ndarray]) -> None:
        same = all(outputs_match(before.get(name, now), now) for name, now in references.items())
        if not same or (self.plan.loss and name_of(self.plan.loss) != self.run.loss_name):
            raise LabError(
                f"{self.plan.name} or its loss has changed since this run began, so the checkpoint "
                "belongs to another. Undo the change to resume, or train a new run."
            )

    def _tell(self, code: str, text: str) -> None:
        if text and text not in self.notices:
            self.notices.append(Notice(code, text))
            warn(text)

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
