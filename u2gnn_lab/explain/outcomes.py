"""What a run predicts for each of its own items, and which of its models says so."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from u2gnn_lab.explain.models import Which
    from u2gnn_lab.run import Run


@lru_cache(maxsize=8)  # a page asks several times for each click
def outcomes(
    run: Run, which: Which = "held-out", source: str = "encoder", target: int | str = 0
) -> pd.DataFrame:
    """`Target.outcomes` of one target, and the `fold` behind each row. Leave it unchanged.

    The fold is −1 for the final model, and for an item that no fold held out. Of several that
    did, the first counts.
    """
    whole, count = run.task.target, len(run.task.level)
    if which == "held-out":
        items, folds, values = run.held_out(source)
        fold, predictions = np.full(count, -1), np.full((count, whole.width), np.nan)
        tested, first = np.unique(items, return_index=True)
        fold[tested], predictions[tested] = folds[first], values[first]
    else:
        predictions = run.model(which).predictions(run.data)
        fold = np.full(count, -1 if which is None else which)
    return whole.column(target).outcomes(whole.part(predictions, target)).assign(fold=fold)


def roles(run: Run, fold: int | None) -> np.ndarray:
    """What each item was to this model: train, validation, test or unused."""
    fold, found = (
        run.final_fold if fold is None else fold,
        np.full(len(run.task.level), "unused", object),
    )
    found[run.taught(fold)] = "train"
    if fold >= 0:
        split = run.splits.folds[fold]
        found[split.validation], found[split.test] = "validation", "test"
    return found


def model_title(run: Run, fold: int | None, item: int, source: str = "encoder") -> str:
    """A model's name, and what it knew of this item: "fold 3's model, which held it out"."""
    if fold is None:
        return final_title(run)
    what, this = f"fold {fold}'s model", f"this {run.task.level.noun}"
    if run.config.mode == "unsupervised":  # the folds share the embeddings
        what = f"fold {fold}'s classifier on the {source}"
    split = run.splits.folds[fold]
    if item in split.test:
        return f"{what}, which held {this} out"
    return f"{what}, which {'learned from' if item in split.known else 'never learned from'} {this}"


def final_title(run: Run) -> str:
    return f"the final model ({run.final_title.removeprefix('Final: ')})"
