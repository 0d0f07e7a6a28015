"""Sequences of tokens that are never written out in full. This file only saves time.

A node stands in the sequences of all its neighbours, so `x[sequence]` repeats each row of `x`
several times. `gather` returns a tensor that keeps the rows and their places apart. A linear
layer or a norm then computes each distinct token once, and attention reads the rows where they
lie. Any other operation, such as one that you add to the model, gets the ordinary tensor.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from u2gnn_lab.errors import LabError

_CENTRE = str((..., slice(1), slice(None)))  # as text, since an index may hold tensors
_READS_SHAPE = {getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")}
_VIEWS = {Tensor.unflatten, Tensor.transpose, Tensor.mT.__get__}  # type: ignore[attr-defined]


def gather(table: Tensor, places: Tensor, lazily: bool = False) -> Tensor:
    """Compute `table[places]`. On the CPU, `lazily` puts that off for as long as it can."""
    if lazily and table.is_cpu and table.dtype in (torch.float32, torch.float64):
        return Tokens.of(table, Places(places.long()))
    return table.index_select(0, places.flatten()).unflatten(0, places.shape)


class Places:
    """The row of a table for each of the (n, L) tokens. It keeps what hops and layers can share."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        self._pairs: tuple[Tensor, Tensor, Tensor, Places] | None = None
        self._links: dict[tuple[int, int], Links] = {}

    def paired_with(self, other: Places) -> tuple[Tensor, Tensor, Places]:
        """List the distinct pairs of a row of `other` and one of these, and place each token."""
        if self._pairs is None or not torch.equal(self._pairs[0], other.rows):
            codes = (other.rows.numpy() << 32) + self.rows.numpy()
            places, pairs = pd.factorize(codes.T.ravel())  # the centres come first
            first, second = map(torch.from_numpy, (pairs >> 32, pairs & 0xFFFFFFFF))
            rows = torch.from_numpy(places.reshape(codes.T.shape).T)
            self._pairs = other.rows.clone(), first, second, Places(rows)
        return self._pairs[1:]

    def links(self, heads: int, table_rows: int) -> Links:
        if (heads, table_rows) not in self._links:
            self._links[heads, table_rows] = Links(self.rows.numpy(), heads, table_rows)
        return self._links[heads, table_rows]


