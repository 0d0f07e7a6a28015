"""A trained model, applied to graphs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.batch import Batch
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError
from u2gnn_lab.inputs import Inputs
from u2gnn_lab.model.wrapped import Wrapped
from u2gnn_lab.tasks.targets import Target
from u2gnn_lab.training import acceleration
from u2gnn_lab.training.learner import FINAL, seeded
from u2gnn_lab.training.setup import Setup

_WORTH_THE_ENGINE = 2_000_000  # hidden units computed; fewer take less than checking the engine


@dataclass
class Fitted:
    """A network, with what it needs to read graphs.

    Results depend on the graph and the model alone: not on the other graphs passed with it, nor
    on how its nodes are numbered. An unsupervised network's head holds its linear probe.
    """

    setup: Setup = field(repr=False)
    wrapped: Wrapped = field(repr=False)
    fast: bool | None = None  # whether the engine computes the same; None finds out each time
    device: str = "cpu"  # where the engine may work
    fold: int = FINAL  # whose stream gave its initial weights

    @property
    def network(self) -> nn.Module:
        return self.wrapped.network

    @property
    def config(self) -> Config:
        return self.setup.config

    @property
    def vocabulary(self) -> Vocabulary:
        return self.setup.vocabulary

    @property
    def classes(self) -> np.ndarray:
        """The user's own values. Empty if training saw none."""
        return self.setup.data.class_values

    @property
    def target(self) -> Target:
        if self.setup.task.known is None:
            raise LabError("This model was trained without classes: it can embed, but not predict.")
        return self.setup.task.known

    def inputs(self, data: GraphDataset | Inputs) -> Inputs:
        """`data` as the network reads it: `.rows(nodes)` is X, `.typical` the sequences."""
        if isinstance(data, Inputs):
            return data
        if data is self.setup.data:
            return self.setup.inputs
        return Inputs(data, self.vocabulary, self.config)

    def node_embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        inputs = self.inputs(data)
        if self._accelerated(inputs):
            return acceleration.fast_embeddings(self.wrapped, inputs, False, self.device).numpy()
        return self._each(inputs, lambda model, batch: [model.encode(batch)])[0].numpy()

    def read(self, data: GraphDataset | Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The items' embeddings, and their outputs in the target's units."""
        inputs, model = self.inputs(data), self.wrapped
        if self._accelerated(inputs):
            pooled = self.setup.task.level.pooled
            embeddings = acceleration.fast_embeddings(model, inputs, pooled, self.device)
            with torch.no_grad():
                outputs = model.holder.head(embeddings * model.holder.sum_scale)
        else:
            embeddings, outputs = self._each(inputs, lambda model, batch: model.read(batch))
        return embeddings.numpy(), model.in_units(outputs).numpy()

    def embeddings(self, data: GraphDataset | Inputs) -> np.ndarray:
        return self.read(data)[0]

    graph_embeddings = embeddings

    def logits(self, data: GraphDataset | Inputs) -> np.ndarray:
        _ = self.target
        return self.read(data)[1]

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        if not np.isfinite(outputs).all():
            raise LabError(
                "The model's outputs are not finite for these graphs. Their attributes may lie "
                "far outside those that it was trained on."
            )
        return self.target.decode(outputs, probe=not self.setup.supervised)

    def predictions(self, data: GraphDataset | Inputs) -> np.ndarray:
        """(items, outputs): probabilities, or numbers in the target's units."""
        return self.decode(self.logits(data))

    def predict_proba(self, data: GraphDataset | Inputs) -> np.ndarray:
        """(graphs, classes), in the order of `classes`."""
        return self.target.probabilities(self.predictions(data))

    def predict(self, data: GraphDataset | Inputs) -> np.ndarray:
        return self.target.values(self.predictions(data))

    def attach_probe(self, embeddings: np.ndarray, items: np.ndarray) -> None:
        """Replace an unsupervised network's head with a probe of these items' embeddings."""
        scale = self.wrapped.holder.sum_scale
        probe = self.target.fit_probe(embeddings * scale.numpy(), items, self.config)
        self.wrapped.set_head(*(torch.tensor(x).to(scale) for x in (probe.weight, probe.bias)))

    def _accelerated(self, inputs: Inputs) -> bool:
        if self.fast is not None:
            return self.fast
        config = self.config
        work = (config.neighbors + 1) * config.hops * config.steps * config.hidden
        if config.trainer == "autograd" or inputs.data.num_nodes * work < _WORTH_THE_ENGINE:
            return False
        return not acceleration.obstacle(self.setup, self.wrapped)

    @torch.no_grad()
    def _each(self, inputs: Inputs, compute: Callable[[Wrapped, Batch], object]) -> list[Tensor]:
        level, model, parts = type(self.setup.task.level)(inputs.data), self.wrapped.eval(), []
        with seeded(0):
            for items in level.portions(np.arange(len(level))):
                batch = level.batch(inputs, items, None, trees=False)
                parts.append(compute(model.for_size(batch), batch))
        return [torch.cat(one) for one in zip(*parts, strict=True)]
