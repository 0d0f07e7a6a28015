"""The files that finish a run: its weights, its forests, its outputs and its scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from u2gnn_lab._util.display import reached
from u2gnn_lab._util.files import load_arrays
from u2gnn_lab.errors import Notice, notices_to_json
from u2gnn_lab.evaluation import forest
from u2gnn_lab.evaluation.baselines import baselines
from u2gnn_lab.evaluation.notices import after_training
from u2gnn_lab.runs.folder import FORESTS, RESULTS, RunFolder
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.network import reference_outputs
from u2gnn_lab.training.outcome import Outcome, outcome
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.session import Session

_MOST_STORED = 2_000_000  # numbers in the node embeddings, where they can be computed again


def write_results(
    folder: RunFolder,
    session: Session,
    seconds: Callable[[], float],
    on_step: Callable[[], None],
) -> list[Notice]:
    """Score and store a session that has trained. `on_step` is called all through the baselines."""
    plan, splits = session.plan, session.splits
    result = outcome(session)
    folder.write_arrays("weights.safetensors", _weights(session, result))

    outputs = _embeddings(plan, result)
    best, notices = "network", []
    if result.test:
        level = plan.task.level
        outputs["probabilities"] = splits.in_rows(level, result.test)
        if result.validation and len(splits.folds) == 1:
            outputs["validation"] = result.validation[0]
        if session.folds and level.pooled:
            trees = _grow_forests(folder, plan, on_step)
            outputs["forest.probabilities"] = splits.in_rows(level, trees.test)
            outputs["forest.validation"] = trees.validation[0]
            network = forest.HeldOut(result.validation, result.test)
            rivals, best = forest.compete(network, trees, plan.task, splits, plan.config)
            result.scores |= rivals
        result.scores |= baselines(plan.task, splits, plan.config, on_step)
        measure = plan.task.target.measured_as(plan.config.metric)
        result.scores |= {
            name: replace(score, measure=measure) for name, score in result.scores.items()
        }
        notices = after_training(plan.task, result.test)
    folder.write_arrays("outputs.safetensors", outputs)

    folder.update_status(seconds=seconds())
    scores = sorted(result.scores.items(), key=lambda item: item[1].kind == "optimistic")
    epochs = {learner.name: learner.best_epoch for learner in session.learners}
    predicting = session.learners if session.folds else session.learners[:1]
    results = {
        "scores": {name: asdict(score) for name, score in scores},
        "epochs": epochs | {"final": session.learners[0].best_epoch},
        "final": 0 if session.folds or len(splits.folds) == 1 else FINAL,  # whose `run.model()` is
        "best": best,
        "members": session.members,
        "predicting": [[learner.fold, learner.repeat] for learner in predicting],
        "learned_from": [fold.number for fold in splits.folds] or [FINAL],
        "explained": "held-out",
    }
    # The presence of this file means that the run has finished.
    folder.write_json(RESULTS, results | notices_to_json(notices), flush=True)
    folder.update_status(state="finished")
    return notices


def _weights(session: Session, result: Outcome) -> dict[str, np.ndarray]:
    weights: dict[str, np.ndarray] = {}
    for position, (name, network) in enumerate(result.models.items()):
        weights |= {f"{name}.{key}": x.numpy() for key, x in network.wrapped.stored().items()}
        if session.plan.loss:
            state = session.objective_state(position)
            weights |= {f"objective.{name}.{key}": x for key, x in state.items()}
    for number, probe in enumerate(result.probes):
        weights |= {f"probe{number}.{key}": x for key, x in probe._asdict().items()}
    table = session.table()
    if table is not None:
        weights["table"] = table
    return weights


def _embeddings(plan: Plan, result: Outcome) -> dict[str, np.ndarray]:
    """Collect the first network's embeddings, and the outputs by which its code is recognised."""
    network = next(iter(result.models.values()))
    items = plan.task.level.maps[0]
    arrays = {f"{items}.{source}": x for source, x in result.embeddings.items()}
    # Maps of nodes need these once a user's code is gone or changed.
    size = plan.data.num_nodes * result.embeddings["encoder"].shape[1]
    if "nodes.encoder" not in arrays and (plan.builder or size <= _MOST_STORED):
        arrays["nodes.encoder"] = network.node_embeddings(plan.inputs)
    arrays["reference.nodes"] = plan.sample_nodes
    arrays["reference.values"] = reference_outputs(plan, network.wrapped, plan.sample_nodes)
    return arrays


def _grow_forests(folder: RunFolder, plan: Plan, on_step: Callable[[], None]) -> forest.HeldOut:
    """Grow each fold's forest, and save it as it ends, so that resuming grows only the rest."""
    folds = plan.splits.folds
    description = forest.describe(plan.data, bool(plan.data.smiles))
    predictions = forest.HeldOut([], [])
    arrays: dict[str, np.ndarray] = {}
    for fold in folds:
        reached(fold.number, "forests", len(folds))
        name = f"forest-fold{fold.number}.safetensors"
        try:
            trees = forest.Forest(**load_arrays(folder.path / name))
        except OSError:  # it is not grown yet, or is damaged
            trees = forest.grow(description, plan.task.target, fold.train, plan.config, on_step)
            folder.write_arrays(name, trees._asdict())
        predictions.validation.append(trees.predict(description, fold.validation))
        predictions.test.append(trees.predict(description, fold.test))
        arrays |= {f"fold{fold.number}.{key}": x for key, x in trees._asdict().items()}
    folder.write_arrays(FORESTS, arrays)
    return predictions
