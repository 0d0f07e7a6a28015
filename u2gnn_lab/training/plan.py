"""The `Plan`: all that is decided before training, and the models that it builds."""

from __future__ import annotations

import copy
import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from u2gnn_lab._util.devices import pick_device
from u2gnn_lab.config import OPTIONS, PRESETS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError, Notice, warn
from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.batch import Batch, Reads
from u2gnn_lab.model.loading import (
    Builder,
    is_u2gnn,
    keywords_of,
    load_model,
    name_of,
    stop_if_loading,
    unwrapped,
)
from u2gnn_lab.model.wrapped import Wrapped, WrappedNetwork, WrappedU2GNN
from u2gnn_lab.tasks import Task, nothing_to_predict
from u2gnn_lab.tasks.numbers import with_log_scale
from u2gnn_lab.training.inputs import Inputs, sample_nodes, stream
from u2gnn_lab.training.learner import FINAL, Learner, seeded
from u2gnn_lab.training.unsupervised import start_as_mean


def data_and_config(
    data: Any, second: Any, settings: Mapping[str, Any]
) -> tuple[GraphDataset, Config]:
    """Read the first two arguments of `train`: data, then settings or labels."""
    stop_if_loading()  # a user's file that is only being read for its model must not train
    config, labels = Config(), None
    if isinstance(second, Config):
        config = second
    elif isinstance(second, str) and second in PRESETS:
        raise LabError(f"To use that preset, write preset={second!r}.")
    elif isinstance(second, str | os.PathLike):
        config = Config.load(second)
    elif isinstance(second, Mapping) and _names_settings(second, data):
        config = config.replace(**{str(name): value for name, value in second.items()})
    elif hasattr(second, "__len__"):
        labels = second
    elif second is not None:
        raise LabError(
            f"The second argument is a Config, a dict or a JSON file of settings, or the labels; "
            f"got {second!r:.60}. Anything else needs its name, as in model=."
        )
    config = config.chosen.replace(**settings)
    return config.read(as_dataset(data, labels)), config


def with_splits(data: GraphDataset, config: Config, splits: Any) -> tuple[GraphDataset, Any]:
    """Return the data and its `splits` as positions. For links, the splits decide the items."""
    return Task.of(config.read(data)).level.resolve_splits(splits, config)


def _names_settings(mapping: Mapping, data: Any) -> bool:
    """Tell a dict of settings from a dict of labels, whose keys are ids of graphs or nodes."""
    if isinstance(data, GraphDataset):
        ids: Any = {*data.graph_ids, *(() if data.node_ids is None else data.node_ids)}
    else:  # a dict of graphs, or a NetworkX graph, which holds its nodes
        ids = data if isinstance(data, Mapping) or hasattr(data, "adj") else ()
    return all(name in OPTIONS or (isinstance(name, str) and name not in ids) for name in mapping)


_SHAPING = (
    "width",
    "hops",
    "heads",
    "exact_neighbors",
    "prenorm",
    "residual",
    "readout",
    "mean_pool",
)


def prepare(data: GraphDataset, config: Config, model: Any = None, loss: Any = None) -> Plan:
    """Resolve the settings and fix the feature columns, or say why training cannot start."""
    stop_if_loading()  # a user's file that is only being read for its model must not train
    if loss is not None and not callable(loss):
        raise LabError(f"loss must be a function of (outputs, batch); got {loss!r:.60}.")
    data = config.read(data)
    builder = load_model(model)
    automatic = config.device in (None, "auto")
    chosen = config.chosen
    values, variants = config.resolved(data, builder, loss)
    config = Config(**values)
    if config.mode == "unsupervised" and config.objective == "own" and loss is None:
        raise LabError("objective=own needs a function: pass loss= in Python.")
    if config.mode == "supervised" and data.y is None:
        raise LabError(f"{nothing_to_predict(data)} Or use mode=unsupervised.")
    require_small = getattr(unwrapped(builder), "require_small", None)
    if require_small:
        require_small([int(data.sizes.max())])
    config = config.replace(device=pick_device(config.device))
    # The feature columns come from what every fold may see, which for links excludes the edges.
    vocabulary = Vocabulary.fit(Task.of(data).level.seen_by_all(), config)
    plan = Plan(data, config, vocabulary, builder, loss, chosen=chosen, variants=tuple(variants))
    width = config.width or vocabulary.width
    if plan.is_u2gnn and width % config.heads:
        raise LabError(
            f"heads={config.heads} must divide the width, {width}. Change heads or width."
        )
    if automatic and builder and config.device != "cpu" and plan.new_model().uses_dgl:
        warn(f"{plan.name} uses the CPU, as PyPI's DGL has no CUDA. If yours has, set device.")
        return replace(plan, config=config.replace(device="cpu"))
    return plan


