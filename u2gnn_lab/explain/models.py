"""Which of a run's models to look at, and what it was before training."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from u2gnn_lab.training.network import TrainedNetwork

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

Which = int | Literal["held-out", "final"] | None
"""A fold's number; the fold that held the graph out; or the models that predict new graphs.

None is "held-out", but "final" in a run from before the folds' models predicted.
"""


def held_out_fold(run: Run, item: int) -> int | None:
    """The first fold whose model, or probe, was tested on this item. None if there is none."""
    return run.held_out_folds([item])[0]


def fold_number(run: Run, which: Which, item: int | None) -> int | None:
    """None for the models that predict new graphs. `item` is None for one of those."""
    if which == "held-out" or (which is None and run.explained_by_default == "held-out"):
        return None if item is None else held_out_fold(run, item)
    return None if which == "final" else which


def detached(model: TrainedNetwork) -> TrainedNetwork:
    """A copy, so that an experiment on its weights leaves the run's predictions as they are."""
    first, *others = (replace(one, wrapped=copy.deepcopy(one.wrapped)) for one in model.members)
    return replace(first, others=others)


def untrained(model: TrainedNetwork) -> TrainedNetwork:
    """The model at its first update: the same seeded weights, and the same scalers."""
    start = model.plan.new_model(model.fold)
    start.shift, start.spread = model.wrapped.shift, model.wrapped.spread
    start.holder.sum_scale = model.wrapped.holder.sum_scale
    return TrainedNetwork(model.plan, start, model.fold)
