"""Parsed catalogue sets, kept so that a large one is read only once."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError

from u2gnn_lab.data.archive import files_in
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import open_dataset, save_dataset
from u2gnn_lab.paths import bundled, home


def cached(name: str, source: Path, read: Callable[[], GraphDataset]) -> GraphDataset:
    """What `read` gives, from the cache unless the files at `source` have changed.

    One copy is kept for each name. A cache that is damaged or cannot be written costs only time.
    """
    stamps = [
        (str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file in files_in(source)
        if (stat := file.stat())
    ]
    key = hashlib.sha256(repr((_logic(), stamps)).encode()).hexdigest()[:16]
    path = home() / "cache" / name / f"{key}.safetensors"
    with suppress(OSError, SafetensorError):
        return open_dataset(path)
    data = read()
    with suppress(OSError, SafetensorError):
        path.parent.mkdir(parents=True, exist_ok=True)
        for stale in path.parent.glob("*.safetensors"):
            stale.unlink()
        save_dataset(data, path)
    return data


def _logic() -> list[bytes]:
    files = [*sorted(Path(__file__).parent.rglob("*.py")), bundled("data") / "catalogue.toml"]
    return [file.read_bytes() for file in files]
