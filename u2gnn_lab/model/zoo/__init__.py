"""The one registry of the models that stand beside U2GNN, in a run or in `compare`.

To add a baseline, write its code and give it an entry here. This file imports nothing, so an
entry names its code in text. The networks and kernels are in this folder, a file for each family.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

Candidates = list[dict[str, Any]]


class Baseline(NamedTuple):
    """`suits`, `compared` and `in_runs` hold the words of `task_tags`."""

    label: str
    # What `code` names, by kind. predictor and forest: a function of evaluation/baselines.py.
    # closeness: a method of `Closeness`. kernel: a function of experiments/methods.py.
    # network: a module of this folder, and its class.
    kind: str
    code: str
    suits: tuple[str, ...]  # the tasks that it can do
    # The settings that it may try. A budget of b tries the first b, and so reuses a smaller
    # budget's work. A network's first is also what `train` gives it.
    grid: Candidates
    reads: str = ""  # for its row in a comparison. A network's inputs are counted instead
    compared: tuple[str, ...] = ()  # the tasks on which `compare` runs it unless told otherwise
    in_runs: tuple[str, ...] = ()  # the tasks on which every run scores it
    how: str = ""  # for its protocol in a run
    other_grids: Mapping[str, Candidates] = {}  # for a "node" or "link" task

    def candidates(self, item: str) -> Candidates:
        return self.other_grids.get(item, self.grid)


def task_tags(data: GraphDataset, mode: str = "supervised") -> set[str]:
    """Describe a task in the words that the registry uses."""
    tags = {data.level}
    if data.level == "graphs" and data.smiles:
        tags |= {"molecules", f"{mode} molecules"}
    if data.level == "links":
        tags.add("one-sided links" if data.sides is None else "two-sided links")
        if data.directed:
            tags.add("directed links")
    return tags


def grid(**columns: list[Any]) -> Candidates:
    """Turn a list for each setting into a dict for each candidate."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


GRAPHS, MOLECULES, NODES, LINKS = ("graphs",), ("molecules",), ("nodes",), ("links",)
_ONE_SIDED, _TWO_SIDED = ("one-sided links",), ("two-sided links",)
_ALL = GRAPHS + NODES + LINKS

RATES = [{}, *grid(learning_rate=[1e-2, 1e-3, 3e-3, 3e-4, 1e-4, 3e-2])]
"""What any network may try. It starts from the preset's own learning rate."""

_TREES = grid(trees=[300, 300, 300, 1000, 1000, 1000], leaf=[1, 3, 10, 1, 2, 5])
_PAIR_NETWORKS = grid(hops=[3, 2, 3, 4, 2, 4], learning_rate=[1e-2, 1e-2, 3e-3, 3e-3, 3e-3, 1e-2])
_CONVOLUTIONS = {
    "graph": grid(
        hops=[3, 2, 5, 3, 5, 2],
        width=[32, 32, 32, 64, 64, 64],
        learning_rate=[1e-2, 3e-3, 1e-2, 3e-3, 1e-3, 1e-2],
    ),
    "node": grid(
        hops=[2, 6, 2, 2, 10, 3],
        width=[64, 32, 16, 64, 64, 64],
        dropout=[0.6, 0.1, 0.5, 0.8, 0.2, 0.5],
        learning_rate=[1e-2, 1e-2, 1e-2, 1e-2, 3e-3, 1e-2],
    ),
    "link": grid(
        hops=[2, 2, 3, 2, 2, 4],
        width=[64, 64, 64, 32, 128, 64],
        dropout=[0.0, 0.5, 0.0, 0.0, 0.0, 0.1],
        learning_rate=[1e-2, 1e-2, 3e-3, 3e-3, 3e-3, 3e-3],
    ),
}


def _convolution(label: str, compared: tuple[str, ...]) -> Baseline:
    code = f"convolutions.{label}"
    return Baseline(label, "network", code, _ALL, [], compared=compared, other_grids=_CONVOLUTIONS)


def _closeness(
    label: str, code: str, how: str, usual: tuple[str, ...], suits: tuple[str, ...] = LINKS
) -> Baseline:
    reads = "node features and edges" if code == "cosine" else "edges"
    return Baseline(label, "closeness", code, suits, [{}], reads, usual, usual, how)


