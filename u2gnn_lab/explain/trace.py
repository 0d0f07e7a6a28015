"""What a model computed, read from its return values and through hooks. No formula is restated."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.model.wrapped import WrappedU2GNN, recording
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.training.inputs import Inputs
from u2gnn_lab.training.network import NO_SHARES, TrainedNetwork, require_drawable

_PROJECTIONS = "query", "key", "value"


@dataclass(frozen=True)
class Arithmetic:
    """Equations 5 and 6 for one node and one head. Token 0 is the node itself.

    `scores` is `keys @ query / scale`, `weights` their softmax, and `output` is `weights @ values`.
    """

    nodes: np.ndarray  # each token's position in the graph
    neighbors: list[Name]  # and its id
    labels: list[str]
    columns: list[str]  # the names of the input's columns
    inputs: np.ndarray  # (tokens, d): what attention reads, coordinate embeddings included
    query: np.ndarray  # (d / heads,)
    keys: np.ndarray  # (tokens, d / heads)
    values: np.ndarray
    weights: np.ndarray  # (tokens,), as the model computed them
    edges: list[str] | None = None  # each token's edge to the node, if the model reads edges
    edge_shares: np.ndarray | None = None  # how much each score falls without this hop's edges

    @property
    def scale(self) -> float:
        """The √d of equation 6."""
        return math.sqrt(len(self.query))

    @property
    def scores(self) -> np.ndarray:
        """Each token's score, before the softmax."""
        return self.keys @ self.query / self.scale

    @property
    def output(self) -> np.ndarray:
        """The weighted mean of the values."""
        return self.weights @ self.values

    def table(self) -> pd.DataFrame:
        """Tabulate each token's dot product, score and weight."""
        table = pd.DataFrame({"neighbor": self.neighbors, "label": self.labels})
        table = table.assign(dot=self.keys @ self.query, score=self.scores)
        if self.edges is not None:
            table = table.assign(edge=self.edges, edge_share=self.edge_shares)
        return table.assign(exp=np.exp(self.scores), weight=self.weights).rename_axis("token")

    def input_table(self) -> pd.DataFrame:
        """Tabulate `inputs`, with a row for each feature and a column for each token."""
        pairs = enumerate(zip(self.neighbors, self.labels, strict=True))
        tokens = [f"token {i}: {name} · {label}" for i, (name, label) in pairs]
        return pd.DataFrame(self.inputs.T, pd.Index(self.columns, name="column"), tokens)

    def _repr_html_(self) -> str:
        return self.table().to_html(float_format="{:.4f}".format, classes="mathjax_ignore")


