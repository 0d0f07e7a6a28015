"""Cuts ragged lists, built for many steps at once, into each step's rectangular tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.engine.layers import Links, PaddedLinks, SortedLinks


def sort(x: Tensor) -> Tensor:
    """Sort along the last axis. On the CPU, NumPy does that far faster than torch."""
    return torch.from_numpy(np.sort(x.numpy())) if x.is_cpu else x.sort().values


def stable_order(x: Tensor) -> Tensor:
    """Compute the stable argsort of numbers below 2³¹."""
    return sort((x << 32).add_(count_along(x))).bitwise_and_(2**32 - 1)


def distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Find where each distinct key first occurs, and each key's position in that list."""
    order = torch.from_numpy(keys.numpy().argsort()) if keys.is_cpu else keys.argsort()
    ordered = keys.take(order)
    group = (ordered.diff(prepend=ordered[:1]) != 0).cumsum(0)
    earliest = torch.full_like(keys, len(keys)).scatter_reduce_(0, group, order, "amin")
    leader = torch.empty_like(keys).scatter_(0, order, earliest.take(group))
    leads = leader == count_along(keys)
    return leads.nonzero().squeeze(1), leads.cumsum(0).sub_(1).take(leader)


def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Turn counts [2, 0, 3] into groups [0, 0, 2, 2, 2] and places in them [0, 1, 0, 1, 2]."""
    group = torch.repeat_interleave(counts)
    return group, count_along(group).sub_(starts(counts).take(group))


def starts(counts: Tensor) -> Tensor:
    """Turn counts [2, 0, 3] into starts [0, 2, 2]."""
    return counts.cumsum(0).sub_(counts)


def count_along(x: Tensor) -> Tensor:
    """Number the elements of x: 0, 1, 2 and so on."""
    return torch.arange(len(x), device=x.device)


_SORTED = "source", "target", "target_starts", "source_starts", "by_source", "target_by_source"


@dataclass
class Packed:
    """All that one step reads. An axis has a lane for each model, padded on the right."""

    tensors: dict[str, Tensor]
    lengths: dict[str, list[int]]  # by axis: each model's real rows
    rows: dict[str, int]  # by axis: all rows, with the padding
    ends: dict[str, tuple[str, str]]  # by list of links: its source and target axes

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def links(self, name: str) -> Links:
        padded = f"{name}.real" in self.tensors
        parts = ("source", "target", "real") if padded else _SORTED
        sources, targets = (self.rows[axis] for axis in self.ends[name])
        tensors = (self.tensors[f"{name}.{part}"] for part in parts)
        return (PaddedLinks if padded else SortedLinks)(sources, targets, *tensors)


class Buckets:
    """Rounds sizes up to a few recurring shapes, because a CUDA graph replays only one shape."""

    def __init__(self) -> None:
        self.shapes: list[list[int]] = []

    def fit(self, sizes: list[int]) -> list[int]:
        for shape in self.shapes:
            roomy = all(have >= need for have, need in zip(shape, sizes, strict=True))
            if roomy and sum(shape) <= 2 * sum(sizes) + 4096:
                return shape
        shape = [(size * 5 // 4 // 32 + 1) * 32 for size in sizes]
        self.shapes = sorted([*self.shapes, shape], key=sum)
        return shape


class _Axis:
    """Elements in order of their cell, which is step · lanes + lane."""

    def __init__(self, cell: Tensor, steps: int, lanes: int) -> None:
        self.cell, self.lanes = cell, lanes
        self.counts = cell.bincount(minlength=steps * lanes).view(steps, lanes)
        self.width = self.counts.amax(1)

    def settle(self) -> None:
        """Give each element its `place` overall and its `row` in a step, once widths are final."""
        sizes = self.width * self.lanes
        self.sizes: list[int] = sizes.tolist()
        first = self.width[:, None] * torch.arange(self.lanes, device=sizes.device)
        skip = first - starts(self.counts.flatten()).view_as(first)
        self.row = skip.take(self.cell).add_(count_along(self.cell))
        self.step_starts = starts(sizes)
        self.place = self.step_starts.repeat_interleave(self.lanes).take(self.cell).add_(self.row)

    def cut(self, values: Tensor, fill: float = 0) -> Sequence[Tensor]:
        """Split a value for each element into a flat, padded part for each step."""
        if len(values) < sum(self.sizes):
            values = values.new_full((sum(self.sizes),), fill).scatter_(0, self.place, values)
        return values.split(self.sizes)

    def list_starts(self, places: Tensor) -> Sequence[Tensor]:
        """List for each step where each row's links start, and last how many there are."""
        before = torch.cat([places.new_zeros(1), places.bincount(minlength=sum(self.sizes))])
        step, within = expand(self.width * self.lanes + 1)
        before, first = before.cumsum_(0), self.step_starts.take(step)
        bounds = before.take(first + within).sub_(before.take(first))
        return bounds.split([size + 1 for size in self.sizes])


