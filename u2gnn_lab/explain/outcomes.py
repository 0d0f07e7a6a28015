"""What a run predicts for each of its own items, and which of its models says so."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from u2gnn_lab.explain.inspection import Inspection
    from u2gnn_lab.explain.models import Which
    from u2gnn_lab.runs.run import Run

_WORST = 0.1  # the share of predicted numbers that count as wrong


def predicts(run: Run) -> bool:
    """Whether the points of its maps have predictions. In a link run, only pairs of them do."""
    return bool(run.score) and run.task.level.mapped is run.task.level


@lru_cache(maxsize=8)  # a page asks several times for each click
def outcomes(
    run: Run, which: Which = "held-out", source: str = "encoder", target: int | str = 0
) -> pd.DataFrame:
    """Each item's `prediction`, `error` and `fold`, and whether it is `wrong`. Leave it unchanged.

    The fold is −1 for the final model, and for an item that no fold held out. Of several that
    did, the first counts. An item without any target is predicted by the final model.
    """
    whole, count = run.task.target, len(run.task.level)
    if which == "held-out":
        items, folds, values = run.held_out(source)
        fold, predictions = np.full(count, -1), np.full((count, whole.width), np.nan)
        tested, first = np.unique(items, return_index=True)
        fold[tested], predictions[tested] = folds[first], values[first]
        if (gaps := ~whole.known.any(1)).any() and not run.model_problem:
            predictions[gaps] = run.ensemble().predictions(run.data)[gaps]
    else:
        number = None if which == "final" else which
        predictions = run.ensemble(number).predictions(run.data)
        fold = np.full(count, -1 if number is None else number)
    column = whole.column(target)
    table = column.table(whole.part(predictions, target), column.data.labels)
    if "correct" in table:
        error = ~table["correct"].astype("boolean")
        wrong = error.fillna(False).astype(bool)
    else:
        error = table["error"].abs()
        wrong = error > error.quantile(1 - _WORST)
    return table["predicted"].to_frame("prediction").assign(error=error, wrong=wrong, fold=fold)


def ranked_outputs(view: Inspection, target: int | str = 0) -> list[str]:
    """The names of one target's outputs: the predicted class, the runner-up, and the rest."""
    logits = view.logits.iloc[view.model.target.part(np.arange(len(view.logits)), target)]
    return [*map(str, logits.sort_values(ascending=False, kind="stable").index)]


def roles(run: Run, fold: int | None) -> np.ndarray:
    """What each item was to this model: train, validation, test or unused."""
    fold = run.final_fold if fold is None else fold
    found = np.full(len(run.task.level), "unused", object)
    found[run.train_indices(fold)] = "train"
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


def placing_title(run: Run) -> str:
    """The model whose embeddings a map shows, unless a fold is chosen."""
    if run.explained_by_default == "final":
        return final_title(run)
    return "fold 0's model" if run.config.mode == "supervised" else "the run's encoder"


def final_title(run: Run) -> str:
    return f"the final model ({run.final_title.removeprefix('Final: ')})"
