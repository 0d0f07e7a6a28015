"""From each model's order of items to packed batches, in which repeated work is listed once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab._util.hashing import scramble
from u2gnn_lab.config import Config
from u2gnn_lab.engine.layout import Layout, count_along, distinct, expand, sort, starts
from u2gnn_lab.training.inputs import Inputs, Sampler


class Resident(Inputs):
    """A dataset's inputs, kept on the device that trains."""

    def __init__(self, inputs: Inputs, device: str) -> None:
        vars(self).update(vars(inputs))
        vars(self).pop("eval_sequences", None)
        self.source, self.device = inputs, torch.device(device)
        for name, value in vars(inputs).items():
            if torch.is_tensor(value):
                setattr(self, name, value.to(self.device))
        if device != "cpu":
            self.sampler = Sampler(inputs.data, inputs.config.neighbors, self.device)
        self.graph_ptr, self.sizes = self.tensor(self.data.graph_ptr), self.tensor(self.data.sizes)
        self.examples, self.kinds = distinct(self.keys)  # nodes of a kind have equal features

    def tensor(self, array: np.ndarray) -> Tensor:
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    @cached_property
    def eval_sequences(self) -> list[Tensor]:
        return [sequences.to(self.device) for sequences in self.source.eval_sequences]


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
    """The sequences of one hop of a visit, a row for each of its nodes."""

    members: Tensor  # (rows, L): rows of the hop before; for the first hop, node numbers
    noise: Tensor | None = None  # a key for each row, for dropout inside the block


def visits(inputs: Resident, schedule: Tensor, whole_graphs: bool = True) -> Iterator[Visit]:
    """Walk through a schedule of graphs, or of the table's nodes, in chunks of bounded size."""
    sizes = (schedule != NOBODY) * (inputs.sizes[schedule] if whole_graphs else 1)
    tokens = sizes.sum((1, 2)).cumsum(0) * (inputs.config.neighbors + 1)
    chunk = tokens // _CHUNK_TOKENS["cpu" if inputs.device.type == "cpu" else "cuda"]
    chunks = chunk.unique_consecutive(return_counts=True)[1].tolist()
    for part, size in zip(schedule.split(chunks), sizes.split(chunks), strict=True):
        seat, within = expand(size.flatten())
        items = part.take(seat)
        nodes = inputs.graph_ptr.take(items) + within if whole_graphs else items
        yield Visit(part, nodes, seat)


def unfold(inputs: Resident, visit: Visit, draw: Draw) -> list[Hop]:
    model = visit.cell % visit.schedule.shape[1]
    to_rows = (count_along(visit.nodes) - visit.nodes)[:, None]
    drawn = (draw(visit.nodes, model, hop) for hop in range(inputs.config.hops))
    return [Hop(members + to_rows if hop else members) for hop, members in enumerate(drawn)]


# Finds the work that repeats within each model's batch, and lists the rest once.
#
# A hop reads *tokens* and writes one vector for each distinct *sequence*. For hop h, a batch holds:
#
#     0.node      each token's node, whose features it starts from
#     h.entry     links from hop h − 1's sequences to the tokens
#     h.pairs     links between the tokens of one sequence, for every step but the last
#     h.last      links from tokens to their sequence, whose centre alone asks at the last step
#     h.centre    links from each sequence's centre token to the sequence
#     h.readout   links from sequences to the outputs: graphs, or single nodes
#     ….bias      for a pair: the log of how often its source occurs in the sequence
#     h.place     each token's position i, for equation 8
#     ….noise     a random key for each row, for dropout inside the block
#
# When T is 1, a token is still just its node's vector, so all sequences share their tokens.
# Sequences are compared through 64-bit hashes.

_HIDDEN = -1e9  # the score bias of padding


