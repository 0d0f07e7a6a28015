"""Plotly figures, shared by the notebooks and the dashboard. Names are imported on first use."""

from u2gnn_lab._util import lazy_exports

# A module must not share its name with a figure: importing it would hide the function.
_EXPORTS = {
    "experiments": ["audit_figure", "comparison_figure", "sweep_figure"],
    "datasets": [
        "class_balance",
        "target_distribution",
        "size_distribution",
        "degree_distribution",
        "gallery",
    ],
    "training": ["curves", "compare_curves", "scores"],
    "errors": ["confusion", "roc", "precision_recall", "calibration", "parity", "residuals"],
    "theme": ["save"],
    "graphs": ["graph"],
    "on_graph": ["attention_graph", "contributions", "contribution_sum", "suggested_links"],
    "weights": [
        "attention_weights",
        "attention_steps",
        "attention_matrix",
        "what_if",
        "attention_arithmetic",
    ],
    "explanations": [
        "attention_entropy",
        "label_attention",
        "same_class_attention",
        "importances",
        "faithfulness",
        "substructures",
        "motif_recovery",
    ],
    "maps": ["embedding_map", "embedding_epochs"],
    "widget": ["attention_widget"],
}

__all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
