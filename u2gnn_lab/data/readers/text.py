"""Open users' files, folders and zips safely, and name the place of a fault."""

import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from u2gnn_lab.data import checks
from u2gnn_lab.errors import LabError


def unzipped(path: Path) -> Path:
    """Return the name that says what a file holds: edges.csv for edges.csv.gz."""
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
    """Measure the unpacked size, and refuse a file with too many bytes or lines.

    Counting takes a hundredth of the time that parsing would.
    """
    size = path.stat().st_size
    binary = ending(path) in (".zip", ".npy", ".npz", ".bin", ".dgl")
    if path == unzipped(path) and (binary or size <= checks.MAX_EDGES):
        return size
    size = lines = 0
    with open_bytes(path) as file:
        for block in iter(lambda: file.read(1 << 22), b""):
            size, lines = size + len(block), lines + block.count(b"\n")
            if size > checks.MAX_BYTES or lines > checks.MAX_EDGES + 1:
                raise LabError(
                    f"{path.name} is past the limit of {checks.MAX_EDGES:,} rows or "
                    f"{checks.MAX_BYTES:,} bytes. Use a smaller part of the data."
                )
    return size


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that hold something, each with its number in the file."""
    with open_text(path) as file:
        yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())


def fault(path: Path, line: int, message: str) -> LabError:
    return LabError(f"{path.name}, line {line}: {message}")


@contextmanager
def parsed_as(kind: str, path: Path) -> Iterator[None]:
    """Turn whatever another library's parser raises on a broken file into a `LabError`."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise LabError(f"{path.name} is not valid {kind}, or is cut short: {cause}.") from error


def extract(archive: Path, folder: Path) -> Path:
    """Unpack a zip into the empty `folder`, and return the folder inside any enclosing ones.

    `zipfile` writes only regular files, so links cannot lead outside. It stops each member at its
    declared size, which makes the declared total a real limit.
    """
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            _check_size(archive.name, len(members), sum(member.file_size for member in members))
            kept = {}
            for member in members:
                place = PureWindowsPath(member.filename)  # which splits at both kinds of slash
                if place.anchor or ".." in place.parts or str(place) in kept:
                    problem = "is there twice" if str(place) in kept else "leads outside its folder"
                    raise LabError(f"In {archive.name}, {member.filename} {problem}.")
                member.filename = member.filename.replace("\\", "/")
                if not member.filename.endswith("/") and not any(map(_is_clutter, place.parts)):
                    kept[str(place)] = member
            zipped.extractall(folder, kept.values())
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        message = f"{archive.name} is cut short or damaged ({error}). Download or zip it again."
        raise LabError(message) from error
    except (OSError, RuntimeError) as error:  # a full disk, a password, an unknown compression
        raise LabError(f"{archive.name} could not be unpacked: {error}.") from error
    inside = list(folder.iterdir())
    while len(inside) == 1 and inside[0].is_dir():
        folder, inside = inside[0], list(inside[0].iterdir())
    return folder


@contextmanager
def opened(path: Path) -> Iterator[list[Path]]:
    """List the files of a folder, the one file, or those of a zip, unpacked for this block."""
    if path.is_file() and path.suffix.lower() == ".zip":
        with TemporaryDirectory(prefix="u2gnn-lab-") as scratch:
            yield files_in(extract(path, Path(scratch)))
    else:
        yield files_in(path)


def files_in(path: Path) -> list[Path]:
    """List every file at or below `path`, without the clutter that operating systems add."""
    files = [] if path.is_dir() else [path]
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not _is_clutter(name)]
        files += [Path(folder, name) for name in names if not _is_clutter(name)]
        if len(files) > checks.MAX_FILES:
            break
    _check_size(path.name, len(files), sum(file.stat().st_size for file in files))
    return sorted(files)


def _check_size(name: str, files: int, size: int) -> None:
    checks.check_limit(name, files, checks.MAX_FILES, "files")
    checks.check_limit(name, size, checks.MAX_BYTES, "bytes of data")


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")
