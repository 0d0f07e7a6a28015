"""Training in memory, with no run folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.devices import claim_device
from u2gnn_lab.errors import warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.training.acceleration import choose_trainer
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.memory import require_memory
from u2gnn_lab.training.session import Outcome, Session
from u2gnn_lab.training.setup import Setup, prepare
from u2gnn_lab.training.supervised import SupervisedSession
from u2gnn_lab.training.unsupervised import UnsupervisedSession


def new_session(
    setup: Setup, splits: Splits, trainer: str, device: str, final: bool = True
) -> Session:
    if setup.supervised:
        return SupervisedSession(setup, splits, trainer, device, final)
    return UnsupervisedSession(setup, splits, trainer, device)


@contextmanager
def on_device(setup: Setup, folds: int = 0) -> Iterator[tuple[str, str]]:
    """The trainer to use, and a device that is held for it."""
    require_memory(setup, folds)
    trainer, notice = choose_trainer(setup)
    if notice:
        warn(notice)
    with claim_device(setup.config.device) as device:
        yield trainer, device


def fit(data: GraphDataset, config: Config, model: Any = None, loss: Any = None) -> Fitted:
    """One model, trained on every item for all the epochs."""
    setup = prepare(data, config, model, loss)
    for notice in before_training(data, setup.config, setup.vocabulary, folds=0):
        warn(notice)
    with on_device(setup) as place:
        fitted = Fitted(setup, _Alone(setup, *place).finish().models["final"])
    if not setup.supervised and setup.task.known:
        fitted.attach_probe(fitted.embeddings(data), setup.task.target.labelled)
    return fitted


class _Alone(Session):
    shown = 0

    def __init__(self, setup: Setup, trainer: str, device: str) -> None:
        super().__init__(setup, Splits([], ""), [setup.learner()], trainer, device)
        self.curves = {"train_loss": np.zeros((self.config.epochs, 1))}

    def outcome(self) -> Outcome:
        return Outcome({"final": self.fitted(0).wrapped}, {"final": self.epoch})
