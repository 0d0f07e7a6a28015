"""Sparse products along a list of links, each from a source row to a target row.

Attention, pooling and picking rows are all such products. Rows are numbered through all models.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

_paired_dots = torch.ops.aten._embedding_bag_per_sample_weights_backward.default


@dataclass
class Links:
    sources: int
    targets: int
    source: Tensor
    target: Tensor

    def dots(self, at_targets: Tensor, at_sources: Tensor) -> Tensor:
        """For each link, the dot product of the rows at its two ends."""
        raise NotImplementedError

    def forward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Each target's weighted sum of its sources' rows."""
        raise NotImplementedError

    def backward(self, x: Tensor, weights: Tensor | None = None) -> Tensor:
        """Each source's weighted sum of its targets' rows."""
        raise NotImplementedError

    def totals(self, values: Tensor) -> Tensor:
        """For each link, the sum of the values of all links with its target."""
        sums = values.new_zeros(self.targets).scatter_add_(0, self.target, values)
        return sums.index_select(0, self.target)

    def softmax_(self, scores: Tensor) -> Tensor:
        """Over the links that share a target, in place."""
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
