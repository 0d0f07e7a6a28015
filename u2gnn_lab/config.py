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
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from u2gnn_lab._util.display import html_table
from u2gnn_lab._util.files import write_output
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

# A setting's default, help and allowed values, from which its flag and its control are built.


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    group: str
    symbol: str = ""  # the paper's
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    only: str = ""  # the one mode in which it has an effect
    objectives: tuple[str, ...] = ()  # the only ones with which it has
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
        """The value as a plain Python one, if it is allowed."""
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
    """A field's command-line flag."""
    return "--" + name.replace("_", "-")


def _option(group: str, default: Any, help: str, **more: Any) -> Any:
    return field(default=None, metadata={"option": Option(default, help, group, **more)})


@dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    """The settings of a run.

    A field left as None is unset: `resolve` fills it from the preset, the mode and the dataset.
    """

    # fmt: off
    # The everyday settings.
    mode: str = _option(
        "Task", "supervised", "Learn from the targets, or without them.",
        choices=("supervised", "unsupervised"), everyday=True)
    preset: str = _option(
        "Task", "full",
        "Where unset values come from. full is the best that we have, and suits itself to the "
        "data. paper is the model as published, and plus lies between.",
        choices=("full", "plus", "paper"), everyday=True)
    task: str = _option(
        "Task", "auto",
        "Predict classes, numbers, or one graph's links. auto goes by the targets' values.",
        choices=("auto", "classification", "regression", "links"), everyday=True)
    hops: int = _option(
        "Model", 1, "Stacked blocks. Each sees one hop further, and each is read out.",
        low=1, high=16, network=True, everyday=True)
    width: int = _option(
        "Model", 0, "Project the features to this width. 0 keeps their own, as the paper does.",
        symbol="d", low=0, high=1024, network=True, everyday=True)
    neighbors: int = _option(
        "Model", 4, "Neighbours drawn for each node.",
        symbol="N", low=1, high=128, network=True, everyday=True)
    steps: int = _option(
        "Model", 2, "How many times the block refines a node's sequence.",
        symbol="T", low=1, high=32, network=True, everyday=True)
    epochs: int = _option(
        "Training", 50, "Passes over the training data.", low=1, high=10_000, everyday=True)
    batch_size: int = _option(
        "Training", 4,
        "Graphs per update; nodes for a node task, and for the paper's unsupervised objective.",
        low=1, high=100_000_000, everyday=True)
    learning_rate: float = _option(
        "Training", 5e-4, "Adam's step size.", symbol="lr", low=1e-8, high=1.0, everyday=True)
    folds: int = _option(
        "Evaluation", 10, "Cross-validation folds.", low=2, high=100, everyday=True)
    metric: str = _option(
        "Evaluation", "accuracy", "What the scores measure. Unset, it suits the targets.",
        choices=("accuracy", "balanced-accuracy", "roc-auc", "average-precision", "rmse", "mae",
                 "r2", "relative-rmse", "relative-mae", "mrr", "hits@20", "hits@100"),
        everyday=True)
    seed: int = _option(
        "Compute", 0, "Fixes the folds, the initial weights and every draw.",
        low=0, high=2**32 - 1, everyday=True)
    device: str = _option(
        "Compute", "auto", "Where to train. auto takes CUDA when present.", everyday=True)

    # The rest.
    features: str = _option(
        "Features", "auto",
        "What describes a node. auto takes labels and attributes, or else the degree; on the "
        "paper's datasets, what the paper used.",
        symbol="X", choices=("auto", "labels", "degree", "attributes", "all"))
    degree_buckets: int = _option(
        "Features", 64, "Most columns for the one-hot degree. Large degrees share one.",
        low=4, high=1024)
    max_labels: int = _option(
        "Features", 0,
        "Keep this many of the commonest node labels and pool the rest. 0 keeps all.",
        low=0, high=1000)
    edges: bool = _option(
        "Features", False, "Add each edge's label and attributes to its neighbour's token.")
    atom_features: bool = _option(
        "Features", False,
        "Give atoms their charge, hydrogens, hybridisation, aromaticity, rings and chirality.")
    degree_encoding: bool = _option(
        "Features", False, "Add the log of a node's degree, which sampling hides.")
    walks: int = _option(
        "Features", 0,
        "Add the chance that a random walk of 2 to this many steps returns, which shows rings.",
        low=0, high=16)

    hidden: int = _option(
        "Model", 1024, "Width of the feed-forward layer inside the block.",
        symbol="k", low=1, high=8192, network=True)
    heads: int = _option(
        "Model", 1, "Attention heads. They divide the width between them.",
        low=1, high=16, network=True)
    coordinates: bool = _option(
        "Model", False, "Tell attention each token's position and the step (equation 8).",
        symbol="p", network=True)
    exact_neighbors: bool = _option(
        "Model", False, "A node with at most N neighbours reads each exactly once.", network=True)
    prenorm: bool = _option(
        "Model", False, "Put each norm before its sublayer, which lets more hops train.",
        network=True)
    residual: bool = _option(
        "Model", True,
        "Add a token to what it attends to (equation 3). Without, its own state passes only "
        "through attention.", network=True)
    readout: int = _option(
        "Model", 0, "Width of one more layer on each node before the sum. 0 has none.",
        low=0, high=4096, network=True)
    scale_sums: bool = _option(
        "Model", False, "Divide each graph's sum by the training graphs' mean size.", network=True)
    mean_pool: bool = _option(
        "Model", False, "The head reads the mean over a graph's nodes, beside their sum.",
        only="supervised", network=True)

    schedule: str = _option(
        "Training", "constant",
        "How the learning rate changes. one-cycle rises for a tenth of the steps, then falls.",
        choices=("constant", "cosine", "one-cycle"))
    class_weights: bool = _option(
        "Training", False, "Weight the items so that every class counts equally.")
    label_share: float = _option(
        "Training", 1.0, "Share of each fold's training and validation labels to use.",
        low=1e-4, high=1.0)
    freeze: bool = _option(
        "Training", False, "Train only the head, and keep the encoder as `init` gives it.",
        only="supervised")
    self_training: bool = _option(
        "Training", False, "On nodes with one class each, also learn from the model's own guesses.",
        only="supervised")
    ensemble: int = _option(
        "Training", 1,
        "The fewest models whose mean predicts. With fewer folds than this, each trains several.",
        low=1, high=100, only="supervised")

    weight_decay: float = _option(
        "Regularisation", 0.0, "Shrink the weights at each update, as AdamW does.",
        low=0.0, high=1.0)
    clip: float = _option(
        "Regularisation", 0.0, "Largest gradient norm of a fold's model. 0 does not clip.",
        low=0.0, high=1000.0)
    input_dropout: float = _option(
        "Regularisation", 0.0, "Dropout on the node features.", low=0.0, high=0.9, network=True)
    block_dropout: float = _option(
        "Regularisation", 0.0, "Dropout inside the block. It is slow.",
        low=0.0, high=0.9, network=True)
    dropout: float = _option(
        "Regularisation", 0.5, "Dropout on the embedding.",
        low=0.0, high=0.9, only="supervised", network=True)
    label_smoothing: float = _option(
        "Regularisation", 0.1, "Share of the target spread over all classes.",
        low=0.0, high=0.9, only="supervised")

    objective: str = _option(
        "Objective", "table",
        "table: pick the node's own row (equation 7). context: pick its kind of neighbourhood. "
        "views: pick it out in another view. masked: predict hidden features. own: `loss`.",
        choices=("table", "context", "views", "masked", "own"), only="unsupervised")
    probe_scaling: bool = _option(
        "Objective", False, "Standardise the embeddings before the linear probe.",
        only="unsupervised")
    negatives: str = _option(
        "Objective", "uniform",
        "How the table's negative samples are drawn. log-uniform is the authors' code, and leaks "
        "file order.", choices=("uniform", "log-uniform"), only="unsupervised",
        objectives=("table",))
    negative_samples: int = _option(
        "Objective", 512, "The table's negative samples per batch, in equation 7.",
        symbol="|V′|", low=1, high=65_536, only="unsupervised", objectives=("table",))
    mask_rate: float = _option(
        "Objective", 0.2, "Share of nodes that the masked objective hides.",
        low=0.01, high=0.9, only="unsupervised", objectives=("masked",))

    repeats: int = _option(
        "Evaluation", 1, "Seeds to train on the same folds. Each fold's score is their mean.",
        low=1, high=100)
    non_edges: str = _option(
        "Evaluation", "random",
        "What links are told from: any pairs, or the harder ones that are two hops apart.",
        choices=("random", "two-hop"))
    validation: float = _option(
        "Evaluation", 0.1, "Share of each fold's training items held back to choose the epoch.",
        low=0.01, high=0.5, only="supervised")
    selection: str = _option(
        "Evaluation", "metric",
        "Choose the epoch by the validation metric (ties go to the lower loss), or by the loss.",
        choices=("metric", "loss"), only="supervised")
    burn_in: float = _option(
        "Evaluation", 0.0,
        "Share of the epochs that cannot be chosen. A small validation set likes some by luck.",
        low=0.0, high=1.0, only="supervised")

    trainer: str = _option(
        "Compute", "auto",
        "fast: the engine. autograd: the loop as written. auto takes the engine for the unedited "
        "paper and plus.", choices=("auto", "fast", "autograd"))
    group_size: int = _option(
        "Compute", 16, "Most folds that the engine trains side by side. Lower it to save memory.",
        low=1, high=128, only="supervised")
    # fmt: on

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
        """The fields that are set."""
        return {name: value for name in OPTIONS if (value := getattr(self, name)) is not None}

    @property
    def chosen(self) -> Config:
        return Config(**{k: v for k, v in self.to_dict().items() if k not in self.provisional})

    def read(self, data: GraphDataset) -> GraphDataset:
        # The data with its targets read as `task` says.
        if self.task != "links" and data.pairs is None:
            return data if self.task in (None, "auto") else data.with_task(self.task)
        from u2gnn_lab.tasks import links  # it is slow to import

        return links.as_task(data, self)

    def replace(self, **changes: Any) -> Config:
        """A copy with these fields changed."""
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
        """The settings in a JSON file, such as `{"preset": "plus", "epochs": 20}`."""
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
        blind = dataset is None or _not_downloaded(dataset)
        unsure = values.keys() - self.chosen.to_dict().keys() if blind else ()
        return Config(**values, provisional=frozenset(unsure))

    def resolved(self, dataset: Any, model: Any, loss: Any) -> tuple[dict[str, Any], list[str]]:
        # The values, and the variants of `full` that they took. Each step overrides those before.
        chosen = self.chosen.to_dict()
        mode, preset = (chosen.get(name, OPTIONS[name].default) for name in ("mode", "preset"))
        if loss is not None and mode == "unsupervised":
            chosen["objective"] = "own"
        values = {name: option.default for name, option in OPTIONS.items()} | PRESETS[preset][mode]
        variants, name = [], _not_downloaded(dataset)
        if dataset is not None and not name:
            from u2gnn_lab.data.load import as_dataset  # these are slow to import
            from u2gnn_lab.model.loading import is_u2gnn, load_model
            from u2gnn_lab.tasks import Task

            task = Task.of(self.read(as_dataset(dataset, None)))
            name = task.level.data.catalogue_name or ""
            if preset == "full":
                wanted = chosen.get("objective")
                variants = task.variants(mode, wanted, (values | chosen)["label_share"])
            for variant in variants:
                values |= FULL_VARIANTS[variant]
            values |= task.settings(values | chosen, is_u2gnn(load_model(model)), loss is not None)
            chosen["metric"] = task.checked_metric((values | chosen)["metric"])
        if mode == "unsupervised" and (values | chosen)["objective"] == "table":
            values |= {"hops": 1, "batch_size": 128} | PAPER_UNSUPERVISED.get(name, {})
            if chosen.get("hops", 1) > 1:
                raise LabError(
                    "The table objective sees one hop: set hops=1, or another objective."
                )
        values |= _network_defaults(model) | chosen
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
    """Its name, if it names such a catalogue set."""
    if not isinstance(dataset, str):
        return ""
    from u2gnn_lab.data.catalogue import find_entry

    return entry.name if (entry := find_entry(dataset)) and not entry.available else ""