def pack(inputs: Resident, visit: Visit, hops: list[Hop], pooled: bool = True) -> Layout:
    """Lay out a visit. The outputs are the schedule's items if `pooled`, and otherwise the nodes.

    Dropout inside the block makes every token different, and coordinate embeddings every position,
    so each turns off the merging that it would break.
    """
    config = inputs.config
    steps, models, batch_size = visit.schedule.shape
    layout = Layout(steps, models)
    seats = count_along(visit.schedule.flatten()) // batch_size
    layout.axis("outputs", seats if pooled else visit.cell, exact=pooled)
    output = "outputs", visit.seat if pooled else count_along(visit.cell)

    # Nodes of one kind have the same vector: the same features, and later the same sequence.
    kind, kinds = inputs.kinds, len(inputs.examples)
    for number, hop in enumerate(hops):
        members = kind.take(hop.members)
        if hop.noise is not None:
            keys = hop.noise + number
        else:
            keys = _hashes(scramble(torch.arange(kinds).to(members)).take(members), config)
        first, kind = distinct(scramble(keys).add_(visit.cell))
        cell, kinds = visit.cell.take(first), len(first)
        layout.axis(f"{number}.sequences", cell)
        noise = None if hop.noise is None else scramble(keys.take(first))
        _pack_hop(layout, inputs, number, Hop(members.index_select(0, first), noise), cell)
        layout.links(f"{number}.readout", (f"{number}.sequences", kind), output)
    return layout


def _pack_hop(layout: Layout, inputs: Resident, hop: int, rows: Hop, cell: Tensor) -> None:
    config, tokens, sequences = inputs.config, f"{hop}.tokens", f"{hop}.sequences"
    noise = rows.noise
    owner, place, kind, count = _tokens(rows.members, noise is None and not config.coordinates)
    length, bias, token_cell = owner.bincount(), count.to(inputs.values).log_(), cell.take(owner)
    centre, token = starts(length), count_along(owner)

    shared = config.steps == 1 and not config.coordinates
    if shared and hop:
        tokens, token = f"{hop - 1}.sequences", kind
    elif shared:
        first, token = distinct(token_cell * len(inputs.examples) + kind)
        token_cell, kind = token_cell.take(first), kind.take(first)
    if not hop:
        layout.axis(tokens, token_cell)
        layout.column("0.node", tokens, inputs.examples.take(kind))
    elif not shared:
        layout.axis(tokens, token_cell)
        layout.links(f"{hop}.entry", (f"{hop - 1}.sequences", kind), (tokens, count_along(kind)))

    layout.links(f"{hop}.centre", (tokens, token.take(centre)), (sequences, count_along(centre)))
    layout.links(f"{hop}.last", (tokens, token), (sequences, owner))
    layout.column(f"{hop}.last.bias", f"{hop}.last", bias, fill=_HIDDEN)
    if config.steps > 1:
        query, within = expand(length.take(owner))
        key = centre.take(owner).take(query).add_(within)
        layout.links(f"{hop}.pairs", (tokens, key), (tokens, query))
        layout.column(f"{hop}.pairs.bias", f"{hop}.pairs", bias.take(key), fill=_HIDDEN)
    if config.coordinates:
        layout.column(f"{hop}.place", tokens, place)
    if noise is not None:
        layout.column(f"{sequences}.noise", sequences, scramble(noise))
        if config.steps > 1:
            layout.column(f"{tokens}.noise", tokens, scramble(noise.take(owner) + place))


def _hashes(hashes: Tensor, config: Config) -> Tensor:
    """Hash each sequence. Without coordinates, only the centre's place matters."""
    places = count_along(hashes[0])
    factors = scramble(2**32 + (places if config.coordinates else places.clamp(max=1))) | 1
    return hashes.mul_(factors).sum(1)


def _tokens(members: Tensor, merge: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """List each token's sequence, position, kind and count. A sequence's centre comes first."""
    new = torch.ones_like(members, dtype=torch.bool)
    if merge:
        centre = members[:, :1].int()
        apart = sort(members.int() ^ centre)  # 0 wherever a token is of the centre's kind
        new[:, 1:] = apart[:, 1:] != apart[:, :-1]
        members = apart.bitwise_xor_(centre)
    owner, place = new.nonzero().unbind(1)
    start = owner * members.shape[1] + place
    count = start.diff(append=start.new_tensor([members.numel()]))
    return owner.contiguous(), place, members.take(start).long(), count
