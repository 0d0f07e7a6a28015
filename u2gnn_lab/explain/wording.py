"""True and predicted values in words, for one target: see `Target.column`."""

from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data.dataset import GraphDataset


def number(value: float, sign: str = "") -> str:
    """Write three significant figures, however small the value. `sign="+"` shows the sign."""
    rounding = ",.0f" if 1000 <= abs(value) < 1e9 else "#.3g"
    return format(value, f"{sign}z{rounding}").rstrip(".")


def on_log_scale(data: GraphDataset) -> bool:
    return bool(data.log_target_names) and set(data.target_names) <= set(data.log_target_names)


def unit(data: GraphDataset, pattern: str = " {}") -> str:
    """Put the target's unit into the pattern, or return "" if it has none."""
    names = data.target_unit_names
    return pattern.format(names[0]) if len(names) == 1 and names[0] else ""


def phrase(data: GraphDataset, value: Any) -> str:
    """Write a class or a number so that it stands alone: "mutagenic", "class 1" or "25.0 nM"."""
    if not data.classes:
        return number(value) + unit(data)
    return data.class_title(value) if data.class_titles else f"class {value}"


def output_phrases(data: GraphDataset, pattern: str = "{}") -> list[str]:
    """Name each of a target's outputs. Classes are put into the pattern."""
    if data.classes:
        return [pattern.format(phrase(data, value)) for value in data.classes]
    return ["log₁₀ prediction" if on_log_scale(data) else f"predicted value{unit(data, ' ({})')}"]


def mistakes(data: GraphDataset) -> str:
    """Name the items that `outcomes` marks as wrong."""
    return "misclassified" if data.classes else "furthest off"


def verdict(data: GraphDataset, prediction: np.ndarray, truth: Any = None) -> tuple[str, str, bool]:
    """Put a prediction into words, compare it with any `truth`, and say whether it is wrong."""
    best = data.classes[prediction.argmax()] if data.classes else prediction[0]
    said = phrase(data, best) + (f", at {prediction.max():.0%}" if data.classes else "")
    if pd.isna(truth):
        return said, "", False
    if not data.classes:
        gap = phrase(data, abs(best - truth))
        if on_log_scale(data):
            gap = f"a factor of {number(max(best / truth, truth / best))}"
        return said, f"The true value is {phrase(data, truth)}, so it is off by {gap}.", False
    if truth == best:
        return said, "That is right.", False
    return said, f"That is wrong: it is {phrase(data, truth)}.", True
