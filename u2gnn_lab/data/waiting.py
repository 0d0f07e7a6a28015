"""One line on stderr while reading takes long, so that nobody wonders whether it hangs."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET = 1.5  # seconds before the line appears
_progress: dict[int, str] = {}  # by the thread that reads


@contextmanager
def reading(name: str) -> Iterator[None]:
    reader, start, done = threading.get_ident(), time.monotonic(), threading.Event()

    def show() -> None:
        line = ""
        while not done.wait(0.5 if line else _QUIET):
            text = f"Reading {name}: {time.monotonic() - start:.0f} s{_progress.get(reader, '')}"
            line = text.ljust(len(line))
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _progress.pop(reader, None)


def reached(done: int, unit: str, total: int = 0) -> None:
    """Say how far the reading has come."""
    _progress[threading.get_ident()] = f", {done:,}{f' of {total:,}' if total else ''} {unit}"
