"""A `Model` as one safetensors file. docs/tasks.md says what such a file reveals."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util.files import load_arrays, save_arrays
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.storage import dataset_arrays, dataset_from
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.forest import Forest
from u2gnn_lab.evaluation.trust import ApplicabilityDomain, Calibration
from u2gnn_lab.model import loading
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.model import Model, rebuild_network, verify_code
from u2gnn_lab.tasks import Task
from u2gnn_lab.training.network import reference_outputs
from u2gnn_lab.training.plan import Plan

FORMAT = 2
_ABOUT_THE_CODE = "model", "bundled_model", "keywords_fixed"


def save_model(model: Model, record: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the model to a file. `record` is the `run.json` of its run."""
    path = Path(path).expanduser()
    _refuse_to_overwrite_a_run(path)
    networks, plan = model.networks, model.networks.plan
    assert model.domain
    about = {name: record.get(name) for name in _ABOUT_THE_CODE} | {
        "format": FORMAT,
        "config": plan.config.to_dict(),
        "vocabulary": asdict(plan.vocabulary),
        "domain": asdict(model.domain),
        "calibration": {by: errors.errors for by, errors in model.calibrations.items()},
        "mean_size": plan.mean_size,
        "networks": len(networks.members),
        "forests": len(model.forests),
        "by": model.by,
    }
    stand_in = replace(plan, data=_stand_in(plan))
    arrays = {f"data.{name}": array for name, array in dataset_arrays(stand_in.data).items()}
    for number, network in enumerate(networks.members):
        arrays |= {f"{number}.{name}": x.numpy() for name, x in network.wrapped.stored().items()}
    for number, trees in enumerate(model.forests):
        arrays |= {f"forest{number}.{name}": x for name, x in trees._asdict().items()}
    nodes = stand_in.sample_nodes
    arrays["reference.nodes"] = nodes
    arrays["reference.values"] = reference_outputs(stand_in, networks.wrapped, nodes)
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_arrays(path, arrays)
    except OSError as error:
        raise LabError(f"Could not write {path}: {error.strerror or error}.") from error


def _refuse_to_overwrite_a_run(path: Path) -> None:
    for folder in path.resolve().parents[:2]:
        if (folder / "run.json").is_file() and (folder / "folds.json").is_file():
            is_run_file = path.exists() and not _is_model_file(path)
            if is_run_file or path.name.partition(".")[0] in _RUN_FILES:
                raise LabError(f"{path} is one of a run's own files. Choose another name or place.")


_RUN_FILES = "checkpoint", "forest", "history", "init", "lock", "results", "seen-labels", "stop"


def _is_model_file(path: Path) -> bool:
    try:
        return bool(load_arrays(path, "about"))
    except OSError:
        return False


def load_model(path: str | os.PathLike[str], *, model: Any = None) -> Model:
    """Open a file that `run.save_model` wrote. Nothing in it is executed.

    Args:
        path: The file.
        model: The class of your own network, if the run trained one: the file holds no code.

    Example:
        >>> run.save_model("solubility.safetensors", by="blend")
        >>> lab.load_model("solubility.safetensors").predict("CCO")
    """
    path = Path(path).expanduser()
    try:
        about = json.loads(load_arrays(path, "about")[""].tobytes())
        if about["format"] > FORMAT:
            raise LabError(f"{path} comes from a later version of U2GNN Lab. Upgrade to open it.")
        data = dataset_from(load_arrays(path, "data."))
        target = Task.of(data).target
        about = migrate.model_file(about, [target.column(n).classes for n in range(target.columns)])
        config = Config(**about["config"])
        vocabulary = Vocabulary.from_json(about["vocabulary"])
        reference = load_arrays(path, "reference.")
        weights = [load_arrays(path, f"{number}.") for number in range(about["networks"])]
        forests = [Forest(**load_arrays(path, f"forest{n}.")) for n in range(about["forests"])]
        calibrations = {by: Calibration(errors) for by, errors in about["calibration"].items()}
        domain = ApplicabilityDomain(**about["domain"])
    except LabError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise LabError(f"{path} is not a model file, or is damaged: {error}") from error
    if model is None and about["bundled_model"] not in ("u2gnn", *loading.BUNDLED):
        raise LabError(
            f"The file holds no code. Give it: load_model(path, model={about['model']})."
        )
    builder = migrate.builder(loading.load_model(model or about["bundled_model"]), about)
    plan = Plan(data, config, vocabulary, builder, mean_size=about["mean_size"])
    first, *others = (rebuild_network(plan, arrays, 0) for arrays in weights)
    verify_code(first, reference)
    networks = replace(first, others=others)
    return Model(networks, forests, about["by"], calibrations.copy, domain)


def _stand_in(plan: Plan) -> GraphDataset:
    """Make up paths with the training data's columns and classes, by which new data is read."""
    data, target = plan.data, plan.task.target
    count = max(target.classes, 2)
    edges = [(node, node + 1) for node in range(3 * count) if node % 3 < 2]
    blank = GraphDataset.from_edges([3] * count, edges)
    nodes, entries = blank.num_nodes, len(blank.indices)

    def zeros(like: Any, rows: int) -> Any:
        return None if like is None else np.zeros((rows, *like.shape[1:]), like.dtype)

    items = len(plan.task.level.of(blank))
    y = np.ones((items, target.columns))
    if target.classes:  # each target has each of its own classes
        present = [np.unique(column[column >= 0]) for column in target.y.T]
        y = np.column_stack([np.resize(classes, items) for classes in present])
    wide = data.sparse_attributes
    names = {name: value for name, value in vars(data).items() if name.endswith("_names")}
    return replace(
        blank,
        **names,
        name="the training data",
        level=data.level,
        directed=data.directed,
        filled=data.filled,
        y=y if target.columns > 1 else y[:, 0],
        classes=data.classes,
        class_titles=data.class_titles,
        smiles=("CCC",) * count if data.smiles else (),
        node_labels=zeros(data.node_labels, nodes),
        attributes=zeros(data.attributes, nodes),
        atom_features=zeros(data.atom_features, nodes),
        sparse_attributes=None if wide is None else type(wide)((nodes, wide.shape[1])),
        edge_labels=zeros(data.edge_labels, entries),
        edge_attributes=zeros(data.edge_attributes, entries),
        reading={name: value for name, value in data.reading.items() if name != "source"},
    )
