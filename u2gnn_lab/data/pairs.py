"""Turn one graph into a link task: split its edges, and draw non-edges to tell them from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import FEWEST_EDGES, counted
from u2gnn_lab.data.dataset import NO_TARGETS, GraphDataset, PairDataset
from u2gnn_lab.errors import LabError

PARTS = {"train": 1, "validation": 2, "test": 3}  # with their codes in `own_splits`
_VALIDATION, _TEST = 0.05, 0.1

Split = Mapping[str, np.ndarray]
"""(pairs, 2) under each of `PARTS`; and perhaps under "test non-edges", and so on."""


def asking(data: GraphDataset, pairs: np.ndarray) -> PairDataset:
    """Return the graph with these pairs as its items, and no targets."""
    if not isinstance(data, PairDataset):
        graph = {field.name: getattr(data, field.name) for field in fields(data)}
        data = PairDataset(**graph, ordered=_has_two_directions(data))
    return replace(data, level="links", pairs=pairs, pairs_from=(), groups=None, **NO_TARGETS)


def _has_two_directions(data: GraphDataset) -> bool:
    """Direction says nothing where every edge leaves the same one of two sides."""
    if data.directed and data.sides is not None:
        return len(np.unique(data.sides[arrows_of(data)[:, 0]])) > 1
    return data.directed


def arrows_of(data: GraphDataset) -> np.ndarray:
    """List each edge as (source, target). One without a direction is listed both ways."""
    ends = np.column_stack([np.repeat(np.arange(data.num_nodes), data.degrees), data.indices])
    if data.directed and data.edge_attributes is not None:
        is_outgoing = data.edge_attributes[:, -2] > 0  # the last two columns give the direction
        return ends[is_outgoing]
    return ends


def edges_of(data: PairDataset) -> np.ndarray:
    """List each edge once: as its arrow points, or from the first side, or from its lower node."""
    if data.ordered:
        return arrows_of(data)
    ends = np.column_stack([np.repeat(np.arange(data.num_nodes), data.degrees), data.indices])
    return oriented(data, ends[ends[:, 0] < ends[:, 1]])


def oriented(data: PairDataset, pairs: np.ndarray) -> np.ndarray:
    """Put each pair's node of the first side first, unless the order is its direction."""
    if data.sides is None or data.ordered:
        return pairs
    backwards = (data.sides[pairs[:, 0]] == 1) | (data.sides[pairs[:, 1]] == 0)
    return np.where(backwards[:, None], pairs[:, ::-1], pairs)


def codes(pairs: np.ndarray, ordered: bool = False) -> np.ndarray:
    """Give each pair a number. Unless they are `ordered`, its reverse gets the same one."""
    ends = (pairs if ordered else np.sort(pairs, axis=1)).astype(np.int64)
    return ends[:, 0] << 32 | ends[:, 1]


def among(pairs: np.ndarray, others: np.ndarray, ordered: bool = False) -> np.ndarray:
    return np.isin(codes(pairs, ordered), codes(others, ordered))


def distinct(pairs: np.ndarray, ordered: bool = False) -> np.ndarray:
    """Drop repeats, and keep the order."""
    return pairs[np.sort(np.unique(codes(pairs, ordered), return_index=True)[1])]


def only(data: PairDataset, edges: np.ndarray) -> PairDataset:
    """Return the graph with no other edges than these and their reverses."""
    every = edges_of(data)
    return data.without_edges(every[~among(every, edges)])


# Splits.


def at_random(data: PairDataset, seed: int, count: int, non_edges: str) -> PairDataset:
    """Split the edges 85/5/10, `count` times. The user's own non-edges are split likewise."""
    edges = edges_of(data)
    if len(edges) < FEWEST_EDGES:
        raise LabError(
            f"Link prediction needs {FEWEST_EDGES} edges, and {data.name} has {len(edges)}."
        )
    given = given_non_edges(data)
    splits = []
    for number in range(count):
        random = np.random.default_rng([seed, number])
        split = shared_out(edges, {"test": _TEST, "validation": _VALIDATION}, random)
        if len(given) >= FEWEST_EDGES:
            shares = shared_out(given, {"test": _TEST, "validation": _VALIDATION}, random)
            split |= {f"{part} non-edges": pairs for part, pairs in shares.items()}
        splits.append({"train non-edges": given} | split)
    return replace(with_splits(data, splits, seed, non_edges), pairs_from=(seed, count, non_edges))


