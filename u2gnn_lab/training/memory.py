"""Whether training will fit in memory, worked out from the settings before anything is built."""

from __future__ import annotations

import numpy as np
import torch

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.training.setup import Setup

_COPIES = 7  # of each weight: its start, value, gradient, Adam's two moments, and the best so far
_TO_LOWER = "group_size", "batch_size", "hidden", "steps", "neighbors", "hops", "width", "folds"


def require_memory(setup: Setup, folds: int) -> None:
    config = setup.config
    models = max(1, folds * setup.supervised) * config.repeats
    if not setup.is_u2gnn:
        return
    need, free = estimate(setup, config, models), free_memory(config.device)
    if need <= free:
        return
    advice = []
    for name in _TO_LOWER:  # each setting that is enough by itself, at the largest value that is
        value = getattr(config, name)
        while (value := value // 2) >= (4 if name in ("width", "folds") else 1):
            fewer = models * value // config.folds if name == "folds" else models
            if estimate(setup, config.replace(**{name: value}), fewer) < 0.7 * free:
                advice.append(f"{name}={value}")
                break
    if not config.width and estimate(setup, config.replace(width=64), models) < free:
        advice.append("width=64")
    how = f"Set {' or '.join(advice)}" if advice else f"Lower {', '.join(_TO_LOWER[:5])}"
    raise LabError(
        f"These settings need about {need / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
        f"free. {how}."
    )


def free_memory(device: str) -> float:
    if device != "cpu":
        return torch.cuda.get_device_properties(torch.device(device).index or 0).total_memory
    import psutil

    return psutil.virtual_memory().available


def estimate(setup: Setup, config: Config, models: int) -> float:
    """Bytes: every model's weights, and what one step keeps for its way back."""
    data, features = setup.data, setup.vocabulary.width
    d, length = config.width or features, config.neighbors + 1
    weights = config.hops * d * (3 * d + 2 * config.hidden) + features * config.width
    weights += data.num_nodes * d * config.has_table

    plain = config.trainer == "autograd" or setup.builder is not None or setup.loss is not None
    tokens = float(length)
    if not (plain or config.coordinates or config.block_dropout):  # equal ones are held once
        one_hot = setup.vocabulary.one_hot_width
        kinds = one_hot if one_hot == features - len(setup.vocabulary.anchors) else length
        most = min(length, kinds if config.hops == 1 and not config.edges else length)
        tokens = float(np.minimum(data.degrees + 1, most).mean())
    last = tokens if plain else 1
    each = ((config.steps - 1) * tokens + last) * (config.hidden + 10 * d) + 3 * tokens * d
    each += ((config.steps - 1) * tokens + last) * tokens * (2 * config.heads + 4)

    if setup.task.level.pooled and not config.has_table:
        nodes = max(min(config.batch_size, len(data)) * data.sizes.mean(), data.sizes.max())
        sequences = config.hops * nodes
    else:
        trees = (config.batch_size * length**hop for hop in range(config.hops))
        sequences = sum(min(tree, data.num_nodes) for tree in trees)
    at_once = min(models, 2 if plain else config.group_size if setup.supervised else 1)
    return 4.0 * (_COPIES * models * weights + at_once * sequences * each)
