"""One trial on a GPU at a time, however many processes and threads a machine runs."""

from __future__ import annotations

import getpass
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from u2gnn_lab.engine.inputs import pick_device


def gpus_for(device: str) -> list[int]:
    """The GPUs that a `device` setting allows on this machine."""
    chosen = pick_device(device)
    if chosen.type != "cuda":
        return []
    return list(range(torch.cuda.device_count())) if chosen.index is None else [chosen.index]


@contextmanager
def claim_device(device: str) -> Iterator[str]:
    """Wait for a free GPU and hold it. The system frees the lock if the process dies."""
    for gpu in itertools.cycle(gpus_for(device)):
        # By the card's own id, as processes may each number the cards differently.
        name = f"u2gnn-lab-{getpass.getuser()}-{torch.cuda.get_device_properties(gpu).uuid}.lock"
        try:
            held = FileLock(Path(tempfile.gettempdir(), name)).acquire(timeout=0.05)
        except Timeout:
            continue
        with held, torch.cuda.device(gpu):
            try:
                yield f"cuda:{gpu}"
            finally:
                torch.cuda.empty_cache()
        return
    yield "cpu"
