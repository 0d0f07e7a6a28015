"""Cuts ragged lists, built for many steps at once, into each step's rectangular tensors."""

from __future__ import annotations

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class Batch:
    """All that one step reads. Per-model tensors are (models, width, …), padded on the right."""

    tensors: dict[str, Tensor]
    lengths: dict[str, list[int]] = field(default_factory=dict)  # per axis: each model's real rows

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]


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


@dataclass
class _Axis:
    cell: Tensor  # each element's step · lanes + lane, ascending
    lanes: int


@dataclass
class _Column:
    axis: str
    values: Tensor
    fill: float
    into: str | None


class Layout:
    """Collects axes, such as "tokens", and columns of values along them.

    An element's *cell* is step · models + model.
    """

    def __init__(self, steps: int, models: int) -> None:
        self.steps, self.models = steps, models
        self._axes: dict[str, _Axis] = {}
        self._columns: dict[str, _Column] = {}

    def axis(self, name: str, cell: Tensor, per_model: bool = True) -> None:
        """An axis that is not `per_model` lists all models' elements together, unpadded."""
        lanes = self.models if per_model else 1
        self._axes[name] = _Axis(cell // (self.models // lanes), lanes)

    def column(
        self, name: str, axis: str, values: Tensor, fill: float = 0, into: str | None = None
    ) -> None:
        """With `into`, values number that axis's elements, and become rows of its flat tensor."""
        self._columns[name] = _Column(axis, values, fill, into)

    def batches(self, buckets: Buckets | None = None) -> list[Batch]:
        counts = {
            name: axis.cell.bincount(minlength=self.steps * axis.lanes).view(self.steps, -1)
            for name, axis in self._axes.items()
        }
        widths = torch.stack([count.amax(1) for count in counts.values()], dim=1)
        if buckets:
            widths = widths.new_tensor([buckets.fit(sizes) for sizes in widths.tolist()])
        width = dict(zip(counts, widths.unbind(1), strict=True))

        row, place, room = {}, {}, {}
        for name, axis in self._axes.items():
            count, room[name] = counts[name].flatten(), width[name].repeat_interleave(axis.lanes)
            rank = torch.arange(len(axis.cell), device=count.device)
            place[name] = rank + (_starts(room[name]) - _starts(count))[axis.cell]
            lane_start = self._lane_starts(name, width[name])
            row[name] = rank + (lane_start - _starts(count))[axis.cell]

        pieces = {}
        for name, column in self._columns.items():
            axis, values = self._axes[column.axis], column.values
            if column.into:  # padding points at its own model's first row, so models never meet
                values = row[column.into][values]
                first = self._lane_starts(column.into, width[column.into]).view(self.steps, -1)
                flat = first[:, : axis.lanes].flatten().repeat_interleave(room[column.axis])
            else:
                flat = values.new_full((int(room[column.axis].sum()),), column.fill)
            flat[place[column.axis]] = values
            parts = flat.split((width[column.axis] * axis.lanes).tolist())
            pieces[name] = [part.view(axis.lanes, -1) for part in parts]

        lengths = {name: count.tolist() for name, count in counts.items()}
        return [
            Batch(
                {name: parts[step] for name, parts in pieces.items()},
                {name: rows[step] for name, rows in lengths.items()},
            )
            for step in range(self.steps)
        ]

    def _lane_starts(self, name: str, width: Tensor) -> Tensor:
        lanes = torch.arange(self._axes[name].lanes, device=width.device)
        return (width[:, None] * lanes).flatten()


def _starts(counts: Tensor) -> Tensor:
    return counts.cumsum(0) - counts
