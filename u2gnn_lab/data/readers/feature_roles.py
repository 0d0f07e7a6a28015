"""Which columns of the nodes and edges the model may read, as labels or as attributes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import ID_NAMES, USUAL_NAMES
from u2gnn_lab.data.readers.column import ATTRIBUTE, FEATURES, KEY, MOTIF, NAME, Column
from u2gnn_lab.data.readers.options import match
from u2gnn_lab.data.readers.unused import Unused
from u2gnn_lab.data.targets import FEW_CLASSES
from u2gnn_lab.data.values import numbered, simplified
from u2gnn_lab.errors import LabError

_WIDE, _THIN = 100, 0.1  # features are kept sparse from this many columns, up to this share filled
_IDS = set(map(simplified, ID_NAMES))
# A class left on the nodes would be the answer handed to the model. But y may be a coordinate.
_ANSWERS = set(map(simplified, USUAL_NAMES["class"])) - {"y"}

Picks = dict[str, dict[str, int | None]]  # for each column: the names asked for, and their places


def node_fields(unused: Unused, level: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    asked = _asked(unused, "nodes")
    for wanted in unused.options.attributes or ():
        if not unused.locate("nodes", wanted) and match(unused.tables.nodes, wanted):
            raise LabError(f"{wanted!r} is the target or its split, so it cannot be an attribute.")
        if not unused.locate("nodes", wanted) and not unused.locate("edges", wanted):
            keys = [
                n for n, c in unused.nodes.items() if c.role == KEY and c.values.dtype == object
            ]
            offered = [n for n, c in unused.nodes.items() if c.is_numeric and n not in keys]
            raise LabError(
                f"There is no attribute {wanted!r} in {unused.tables.name}. "
                f"Choose from: {listed(offered, 20) or 'none'}."
            )
    labels = _labels(unused, "nodes", asked)
    if labels is not None and (words := unused.options.label_names):
        if np.isin(labels, range(len(words))).all():
            labels = np.array(words, object)[labels.astype(np.int64)]
        elif "label_names" not in unused.options.inherited:
            raise LabError(f"With {len(words)} label names, labels must be 0 to {len(words) - 1}.")
    fields["node_labels"] = labels
    blocks, names = _attributes(unused, "nodes", asked, unused.options.attributes is None)
    if blocks and _stay_sparse(blocks, level, unused.options.sparse):
        matrix = sparse.hstack([sparse.csr_array(block, dtype=np.float32) for block in blocks])
        return fields | {"sparse_attributes": matrix, "sparse_attribute_names": names}
    if blocks:
        fields |= {"attributes": _dense(blocks), "attribute_names": names}
    return fields


def edge_fields(unused: Unused) -> dict[str, Any]:
    options = unused.options
    name = match(unused.edges, options.columns.get("weight"), *USUAL_NAMES["weight"])
    if name and options.switched_off("weight"):
        unused.take("edges", name)
    elif name:
        weight = unused.take("edges", name)
        if options.columns.get("weight") and "weight" not in options.inherited:
            _complete(weight, name)
        unused.edges = {"weight": weight} | {k: v for k, v in unused.edges.items() if k != "weight"}
    asked = _asked(unused, "edges")
    chosen = any(unused.locate("edges", wanted) for wanted in options.attributes or ())
    fields: dict[str, Any] = {"edge_labels": _labels(unused, "edges", asked)}
    blocks, names = _attributes(unused, "edges", asked, not chosen)
    if blocks:
        fields |= {"edge_attributes": _dense(blocks), "edge_attribute_names": names}
    return fields


def drawing_fields(unused: Unused) -> dict[str, Any]:
    """Positions and colours, as Gephi, D3, NetworkX and PyG keep them, and the planted motif."""
    columns, fields = unused.nodes, {}
    flat = [name for name, c in columns.items() if c.role not in (ATTRIBUTE, FEATURES, KEY)]
    drawn = (
        [name] if (name := match(flat, "pos", "position")) and not columns[name].is_single else []
    )
    flat = [name for name in flat if columns[name].is_single]
    if match(flat, "x") and match(flat, "y") and not drawn:
        also = ["z", "vx", "vy", "fx", "fy"]
        if all(match(flat, colour) for colour in "rgb"):
            also += ["r", "g", "b", "size"]
        drawn = [name for wanted in ("x", "y", *also) if (name := match(flat, wanted))]
    drawn = [name for name in drawn if columns[name].is_numeric]
    try:
        xy = _dense([_complete(columns[name], name) for name in drawn[:2]]) if drawn else None
        if xy is not None and xy.shape[1] == 2 and np.abs(xy).max() < 1e30:
            fields["positions"] = xy.astype(np.float32)
    except LabError:
        pass  # a drawing with gaps is laid out afresh
    asked = _asked(unused, "nodes")
    for name in [name for name, c in columns.items() if c.role == MOTIF and name not in asked]:
        fields["motif"] = np.array([bool(value) for value in unused.take("nodes", name).values])
    if drawn := [name for name in drawn if name not in asked]:
        for name in drawn:
            unused.take("nodes", name)
        if not unused.options.new:
            names = [*_default(unused, "nodes"), *drawn]
            way = advice.attributes(names) if len(names) < 9 else advice.attributes()
            unused.notes.append(
                f"The nodes' {listed(drawn)} only say how to draw them. "
                f"Read these as features with {way}."
            )
    return fields


def _asked(unused: Unused, table: str) -> Picks:
    picks: Picks = {}
    for wanted in unused.asked(table):
        if at := unused.locate(table, wanted):
            name, place = at
            needed = wanted not in (unused.options.attributes or ())  # keeps the model's spelling
            picks.setdefault(name, {})[wanted if needed or place is not None else name] = place
    return picks


def _default(unused: Unused, table: str) -> list[str]:
    """The columns that are attributes unless the user chooses: numbers that name nothing."""
    return [
        name
        for name, column in unused.of(table).items()
        if column.role in (ATTRIBUTE, FEATURES)
        or (not column.role and column.is_numeric and simplified(name) not in _IDS | _ANSWERS)
    ]


def _labels(unused: Unused, table: str, asked: Picks) -> np.ndarray | None:
    role, options = f"{table[:-1]}_label", unused.options
    name, mapped = unused.find(table, role), options.columns.get(role)
    tensors = _default(unused, table)
    if (
        not name
        and len(tensors) == 1
        and tensors[0] not in asked
        and not options.switched_off(role)
    ):
        column = unused.of(table)[tensors[0]]
        whole = column.is_single and column.values.dtype.kind in "iu"
        if column.role == FEATURES and (whole or _is_one_hot(column.values)):
            name = tensors[0]
    if not name:
        return None
    column = unused.of(table)[name] if name in asked else unused.take(table, name)
    if _is_one_hot(column.values):
        return np.asarray(column.values.argmax(1)).ravel()
    try:
        if column.gaps.any():
            message = f"{name!r} is empty. Label every {table[:-1]}, or none."
            raise column.fault(int(column.gaps.argmax()), message)
        if not column.is_single and column.values.dtype != object:
            raise column.fault(0, f"{name!r} must be one value, or one one-hot row.")
    except LabError as error:
        if mapped:
            raise
        unused.notes.append(f"The {table}' {name!r} is left out, because of {error}")
        return None
    labels = column.categories()
    names = column.role == NAME or (not column.role and len(labels) > FEW_CLASSES)
    if names and not mapped and len(pd.unique(labels)) == len(labels):
        unused.notes.append(
            f"The {table}' {name!r} never repeats, so it is taken for a name, and not a feature. "
            f"Make it the label with {advice.column(role, name)}."
        )
        return None
    return labels


def _attributes(
    unused: Unused, table: str, asked: Picks, default: bool
) -> tuple[list[Any], tuple[str, ...]]:
    """Blocks of numbers, and the names of their columns."""
    picks: Picks = {name: {name: None} for name in _default(unused, table)} if default else {}
    blocks = []
    names: list[str] = []
    for name, places in (picks | asked).items():
        column = unused.take(table, name)
        try:
            values = _complete(column, name, table == "edges")
        except LabError as error:
            # A slip in a node's number is worth stopping for. Gaps, and edge data, are not.
            if name in asked:
                raise
            if table == "nodes" and not isinstance(error, _Gap):
                way = f"Correct it, or name the columns to use with {advice.attributes()}."
                raise LabError(f"{error} {way}") from None
            unused.notes.append(f"The {table}' {name!r} is left out, because of {error}")
            continue
        width = values.shape[1]
        if whole := [label for label, place in places.items() if place is None]:
            blocks.append(values)
            names += numbered(whole[0], width)
            continue
        found = {label: place for label, place in places.items() if place < width}
        if missing := [
            label for label in unused.options.attributes or () if label in places.keys() - found
        ]:
            raise LabError(f"There is no attribute {missing[0]!r}: {name!r} has {width} columns.")
        if len(found) < width:
            unused.notes.append(
                f"Only {len(found):,} of the {width:,} columns of {name!r} are read."
            )
        if found:
            blocks.append(values[:, list(found.values())])
            names += found
    return blocks, tuple(names)


class _Gap(LabError):
    pass


def _complete(column: Column, name: str, narrow: bool = False) -> Any:
    """The column's numbers, of which none may be missing."""
    values = column.numbers(name)
    if sparse.issparse(values):
        return values
    if (gaps := np.isnan(values).any(1)).any():
        raise _Gap(str(column.fault(int(gaps.argmax()), f"{name!r} has no number.")))
    limit = np.finfo(np.float32 if narrow else np.float64).max
    if (huge := (np.abs(values) > limit).any(1)).any():
        raise column.fault(int(huge.argmax()), f"{name!r} is not a finite number.")
    return values


def _is_one_hot(rows: Any) -> bool:
    if rows.ndim != 2 or rows.shape[1] < 2:
        return False
    return bool(((rows != 0).sum(1) == 1).all() and (rows.sum(1) == 1).all())


def _stay_sparse(blocks: list[Any], level: str, wanted: bool | None) -> bool:
    if wanted is not None:
        return wanted
    width = sum(block.shape[1] for block in blocks)
    if width < _WIDE or not (level == "nodes" or any(map(sparse.issparse, blocks))):
        return False
    return sum((block != 0).sum() for block in blocks) <= _THIN * width * blocks[0].shape[0]


def _dense(blocks: list[Any]) -> np.ndarray:
    return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])
