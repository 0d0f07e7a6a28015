"""One interface to every network, so that no other code needs to know which kind it has."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from u2gnn_lab.errors import LabError
from u2gnn_lab.model import u2gnn
from u2gnn_lab.model.batch import Batch, Reads, with_values

_TOKENS_AT_ONCE, _LAZY_NUMBERS_AT_ONCE = 16_384, 8_000_000


class Call(NamedTuple):
    name: str
    arguments: tuple
    result: Any


@contextmanager
def recording(modules: Mapping[str, nn.Module]) -> Iterator[list[Call]]:
    """Record the arguments and results of these modules' calls in this thread, as they end."""
    calls: list[Call] = []
    thread = threading.get_ident()

    def record(name: str, module: nn.Module, arguments: tuple, result: Any) -> None:
        if threading.get_ident() == thread:
            calls.append(Call(name, arguments, result))

    hooks = [modules[name].register_forward_hook(partial(record, name)) for name in modules]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()


class Wrapped(nn.Module):
    """A network, and the scalers that were measured for it. Calling it gives a batch's outputs.

    Every network reads standardised features, and never `y`.
    """

    network: Any
    reads, uses_dgl = Reads(), False
    output_shift: Tensor
    output_spread: Tensor
    shift: Tensor
    spread: Tensor

    def __init__(self, network: nn.Module, features: int, outputs: int) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("output_shift", torch.zeros(outputs, dtype=torch.float64))
        self.register_buffer("output_spread", torch.ones(outputs, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    @property
    def holder(self) -> Any:
        """Return the module that has `sum_scale` and `head`."""
        return self

    def with_readout(self, readout: nn.Module | None) -> Self:
        """Add a link task's readout, which turns the nodes' rows into two scores for a pair."""
        if readout is not None:
            self.pairs = readout
            self.output_shift, self.output_spread = self.output_shift[:2], self.output_spread[:2]
        return self

    def for_items(self, rows: Tensor, batch: Batch) -> Tensor:
        """Turn the network's rows into the outputs that the batch asks for."""
        rows = batch.targeted(rows)
        return rows if batch.pairs is None else self.pairs(rows, batch)

    def standardised(self, x: Tensor) -> Tensor:
        if not x.is_sparse:
            return (x - self.shift) / self.spread
        columns = x.indices()[1]  # the columns that are shifted have an entry in every row
        return with_values(x, (x.values() - self.shift[columns]) / self.spread[columns])

    def encode(self, batch: Batch) -> Tensor:
        """Encode each node that the batch asks about."""
        raise NotImplementedError

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Compute the items' embeddings, and their outputs."""
        raise NotImplementedError

    def in_units(self, outputs: Tensor) -> Tensor:
        """Convert outputs to the target's units, on the CPU."""
        return outputs.cpu().double() * self.output_spread.cpu() + self.output_shift.cpu()

    def for_size(self, batch: Batch) -> Self:
        """Return this model, or a copy that computes this batch in less memory."""
        return self

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        """Give a network that learned without targets a linear probe of its embeddings."""
        head = nn.utils.skip_init(nn.Linear, weight.shape[1], len(bias))
        head.load_state_dict({"weight": weight, "bias": bias})
        self.holder.head = head
        self.output_shift, self.output_spread = bias.double() * 0, bias.double() * 0 + 1

    def stored(self) -> dict[str, Tensor]:
        """Return the network's `state_dict`, with the wrapper's tensors under `around.`."""
        names = ((name, x) for name, x in self.state_dict().items() if torch.is_tensor(x))
        return {f"around.{name}".removeprefix("around.network."): x for name, x in names}

    def load_stored(self, tensors: Mapping[str, Tensor]) -> None:
        weights = self.stored()
        differing = weights.keys() ^ tensors.keys()
        differing |= {n for n in weights if n in tensors and weights[n].shape != tensors[n].shape}
        if differing:
            raise LabError(f"its weights do not fit, starting with {min(differing)}")
        for name, x in tensors.items():
            weights[name].copy_(x)


class WrappedU2GNN(Wrapped):
    """`U2GNN` or a subclass. One that overrides `encode` or `forward` gets no shortcuts."""

    def __init__(self, network: u2gnn.U2GNN, features: int, outputs: int) -> None:
        super().__init__(network, features, outputs)
        kind = type(network)
        if (kind.encode, kind.forward) == (u2gnn.U2GNN.encode, u2gnn.U2GNN.forward):
            sparse = kind.read is u2gnn.U2GNN.read and type(network.project) is nn.Linear
            self.reads, network.last_tokens = Reads(edge_index=False, sparse=sparse), u2gnn.CENTRE
            network.lazy_tokens = network.steps == 1 and _only_stock_layers_read_tokens(network)

    @property
    def holder(self) -> Any:
        return self.network

    def forward(self, batch: Batch) -> Tensor:
        x, pooling = self.standardised(batch.x), batch.pooling(len(batch.sequences[-1]))
        return self.for_items(self.network(x, batch.sequences, *pooling, edges=batch.edges), batch)

    def whole(self) -> WrappedU2GNN:
        """Make a view of the same layers that computes every token's attention weights."""
        view = copy.copy(self)
        view._modules = self._modules | {"network": copy.copy(self.network)}
        view.network.last_tokens, view.network.lazy_tokens = u2gnn.ALL, False
        return view

    def attend(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Call `U2GNN.encode` on the batch."""
        return self.network.encode(self.standardised(batch.x), batch.sequences, edges=batch.edges)

    def encode(self, batch: Batch) -> Tensor:
        return batch.targeted(self.attend(batch)[0])

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with recording({"head": self.network.head}) as calls:
            outputs = self(batch)
        if not calls:
            return outputs, outputs
        sums = calls[-1].arguments[0].chunk(2 if self.network.mean_pool else 1, dim=-1)[0]
        embeddings = batch.targeted(sums / self.network.sum_scale)
        return embeddings if len(embeddings) == len(outputs) else outputs, outputs

    def for_size(self, batch: Batch) -> Self:
        sequences = batch.sequences[0]
        if sequences.numel() <= _TOKENS_AT_ONCE:
            return self
        if self.network.lazy_tokens:  # a node then holds its links, and one row of each layer
            widest = max(len(x) for x in self.network.blocks.parameters() if x.ndim)
            if len(sequences) * (16 * sequences.shape[1] + widest) <= _LAZY_NUMBERS_AT_ONCE:
                return self
        sliced = copy.deepcopy(self)
        wanted = self.network.last_tokens if self.network.steps == 1 else u2gnn.ALL
        for block in sliced.network.blocks:
            block.forward = partial(_in_slices, partial(u2gnn.compute, wanted, copy.copy(block)))
        return sliced


def _only_stock_layers_read_tokens(network: u2gnn.U2GNN) -> bool:
    """Check that no user's layer or backward hook, which may have its own gradient, reads them."""
    layers = nn.ModuleList([network.blocks, network.edge_embeddings]).named_modules()
    return all(
        type(layer).__module__.startswith(("torch.nn.", u2gnn.__name__))
        and not layer._backward_hooks
        for name, layer in layers
        if "transition" not in name
    )


def _in_slices(forward: Any, h: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """Compute a block a few sequences at a time, since they do not affect each other."""
    size, results = max(1, _TOKENS_AT_ONCE // h.shape[1]), list[Tensor]()
    for start in range(0, len(h), size):
        rows = slice(start, start + size)
        parts = forward(h[rows], *(x[rows] if getattr(x, "ndim", 0) > 2 else x for x in rest))
        results = results or [part.new_empty(len(h), *part.shape[1:]) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return tuple(results)


class WrappedNetwork(Wrapped):
    """Any other module. To learn its shape, a copy that is then thrown away reads a `sample`.

    Its node encodings are what its last layer with a row for each node gives. Its embeddings are
    what its last layer with weights and a row for each item reads. Without `supervised`, only the
    node encodings count, and they are summed and read out here.
    """

    sum_scale: Tensor

    def __init__(self, network: nn.Module, outputs: int, sample: Batch, supervised: bool) -> None:
        super().__init__(network, sample.x.shape[1], outputs)
        self.register_buffer("sum_scale", sample.x.new_ones(1))
        self.supervised, name = supervised, type(network).__name__
        tried = replace(sample, sequences=None, edges=None)  # type: ignore[arg-type]
        try:
            layers, calls = self._try(tried)
        except Exception:  # it reads the sequences, or else it raises this again
            tried = replace(sample)
            layers, calls = self._try(tried)
        reads_sparse = getattr(network, "reads_sparse", False)
        self.reads = Reads(True, tried.sequences is not None, reads_sparse)
        self.uses_dgl, result = tried.used_dgl, calls[-1].result
        rows = sample.pooling(sample.num_nodes)[1]
        each = "node" if rows == sample.num_nodes != sample.num_graphs else "graph"
        if supervised and getattr(result, "shape", None) != (rows, outputs):
            got = tuple(result.shape) if torch.is_tensor(result) else type(result).__name__
            raise LabError(
                f"{name}.forward must return a row of {outputs} outputs for each {each}. For "
                f"{rows} {each}s it gave {got}."
            )
        per_node = [call for call in calls if _has_rows(call.result, sample.num_nodes)]
        per_item = [
            call
            for call in calls
            if call.arguments and _has_rows(call.arguments[0], rows)
            if getattr(getattr(layers[call.name], "weight", None), "ndim", 0) == 2
            or (each == "node" and list(layers[call.name].parameters()))
        ]
        self.node_layer = per_node[-1].name if per_node else None
        self.item_layer = per_item[-1].name if per_item else None
        if not supervised:
            if not per_node:
                raise LabError(
                    f"To learn without targets, {name} needs a layer that gives a row for each "
                    "node."
                )
            self.head = nn.Linear(per_node[-1].result.shape[1], outputs)

    @torch.no_grad()
    def _try(self, sample: Batch) -> tuple[dict[str, nn.Module], list[Call]]:
        trial = copy_of(self.network).eval()
        layers = dict(trial.named_modules())
        with recording(layers) as calls:
            trial(sample)
        adopt_lazy_weights(self.network, trial)
        return layers, calls

    def forward(self, batch: Batch) -> Tensor:
        return self.for_items(self._run(batch), batch) if self.supervised else self.read(batch)[1]

    def encode(self, batch: Batch) -> Tensor:
        if self.node_layer is None:
            return batch.targeted(self.standardised(batch.x).to_dense())
        with recording({"": self.network.get_submodule(self.node_layer)}) as calls:
            self._run(batch)
        results = [call.result for call in calls if _has_rows(call.result, batch.num_nodes)]
        return batch.targeted(results[-1])

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.supervised:
            encodings = self.encode(batch)
            embeddings = u2gnn.sum_pool(encodings, *batch.pooling(len(encodings)))
            return embeddings, self.head(embeddings * self.sum_scale)
        if self.item_layer is None:
            outputs = self(batch)
            return outputs, outputs
        with recording({"": self.network.get_submodule(self.item_layer)}) as calls:
            outputs = self(batch)
        return batch.targeted(calls[-1].arguments[0].to_dense()), outputs

    def _run(self, batch: Batch) -> Tensor:
        return self.network(replace(batch, x=self.standardised(batch.x), y=None, items=None))


def lazy_names(module: nn.Module) -> list[str]:
    """List the weights and buffers that wait for a first call to learn their size."""
    return [name for name, x in module.state_dict(keep_vars=True).items() if is_lazy(x)]


def copy_of(module: nn.Module) -> Any:
    """Make a deep copy, also of a lazy norm's statistics, which torch alone cannot copy."""
    lazy = [buffer for buffer in module.buffers() if is_lazy(buffer)]
    return copy.deepcopy(module, {id(x): nn.UninitializedBuffer() for x in lazy})


def adopt_lazy_weights(module: nn.Module, called_copy: nn.Module) -> None:
    """Give a module with lazy layers all the weights of a copy that has been called.

    A lazy layer's bias has its size from the start, but no values until that call.
    """
    if not lazy_names(module):
        return
    never_called = lazy_names(called_copy)
    if never_called:
        raise LabError(
            f"{never_called[0]} belongs to a lazy layer that is not called in eval mode, so its "
            "size is unknown. Give that layer its input size."
        )
    module.load_state_dict(called_copy.state_dict())


def _has_rows(x: Any, rows: int) -> bool:
    return torch.is_tensor(x) and x.is_floating_point() and x.ndim == 2 and len(x) == rows
