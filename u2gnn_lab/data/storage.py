"""A dataset as one safetensors file, and the digests that show two datasets to be the same."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from u2gnn_lab._util.files import Damaged, bundled, home, load_arrays, save_arrays
from u2gnn_lab.data.dataset import GraphDataset, PairDataset
from u2gnn_lab.data.readers.text import files_in
from u2gnn_lab.errors import warn

_SPARSE = ("data", "indices", "indptr")
SLOW = 1.0  # seconds; files that are read faster than this are not kept
KEPT = 8  # of the users' own files, the ones read last


def save_dataset(data: GraphDataset, path: Path) -> None:
    save_arrays(path, dataset_arrays(data))


def open_dataset(path: Path) -> GraphDataset:
    return dataset_from(load_arrays(path))


def dataset_arrays(data: GraphDataset) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    text = {}
    for field in fields(data):
        value = getattr(data, field.name)
        if sparse.issparse(value):
            arrays |= {f"sparse.{part}": getattr(value, part) for part in _SPARSE}
            arrays["sparse.shape"] = np.array(value.shape)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            arrays[field.name] = value
        else:
            text[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    # As an array, because ids can outgrow the format's limit on header size.
    arrays["json"] = np.frombuffer(json.dumps(text).encode(), np.uint8)
    return arrays


def dataset_from(values: dict[str, Any]) -> GraphDataset:
    try:
        for name, value in json.loads(values.pop("json").tobytes()).items():
            if isinstance(value, list):
                value = np.array(value, object) if name == "node_ids" else tuple(value)
            values[name] = value
        if "sparse.shape" in values:
            arrays = tuple(values.pop(f"sparse.{part}") for part in _SPARSE)
            matrix = sparse.csr_array(arrays, shape=tuple(values.pop("sparse.shape")))
            matrix.check_format()  # compiled code trusts its positions
            values["sparse_attributes"] = matrix
        values["skipped"] = tuple(map(tuple, values.get("skipped", ())))
        if values.get("pairs") is not None:
            return PairDataset(**values)
        return GraphDataset(**{k: v for k, v in values.items() if not k.startswith("pairs")})
    except (KeyError, ValueError, TypeError) as error:
        raise Damaged(f"it does not hold a dataset ({error})") from error


def cached(name: str, source: Path, how: object, read: Callable[[], GraphDataset]) -> GraphDataset:
    """Return what `read` gives, from the cache if the files, options and readers are unchanged.

    `name` is a catalogue set's, of which one copy is kept, or else "". `how` holds the options.
    A cache that is damaged or cannot be written costs only time.
    """
    stats = {str(file.resolve()): file.stat() for file in files_in(source)}
    stamps = [(file, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for file, x in stats.items()]
    key = hashlib.sha256(repr((_readers(), str(source.resolve()), stamps, how)).encode())
    path = home() / "cache" / (name or "own files") / f"{key.hexdigest()[:16]}.safetensors"
    try:
        return open_dataset(path)
    except Damaged:
        warn(f"The cached copy of {name or source.name} is damaged, so the original is read again.")
    except OSError:
        pass
    start = time.monotonic()
    data = read()
    with suppress(OSError):
        if name or path.exists() or time.monotonic() - start > SLOW:
            path.parent.mkdir(parents=True, exist_ok=True)
            others = sorted(path.parent.glob("*.safetensors"), key=lambda f: -f.stat().st_mtime)
            for stale in others[0 if name else KEPT - 1 :]:
                stale.unlink()
            save_dataset(data, path)
    return data


@cache
def _readers() -> str:
    """Hash the code and the catalogue that decide what a file becomes."""
    files = [*sorted(Path(__file__).parent.rglob("*.py")), bundled("data") / "catalogue.toml"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


_DESCRIPTIVE = (
    "name",
    "grouped_by",
    "credit",
    "notes",
    "positions",
    "reading",
    "skipped",
    "class_titles",
    "target_unit_names",
    "other_columns",
)
_fingerprints: WeakKeyDictionary[GraphDataset, dict[str, str]] = WeakKeyDictionary()


def fingerprint(data: GraphDataset) -> dict[str, str]:
    """Hash each field that can change a result."""
    if data not in _fingerprints:
        names = [field.name for field in fields(data) if field.name not in _DESCRIPTIVE]
        _fingerprints[data] = {name: digest(getattr(data, name)) for name in names}
    return _fingerprints[data]


def digest(value: Any) -> str:
    if sparse.issparse(value):
        value = [digest(part) for part in (value.data, value.indices, value.indptr)]
    if isinstance(value, np.ndarray) and value.dtype != object:
        value = [value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    plain = value.tolist() if isinstance(value, np.ndarray) else value
    return hashlib.sha256(json.dumps(plain, default=str).encode()).hexdigest()[:20]
