"""What a run's files say by themselves, whether or not its model's code is here."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.forest import PREDICTORS, mixed
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.checkpoint import TABLE, read_history
from u2gnn_lab.runs.execute import START, resume_command
from u2gnn_lab.runs.record import RunRecord
from u2gnn_lab.tasks import Task
from u2gnn_lab.tasks.metrics import measure_each
from u2gnn_lab.training.learner import FINAL


class RunReadings(RunRecord):
    @cached_property
    def task(self) -> Task:
        return Task.of(self.data)

    @property
    def state(self) -> str:
        """created, running, interrupted, stopped, failed or finished."""
        return self.folder.status()["state"]

    @property
    def train_seconds(self) -> float:
        """The time spent training, over every resumption."""
        return self.folder.status()["seconds"]

    @property
    def trainer(self) -> str | None:
        """Which trainer it used: "fast" or "autograd". None until training has started."""
        start = self.folder.read_json(START) if self.folder.has(START) else None
        return migrate.run_start(start)["trainer"] if start or self.folder.has(TABLE) else None

    @property
    def training_notices(self) -> list[str]:
        return self.folder.read_json(START)["notices"] if self.folder.has(START) else []

    @property
    def late_notices(self) -> list[str]:
        return self._results["notices"] if self.folder.has("results.json") else []

    @property
    def members(self) -> int:
        # How many models each fold trained for each seed. 0 where one final model predicts.
        return self._results["members"]

    @property
    def final_fold(self) -> int:
        # The fold whose items `run.model()` learned from, or FINAL for every fold's.
        return self._results["final"]

    @property
    def final_title(self) -> str:
        # What predicts new graphs, for a menu or a caption.
        items, folds = f"{self.task.level.noun}s", len(self.splits.folds)
        if self.members and folds > 1:
            return f"Final: the mean of the {folds} folds' models"
        if self.final_fold == FINAL:
            gaps = self.task.known and not self.task.known.known.any(1).all()
            return f"Final: trained on all {'labelled ' if gaps else ''}{items}"
        return "Final: that of fold 0" if folds > 1 else f"Final: never saw the test {items}"

    def held_out_folds(self, items: ArrayLike) -> list[int | None]:
        # For each of these, the first fold that tested it.
        level = self.task.level
        first = np.full(len(level.mapped), None)
        for fold in reversed(self.splits.folds) if level.mapped is level else ():
            first[fold.test] = fold.number
        return first[np.asarray(items)].tolist()

    def train_indices(self, fold: int | None = None) -> np.ndarray:
        # The items whose targets a model learned from.
        fold, level = self.final_fold if fold is None else fold, self.task.level
        if fold == FINAL and not (self.members and self.splits.folds):
            return self.task.known.labelled if self.task.known else np.arange(len(level))
        parts = self.splits.folds if fold == FINAL else [self.splits.folds[fold]]
        supervised = self.config.mode == "supervised"
        return np.unique(
            np.concatenate([f.train if supervised else level.train_indices(f) for f in parts])
        )

    def history(self) -> pd.DataFrame:
        """Losses and scores so far: a row for each epoch and fold. Fold −1 is all the graphs."""
        with self.folder.reading("history.json"):
            table = pd.DataFrame(read_history(self.folder))
        return table if len(table) else pd.DataFrame(columns=["epoch", "fold", "train_loss"])

    @property
    def scores(self) -> Scores:
        """Every reading: the model's, the baselines', then the optimistic ones."""
        with self.folder.reading("results.json"):
            return Scores({name: Score(**kept) for name, kept in self._results["scores"].items()})

    @property
    def score(self) -> Score | None:
        """The score to report. None if the graphs have no classes."""
        return next(iter(self.scores.values()), None)

    @property
    def best(self) -> str:
        """Which predicted the validation items best: "network", "forest" or "blend"."""
        return self._results.get("best", "network")

    @property
    def winner(self) -> str:
        # `best` in words, or nothing where the network had no rival.
        return f"Validation prefers the {self.best}." if "blend" in self.scores else ""

    @property
    def target_scores(self) -> Scores:
        """The network's score on each of several targets. Errors are in the target's own unit."""
        (items, folds, values), target = self.held_out(), self.task.target
        metric = self.config.metric.removeprefix("relative-")
        each = [
            measure_each(metric, target.y[items[folds == one.number]], values[folds == one.number])
            for one in self.splits.folds
        ]
        return Scores({
            name: Score(name, own[~np.isnan(own)].tolist(), metric, self.splits.description)
            for name, own in zip(target.names, np.transpose(each), strict=True)
            if not np.isnan(own).all()
        })  # fmt: skip

    @property
    def chosen_epochs(self) -> dict[str, int]:
        """The epoch of each saved model: `fold0`, `fold1`, …, and `final` for `run.model()`."""
        return self._results["epochs"]

    def predictions(self, source: str | None = None, *, by: str = "network") -> pd.DataFrame:
        """A row for each graph, predicted by the fold that held it out.

        A graph that no fold tested has the fold −1, and no prediction. A node task has a row for
        each split and each of its test nodes. With `repeats`, these are the first seed's. An
        unsupervised run has predictions from each of its `sources`.
        """
        items, folds, values = self.held_out(source, by)
        assert self.data.labels is not None
        ids = self.task.level.ids().iloc[items].reset_index(drop=True)
        table = self.task.target.table(values, self.data.labels[items])
        return pd.concat([ids.assign(fold=folds), table], axis=1)

    def held_out(
        self, source: str | None = None, by: str = "network"
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # The items, the folds and the values behind `predictions`.
        if self.score is None:
            raise LabError(f"{self.dataset_name} has no classes, so there are no predictions.")
        default = self.checked_source(source) == self.sources[0]
        values = self._mixed("probabilities", by) if default else self._probed(str(source))
        return *self.splits.rows(self.task.level), values

    def calibration(self, by: str) -> tuple[np.ndarray, np.ndarray]:
        # Held-out items and their predictions. A lone split's test items are left untouched.
        folds = self.splits.folds
        if len(folds) == 1 and self.folder.read_arrays("outputs.safetensors", "validation"):
            return folds[0].validation, self._mixed("validation", by)
        items, numbers, values = self.held_out(None, by)
        return items[numbers >= 0], values[numbers >= 0]

    def _mixed(self, name: str, by: str) -> np.ndarray:
        network = self.array("outputs", name)
        if by == "network":
            return network
        if by not in PREDICTORS:
            raise LabError(f"by must be network, forest or blend; got {by!r}.")
        if "blend" not in self.scores:
            raise LabError("This run has no forest. Supervised runs on whole graphs have one.")
        return mixed(by, network, self.array("outputs", f"forest.{name}"))

    def _probed(self, source: str) -> np.ndarray:
        if source in self.data.memo.setdefault("probed", {}):
            return self.data.memo["probed"][source]
        weights = self.folder.read_arrays("weights.safetensors", "final.")
        scale = weights.get("around.sum_scale", weights.get("sum_scale"))
        x = self.stored_embeddings(source) * scale
        predictions = probe_folds(x, self.task, self.splits, self.config)[1]
        return self.data.memo["probed"].setdefault(
            source, self.splits.in_rows(self.task.level, predictions)
        )

    @property
    def sources(self) -> list[str]:
        """Where this run's embeddings can come from. The first is the default."""
        return ["table", "encoder"] if self.config.has_table else ["encoder"]

    @property
    def has_untrained(self) -> bool:
        # Whether the source "untrained" gives the embeddings from before training.
        return self.config.mode == "unsupervised" and bool(self.members)

    def checked_source(self, source: str | None) -> str:
        if source not in (None, *self.sources) and not (
            source == "untrained" and self.has_untrained
        ):
            raise LabError(f"source must be {' or '.join(self.sources)} here; got {source!r}.")
        return source or self.sources[0]

    def stored_embeddings(self, source: str) -> np.ndarray:
        return self.array("outputs", f"{self.task.level.maps[0]}.{source}")

    def array(self, file: str, name: str) -> np.ndarray:
        self.require_finished()
        with self.folder.reading(f"{file}.safetensors"):
            return self.folder.read_arrays(f"{file}.safetensors", name)[""]

    def require_finished(self) -> None:
        if not self.folder.has("results.json"):
            raise LabError(
                f"This run has not finished: it is {self.state}. Wait for it, or continue it with "
                f"run.resume() or `{resume_command(self)}`."
            )

    @cached_property
    def _results(self) -> dict[str, Any]:
        self.require_finished()
        return migrate.run_results(self.folder.read_json("results.json"), len(self.splits.folds))
