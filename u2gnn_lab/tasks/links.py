"""Link prediction. The items are pairs of one graph's nodes, and a fold sees only its own edges."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import pairs
from u2gnn_lab.data.closeness import Closeness
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.pairs import Split
from u2gnn_lab.errors import LabError
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.levels import WHOLE_GRAPH_NODES, Level, Nodes

if TYPE_CHECKING:
    from torch import Tensor, nn

    from u2gnn_lab.config import Config
    from u2gnn_lab.evaluation.folds import Fold
    from u2gnn_lab.model.batch import Batch, Reads
    from u2gnn_lab.tasks.targets import Target
    from u2gnn_lab.training.inputs import Inputs, Keys

SPLITS = 5
_ROUNDS = 4  # in an epoch. Each asks about its share of the training edges, and hides just those
_CANDIDATES = 10_000  # the most nodes that are tried for one node's missing links


def as_task(data: GraphDataset, config: Config) -> GraphDataset:
    """With its edges split as the settings say, unless the user has split them."""
    if data.pairs is not None and not data.pairs_from:
        return data
    asked = zip(
        (config.seed, config.folds, config.non_edges),
        data.pairs_from or (0, SPLITS, "random"),
        strict=True,
    )
    how: Any = tuple(usual if chosen is None else chosen for chosen, usual in asked)
    return data if how == data.pairs_from else pairs.at_random(data, *how)


class Linked(Classes):
    """Whether a pair is an edge. What is predicted is a score, since the classes are made even."""

    metrics = "roc-auc", "average-precision", "mrr", "hits@20", "hits@100"
    also_reported, constant_name = metrics, ""

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.figures = "roc", "precision_recall"

    def values(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 1]

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        return pd.DataFrame(
            ({} if labels is None else {"label": labels}) | {"score": predictions[:, 1]}
        )


class Links(Level):
    noun, pooled, read_out_as, maps, transductive = "link", False, "", ("nodes",), True
    no_shares = "A link's score comes from two nodes together, and does not split into shares."
    row_width = 64
    baselines = "cosine", "common-neighbors", "adamic-adar", "katz"
    compared = *baselines, "gcn", "graphsage", "gat", "u2gnn"

    @property
    def pairs(self) -> np.ndarray:
        return np.empty((0, 2), int) if self.data.pairs is None else self.data.pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def ids(self) -> pd.DataFrame:
        names = pd.Series(self.data.node_names(0)).to_numpy()
        return pd.DataFrame({"source": names[self.pairs[:, 0]], "target": names[self.pairs[:, 1]]})

    def name(self, item: int) -> str:
        names = self.data.node_names(0)
        return "the pair " + " and ".join(str(names[end]) for end in self.pairs[item])

    def find(self, name: Any) -> int | None:
        return None

    @property
    def mapped(self) -> Level:
        return Nodes(self.data)

    def item(self, graph: int, node: int | None) -> int:
        return node or 0

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return np.zeros(len(items), int)

    def train_indices(self, fold: Fold) -> np.ndarray:
        return fold.train

    # What a fold may see.

    def seen_by(self, train: np.ndarray) -> GraphDataset:
        return pairs.only(self.data, self.pairs[train])

    def seen_by_all(self) -> GraphDataset:
        return self.seen_by(np.empty(0, int))

    def batches(
        self, inputs: Inputs, order: Tensor, sizes: list[int], keys: Keys, reads: Reads
    ) -> Iterator[Batch]:
        """Some training edges and as many fresh non-edges, on the graph without those edges."""
        import torch

        random, parts = np.random.default_rng(keys("non-edges") % 2**63), iter(order.split(sizes))
        known, kind = self.pairs[order.numpy()], inputs.config.non_edges
        for asked in np.array_split(known, min(_ROUNDS, len(known))):
            rest = inputs.on(inputs.data.without_edges(asked))
            others = pairs.draw_non_edges(rest.data, len(asked), kind, known, random)
            while len(asked):
                count = len(items := next(parts))
                (edges, asked), (non_edges, others) = (
                    np.split(x, [count]) for x in (asked, others)
                )
                batch = self._batch(rest, np.concatenate([edges, non_edges]), keys, reads)
                y = torch.tensor([1] * count + [0] * len(non_edges))
                yield replace(batch, y=y, items=items[torch.arange(len(y)) % count])

    def batch_sizes(self, items: np.ndarray, most: int) -> list[int]:
        rounds = np.array_split(items, min(_ROUNDS, len(items)))
        return [size for one in rounds for size in Level.batch_sizes(self, one, most)]

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        return self._batch(inputs, self.pairs[items], keys, reads)

    def _batch(self, inputs: Inputs, ends: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        import torch

        nodes, rows = np.unique_inverse(ends)
        near = inputs.data.memo.setdefault("closeness", Closeness(inputs.data))
        columns = 20 * near.cosine(ends, 0), 20 * near.cosine(ends, 2), near.walks(ends, 4)
        closeness = torch.tensor(np.column_stack(columns), dtype=inputs.dtype).asinh()  # like a log
        return replace(
            inputs.around(nodes, keys, reads), pairs=torch.tensor(rows), closeness=closeness
        )

    def eval_batches(self, inputs: Inputs, items: np.ndarray, reads: Reads) -> Iterator[Batch]:
        size = len(self) if reads.edge_index else WHOLE_GRAPH_NODES // 4
        for start in range(0, len(items), size):
            yield self.batch(inputs, items[start : start + size], None, reads)

    def readout(self) -> nn.Module:
        from u2gnn_lab.model.pairs import PairReadout

        return PairReadout(self.row_width, closeness=5)

    def step_nodes(self, config: Config) -> float:
        return min(
            4 * config.batch_size * (config.neighbors + 1) ** (config.hops - 1), self.data.num_nodes
        )

    def piece(self, nodes: np.ndarray) -> GraphDataset:
        part = self.data.piece(nodes)
        edges = pairs.edges_of(part)
        asked, y = pairs.asking(part, edges), np.ones(len(edges), int)
        return replace(asked, y=y, classes=self.data.classes, target_names=self.data.target_names)

    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        order, data = random.permutation(self.data.num_nodes), self.data
        kept = "y", "classes", "class_titles", "target_names", "own_splits", "usual_metric"
        moved = pairs.asking(data.piece(order), order.argsort()[self.pairs])
        return replace(moved, **{name: getattr(data, name) for name in kept}), np.arange(len(self))

    # Settings, and what users give.

    def variants(self, labels: int | None, label_share: float) -> list[str]:
        return ["links"]

    def settings(
        self, values: dict[str, Any], target: Target | None, u2gnn: bool, own_loss: bool
    ) -> dict[str, Any]:
        """An epoch of a large graph has many steps, so fewer epochs are needed."""
        if values["mode"] != "supervised" or values["label_share"] < 1:
            raise LabError(
                "Links are learned from all the training edges: leave mode and label_share unset."
            )
        splits = self.data.own_splits
        edges, size = len(self.data.indices) // 2, 2048
        own: dict[str, Any] = {
            "degree_encoding": True,
            "batch_size": size if u2gnn and not own_loss else edges,
        }
        own |= {"folds": 2 if splits is None else max(2, len(splits))} | dict(
            zip(("seed", "folds", "non_edges"), self.data.pairs_from, strict=False)
        )
        if values["preset"] == "full" and u2gnn:
            own["epochs"] = min(
                values["epochs"], max(3, values["epochs"] * _ROUNDS * size // edges)
            )
        return own

    def describe_splits(self, count: int) -> str:
        if not self.data.pairs_from:
            return f"{count} given split{'s' * (count > 1)} of the edges"
        kind = self.data.pairs_from[2]
        return f"{count} splits of the edges, 85/5/10, with as many {kind} non-edges"

    def resolve_splits(self, splits: Any, config: Config) -> tuple[GraphDataset, Any]:
        """`splits` holds pairs of node ids. Without "train", every other edge trains."""
        if splits is None or hasattr(splits, "folds"):  # positions among the pairs that there are
            return self.data, splits
        if hasattr(splits, "splits"):  # a run
            return replace(splits.data, pairs_from=()), splits.splits
        if isinstance(splits, str | os.PathLike):
            try:
                splits = json.loads(Path(splits).expanduser().read_bytes())
            except (OSError, ValueError) as error:
                raise LabError(f"Cannot read splits from {splits}: {error}") from error
        given = [
            self._split(one, config)
            for one in ([splits] if isinstance(splits, Mapping) else splits)
        ]
        return pairs.with_splits(
            self.data, given, config.seed or 0, config.non_edges or "random"
        ), None

    def _split(self, given: Any, config: Config) -> Split:
        parts = "train", "validation", "test", "validation non-edges", "test non-edges"
        if not isinstance(given, Mapping) or "test" not in given or not set(given) <= set(parts):
            raise LabError(
                'A split of links is a dict of pairs of node ids, as in {"test": [(u, v), …]}. '
                f"It may have: {', '.join(parts)}."
            )
        split = {name: pairs.numbered_pairs(self.data, one) for name, one in given.items()}
        split = {
            name: x[np.unique(pairs.codes(x), return_index=True)[1]] for name, x in split.items()
        }
        listed = np.concatenate([pairs.codes(one) for one in split.values()])
        if len(np.unique(listed)) < len(listed):
            raise LabError(
                "A pair stands in two parts of one split, in one direction or the other."
            )
        edges = pairs.edges_of(self.data)
        train = split.get("train", edges[~np.isin(pairs.codes(edges), listed)])
        if len(train) < 2 or not np.isin(pairs.codes(train), pairs.codes(edges)).all():
            raise LabError(
                f"The training pairs must be two or more of the edges of {self.data.name}."
            )
        if "validation" not in split:
            order = np.random.default_rng(config.seed or 0).permutation(train)
            split["validation"], train = np.split(order, [max(1, len(train) // 18)])
        return split | {"train": train}

    def new(
        self, given: Any, train: np.ndarray | None, needed: Sequence[str], **reading: Any
    ) -> GraphDataset:
        """Pairs of ids, or a CSV file of two columns: on the whole graph, or as a fold saw it."""
        if isinstance(given, str | os.PathLike):
            given = self._read_pairs(given)
        asked = (
            given.pairs
            if isinstance(given, GraphDataset)
            else pairs.numbered_pairs(self.data, given)
        )
        if asked is None:
            raise LabError(
                f"This model scores pairs of the nodes of {self.data.name}. Give their ids."
            )
        return pairs.asking(self.data if train is None else self.seen_by(train), asked)

    def _read_pairs(self, path: Any) -> np.ndarray:
        try:
            cells = pd.read_csv(
                path,
                sep=None,
                engine="python",
                header=None,
                dtype=str,
                keep_default_na=False,
                encoding="utf-8-sig",
            )
        except Exception as error:
            raise LabError(f"Cannot read pairs from {path}: {error}") from error
        cells = cells.map(str.strip)
        cells = cells[(cells != "").any(axis=1)]
        header = not set(cells.iloc[0]) & {str(name) for name in self.data.node_names(0)}
        return cells.to_numpy()[int(header) :, :2]

    def missing_links(self, node: Any) -> GraphDataset:
        """Its pairs with the nodes that it is not joined to. In a large graph, the nearest ones."""
        from scipy.sparse.csgraph import breadth_first_order

        u, others = int(pairs.numbered_nodes(self.data, [node])[0]), np.arange(self.data.num_nodes)
        links = Closeness(self.data).links
        if len(others) > _CANDIDATES:
            near = breadth_first_order(links, u, return_predecessors=False)
            others = pd.unique(np.r_[near, others])[: _CANDIDATES + self.data.degrees[u]]
        others = np.setdiff1d(others, [u, *links[[u]].indices])
        if not len(others):
            raise LabError(f"{node!r} is joined to every other node already.")
        return pairs.asking(self.data, np.column_stack([np.full(len(others), u), others]))
