"""The model's layers with one set of weights per model, and their gradients written out.

Inputs are (models, rows, width). A layer returns its output and a `Back`, which takes the
output's gradient, adds to the weights' gradients, and returns the input's gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_paired_dots = torch.ops.aten._embedding_bag_per_sample_weights_backward.default


@dataclass
class Links:
    """Each link leads from a source row to a target row. Rows are numbered through all models.

    Attention, pooling and picking rows are all sparse products along such links.
    """

    sources: int
    targets: int
    source: Tensor
    target: Tensor

    def dots(self, at_targets: Tensor, at_sources: Tensor) -> Tensor:
        """Compute the dot product of the rows at the two ends of each link."""
        raise NotImplementedError

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Sum each target's source rows, with these weights."""
        raise NotImplementedError

    def backward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Sum each source's target rows, with these weights."""
        raise NotImplementedError

    def totals(self, values: Tensor) -> Tensor:
        """Give each link the sum of the values of all links that share its target."""
        sums = values.new_zeros(self.targets).scatter_add_(0, self.target, values)
        return sums.index_select(0, self.target)

    def softmax_(self, scores: Tensor) -> Tensor:
        """Take the softmax over the links that share a target, in place."""
        top = scores.new_full((self.targets,), -torch.inf)
        top.scatter_reduce_(0, self.target, scores, "amax")
        scores.sub_(top.index_select(0, self.target)).exp_()
        return scores.div_(self.totals(scores))


@dataclass
class SortedLinks(Links):
    """For the CPU: links are listed by target and by source, so each sum is one fused pass."""

    target_starts: Tensor
    source_starts: Tensor
    by_source: Tensor
    target_by_source: Tensor

    def dots(self, at_targets: Tensor, at_sources: Tensor) -> Tensor:
        return _paired_dots(at_targets, at_sources, self.source, self.target_starts, self.target, 0)

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        return _bags(x, self.source, self.target_starts, weights)

    def backward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        weights = None if weights is None else weights.index_select(0, self.by_source)
        return _bags(x, self.target_by_source, self.source_starts, weights)


@dataclass
class PaddedLinks(Links):
    """For a GPU: the list is padded to a recurring length, and sums are atomic additions."""

    real: Tensor

    def dots(self, at_targets: Tensor, at_sources: Tensor) -> Tensor:
        products = at_targets.index_select(0, self.target) * at_sources.index_select(0, self.source)
        return products.sum(-1)

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        return self._carry(x, weights, self.source, self.target, self.targets)

    def backward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        return self._carry(x, weights, self.target, self.source, self.sources)

    def _carry(self, x: Tensor, weights: Tensor | None, a: Tensor, b: Tensor, rows: int) -> Tensor:
        terms = x.index_select(0, a).mul_((self.real if weights is None else weights)[:, None])
        return x.new_zeros(rows, x.shape[1]).index_add_(0, b, terms)


def _bags(x: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None) -> Tensor:
    return torch.embedding_bag(x, rows, starts, False, 0, False, weights, True)[0]


Back = Callable[[Tensor], Tensor]

_norm_gradient = torch.ops.aten.native_layer_norm_backward.default
_relu_gradient = torch.ops.aten.threshold_backward.grad_input


class Weight(NamedTuple):
    value: Tensor
    grad: Tensor


class Linear(NamedTuple):
    weight: Weight  # (models, out, in)
    bias: Weight | None = None  # (models, 1, out)

    def __call__(self, x: Tensor, input_gradient: bool = True) -> tuple[Tensor, Back]:
        """Apply the layer. Without `input_gradient`, its `Back` skips the input's gradient."""
        weight, bias = self

        def back(g: Tensor) -> Tensor:
            weight.grad.add_(torch.bmm(g.mT, x))
            if bias:
                bias.grad.add_(g.sum(1, keepdim=True))
            return torch.bmm(g, weight.value) if input_gradient else g

        y = torch.bmm(x, weight.value.mT)
        return y.add_(bias.value) if bias else y, back


class LayerNorm(NamedTuple):
    weight: Weight  # (models, 1, d)
    bias: Weight

    def __call__(self, x: Tensor) -> tuple[Tensor, Back]:
        (weight, bias), d = self, x.shape[-1:]
        normal, mean, scale = torch.native_layer_norm(x, d, None, None, 1e-5)

        def back(g: Tensor) -> Tensor:
            weight.grad.add_(normal.mul_(g).sum(1, keepdim=True))
            bias.grad.add_(g.sum(1, keepdim=True))
            wanted = [True, False, False]
            return _norm_gradient(g * weight.value, x, d, mean, scale, None, None, wanted)[0]

        return torch.addcmul(bias.value, normal, weight.value), back


