"""One graph under one model: its attention, the arithmetic behind it, and its prediction."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import special

from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.editing import edited, with_label_names
from u2gnn_lab.explain.outcomes import Which, fold_number
from u2gnn_lab.explain.space import check_choice, read_new_graphs
from u2gnn_lab.explain.trace import Arithmetic, Tracer, detached, equal, exact_shares
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks.levels import Graphs
from u2gnn_lab.training.inputs import stream
from u2gnn_lab.training.network import TrainedNetwork

RESAMPLES = 200
_LARGEST_MATRIX = 2000


def inspect(
    run: Run | Inspection, graph: Any = 0, fold: Which = None, *, node: Name | None = None
) -> Inspection:
    """Look inside a run's network as it reads one graph: one of the run's, or a new one.

    Args:
        run: A finished run. An `Inspection` is taken too, and keeps its graph and model.
        graph: A position or an id of the run's graphs; or a new graph, such as a SMILES.
        fold: A fold's number, "held-out" or "final". By default it is the fold that held the
            graph out. A new graph gets "final", the mean of the folds' networks. Attention cannot
            be averaged, so it is then fold 0's, and the figures say so.
        node: In a node task, the position or id of the node whose prediction is shown.

    Example:
        >>> view = lab.explain.inspect(lab.train("MUTAG", epochs=2, folds=3), graph=5)
        >>> view.weights(node=0)
        >>> view.edit(remove_nodes=[3]).prediction
    """
    if isinstance(run, Inspection):
        if graph != 0 or fold not in (None, "held-out", run.fold, run.fold is None and "final"):
            raise LabError("An Inspection has its graph and fold already. Give a node as node=.")
        return run if node is None else run.at(node)
    position = Graphs(run.data).find(graph)
    if position is None:
        data, item = with_label_names(read_new_graphs(run, graph), run.data.label_names), None
        if len(data) != 1:
            raise LabError(f"inspect looks at one graph, and this is {len(data):,}. Choose one.")
        run.vocabulary.check(data)
    else:
        data = run.data if len(run.data) == 1 else run.data.subset([position])
        item = run.task.level.item(position, _position(data, node or 0))
    number = fold_number(run, fold, item)
    return Inspection(detached(run.ensemble(number)), data, number).at(node or 0)


def _position(graph: GraphDataset, node: Name) -> int:
    if isinstance(node, int | np.integer):
        if 0 <= node < graph.num_nodes:
            return int(node)
        raise LabError(f"node must be from 0 to {graph.num_nodes - 1}, or an id; got {node}.")
    ids = [str(name) for name in graph.node_names(0)]
    if str(node) not in ids:
        raise LabError(f"Graph {graph.graph_ids[0]!r} has no node with the id {node!r}.")
    return ids.index(str(node))


class Inspection:
    """One graph under one model, as `inspect` gives it.

    `graph` is a dataset of that one graph, and `fold` is the model's fold: None for the final one.
    A `node` is a position in the graph, or an id given as text. Hop, step and head count from 1.
    """

    def __init__(self, model: TrainedNetwork, graph: GraphDataset, fold: int | None = None) -> None:
        self.model, self.graph, self.fold = model, graph, fold
        self.names = graph.node_names(0)
        self.unedited, self.origin = graph, np.arange(graph.num_nodes)  # each node's place in it
        self.level = model.plan.task.level.of(graph)
        self.item: int | None = 0  # what is predicted; None if an edit removed that node
        self._tracer = Tracer(model, graph)

    def at(self, node: Name) -> Inspection:
        """Return the same view, in which the prediction is this node's in a node task."""
        item = self.level.item(0, self.position(node))
        if item == self.item:
            return self
        moved = copy.copy(self)
        moved.item = item
        return moved

    def predicted_item(self) -> int:
        # Return the graph or node that is predicted, or say why there is none.
        if self.level.mapped is not self.level:
            raise LabError("A link run predicts pairs of nodes: use run.predict or run.suggest.")
        if self.item is None:
            raise LabError("The edit removed the node that was predicted. Choose one with at().")
        return self.item

    @property
    def attending(self) -> str:
        # Name the network whose attention is shown, or return "" if the model is one network.
        if not self.model.others:
            return ""
        first = "first " if self.model.fold in [net.fold for net in self.model.others] else ""
        return f"fold {self.model.fold}'s {first}network"

    def attention_of(self, fold: int) -> Inspection:
        # Return the same view, with the attention of this fold's network among the model's.
        first, *others = sorted(self.model.members, key=lambda network: network.fold != fold)
        view = Inspection(replace(first, others=others), self.graph, self.fold)
        view.unedited, view.origin, view.item = self.unedited, self.origin, self.item
        return view

    def position(self, node: Name) -> int:
        """Find a node's position in the graph."""
        return _position(self.graph, node)

    @property
    def stages(self) -> dict[str, int]:
        # How many of "hop", "step" and "head" the model has.
        return self._tracer.stages

    def unavailable(self, view: str) -> str:
        """Say why this model has no "attention", "arithmetic" or "contributions", or return ""."""
        shows: dict[str, Callable[[], object]] = {
            "attention": lambda: self.stages,
            "arithmetic": lambda: self.arithmetic(self.most_varied_node()),
            "contributions": self.contributions,
        }
        check_choice("view", view, list(shows))
        try:
            shows[view]()
        except LabError as error:
            return str(error)
        return ""

    @cached_property
    def labels(self) -> list[str]:
        """Each node's label, or else its degree. In a node task, its true class."""
        colouring = self.graph.colouring
        if colouring is None:
            return [f"degree {degree}" for degree in self.graph.degrees]
        return [colouring.names[code] for code in colouring.codes]

    def neighbors(self, node: Name) -> np.ndarray:
        """Return the positions of a node's neighbours."""
        v = self.position(node)
        return self.graph.indices[self.graph.indptr[v] : self.graph.indptr[v + 1]]

    def most_varied_node(self) -> int:
        """Find the node with the most different labels in its sequence: a good one to start on."""
        codes = pd.factorize(np.array(self.labels))[0][self._tracer.sequences(1).numpy()]
        changes = np.count_nonzero(np.diff(np.sort(codes), axis=1), axis=1)
        return int(np.argmax(changes * len(codes) + self.graph.degrees))

    def sequence(self, node: Name, hop: int = 1) -> np.ndarray:
        """Return the positions (v, u1 … uN) that the model reads for this node."""
        filled = self._filled(node, hop)
        return filled[self._tracer.inputs.real(filled)].numpy().copy()

    def _filled(self, node: Name, hop: int) -> torch.Tensor:
        self._tracer.check(hop, 1, 1)
        return self._tracer.sequences(hop)[self.position(node)]

    def weights(self, node: Name = 0, hop: int = 1, step: int = 1, head: int = 1) -> pd.DataFrame:
        """Tabulate a node's weights: on itself, then on each neighbour, indexed by position.

        Repeated `draws` are merged into one `weight`, which is NaN for a neighbour not drawn.
        Beside it stand what `uniform` attention and the `untrained` model give the same draws.
        `mean`, `low` and `high` are the mean and the 5th and 95th percentiles of the weight over
        those of 200 samples that drew the neighbour: the `share` of them.
        """
        self._tracer.check(hop, step, head)
        v, sequence = self.position(node), self._filled(node, hop).numpy()
        key = stream(self.model.config.seed, 0, 0, "resampling")
        keys = key ^ (torch.arange(1, RESAMPLES) << 32)
        fresh = self._tracer.inputs.sampler.draw(torch.full_like(keys, v), keys)
        samples = torch.cat([torch.from_numpy(sequence)[None], fresh])
        trained = self._tracer.attend(samples, hop)[step - 1, :, head - 1, 0]
        before = self._tracer.untrained.attend(samples[:1], hop)[step - 1, 0, head - 1, 0]

        rows = np.append(v, self.neighbors(v))
        row_of = np.zeros(len(self.names), int)
        row_of[rows] = np.arange(len(rows))
        draws, merged = _merged(row_of[samples.numpy()], trained, len(rows))
        draws[:, 0] -= (~self._tracer.inputs.real(samples)).sum(1).numpy()
        spread, seen = np.full((3, len(rows)), np.nan), draws.any(0)
        spread[0, seen] = np.nanmean(merged[:, seen], 0)
        spread[1:, seen] = np.nanpercentile(merged[:, seen], [5, 95], 0)
        drawn = np.where(draws[0] > 0, 1, np.nan)
        columns = {
            "neighbor": [self.names[u] for u in rows],
            "label": [self.labels[u] for u in rows],
            "draws": draws[0],
            "weight": merged[0],
            "uniform": drawn * draws[0] / draws[0].sum(),
            "untrained": drawn * np.bincount(row_of[sequence], before, len(rows)),
            **dict(zip(("mean", "low", "high"), spread, strict=True)),
            "share": (draws > 0).mean(0),
        }
        return pd.DataFrame(columns, pd.Index(rows, name="position"))

    def steps(self, node: Name = 0) -> pd.DataFrame:
        """Tabulate a node's weights at every hop, step and head: a column for each position."""
        rows = {}
        for hop in range(1, self.stages["hop"] + 1):
            sequence = self._filled(node, hop).numpy()
            alpha = self._tracer.attend(torch.from_numpy(sequence)[None], hop)[:, 0, :, 0]
            members, place = np.unique(sequence, return_inverse=True)
            for step, head in np.ndindex(alpha.shape[:2]):
                merged = np.bincount(place, alpha[step, head])
                rows[hop, step + 1, head + 1] = dict(zip(members, merged, strict=True))
        index = pd.MultiIndex.from_tuples(rows, names=["hop", "step", "head"])
        columns = np.append(self.position(node), self.neighbors(node))
        return pd.DataFrame(list(rows.values()), index).reindex(columns=columns)

    def graph_matrix(self, hop: int = 1, step: int = 1, head: int = 1) -> pd.DataFrame:
        """Tabulate every node's weights, by position: a row gives, and a column receives.

        A node that was not drawn is NaN. The graph may have up to 2,000 nodes.
        """
        self._tracer.check(hop, step, head)
        count, sequences = len(self.names), self._tracer.sequences(hop)
        if count > _LARGEST_MATRIX:
            raise LabError(f"{count:,} nodes are too many for a matrix. Use run.attention(graph).")
        weights = self._tracer.node_weights(hop, step, head)
        return pd.DataFrame(_merged(sequences.numpy(), weights, count)[1])

    def matrix(
        self, node: Name = 0, hop: int = 1, step: int = 1, head: int = 1, merged: bool = True
    ) -> pd.DataFrame:
        """Tabulate the weight that each member of a sequence (a row) gives each other (a column).

        Rows and columns are positions in the graph, and each row adds up to 1. If `merged`, the
        columns of a repeated draw are added and its rows averaged.
        """
        sequence, alpha = self._attend(node, hop, step, head)
        table = pd.DataFrame(alpha, sequence, sequence)
        if merged:
            table = table.groupby(level=0, sort=False).mean().T.groupby(level=0, sort=False).sum().T
        return table

    def arithmetic(self, node: Name = 0, hop: int = 1, step: int = 1, head: int = 1) -> Arithmetic:
        """Return the query, keys, scores and values behind this node's weights, token by token.

        It is refused, with the reason, if the model's attention is not equations 5 and 6.
        """
        sequence, alpha = self._attend(node, hop, step, head)
        seen = self._tracer.inside(self._filled(node, hop), hop, step)

        def of_head(x: np.ndarray) -> np.ndarray:
            return np.array_split(x, self.stages["head"], axis=-1)[head - 1]

        names = "query", "key", "value", "attention"
        queries, keys, values, mixed = (of_head(seen[name]) for name in names)
        columns = [str(column + 1) for column in range(seen["input"].shape[1])]
        if (hop, step, self.model.config.width) == (1, 1, 0):  # the features, as yet unmixed
            named = self.model.vocabulary.columns
            columns = named if len(named) == len(columns) else columns
        ids, labels = [self.names[u] for u in sequence], [self.labels[u] for u in sequence]
        vectors = seen["input"], queries[0], keys, values
        numbers = Arithmetic(sequence, ids, labels, columns, *vectors, alpha[0])
        fits = keys.shape == (len(sequence), len(numbers.query))
        if not (fits and equal(special.softmax(numbers.scores), numbers.weights)):
            raise LabError(
                "This model's weights are not softmax(q·k / √d), so that arithmetic would not be "
                "its own. The weights that are drawn are."
            )
        if not (len(values) == len(sequence) and equal(numbers.output, mixed[0])):
            raise LabError(
                "This model's attention does not give the weighted mean of its values, so that "
                "arithmetic would not be its own. The weights that are drawn are."
            )
        if self.model.vocabulary.edge_width < 2:
            return numbers
        bare = self._tracer.inside(self._filled(node, hop), hop, step, edges=False)
        without = replace(numbers, query=of_head(bare["query"])[0], keys=of_head(bare["key"]))
        others = sequence[1:] if self.graph.degrees[sequence[0]] else sequence[:0]
        entries = self.graph.edge_entries(np.full(len(others), sequence[0]), others)
        edges = [*[""] * (len(sequence) - len(entries)), *map(self.graph.edge_text, entries)]
        return replace(numbers, edges=edges, edge_shares=numbers.scores - without.scores)

    def contributions(self) -> pd.DataFrame:
        """Split each class score exactly among the nodes: a column's sum plus `bias` is `logits`.

        Rows are indexed by the node's id and its element or label. It is refused, with the reason,
        if the model's scores are no such sum.
        """
        outputs = self.logits.index
        return pd.DataFrame(exact_shares(self._tracer, self.level)[0], self.node_index, outputs)

    @property
    def node_index(self) -> pd.MultiIndex:
        # Each node's id, and its element or label.
        what = "element" if self.graph.smiles else "label"
        return pd.MultiIndex.from_arrays([self.names, self.labels], names=["node", what])

    @property
    def bias(self) -> pd.Series:
        """The part of each class score that comes from no node."""
        index = self.contributions().columns
        return pd.Series(self._tracer.shares[1], index, name="bias")

    @property
    def logits(self) -> pd.Series:
        """The class scores or the predicted numbers; of a target on a log scale, the logarithm."""
        return self._by_output(0, "logit")

    @property
    def prediction(self) -> pd.Series:
        """The probabilities, or the predicted numbers in the user's units."""
        prediction, target = self._by_output(1, "prediction"), self.model.target
        if not target.classes:
            prediction[:] = target.values(prediction.to_numpy()[None]).ravel()
        return prediction

    @property
    def probabilities(self) -> pd.Series:
        """The probability of each class."""
        prediction = self.prediction
        self.model.target.probabilities(self._tracer.read[1])  # which refuses numbers
        return prediction.rename("probability")

    def edit(
        self,
        remove_edges: Iterable[tuple[Name, Name]] = (),
        remove_nodes: Iterable[Name] = (),
        relabel: Mapping[Name, Name] | None = None,
    ) -> Inspection:
        """Apply the same model to a changed copy of the graph. Nodes keep their ids.

        A molecule is rebuilt, as if its new SMILES had been typed, or refused if it is none.
        """
        graph, kept = edited(
            self.graph,
            [(self.position(u), self.position(v)) for u, v in remove_edges],
            [self.position(node) for node in remove_nodes],
            {self.position(node): label for node, label in (relabel or {}).items()},
        )
        after = Inspection(self.model, graph, self.fold)
        after.unedited, after.origin = self.unedited, self.origin[kept]
        if not self.level.pooled:
            after.item = kept.tolist().index(self.item) if self.item in kept else None
        return after

    def _attend(self, node: Name, hop: int, step: int, head: int) -> tuple[np.ndarray, np.ndarray]:
        self._tracer.check(hop, step, head)
        filled = self._filled(node, hop)
        alpha, real = self._tracer.attend(filled[None], hop), self._tracer.inputs.real(filled)
        return self.sequence(node, hop), alpha[step - 1, 0, head - 1][real.numpy()][:, real.numpy()]

    def _by_output(self, part: int, name: str) -> pd.Series:
        item = self.predicted_item()
        return pd.Series(self._tracer.read[part][item], self.model.target.output_names, name=name)

    def __repr__(self) -> str:
        model = "the final model" if self.fold is None else f"the model of fold {self.fold}"
        if self.attending:
            model += f", with the attention of {self.attending}"
        graph = f"graph {self.graph.graph_ids[0]!r} of {self.graph.name}"
        return f"<Inspection: {graph}, {len(self.names)} nodes, under {model}>"


def _merged(members: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Count how often each sequence holds each of `count` members, and sum their weights."""
    cell = (np.arange(len(members))[:, None] * count + members).ravel()
    draws = np.bincount(cell, minlength=len(members) * count).reshape(-1, count)
    total = np.bincount(cell, weights.ravel(), draws.size).reshape(draws.shape)
    return draws, np.where(draws > 0, total, np.nan)
