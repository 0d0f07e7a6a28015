"""The unit of work: one model with one set of settings, on every fold. And choosing among them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from u2gnn_lab._util import edits
from u2gnn_lab._util.files import atomic, home
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import digest, fingerprint
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.scores import rank
from u2gnn_lab.model.loading import bundled_name, constructor_arguments, name_of
from u2gnn_lab.training.plan import prepare

_MOST_VALUES = 8  # of one setting, that are tried to see whether it has an effect

PLACEMENT = ("device", "group_size")
"""The fields that say where and how work is done, not what is computed."""


@dataclass(frozen=True)
class Trial:
    method: str  # a key of `methods.METHODS`. "u2gnn" trains any network
    config: Config
    settings: dict[str, Any] = field(default_factory=dict)  # a baseline's, or a constructor's
    model: Any = None  # a class to train in place of U2GNN, or a scikit-learn estimator
    loss: Any = None
    init: Any = None  # as `Plan` takes it

    @property
    def runs_user_code(self) -> bool:
        """If it does, no name or hash can vouch for its result."""
        if self.loss is not None or self.init is not None:
            return True
        if any(not isinstance(x, str | int | float | None) for x in self.settings.values()):
            return True
        return self.model is not None and not bundled_name(self.model)

    @property
    def builder(self) -> Any:
        """The network's class, with this trial's arguments for its constructor."""
        return partial(self.model, **self.settings) if self.settings else self.model


def network_trial(
    data: GraphDataset, config: Config, builder: Any, loss: Any, candidate: dict[str, Any]
) -> Trial:
    """Make the trial of one candidate, which holds settings and arguments for the constructor."""
    names = constructor_arguments(builder)
    arguments = {name: value for name, value in candidate.items() if name in names}
    settings = {name: value for name, value in candidate.items() if name not in names}
    resolved = config.replace(**settings).resolve(data, model=builder, loss=loss)
    return Trial("u2gnn", resolved, arguments, builder, loss)


def require_effect(data: GraphDataset, trial: Trial, asked: Mapping[str, list[Any]]) -> None:
    """Refuse a setting that is idle in this trial, and stays so at every value that is asked for.

    One value can wake a setting up: `edges` is idle while it is off, and `dropout` in one `mode`.
    """
    idle = asked.keys() - constructor_arguments(trial.model)
    changes = [{name: value} for name in sorted(idle) for value in asked[name][:_MOST_VALUES]]
    tested = False
    for change in {}, *changes:
        with suppress(LabError):  # such a trial fails, and says why
            config = trial.config.replace(**change)
            idle &= prepare(data, config, trial.builder, trial.loss).unused
            tested = True
        if not idle:
            return
    if tested:
        model = name_of(trial.model) if trial.model else "U2GNN"
        raise LabError(
            f"With {model} and these settings, {', '.join(sorted(idle))} would have no effect, so "
            "every value would score the same. Vary something else."
        )


class Reading(NamedTuple):
    """What one fold gave."""

    validation: float
    loss: float  # on the validation graphs
    test: float
    chosen: dict[str, Any]  # what the validation graphs chose within the trial: an epoch, or C
    seeds: Sequence[float] = ()  # each seed's test score, if the three above are means over seeds


@dataclass(frozen=True)
class Record:
    """What a trial gave: a reading for each fold, or else an error."""

    readings: list[Reading] = field(default_factory=list)
    seconds: float = 0.0
    device: str = "cpu"
    error: str = ""
    notice: str = ""
    inputs: str = ""  # what the model read, in words

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        readings = []
        for reading in (Reading(*values) for values in stored["readings"]):
            validation, loss, test = with_nan(reading[:3])
            seeds = tuple(with_nan(reading.seeds))
            readings.append(Reading(validation, loss, test, reading.chosen, seeds))
        values = {part.name: stored[part.name] for part in fields(cls) if part.name in stored}
        return replace(cls(**values), readings=readings)

    def column(self, name: str) -> list[Any]:
        return [getattr(reading, name) for reading in self.readings]


def with_nan(scores: Any) -> Any:
    """Read stored scores, in which null stands for one that is not defined."""
    return np.array(scores, float).tolist()


def averaged(records: Sequence[Record]) -> Record:
    """Average the records of one setting's seeds. If any of them failed, so has the result."""
    if len(records) == 1 or any(record.error for record in records):
        return max(records, key=lambda record: bool(record.error))
    readings = []
    for fold in zip(*(record.readings for record in records), strict=True):
        means = np.mean([(seed.validation, seed.loss, seed.test) for seed in fold], axis=0).tolist()
        chosen = {name: [seed.chosen[name] for seed in fold] for name in fold[0].chosen}
        seeds = tuple(test for seed in fold for test in seed.seeds or [seed.test])
        readings.append(Reading(means[0], means[1], means[2], chosen, seeds))
    return Record(readings, seconds=sum(record.seconds for record in records))


