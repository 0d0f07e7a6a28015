"""Trains the run in a folder, from its start or from its checkpoint."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import asdict

import torch
from safetensors import SafetensorError
from tqdm.auto import tqdm

from u2gnn_lab.errors import LabError, out_of_memory
from u2gnn_lab.evaluation.baselines import baselines
from u2gnn_lab.evaluation.notices import after_training
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.fit import start_session
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.snapshots import Snapshots

CHECKPOINT = "checkpoint.safetensors"


class _StopRequested(Exception):
    pass


def execute(run: RunRecord, progress: bool = True, device: str | None = None) -> None:
    """Train until finished, or until the folder is asked to stop. A finished run is left alone."""
    folder, again = run.folder, f"u2gnn-lab resume {run.path}"

    def end(state: str, error: str = "") -> None:
        with suppress(OSError):  # on a full disk the run then shows as interrupted
            folder.update_status(state=state, error=error)

    with folder.lock():
        try:
            if not folder.has("results.json"):
                _Execution(run, device).train(progress)
            (run.path / CHECKPOINT).unlink(missing_ok=True)
        except _StopRequested:
            end("stopped")
        except KeyboardInterrupt as interrupt:
            end("stopped")
            interrupt.add_note(f"Every finished epoch is saved. Continue with: {again}")
            raise
        except (OSError, SafetensorError) as error:
            message = f"Cannot write the run ({error}). Free some disk space, then: {again}"
            end("failed", message)
            raise LabError(message) from error
        except Exception as error:
            if not out_of_memory(error):
                end("failed", str(error))
                raise
            first = "group_size, then " if run.config.mode == "supervised" else ""
            message = f"Out of memory. Lower {first}batch_size, neighbors or hidden."
            end("failed", message)
            raise LabError(message) from error


class _Execution:
    def __init__(self, run: RunRecord, device: str | None) -> None:
        self.run, self.folder = run, run.folder
        for leftover in [run.path / "stop", *run.path.rglob(".*.partial")]:
            leftover.unlink(missing_ok=True)
        self._started = time.monotonic() - self.folder.read_json("status.json")["seconds"]
        self._reported, self._step = time.monotonic(), 0
        config = run.config.replace(device=device or run.config.device)
        self.folder.update_status(state="running", error="", device=config.device)
        self.session: Session = start_session(run.data, config, run.vocabulary, run.splits)
        if self.folder.has(CHECKPOINT):
            with self.folder.reading(CHECKPOINT):
                for name, tensor in self.session.state().items():
                    tensor.copy_(torch.from_numpy(self.folder.read_arrays(CHECKPOINT, name)[""]))

    def train(self, progress: bool) -> None:
        session, epochs = self.session, self.run.config.epochs
        snapshots = Snapshots(session, self.folder)
        layout = "{desc}: {percentage:3.0f}%|{bar}| {unit} [{elapsed}<{remaining}]"
        self._bar = tqdm(
            desc=self.run.dataset_name, total=epochs, initial=session.epoch, unit="",
            bar_format=layout, disable=not progress, mininterval=0.25,
        )  # fmt: skip
        with self._bar:
            while True:  # a resumed run repeats this for its checkpoint, in case it was cut short
                snapshots.take_if_due()
                self.folder.write_json("history.json", session.history())
                self._report()
                if session.epoch == epochs:
                    break
                session.advance(self._on_step)
                self._step = 0
                arrays = {name: x.cpu().numpy() for name, x in session.state().items()}
                self.folder.write_arrays(CHECKPOINT, arrays)
        self._finish()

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
        if self.folder.has("stop"):
            raise _StopRequested

    def _finish(self) -> None:
        run, outcome = self.run, self.session.outcome()
        weights = {
            f"{model_name(fold)}.{name}": tensor.numpy()
            for fold, model in outcome.models.items()
            for name, tensor in model.state_dict().items()
        }
        if outcome.table is not None:
            weights["table"] = outcome.table
        outputs, notices = {f"graphs.{k}": x for k, x in outcome.embeddings.items()}, []
        if outcome.probabilities is not None:
            outputs["probabilities"] = outcome.probabilities
            outcome.scores |= baselines(run.data, run.splits, run.config)
            notices = after_training(run.splits, outcome.probabilities)
        scores = sorted(outcome.scores.items(), key=lambda item: item[1].kind == "optimistic")
        self.folder.write_arrays("weights.safetensors", weights)
        self.folder.write_arrays("outputs.safetensors", outputs)
        self.folder.update_status(seconds=time.monotonic() - self._started)
        results = {
            "scores": {name: asdict(score) for name, score in scores},
            "epochs": {model_name(fold): epoch for fold, epoch in outcome.epochs.items()},
            "notices": notices,
        }
        self.folder.write_json("results.json", results)  # its presence means finished
        self.folder.update_status(state="finished")


def model_name(fold: int) -> str:
    return "final" if fold == FINAL else f"fold{fold}"