class Layout:
    """Collects axes, such as "tokens", columns of values along them, and links between them.

    An element's *cell* is step · models + model. Every list is in the order of its cells.
    """

    def __init__(self, steps: int, models: int) -> None:
        self.steps, self.models = steps, models
        self._axes: dict[str, _Axis] = {}
        self._exact: set[str] = set()
        self._columns: dict[str, tuple[str, Tensor, float]] = {}
        self._links: dict[str, dict[str, tuple[str, Tensor]]] = {}

    def axis(self, name: str, cell: Tensor, exact: bool = False) -> None:
        """Add an axis. An `exact` one is never rounded up to a bucket."""
        self._axes[name] = _Axis(cell, self.steps, self.models)
        if exact:
            self._exact.add(name)

    def column(self, name: str, axis: str, values: Tensor, fill: float = 0) -> None:
        self._columns[name] = axis, values, fill

    def links(self, name: str, source: tuple[str, Tensor], target: tuple[str, Tensor]) -> None:
        """Add links. Each end is an axis and element numbers on it, with targets ascending.

        The list is itself an axis, with one lane for all the models.
        """
        step = (self._axes[target[0]].cell // self.models).take(target[1])
        self._axes[name] = _Axis(step, self.steps, 1)
        self._links[name] = {"source": source, "target": target}

    def batches(self, buckets: Buckets | None = None) -> list[Packed]:
        if buckets:
            axes = [axis for name, axis in self._axes.items() if name not in self._exact]
            widths = torch.stack([axis.width for axis in axes], dim=1)
            widths = widths.new_tensor([buckets.fit(sizes) for sizes in widths.tolist()])
            for axis, width in zip(axes, widths.unbind(1), strict=True):
                axis.width = width
        for axis in self._axes.values():
            axis.settle()

        pieces = {
            name: self._axes[axis].cut(values, fill)
            for name, (axis, values, fill) in self._columns.items()
        }
        for name in self._links:
            parts = self._cut_links(name, padded=buckets is not None)
            pieces |= {f"{name}.{part}": steps for part, steps in parts.items()}
        lengths = {name: axis.counts.tolist() for name, axis in self._axes.items()}
        ends = {name: (end["source"][0], end["target"][0]) for name, end in self._links.items()}
        return [
            Packed(
                {name: parts[step] for name, parts in pieces.items()},
                {name: counts[step] for name, counts in lengths.items()},
                {name: axis.sizes[step] for name, axis in self._axes.items()},
                ends,
            )
            for step in range(self.steps)
        ]

    def _cut_links(self, name: str, padded: bool) -> dict[str, Sequence[Tensor]]:
        links, ends = self._axes[name], self._links[name]
        rows = {end: self._axes[axis].row.take(ids) for end, (axis, ids) in ends.items()}
        parts = {end: links.cut(values) for end, values in rows.items()}
        if padded:
            return parts | {"real": links.cut(torch.ones_like(links.cell, dtype=torch.bool))}
        for end, (axis, ids) in ends.items():
            parts[f"{end}_starts"] = self._axes[axis].list_starts(self._axes[axis].place.take(ids))
        order = stable_order(ends["source"][1])
        parts["by_source"] = links.cut(links.row.take(order))
        return parts | {"target_by_source": links.cut(rows["target"].take(order))}
