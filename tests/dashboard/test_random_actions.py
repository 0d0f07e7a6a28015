"""Random actions on Attention and Embeddings. After each, the page must agree with the library."""

import base64
import json
import random
from functools import lru_cache
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from streamlit.proto.WidgetStates_pb2 import WidgetState, WidgetStates

import u2gnn_lab as lab
from tests.dashboard.pages import charts, components, said, short_runs, visit
from tests.notices import may_warn
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.explain.wording import number

pytestmark = [short_runs, may_warn("not seen in training", "nothing like")]

OF_THE_GRAPH = {"node", "neighbor", "edits", "class", "versus"}
EDITING = {"edits", "graph", "node", "neighbor"}
# The parameters that each control may change. Any other that changes is a fault.
MAY_CHANGE = {
    "Graph": {"graph", *OF_THE_GRAPH},
    "Only the": {"only", "graph", *OF_THE_GRAPH},
    "Node": {"node", "neighbor"},
    "Model": {"fold"},
    "Attention of": {"network"},
    "Target": {"target", "class", "versus"},
    "View": {"view"},
    "Hop": {"hop"},
    "Head": {"head"},
    "Follow the weight": {"neighbor"},
    "Lead of": {"class", "versus"},
    "Remove its edge to": EDITING,
    "Remove a node": EDITING,
    "Change its label to": EDITING,
    "Points": {"level", "circled", "page"},
    "Colour": {"color"},
}
VIEWS = {"Weights": 3, "What if": 5, "Contributions": 3, "Arithmetic": 1, "Methods": 0.5}


