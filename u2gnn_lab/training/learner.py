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
from u2gnn_lab.model.batch import Batch, Reads, transfer, with_values
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.tasks.levels import Level, Nodes
from u2gnn_lab.training.inputs import Inputs, Keys, kept, shuffled, stream, uniform_at

if TYPE_CHECKING:
    from u2gnn_lab.training.plan import Plan


class KeyedDropout(nn.Dropout):
    """Dropout whose mask for a row is a hash of `key` and of that row's entry in `ids`.

    So the loop and the engine drop the same numbers, and folds can train side by side. Each call
    takes the next key.
    """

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
    """Puts `KeyedDropout` in place of a model's dropout layers whose rate is still 0."""

    def __init__(self, model: Wrapped, config: Config) -> None:
        rate = config.dropout if config.mode == "supervised" else 0
        self.embedding = _replace(model.holder, "embedding_dropout", rate)
        self.input = _replace(model.holder, "input_dropout", config.input_dropout)
        blocks = getattr(model.holder, "blocks", ())
        self.blocks = [_replace(block, "block_dropout", config.block_dropout) for block in blocks]

    def set_batch(self, batch: Batch, keys: Keys) -> None:
        """Tell each layer which rows it will see in this step."""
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
        layer = KeyedDropout(rate)
        setattr(owner, name, layer)
    return layer if isinstance(layer, KeyedDropout) else None


FINAL = -1
"""The fold number of a model that learns from everything."""

Row = dict[str, float]
"""One line of a run's history."""

_GENERATORS = threading.RLock()  # all threads share the random generators
_WARM_UP = 0.1  # the share of the steps in which one-cycle's rate rises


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
    test_outputs: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the latest epoch
    on_step: Callable[[], None] = lambda: None

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def name(self) -> str:
        return model_name(self.fold, self.repeat)

    @property
    def epoch(self) -> int:
        """Count the finished epochs."""
        return len(self.history)

    @cached_property
    def level(self) -> Level:
        """Return what a batch is made of. The paper's table always learns from single nodes."""
        return Nodes(self.plan.data) if self.config.has_table else self.plan.task.level

    @cached_property
    def sizes(self) -> list[int]:
        """List the sizes of an epoch's batches."""
        sizes = self.level.batch_sizes(self.train, self.config.batch_size)
        batch_norm = nn.modules.batchnorm._BatchNorm
        has_batch_norm = any(isinstance(layer, batch_norm) for layer in self.model.modules())
        if has_batch_norm and sizes[-1] == 1 < len(sizes):  # one row has no variance
            return [*sizes[:-2], sizes[-2] + 1]
        return sizes

    def key(self, epoch: int, purpose: str) -> int:
        return stream(self.config.seed + self.repeat, self.fold, epoch, purpose)

    def batches(self, model: Wrapped, epoch: int) -> Iterator[Batch]:
        """Yield every training item once, in a new order and with fresh neighbours."""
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
        """Return the share of `learning_rate` to use. Epochs count from 1, and steps from 0."""
        done = (epoch - 1) / self.config.epochs
        if self.config.schedule == "one-cycle":
            done += (step + 0.5) / len(self.sizes) / self.config.epochs
            if done < _WARM_UP:
                return done / _WARM_UP
            done = (done - _WARM_UP) / (1 - _WARM_UP)
        return 1.0 if self.config.schedule == "constant" else (1 + math.cos(math.pi * done)) / 2

    def predict(self, model: Wrapped, items: np.ndarray) -> np.ndarray:
        """Compute the outputs for these items, in the target's units."""
        return self.model.in_units(self._outputs(model, items)).numpy()

    def evaluate(self, model: Wrapped, loss: Tensor) -> tuple[float, np.ndarray]:
        """Return the loss as a number, and the validation outputs. A GPU is waited for only here.

        The test outputs are set aside, to show what choosing the epoch by them would have scored.
        """
        # A layer might mix a batch's items. That is harmless if the model sees every node anyway,
        # or if no epoch is chosen, and one pass then serves both.
        if self.level.transductive or self.config.burn_in == 1:
            outputs = self._outputs(model, np.concatenate([self.validation, self.test]))
        else:
            outputs = torch.cat([self._outputs(model, x) for x in (self.validation, self.test)])
        loss, outputs = transfer([loss, outputs], "cpu")
        in_units = self.model.in_units(outputs).numpy()
        validation_outputs, self.test_outputs = np.split(in_units, [len(self.validation)])
        return loss.item(), validation_outputs

    @torch.no_grad()
    def _outputs(self, model: Wrapped, items: np.ndarray) -> Tensor:
        parts = [model.output_shift.new_empty(0, len(model.output_shift))]
        for batch in self.level.eval_batches(self.inputs, items, model.eval().reads):
            parts.append(model.for_size(batch)(batch.to(model.shift.device)))
        return torch.cat(parts)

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
        """Add an epoch to the history, and note whether it is the best so far."""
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
        """Draw Algorithm 1's table, within Glorot's bound."""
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
    """Read the state of torch's, NumPy's and Python's generators, which any draw changes."""
    _, words, position, *_ = np.random.get_state()
    return torch.get_rng_state().tolist(), np.asarray(words).tolist(), position, random.getstate()
