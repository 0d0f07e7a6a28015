"""What all readers share: opening text, and saying what was ignored."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from scipy import sparse

from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError, warn

DIRECTION_NOTE = "Edge direction is ignored: every edge counts both ways."
MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]{0,17}))(?:\.0+|,00?)?")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise LabError(
            f'{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold something, each with its number in the file."""
    with open_text(path) as file:
        yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())


def fault(path: Path, line: int, message: str) -> LabError:
    return LabError(f"{path.name}, line {line}: {message}")


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Put the file's name before any `LabError` raised in the block."""
    try:
        yield
    except LabError as error:
        raise LabError(f"{path.name}: {error}") from error


def simplified(name: str) -> str:
    """A name without the case, spaces and punctuation in which its spellings differ."""
    return re.sub(r"[\W_]", "", name.casefold())


def noted(data: GraphDataset, notes: Iterable[str]) -> GraphDataset:
    return replace(data, notes=tuple(dict.fromkeys([*data.notes, *notes])))


def ignored(what: str, names: Iterable[Any], advice: str = "") -> list[str]:
    """A note that these columns, keys or files are not used; none if there are none."""
    names = list(names)
    return [f"Ignored {what}: {listed(names)}. {advice}".strip()] if names else []


def build(sizes: Any, pairs: np.ndarray, labels: Any, **fields: Any) -> GraphDataset:
    """`GraphDataset.from_edges`, with a note on each thing in the edge list that it drops."""
    data = GraphDataset.from_edges(sizes, pairs, labels, **fields)
    pairs = pairs.astype(np.int32, copy=False).reshape(-1, 2)
    proper = pairs[pairs[:, 0] != pairs[:, 1]]
    shape = (data.num_nodes, data.num_nodes)
    distinct = sparse.csr_array((np.ones(len(proper), bool), proper.T), shape=shape).nnz
    notes = []
    if len(data.indices) / 2 < distinct < len(data.indices):  # only some are listed both ways
        notes.append(DIRECTION_NOTE)
    if repeats := len(proper) - distinct:
        notes.append(f"Repeated edges count once ({counted(repeats, 'repeat')}).")
    if loops := len(pairs) - len(proper):
        notes.append(f"Self-loops are ignored ({counted(loops, 'loop')}).")
    notes += lookalikes("Classes", data.classes) + lookalikes("Node labels", data.label_names)
    return noted(data, notes)


def lookalikes(what: str, names: Iterable[Any]) -> list[str]:
    """A note on names that may be one name typed in two ways: Lead and lead, or 1 and 1.0."""
    distinct = pd.Series([str(name) for name in names], dtype=object).drop_duplicates()
    usual = distinct.str.normalize("NFKC").str.casefold().str.strip()
    usual = usual.str.replace("−", "-").str.replace(r"\.0*$", "", regex=True)
    alike = distinct[usual[usual.duplicated(keep=False)].sort_values(kind="stable").index]
    return [f"{what} that look alike are kept apart: {listed(map(repr, alike))}."][: len(alike)]


def cut_short_note(data: GraphDataset, edge_file: Path) -> list[str]:
    """An edge file cut between two lines is still valid; only its last graphs give it away."""
    edgeless = np.diff(data.indptr[data.graph_ptr]) == 0
    if edgeless.all():
        return [f"No graph has an edge: check that {edge_file.name} is complete."]
    if not edgeless[-1] or not edgeless[edgeless.argmax() :].all():
        return []
    first = data.graph_ids[edgeless.argmax()]
    return [f"No graph from {first!r} on has an edge: check that {edge_file.name} is complete."]


def announced(data: GraphDataset) -> GraphDataset:
    """Say everything that was ignored, in one warning."""
    if data.notes:
        warn(f"{data.name}: {' '.join(data.notes)}")
    return data


def typed(texts: Any) -> np.ndarray:
    """Labels read as text, as whole numbers if all of them plainly are: 1 and 1.0, but not 007."""
    codes, names = pd.factorize(np.asarray(texts, dtype=object))
    matches = [_WHOLE.fullmatch(name) for name in names]
    numbers = [int(match[1]) for match in matches if match]
    return (np.array(numbers, np.int64) if len(numbers) == len(names) else names)[codes]


def typed_classes(texts: Any) -> np.ndarray:
    """Like `typed`. Among numbers, fractions and NA stay what they are, and so get refused."""
    values = pd.Series(typed(texts))
    if values.dtype.kind == "i":
        return values.to_numpy()
    missing = values.str.lower().isin(MISSING)
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    if missing.all() or numbers[~missing].isna().any() or (numbers % 1 == 0).all():
        return values.to_numpy(object)
    return numbers.to_numpy()
