"""Training in memory, with no run folder."""

from __future__ import annotations

import torch

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.devices import pick_device
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.training.fitted import Fitted, attach_probe
from u2gnn_lab.training.loop import Trainer
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.supervised import SupervisedSession
from u2gnn_lab.training.threads import suitable_threads
from u2gnn_lab.training.unsupervised import UnsupervisedSession


def prepare(data: GraphDataset, config: Config) -> tuple[Config, Vocabulary]:
    """The resolved settings and the feature columns, or the reason that training cannot start."""
    config = config.resolve(data.catalogue_name)
    if config.mode == "supervised" and data.y is None:
        raise LabError(f"{data.name} has no classes to learn. Add them, or use mode=unsupervised.")
    vocabulary = Vocabulary.fit(data, config)
    if (d := config.width or vocabulary.width) % config.heads:
        raise LabError(f"heads={config.heads} must divide the width, {d}. Change heads or width.")
    return config.replace(device=pick_device(config.device)), vocabulary


def start_session(
    data: GraphDataset, config: Config, vocabulary: Vocabulary, splits: Splits, final: bool = True
) -> Session:
    inputs = Inputs(data, vocabulary, config, torch.device(pick_device(config.device)))
    if config.mode == "supervised":
        return SupervisedSession(inputs, splits, final)
    return UnsupervisedSession(inputs, splits)


def fit(data: GraphDataset, config: Config) -> Fitted:
    """One model, trained on every graph for all the epochs."""
    config, vocabulary = prepare(data, config)
    for notice in before_training(data, config, vocabulary, folds=0):
        warn(notice)
    inputs = Inputs(data, vocabulary, config, torch.device(pick_device(config.device)))
    trainer = Trainer(inputs, [Session.final_learner(inputs)])
    with suitable_threads(inputs, models=1):
        for epoch in range(1, config.epochs + 1):
            trainer.run_epoch(epoch)
    fitted = Fitted(config, vocabulary, trainer.weights.model(0), data.class_values)
    if config.mode == "unsupervised":
        attach_probe(fitted.network, fitted.graph_embeddings(data), data, config)
    return fitted
