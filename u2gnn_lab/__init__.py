"""U2GNN Lab: learn, teach and test a self-attention graph neural network.

Names are imported on first use, so that `import u2gnn_lab` does not wait for torch.
"""

from importlib import import_module
from typing import Any

from u2gnn_lab._util import (
    edits,  # noqa: F401 (it notes the files as they are now)
    lazy_exports,
)

__version__ = "0.3.0"

_EXPORTS = {
    "config": ["Config"],
    "data.catalogue": ["list_datasets"],
    "data.dataset": ["GraphDataset"],
    "data.load": ["example_path", "load_dataset"],
    "errors": ["LabError", "LabWarning"],
    "estimators": ["U2GNNClassifier", "U2GNNEmbedder", "U2GNNRegressor"],
    "evaluation.scores": ["Score"],
    "experiments.audit": ["Audit", "audit"],
    "experiments.compare": ["compare"],
    "experiments.comparison": ["Comparison"],
    "experiments.label_curve": ["LabelCurve", "label_curve"],
    "experiments.ranking": ["Ranking", "published"],
    "experiments.report": ["load_result"],
    "experiments.sweep": ["Sweep", "sweep"],
    "runs.model": ["Model"],
    "runs.model_file": ["load_model"],
    "runs.run": ["Run", "load_run"],
    "runs.train": ["train"],
}

__all__, _find, __dir__ = lazy_exports(__name__, _EXPORTS)


def __getattr__(name: str) -> Any:
    if name in ("explain", "export", "figures", "parts"):
        return import_module(f"{__name__}.{name}")
    return _find(name)
