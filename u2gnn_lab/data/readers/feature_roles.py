"""Which columns of the nodes and edges the model may read, as labels or as attributes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import check_limit, counted, encode, listed, numbered, simplified
from u2gnn_lab.data.columns import ID_NAMES, USUAL_NAMES
from u2gnn_lab.data.readers.column import ATTRIBUTE, EXTRA, FEATURES, KEY, MOTIF, NAME, Column
from u2gnn_lab.data.readers.options import match
from u2gnn_lab.data.readers.tables import TABLES, Unused
from u2gnn_lab.data.targets import FEW_CLASSES, with_units
from u2gnn_lab.errors import LabError

_WIDE, _THIN = 100, 0.1  # features are kept sparse from this many columns, up to this share filled
_POSITIONS = ("x", "y", "z", "vx", "vy", "fx", "fy")
_IDS = {*map(simplified, ID_NAMES), "split"}
# A class left on the nodes would be the answer handed to the model. But y may be a coordinate.
_ANSWERS = set(map(simplified, USUAL_NAMES["class"])) - {"y"}


def node_fields(unused: Unused, level: str) -> dict[str, Any]:
    options = unused.options
    for wanted in options.attributes or ():
        if any(unused.locate(table, wanted) for table in TABLES):
            continue
        if match([*unused.tables.nodes, *unused.tables.graphs], wanted):
            raise LabError(f"{wanted!r} is the target or its split, so it cannot be an attribute.")
        ids = [n for n, c in unused.nodes.items() if c.role == KEY and c.values.dtype == object]
        offered = [n for n, c in unused.nodes.items() if c.is_numeric and n not in ids]
        raise LabError(
            f"There is no attribute {wanted!r} in {unused.tables.name}. "
            f"Choose from: {listed([*unused.unclaimed('graphs'), *offered], 20) or 'none'}."
        )
    chosen = options.attributes == () or any(map(unused.of_parts, options.attributes or ()))
    labels = _labels(unused, "nodes")
    words = options.label_names
    if labels is not None and words:
        if np.isin(labels, range(len(words))).all():
            labels = np.array(words, object)[labels.astype(np.int64)]
        elif "label_names" not in options.inherited and not set(labels) <= set(words):
            raise LabError(f"With {len(words)} label names, labels must be 0 to {len(words) - 1}.")
    fields: dict[str, Any] = {"node_labels": labels}
    blocks, names = _attributes(unused, "nodes", not chosen)
    if blocks and _stay_sparse(blocks, level, options.sparse):
        matrix = sparse.hstack([sparse.csr_array(block, dtype=np.float32) for block in blocks])
        fields |= {"sparse_attributes": matrix, "sparse_attribute_names": names}
        blocks, names = [], ()
    shared, fields["graph_attribute_names"] = _attributes(unused, "graphs", False)
    fields["attributes"] = _dense([*blocks, *(block[unused.tables.owner] for block in shared)])
    return fields | {"attribute_names": names + fields["graph_attribute_names"]}


def edge_fields(unused: Unused) -> dict[str, Any]:
    options, asked = unused.options, unused.asked["edges"]
    chosen = any(unused.locate("edges", wanted) for wanted in options.attributes or ())
    name = match(unused.edges, options.columns.get("weight"), *USUAL_NAMES["weight"])
    if name:
        weight = unused.take("edges", name)
        if not options.switched_off("weight"):
            unused.edges.pop("weight", None)
            unused.edges = {"weight": weight} | unused.edges
        if options.columns.get("weight") or name in asked:
            asked["weight"] = ["weight"]
    labels = _labels(unused, "edges")
    blocks, names = _attributes(unused, "edges", not chosen)
    return {"edge_labels": labels, "edge_attributes": _dense(blocks), "edge_attribute_names": names}


def drawing_fields(unused: Unused) -> dict[str, Any]:
    """Take positions and colours, as Gephi, D3, NetworkX and PyG keep them, and the motif."""
    columns, fields = unused.nodes, {}
    free = [n for n, c in columns.items() if c.role in ("", EXTRA) and c.is_numeric]
    singles = [name for name in free if columns[name].is_single]
    drawn = [name for name in free if name not in singles and match([name], "pos", "position")]
    if not drawn and match(singles, "x") and match(singles, "y"):
        colours = ("r", "g", "b", "size") if all(match(singles, c) for c in "rgb") else ()
        drawn = list(filter(None, (match(singles, x) for x in (*_POSITIONS, *colours))))
    with suppress(LabError):  # a drawing with gaps is laid out afresh
        xy = _dense([columns[name].numbers(name) for name in drawn[:2]])
        if xy is not None and xy.shape[1] == 2 and np.abs(xy).max() < 1e30:
            fields["positions"] = xy.astype(np.float32)
    if any(c.role == MOTIF and name not in unused.asked["nodes"] for name, c in columns.items()):
        fields["motif"] = np.array([bool(value) for value in unused.take("nodes", "motif").values])
    drawn = [name for name in drawn if name not in unused.asked["nodes"]]
    unused.nodes = {name: column for name, column in columns.items() if name not in drawn}
    if drawn and not unused.options.new:
        way = f"To read them as features, name them with {advice.ATTRIBUTES}."
        unused.notes.append(f"The nodes' {listed(drawn)} only say how to draw them. {way}")
    return fields


def _default(unused: Unused, table: str) -> list[str]:
    """List the columns that are attributes unless the user chooses: numbers that name nothing."""
    return [
        name
        for name, column in unused.of(table).items()
        if column.role in (ATTRIBUTE, FEATURES)
        or (not column.role and column.is_numeric and simplified(name) not in _IDS | _ANSWERS)
    ]


def _labels(unused: Unused, table: str) -> np.ndarray | None:
    role, options = f"{table[:-1]}_label", unused.options
    name, mapped = unused.find(table, role), options.columns.get(role)
    tensors, asked = _default(unused, table), unused.asked[table]
    lone = len(tensors) == 1 and tensors[0] not in asked
    if lone and not name and not options.switched_off(role):
        column = unused.of(table)[tensors[0]]
        whole = column.is_single and column.values.dtype.kind in "iu"
        if column.role == FEATURES and (whole or _is_one_hot(column.values)):
            name = tensors[0]
    if not name:
        return None
    column = unused.of(table)[name] if name in asked else unused.take(table, name)
    if _is_one_hot(column.values):
        return np.asarray(column.values.argmax(1)).ravel()
    if column.gaps.any() or not (column.is_single or column.values.dtype == object):
        problem = "is empty" if column.gaps.any() else "is not one value, nor one one-hot row"
        fault = column.fault(int(column.gaps.argmax()), f"{name!r} {problem}.")
        if mapped:
            raise LabError(f"{fault} Give every {table[:-1]} one label, or none.")
        unused.leave_out(table, name, str(fault))
        return None
    labels = column.categories()
    names = column.role == NAME or (not column.role and len(labels) > FEW_CLASSES)
    if names and not mapped and len(pd.unique(labels)) == len(labels):
        way = f"To make it the label, name it with {advice.COLUMN[role]}."
        unused.leave_out(table, name, f"it never repeats, so it is taken for a name. {way}")
        return None
    return labels


def _attributes(unused: Unused, table: str, default: bool) -> tuple[list[Any], tuple[str, ...]]:
    """Return blocks of numbers, and the names of their columns."""
    asked = {name: x for name, x in unused.asked[table].items() if name in unused.of(table)}
    blocks = []
    names: list[str] = []
    for name in dict.fromkeys([*(_default(unused, table) if default else ()), *asked]):
        wanted = asked.get(name, [name])
        whole = match(wanted, name)
        title = whole if whole and unused.options.new else name  # in the model's spelling
        if name in asked and not _read_units(unused, table, name, title) and table == "graphs":
            block, words = _one_hot(unused.take(table, name), name)
            blocks.append(block)
            names += [f"{title}={word}" for word in words]
            continue
        values = _complete(unused, table, name, title)
        if values is None:
            continue
        width = values.shape[1]
        if whole:
            wanted = list(numbered(title, width))
        else:  # parts of a vector, such as x_3
            places = [int(part.rpartition("_")[2]) for part in wanted]
            if max(places) >= width:
                raise LabError(f"{name!r} has {width:,} columns, so no {name}_{max(places)}.")
            left = width - len(places)
            if left:
                unused.notes.append(f"{left:,} of the {width:,} columns of {name!r} are not read.")
            values = values[:, places]
        blocks.append(values)
        names += wanted
    return blocks, tuple(names)


def _read_units(unused: Unused, table: str, name: str, title: str) -> bool:
    """Take the unit off a column such as `291.4 K`, and return whether it is read as numbers.

    New graphs are read as in training: as words, or as numbers in the same unit.
    """
    column, options, key = unused.of(table)[name], unused.options, f"unit of {table}.{title}"
    if any(needed.startswith(f"{title}=") for needed in options.needed):
        return False
    measured = None if table != "graphs" and column.is_numeric else with_units(name, column)
    if measured is None:
        return column.is_numeric or title in options.needed
    values, units = measured
    if len(units) > 1:
        raise LabError(f"{name!r} has several units: {listed(units)}. Convert them to one.")
    expected = unused.filled.setdefault(key, units[0])
    if units[0] != expected:
        raise LabError(f"{name!r} is in {units[0]}, but the model reads {expected}. Convert it.")
    if key not in options.filled:
        unused.notes.append(f"{name!r} is read as numbers, in {expected}.")
    unused.of(table)[name] = replace(column, values=values)
    return True


def _one_hot(column: Column, name: str) -> tuple[np.ndarray, tuple]:
    """Return a 0/1 column for each word, and the words. A gap is 0 in all."""
    codes, words = encode(np.where(column.gaps, np.array(None), list(map(str, column.values))))
    check_limit(f"The attribute {name!r}", len(words), _WIDE, "different words")
    return codes[:, None] == np.arange(len(words)), words


def _complete(unused: Unused, table: str, name: str, title: str) -> Any:
    """Read the column's numbers, or None. A few gaps get its median, in new graphs too."""
    column, key, asked = unused.take(table, name), f"{table}.{title}", name in unused.asked[table]
    try:
        values = column.numbers(name)
    except LabError as error:
        way = "" if asked else f" Correct it, or name the columns to use with {advice.ATTRIBUTES}."
        raise LabError(f"{error}{way}") from None
    if sparse.issparse(values) or not np.isnan(values).any():
        return values
    gaps = np.isnan(values).any(1)
    fault = column.fault(int(gaps.argmax()), f"{name!r} has no number")
    if gaps.mean() <= 0.5 and not unused.options.new:
        unused.filled[key] = np.nanmedian(values, 0).tolist()
    if len(unused.filled.get(key, ())) == values.shape[1]:
        unused.notes.append(f"{fault}, and gets the median ({counted(int(gaps.sum()), 'gap')}).")
        return np.where(np.isnan(values), unused.filled[key], values)
    if asked:
        raise LabError(f"{fault}. Fill it in.")
    unused.leave_out(table, name, f"{fault}.")
    return None


def _is_one_hot(rows: Any) -> bool:
    wide = rows.ndim == 2 and rows.shape[1] > 1
    return bool(wide and ((rows != 0).sum(1) == 1).all() and (rows.sum(1) == 1).all())


def _stay_sparse(blocks: list[Any], level: str, wanted: bool | None) -> bool:
    if wanted is not None:
        return wanted
    width = sum(block.shape[1] for block in blocks)
    if width < _WIDE or not (level == "nodes" or any(map(sparse.issparse, blocks))):
        return False
    return sum((block != 0).sum() for block in blocks) <= _THIN * width * blocks[0].shape[0]


def _dense(blocks: list[Any]) -> np.ndarray | None:
    blocks = [block.toarray() if sparse.issparse(block) else block for block in blocks]
    return np.hstack(blocks) if blocks else None
