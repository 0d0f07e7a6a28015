"""Settings that between them take every path through both trainers."""

import numpy as np

from tests.samples import random_graphs
from u2gnn_lab import Config
from u2gnn_lab.training.acceleration import fast_trainers
from u2gnn_lab.training.setup import prepare
from u2gnn_lab.training.trainer import AutogradTrainer

SETTINGS = {
    "paper": {},
    "one step": {"steps": 1},
    "deep": {"steps": 4, "neighbors": 7, "clip": 0.5, "weight_decay": 0.1},
    "coordinates": {"coordinates": True},
    "coordinates, one step": {"coordinates": True, "steps": 1, "hops": 2},
    "plus": {"preset": "plus", "dropout": 0.3},
    "plus, two steps": {"preset": "plus", "steps": 2, "features": "all", "class_weights": True},
    "block dropout": {"block_dropout": 0.3, "hops": 2},
    "block dropout, one step": {"preset": "plus", "block_dropout": 0.3},
    "table": {"mode": "unsupervised", "batch_size": 16, "negative_samples": 40},
    "table, coordinates": {"mode": "unsupervised", "batch_size": 16, "coordinates": True},
    "masked": {"mode": "unsupervised", "preset": "plus", "objective": "masked", "mask_rate": 0.4},
}


def make_setup(settings, data=None, **code):
    data = data or random_graphs(attributes=2 * ("features" in settings), classes=3)
    return prepare(
        data, Config(**{"hidden": 12, "batch_size": 4, "device": "cpu"} | settings), **code
    )


def learners(setup, folds=(0, 1, 2)):
    """Of different sizes, so that some run out of batches before the others."""
    if not setup.supervised:
        return [setup.learner()]
    items = setup.task.target.labelled
    return [setup.learner(k, items[k : len(items) - 2 * k], np.roll(items, k)[:5]) for k in folds]


def fast(setup, folds=(0, 1, 2), device="cpu"):
    return fast_trainers(setup, [learners(setup, folds)], device)[0]


def plain(setup, device="cpu"):
    return [AutogradTrainer(setup, one, device) for one in learners(setup)]


def trajectory(trainers, epochs=3):
    """Everything that some trainers give: losses, outputs, weights and the table."""
    found = {"losses": [[x for t in trainers for x in t.run_epoch(n + 1)] for n in range(epochs)]}
    models = [t.model(k) for t in trainers for k in range(len(t.learners))]
    if trainers[0].config.has_table:  # no objective reaches the head
        return found | {
            "table": trainers[0].table().cpu(),
            "blocks": models[0].network.blocks.state_dict(),
        }
    outputs = [x.cpu() for t in trainers for x in t.outputs()]
    return found | {"outputs": outputs, "weights": [model.stored() for model in models]}
