"""Trains the run in a folder, from its start or from its checkpoint."""

from __future__ import annotations

import os
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from u2gnn_lab.data.waiting import ticking, working
from u2gnn_lab.devices import claim_device, pick_device
from u2gnn_lab.errors import LabError, out_of_memory, warn
from u2gnn_lab.files import load_arrays, on_windows, patiently
from u2gnn_lab.model import edits
from u2gnn_lab.store.folder import FORMAT
from u2gnn_lab.store.history import JOURNAL, TABLE, Journal
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.acceleration import choose_trainer
from u2gnn_lab.training.fit import new_session
from u2gnn_lab.training.results import write_results
from u2gnn_lab.training.session import Row, Session
from u2gnn_lab.training.setup import Setup
from u2gnn_lab.training.snapshots import Snapshots
from u2gnn_lab.training.stored import require_loss, stored_setup
from u2gnn_lab.training.witness import same_testimony, testify

CHECKPOINT, START = "checkpoint.safetensors", "training.json"
_PACING, _LONG = 4, 1200  # seconds: to measure the pace for, and what is worth a warning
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
    setup = stored_setup(run, model, loss)

    def end(state: str, error: str = "") -> None:
        with suppress(OSError):  # on a full disk the run then shows as interrupted
            folder.update_status(state=state, error=error)

    with folder.lock():
        try:
            if not folder.has("results.json"):
                _Execution(run, setup, callback).train(progress, device or run.config.device)
            for name in CHECKPOINT, JOURNAL:
                patiently(lambda name=name: (run.path / name).unlink(missing_ok=True))  # type: ignore[misc]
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
            first = "group_size, then " if setup.supervised else ""
            message = f"Out of memory. Lower {first}batch_size, neighbors or hidden."
            end("failed", message)
            raise LabError(message) from error


class _Execution:
    session: Session

    def __init__(self, run: RunRecord, setup: Setup, callback: Callback | None) -> None:
        self.run, self.folder, self.setup, self.callback = run, run.folder, setup, callback
        for leftover in [run.path / "stop", *run.path.rglob(".*.partial")]:
            leftover.unlink(missing_ok=True)
        self._started = time.monotonic() - self.folder.status()["seconds"]
        self._reported, self._step = time.monotonic(), 0
        self.journal, self.notices = Journal(self.folder), list[str]()
        self._paced: tuple[float, int] | None = None  # when the steps began, and at which epoch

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
                self._paced = time.monotonic(), session.epoch
                while session.epoch < epochs:
                    session.advance(self._on_step)
                    self._step = 0
                    self._save()
                    snapshots.take_if_due()
                    self._call_back()
                    self._report()
            self.journal.write_table()
            with working("Scoring the baselines", progress):
                write_results(self.folder, session, lambda: time.monotonic() - self._started)

    def _start(self, device: str) -> None:
        """Choose the trainer, and take up the checkpoint if it is sound and the model's own."""
        folder, setup = self.folder, self.setup
        before: dict[str, Any] = (
            folder.read_json(START) if folder.has(START) else {"trainer": "fast"}
        )
        resuming = folder.has(CHECKPOINT)
        if resuming and before["trainer"] == "autograd":
            trainer, self.notices = "autograd", before["notices"]
        else:
            trainer, notice = choose_trainer(setup)
            self.notices = before.get("notices", []) if resuming else []
            self._tell(notice)
        if edits.saved_since_loading():
            self._tell(
                "A file in u2gnn_lab/model was saved after this process had read it, so this run "
                "may train the model as it was. Restart the kernel or the dashboard to be sure."
            )
        witness = testify(setup, setup.new_model(), setup.sample_nodes)
        if resuming and not same_testimony(before.get("witness", witness), witness):
            raise LabError(
                f"{setup.name} has changed since this run began, so its checkpoint is another "
                "model's. Undo the change to resume, or train a new run."
            )
        self.session = new_session(setup, self.run.splits, trainer, device)
        if resuming and trainer != before["trainer"]:
            self._tell("The checkpoint is the other trainer's, so training starts again.")
        elif resuming:
            try:
                self._restore()
            except (OSError, ValueError, LookupError, RuntimeError) as error:
                self._tell(f"The checkpoint is damaged ({error}), so training starts again.")
                self.session = new_session(setup, self.run.splits, trainer, device)
        if not self.session.epoch:
            (self.run.path / CHECKPOINT).unlink(missing_ok=True)
        self.journal.begin([self.session.rows(n + 1) for n in range(self.session.epoch)])
        (self.run.path / TABLE).unlink(missing_ok=True)
        start = {"trainer": trainer, "notices": self.notices, "witness": witness.tolist()}
        folder.write_json(START, start)
        if (record := folder.read_json("run.json"))["format"] < FORMAT:
            folder.write_json("run.json", record | {"format": FORMAT})

    def _tell(self, notice: str) -> None:
        if notice and notice not in self.notices:
            self.notices.append(notice)
            warn(notice)

    def _restore(self) -> None:
        state = {k: torch.from_numpy(x) for k, x in load_arrays(self.run.path / CHECKPOINT).items()}
        history = []
        if "history_checksum" in state:
            history = self.journal.read(int(state["epoch"]), int(state["history_checksum"]))
        self.session.restore(state, history)

    def _save(self) -> None:
        self.journal.add(self.session.rows(self.session.epoch))
        arrays = {name: x.cpu().numpy() for name, x in self.session.state().items()}
        arrays["history_checksum"] = np.array(self.journal.checksum)
        self.folder.write_arrays(CHECKPOINT, arrays)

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
        self._foretell(done)
        self.folder.update_status(
            epoch=self.session.epoch,
            progress=done / self.run.config.epochs,
            seconds=self._reported - self._started,
        )
        self._heed_stop()

    def _foretell(self, done: float) -> None:
        """Say once, early on, if this will take long."""
        if self._paced is None or (seconds := self._reported - self._paced[0]) < _PACING:
            return
        left = seconds * (self.run.config.epochs - done) / max(done - self._paced[1], 1e-9)
        self._paced = None
        if left > _LONG:
            wide = not self.run.config.width and self.setup.vocabulary.width > 64
            how = "set width=64" if wide else "lower epochs, folds or hidden"
            amount = f"{left / 60:.0f} minutes" if left < 5400 else f"{left / 3600:,.0f} hours"
            warn(f"At this pace, training takes about {amount}. To be done sooner, {how}.")

    def _heed_stop(self) -> None:
        if self.folder.has("stop"):
            raise _StopRequested
