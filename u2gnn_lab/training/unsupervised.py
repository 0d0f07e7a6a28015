"""Objectives that need no targets. The first is the paper's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab._util.hashing import hash_rows
from u2gnn_lab.data import duplicates
from u2gnn_lab.data.descriptors import standard_descriptors, standard_statistics
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.inputs import draw_negatives, uniform
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.objectives import BuiltIn

_MOST_KINDS = 2**18  # rows of the table; beyond, kinds share them
_MOST_NODES = 4096  # of a batch that are scored against each other


class NodeTable(BuiltIn):
    """Algorithm 1: each node owns a row of a table, which its encoding must pick out."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        rows = learner.initial_table(len(learner.train), self.plan.encoding_width)
        rows = rows.to(learner.inputs.dtype)
        self.table = nn.Embedding.from_pretrained(rows, freeze=False, sparse=True)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        nodes = batch.items
        assert nodes is not None
        count, how = self.config.negative_samples, self.config.negatives
        rows = self.table.num_embeddings
        negatives = draw_negatives(self.key("negatives"), nodes[:1], count, rows, how)[0]
        h, hits = model.encode(batch), nodes[:, None] == negatives
        return u2gnn.sampled_softmax_loss(h, self.table(nodes), self.table(negatives), hits).mean()


class MaskedFeatures(BuiltIn):
    """Hide some nodes' features, and predict them from the nodes around."""

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        hidden = uniform(self.key("mask"), batch.nodes, 1) < self.config.mask_rate  # (n, 1)
        x, vocabulary = batch.x.to_dense(), self.plan.vocabulary
        guess = model.holder.head(model.encode(replace(batch, x=x * ~hidden)))
        truth = batch.targeted(model.standardised(x))[:, : guess.shape[1]]
        hidden = batch.targeted(hidden)
        hot, dense = vocabulary.one_hot_width, guess.shape[1] - len(vocabulary.sparse_attributes)
        losses = -(truth[:, :hot] * guess[:, :hot].log_softmax(1)).sum(1)
        if dense > hot:
            losses += (guess - truth)[:, hot:dense].square().mean(1)
        if vocabulary.sparse_attributes:  # squared error would be content with all zeros
            words = truth[:, dense:].abs()
            shares = words / words.sum(1, keepdim=True).clamp(min=1e-12)
            losses -= (shares * guess[:, dense:].log_softmax(1)).sum(1)
        return (losses * hidden[:, 0]).sum() / hidden.sum().clamp(min=1)


