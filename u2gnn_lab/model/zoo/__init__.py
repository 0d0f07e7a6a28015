"""The models beside U2GNN. `registry.toml` lists them all, and each family has a file here."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

Candidates = list[dict[str, Any]]

_REGISTRY = tomllib.loads(Path(__file__).with_name("registry.toml").read_text("utf-8"))


class Baseline(NamedTuple):
    """One table of `registry.toml`, which explains the fields."""

    label: str
    kind: str
    code: str
    suits: Sequence[str] = ()
    compared: Sequence[str] = ()
    in_runs: Sequence[str] = ()
    how: str = ""
    reads: str = ""
    grid: dict[str, list[Any]] | str = ""

    def candidates(self, item: str) -> Candidates:
        """List the settings that it may try, to predict a "graph", a "node" or a "link"."""
        if not self.grid:
            return RATES if self.kind == "network" else [{}]
        return shared_grid(self.grid, item) if isinstance(self.grid, str) else _rows(self.grid)


def task_tags(data: GraphDataset, mode: str = "supervised", objective: str = "") -> set[str]:
    """Describe a task in the words that the registry uses."""
    tags = {data.level}
    if mode == "unsupervised" and objective:
        tags.add(f"the {objective} objective")
    if data.level == "graphs" and data.smiles:
        tags |= {"molecules", f"{mode} molecules"}
    if data.level == "links":
        tags.add("one-sided links" if data.sides is None else "two-sided links")
        if data.directed:
            tags.add("directed links")
    return tags


def shared_grid(family: str, name: str) -> Candidates:
    return _rows(_REGISTRY["grids"][family][name])


def _rows(columns: dict[str, list[Any]]) -> Candidates:
    """Turn a list for each setting into a dict for each candidate."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


BASELINES = {name: Baseline(**entry) for name, entry in _REGISTRY["models"].items()}

RATES = [{}, *shared_grid("any", "network")]
"""What any network may try. It starts from the preset's own learning rate."""