def _network_defaults(model: Any) -> dict[str, Any]:
    """Another network's own defaults stand for the settings that its constructor takes."""
    from u2gnn_lab.model.loading import is_u2gnn, keywords_of, load_model

    if is_u2gnn(builder := load_model(model)):
        return {}
    defaults = keywords_of(builder).items()
    return {name: x for name, x in defaults if name in OPTIONS and isinstance(x, int | float)}


_PLUS = {
    "steps": 1,
    "neighbors": 8,
    "hidden": 64,
    "width": 32,
    "hops": 3,
    "heads": 2,
    "degree_encoding": True,
    "walks": 8,
    "scale_sums": True,
    "batch_size": 16,
    "learning_rate": 3e-3,
    "schedule": "cosine",
}

_FULL = _PLUS | {
    "edges": True,
    "atom_features": True,
    "exact_neighbors": True,
    "prenorm": True,
    "epochs": 30,
    "schedule": "one-cycle",
    "weight_decay": 0.1,
    "clip": 1.0,
}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "paper": {"supervised": {}, "unsupervised": {}},  # the defaults above
    "plus": {
        "supervised": _PLUS | {"epochs": 40, "dropout": 0.1},
        "unsupervised": _PLUS | {"epochs": 20, "objective": "masked"},
    },
    "full": {
        "supervised": _FULL | {"mean_pool": True, "dropout": 0.1, "burn_in": 1.0, "ensemble": 2},
        "unsupervised": _FULL | {
            "objective": "context", "probe_scaling": True, "weight_decay": 0.0, "batch_size": 32,
            "epochs": 15,
        },
    },
}  # fmt: skip