class Tracer:
    """Reads a model's inner values on some graphs. Attention is its first network's.

    Hop, step and head count from 1.
    """

    def __init__(self, model: TrainedNetwork, data: GraphDataset | Inputs) -> None:
        self.model, self.inputs = model, model.inputs(data)
        self.data = self.inputs.data

    @cached_property
    def wrapped(self) -> WrappedU2GNN:
        return self.model.attending.whole()

    @cached_property
    @torch.no_grad()
    def stages(self) -> dict[str, int]:
        """How many hops, steps and heads the model really has."""
        batch = self._below(self.sequences(1)[:1], 1)
        shape = self.wrapped.attend(batch)[1].shape
        require_drawable(shape, batch)
        return {"hop": shape[0], "step": shape[1], "head": shape[3]}

    def check(self, hop: int, step: int, head: int) -> None:
        for (name, most), value in zip(self.stages.items(), (hop, step, head), strict=True):
            if value not in range(1, most + 1):
                raise LabError(f"{name} must be from 1 to {most} in this run; got {value!r}.")

    @cached_property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model.shares(self.inputs)

    @cached_property
    def untrained(self) -> Tracer:
        return Tracer(untrained(self.model), self.inputs)

    def sequences(self, hop: int) -> Tensor:
        """Return (nodes, L): each node's sequence at prediction time."""
        return self.inputs.eval_sequences[hop - 1]

    def real(self, hop: int) -> np.ndarray:
        """Return (nodes, L): False for the places that are only padding."""
        return self.inputs.real(self.sequences(hop)).numpy()

    @cached_property
    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The items' outputs and predictions."""
        outputs = self.model.logits(self.inputs)
        return outputs, self.model.decode(outputs)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.model.centre_weights(self.inputs)

    def node_weights(self, hop: int, step: int, head: int) -> np.ndarray:
        """Return (nodes, L): the weights that each node gives the members of its sequence."""
        self.check(hop, step, head)
        return self.weights[hop - 1, step - 1, :, head - 1].astype(float)

    @torch.no_grad()
    def attend(self, sequences: Tensor, hop: int) -> np.ndarray:
        """Return (T, sequences, H, L, L): the weights if these were this hop's sequences."""
        batch = self._below(sequences, hop)
        model: Any = self.wrapped.for_size(batch)
        return model.attend(batch)[1][hop - 1, :, : len(sequences)].double().numpy()

    @torch.no_grad()
    def inside(
        self, sequence: Tensor, hop: int, step: int, edges: bool = True
    ) -> dict[str, np.ndarray]:
        """Record the input and output of a sequence's attention, and its queries, keys, values."""
        batch = self._below(sequence[None], hop)
        if not edges:
            batch.edges[hop - 1][0] = 0
        layers = dict(self.wrapped.network.named_modules())
        place = f"blocks.{hop - 1}.attention"
        names = {"attention": place} | {name: f"{place}.{name}" for name in _PROJECTIONS}
        with recording({k: layers[name] for k, name in names.items() if name in layers}) as calls:
            self.wrapped.attend(batch)
        recorded = {}
        for name in names:
            by_step = [call for call in calls if call.name == name]
            if len(by_step) != self.stages["step"] or not by_step[0].arguments:
                raise LabError(
                    f"Arithmetic shows queries, keys and values, and this model does not call a "
                    f"layer named {name} once in each step. Its weights are still its own."
                )
            recorded[name] = by_step[step - 1].result
            if name == "attention":
                recorded |= {"input": by_step[step - 1].arguments[0], name: recorded[name][0]}
        real = self.inputs.real(sequence)
        tokens = {k: x[0][real] if len(x[0]) == len(real) else x[0] for k, x in recorded.items()}
        return {name: x.double().numpy() for name, x in tokens.items()}

    def _below(self, sequences: Tensor, hop: int) -> Batch:
        """Build a batch with a row for each of these sequences, then the nodes that they read."""
        needed = sequences.unique()
        for earlier in reversed(self.inputs.eval_sequences[: hop - 1]):
            needed = earlier[needed].unique()
        nodes, rows = torch.cat([sequences[:, 0], needed]), []
        for number, fixed in enumerate(self.inputs.eval_sequences, 1):
            members = fixed[nodes]
            if number == hop:
                members[: len(sequences)] = sequences
            # A member outside the batch is replaced by the node itself. No result depends on it.
            members = members.where(torch.isin(members, needed), members[:, :1])
            rows.append(len(sequences) + torch.searchsorted(needed, members))
        return self.inputs.of_sequences(nodes, rows, self.wrapped.reads)


def detached(model: TrainedNetwork) -> TrainedNetwork:
    """Copy a model, so that an experiment on its weights leaves the run's predictions unchanged."""
    first, *others = (replace(net, wrapped=copy.deepcopy(net.wrapped)) for net in model.members)
    return replace(first, others=others)


def untrained(model: TrainedNetwork) -> TrainedNetwork:
    """Rebuild the first network as it started: the same seeded weights, and the same scalers."""
    start = model.plan.new_model(model.fold)
    start.shift, start.spread = model.wrapped.shift, model.wrapped.spread
    start.holder.sum_scale = model.wrapped.holder.sum_scale
    return TrainedNetwork(model.plan, start, model.fold)


def exact_shares(tracer: Tracer, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's share of each output, and the bias. Refuse unless they add up."""
    if level.no_shares:
        raise LabError(level.no_shares)
    shares, bias = tracer.shares
    if not equal(level.read_out(shares) + bias, tracer.read[0]):
        raise LabError(NO_SHARES)
    return shares, bias


def equal(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Compare two arrays, allowing for the rounding of single precision."""
    tolerance = 2e-4 * max(1, np.abs(theirs).max())
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=tolerance)


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct row first occurs, and which of them each row equals."""
    x = np.ascontiguousarray(x)
    rows = x.view(f"V{x.shape[1] * x.itemsize}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]
