"""The embeddings of a fixed sample of graphs and nodes, kept at a dozen epochs."""

from __future__ import annotations

import numpy as np

from u2gnn_lab.data.dataset import spans
from u2gnn_lab.engine.inference import node_embeddings
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.store.folder import RunFolder
from u2gnn_lab.training.session import Session
from u2gnn_lab.training.threads import suitable_threads

MOST_SNAPSHOTS, MOST_GRAPHS, MOST_NODES = 12, 500, 2000


class Snapshots:
    def __init__(self, session: Session, folder: RunFolder) -> None:
        self.session, self.folder = session, folder
        data, config, inputs = session.data, session.config, session.inputs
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
        self.inputs = Inputs(data.subset(self.graphs), inputs.vocabulary, config, inputs.device)

    def take_if_due(self) -> None:
        if self.session.epoch not in self.epochs:
            return
        with suitable_threads(self.inputs, models=1):
            sources = {"encoder": node_embeddings(self.session.current_model(), self.inputs)}
        if (table := self.session.table) is not None:
            sources["table"] = table[self.nodes]
        arrays = {"graphs": self.graphs, "nodes": self.nodes[self.shown]}
        for source, x in sources.items():
            arrays[f"graphs.{source}"] = np.add.reduceat(x, self.inputs.data.graph_ptr[:-1])
            arrays[f"nodes.{source}"] = x[self.shown]
        self.folder.write_arrays(f"snapshots/{self.session.epoch:05}.safetensors", arrays)
