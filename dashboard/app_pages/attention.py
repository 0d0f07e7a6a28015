"""From a graph to a node, and the numbers behind one weight. All views show one model."""

import numpy as np
import pandas as pd
import streamlit as st
from ui import (
    attention_links,
    attention_methods,
    attention_node,
    attention_prediction,
    attention_survey,
    edits,
    focus,
    molecule,
    view,
)
from ui.attention_node import Spot
from ui.runs import choose_run
from ui.text import header, plain

from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.outcomes import Which, outcomes, predicts
from u2gnn_lab.explain.wording import mistakes, phrase
from u2gnn_lab.figures.graphs import kind
from u2gnn_lab.runs.run import Run

# Each view's title, what it needs of the model, and what draws it.
SECTIONS = {
    "weights": ("Weights", "attention", attention_node.weights),
    "arithmetic": ("Arithmetic", "arithmetic", attention_node.arithmetic),
    "matrix": ("Matrix", "attention", attention_node.matrix),
    "contributions": ("Contributions", "contributions", attention_prediction.contributions),
    "methods": ("Methods", "", attention_methods.side_by_side),
    "what-if": ("What if", "attention", attention_prediction.what_if),
    "dataset": ("Whole dataset", "", attention_survey.survey),
}
LINK_SECTIONS = {"links": ("Suggested links", "", attention_links.suggestions)} | {
    name: SECTIONS[name] for name in ("weights", "arithmetic", "matrix", "dataset")
}
STAGES = {
    "hop": "Each hop has its own block, and reads the results of the hop before.",
    "step": "The same block refines the same sequence, once for each step.",
    "head": "Each head has its own queries, keys and values.",
}


def which_model(run: Run) -> Which:
    if view.get("fold") == "final" or not run.splits.folds or (run.score and not predicts(run)):
        return None
    fold = focus.position("fold", len(run.splits.folds))
    return "held-out" if fold is None else fold


def choose_model(run: Run, which: Which) -> None:
    options = {"held-out": "The fold that held it out", "final": "The final model"}
    options |= {str(fold.number): f"Fold {fold.number}" for fold in run.splits.folds}
    if len(options) > 2 and predicts(run):
        view.select("Model", "fold", options, "final" if which is None else str(which), width=210)


@focus.cached(show_spinner="Predicting everything")
def remarks(run: Run, which: Which, target: int) -> tuple[list[str], list[int]]:
    """What to say of each item in a list, and the items that this model gets wrong."""
    if not predicts(run):
        return [""] * len(run.task.level.mapped), []
    column, wrong = run.task.target.column(target), outcomes(run, which, "encoder", target)["wrong"]
    said = [
        (f" · ✗ {mistakes(run.data)}" if mistaken else "")
        + ("" if pd.isna(value) else f" · {phrase(run.data, value)}")
        for mistaken, value in zip(wrong, np.asarray(column.data.labels), strict=True)
    ]
    return said, np.flatnonzero(wrong).tolist()


@focus.cached()
def titles(run: Run, which: Which, target: int, part: str, graph: int) -> dict[int, str]:
    """The lines of the list of graphs, or of one graph's nodes. Items carry their remarks."""
    data, level, said = run.data, run.task.level, remarks(run, which, target)[0]
    if part == "graph":
        lines = [
            (name, f" · {size:,} nodes")
            for name, size in zip(data.graph_ids, data.sizes, strict=True)
        ]
    else:
        one = focus.open_graph(run, graph, None)
        lines = [(name, f" · {kind(one, v)}") for v, name in enumerate(one.names)]
    if part != level.noun:
        return {number: f"{name}{rest}" for number, (name, rest) in enumerate(lines)}
    said = said[level.item(graph, 0) :]
    return {
        number: f"{name}{remark}{'' if remark.endswith(rest.removeprefix(' ·')) else rest}"
        for number, ((name, rest), remark) in enumerate(zip(lines, said, strict=False))
    }