class Origin(NamedTuple):
    """The run whose encoder a plan starts from."""

    id: str
    name: str
    seen_labels: np.ndarray | None  # the items whose labels shaped it; None if that is not known


@dataclass(frozen=True)
class Plan:
    """All that is decided before training. `make_plan` makes one, and a run stores it."""

    data: GraphDataset
    config: Config  # resolved
    vocabulary: Vocabulary
    builder: Builder | None = None  # None is U2GNN
    loss: Callable[..., Any] | None = None
    dtype: torch.dtype | None = None  # of U2GNN, where it is compared with the engine
    init: Mapping[str, np.ndarray] | None = None  # weights to start from. NaN keeps a fresh one
    mean_size: float = 0.0  # of the graphs. A network's shape may follow it, so a sample keeps it
    splits: Splits = field(default_factory=lambda: Splits([], "no classes"))
    chosen: Config = field(default_factory=Config)  # only the settings that the user gave
    variants: tuple[str, ...] = ()  # of the preset `full`
    notices: tuple[Notice, ...] = ()
    origin: Origin | None = None  # of `init`
    run_name: str = ""

    def __post_init__(self) -> None:
        if not self.mean_size:
            object.__setattr__(self, "mean_size", float(self.data.sizes.mean()))

    def with_folds(self, splits: Splits) -> Plan:
        """Return the same plan on these folds, keeping the inputs that it has computed."""
        plan = copy.copy(self)
        object.__setattr__(plan, "splits", splits)
        return plan

    @cached_property
    def task(self) -> Task:
        return Task.of(self.data)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.data, self.vocabulary, self.config, self.dtype)

    @cached_property
    def sample_nodes(self) -> np.ndarray:
        return sample_nodes(self.data, self.config, self.vocabulary.width)

    @cached_property
    def sample(self) -> Plan:
        """The same plan on a few small pieces of the data, for a quick forward pass."""
        return self.on_piece(self.sample_nodes)

    def on_piece(self, nodes: np.ndarray) -> Plan:
        return replace(self, data=self.task.level.piece(nodes))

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
            return self.task.level.row_width or self.task.target.width
        if self.config.objective == "masked":
            dense = self.vocabulary.one_hot_width + self.vocabulary.numeric_width
            return self.vocabulary.width if self.vocabulary.sparse_attributes else dense
        return 1

    @cached_property
    @torch.no_grad()
    def encoding_width(self) -> int:
        return self.new_model().eval().encode(self.sample.everything()).shape[1]

    @cached_property
    @torch.no_grad()
    def reads_edges(self) -> bool:
        """Whether the network's outputs would depend on edge features, if it were given them."""
        if self.is_u2gnn:
            return True
        if not self.vocabulary.edges:
            config = self.config.replace(edges=True)
            vocabulary = Vocabulary.fit(self.data, config)
            with_edges = replace(self, config=config, vocabulary=vocabulary, init=None)
            return bool(vocabulary.edges) and with_edges.reads_edges
        model, batch = self.new_model().eval(), self.sample.everything()
        assert batch.edge_attr is not None
        edges = [tokens + 1 for tokens in batch.edges]
        altered = replace(batch, edge_attr=batch.edge_attr + 1, edges=edges)
        outputs = []
        for given in batch, altered:
            with seeded(0):
                outputs.append(copy.deepcopy(model)(given))
        return not torch.equal(*outputs)

    @property
    def input_sentence(self) -> str:
        """Say what the network reads."""
        if self.vocabulary.edges and not self.reads_edges:
            return replace(self.vocabulary, edges=None).sentence
        return self.vocabulary.sentence

    @property
    def step_nodes(self) -> float:
        """About how many nodes one step encodes at each hop."""
        if self.config.has_table:
            return min(self.config.batch_size, self.data.num_nodes)
        return self.task.level.step_nodes(self.config)

    def members(self, folds: int) -> int:
        """Count the networks that each fold trains, so that there are `ensemble` in all."""
        return math.ceil(self.config.ensemble / folds) if folds else 1

    @cached_property
    def unused(self) -> set[str]:
        """The settings that have no effect with this data, this model and this objective."""
        config, data, level = self.config, self.data, self.task.level
        unused = {
            name
            for name, option in OPTIONS.items()
            if option.only not in ("", config.mode)
            or (option.objectives and config.objective not in option.objectives)
        }
        has_classes = bool(data.classes) and data.level != "links"
        brings_validation = data.own_splits is not None and (data.own_splits == 2).any()
        has_effect = {
            "atom_features": data.atom_features is not None,
            "degree_buckets": bool(self.vocabulary.degrees),
            "max_labels": bool(self.vocabulary.labels),
            "positions": self.vocabulary.positions is not None or not config.positions,
            "edges": self.reads_edges,
            "scale_sums": level.pooled,
            "log_scale": not data.classes and bool(with_log_scale(data, True).log_target_names),
            "class_weights": has_classes,
            "label_smoothing": bool(data.classes) and not self.loss,
            "self_training": self.task.supports_self_training and not self.loss,
            "identity_init": self.is_u2gnn and not self.init,
            "non_edges": data.level == "links",
            "selection": config.burn_in < 1,
            "validation": not brings_validation,
        }
        if not level.pooled:  # the probe of nodes does not learn from the validation nodes
            unused.discard("validation")
        unused |= {name for name, effective in has_effect.items() if not effective}
        if not self.is_u2gnn:
            read = set(keywords_of(self.builder))
            if self.new_model().reads.sequences:
                read |= {"neighbors", "hops", "exact_neighbors"}
            if not self.supervised:
                read |= {"width", "scale_sums"}
            unused |= {name for name, option in OPTIONS.items() if option.network} - read
        return unused

    def everything(self) -> Batch:
        """Put all the items in one batch, as at prediction time."""
        level = self.task.level
        return level.batch(self.inputs, np.arange(len(level)), None, Reads())

    def new_model(self, fold: int = FINAL, repeat: int = 0) -> Wrapped:
        """Build a model whose initial weights follow from the seed and the fold."""
        with seeded(stream(self.config.seed + repeat, fold, 0, "weights")):
            network = self._u2gnn() if self.is_u2gnn else self._other_network()
            model: Wrapped
            if isinstance(network, u2gnn.U2GNN):
                model = WrappedU2GNN(network, self.vocabulary.width, self.outputs)
            else:
                model = WrappedNetwork(
                    network, self.outputs, self.sample.everything(), self.supervised
                )
            model = model.with_readout(self.task.level.readout())
        return model.to(self.dtype) if self.dtype else model

    def _u2gnn(self) -> nn.Module:
        config, features = self.config, self.vocabulary.width
        network = (self.builder or u2gnn.U2GNN)(
            features,
            self.outputs,
            config.steps,
            config.hidden,
            config.coordinates,
            edge_features=self.vocabulary.edge_width,
            **{name: getattr(config, name) for name in _SHAPING},
        )
        if config.identity_init:
            start_as_mean(network)
        return network

    def _other_network(self) -> nn.Module:
        """Build a network other than U2GNN, with the settings that its constructor names."""
        assert self.builder
        features, known = self.vocabulary.width, self.config.to_dict()
        known |= {"edge_features": self.vocabulary.edge_width, "mean_size": self.mean_size}
        known["whole_graphs"] = self.task.level.pooled
        keywords = {name: known[name] for name in keywords_of(self.builder)}
        # Without targets there is no number of outputs to ask for, so it is a width to encode in.
        outputs = self.outputs if self.supervised else self.config.width or 32
        try:
            inspect.signature(self.builder).bind(features, outputs, **keywords)
        except (TypeError, ValueError) as error:
            raise LabError(
                f"A network is built as {self.name}(features, outputs), but: {error}. Give its "
                "other arguments defaults, or set them with functools.partial."
            ) from error
        network = self.builder(features, outputs, **keywords)
        if not isinstance(network, nn.Module):
            raise LabError(
                f"{self.name}(features, outputs) must give a torch.nn.Module; got {network!r:.60}."
            )
        return network

    def learner(self, fold: Fold | None = None, repeat: int = 0) -> Learner:
        """Set up one fold's training, by default on every item. Scalers see only its items."""
        level = self.task.level
        if fold is None:
            items = self.task.target.labelled if self.supervised else np.arange(len(level))
            empty = np.empty(0, np.int64)
            fold = Fold(FINAL, items, validation=empty, test=empty)
        model = self.new_model(fold.number, repeat)
        inputs = self.inputs.on(level.seen_by(fold.train))
        model.shift, model.spread = inputs.scalers(level.visible_nodes(fold.train))
        if self.config.scale_sums:
            model.holder.sum_scale.fill_(1 / level.mean_size(fold.train))
        if self.supervised:
            scale = self.task.target.scale(fold.train)
            model.output_shift, model.output_spread = map(torch.from_numpy, scale)
        self._start_from_init(model)
        train = np.arange(self.data.num_nodes) if self.config.has_table else fold.train
        return Learner(self, fold.number, repeat, model, inputs, train, fold.validation, fold.test)

    def require_freezable(self) -> None:
        if self.config.freeze and self.supervised and not (self.init or self.is_u2gnn):
            raise LabError(f"To freeze {self.name}, give the run to start from as init.")

    def _start_from_init(self, model: Wrapped) -> None:
        weights = model.stored()
        for name, values in (self.init or {}).items():
            given = torch.tensor(values)
            weights[name].copy_(torch.where(given.isnan(), weights[name], given))
        if self.config.freeze and self.supervised:
            self.require_freezable()
            for name, x in model.network.named_parameters():
                x.requires_grad_(name not in self.init if self.init else name.startswith("head."))


