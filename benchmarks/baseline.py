"""The yardstick: U2GNN as one would first write it in PyTorch.

One fold at a time, the stock encoder layer applied T times, and sampling vectorised on the
device. It neither validates nor saves, so the comparison leans in its favour.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset, spans
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.model.u2gnn import coordinate_embedding, sampled_softmax_loss, sum_pool
from u2gnn_lab.training.inputs import Inputs, Sampler


class Baseline:
    def __init__(self, data: GraphDataset, config: Config, vocabulary: Vocabulary) -> None:
        self.data, self.config, self.device = data, config, torch.device(config.device)
        inputs = Inputs(data, vocabulary, config)
        self.x = inputs.rows(torch.arange(data.num_nodes)).to(self.device)
        self.graph = Sampler(data, config.neighbors, self.device)
        d = vocabulary.width
        self.layer = nn.TransformerEncoderLayer(d, 1, config.hidden, 0.0, batch_first=True)
        self.head = nn.Linear(d, len(data.classes))
        weights = nn.ModuleList([self.layer, self.head]).to(self.device).parameters()
        self.optimizers: list = [torch.optim.Adam(weights, config.learning_rate)]
        if config.has_table:
            self.table = nn.Embedding(data.num_nodes, d, sparse=True, device=self.device)
            nn.init.xavier_uniform_(self.table.weight)
            self.optimizers.append(
                torch.optim.SparseAdam([self.table.weight], config.learning_rate)
            )
        places = torch.arange(1.0, config.neighbors + 2, device=self.device)
        self.coordinates = [coordinate_embedding(places, t + 1, d) for t in range(config.steps)]

    def encode(self, nodes: Tensor) -> Tensor:
        u = torch.rand(len(nodes), self.config.neighbors, device=self.device)
        picks = self.graph.starts[nodes, None] + (u * self.graph.degrees[nodes, None]).long()
        h = self.x[torch.cat([nodes[:, None], self.graph.indices[picks]], dim=1)]
        for p in self.coordinates:
            h = self.layer(h + p if self.config.coordinates else h)
        return h[:, 0]

    def supervised_epoch(self, graphs: np.ndarray) -> None:
        data, config = self.data, self.config
        assert data.y is not None
        order = np.random.default_rng().permutation(graphs)
        for start in range(0, len(order), config.batch_size):
            batch = order[start : start + config.batch_size]
            nodes, seat, y = (
                torch.as_tensor(array, device=self.device)
                for array in (
                    spans(data.graph_ptr[batch], data.sizes[batch]),
                    np.repeat(np.arange(len(batch)), data.sizes[batch]),
                    data.y[batch],
                )
            )
            sums = functional.dropout(
                sum_pool(self.encode(nodes), seat, len(batch)), config.dropout
            )
            smoothing = config.label_smoothing
            self.update(functional.cross_entropy(self.head(sums), y, label_smoothing=smoothing))

    def unsupervised_epoch(self, nodes: int) -> None:
        total, config = self.data.num_nodes, self.config
        for batch in torch.randperm(total, device=self.device)[:nodes].split(config.batch_size):
            negatives = torch.randint(total, (config.negative_samples,), device=self.device)
            rows, hits = (self.table(batch), self.table(negatives)), batch[:, None] == negatives
            self.update(sampled_softmax_loss(self.encode(batch), *rows, hits).mean())

    def update(self, loss: Tensor) -> None:
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
