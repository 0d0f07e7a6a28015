"""Settings that between them take every path through both trainers."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tests.samples import random_graphs
from u2gnn_lab import Config, engine
from u2gnn_lab.evaluation.folds import Fold
from u2gnn_lab.training.plan import prepare
from u2gnn_lab.training.trainer import AutogradTrainer

SETTINGS = {  # that the engine has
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
    "numbers": {"data": "numbers", "preset": "plus"},
    "several classes": {"data": "classes", "class_weights": True},
}
FULL = {"preset": "full", "neighbors": 2, "width": 8, "hops": 2, "heads": 2, "readout": 6}
PLAIN_ONLY = {
    "full": FULL,
    "full, two steps": FULL | {"steps": 2, "block_dropout": 0.2, "input_dropout": 0.2},
    "full, coordinates": FULL | {"coordinates": True, "residual": False, "readout": 0},
    "full, masked": FULL | {"mode": "unsupervised", "objective": "masked"},
    "nodes": FULL | {"data": "nodes", "hops": 3, "batch_size": 16},
    "nodes, sparse": FULL | {"data": "sparse", "input_dropout": 0.3, "block_dropout": 0.2},
}


def sample(kind, attributes):
    data, rng = (
        random_graphs(attributes=attributes, classes=3, edge_data=True),
        np.random.default_rng(0),
    )
    shape = (len(data), 2) if kind in ("numbers", "classes") else data.num_nodes
    values = rng.normal(50, 9, shape) if kind == "numbers" else rng.integers(3, size=shape)
    if kind == "sparse":
        words = sparse.random_array((data.num_nodes, 20), density=0.2, random_state=rng).tocsr()
        data = replace(
            data, sparse_attributes=words, sparse_attribute_names=tuple("abcdefghijklmnopqrst")
        )
    return data.with_labels(np.where(rng.random(shape) < 0.2, None, values)) if kind else data


def make_setup(settings, data=None, **code):
    settings = dict(settings)
    data = data or sample(settings.pop("data", ""), attributes=2 * ("features" in settings))
    usual = {"preset": "paper", "hidden": 12, "batch_size": 4, "device": "cpu"}
    return prepare(data, Config(**usual | settings), **code)


def learners(plan, folds=(0, 1, 2)):
    """Of different sizes, so that some run out of batches before the others."""
    if not plan.supervised:
        return [plan.learner()]
    items = plan.task.target.labelled
    parts = ((k, items[k : len(items) - 2 * k], items[-4:], np.roll(items, k)[:5]) for k in folds)
    return [plan.learner(Fold(*part)) for part in parts]


def fast(plan, folds=(0, 1, 2), device="cpu"):
    return engine.trainers(learners(plan, folds), device)[0]


def plain(plan, device="cpu"):
    return [AutogradTrainer(one, device) for one in learners(plan)]


def trajectory(trainers, epochs=3):
    """Everything that some trainers give: losses, outputs, weights and the table."""
    for trainer in trainers * epochs:
        trainer.run_epoch()
    found = {"history": [one.history for trainer in trainers for one in trainer.learners]}
    for trainer in trainers:
        trainer.restore_best_weights()
    models = [t.trained_network(k).wrapped for t in trainers for k in range(len(t.learners))]
    if trainers[0].learners[0].config.has_table:  # no objective reaches the head
        table = trainers[0].objective_state()["table.weight"].cpu()
        return found | {"table": table, "blocks": models[0].network.blocks.state_dict()}
    outputs = [x for trainer in trainers for x in trainer.outputs("test") if len(x)]
    return found | {"outputs": outputs, "weights": [model.stored() for model in models]}
