"""A run's models, rebuilt from its weights. The code comes from the caller, never from the run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import BUNDLED, load_model
from u2gnn_lab.runs import migrate, pretrained
from u2gnn_lab.runs.record import RunRecord
from u2gnn_lab.training.network import TrainedNetwork
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.reference import outputs_match, reference_outputs

_STILL = "Its scores and maps still open."


def stored_plan(run: RunRecord, model: Any = None, loss: Any = None) -> Plan:
    if model is None and run.bundled_model not in ("u2gnn", *BUNDLED):
        raise LabError(
            f"This run trained {run.model_name}, and a run holds no code. {_STILL} To use the "
            f"model, give it: lab.load_run(path, model={run.model_name}), or --model "
            f"FILE.py:{run.model_name}."
        )
    builder = migrate.builder(load_model(run.bundled_model if model is None else model), run.record)
    init = run.folder.read_arrays(pretrained.FILE) if run.record["init"] else None
    return Plan(run.data, run.config, run.vocabulary, builder, loss, init=init)


def require_loss(run: RunRecord, loss: Any) -> None:
    if run.loss_name and loss is None:
        raise LabError(
            f"This run trains with the loss {run.loss_name}, and a run holds no code. Give it "
            f"again: lab.load_run(path, loss={run.loss_name})."
        )


def rebuilt(plan: Plan, arrays: Mapping[str, np.ndarray], fold: int) -> TrainedNetwork:
    """The model that has these weights."""
    tensors, model = {key: torch.from_numpy(x) for key, x in arrays.items()}, plan.new_model()
    head = "head" if model.holder is model.network else "around.head"
    if not plan.supervised and f"{head}.bias" in tensors:
        model.set_head(tensors[f"{head}.weight"], tensors[f"{head}.bias"])
    try:
        model.load_stored(migrate.model_weights(tensors, model.stored()))
    except LabError as error:
        raise changed(plan, str(error)) from None
    return TrainedNetwork(plan, model.eval(), fold)


def verify(model: TrainedNetwork, reference: Mapping[str, np.ndarray]) -> None:
    """Refuse model code that is not what was trained."""
    try:
        now = reference_outputs(model.plan, model.wrapped, reference["nodes"])
    except Exception as error:
        raise changed(model.plan, f"it raises {type(error).__name__}: {error}") from error
    if not outputs_match(reference["values"], now):
        raise changed(model.plan, "it no longer gives the outputs that were stored")


def changed(plan: Plan, how: str) -> LabError:
    return LabError(
        f"The code of {plan.name} is not what this run trained: {how}. {_STILL} To use the "
        "model, go back to the code of that time, or train again."
    )
