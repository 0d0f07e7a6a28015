"""Two helpers for the course. Neither stops a notebook, so you can change any setting and go on."""

from collections.abc import Callable
from typing import Any


def claim(statement: str, holds: object) -> None:
    """Say whether a statement in the text is true of the numbers just computed."""
    print(f"✓ {statement}" if holds else f"✗ Not true this time: {statement}")


def check(answer: Any, is_right: Callable[[Any], object], hint: str) -> None:
    """Mark an exercise. None means that it has not been tried."""
    if answer is None:
        print("Not answered yet.")
    else:
        print("✓ Correct." if is_right(answer) else f"✗ Not yet. {hint}")
