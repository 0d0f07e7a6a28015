"""The training loop. It trains one fold, of any network with any objective.

Edit it, and your edit is what runs. It pauses at each `yield`, which is where a run saves a
checkpoint, or loads one, and lets the other folds catch up. For a debugger, train with
`group_size=1`: the folds then take turns in one thread of this process.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.objectives import Objective


def train_fold(model: Wrapped, objective: Objective, learner: Learner) -> Iterator[list[Optimizer]]:
    config = learner.config
    weights, tables = dense_and_sparse(model, objective)
    rate, decay = config.learning_rate, config.weight_decay
    optimizers: list[Optimizer] = [torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)]
    if tables:  # a step reads only a few rows of a table, and updates only those
        optimizers.append(torch.optim.SparseAdam(tables, rate))
    yield optimizers

    for epoch in range(learner.epoch + 1, config.epochs + 1):
        model.train()
        losses = []
        for step, batch in enumerate(learner.batches(model, epoch)):
            loss = objective(model, batch)
            loss.backward()
            if config.clip:
                nn.utils.clip_grad_norm_(weights, config.clip)
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = group.setdefault("peak", group["lr"]) * learner.decay(epoch, step)
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.detach())

        # The validation items choose the epoch. The test items have no say.
        mean_loss, validation_outputs = learner.evaluate(model, torch.stack(losses).mean())
        learner.record(mean_loss, validation_outputs)
        if learner.best_epoch == epoch:
            learner.best_weights = {name: x.clone() for name, x in model.stored().items()}
        yield optimizers


def dense_and_sparse(*modules: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """Split the modules' parameters into the dense ones, and those of sparse embeddings."""
    together = nn.ModuleList(modules)
    embeddings = [layer for layer in together.modules() if isinstance(layer, nn.Embedding)]
    tables = [embedding.weight for embedding in embeddings if embedding.sparse]
    return [x for x in together.parameters() if all(x is not table for table in tables)], tables
