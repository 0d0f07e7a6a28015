"""What is to be predicted: labels in any form become classes or numbers, with gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import Name, counted, encode, listed, numbered, objects
from u2gnn_lab.data.readers.column import INDICES, MISSING, Column, typed
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError, warn

# One target as people write it: which cells are gaps, and whether the rest are measurements.
#
# The rules work on a table of the distinct cells, each cut into a bound's sign, a number and a
# unit.

FEW_CLASSES = 20
_UNKNOWN = (*MISSING, "?", "unknown", "unlabelled", "unlabeled", "not determined", "n.d.", "nd")
_ALSO_NAMES = ("na", "nd")  # North America and North Dakota
_NO_NUMBER = ("-", "–", "—", "--", ".", "none", "missing")  # among words, these are words
_CODES = (-1, -9, -99, -100, -999, -9999)
_NUMBER = r"[-+−]?(?:\d+(?:[.,'\s]\d{3})*(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_CELL = rf"^(?:(?P<sign>[<>≤≥])=?|[=~]?)\s*(?P<digits>{_NUMBER})(?P<unit>\s*(?:[%°]|[^\W\d_]).*)?$"
_KEEP = f"Keep it with {advice.AS_IT_IS}."
_TASK = "The setting `task` chooses between classification and regression."


class _Values(NamedTuple):
    values: np.ndarray  # measurements as floats, or classes as objects, with NaN for a gap
    notes: list[str]
    unit: str = ""


def _read_target(name: str, column: Column, options: Options) -> _Values:
    """Read one column as measurements or as classes."""
    codes, cells = _distinct(name, column)
    guessing, notes = options.missing != (), []

    def doubt(rows: pd.DataFrame, problem: str) -> None:
        for row, value in zip(rows.row[:1], rows.value[:1], strict=True):
            notes.append(f"{value!r} in {name!r} {problem}.")
            if options.missing is None:
                way = f"To leave it out, name it with {advice.MISSING}. {_KEEP}"
                raise column.fault(row, f"{notes[-1]} {way}")

    # A bound or a unit shows that these are measurements. But 2a and 2b are classes.
    few = len(cells) <= min(FEW_CLASSES, cells.times.sum() / 2)
    marked = ((cells.sign != "") | ((cells.unit != "") & ~(few & cells.attached))).any()
    named = [_folded(word) for word in options.missing or () if word]
    cells = cells[~cells[["text", "sign", "unit"]].isin(named).any(axis=1)]
    cells = cells[~cells.number.isin(pd.to_numeric(pd.Series(named), errors="coerce").dropna())]
    if guessing:
        sure, unclear = _markers(cells, column.role)
        doubt(cells[unclear], "may stand for a missing value")
        marks = listed(map(repr, cells.value[sure]))
        if marks:
            notes.append(f"{marks} in {name!r} is read as a gap. {_KEEP}")
        cells = cells[~sure]

    numbers = cells.dropna()
    fractions = numbers.number[numbers.number % 1 > 0]
    mostly = 2 * len(numbers) > len(cells) or 2 * numbers.times.sum() > cells.times.sum()
    mostly |= not few and 2 * cells.text.str.contains(r"\d[.,]\d").sum() > len(cells)  # as (2.06)
    measured, stray = mostly and (marked or _measured(numbers)), len(numbers) < len(cells)
    as_written = not guessing and ((few and (marked or stray)) or cells.unit.nunique() > 2)
    if as_written or (numbers.sign != "").all():  # bands such as <5 and >=5 are classes too
        measured = False
    elif few and not marked and fractions.duplicated().any():  # codes such as 1.1 and 1.10
        measured = False
        notes.append(f"{name!r} spells a number in two ways, so it is read as classes. {_TASK}")
    plain = measured and (marked or len(fractions) or len(cells) > 0.8 * cells.times.sum())
    if guessing and not plain and (len(cells) > FEW_CLASSES or (mostly and stray and not measured)):
        kind = "numbers" if measured else f"{len(cells):,} classes"
        notes.append(f"{name!r} is read as {kind}, such as {listed(cells.value[-3:])}. {_TASK}")
    if not measured:
        classes = objects(typed(cells.value).tolist() if column.decimal else cells.value)
        return _Values(pd.Series(classes, cells.index, object).reindex(codes).to_numpy(), notes)

    unit = _checked_unit(name, column, cells, options.keep_bounds, few)
    if unit:
        notes.append(f"{name!r} is read as numbers, in {unit}.")
    doubt(_wild(cells) if guessing else cells[:0], "lies so far out that it would decide the score")
    return _Values(cells.number.reindex(codes).to_numpy(), notes, unit)


def with_units(name: str, column: Column) -> tuple[np.ndarray, list[str]] | None:
    """Read cells such as `291.4 K` as numbers, and list their units. For words, return None."""
    if column.values.dtype != object or not column.is_single:
        return None
    codes, cells = _distinct(name, column)
    cells = cells[~cells.text.isin(MISSING)]
    units = _units(cells)
    labels = len(units) > 1 and cells.attached.any() and len(cells) <= FEW_CLASSES  # 2a and 2b
    if not units or labels or cells.number.isna().any() or (cells.sign != "").any():
        return None
    return cells.number.reindex(codes).to_numpy(), units


def has_measurements(column: Column) -> bool:
    """Test whether most cells are numbers, perhaps with a bound's sign or a unit."""
    texts = pd.Series(map(_folded, column.values[~column.gaps]), dtype=object)
    units = texts.str.extract(_CELL).dropna(subset="digits").unit.fillna("").str.strip()
    return 2 * len(units) > len(texts) and units.nunique() <= 4  # 1abc and 2xyz are names


