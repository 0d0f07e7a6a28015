"""`train`, `load_run`, and the `Run` that both return."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab._util.display import html_table
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.config import Config
from u2gnn_lab.data.closeness import Closeness
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.data.duplicates import count_among
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.model.loading import load_model
from u2gnn_lab.runs import model_file
from u2gnn_lab.runs.attention import attention_table
from u2gnn_lab.runs.create import create_run
from u2gnn_lab.runs.execute import Callback, execute
from u2gnn_lab.runs.models import StoredModels
from u2gnn_lab.runs.readings import RunReadings
from u2gnn_lab.runs.stored import require_loss
from u2gnn_lab.tasks.links import Links
from u2gnn_lab.training.learner import FINAL, model_name
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan, data_and_config


def train(
    data: Any,
    config: Config | Any = None,
    *,
    model: Any = None,
    loss: Any = None,
    init: Any = None,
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
            and called with a `Batch`; "FILE.py:NAME"; or a bundled one, such as "gfn".
        loss: A function or a module of (outputs, batch) that returns a scalar, or a subclass of
            `parts.Objective`. Without targets, the outputs are the nodes' encodings.
        init: A finished run, or its folder, whose encoder this one starts from.
        groups: Graphs with the same value stay in one fold.
        splits: Fixed folds. One is (train, test) or (train, validation, test) positions, or a dict
            with those keys. Give a list of them, one dict, a JSON file, another run's `splits`,
            "scaffold" for OGB's split of molecules, or "errica" for a benchmark's published ones.
        callback: Called after each epoch with each new row of `run.history()`, as a dict.
    """
    data, config = data_and_config(data, config, settings)
    if init is not None:
        init = init if isinstance(init, Run) else load_run(init, model=model)
        model = model or init.plan.builder
    model = load_model(model)
    folder = create_run(
        data,
        config,
        model=model,
        loss=loss,
        init=init,
        groups=groups,
        splits=splits,
        name=name,
        path=path,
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

    Scores and `predictions` are out-of-fold. New graphs are predicted by the mean of the folds'
    models, and embedded by the first fold's, unless `fold` picks one.
    """

    def __init__(self, path: Path, model: Any = None, loss: Any = None) -> None:
        super().__init__(path)
        self.models = StoredModels(self, load_model(model), loss)

    def resume(
        self, *, progress: bool = True, device: str | None = None, callback: Callback | None = None
    ) -> Run:
        """Train the epochs that are left. The result is that of an unbroken run."""
        model, loss = self.models.builder, self.models.loss
        execute(self, progress, device, model=model, loss=loss, callback=callback)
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
        return self.models.problem if self.folder.has("results.json") else ""

    @property
    def plan(self) -> Plan:
        return self.models.plan

    def code(self, model: Any = None, loss: Any = None) -> tuple[Any, Any]:
        # The class and the loss that train this run again, unless they are absent or changed.
        run = Run(self.path, model or self.models.builder, loss or self.models.loss)
        if run.model_problem:
            raise LabError(run.model_problem)
        require_loss(run, run.models.loss)
        return run.plan.builder, run.models.loss

    def model(self, fold: int | None = None) -> TrainedNetwork:
        """One fold's model, by default the first's. Its `network` is a plain torch module.

        The folds of an unsupervised run share one encoder, and each has its own probe.
        """
        return self.models.one(fold)

    def loss_weights(self, fold: int | None = None) -> dict[str, np.ndarray]:
        """What your own `loss` learned, if it has parameters: its last `state_dict`."""
        return self.models.arrays(f"objective.{model_name(self.model(fold).fold)}.loss")

    def graph_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(graphs, width), in the dataset's order: each graph's node embeddings, pooled."""
        return self.task.level.by_graph(self.item_embeddings(source, fold))

    def item_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        source = self.checked_source(source)
        if fold is None or source != "encoder":
            return self.stored_embeddings(source)
        return self.model(fold).embeddings(self.data)

    def node_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """(nodes, width), graph after graph."""
        if self.checked_source(source) == "table":
            return self.array("weights", "table")
        self.require_finished()
        if source == "untrained":
            return TrainedNetwork(self.plan, self.plan.learner().model).node_embeddings(self.data)
        if fold is None and (
            kept := self.folder.read_arrays("outputs.safetensors", "nodes.encoder")
        ):
            return kept[""]
        return self.model(fold).node_embeddings(self.data)

    def attention(self, graph: Name = 0, fold: int | None = None) -> pd.DataFrame:
        """Each node's weights on itself and on the neighbours it drew, under the user's node ids.

        `graph` is a position, or an id given as text. The model is the one that held it out,
        unless `fold` picks another. Repeated draws are merged and counted in `draws`. A neighbour
        that was not drawn has no row. Hop, step and head count from 1.
        """
        position = self.data.position(graph)
        table = attention_table(self, [position], fold)
        names = pd.Series(self.data.node_names(position)).to_numpy()
        return table.assign(node=names[table["node"]], neighbor=names[table["neighbor"]])

    def predict(
        self, graphs: Any, fold: int | None = None, *, by: str = "network", **reading: Any
    ) -> np.ndarray:
        """The class or number of each new graph, as the user wrote them; a column for each target.

        `by` is "network", "forest" or "blend". `reading` takes the arguments of `load_dataset`. A
        node task has a row for each of the graphs' nodes. A link run takes pairs of node ids, and
        gives each a score from 0 to 1. `export.predictions` adds the ids.
        """
        return self.task.target.values(self.apply(graphs, fold, by, **reading))

    def predict_proba(
        self, graphs: Any, fold: int | None = None, *, by: str = "network", **reading: Any
    ) -> np.ndarray:
        """(graphs, classes), in the order of `run.data.classes`; or (graphs, targets, classes)."""
        return self.task.target.probabilities(self.apply(graphs, fold, by, **reading))

    def trust(
        self, graphs: Any, level: float = 0.9, *, by: str = "network", **reading: Any
    ) -> pd.DataFrame:
        """For each prediction: `low` and `high` or the `plausible` classes; a `reason` to doubt.

        Those held the truth for `level` of the held-out items. `spread` is the standard deviation
        over the fold and seed models. `distance` is to the nearest training embeddings, where 1 is
        further than 99% of those are from each other. An item with a `reason` is `unfamiliar`.
        """
        return self.models.predictor(None, by).trust(graphs, level, **reading)

    def suggest(self, node: Name, count: int = 10) -> pd.DataFrame:
        """A link run's likeliest missing links of this node, each with its `common_neighbors`."""
        if not isinstance(level := self.task.level, Links):
            raise LabError('Only a run with task="links" can suggest links.')
        if count < 1:
            raise LabError(f"count must be 1 or more; got {count!r}.")
        asked = level.of(level.missing_links(node))
        table = asked.ids().assign(score=self.predict(asked.data))
        table["common_neighbors"] = Closeness(self.data).common_neighbors(asked.pairs).astype(int)
        return table.nlargest(count, "score").reset_index(drop=True)

    def save_model(self, path: str | Path) -> None:
        """Write the networks as one small file for `load_model`, with no graph or target in it."""
        if self.task.level.mapped is not self.task.level:
            raise LabError(
                "A link model needs its graph, which a model file leaves out. Share the run."
            )
        model_file.save_model(self.models.predictor(None, "network"), self.record, path)

    def embed(self, graphs: Any, fold: int | None = None, **reading: Any) -> np.ndarray:
        """(graphs, width) for new graphs. Compare them with the `"encoder"` embeddings."""
        model, data = self.model(fold), self._new(graphs, fold, reading)
        self.vocabulary.check(data)
        return model.embeddings(data)

    def apply(self, graphs: Any, fold: int | None, by: str, **reading: Any) -> np.ndarray:
        # Probabilities or numbers for new graphs, with every warning that they deserve.
        predictor, data = self.models.predictor(fold, by), self._new(graphs, fold, reading)
        self.warn_if_seen(data, fold)
        return predictor.apply(data)

    def read_new(self, graphs: Any, fold: int | None = None, **reading: Any) -> GraphDataset:
        # New graphs, read as the run's own were.
        train = None if fold is None else self.train_indices(fold)
        return self.task.level.new(graphs, train, self.vocabulary.attributes, **reading)

    def _new(self, graphs: Any, fold: int | None, reading: dict[str, Any]) -> GraphDataset:
        if self.config.has_table:
            warn("The node table has no rows for new graphs, so they go through the encoder.")
        return self.read_new(graphs, fold, **reading)

    def warn_if_seen(self, new: GraphDataset, fold: int | None) -> None:
        if len(self.splits.folds) < 2 or self.task.level.transductive:
            return
        train = self.train_indices(FINAL if fold is None and self.members else fold)
        if seen := count_among(
            new, self.data.subset(train), lambda x: self.models.networks(fold).inputs(x).keys[:-1]
        ):
            warn(
                f"The model trained on {seen:,} of these {len(new):,} graphs, so it will look "
                "better on them than it is. run.predictions() has each graph of the run as "
                "predicted by the fold that held it out."
            )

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
        if status["state"] != "finished" or not self.scores:
            return summary
        each = self.target_scores._repr_html_() if self.task.target.columns > 1 else ""
        use = f'<p>{self.winner} To use it: <code>run.predict(new, by="{self.best}")</code></p>'
        return summary + self.scores._repr_html_() + each + (use if self.winner else "")
