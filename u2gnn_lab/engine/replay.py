"""Runs a training step as a CUDA graph: one launch instead of hundreds."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from u2gnn_lab.engine.layout import Packed
from u2gnn_lab.errors import out_of_memory, warn

_ONE_CAPTURE = threading.Lock()  # torch allows one in a process, however many GPUs it has


class Pool:
    """The memory and the stream of graphs that never run at the same time."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.handle = torch.cuda.graph_pool_handle()
        self.off = torch.__version__ < "2.13"  # there, a failed capture can poison the allocator

    def give_up(self, cause: str) -> None:
        self.off = True
        warn(f"Steps cannot be replayed as CUDA graphs, so training is slower: {cause}")


class Replay:
    """A step that works in place runs as usual the first time it has a shape, and is then replayed.

    It keeps no reference to the function, or its trainer could be freed only by the garbage
    collector, and freeing a graph during another's capture breaks that capture.
    """

    def __init__(self, pool: Pool, state: list[Tensor]) -> None:
        """Prepare to replay steps that change only the tensors in `state`."""
        self._pool, self._unchecked = pool, state
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Packed]] = {}

    def __call__(self, take: Callable[[Packed], None], batch: Packed) -> None:
        shape = tuple(batch.rows.values())
        with torch.cuda.device(self._pool.device):
            if self._pool.off:
                take(batch)
            elif shape not in self._graphs:
                self._run_and_record(take, batch, shape)
            elif self._unchecked:
                self._check(take, batch, shape)
            else:
                self._replay(batch, shape)

    def _replay(self, batch: Packed, shape: tuple) -> None:
        graph, static = self._graphs[shape]
        for name, tensor in batch.tensors.items():
            static[name].copy_(tensor)
        graph.replay()

    def _check(self, take: Callable[[Packed], None], batch: Packed, shape: tuple) -> None:
        """Replay this step, undo it, and take it in the ordinary way. The two must agree."""
        state, self._unchecked = self._unchecked, []
        before = [x.clone() for x in state]
        self._replay(batch, shape)
        replayed = [x.clone() for x in state]
        for x, old in zip(state, before, strict=True):
            x.copy_(old)
        take(batch)
        trios = zip(state, replayed, before, strict=True)
        if not all((x - other).norm() <= 0.1 * (x - old).norm() for x, other, old in trios):
            self._pool.give_up("a replayed step differed from an ordinary one")

    def _run_and_record(self, take: Callable[[Packed], None], batch: Packed, shape: tuple) -> None:
        pool, usual = self._pool, torch.cuda.current_stream()
        static = replace(batch, tensors={name: x.clone() for name, x in batch.tensors.items()})
        # The real step doubles as the warm-up that recording needs; recording computes nothing.
        pool.stream.wait_stream(usual)
        with torch.cuda.stream(pool.stream):
            take(static)
        usual.wait_stream(pool.stream)
        with _ONE_CAPTURE:
            collecting = gc.isenabled()
            gc.disable()  # an old traceback may still hold graphs
            try:
                graph = torch.cuda.CUDAGraph()
                # "thread_local" lets other threads go on using their own GPUs meanwhile.
                with torch.cuda.graph(graph, pool.handle, pool.stream, "thread_local"):
                    take(static)
                self._graphs[shape] = graph, static
            except RuntimeError as error:
                if out_of_memory(error):
                    raise
                torch.cuda.set_stream(usual)  # a failed capture does not put it back
                pool.give_up(str(error).splitlines()[0])
            finally:
                if collecting:
                    gc.enable()
