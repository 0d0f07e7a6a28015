"""The forward pass of `U2GNN.encode`, opened up: any hop, any step, for chosen sequences only."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.u2gnn import coordinate_embedding
from u2gnn_lab.training.fitted import Fitted

_TOKENS_AT_ONCE = 4096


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
        """A row for each token, from dot product to weight."""
        table = pd.DataFrame({"neighbor": self.neighbors, "label": self.labels})
        table = table.assign(dot=self.keys @ self.query, score=self.scores)
        return table.assign(exp=np.exp(self.scores), weight=self.weights).rename_axis("token")

    def input_table(self) -> pd.DataFrame:
        """`inputs`, with a row for each named column and a column for each token."""
        pairs = enumerate(zip(self.neighbors, self.labels, strict=True))
        tokens = [f"token {i}: {name} · {label}" for i, (name, label) in pairs]
        return pd.DataFrame(self.inputs.T, pd.Index(self.columns, name="column"), tokens)

    def _repr_html_(self) -> str:
        return self.table().to_html(float_format="{:.4f}".format, classes="mathjax_ignore")


class Tracer:
    """A model and some graphs. Hop, step and head count from 1."""

    def __init__(self, model: Fitted, data: GraphDataset) -> None:
        self.model, self.data, self.inputs = model, data, model.inputs(data)

    def check(self, hop: int, step: int, head: int) -> None:
        config = self.model.config
        for name, value in {"hop": hop, "step": step, "head": head}.items():
            most = getattr(config, f"{name}s")
            if value not in range(1, most + 1):
                raise LabError(f"{name} must be from 1 to {most} in this run; got {value!r}.")

    @cached_property
    def encodings(self) -> np.ndarray:
        return self.model.node_embeddings(self.data)

    def sequences(self, hop: int) -> Tensor:
        """(nodes, L): each node's sequence at prediction time."""
        return self.inputs.typical[hop - 1]

    @torch.no_grad()
    def vectors(self, nodes: Tensor, hop: int) -> Tensor:
        """What these nodes bring to a hop: their features, or their result at the hop before."""
        if hop == 1:
            return self.model.network.read(self.inputs.rows(nodes))
        return torch.from_numpy(self.encodings).chunk(self.model.config.hops, -1)[hop - 2][nodes]

    @torch.no_grad()
    def attend(self, sequences: Tensor, hop: int, step: int) -> tuple[Tensor, Tensor]:
        """What attention reads (n, L, d), and its weights (n, H, L, L)."""
        network, h = self.model.network, self.vectors(sequences, hop)
        block, i = network.blocks[hop - 1], torch.arange(1, h.shape[1] + 1).to(h)

        def p(t: int) -> Tensor | float:
            return coordinate_embedding(i, t, h.shape[-1]) if network.coordinates else 0.0

        for t in range(1, step):
            h, _ = block(h, p(t))
        h = h + p(step)
        return h, block.get_submodule("attention")(h)[1]

    def own_weights(self, sequences: Tensor, hop: int, step: int) -> np.ndarray:
        """(n, H, L): the weights that each sequence's first token gives."""
        nodes, tokens = sequences.unique(return_inverse=True)
        kinds = distinct_rows(self.vectors(nodes, hop).numpy())[1]
        first, inverse = distinct_rows(kinds[tokens.numpy()])  # equal sequences are done once
        parts = sequences[first].split(max(1, _TOKENS_AT_ONCE // sequences.shape[1]))
        weights = [self.attend(part, hop, step)[1][:, :, 0].clone() for part in parts]
        return torch.cat(weights).double().numpy()[inverse]

    @torch.no_grad()
    def query_key_value(self, h: Tensor, hop: int, head: int) -> list[np.ndarray]:
        """One head's share of Q·h, K·h and V·h."""
        block, heads = self.model.network.blocks[hop - 1], self.model.config.heads
        return [
            block.get_submodule(f"attention.{name}")(h).chunk(heads, -1)[head - 1].double().numpy()
            for name in ("query", "key", "value")
        ]


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and which of them each row equals."""
    x = np.ascontiguousarray(x)
    rows = x.view(f"V{x.shape[1] * x.itemsize}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]
