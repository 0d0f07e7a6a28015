"""The Attention page's views of one node: its weights, their arithmetic, and the matrices."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from u2gnn_lab import figures
from u2gnn_lab.app.jobs import models
from u2gnn_lab.explain.inspection import RESAMPLES, Inspection
from u2gnn_lab.explain.layout import WHOLE_GRAPH
from u2gnn_lab.explain.trace import Arithmetic
from u2gnn_lab.figures.graphs import kind, whose
from u2gnn_lab.runs.run import Run
from ui import view
from ui.chart import chart
from ui.text import plain

CAUTION = (
    "**Attention is not by itself an explanation.** A large weight on a small value changes "
    "little, and other weights can give the same prediction."
)


@dataclass(frozen=True)
class Spot:
    """What the page is looking at. Every number on the page is read from `inspection`."""

    run: Run
    graph: str  # as `inspect` is given it in Python
    position: int | None  # of the graph in the run; None for a typed molecule
    inspection: Inspection
    node: int  # its position in `inspection`; −1 if an edit removed it
    target: int
    stage: dict[str, Any] = field(default_factory=dict)  # hop, step and head
    unedited: "Spot | None" = None  # if there are edits. The address numbers the nodes as it does
    edit_lines: tuple[str, ...] = ()  # the Python that makes them

    @property
    def removed(self) -> bool:
        return self.node < 0

    @property
    def item(self) -> int | None:
        """The run's graph or node that is in view, before any edit."""
        if self.position is None:
            return None
        return self.run.task.level.item(self.position, (self.unedited or self).node)

    @property
    def attention_fold(self) -> int | None:
        """The fold whose network has the attention that is shown."""
        return self.inspection.model.fold if self.inspection.attending else self.inspection.fold

    def name(self, node: int | None = None) -> str:
        node = self.node if node is None else node
        return f"node {plain(self.inspection.names[node])} ({plain(kind(self.inspection, node))})"

    def python(self, call: str, of_attention: bool = False) -> None:
        """Offer the lines that give a view's numbers. `call` may use `run` and `view`."""
        model = models.entry(models.name_for(self.run))
        arguments = (
            f"{self.run.path.name!r}, model={model!r}" if model else repr(self.run.path.name)
        )
        lines = ["import u2gnn_lab as lab", f"run = lab.load_run({arguments})"]
        if re.search(r"\bview\b", call):
            fold = self.attention_fold if of_attention else self.inspection.fold
            arguments = f"run, {self.graph}, fold={'final' if fold is None else fold!r}"
            if not self.inspection.level.pooled:
                arguments += f", node={(self.unedited or self).node}"
            if self.graph.startswith("pd."):
                lines.insert(0, "import pandas as pd")
            lines += [f"view = lab.explain.inspect({arguments})", *self.edit_lines]
        with st.expander("These numbers in Python", icon=":material/code:"):
            st.code("\n".join([*lines, call]), "python", wrap_lines=True)

    def staged(self, *more: object) -> str:
        """Write the arguments of a call: these, then the hop, step and head."""
        return ", ".join([*map(str, more), *(f"{k}={v}" for k, v in self.stage.items())])

    def draw(self, figure: Figure) -> None:
        """Show the graph's picture, in which a click chooses a node. Its zoom outlasts the view."""
        # A large graph shows only the node's surroundings, so each node has its own picture.
        first = self.unedited or self
        centre = first.node if len(first.inspection.names) > WHOLE_GRAPH else None
        subject = (self.run.path.name, self.graph, centre)
        chart(figure, "graph", subject, lambda nodes: view.update(node=nodes[0], neighbor=None))


def weights(spot: Spot) -> None:
    inspection, node, config = spot.inspection, spot.node, spot.run.config

    def open_arithmetic(nodes: list[int]) -> None:
        view.update(view="arithmetic", neighbor=inspection.origin[nodes[0]])

    left, right = st.columns([10, 9], gap="medium")
    with left:
        spot.draw(figures.attention_graph(inspection, node=node, **spot.stage))
        how = (
            f"It draws {config.neighbors} neighbours at random, with replacement, so one can come "
            "twice and another not at all."
        )
        if config.exact_neighbors:
            how = f"It reads each neighbour once; with over {config.neighbors}, a random sample."
        st.caption(f"Click any node. {how} {CAUTION}")
    with right:
        heading = f"**Where {spot.name()} looks{whose(inspection)}.**"
        st.container(key="reading").markdown(f"{heading} {_reading(spot)}")
        figure = figures.attention_weights(inspection, node=node, **spot.stage)
        chart(figure, "weights", (spot.run.path.name, spot.graph), open_arithmetic)
        st.caption(
            "Click a bar for the arithmetic behind it. *Uniform* gives every draw the same weight. "
            f"*Other samples* spans the middle 90% of the weights in {RESAMPLES} samples, counting "
            "those that drew the neighbour."
        )
    if max(inspection.stages.values()) > 1:
        with left if len(inspection.neighbors(node)) > 4 else right:  # whichever is shorter
            chart(figures.attention_steps(inspection, node=node), "steps")
    spot.python(f"view.weights({spot.staged(node)})", of_attention=True)


def _reading(spot: Spot) -> str:
    """Sum up the weights in one sentence."""
    if not len(spot.inspection.neighbors(spot.node)):
        return "It has no neighbours, so it reads only itself."
    weights = spot.inspection.matrix(spot.node, merged=False, **spot.stage).iloc[0]
    if not spot.inspection.unavailable("arithmetic"):
        inputs = spot.inspection.arithmetic(spot.node, **spot.stage).inputs
        if np.allclose(inputs, inputs[0], atol=1e-6):
            return "It and its draws look alike to the model, so each gets the same weight."
    ratio = weights.to_numpy() * len(weights)
    if np.abs(ratio - 1).max() < 0.1:
        return "Nearly a plain average: every draw is within 10% of uniform."
    best = weights.index[ratio.argmax()]
    favourite = "itself" if best == spot.node else spot.name(best)
    return f"It favours {favourite}: {ratio.max():.2f} × uniform."


