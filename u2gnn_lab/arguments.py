"""The first two arguments of `train`, `compare`, `audit` and `sweep`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from u2gnn_lab.config import OPTIONS, PRESETS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.load import as_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.training.setup import with_task


def data_and_config(
    data: Any, second: Any, settings: Mapping[str, Any]
) -> tuple[GraphDataset, Config]:
    """`second` is a `Config`, a dict or a JSON file of settings, or else the graphs' labels."""
    config, labels = Config(), None
    if isinstance(second, Config):
        config = second
    elif isinstance(second, str) and second in PRESETS:
        raise LabError(f"To use that preset, write preset={second!r}.")
    elif isinstance(second, str | os.PathLike):
        config = Config.load(second)
    elif isinstance(second, Mapping) and not _by_id(second, data):
        config = config.replace(**{str(name): value for name, value in second.items()})
    elif hasattr(second, "__len__"):
        labels = second
    elif second is not None:
        raise LabError(
            f"The second argument is a Config, a dict or a JSON file of settings, or the labels; "
            f"got {second!r:.60}. Anything else needs its name, as in model=."
        )
    config = config.replace(**settings)
    return with_task(as_dataset(data, labels), config), config


def _by_id(mapping: Mapping, data: Any) -> bool:
    """Whether these are labels under the graphs' ids."""
    ids = data if isinstance(data, Mapping) else getattr(data, "graph_ids", ())
    return any(name in mapping and name not in OPTIONS for name in ids)
