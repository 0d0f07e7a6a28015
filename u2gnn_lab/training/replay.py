"""Runs a training step as a CUDA graph: one launch instead of hundreds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch

from u2gnn_lab.engine.layout import Batch


class Replay:
    """Wraps a step that works in place. A new shape runs as usual; its repeats are replayed."""

    def __init__(self, step: Callable[[Batch], None], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()  # steps never overlap, so they share memory
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Batch]] = {}

    def __call__(self, batch: Batch) -> None:
        shape = tuple(batch.rows.values())
        with torch.cuda.device(self._device):
            if shape not in self._graphs:
                self._graphs[shape] = self._run_and_record(batch)
                return
            graph, static = self._graphs[shape]
            for name, tensor in batch.tensors.items():
                static[name].copy_(tensor)
            graph.replay()

    def _run_and_record(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, Batch]:
        static = replace(batch, tensors={name: x.clone() for name, x in batch.tensors.items()})
        # The real step doubles as the warm-up that recording needs; recording computes nothing.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(static)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, stream=self._stream):
            self._step(static)
        return graph, static
