"""A run's networks as one small safetensors file, with none of its graphs or targets."""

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
from u2gnn_lab.evaluation.trust import Calibration
from u2gnn_lab.model import loading
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.model import Model
from u2gnn_lab.runs.stored import rebuilt, verify
from u2gnn_lab.training.plan import Plan
from u2gnn_lab.training.reference import reference_outputs

FORMAT = 1
_OF_THE_CODE = "model", "bundled_model", "keywords_fixed"


def save_model(model: Model, record: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """`record` is the run's `run.json`."""
    networks, plan = model.networks, model.networks.plan
    stand_in = replace(plan, data=_stand_in(plan))
    about = {name: record.get(name) for name in _OF_THE_CODE} | {
        "format": FORMAT,
        "config": plan.config.to_dict(),
        "vocabulary": asdict(plan.vocabulary),
        "experience": asdict(model.experience),
        "mean_size": plan.mean_size,
        "networks": len(networks.members),
    }
    arrays = {f"data.{name}": x for name, x in dataset_arrays(stand_in.data).items()}
    for number, one in enumerate(networks.members):
        arrays |= {f"{number}.{name}": x.numpy() for name, x in one.wrapped.stored().items()}
    arrays["reference.nodes"] = nodes = stand_in.sample_nodes
    arrays["reference.values"] = reference_outputs(stand_in, networks.wrapped, nodes)
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    try:
        (path := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        save_arrays(path, arrays)
    except OSError as error:
        raise LabError(f"Could not write {path}: {error.strerror or error}.") from error


def load_model(path: str | os.PathLike[str], *, model: Any = None) -> Model:
    """Open what `run.save_model` wrote. It holds no code, so give an own `model` again."""
    path = Path(path).expanduser()
    try:
        about = json.loads(load_arrays(path, "about")[""].tobytes())
        if about["format"] > FORMAT:
            raise LabError(f"{path} comes from a later version of U2GNN Lab. Upgrade to open it.")
        data, reference = dataset_from(load_arrays(path, "data.")), load_arrays(path, "reference.")
        config, vocabulary = Config(**about["config"]), Vocabulary.from_json(about["vocabulary"])
        weights = [load_arrays(path, f"{number}.") for number in range(about["networks"])]
        experience = Calibration(**about["experience"])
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
    first, *others = (rebuilt(plan, x, 0) for x in weights)
    verify(first, reference)
    return Model(replace(first, others=others), experience)


def _stand_in(plan: Plan) -> GraphDataset:
    """Made-up paths with the training data's columns and classes, by which new data is read."""
    data, target = plan.data, plan.task.target
    count = max(target.classes, 2)
    edges = [(v, v + 1) for v in range(3 * count) if v % 3 < 2]
    blank = GraphDataset.from_edges([3] * count, edges)

    def zeros(x: Any, rows: int) -> Any:
        return None if x is None else np.zeros((rows, *x.shape[1:]), x.dtype)

    y = zeros(target.y, len(plan.task.level.of(blank)))
    if target.classes:  # each target has each of its own classes
        y = np.column_stack([np.resize(np.unique(own[own >= 0]), len(y)) for own in target.y.T])
    nodes, entries = blank.num_nodes, len(blank.indices)
    wide = data.sparse_attributes
    named = {name: x for name, x in vars(data).items() if name.endswith("_names")}
    return replace(
        blank, **named, name="the training data", level=data.level, directed=data.directed,
        filled=data.filled,
        y=y.reshape(len(y), *target.y.shape[1:] * (target.columns > 1)), classes=data.classes,
        class_titles=data.class_titles, smiles=("CCC",) * count if data.smiles else (),
        node_labels=zeros(data.node_labels, nodes), attributes=zeros(data.attributes, nodes),
        atom_features=zeros(data.atom_features, nodes),
        sparse_attributes=None if wide is None else type(wide)((nodes, wide.shape[1])),
        edge_labels=zeros(data.edge_labels, entries),
        edge_attributes=zeros(data.edge_attributes, entries),
        reading={name: x for name, x in data.reading.items() if name != "source"},
    )  # fmt: skip
