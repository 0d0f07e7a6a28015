"""One face for every network, so that nothing else needs to know which kind it has."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from u2gnn_lab.batch import Batch
from u2gnn_lab.errors import LabError
from u2gnn_lab.model import u2gnn

_TOKENS_AT_ONCE = 16_384


class Call(NamedTuple):
    name: str
    arguments: tuple
    result: Any


@contextmanager
def recording(modules: Mapping[str, nn.Module]) -> Iterator[list[Call]]:
    """What these modules are given and give back in this thread, in the order that they end."""
    calls: list[Call] = []
    thread = threading.get_ident()

    def record(name: str, module: nn.Module, arguments: tuple, result: Any) -> None:
        if threading.get_ident() == thread:
            calls.append(Call(name, arguments, result))

    hooks = [one.register_forward_hook(partial(record, name)) for name, one in modules.items()]
    try:
        yield calls
    finally:
        for hook in hooks:
            hook.remove()


class Wrapped(nn.Module):
    """A network, and the scalers that were measured for it. Calling it gives a batch's outputs."""

    network: Any
    trees = False  # whether it can answer for a node from the neighbours drawn below it alone
    output_shift: Tensor
    output_spread: Tensor

    def __init__(self, network: nn.Module, outputs: int) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("output_shift", torch.zeros(outputs, dtype=torch.float64))
        self.register_buffer("output_spread", torch.ones(outputs, dtype=torch.float64))

    @property
    def holder(self) -> Any:
        """The module that has `shift`, `spread`, `sum_scale` and `head`."""
        return self

    def encode(self, batch: Batch) -> Tensor:
        """A row for each node that the batch asks about."""
        raise NotImplementedError

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The items' embeddings, and their outputs."""
        raise NotImplementedError

    def in_units(self, outputs: Tensor) -> Tensor:
        """Outputs in the target's own units, on the CPU."""
        return outputs.cpu().double() * self.output_spread.cpu() + self.output_shift.cpu()

    def for_size(self, batch: Batch) -> Wrapped:
        """Itself, or a copy that gives the same results for this batch in less memory."""
        return self

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        """Give a network that learned without targets a linear probe of its embeddings."""
        head = nn.utils.skip_init(nn.Linear, weight.shape[1], len(bias))
        head.load_state_dict({"weight": weight, "bias": bias})
        self.holder.head = head
        self.output_shift, self.output_spread = bias.double() * 0, bias.double() * 0 + 1

    def stored(self) -> dict[str, Tensor]:
        """The network's own `state_dict`, and whatever else there is under `around.`."""
        names = ((name, x) for name, x in self.state_dict().items() if torch.is_tensor(x))
        return {f"around.{name}".removeprefix("around.network."): x for name, x in names}

    def load_stored(self, tensors: Mapping[str, Tensor]) -> None:
        own = self.stored()
        differing = [n for n in own.keys() ^ tensors.keys() if not n.startswith("around.output_")]
        differing += [n for n in own.keys() & tensors.keys() if own[n].shape != tensors[n].shape]
        if differing:
            raise LabError(f"its weights do not fit, starting with {min(differing)}")
        for name, x in tensors.items():
            own[name].copy_(x)


