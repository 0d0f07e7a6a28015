"""What is to be predicted: labels in any form become classes or numbers, with gaps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.values import Name, encode, numbered, objects
from u2gnn_lab.errors import LabError, warn

GAP = -1
UNNAMED = ("label",)
FEW_CLASSES = 20


def given_targets(
    labels: Any,
    graph_ids: Sequence[Name],
    nodes: int,
    node_ids: np.ndarray | None,
    level: str = "graphs",
    keyed: bool = False,
) -> dict[str, Any]:
    """The dataset's fields for labels in memory. Their count, or their ids, decide the level.

    `keyed` says that the graphs came in a dict, so that even 0, 1, 2… are the user's own ids.
    """
    values, names = _matrix(labels)
    if isinstance(labels, Mapping | pd.Series | pd.DataFrame):
        ids = {"graphs": graph_ids}
        if len(graph_ids) == 1:
            ids["nodes"] = list(range(nodes) if node_ids is None else node_ids)
        index = pd.Index(objects(labels)) if isinstance(labels, Mapping) else labels.index
        keys = set(map(str, index))
        owner = max(ids, key=lambda kind: len(keys.intersection(map(str, ids[kind]))))
        own = keyed or owner == "nodes"
        if isinstance(labels, Mapping) or _holds_ids(index, ids[owner], own):
            values, level = _by_id(values, index, ids[owner]), owner
    counts = {"graphs": len(graph_ids), "nodes": nodes}
    fitting = [kind for kind in (level, *counts) if counts[kind] == len(values)]
    if not fitting:
        raise LabError(
            f"There are {len(values):,} labels for {counts[level]:,} {level}. "
            f"Give one for each {level[:-1]}."
        )
    return target_fields(values, names) | {"level": fitting[0]}


def target_fields(values: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    """`y`, `classes` and `target_names` for (items, columns) values, with None or NaN for a gap."""
    columns = [encode(column) for column in values.T]
    continuous = [_is_continuous(codes, distinct) for codes, distinct in columns]
    if any(continuous):
        for name, (_, distinct) in zip(names, columns, strict=True):
            if not _are_numbers(distinct) or set(distinct) in ({0, 1}, {-1, 1}):
                raise LabError(
                    f"The target {name!r} holds classes ({listed(distinct, 3)}), and "
                    f"{names[continuous.index(True)]!r} holds numbers. Choose targets of one kind."
                )
        y = np.where(pd.isna(values), np.nan, values).astype(np.float64)
        if np.isinf(y).any():
            name = names[int(np.isinf(y).any(0).argmax())]
            raise LabError(f"The target {name!r} has an infinite value. Correct it, or blank it.")
        return {"y": y[:, 0] if len(names) == 1 else y, "classes": (), "target_names": tuple(names)}
    y, classes = encode(values.reshape(-1))
    if not classes:
        return {"y": None, "classes": (), "target_names": ()}
    y = y if len(names) == 1 else y.reshape(values.shape)
    return {"y": y, "classes": classes, "target_names": tuple(names)}


def known(y: np.ndarray) -> np.ndarray:
    """True wherever `y` has no gap."""
    return ~np.isnan(y) if y.dtype.kind == "f" else y != GAP


def as_numbers(y: np.ndarray, classes: Sequence[Name]) -> np.ndarray:
    values = pd.to_numeric(pd.Series(classes, dtype=object), errors="coerce").to_numpy(np.float64)
    if not np.isfinite(values).all():
        text = classes[int(np.isfinite(values).argmin())]
        raise LabError(f"Regression needs numbers, but the target has the value {text!r}.")
    return np.where(y == GAP, np.nan, values[y])


def as_classes(y: np.ndarray) -> tuple[np.ndarray, tuple[Name, ...]]:
    codes, classes = encode(y)
    if all(float(value).is_integer() for value in classes):
        classes = tuple(map(int, classes))
    elif len(classes) > min(FEW_CLASSES, known(y).sum() / 2):
        raise LabError(
            f"Classification needs classes, but the target has {counted(len(classes), 'value')} "
            f"such as {listed(classes[:3])}. Cut them into a few named bands, such as low and high."
        )
    return codes.reshape(y.shape), classes


def _are_numbers(distinct: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in distinct)


def _is_continuous(codes: np.ndarray, distinct: Sequence[Any]) -> bool:
    """Fractions are measurements, and so are whole numbers that hardly ever repeat."""
    if not _are_numbers(distinct):
        return False
    fractional = any(isinstance(value, float) and not value.is_integer() for value in distinct)
    return fractional or len(distinct) > max(FEW_CLASSES, 0.8 * np.count_nonzero(codes != GAP))


def _matrix(labels: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """(items, columns), and the columns' names."""
    if isinstance(labels, pd.DataFrame) and labels.shape[1]:
        return labels.to_numpy(object), tuple(map(str, labels.columns))
    name = getattr(labels, "name", None)
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        labels = [labels]
    if hasattr(labels, "detach") or isinstance(labels, np.ndarray):
        labels = labels.reshape(-1) if labels.ndim == 0 else labels
        labels = labels.tolist()
    items = labels.values() if isinstance(labels, Mapping) else labels
    rows = [_row(item) for item in items]
    width = max(map(len, rows), default=1)
    rows = [[None] * width if row == [None] else row for row in rows]
    if not width or any(len(row) != width for row in rows):
        raise LabError("Labels must have the same number of values for every graph.")
    values = objects(value for row in rows for value in row).reshape(len(rows), width)
    if width > 1:
        return values, numbered("target", width)
    return values, (name,) if isinstance(name, str) else UNNAMED


def _row(item: Any) -> list[Any]:
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, list | tuple):
        return [value for part in item for value in _row(part)]
    return [None if item is pd.NA else item]


def _holds_ids(index: pd.Index, ids: Sequence[Name], own: bool) -> bool:
    """Whether a pandas index names these items. Often it only numbers the rows of some table."""
    keys, names = list(map(str, index)), list(map(str, ids))
    covered = set(names) <= set(keys)
    if set(names).isdisjoint(keys):
        return False
    if index.dtype.kind not in "iu":
        return True
    counting = [list(map(str, range(len(texts)))) == texts for texts in (keys, names)]
    if own or not any(counting):
        return covered or len(keys) != len(names)
    if covered and keys != names and len(keys) == len(names):
        warn("The labels are matched by position. To match them by their index, pass a dict.")
    return False


def _by_id(values: np.ndarray, index: pd.Index, ids: Sequence[Name]) -> np.ndarray:
    keys = pd.Index(map(str, index))
    if not keys.is_unique:
        raise LabError(f"The labels have the id {keys[keys.duplicated()][0]!r} twice. Keep one.")
    rows = keys.get_indexer(pd.Index(map(str, ids)))
    if (rows < 0).all():
        raise LabError(
            f"The labels are for {listed(keys, 3) or 'nothing'}, but the ids are {listed(ids, 3)}."
        )
    if (rows < 0).any() and len(spare := keys.delete(rows[rows >= 0])):
        warn(f"Some labels match no id, and are left out: {listed(map(repr, spare))}.")
    return np.where(rows[:, None] < 0, np.array(None), values[rows])
