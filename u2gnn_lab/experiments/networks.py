"""Trains a DGL baseline on each fold, on the features that U2GNN reads, on the CPU."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.data.dataset import GraphDataset, spans
from u2gnn_lab.data.dgl_support import import_dgl
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.engine.inputs import Inputs
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.experiments.trials import Reading, Record, Trial, best_of, judge
from u2gnn_lab.model.baselines import BaselineNetwork, needs_self_loops
from u2gnn_lab.sampler import stream

PATIENCE = 20  # epochs without a better validation reading
_UPDATES = 16  # an epoch, while that keeps a batch between 16 and 128 graphs


class _Batch(NamedTuple):
    graph: Any
    x: Tensor
    pooling: Tensor
    y: Tensor


def score_network(data: GraphDataset, splits: Splits, trial: Trial) -> Record:
    config = trial.config.resolve()
    inputs = Inputs(data, Vocabulary.fit(data, config), config, torch.device("cpu"))
    readings = []
    for fold in splits.folds:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(stream(config.seed, fold.number, 0, trial.method))
            readings.append(_train(inputs, fold, trial.method, **trial.settings))
    return Record(readings)


def _train(
    inputs: Inputs, fold: Fold, kind: str, layers: int, width: int, learning_rate: float
) -> Reading:
    config, classes = inputs.config, len(inputs.data.classes)
    train, validation, test = _batches(inputs, fold, needs_self_loops(kind))
    network = BaselineNetwork(kind, inputs.vocabulary.width, classes, layers, width)
    optimizer = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    counts = torch.cat([batch.y for batch in train]).bincount(minlength=classes)
    loss = nn.CrossEntropyLoss(1 / counts.clamp(min=1) if config.class_weights else None)

    @torch.no_grad()
    def read(batches: list[_Batch]) -> tuple[float, float]:
        logits = torch.cat([network.eval()(b.graph, b.x, b.pooling) for b in batches])
        if not logits.isfinite().all():
            raise LabError(f"Training diverged at a learning rate of {learning_rate}.")
        return judge(logits.double().numpy(), torch.cat([b.y for b in batches]).numpy(), config)

    curve = []
    for epoch in range(config.epochs):
        network.train()
        for batch in (train[number] for number in torch.randperm(len(train))):
            optimizer.zero_grad()
            loss(network(batch.graph, batch.x, batch.pooling), batch.y).backward()
            optimizer.step()
        curve.append(read(validation))
        best = best_of(curve, config.selection)
        if best == epoch:
            weights = copy.deepcopy(network.state_dict())
        elif epoch - best >= PATIENCE:
            break
    network.load_state_dict(weights)
    return Reading(*curve[best], read(test)[0], {"epoch": best + 1})


def _batches(inputs: Inputs, fold: Fold, loops: bool) -> list[list[_Batch]]:
    """Training, validation and test batches. They are built once, as that costs most of a step."""
    dgl, data, vocabulary = import_dgl(), inputs.data, inputs.vocabulary

    def nodes(graphs: np.ndarray) -> Tensor:
        return torch.from_numpy(spans(data.graph_ptr[graphs], data.sizes[graphs]))

    numeric = slice(vocabulary.one_hot_width, vocabulary.one_hot_width + vocabulary.numeric_width)
    values = inputs.values[nodes(fold.train), : vocabulary.numeric_width].double().numpy()
    shift, spread = torch.tensor(values.mean(0)).float(), torch.tensor(values.std(0)).float()
    scale = 1 / data.sizes[fold.train].mean()

    def batch(graphs: np.ndarray) -> _Batch:
        part, x = data.subset(graphs), inputs.rows(nodes(graphs))
        x[:, numeric] = (x[:, numeric] - shift) / spread.where(spread > 1e-12, 1.0)
        every = np.arange(part.num_nodes)
        ends = torch.tensor(np.stack([part.indices, np.repeat(every, part.degrees)]))
        graph = dgl.graph(tuple(ends), num_nodes=part.num_nodes)
        cells = torch.tensor(np.stack([part.graph_of_node, every]))
        pooling = torch.sparse_coo_tensor(
            cells, x.new_full((len(x),), scale), check_invariants=True
        )
        graph = dgl.add_self_loop(graph) if loops else graph
        return _Batch(graph, x, pooling.coalesce(), torch.tensor(part.y))

    size = int(np.clip(len(fold.train) // _UPDATES, 16, 128))
    shuffled = fold.train[torch.randperm(len(fold.train)).numpy()]
    return [
        [batch(graphs) for graphs in np.array_split(part, max(1, round(len(part) / most)))]
        for part, most in ((shuffled, size), (fold.validation, 128), (fold.test, 128))
    ]