class WrappedU2GNN(Wrapped):
    """`U2GNN` or a subclass, which standardises its features itself."""

    def __init__(self, network: nn.Module, outputs: int) -> None:
        super().__init__(network, outputs)
        self.trees = type(network).encode is u2gnn.U2GNN.encode  # type: ignore[attr-defined]

    @property
    def holder(self) -> Any:
        return self.network

    def forward(self, batch: Batch) -> Tensor:
        edges = {"edges": batch.edges} if batch.edges else {}
        if batch.asked is None:
            return self.network(batch.x, batch.sequences, batch.batch, batch.num_graphs, **edges)
        count = len(batch.sequences[-1])  # each node is a graph of its own to the readout
        alone = torch.arange(count, device=batch.x.device)
        return self.network(batch.x, batch.sequences, alone, count, **edges)[batch.asked]

    def attend(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """What `U2GNN.encode` returns."""
        edges = {"edges": batch.edges} if batch.edges else {}
        return self.network.encode(batch.x, batch.sequences, **edges)

    def encode(self, batch: Batch) -> Tensor:
        encodings = self.attend(batch)[0]
        return encodings if batch.asked is None else encodings[batch.asked]

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with recording({"head": self.network.head}) as calls:
            outputs = self(batch)
        if not calls:
            return outputs, outputs
        embeddings = calls[-1].arguments[0] / self.network.sum_scale
        embeddings = embeddings if batch.asked is None else embeddings[batch.asked]
        return embeddings if len(embeddings) == len(outputs) else outputs, outputs

    def for_size(self, batch: Batch) -> Wrapped:
        if batch.sequences[0].numel() <= _TOKENS_AT_ONCE:
            return self
        sliced = copy.deepcopy(self)
        for block in sliced.network.blocks:
            block.forward = partial(_in_slices, block.forward)
        return sliced


def _in_slices(forward: Any, h: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """A block's results, computed a few sequences at a time. They do not affect each other."""
    size, results = max(1, _TOKENS_AT_ONCE // h.shape[1]), list[Tensor]()
    for start in range(0, len(h), size):
        rows = slice(start, start + size)
        parts = forward(h[rows], *(x[rows] if getattr(x, "ndim", 0) > 2 else x for x in rest))
        results = results or [part.new_empty(len(h), *part.shape[1:]) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return tuple(results)


class WrappedNetwork(Wrapped):
    """Any other module. It gets standardised features, and never `y`.

    Its node encodings are what its last layer with a row for each node gives. Its embeddings are
    what its last layer with weights and a row for each item reads. Without `supervised`, only the
    node encodings count, and they are summed and read out here.
    """

    shift: Tensor
    spread: Tensor
    sum_scale: Tensor

    def __init__(self, network: nn.Module, outputs: int, sample: Batch, supervised: bool) -> None:
        super().__init__(network, outputs)
        self.register_buffer("shift", sample.x.new_zeros(sample.x.shape[1]))
        self.register_buffer("spread", sample.x.new_ones(sample.x.shape[1]))
        self.register_buffer("sum_scale", sample.x.new_ones(1))
        self.supervised, layers = supervised, dict(network.named_modules())
        # The first call also gives lazy layers their weights.
        with torch.no_grad(), recording(layers) as calls:
            result = self.eval()._run(sample)
        rows = sample.num_graphs if sample.asked is None else sample.num_nodes
        if supervised and getattr(result, "shape", None) != (rows, outputs):
            each = "graph" if sample.asked is None else "node"
            got = tuple(result.shape) if torch.is_tensor(result) else type(result).__name__
            raise LabError(
                f"{type(network).__name__}.forward must return a row of {outputs} outputs for each "
                f"{each}. For {rows} {each}s it gave {got}."
            )
        per_node = [call for call in calls if _has_rows(call.result, sample.num_nodes)]
        per_item = [
            call
            for call in calls
            if call.arguments and _has_rows(call.arguments[0], rows)
            if getattr(getattr(layers[call.name], "weight", None), "ndim", 0) == 2
            or (sample.asked is not None and list(layers[call.name].parameters()))
        ]
        self.node_layer = per_node[-1].name if per_node else None
        self.item_layer = per_item[-1].name if per_item else None
        if not supervised:
            if not per_node:
                raise LabError(
                    f"To learn without targets, {type(network).__name__} needs a layer that gives "
                    "a row for each node."
                )
            self.head = nn.Linear(per_node[-1].result.shape[1], outputs)

    def forward(self, batch: Batch) -> Tensor:
        return self._asked(self._run(batch), batch) if self.supervised else self.read(batch)[1]

    def encode(self, batch: Batch) -> Tensor:
        if self.node_layer is None:
            return self._asked((batch.x - self.shift) / self.spread, batch)
        with recording({"": self.network.get_submodule(self.node_layer)}) as calls:
            self._run(batch)
        results = [call.result for call in calls if _has_rows(call.result, batch.num_nodes)]
        return self._asked(results[-1], batch)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if not self.supervised:
            embeddings = self.encode(batch)
            if batch.asked is None:
                embeddings = u2gnn.sum_pool(embeddings, batch.batch, batch.num_graphs)
            return embeddings, self.head(embeddings * self.sum_scale)
        if self.item_layer is None:
            return (outputs := self(batch)), outputs
        with recording({"": self.network.get_submodule(self.item_layer)}) as calls:
            outputs = self(batch)
        return self._asked(calls[-1].arguments[0], batch), outputs

    def _run(self, batch: Batch) -> Tensor:
        x = batch.x if batch.sparse_x is not None else (batch.x - self.shift) / self.spread
        return self.network(replace(batch, x=x, y=None))

    @staticmethod
    def _asked(x: Tensor, batch: Batch) -> Tensor:
        return x if batch.asked is None else x[batch.asked]


def _has_rows(x: Any, rows: int) -> bool:
    return torch.is_tensor(x) and x.is_floating_point() and x.ndim == 2 and len(x) == rows
