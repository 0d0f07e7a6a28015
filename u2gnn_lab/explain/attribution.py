"""Six ways to say how much each node matters to a prediction. Each gives a value for every node."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import lay_out
from u2gnn_lab.explain.outcomes import Which
from u2gnn_lab.explain.space import check_choice
from u2gnn_lab.explain.trace import Tracer, exact_shares
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.training.learner import seeded
from u2gnn_lab.training.network import TrainedNetwork

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

_NODES_AT_ONCE = 20_000
_AVERAGED = 2000  # nodes, for the average node
_MOST_GRAPHS, _LARGEST = 300, 300
_MOST_PAIRS = 500_000  # occlusion costs the square of a graph's size


class Case:
    """A model, some graphs, and one item of each: the graph itself, or one of its nodes.

    An item's *lead* is its predicted class's score less the runner-up's, or its predicted number.
    """

    def __init__(
        self,
        model: TrainedNetwork,
        data: GraphDataset,
        target: int | str = 0,
        items: np.ndarray | None = None,
    ) -> None:
        self.model, self.data, self.target = model, data, target
        self.items = np.arange(len(data)) if items is None else items
        self.level, self.inputs = model.plan.task.level.of(data), model.inputs(data)
        self._networks = [network.wrapped.eval() for network in model.members]
        if model.plan.builder:  # a user's layer may keep the graph that it reads
            self._networks = copy.deepcopy(self._networks)

    def under(self, model: TrainedNetwork) -> Case:
        """Ask another model about the same items, and the same classes' lead."""
        other = Case(model, self.data, self.target, self.items)
        if self.model.plan.task.known:
            other.signs = self.signs
        return other

    @cached_property
    @torch.no_grad()
    def outputs(self) -> np.ndarray:
        return self._outputs().numpy()

    @cached_property
    def signs(self) -> np.ndarray:
        """(items, outputs): the lead is the outputs times these."""
        columns = self.model.target.part(np.arange(self.outputs.shape[1]), self.target)
        ranked = columns[np.argsort(-self.outputs[:, columns], axis=1, kind="stable")]
        signs = np.zeros_like(self.outputs)
        np.put_along_axis(signs, ranked[:, :2], [1, -1][: len(columns)], axis=1)
        return signs

    @property
    def leads(self) -> np.ndarray:
        return (self.outputs * self.signs).sum(1)

    def faded(self, gates: Tensor) -> Tensor:
        """Return the leads, with each node's features between the average (0) and its own (1)."""
        return (self._outputs(gates) * torch.from_numpy(self.signs)).sum(1)

    def cut(self, graphs: np.ndarray, kept: Sequence[np.ndarray]) -> np.ndarray:
        """Return the outputs for a copy of each of these graphs that has only the `kept` nodes."""
        portion, parts = self.data.sizes[graphs].cumsum() // _NODES_AT_ONCE, []
        for rows in np.split(np.arange(len(graphs)), np.flatnonzero(np.diff(portion)) + 1):
            copies = self.data.subset(graphs[rows])
            nodes = [kept[row] + start for row, start in zip(rows, copies.graph_ptr, strict=False)]
            level = self.level.of(copies.piece(np.concatenate(nodes)))
            places = self.items[graphs[rows]] - self.data.graph_ptr[graphs[rows]]
            items = [
                level.item(number, int(np.searchsorted(kept[row], place)))
                for number, (row, place) in enumerate(zip(rows, places, strict=True))
            ]
            parts.append(Case(self.model, level.data, self.target, np.array(items)).outputs)
        return np.concatenate(parts)

    def by_graph(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.data.graph_ptr[1:-1])

    @cached_property
    def _batches(self) -> list[Batch]:
        return list(self.level.eval_batches(self.inputs, self.items, self.model.wrapped.reads))

    @cached_property
    def _average(self) -> Tensor:
        known = self.model.plan.inputs
        count = known.data.num_nodes
        return known.rows(torch.linspace(0, count - 1, min(count, _AVERAGED)).long()).mean(0)

    def _outputs(self, gates: Tensor | None = None) -> Tensor:
        parts = []
        with seeded(0):
            for batch in self._batches:
                if gates is not None:
                    gap = batch.x.to_dense() - self._average
                    batch = replace(batch, x=self._average + gates[batch.nodes, None] * gap)
                each = [network.in_units(network(batch)) for network in self._networks]
                parts.append(torch.stack(each).mean(0))
        return torch.cat(parts)