def _units(cells: pd.DataFrame) -> list[str]:
    """List the distinct units, as they are written."""
    kinds = cells[cells.unit != ""].drop_duplicates("unit")
    return [str(cell.value).strip()[-len(cell.unit) :] for cell in kinds.itertuples()]


def _distinct(name: str, column: Column) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's place among the distinct cells, or -1, and a table of those cells."""
    codes, values = encode(np.where(column.gaps, np.array(None), column.values.reshape(-1)))
    places, rows, times = np.unique(codes, return_index=True, return_counts=True)
    texts = pd.Series(map(_folded, values), dtype=object)
    cells = texts.str.extract(_CELL).fillna("").assign(text=texts, times=times[places >= 0])
    cells["value"], cells["row"] = pd.Series(values, dtype=object), rows[places >= 0]
    cells["attached"], cells["unit"] = cells.unit.str[:1].str.isalpha(), cells.unit.str.strip()
    digits = replace(column.take(rows[places >= 0]), values=cells.digits.to_numpy(object))
    return codes, cells.assign(number=replace(digits, decimal=column.decimal or ".").numbers(name))


def _folded(cell: object) -> str:
    return str(cell).strip().lower().replace("µ", "u").replace("μ", "u")


def _markers(cells: pd.DataFrame, role: str) -> tuple[pd.Series, pd.Series]:
    """Mark the cells that surely stand for a missing value, and those that may."""
    words, coded = cells.text.isin(_UNKNOWN), cells.number.isin(_CODES)
    rest = cells[~(words | coded | cells.text.isin(_NO_NUMBER))]
    numeric = rest.number.notna() | rest.text.isin(("true", "false"))
    coded &= len(rest) > 1 and not (rest.number < 0).any()  # MUTAG's classes are −1 and 1
    if 2 * rest.times[numeric].sum() < rest.times.sum():
        words &= len(rest) > 1  # "known" and "unknown" are two classes
        unclear = words & cells.text.isin(_ALSO_NAMES)
    elif _measured(rest.dropna()):
        words, coded = words | cells.text.isin(_NO_NUMBER), coded & (cells.times > 1)
        unclear = coded
    else:
        words |= cells.text.isin(_NO_NUMBER) & (len(rest) > 0)
        unclear = coded & (cells.number == -1) & (set(rest.number) == {0, 1} and role != INDICES)
    return (words | coded) & ~unclear, unclear


def _measured(cells: pd.DataFrame) -> bool:
    """Take fractions for measurements, and many whole numbers unless they number classes."""
    numbers, count, rows = cells.number, cells.number.nunique(), cells.times.sum()
    if (numbers % 1).any() or count > max(FEW_CLASSES, 0.8 * rows):
        return True
    numbering = numbers.min() in (0, 1) and numbers.max() <= 1.1 * count
    return count > min(FEW_CLASSES, max(8, rows / 2)) and not numbering


