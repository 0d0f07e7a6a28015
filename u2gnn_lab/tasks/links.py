"""Link prediction. The items are pairs of one graph's nodes, and a fold sees only its own edges."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, pairs
from u2gnn_lab.data.checks import counted
from u2gnn_lab.data.closeness import Closeness
from u2gnn_lab.data.columns import NO_OR_NEGATIVE, YES
from u2gnn_lab.data.dataset import GraphDataset, PairDataset
from u2gnn_lab.data.load import check_reading
from u2gnn_lab.data.pairs import PARTS, Split
from u2gnn_lab.data.readers.link_roles import read_pairs, two_colours, unclear_answers
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.tasks.classes import Classes
from u2gnn_lab.tasks.levels import WHOLE_GRAPH_NODES, Level, Nodes

if TYPE_CHECKING:
    from torch import Tensor, nn

    from u2gnn_lab.config import Config
    from u2gnn_lab.evaluation.folds import Fold
    from u2gnn_lab.model.batch import Batch, Reads
    from u2gnn_lab.tasks.targets import Target
    from u2gnn_lab.training.inputs import Inputs, Keys

_USUAL_DRAW = 0, 5, "random"  # the seed, the number of splits, and the kind of non-edges
_ROUNDS = 4  # in an epoch. Each asks about its share of the training edges, and hides just those
_REVERSED = 0.25  # of the non-edges that a directed graph trains on, those that reverse an edge
_CANDIDATES = 10_000  # the most nodes that are tried for one node's missing links


def as_task(data: GraphDataset, config: Config) -> PairDataset:
    """Split a graph's edges, as its data marks them or else at random. A task stays as it is."""
    if isinstance(data, PairDataset) and data.y is not None:
        return data
    if len(data) != 1:
        raise LabError(f"Links are predicted in one graph, and {data.name} has {len(data):,}.")
    _refuse_unclear_answers(data)
    graph = pairs.asking(data, np.empty((0, 2), np.int64))
    seed, count, non_edges = _draw(config, _USUAL_DRAW)
    marked = pairs.marked_split(graph)
    if marked is None:
        return pairs.at_random(graph, seed, count, non_edges)
    return pairs.with_splits(graph, [pairs.completed(graph, marked, seed)], seed, non_edges)


def _draw(config: Config, usual: tuple[Any, ...]) -> tuple[Any, ...]:
    chosen = config.seed, config.folds, config.non_edges
    return tuple(old if new is None else new for new, old in zip(chosen, usual, strict=True))


def _refuse_unclear_answers(data: GraphDataset) -> None:
    """Ask about a yes-or-no field of the edges that has no role, since it may mark non-edges."""
    mapped = data.reading.get("columns", {})
    if "link" in mapped or len(pairs.given_non_edges(Links(data).data)):
        return
    values: dict[str, Any] = {} if "edge_label" in mapped else {"label": data.edge_label_names}
    for column, name in enumerate(data.edge_attribute_names[: -2 if data.directed else None]):
        if data.edge_attributes is not None and name not in data.reading.get("attributes", ()):
            values[name] = np.unique(data.edge_attributes[:, column])[:3]
    for name, distinct in values.items():
        words = {str(value).lower() for value in distinct}
        if len(words) == 2 and words & YES and words & NO_OR_NEGATIVE:
            raise unclear_answers(data.name, name)


class Linked(Classes):
    """Whether a pair is an edge. The prediction is a score, which only ranks the pairs."""

    constant_name = ""

    def __init__(self, data: GraphDataset) -> None:
        super().__init__(data)
        self.figures = "roc", "precision_recall"
        self.also_reported = self._metrics_for(self._fewest_non_edges("test"))
        self.metrics = self._metrics_for(self._fewest_non_edges("test", "validation"))

    def _fewest_non_edges(self, *parts: str) -> float:
        if self.data.own_splits is None:
            return np.inf
        marks = self.data.own_splits[:, self.y[:, 0] == 0]
        return min((marks == PARTS[part]).sum(1).min() for part in parts)

    @staticmethod
    def _metrics_for(non_edges: float) -> tuple[str, ...]:
        """With K or fewer non-edges, Hits@K says nothing."""
        hits = [f"hits@{k}" for k in (20, 100) if non_edges > k]
        return "roc-auc", "average-precision", "mrr", *hits

    def metric(self, asked: str) -> str:
        if asked.startswith("hits@") and asked not in self.metrics:
            raise LabError(
                f"{asked} needs more than {asked.removeprefix('hits@')} non-edges to rank against, "
                f"and {self.data.name} has {self._fewest_non_edges('validation')} for validation "
                f"and {self._fewest_non_edges('test')} for the test. Use metric=mrr."
            )
        return asked

    def values(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 1]

    def _column_table(self, predictions: np.ndarray, labels: np.ndarray | None) -> pd.DataFrame:
        truth = {} if labels is None else {"label": labels}
        return pd.DataFrame(truth | {"score": predictions[:, 1]})


