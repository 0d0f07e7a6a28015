"""Which of a run's models to look at, and what it was before training."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import nn

from u2gnn_lab.errors import LabError
from u2gnn_lab.training.fitted import Fitted

if TYPE_CHECKING:
    from u2gnn_lab.run import Run

Which = int | Literal["held-out"] | None
"""A fold's number, the fold that held the graph out, or None for the final model."""


NO_SHARES = (
    "Contributions need a score that is a linear function of the sum over the nodes. This model "
    "pools or reads out in another way, so its scores do not split into a share for each node."
)


def held_out_fold(run: Run, item: int) -> int | None:
    """The first fold whose model, or probe, was tested on this item. None if there is none."""
    return next((fold.number for fold in run.splits.folds if np.any(fold.test == item)), None)


def untrained(model: Fitted) -> Fitted:
    """The model at its first update: the same seeded weights, and the same scalers."""
    start = model.setup.new_model(model.fold)
    for name in "shift", "spread", "sum_scale":
        setattr(start.holder, name, getattr(model.wrapped.holder, name))
    return replace(model, wrapped=start)


def node_shares(model: Fitted, encodings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a linear head makes of each node's encoding, and its bias, in the target's units."""
    wrapped = model.wrapped
    if not model.setup.task.level.pooled:
        raise LabError(
            "Contributions split a graph's score among its nodes. Here each node has a score of "
            "its own, which is no such sum. What if shows how it depends on the neighbours."
        )
    head = getattr(wrapped.holder, "head", None)
    if not isinstance(head, nn.Linear) or head.in_features != encodings.shape[1]:
        raise LabError(NO_SHARES)
    weight = (head.weight * wrapped.holder.sum_scale).detach() * wrapped.output_spread[:, None]
    bias = torch.zeros(len(weight)) if head.bias is None else head.bias.detach()
    return encodings @ weight.numpy().T, wrapped.in_units(bias).numpy()
