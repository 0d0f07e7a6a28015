"""From each model's order of items to the sequences that every update reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from u2gnn_lab.engine.ordering import count_along, distinct, expand
from u2gnn_lab.engine.resident import Resident

Draw = Callable[[Tensor, Tensor, int], Tensor]
"""The sequences of some nodes, given each one's model and the hop."""

NOBODY = -1
"""An empty place in a schedule."""

_CHUNK_TOKENS = {"cpu": 500_000, "cuda": 8_000_000}  # planned at a time, which bounds memory


@dataclass
class Visit:
    """Some consecutive steps of a schedule, spelled out node by node."""

    schedule: Tensor  # (steps, models, batch size): graph or node numbers
    nodes: Tensor
    seat: Tensor  # each node's flat position in the schedule
    whole_graphs: bool

    @cached_property
    def cell(self) -> Tensor:
        return self.seat // self.schedule.shape[2]


def make_schedule(orders: list[Tensor], batch_size: int) -> Tensor:
    """Deal each model's items into batches: (steps, models, batch size)."""
    longest = max(map(len, orders))
    batch_size = min(batch_size, longest)
    table = orders[0].new_full((len(orders), -(-longest // batch_size) * batch_size), NOBODY)
    for row, order in zip(table, orders, strict=True):
        row[: len(order)] = order
    return table.view(len(orders), -1, batch_size).transpose(0, 1).contiguous()


@dataclass
class Hop:
    """The sequences of one hop of a visit, a row for each, in the order of their cells."""

    nodes: Tensor  # the centres
    cell: Tensor
    members: Tensor  # (rows, L): rows of the hop before; for the first hop, node numbers
    outputs: Tensor | None  # the row of each of the visit's nodes, if that is not simply its own
    edges: Tensor | None  # (rows, L): each token's kind of edge, where 0 is none
    noise: Tensor | None = None  # a key for each row, for dropout inside the block


def visits(inputs: Resident, schedule: Tensor, whole_graphs: bool = True) -> Iterator[Visit]:
    """Walk through a schedule of graphs, or of single nodes, in chunks of bounded size."""
    config = inputs.config
    sizes = (schedule != NOBODY) * (inputs.sizes[schedule] if whole_graphs else 1)
    rows = sizes.sum(2)
    if not whole_graphs:  # about as many as the trees below them have
        trees = [min((config.neighbors + 1) ** hop, inputs.blank) for hop in range(config.hops)]
        rows = (rows[..., None] * rows.new_tensor(trees)).clamp(max=inputs.blank).sum(-1)
    tokens = rows.sum(1).cumsum(0) * (config.neighbors + 1)
    chunk = tokens // _CHUNK_TOKENS["cpu" if inputs.device.type == "cpu" else "cuda"]
    chunks = chunk.unique_consecutive(return_counts=True)[1].tolist()
    for part, size in zip(schedule.split(chunks), sizes.split(chunks), strict=True):
        seat, within = expand(size.flatten())
        items = part.take(seat)
        nodes = inputs.graph_ptr.take(items) + within if whole_graphs else items
        yield Visit(part, nodes, seat, whole_graphs)


def unfold(inputs: Resident, visit: Visit, draw: Draw) -> list[Hop]:
    """From the last hop down to the first. Whole graphs have the same rows at every hop.

    Below single nodes, each hop has a row for every node that the next one reads.
    """
    config, hops = inputs.config, list[Hop]()
    nodes, cell, outputs = visit.nodes, visit.cell, None
    for hop in reversed(range(config.hops)):
        members = draw(nodes, cell % visit.schedule.shape[1], hop)
        edges = inputs.kinds_of_edges(members) if config.edges or config.exact_neighbors else None
        hops.insert(0, Hop(nodes, cell, members, outputs, edges))
        if hop and visit.whole_graphs:
            hops[0].members = members + (count_along(nodes) - nodes)[:, None]
        elif hop:
            keys = (members + cell[:, None] * inputs.blank).flatten()
            first, rows = distinct(keys)
            hops[0].members = rows = rows.view_as(members)
            outputs = rows[:, 0].contiguous() if outputs is None else rows[:, 0].take(outputs)
            nodes, cell = members.take(first), cell.take(first // members.shape[1])
    return hops
