"""Finds the work that repeats within each model's batch, and lists the rest once.

A hop reads *tokens* and writes one vector for each distinct *sequence*. For hop h, a batch holds:

    0.node      each token's node, whose features it starts from
    h.entry     links from hop h − 1's sequences to the tokens
    h.edge      each token's kind of edge
    h.pairs     links between the tokens of one sequence, for every step but the last
    h.last      links from tokens to their sequence, whose centre alone asks at the last step
    h.centre    links from each sequence's centre token to the sequence
    h.readout   links from sequences to the outputs: graphs, or single nodes. With a
                `readout` layer they lead to the last hop's sequences, and `readout` goes on
    ….bias      for a pair: the log of how often its source occurs in the sequence
    h.place     each token's position i, for equation 8
    ….noise     a random key for each row, for dropout inside the block

When T is 1, a token is still just its node's vector, so all sequences share their tokens.
Sequences are compared through 64-bit fingerprints.
"""

from __future__ import annotations

import torch
from torch import Tensor

from u2gnn_lab.config import Config
from u2gnn_lab.engine.layout import Layout
from u2gnn_lab.engine.ordering import count_along, distinct, expand, sort, starts
from u2gnn_lab.engine.resident import Resident
from u2gnn_lab.engine.visits import Hop, Visit
from u2gnn_lab.sampler import scramble

_HIDDEN = -1e9  # the score bias of padding


def pack(
    inputs: Resident, visit: Visit, hops: list[Hop], pooled: bool = True, alike: bool = True
) -> Layout:
    """Lay out a visit. The outputs are the schedule's items if `pooled`, and otherwise the nodes.

    Dropout inside the block makes every token different, and coordinate embeddings every position,
    so each turns off the merging that it would break. Without `alike`, nodes of equal features
    differ too, as they do under input dropout.
    """
    config = inputs.config
    steps, models, batch_size = visit.schedule.shape
    layout = Layout(steps, models)
    seats = count_along(visit.schedule.flatten()) // batch_size
    layout.axis("outputs", seats if pooled else visit.cell, exact=pooled)
    output = "outputs", visit.seat if pooled else count_along(visit.cell)

    # Nodes of one kind have the same vector: the same features, and later the same sequence.
    examples = inputs.examples if alike else count_along(inputs.kinds)
    kind, kinds, results = inputs.kinds if alike else examples, len(examples), []
    for number, hop in enumerate(hops):
        members = kind.take(hop.members)
        if hop.noise is not None:
            keys = hop.noise + number
        elif hop.edges is None:
            keys = _fingerprints(scramble(torch.arange(kinds).to(members)).take(members), config)
        else:
            keys = _fingerprints(scramble((members << 32) + hop.edges), config)
        first, kind = distinct(scramble(keys).add_(hop.cell))
        layout.axis(f"{number}.sequences", hop.cell.take(first))
        distinct_rows = Hop(
            hop.nodes, hop.cell.take(first), members.index_select(0, first), None,
            None if hop.edges is None else hop.edges.index_select(0, first),
            None if hop.noise is None else scramble(keys.take(first)),
        )  # fmt: skip
        _pack_hop(layout, inputs, number, distinct_rows, examples)
        results.append(kind if hop.outputs is None else kind.take(hop.outputs))
        kinds = len(first)

    if config.readout:  # a node's last sequence decides all its earlier ones
        last = f"{len(hops) - 1}.sequences"
        layout.links("readout", (last, kind), output)
        results, output = [rows.take(first) for rows in results], (last, count_along(first))
    for number, rows in enumerate(results):
        layout.links(f"{number}.readout", (f"{number}.sequences", rows), output)
    return layout


