"""From a graph to a node, and the numbers behind one weight. All views show one model."""

import streamlit as st
from ui import attention_node, attention_prediction, attention_survey, focus, view
from ui.attention_node import Spot
from ui.runs import choose_run
from ui.text import header, plain

from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.models import Which
from u2gnn_lab.explain.outcomes import outcomes
from u2gnn_lab.naming import class_phrase
from u2gnn_lab.run import Run

# Each view's title, what it needs of the model, and what draws it.
SECTIONS = {
    "weights": ("Weights", "attention", attention_node.weights),
    "arithmetic": ("Arithmetic", "arithmetic", attention_node.arithmetic),
    "matrix": ("Matrix", "attention", attention_node.matrix),
    "contributions": ("Contributions", "contributions", attention_prediction.contributions),
    "what-if": ("What if", "attention", attention_prediction.what_if),
    "dataset": ("Whole dataset", "attention", attention_survey.survey),
}
STAGES = {
    "hop": "Each hop has its own block, and reads the results of the hop before.",
    "step": "The same block refines the same sequence, once for each step.",
    "head": "Each head has its own queries, keys and values.",
}


def which_model(run: Run) -> Which:
    if view.get("fold") == "final" or not run.splits.folds:
        return None
    fold = focus.position("fold", len(run.splits.folds))
    return "held-out" if fold is None else fold


def choose_model(run: Run, which: Which) -> None:
    options = {"held-out": "The fold that held it out", "final": "The final model"}
    options |= {str(fold.number): f"Fold {fold.number}" for fold in run.splits.folds}
    if len(options) > 2:
        view.select("Model", "fold", options, "final" if which is None else str(which), width=210)


@focus.cached(show_spinner="Predicting every graph")
def graph_titles(run: Run, which: Which) -> tuple[dict[int, str], list[int]]:
    """Each graph's line in the list, and those that this model gets wrong."""
    data = run.data
    wrong = outcomes(run, which)["error"].fillna(False) if run.score else [False] * len(data)
    classes = {value: f" · {class_phrase(data, value)}" for value in data.classes}
    known = [""] * len(data) if data.labels is None else [classes[value] for value in data.labels]
    titles = {
        graph: f"{name}{' · ✗ misclassified' if mistaken else ''}{label} · {size:,} nodes"
        for graph, (name, mistaken, label, size) in enumerate(
            zip(data.graph_ids, wrong, known, data.sizes, strict=True)
        )
    }
    return titles, [graph for graph, mistaken in enumerate(wrong) if mistaken]


def choose_graph(run: Run, which: Which) -> int:
    titles, wrong = graph_titles(run, which)
    only = view.get("only") == "misclassified" and bool(wrong)
    graph = focus.position("graph", len(run.data))
    if graph is None:
        graph = wrong[0] if only else 0
    shown = {one: titles[one] for one in sorted({*wrong, graph})} if only else titles
    focus.pick("Graph", "graph", graph, shown, focus.OF_ONE_GRAPH)

    def changes(on: bool) -> dict[str, object]:
        if on and graph not in wrong:
            return {**dict.fromkeys(focus.OF_ONE_GRAPH), "graph": wrong[0], "only": "misclassified"}
        return {"graph": graph, "only": "misclassified" if on else None}

    if run.score:
        label = f"Only the {len(wrong):,} misclassified"
        st.toggle(label, disabled=not wrong, **view.bind("only", only, changes))
    return graph


def choose_node(one: Inspection) -> int:
    node = focus.position("node", len(one.names))
    if node is None:
        node = 0 if one.unavailable("attention") else one.most_varied_node()
    titles = {v: focus.node_title(one, v) for v in range(len(one.names))}
    focus.pick("Node", "node", node, titles, ["neighbor"], width=220)
    return node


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
if run.model_problem:
    st.info(plain(run.model_problem), icon=":material/code_off:")
    st.caption("The dashboard loads a model of your own when it is started with `--model`.")
    raise view.Done
which = which_model(run)
with st.container(horizontal=True, vertical_alignment="bottom"):
    graph = choose_graph(run, which)
    choose_model(run, which)
one = focus.open_graph(run, graph, which)
with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
    node = choose_node(one)
    stage = choose_stage(one, off=view.get("view") == "contributions")
    st.container(key="verdict").markdown(attention_prediction.verdict(run, one, graph))
if other := attention_prediction.other_classifier(run, graph):
    st.caption(plain(other))
titles = {name: title for name, (title, _, _) in SECTIONS.items()}
section = view.switch("View", "view", titles, width="stretch", label_visibility="collapsed")
_, needs, draw = SECTIONS[section]
if reason := one.unavailable(needs):
    st.info(plain(reason))
else:
    draw(Spot(run, graph, one, node, stage))
