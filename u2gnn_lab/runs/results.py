"""The files that finish a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.baselines import baselines
from u2gnn_lab.evaluation.forest import HeldOut, compete
from u2gnn_lab.evaluation.notices import after_training
from u2gnn_lab.runs.folder import RunFolder
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.outcome import outcome
from u2gnn_lab.training.reference import reference_outputs
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.trainer import OnStep

_MOST_STORED = 2_000_000  # numbers in the node embeddings, where they can be computed again


def write_results(
    folder: RunFolder, session: Session, seconds: Callable[[], float], on_step: OnStep
) -> None:
    """The weights come first, and `on_step` is called all through the baselines."""
    plan, splits, found, notices = session.plan, session.splits, outcome(session), []
    best = "network"
    weights: dict[str, np.ndarray] = {}
    for k, (name, model) in enumerate(found.models.items()):
        weights |= {f"{name}.{part}": x.numpy() for part, x in model.wrapped.stored().items()}
        if plan.loss:
            weights |= {f"objective.{name}.{p}": x for p, x in session.objective_state(k).items()}
    for number, probe in enumerate(found.probes):
        weights |= {f"probe{number}.{part}": x for part, x in probe._asdict().items()}
    if (table := session.table()) is not None:
        weights["table"] = table
    folder.write_arrays("weights.safetensors", weights)

    shown, level = next(iter(found.models.values())), plan.task.level
    outputs = {f"{level.maps[0]}.{source}": x for source, x in found.embeddings.items()}
    # Node maps need these once a user's code is gone or changed.
    size = plan.data.num_nodes * found.embeddings["encoder"].shape[1]
    if "nodes.encoder" not in outputs and (plan.builder or size <= _MOST_STORED):
        outputs["nodes.encoder"] = shown.node_embeddings(plan.inputs)
    outputs["reference.nodes"] = nodes = plan.sample_nodes
    outputs["reference.values"] = reference_outputs(plan, shown.wrapped, nodes)
    if found.test:
        outputs["probabilities"] = splits.in_rows(level, found.test)
        if found.validation and len(splits.folds) == 1:
            outputs["validation"] = found.validation[0]
        if session.folds and "forest" in level.baselines:
            trees = _grow_forests(folder, session, on_step)
            outputs["forest.probabilities"] = splits.in_rows(level, trees.test)
            outputs["forest.validation"] = trees.validation[0]
            network = HeldOut(found.validation, found.test)
            others, best = compete(network, trees, plan.task, splits, plan.config)
            found.scores |= others
        found.scores |= baselines(plan.task, splits, plan.config, on_step)
        notices = after_training(plan.task, found.test)
    folder.write_arrays("outputs.safetensors", outputs)

    folder.update_status(seconds=seconds())
    scores = sorted(found.scores.items(), key=lambda item: item[1].kind == "optimistic")
    epochs = {learner.name: learner.best_epoch for learner in session.learners}
    results = {
        "scores": {name: asdict(score) for name, score in scores},
        "epochs": epochs | {"final": session.learners[0].best_epoch},
        "final": 0 if session.folds or len(splits.folds) == 1 else FINAL,  # whose `run.model()` is
        "best": best,
        "members": session.members,
        "notices": notices,
    }
    folder.write_json("results.json", results, flush=True)  # its presence means finished
    folder.update_status(state="finished")


def _grow_forests(folder: RunFolder, session: Session, on_step: OnStep) -> HeldOut:
    plan, found, arrays = session.plan, HeldOut([], []), dict[str, np.ndarray]()
    graphs = forest.describe(plan.data, bool(plan.data.smiles))
    for fold in session.folds:
        trees = forest.grow(graphs, plan.task.target, fold.train, plan.config, on_step)
        found.validation.append(trees.predict(graphs, fold.validation))
        found.test.append(trees.predict(graphs, fold.test))
        arrays |= {f"fold{fold.number}.{name}": x for name, x in trees._asdict().items()}
    folder.write_arrays("forest.safetensors", arrays)
    return found