def choose(run: Run, which: Which, target: int, part: str, usual: int, graph: int = 0) -> int:
    """A graph, or a node of one. A list of items can be cut down to the mistakes."""
    every, wrong = titles(run, which, target, part, graph), list[int]()
    if listed := bool(run.score) and part == run.task.level.noun:
        first = run.task.level.item(graph, 0)
        wrong = [n - first for n in remarks(run, which, target)[1] if n - first in every]
    only = view.get("only") == "misclassified" and bool(wrong)
    chosen = focus.position(part, len(every))
    if chosen is None:
        chosen = wrong[0] if only else usual
    shown = {one: every[one] for one in sorted({*wrong, chosen})} if only else every
    clears = focus.OF_ONE_GRAPH if part == "graph" else ["neighbor"]
    focus.pick(part.title(), part, chosen, shown, clears, width=300 if listed else 220)

    def changes(on: bool) -> dict[str, object]:
        if on and chosen not in wrong:
            return {**dict.fromkeys(clears), part: wrong[0], "only": "misclassified"}
        return {part: chosen, "only": "misclassified" if on else None}

    if listed:
        label = f"Only the {len(wrong):,} {mistakes(run.data)}"
        st.toggle(label, disabled=not wrong, **view.bind("only", only, changes))
    return chosen


def usual_node(one: Inspection) -> int:
    return 0 if one.unavailable("attention") else one.most_varied_node()


def own_graph(run: Run) -> tuple[Inspection, int, int, int]:
    """The view, with its graph, node and target."""
    which = which_model(run)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = focus.choose_target(run.data)
        graph = choose(run, which, target, "graph", 0) if len(run.data) > 1 else 0
        usual = usual_node(focus.open_graph(run, graph, which))
        node = choose(run, which, target, "node", usual, graph)
        choose_model(run, which)
    return focus.open_graph(run, graph, which, node), graph, node, target


def new_molecule(run: Run, text: str) -> tuple[Inspection, None, int, int]:
    """The box and the way back are drawn first, so that they outlast a typing mistake."""

    def changes(new: str) -> dict[str, object]:
        return {**dict.fromkeys(focus.OF_ONE_GRAPH), "smiles": new.strip() or None}

    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = focus.choose_target(run.data)
        st.text_input("SMILES", **view.bind("smiles", text, changes))
        nodes = st.container(width="content")
        view.link("The run's own molecules", "attention", {"run": run.path.name}, button="own")
    if len(molecules := molecule.read_list(text)[0]) > 1:
        to = {"id": run.path.name, "tab": "Try a molecule", "smiles": text}
        view.link("Predict them all", "result", to, "table", button="all")
        raise LabError(f"These are {len(molecules):,} molecules, and this page looks inside one.")
    one = molecule.open_molecule(run, molecules[0][0])
    node = focus.position("node", len(one.names))
    node = usual_node(one) if node is None else node
    with nodes:
        lines = {v: focus.node_title(one, v) for v in range(len(one.names))}
        focus.pick("Node", "node", node, lines, ["neighbor"], width=220)
    return one, None, node, target


def choose_stage(one: Inspection, off: bool) -> dict[str, int]:
    stage = dict.fromkeys(STAGES, 1)
    counts = dict(stage) if one.unavailable("attention") else one.stages
    for name, meaning in STAGES.items():
        numbers = {str(n): str(n) for n in range(1, counts[name] + 1)}
        how: dict = {"help": meaning, "disabled": off}
        if len(numbers) > 6:
            stage[name] = int(view.select(name.title(), name, numbers, width=90, **how))
        elif len(numbers) > 1:
            stage[name] = int(view.switch(name.title(), name, numbers, **how))
    return stage


run = choose_run(
    header("Attention", "Each node takes a weighted mean of itself and a few of its neighbours.")
)
focus.require_model(run)
smiles = (view.get("smiles") or "").strip()
one, graph, node, target = new_molecule(run, smiles) if smiles else own_graph(run)
item = None if graph is None else run.task.level.item(graph, node)
with (row := st.container(horizontal=True, vertical_alignment="bottom", wrap=False)):
    stage = choose_stage(one, off=view.get("view") in ("contributions", "methods"))
spot = edits.apply(Spot(run, smiles or graph, one, node, stage, target))
row.container(key="verdict").markdown(attention_prediction.headline(spot, item))
if smiles:
    molecule.show_doubts(run, one.graph.smiles[0], target)
elif other := attention_prediction.other_classifier(run, item, target):
    st.caption(plain(other))
sections = SECTIONS if predicts(run) or not run.score else LINK_SECTIONS
names = {name: title for name, (title, _, _) in sections.items()}
section = view.switch("View", "view", names, width="stretch", label_visibility="collapsed")
_, needs, draw = sections[section]
with st.container():
    if spot.unedited and section not in ("what-if", "dataset"):
        edits.summary(spot.unedited)
if reason := needs and spot.one.unavailable(needs):
    st.info(plain(reason))
elif spot.removed and section in ("weights", "arithmetic", "matrix", "links"):
    st.info("You removed this node, so it has no weights. Choose another, or undo the edit.")
else:
    draw(spot)
