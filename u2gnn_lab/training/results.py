"""The files that finish a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

from u2gnn_lab.evaluation.baselines import baselines
from u2gnn_lab.evaluation.notices import after_training
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.training.acceleration import DIFFERS, obstacle
from u2gnn_lab.training.fitted import Fitted
from u2gnn_lab.training.learner import FINAL
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.witness import testify

_MOST_STORED = 2_000_000  # numbers in the node embeddings of a run that the engine trained


def write_results(folder: RunFolder, session: Session, seconds: Callable[[], float]) -> None:
    setup, outcome, notices = session.setup, session.outcome(), []
    weights = {
        f"{name}.{part}": x.numpy()
        for name, model in outcome.models.items()
        for part, x in model.stored().items()
    }
    if outcome.table is not None:
        weights["table"] = outcome.table

    final, level = outcome.models["final"], setup.task.level
    outputs = {f"{level.noun}s.{source}": x for source, x in outcome.embeddings.items()}
    # Node maps need these once the model's code is gone or changed.
    size = setup.data.num_nodes * outcome.embeddings["encoder"].shape[1]
    if "nodes.encoder" not in outputs and (not session.fast or size <= _MOST_STORED):
        model = Fitted(setup, final, session.fast, session.device)
        outputs["nodes.encoder"] = model.node_embeddings(setup.inputs)
    outputs["witness.nodes"] = nodes = setup.sample_nodes
    outputs["witness.values"] = testify(setup, final, nodes)

    if outcome.predictions is not None:
        outputs["probabilities"] = outcome.predictions
        outcome.scores |= baselines(setup.task, session.splits, setup.config)
        notices = after_training(setup.task, session.splits, outcome.predictions)
    if session.fast and DIFFERS in obstacle(setup, final):
        notices.append(
            f"At its trained weights, the model {DIFFERS}, though it did at the start. These "
            "scores are stock U2GNN's: train again with trainer=autograd."
        )
    scores = sorted(outcome.scores.items(), key=lambda item: item[1].kind == "optimistic")
    folder.write_arrays("weights.safetensors", weights)
    folder.write_arrays("outputs.safetensors", outputs)
    folder.update_status(seconds=seconds())
    folds = session.splits
    results = {
        "scores": {name: asdict(score) for name, score in scores},
        "epochs": outcome.epochs,
        "final": 0 if folds.folds and not folds.cross_validates else FINAL,  # whose items it saw
        "notices": notices,
    }
    folder.write_json("results.json", results, flush=True)  # its presence means finished
    folder.update_status(state="finished")
