"""Every cell of the results page, in the order that they are measured."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from u2gnn_lab.config import Config
from u2gnn_lab.experiments.roster import candidates
from u2gnn_lab.experiments.trials import Trial

SMALL = ["MUTAG", "PTC", "PROTEINS", "IMDB-BINARY", "IMDB-MULTI"]
LARGE = ["NCI1", "DD", "COLLAB", "REDDIT-BINARY", "REDDIT-MULTI-5K"]
MOTIFS = ["MOTIF-1HOP", "MOTIF-3HOP"]
DEVELOPMENT = ["MUTAG", "PTC", "PROTEINS", "IMDB-BINARY"]
SIMPLE = ["majority", "histogram", "wl"]
NETWORKS = ["gcn", "graphsage", "gat", "gin"]
SEEDS = 0, 1, 2

UNSUPERVISED: dict[str, tuple[str, dict[str, Any]]] = {
    "untrained plus": ("untrained", {"preset": "plus"}),
    "unsupervised plus": ("u2gnn", {"preset": "plus"}),
    "table": ("u2gnn", {}),
    "table, log-uniform": ("u2gnn", {"negatives": "log-uniform"}),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "`plus`": {},
    "without the projection, and so with one head": {"width": 0, "heads": 1},
    "with one hop": {"hops": 1},
    "with one head": {"heads": 1},
    "without the degree encoding": {"degree_encoding": False},
    "without the random-walk encoding": {"walks": 0},
    "without either encoding": {"degree_encoding": False, "walks": 0},
    "with unscaled sums": {"scale_sums": False},
}


@dataclass(frozen=True)
class Cell:
    dataset: str
    name: str
    model: str  # as `compare` calls it
    settings: dict[str, Any] = field(default_factory=dict)
    budget: int = 1

    def trials(self, device: str | None = None) -> list[Trial]:
        config = Config(**self.settings).replace(device=device)
        return [trial for _, trial in candidates(self.model, config, self.budget, self.dataset)]


def table_cells(dataset: str) -> list[Cell]:
    """On the large sets, each model gets one setting and published networks stand in for ours."""
    small = dataset in SMALL
    models = [*SIMPLE, "u2gnn-plus", "u2gnn-paper", *["graphlet", *NETWORKS] * small]
    cells = [Cell(dataset, model, model, budget=1 + small) for model in models]
    return cells + [
        Cell(dataset, name, model, settings | {"mode": "unsupervised"})
        for name, (model, settings) in UNSUPERVISED.items()
    ]


def ablation_cells(dataset: str, row: str) -> list[Cell]:
    return [
        Cell(dataset, f"{row}, seed {seed}", "u2gnn-plus", ABLATIONS[row] | {"seed": seed})
        for seed in SEEDS
    ]


def motif_cells(dataset: str) -> list[Cell]:
    return [Cell(dataset, model, model) for model in ("histogram", "u2gnn-paper", "u2gnn-plus")]


def cells() -> list[Cell]:
    return [
        *(cell for name in SMALL for cell in table_cells(name)),
        *(cell for name in SMALL[:2] for row in ABLATIONS for cell in ablation_cells(name, row)),
        *(cell for name in MOTIFS for cell in motif_cells(name)),
        *(cell for name in LARGE for cell in table_cells(name)),
    ]