_COPIES = 6  # of each weight: its start, value, gradient, Adam's two moments, and the best so far


def require_memory(plan: Plan, folds: int) -> None:
    """Refuse settings that cannot fit, by a low estimate of the weights and one step's values."""
    if not plan.is_u2gnn:
        return
    config, data = plan.config, plan.data
    width = config.width or plan.vocabulary.width
    weights = config.hops * width * (3 * width + 2 * config.hidden)
    if config.has_table:
        weights += data.num_nodes * width
    models = max(1, folds * plan.supervised) * config.repeats

    tokens = config.neighbors + 1
    engine = not (
        plan.builder or plan.loss or config.trainer == "autograd" or config.preset == "full"
    )
    if engine:  # it holds equal tokens once
        tokens = min(tokens, data.degrees.mean() + 1)
    computed_tokens = (config.steps - 1) * tokens + 1
    per_sequence = computed_tokens * (config.hidden + 10 * width) + 3 * tokens * width
    activations = config.hops * plan.step_nodes * per_sequence

    need = 4.0 * (_COPIES * models * weights + activations)  # four bytes for each number
    free = free_memory(config.device)
    if need > free:
        raise LabError(
            f"These settings need at least {need / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} "
            "GB is free. Lower batch_size, hidden, steps, neighbors, hops or width."
        )


def free_memory(device: str) -> float:
    if device != "cpu":  # what torch has reserved here is free for it to use again
        number = torch.device(device).index or 0
        return torch.cuda.mem_get_info(number)[0] + torch.cuda.memory_reserved(number)
    import psutil

    return psutil.virtual_memory().available