def arithmetic(spot: Spot) -> None:
    inspection, numbers = spot.inspection, spot.inspection.arithmetic(spot.node, **spot.stage)
    drawn = [int(u) for u in dict.fromkeys([*numbers.nodes[1:], spot.node])]
    origin = [str(position) for position in inspection.origin]  # as the address numbers the nodes
    neighbor = int(inspection.sequence(spot.node)[:2][-1])  # the first hop's first draw
    if view.get("neighbor") in origin:
        neighbor = origin.index(str(view.get("neighbor")))
    options = {origin[u]: "itself" if u == spot.node else spot.name(u) for u in drawn}
    options.setdefault(origin[neighbor], f"{spot.name(neighbor)}: not drawn")
    label = f"Follow the weight that {spot.name()} gives to"
    view.switch(label, "neighbor", options, origin[neighbor])
    left, right = st.columns([3, 2], gap="medium")
    with left.container(key="worked"):
        if neighbor in drawn:
            st.markdown(_worked(numbers, np.flatnonzero(numbers.nodes == neighbor)))
        else:
            st.info(
                f"At hop {spot.stage['hop']}, {spot.name()} did not draw {spot.name(neighbor)}, "
                "so there is no weight to follow. Each hop draws its own neighbours."
            )
    fate = "is added to" if spot.run.config.residual else "replaces"
    right.caption(
        "Each row is a *token*: the node itself, or one draw of a neighbour. The node's **query** "
        "says what it looks for, a token's **key** what it offers, and its **value** what it "
        "passes on. All three are the token's vector h times a learned matrix: Q, K or V. The "
        f"weighted sum {fate} the node's own vector (equations 3, 5 and 6 of the paper)."
    )
    figure = figures.attention_arithmetic(
        inspection, node=spot.node, neighbor=neighbor, **spot.stage
    )
    chart(figure, "arithmetic", least_width=880)
    if view.toggle("Show the vectors as tables", "tables"):
        tokens = [f"token {number}" for number in range(len(numbers.nodes))]
        columns = [f"q of {tokens[0]}", *(f"{x} of {token}" for x in "kv" for token in tokens)]
        vectors = np.vstack([numbers.query, numbers.keys, numbers.values]).T
        left, right = st.columns(2)
        left.caption("Each token's vector h")
        left.dataframe(numbers.input_table().round(3))
        right.caption("The query, keys and values")
        right.dataframe(pd.DataFrame(vectors, range(1, len(vectors) + 1), columns).round(3))
    spot.python(f"view.arithmetic({spot.staged(spot.node)}).table()", of_attention=True)


def _worked(numbers: Arithmetic, tokens: np.ndarray) -> str:
    """Work out one weight, line by line."""
    first, width = tokens[0], len(numbers.query)
    pairs = zip(numbers.query[:3], numbers.keys[first], strict=False)
    terms = " + ".join(f"({q:.2f} × {k:.2f})" for q, k in pairs) + (" + …" if width > 3 else "")
    score, dot = numbers.scores[first], numbers.query @ numbers.keys[first]
    exps = np.exp(numbers.scores)
    lines = [
        f"**Query · key** = {terms} = **{dot:.3f}**",
        f"**Score** = {dot:.3f} ÷ √{width} = **{score:.3f}**",
        f"**Softmax** = exp({score:.3f}) ÷ the sum of all {len(exps)} such terms = "
        f"{exps[first]:.4g} ÷ {exps.sum():.4g} = **{numbers.weights[first]:.3f}**",
    ]
    if numbers.edges and numbers.edge_shares is not None and numbers.edges[first]:
        share, edge = numbers.edge_shares[first], plain(numbers.edges[first].replace("-", "−"))
        lines.insert(2, f"**Its edge** ({edge}) gives **{share:+.3f}** of that score")
    if len(tokens) > 1:
        parts = " + ".join(f"{x:.3f}" for x in numbers.weights[tokens][:6])
        parts += " + …" if len(tokens) > 6 else ""
        total = numbers.weights[tokens].sum()
        lines.append(f"**Merged** over its {len(tokens)} tokens = {parts} = **{total:.3f}**")
    return "  \n".join(lines).replace("-", "−")


def matrix(spot: Spot) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown(f"**Inside the sequence of {spot.name()}**")
        merged = not view.toggle("Show each draw apart", "draws")
        figure = figures.attention_matrix(
            spot.inspection, node=spot.node, merged=merged, **spot.stage
        )
        chart(figure, "matrix")
        st.caption(
            "Every member attends to every other, and each row adds up to 1. The top row is the "
            "node's own. The others shape what its neighbours offer at the next step, if any."
        )
    with right:
        st.markdown("**Every node of the graph**")
        if len(spot.inspection.names) > WHOLE_GRAPH:
            st.caption(f"This matrix is drawn for graphs of up to {WHOLE_GRAPH} nodes.")
        else:
            chart(
                figures.attention_matrix(spot.inspection, node=None, **spot.stage), "graph-matrix"
            )
            st.caption("The top row of every node's sequence. A blank cell was not drawn.")
    spot.python(f"view.matrix({spot.staged(spot.node)}, merged={merged})", of_attention=True)
