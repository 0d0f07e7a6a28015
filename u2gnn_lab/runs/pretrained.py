"""Starting from another run's encoder: its settings, its weights, and what it may have seen."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from u2gnn_lab.config import Config
from u2gnn_lab.data import duplicates
from u2gnn_lab.data.duplicates import count_among
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Splits
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.plan import Plan

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

FILE = "init.safetensors"
SHAPE = (
    "steps", "hidden", "coordinates", "width", "hops", "heads", "exact_neighbors", "prenorm",
    "residual", "readout", "edges", "atom_features", "degree_encoding", "walks",
)  # fmt: skip
_USUAL = "preset", "neighbors", "features", "max_labels"
_GRAPHS = "graph_ptr", "indptr", "indices", "node_labels"


def inherited(config: Config, init: Run) -> Config:
    """These settings, with those that shape the encoder as it has them."""
    theirs, chosen = init.config.to_dict(), config.chosen.to_dict()
    for name in SHAPE:
        if chosen.get(name, theirs[name]) != theirs[name]:
            raise LabError(
                f"The encoder of init has {name}={theirs[name]}, and these settings ask for "
                f"{chosen[name]}. Leave {name} unset."
            )
    return Config(**{name: theirs[name] for name in (*SHAPE, *_USUAL)} | chosen)


def saw_labels(run: Run) -> bool:
    return run.config.mode == "supervised" or bool((run.record["init"] or {}).get("labels"))


def encoder(init: Run, plan: Plan, splits: Splits) -> dict[str, np.ndarray]:
    """Its weights, laid out for this plan's columns. NaN stands where it has none to give."""
    _refuse_if_seen(init, plan, splits)
    model, theirs, ours = init.model(), init.vocabulary, plan.vocabulary
    if model.plan.name != plan.name:
        raise LabError(f"init trained {model.plan.name}, which cannot start {plan.name}.")
    try:
        theirs.check(plan.data, labels=False, degrees=False)
        model.inputs(plan.data.piece(plan.sample_nodes))
    except LabError as error:
        raise LabError(f"The encoder of init is for another kind of graph. {error}") from error
    if theirs.columns != ours.columns and not (plan.is_u2gnn and plan.config.width):
        raise LabError(
            "The encoder of init has no projection of its features, so it needs the very same "
            "labels and attributes. Pretrain it with preset=full."
        )
    found, fresh = {}, plan.new_model().stored()
    for name, x in model.wrapped.stored().items():
        values = x.numpy()
        if name in ("project.weight", "around.shift", "around.spread"):
            values = _by_name(values, theirs.columns, ours.columns)
        elif name.startswith("edge_embeddings.") and theirs.edges and ours.edges:
            values = _by_name(values, theirs.edges.columns, ours.edges.columns)
        own = name.removeprefix("around.").startswith(("head.", "output_", "sum_scale", "pairs."))
        if not own and name in fresh and values.shape == fresh[name].shape:
            found[name] = values
    return found


def _by_name(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    place = {name: number for number, name in enumerate(names)}
    padded = np.concatenate([values, np.full_like(values[..., :1], np.nan)], axis=-1)
    return padded[..., [place.get(name, -1) for name in wanted]]


def _refuse_if_seen(init: Run, plan: Plan, splits: Splits) -> None:
    if not (splits.folds and saw_labels(init)):
        return
    level, ours, theirs = plan.task.level, fingerprint(plan.data), fingerprint(init.data)
    test = np.unique(np.concatenate([fold.test for fold in splits.folds]))
    fold = init.final_fold
    known = init.train_indices() if fold == FINAL else init.splits.folds[fold].known
    if (init.record["init"] or {}).get("labels"):  # what the run before it saw is not known here
        seen = len(test)
    elif init.data.level == plan.data.level and all(
        ours[k] == theirs[k] for k in (*_GRAPHS, "pairs")
    ):
        seen = len(np.intersect1d(test, known))
    else:
        tested, taught = (
            one.data.subset(np.unique(one.graphs_of(items)))
            for one, items in ((level, test), (init.task.level, known))
        )
        seen = count_among(tested, taught, lambda data: duplicates.by_name(data)[0])
    if seen:
        raise LabError(
            f"init is supervised, and may have seen the labels of test {level.noun}s here, which "
            "would inflate the score. Use an unsupervised run, or one that learned from other "
            "graphs, or one split that both runs share."
        )