def _checked_unit(name: str, column: Column, cells: pd.DataFrame, keep: bool, few: bool) -> str:
    """Return the one unit, or "". Refuse words, mixed units and, unless told to `keep`, bounds."""
    words, bounds = cells[cells.number.isna()], cells[(cells.sign != "") & (not keep)]
    kinds, units = cells[cells.unit != ""].drop_duplicates("unit"), _units(cells)
    faults = [
        f"{what} ({rows.times.sum():,} in all): {listed(map(repr, rows.value), 3)}"
        for what, rows in (("cells that are not numbers", words), ("bounds", bounds))
        if len(rows)
    ] + [f"several units: {listed(units)}"] * (len(units) > 1)
    if not faults:
        return "".join(units)
    way = f"To leave rows out, name their cell, sign or unit with {advice.MISSING}."
    way += f" Read a bound as its number with {advice.KEEP_BOUNDS}." if len(bounds) else ""
    way += f" Read them as classes with {advice.AS_IT_IS}." if few else ""
    row = [*words.row, *bounds.row, *kinds.row[1:]][0]
    raise column.fault(row, f"{name!r} has {'; and '.join(faults)}. {way}")


def _wild(cells: pd.DataFrame) -> pd.DataFrame:
    """Find values beyond fifty times the range of the middle 96%, also on a log scale."""
    values, ends = np.unique(cells.number), 1 + len(cells) // 50
    low, high = values[[ends, -1 - ends]] if len(values) >= 10 else (-np.inf, np.inf)
    usual = cells.number.between(low - 50 * (high - low), high + 50 * (high - low))
    if values[0] > 0 and high > 30 * low:  # potencies have a long tail
        usual |= cells.number < high * (high / low)
    return cells[~usual]


GAP = -1
UNNAMED = ("label",)
_TRUTHS = {"false": 0, "true": 1, "0": 0, "1": 1, "0.0": 0, "1.0": 1}


