"""Opening users' files, gzipped or not, and naming the place of a fault."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from u2gnn_lab.data import checks
from u2gnn_lab.errors import LabError


def unzipped(path: Path) -> Path:
    """The name that says what a file holds: edges.csv for edges.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def ending(path: Path) -> str:
    return unzipped(path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") if path == unzipped(path) else gzip.open(path) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LabError(f"{path.name} is cut short or damaged. Compress it again.") from error


@contextmanager
def open_text(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig", errors) as text:
            yield text
    except UnicodeDecodeError as error:
        raise LabError(
            f'{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error


def measured(path: Path) -> int:
    """The unpacked size. A file too large, or with more lines than edges allowed, is refused.

    Counting takes a hundredth of the time that parsing would.
    """
    size = path.stat().st_size
    binary = ending(path) in (".zip", ".npy", ".npz", ".bin", ".dgl")
    if path == unzipped(path) and (binary or size <= checks.MAX_EDGES):
        return size
    size = lines = 0
    with open_bytes(path) as file:
        while block := file.read(1 << 22):
            size, lines = size + len(block), lines + block.count(b"\n")
            if size > checks.MAX_BYTES or lines > checks.MAX_EDGES + 1:
                raise LabError(
                    f"{path.name} is past the limit of {checks.MAX_EDGES:,} rows or "
                    f"{checks.MAX_BYTES:,} bytes. Use a smaller part of the data."
                )
    return size


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold something, each with its number in the file."""
    with open_text(path) as file:
        yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())


def fault(path: Path, line: int, message: str) -> LabError:
    return LabError(f"{path.name}, line {line}: {message}")


@contextmanager
def parsed_as(kind: str, path: Path) -> Iterator[None]:
    """Other people's parsers raise errors of every type on a broken file."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise LabError(f"{path.name} is not valid {kind}, or is cut short: {cause}.") from error