def best_of(judged: Sequence[tuple[float, float]], config: Config) -> int:
    """Pick the best of these validation (score, loss) pairs, by the rule that chooses an epoch."""
    return min(range(len(judged)), key=lambda number: rank(*judged[number], config))


def choose(records: Sequence[Record], config: Config) -> list[int]:
    """Pick each fold's best record on its validation items. Empty if every trial failed."""
    usable = [number for number, record in enumerate(records) if not record.error]
    by_fold = zip(*(records[number].readings for number in usable), strict=True)
    return [usable[best_of([(r.validation, r.loss) for r in fold], config)] for fold in by_fold]


def chosen_readings(records: Sequence[Record], config: Config) -> list[Reading]:
    return [records[best].readings[k] for k, best in enumerate(choose(records, config))]


def by_seed(readings: Sequence[Reading]) -> list[list[float]]:
    """Return each seed's test score on each fold. Empty with one seed."""
    return np.transpose([reading.seeds for reading in readings]).tolist()


class Cache:
    """Finished trials on these graphs and folds, a small JSON file each, named by its content.

    The name covers all the library's source that computes, so an edit finds nothing old. It holds
    nothing of a user's own model, nor of one that was patched in this process.
    """

    def __init__(self, data: GraphDataset, splits: Splits, folder: str | Path | None) -> None:
        self.folder = home() / "trials" if folder is None else Path(folder).expanduser()
        self._dataset, self._writable = data.name, True
        self._source = edits.source_digest()
        self.edited_here = edits.patched() or edits.saved_since_loading()
        self._problem = digest([fingerprint(data), splits.to_json()["folds"]])

    def key(self, trial: Trial) -> str:
        described = self._describe(trial)
        if trial.runs_user_code:  # the key then only tells this call's trials apart
            described["code"] = [id(trial.model), id(trial.loss), id(trial.init)]
        return f"{trial.method}-{digest(json.dumps(described, sort_keys=True, default=id))}"

    def get(self, trial: Trial) -> Record | None:
        if trial.runs_user_code or self.edited_here:
            return None
        try:
            return Record.from_json(json.loads(self._path(trial).read_bytes())["record"])
        except (OSError, ValueError, LookupError, TypeError):  # absent or damaged: do it again
            return None

    def put(self, trial: Trial, record: Record) -> None:
        edited = self.edited_here or edits.saved_since_loading()
        if trial.runs_user_code or edited or record.error or not self._writable:
            return
        stored = {"dataset": self._dataset} | self._describe(trial) | {"record": asdict(record)}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with atomic(self._path(trial)) as scratch:
                scratch.write_text(json.dumps(stored))
        except OSError as error:
            self._writable = False
            warn(
                f"Finished trials cannot be saved in {self.folder} ({error.strerror}), so stopping "
                "would lose them. The work goes on. Free some space there, or name another folder "
                "with cache= (--cache)."
            )

    def _path(self, trial: Trial) -> Path:
        return self.folder / f"{self.key(trial)}.json"

    def _describe(self, trial: Trial) -> dict[str, Any]:
        return {
            "source": self._source,
            "graphs_and_folds": self._problem,
            "method": trial.method,
            "model": bundled_name(trial.model),
            "config": {k: v for k, v in trial.config.to_dict().items() if k not in PLACEMENT},
            "settings": trial.settings,
        }
