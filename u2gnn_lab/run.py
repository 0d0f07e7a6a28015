"""`train`, `load_run`, and the `Run` that both return."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.display import html_table
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.metrics import Score, Scores
from u2gnn_lab.explain.attention import attention_table
from u2gnn_lab.paths import runs_folder
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.create import create_run
from u2gnn_lab.training.execute import execute, model_name
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import FINAL, build_model


def train(
    data: Any,
    config: Config | None = None,
    *,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    path: str | Path | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train and score U2GNN, saving everything in a new run folder.

    `data` is a `GraphDataset`, a catalogue name or a path. Any `Config` field, such as
    `folds=5`, may also be given here, and then wins. Graphs with the same value in `groups` stay
    in one fold. `splits` fixes the folds: (train, test) or (train, validation, test) positions
    for each, a JSON file in the format of Errica et al., or "errica" for their own.
    """
    config = (config or Config()).replace(**settings)
    run = Run(
        create_run(as_dataset(data), config, groups=groups, splits=splits, name=name, path=path)
    )
    for notice in run.early_notices:
        warn(notice)
    return run.resume(progress=progress)


def load_run(path: str | Path) -> Run:
    """Open a run by its folder, or by its id in the runs folder."""
    folder = Path(path).expanduser()
    if not folder.exists() and (runs_folder() / folder).exists():
        folder = runs_folder() / folder
    return Run(folder.resolve())


