"""Where things live on disk, and how to write them safely and detect damage."""

from __future__ import annotations

import json
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    import numpy as np


def home() -> Path:
    """Return the folder that holds runs and downloads."""
    chosen = os.environ.get("U2GNN_LAB_HOME")
    if chosen:
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("u2gnn-lab", appauthor=False)


def runs_folder() -> Path:
    return home() / "runs"


def bundled(name: str) -> Path:
    """Find `data` or `dashboard`: inside the package in a wheel, and beside it in a clone."""
    package = Path(__file__).parents[1]
    inside = package / "_bundled" / name
    return inside if inside.exists() else package.parent / name


T = TypeVar("T")
_WAITS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)  # seconds


class Damaged(OSError):
    """A file of arrays is cut short, or no longer holds what was written."""


def retry_on_windows(act: Callable[[], T]) -> T:
    """Call `act`, retrying on Windows, where a file cannot be replaced while it is read."""
    for wait in _WAITS if on_windows() else ():
        with suppress(PermissionError):
            return act()
        time.sleep(wait)
    return act()


def on_windows() -> bool:
    return os.name == "nt"


@contextmanager
def atomic(path: Path, flush: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` in one step, if the block succeeds.

    Without `flush`, a power cut can leave the new name on contents that never reached the disk.
    """
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        if flush:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        retry_on_windows(lambda: scratch.replace(path))
    finally:
        with suppress(OSError):  # the first error is the one to report
            scratch.unlink()


def write_output(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write a file that the user has named, whole or not at all, and make its folder."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise LabError(f"{path} is a folder. Give the name of a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise LabError(f"Could not write {path}: {error.strerror}.") from error


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a safetensors file, with a checksum of each array in its metadata."""
    import numpy as np
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    try:
        with atomic(path, flush=True) as scratch:
            scratch.touch()
            usual = scratch.stat().st_mode  # safetensors would let only its owner read the file
            save_file(arrays, scratch, {name: _checksum(x) for name, x in arrays.items()})
            scratch.chmod(usual)
    except SafetensorError as error:
        raise OSError(str(error)) from error


def load_arrays(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """Read the arrays whose names start with `prefix`, and drop it. Check any checksums."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            arrays, sums = {name: file.get_tensor(name) for name in names}, file.metadata()
            if sums and sums.keys() != set(file.keys()):
                raise Damaged("its list of arrays does not match its checksums")
    except (SafetensorError, TypeError) as error:
        raise Damaged(str(error)) from error
    for name, x in arrays.items():
        if sums and sums.get(name) != _checksum(x):
            raise Damaged(f"{name} does not match its checksum")
    return {name.removeprefix(prefix): x for name, x in arrays.items()}


def _checksum(x: np.ndarray) -> str:
    return f"{x.dtype.name}{list(x.shape)} {zlib.crc32(x.data):08x}"


def json_with_checksum(value: Mapping[str, Any]) -> str:
    """Write JSON with a checksum of all but its `name`, which people may change."""
    return json.dumps({**value, "checksum": _json_checksum(json.loads(json.dumps(value)))})


def checked_json(content: bytes) -> dict[str, Any]:
    """Read a JSON object, and check and remove its checksum if it has one."""
    value = {**json.loads(content)}
    key, last = next(reversed(value.items()), ("", ""))
    if key == "checksum" or str(last).startswith("crc32 "):  # damage to one leaves the other
        del value[key]
        if last != _json_checksum(value):
            raise Damaged("it does not match its checksum")
    return value


def _json_checksum(value: dict[str, Any]) -> str:
    return f"crc32 {zlib.crc32(json.dumps(value | {'name': ''}, sort_keys=True).encode()):08x}"
