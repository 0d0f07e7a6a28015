"""Runs a training step as a CUDA graph: one launch instead of hundreds."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from dataclasses import replace

import torch

from u2gnn_lab.engine.layout import Packed
from u2gnn_lab.errors import out_of_memory, warn

_ONE_CAPTURE = threading.Lock()  # torch allows one in a process, however many GPUs it has


class Pool:
    """The memory and the stream of graphs that never run at the same time."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.handle, self.failed = torch.cuda.graph_pool_handle(), False


class Replay:
    """A step that works in place runs as usual the first time it has a shape, and is then replayed.

    It keeps no reference to the function, or its trainer could be freed only by the garbage
    collector, and freeing a graph during another's capture breaks that capture.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Packed]] = {}

    def __call__(self, take: Callable[[Packed], None], batch: Packed) -> None:
        shape = tuple(batch.rows.values())
        with torch.cuda.device(self._pool.device):
            if shape in self._graphs:
                graph, static = self._graphs[shape]
                for name, tensor in batch.tensors.items():
                    static[name].copy_(tensor)
                graph.replay()
            elif self._pool.failed:
                take(batch)
            else:
                self._run_and_record(take, batch, shape)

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
                pool.failed = True
                torch.cuda.set_stream(usual)  # a failed capture does not put it back
                cause = str(error).splitlines()[0]
                warn(f"Steps cannot be replayed as CUDA graphs, so training is slower: {cause}")
            finally:
                if collecting:
                    gc.enable()
