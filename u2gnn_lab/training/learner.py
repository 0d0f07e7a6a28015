"""One model in training: what it learns from, its random streams, and how it has done so far."""

from __future__ import annotations

import math
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab._util.hashing import scramble
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.scores import rank
from u2gnn_lab.model.batch import Batch, Reads, with_values
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.tasks.levels import Level, Nodes
from u2gnn_lab.training.inputs import Inputs, Keys
from u2gnn_lab.training.sampler import kept, shuffled, stream, uniform_at

if TYPE_CHECKING:
    from u2gnn_lab.training.plan import Plan

# Dropout for U2GNN whose masks, like every other draw, are a hash of what they are drawn for.
#
# So the plain loop and the engine drop the same numbers, and folds can train side by side.


class KeyedDropout(nn.Dropout):
    """Each row's mask follows from `key` and its entry in `ids`. Each call takes the next key."""

    key, ids = 0, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        ids = self.ids[:, : x.shape[1]] if self.ids.ndim == 2 and x.ndim == 3 else self.ids
        if not self.training:
            return x
        if x.shape[:-1] != ids.shape:  # an edit may use it elsewhere
            return super().forward(x)
        key, self.key = self.key, self.key + 1
        if x.is_sparse:
            rows, columns = x.indices()
            stays = uniform_at(key, ids[rows], columns) >= self.p
            return with_values(x, x.values() * stays / (1 - self.p))
        return x * kept(key, ids, x.shape[-1], self.p, x.dtype)


class Dropouts:
    """Takes the place of a model's idle dropout layers. One with a rate of its own is left."""

    def __init__(self, model: Wrapped, config: Config) -> None:
        rate = config.dropout if config.mode == "supervised" else 0
        self.embedding = _replace(model.holder, "embedding_dropout", rate)
        self.input = _replace(model.holder, "input_dropout", config.input_dropout)
        blocks = getattr(model.holder, "blocks", ())
        self.blocks = [_replace(block, "block_dropout", config.block_dropout) for block in blocks]

    def set_batch(self, batch: Batch, keys: Keys) -> None:
        """Before each step."""
        if self.input:
            self.input.key, self.input.ids = keys("input"), batch.nodes
        if self.embedding:
            rows = batch.items if batch.pairs is None else batch.nodes[: len(batch.sequences[-1])]
            assert rows is not None
            self.embedding.key, self.embedding.ids = keys("dropout"), rows
        for hop, (layer, sequences) in enumerate(zip(self.blocks, batch.sequences, strict=False)):
            if layer:
                noise = scramble(batch.nodes[: len(sequences)] + keys("block"))
                places = torch.arange(sequences.shape[1], device=noise.device)
                layer.key, layer.ids = 0, scramble(scramble(noise + hop)[:, None] + places)


def _replace(owner: nn.Module, name: str, rate: float) -> KeyedDropout | None:
    layer = getattr(owner, name, None)
    if rate and getattr(layer, "p", None) == 0:
        setattr(owner, name, layer := KeyedDropout(rate))
    return layer if isinstance(layer, KeyedDropout) else None


FINAL = -1
"""The fold number of a model that learns from everything."""

Row = dict[str, float]
"""One line of a run's history."""

_GENERATORS = threading.RLock()  # each is one for the whole process
_WARM_UP = 0.1  # of one cycle


