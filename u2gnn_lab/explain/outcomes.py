"""What a run predicts for each of its own items, and which of its models says so."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from u2gnn_lab.explain.inspection import Inspection
    from u2gnn_lab.runs.run import Run

# A fold's number; the fold that held the item out; or the models that predict new graphs.
# None is the run's `explained_by_default`.
Which = int | Literal["held-out", "final"] | None

_WORST = 0.1  # the share of predicted numbers that count as wrong


def fold_number(run: Run, which: Which, item: int | None) -> int | None:
    """Resolve `which` to a fold, or to None for the final model. A new graph has no `item`."""
    if which == "held-out" or (which is None and run.explained_by_default == "held-out"):
        return None if item is None else run.held_out_folds([item])[0]
    return None if which == "final" else which


def predicts(run: Run) -> bool:
    """Say whether the points of a run's maps have predictions. In a link run only pairs do."""
    return bool(run.score) and run.task.level.mapped is run.task.level


@lru_cache(maxsize=8)  # a page asks several times for each click
def outcomes(
    run: Run, which: Which = "held-out", source: str = "encoder", target: int | str = 0
) -> pd.DataFrame:
    """Tabulate each item's `prediction`, `error` and `fold`, and whether it is `wrong`.

    The fold is −1 for the final model, and for an item that no fold held out. Of several that
    did, the first counts. An item without any target is predicted by the final model.
    The table is shared, so do not change it.
    """
    targets, count = run.task.target, len(run.task.level)
    if which == "held-out":
        items, folds, values = run.held_out(source)
        fold, predictions = np.full(count, -1), np.full((count, targets.width), np.nan)
        tested, first = np.unique(items, return_index=True)
        fold[tested], predictions[tested] = folds[first], values[first]
        unlabelled = ~targets.known.any(1)
        if unlabelled.any() and not run.model_problem:
            predictions[unlabelled] = run.ensemble().predictions(run.data)[unlabelled]
    else:
        number = None if which == "final" else which
        predictions = run.ensemble(number).predictions(run.data)
        fold = np.full(count, -1 if number is None else number)
    column = targets.column(target)
    table = column.table(targets.part(predictions, target), column.data.labels)
    if "correct" in table:
        error = ~table["correct"].astype("boolean")
        mistaken = error.fillna(False).astype(bool)
    else:
        error = table["log_error" if "log_error" in table else "error"].abs()
        mistaken = error > error.quantile(1 - _WORST)
    return table["predicted"].to_frame("prediction").assign(error=error, wrong=mistaken, fold=fold)


def ranked_outputs(view: Inspection, target: int | str = 0) -> list[str]:
    """Name one target's outputs: the predicted class, the runner-up, and the rest."""
    logits = view.logits.iloc[view.model.target.part(np.arange(len(view.logits)), target)]
    return [*map(str, logits.sort_values(ascending=False, kind="stable").index)]


def roles(run: Run, fold: int | None) -> np.ndarray:
    """Say what each item was to this model: train, validation, test or unused."""
    fold = run.final_fold if fold is None else fold
    role = np.full(len(run.task.level), "unused", object)
    role[run.train_indices(fold)] = "train"
    if fold >= 0:
        split = run.splits.folds[fold]
        role[split.validation], role[split.test] = "validation", "test"
    return role


def model_title(run: Run, fold: int | None, item: int, source: str = "encoder") -> str:
    """Name a model, and what it knew of this item: "fold 3's model, which held this graph out"."""
    if fold is None:
        return final_title(run)
    model, this = f"fold {fold}'s model", f"this {run.task.level.noun}"
    if run.config.mode == "unsupervised":  # the folds share the embeddings
        model = f"fold {fold}'s classifier on the {source}"
    split = run.splits.folds[fold]
    if item in split.test:
        return f"{model}, which held {this} out"
    return f"{model}, which {'learned' if item in split.known else 'never learned'} from {this}"


def final_title(run: Run) -> str:
    return f"the final model ({run.final_title.removeprefix('Final: ')})"


def network_note(run: Run) -> str:
    """Say whose predictions an explanation is about, if the run has other predictors."""
    if not run.has_forest:
        return ""
    return "These predictions and explanations are the network's, not the forest's or the blend's."
