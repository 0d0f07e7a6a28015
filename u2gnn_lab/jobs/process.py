"""Starting a process that may outlive this one, and telling whether a process is alive."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from u2gnn_lab import files
from u2gnn_lab.paths import home

_LIFELINE = "U2GNN_LAB_LIFELINE"
# Process creation flags. `subprocess` names them only on Windows.
_NEW_PROCESS_GROUP, _NO_WINDOW, _IDLE_PRIORITY = 0x200, 0x8000000, 0x40


class Child:
    """`python -m module`, apart from this terminal, so that Ctrl-C here leaves it working.

    It learns that this process is gone from a lock that this process holds. A pipe would not do:
    on Windows, importing NumPy hangs while any thread reads a piped standard input.
    """

    def __init__(self, module: str, *arguments: object, log: Path, idle: bool = False) -> None:
        self._lifeline = home() / "jobs" / "lifelines" / uuid.uuid4().hex
        self._lifeline.parent.mkdir(parents=True, exist_ok=True)
        self._held = FileLock(self._lifeline, thread_local=False)
        self._held.acquire()
        # OpenMP's threads spin while they wait, which is ruinous when a browser wants the cores.
        environment = {"GOMP_SPINCOUNT": "3000", **os.environ, _LIFELINE: str(self._lifeline)}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)  # the same code as here
        flags = _NEW_PROCESS_GROUP | _NO_WINDOW | (_IDLE_PRIORITY if idle else 0)
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *map(str, arguments)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=not files.on_windows(),
                creationflags=flags if files.on_windows() else 0,
            )
        if idle and not files.on_windows():
            _yield_the_processor(self.process.pid)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def release(self) -> None:
        """Let it end in its own time, as if this process were gone."""
        self._held.release()
        with suppress(OSError):
            self._lifeline.unlink()
        threading.Thread(target=self.process.wait, daemon=True).start()


def _yield_the_processor(pid: int) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, 19)
        # A Linux desktop shares the processor between sessions first, whatever their priority.
        Path(f"/proc/{pid}/autogroup").write_text("19")


def parent_gone() -> bool:
    """In a `Child`: whether the process that started it has ended, or released it."""
    lifeline = Path(os.environ[_LIFELINE])
    if is_held(lifeline):
        return False
    with suppress(OSError):
        lifeline.unlink()
    return True


def end_with_parent() -> None:
    """In a `Child`: exit as soon as `parent_gone`, whatever the main thread is doing."""

    def watch() -> None:
        while not parent_gone():
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def is_held(lock: Path) -> bool:
    """The system frees a lock when its holder dies, so a held one means a living process."""
    if not lock.exists():
        return False
    try:
        with FileLock(lock).acquire(timeout=0.03, poll_interval=0.01):  # outlasts another's glance
            return False
    except Timeout:
        return True
