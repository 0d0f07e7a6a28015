"""PyG's GIN in a plain loop: the yardstick for a default run.

It takes a run's folds, features, depth, width, batch size and epochs. After each epoch it
predicts the validation graphs. It grows no forest, and saves nothing.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINConv, global_add_pool

from u2gnn_lab.model.batch import Reads
from u2gnn_lab.training.plan import Plan


class GIN(nn.Module):
    """As in PyG's own example: each layer has a two-layer perceptron with batch norm."""

    def __init__(self, features: int, classes: int, depth: int, width: int) -> None:
        super().__init__()
        inputs = [features] + [width] * (depth - 1)
        self.convolutions = nn.ModuleList(GINConv(MLP([size, width, width])) for size in inputs)
        self.head = nn.Linear(width, classes)

    def forward(self, batch: Data) -> Tensor:
        x = batch.x
        for convolution in self.convolutions:
            x = convolution(x, batch.edge_index).relu()
        return self.head(global_add_pool(x, batch.batch, batch.num_graphs))


def train_gin(plan: Plan) -> float:
    """Train every fold of a classification task. Returns the last mean validation accuracy."""
    config, data = plan.config, plan.data
    assert data.y is not None
    graphs = []
    for number, label in enumerate(data.y):
        graph = plan.task.level.batch(plan.inputs, np.array([number]), None, Reads(sequences=False))
        graphs.append(Data(graph.x, graph.edge_index, y=torch.tensor([label])))

    accuracies = []
    torch.manual_seed(config.seed)
    for fold in plan.splits.folds:
        model = GIN(plan.vocabulary.width, len(data.classes), config.hops, config.width)
        model.to(config.device)
        optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate)
        training = DataLoader([graphs[i] for i in fold.train], config.batch_size, shuffle=True)
        validation = DataLoader([graphs[i] for i in fold.validation], config.batch_size)
        for _ in range(config.epochs):
            model.train()
            for batch in training:
                batch = batch.to(config.device)
                optimizer.zero_grad()
                functional.cross_entropy(model(batch), batch.y).backward()
                optimizer.step()
            model.eval()
            correct = 0
            with torch.no_grad():
                for batch in validation:
                    batch = batch.to(config.device)
                    correct += int((model(batch).argmax(1) == batch.y).sum())
        accuracies.append(100 * correct / len(fold.validation))
    return float(np.mean(accuracies))
