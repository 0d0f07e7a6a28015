"""Attention, explanations and maps of embeddings, as arrays and data frames."""

from u2gnn_lab._util import lazy_exports

_EXPORTS = {
    "attribution": ["importance", "importances", "substructures"],
    "fidelity": ["Faithfulness", "faithfulness", "motif_recovery"],
    "inspection": ["Inspection", "inspect"],
    "projection": ["Projection", "project"],
    "space": ["nearest"],
    "statistics": ["entropy", "label_attention", "same_class_attention"],
    "trace": ["Arithmetic"],
}

__all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
