"""What a network reads in one step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from u2gnn_lab.data.dgl_support import import_dgl


def with_values(x: Tensor, values: Tensor) -> Tensor:
    """Make a sparse tensor with other values in the same places."""
    return sparse_tensor(x.indices(), values, x.shape)


def sparse_tensor(indices: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    """Make a sparse tensor from entries that are sorted, and listed once each."""
    return torch.sparse_coo_tensor(
        indices, values, tuple(shape), is_coalesced=True, check_invariants=False
    )


def transfer(tensors: Sequence[Tensor], device: str | torch.device) -> list[Tensor]:
    """Move tensors to a device in a single copy, since each copy costs a GPU a delay."""
    device = torch.device(device)
    distinct = {id(x): x for x in tensors if x.device != device}
    # The widest types go first, so that each tensor starts at a multiple of its own width.
    moving = sorted(distinct.values(), key=lambda x: -x.dtype.itemsize)
    if not moving:
        return list(tensors)
    parts = [x.detach().contiguous().view(-1).view(torch.uint8) for x in moving]
    copied = torch.cat(parts).to(device, non_blocking=device.type != "cpu")
    pieces = zip(moving, copied.split([len(part) for part in parts]), strict=True)
    moved = {id(x): piece.view(x.dtype).view(x.shape) for x, piece in pieces}
    return [moved.get(id(x), x) for x in tensors]


class Reads(NamedTuple):
    """What a model needs of a batch. The rest is left out, which saves time."""

    edge_index: bool = True  # and so whole graphs, not just the neighbours drawn below a node
    sequences: bool = True
    sparse: bool = False  # it takes `x` as a sparse tensor, where the attributes are sparse


@dataclass
class Batch:
    """Some graphs, joined into one with n nodes. The names are PyTorch Geometric's.

    Attributes:
        x: (n, features).
        edge_index: (2, edges), with every edge in both directions.
        edge_attr: (edges, edge features), or None unless the setting `edges` is on.
        batch: (n,): which graph each node is in.
        num_graphs: How many graphs there are.
        sequences: For each hop, the (n, N + 1) rows of `x` that U2GNN reads: (v, u1 … uN).
        edges: For each hop, the (n, N + 1, edge features) edges of those tokens. Empty unless the
            setting `edges` is on.
        y: What is to be predicted. A network gets None here: only the loss sees it.
        target_nodes: The rows to answer for, if that is not whole graphs.
    """

    x: Tensor
    edge_index: Tensor
    batch: Tensor
    num_graphs: int
    sequences: list[Tensor]
    edges: list[Tensor]
    nodes: Tensor  # each row's number in the dataset
    edge_attr: Tensor | None = None
    y: Tensor | None = None
    target_nodes: Tensor | None = None
    items: Tensor | None = None  # in training: the positions of the graphs or nodes
    pairs: Tensor | None = None  # in a link task: (pairs, 2) places among the target nodes
    closeness: Tensor | None = None  # and (pairs, measures) of how close the two are
    used_dgl: bool = False

    @property
    def num_nodes(self) -> int:
        """Count the nodes, n."""
        return len(self.x)

    # The next three are all that tells a batch of graphs from a batch of nodes.

    def targeted(self, rows: Tensor) -> Tensor:
        return rows if self.target_nodes is None else rows[self.target_nodes]

    def pooling(self, nodes: int) -> tuple[Tensor, int]:
        # Which output each of the first `nodes` is pooled into, and how many there are.
        if self.target_nodes is None:
            return self.batch, self.num_graphs
        return torch.arange(nodes, device=self.x.device), nodes

    def of_targets(self) -> Batch:
        # The target nodes and the edges among them, numbered as a model's outputs are.
        kept = self.target_nodes
        if kept is None or self.pairs is not None:
            return self
        rows = torch.full_like(self.batch, -1)
        rows[kept] = torch.arange(len(kept), device=kept.device)
        inside = (rows[self.edge_index] >= 0).all(0)
        return replace(
            self,
            x=self.x[kept],
            batch=self.batch[kept],
            nodes=self.nodes[kept],
            edge_index=rows[self.edge_index[:, inside]],
            edge_attr=None if self.edge_attr is None else self.edge_attr[inside],
            target_nodes=rows[kept],
            sequences=[],
            edges=[],
        )

    def thinned(self, edges: float, features: float, nodes: float = 0.0) -> Batch:
        """Make a copy without these shares of its edges, feature columns and nodes' features."""

        def stays(share: float, *shape: int) -> Tensor:
            return torch.rand(shape, device=self.x.device) >= share

        x, kept = self.x, stays(edges, self.edge_index.shape[1])
        rows, columns = stays(nodes, x.shape[0]), stays(features, x.shape[1])
        if x.is_sparse:
            x = with_values(x, x.values() * rows[x.indices()[0]] * columns[x.indices()[1]])
        else:
            x = x * rows[:, None] * columns
        return replace(
            self,
            x=x,
            edge_index=self.edge_index[:, kept],
            edge_attr=None if self.edge_attr is None else self.edge_attr[kept],
            sequences=[hop.where(stays(edges, *hop.shape), hop[:, :1]) for hop in self.sequences],
        )

    def to(self, device: str | torch.device) -> Batch:
        """Return the same batch on another device. It travels in one copy."""
        if self.x.device == torch.device(device):
            return self
        named = {name: x for name, x in vars(self).items() if torch.is_tensor(x)}
        if self.x.is_sparse:
            named |= {"x": self.x.values(), "indices": self.x.indices()}
        arrived = iter(transfer([*named.values(), *self.sequences, *self.edges], device))
        moved: dict[str, Any] = {name: next(arrived) for name in named}
        moved["sequences"] = [next(arrived) for _ in self.sequences]
        moved["edges"] = list(arrived)
        if self.x.is_sparse:
            moved["x"] = sparse_tensor(moved.pop("indices"), moved["x"], self.x.shape)
        return replace(self, **moved)

    def to_dgl(self) -> Any:
        """Make a batched DGL graph, with `x` in `ndata["x"]`. It has no self-loops."""
        source, target = self.edge_index
        self.used_dgl = True
        graph = import_dgl().graph((source, target), num_nodes=self.num_nodes)
        graph.set_batch_num_nodes(self.batch.bincount(minlength=self.num_graphs))
        graph.set_batch_num_edges(self.batch[source].bincount(minlength=self.num_graphs))
        graph.ndata["x"] = self.x
        if self.edge_attr is not None:
            graph.edata["edge_attr"] = self.edge_attr
        return graph
