"""`Run`: a run folder, and every view of it."""

from __future__ import annotations

import shlex
import subprocess
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from u2gnn_lab._util.display import html_table
from u2gnn_lab._util.files import on_windows, runs_folder
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.data.duplicates import count_among
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError, Notice, as_warnings, score_warnings, warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.forest import PREDICTORS, mixed
from u2gnn_lab.evaluation.probe import probe_folds
from u2gnn_lab.evaluation.scores import Score, Scores
from u2gnn_lab.model.loading import BUNDLED, load_model
from u2gnn_lab.runs import migrate, model_file, stored_models
from u2gnn_lab.runs.attention import attention_table
from u2gnn_lab.runs.checkpoint import TABLE, read_history
from u2gnn_lab.runs.execute import Callback, execute
from u2gnn_lab.runs.folder import (
    FORMAT,
    INIT_WEIGHTS,
    RESULTS,
    TRAINING,
    RunFolder,
    notices_from_json,
    write_plan,
)
from u2gnn_lab.runs.model import STILL_OPENS, Model
from u2gnn_lab.tasks import Task, nothing_to_predict
from u2gnn_lab.tasks.links import Links
from u2gnn_lab.training.learner import FINAL, model_name
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.session import training_gain


def load_run(path: str | Path, *, model: Any = None, loss: Any = None) -> Run:
    """Open a run by its folder, or by its id in the runs folder. Nothing in it is executed.

    Args:
        path: The run's folder, or its id.
        model: The class of your own network, if the run trained one. It is needed to predict,
            explain or resume. Scores and embeddings open without it.
        loss: Your own loss, if the run had one. It is needed only to resume.

    Example:
        >>> lab.train("MUTAG", epochs=2, folds=3, path="my-run")
        >>> lab.load_run("my-run").score
    """
    folder = Path(path).expanduser()
    if not folder.exists() and (runs_folder() / folder).exists():
        folder = runs_folder() / folder
    run = Run(folder.resolve(), model, loss)
    if (model is not None or not run.bundled_model) and run.model_problem:
        warn(run.model_problem)
    return run


