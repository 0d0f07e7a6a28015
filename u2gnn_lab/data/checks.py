"""Small tools and checks for ids, categories and numbers, shared by the dataset and its readers."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.errors import LabError

Name = str | int | float | bool
"""An id or a class, as the user wrote it."""


def plain(value: Any) -> Name:
    """Make an id or a class a plain Python value. Anything else, such as a tuple, becomes text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list) and len(value) == 1:
        return plain(value[0])
    return value if isinstance(value, Name) else str(value)


def simplified(name: str) -> str:
    """Strip a name of the case, spaces and punctuation in which its spellings differ."""
    return re.sub(r"[\W_]", "", name.casefold())


def numbered(name: str, width: int) -> tuple[str, ...]:
    """Name the columns of a vector."""
    return (name,) if width == 1 else tuple(f"{name}_{column}" for column in range(width))


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the ranges `start:start + length` end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def objects(values: Any) -> np.ndarray:
    """Make an array with one entry for each value, even where the values are lists or tuples."""
    return np.fromiter(values, object)


def encode(values: Any) -> tuple[np.ndarray, tuple[Name, ...]]:
    """Give each value its position among the sorted distinct ones, or -1 where it is missing."""
    array = np.asarray(values).reshape(-1) if hasattr(values, "dtype") else objects(values)
    if array.dtype == object and pd.api.types.infer_dtype(array) != "string":
        array = np.where(pd.isna(array), np.array(None), objects(map(plain, array)))
    codes, names = pd.factorize(array, sort=True)
    return codes.astype(np.int64), tuple(names.tolist())


def narrowed(values: np.ndarray) -> np.ndarray:
    """Convert to float32, or to float64 where float32 would overflow or merge values.

    Among many measurements a few always merge by chance. That is allowed.
    """
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    for column in np.flatnonzero((narrow != values).any(0)):
        exact = np.unique(values[:, column])
        kept = np.unique(narrow[:, column])
        allowed = 0 if (exact == exact.round()).all() else len(exact) // 20
        if np.isinf(kept).any() or len(exact) - len(kept) > allowed:
            return values.astype(np.float64)
    return narrow


# REDDIT-MULTI-5K has 2.5 million nodes; COLLAB has 25 million edge rows, in 365 MB.
MAX_NODES = 10_000_000
MAX_EDGES = 100_000_000
MAX_BYTES = 2_000_000_000
MAX_FILES = 100_000
FEWEST_EDGES = 10  # that a link task can split


def check_limit(what: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise LabError(
            f"{what} has {count:,} {unit}; the limit is {limit:,}. Use a smaller part of the data."
        )


def check_length(what: str, values: Any, expected: int, unit: str) -> None:
    if values is None:
        return
    count = values.shape[0] if hasattr(values, "shape") else len(values)
    if count != expected:
        raise LabError(
            f"There are {count:,} {what} for {expected:,} {unit}s. Give one for each {unit}."
        )


def check_graphs(name: str, sizes: np.ndarray, ids: Sequence[Any]) -> None:
    if not len(sizes):
        raise LabError(f"{name} is empty: a dataset needs at least one graph.")
    check_length("graph ids", ids, len(sizes), "graph")
    check_limit(name, int(sizes.sum()), MAX_NODES, "nodes")
    if sizes.min() < 1:
        empty = ids[int(sizes.argmin())]
        raise LabError(f"Graph {empty!r} has no nodes. Remove it, or give it a node.")
    repeated = pd.Index(map(str, ids)).duplicated()
    if repeated.any():
        raise LabError(f"Two graphs have the id {ids[repeated.argmax()]!r}. Give each its own.")


def check_edges(name: str, pairs: np.ndarray, owner: np.ndarray, ids: Sequence[Any]) -> None:
    """Refuse edges that leave their graph. `owner` holds the position of each node's graph."""
    check_limit(name, len(pairs), MAX_EDGES, "edges")
    if not len(pairs):
        return
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise LabError("edges must be pairs of whole node numbers, in the shape (edges, 2).")
    if pairs.min() < 0 or pairs.max() >= len(owner):
        node = pairs.min() if pairs.min() < 0 else pairs.max()
        raise LabError(f"An edge names node {node}, but nodes run from 0 to {len(owner) - 1}.")
    crossing = owner[pairs[:, 0]] != owner[pairs[:, 1]]
    if crossing.any():
        u, v = pairs[crossing.argmax()]
        raise LabError(
            f"The edge ({u}, {v}) joins graph {ids[owner[u]]!r} to graph {ids[owner[v]]!r}. "
            "An edge must stay inside one graph."
        )


def listed(values: Iterable[Any], most: int = 8) -> str:
    """List the first few values, for a message."""
    items = [str(value) for value in values]
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(item if len(item) <= 60 else item[:60] + "…" for item in items[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def ignored(what: str, names: Iterable[Any], advice: str = "") -> list[str]:
    """Write a note that these columns, keys or files are not used, if there are any."""
    names = list(names)
    return [f"Ignored {what}: {listed(names)}. {advice}".strip()] if names else []


def lookalikes(what: str, names: Iterable[Any]) -> list[str]:
    """Write a note on names that may be one name typed in two ways: Lead and lead, or 1 and 1.0."""
    first: dict[str, str] = {}
    alike: list[str] = []
    for name in map(str, names):
        usual = unicodedata.normalize("NFKC", name).casefold().strip().replace("−", "-")
        usual = re.sub(r"\.0*$", "", usual) if "." in usual else usual
        if first.setdefault(usual, name) != name:
            alike += first[usual], name
    if not alike:
        return []
    return [f"{what} that look alike are kept apart: {listed(map(repr, dict.fromkeys(alike)))}."]
