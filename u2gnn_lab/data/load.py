"""The way in: a catalogue name, a path or graphs in memory become a `GraphDataset`."""

import os
import re
from pathlib import Path
from typing import Any

from u2gnn_lab.data import synthetic
from u2gnn_lab.data.archive import opened
from u2gnn_lab.data.cache import cached
from u2gnn_lab.data.catalogue import Entry, entry_for, find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.download import download
from u2gnn_lab.data.readers.gin import is_gin, read_gin
from u2gnn_lab.data.readers.tu import is_tu, read_tu
from u2gnn_lab.errors import LabError, warn


def load_dataset(source: str | os.PathLike[str] = "MUTAG") -> GraphDataset:
    """Load a catalogue set by name, or the graphs in a file, folder or zip."""
    path = Path(source).expanduser()
    if path.exists():
        data = _read(path)
        entry = find_entry(data.name)
        if entry and not entry.generator and entry.matches(data):
            return entry.adopt(data)
        if data.notes:
            warn(f"{data.name}: {' '.join(data.notes)}")
        return data
    if not isinstance(source, str) or not re.fullmatch(r"[\w&-]+", source):
        raise LabError(f"There is no file or folder {source}.")
    return _load_entry(entry_for(source))


def as_dataset(graphs: Any, labels: Any = None) -> GraphDataset:
    data = graphs if isinstance(graphs, GraphDataset) else load_dataset(graphs)
    return data if labels is None else data.with_labels(labels)


def _load_entry(entry: Entry) -> GraphDataset:
    if entry.generator:
        return entry.adopt(getattr(synthetic, entry.generator)())
    path = entry.local_copy() or download(entry.address, entry.download_path, entry.sha256)
    return cached(entry.name, path, lambda: entry.adopt(_read(path)))


def _read(path: Path) -> GraphDataset:
    with opened(path) as files:
        if any(map(is_tu, files)):
            return read_tu(files)
        return read_gin(next(filter(is_gin, files)))
