"""64-bit hashes, which are the same on every machine and in every process."""

from __future__ import annotations

import hashlib

import torch
from torch import Tensor

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


def hash_text(text: str) -> int:
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def scramble(x: Tensor) -> Tensor:
    """Hash each integer one-to-one, by SplitMix64."""
    x = x * _GOLDEN + _GOLDEN
    for shift, factor in (30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64):
        x ^= (x >> shift).bitwise_and_(2 ** (64 - shift) - 1)
        x *= factor
    return x.bitwise_xor_((x >> 31).bitwise_and_(2**33 - 1))


def hash_rows(x: Tensor, ordered: bool = True) -> Tensor:
    """Hash each row. Unless `ordered`, the order of the values after the first is ignored."""
    x = x.float().view(torch.int32) if x.is_floating_point() else x
    places = torch.arange(x.shape[-1], device=x.device)
    return scramble(x + scramble(places if ordered else places.clamp(max=1))).sum(-1)
