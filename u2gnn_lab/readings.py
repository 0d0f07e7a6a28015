"""What a run's files say by themselves, whether or not its model's code is here."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.store.history import read_history
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.execute import START, resume_command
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
        if self.folder.has(START):
            return self.folder.read_json(START)["trainer"]
        return "fast" if self.folder.has("history.json") else None  # format 1 had no other

    @property
    def training_notices(self) -> list[str]:
        return self.folder.read_json(START)["notices"] if self.folder.has(START) else []

    @property
    def late_notices(self) -> list[str]:
        if not self.folder.has("results.json"):
            return []
        if "final" in self._results or len(self.splits.folds) != 1:
            return self._results["notices"]
        leak = (
            "This run's final model trained on every graph, its test graphs too. Its scores are "
            "sound, but to predict with a model that has not seen them, pass fold=0."
        )
        return [*self._results["notices"], leak]

    @property
    def final_fold(self) -> int:
        # The fold whose items the final model learned from.
        return self._results.get("final", FINAL)

    @property
    def final_title(self) -> str:
        # What the final model learned from, for a menu or a caption.
        items = f"{self.task.level.noun}s"
        if self.final_fold == FINAL:
            gaps = self.task.known and not self.task.known.known.any(1).all()
            return f"Final: trained on all {'labelled ' if gaps else ''}{items}"
        if len(self.splits.folds) > 1:
            return f"Final: that of fold {self.final_fold}"
        return f"Final: never saw the test {items}"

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
    def chosen_epochs(self) -> dict[str, int]:
        """The epoch that each saved model is from: `fold0`, `fold1`, … and `final`."""
        return self._results["epochs"]

    def predictions(self, source: str | None = None) -> pd.DataFrame:
        """A row for each graph, predicted by the fold that held it out.

        A graph that no fold tested has the fold −1, and no prediction. A node task has a row for
        each split and each of its test nodes. With `repeats`, these are the first seed's. An
        unsupervised run has predictions from each of its `sources`.
        """
        items, folds, values = self.held_out(source)
        assert self.data.labels is not None
        ids = self.task.level.ids().iloc[items].reset_index(drop=True)
        table = self.task.target.table(values, self.data.labels[items])
        return pd.concat([ids.assign(fold=folds), table], axis=1)

    def held_out(self, source: str | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # The items, the folds and the values behind `predictions`.
        if self.score is None:
            raise LabError(f"{self.dataset_name} has no classes, so there are no predictions.")
        default = self.checked_source(source) == self.sources[0]
        values = self.array("outputs", "probabilities") if default else self._encoder_predictions
        return *self.splits.rows(self.task.level), values

    @cached_property
    def _encoder_predictions(self) -> np.ndarray:
        weights = self.folder.read_arrays("weights.safetensors", "final.")
        scale = weights.get("around.sum_scale", weights.get("sum_scale"))
        x = self.stored_embeddings("encoder") * scale
        return probe_folds(x, self.task, self.splits, self.config)[1]

    @property
    def sources(self) -> list[str]:
        """Where this run's embeddings can come from. The first is the default."""
        return ["table", "encoder"] if self.config.has_table else ["encoder"]

    def checked_source(self, source: str | None) -> str:
        if source not in (None, *self.sources):
            raise LabError(f"source must be {' or '.join(self.sources)} here; got {source!r}.")
        return source or self.sources[0]

    def stored_embeddings(self, source: str) -> np.ndarray:
        return self.array("outputs", f"{self.task.level.noun}s.{source}")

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
        return self.folder.read_json("results.json")
