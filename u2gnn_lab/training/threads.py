"""How many threads training uses."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from u2gnn_lab.engine.inputs import Inputs

_WORTH_SHARING = 40_000_000  # products of the feed-forward layer in one step, before merging


@contextmanager
def suitable_threads(inputs: Inputs, models: int) -> Iterator[None]:
    """Keep small steps on one thread.

    More threads gain them little, and on a busy machine every small operation then waits for a
    thread that is not running, which can make training a hundred times slower.
    """
    config, threads = inputs.config, torch.get_num_threads()
    nodes = config.batch_size * (1 if config.has_table else inputs.data.sizes.mean())
    products = config.steps * (config.width or inputs.vocabulary.width) * config.hidden
    if models * nodes * config.hops * products < _WORTH_SHARING:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
