"""Stand-ins for the model's layers that hold one set of weights per model.

Inputs are (models, rows, width). Parameter names are those of the layer replaced.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from u2gnn_lab.model.u2gnn import Transition


class StackedLinear(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self) -> None:
        super().__init__()
        self.register_parameter("bias", None)

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is None:
            return torch.bmm(x, self.weight.mT)
        return torch.baddbmm(self.bias[:, None], x, self.weight.mT)


class StackedLayerNorm(nn.Module):
    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        normal = functional.layer_norm(x, x.shape[-1:])
        return torch.addcmul(self.bias[:, None], normal, self.weight[:, None])


class RaggedTransition:
    """Equation 4 for the CPU: model by model, on real rows only.

    Skipping the padding halves the work on graphs of uneven size, and one model's hidden layer
    fits in the cache. Weight gradients are added straight into `.grad`.
    """

    def __init__(self, transition: Transition) -> None:
        weights = [w for layer in transition.children() for w in (layer.weight, layer.bias)]
        self.weights = list(zip(*(w.detach() for w in weights), strict=True))
        self.grads = list(zip(*(w.grad for w in weights), strict=True))  # type: ignore[call-overload]

    def __call__(self, x: Tensor, lengths: list[int]) -> Tensor:
        return _Ragged.apply(x, self, lengths)


class _Ragged(torch.autograd.Function):
    _ROWS = 512

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: RaggedTransition, lengths: list[int]) -> Tensor:
        out = torch.zeros_like(x)
        ctx.layer, ctx.pieces = layer, []
        for model, length in enumerate(lengths):
            w1, b1, w2, b2 = layer.weights[model]
            for start in range(0, length, _Ragged._ROWS):
                where = model, slice(start, min(start + _Ragged._ROWS, length))
                rows = x[where]
                hidden = torch.addmm(b1, rows, w1.T).relu_()
                torch.addmm(b2, hidden, w2.T, out=out[where])
                if ctx.needs_input_grad[0]:
                    ctx.pieces.append((where, rows, hidden))
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        (grad,) = grads
        into_x = torch.zeros_like(grad)
        while ctx.pieces:
            where, rows, hidden = ctx.pieces.pop()
            w1, _, w2, _ = ctx.layer.weights[where[0]]
            into_w1, into_b1, into_w2, into_b2 = ctx.layer.grads[where[0]]
            above = grad[where]
            into_w2.addmm_(above.T, hidden)
            into_b2.add_(above.sum(0))
            inner = torch.ops.aten.threshold_backward(above @ w2, hidden, 0)
            into_w1.addmm_(inner.T, rows)
            into_b1.add_(inner.sum(0))
            torch.mm(inner, w1, out=into_x[where])
        return into_x, None, None
