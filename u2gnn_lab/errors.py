"""What the library raises, and how it warns."""

import warnings


class LabError(ValueError):
    """A problem the user can fix. The message says how, and is shown without a traceback."""


class LabWarning(UserWarning):
    """Something was adjusted or ignored, or makes a result easy to misread."""


def warn(message: str) -> None:
    warnings.warn(message, LabWarning, stacklevel=3)
