"""A faster trainer for the unedited `paper` and `plus` on graphs, with many folds at once.

Three exact shortcuts remove most of the work: equal sequences are computed once, equal tokens
are held once with the log of their count as a score bias, and the last step computes only the
centre token. `packing` finds the repeats ahead of the step; `stack` does the arithmetic.

What is left is so small that autograd's bookkeeping would cost more than the numbers. Each
operation therefore returns its result and a function that carries a gradient back through it.

docs/engine.md works an example. These two functions are the only way in, and
`runs/execute.py` is their only caller.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch

from u2gnn_lab._util import edits
from u2gnn_lab.config import OPTIONS
from u2gnn_lab.engine.stack import embeddings
from u2gnn_lab.engine.trainer import trainers
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.training.plan import Plan

__all__ = ["trainers", "why_unsupported"]


# Running two programs on a sample cannot prove that they agree. So the engine asks for the stock
# class, and for the very source that its tests compared it with. After changing one of those files
# on purpose, `make engine` runs those tests and notes the new source.
SHIPPED = Path(__file__).with_name("shipped.txt")
STANDS_IN_FOR = [
    *(f"model.{name}" for name in ("u2gnn", "tokens", "wrapped", "batch")),
    *(f"tasks.{name}" for name in ("levels", "targets", "classes", "numbers")),
    *(f"training.{name}" for name in ("loop", "trainer", "learner", "objectives")),
    *(f"training.{name}" for name in ("unsupervised", "inputs", "network")),
]
_MODEL_SETTINGS = "edges", "exact_neighbors", "prenorm", "residual", "readout", "mean_pool"
_NOT_IN_ENGINE = *_MODEL_SETTINGS, "input_dropout", "freeze"


def why_unsupported(plan: Plan) -> tuple[str, bool]:
    """Return why the engine cannot train this plan, or "", and whether the user's code is why."""
    config = plan.config
    lacks = [name for name in _NOT_IN_ENGINE if getattr(config, name) != OPTIONS[name].default]
    if config.schedule == "one-cycle":
        lacks.append("one-cycle schedule")
    if not plan.supervised and config.objective not in ("table", "masked", "own"):
        lacks.append(f"{config.objective} objective")
    if plan.task.level.noun != "graph" or plan.vocabulary.sparse_attributes:
        lacks.append("support for this data")
    if isinstance(plan.task.known, Classes) and not plan.task.known.has_class.all():
        lacks.append("targets with classes of their own")
    if plan.init:
        lacks.append("init")
    if lacks:
        return f"the engine has no {lacks[0]}", False
    if plan.builder or plan.loss:
        name = plan.name if plan.builder else "a loss of your own"
        return f"the engine knows only stock U2GNN, and not {name}", plan.is_u2gnn
    if edits.source_digest(STANDS_IN_FOR) != SHIPPED.read_text().strip():
        return "the files of the model or of its training have been edited", True
    changed = "the model or its training has been changed in this process"
    if edits.patched(STANDS_IN_FOR) or not issubclass(torch.optim.AdamW, torch.optim.Adam):
        return changed, True

    # One forward pass shows a patch that leaves our own modules as they are, such as one of torch.
    sample = replace(plan.sample, dtype=torch.float64)
    model = sample.new_model().eval()
    with torch.no_grad():
        expected = model.encode(sample.everything())
    try:
        encodings = embeddings(model, sample.inputs, False, "cpu")
    except (AttributeError, RuntimeError, TypeError) as error:  # this torch lacks a private op
        return f"the engine cannot run here ({type(error).__name__}: {error!s:.100})", True
    return ("", False) if torch.allclose(encodings, expected, atol=1e-6) else (changed, True)


def note_source() -> None:
    SHIPPED.write_text(edits.source_digest(STANDS_IN_FOR) + "\n")
