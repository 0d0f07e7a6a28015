"""Parsed datasets, kept so that a large one is read only once."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from u2gnn_lab.data.archive import files_in
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import open_dataset, save_dataset
from u2gnn_lab.errors import warn
from u2gnn_lab.files import Damaged
from u2gnn_lab.paths import bundled, home

SLOW = 1.0  # seconds; files that are read faster than this are not kept
KEPT = 8  # of the users' own files, the ones read last


def cached(name: str, source: Path, how: object, read: Callable[[], GraphDataset]) -> GraphDataset:
    """What `read` gives, from the cache unless the files, the options or the readers have changed.

    `name` is a catalogue set's, of which one copy is kept, or else "". `how` holds the options.
    A cache that is damaged or cannot be written costs only time.
    """
    stamps = [
        (str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file in files_in(source)
        if (stat := file.stat())
    ]
    key = hashlib.sha256(repr((_readers(), str(source.resolve()), stamps, how)).encode())
    path = home() / "cache" / (name or "own files") / f"{key.hexdigest()[:16]}.safetensors"
    damaged = False
    try:
        return open_dataset(path)
    except Damaged:
        warn(f"The cached copy of {name or source.name} is damaged, so the original is read again.")
        damaged = True
    except OSError:
        pass
    start = time.monotonic()
    data = read()
    if name or damaged or time.monotonic() - start > SLOW:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            others = sorted(path.parent.glob("*.safetensors"), key=lambda f: -f.stat().st_mtime)
            for stale in others[0 if name else KEPT - 1 :]:
                stale.unlink()
            save_dataset(data, path)
    return data


@cache
def _readers() -> str:
    """A digest of the code and the catalogue that decide what a file becomes."""
    files = [*sorted(Path(__file__).parent.rglob("*.py")), bundled("data") / "catalogue.toml"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
