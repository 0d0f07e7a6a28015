"""The columns of the contract: a tiny run of each kind, with its traits written down by hand."""

import functools
import shutil
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from torch import nn

import u2gnn_lab as lab
from tests import own_models
from u2gnn_lab._util.files import home

TINY = {"epochs": 2, "folds": 2, "hops": 1, "width": 8, "hidden": 8, "readout": 0, "seed": 1}
PAPER = {"preset": "paper", "epochs": 2, "folds": 2, "hidden": 8, "seed": 1}

CORES = "c1ccccc1{}", "C1CCCCC1{}", "c1ccncc1{}", "C1CCOC1{}", "c1ccsc1{}", "C1CC1{}"
SMILES = [core.format(end) for core in CORES for end in ("C", "O", "CCN", "Cl", "C(=O)O", "CC")]
LENGTHS = np.array([len(text) for text in SMILES], float) + np.linspace(0, 1, len(SMILES))
NEW_SMILES = ["OCCc1ccccc1", "NC1CCCCC1", "CCOC1CC1"]


def random_trees(count, seed):
    """Trees with labelled nodes and edges, and one more edge each."""
    random = np.random.default_rng(seed)
    graphs = []
    for number in range(count):
        graph = nx.random_labeled_tree(6 + number % 4, seed=seed * 100 + number)
        graph.add_edge(0, len(graph) - 1)
        nx.set_node_attributes(graph, {v: "abc"[random.integers(3)] for v in graph}, "label")
        nx.set_edge_attributes(graph, {e: "xy"[random.integers(2)] for e in graph.edges}, "label")
        graphs.append(graph)
    return graphs


