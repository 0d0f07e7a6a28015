"""Plotly figures, shared by the notebooks and the dashboard. Names are imported on first use."""

from u2gnn_lab.lazy import lazy_exports

# A module must not share its name with a figure: importing it would hide the function.
_EXPORTS = {
    "experiments": ["audit_figure", "comparison_figure", "sweep_figure"],
    "datasets": ["class_balance", "size_distribution", "degree_distribution", "gallery"],
    "training": ["curves", "compare_curves", "scores", "confusion"],
    "graphs": ["graph"],
}

__all__, __getattr__, __dir__ = lazy_exports(__name__, _EXPORTS)