def shared_out(
    pairs: np.ndarray, shares: Mapping[str, float], random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Give each part its share, and "train" the rest. A pair and its reverse stay together."""
    groups, group_codes = pd.factorize(codes(pairs))
    places = np.argsort(random.permutation(len(group_codes)))[groups]
    order = np.argsort(places, kind="stable")
    cuts = np.cumsum([max(1, round(share * len(group_codes))) for share in shares.values()])
    parts = np.split(pairs[order], places[order].searchsorted(cuts))
    return dict(zip((*shares, "train"), parts, strict=True))


def given_non_edges(data: PairDataset) -> np.ndarray:
    """List the pairs that the user's data marks as no link."""
    if data.given_pairs is None:
        return np.empty((0, 2), np.int64)
    pairs = data.given_pairs[data.given_pairs[:, 2] == 0, :2]
    pairs = pairs[~among(pairs, edges_of(data), data.ordered)]
    return oriented(data, distinct(pairs, data.ordered))


def marked_split(data: PairDataset) -> Split | None:
    """Return the split that the user's data marks, if it has one."""
    if data.given_pairs is None or not data.given_pairs[:, 3].any():
        return None
    pairs, is_link, marks = data.given_pairs[:, :2], data.given_pairs[:, 2], data.given_pairs[:, 3]
    split = {}
    for part in "validation", "test":
        split[part] = pairs[(marks == PARTS[part]) & (is_link == 1)]
        split[f"{part} non-edges"] = pairs[(marks == PARTS[part]) & (is_link == 0)]
    return split


def completed(data: PairDataset, given: Split, seed: int) -> Split:
    """Check a user's split. Other edges train, and some of those validate unless it names any."""
    split = {
        name: oriented(data, distinct(pairs, data.ordered))
        for name, pairs in given.items()
        if len(pairs)
    }
    if "test" not in split:
        raise LabError(
            f"The split of {data.name} has no test edge. Mark some, or get random splits with "
            f"{advice.NO_COLUMN['split']}."
        )
    taken = np.empty((0, 2), np.int64)
    for name in (f"{part} non-edges" for part in reversed(PARTS)):  # the test's come first
        pairs = split.pop(name, taken)
        pairs = pairs[~among(pairs, taken, data.ordered)]
        if len(pairs):
            split[name], taken = pairs, np.concatenate([taken, pairs])
    listed = np.concatenate(list(split.values()))
    twice = listed[pd.Index(codes(listed, data.ordered)).duplicated()]
    if len(twice):
        pair = _named(data, twice[0])
        raise LabError(f"The pair {pair} stands in two parts of one split. Keep it in one.")
    edges, non_edges = edges_of(data), given_non_edges(data)
    for name, pairs in split.items():
        is_edge = not name.endswith("non-edges")
        mistaken = pairs[among(pairs, non_edges if is_edge else edges, data.ordered)]
        if len(mistaken):
            what = "marked as no link" if is_edge else "an edge"
            raise LabError(f"{_named(data, mistaken[0])} is in {name!r}, but is {what}.")

    train = split.get("train", edges[~among(edges, listed, data.ordered)])
    held_out = np.concatenate([split["test"], split.get("validation", split["test"])])
    split["train"] = train = train[~among(train, held_out)]  # a reverse would give its edge away
    if len(distinct(train)) < 2 or not among(train, edges, data.ordered).all():
        raise LabError(f"The training pairs must be two or more of the edges of {data.name}.")
    spare = non_edges[~among(non_edges, listed, data.ordered)]
    split.setdefault("train non-edges", spare)
    if "validation" not in split:
        random = np.random.default_rng(seed)
        split |= shared_out(train, {"validation": 1 / 18}, random)
        if "validation non-edges" not in split and len(spare) >= FEWEST_EDGES:
            shares = shared_out(split["train non-edges"], {"validation": 1 / 18}, random)
            split |= {f"{part} non-edges": pairs for part, pairs in shares.items()}
    return split


def with_splits(
    data: PairDataset, splits: Sequence[Split], seed: int, non_edges: str
) -> PairDataset:
    """Make the splits' pairs the items. A held-out part without non-edges gets one for each edge.

    Validation's are drawn without a look at the test edges, so nothing that a model sees depends
    on those. No non-edge is in two parts of one split.
    """
    blocks = []  # pairs, whether they are edges, and the split and the part that they are in
    for number, split in enumerate(splits):
        taken = [split["train"], *(split[name] for name in split if name.endswith("non-edges"))]
        for part, code in PARTS.items():
            others = split.get(f"{part} non-edges")
            taken += [split[part], edges_of(data)] if part == "test" else [split[part]]
            if others is None and part != "train":
                random = np.random.default_rng([seed, number, code])
                seen = only(data, split["train"]) if non_edges == "two-hop" else data
                others = _enough_non_edges(data, seen, len(split[part]), non_edges, taken, random)
                taken.append(others)
            blocks.append((split[part], 1, number, code))
            if others is not None:
                blocks.append((others, 0, number, code))
    pairs, *about = zip(*blocks, strict=True)
    y, numbers, parts = (np.repeat(values, list(map(len, pairs))) for values in about)
    return replace(
        asking(data, np.concatenate(pairs)),
        y=y,
        classes=(0, 1),
        class_titles=("no link", "link"),
        target_names=("link",),
        own_splits=(numbers == np.arange(len(splits))[:, None]) * parts.astype(np.int8),
        usual_metric="roc-auc",
    )


# Non-edges.


def draw_non_edges(
    data: PairDataset, count: int, kind: str, avoided: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw up to `count` different pairs that are not `avoided`. With two sides, they cross."""
    tries = 3 * count + 1000
    if kind == "two-hop" and len(data.indices):
        middle = random.choice(data.indices, tries)
        pairs = _neighbors(data, np.column_stack([middle, middle]), random)
        if data.sides is not None:  # the other side lies one step further
            pairs[:, 1] = _neighbors(data, pairs[:, 1], random)
    elif data.sides is not None:
        sides = [np.flatnonzero(data.sides == side) for side in (0, 1)]
        pairs = np.column_stack([random.choice(nodes, tries) for nodes in sides])
        pairs = random.permuted(pairs, axis=1)
    else:
        pairs = random.integers(data.num_nodes, size=(tries, 2))
    pairs = distinct(oriented(data, pairs), data.ordered)
    allowed = (pairs[:, 0] != pairs[:, 1]) & ~among(pairs, avoided, data.ordered)
    return pairs[allowed][:count].astype(np.int64)


def _neighbors(data: GraphDataset, nodes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return data.indices[data.indptr[nodes] + random.integers(data.degrees[nodes])]


def _enough_non_edges(
    data: PairDataset,
    seen: PairDataset,
    count: int,
    kind: str,
    taken: list[np.ndarray],
    random: np.random.Generator,
) -> np.ndarray:
    """Draw exactly `count` in the `seen` part of the graph, or say that it has too few."""
    avoided = np.concatenate(taken)
    pairs = draw_non_edges(seen, count, kind, avoided, random)
    if len(pairs) < count:  # few pairs are free, so try far more
        pairs = draw_non_edges(seen, 30 * count + 10_000, kind, avoided, random)[:count]
    if len(pairs) == count:
        return pairs
    if kind == "two-hop":
        raise LabError(
            f"{data.name} has only {counted(len(pairs), 'two-hop non-edge')} to set against "
            f"{counted(count, 'held-out edge')}. Use non_edges=random."
        )
    possible = data.num_nodes * (data.num_nodes - 1) // 2
    if data.sides is not None:
        possible = int(np.sum(data.sides == 0) * np.sum(data.sides == 1))
    edges = len(edges_of(data))
    free = counted(possible * (2 if data.ordered else 1) - edges, "non-edge")
    raise LabError(
        f"{data.name} is too dense to predict links: it has {free} beside {edges:,} edges, and "
        "each held-out edge needs a non-edge of its own. Keep only the strongest edges."
    )


# The user's ids. Where two sides share ids, a node is named as in "movieId:3".


def numbered_nodes(data: GraphDataset, names: Any, side: int = 0) -> np.ndarray:
    """Find the nodes with these ids, given as text or not. A shared id means that of `side`."""
    asked = np.array(names, object)
    texts = pd.Index(asked.ravel()).map(str)
    known = pd.Index([str(name) for name in data.node_names(0)])
    places = known.get_indexer(texts)
    if data.sides is not None:
        places = np.where(
            places < 0, known.get_indexer(f"{data.side_names[side]}:" + texts), places
        )
    if (places < 0).any():
        raise LabError(f"{data.name} has no node with the id {asked.flat[places.argmin()]!r}.")
    return places.reshape(asked.shape)


def numbered_pairs(data: GraphDataset, pairs: Any) -> np.ndarray:
    """Turn pairs of the user's own node ids into (pairs, 2) node numbers."""
    try:
        given = np.array(pairs if hasattr(pairs, "shape") else list(pairs), object)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.ndim != 2 or given.shape[1] != 2 or not len(given):
        raise LabError("Give pairs of node ids, as in [(u, v), …], or a table of two columns.")
    ends = np.column_stack([numbered_nodes(data, given[:, side], side) for side in (0, 1)])
    loops = ends[:, 0] == ends[:, 1]
    if loops.any():
        raise LabError(f"A link joins two nodes, and {given[loops][0, 0]!r} is paired with itself.")
    if data.sides is not None:
        sides = data.sides[ends]
        same_side = ends[(sides[:, 0] == sides[:, 1]) & (sides[:, 0] >= 0)]
        if len(same_side):
            raise LabError(
                f"{data.name} is two-sided, and the nodes of {_named(data, same_side[0])} are on "
                f"one side. To score such pairs, load it with {advice.NOT_BIPARTITE}."
            )
    return ends


def named_pairs(data: GraphDataset, pairs: np.ndarray) -> pd.DataFrame:
    """Tabulate pairs under the user's ids, so that `numbered_pairs` reads them back."""
    names = pd.Series(data.node_names(0))
    ends = [names, names]
    prefixes = tuple(f"{side}:" for side in data.side_names)
    if prefixes and all(str(name).startswith(prefixes) for name in names):
        ends = [names.str.removeprefix(prefix) for prefix in prefixes]
    return pd.DataFrame(
        {"source": ends[0].to_numpy()[pairs[:, 0]], "target": ends[1].to_numpy()[pairs[:, 1]]}
    )


def _named(data: GraphDataset, pair: np.ndarray) -> str:
    names = data.node_names(0)
    return f"({names[pair[0]]}, {names[pair[1]]})"
