"""Adam for a stack of models, and row-sparse Adam for the node table.

Neither reads a value back from a GPU, so both can be replayed inside a CUDA graph.
"""

from __future__ import annotations

from itertools import compress

import torch
from torch import Tensor

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class _Adam:
    def __init__(self, weights: Tensor, counters: int) -> None:
        self.weights = weights
        self.mean = torch.zeros_like(weights)
        self.square = torch.zeros_like(weights)
        self.count = torch.zeros(counters, dtype=weights.dtype, device=weights.device)

    def state(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in ("weights", "mean", "square", "count")}


class StackAdam(_Adam):
    """AdamW on each row of (models, parameters). A model with no batch is left untouched."""

    def __init__(self, weights: Tensor, grads: Tensor, weight_decay: float, clip: float) -> None:
        super().__init__(weights, len(weights))
        self.grads, self.weight_decay, self.clip = grads, weight_decay, clip
        self._rows = list(zip(weights, grads, self.mean, self.square, self.count, strict=True))

    def step(self, active: Tensor, rate: Tensor) -> None:
        grads = self.grads
        if self.clip:
            grads.mul_((self.clip / (grads.norm(dim=1, keepdim=True) + 1e-6)).clamp_(max=1))
        self.count.add_(active)
        fused = grads.is_cpu and hasattr(torch, "_fused_adamw_")
        (self._fused if fused else self._masked)(active, rate)
        grads.zero_()

    def settle(self) -> None:
        """Zero the means that no longer move any weight, before they decay into slow subnormals."""
        self.mean.masked_fill_(self.mean.abs() < 1e-22, 0)

    def _fused(self, active: Tensor, rate: Tensor) -> None:
        """Call the kernel of `torch.optim.AdamW(fused=True)`, which takes seconds to import."""
        rows = compress(self._rows, active.tolist())
        weights, grads, means, squares, counts = zip(*rows, strict=True)
        settings = {"lr": float(rate), "beta1": BETA1, "beta2": BETA2, "eps": EPSILON}
        settings |= {"weight_decay": self.weight_decay, "amsgrad": False, "maximize": False}
        torch._fused_adamw_(weights, grads, means, squares, [], counts, **settings)  # type: ignore[call-overload]

    def _masked(self, active: Tensor, rate: Tensor) -> None:
        grads = self.grads
        on, count = active[:, None].to(grads), self.count[:, None].clamp(min=1).to(grads)
        self.mean.lerp_(grads, on * (1 - BETA1))
        self.square.lerp_(grads.square(), on * (1 - BETA2))
        if self.weight_decay:
            self.weights.mul_(1 - on * rate * self.weight_decay)
        spread = (self.square / (1 - BETA2**count)).sqrt_().add_(EPSILON)
        self.weights.addcdiv_(self.mean * (-on * rate / (1 - BETA1**count)), spread)


class RowAdam(_Adam):
    """`torch.optim.SparseAdam`'s rule: only the rows that a step used are read or written."""

    def __init__(self, table: Tensor) -> None:
        super().__init__(table, 1)
        self._slot = torch.zeros(len(table), dtype=torch.long, device=table.device)

    def step(self, rows: Tensor, grads: Tensor, rate: Tensor) -> None:
        # Every copy of a repeated row gets the row's whole gradient, so all write the same values.
        self._slot.scatter_(0, rows, torch.arange(len(rows), device=rows.device))
        slot = self._slot.index_select(0, rows)
        grads = torch.zeros_like(grads).index_add_(0, slot, grads).index_select(0, slot)
        count = self.count.add_(1).to(grads)
        mean = self.mean.index_select(0, rows).lerp_(grads, 1 - BETA1)
        square = self.square.index_select(0, rows).lerp_(grads.square_(), 1 - BETA2)
        self.mean.index_copy_(0, rows, mean)
        self.square.index_copy_(0, rows, square)
        size = rate * (1 - BETA2**count).sqrt() / (1 - BETA1**count)
        change = mean.div_(square.sqrt_().add_(EPSILON)).mul_(size)
        self.weights.index_copy_(0, rows, self.weights.index_select(0, rows).sub_(change))
