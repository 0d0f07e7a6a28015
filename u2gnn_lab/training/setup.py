"""Everything that is decided before training starts."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from u2gnn_lab.batch import Batch
from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.devices import pick_device
from u2gnn_lab.errors import LabError
from u2gnn_lab.inputs import Inputs, sample_nodes
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.loading import Builder, load_model, name_of, unwrapped
from u2gnn_lab.model.wrapped import Wrapped, WrappedNetwork, WrappedU2GNN
from u2gnn_lab.sampler import stream
from u2gnn_lab.tasks import Task, nothing_to_predict
from u2gnn_lab.training.learner import FINAL, Learner, seeded

Loss = Callable[[Tensor, Batch], Tensor]
_NEWER = "exact_neighbors", "prenorm", "residual", "readout"


def settled(config: Config, data: GraphDataset | str | None, loss: Any = None) -> Config:
    """Every setting filled in, for this dataset or for the catalogue set of this name."""
    if loss is not None and config.mode == "unsupervised":
        config = config.replace(objective="own")
    if not isinstance(data, GraphDataset):
        return config.resolve(data)
    return Task.of(with_task(data, config)).settle(config)


def with_task(data: GraphDataset, config: Config) -> GraphDataset:
    """The data with its targets read as the setting `task` says."""
    return data if config.task in (None, "auto") else data.with_task(config.task)


def is_u2gnn(builder: Builder | None) -> bool:
    kind = unwrapped(builder or u2gnn.U2GNN)
    return inspect.isclass(kind) and issubclass(kind, u2gnn.U2GNN)


def prepare(data: GraphDataset, config: Config, model: Any = None, loss: Any = None) -> Setup:
    """Resolve the settings and fix the feature columns, or say why training cannot start."""
    if loss is not None and not callable(loss):
        raise LabError(f"loss must be a function of (outputs, batch); got {loss!r:.60}.")
    data = with_task(data, config)
    config = settled(config, data, loss)
    if config.mode == "unsupervised" and config.objective == "own" and loss is None:
        raise LabError("objective=own needs a function: pass loss= in Python.")
    if config.mode == "supervised" and data.y is None:
        raise LabError(f"{nothing_to_predict(data)} Or use mode=unsupervised.")
    vocabulary = Vocabulary.fit(data, config)
    config = config.replace(device=pick_device(config.device))
    setup = Setup(data, config, vocabulary, load_model(model), loss)
    if setup.is_u2gnn and (d := config.width or vocabulary.width) % config.heads:
        raise LabError(f"heads={config.heads} must divide the width, {d}. Change heads or width.")
    return setup


@dataclass(frozen=True)
class Setup:
    data: GraphDataset
    config: Config  # resolved
    vocabulary: Vocabulary
    builder: Builder | None = None  # None is U2GNN
    loss: Loss | None = None
    dtype: torch.dtype | None = None

    @cached_property
    def task(self) -> Task:
        return Task.of(self.data)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.data, self.vocabulary, self.config, self.dtype)

    @cached_property
    def sample(self) -> Setup:
        """The same on a few small pieces of the data."""
        return replace(self, data=self.data.piece(self.sample_nodes))

    @cached_property
    def sample_nodes(self) -> np.ndarray:
        return sample_nodes(self.data, self.config, self.vocabulary.width)

    @property
    def supervised(self) -> bool:
        return self.config.mode == "supervised"

    @property
    def name(self) -> str:
        return "U2GNN" if self.builder is None else name_of(self.builder)

    @property
    def is_u2gnn(self) -> bool:
        return is_u2gnn(self.builder)

    @property
    def outputs(self) -> int:
        """The width of the model's head."""
        if self.supervised:
            return self.task.target.width
        if self.config.objective == "masked":
            dense = self.vocabulary.one_hot_width + self.vocabulary.numeric_width
            return self.vocabulary.width if self.vocabulary.sparse_attributes else dense
        return 1

    def everything(self, trees: bool = False) -> Batch:
        """All the items in one batch, as at prediction time."""
        level = self.task.level
        return level.batch(self.inputs, np.arange(len(level)), None, trees)

    def new_model(self, fold: int = FINAL, repeat: int = 0) -> Wrapped:
        """A model with its own initial weights, drawn from the fold's stream."""
        with seeded(stream(self.config.seed + repeat, fold, 0, "weights")):
            network = self._u2gnn() if self.is_u2gnn else self._other_network()
            if isinstance(network, u2gnn.U2GNN):
                return WrappedU2GNN(network, self.outputs)
            return WrappedNetwork(network, self.outputs, self.sample.everything(), self.supervised)

    def _u2gnn(self) -> nn.Module:
        """Newer arguments are passed only when they are on, so that older subclasses still work."""
        config, builder = self.config, self.builder or u2gnn.U2GNN
        newer = {name: getattr(config, name) for name in _NEWER}
        keywords = {name: value for name, value in newer.items() if value != OPTIONS[name].default}
        if config.edges:
            keywords["edge_features"] = self.vocabulary.edge_width
            for method in "encode", "forward":
                self._require(getattr(unwrapped(builder), method), "edges")
        for name in keywords:
            self._require(builder, name)
        return builder(
            self.vocabulary.width, self.outputs, config.steps, config.hidden, config.coordinates,
            width=config.width, hops=config.hops, heads=config.heads, **keywords,
        )  # fmt: skip

    def _require(self, function: Callable, keyword: str) -> None:
        try:
            inspect.signature(function).bind_partial(**{keyword: None})
        except TypeError:
            raise LabError(
                f"With these settings, {getattr(function, '__qualname__', self.name)} is given "
                f"{keyword}=. Accept **kwargs and pass them on to U2GNN, or use preset=plus."
            ) from None

    def _other_network(self) -> nn.Module:
        assert self.builder
        features = self.vocabulary.width
        # Without targets there is no number of outputs to ask for, so it is a width to encode in.
        outputs = self.outputs if self.supervised else self.config.width or 32
        given: Any = self.builder if isinstance(self.builder, partial) else partial(self.builder)
        if "edge_features" in inspect.signature(given.func).parameters:
            given = partial(given, edge_features=self.vocabulary.edge_width)
        try:
            inspect.signature(given.func).bind(*given.args, features, outputs, **given.keywords)
        except TypeError as error:
            raise LabError(
                f"A network is built as {self.name}(features, outputs), but: {error}. Give its "
                "other arguments defaults, or set them with functools.partial."
            ) from error
        if not isinstance(network := given(features, outputs), nn.Module):
            raise LabError(
                f"{self.name}(features, outputs) must give a torch.nn.Module; got {network!r:.60}."
            )
        return network

    def learner(
        self,
        fold: int = FINAL,
        items: np.ndarray | None = None,
        held_out: np.ndarray | None = None,
        repeat: int = 0,
    ) -> Learner:
        """By default, of every item. Scalers are measured on the learner's own items alone."""
        level, model = self.task.level, self.new_model(fold, repeat)
        if items is None:
            items = self.task.target.labelled if self.supervised else np.arange(len(level))
        holder = model.holder
        holder.shift, holder.spread = self.inputs.scalers(level.visible_nodes(items))
        if self.dtype:
            model.to(self.dtype)
        if self.config.scale_sums:
            holder.sum_scale.fill_(1 / level.mean_size(items))
        if self.supervised:
            scale = self.task.target.scale(items)
            model.output_shift, model.output_spread = map(torch.from_numpy, scale)
        held_out = items[:1] if held_out is None else held_out
        return Learner(fold, repeat, self.config.seed + repeat, model, items, held_out)
