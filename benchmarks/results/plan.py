"""Every cell of the results page, as the command that measures it."""

from __future__ import annotations

SMALL = ["MUTAG", "PTC", "PROTEINS", "IMDB-BINARY", "IMDB-MULTI"]
LARGE = ["NCI1", "DD", "COLLAB", "REDDIT-BINARY", "REDDIT-MULTI-5K"]
ERRICA = [*SMALL[2:], *LARGE]
MOLECULES = ["ESOL", "FreeSolv", "BACE", "BBBP", "Tox21", "HIV"]
NODES = ["Cora", "Citeseer", "minesweeper", "chameleon"]
CITATIONS = NODES[:2]
EXPLAINED = ["MUTAG", "MOTIF-1HOP", "ESOL"]
UNLABELLED = [
    *("FreeSolv", "ESOL", "BACE", "BBBP", "ClinTox", "SULFONAMIDES"),
    *("NCI1", "PROTEINS", "ENZYMES", "DD", "MUTAG", "PTC", "IMDB-BINARY", "IMDB-MULTI"),
    *CITATIONS,
]
OF_THE_PAPER = [*SMALL, *LARGE[1:]]

# They informed a preset's design, or an earlier test score on them was known by then.
DEVELOPMENT = [*SMALL[:4], "NCI1", "ENZYMES", "SULFONAMIDES", *MOLECULES[:4], *NODES]

# The paper's systems but for DSGC, which we lack, and then the default.
TABLE_2 = [
    *("graphlet", "wl", "dgk", "awe", "pscn", "gcn", "graphsage", "dgcnn", "gcaps", "capsgnn"),
    *("iegn", "ppgn", "gfn", "gin", "u2gnn"),
]
CONVOLUTIONS = ["gcn", "graphsage", "gat"]
OLDER_PRESETS = ["paper", "plus"]
NON_EDGES = ["random", "two-hop"]
NEGATIVES = ["log-uniform", "uniform"]

# The best that we know of on Errica's splits, and others' figures elsewhere.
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
PUBLISHED_UNLABELLED = {  # GraphMAE's on graphs, and DGI's on nodes
    "MUTAG": 88.2,
    "PROTEINS": 75.3,
    "IMDB-BINARY": 75.5,
    "NCI1": 80.4,
    "Cora": 82.3,
    "Citeseer": 71.8,
}

CHEAP = "--steps 1 --hidden 32"  # the cheap end of the paper's grid


def _command(verb: str, dataset: str, *flags: str) -> str:
    splits = "errica" if dataset in ERRICA else "scaffold" if dataset in MOLECULES else ""
    return " ".join(filter(None, [verb, dataset, splits and f"--splits {splits}", *flags]))


def supervised(dataset: str, preset: str = "full") -> str:
    cheap = CHEAP if preset == "paper" and dataset in LARGE[1:] else ""
    seeds = "--repeats 3" if dataset in MOLECULES[:4] else ""
    return _command("train", dataset, f"--preset {preset}" * (preset != "full"), cheap, seeds)


def unsupervised(dataset: str) -> str:
    """Molecules keep their ten folds by scaffold, as one split would give no verdict."""
    splits = " --splits errica" if dataset in (*ERRICA, "ENZYMES") else ""
    return f"train {dataset}{splits} --mode unsupervised --repeats {5 if dataset in NODES else 3}"


def node_table(dataset: str, negatives: str) -> str:
    flags = f"--mode unsupervised --preset paper --negatives {negatives}"
    return _command("train", dataset, flags, CHEAP * (dataset in LARGE[1:]))


def links(dataset: str, non_edges: str = "random") -> str:
    return _command(
        "train", dataset, "--task links", "--non-edges two-hop" * (non_edges != "random")
    )


def compared(dataset: str, model: str, non_edges: str = "") -> str:
    """With `non_edges`, the task is links."""
    budget = 2 if dataset in NODES and not non_edges else 1
    task = links(dataset, non_edges).partition(f"{dataset} ")[2] if non_edges else ""
    return _command("compare", dataset, task, f"--models {model} --budget {budget}")


def as_deep_as_u2gnn(model: str) -> str:
    """Train a convolution on minesweeper with its second setting, but with U2GNN's eight hops."""
    return f"compare minesweeper --models {model} --budget 1 --hops 8 --width 32 --dropout 0.1"


def chemprop(dataset: str) -> str:
    return f"chemprop {dataset}"


def intervals(dataset: str, kept_out: str) -> str:
    return f"intervals {dataset} {kept_out}"


def faithfulness(dataset: str) -> str:
    return _command("faithfulness", dataset)


def sections() -> dict[str, list[str]]:
    """List each section's commands. The sections and their commands are measured in this order."""
    return {
        "paper": [
            *(supervised(name, "paper") for name in OF_THE_PAPER),
            *(node_table(name, kind) for name in OF_THE_PAPER for kind in NEGATIVES),
        ],
        "table-2": [
            command
            for name in SMALL
            for command in [
                *(compared(name, model) for model in TABLE_2),
                *(supervised(name, preset) for preset in OLDER_PRESETS),
            ]
        ],
        "nodes": [
            *(supervised(name) for name in NODES),
            *(compared(name, model) for model in CONVOLUTIONS for name in NODES),
            *(as_deep_as_u2gnn(model) for model in CONVOLUTIONS),
        ],
        "links": [
            *(links(name, kind) for kind in NON_EDGES for name in CITATIONS),
            *(compared(name, "gcn", kind) for kind in NON_EDGES for name in CITATIONS),
        ],
        "unlabelled": [unsupervised(name) for name in UNLABELLED],
        "explanations": [faithfulness(name) for name in EXPLAINED],
        "molecules": [
            *(supervised(name) for name in MOLECULES),
            *(intervals(name, how) for how in ("random", "scaffold") for name in MOLECULES[:2]),
            *(chemprop(name) for name in MOLECULES[:4]),
        ],
        "graphs": [supervised(name) for name in ERRICA],
    }


def commands() -> list[str]:
    return list(dict.fromkeys(command for several in sections().values() for command in several))
