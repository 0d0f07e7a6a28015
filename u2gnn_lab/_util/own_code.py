"""Showing a user where their own code failed, in places that show no traceback."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from u2gnn_lab._util.files import bundled
from u2gnn_lab.errors import LabError, out_of_memory

_NOT_THEIRS = Path(__file__).parents[1], bundled("dashboard"), Path(sysconfig.get_path("stdlib"))


@contextmanager
def own_code_errors(model: str = "") -> Iterator[None]:
    """Turn an error that passed through a user's file into a `LabError` with the file and line.

    If `model` names a user's model, any other error is blamed on that: it may simply not take the
    arguments that it was given.
    """
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        if out_of_memory(error):
            raise
        places = [
            (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
        ]
        message = str(error)
        if isinstance(error, SyntaxError):  # its file never ran, so is not in the traceback
            places.append((error.filename or "", error.lineno))
            message = error.msg
        theirs = [f"{file}, line {line}" for file, line in places if _is_theirs(Path(file))]
        place = theirs[-1] if theirs else model
        if not place:
            raise
        raise LabError(f"Your code failed in {place}. {type(error).__name__}: {message}") from error


def _is_theirs(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return file.is_absolute() and not installed and not any(map(file.is_relative_to, _NOT_THEIRS))
