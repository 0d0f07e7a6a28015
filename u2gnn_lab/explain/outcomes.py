"""What a run predicts for each of its own graphs, and which of its models says so."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from u2gnn_lab.explain.models import Which
    from u2gnn_lab.run import Run


@lru_cache(maxsize=8)  # a page asks several times for each click
def outcomes(run: Run, which: Which = "held-out", source: str = "encoder") -> pd.DataFrame:
    """A row for each graph: its `prediction`, whether that is an `error`, and the `fold` behind it.

    The fold is −1 for the final model, and for a graph that no fold held out. Leave it unchanged.
    """
    if which == "held-out":
        known = run.predictions(source=source)
        predicted, fold = known["predicted"], known["fold"].to_numpy()
    else:
        predicted = pd.Series(run.model(which).predict(run.data))
        fold = np.full(len(run.data), -1 if which is None else which)
    error = (predicted != run.data.labels).astype("boolean").mask(predicted.isna())
    return pd.DataFrame({"prediction": predicted, "error": error, "fold": fold})


def model_title(run: Run, fold: int | None, graph: int, source: str = "encoder") -> str:
    """A model's name, and what it knew of this graph: "fold 3's model, which held it out"."""
    if fold is None:
        return final_title(run)
    what = f"fold {fold}'s model"
    if run.config.mode == "unsupervised":  # the folds share the embeddings
        what = f"fold {fold}'s classifier on the {source}"
    split = run.splits.folds[fold]
    if graph in split.test:
        return f"{what}, which held this graph out"
    return f"{what}, which {'learned from' if graph in split.known else 'never saw'} this graph"


def final_title(run: Run) -> str:
    return f"the final model ({run.final_title.removeprefix('Final: ')})"
