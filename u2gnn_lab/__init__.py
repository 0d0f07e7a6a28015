"""U2GNN Lab: learn, teach and test a self-attention graph neural network.

Names are imported on first use, so that `import u2gnn_lab` does not wait for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Config": "config",
    "GraphDataset": "data.dataset",
    "LabError": "errors",
    "LabWarning": "errors",
    "Run": "run",
    "Score": "evaluation.metrics",
    "load_dataset": "data.load",
    "load_run": "run",
    "train": "run",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