class Links(Level):
    noun, pooled, read_out_as, maps, transductive = "link", False, "", ("nodes",), True
    no_shares = "A link's score comes from two nodes together, and does not split into shares."
    row_width = 64
    data: PairDataset

    def __init__(self, data: GraphDataset) -> None:
        if not isinstance(data, PairDataset):
            data = pairs.asking(data, np.empty((0, 2), np.int64))
        super().__init__(data)
        self.pairs = data.pairs
        self.two_sided = data.sides is not None
        self.evidence = "paths_of_three" if self.two_sided else "common_neighbors"

    def __len__(self) -> int:
        return len(self.pairs)

    def ids(self) -> pd.DataFrame:
        return pairs.named_pairs(self.data, self.pairs)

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

    def _is_edge(self, items: np.ndarray) -> np.ndarray:
        return np.ones(len(items), bool) if self.data.y is None else self.data.y[items] == 1

    def seen_by(self, train: np.ndarray) -> PairDataset:
        return pairs.only(self.data, self.pairs[train[self._is_edge(train)]])

    def seen_by_all(self) -> PairDataset:
        return self.seen_by(np.empty(0, int))

    def batches(
        self, inputs: Inputs, order: Tensor, sizes: list[int], keys: Keys, reads: Reads
    ) -> Iterator[Batch]:
        """Ask about training pairs, on the graph without their edges.

        Fresh non-edges are added until there are as many as edges.
        """
        import torch

        random = np.random.default_rng(keys("non-edges") % 2**63)
        known = self.pairs[order.numpy()]
        remaining_sizes = iter(sizes)
        for items in np.array_split(order.numpy(), min(_ROUNDS, len(order))):
            edges = self.pairs[items[self._is_edge(items)]]
            hidden = inputs.on(inputs.data.without_edges(edges))
            wanted = max(0, 2 * len(edges) - len(items))
            fresh = self._fresh_non_edges(hidden, edges, wanted, known, random)
            while len(items):
                size = next(remaining_sizes)
                asked, items = np.split(items, [size])
                non_edges, fresh = np.split(fresh, [max(0, 2 * self._is_edge(asked).sum() - size)])
                ends = np.concatenate([self.pairs[asked], non_edges])
                y = np.concatenate([self._is_edge(asked), np.zeros(len(non_edges), np.int64)])
                batch = self._batch(hidden, ends, keys, reads)
                yield replace(
                    batch, y=torch.tensor(y), items=torch.tensor(np.resize(asked, len(y)))
                )

    def _fresh_non_edges(
        self,
        inputs: Inputs,
        edges: np.ndarray,
        count: int,
        known: np.ndarray,
        random: np.random.Generator,
    ) -> np.ndarray:
        """Draw non-edges. In a directed graph some reverse an edge, which teaches its direction."""
        assert isinstance(inputs.data, PairDataset)
        drawn = pairs.draw_non_edges(inputs.data, count, inputs.config.non_edges, known, random)
        if not self.data.ordered:
            return drawn
        reverses = edges[: round(_REVERSED * count), ::-1]
        reverses = reverses[~pairs.among(reverses, known, ordered=True)]
        return random.permutation(np.concatenate([reverses, drawn])[:count])

    def batch_sizes(self, items: np.ndarray, most: int) -> list[int]:
        rounds = np.array_split(items, min(_ROUNDS, len(items)))
        return [size for share in rounds for size in Level.batch_sizes(self, share, most)]

    def batch(self, inputs: Inputs, items: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        return self._batch(inputs, self.pairs[items], keys, reads)

    def _batch(self, inputs: Inputs, ends: np.ndarray, keys: Keys | None, reads: Reads) -> Batch:
        import torch

        ends = pairs.oriented(self.data, ends)
        if "closeness" not in inputs.data.memo:
            inputs.data.memo["closeness"] = Closeness(inputs.data)
        measures = self._measures(inputs.data.memo["closeness"], ends)
        closeness = torch.tensor(measures, dtype=inputs.dtype).asinh()  # like a logarithm
        nodes, rows = np.unique_inverse(ends)
        batch = inputs.around(nodes, keys, reads)
        return replace(batch, pairs=torch.tensor(rows), closeness=closeness)

    def _measures(self, graph: Closeness, ends: np.ndarray) -> np.ndarray:
        """Measure what the readout knows of each pair besides its nodes' encodings."""
        columns = [20 * graph.cosine(ends, smoothed=False), 20 * graph.cosine(ends)]
        if self.two_sided:
            degrees = graph.data.degrees[ends]
            paths = graph.paths_of_three(ends)
            by_chance = degrees.prod(1) * graph.paths_by_chance
            columns += [(paths + 1) / (by_chance + 1), paths, degrees]
        else:
            columns.append(graph.walks(ends, 4))
        if self.data.ordered:
            columns += [graph.walks(way, 3, "arrows") for way in (ends, ends[:, ::-1])]
            columns += [graph.out_degrees[ends], graph.in_degrees[ends]]
        return np.column_stack(columns)

    def readout(self) -> nn.Module:
        from u2gnn_lab.model.pairs import PairReadout

        # The weight that each of `_measures` has before training.
        weights = [1.0, 1, 1, 0, 0, 0] if self.two_sided else [1.0] * 5
        if self.data.ordered:
            weights += [1, 1, -1, -1, 0, 0, 0, 0]
        return PairReadout(self.row_width, weights, self.data.ordered or self.two_sided)

    def eval_batches(self, inputs: Inputs, items: np.ndarray, reads: Reads) -> Iterator[Batch]:
        size = len(self) if reads.edge_index else WHOLE_GRAPH_NODES // 4
        for start in range(0, len(items), size):
            yield self.batch(inputs, items[start : start + size], None, reads)

    def step_nodes(self, config: Config) -> float:
        nodes = 4 * config.batch_size * (config.neighbors + 1) ** (config.hops - 1)
        return min(nodes, self.data.num_nodes)

    def piece(self, nodes: np.ndarray) -> PairDataset:
        part = self.data.piece(nodes)
        edges = pairs.edges_of(part)
        return replace(
            pairs.asking(part, edges),
            y=np.ones(len(edges), int),
            classes=self.data.classes,
            target_names=self.data.target_names,
        )

    def shuffled(self, random: np.random.Generator) -> tuple[GraphDataset, np.ndarray]:
        data = self.data
        order = random.permutation(data.num_nodes)
        moved = pairs.asking(data.piece(order), order.argsort()[self.pairs])
        kept = "y", "classes", "class_titles", "target_names", "own_splits", "usual_metric"
        return replace(moved, **{name: getattr(data, name) for name in kept}), np.arange(len(self))

    # Settings and splits.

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
        if values["non_edges"] != "random" and self._has_given_non_edges("test"):
            raise LabError(f"{self.data.name} brings its own non-edges: leave non_edges unset.")
        splits = self.data.own_splits
        edges, batch_size = len(self.data.indices) // 2, 2048
        settings: dict[str, Any] = {
            "degree_encoding": True,
            "batch_size": batch_size if u2gnn and not own_loss else edges,
            "folds": 2 if splits is None else max(2, len(splits)),
        }
        settings |= zip(("seed", "folds", "non_edges"), self.data.pairs_from, strict=False)
        if values["preset"] == "full" and u2gnn:
            enough = max(3, values["epochs"] * _ROUNDS * batch_size // edges)
            settings["epochs"] = min(values["epochs"], enough)
        return settings

    def _in_part(self, part: str, is_edge: bool) -> np.ndarray:
        """List the edges, or the non-edges, of one part of the first split."""
        if self.data.own_splits is None:
            return self.pairs[:0]
        return self.pairs[(self.data.own_splits[0] == PARTS[part]) & (self.data.y == is_edge)]

    def _has_given_non_edges(self, part: str) -> bool:
        given = pairs.given_non_edges(self.data)
        return bool(len(given) and pairs.among(self._in_part(part, False), given).any())

    def describe_splits(self, count: int) -> str:
        given = self._has_given_non_edges("test")
        if not self.data.pairs_from:
            return f"{counted(count, 'given split')} of the edges"
        non_edges = "the given" if given else f"as many {self.data.pairs_from[2]}"
        across = " across the two sides" if self.two_sided and not given else ""
        return f"{count} splits of the edges, 85/5/10, with {non_edges} non-edges{across}"

    def notices(self) -> list[Notice]:
        """Say what about the graph or its split makes the score easy to misread."""
        data, notices = self.data, []
        edges = pairs.edges_of(data)
        held_out = np.concatenate([self._in_part(part, True) for part in ("validation", "test")])
        reverses = pairs.among(edges, held_out) & ~pairs.among(edges, held_out, data.ordered)
        if reverses.any():
            text = (
                f"Training leaves out {counted(int(reverses.sum()), 'edge')} whose reverse is held "
                "out, since it would give that reverse away."
            )
            notices.append(Notice("reverses-hidden", text))
        unsaid = not self.two_sided and "bipartite" not in data.reading
        if unsaid and len(edges) > 1.2 * data.num_nodes and two_colours(edges, data.num_nodes)[1]:
            text = (
                f"The nodes of {data.name} fall into two sides with no edge inside either. If they "
                "are two kinds of thing, non-edges within one side make the score too high: load "
                f"it with {advice.BIPARTITE}."
            )
            notices.append(Notice("unmarked-sides", text))
        return notices

    def resolve_splits(self, splits: Any, config: Config) -> tuple[GraphDataset, Any]:
        """Take `splits` as pairs of node ids. Without "train", every other edge trains."""
        data = self.data
        if splits is None and data.pairs_from and _draw(config, data.pairs_from) != data.pairs_from:
            return pairs.at_random(data, *_draw(config, data.pairs_from)), None  # a run's data
        if splits is None or hasattr(splits, "folds"):  # positions among the pairs that there are
            return data, splits
        if hasattr(splits, "splits"):  # a run
            return replace(splits.data, pairs_from=()), splits.splits
        if isinstance(splits, str | os.PathLike):
            try:
                splits = json.loads(Path(splits).expanduser().read_bytes())
            except (OSError, ValueError) as error:
                raise LabError(f"Cannot read splits from {splits}: {error}") from error
        seed, _, non_edges = _draw(config, _USUAL_DRAW)
        given = [splits] if isinstance(splits, Mapping) else splits
        complete = [pairs.completed(data, self._numbered(split), seed) for split in given]
        return pairs.with_splits(data, complete, seed, non_edges), None

    def _numbered(self, split: Any) -> Split:
        names = [*PARTS, *(f"{part} non-edges" for part in PARTS)]
        if not isinstance(split, Mapping) or "test" not in split or not set(split) <= set(names):
            raise LabError(
                'A split of links is a dict of pairs of node ids, as in {"test": [(u, v), …]}. '
                f"It may have: {', '.join(names)}."
            )
        return {name: pairs.numbered_pairs(self.data, ids) for name, ids in split.items()}

    # New pairs.

    def new(
        self, given: Any, train: np.ndarray | None, needed: Sequence[str], **reading: Any
    ) -> PairDataset:
        """Read pairs of ids, or a table of them, to score on the graph as `train` shows it."""
        other_columns: dict[str, list] = {}
        if isinstance(given, str | os.PathLike | pd.DataFrame):
            given, other_columns = read_pairs(given, self.data, reading.pop("columns", None) or {})
        check_reading(reading, already_read=True)
        if isinstance(given, PairDataset) and given.node_names(0) == self.data.node_names(0):
            asked, other_columns = given.pairs, given.other_columns
        elif isinstance(given, GraphDataset):
            raise LabError(
                f"This model scores pairs of the nodes of {self.data.name}. Give their ids."
            )
        else:
            asked = pairs.numbered_pairs(self.data, given)
        graph = self.data if train is None else self.seen_by(train)
        return replace(pairs.asking(graph, asked), other_columns=other_columns)

    def suggest(
        self, node: Any, count: int, predict: Callable[[GraphDataset], np.ndarray]
    ) -> pd.DataFrame:
        """Tabulate the `count` missing links of a node that `predict` scores highest."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise LabError(f"count must be 1 or more; got {count!r}.")
        candidates = self.missing_links(node)
        table = self.of(candidates).ids().assign(score=predict(candidates))
        best = table.nlargest(count, "score")
        evidence = getattr(Closeness(self.data), self.evidence)(candidates.pairs[best.index])
        return best.assign(**{self.evidence: evidence.astype(int)}).reset_index(drop=True)

    def missing_links(self, node: Any) -> PairDataset:
        """Pair a node with those that it could be joined to. In a large graph, the nearest ones."""
        from scipy.sparse.csgraph import breadth_first_order

        data = self.data
        start = int(pairs.numbered_nodes(data, [node])[0])
        links = Closeness(data).links
        allowed = np.ones(data.num_nodes, bool)
        if data.sides is not None:
            allowed = (data.sides >= 0) & (data.sides != data.sides[start])
        allowed[[start, *links[[start]].indices]] = False
        ruled_out = pairs.given_non_edges(data)
        allowed[ruled_out[ruled_out[:, 0] == start, 1]] = False
        if not data.ordered:
            allowed[ruled_out[ruled_out[:, 1] == start, 0]] = False
        nearest = breadth_first_order(links, start, return_predecessors=False)
        others = pd.unique(np.concatenate([nearest, np.arange(data.num_nodes)]))
        others = np.sort(others[allowed[others]][:_CANDIDATES])
        if not len(others):
            raise LabError(f"{node!r} has no missing link: its every pair is in the data already.")
        return pairs.asking(data, np.column_stack([np.full(len(others), start), others]))