# What `full` changes to suit the data. The task chooses among these.
_ON_NODES = {"walks": 0, "scale_sums": False, "mean_pool": False, "batch_size": 65_536}
_LABELLED_NODES = _ON_NODES | {"dropout": 0.5, "weight_decay": 1.0, "burn_in": 0.0}
# Along the residual path, each node's own rich features would drown its neighbours'.
_SMOOTHING = {"residual": False, "prenorm": False, "hidden": 8, "degree_encoding": False}
# fmt: off
FULL_VARIANTS: dict[str, dict[str, Any]] = {
    "graphs": {},
    # No walk features: atom features already encode rings, and rare rings give outliers.
    "molecules": {
        "walks": 0, "neighbors": 4, "hops": 4, "width": 48, "hidden": 96, "readout": 256,
        "batch_size": 32,
    },
    "few labels": _LABELLED_NODES | _SMOOTHING | {
        "input_dropout": 0.8, "self_training": True, "clip": 0.0, "learning_rate": 0.01,
        "schedule": "cosine", "epochs": 80,
    },
    "few features": _LABELLED_NODES | {
        "hops": 8, "hidden": 32, "label_smoothing": 0.0, "learning_rate": 0.01,
        "schedule": "cosine", "epochs": 110,
    },
    "links": {
        "hops": 2, "width": 64, "neighbors": 4, "walks": 0, "edges": False, "scale_sums": False,
        "mean_pool": False, "dropout": 0.0, "input_dropout": 0.7, "label_smoothing": 0.0,
        "learning_rate": 0.01, "epochs": 24, "burn_in": 0.0, "ensemble": 1,
    },
    "context": {"hops": 3, "width": 64, "hidden": 64, "readout": 384},
    "views": _SMOOTHING | {
        "objective": "views", "hops": 2, "width": 64, "readout": 0, "learning_rate": 4e-3,
    },
    "nodes": _ON_NODES | {"epochs": 50},
    "large graph": {"hops": 2, "batch_size": 256, "epochs": 10},
}
# fmt: on

# Section 4.2 of the paper.
PAPER_UNSUPERVISED: dict[str, dict[str, Any]] = {
    "MUTAG": {"coordinates": True},
    "PROTEINS": {"coordinates": True},
    "COLLAB": {"batch_size": 512},
    "DD": {"batch_size": 512},
    "REDDIT-BINARY": {"batch_size": 512},
    "REDDIT-MULTI-5K": {"batch_size": 1024},
}