@dataclass(eq=False)
class Learner:
    plan: Plan
    fold: int
    repeat: int
    model: Wrapped  # as it starts. Trainers work on copies
    inputs: Inputs  # of the graph that this fold may see
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    history: list[Row] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    on_step: Callable[[], None] = lambda: None

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def name(self) -> str:
        return model_name(self.fold, self.repeat)

    @property
    def epoch(self) -> int:
        """How many it has finished."""
        return len(self.history)

    @cached_property
    def level(self) -> Level:
        """The paper's table learns node by node, whatever is predicted afterwards."""
        return Nodes(self.plan.data) if self.config.has_table else self.plan.task.level

    @cached_property
    def sizes(self) -> list[int]:
        """Of an epoch's batches."""
        sizes = self.level.batch_sizes(self.train, self.config.batch_size)
        norms = any(
            isinstance(one, nn.modules.batchnorm._BatchNorm) for one in self.model.modules()
        )
        if norms and sizes[-1] == 1 < len(sizes):  # one row has no variance
            return [*sizes[:-2], sizes[-2] + 1]
        return sizes

    def key(self, epoch: int, purpose: str) -> int:
        return stream(self.config.seed + self.repeat, self.fold, epoch, purpose)

    def batches(self, model: Wrapped, epoch: int) -> Iterator[Batch]:
        """Every training item once, in a new order and with fresh neighbours."""
        keys, dropouts = partial(self.key, epoch), Dropouts(model, self.config)
        order = shuffled(torch.tensor(self.train), keys("order"))
        reads = Reads() if self.plan.loss else model.reads
        for batch in self.level.batches(self.inputs, order, self.sizes, keys, reads):
            if self.plan.supervised and batch.y is None:
                batch.y = self._y[batch.items]
            batch = batch.to(model.shift.device)
            dropouts.set_batch(batch, keys)
            yield batch
            self.on_step()

    @cached_property
    def _y(self) -> Tensor:
        y = torch.tensor(self.plan.task.target.truth(self.train))
        return y.to(self.inputs.dtype) if y.is_floating_point() else y

    def decay(self, epoch: int, step: int = 0) -> float:
        """The share of `learning_rate` to use now. Epochs count from 1, and steps from 0."""
        done = (epoch - 1) / self.config.epochs
        if self.config.schedule == "one-cycle":
            done += (step + 0.5) / len(self.sizes) / self.config.epochs
            if done < _WARM_UP:
                return done / _WARM_UP
            done = (done - _WARM_UP) / (1 - _WARM_UP)
        return 1.0 if self.config.schedule == "constant" else (1 + math.cos(math.pi * done)) / 2

    @torch.no_grad()
    def predict(self, model: Wrapped, items: np.ndarray) -> np.ndarray:
        """The outputs for these items, in the target's units."""
        parts = [model.output_shift.new_empty(0, len(model.output_shift))]
        for batch in self.level.eval_batches(self.inputs, items, model.eval().reads):
            parts.append(model.for_size(batch)(batch.to(model.shift.device)))
        return model.in_units(torch.cat(parts)).numpy()

    def record(self, loss: float, outputs: np.ndarray) -> None:
        """End an epoch, with its mean training loss and the outputs for the validation items."""
        if not (math.isfinite(loss) and np.isfinite(outputs).all()):
            raise LabError(
                f"The loss diverged in epoch {self.epoch + 1}. Lower learning_rate, or set clip."
            )
        row = {"train_loss": loss}
        if len(outputs):
            target = self.plan.task.target
            score, loss = target.validate(outputs, self.validation, self.train, self.config)
            row |= {"validation_loss": loss, "validation_score": score}
        self.remember(row)

    def remember(self, row: Row) -> None:
        self.history.append(row)
        # Until the burn-in is over, or with nothing to validate on, the latest epoch stands in.
        first = min(self.config.burn_in * self.config.epochs, self.config.epochs - 1)
        if (
            self.best_epoch - 1 < first
            or "validation_loss" not in row
            or self._rank(self.epoch) < self._rank(self.best_epoch)
        ):
            self.best_epoch = self.epoch

    def _rank(self, epoch: int) -> tuple[float, ...]:
        row = self.history[epoch - 1]
        return rank(row["validation_score"], row["validation_loss"], self.config)

    def initial_table(self, rows: int, width: int) -> Tensor:
        """Algorithm 1's table, within Glorot's bound."""
        generator = torch.Generator().manual_seed(self.key(0, "table"))
        bound = math.sqrt(6 / (rows + width))
        return torch.empty(rows, width).uniform_(-bound, bound, generator=generator)


def model_name(fold: int, repeat: int = 0) -> str:
    name = "final" if fold == FINAL else f"fold{fold}"
    return f"{name}-repeat{repeat}" if repeat else name


@contextmanager
def seeded(key: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's, NumPy's and Python's generators for the block, and then put them back."""
    gpus = [] if device == "cpu" else [torch.device(device).index or 0]
    with _GENERATORS, torch.random.fork_rng(devices=gpus):
        before = np.random.get_state(), random.getstate()
        torch.default_generator.manual_seed(key)
        if gpus:
            torch.cuda.manual_seed(key)
        np.random.seed(key % 2**32)
        random.seed(key)
        try:
            yield
        finally:
            np.random.set_state(before[0])
            random.setstate(before[1])


def generator_states() -> tuple:
    """Unchanged for as long as nothing draws from those three."""
    _, words, position, *_ = np.random.get_state()
    return torch.get_rng_state().tolist(), np.asarray(words).tolist(), position, random.getstate()
