"""Train the run in a folder, from its start or from its checkpoint, and write its results."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from tqdm.auto import tqdm

from u2gnn_lab._util import edits
from u2gnn_lab._util.devices import claim_device, pick_device
from u2gnn_lab._util.display import reached, ticking, working
from u2gnn_lab._util.files import load_arrays, retry_on_windows
from u2gnn_lab.errors import LabError, Notice, out_of_memory, warn
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.baselines import baselines
from u2gnn_lab.evaluation.notices import after_training
from u2gnn_lab.model.loading import name_of
from u2gnn_lab.runs import checkpoint
from u2gnn_lab.runs.checkpoint import CHECKPOINT, JOURNAL, TABLE, Journal, Snapshots
from u2gnn_lab.runs.folder import (
    FORESTS,
    FORMAT,
    RESULTS,
    TRAINING,
    RunFolder,
    notices_from_json,
    notices_to_json,
)
from u2gnn_lab.training.learner import FINAL, Row, seeded
from u2gnn_lab.training.network import comparable, outputs_match, reference_outputs
from u2gnn_lab.training.plan import Plan, require_memory
from u2gnn_lab.training.session import Outcome, Session, outcome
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


_MOST_STORED = 2_000_000  # numbers in the node embeddings, where they can be computed again


def write_results(
    folder: RunFolder,
    session: Session,
    seconds: Callable[[], float],
    on_step: Callable[[], None],
) -> list[Notice]:
    """Score and store a session that has trained. `on_step` is called all through the baselines."""
    plan, splits = session.plan, session.splits
    result = outcome(session)
    folder.write_arrays("weights.safetensors", _weights(session, result))

    outputs = _embeddings(plan, result)
    best, notices = "network", []
    if result.test:
        level = plan.task.level
        outputs["probabilities"] = splits.in_rows(level, result.test)
        if result.validation and len(splits.folds) == 1:
            outputs["validation"] = result.validation[0]
        if session.folds and level.pooled:
            trees = _grow_forests(folder, plan, on_step)
            outputs["forest.probabilities"] = splits.in_rows(level, trees.test)
            outputs["forest.validation"] = trees.validation[0]
            network = forest.HeldOut(result.validation, result.test)
            rivals, best = forest.compete(network, trees, plan.task, splits, plan.config)
            result.scores |= rivals
        result.scores |= baselines(plan.task, splits, plan.config, on_step)
        measure = plan.task.target.measured_as(plan.config.metric)
        result.scores |= {
            name: replace(score, measure=measure) for name, score in result.scores.items()
        }
        notices = after_training(plan.task, result.test)
    folder.write_arrays("outputs.safetensors", outputs)

    folder.update_status(seconds=seconds())
    scores = sorted(result.scores.items(), key=lambda item: item[1].kind == "optimistic")
    epochs = {learner.name: learner.best_epoch for learner in session.learners}
    predicting = session.learners if session.folds else session.learners[:1]
    results = {
        "scores": {name: asdict(score) for name, score in scores},
        "epochs": epochs | {"final": session.learners[0].best_epoch},
        "final": 0 if session.folds or len(splits.folds) == 1 else FINAL,  # whose `run.model()` is
        "best": best,
        "members": session.members,
        "predicting": [[learner.fold, learner.repeat] for learner in predicting],
        "learned_from": [fold.number for fold in splits.folds] or [FINAL],
        "explained": "held-out",
    }
    # The presence of this file means that the run has finished.
    folder.write_json(RESULTS, results | notices_to_json(notices), flush=True)
    folder.update_status(state="finished")
    return notices


def _weights(session: Session, result: Outcome) -> dict[str, np.ndarray]:
    weights: dict[str, np.ndarray] = {}
    for position, (name, network) in enumerate(result.models.items()):
        weights |= {f"{name}.{key}": x.numpy() for key, x in network.wrapped.stored().items()}
        if session.plan.loss:
            state = session.objective_state(position)
            weights |= {f"objective.{name}.{key}": x for key, x in state.items()}
    for number, probe in enumerate(result.probes):
        weights |= {f"probe{number}.{key}": x for key, x in probe._asdict().items()}
    table = session.table()
    if table is not None:
        weights["table"] = table
    return weights


def _embeddings(plan: Plan, result: Outcome) -> dict[str, np.ndarray]:
    """Collect the first network's embeddings, and the outputs by which its code is recognised."""
    network = next(iter(result.models.values()))
    items = plan.task.level.maps[0]
    arrays = {f"{items}.{source}": x for source, x in result.embeddings.items()}
    # Maps of nodes need these once a user's code is gone or changed.
    size = plan.data.num_nodes * result.embeddings["encoder"].shape[1]
    if "nodes.encoder" not in arrays and (plan.builder or size <= _MOST_STORED):
        arrays["nodes.encoder"] = network.node_embeddings(plan.inputs)
    arrays["reference.nodes"] = plan.sample_nodes
    arrays["reference.values"] = reference_outputs(plan, network.wrapped, plan.sample_nodes)
    return arrays


def _grow_forests(folder: RunFolder, plan: Plan, on_step: Callable[[], None]) -> forest.HeldOut:
    """Grow each fold's forest, and save it as it ends, so that resuming grows only the rest."""
    folds = plan.splits.folds
    description = forest.describe(plan.data, bool(plan.data.smiles))
    predictions = forest.HeldOut([], [])
    arrays: dict[str, np.ndarray] = {}
    for fold in folds:
        reached(fold.number, "forests", len(folds))
        name = f"forest-fold{fold.number}.safetensors"
        try:
            trees = forest.Forest(**load_arrays(folder.path / name))
        except OSError:  # it is not grown yet, or is damaged
            trees = forest.grow(description, plan.task.target, fold.train, plan.config, on_step)
            folder.write_arrays(name, trees._asdict())
        predictions.validation.append(trees.predict(description, fold.validation))
        predictions.test.append(trees.predict(description, fold.test))
        arrays |= {f"fold{fold.number}.{key}": x for key, x in trees._asdict().items()}
    folder.write_arrays(FORESTS, arrays)
    return predictions
