"""What a network reads in one step."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from u2gnn_lab.data.dgl_support import import_dgl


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
    sparse_x: Tensor | None = None  # `x` again, if all of it is sparse attributes
    asked: Tensor | None = None  # the rows to answer for, if that is not whole graphs

    @property
    def num_nodes(self) -> int:
        """n."""
        return len(self.x)

    def to(self, device: str | torch.device) -> Batch:
        """The same batch on another device."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {k: v.to(device) for k, v in values.items() if torch.is_tensor(v)}
        moved |= {name: [one.to(device) for one in values[name]] for name in ("sequences", "edges")}
        return replace(self, **moved)

    def to_dgl(self) -> Any:
        """A batched DGL graph, with `x` in `ndata["x"]`. It has no self-loops."""
        source, target = self.edge_index
        graph = import_dgl().graph((source, target), num_nodes=self.num_nodes)
        graph.set_batch_num_nodes(self.batch.bincount(minlength=self.num_graphs))
        graph.set_batch_num_edges(self.batch[source].bincount(minlength=self.num_graphs))
        graph.ndata["x"] = self.x
        if self.edge_attr is not None:
            graph.edata["edge_attr"] = self.edge_attr
        return graph
