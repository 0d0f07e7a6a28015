"""What to call things: a run, by what was changed, and a class."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from u2gnn_lab.config import OPTIONS, Config

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset, Name

LONGEST_NAME = 120


def changes(dataset_name: str, chosen: Config) -> dict[str, Any]:
    """The chosen settings that have an effect, and differ from what the preset would give."""
    resolved, found = chosen.resolve(dataset_name), {}
    preset = Config(mode=chosen.mode, preset=chosen.preset, objective=chosen.objective)
    usual = preset.resolve(dataset_name).to_dict()
    usual["objective"] = preset.replace(objective=None).resolve().objective
    for name, value in chosen.to_dict().items():
        if value != usual[name] and OPTIONS[name].only in ("", resolved.mode):
            found[name] = value
    return found


def default_name(dataset_name: str, chosen: Config, more: Iterable[str] = ()) -> str:
    """As "MUTAG, paper, supervised, epochs=3". `more` is what else sets it apart, as a model."""
    resolved = chosen.resolve(dataset_name)
    changed = [f"{name}={value}" for name, value in changes(dataset_name, chosen).items()]
    parts = [dataset_name[:60], resolved.preset, resolved.mode, *more, *changed]
    return textwrap.shorten(", ".join(parts), LONGEST_NAME, placeholder=" …")


def class_phrase(data: GraphDataset, value: Name) -> str:
    """A class where nothing else says that it is one: "mutagenic", or else "class 1"."""
    return data.class_title(value) if data.class_titles else f"class {value}"