class Transition:
    """Equation 4. W1 is stored as (d + 1, k) with b1 as its last row, and x gets a column of 1s.

    The k-wide activation is where the time goes. On the CPU, once its products outweigh the cost
    of calling them, it is computed model by model: without padding, and within the cache.
    """

    _CALLS = 200_000  # what a model's own calls cost, counted in products
    _ROWS = 384

    def __init__(self, first: Weight, second: Weight, bias: Weight) -> None:
        self.bias = bias
        self.all = first.value, first.value[:, :-1], second.value, first.grad, second.grad
        self.each = list(zip(*self.all, strict=True))

    def __call__(self, x: Tensor, lengths: list[int], training: bool) -> tuple[Tensor, Back]:
        (models, rows, d), k = x.shape, self.all[0].shape[-1]
        x = functional.pad(x, (0, 1), value=1.0)
        per_row, working = k * (d + 16), sum(map(bool, lengths))
        wasted = (models * rows - sum(lengths)) * per_row
        apart = x.is_cpu and (wasted > working * self._CALLS or models * rows * k > 2**20)
        y, inner_back = self._apart(x, lengths, training) if apart else self._together(x)

        def back(g: Tensor) -> Tensor:
            self.bias.grad.add_(g.sum(1, keepdim=True))
            return inner_back(g)

        return y.add_(self.bias.value), back

    def _together(self, x: Tensor) -> tuple[Tensor, Back]:
        w1, w1_no_bias, w2, into_w1, into_w2 = self.all
        hidden = torch.bmm(x, w1).relu_()

        def back(g: Tensor) -> Tensor:
            into_w2.add_(torch.bmm(g.mT, hidden))
            inner = _relu_gradient(torch.bmm(g, w2), hidden, 0, grad_input=hidden)
            into_w1.add_(torch.bmm(x.mT, inner))
            return torch.bmm(w1_no_bias, inner.mT).mT

        return torch.bmm(w2, hidden.mT).mT, back

    def _apart(self, x: Tensor, lengths: list[int], training: bool) -> tuple[Tensor, Back]:
        y, pieces = x.new_zeros(*x.shape[:2], x.shape[2] - 1), []
        for model, length in enumerate(lengths):
            w1, _, w2, _, _ = self.each[model]
            for start in range(0, length, self._ROWS):
                where = model, slice(start, min(start + self._ROWS, length))
                part = x[where]
                hidden = torch.mm(part, w1).relu_()
                torch.mm(hidden, w2.T, out=y[where])
                if training:
                    pieces.append((where, part, hidden))

        def back(g: Tensor) -> Tensor:
            into_x = torch.zeros_like(y)
            while pieces:
                where, part, hidden = pieces.pop()
                _, w1_no_bias, w2, into_w1, into_w2 = self.each[where[0]]
                above = g[where]
                into_w2.addmm_(above.T, hidden)
                inner = _relu_gradient(torch.mm(above, w2), hidden, 0, grad_input=hidden)
                into_w1.addmm_(part.T, inner)
                torch.mm(inner, w1_no_bias.T, out=into_x[where])
            return into_x

        return y, back


def carry(links: Links, x: Tensor) -> tuple[Tensor, Back]:
    """Sum each target's source rows, which picks rows or pools them."""
    models, _, d = x.shape

    def back(g: Tensor) -> Tensor:
        return links.backward(g.reshape(-1, d)).view(models, -1, d)

    return links.forward(x.view(-1, d)).view(models, -1, d), back


def attend(
    links: Links, bias: Tensor, queries: Tensor, keys_and_values: Tensor, heads: int
) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]:
    """Compute equations 5 and 6. Each link offers its source's key and value to its target."""
    d = queries.shape[-1]
    scale = (d // heads) ** -0.5
    q, kv = queries.view(-1, d).chunk(heads, 1), keys_and_values.view(-1, 2 * d).chunk(2 * heads, 1)
    k, v = kv[:heads], kv[heads:]
    alpha = [links.softmax_(bias.add(links.dots(q[h], k[h]), alpha=scale)) for h in range(heads)]

    def back(g: Tensor) -> tuple[Tensor, Tensor]:
        into_q, into_k, into_v = [], [], []
        for h, above in enumerate(g.view(-1, d).chunk(heads, 1)):
            scores = links.dots(above, v[h]).mul_(alpha[h])
            scores.addcmul_(alpha[h], links.totals(scores), value=-1).mul_(scale)
            into_q.append(links.forward(k[h], scores))
            into_k.append(links.backward(q[h], scores))
            into_v.append(links.backward(above, alpha[h]))
        return join(into_q).view_as(queries), join(into_k + into_v).view_as(keys_and_values)

    return join([links.forward(v[h], alpha[h]) for h in range(heads)]).view_as(queries), back


def join(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts, dim=-1) if len(parts) > 1 else parts[0]