@pytest.fixture(scope="module", autouse=True)
def runs(tmp_path_factory):
    molecules = lab.load_dataset(lab.example_path("molecules"), columns={"group": None})
    molecules = molecules.subset(np.arange(0, len(molecules), len(molecules) // 16))
    datasets = {
        "mutag": lab.load_dataset("MUTAG").subset(range(16)),
        "molecules": molecules.with_labels(np.c_[molecules.sizes - 5.5, -0.3 * molecules.sizes]),
        "karate": lab.load_dataset("KARATE"),
    }
    small = {"width": 8, "hidden": 8, "hops": 2, "heads": 2, "steps": 1, "learning_rate": 0.05}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(tmp_path_factory.mktemp("home")))
        for name, data in datasets.items():
            path = runs_folder() / name
            lab.train(data, epochs=2, folds=3, name=name, path=path, progress=False, **small)
        yield


class Tab:
    """Keeps each widget's value as a browser does, and sends them all with each action.

    AppTest by itself writes the values afresh from the server's, so no text could ever be stale.
    """

    def __init__(self, page, **parameters):
        self.app, self.values = visit(page, **parameters), {}
        self.receive()

    @property
    def address(self):
        return dict(self.app.session_state["_view"])

    @property
    def widgets(self):
        return [*self.app.selectbox, *self.app.button_group, *self.app.toggle]

    def receive(self):
        assert not self.app.exception and not self.app.error, said(self.app.error)
        for move in components(self.app, "move"):
            to = urlsplit(move["address"])
            return self.open(to.path, **dict(parse_qsl(to.query)))
        before, self.values = self.values, {}
        for widget in self.widgets:
            proto, kept = widget.proto, before.get(widget.id)
            if widget.type == "toggle":
                sent = proto.value if proto.set_value else proto.default
            elif widget.type == "selectbox":
                sent = proto.options[proto.default] if proto.HasField("default") else None
                if proto.set_value:
                    sent = proto.raw_value if proto.HasField("raw_value") else None
            else:
                sent = list(proto.raw_values)
            self.values[widget.id] = kept if widget.id in before and not proto.set_value else sent
        return None

    def open(self, page, **parameters):
        self.app.query_params.clear()
        self.app.query_params.update(parameters)
        self.app.at = page
        self.app.switch_page(f"app_pages/{page}.py")._run(WidgetStates())
        self.receive()

    def send(self, *more):
        states = list(more)
        for key, value in self.values.items():
            if isinstance(value, list):
                states.append(WidgetState(id=key, string_array_value={"data": value}))
            elif isinstance(value, bool):
                states.append(WidgetState(id=key, bool_value=value))
            else:
                states.append(WidgetState(id=key, string_value=value))
        self.app._run(WidgetStates(widgets=states))
        self.receive()

    def choose(self, widget, text):
        self.values[widget.id] = [text] if widget.type == "button_group" else text
        self.send()

    def click(self, name, points):
        (element,) = (e for e in self.app.get("bidi_component") if e.proto.id.endswith(f"-{name}"))
        (chart,) = (chart for chart in components(self.app, "chart") if chart["name"] == name)
        message = {"value": points, "subject": chart["subject"], "id": random.random()}
        self.send(WidgetState(id=element.proto.id, json_value=json.dumps({"picked": message})))

    def shows(self, label):
        """The text in a box, or None if the page has no such box."""
        for widget in self.widgets:
            if widget.label == label:
                value = self.values[widget.id]
                value = value[0] if isinstance(value, list) else value
                assert value in widget.options, f"{label} shows a text that it no longer offers"
                return value
        return None


@lru_cache
def run_called(name):
    return lab.load_run(name)


@lru_cache
def inspected(name, graph, fold, node):
    return lab.explain.inspect(run_called(name), graph, fold, node=node)


def numbers(values):
    if isinstance(values, dict):
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return np.array(values, float)


def edited(view, edits):
    by_kind = {"edge": [], "node": [], "label": []}
    for kind, *positions in (edit.split("-") for edit in edits.split(".") if edit):
        by_kind[kind].append([*map(int, positions)])
    labels = {node: view.graph.label_names[code] for node, code in by_kind["label"]}
    return view.edit(by_kind["edge"], [node for (node,) in by_kind["node"]], labels)


def words(run, prediction, target):
    values = run.task.target.part(prediction.to_numpy(), target)
    if not run.data.classes:
        return number(values[0])
    return f"{run.data.class_title(run.data.classes[values.argmax()])}, at {values.max():.0%}"


def check_attention(tab):
    address, text, drawn = tab.address, said(tab.app.markdown), charts(tab.app)
    run, target = run_called(address["run"]), int(address.get("target", 0))
    assert tab.shows("Run").startswith(run.name)
    graph = address.get("smiles") or int(address.get("graph", 0))
    if "smiles" not in address and len(run.data) > 1:
        assert tab.shows("Graph").split(" · ")[0] == str(run.data.graph_ids[graph])
    names = [*map(str, inspected(run.name, graph, "final", 0).names)]
    node = names.index(tab.shows("Node").split(" · ")[0])
    assert node == int(address.get("node", node))
    fold = address.get("fold", "held-out")
    fold = int(fold) if fold.isdecimal() else fold
    before = inspected(run.name, graph, fold, node)
    model = "The final model" if before.fold is None else f"Fold {fold}"
    assert tab.shows("Model") == model.replace("Fold held-out", "The fold that held it out")
    stage = {name: int(address.get(name, 1)) for name in ("hop", "head")}
    assert [tab.shows("Hop"), tab.shows("Head")] == [*map(str, stage.values())]

    edits = address.get("edits", "")
    try:
        view = edited(before, edits) if edits else before
    except lab.LabError as error:
        assert str(error) in said(tab.app.warning) and not drawn
        return
    who = "the final model" if view.fold is None else f"fold {view.fold}'s model"
    removed = node not in view.origin
    if removed and not run.task.level.pooled:
        assert f"{words(run, before.prediction, target)}, by {who}" in text
        assert "methods" not in drawn
    else:
        assert f"{words(run, view.prediction, target)}**, by {who}" in text
    if "smiles" in address:
        row = run.trust(view.graph.smiles[0], fold=view.fold).iloc[0]
        low, high = (number(row.filter(like=end).iloc[target]) for end in ("low", "high"))
        assert f"interval is {low} to {high}." in said(tab.app.caption)

    if not removed and drawn.keys() & {"weights", "what-if", "arithmetic"}:
        attending = int(address.get("network", 0)) if view.fold is None else view.fold
        if view.fold is None:
            assert tab.shows("Attention of") == f"Fold {attending}'s network"
            assert f"fold {attending}'s network" in json.dumps(drawn)
        single = inspected(run.name, graph, attending, node)
        single = edited(single, edits) if edits else single
        weights = single.weights(single.origin.tolist().index(node), **stage)["weight"].dropna()
        if "arithmetic" in drawn:
            shown = np.unique(numbers(drawn["arithmetic"]["data"][3]["z"]))
            assert np.isclose(shown, weights.iloc[0], atol=1e-5).any() or len(weights) == 1
        else:
            bars = (
                drawn["weights"]["data"][0] if "weights" in drawn else drawn["what-if"]["data"][1]
            )
            shown = numbers(bars["x"])
            assert_allclose(shown[~np.isnan(shown)], weights, atol=1e-5)
    if "sum" in drawn:
        scores = view.logits.rename(str)
        if run.data.classes:
            ahead = address.get("class", scores.idxmax())
            lead = scores[ahead] - scores.drop(ahead).max()
        else:
            lead = scores.iloc[target]
        bias, *_ = steps = numbers(drawn["sum"]["data"][0]["x"])
        colours = numbers(drawn["graph"]["data"][-1]["marker"]["color"])
        assert steps.sum() == pytest.approx(lead, abs=1e-4) == bias + colours.sum()
        assert_allclose(tab.app.dataframe[0].value.iloc[:, -1], colours, atol=1e-6)
    if "methods" in drawn:
        expected = lab.explain.importance(view, method="occlusion", target=target)
        assert_allclose(tab.app.dataframe[0].value["occlusion"], expected, atol=1e-5)


def check_embeddings(tab, lasso):
    address, drawn = tab.address, charts(tab.app)
    run, target = run_called(address["run"]), int(address.get("target", 0))
    assert tab.shows("Run").startswith(run.name)
    level = address.get("level", run.task.level.maps[0])
    fold = int(address["fold"]) if address.get("fold", "").isdecimal() else None
    assert tab.shows("Model") == ("Fold 0, held-out errors" if fold is None else f"Fold {fold}")
    assert (f"{len(lasso)} {level} selected" in said(tab.app.markdown)) == bool(lasso)
    graph, node = int(address.get("graph", 0)), int(address.get("node", 0))
    chosen = ("graph" in address or len(run.data) == 1) and (level == "graphs" or "node" in address)
    assert ("picked" in drawn) == chosen
    if not chosen:
        return
    point = graph if level == "graphs" else run.data.graph_ptr[graph] + node
    vectors = (run.graph_embeddings if level == "graphs" else run.node_embeddings)(fold=fold)
    gaps = cdist(vectors[[point]], vectors)[0]
    near = [trace["customdata"][0] for trace in drawn["nearest"]["data"] if "customdata" in trace]
    assert_allclose(gaps[near], np.sort(gaps)[1:7], rtol=1e-3, atol=1e-5)
    view = inspected(run.name, graph, "held-out" if fold is None else fold, node)
    predicted = words(run, view.prediction, target).split(", at")[0]
    assert f"{predicted}** by fold {view.fold}'s model" in said(tab.app.caption)


def points_of(figure):
    return sorted({point for trace in figure["data"] for point in trace.get("customdata", ())})


def walk(seed, actions):
    chance, tab, lasso, log = random.Random(seed), Tab("attention", run="mutag"), [], []
    for _ in range(actions):
        page, before, drawn, roll = tab.app.at, tab.address, charts(tab.app), chance.random()
        may_change = None
        if roll < 0.08:
            log.append("the navigation bar")
            tab.open("embeddings" if page == "attention" else "attention")
            for name in ("run", "fold") if "smiles" in before else ("run", "fold", "graph", "node"):
                if "smiles" not in tab.address or name in before:
                    assert tab.address.get(name) == before.get(name), log
        elif roll < 0.12:
            (box,) = (widget for widget in tab.widgets if widget.label == "Run")
            log.append(chance.choice([text for text in box.options if text != tab.shows("Run")]))
            tab.choose(box, log[-1])
            assert not tab.address.keys() & {"graph", "smiles", "fold", "circled", *OF_THE_GRAPH}
            lasso = []
        elif roll < 0.2 and before["run"] == "molecules" and "smiles" not in before:
            log.append(chance.choice(["Cc1ccccc1", "CC(=O)OCCN"]))
            tab.open("attention", run="molecules", smiles=log[-1], view="what-if")
        elif roll < (0.5 if page == "embeddings" else 0.25) and drawn.keys() & {"map", "graph"}:
            name = chance.choice(sorted(drawn.keys() & {"map", "graph", "nearest", "picked"}))
            points = chance.sample(
                points_of(drawn[name]), chance.choice([1, 4]) if name == "map" else 1
            )
            log.append(f"{name}: {points}")
            tab.click(name, points)
            may_change = (
                {"node", "neighbor"} if page == "attention" else {"graph", "node", "circled"}
            )
            if name == "map":
                lasso = points if len(points) > 1 else []
        elif "edits" in before and (roll < 0.3 or not drawn):
            log.append("Undo")
            (undo,) = (button for button in tab.app.button if button.label == "Undo")
            tab.send(WidgetState(id=undo.id, trigger_value=True))
            may_change = {"edits"}
        else:
            controls = [
                (widget, names)
                for widget in tab.widgets
                for label, names in MAY_CHANGE.items()
                if widget.label.startswith(label) and not widget.disabled
            ]
            weights = [3 if w.label in ("View", "Model") else 1 for w, _ in controls]
            ((widget, may_change),) = chance.choices(controls, weights)
            if widget.type == "toggle":
                text = not tab.values[widget.id]
            elif widget.label == "View":
                offered = [title for title in VIEWS if title in widget.options]
                (text,) = chance.choices(offered, [VIEWS[title] for title in offered])
            else:
                text = chance.choice(widget.options)
            log.append(f"{widget.label}: {text}")
            tab.choose(widget, text)
            if widget.label in ("Graph", "Node", "Model", "View", "Target", "Colour"):
                assert tab.shows(widget.label) == text, log
            if tab.address.get("level") != before.get("level"):
                lasso = []

        if may_change is not None:
            changed = {name for name, _ in before.items() ^ tab.address.items()}
            assert changed <= may_change, f"{changed - may_change} changed unasked, after {log}"
        try:
            check_attention(tab) if tab.app.at == "attention" else check_embeddings(tab, lasso)
        except AssertionError as error:
            error.add_note(f"At {tab.address}, after {log[-8:]}")
            raise


@pytest.mark.parametrize(
    ("seed", "actions"), [(0, 60), pytest.param(1, 400, marks=pytest.mark.slow)]
)
def test_the_address_the_boxes_and_the_numbers_agree_with_the_library(seed, actions):
    walk(seed, actions)


def test_the_walk_finds_a_box_whose_old_text_is_read_as_its_value(monkeypatch):
    visit("attention", run="mutag")  # which makes `ui` importable
    from ui import view

    def unguarded(name, shown, titles, changes):
        options = {"options": list(titles), "format_func": titles.__getitem__}
        return options | view.bind(name, shown, changes)

    monkeypatch.setattr(view, "choices", unguarded)
    with pytest.raises(AssertionError, match=r"no longer offers|changed unasked"):
        walk(0, 60)
