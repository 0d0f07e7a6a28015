"""One model in training: where it starts, what it learns from, and its random streams."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.config import Config
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.sampler import stream

FINAL = -1
"""The fold number of the model that learns from everything."""

_GENERATOR = threading.RLock()  # torch has one for the whole process


@dataclass(frozen=True)
class Learner:
    fold: int
    repeat: int
    seed: int
    model: Wrapped  # as it starts. Trainers work on copies
    items: np.ndarray  # to learn from
    held_out: np.ndarray  # to give outputs for

    @property
    def name(self) -> str:
        return model_name(self.fold, self.repeat)

    def key(self, epoch: int, purpose: str) -> int:
        return stream(self.seed, self.fold, epoch, purpose)

    def initial_table(self, nodes: int, width: int) -> Tensor:
        """Algorithm 1's row for each node, within Glorot's bound."""
        generator = torch.Generator().manual_seed(self.key(0, "table"))
        bound = math.sqrt(6 / (nodes + width))
        return torch.empty(nodes, width).uniform_(-bound, bound, generator=generator)

    @staticmethod
    def rate(config: Config, epoch: int) -> float:
        """The learning rate in this epoch, counted from 1."""
        decay = (1 + math.cos(math.pi * (epoch - 1) / config.epochs)) / 2
        return config.learning_rate * (decay if config.schedule == "cosine" else 1)


def model_name(fold: int, repeat: int = 0) -> str:
    name = "final" if fold == FINAL else f"fold{fold}"
    return f"{name}-repeat{repeat}" if repeat else name


@contextmanager
def seeded(key: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch's own random numbers for the block, and leave the caller's as they were."""
    gpus = [] if device == "cpu" else [torch.device(device).index or 0]
    with _GENERATOR, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(key)
        if gpus:
            torch.cuda.manual_seed(key)
        yield
