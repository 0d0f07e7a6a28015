"""Every hyperparameter, once.

The command-line flags, the dashboard's form and docs/configuration.md are all built from the
fields of `Config`.
"""

from __future__ import annotations

import difflib
import json
import os
import re
from dataclasses import dataclass, field, fields, replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from u2gnn_lab._util.display import html_table
from u2gnn_lab._util.files import write_output
from u2gnn_lab.errors import LabError
from u2gnn_lab.presets import FULL_VARIANTS, PAPER_UNSUPERVISED, PRESETS

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset


@dataclass(frozen=True)
class Option:
    """A setting's default, help and allowed values. Its flag and its control are built from it."""

    default: Any
    help: str
    group: str
    symbol: str = ""  # in the paper
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    only: str = ""  # the one mode in which it has an effect
    objectives: tuple[str, ...] = ()  # the only objectives with which it has an effect
    network: bool = False  # it shapes U2GNN, and reaches another network only as a keyword
    everyday: bool = False  # it is shown first

    @property
    def type(self) -> type:
        return type(self.default)

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.type in (int, float):
            kind = "a whole number" if self.type is int else "a number"
            return f"{kind} from {self.low} to {self.high}"
        return "true or false" if self.type is bool else "auto, cpu, cuda or cuda:N"

    def check(self, name: str, value: Any) -> Any:
        """Return the value as a plain Python one, or refuse it."""
        if self.type is bool:
            valid = value in (True, False)
        elif self.type is str:
            pattern = "|".join(self.choices) or r"auto|cpu|cuda(:\d+)?"
            valid = bool(re.fullmatch(pattern, str(value)))
        else:
            number = isinstance(value, Integral if self.type is int else Real)
            valid = number and not isinstance(value, bool) and self.low <= value <= self.high
        if not valid:
            raise LabError(f"{name} must be {self.allowed}; got {value!r}.")
        return self.type(value)


def flag(name: str) -> str:
    """Return a setting's command-line flag."""
    return "--" + name.replace("_", "-")


def _option(group: str, default: Any, help: str, **more: Any) -> Any:
    return field(default=None, metadata={"option": Option(default, help, group, **more)})


# Each declares a setting of one group, from its default in the preset `paper` and its help.
_task = partial(_option, "Task")
_features = partial(_option, "Features")
_model = partial(_option, "Model", network=True)
_training = partial(_option, "Training")
_regularisation = partial(_option, "Regularisation")
_objective = partial(_option, "Objective", only="unsupervised")
_evaluation = partial(_option, "Evaluation")
_compute = partial(_option, "Compute")

_CLASS_METRICS = "accuracy", "balanced-accuracy", "roc-auc", "average-precision"
_NUMBER_METRICS = "rmse", "mae", "r2", "relative-rmse", "relative-mae"
_LINK_METRICS = "mrr", "hits@20", "hits@100"


@dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    """Hold the settings of a run.

    A setting that you leave out is unset, and training fills it in from the preset, the mode and
    the dataset. `resolve` shows the values that it would choose.

    Args:
        mode: "supervised" learns from the targets, and "unsupervised" without them.
        preset: Where unset values come from: "full" (the default), "plus" or "paper".
        epochs: How many passes to make over the training data.
        folds: How many folds of cross-validation to score the model on.
        seed: Fixes the folds, the initial weights and every random draw.
        **settings: Any other setting. `Config().resolve()` in a notebook explains them all, as
            does docs/configuration.md.

    Example:
        >>> config = lab.Config(preset="plus", epochs=20)
        >>> config.resolve("MUTAG").hops
        3
    """

    # The everyday settings.
    mode: str = _task(
        "supervised",
        "Learn from the targets, or without them.",
        choices=("supervised", "unsupervised"),
        everyday=True,
    )
    preset: str = _task(
        "full",
        "Where unset values come from. full is the strongest, and adapts to the data. paper is "
        "the model as published, and plus lies between.",
        choices=("full", "plus", "paper"),
        everyday=True,
    )
    task: str = _task(
        "auto",
        "Predict classes, numbers, or one graph's links. auto decides from the targets' values.",
        choices=("auto", "classification", "regression", "links"),
        everyday=True,
    )
    hops: int = _model(
        1, "Stacked blocks. Each lets a node see one edge further.", low=1, high=16, everyday=True
    )
    width: int = _model(
        0,
        "Length of each node's vector. 0 keeps the number of features, as the paper does.",
        symbol="d",
        low=0,
        high=1024,
        everyday=True,
    )
    neighbors: int = _model(
        4, "Neighbours sampled for each node.", symbol="N", low=1, high=128, everyday=True
    )
    steps: int = _model(
        2, "How many times each block is applied.", symbol="T", low=1, high=32, everyday=True
    )
    epochs: int = _training(50, "Passes over the training data.", low=1, high=10_000, everyday=True)
    batch_size: int = _training(
        4,
        "Graphs per update. In a node task, and for the table objective, it counts nodes.",
        low=1,
        high=100_000_000,
        everyday=True,
    )
    learning_rate: float = _training(
        5e-4, "Adam's step size.", symbol="lr", low=1e-8, high=1.0, everyday=True
    )
    folds: int = _evaluation(
        10, "Parts to split the data into. Each is tested once.", low=2, high=100, everyday=True
    )
    metric: str = _evaluation(
        "accuracy",
        "What the scores measure. If unset, it is chosen to suit the targets.",
        choices=(*_CLASS_METRICS, *_NUMBER_METRICS, *_LINK_METRICS),
        everyday=True,
    )
    seed: int = _compute(
        0, "Fixes the folds, weights and random draws.", low=0, high=2**32 - 1, everyday=True
    )
    device: str = _compute("auto", "Where to train. auto uses a GPU if it can.", everyday=True)

    # The rest.
    log_scale: bool = _task(
        False,
        "Learn and score the logarithm of a positive target that spans orders of magnitude. "
        "Predictions stay in its own units.",
    )

    features: str = _features(
        "auto",
        "What describes a node. auto uses its label and attributes, or its degree if it has "
        "neither. On the paper's datasets, auto uses what the paper used.",
        symbol="X",
        choices=("auto", "labels", "degree", "attributes", "all"),
    )
    degree_buckets: int = _features(
        64, "Most columns for the one-hot degree. Large degrees share one.", low=4, high=1024
    )
    max_labels: int = _features(
        0, "Keep this many of the commonest node labels. 0 keeps all.", low=0, high=1000
    )
    edges: bool = _features(False, "Let the model read each edge's label and attributes.")
    atom_features: bool = _features(
        False,
        "Give atoms their charge, hydrogens, hybridisation, aromaticity, rings and chirality.",
    )
    degree_encoding: bool = _features(False, "Add the log of each node's degree as a feature.")
    walks: int = _features(
        0,
        "Add the chance that a random walk of 2 to this many steps returns, which reveals rings.",
        low=0,
        high=16,
    )
    positions: int = _features(
        0,
        "For a node task on one graph, add up to this many eigenvectors, which reveal its "
        "communities. The model then predicts only on that graph.",
        low=0,
        high=128,
    )

    hidden: int = _model(
        1024, "Width of each block's feed-forward layer.", symbol="k", low=1, high=8192
    )
    heads: int = _model(1, "Attention heads. They divide the width between them.", low=1, high=16)
    coordinates: bool = _model(
        False, "Tell attention each token's position and the step (equation 8).", symbol="p"
    )
    exact_neighbors: bool = _model(False, "A node with at most N neighbours reads each once.")
    prenorm: bool = _model(False, "Apply LayerNorm before each sublayer, so more hops train well.")
    residual: bool = _model(True, "Add a skip connection around attention (equation 3).")
    identity_init: bool = _model(
        False, "Start each block as a plain mean of its tokens, and not with random weights."
    )
    readout: int = _model(
        0, "Width of one more layer on each node before the sum. 0 has none.", low=0, high=4096
    )
    scale_sums: bool = _model(False, "Divide each graph's sum by the training graphs' mean size.")
    mean_pool: bool = _model(
        False, "Predict from the mean over a graph's nodes as well as their sum.", only="supervised"
    )

    schedule: str = _training(
        "constant",
        "How the learning rate changes. one-cycle rises for a tenth of the steps, then falls.",
        choices=("constant", "cosine", "one-cycle"),
    )
    class_weights: bool = _training(False, "Weight the loss so that every class counts equally.")
    label_share: float = _training(
        1.0, "Share of each fold's training and validation labels to use.", low=1e-4, high=1.0
    )
    freeze: bool = _training(
        False, "Train only the last layer, and keep the encoder from `init`.", only="supervised"
    )
    self_training: bool = _training(
        False, "When classifying nodes, also train on the model's own guesses.", only="supervised"
    )
    ensemble: int = _training(
        1,
        "Average at least this many models. With fewer folds than this, each trains several.",
        low=1,
        high=100,
        only="supervised",
    )

    weight_decay: float = _regularisation(
        0.0, "Shrink the weights at each update, as AdamW does.", low=0.0, high=1.0
    )
    clip: float = _regularisation(
        0.0, "Clip the gradient to this norm. 0 does not clip.", low=0.0, high=1000.0
    )
    input_dropout: float = _regularisation(
        0.0, "Dropout on the node features.", low=0.0, high=0.9, network=True
    )
    block_dropout: float = _regularisation(
        0.0, "Dropout inside the block. It slows training.", low=0.0, high=0.9, network=True
    )
    dropout: float = _regularisation(
        0.5, "Dropout on the embedding.", low=0.0, high=0.9, only="supervised", network=True
    )
    label_smoothing: float = _regularisation(
        0.1, "Share of the target spread over all classes.", low=0.0, high=0.9, only="supervised"
    )

    objective: str = _objective(
        "table",
        "What the encoder learns to predict. table: which node it is reading (equation 7). "
        "context: the node's kind of neighbourhood. descriptors: that, and a molecule's computed "
        "properties. statistics: a graph's counts of each kind of neighbourhood. views: which "
        "node of a noisy copy is the same one. correlation: its own encoding in such a copy. "
        "masked: hidden features. own: whatever `loss` asks.",
        choices=(
            "table",
            "context",
            "descriptors",
            "statistics",
            "views",
            "correlation",
            "masked",
            "own",
        ),
    )
    probe_scaling: bool = _objective(False, "Standardise the embeddings before the linear probe.")
    negatives: str = _objective(
        "uniform",
        "How the table's negative samples are drawn. log-uniform, as in the authors' code, leaks "
        "the order of the file.",
        choices=("uniform", "log-uniform"),
        objectives=("table",),
    )
    negative_samples: int = _objective(
        512,
        "The table's negative samples per batch, in equation 7.",
        symbol="|V′|",
        low=1,
        high=65_536,
        objectives=("table",),
    )
    mask_rate: float = _objective(
        0.2, "Share of nodes whose features are hidden.", low=0.01, high=0.9, objectives=("masked",)
    )

    repeats: int = _evaluation(
        1, "Seeds to train on the same folds. Each fold's score is their mean.", low=1, high=100
    )
    non_edges: str = _evaluation(
        "random",
        "The negative examples for links: any unlinked pairs, or harder ones that are two hops "
        "apart (three on a two-sided graph).",
        choices=("random", "two-hop"),
    )
    validation: float = _evaluation(
        0.1,
        "Share of each fold's training items held back to choose the epoch.",
        low=0.01,
        high=0.5,
        only="supervised",
    )
    selection: str = _evaluation(
        "metric",
        "Choose the epoch by the validation metric (ties go to the lower loss), or by the loss.",
        choices=("metric", "loss"),
        only="supervised",
    )
    burn_in: float = _evaluation(
        0.0,
        "Never choose an epoch from this first share of training. On a small validation set, an "
        "early epoch can score best by chance.",
        low=0.0,
        high=1.0,
        only="supervised",
    )

    trainer: str = _compute(
        "auto",
        "autograd runs the training loop as written, and fast runs the engine. auto uses the "
        "engine for paper and plus, unless you have edited the model.",
        choices=("auto", "fast", "autograd"),
    )
    group_size: int = _compute(
        16,
        "Most models to train side by side. Lower it to save memory. 1 trains them in turn, in one "
        "thread, which a debugger needs.",
        low=1,
        high=128,
    )

    # The fields that `resolve` filled without seeing the data. Training fills them again.
    provisional: frozenset[str] = field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        for name, value in self.to_dict().items():
            object.__setattr__(self, name, OPTIONS[name].check(name, value))

    @property
    def has_table(self) -> bool:
        """Whether a resolved configuration trains the paper's table of node embeddings."""
        return self.mode == "unsupervised" and self.objective == "table"

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that are set."""
        return {name: getattr(self, name) for name in OPTIONS if getattr(self, name) is not None}

    @property
    def chosen(self) -> Config:
        # Only what the user set, without what `resolve` guessed.
        return Config(**{k: v for k, v in self.to_dict().items() if k not in self.provisional})

    def read(self, data: GraphDataset) -> GraphDataset:
        # Return the data with its targets read as `task` says.
        from u2gnn_lab.tasks import links, numbers  # they are slow to import

        if self.task == "links" or data.level == "links":
            return links.as_task(data, self)
        if self.task not in (None, "auto"):
            data = data.with_task(self.task)
        if data.classes:
            return data
        return numbers.with_log_scale(data, self.log_scale is not False)

    def replace(self, **changes: Any) -> Config:
        """Return a copy with these settings changed."""
        for name in changes.keys() - OPTIONS.keys():
            close = difflib.get_close_matches(name, OPTIONS, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(OPTIONS)}."
            raise LabError(f"There is no setting called {name}. {hint}")
        return replace(self, **changes, provisional=self.provisional.difference(changes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fields that are set as JSON, which `Config.load` and `--config` read."""
        write_output(path, json.dumps(self.to_dict(), indent=2) + "\n")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Config:
        """Read the settings in a JSON file, such as `{"preset": "plus", "epochs": 20}`."""
        try:
            settings = json.loads(Path(path).expanduser().read_bytes())
        except OSError as error:
            raise LabError(f"Cannot read settings from {path}: {error.strerror}.") from error
        except ValueError as error:
            raise LabError(f"{path} is not JSON, as settings must be: {error}.") from error
        if not isinstance(settings, dict):
            raise LabError(f'{path} must hold one object, as in {{"epochs": 20}}.')
        try:
            return Config().replace(**settings)
        except LabError as error:
            raise LabError(f"{path}: {error}") from error

    def resolve(self, dataset: Any = None, *, model: Any = None, loss: Any = None) -> Config:
        """Fill every unset field exactly as `train` would, for this dataset, model and loss.

        Without a dataset, or for one that is yet to be downloaded, the values are those for graphs
        with classes, and `train` decides them again when it sees the data.
        """
        values, _ = self.resolved(dataset, model, loss)
        without_data = dataset is None or _not_downloaded(dataset)
        guessed = values.keys() - self.chosen.to_dict().keys() if without_data else ()
        return Config(**values, provisional=frozenset(guessed))

    def resolved(self, dataset: Any, model: Any, loss: Any) -> tuple[dict[str, Any], list[str]]:
        # Return every value, and the variants of `full` used. Each step overrides those before.
        from u2gnn_lab.model.loading import is_u2gnn, load_model, network_defaults

        chosen = self.chosen.to_dict()
        mode, preset = (chosen.get(name, OPTIONS[name].default) for name in ("mode", "preset"))
        if loss is not None and mode == "unsupervised":
            chosen["objective"] = "own"
        values = {name: option.default for name, option in OPTIONS.items()} | PRESETS[preset][mode]
        variants, name, item = [], _not_downloaded(dataset), "graph"
        if dataset is not None and not name:
            from u2gnn_lab.data.load import as_dataset  # these are slow to import
            from u2gnn_lab.tasks import Task

            task = Task.of(self.read(as_dataset(dataset, None)))
            name, item = task.level.data.catalogue_name or "", task.level.noun
            if preset == "full":
                wanted = chosen.get("objective")
                variants = task.variants(mode, wanted, (values | chosen)["label_share"])
            for variant in variants:
                values |= FULL_VARIANTS[variant]
            values |= task.settings(values | chosen, is_u2gnn(load_model(model)), loss is not None)
            chosen["metric"] = task.checked_metric((values | chosen)["metric"])
            if mode == "unsupervised":
                task.check_objective(values | chosen)
        if mode == "unsupervised" and (values | chosen)["objective"] == "table":
            values |= {"hops": 1, "batch_size": 128} | PAPER_UNSUPERVISED.get(name, {})
            if chosen.get("hops", 1) > 1:
                raise LabError(
                    "The table objective sees one hop: set hops=1, or another objective."
                )
        values |= network_defaults(model, item, mode) | chosen
        if 0 < values["width"] < 3:
            raise LabError("width must be 0 or at least 3: LayerNorm erases narrower vectors.")
        return values, variants

    def __repr__(self) -> str:
        return f"Config({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items())})"

    def _repr_html_(self) -> str:
        rows = [
            (name, OPTIONS[name].symbol, value, OPTIONS[name].help)
            for name, value in self.to_dict().items()
            if OPTIONS[name].only in ("", self.mode or OPTIONS["mode"].default)
        ]
        return html_table(["Setting", "Symbol", "Value", "Meaning"], rows)


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Config) if f.metadata}


def _not_downloaded(dataset: Any) -> str:
    """Return the name of a catalogue set that is yet to be downloaded, or else ""."""
    if not isinstance(dataset, str):
        return ""
    from u2gnn_lab.data.catalogue import find_entry

    entry = find_entry(dataset)
    return entry.name if entry and not entry.available else ""