def held_out_cases(
    run: Run, target: int | str = 0, among: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, Case]]:
    """Sample up to 300 graphs, fold by fold, each under the model that held it out.

    `among` is True for the graphs that may be taken. Each case comes with its graphs' positions.
    """
    data, level = run.data, run.task.level
    if not level.pooled:
        raise LabError(f"This needs a run that predicts whole graphs, and not {level.noun}s.")
    order = np.random.default_rng(run.config.seed).permutation(len(data))
    folds = np.array(run.held_out_folds(order), object)
    usable = (data.sizes[order] > 1) & (data.sizes[order] <= _LARGEST)
    usable &= np.array([fold is not None or not run.splits.folds for fold in folds])
    usable &= True if among is None else among[order]
    order, folds = order[usable][:_MOST_GRAPHS], folds[usable][:_MOST_GRAPHS]
    if not len(order):
        raise LabError(f"No held-out graph of this run has 2 to {_LARGEST} nodes, as this needs.")
    affordable = (data.sizes[order] ** 2).cumsum() <= _MOST_PAIRS
    for fold in sorted(set(folds[affordable])):
        graphs = np.sort(order[affordable & (folds == fold)])
        yield graphs, Case(run.ensemble(fold), data.subset(graphs), target)


_PATH_POINTS = 32
_MASK_STEPS, _MASK_RATE, _MASK_PRICE = 40, 0.3, 0.01
_MOST_OCCLUDED = 1_000_000  # nodes, over all the copies of one graph


def contribution(case: Case) -> np.ndarray:
    """Compute each node's exact term of the lead."""
    shares = exact_shares(Tracer(case.model, case.inputs), case.level)[0]
    return (shares * case.signs[case.data.graph_of_node]).sum(1)


def attention(case: Case) -> np.ndarray:
    """Average the weight that each node receives, over the stages and the model's networks."""
    givers, received = _read_out(case)[:, None], []
    for network in case.model.members:
        by_hop = Tracer(network, case.inputs).weights.mean((1, 3))
        for members, weights in zip(case.inputs.eval_sequences, by_hop, strict=True):
            received.append(np.bincount(members.ravel(), (weights * givers).ravel(), len(weights)))
    return np.mean(received, axis=0)


def rollout(case: Case) -> np.ndarray:
    """Carry attention back through every step and hop (Abnar and Zuidema, 2020).

    A residual connection counts as half of a token's weight on itself.
    """
    residual = 0.5 if case.model.config.residual else 0.0
    by_network = np.zeros((len(case.model.members), case.data.num_nodes))
    for network, carried in zip(case.model.members, by_network, strict=True):
        tracer = Tracer(network, case.inputs)
        for hop in range(tracer.stages["hop"], 0, -1):
            carried += _read_out(case) / tracer.stages["hop"]  # every hop is read out
            sequences = tracer.sequences(hop)[np.flatnonzero(carried)]
            shares = np.zeros(sequences.shape)
            shares[:, 0] = carried[carried != 0]
            for alpha in tracer.attend(sequences, hop).mean(2)[::-1]:
                shares = residual * shares + (1 - residual) * np.einsum("ni,nij->nj", shares, alpha)
            carried[:] = np.bincount(sequences.ravel(), shares.ravel(), len(carried))
    return by_network.mean(0)


def gradient(case: Case) -> np.ndarray:
    """Integrate gradients (Sundararajan et al., 2017) from a graph of average nodes to this one.

    Zeros would be a poor start: a layer norm makes a faint vector look like a strong one.
    """
    total = torch.zeros(case.data.num_nodes)
    for point in (torch.arange(_PATH_POINTS) + 0.5) / _PATH_POINTS:
        gates = torch.full_like(total, point.item(), requires_grad=True)
        total += _slope(case.faded(gates).sum(), gates)
    return total.double().numpy() / _PATH_POINTS


