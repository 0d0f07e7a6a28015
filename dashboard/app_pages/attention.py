"""From a graph to a node, and the numbers behind one weight.

The address is read into one `Spot`, and the headline and every view are drawn from that alone.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st
from ui import (
    attention_links,
    attention_methods,
    attention_molecule,
    attention_node,
    attention_prediction,
    attention_survey,
    edits,
    focus,
    view,
)
from ui.attention_node import Spot
from ui.runs import choose_run
from ui.text import header, plain

from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.outcomes import Which, network_note, outcomes, predicts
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
    "handout": ("Hand out", "", attention_survey.handout),
}
LINK_SECTIONS = {"links": ("Suggested links", "", attention_links.suggestions)} | {
    name: SECTIONS[name] for name in ("weights", "arithmetic", "matrix", "dataset", "handout")
}
WITHOUT_WEIGHTS = ("contributions", "methods", "handout")  # no hop, step or head applies
STAGES = {
    "hop": "Each hop has its own block, and reads the results of the hop before.",
    "step": "The same block refines the same sequence, once for each step.",
    "head": "Each head has its own queries, keys and values.",
}


def model_options(run: Run, new_graph: bool) -> dict[str, str]:
    """List the models that can read the graph. The first is the default."""
    options = {"final": "The final model"}
    if not predicts(run):
        return options
    if not new_graph:
        options = {"held-out": "The fold that held it out"} | options
    return options | {str(fold.number): f"Fold {fold.number}" for fold in run.splits.folds}


def which_model(run: Run, new_graph: bool) -> Which:
    """Read the model from the address: a fold, "held-out", or None for the final one."""
    name = view.chosen("fold", model_options(run, new_graph))
    if name == "final":
        return None
    return "held-out" if name == "held-out" else int(name)


def choose_model(run: Run, inspection: Inspection, new_graph: bool, off: bool) -> Inspection:
    """Offer the models and, if the chosen one is a mean, the networks that have the attention."""
    options = model_options(run, new_graph)
    if len(options) > 1:
        focus.position("fold", len(run.splits.folds))  # which reports a fold that is not there
        view.select("Model", "fold", options, width=210)
    networks = {str(net.fold): f"Fold {net.fold}'s network" for net in inspection.model.members}
    if len(networks) < 2 or inspection.unavailable("attention"):
        return inspection
    why = "The final prediction is the mean of these networks'. Each has attention of its own."
    fold = int(view.select("Attention of", "network", networks, help=why, disabled=off, width=180))
    return inspection if fold == inspection.model.fold else inspection.attention_of(fold)


@focus.cached(show_spinner="Predicting everything")
def remarks(run: Run, which: Which, target: int) -> tuple[list[str], list[int]]:
    """Return what to say of each item in a list, and the items that this model gets wrong."""
    if not predicts(run):
        return [""] * len(run.task.level.mapped), []
    data = run.task.target.column(target).data
    mistaken = outcomes(run, which, "encoder", target)["wrong"]
    said = [
        (f" · ✗ {mistakes(run.data)}" if is_mistake else "")
        + ("" if pd.isna(value) else f" · {phrase(data, value)}")
        for is_mistake, value in zip(mistaken, np.asarray(data.labels), strict=True)
    ]
    return said, np.flatnonzero(mistaken).tolist()


@focus.cached()
def titles(run: Run, which: Which, target: int, part: str, graph: int) -> dict[int, str]:
    """Write the lines of the list of graphs, or of one graph's nodes, with their remarks."""
    data, level, said = run.data, run.task.level, remarks(run, which, target)[0]
    if part == "graph":
        names, details = data.graph_ids, [f" · {size:,} nodes" for size in data.sizes]
    else:
        inspection = focus.open_graph(run, graph, None)
        names = tuple(inspection.names)
        details = [f" · {kind(inspection, node)}" for node in range(len(names))]
    said = said[level.item(graph, 0) :] if part == level.noun else [""] * len(names)
    lines = {}
    for number, (name, remark, detail) in enumerate(zip(names, said, details, strict=False)):
        repeats_the_class = remark.endswith(detail.removeprefix(" ·"))
        lines[number] = f"{name}{remark}{'' if repeats_the_class else detail}"
    return lines