class Tokens(Tensor):
    """The tensor `table[places.rows]`, or a view of it."""

    table: Tensor
    places: Places
    views: tuple[tuple[Callable[..., Tensor], tuple], ...]  # each function, with its arguments
    written: list[Tensor]  # the ordinary tensor, once it is needed. All views share it
    blank: Tensor  # has the shape, and no numbers

    @staticmethod
    def of(table: Tensor, places: Places) -> Tokens:
        blank = _blank(table.dtype, table.requires_grad).expand(*places.rows.shape, table.shape[1])
        tokens = blank.as_subclass(Tokens)
        vars(tokens).update(table=table, places=places, views=(), written=[], blank=blank)
        return tokens

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if args and isinstance(args[0], Tokens) and not args[0].written:
            result = args[0]._shortcut(function, args[1:], kwargs)
            if result is not None:
                return result
        args, kwargs = tree_map_only(Tokens, Tokens.ordinary, (args, kwargs))
        return function(*args, **kwargs)

    def ordinary(self) -> Tensor:
        if not self.written:
            with torch.set_grad_enabled(self.table.requires_grad):  # also if a print asks first
                self.written.append(gather(self.table, self.places.rows))
        tensor = self.written[0]
        for function, args in self.views:
            tensor = function(tensor, *args)
        return tensor

    def _shortcut(self, function: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
        """Apply a function without writing the tokens out, or else return None."""
        if function in _READS_SHAPE:
            return function(self.blank)
        if function in _VIEWS and not kwargs:
            blank = function(self.blank, *args)
            view = blank.as_subclass(Tokens)
            vars(view).update(vars(self), views=(*self.views, (function, args)), blank=blank)
            return view
        if self.views:
            return None
        norm_of_each_token = function is functional.layer_norm and len(args[0]) == 1
        if function is functional.linear or norm_of_each_token:
            return Tokens.of(function(self.table, *args, **kwargs), self.places)
        if function is Tensor.__getitem__ and str(args[0]) == _CENTRE:
            return self._centres()
        if function is Tensor.add and not kwargs:
            return self._plus(args[0])
        return None

    def _centres(self) -> Tensor | None:
        centres = self.places.rows.numpy()[:, 0]
        in_order = (centres == np.arange(len(centres))).all()
        return self.table[: len(centres), None].clone() if in_order else None

    def _plus(self, other: Any) -> Tokens | None:
        if isinstance(other, float) and other == 0:
            return Tokens.of(self.table, self.places)
        if not isinstance(other, Tokens) or other.written or other.views:
            return None
        if other.shape != self.shape:
            return None
        first, second, places = other.places.paired_with(self.places)
        table = self.table.index_select(0, first) + other.table.index_select(0, second)
        return Tokens.of(table, places)

    def multiplied_by(self, a: Tensor) -> Tensor | None:
        """Compute `a @ self` for one row of queries or of weights, or else return None."""
        if self.written or a.ndim != 4 or a.shape[:3] != (*self.blank.shape[:2], 1):
            return None
        n, heads = a.shape[:2]
        split_into_heads = [(-1, (heads, -1)), (-2, -3)]
        views = [args for _, args in self.views]
        if views not in (split_into_heads, [*split_into_heads, ()]):
            return None
        links = self.places.links(heads, len(self.table))
        table, rows = self.table.reshape(len(self.table) * heads, -1), a.reshape(n * heads, -1)
        if views == split_into_heads:  # α v
            return _Product.apply(links, rows, None, table).view(n, heads, 1, -1)
        return _Product.apply(links, None, rows, table).view(n, heads, 1, -1)  # q kᵀ


def _refuse(gradient: Tensor) -> None:
    raise LabError("Give a torch.autograd.Function `h.contiguous()`, and not the tokens `h`.")


@cache
@torch.inference_mode(False)
def _blank(dtype: torch.dtype, requires_grad: bool) -> Tensor:
    """Make the one number that stands for every token. Only a custom gradient could reach it."""
    blank = torch.full((), torch.nan, dtype=dtype, device="cpu", requires_grad=requires_grad)
    if requires_grad:
        blank.register_hook(_refuse)
    return blank


class Links:
    """Joins each centre and head to the L rows that it reads, in a table split into heads."""

    def __init__(self, places: np.ndarray, heads: int, table_rows: int) -> None:
        self.length, self.table_rows = places.shape[1], table_rows * heads
        rows = (places[:, None] * heads + np.arange(heads)[:, None]).ravel()
        centres = np.arange(len(places) * heads)
        self.rows = torch.from_numpy(rows)
        self.centres = torch.from_numpy(centres.repeat(self.length))
        self.starts = torch.from_numpy(centres * self.length)

    @cached_property
    def by_row(self) -> tuple[Tensor, ...]:
        """Sort the links by row. Returns their order, their centres, and where each row starts."""
        rows = self.rows.numpy()
        order = rows.astype(np.min_scalar_type(self.table_rows)).argsort(kind="stable")
        counts = np.bincount(rows, minlength=self.table_rows)
        return tuple(map(torch.from_numpy, (order, order // self.length, counts.cumsum() - counts)))


class _Product(torch.autograd.Function):
    """Take Σ weight · (centre ⋅ row) over the links, and differentiate it by the missing factor.

    By the weights, that is q kᵀ. By the centres, it is α v. Their gradients are of the same form.
    """

    @staticmethod
    def forward(ctx: Any, links: Links, *factors: Any) -> Tensor:
        ctx.links = links
        ctx.save_for_backward(*factors)
        return _product(links, *factors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        factors = [gradient if x is None else x for x in ctx.saved_tensors]
        product = _Product.apply if torch.is_grad_enabled() else _product
        gradients = [
            product(ctx.links, *factors[:place], None, *factors[place + 1 :]) if needed else None
            for place, needed in enumerate(ctx.needs_input_grad[1:])
        ]
        return None, *gradients


def _product(links: Links, *factors: Any) -> Tensor:
    plain: list[Any] = [x if x is None else x.detach().contiguous() for x in factors]
    weights, centres, table = plain
    if weights is None:
        dots = torch.ops.aten._embedding_bag_per_sample_weights_backward.default
        scores = dots(centres, table, links.rows, links.starts, links.centres, 0)
        return scores.view(-1, links.length)
    rows, starts, weights = links.rows, links.starts, weights.view(-1)
    if table is None:
        order, rows, starts = links.by_row
        table, weights = centres, weights.index_select(0, order)
    return torch.embedding_bag(table, rows, starts, per_sample_weights=weights)[0]
