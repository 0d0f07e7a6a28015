"""A trained network, or the mean of several, applied to graphs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.probe import Probe
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.wrapped import Wrapped, WrappedU2GNN
from u2gnn_lab.tasks.levels import Graphs
from u2gnn_lab.tasks.targets import Target
from u2gnn_lab.training.inputs import Inputs
from u2gnn_lab.training.learner import FINAL, seeded
from u2gnn_lab.training.plan import Plan

NO_SHARES = (
    "Contributions need a score that is a linear function of the sum over the nodes. This model "
    "pools or reads out in another way, so its scores do not split into a share for each node."
)


@dataclass
class TrainedNetwork:
    """A network, with what it needs to read graphs.

    Results depend on the graph and the model alone: not on the other graphs passed with it, nor
    on how its nodes are numbered. An unsupervised network's head holds its linear probe.
    """

    plan: Plan = field(repr=False)
    wrapped: Wrapped = field(repr=False)
    fold: int = FINAL  # which seeded its initial weights
    others: Sequence[TrainedNetwork] = field(
        default=(), repr=False
    )  # whose outputs join its own, in a mean

    @property
    def network(self) -> nn.Module:
        """The plain torch module. It reads standardised features."""
        model = self.wrapped
        return (model.whole() if isinstance(model, WrappedU2GNN) else model).network

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def vocabulary(self) -> Vocabulary:
        return self.plan.vocabulary

    @property
    def classes(self) -> np.ndarray:
        """The user's own values. Empty if training saw none."""
        return self.plan.data.class_values

    @property
    def target(self) -> Target:
        if self.plan.task.known is None:
            raise LabError("This model was trained without classes: it can embed, but not predict.")
        return self.plan.task.known

    @property
    def members(self) -> list[TrainedNetwork]:
        """Each of the networks by itself."""
        return [TrainedNetwork(self.plan, self.wrapped, self.fold), *self.others]

    def inputs(self, data: GraphDataset | Inputs) -> Inputs:
        if isinstance(data, Inputs):
            return data
        if data is self.plan.data:
            return self.plan.inputs
        return Inputs(data, self.vocabulary, self.config)

    def node_embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        return self._in_batches(data, lambda model, batch: [model.encode(batch)], True)[0].numpy()

    def read(self, data: GraphDataset | Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Return the items' embeddings, and this one network's outputs in the target's units."""
        embeddings, outputs = self._in_batches(data, lambda model, batch: model.read(batch))
        return embeddings.numpy(), self.wrapped.in_units(outputs).numpy()

    def embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        return self._in_batches(data, lambda model, batch: model.read(batch)[:1], True)[0].numpy()

    def logits(self, data: GraphDataset | Inputs) -> np.ndarray:
        inputs = self.inputs(data)
        return np.mean([member.read(inputs)[1] for member in (self, *self.others)], axis=0)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        if not np.isfinite(outputs).all():
            raise LabError(
                "The model's outputs are not finite for these graphs. Their attributes may lie "
                "far outside those that it was trained on."
            )
        return self.target.decode(outputs, probe=not self.plan.supervised)

    def predictions(self, data: GraphDataset | Inputs) -> np.ndarray:
        """Return (items, outputs): probabilities, or numbers in the target's units."""
        return self.decode(self.logits(data))

    def predict_proba(self, data: GraphDataset | Inputs) -> np.ndarray:
        """Return (graphs, classes), in the order of `classes`."""
        return self.target.probabilities(self.predictions(data))

    def predict(self, data: GraphDataset | Inputs) -> np.ndarray:
        return self.target.values(self.predictions(data))

    @property
    def attending(self) -> WrappedU2GNN:
        if not isinstance(self.wrapped, WrappedU2GNN):
            raise LabError(
                f"{self.plan.name} is not a U2GNN, so it has no attention over sequences to show. "
                "Its scores, predictions and embeddings are all there."
            )
        return self.wrapped.eval()

    @torch.no_grad()
    def centre_weights(self, data: GraphDataset | Inputs) -> np.ndarray:
        """Return (hops, T, nodes, H, L): the weights that each node's own token gives."""
        model, inputs, parts = self.attending, self.inputs(data), []
        for batch in Graphs(inputs.data).eval_batches(
            inputs, np.arange(len(inputs.data)), model.reads
        ):
            alpha = model.for_size(batch).attend(batch)[1]
            require_drawable(alpha.shape, batch)
            parts.append(alpha[..., 0, :].numpy().copy())
        return np.concatenate(parts, axis=2)

    def shares(self, data: GraphDataset | Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Split a linear head's outputs into each node's share and a bias, in real units."""
        inputs, parts = self.inputs(data), []
        sizes = inputs.data.sizes[inputs.data.graph_of_node, None]
        for member in self.members:
            wrapped, encodings = member.wrapped, member.node_embeddings(inputs)
            read = encodings * member.sum_scale
            if getattr(wrapped.holder, "mean_pool", False) is True:
                read = np.hstack([read, encodings / sizes])
            head = getattr(wrapped.holder, "head", None)
            if not isinstance(head, nn.Linear) or head.in_features != read.shape[1]:
                raise LabError(NO_SHARES)
            weight = head.weight.detach() * wrapped.output_spread[:, None]
            bias = torch.zeros(len(weight)) if head.bias is None else head.bias.detach()
            parts.append((read @ weight.numpy().T, wrapped.in_units(bias).numpy()))
        return np.mean([x for x, _ in parts], axis=0), np.mean([x for _, x in parts], axis=0)

    @property
    def sum_scale(self) -> np.ndarray:
        """The factor by which embeddings are multiplied before the head."""
        return self.wrapped.holder.sum_scale.numpy()

    def set_probe(self, probe: Probe) -> None:
        """Make this probe the head of a network that learned without targets."""
        self.wrapped.set_head(*(torch.tensor(x).to(self.wrapped.shift) for x in probe))

    @torch.no_grad()
    def _in_batches(
        self,
        data: GraphDataset | Inputs,
        compute: Callable[[Wrapped, Batch], Sequence[Tensor]],
        mapped: bool = False,
    ) -> list[Tensor]:
        inputs, model = self.inputs(data), self.wrapped.eval()
        if self.plan.builder:  # a user's layer may keep the graph that it reads
            model = copy.deepcopy(model)
        level = self.plan.task.level.of(inputs.data)
        level = level.mapped if mapped else level
        with seeded(0):
            batches = level.eval_batches(inputs, np.arange(len(level)), model.reads)
            parts = [compute(model.for_size(batch), batch) for batch in batches]
        return [torch.cat(tensors) for tensors in zip(*parts, strict=True)]


def require_drawable(shape: tuple[int, ...], batch: Batch) -> None:
    """Refuse attention weights of a `shape` that cannot be drawn for this batch."""
    length = batch.sequences[0].shape[1]
    if (
        len(shape) != 6
        or shape[2] != batch.num_nodes
        or shape[4:] not in [(1, length), (length,) * 2]
    ):
        raise LabError(
            "To be drawn, attention must return its weights in the shape (nodes, heads, tokens, "
            f"tokens). This model's have the shape {tuple(shape[2:])}."
        )


def reference_outputs(plan: Plan, model: Wrapped, nodes: np.ndarray) -> np.ndarray:
    """Run one forward pass on these nodes. A run stores the result, to recognise changed code."""
    piece = plan.on_piece(nodes)
    return comparable(*TrainedNetwork(piece, model).read(piece.data))


def comparable(*parts: np.ndarray) -> np.ndarray:
    """Join arrays into one that `outputs_match` can compare, whatever their scales."""
    scales = [max(np.abs(part).max(), 1e-6) for part in parts]
    scaled = [part.ravel() / scale for part, scale in zip(parts, scales, strict=True)]
    return np.concatenate([*scaled, np.log(scales)])


def outputs_match(stored: np.ndarray, now: np.ndarray) -> bool:
    """Compare reference outputs, allowing for the rounding of another processor or torch."""
    return np.shape(stored) == now.shape and np.allclose(stored, now, rtol=0, atol=2e-4)
