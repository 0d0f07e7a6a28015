"""How much each node matters to a prediction, by six methods; and which neighbourhoods do."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from u2gnn_lab.data import duplicates
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.layout import adjacency, lay_out
from u2gnn_lab.explain.outcomes import Which
from u2gnn_lab.explain.space import check_choice
from u2gnn_lab.explain.trace import Tracer, exact_shares
from u2gnn_lab.explain.wording import output_phrases
from u2gnn_lab.model.batch import Batch
from u2gnn_lab.runs.run import Run
from u2gnn_lab.training.learner import seeded
from u2gnn_lab.training.network import TrainedNetwork

_NODES_AT_ONCE = 20_000
_AVERAGED = 2000  # nodes, for the average node
_MOST_GRAPHS, _LARGEST = 300, 300
_MOST_PAIRS = 500_000  # occlusion costs the square of a graph's size
_MOST_OCCLUDED = 1_000_000  # nodes, over all the copies of one graph
_PATH_POINTS = 32
_MASK_STEPS, _MASK_RATE, _MASK_PRICE = 40, 0.3, 0.01
_WIDEST, _LARGEST_BALL, _FEWEST_GRAPHS = 3, 20, 3  # of a neighbourhood: hops, nodes, occurrences
_OVERLAP = 0.7  # with more of its nodes in kinds that are listed already, a kind adds nothing
_BONDS = {"double": "=", "triple": "#", "aromatic": ":"}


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


def substructures(
    run: Run, count: int = 6, *, towards: object = None, target: int | str = 0
) -> pd.DataFrame:
    """List the `count` neighbourhoods that most raise the prediction, then those that lower it.

    A neighbourhood is all that lies within `radius` hops of a node. Its `effect` is its nodes'
    contribution to the number, or to the class `towards` (by default the last), beyond as many
    average nodes'. Rows are ranked by effect times `graphs`, on held-out graphs. Of the `folds`
    that met it, `agree` found the same sign. The positions `graph` and `node` give an example.
    A network that has no exact contributions gets integrated gradients.
    """
    if count < 1:
        raise LabError(f"count must be at least 1; got {count}.")
    signs, name = _direction(run, towards, target)
    cases = list(held_out_cases(run, target))
    graphs = np.concatenate([some for some, _ in cases])
    data = run.data.subset(graphs)
    values = np.concatenate([_values(case, signs) for _, case in cases])
    folds = np.repeat(np.arange(len(cases)), [case.data.num_nodes for _, case in cases])

    first, edges = duplicates.by_name(data)
    balls, parts = [sparse.eye_array(data.num_nodes, dtype=bool, format="csr")], []
    for radius, kinds in enumerate(duplicates.refined(data, first, _WIDEST, edges)):
        if radius:
            balls.append(balls[-1] + balls[-1] @ adjacency(data))
        part = {"kind": kinds.numpy(), "radius": radius, "effect": balls[-1] @ values}
        part |= {"graph": data.graph_of_node, "fold": folds, "size": np.diff(balls[-1].indptr)}
        parts.append(pd.DataFrame(part).rename_axis("node").reset_index())
    met = pd.concat(parts, ignore_index=True).query(f"size <= {_LARGEST_BALL}")
    groups = met.groupby(["radius", "kind"])
    kinds = groups.agg(effect=("effect", "mean"), graphs=("graph", "nunique"))
    kinds = kinds[kinds["graphs"] >= _FEWEST_GRAPHS]

    rows: list[dict] = []
    for sign in 1, -1:
        weight, listed, start = sign * kinds["effect"] * kinds["graphs"], set[int](), len(rows)
        for radius, kind in weight[weight > 0].sort_values(ascending=False, kind="stable").index:
            examples = groups.get_group((radius, kind))
            nodes = set(balls[radius][examples["node"].to_numpy()].indices.tolist())
            if len(rows) - start < count and len(nodes & listed) <= _OVERLAP * len(nodes):
                listed |= nodes
                rows.append(_row(data, graphs, examples))
    if not rows:
        raise LabError(f"No neighbourhood recurs in {_FEWEST_GRAPHS} of the held-out graphs.")
    table = pd.DataFrame(rows)
    table.attrs = {"quantity": name, "graphs": len(graphs)}
    return table


def _direction(run: Run, towards: object, target: int | str) -> tuple[np.ndarray, str]:
    """Weight the outputs to give a number itself, or one class's score less the others' mean."""
    targets, column = run.task.target, run.task.target.column(target)
    signs, places = np.zeros(targets.width), targets.part(np.arange(targets.width), target)
    names = [str(name) for name in column.data.classes]
    if towards is not None and str(towards) not in names:
        classes = ", ".join(names) or "none, as its target is a number"
        raise LabError(f"towards is {towards!r}, and must be one of the run's classes: {classes}.")
    chosen = -1 if towards is None else names.index(str(towards))
    signs[places] = -1 / max(len(places) - 1, 1)
    signs[places[chosen]] = 1
    return signs, output_phrases(column.data, "lead of {}")[chosen]


@torch.enable_grad()
def _values(case: Case, signs: np.ndarray) -> np.ndarray:
    case.signs = np.tile(signs, (len(case.items), 1))
    try:
        values = contribution(case)
    except LabError:
        values = gradient(case)
    return values - values.mean()


def _row(data: GraphDataset, graphs: np.ndarray, examples: pd.DataFrame) -> dict:
    effect, by_fold = examples["effect"].mean(), examples.groupby("fold")["effect"].mean()
    typical = (examples["effect"] - effect).abs().idxmin()
    node, graph, radius = map(int, examples.loc[typical, ["node", "graph", "radius"]])
    row = {"neighborhood": _written(data, node, radius), "radius": radius, "effect": effect}
    row |= {"graphs": examples["graph"].nunique(), "agree": int((by_fold * effect > 0).sum())}
    row |= {"folds": len(by_fold), "graph": graphs[graph], "node": node - data.graph_ptr[graph]}
    return row


def _written(data: GraphDataset, node: int, radius: int, came_from: int = -1) -> str:
    """Write a node, then its neighbours in brackets, as in "N(=O, C, O)"."""
    name = f"degree {data.degrees[node]}"
    if data.node_labels is not None:
        name = data.label_names[data.node_labels[node]]
    branches = []
    for entry in range(*data.indptr[node : node + 2]):
        if radius and data.indices[entry] != came_from:
            bond = (
                "" if data.edge_labels is None else data.edge_label_names[data.edge_labels[entry]]
            )
            branch = _written(data, data.indices[entry], radius - 1, node)
            branches.append(_BONDS.get(bond, "") + branch)
    return f"{name}({', '.join(sorted(branches))})" if branches else name
