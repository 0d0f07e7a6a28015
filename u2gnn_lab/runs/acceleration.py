"""Chooses between the engine and the plain loop. Nothing else imports the engine."""

from __future__ import annotations

from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.session import Session


def choose_trainer(plan: Plan) -> tuple[str, str]:
    """The trainer's name, and a notice if it is the user's own code that rules the engine out."""
    if plan.config.trainer == "autograd":
        return "autograd", ""
    try:
        from u2gnn_lab.engine import why_unsupported
    except (ImportError, AttributeError) as error:  # it uses some of torch's private operations
        reason, surprising = f"the engine cannot run here ({error})", True
    else:
        reason, surprising = why_unsupported(plan)
    if not reason:
        return "fast", ""
    if plan.config.trainer == "fast":
        raise LabError(f"trainer is fast, but {reason}. Use trainer=auto.")
    return "autograd", f"Training with autograd, which is slower: {reason}." if surprising else ""


def new_session(plan: Plan, splits: Splits, trainer: str, device: str) -> Session:
    if trainer == "autograd":
        return Session(plan, splits, device)
    from u2gnn_lab.engine import trainers

    return Session(plan, splits, device, trainers)
