"""A split of the nodes that comes with the data, as PyG's and DGL's masks do."""

from typing import Any

import numpy as np

from u2gnn_lab.data.columns import SPLIT_NAMES
from u2gnn_lab.data.readers.options import match
from u2gnn_lab.data.readers.unused import Unused
from u2gnn_lab.errors import LabError


def take_masks(unused: Unused) -> np.ndarray | None:
    """(3, nodes, splits), from train_mask and its like, or from a column of their names."""
    parts: list[Any] = []
    for words in SPLIT_NAMES:
        names = [f"{word}_{mask}" for word in words for mask in ("mask", "masks")]
        name = match(unused.unclaimed("nodes"), *names)
        parts.append(name and unused.take("nodes", name).numbers(name) > 0)
    if parts[0] is None and (name := match(unused.unclaimed("nodes"), "split")):
        cells = np.array([str(cell).lower() for cell in unused.nodes[name].values])[:, None]
        if np.isin(cells, SPLIT_NAMES[0]).any():
            unused.take("nodes", name)
            parts = [np.isin(cells, words) for words in SPLIT_NAMES]
    present = [part for part in parts if part is not None]
    if not present:
        return None
    widths = {part.shape[1] for part in present}
    if len(widths - {1}) > 1:
        raise LabError("The masks of the nodes hold different numbers of splits.")
    shape = len(present[0]), max(widths)
    return np.stack([np.broadcast_to(part is not None and part, shape) for part in parts])


def own_splits(unused: Unused, masks: np.ndarray, labelled: Any) -> dict[str, Any]:
    """Every split gets all three parts, of labelled nodes only."""
    if (masks.sum(0) > 1).any():
        place = unused.tables.place("nodes", int(np.argmax((masks.sum(0) > 1).any(1))))
        raise LabError(f"The masks overlap at {place}. Train, validate and test on other nodes.")
    splits = (np.tensordot([1, 2, 3], masks, 1).T * labelled).astype(np.int8)
    for split in splits:
        if not (split == 3).any():
            split[labelled & (split == 0)] = 3
            unused.notes.append("No test nodes are marked, so the other labelled nodes are tested.")
        if not (split == 2).any():
            train = np.random.default_rng(0).permutation(np.flatnonzero(split == 1))
            split[train[: max(1, len(train) // 5)]] = 2
            unused.notes.append("No validation nodes are marked, so a fifth of training serves.")
        if not np.isin([1, 2, 3], split).all():
            unused.notes.append("The marked split is unused, since one of its parts is empty.")
            return {}
    return {"own_splits": splits}