class Run(RunRecord):
    """A run folder, finished or not. Everything it gives is read from there.

    Scores and `predictions` are out-of-fold. All else uses the final model, trained on every
    graph, unless `fold` picks one of a supervised run's per-fold models.
    """

    @property
    def state(self) -> str:
        """created, running, interrupted, stopped, failed or finished."""
        return self.folder.status()["state"]

    @property
    def train_seconds(self) -> float:
        """The time spent training, over every resumption."""
        return self.folder.status()["seconds"]

    def resume(self, *, progress: bool = True, device: str | None = None) -> Run:
        """Train the epochs that are left. The result is that of an unbroken run."""
        execute(self, progress, device)
        for notice in self.notices[len(self.early_notices) :]:
            warn(notice)
        return self

    @property
    def notices(self) -> list[str]:
        """What a reader of this run's scores should know."""
        finished = self.folder.has("results.json")
        return self.early_notices + (self._results["notices"] if finished else [])

    def history(self) -> pd.DataFrame:
        """Losses and scores so far: a row for each epoch and fold. Fold −1 is all the graphs."""
        if not self.folder.has("history.json"):
            return pd.DataFrame(columns=["epoch", "fold", "train_loss"])
        with self.folder.reading("history.json"):
            return pd.DataFrame(self.folder.read_json("history.json"))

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

    def predictions(self) -> pd.DataFrame:
        """A row for each graph, predicted by the fold that held it out."""
        if self.score is None:
            raise LabError(f"{self.dataset_name} has no classes, so there are no predictions.")
        data, probabilities = self.data, self._array("outputs", "probabilities")
        fold = np.full(len(data), -1)  # stays so for a graph that fixed splits never test
        for one in self.splits.folds:
            fold[one.test] = one.number
        predicted = pd.Series(data.class_values[np.nan_to_num(probabilities).argmax(1)])
        table = pd.DataFrame({"graph": data.graph_ids, "fold": fold, "label": data.labels})
        table["predicted"] = predicted if fold.min() >= 0 else predicted.astype(object)[fold >= 0]
        table["correct"] = table["label"] == table["predicted"]
        table[[f"p({name})" for name in data.classes]] = probabilities
        return table

    @property
    def sources(self) -> list[str]:
        """Where this run's embeddings can come from. The first is the default."""
        return ["table", "encoder"] if self.config.has_table else ["encoder"]

    def graph_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(graphs, width), in the dataset's order: each graph's node embeddings, summed."""
        source = self._source(source)
        if fold is None:
            return self._array("outputs", f"graphs.{source}")
        return self.model(fold).graph_embeddings(self.data)

    def node_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(nodes, width), graph after graph."""
        if self._source(source) == "table" and fold is None:
            return self._array("weights", "table")
        return self.model(fold).node_embeddings(self.data)

    def attention(self, graph: Name = 0, fold: int | None = None) -> pd.DataFrame:
        """Each node's weights on itself and on the neighbours it drew, under the user's node ids.

        `graph` is a position, or an id given as text. Repeated draws are merged and counted in
        `draws`. A neighbour that was not drawn has no row. Hop, step and head count from 1.
        """
        position = self.data.position(graph)
        table = attention_table(self.model(fold), self.data.subset([position]))
        names = pd.Series(self.data.node_names(position)).to_numpy()
        return table.assign(node=names[table["node"]], neighbor=names[table["neighbor"]])

    def predict(self, graphs: Any, fold: int | None = None) -> np.ndarray:
        """The class of each new graph, as the user named it."""
        return self.model(fold).predict(self._new(graphs))

    def predict_proba(self, graphs: Any, fold: int | None = None) -> np.ndarray:
        """(graphs, classes), in the order of `run.data.classes`."""
        return self.model(fold).predict_proba(self._new(graphs))

    def embed(self, graphs: Any, fold: int | None = None) -> np.ndarray:
        """(graphs, width) for new graphs. Compare them with the `"encoder"` embeddings."""
        return self.model(fold).graph_embeddings(self._new(graphs))

    def model(self, fold: int | None = None) -> Fitted:
        """The final model, or one fold's. Its `network` is a plain torch module."""
        name = model_name(FINAL if fold is None else fold)
        if name not in self.chosen_epochs:
            last = len(self.chosen_epochs) - 2
            have = f"folds 0 to {last}" if last >= 0 else "one model, shared by all folds"
            raise LabError(f"fold is {fold!r}, but this run has {have}.")
        with self.folder.reading("weights.safetensors"):
            arrays = self.folder.read_arrays("weights.safetensors", f"{name}.")
            network = build_model(self.config, self.vocabulary, len(arrays["head.bias"]))
            network.load_state_dict({key: torch.from_numpy(x) for key, x in arrays.items()})
        return Fitted(self.config, self.vocabulary, network, self.data.class_values)

    @cached_property
    def _results(self) -> dict[str, Any]:
        self._require_finished()
        return self.folder.read_json("results.json")

    def _require_finished(self) -> None:
        if not self.folder.has("results.json"):
            raise LabError(
                f"This run has not finished: it is {self.state}. Wait for it, or continue it with "
                f"run.resume() or `u2gnn-lab resume {self.path}`."
            )

    def _array(self, file: str, name: str) -> np.ndarray:
        self._require_finished()
        with self.folder.reading(f"{file}.safetensors"):
            return self.folder.read_arrays(f"{file}.safetensors", name)[""]

    def _source(self, source: str | None) -> str:
        if source not in (None, *self.sources):
            raise LabError(f"source must be {' or '.join(self.sources)} here; got {source!r}.")
        return source or self.sources[0]

    def _new(self, graphs: Any) -> GraphDataset:
        data = as_dataset(graphs)
        self.vocabulary.check(data)
        if self.config.has_table:
            warn("The node table has no rows for new graphs, so they go through the encoder.")
        return data

    def __repr__(self) -> str:
        score = f", {self.score}" if self.state == "finished" and self.score else ""
        return f"<Run {self.name!r}: {self.state}{score}>"

    def _repr_html_(self) -> str:
        status = self.folder.status()
        where = f"{status['seconds']:.0f} s on {status.get('device', self.config.device)}"
        summary = html_table(
            ["Run", "State", "Epochs", "Training", "Id"],
            [[self.name, status["state"], status["epoch"], where, self.path.name]],
        )
        scored = status["state"] == "finished" and self.scores
        return summary + (self.scores._repr_html_() if scored else "")
