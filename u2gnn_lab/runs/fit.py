"""Training in memory, with no run folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from u2gnn_lab._util.devices import claim_device
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.runs.acceleration import choose_trainer, new_session
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan, prepare, require_memory
from u2gnn_lab.training.session import Session


@contextmanager
def session_for(plan: Plan, splits: Splits) -> Iterator[Session]:
    """On a device that is held for it."""
    require_memory(plan, len(splits.folds))
    trainer, notice = choose_trainer(plan)
    if notice:
        warn(notice)
    with claim_device(plan.config.device) as device:
        yield new_session(plan, splits, trainer, device)


def fit(data: GraphDataset, config: Config, model: Any = None, loss: Any = None) -> TrainedNetwork:
    """One model, trained on every item for all the epochs."""
    plan = prepare(data, config, model, loss)
    for notice in before_training(data, plan.config, plan.vocabulary, folds=0):
        warn(notice)
    with session_for(plan, Splits([], "")) as session:
        session.finish()
        return TrainedNetwork(plan, session.trained_network().wrapped)
