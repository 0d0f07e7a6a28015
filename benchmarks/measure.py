"""What the benchmarks share: a fresh process for each measurement, and a table of the results."""

from __future__ import annotations

import multiprocessing
import os
import platform
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def isolated(function: Callable[..., dict[str, float]], *args: Any) -> dict[str, float]:
    """The function's result, plus when its process was `launched` and its peak `memory` in GB."""
    launched = time.time()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, *args).result() | {"launched": launched}


def _with_memory(function: Callable[..., dict[str, float]], *args: Any) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        result = function(*args)
    unit = 1 if sys.platform == "darwin" else 1024
    return {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9} | result


def time_epochs(data: Any, config: Any, seconds: float) -> dict[str, float]:
    """Train as a user does, for about this long: validation, checkpoints and snapshots count.

    The first epoch, which may record CUDA graphs, is left out of `epoch`.
    """
    from unittest.mock import patch

    from u2gnn_lab import train
    from u2gnn_lab.training.session import Session

    starts: list[float] = []
    advance = Session.advance

    def timed(session: Session, on_step: Callable[[], None]) -> None:
        starts.append(time.time())
        if len(starts) > 2 and starts[-1] - starts[1] > seconds:
            raise KeyboardInterrupt
        advance(session, on_step)

    with tempfile.TemporaryDirectory() as folder, patch.object(Session, "advance", timed):
        try:
            train(data, config, path=folder, progress=False)
        except KeyboardInterrupt:
            if len(starts) < 3:
                raise
    epoch = (starts[-1] - starts[1]) / (len(starts) - 2)
    return {"epoch": epoch, "ready": starts[0] + max(0, starts[1] - starts[0] - epoch)}


def hardware(device: str = "cpu") -> str:
    """Name the processor, or the graphics card."""
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return f"{os.cpu_count()} cores of {names[0] if names else platform.processor()}"


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
