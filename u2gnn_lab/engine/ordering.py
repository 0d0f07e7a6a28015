"""Sorting and counting for the planner. On the CPU it sorts with NumPy, which is far faster."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def sort(x: Tensor) -> Tensor:
    """Along the last axis."""
    return torch.from_numpy(np.sort(x.numpy())) if x.is_cpu else x.sort().values


def stable_order(x: Tensor) -> Tensor:
    """The stable argsort of numbers below 2³¹."""
    return sort((x << 32).add_(count_along(x))).bitwise_and_(2**32 - 1)


def distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Where each distinct key first occurs, ascending, and each key's number in that list."""
    order = torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()
    ordered = keys.take(order)
    group = (ordered.diff(prepend=ordered[:1]) != 0).cumsum(0)
    earliest = torch.full_like(keys, len(keys)).scatter_reduce_(0, group, order, "amin")
    leader = torch.empty_like(keys).scatter_(0, order, earliest.take(group))
    leads = leader == count_along(keys)
    return leads.nonzero().squeeze(1), leads.cumsum(0).sub_(1).take(leader)


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """[2, 0, 3] gives the groups [0, 0, 2, 2, 2] and the places in them [0, 1, 0, 1, 2]."""
    group = torch.repeat_interleave(counts)
    return group, count_along(group).sub_(starts(counts).take(group))


def starts(counts: Tensor) -> Tensor:
    """[2, 0, 3] gives [0, 2, 2]."""
    return counts.cumsum(0).sub_(counts)


def count_along(x: Tensor) -> Tensor:
    """0, 1, 2 … for the elements of x."""
    return torch.arange(len(x), device=x.device)