class Context(BuiltIn):
    """The table has a row for each *kind* of neighbourhood: each Weisfeiler-Lehman colour.

    Most nodes cannot be told apart, so the paper's table asks the impossible. Here the encoding is
    cut into a part for each hop, which must pick its own kind among those in the batch.
    """

    kinds: Tensor  # (hops, nodes): rows of the table

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        inputs, data, hops = learner.inputs, learner.inputs.data, self.config.hops
        atoms = (
            data.atom_features if inputs.vocabulary.atom_features else np.empty((inputs.blank, 0))
        )
        first = hash_rows(inputs.hot[:-1]) + hash_rows(torch.tensor(atoms))
        edges = duplicates.by_name(data)[1] if self.config.edges else 0
        colours = torch.stack(duplicates.refined(data, first, hops, edges)[1:])
        distinct, kinds = (colours % _MOST_KINDS).unique(return_inverse=True)
        self.register_buffer("kinds", kinds, persistent=False)
        rows = learner.initial_table(len(distinct), -(-self.plan.encoding_width // hops))
        self.table = nn.Embedding.from_pretrained(rows.to(inputs.dtype), freeze=False, sparse=True)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        return self.context_loss(model.encode(batch), batch)

    def context_loss(self, encodings: Tensor, batch: Batch) -> Tensor:
        parts, losses = encodings.tensor_split(len(self.kinds), dim=1), []
        for h, kinds in zip(parts, self.kinds[:, batch.targeted(batch.nodes)], strict=True):
            present, answers = kinds[:_MOST_NODES].unique(return_inverse=True)
            scores = h[:_MOST_NODES] @ self.table(present)[:, : h.shape[1]].T
            losses.append(functional.cross_entropy(scores, answers))
        return torch.stack(losses).mean()


class Statistics(BuiltIn):
    """A graph's embedding predicts its size, and how many of each kind of neighbourhood it has.

    The counts are taken as logs, so that a rare neighbourhood matters as much as a common one.
    The embedding also predicts the mean of each attribute, or it would learn to ignore them.
    """

    statistics: Tensor  # (graphs, the counts and then the means)

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        dtype, width = learner.inputs.dtype, self.plan.encoding_width
        tables = standard_statistics(self.plan.data, self.plan.vocabulary)
        statistics = torch.tensor(np.hstack(tables), dtype=dtype)
        self.register_buffer("statistics", statistics, persistent=False)
        self.widths = [table.shape[1] for table in tables]
        self.heads = nn.ModuleList(nn.Linear(width, count, dtype=dtype) for count in self.widths)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        sums = _scaled_sums(model, model.encode(batch), batch)
        tables = self.statistics[batch.items].split(self.widths, dim=1)
        # Each table has a loss of its own, so that many counts cannot drown a few attributes.
        pairs = zip(self.heads, tables, strict=True)
        return torch.stack([_regression_loss(head, sums, truth) for head, truth in pairs]).mean()


class Descriptors(Context):
    """Half of a molecule's embedding predicts its RDKit descriptors, and half learns `Context`.

    Descriptors are computed from the structure, so they need no measurement. The idea is
    CheMeleon's (Burns, Zalte and Green, 2025). They say little about the small differences within
    one chemical series, which the other half keeps.
    """

    context_weight = 0.5
    descriptors: Tensor  # (molecules, descriptors)

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        dtype = learner.inputs.dtype
        descriptors = torch.tensor(standard_descriptors(self.plan.data), dtype=dtype)
        self.register_buffer("descriptors", descriptors, persistent=False)
        self.head = nn.Linear(-(-self.plan.encoding_width // 2), descriptors.shape[1], dtype=dtype)

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        first_half, second_half = model.encode(batch).tensor_split(2, dim=1)
        sums = _scaled_sums(model, first_half, batch)
        loss = _regression_loss(self.head, sums, self.descriptors[batch.items])
        return loss + self.context_weight * self.context_loss(second_half, batch)


def _scaled_sums(model: Wrapped, encodings: Tensor, batch: Batch) -> Tensor:
    return u2gnn.sum_pool(encodings, batch.batch, batch.num_graphs) * model.holder.sum_scale


def _regression_loss(head: nn.Module, sums: Tensor, truth: Tensor) -> Tensor:
    """Predict how each graph's row of `truth` differs from the batch's mean."""
    # The sums have much in common. Standardised, their differences are learned far sooner.
    standard = _standardised(sums, 1e-4)
    return functional.mse_loss(head(standard / 4), truth - truth.mean(0))


class Views(BuiltIn):
    """A second view of the same nodes takes the table's place (as in GRACE: Zhu et al., 2020).

    Each view drops other neighbours and features. A node must pick itself out in the other one.
    Half the nodes are blank in each, or attention would learn to read the node alone.
    """

    temperature = 0.7

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        width = self.plan.encoding_width
        self.project = nn.Sequential(nn.Linear(width, 128), nn.ELU(), nn.Linear(128, 128))

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        views = (batch.thinned(edges=0.15, features=0.2, nodes=0.5) for _ in range(2))
        a, b = (self.direction(model.encode(view)[:_MOST_NODES]) for view in views)
        scores = a @ b.T / self.temperature
        same_node = torch.arange(len(a), device=a.device)
        loss = functional.cross_entropy(scores, same_node)
        return (loss + functional.cross_entropy(scores.T, same_node)) / 2

    def direction(self, h: Tensor) -> Tensor:
        """Project to unit vectors. They are centred, or at first every cosine would be near 1."""
        z = self.project(_standardised(h, 1e-8))
        return functional.normalize(z - z.mean(0))


class Correlation(BuiltIn):
    """Each dimension must agree between two views, and differ from the other dimensions.

    This is CCA-SSG (Zhang et al., 2021). No node is scored against another, so its cost is linear.
    """

    redundancy_weight = 0.0015

    def forward(self, model: Wrapped, batch: Batch) -> Tensor:
        views = (batch.thinned(edges=0.15, features=0.1, nodes=0.5) for _ in range(2))
        a, b = (_standardised(model.encode(view), 1e-5) for view in views)
        nodes, width = a.shape
        identity = torch.eye(width, device=a.device)
        redundancy = sum((z.T @ z / nodes - identity).square().sum() for z in (a, b)) / width
        return self.redundancy_weight * redundancy - (a * b).mean()


def _standardised(rows: Tensor, floor: float) -> Tensor:
    return (rows - rows.mean(0)) / (rows.var(0, correction=0) + floor).sqrt()


@torch.no_grad()
def start_as_mean(network: u2gnn.U2GNN) -> None:
    """Set a new network's weights so that each block begins as a mean of its tokens.

    Few updates never erase random initial weights. Beside sparse features, which are small, they
    decide much of the result.
    """
    for module in network.modules():
        if isinstance(module, u2gnn.Attention):
            nn.init.eye_(module.value.weight)
        elif isinstance(module, u2gnn.Transition):
            for weights in module.reduce.parameters():
                weights.zero_()
    for weights in network.edge_embeddings.parameters():
        weights.zero_()
    if isinstance(network.project, nn.Linear):
        network.project.weight *= 0.1
        network.project.bias.zero_()


UNSUPERVISED = {
    "correlation": Correlation,
    "table": NodeTable,
    "masked": MaskedFeatures,
    "context": Context,
    "descriptors": Descriptors,
    "statistics": Statistics,
    "views": Views,
}
