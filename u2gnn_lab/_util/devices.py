"""Which devices work, and one job on a GPU at a time, whichever process or thread asks."""

from __future__ import annotations

import getpass
import itertools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from u2gnn_lab.errors import LabError, out_of_memory, warn


@cache
def gpu_problem(number: int) -> str:
    """Say why this GPU cannot be used, or return "". Try it, as torch counts broken ones too."""
    if number >= torch.cuda.device_count():
        return "torch finds no such GPU"
    try:
        with warnings.catch_warnings(action="ignore"):
            x = torch.ones(2, 2, device=f"cuda:{number}")
            (x @ x).sum().item()
    except (RuntimeError, AssertionError) as error:
        if not out_of_memory(error):  # a full card is a busy one
            return str(error).strip().splitlines()[0].rstrip(".")
    return ""


def usable_devices() -> list[str]:
    """List the devices that work here. The first is the one that `auto` takes."""
    return [*(f"cuda:{number}" for number in gpus_for("auto")), "cpu"]


def fallback_notice() -> str:
    """Say why `auto` takes the CPU although torch sees a GPU, or return ""."""
    if not torch.cuda.device_count() or gpus_for("auto"):
        return ""
    return f"Using the CPU, as the GPU does not work: {gpu_problem(0)}. See `u2gnn-lab doctor`."


def gpus_for(device: str) -> list[int]:
    """List the working GPUs that a `device` setting allows on this machine."""
    if device == "cpu":
        return []
    asked = torch.device("cuda" if device == "auto" else device).index
    numbers = range(torch.cuda.device_count()) if asked is None else [asked]
    working = [number for number in numbers if not gpu_problem(number)]
    if not working and device != "auto":
        raise LabError(f"device is {device}, but {gpu_problem(asked or 0)}. Use auto or cpu.")
    return working


def pick_device(name: str) -> str:
    """Decide a `device` setting of `auto`. Plain `cuda` stands for any GPU that is free."""
    if not gpus_for(name):
        if name == "auto" and fallback_notice():
            warn(fallback_notice())
        return "cpu"
    return "cuda" if name == "auto" else name


@contextmanager
def claim_device(device: str, waiting: Callable[[], None] = lambda: None) -> Iterator[str]:
    """Wait for a free GPU and hold it. The system frees the lock if the process dies.

    Only the code that computes claims a device, never its caller: the lock is not re-entrant.
    """
    for gpu in itertools.cycle(gpus_for(device)):
        # By the card's own id, as processes may each number the cards differently.
        name = f"u2gnn-lab-{getpass.getuser()}-{torch.cuda.get_device_properties(gpu).uuid}.lock"
        try:
            held = FileLock(Path(tempfile.gettempdir(), name)).acquire(timeout=0.05)
        except Timeout:
            waiting()
            continue
        with held, torch.cuda.device(gpu):
            try:
                yield f"cuda:{gpu}"
            finally:
                torch.cuda.empty_cache()
        return
    yield "cpu"
