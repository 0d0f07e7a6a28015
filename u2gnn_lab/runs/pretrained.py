"""Start from another run's encoder: take its settings and weights, unless it saw test labels."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util.hashing import hash_text
from u2gnn_lab.config import Config
from u2gnn_lab.data.duplicates import graph_hashes
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.folder import INIT_WEIGHTS, SEEN_LABELS
from u2gnn_lab.runs.model import Model
from u2gnn_lab.runs.run import Run, load_run
from u2gnn_lab.tasks.levels import Level
from u2gnn_lab.training.inputs import Inputs
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.plan import Origin, Plan

# The settings that give the encoder's weights their shape and meaning.
SHAPE = (
    "steps",
    "hidden",
    "coordinates",
    "width",
    "hops",
    "heads",
    "exact_neighbors",
    "prenorm",
    "residual",
    "readout",
    "edges",
    "atom_features",
    "degree_encoding",
    "walks",
    "positions",
)
_INHERITED_UNLESS_SET = "preset", "neighbors", "features", "max_labels"
_STRUCTURE = "graph_ptr", "indptr", "indices", "node_labels", "pairs", "smiles"
_NOT_THE_ENCODER = "head.", "output_", "sum_scale", "pairs."


class RunAtItsStart(Run):
    """A fine-tuned run, standing for the encoder that it began with.

    A run keeps those weights, so it can be repeated after the pretrained run has been deleted.
    """


def open_init(init: Any, model: Any = None) -> Run:
    """Return the run that a user gave as `init`."""
    if isinstance(init, Run):
        return init
    is_path = isinstance(init, str | Path)
    if is_path and Path(init).name == INIT_WEIGHTS:
        run = RunAtItsStart(load_run(Path(init).parent, model=model).path, model)
        if not run.record["init"]:
            raise LabError(f"The run in {run.path} did not start from another run's encoder.")
        return run
    if isinstance(init, Model) or (is_path and Path(init).expanduser().is_file()):
        raise LabError(
            "init must be a run, and not a model file. A model file does not record whose labels "
            "it learned from, so a score after fine-tuning it could be inflated unnoticed. Give "
            "the run's folder."
        )
    if not is_path:
        raise LabError(f"init must be a finished run, or its folder or id; got {init!r:.60}.")
    return load_run(init, model=model)


def inherited(config: Config, init: Run) -> Config:
    """Return these settings, with those that shape the encoder taken from `init`."""
    pretrained = init.config.to_dict()
    chosen = config.chosen.to_dict()
    for name in SHAPE:
        if chosen.get(name, pretrained[name]) != pretrained[name]:
            raise LabError(
                f"The encoder of init has {name}={pretrained[name]}, and these settings ask for "
                f"{chosen[name]}. Leave {name} unset."
            )
    taken = {name: pretrained[name] for name in (*SHAPE, *_INHERITED_UNLESS_SET)}
    return Config(**taken | chosen)


def start_from(init: Run, plan: Plan) -> Plan:
    """Return the plan with the encoder's weights, and a record of where they came from."""
    seen = _labels_seen(init)
    _refuse_if_tested(seen, plan)
    origin = Origin(init.path.name, init.name, seen)
    if isinstance(init, RunAtItsStart):
        origin = Origin(init.record["init"]["id"], init.record["init"]["name"], seen)
    return replace(plan, init=_encoder_weights(init, plan), origin=origin)


def _labels_seen(run: Run) -> np.ndarray | None:
    """Identify the items whose labels shaped this encoder, in this run or in any before it.

    Returns rows as `_identify` does, or None if a run in the chain did not record them.
    """
    seen = np.empty((0, 3), np.int64)
    if run.record["init"] and run.record["init"]["labels"]:
        if not run.folder.has(SEEN_LABELS):
            return None
        seen = run.folder.read_arrays(SEEN_LABELS)["items"]
    if run.config.mode == "supervised" and not isinstance(run, RunAtItsStart):
        fold = run.final_fold
        items = run.train_indices() if fold == FINAL else run.splits.folds[fold].known
        seen = np.concatenate([seen, _identify(run.task.level, items)])
    return seen


def _identify(level: Level, items: np.ndarray) -> np.ndarray:
    """Give each item a row: a hash of its dataset, its position there, and a hash of its graph."""
    digests = fingerprint(level.data)
    dataset = hash_text(str([level.noun, *(digests.get(name) for name in _STRUCTURE)]))
    graphs = graph_hashes(level.data)[level.graphs_of(items)]
    return np.column_stack([np.full(len(items), dataset), items, graphs])


def _refuse_if_tested(seen: np.ndarray | None, plan: Plan) -> None:
    if not plan.splits.folds or (seen is not None and not len(seen)):
        return
    level = plan.task.level
    test = np.unique(np.concatenate([fold.test for fold in plan.splits.folds]))
    if seen is None or _overlap(seen, _identify(level, test)):
        raise LabError(
            f"init is supervised, and may have seen the labels of test {level.noun}s here, which "
            "would inflate the score. Use an unsupervised run, or one that learned from other "
            "graphs, or one split that both runs share."
        )


def _overlap(seen: np.ndarray, test: np.ndarray) -> bool:
    """Match items by position within one dataset, and by their graphs across datasets."""
    same_dataset = seen[:, 0] == test[0, 0]
    same_item = np.isin(test[:, 1], seen[same_dataset, 1])
    same_graph = np.isin(test[:, 2], seen[~same_dataset, 2])
    return bool(np.any(same_item | same_graph))


def _encoder_weights(init: Run, plan: Plan) -> dict[str, np.ndarray]:
    """Lay the weights out for this plan's feature columns. NaN marks a column that `init` lacks."""
    if isinstance(init, RunAtItsStart):
        stored = dict(init.plan.init or {})
    else:
        stored = {name: x.numpy() for name, x in init.trained_network().wrapped.stored().items()}
    old, new = init.vocabulary, plan.vocabulary
    if init.plan.name != plan.name:
        raise LabError(f"init trained {init.plan.name}, which cannot start {plan.name}.")
    try:
        old.check(plan.data, labels=False, degrees=False)
        Inputs(plan.data.piece(plan.sample_nodes), old, init.config)
    except LabError as error:
        raise LabError(f"The encoder of init is for another kind of graph. {error}") from error
    if old.columns != new.columns and not (plan.is_u2gnn and plan.config.width):
        raise LabError(
            "The encoder of init has no projection of its features, so it needs the very same "
            "labels and attributes. Pretrain it with preset=full."
        )
    weights = {}
    fresh = plan.new_model().stored()
    for name, values in stored.items():
        if name in ("project.weight", "around.shift", "around.spread"):
            values = _columns_by_name(values, old.columns, new.columns)
        elif name.startswith("edge_embeddings.") and old.edges and new.edges:
            values = _columns_by_name(values, old.edges.columns, new.edges.columns)
        in_encoder = not name.removeprefix("around.").startswith(_NOT_THE_ENCODER)
        if in_encoder and name in fresh and values.shape == fresh[name].shape:
            weights[name] = values
    return weights


def _columns_by_name(values: np.ndarray, names: list[str], wanted: list[str]) -> np.ndarray:
    position = {name: number for number, name in enumerate(names)}
    padded = np.concatenate([values, np.full_like(values[..., :1], np.nan)], axis=-1)
    return padded[..., [position.get(name, -1) for name in wanted]]
