"""A GPU for machines without one: CPU numbers inside tensors that claim another device.

It enforces CUDA's rules. Operands share a device. A captured step runs nothing, may not talk to
the host, and is replayed on the very memory that it was recorded with. It says nothing of speed,
memory, streams, or whether CUDA has a kernel for an operation.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
import torch._dynamo  # it looks over torch.cuda as it loads, so that must come before the patches
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CARD = torch.device("meta")  # the one other device that every build of torch knows
_COPIES = aten.copy_.default, aten._to_copy.default
_READS_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


def _no_card(*_, **__):
    return None


class OnCard(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        shell = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=CARD
        )
        shell.held = held
        return shell

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError("A simulated GPU's tensor was used outside its simulation.")


class SparseOnCard(OnCard):
    """A wrapper cannot have a sparse layout, so this one holds dense numbers and its entries."""

    is_sparse = True

    @staticmethod
    def of(indices, values, shape, **_):
        x = SparseOnCard(values.held.new_zeros(shape).index_put(tuple(indices.held), values.held))
        x.indices, x.values, x.to_dense = lambda: indices, lambda: values, lambda: x * 1
        return x


def _is_card(device):
    return isinstance(device, str | torch.device) and str(device).startswith(("cuda", "meta"))


class _SparseAdam(torch.optim.SparseAdam):
    """A wrapper cannot be a sparse tensor, so sparse gradients go to the numbers that it holds."""

    def __init__(self, rows, rate):
        super().__init__([getattr(x, "held", x).requires_grad_() for x in rows], rate)


class _AdamW(torch.optim.AdamW):
    """torch keeps a list of devices with the fused kernel, and the stand-in is not on it."""

    def __init__(self, *arguments, fused, **keywords):
        super().__init__(*arguments, foreach=True, **keywords)


class Graph:
    def __init__(self):
        self.tape, self.replays = [], 0

    def replay(self):
        self.replays += 1
        with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, args, kwargs, results in self.tape:
                again = tree_leaves(operation(*args, **kwargs))
                for recorded, new in zip(tree_leaves(results), again, strict=True):
                    if torch.is_tensor(recorded) and recorded is not new:
                        recorded.copy_(new)


class Card(TorchDispatchMode):
    """Use as `with Card().installed():`. Modes are a thread's own, so each thread needs one."""

    def __init__(self):
        super().__init__()
        self.graphs, self.capturing, self.overwritten = weakref.WeakSet(), None, []
        self.pools = []
        self.counts = Counter()  # of copies from the host, waits for the card, and operations

    @contextmanager
    def installed(self):
        stream = SimpleNamespace(wait_stream=lambda other: None)
        nothing = dict.fromkeys(("set_stream", "empty_cache", "set_rng_state"), lambda *_: None)
        cuda = nothing | {
            "is_available": lambda: True,
            "device_count": lambda: 1,
            "get_device_properties": lambda _: SimpleNamespace(uuid=id(self), total_memory=16e9),
            "mem_get_info": lambda _: (9e9, 16e9),
            "memory_reserved": lambda _: 0,
            "get_device_name": lambda _: "Simulated GPU",
            "get_rng_state": lambda _: None,
            "manual_seed": lambda _: None,
            "Stream": lambda _: stream,
            "current_stream": lambda: stream,
            "device": nullcontext,
            "stream": nullcontext,
            "graph_pool_handle": object,
            "CUDAGraph": Graph,
            "graph": self.capture,
            "is_current_stream_capturing": lambda: self.capturing is not None,
        }
        with ExitStack() as stack:
            stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
            # In a build for CUDA, the optimisers would otherwise ask the real driver.
            stack.enter_context(mock.patch("torch.accelerator.current_accelerator", _no_card))
            stack.enter_context(mock.patch("torch.optim.SparseAdam", _SparseAdam))
            stack.enter_context(mock.patch("torch.optim.AdamW", _AdamW))
            for mode in _Placing(self), self:
                stack.enter_context(mode)
            yield self

    @contextmanager
    def capture(self, graph, pool, stream, error_mode):
        self.capturing = graph
        self.graphs.add(graph)
        self.pools.append(pool)
        try:
            yield
        finally:
            self.capturing = None
            with torch.no_grad():
                while self.overwritten:  # a capture only records
                    tensor, before = self.overwritten.pop()
                    tensor.copy_(before)

    def talk_to_host(self, what):
        if self.capturing:
            raise RuntimeError(f"operation not permitted when stream is capturing: {what}")

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        given = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        on_host = [x for x in given if not isinstance(x, OnCard)]
        to_card = len(on_host) < len(given)
        if kwargs.get("device") is not None:
            to_card = _is_card(kwargs["device"])
        if len(on_host) == len(given) and not to_card:
            return operation(*args, **kwargs)

        if operation in _COPIES:
            if on_host or not to_card:
                self.talk_to_host("a copy to or from the host")
                self.counts["copies"] += to_card
                self.counts["waits"] += not (to_card and kwargs.get("non_blocking"))
        elif len(on_host) < len(given) and any(x.dim() for x in on_host):
            raise RuntimeError(f"Expected all tensors to be on the same device: {operation}")
        masked = operation is not aten.index.Tensor or any(x.dtype == torch.bool for x in given[1:])
        if _READS_VALUES & set(operation.tags) and masked:
            self.talk_to_host(operation)
            self.counts["waits"] += 1
        self.counts["operations"] += not operation.is_view
        if kwargs.get("device") is not None:
            kwargs["device"] = torch.device("cpu")

        shells = {id(getattr(x, "held", x)): x for x in given}
        results = self._run(operation, *tree_map_only(OnCard, lambda x: x.held, (args, kwargs)))

        def placed(x):
            if operation._schema.is_mutable and id(x) in shells:
                return shells[id(x)]
            return OnCard(x) if to_card else x

        return tree_map_only(Tensor, placed, results)

    def _run(self, operation, args, kwargs):
        if not self.capturing or operation.is_view:
            return operation(*args, **kwargs)
        names = [one.name for one in operation._schema.arguments]
        values = dict(zip(names, args, strict=False)) | kwargs
        for one in operation._schema.arguments:
            if one.alias_info and one.alias_info.is_write:
                self.overwritten += [(x, x.clone()) for x in tree_leaves(values[one.name])]
        results = operation(*args, **kwargs)
        self.capturing.tape.append((operation, args, kwargs, results))
        return results


class _Placing(TorchFunctionMode):
    """Turns "cuda" into the stand-in device before torch looks for a driver."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is Tensor.to:
            args = tuple(CARD if _is_card(one) else one for one in args)
        if _is_card(kwargs.get("device")):
            kwargs["device"] = CARD
            if function in (torch.tensor, torch.as_tensor):
                return function(*args, **kwargs | {"device": "cpu"}).to(CARD)
        first = args[0] if args else None
        if isinstance(first, OnCard):
            if function is torch.nn.functional.embedding and kwargs["sparse"]:
                return function(first.cpu(), args[1].held.requires_grad_(), **kwargs).to(CARD)
            if function is torch.sparse_coo_tensor:
                return SparseOnCard.of(*args, **kwargs)
            if function is Tensor.new_tensor:
                return first.held.new_tensor(*args[1:], **kwargs).to(CARD)
            if function is Tensor.tolist:
                return first.cpu().tolist()
            if function in (Tensor.numpy, Tensor.__array__):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return function(*args, **kwargs)