def _pack_hop(layout: Layout, inputs: Resident, hop: int, rows: Hop, examples: Tensor) -> None:
    config, tokens, sequences = inputs.config, f"{hop}.tokens", f"{hop}.sequences"
    members, cell, noise, padding = rows.members, rows.cell, rows.noise, None
    if rows.edges is not None:  # a token is then a pair of a node and its edge, numbered afresh
        met, members = distinct(
            scramble((members << 32) + rows.edges).add_(cell[:, None]).flatten()
        )
        members = members.view_as(rows.members)
        padding = rows.edges == 0 if config.exact_neighbors else None
    merge = noise is None and not config.coordinates
    owner, place, kind, count = _tokens(members, merge, padding)
    length, bias, token_cell = owner.bincount(), count.to(inputs.values).log_(), cell.take(owner)
    centre, token = starts(length), count_along(owner)

    shared = config.steps == 1 and not config.coordinates
    if rows.edges is not None:
        if shared:
            token, token_cell = kind, cell.take(met // members.shape[1])
        source = met if shared else met.take(kind)
        kind, edge = rows.members.take(source), rows.edges.take(source)
    elif shared and hop:
        tokens, token = f"{hop - 1}.sequences", kind
    elif shared:
        first, token = distinct(token_cell * len(examples) + kind)
        token_cell, kind = token_cell.take(first), kind.take(first)
    if tokens == f"{hop}.tokens":
        layout.axis(tokens, token_cell)
        if hop:
            layout.links(
                f"{hop}.entry", (f"{hop - 1}.sequences", kind), (tokens, count_along(kind))
            )
        else:
            _pack_features(layout, inputs, examples.take(kind), token_cell)
    if config.edges:
        layout.column(f"{hop}.edge", tokens, edge)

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


def _pack_features(layout: Layout, inputs: Resident, nodes: Tensor, cell: Tensor) -> None:
    """Sparse attributes become links from a model's columns of weights to its tokens."""
    if inputs.sparse is None:
        layout.column("0.node", "0.tokens", nodes)
        return
    first, row = distinct(cell * (inputs.blank + 1) + nodes)
    nodes, cell, width = (
        nodes.take(first),
        cell.take(first),
        len(inputs.vocabulary.sparse_attributes),
    )
    layout.axis("nodes", cell)
    layout.column("0.node", "nodes", nodes)
    layout.links("0.entry", ("nodes", row), ("0.tokens", count_along(row)))
    owner, within = expand(inputs.sparse_starts.diff().take(nodes))
    entry = inputs.sparse_starts.take(nodes).take(owner).add_(within)
    cells = torch.arange(layout.steps * layout.models, device=cell.device)
    layout.axis("columns", cells.repeat_interleave(width), exact=True)
    column = inputs.sparse_columns.take(entry).add_(cell.take(owner) * width)
    layout.links("sparse", ("columns", column), ("nodes", owner))
    layout.column("sparse.value", "sparse", inputs.sparse_values.take(entry))
    layout.column("sparse.node", "sparse", nodes.take(owner))
    layout.column("sparse.column", "sparse", column % (layout.models * width))


def _fingerprints(hashes: Tensor, config: Config) -> Tensor:
    """One key for each sequence. Without coordinates, only the centre's place matters."""
    places = count_along(hashes[0])
    factors = scramble(2**32 + (places if config.coordinates else places.clamp(max=1))) | 1
    return hashes.mul_(factors).sum(1)


def _tokens(
    members: Tensor, merge: bool, padding: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each token's sequence, position, kind and count. A sequence's centre comes first.

    `padding` marks the centre and the copies of it that fill up the sequence, which do not count.
    """
    new = torch.ones_like(members, dtype=torch.bool)
    if merge:
        centre = members[:, :1].int()
        apart = sort(members.int() ^ centre)  # 0 wherever a token is of the centre's kind
        new[:, 1:] = apart[:, 1:] != apart[:, :-1]
        members = apart.bitwise_xor_(centre)
    elif padding is not None:
        new[:, 1:] = ~padding[:, 1:]
    owner, place = new.nonzero().unbind(1)
    start = owner * members.shape[1] + place
    count = start.diff(append=start.new_tensor([members.numel()]))
    if padding is not None:
        count = count.masked_fill_(place == 0, 1) if merge else torch.ones_like(count)
    return owner.contiguous(), place, members.take(start).long(), count
