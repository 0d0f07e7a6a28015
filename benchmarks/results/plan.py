"""Every cell of the results page, in the order that they are measured."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.experiments.roster import candidates
from u2gnn_lab.experiments.trials import Trial

SMALL = ["MUTAG", "PTC", "PROTEINS", "IMDB-BINARY", "IMDB-MULTI"]
LARGE = ["NCI1", "DD", "COLLAB", "REDDIT-BINARY", "REDDIT-MULTI-5K"]
ERRICA = [*SMALL[2:], *LARGE]
MOLECULES = ["ESOL", "FreeSolv", "BACE", "BBBP", "Tox21", "HIV"]
NODES = ["Cora", "Citeseer", "minesweeper", "chameleon"]
MOTIFS = ["MOTIF-1HOP", "MOTIF-3HOP"]
DEVELOPMENT = ["MUTAG", "PTC", "PROTEINS", "IMDB-BINARY"]
SIMPLE = ["majority", "histogram", "wl"]
NETWORKS = ["gcn", "graphsage", "gat", "gin"]
NODE_MODELS = ["majority", "features", "propagation", "gcn", "graphsage", "gat", "u2gnn-full"]
SEEDS = 0, 1, 2
CHEAP = {"steps": 1, "hidden": 32}  # the cheap end of the paper's grid

# The best that we know of on Errica's splits, and others' figures for molecules and nodes.
BEST_PUBLISHED = {
    "PROTEINS": (75.8, "Errica's baseline"),
    "IMDB-BINARY": (74.5, "Local Topological Profile"),
    "IMDB-MULTI": (50.0, "Local Topological Profile"),
    "NCI1": (80.6, "Co-GNN"),
    "DD": (78.4, "Errica's baseline"),
    "COLLAB": (79.4, "Local Topological Profile"),
    "REDDIT-BINARY": (91.6, "iCGMM"),
    "REDDIT-MULTI-5K": (56.3, "Co-GNN"),
}
PUBLISHED_GIN = {"Tox21": 74.9, "HIV": 75.6}  # Hu et al., Open Graph Benchmark, 2020
RMSE, AUC = ["ESOL", "FreeSolv"], ["BACE", "BBBP", "Tox21", "HIV", "minesweeper"]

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
    seeds: tuple[int, ...] = ()  # for a set with one split
    checkpointed: bool = False  # one setting of U2GNN, which resumes from its last epoch

    def trials(self, device: str | None = None, data: GraphDataset | None = None) -> list[Trial]:
        if self.model == "chemprop":
            return []
        config = Config(**self.settings).replace(device=device)
        found = candidates(self.model, config, self.budget, self.dataset if data is None else data)
        return [trial for _, trial in found]


def table_cells(dataset: str) -> list[Cell]:
    """On the large sets, each model gets one setting and published networks stand in for ours."""
    if dataset in SMALL:
        models = [*SIMPLE, "u2gnn-plus", "u2gnn-paper", "graphlet", *NETWORKS]
        cells = [Cell(dataset, model, model, budget=2) for model in models]
    else:
        cells = [Cell(dataset, model, model) for model in SIMPLE]
        paper = {} if dataset == "NCI1" else CHEAP
        cells += [Cell(dataset, "u2gnn-paper", "u2gnn-paper", paper, checkpointed=True)]
        cells += [Cell(dataset, "u2gnn-plus", "u2gnn-plus", checkpointed=True)]
    for name, (model, settings) in UNSUPERVISED.items():
        slow = name.startswith("table") and dataset in ("DD", *LARGE[3:])
        settings = settings | {"mode": "unsupervised"} | (CHEAP if slow else {})
        cells.append(Cell(dataset, name, model, settings, checkpointed=slow))
    if dataset in ERRICA:
        cells.append(Cell(dataset, "topological", "topological"))
        cells.append(Cell(dataset, "u2gnn-full", "u2gnn-full", checkpointed=True))
    return cells


def molecule_cells(dataset: str) -> list[Cell]:
    small = dataset in MOLECULES[:4]
    seeds = SEEDS if small else SEEDS[:1]
    return [
        Cell(dataset, model, model, seeds=seeds, checkpointed=model == "u2gnn-full")
        for model in ("u2gnn-full", "fingerprint", *(["chemprop"] if small else []))
    ]


def node_cells(dataset: str) -> list[Cell]:
    """Each rival chooses between its first two settings. `full` runs as `train` would run it."""
    return [
        Cell(dataset, model, model, budget=1 if model == "u2gnn-full" else 2)
        for model in NODE_MODELS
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
        *(cell for name in MOLECULES for cell in molecule_cells(name)),
        *(cell for name in NODES for cell in node_cells(name)),
        *(cell for name in LARGE for cell in table_cells(name)),
    ]
