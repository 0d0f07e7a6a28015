"""What the library raises, and how it warns."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Self

_PACKAGE = f"{Path(__file__).parent}{os.sep}"


class LabError(ValueError):
    """A problem the user can fix. The message says how, and is shown without a traceback."""


class LabWarning(UserWarning):
    """Something was adjusted or ignored, or makes a result easy to misread."""


class Notice(str):
    """A sentence that a reader of a score should know. Programs test its `code`, not its words."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        notice = super().__new__(cls, text)
        notice.code = code
        return notice

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


INFLATING = "order-leak", "revealing-features", "chosen-on-test", "unequal-inputs"
"""The codes of the notices which say that a score is too high."""


def score_warnings(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Pick the notices that must go wherever the score goes."""
    return tuple(notice for notice in notices if notice.code in INFLATING)


def as_warnings(notices: Iterable[Notice]) -> tuple[str, ...]:
    """Word these notices for a caption, a figure or a download."""
    return tuple(f"Warning: {notice}" for notice in notices)


def warn(message: str) -> None:
    """Warn from the user's own line: the first one on the stack that is outside the package."""
    frames = traceback.walk_stack(sys._getframe())
    inside = takewhile(lambda pair: pair[0].f_code.co_filename.startswith(_PACKAGE), frames)
    warnings.warn(message, LabWarning, stacklevel=1 + len(list(inside)))


def out_of_memory(error: BaseException) -> bool:
    """Recognise a refused allocation, which torch mostly reports as a plain RuntimeError."""
    signs = "allocate memory", "not enough memory", "out of memory", "_alloc_failed"
    return "MemoryError" in type(error).__name__ or any(x in str(error).lower() for x in signs)
