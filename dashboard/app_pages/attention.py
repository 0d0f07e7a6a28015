"""From a graph to a node, a step, and the numbers behind one weight."""

import streamlit as st
from ui import attention_node, attention_prediction, attention_survey, focus, view
from ui.attention_node import Spot
from ui.runs import choose_run
from ui.text import header

from u2gnn_lab.explain.models import held_out_fold

SECTIONS = {
    "weights": ("Weights", attention_node.weights),
    "arithmetic": ("Arithmetic", attention_node.arithmetic),
    "matrix": ("Matrix", attention_node.matrix),
    "contributions": ("Contributions", attention_prediction.contributions),
    "what-if": ("What if", attention_prediction.what_if),
    "dataset": ("Whole dataset", attention_survey.survey),
}
STAGES = {
    "hop": "Each hop has its own block, and reads the results of the hop before.",
    "step": "The same block refines the same sequence, once for each step.",
    "head": "Each head has its own queries, keys and values.",
}

run = choose_run(
    header("Attention", "Each node takes a weighted mean of itself and a few of its neighbours.")
)
titles = {name: title for name, (title, _) in SECTIONS.items()}
section = focus.switch("View", "view", titles, label_visibility="collapsed", width="stretch")

with st.container(horizontal=True, vertical_alignment="bottom"):
    graph = focus.pick(
        "Graph", "graph", len(run.data), lambda g: focus.graph_title(run, g), clears=["node"]
    )
    held_out = held_out_fold(run, graph)
    models = {"final": "Final: trained on all graphs"}
    if held_out is not None:
        models["held-out"] = f"Fold {held_out}: never saw this graph"
    fixed = {"contributions": "held-out", "what-if": "held-out", "dataset": "final"}.get(section)
    fold = held_out if (fixed or view.get("model")) == "held-out" else None
    one = focus.open_graph(run, graph, fold)
    node = focus.pick(
        "Node", "node", len(one.names), lambda v: focus.node_title(one, v), one.most_varied_node
    )
    stage = dict.fromkeys(STAGES, 1)
    for name, meaning in STAGES.items():
        numbers = [str(n + 1) for n in range(getattr(run.config, f"{name}s"))]
        if len(numbers) > 6:
            stage[name] = int(view.select(name.title(), name, numbers, help=meaning, width=90))
        elif len(numbers) > 1:
            options, off = {n: n for n in numbers}, section == "contributions"
            stage[name] = int(focus.switch(name.title(), name, options, help=meaning, disabled=off))
    if held_out is not None and fixed:
        st.selectbox("Model", [models[fixed]], disabled=True)
    elif held_out is not None:
        view.select("Model", "model", list(models), models.__getitem__)

SECTIONS[section][1](Spot(run, graph, one, node, stage))
