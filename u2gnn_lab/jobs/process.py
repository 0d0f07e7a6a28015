"""Starting a worker, and telling whether one is alive."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from pathlib import Path

from filelock import FileLock, Timeout


def spawn(module: str, *arguments: object, log: Path) -> subprocess.Popen[bytes]:
    """Run `python -m module` in a session of its own, so that Ctrl-C here leaves it working."""
    # OpenMP's threads spin while they wait, which is ruinous when a browser wants the same cores.
    environment = {"GOMP_SPINCOUNT": "3000", **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)  # the same code as here
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, *map(str, arguments)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def release(process: subprocess.Popen[bytes]) -> None:
    """Let a spawned process end in its own time, as if this one were gone."""
    threading.Thread(target=process.communicate, daemon=True).start()


def parent_gone() -> threading.Event:
    """In a spawned process: an event that is set when the process that started it has ended."""
    gone = threading.Event()

    def watch() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
            pipe.read()
        gone.set()

    threading.Thread(target=watch, daemon=True).start()
    return gone


def is_held(lock: Path) -> bool:
    """The system frees a lock when its holder dies, so a held one means a living process."""
    try:
        with FileLock(lock).acquire(timeout=0.03, poll_interval=0.01):  # outlasts another's glance
            return False
    except Timeout:
        return True