def communities(seed=0):
    graph = nx.Graph(nx.planted_partition_graph(2, 20, 0.3, 0.06, seed=seed).edges)
    graph = nx.convert_node_labels_to_integers(graph, ordering="sorted")
    random = np.random.default_rng(seed)
    nx.set_node_attributes(graph, {v: float(v // 20 + random.normal()) for v in graph}, "size")
    return graph


def two_sided():
    graph = nx.bipartite.random_graph(16, 24, 0.25, seed=0)
    graph.graph.clear()
    return graph


def citations():
    random = np.random.default_rng(0)
    return nx.DiGraph((v, int(u)) for v in range(3, 40) for u in random.choice(v, 3, replace=False))


def graphs(labels):
    return lab.GraphDataset.from_networkx(random_trees(36, seed=0), labels)


def molecules(labels):
    return lab.load_dataset(SMILES).with_labels(labels)


def nodes(labels):
    return lab.GraphDataset.from_networkx(communities(), dict(enumerate(labels)))


CLASSES = ["safe", "toxic", "safe"] * 12
TWO_CLASS_COLUMNS = pd.DataFrame({"toxic": CLASSES, "sweet": ["safe", "safe", "toxic", None] * 9})
TWO_NUMBER_COLUMNS = pd.DataFrame(
    {"logS": LENGTHS, "mass": np.where(LENGTHS > 14, np.nan, -LENGTHS)}
)


class ScaledLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Linear(1, 1, bias=False)

    def forward(self, outputs, batch):
        return nn.functional.cross_entropy(outputs * (1 + self.scale.weight), batch.y)


@dataclass(eq=False)
class Kind:
    """`traits` are what the rows' refusals are looked up by."""

    traits: str
    make_data: object = None
    settings: dict = field(default_factory=lambda: TINY)
    init: str = ""  # the kind that it is fine-tuned from
    stored: str = ""  # a run that a release stored, as ZIP/FOLDER
    new_data: bool = False  # whether rows that take data, and no run, are tried on it

    def has(self, trait):
        """A trait may list several words, all of which must hold. "not-" turns one round."""
        mine = self.traits.split()
        return all(
            word.removeprefix("not-") not in mine if word.startswith("not-") else word in mine
            for word in trait.split()
        )

    @functools.cached_property
    def data(self):
        return self.run.data if self.stored else self.make_data()

    def train(self, **changes):
        init = KINDS[self.init].run if self.init else None
        with warnings.catch_warnings(action="ignore", category=lab.LabWarning):
            return lab.train(self.data, init=init, progress=False, **self.settings | changes)

    @functools.cached_property
    def run(self):
        if self.stored:
            archive, name = self.stored.split("/")
            return lab.load_run(unpacked(archive) / name)
        return self.train()

    @functools.cached_property
    def new(self):
        """Three items that the run has not met, as a user would give them."""
        if self.has("links"):
            names = self.run.data.node_names(0)
            return [(names[0], names[-1]), (names[1], names[-2]), (names[2], names[-3])]
        if self.has("molecules"):
            return NEW_SMILES
        if self.stored or self.has("nodes"):
            return self.run.data.subset([0] if self.has("nodes") else [0, 1, 2]).to_networkx()
        return random_trees(3, seed=1)

    @property
    def node(self):
        return self.run.data.node_names(0)[0]

    @property
    def config(self):
        """The settings, without the code."""
        return {name: x for name, x in self.settings.items() if name not in ("model", "loss")}


@functools.cache
def unpacked(archive):
    folder = Path(tempfile.mkdtemp(dir=home()))
    shutil.unpack_archive(Path(__file__).parents[1] / "runs" / f"{archive}.zip", folder)
    return folder


UNSUPERVISED = TINY | {"mode": "unsupervised"}
LINKS = TINY | {"task": "links"}
ON_GRAPHS = "graphs classes forest"

KINDS = {
    "graphs": Kind(ON_GRAPHS, lambda: graphs(CLASSES), new_data=True),
    "several classes": Kind(
        f"{ON_GRAPHS} several", lambda: graphs(TWO_CLASS_COLUMNS), new_data=True
    ),
    "molecules": Kind("graphs molecules numbers forest", lambda: molecules(LENGTHS), new_data=True),
    "several numbers": Kind(
        "graphs molecules numbers several forest", lambda: molecules(TWO_NUMBER_COLUMNS)
    ),
    "potencies": Kind(
        "graphs molecules numbers forest log", lambda: molecules(10 ** (LENGTHS / 2))
    ),
    "nodes": Kind("nodes classes", lambda: nodes(["near"] * 24 + ["far"] * 16), new_data=True),
    "node numbers": Kind("nodes numbers", lambda: nodes(np.linspace(-1, 1, 40))),
    "links": Kind("links", lambda: lab.load_dataset(communities()), LINKS, new_data=True),
    "two-sided links": Kind("links two-sided", lambda: lab.load_dataset(two_sided()), LINKS),
    "directed links": Kind("links directed", lambda: lab.load_dataset(citations()), LINKS),
    "unsupervised": Kind("graphs classes unsupervised", lambda: graphs(CLASSES), UNSUPERVISED),
    "statistics": Kind(
        "graphs classes unsupervised",
        lambda: graphs(CLASSES),
        UNSUPERVISED | {"objective": "statistics"},
    ),
    "unsupervised molecules": Kind(
        "graphs molecules numbers unsupervised", lambda: molecules(LENGTHS), UNSUPERVISED
    ),
    "unsupervised nodes": Kind(
        "nodes classes unsupervised", lambda: nodes(["near"] * 24 + ["far"] * 16), UNSUPERVISED
    ),
    "no labels": Kind(
        "graphs unsupervised unlabelled", lambda: graphs(None), UNSUPERVISED, new_data=True
    ),
    "engine": Kind(f"{ON_GRAPHS} engine", lambda: graphs(CLASSES), PAPER),
    "node table": Kind(
        "graphs classes unsupervised engine table",
        lambda: graphs(CLASSES),
        PAPER | {"mode": "unsupervised"},
    ),
    "own model": Kind(
        f"{ON_GRAPHS} own-model",
        lambda: graphs(CLASSES),
        {"epochs": 2, "folds": 2, "model": own_models.Net},
    ),
    "own loss": Kind(f"{ON_GRAPHS} own-loss", lambda: graphs(CLASSES), TINY | {"loss": ScaledLoss}),
    "fine-tuned": Kind(ON_GRAPHS, lambda: graphs(CLASSES), init="unsupervised"),
    "format 1": Kind("graphs classes engine stored final-model", stored="format-1/supervised"),
    "format 2": Kind("graphs classes engine stored final-model", stored="format-2/supervised"),
    "format 3": Kind("graphs molecules numbers forest stored", stored="format-3/molecules"),
    "format 3 links": Kind("links stored", stored="format-3/links"),
}
