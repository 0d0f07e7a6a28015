"""The unit of work: one model with one set of settings, on every fold. And choosing among them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from u2gnn_lab import __version__
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.metrics import measure
from u2gnn_lab.evaluation.selection import best_epochs
from u2gnn_lab.files import atomic
from u2gnn_lab.paths import home

PLACEMENT = ("device", "group_size")
"""The fields that say where and how work is done, not what is computed."""


@dataclass(frozen=True)
class Trial:
    method: str  # a key of `methods.METHODS`
    config: Config
    settings: dict[str, Any] = field(default_factory=dict)  # the method's own, beyond `Config`


class Reading(NamedTuple):
    """What one fold gave."""

    validation: float
    loss: float  # on the validation graphs
    test: float
    chosen: dict[str, Any]  # what the validation graphs chose within the trial: an epoch, or C


@dataclass(frozen=True)
class Record:
    """What a trial gave: a reading for each fold, or else an error."""

    readings: list[Reading] = field(default_factory=list)
    optimistic: dict[str, list[float]] = field(default_factory=dict)  # never used to choose
    seconds: float = 0.0
    device: str = "cpu"
    error: str = ""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        return replace(cls(**stored), readings=[Reading(*one) for one in stored["readings"]])

    def column(self, name: str) -> list[Any]:
        return [getattr(reading, name) for reading in self.readings]


def judge(logits: np.ndarray, y: np.ndarray, config: Config) -> tuple[float, float]:
    """The metric and the cross-entropy of (graphs, classes) logits."""
    logs = special.log_softmax(logits, axis=1)
    importance = 1 / np.bincount(y)[y] if config.class_weights else None
    loss = np.average(-logs[np.arange(len(y)), y], weights=importance)
    return measure(config.metric, y, logs), float(loss)


def best_of(judged: Sequence[tuple[float, float]], selection: str) -> int:
    """Which of these validation (score, loss) pairs wins, by the rule that chooses an epoch."""
    score, loss = np.transpose(judged)
    return int(best_epochs(score, loss, selection))


def choose(records: Sequence[Record], selection: str) -> list[int]:
    """Each fold's best record, by that fold's validation graphs. Empty if every trial failed."""
    usable = [number for number, record in enumerate(records) if not record.error]
    by_fold = zip(*(records[number].readings for number in usable), strict=True)
    return [usable[best_of([(r.validation, r.loss) for r in fold], selection)] for fold in by_fold]


def chosen_readings(records: Sequence[Record], selection: str) -> list[Reading]:
    return [records[best].readings[k] for k, best in enumerate(choose(records, selection))]


class Cache:
    """Finished trials on these graphs and folds, a small JSON file each, named by its content."""

    def __init__(self, data: GraphDataset, splits: Splits, folder: str | Path | None) -> None:
        self.folder = home() / "trials" if folder is None else Path(folder).expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._dataset = data.name
        names = data.catalogue_name, data.label_names, data.attribute_names, len(data.classes)
        digest = hashlib.sha256(json.dumps([names, splits.to_json()["folds"]]).encode())
        structure = data.graph_ptr, data.indptr, data.indices
        for array in (*structure, data.node_labels, data.attributes, data.y):
            digest.update(b"none" if array is None else array.tobytes())
        self._problem = digest.hexdigest()

    def path(self, trial: Trial) -> Path:
        key = hashlib.sha256(json.dumps(self._describe(trial), sort_keys=True).encode())
        return self.folder / f"{trial.method}-{key.hexdigest()[:20]}.json"

    def get(self, trial: Trial) -> Record | None:
        try:
            return Record.from_json(json.loads(self.path(trial).read_bytes())["record"])
        except (OSError, ValueError, LookupError, TypeError):  # absent or damaged: do it again
            return None

    def put(self, trial: Trial, record: Record) -> None:
        stored = {"dataset": self._dataset} | self._describe(trial) | {"record": asdict(record)}
        with atomic(self.path(trial)) as scratch:
            scratch.write_text(json.dumps(stored))

    def _describe(self, trial: Trial) -> dict[str, Any]:
        return {
            "version": __version__,
            "graphs_and_folds": self._problem,
            "method": trial.method,
            "config": {k: v for k, v in trial.config.to_dict().items() if k not in PLACEMENT},
            "settings": trial.settings,
        }
