"""The Attention page's views of one node: its weights, their arithmetic, and the matrices."""

from dataclasses import dataclass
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
from u2gnn_lab.figures.graphs import kind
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
    """What the page is looking at."""

    run: Run
    graph: object  # its position, or a new molecule's SMILES
    one: Inspection
    node: int  # its position in `one`; −1 if an edit removed it
    stage: dict[str, Any]  # hop, step and head
    target: int
    unedited: "Spot | None" = None  # if there are edits. The address numbers the nodes as it does
    edit_lines: tuple[str, ...] = ()  # the Python that makes them

    @property
    def removed(self) -> bool:
        return self.node < 0

    def name(self, node: int | None = None) -> str:
        node = self.node if node is None else node
        return f"node {plain(self.one.names[node])} ({plain(kind(self.one, node))})"

    def python(self, call: str, view: bool = True) -> None:
        """Offer the lines that give a view's numbers. `call` may use `run` and `view`."""
        first, lines = self.unedited or self, [f"run = lab.load_run({self.run.path.name!r})"]
        if model := models.entry(models.name_for(self.run)):
            lines = [f"{lines[0][:-1]}, model={model!r})"]
        if view:
            fold = "final" if self.one.fold is None else self.one.fold
            node = "" if self.one.level.pooled else f", node={first.node}"
            lines.append(f"view = lab.explain.inspect(run, {self.graph!r}, fold={fold!r}{node})")
            lines += self.edit_lines
        with st.expander("These numbers in Python", icon=":material/code:"):
            st.code("\n".join(["import u2gnn_lab as lab", *lines, call]), "python", wrap_lines=True)

    def staged(self, *more: object) -> str:
        """Arguments for a call: these, then the hop, step and head."""
        return ", ".join([*map(str, more), *(f"{k}={v}" for k, v in self.stage.items())])

    def draw(self, figure: Figure) -> None:
        """The graph's picture, in which a click chooses a node. Its zoom lasts across the views."""
        # A large graph shows only the node's surroundings, so each node has its own picture.
        first = self.unedited or self
        centre = first.node if len(first.one.names) > WHOLE_GRAPH else None
        subject = (self.run.path.name, self.graph, centre)
        chart(figure, "graph", subject, lambda nodes: view.update(node=nodes[0], neighbor=None))


def weights(spot: Spot) -> None:
    one, node, config = spot.one, spot.node, spot.run.config
    left, right = st.columns([10, 9], gap="medium")
    with left:
        spot.draw(figures.attention_graph(one, node=node, **spot.stage))
        how = (
            f"It draws {config.neighbors} neighbours at random, with replacement, so one can come "
            "twice and another not at all."
        )
        if config.exact_neighbors:
            how = f"It reads each neighbour once; with over {config.neighbors}, a random sample."
        st.caption(f"Click any node. {how} {CAUTION}")
    with right:
        st.container(key="reading").markdown(f"**Where {spot.name()} looks.** {_reading(spot)}")
        chart(
            figures.attention_weights(one, node=node, **spot.stage),
            "weights",
            on_pick=lambda nodes: view.update(view="arithmetic", neighbor=one.origin[nodes[0]]),
        )
        st.caption(
            "Click a bar for the arithmetic behind it. *Uniform* gives every draw the same weight. "
            f"*Other samples* spans the middle 90% of the weights in {RESAMPLES} samples, counting "
            "those that drew the neighbour."
        )
    if max(one.stages.values()) > 1:
        with left if len(one.neighbors(node)) > 4 else right:  # whichever is shorter
            chart(figures.attention_steps(one, node=node), "steps")
    spot.python(f"view.weights({spot.staged(node)})")


def _reading(spot: Spot) -> str:
    """The weights in one sentence."""
    if not len(spot.one.neighbors(spot.node)):
        return "It has no neighbours, so it reads only itself."
    weights = spot.one.matrix(spot.node, merged=False, **spot.stage).iloc[0]
    if not spot.one.unavailable("arithmetic"):
        inputs = spot.one.arithmetic(spot.node, **spot.stage).inputs
        if np.allclose(inputs, inputs[0], atol=1e-6):
            return "It and its draws look alike to the model, so each gets the same weight."
    ratio = weights.to_numpy() * len(weights)
    if np.abs(ratio - 1).max() < 0.1:
        return "Nearly a plain average: every draw is within 10% of uniform."
    best = weights.index[ratio.argmax()]
    favourite = "itself" if best == spot.node else spot.name(best)
    return f"It favours {favourite}: {ratio.max():.2f} × uniform."


def arithmetic(spot: Spot) -> None:
    one, numbers = spot.one, spot.one.arithmetic(spot.node, **spot.stage)
    drawn = [int(u) for u in dict.fromkeys([*numbers.nodes[1:], spot.node])]
    places = {str(old): new for new, old in enumerate(one.origin)}
    usual = one.sequence(spot.node)[:2][-1]  # the first hop's first draw, at every hop
    neighbor = places.get(view.get("neighbor") or "", int(usual))
    options = {str(one.origin[u]): "itself" if u == spot.node else spot.name(u) for u in drawn}
    options.setdefault(shown := str(one.origin[neighbor]), f"{spot.name(neighbor)}: not drawn")
    view.switch(f"Follow the weight that {spot.name()} gives to", "neighbor", options, shown)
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
    figure = figures.attention_arithmetic(one, node=spot.node, neighbor=neighbor, **spot.stage)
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
    spot.python(f"view.arithmetic({spot.staged(spot.node)}).table()")


def _worked(numbers: Arithmetic, tokens: np.ndarray) -> str:
    """One weight, worked out line by line."""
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
        figure = figures.attention_matrix(spot.one, node=spot.node, merged=merged, **spot.stage)
        chart(figure, "matrix")
        st.caption(
            "Every member attends to every other, and each row adds up to 1. The top row is the "
            "node's own. The others shape what its neighbours offer at the next step, if any."
        )
    with right:
        st.markdown("**Every node of the graph**")
        if len(spot.one.names) > WHOLE_GRAPH:
            st.caption(f"This matrix is drawn for graphs of up to {WHOLE_GRAPH} nodes.")
        else:
            chart(figures.attention_matrix(spot.one, node=None, **spot.stage), "graph-matrix")
            st.caption("The top row of every node's sequence. A blank cell was not drawn.")
    spot.python(f"view.matrix({spot.staged(spot.node)}, merged={merged})")
