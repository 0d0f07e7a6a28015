"""`train`, `load_run`, and the `Run` that both return."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab.arguments import data_and_config
from u2gnn_lab.config import Config
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.data.load import as_new_graphs
from u2gnn_lab.display import html_table
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.duplicates import graph_keys
from u2gnn_lab.evaluation.trust import Familiar, spread
from u2gnn_lab.explain.attention import attention_table
from u2gnn_lab.inputs import Inputs
from u2gnn_lab.model.loading import load_model
from u2gnn_lab.paths import runs_folder
from u2gnn_lab.readings import RunReadings
from u2gnn_lab.training.create import create_run
from u2gnn_lab.training.execute import Callback, execute
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.setup import Setup
from u2gnn_lab.training.stored import require_loss, stored_model, stored_setup, verify


def train(
    data: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    path: str | Path | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train and score U2GNN, or a model of your own, saving everything in a new run folder.

    Args:
        data: A `GraphDataset`, a catalogue name, a path, or graphs in memory.
        config: A `Config`, a dict or a JSON file of settings; or else the graphs' labels. Any
            field, such as `folds=5`, may also be given by keyword, and then wins.
        model: A subclass of `U2GNN`; any torch module's class, built as `Net(features, outputs)`
            and called with a `Batch`; "FILE.py:NAME"; or "dgcnn", "gfn" or "ugformer".
        loss: A function of (outputs, batch) that returns a scalar. Without targets, the outputs
            are the nodes' encodings.
        groups: Graphs with the same value stay in one fold.
        splits: Fixed folds. One is (train, test) or (train, validation, test) positions, or a dict
            with those keys. Give a list of them, one dict, a JSON file, another run's `splits`,
            "scaffold" for OGB's split of molecules, or "errica" for a benchmark's published ones.
        callback: Called after each epoch with each new row of `run.history()`, as a dict.
    """
    data, config = data_and_config(data, config, settings)
    model = load_model(model)
    folder = create_run(
        data, config, model=model, loss=loss, groups=groups, splits=splits, name=name, path=path
    )
    run = Run(folder, model, loss)
    for notice in run.early_notices:
        warn(notice)
    return run.resume(progress=progress, callback=callback)


def load_run(path: str | Path, *, model: Any = None, loss: Any = None) -> Run:
    """Open a run by its folder, or by its id in the runs folder. Nothing in it is executed.

    A run of your own `model` needs it again to predict, explain or resume, and one with your own
    `loss` needs that to resume. Scores and embeddings open without either.
    """
    folder = Path(path).expanduser()
    if not folder.exists() and (runs_folder() / folder).exists():
        folder = runs_folder() / folder
    run = Run(folder.resolve(), model, loss)
    if (model is not None or not run.bundled_model) and run.model_problem:
        warn(run.model_problem)
    return run


