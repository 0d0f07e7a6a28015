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
from typing import Any

from u2gnn_lab.display import html_table
from u2gnn_lab.errors import LabError
from u2gnn_lab.files import write_output


@dataclass(frozen=True)
class Option:
    """What is known about one field of `Config`."""

    default: Any
    help: str
    group: str
    symbol: str = ""  # the paper's
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    only: str = ""  # the one mode in which it has an effect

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
    mode: str = _option(
        "Task", "supervised",
        "Learn from the targets, or without them.",
        choices=("supervised", "unsupervised"))
    preset: str = _option(
        "Task", "paper",
        "Where unset values come from: the model as published; plus, which is deeper; or full, "
        "which also reads edges and atoms.",
        choices=("paper", "plus", "full"))
    task: str = _option(
        "Task", "auto", "Whether the targets are classes or numbers. auto goes by their values.",
        choices=("auto", "classification", "regression"))

    steps: int = _option(
        "Model", 2, "How many times the block refines a node's sequence.",
        symbol="T", low=1, high=32)
    neighbors: int = _option(
        "Model", 4, "Neighbours drawn for each node.",
        symbol="N", low=1, high=128)
    hidden: int = _option(
        "Model", 1024, "Width of the feed-forward layer inside the block.",
        symbol="k", low=1, high=8192)
    coordinates: bool = _option(
        "Model", False, "Tell attention each token's position and the step (equation 8).",
        symbol="p")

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

    width: int = _option(
        "Extensions", 0,
        "Project the features to this width first. 0 keeps their own width, as the paper does.",
        symbol="d", low=0, high=1024)
    hops: int = _option(
        "Extensions", 1, "Stacked blocks. Each sees one hop further, and each is read out.",
        low=1, high=16)
    heads: int = _option(
        "Extensions", 1, "Attention heads. They divide the width between them.", low=1, high=16)
    degree_encoding: bool = _option(
        "Extensions", False, "Add the log of a node's degree, which sampling hides.")
    walks: int = _option(
        "Extensions", 0,
        "Add the chance that a random walk of 2 to this many steps returns, which shows rings.",
        low=0, high=16)
    scale_sums: bool = _option(
        "Extensions", False, "Divide each graph's sum by the training graphs' mean size.")
    exact_neighbors: bool = _option(
        "Extensions", False, "A node with at most N neighbours reads each exactly once.")
    prenorm: bool = _option(
        "Extensions", False, "Put each norm before its sublayer, which lets more hops train.")
    residual: bool = _option(
        "Extensions", True,
        "Add a token to what it attends to (equation 3). Without, its own state passes only "
        "through attention.")
    readout: int = _option(
        "Extensions", 0, "Width of one more layer on each node before the sum. 0 has none.",
        low=0, high=4096)

    epochs: int = _option("Training", 50, "Passes over the training data.", low=1, high=10_000)
    batch_size: int = _option(
        "Training", 4,
        "Graphs per update; nodes for a node task, and for the paper's unsupervised objective.",
        low=1, high=65_536)
    learning_rate: float = _option(
        "Training", 5e-4, "Adam's step size.", symbol="lr", low=1e-8, high=1.0)
    schedule: str = _option(
        "Training", "constant", "How the learning rate changes over the epochs.",
        choices=("constant", "cosine"))
    weight_decay: float = _option(
        "Training", 0.0, "Shrink the weights at each update, as AdamW does.", low=0.0, high=1.0)
    clip: float = _option(
        "Training", 0.0, "Largest gradient norm of a fold's model. 0 does not clip.",
        low=0.0, high=1000.0)
    input_dropout: float = _option(
        "Training", 0.0, "Dropout on the node features.", low=0.0, high=0.9)
    block_dropout: float = _option(
        "Training", 0.0, "Dropout inside the block. Slow, as equal tokens no longer merge.",
        low=0.0, high=0.9)
    dropout: float = _option(
        "Training", 0.5, "Dropout on the embedding.", low=0.0, high=0.9, only="supervised")
    label_smoothing: float = _option(
        "Training", 0.1, "Share of the target spread over all classes.",
        low=0.0, high=0.9, only="supervised")
    class_weights: bool = _option(
        "Training", False, "Weight graphs so that every class counts equally.")

    objective: str = _option(
        "Training", "table",
        "table: pick the node's own row (equation 7). masked: predict hidden node features. "
        "own: the function given as `loss`.",
        choices=("table", "masked", "own"), only="unsupervised")
    negatives: str = _option(
        "Training", "uniform",
        "How rival rows are drawn. log-uniform is the authors' code, and leaks file order.",
        choices=("uniform", "log-uniform"), only="unsupervised")
    negative_samples: int = _option(
        "Training", 512, "Rival rows per batch in equation 7.",
        symbol="|V′|", low=1, high=65_536, only="unsupervised")
    mask_rate: float = _option(
        "Training", 0.2, "Share of nodes that the masked objective hides.",
        low=0.01, high=0.9, only="unsupervised")

    folds: int = _option("Evaluation", 10, "Cross-validation folds.", low=2, high=100)
    repeats: int = _option(
        "Evaluation", 1, "Seeds to train on the same folds. Each fold's score is their mean.",
        low=1, high=100)
    metric: str = _option(
        "Evaluation", "accuracy",
        "What the scores measure. Unset, it is the dataset's usual one, or rmse for numbers.",
        choices=("accuracy", "balanced-accuracy", "roc-auc", "average-precision", "rmse", "mae",
                 "r2"))
    validation: float = _option(
        "Evaluation", 0.1, "Share of each fold's training graphs held back to choose the epoch.",
        low=0.01, high=0.5, only="supervised")
    selection: str = _option(
        "Evaluation", "metric",
        "Choose the epoch by the validation metric (ties go to the lower loss), or by the loss.",
        choices=("metric", "loss"), only="supervised")
    burn_in: float = _option(
        "Evaluation", 0.0,
        "Share of the epochs that cannot be chosen. A small validation set likes some by luck.",
        low=0.0, high=1.0, only="supervised")

    seed: int = _option(
        "Compute", 0, "Fixes the folds, the initial weights and every draw.",
        low=0, high=2**32 - 1)
    device: str = _option("Compute", "auto", "Where to train. auto takes CUDA when present.")
    trainer: str = _option(
        "Compute", "auto",
        "fast: the engine. autograd: the model as written. auto takes the engine if it computes "
        "the same.",
        choices=("auto", "fast", "autograd"))
    group_size: int = _option(
        "Compute", 16, "Most folds trained side by side. Lower it to save memory.",
        low=1, high=128, only="supervised")
    # fmt: on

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

    def replace(self, **changes: Any) -> Config:
        """A copy with these fields changed."""
        for name in changes.keys() - OPTIONS.keys():
            close = difflib.get_close_matches(name, OPTIONS, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(OPTIONS)}."
            raise LabError(f"There is no setting called {name}. {hint}")
        return replace(self, **changes)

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

    def resolve(self, dataset: str | None = None) -> Config:
        """Fill every unset field. `dataset` is a catalogue name, for the paper's own choices."""
        chosen = self.to_dict()
        values = {name: option.default for name, option in OPTIONS.items()} | chosen
        values |= PRESETS[values["preset"]][values["mode"]] | chosen
        if values["mode"] == "unsupervised" and values["objective"] == "table":
            values |= {"batch_size": 128} | PAPER_UNSUPERVISED.get(dataset or "", {}) | chosen
            if values["hops"] > 1:
                raise LabError("The table objective sees one hop: set hops=1 or objective=masked.")
        if 0 < values["width"] < 3:
            raise LabError("width must be 0 or at least 3: LayerNorm erases narrower vectors.")
        return Config(**values)

    def __repr__(self) -> str:
        return f"Config({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items())})"

    def _repr_html_(self) -> str:
        rows = [
            (name, OPTIONS[name].symbol, value, OPTIONS[name].help)
            for name, value in self.to_dict().items()
            if OPTIONS[name].only in ("", self.mode or OPTIONS["mode"].default)
        ]
        return html_table(["Setting", "Symbol", "Value", "Meaning"], rows)


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Config)}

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
    "width": 64,
    "edges": True,
    "atom_features": True,
    "exact_neighbors": True,
    "prenorm": True,
    "batch_size": 32,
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
        "supervised": _FULL | {"epochs": 60, "dropout": 0.1, "burn_in": 0.75},
        "unsupervised": _FULL | {"epochs": 20, "objective": "masked"},
    },
}

# What `full` changes for a node task. `tasks.levels.Nodes.settings` chooses among these.
_ON_NODES = {
    "walks": 0,
    "scale_sums": False,
    "batch_size": 65_536,
    "dropout": 0.5,
    "weight_decay": 1.0,
    "burn_in": 0.0,
    "group_size": 1,
}
# fmt: off
FULL_ON_NODES: dict[str, dict[str, Any]] = {
    # The residual path would learn a few labels by heart, from each node's own features.
    "few labels": _ON_NODES | {
        "residual": False, "prenorm": False, "hidden": 8, "input_dropout": 0.8, "clip": 0.0,
        "epochs": 100,
    },
    "many labels": _ON_NODES | {
        "hops": 8, "width": 32, "hidden": 32, "learning_rate": 0.01, "label_smoothing": 0.0,
        "epochs": 110,
    },
    "unsupervised": {
        "walks": 0, "scale_sums": False, "batch_size": 65_536, "hops": 2, "epochs": 100,
    },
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
