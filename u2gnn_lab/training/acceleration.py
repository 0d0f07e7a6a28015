"""When the engine may stand in for the model. Nothing else imports the engine.

The model file can be edited in place, so the answer cannot come from a class's name. It comes
from running both on a small sample, in double precision.
"""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab.errors import LabError
from u2gnn_lab.inputs import Inputs
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.setup import Setup
from u2gnn_lab.training.trainer import AutogradTrainer, Trainer

DIFFERS = "does not compute what the engine does"


def choose_trainer(setup: Setup) -> tuple[str, str]:
    """The trainer's name, and why it is not the fast one if the choice was left to us."""
    if setup.config.trainer == "autograd":
        return "autograd", ""
    if not (reason := obstacle(setup)):
        return "fast", ""
    if setup.config.trainer == "fast":
        raise LabError(f"trainer is fast, but {reason}. Use trainer=auto.")
    return "autograd", f"Training with autograd, which is slower: {reason}."


def obstacle(setup: Setup, trained: Wrapped | None = None) -> str:
    """Why the engine cannot train this setup, or "". `trained` weights are tried as they are."""
    if setup.loss and trained is None:
        return "the engine has only the built-in losses"
    subject = "the edited model" if setup.builder is None else setup.name
    if not setup.is_u2gnn:
        return f"{subject} {DIFFERS}"
    if setup.vocabulary.sparse_attributes and not (setup.config.width and setup.supervised):
        return "the engine reads sparse attributes only in supervised training, with `width` set"
    if setup.config.input_dropout and not setup.supervised:
        return "the engine has input_dropout only in supervised training"
    config = setup.config.replace(batch_size=128, negative_samples=16, device="cpu")
    sample = replace(setup.sample, config=config, dtype=torch.float64, loss=None)
    try:
        if trained is None:
            learner = sample.learner()
            model, outputs = learner.model, sample.outputs
        else:
            model, outputs = copy.deepcopy(trained).double(), len(trained.output_shift)
    except Exception:  # using the model itself will raise it again, where it can be read
        return f"{subject} {DIFFERS}"
    try:
        if not _engine().recognises(model.network, sample.inputs, outputs):
            alike = False
        elif trained is None:
            # Large weights too, since an edit such as a clamp shows only once training gets there.
            alike = all(_trains_alike(learner, sample, scale) for scale in (1, 4))
        else:
            alike = _reads_alike(model, sample)
    except Exception as error:  # such as a private operation that this torch lacks
        return f"the engine cannot run here ({type(error).__name__}: {error!s:.100})"
    return "" if alike else f"{subject} {DIFFERS}"


def fast_trainers(setup: Setup, groups: list[list[Learner]], device: str) -> list[Trainer]:
    return _engine().trainers(setup, groups, device)


def fast_embeddings(model: Wrapped, inputs: Inputs, pooled: bool, device: str) -> Tensor:
    """Of every graph if `pooled`, and otherwise of every node."""
    return _engine().embeddings(model.network, inputs, pooled, device)


def _engine() -> Any:
    from u2gnn_lab import engine

    return engine


def _shaken(model: Wrapped, scale: float) -> Wrapped:
    """No weight is left at exactly 0 or 1, where different formulas can coincide."""
    model, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for x in model.parameters():
            noise = torch.randn(x.shape, generator=generator, dtype=x.dtype)
            x.add_(noise * 0.1 * x.abs().mean().clamp(min=0.1)).mul_(scale)
    return model


def _trains_alike(learner: Learner, sample: Setup, scale: float) -> bool:
    learner = replace(learner, model=_shaken(learner.model, scale), held_out=learner.items)
    (fast,) = fast_trainers(sample, [[learner]], "cpu")
    theirs = fast.first_step() | {"outputs": fast.outputs()[0]}
    try:
        plain = AutogradTrainer(sample, learner)
        ours = plain.first_step() | {"outputs": plain.outputs()[0]}
    except Exception:
        return False
    largest = max(float(x.abs().max()) for name, x in ours.items() if "." in name)
    return all(_close(x, theirs[name], 1e-4 * largest * ("." in name)) for name, x in ours.items())


@torch.no_grad()
def _reads_alike(model: Wrapped, sample: Setup) -> bool:
    pooled, holder = sample.task.level.pooled, model.eval().holder
    nodes, items = (fast_embeddings(model, sample.inputs, one, "cpu") for one in (False, pooled))
    try:
        batch = sample.everything()
        ours = [model.encode(batch), *model.read(batch)]
        theirs = [nodes, items, holder.head(items * holder.sum_scale)]
    except Exception:
        return False
    return all(map(_close, ours, theirs))


def _close(ours: Tensor, theirs: Tensor, floor: float = 0.0) -> bool:
    tolerance = 1e-8 * max(float(ours.abs().max()), floor)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=tolerance)