def occlusion(case: Case) -> np.ndarray:
    """Measure how much the lead falls when a node is removed, with its edges.

    The other nodes keep their features: an atom gains no hydrogen, as it would in `edit`.
    For a node's own prediction, only the others that a drawing shows are tried. The rest are NaN.
    """
    data, tried = case.data, np.arange(case.data.num_nodes)
    if not case.level.pooled:
        tried = np.setdiff1d(lay_out(data, case.items.tolist()).nodes, case.items)
    tried = tried[data.sizes[data.graph_of_node[tried]] > 1]
    graphs, values = data.graph_of_node[tried], np.full(data.num_nodes, np.nan)
    if data.sizes[graphs].sum() > _MOST_OCCLUDED:
        raise LabError(f"{data.num_nodes:,} nodes are too many to read again without each one.")
    if len(tried):
        places = zip(data.sizes[graphs], tried - data.graph_ptr[graphs], strict=True)
        outputs = case.cut(graphs, [np.delete(np.arange(size), v) for size, v in places])
        values[tried] = case.leads[graphs] - (outputs * case.signs[graphs]).sum(1)
    return values


def mask(case: Case) -> np.ndarray:
    """Learn a gate for each node that keeps the lead with few open (after GNNExplainer, 2019)."""
    logits = torch.zeros(case.data.num_nodes, requires_grad=True)
    leads, target = torch.from_numpy(case.leads), case.model.target.column(case.target)
    # A number's size depends on where its zero lies, and its spread does not.
    size = leads.abs() if target.classes else torch.from_numpy(target.scale(target.labelled)[1])
    with torch.no_grad():
        at_stake = (leads - case.faded(torch.zeros_like(logits))).abs()
        at_stake = at_stake.maximum(0.05 * size).clamp(min=1e-30)
    optimizer = torch.optim.Adam([logits], _MASK_RATE)
    for _ in range(_MASK_STEPS):
        gates = logits.sigmoid()
        lost = ((case.faded(gates) - leads) / at_stake).square().sum()
        logits.grad = _slope(lost + _MASK_PRICE * gates.sum(), logits)
        optimizer.step()
    return logits.detach().sigmoid().double().numpy()


def _read_out(case: Case) -> np.ndarray:
    """Mark with 1 the nodes whose encodings make the items' outputs."""
    return np.isin(case.level.items_of(np.arange(case.data.num_nodes)), case.items).astype(float)


def _slope(value: torch.Tensor, of: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(value, of, materialize_grads=True)[0]


class Method(NamedTuple):
    title: str
    compute: Callable[[Case], np.ndarray]
    signed: bool  # if so, its values are in the lead's units


METHODS = {
    "contribution": Method("contribution", contribution, True),
    "attention": Method("attention received", attention, False),
    "rollout": Method("attention rollout", rollout, False),
    "gradient": Method("integrated gradients", gradient, True),
    "occlusion": Method("occlusion", occlusion, True),
    "mask": Method("learned mask", mask, False),
}


def importance(
    run: Run | Inspection,
    graph: Any = 0,
    method: str = "gradient",
    *,
    node: Name | None = None,
    target: int | str = 0,
    fold: Which = None,
) -> pd.Series:
    """Measure each node's effect on the network's prediction: a class's lead, or a number.

    `method` is "contribution", "attention", "rollout", "gradient", "occlusion" or "mask". The last
    three suit any network. The other arguments are `inspect`'s, and `target` is one of several.
    """
    check_choice("method", method, list(METHODS))
    view = inspect(run, graph, fold, node=node)
    if node is not None and view.level.pooled:
        raise LabError("This run predicts whole graphs, so there is no node to choose.")
    if target != 0:
        view.model.target.position(target)  # which refuses one that the run does not have
    case = Case(view.model, view.graph, target, np.array([view.predicted_item()]))
    with torch.enable_grad():
        values = METHODS[method].compute(case)
    return pd.Series(values, pd.Index(view.names, name="node"), name=method)


def importances(
    run: Run | Inspection,
    graph: Any = 0,
    *,
    node: Name | None = None,
    target: int | str = 0,
    fold: Which = None,
) -> pd.DataFrame:
    """Tabulate `importance` by every method that suits the model, beside each node's label.

    `attrs["left out"]` gives the reason for each method that is absent.
    """
    view = inspect(run, graph, fold, node=node)
    table, left_out = pd.DataFrame(index=view.node_index), {}
    for method in METHODS:
        try:
            table[method] = importance(view, 0, method, node=node, target=target).to_numpy()
        except LabError as error:
            left_out[method] = str(error)
    if len(left_out) == len(METHODS):
        raise LabError(left_out["gradient"])
    table.attrs["left out"] = left_out
    return table