class Run(RunReadings):
    """A run folder, finished or not. Everything it gives is read from there.

    Scores and `predictions` are out-of-fold. All else uses the final model unless `fold` picks
    another. The final model trained on every graph; with one fixed split, or with node splits
    whose test sets overlap, it is the first split's.
    """

    def __init__(self, path: Path, model: Any = None, loss: Any = None) -> None:
        super().__init__(path)
        self._model, self._loss, self._warned = load_model(model), loss, False
        self._known: dict[int | None, Familiar] = {}

    def resume(
        self, *, progress: bool = True, device: str | None = None, callback: Callback | None = None
    ) -> Run:
        """Train the epochs that are left. The result is that of an unbroken run."""
        execute(self, progress, device, model=self._model, loss=self._loss, callback=callback)
        for notice in self.late_notices:
            warn(notice)
        return self

    @property
    def notices(self) -> list[str]:
        """What a reader of this run's scores should know."""
        problems = [self.model_problem] if self.model_problem else []
        return self.early_notices + self.training_notices + self.late_notices + problems

    @property
    def model_problem(self) -> str:
        # Why the finished run's model cannot be used, or "".
        return self._problem if self.folder.has("results.json") else ""

    @cached_property
    def _problem(self) -> str:
        try:
            verify(self, self.setup)
        except LabError as error:
            return str(error)
        return ""

    @cached_property
    def setup(self) -> Setup:
        return stored_setup(self, self._model, self._loss)

    def code(self, model: Any = None, loss: Any = None) -> tuple[Any, Any]:
        # The class and the loss that train this run again, unless they are absent or changed.
        run = Run(self.path, model or self._model, loss or self._loss)
        if run.model_problem:
            raise LabError(run.model_problem)
        require_loss(run, run._loss)
        return run.setup.builder, run._loss

    def model(self, fold: int | None = None) -> Fitted:
        """The final model, or one fold's. Its `network` is a plain torch module.

        The folds of an unsupervised run share one encoder, and each has its own probe.
        """
        self.require_finished()
        if fold is not None and fold not in range(len(self.splits.folds)):
            have = f"folds 0 to {len(self.splits.folds) - 1}" if self.splits.folds else "no folds"
            raise LabError(f"fold is {fold!r}, but this run has {have}.")
        if self.model_problem:
            raise LabError(self.model_problem)
        if self.setup.supervised:
            return stored_model(self, self.setup, self.final_fold if fold is None else fold)
        model = stored_model(self, self.setup)
        if fold is not None:
            model.attach_probe(self.stored_embeddings("encoder"), self.taught(fold))
        return model

    def taught(self, fold: int | None = None) -> np.ndarray:
        # The items whose targets a model learned from.
        fold = self.final_fold if fold is None else fold
        if fold == FINAL:
            return self.task.known.labelled if self.task.known else np.arange(len(self.task.level))
        part = self.splits.folds[fold]
        return part.train if self.config.mode == "supervised" else self.task.level.taught(part)

    def graph_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(graphs, width), in the dataset's order: each graph's node embeddings, pooled."""
        if not self.task.level.pooled:
            return np.add.reduceat(self.item_embeddings(source, fold), self.data.graph_ptr[:-1])
        return self.item_embeddings(source, fold)

    def item_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        source = self.checked_source(source)
        if fold is None or source == "table":
            return self.stored_embeddings(source)
        return self.model(fold).embeddings(self.data)

    def node_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(nodes, width), graph after graph."""
        if self.checked_source(source) == "table":
            return self.array("weights", "table")
        self.require_finished()
        if fold is None and (
            kept := self.folder.read_arrays("outputs.safetensors", "nodes.encoder")
        ):
            return kept[""]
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
        """The class or number of each new graph, as the user wrote them; a column for each target.

        A node task has a row for each of the graphs' nodes. `export.predictions` adds their ids.
        """
        return self.task.target.values(self.apply(graphs, fold))

    def predict_proba(self, graphs: Any, fold: int | None = None) -> np.ndarray:
        """(graphs, classes), in the order of `run.data.classes`; or (graphs, targets, classes)."""
        return self.task.target.probabilities(self.apply(graphs, fold))

    def trust(self, graphs: Any) -> pd.DataFrame:
        """How far to trust each prediction: the models' `spread`, and whether it is `unfamiliar`.

        `spread` is the standard deviation over the fold and seed models, of the number or of the
        predicted class's probability. It is NaN with only one. `distance` is to the nearest
        training graphs' embeddings, where 1 is further than 99% of those are from each other.
        """
        final = self.model()
        inputs = self._new(graphs, final)
        embeddings, outputs = final.read(inputs)
        others = [model.predictions(inputs) for model in self._committee()]
        spreads = spread(final.target, final.decode(outputs), others)
        distance = self._familiar(None).distance(embeddings)
        ids = type(self.task.level)(inputs.data).ids()
        return pd.concat([ids, spreads], axis=1).assign(distance=distance, unfamiliar=distance > 1)

    def embed(self, graphs: Any, fold: int | None = None) -> np.ndarray:
        """(graphs, width) for new graphs. Compare them with the `"encoder"` embeddings."""
        model = self.model(fold)
        return model.embeddings(self._new(graphs, model))

    def apply(self, graphs: Any, fold: int | None, flagged: bool = False) -> np.ndarray:
        # `Fitted.predictions` for new graphs, with every warning that they deserve. `flagged` says
        # that the caller marks the unfamiliar ones itself.
        model = self.model(fold)
        _ = model.target
        inputs = self._new(graphs, model)
        embeddings, outputs = model.read(inputs)
        predictions, level = model.decode(outputs), type(self.task.level)(inputs.data)
        self._warn_if_seen(inputs, fold)
        if flagged or not level.pooled:
            return predictions
        if far := np.flatnonzero(self._familiar(fold).distance(embeddings) > 1).tolist():
            warn(
                f"The model trained on nothing like {listed(map(level.name, far), 3)}, so there "
                "it is guessing, however sure it seems. run.trust(graphs), or --trust, says more."
            )
        return predictions

    def _committee(self) -> list[Fitted]:
        folds, repeats = self.splits.folds, range(self.config.repeats)
        if self.setup.supervised:
            return [stored_model(self, self.setup, f.number, n) for f in folds for n in repeats]
        return [self.model(fold.number) for fold in folds]

    def _familiar(self, fold: int | None) -> Familiar:
        if fold not in self._known:
            known = self.item_embeddings("encoder", fold)[self.taught(fold)]
            self._known[fold] = Familiar(known)
        return self._known[fold]

    def read_new(self, graphs: Any, **reading: Any) -> GraphDataset:
        # New graphs, read as the run's own were.
        return as_new_graphs(graphs, self.data, needed=self.vocabulary.attributes, **reading)

    def _new(self, graphs: Any, model: Fitted) -> Inputs:
        data = self.read_new(graphs)
        self.vocabulary.check(data)
        if self.config.has_table:
            warn("The node table has no rows for new graphs, so they go through the encoder.")
        return model.inputs(data)

    def _warn_if_seen(self, inputs: Inputs, fold: int | None) -> None:
        if self._warned or len(self.splits.folds) < 2 or not self.task.level.pooled:
            return
        if seen := self._seen(inputs, fold):
            self._warned = True
            warn(
                f"The model trained on {seen:,} of these {len(inputs.data):,} graphs, so it will "
                "look better on them than it is. run.predictions() has each graph of the run as "
                "predicted by the fold that held it out."
            )

    def _seen(self, new: Inputs, fold: int | None) -> int:
        """How many of these graphs the model cannot tell from one that it trained on."""
        own = self.data
        shapes = [
            data.sizes << 32 | np.diff(data.indptr[data.graph_ptr]) for data in (own, new.data)
        ]
        if not len(alike := np.flatnonzero(np.isin(*shapes))):
            return 0
        inputs = replace(self.setup, data=own.subset(alike)).inputs
        keys, theirs = (graph_keys(one.data, one.keys[: one.blank]) for one in (inputs, new))
        if fold is not None:
            part = self.splits.folds[fold]
            keys = np.setdiff1d(keys[np.isin(alike, part.known)], keys[np.isin(alike, part.test)])
        return int(np.isin(theirs, keys).sum())

    def __repr__(self) -> str:
        score = f", {self.score}" if self.state == "finished" and self.score else ""
        return f"<Run {self.name!r}: {self.state}{score}>"

    def _repr_html_(self) -> str:
        status = self.folder.status()
        where = f"{status['seconds']:.0f} s on {status.get('device', self.config.device)}"
        reads = self.vocabulary.sentence
        summary = html_table(
            ["Run", "State", "Epochs", "Training", "Id", "Input"],
            [[self.name, status["state"], status["epoch"], where, self.path.name, reads]],
        )
        scored = status["state"] == "finished" and self.scores
        return summary + (self.scores._repr_html_() if scored else "")
