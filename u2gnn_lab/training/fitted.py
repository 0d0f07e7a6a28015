"""A trained model, applied to graphs."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import special

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.engine import inference
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.probe import Probe, one_vs_rest
from u2gnn_lab.model.u2gnn import U2GNN


@dataclass
class Fitted:
    """A network, with what it needs to read graphs. It runs on the CPU.

    Results depend on the graph and the model alone: not on the other graphs passed with it, nor
    on how its nodes are numbered. An unsupervised network's head holds its linear probe.
    """

    config: Config
    vocabulary: Vocabulary
    network: U2GNN = field(repr=False)
    classes: np.ndarray  # the user's own values; empty if training saw none

    def inputs(self, data: GraphDataset) -> Inputs:
        """`data` as the network reads it: `.rows(nodes)` is X, `.typical` the sequences."""
        return Inputs(data, self.vocabulary, self.config, torch.device("cpu"))

    def node_embeddings(self, data: GraphDataset) -> np.ndarray:
        return inference.node_embeddings(self.network, self.inputs(data))

    def graph_embeddings(self, data: GraphDataset) -> np.ndarray:
        return inference.graph_embeddings(self.network, self.inputs(data))

    @torch.no_grad()
    def logits(self, data: GraphDataset) -> np.ndarray:
        if not len(self.classes):
            raise LabError("This model was trained without classes: it can embed, but not predict.")
        embeddings = torch.from_numpy(self.graph_embeddings(data))
        return self.network.head(embeddings * self.network.sum_scale).double().numpy()

    def predict_proba(self, data: GraphDataset) -> np.ndarray:
        """(graphs, classes), in the order of `classes`."""
        logits = self.logits(data)
        return (
            special.softmax(logits, 1) if self.config.mode == "supervised" else one_vs_rest(logits)
        )

    def predict(self, data: GraphDataset) -> np.ndarray:
        return self.classes[self.logits(data).argmax(1)]


def attach_probe(
    network: U2GNN, embeddings: np.ndarray, data: GraphDataset, config: Config
) -> None:
    """Replace an unsupervised network's head with a probe of its own graph embeddings."""
    if data.y is not None:
        x = embeddings * network.sum_scale.numpy()
        probe = Probe.fit(x, data.y, len(data.classes), config.class_weights)
        network.head.out_features = len(data.classes)
        network.head.weight = torch.nn.Parameter(torch.tensor(probe.weight).float())
        network.head.bias = torch.nn.Parameter(torch.tensor(probe.bias).float())