def choose(run: Run, which: Which, target: int, part: str, default: int, graph: int = 0) -> int:
    """Offer the graphs, or the nodes of one. A list of items can be cut down to the mistakes."""
    every, mistaken = titles(run, which, target, part, graph), list[int]()
    if part == "node":
        every = edits.marked(every, run.data.label_names)
    lists_items = bool(run.score) and part == run.task.level.noun
    if lists_items:
        first = run.task.level.item(graph, 0)
        mistaken = [n - first for n in remarks(run, which, target)[1] if n - first in every]
    only = view.get("only") == "misclassified" and bool(mistaken)
    chosen = focus.position(part, len(every))
    if chosen is None:
        chosen = mistaken[0] if only else default
    shown = {n: every[n] for n in sorted({*mistaken, chosen})} if only else every
    clears = focus.OF_ONE_GRAPH if part == "graph" else ["neighbor"]
    focus.pick(part.title(), part, chosen, shown, clears, width=300 if lists_items else 200)

    def changes(on: bool) -> dict[str, object]:
        if on and chosen not in mistaken:
            return {**dict.fromkeys(clears), part: mistaken[0], "only": "misclassified"}
        return {part: chosen, "only": "misclassified" if on else None}

    if lists_items:
        label = f"Only the {len(mistaken):,} {mistakes(run.data)}"
        st.toggle(label, disabled=not mistaken, **view.bind("only", only, changes))
    return chosen


def default_node(inspection: Inspection) -> int:
    return 0 if inspection.unavailable("attention") else inspection.most_varied_node()


def graph_of_the_run(run: Run, off: bool) -> Spot:
    which = which_model(run, new_graph=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = focus.choose_target(run.data)
        graph = choose(run, which, target, "graph", 0) if len(run.data) > 1 else 0
        default = default_node(focus.open_graph(run, graph, which))
        if run.score and not predicts(run):
            default = attention_links.default_node(run, default)
        node = choose(run, which, target, "node", default, graph)
        inspection = choose_model(run, focus.open_graph(run, graph, which, node), False, off)
    return Spot(run, str(graph), graph, inspection, node, target)


def typed_molecule(run: Run, text: str, off: bool) -> Spot:
    def changes(new: str) -> dict[str, object]:
        return {**dict.fromkeys(focus.OF_ONE_GRAPH), "smiles": new.strip() or None}

    # The box and the way back are drawn first, so that they outlast a typing mistake.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = focus.choose_target(run.data)
        box = st.text_area if "\n" in text else st.text_input  # extra inputs come under a header
        box("SMILES", **view.bind("smiles", text, changes))
        view.link("The run's own molecules", "attention", {"run": run.path.name}, button="own")
    table = attention_molecule.read_table(text)
    if len(table) > 1:
        to = {"id": run.path.name, "tab": "Try a molecule", "smiles": text}
        view.link("Predict them all", "result", to, "table", button="all")
        raise LabError(f"These are {len(table):,} molecules, and this page looks inside one.")
    inspection = attention_molecule.open_molecule(run, text, which_model(run, new_graph=True))
    node = focus.position("node", len(inspection.names))
    node = default_node(inspection) if node is None else node
    lines = {v: focus.node_title(inspection, v) for v in range(len(inspection.names))}
    lines = edits.marked(lines, inspection.graph.label_names)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        focus.pick("Node", "node", node, lines, ["neighbor"], width=200)
        inspection = choose_model(run, inspection, True, off)
    return Spot(run, attention_molecule.as_python(run, table), None, inspection, node, target)


def choose_stage(inspection: Inspection, off: bool) -> dict[str, int]:
    stage = dict.fromkeys(STAGES, 1)
    counts = dict(stage) if inspection.unavailable("attention") else inspection.stages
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
sections = SECTIONS if predicts(run) or not run.score else LINK_SECTIONS
section = view.chosen("view", sections)
smiles, off = (view.get("smiles") or "").strip(), section in WITHOUT_WEIGHTS
with st.container():
    spot = typed_molecule(run, smiles, off) if smiles else graph_of_the_run(run, off)
row = st.container(horizontal=True, vertical_alignment="bottom", wrap=False)
with row:
    spot = replace(spot, stage=choose_stage(spot.inspection, off))
spot = edits.apply(spot)

row.container(key="verdict").markdown(attention_prediction.headline(spot))
with st.container(gap="xsmall"):
    if smiles:
        attention_molecule.show_doubts(run, spot.inspection, spot.target)
    note = attention_prediction.other_classifier(spot) or network_note(run)
    if note:
        st.caption(plain(note))
names = {name: title for name, (title, _, _) in sections.items()}
view.switch("View", "view", names, width="stretch", label_visibility="collapsed")
with st.container():
    if spot.unedited and section != "what-if":
        edits.summary(spot)

_, needs, draw = sections[section]
reason = needs and spot.inspection.unavailable(needs)
if reason:
    st.info(plain(reason))
elif spot.removed and section in ("weights", "arithmetic", "matrix", "links"):
    st.info("You removed this node, so it has no weights. Choose another, or undo the edit.")
elif spot.inspection.item is None and section == "methods":
    st.info("You removed this node, so it has no prediction. Choose another, or undo the edit.")
else:
    draw(spot)
