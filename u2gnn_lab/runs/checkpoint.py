"""What a run saves after each epoch: its history, its checkpoint and snapshots of embeddings."""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from u2gnn_lab._util.files import atomic, load_arrays, retry_on_windows
from u2gnn_lab.data.dataset import spans
from u2gnn_lab.model.batch import transfer
from u2gnn_lab.runs import migrate
from u2gnn_lab.runs.folder import RunFolder
from u2gnn_lab.training.inputs import Inputs
from u2gnn_lab.training.learner import Learner
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.trainer import is_large, threads

JOURNAL, TABLE = "history.jsonl", "history.json"
Rows = list[dict[str, Any]]


class Journal:
    """The history, a line for each epoch. A checkpoint stores the checksum of the lines so far."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.path, self.checksum = folder, folder.path / JOURNAL, 0

    def read(self, epochs: int, checksum: int) -> list[Rows]:
        lines = self.path.read_bytes().splitlines(keepends=True)[:epochs]
        if zlib.crc32(b"".join(lines)) != checksum:
            raise ValueError(f"{JOURNAL} does not match its checksum")
        return [json.loads(line) for line in lines]

    def begin(self, epochs: list[Rows]) -> None:
        text = b"".join(map(_line, epochs))
        self.checksum = zlib.crc32(text)
        with atomic(self.path, flush=True) as scratch:
            scratch.write_bytes(text)

    def add(self, rows: Rows) -> None:
        line = _line(rows)
        with self.path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self.checksum = zlib.crc32(line, self.checksum)

    def write_table(self) -> None:
        rows = read_history(self.folder)
        self.folder.write_json(TABLE, {name: [row[name] for row in rows] for name in rows[0]})


def read_history(folder: RunFolder) -> Any:
    """Read the history as rows or as columns, either of which a data frame takes."""
    with suppress(FileNotFoundError):
        rows = []
        for line in retry_on_windows((folder.path / JOURNAL).read_bytes).splitlines():
            try:
                rows += json.loads(line)
            except ValueError:  # it is being written, or was cut off
                break
        return rows
    return folder.read_json(TABLE) if folder.has(TABLE) else []


def _line(rows: Rows) -> bytes:
    return json.dumps(rows).encode() + b"\n"


CHECKPOINT = "checkpoint.safetensors"
_ADAM = {"mean": "exp_avg", "square": "exp_avg_sq"}  # the engine's names, and torch's


def save(folder: RunFolder, journal: Journal, session: Session) -> None:
    state = session.state()
    on_cpu = transfer(list(state.values()), "cpu")
    arrays = {name: x.numpy() for name, x in zip(state, on_cpu, strict=True)}
    folder.write_arrays(CHECKPOINT, arrays | {"history_checksum": np.array(journal.checksum)})


def restore(folder: RunFolder, journal: Journal, session: Session, trainer: str) -> None:
    """Load the checkpoint. Damage raises OSError, ValueError, LookupError or RuntimeError."""
    state = {k: torch.from_numpy(x) for k, x in load_arrays(folder.path / CHECKPOINT).items()}
    if "history_checksum" in state:
        session.remember(journal.read(int(state["epoch"]), int(state["history_checksum"])))
    else:
        session.remember(migrate.checkpoint_history(state, session.learners))
    state = migrate.checkpoint(state, session.learners)
    for learner in session.learners if trainer == "autograd" else ():
        if f"{learner.name}.count" in state:
            state = _from_engine(state, learner)
    session.restore(state)


def _from_engine(state: dict[str, Tensor], learner: Learner) -> dict[str, Tensor]:
    """Convert the engine's one row of weights for a learner to the loop's tensors by name."""
    prefix, network = f"{learner.name}.", learner.model.network
    rows = {key.removeprefix(prefix): x for key, x in state.items() if key.startswith(prefix)}
    converted, start = learner.model.stored(), 0
    for index, (name, x) in enumerate(network.named_parameters()):
        keys = {"weights": name, "best": f"best/{name}"}
        keys |= {row: f"0/{index}/{key}" for row, key in _ADAM.items()}
        for row, key in keys.items():
            piece = rows[row][start : start + x.numel()]
            if name.endswith("expand.weight"):  # the engine keeps it transposed
                piece = piece.view(x.shape[::-1]).T.contiguous()
            converted[key] = piece.view_as(x)
        converted[f"0/{index}/step"] = rows["count"]
        start += x.numel()
    if "table.weights" in rows:
        converted |= {f"1/0/{key}": rows[f"table.{row}"] for row, key in _ADAM.items()}
        converted["objective.table.weight"] = rows["table.weights"]
        converted["1/0/step"] = rows["table.count"].long()
    rest = {name: x for name, x in state.items() if not name.startswith(prefix)}
    return rest | {prefix + name: x for name, x in converted.items()}


MOST_SNAPSHOTS, MOST_GRAPHS, MOST_NODES = 12, 500, 2000


class Snapshots:
    """Saves the first model's embeddings of some graphs and nodes, at up to twelve epochs."""

    def __init__(self, session: Session, folder: RunFolder) -> None:
        self.session, self.folder = session, folder
        data, config = session.plan.data, session.config
        # Closer together early on, when the space changes fastest. Epoch 0 is the untrained model.
        spacing = np.linspace(0, 1, MOST_SNAPSHOTS) ** 1.5 * config.epochs
        few = config.epochs < MOST_SNAPSHOTS
        self.epochs = set(
            range(config.epochs + 1) if few else np.ceil(spacing).astype(int).tolist()
        )
        random = np.random.default_rng(config.seed)
        self.graphs = np.sort(random.permutation(len(data))[:MOST_GRAPHS])
        self.nodes = spans(data.graph_ptr[self.graphs], data.sizes[self.graphs])
        self.shown = np.sort(random.permutation(len(self.nodes))[:MOST_NODES])
        self.inputs = session.plan.inputs
        if len(self.graphs) < len(data):
            self.inputs = Inputs(data.subset(self.graphs), session.plan.vocabulary, config)

    def take_if_due(self) -> None:
        session, starts = self.session, self.inputs.data.graph_ptr[:-1]
        if session.epoch not in self.epochs:
            return
        with threads(torch.get_num_threads() if is_large(session.plan, models=1) else 1):
            model = session.trained_network()
            nodes = model.node_embeddings(self.inputs)
            graphs = np.add.reduceat(nodes, starts)
            if session.plan.builder:  # it may pool in its own way
                level = session.plan.task.level.of(self.inputs.data)
                graphs = level.by_graph(model.embeddings(self.inputs))
            embeddings = {"graphs.encoder": graphs, "nodes.encoder": nodes[self.shown]}
            table = session.table()
            if table is not None:
                embeddings["graphs.table"] = np.add.reduceat(table[self.nodes], starts)
                embeddings["nodes.table"] = table[self.nodes[self.shown]]
            arrays = {name: _principal_plane(x) for name, x in embeddings.items()}
        arrays |= {"graphs": self.graphs, "nodes": self.nodes[self.shown]}
        self.folder.write_arrays(f"snapshots/{session.epoch:05}.safetensors", arrays)


def _principal_plane(embeddings: np.ndarray) -> np.ndarray:
    """Keep the first two principal components, which are all that an epoch's map shows."""
    centred = torch.tensor(embeddings).double().nan_to_num(0, 0, 0)
    centred -= centred.mean(0)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -2:]
    return (centred @ axes.flip(1)).float().numpy()
