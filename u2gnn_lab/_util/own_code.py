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
    """An error that passed through a user's file becomes a `LabError` with that file and line.

    Any other does only if `model` names theirs, as when it does not take the arguments given.
    """
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        if out_of_memory(error):
            raise
        places = [(one.filename, one.lineno) for one in traceback.extract_tb(error.__traceback__)]
        message = str(error)
        if isinstance(error, SyntaxError):  # its file never ran, so is not in the traceback
            places.append((error.filename or "", error.lineno))
            message = error.msg
        theirs = [f"{file}, line {line}" for file, line in places if _is_theirs(Path(file))]
        if not (place := theirs[-1] if theirs else model):
            raise
        raise LabError(f"Your code failed in {place}. {type(error).__name__}: {message}") from error


def _is_theirs(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return file.is_absolute() and not installed and not any(map(file.is_relative_to, _NOT_THEIRS))
