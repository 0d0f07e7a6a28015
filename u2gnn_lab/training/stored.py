"""A run's models, rebuilt from its weights. The code comes from the caller, never from the run."""

from __future__ import annotations

from typing import Any

import torch

from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import BUNDLED, load_model
from u2gnn_lab.store.record import RunRecord
from u2gnn_lab.training.acceleration import DIFFERS, obstacle
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import FINAL, model_name
from u2gnn_lab.training.setup import Setup
from u2gnn_lab.training.witness import same_testimony, testify

_STILL = "Its scores and maps still open."


def stored_setup(run: RunRecord, model: Any = None, loss: Any = None) -> Setup:
    if model is None and run.bundled_model not in ("u2gnn", *BUNDLED):
        raise LabError(
            f"This run trained {run.model_name}, and a run holds no code. {_STILL} To use the "
            f"model, give it: lab.load_run(path, model={run.model_name}), or --model "
            f"FILE.py:{run.model_name}."
        )
    builder = load_model(run.bundled_model if model is None else model)
    return Setup(run.data, run.config, run.vocabulary, builder, loss)


def require_loss(run: RunRecord, loss: Any) -> None:
    if run.loss_name and loss is None:
        raise LabError(
            f"This run trains with the loss {run.loss_name}, and a run holds no code. Give it "
            f"again: lab.load_run(path, loss={run.loss_name})."
        )


def stored_model(run: RunRecord, setup: Setup, fold: int = FINAL, repeat: int = 0) -> Fitted:
    arrays = run.folder.read_arrays("weights.safetensors", f"{model_name(fold, repeat)}.")
    tensors = {key: torch.from_numpy(x) for key, x in arrays.items()}
    model = setup.new_model()
    if not setup.supervised and setup.task.known:
        head = "head" if model.holder is model.network else "around.head"
        with run.folder.reading("weights.safetensors"):
            model.set_head(tensors[f"{head}.weight"], tensors[f"{head}.bias"])
    try:
        model.load_stored(tensors)
    except LabError as error:
        raise _changed(run, setup, str(error)) from None
    return Fitted(setup, model.eval(), fold=fold)


def verify(run: RunRecord, setup: Setup) -> None:
    """Refuse model code that is not what the run trained."""
    witness = run.folder.read_arrays("outputs.safetensors", "witness.")
    try:
        model = stored_model(run, setup).wrapped
        if witness:
            same = same_testimony(witness["values"], testify(setup, model, witness["nodes"]))
        else:  # format 1, whose every run was the engine's
            same = DIFFERS not in obstacle(setup, model)
    except LabError:
        raise
    except Exception as error:
        raise _changed(run, setup, f"it raises {type(error).__name__}: {error}") from error
    if not same:
        raise _changed(run, setup, "it no longer gives the outputs that the run stored")


def _changed(run: RunRecord, setup: Setup, how: str) -> LabError:
    return LabError(
        f"The code of {setup.name} is not what this run trained: {how}. {_STILL} To use the "
        f"model, go back to the {run.model_name} of that time, or train again."
    )
