"""Finds the work that repeats within each model's batch, and lists the rest once.

For hop h, a batch holds:

    tokens      h.source   where the token's vector comes from: a node, or hop h − 1's sequence
                h.bias     the log of how often it occurs in its sequence
                h.owner    its sequence
                h.place    its position i, for equation 8
                h.noise    its random key, for dropout inside the block
    sequences   h.centre   the token that is the node itself
    pairs       h.query, h.key, h.pair_bias    tokens of one sequence; only when T > 1
    nodes       h.result   the sequence that gives this node's encoding

Vectors are compared through 64-bit fingerprints.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.engine.layout import Layout
from u2gnn_lab.sampler import fingerprint, scramble

NOBODY = -1
"""An empty place in a schedule."""

_HIDDEN = -1e9  # the score bias of padding
_CHUNK_TOKENS = 1_500_000  # how much is planned at a time, which bounds memory


@dataclass
class Visit:
    """Some consecutive steps of a schedule, spelled out node by node."""

    schedule: Tensor  # (steps, models, batch size): graph or node numbers
    nodes: Tensor
    seat: Tensor  # each node's flat position in the schedule

    @property
    def cell(self) -> Tensor:
        return self.seat // self.schedule.shape[2]

    @property
    def model(self) -> Tensor:
        return self.cell % self.schedule.shape[1]


def make_schedule(orders: list[Tensor], batch_size: int) -> Tensor:
    """Deal each model's items into batches: (steps, models, batch size)."""
    longest = max(map(len, orders))
    batch_size = min(batch_size, longest)
    table = orders[0].new_full((len(orders), -(-longest // batch_size) * batch_size), NOBODY)
    for row, order in zip(table, orders, strict=True):
        row[: len(order)] = order
    return table.view(len(orders), -1, batch_size).transpose(0, 1).contiguous()


def visits(inputs: Inputs, schedule: Tensor, whole_graphs: bool = True) -> Iterator[Visit]:
    """Walk through a schedule of graphs, or of single nodes, in chunks of bounded size."""
    sizes = (schedule != NOBODY) * (inputs.sizes[schedule] if whole_graphs else 1)
    tokens = sizes.sum((1, 2)).cumsum(0) * (inputs.config.neighbors + 1) * inputs.config.hops
    chunks = (tokens // _CHUNK_TOKENS).unique_consecutive(return_counts=True)[1].tolist()
    for part, size in zip(schedule.split(chunks), sizes.split(chunks), strict=True):
        seat, within = expand(size.flatten())
        items = part.flatten()[seat]
        yield Visit(part, inputs.graph_ptr[items] + within if whole_graphs else items, seat)


def pack(
    inputs: Inputs, visit: Visit, sequences: list[Tensor], noise: Tensor | None = None
) -> Layout:
    """Lay out a visit, given each hop's (nodes, N + 1) sequences.

    `noise` is each node's key for dropout inside the block. Dropout makes every token different,
    and coordinate embeddings every position, so each turns off the merging that it would break.
    """
    config, cell = inputs.config, visit.cell
    steps, models, batch_size = visit.schedule.shape
    layout = Layout(steps, models)
    layout.axis("nodes", cell, per_model=False)
    seats = models * batch_size
    layout.column("seat", "nodes", visit.seat % seats, fill=seats)

    keys, result = inputs.keys, visit.nodes
    for hop, members in enumerate(sequences):
        if hop:  # from dataset-wide node numbers to positions in this visit
            members = members + (torch.arange(len(cell), device=cell.device) - visit.nodes)[:, None]
        member_keys = keys.take(members)
        keys = fingerprint(member_keys, config.coordinates) if noise is None else noise + hop
        first, distinct = _distinct(keys + scramble(cell))
        merge = noise is None and not config.coordinates
        owner, place, count = _tokens(member_keys[first], merge)
        source = members[first[owner], place]
        length = owner.bincount()
        centre, bias = length.cumsum(0) - length, count.double().log()

        tokens, token_cell = f"{hop}.tokens", cell[first][owner]
        layout.axis(f"{hop}.sequences", cell[first])
        layout.axis(tokens, token_cell)
        if hop:
            layout.column(f"{hop}.source", tokens, result[source], into=f"{hop - 1}.sequences")
        else:
            layout.column("0.source", tokens, source)
        layout.column(f"{hop}.bias", tokens, bias, fill=_HIDDEN)
        layout.column(f"{hop}.owner", tokens, owner, into=f"{hop}.sequences")
        layout.column(f"{hop}.centre", f"{hop}.sequences", centre, into=tokens)
        layout.column(f"{hop}.result", "nodes", distinct, into=f"{hop}.sequences")
        if config.coordinates:
            layout.column(f"{hop}.place", tokens, place)
        if noise is not None:
            layout.column(f"{hop}.noise", tokens, scramble(scramble(keys[first])[owner] + place))
        if config.steps > 1:
            query, within = expand(length[owner])
            key = centre[owner][query] + within
            layout.axis(f"{hop}.pairs", token_cell[query], per_model=False)
            layout.column(f"{hop}.query", f"{hop}.pairs", query, into=tokens)
            layout.column(f"{hop}.key", f"{hop}.pairs", key, into=tokens)
            layout.column(f"{hop}.pair_bias", f"{hop}.pairs", bias[key], fill=_HIDDEN)
        result = distinct
    return layout


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """[2, 0, 3] gives the groups [0, 0, 2, 2, 2] and the places in them [0, 1, 0, 1, 2]."""
    group = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return group, torch.arange(len(group), device=counts.device) - starts[group]


def _distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Where each distinct key first occurs, ascending, and each key's number in that list."""
    ordered, order = keys.sort(stable=True)
    new = torch.ones_like(keys, dtype=torch.bool)
    new[1:] = ordered[1:] != ordered[:-1]
    first, by_position = order[new].sort()
    number = torch.empty_like(first).scatter_(0, by_position, torch.arange(len(first)).to(first))
    return first, torch.empty_like(keys).scatter_(0, order, number[new.cumsum(0) - 1])


def _tokens(keys: Tensor, merge: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's sequence, position and count. A sequence's centre comes first."""
    new = torch.ones_like(keys, dtype=torch.bool)
    places = torch.arange(keys.shape[1], device=keys.device).expand_as(keys)
    if merge:
        like_centre = keys == keys[:, :1]
        keys, places = keys.masked_fill(like_centre, -(2**63)).sort(stable=True)
        new[:, 1:] = keys[:, 1:] != keys[:, :-1]
    start = new.flatten().nonzero().squeeze(1)
    count = start.diff(append=start.new_tensor([keys.numel()]))
    return start // keys.shape[1], places.flatten()[start], count