def given_targets(
    labels: Any,
    graph_ids: Sequence[Name],
    nodes: int,
    node_ids: np.ndarray | None,
    level: str = "graphs",
    keyed: bool = False,
    missing: Sequence[Any] | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """Read labels in memory as fields, with notes. Their count or their ids decide the level.

    `keyed` says that the graphs came in a dict, so that even 0, 1, 2… are the user's own ids.
    """
    (values, names), by_position = _matrix(labels), True
    if isinstance(labels, Mapping | pd.Series | pd.DataFrame):
        ids = {"graphs": graph_ids}
        if len(graph_ids) == 1:
            ids["nodes"] = list(range(nodes) if node_ids is None else node_ids)
        index = pd.Index(objects(labels)) if isinstance(labels, Mapping) else labels.index
        keys = set(map(str, index))
        owner = max(ids, key=lambda kind: len(keys.intersection(map(str, ids[kind]))))
        named = keyed or owner == "nodes"
        if isinstance(labels, Mapping) or _holds_ids(index, ids[owner], named):
            values, level, by_position = _by_id(values, index, ids[owner]), owner, False
    counts = {"graphs": len(graph_ids), "nodes": nodes}
    fitting = [kind for kind in (level, *counts) if counts[kind] == len(values)]
    if not fitting:
        raise LabError(
            f"There are {len(values):,} labels for {counts[level]:,} {level}. "
            f"Give one for each {level[:-1]}."
        )
    # A program can write None for a gap. So doubts are notes here, as they are once one is named.
    options = Options(missing=[""] if missing is None else missing)
    columns = {name: Column(x, "The labels") for name, x in zip(names, values.T, strict=True)}
    fields, notes = target_fields(columns, options)
    if by_position and fitting[0] == "nodes" and len(graph_ids) == 1 and node_ids is not None:
        numbers = pd.to_numeric(pd.Series(node_ids), errors="coerce")
        if numbers.notna().all() and not numbers.is_monotonic_increasing:
            order = listed(node_ids, 3)
            notes.append(f"The labels go to the nodes {order}. To match them by id, pass a dict.")
    return fields | {"level": fitting[0]}, notes


def target_fields(columns: dict[str, Column], options: Options) -> tuple[dict[str, Any], list[str]]:
    """Read a dataset's `y`, `classes`, `target_names` and units from these columns, with notes."""
    read = {name: _read_target(name, column, options) for name, column in columns.items()}
    names, notes = tuple(read), [note for target in read.values() for note in target.notes]
    units = tuple(target.unit for target in read.values())
    values = np.column_stack([target.values for target in read.values()])
    empty = pd.isna(values).all(0)
    if empty.any() and not options.new and (options.targets or not empty.all()):
        raise LabError(f"The target {names[empty.argmax()]!r} has no values. Leave it out.")
    if empty.all():
        return {"y": None, "classes": (), "target_names": (), "target_unit_names": ()}, notes
    classes: tuple[Name, ...] = ()
    measured = [name for name, target in read.items() if target.values.dtype != object]
    if measured:
        for name, (x, *_) in read.items():
            present = x[pd.notna(x)]
            numbers = set(pd.to_numeric(present, errors="coerce"))
            if x.dtype == object and (np.isnan([*numbers]).any() or numbers in ({0, 1}, {-1, 1})):
                raise LabError(
                    f"The target {name!r} holds classes ({listed(pd.unique(present), 3)}), and "
                    f"{measured[0]!r} holds numbers. Choose targets of one kind."
                )
        y = values.astype(np.float64)
    else:
        y, classes = _shared_classes(values)
    given = y[known(y).any(1)]
    one_hot = classes == (0, 1) and len(given) > len(names) > 1 and (given >= 0).all()
    asked = options.missing == () or set(names) & set(options.targets or ())
    if one_hot and (given.sum(1) == 1).all() and not asked:
        notes.append(f"{listed(names, 3)} are one-hot, so they are read as one target's classes.")
        stem = names[0].removesuffix("_0")
        hot = objects(range(len(names)) if names == numbered(stem, len(names)) else names)
        y, classes = encode(np.where(known(y).any(1), hot[y.argmax(1)], np.array(None)))
        names = UNNAMED if stem == names[0] else (stem,)
    y = y.reshape(-1) if len(names) == 1 else y
    fields = {"y": y, "classes": classes, "target_names": names}
    return fields | {"target_unit_names": units if any(units) else ()}, notes


def _shared_classes(values: np.ndarray) -> tuple[np.ndarray, tuple[Name, ...]]:
    """Give all classes one type: TRUE beside 1 is 1, and 1 beside a word is text."""
    cells = pd.Series(values.ravel(), dtype=object)
    texts = cells.map(str, na_action="ignore")
    if texts.nunique() > 2 and texts.dropna().str.lower().isin(_TRUTHS).all():
        cells = texts.str.lower().map(_TRUTHS).astype("Int64").astype(object)
    elif any(isinstance(cell, str) for cell in cells.unique()):
        cells = texts
    y, classes = encode(cells.to_numpy(object))
    return y.reshape(values.shape), classes


def known(y: np.ndarray) -> np.ndarray:
    """Mark where `y` has no gap."""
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


def _matrix(labels: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the labels as (items, columns), and the columns' names."""
    if isinstance(labels, pd.DataFrame) and labels.shape[1]:
        return labels.to_numpy(object), tuple(map(str, labels.columns))
    name = getattr(labels, "name", None)
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        labels = [labels]
    if hasattr(labels, "detach") or isinstance(labels, np.ndarray):
        labels = (labels.reshape(-1) if labels.ndim == 0 else labels).tolist()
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


def _holds_ids(index: pd.Index, ids: Sequence[Name], named: bool) -> bool:
    """Test whether a pandas index names these items, and does not just number its rows."""
    keys, names = list(map(str, index)), list(map(str, ids))
    covered = set(names) <= set(keys)
    if set(names).isdisjoint(keys):
        return False
    if index.dtype.kind not in "iu":
        return True
    counting = [list(map(str, range(len(texts)))) == texts for texts in (keys, names)]
    if named or not any(counting):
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
    spare = keys.delete(rows[rows >= 0])
    if (rows < 0).any() and len(spare):
        warn(f"Some labels match no id, and are left out: {listed(map(repr, spare))}.")
    return np.where(rows[:, None] < 0, np.array(None), values[rows])