BASELINES = {
    "majority": Baseline(
        "Majority class",
        "predictor",
        "constant",
        GRAPHS + NODES,
        [{}],
        reads="nothing",
        compared=GRAPHS + NODES,
        how="always the training {item}s' commonest class",
    ),
    "mean": Baseline(  # what "majority" becomes for numbers
        "Mean value", "predictor", "constant", (), [{}], how="always the training {item}s' mean"
    ),
    "histogram": Baseline(
        "Label histogram",
        "predictor",
        "histogram",
        GRAPHS,
        grid(log=[False, True] * 3, scale=[1, 1, 0.1, 10, 10, 0.3]),
        reads="counts of {counted}",
        compared=GRAPHS,
        in_runs=GRAPHS,
        how="{probe} on counts of {counted}",
    ),
    "forest": Baseline(  # a supervised run on graphs grows and keeps its own
        "Forest",
        "forest",
        "extra_trees",
        GRAPHS,
        grid(leaf=[1, 2, 5, 3, 10, 20]),
        reads="descriptors of each graph",
        compared=GRAPHS,
    ),
    "descriptors-alone": Baseline(
        "Descriptors alone",
        "predictor",
        "descriptors",
        MOLECULES,
        [{}],
        reads="RDKit's descriptors",
        compared=("unsupervised molecules",),
        in_runs=("unsupervised molecules",),
        how="{probe} on RDKit's descriptors",
    ),
    "fingerprint": Baseline(
        "Fingerprint forest", "predictor", "fingerprint_forest", MOLECULES, _TREES, "Morgan counts"
    ),
    "topological": Baseline(
        "Topological forest", "predictor", "topological_forest", GRAPHS, _TREES, "edges"
    ),
    "wl": Baseline(
        "WL kernel",
        "kernel",
        "weisfeiler_lehman",
        GRAPHS,
        grid(iterations=[3, 1, 5, 2, 4, 6]),
        reads="{counted} and edges",
        compared=GRAPHS,
    ),
    "graphlet": Baseline(
        "Graphlet kernel",
        "kernel",
        "graphlets",
        GRAPHS,
        grid(size=[5, 4, 6, 3, 5, 4], samples=[200, 200, 200, 200, 1000, 1000]),
        reads="edges",
        compared=GRAPHS,
    ),
    "dgk": Baseline(
        "DGK",
        "kernel",
        "deep_graph_kernel",
        GRAPHS,
        grid(iterations=[2, 3, 1, 4, 2, 1], passes=[5, 5, 5, 5, 20, 20]),
        reads="{counted} and edges",
    ),
    "awe": Baseline(
        "AWE",
        "kernel",
        "anonymous_walks",
        GRAPHS,
        grid(steps=[6, 4, 8, 10, 7, 3], gamma=[1, 10, 1, 1, 10, 10]),
        reads="edges",
    ),
    "features": Baseline(
        "Features alone",
        "predictor",
        "features",
        NODES,
        grid(scale=[1, 0.3, 3, 0.1, 10, 0.03]),
        reads="node features",
        compared=NODES,
        in_runs=NODES,
        how="{probe} on each node's own features",
    ),
    "propagation": Baseline(
        "Label propagation",
        "predictor",
        "propagation",
        NODES,
        grid(reach=[0.9, 0.99, 0.5, 0.8, 0.95, 0.2]),
        reads="edges and training targets",
        compared=NODES,
        in_runs=NODES,
        how="the training nodes' targets, spread along the edges",
    ),
    "cosine": _closeness(
        "Smoothed cosine", "cosine", "of the features, smoothed twice over the graph", LINKS
    ),
    # On a two-sided graph, the ends of an edge never have a neighbour in common.
    "common-neighbors": _closeness(
        "Common neighbours", "common_neighbors", "how many the two share", _ONE_SIDED, _ONE_SIDED
    ),
    "adamic-adar": _closeness(
        "Adamic-Adar", "adamic_adar", "common neighbours, by their rarity", _ONE_SIDED, _ONE_SIDED
    ),
    "katz": _closeness("Katz", "katz", "the walks between the two, short ones first", _ONE_SIDED),
    "paths-of-three": _closeness(
        "Paths of three", "paths_of_three", "the paths of three edges between the two", _TWO_SIDED
    ),
    "popularity": _closeness(
        "Popularity",
        "popularity",
        "the product of the two nodes' degrees",
        (*_TWO_SIDED, "directed links"),
    ),
    "gcn": _convolution("GCN", _ALL),
    "graphsage": _convolution("GraphSAGE", _ALL),
    "gat": _convolution("GAT", _ALL),
    "gin": _convolution("GIN", GRAPHS),
    "pscn": Baseline("PSCN", "network", "sorting.PSCN", GRAPHS, RATES),
    "dgcnn": Baseline("DGCNN", "network", "sorting.DGCNN", GRAPHS, RATES),
    "gcaps": Baseline("GCAPS", "network", "capsules.GCAPS", GRAPHS, RATES),
    "capsgnn": Baseline(
        "CapsGNN",
        "network",
        "capsules.CapsGNN",
        GRAPHS,
        grid(
            hops=[3, 2, 2, 5, 3, 3],
            channels=[2, 2, 4, 2, 2, 4],
            learning_rate=[2e-2, 2e-2, 1e-2, 1e-2, 1e-2, 1e-2],
        ),
    ),
    "iegn": Baseline("IEGN", "network", "higher_order.IEGN", GRAPHS, _PAIR_NETWORKS),
    "ppgn": Baseline("PPGN", "network", "higher_order.PPGN", GRAPHS, _PAIR_NETWORKS),
    "gfn": Baseline("GFN", "network", "set_networks.GFN", GRAPHS, RATES),
    "soft-histogram": Baseline(
        "Soft histogram", "network", "set_networks.SoftHistogram", GRAPHS, RATES
    ),
    "ugformer": Baseline("UGformer", "network", "ugformer.UGformer", GRAPHS, RATES),
    # These suit no new task. They are the networks of stored runs.
    "first-iegn": Baseline("IEGN", "network", "higher_order.FirstIEGN", (), RATES),
    "first-ppgn": Baseline("PPGN", "network", "higher_order.FirstPPGN", (), RATES),
}
