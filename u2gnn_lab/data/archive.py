"""Zips and folders from users: size limits, clutter, and never a write outside the target."""

import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory

from u2gnn_lab.data import checks
from u2gnn_lab.errors import LabError


def extract(archive: Path, folder: Path) -> Path:
    """Unpack a zip into the empty `folder`, and return the folder inside any enclosing ones.

    Only regular files are written, so links cannot lead outside. `zipfile` stops each member
    at its declared size, which makes the declared total a real limit.
    """
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            _check_size(archive.name, len(members), sum(member.file_size for member in members))
            places = {member: _place(archive, member) for member in members}
            for member, place in places.items():
                if member.filename.endswith(("/", "\\")) or any(map(_is_clutter, place.parts)):
                    continue
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                with zipped.open(member) as packed, (folder / place).open("xb") as target:
                    shutil.copyfileobj(packed, target)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise LabError(
            f"{archive.name} is cut short, damaged or not a zip. Download or zip it again."
        ) from error
    except FileExistsError as error:
        twice = Path(error.filename).name
        raise LabError(f"{archive.name} holds {twice} twice. Keep one copy.") from error
    except (OSError, RuntimeError) as error:  # a full disk; an unknown compression method
        raise LabError(f"{archive.name} could not be unpacked: {error}.") from error
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


@contextmanager
def opened(path: Path) -> Iterator[list[Path]]:
    """The files of a zip (unpacked for the length of the block), of a folder, or the one file."""
    if path.is_file() and path.suffix.lower() == ".zip":
        with TemporaryDirectory(prefix="u2gnn-lab-") as scratch:
            yield files_in(extract(path, Path(scratch)))
    else:
        yield files_in(path)


def files_in(path: Path) -> list[Path]:
    """Every file at or below `path`, without the clutter that operating systems add."""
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


def _place(archive: Path, member: zipfile.ZipInfo) -> PurePosixPath:
    place = PurePosixPath(member.filename.replace("\\", "/"))
    drive = any(PureWindowsPath(part).drive for part in place.parts)
    if place.is_absolute() or drive or ".." in place.parts:
        raise LabError(
            f"{archive.name} holds a path that leads outside its folder ({member.filename}). "
            "Zip the files again from inside their folder."
        )
    if member.flag_bits & 1:
        raise LabError(f"{archive.name} is protected by a password. Zip it again without one.")
    return place
