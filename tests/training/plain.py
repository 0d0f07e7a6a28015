"""A training step computed the plain way, with the model file and autograd, on the same draws."""

import numpy as np
import torch
from torch.nn import functional

from tests.samples import random_graphs
from u2gnn_lab import Config, sampler
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.weights import Weights
from u2gnn_lab.model.u2gnn import sampled_softmax_loss, sum_pool
from u2gnn_lab.training.fit import prepare
from u2gnn_lab.training.learner import FINAL, Learner
from u2gnn_lab.training.loop import Trainer

SETTINGS = {
    "paper": {},
    "one step": {"steps": 1},
    "deep": {"steps": 4, "neighbors": 7},
    "coordinates": {"coordinates": True},
    "coordinates, one step": {"coordinates": True, "steps": 1, "hops": 2},
    "plus": {"preset": "plus", "dropout": 0.3},
    "plus, two steps": {"preset": "plus", "steps": 2, "features": "all", "class_weights": True},
    "table": {"mode": "unsupervised", "batch_size": 16, "negative_samples": 40},
    "table, coordinates": {"mode": "unsupervised", "batch_size": 16, "coordinates": True},
    "masked": {"mode": "unsupervised", "preset": "plus", "objective": "masked", "mask_rate": 0.4},
}


def make_trainer(settings, data=None, folds=(0, 1, 2), device="cpu"):
    data = data or random_graphs(attributes=2 * ("features" in settings), classes=3)
    config = Config(**{"hidden": 12, "batch_size": 4, "device": device} | settings)
    config, vocabulary = prepare(data, config)
    inputs = Inputs(data, vocabulary, config, torch.device(device))
    inputs.values = inputs.values.to(torch.get_default_dtype())
    if config.mode == "unsupervised":
        return Trainer(inputs, [Learner(FINAL, np.arange(len(data)))])
    return Trainer(inputs, [Learner(k, np.arange(k, len(data) - 2 * k)) for k in folds])


def fast_step(trainer, batch):
    """Each model's loss, and its gradients as a row."""
    with torch.no_grad():
        trainer.weights.grads.zero_()
        encodings, back = trainer.stack.encode(batch)
        loss, gradient = trainer.objective.loss(trainer.stack, encodings, batch)
        back(gradient)
    return loss.cpu(), trainer.weights.grads.cpu()


def plain_step(trainer, index, step, batch):
    """One model's loss and gradients at this step of epoch 1, and the table's if there is one."""
    objective, config, inputs = trainer.objective, trainer.config, trainer.stack.inputs
    data, learner, model = inputs.data, objective.learners[index], trainer.weights.model(index)

    def key(purpose):
        return sampler.stream(config.seed, learner.fold, 1, purpose)

    items = objective.items[index].cpu()
    items = items[sampler.scramble(items + key("order")).argsort()]
    items = items[step * config.batch_size :][: config.batch_size]
    if not len(items):
        return torch.zeros(()), torch.zeros(trainer.weights.values.shape[1]), None
    nodes = torch.arange(data.num_nodes, device=inputs.device)
    x, graph = inputs.rows(nodes).cpu(), torch.tensor(data.graph_of_node)
    sequences = [inputs.sampler.draw(nodes, key(f"hop {h}")).cpu() for h in range(config.hops)]
    table = None
    if config.mode == "supervised":
        y, keep = torch.tensor(data.y)[items], batch["keep"][index, : len(items)].cpu()
        sums = sum_pool(model.encode(x, sequences)[0], graph, len(data))[items]
        losses = functional.cross_entropy(
            model.head(sums * keep * model.sum_scale), y,
            reduction="none", label_smoothing=config.label_smoothing,
        )  # fmt: skip
        loss = (losses * objective.class_weights[index].cpu()[y]).mean()
    elif config.objective == "table":
        table = objective.table.cpu().clone().requires_grad_()
        rivals = batch["rows"][-config.negative_samples :].cpu()
        h = model.encode(x, sequences)[0][items]
        loss = sampled_softmax_loss(h, table[items], table[rivals], items[:, None] == rivals).mean()
    else:
        hidden, hot = objective.hidden(nodes, 1).cpu(), inputs.vocabulary.one_hot_width
        asked = hidden & torch.isin(graph, items)
        guess = model.head(model.encode(x * ~hidden[:, None], sequences)[0])[asked]
        truth = ((x - model.shift) / model.spread)[asked, : guess.shape[1]]
        loss = functional.cross_entropy(guess[:, :hot], truth[:, :hot])
        loss = loss + functional.mse_loss(guess[:, hot:], truth[:, hot:])
    loss.backward()
    for parameter in model.parameters():
        parameter.data = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    return loss.detach(), Weights([model], "cpu").values[0], None if table is None else table.grad


def assert_steps_match(trainer, buckets):
    for step, batch in enumerate(trainer.objective.batches(1, buckets)):
        losses, grads = fast_step(trainer, batch)
        assert grads.abs().max() > 1e-4
        for index in range(len(losses)):
            loss, expected, table = plain_step(trainer, index, step, batch)
            torch.testing.assert_close(losses[index], loss, rtol=1e-6, atol=1e-9)
            torch.testing.assert_close(grads[index], expected, rtol=1e-6, atol=1e-9)
            if table is not None:
                rows, parts = batch["rows"].cpu(), trainer.objective.row_grads.cpu()
                torch.testing.assert_close(torch.zeros_like(table).index_add(0, rows, parts), table)