class Run:
    """A run folder, finished or not. Everything that it gives is read from there.

    Scores and `predictions` are out-of-fold: each graph is predicted by the fold that held it out.
    New graphs are predicted by the mean of the folds' models, and embedded by the first fold's,
    unless `fold` picks one.
    """

    def __init__(self, path: Path, model: Any = None, loss: Any = None) -> None:
        self.path = path
        self.folder = RunFolder(path)
        if not self.folder.has("run.json"):
            raise LabError(f"There is no run in {path}: it has no run.json.")
        record = self.folder.read_json("run.json")
        with self.folder.reading("run.json"):
            if record["format"] > FORMAT:
                raise LabError(
                    f"The run in {path} has format {record['format']}, and this version of "
                    f"U2GNN Lab reads up to {FORMAT}. Upgrade to open it."
                )
            if record["format"] < FORMAT:
                record = migrate.run_record(record)
            self.record = record
            self.name: str = record["name"]
            self.created: str = record["created"]
            self.dataset_name: str = record["dataset"]
            self.versions: dict[str, str] = record["versions"]
            self.config = Config(**record["config"])
            self.chosen = Config(**record["chosen"])  # only what the user set
            self.variant: str = record["variant"]  # of `full`, or ""
            self.early_notices = notices_from_json(record)
            self.vocabulary = Vocabulary.from_json(record["vocabulary"])
            # Names to show, and never to import. `bundled_model` is checked against a list.
            self.model_name = str(record["model"])
            self.bundled_model = str(record["bundled_model"])
            self.loss_name = str(record["loss"])
            self.input_sentence = str(record["reads"])
        # A run holds no code, so these come from the caller.
        self.builder = load_model(model)
        self.loss = loss
        self._ensembles: dict[int | None, TrainedNetwork] = {}
        self._predictors: dict[int | None, Model] = {}
        self._probed_by_source: dict[str, np.ndarray] = {}

    @classmethod
    def create(cls, plan: Plan, path: str | Path | None = None) -> Run:
        # Write the plan to a new folder. The run keeps it, and so need not read it back.
        run = cls(write_plan(plan, path), plan.builder, plan.loss)
        run.plan, run.data, run.splits = plan, plan.data, plan.splits
        return run

    # What was decided before training.

    @cached_property
    def data(self) -> GraphDataset:
        """The run's own copy of its graphs."""
        with self.folder.reading("data.safetensors") as path:
            return migrate.dataset(path)

    @cached_property
    def splits(self) -> Splits:
        """The `folds`, each with `train`, `validation`, `known` (both) and `test` positions."""
        with self.folder.reading("folds.json"):
            return Splits.from_json(self.folder.read_json("folds.json"))

    @cached_property
    def task(self) -> Task:
        return Task.of(self.data)

    @cached_property
    def plan(self) -> Plan:
        if self.builder is None and self.bundled_model not in ("u2gnn", *BUNDLED):
            name = self.model_name
            raise LabError(
                f"This run trained {name}, and a run holds no code. {STILL_OPENS} To use the "
                f"model, give it: lab.load_run(path, model={name}), or --model FILE.py:{name}."
            )
        builder = migrate.builder(self.builder or load_model(self.bundled_model), self.record)
        init = self.folder.read_arrays(INIT_WEIGHTS) if self.record["init"] else None
        return Plan(
            self.data,
            self.config,
            self.vocabulary,
            builder,
            self.loss,
            init=init,
            splits=self.splits,
        )

    def require_loss(self) -> None:
        if self.loss_name and self.loss is None:
            raise LabError(
                f"This run trains with the loss {self.loss_name}, and a run holds no code. Give it "
                f"again: lab.load_run(path, loss={self.loss_name})."
            )

    def code(self, model: Any = None, loss: Any = None) -> tuple[Any, Any]:
        # Return the class and the loss that train this run again, unless absent or changed.
        run = Run(self.path, model or self.builder, loss or self.loss)
        if run.model_problem:
            raise LabError(run.model_problem)
        run.require_loss()
        return run.plan.builder, run.loss

    # Training.

    def resume(
        self, *, progress: bool = True, device: str | None = None, callback: Callback | None = None
    ) -> Run:
        """Train the epochs that are left. The result is that of an unbroken run."""
        execute(self, progress, device, callback)
        return self

    @property
    def resume_command(self) -> str:
        words = ["u2gnn-lab", "resume", str(self.path)]
        if not self.bundled_model:
            words += ["--model", f"FILE.py:{self.model_name}"]
        return subprocess.list2cmdline(words) if on_windows() else shlex.join(words)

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
        started = self.folder.has(TRAINING) or self.folder.has(TABLE)
        return self.training_record["trainer"] if started else None

    @property
    def training_record(self) -> dict[str, Any]:
        stored = self.folder.read_json(TRAINING) if self.folder.has(TRAINING) else None
        return migrate.run_start(stored)

    def history(self) -> pd.DataFrame:
        """Return losses and scores so far: a row for each epoch and fold. Fold −1 is all graphs."""
        with self.folder.reading(TABLE):
            table = pd.DataFrame(read_history(self.folder))
        return table if len(table) else pd.DataFrame(columns=["epoch", "fold", "train_loss"])

    @property
    def notices(self) -> list[Notice]:
        """What a reader of the scores should know. Each is a sentence, with a `code`."""
        notices = self.early_notices + notices_from_json(self.training_record)
        if self.folder.has(RESULTS):
            notices += notices_from_json(self.results)
        if self.model_problem:
            notices.append(Notice("code-changed", self.model_problem))
        return notices

    # Scores, and the predictions behind them.

    def require_finished(self) -> None:
        if not self.folder.has(RESULTS):
            raise LabError(
                f"This run has not finished: it is {self.state}. Wait for it, or continue it with "
                f"run.resume() or `{self.resume_command}`."
            )

    @cached_property
    def results(self) -> dict[str, Any]:
        self.require_finished()
        stored = self.folder.read_json(RESULTS)
        with self.folder.reading(RESULTS):
            return migrate.run_results(stored, self.config, len(self.splits.folds))

    @property
    def scores(self) -> Scores:
        """Every score: the model's, the baselines', then the optimistic ones."""
        with self.folder.reading(RESULTS):
            scores = Scores({name: Score(**kept) for name, kept in self.results["scores"].items()})
        scores.show_optimistic = self.config.preset == "paper"
        scores.warnings = as_warnings(score_warnings(self.early_notices))
        return scores

    @property
    def score(self) -> Score | None:
        """The score to report, unless `scores` warns against it. None without targets."""
        return next(iter(self.scores.values()), None)

    @property
    def best(self) -> str:
        """Which predicted the validation items best: "network", "forest" or "blend"."""
        return self.results["best"]

    @property
    def training_verdict(self) -> str | None:
        """Against its untrained encoder: "better", "worse", "unclear" or "no verdict"."""
        if "untrained" not in self.scores:
            return None
        gain = training_gain(self.scores["encoder"], self.scores["untrained"], self.splits)
        return gain.verdict(self.config.metric)

    @property
    def has_forest(self) -> bool:
        return "blend" in self.scores

    @property
    def recommendation(self) -> str:
        # Say which predictor to use on new graphs, and which score to report. It needs a forest.
        advice = (
            f"For new graphs we recommend the {self.best}. Of the network, the forest and their "
            "mean (the blend), it did best on the graphs kept aside for choosing."
        )
        if self.scores.warnings:  # then none of its scores is one to report
            return advice
        choice, network = self.scores["best"], self.scores["u2gnn"]
        return (
            f"{advice} If you follow that advice, report {choice.brief} (“{choice.label}”), which "
            "tests this way of choosing. If you keep to the network in any case, report its "
            f"{network.brief}."
        )

    @property
    def target_scores(self) -> Scores:
        """The network's score on each of several targets. Errors are in the target's own unit."""
        items, fold_numbers, predictions = self.held_out()
        target = self.task.target
        metric = self.config.metric.removeprefix("relative-")
        config = self.config.replace(metric=metric)
        rows = [fold_numbers == fold.number for fold in self.splits.folds]
        tests = [items[in_fold] for in_fold in rows]
        scores = Scores()
        for column, name in enumerate(target.names):
            column_target = target.column(column)
            by_fold = [target.part(predictions[in_fold], column) for in_fold in rows]
            values = column_target.measure_folds(by_fold, tests, config)
            if not np.isnan(values).all():
                measure = column_target.measured_as(metric)
                scores[name] = Score(name, values, metric, self.splits.description, measure=measure)
        return scores

    @property
    def chosen_epochs(self) -> dict[str, int]:
        """The epoch of each saved model: `fold0`, `fold1`, …, and `final` for `run.model()`."""
        return self.results["epochs"]

    def predictions(self, source: str | None = None, *, by: str = "network") -> pd.DataFrame:
        """Return a row for each graph, predicted by the fold that held it out.

        A graph that no fold tested has the fold −1, and no prediction. A node task has a row for
        each split and each of its test nodes. With `repeats`, these are the first seed's.

        Args:
            source: For an unsupervised run, one of its `sources`.
            by: "network", "forest" or "blend".

        Example:
            >>> table = run.predictions()
            >>> table[~table["correct"]]
        """
        items, fold_numbers, predictions = self.held_out(source, by)
        assert self.data.labels is not None
        ids = self.task.level.ids().iloc[items].reset_index(drop=True)
        table = self.task.target.table(predictions, self.data.labels[items])
        return pd.concat([ids.assign(fold=fold_numbers), table], axis=1)

    def held_out(
        self, source: str | None = None, by: str = "network"
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Return the items, the folds and the values behind `predictions`.
        if self.score is None:
            raise LabError(f"{self.dataset_name} has no classes, so there are no predictions.")
        source = self.checked_source(source)
        predictions = self.stored_predictions("probabilities", by)
        if source != self.sources[0]:
            predictions = self._probed(source)
        return *self.splits.rows(self.task.level), predictions

    def stored_predictions(self, name: str, by: str) -> np.ndarray:
        network = self.array("outputs", name)
        if by == "network":
            return network
        if by not in PREDICTORS:
            raise LabError(f"by must be network, forest or blend; got {by!r}.")
        if not self.has_forest:
            raise LabError("This run has no forest. Supervised runs on whole graphs have one.")
        return mixed(by, network, self.array("outputs", f"forest.{name}"))

    def _probed(self, source: str) -> np.ndarray:
        cache = self._probed_by_source
        if source not in cache:
            weights = self.weights("final")
            scale = weights.get("around.sum_scale", weights.get("sum_scale"))
            embeddings = self.stored_embeddings(source) * scale
            predictions = probe_folds(embeddings, self.task, self.splits, self.config)[1]
            cache[source] = self.splits.in_rows(self.task.level, predictions)
        return cache[source]

    # Which items each model met.

    @property
    def final_fold(self) -> int:
        # The fold whose items `run.model()` learned from, or FINAL for all of them.
        return self.results["final"]

    @property
    def final_title(self) -> str:
        # Name what predicts new graphs, for a menu or a caption.
        items = f"{self.task.level.noun}s"
        folds = self.results["learned_from"]
        if len(folds) > 1:
            return f"Final: the mean of the {len(folds)} folds' models"
        if folds == [FINAL]:
            gaps = self.task.known and not self.task.known.known.any(1).all()
            return f"Final: trained on all {'labelled ' if gaps else ''}{items}"
        if len(self.splits.folds) > 1:
            return "Final: that of fold 0"
        return f"Final: never saw the test {items}"

    @property
    def explained_by_default(self) -> str:
        # Which model explains an item unless one is chosen: "held-out" or "final".
        return self.results["explained"]

    def held_out_folds(self, items: ArrayLike) -> list[int | None]:
        # Return, for each of these items, the first fold that tested it.
        level = self.task.level
        first = np.full(len(level.mapped), None)
        if level.mapped is level:
            for fold in reversed(self.splits.folds):
                first[fold.test] = fold.number
        return first[np.asarray(items)].tolist()

    def train_indices(self, fold: int | None = None) -> np.ndarray:
        # Return the items whose targets one fold's model, by default `run.model()`, learned from.
        fold = self.final_fold if fold is None else fold
        if fold == FINAL:
            return self.learned_from(None)
        if self.config.mode == "supervised":
            return self.splits.folds[fold].train
        return self.task.level.train_indices(self.splits.folds[fold])

    def learned_from(self, fold: int | None) -> np.ndarray:
        # Return the items whose targets `predict(..., fold)` has learned from.
        folds = self.results["learned_from"] if fold is None else [fold]
        if folds == [FINAL]:
            return self.task.known.labelled if self.task.known else np.arange(len(self.task.level))
        return np.unique(np.concatenate([self.train_indices(number) for number in folds]))

    # The models.

    @property
    def model_problem(self) -> str:
        # Why the finished run's model cannot be used, or "".
        return self._code_problem if self.folder.has(RESULTS) else ""

    @cached_property
    def _code_problem(self) -> str:
        return stored_models.code_problem(self)

    def trained_network(self, fold: int | None = None) -> TrainedNetwork:
        # Load a fresh copy of one network.
        return stored_models.load_network(self, fold)

    def ensemble(self, fold: int | None = None) -> TrainedNetwork:
        # Return the networks whose mean predicts. They are shared, so do not change them.
        if fold not in self._ensembles:
            self._ensembles[fold] = stored_models.load_ensemble(self, fold)
        return self._ensembles[fold]

    def predictor(self, fold: int | None = None) -> Model:
        # Return the model behind `predict` and `trust`.
        if fold not in self._predictors:
            self._predictors[fold] = stored_models.load_predictor(self, self.ensemble(fold), fold)
        return self._predictors[fold]

    def model(self, fold: int | None = None) -> Model:
        """Return a fresh copy of one fold's model, by default the first's.

        Its `network` is a plain torch module. The folds of an unsupervised run share one encoder,
        and each has its own linear probe.
        """
        network = self.trained_network(fold)
        if fold is None and self.plan.supervised and len(self.results["predicting"]) > 1:
            fold = self.final_fold
        return replace(self.predictor(fold), networks=network)

    def loss_weights(self, fold: int | None = None) -> dict[str, np.ndarray]:
        """Return what your own `loss` learned, if it has parameters: its last `state_dict`."""
        if not self.loss_name:
            raise LabError("This run did not train with a loss of your own.")
        return self.weights(f"objective.{model_name(self.trained_network(fold).fold)}.loss")

    def save_model(self, path: str | Path, *, by: str = "network") -> None:
        """Write the model as one file for `load_model`, which holds none of the training graphs.

        With `by="blend"` or `by="forest"` the file holds the forests too, and predicts that way.
        A forest's leaves hold training values.
        """
        if self.task.level.mapped is not self.task.level:
            raise LabError(
                "A link model needs its graph, which a model file leaves out. Share the run."
            )
        if self.task.known is None:
            raise LabError(f"{self.dataset_name} has no targets, so there is nothing to predict.")
        model = replace(self.predictor(), training_items=None)
        model.by = model.checked_predictor(by)
        if by == "network":
            model.forests = ()
        model.calibrate = partial(stored_models.calibrate, self, model)
        model_file.save_model(model, self.record, path)

    # Embeddings and attention.

    @property
    def sources(self) -> list[str]:
        """Where this run's embeddings can come from. The first is the default."""
        return ["table", "encoder"] if self.config.has_table else ["encoder"]

    @property
    def has_untrained(self) -> bool:
        # Whether the source "untrained" gives the embeddings from before training.
        return self.has_output(f"{self.task.level.maps[0]}.untrained")

    def checked_source(self, source: str | None, fold: int | None = None) -> str:
        if source not in (None, *self.sources) and not (
            source == "untrained" and self.has_untrained
        ):
            raise LabError(f"source must be {' or '.join(self.sources)} here; got {source!r}.")
        if fold is not None:
            self.ensemble(fold)  # which refuses a fold that the run does not have
        return source or self.sources[0]

    def graph_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """Return (graphs, width), in the dataset's order: each graph's node embeddings, pooled."""
        return self.task.level.by_graph(self.item_embeddings(source, fold))

    def item_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        source = self.checked_source(source, fold)
        if fold is None or source != "encoder":
            return self.stored_embeddings(source)
        return self.ensemble(fold).embeddings(self.data)

    def node_embeddings(self, source: str | None = None, fold: int | None = None) -> np.ndarray:
        """Return (nodes, width), graph after graph."""
        source = self.checked_source(source, fold)
        if source == "table":
            return self.array("weights", "table")
        if source == "untrained":
            return TrainedNetwork(self.plan, self.plan.learner().model).node_embeddings(self.data)
        if fold is None and self.has_output("nodes.encoder"):
            return self.array("outputs", "nodes.encoder")
        return self.ensemble(fold).node_embeddings(self.data)

    def attention(self, graph: Name = 0, fold: int | None = None) -> pd.DataFrame:
        """Return each node's weights on itself and on the neighbours that it drew.

        Repeated draws are merged and counted in `draws`. A neighbour that was not drawn has no
        row. Nodes have the user's ids. Hop, step and head count from 1.

        Args:
            graph: A position, or an id given as text.
            fold: The fold whose model to use. By default it is the one that held the graph out.

        Example:
            >>> run.attention(0).query("hop == 1 and node == 3")
        """
        position = self.data.position(graph)
        table = attention_table(self, [position], fold)
        names = pd.Series(self.data.node_names(position)).to_numpy()
        return table.assign(node=names[table["node"]], neighbor=names[table["neighbor"]])

    # New graphs.

    def predict(
        self, graphs: Any, fold: int | None = None, *, by: str = "network", **reading: Any
    ) -> np.ndarray:
        """Predict each new graph's class or number, as the user wrote them.

        Several targets get a column each. A node task has a row for each of the graphs' nodes.
        `export.predictions` adds the ids.

        Args:
            graphs: Anything that `load_dataset` reads, or one SMILES. A link run takes pairs of
                node ids, and gives each a score from 0 to 1.
            fold: One fold's model, in place of the mean of them all.
            by: "network", "forest" or "blend".
            **reading: The arguments of `load_dataset`, such as `skip_invalid=True`.

        Example:
            >>> run = lab.train(lab.example_path("molecules"), epochs=2)
            >>> run.predict(["CCO", "c1ccccc1"], by=run.best)
        """
        data = self._read_for_prediction(graphs, fold, reading)
        return self.predictor(fold).predict(data, by=by)

    def predict_proba(
        self, graphs: Any, fold: int | None = None, *, by: str = "network", **reading: Any
    ) -> np.ndarray:
        """Return (graphs, classes), or (graphs, targets, classes), in `data.classes` order."""
        data = self._read_for_prediction(graphs, fold, reading)
        return self.predictor(fold).predict_proba(data, by=by)

    def trust(
        self,
        graphs: Any,
        level: float = 0.9,
        *,
        fold: int | None = None,
        by: str = "network",
        **reading: Any,
    ) -> pd.DataFrame:
        """Predict new graphs, and say how far to trust each prediction.

        `low` and `high`, or the `plausible` classes, should hold the truth for `level` of new
        items. `spread` is the standard deviation over the run's models, in log units for a target
        on a log scale. A molecule gets the `nearest` training molecule and its Tanimoto
        `similarity`. Any other item gets a `distance` from the training embeddings, where 1 is
        further than 99% of those are from each other. An item with a `reason` to doubt its
        prediction is `unfamiliar`. A table's other columns are kept.

        Args:
            graphs, fold, by, **reading: As for `predict`.
            level: The share of new items whose truth the bounds should hold.

        Example:
            >>> table = run.trust(["CCO", "c1ccccc1"], level=0.95)
            >>> table[~table["unfamiliar"]]
        """
        return self.predictor(fold).trust(graphs, level, by=by, **reading)

    def suggest(self, node: Name, count: int = 10) -> pd.DataFrame:
        """List a node's likeliest missing links, with `common_neighbors` or `paths_of_three`."""
        level = self.task.level
        if not isinstance(level, Links):
            raise LabError('Only a run with task="links" can suggest links.')
        return level.suggest(node, count, self.predict)

    def embed(self, graphs: Any, fold: int | None = None, **reading: Any) -> np.ndarray:
        """Return (graphs, width) for new graphs. Compare them with the `"encoder"` embeddings."""
        data = self.read_new(graphs, fold, **reading)
        self._warn_of_table()
        self.vocabulary.check(data)
        return self.ensemble(fold).embeddings(data)

    def read_new(self, graphs: Any, fold: int | None = None, **reading: Any) -> GraphDataset:
        # Read new graphs as the run's own were read.
        return self.predictor(fold).read(graphs, **reading)

    def _read_for_prediction(
        self, graphs: Any, fold: int | None, reading: dict[str, Any]
    ) -> GraphDataset:
        data = self.read_new(graphs, fold, **reading)
        if self.task.known is None:
            raise LabError(nothing_to_predict(self.data))
        self._warn_of_table()
        self.warn_if_seen(data, fold)
        return data

    def _warn_of_table(self) -> None:
        if self.config.has_table:
            warn("The node table has no rows for new graphs, so they go through the encoder.")

    def warn_if_seen(self, new: GraphDataset, fold: int | None) -> None:
        if len(self.splits.folds) < 2 or self.task.level.transductive:
            return
        networks = self.ensemble(fold)
        trained_on = self.data.subset(self.learned_from(fold))
        seen = count_among(new, trained_on, lambda data: networks.inputs(data).keys[:-1])
        if seen:
            warn(
                f"The model trained on {seen:,} of these {len(new):,} graphs, so it will look "
                "better on them than it is. run.predictions() has each graph of the run as "
                "predicted by the fold that held it out."
            )

    # The arrays in the folder.

    def stored_embeddings(self, source: str) -> np.ndarray:
        return self.array("outputs", f"{self.task.level.maps[0]}.{source}")

    def has_output(self, name: str) -> bool:
        self.require_finished()
        return bool(self.folder.read_arrays("outputs.safetensors", name))

    def array(self, file: str, name: str) -> np.ndarray:
        self.require_finished()
        with self.folder.reading(f"{file}.safetensors"):
            return self.folder.read_arrays(f"{file}.safetensors", name)[""]

    def weights(self, name: str) -> dict[str, np.ndarray]:
        return self.folder.read_arrays("weights.safetensors", f"{name}.")

    def __repr__(self) -> str:
        score = f", {self.score}" if self.state == "finished" and self.score else ""
        return f"<Run {self.name!r}: {self.state}{score}>"

    def _repr_html_(self) -> str:
        status = self.folder.status()
        training = f"{status['seconds']:.0f} s on {status.get('device', self.config.device)}"
        inputs = self.input_sentence
        html = html_table(
            ["Run", "State", "Epochs", "Training", "Id", "Input"],
            [[self.name, status["state"], status["epoch"], training, self.path.name, inputs]],
        )
        if status["state"] != "finished" or not self.scores:
            return html
        html += self.scores._repr_html_()
        if self.task.target.columns > 1:
            html += self.target_scores._repr_html_()
        if self.has_forest:
            call = f'run.predict(new, by="{self.best}")'
            html += f"<p>{self.recommendation} <code>{call}</code></p>"
        return html
