"""Every view of the Attention and Embeddings pages opens, for every kind of run."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import u2gnn_lab as lab
from tests.dashboard.pages import (
    address,
    charts,
    control,
    open_link,
    press,
    said,
    short_runs,
    visit,
)
from tests.notices import may_warn
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.app.jobs import models, workers
from u2gnn_lab.model.u2gnn import U2GNN

pytestmark = short_runs

VIEWS = ["weights", "arithmetic", "matrix", "contributions", "methods", "what-if", "dataset"]


class Unnamed(U2GNN):
    """A user's model that the dashboard's command line does not name."""


@pytest.fixture(scope="module", autouse=True)
def runs(tmp_path_factory):
    motifs = lab.load_dataset("MOTIF-1HOP").subset(range(24))
    bare = lab.GraphDataset.from_networkx([nx.empty_graph(1), nx.star_graph(200)])
    molecules = lab.load_dataset(lab.example_path("molecules"), columns={"group": None})
    numbers = molecules.with_labels(np.c_[molecules.sizes - 5.5, 1e-8 * molecules.sizes])
    club = lab.load_dataset("KARATE")
    club = replace(club, y=np.where(np.arange(34) % 5, club.y, -1), catalogue_name=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(tmp_path_factory.mktemp("home")))
        for name, data, settings in [
            ("plus", motifs, {"preset": "plus"}),
            ("table", motifs, {"mode": "unsupervised", "steps": 7, "neighbors": 20}),
            ("bare", bare, {"mode": "unsupervised", "preset": "plus"}),
            ("numbers", numbers, {"preset": "full", "width": 8}),
            ("nodes", club, {"preset": "full", "width": 8}),
            ("links", "KARATE", {"preset": "full", "task": "links"}),
            ("context", motifs, {"preset": "full", "mode": "unsupervised"}),
            ("gfn", motifs, {"model": "gfn", "hidden": None}),
            ("unnamed", motifs, {"model": Unnamed, "trainer": "autograd"}),
            ("split", motifs, {"splits": [(list(range(16)), list(range(16, 22)))]}),
        ]:
            quick = lab.Config(preset="paper", epochs=1, folds=2, hidden=8)
            lab.train(data, quick, path=runs_folder() / name, progress=False, **settings)
        yield


def show(page, **parameters):
    app = visit(page, **parameters)
    assert not app.error
    return app


@pytest.mark.parametrize("view", [*VIEWS, "handout"])
@pytest.mark.parametrize(
    ("run", "graph", "edits"),
    [("table", 2, "node-0"), ("bare", 0, ""), ("bare", 1, ""), ("nodes", 0, "edge-0-1.node-2")],
)
def test_attention_views(run, graph, edits, view):
    place = {"run": run, "graph": str(graph), "target": "1", "node": "1" if edits else "0"}
    app = show("attention", **place, edits=edits, view=view, hop="3", head="2", step="7")
    if view == "contributions" and run in ("bare", "nodes"):
        assert app.info and not charts(app)
    elif view == "handout":
        assert len(app.multiselect[0].value) == 1
    else:
        assert charts(app)


@pytest.mark.parametrize("ask", ["faithfulness", "neighborhoods"])
@pytest.mark.parametrize("run", ["plus", "numbers", "gfn", "nodes", "bare", "links"])
def test_the_tests_of_a_whole_dataset_are_drawn_or_say_why_not(run, ask):
    app = show("attention", run=run, view="dataset", ask=ask)
    assert charts(app) if run in ("plus", "numbers", "gfn") else app.info


@pytest.mark.parametrize(
    ("run", "view"), [("numbers", "methods"), ("plus", "contributions"), ("links", "links")]
)
def test_a_views_python_gives_its_numbers(run, view):
    app = show("attention", run=run, view=view, graph="0", fold="final")
    *steps, last = app.code[-1].value.splitlines()
    names = {}
    exec("\n".join(steps), names)
    tables = pd.DataFrame(eval(last, names)), app.dataframe[0].value
    given, shown = (table.select_dtypes("float") for table in tables)
    np.testing.assert_allclose(given, shown, atol=1e-3)


def test_every_page_opens_for_links():
    for view in "links", "weights", "arithmetic", "matrix", "dataset":
        assert charts(show("attention", run="links", view=view))
    assert len(charts(show("result", id="links"))) == 4  # scores, two curves of errors, training
    for tab in "Downloads", "New pairs", "Repeat it":
        show("result", id="links", tab=tab)
    assert charts(show("embeddings", run="links", node="3"))
    show("side_by_side", runs="links,nodes")


def test_an_encoder_is_shown_before_and_after_and_can_be_fine_tuned(monkeypatch):
    monkeypatch.setattr(workers, "wake", lambda: None)
    app = show("result", id="context")
    assert "Before training" in said(app.markdown)
    app = press(open_link(app, "Fine-tune from this"), "Train on")
    tuned = lab.load_run(address(app)[1]["id"])
    assert tuned.record["init"] and tuned.config.mode == "supervised"
    assert tuned.config.readout == lab.load_run("context").config.readout > 0


@pytest.mark.parametrize("level", ["graphs", "nodes"])
@pytest.mark.parametrize("method", ["pca", "epochs"])
@pytest.mark.parametrize("run", ["plus", "table", "bare", "split", "numbers"])
def test_maps_with_a_point_selected(run, method, level):
    app = show("embeddings", run=run, map=method, level=level, graph="1", node="2", fold="1")
    assert list(charts(app)) == ["map", "picked", "nearest"]


@pytest.mark.parametrize("page", ["attention", "embeddings"])
@pytest.mark.parametrize("nonsense", ["999", "-1", "²", "<b>", "9" * 5000], ids=lambda x: x[:4])
def test_a_mistyped_link_still_opens(page, nonsense):
    names = "graph", "node", "view", "hop", "model", "map", "level", "color", "fold", "circled"
    app = show(page, run="plus", **dict.fromkeys(names, nonsense))
    assert charts(app)
    assert "names a graph that is not there" in said(app.toast)


@pytest.mark.parametrize("edits", ["edge-0-0", "node-999", "label-0-99", "x", "edge-1", "node-1-2"])
def test_edits_that_do_not_fit_are_refused(edits):
    assert "do not fit" in said(visit("attention", run="plus", view="what-if", edits=edits).error)


def test_a_maps_setting_past_its_limit_is_refused():
    app = visit("embeddings", run="plus", map="tsne", perplexity="999")
    assert "perplexity must be" in said(app.error) and not charts(app)


def test_a_model_without_attention_still_predicts_and_says_what_it_lacks():
    for view in VIEWS:
        app = show("attention", run="gfn", view=view)
        assert "Predicted" in said(app.markdown)
        assert app.info or view in ("contributions", "methods", "dataset")


def test_a_model_that_was_not_named_still_has_its_scores_and_maps():
    assert "Unnamed" in said(show("attention", run="unnamed").info)
    assert show("side_by_side", runs="unnamed,gfn").metric and show("result", id="unnamed").metric
    for level in "graphs", "nodes":
        assert len(charts(show("embeddings", run="unnamed", level=level, graph="1", node="0"))) == 3


@pytest.mark.parametrize(("fold", "expected"), [({}, "held-out"), ({"fold": "1"}, 1)])
def test_one_path_keeps_one_model(fold, expected):
    run = lab.load_run("plus")
    graph = int(run.splits.folds[0].test[0])
    view = lab.explain.inspect(run, graph, expected)
    app = show("embeddings", run="plus", graph=str(graph), **fold)
    assert f"by fold {view.fold}'s model" in said(app.caption)
    place = address(open_link(app, "Open in Attention"))[1]
    text = said(show("attention", **place).markdown)
    assert f"at {view.probabilities.max():.0%}**, by fold {view.fold}'s model" in text


def test_leaving_the_table_for_the_encoder_is_said():
    app = show("embeddings", run="table", graph="2")
    assert "classifier on the table" in said(app.caption)
    open_link(app, "Open in Attention")
    assert "classifier on the encoder" in said(app.markdown)
    assert "come from another classifier" in said(app.caption)


def test_a_graph_that_no_fold_tested_is_not_called_misclassified():
    app = show("attention", run="split", graph="23")
    wrong = lab.load_run("split").predictions().query("fold == 0 and not correct")
    marked = [title for title in control(app, "selectbox", "pick-graph").options if "✗" in title]
    assert [title.split(" · ")[0] for title in marked] == [str(graph) for graph in wrong["graph"]]
    assert "the final model (never saw the test graphs)" in said(app.markdown)
    assert "No fold tested" in said(show("embeddings", run="split", graph="23").caption)


@pytest.mark.parametrize("view", VIEWS[:3])
def test_a_removed_node_has_no_weights_to_show(view):
    app = show("attention", run="plus", node="1", edits="node-1", view=view)
    assert "You removed this node" in said(app.info) and not charts(app)


def test_an_unlabelled_node_has_the_same_prediction_on_the_map_and_in_the_download():
    run = lab.load_run("nodes")
    expected = lab.export.unlabelled(run).set_index("node")["predicted"]
    on_the_map = lab.explain.project(run).table()["prediction"]
    assert on_the_map[expected.index].tolist() == expected.tolist()
    app = show("embeddings", run="nodes", graph="0", node="5")
    assert f"{expected[5]}** by the final model" in said(app.caption)


def test_a_pasted_molecule_is_offered_the_runs_elements_in_the_runs_colours():
    def oxygen(app):
        dots = charts(app)["graph"]["data"][-1]
        return dots["marker"]["color"][dots["text"].index("O")]

    app = show("attention", run="numbers", smiles="CCCO", view="what-if")
    offered = control(app, "selectbox", "Change its label to").options
    assert offered == list(lab.load_run("numbers").data.label_names) and "N" in offered
    assert oxygen(app) == oxygen(show("attention", run="numbers", graph="0"))


def test_the_note_on_an_unseen_element_shows_every_time():
    tab = {"id": "numbers", "tab": "Try a molecule"}
    for page, to in 2 * [("result", tab), ("attention", {"run": "numbers"})]:
        assert "not seen in training: Se" in said(show(page, smiles="CC[Se]C", **to).warning)


@pytest.mark.parametrize(
    "text", ["CCO, CCN; CCC", "CCO\tone\r\nCCN\ttwo\r\nCCC\tthree", "SMILES\nCCO\nCCN\nCCC"]
)
def test_a_list_is_read_however_it_was_pasted(text):
    app = show("result", id="numbers", tab="Try a molecule", smiles=text, by="network")
    assert app.dataframe[0].value["smiles"].tolist() == ["CCO", "CCN", "CCC"]
    assert "run." not in said(app.warning)
    first = app.dataframe[0].value.filter(like="predicted").iloc[0, 0]
    assert f"Predicted **{first:#.3g}**" in said(app.markdown)  # the table's own number
    assert f"Predicted **{first:#.3g}**" in said(open_link(app, "Open in Attention").markdown)
    app = open_link(visit("attention", run="numbers", smiles=text), "Predict them all")
    assert len(app.dataframe[0].value) == 3


def test_a_mistyped_smiles_is_named_and_can_be_corrected():
    app = visit("attention", run="numbers", smiles="C1CC")
    assert "'C1CC' is not a molecule" in said(app.error)
    assert charts(control(app, "text_input", "smiles").set_value("C1CC1").run())


def test_a_list_too_long_for_the_address_is_still_predicted():
    app = show("result", id="numbers", tab="Try a molecule")
    app.text_area[0].set_value(f"CCO {'name' * 50}\n" * 50).run()
    assert len(app.dataframe[0].value) == 50 and "smiles" not in address(app)[1]


def test_an_error_is_said_to_be_better_when_lower():
    app = show("result", id="numbers")
    assert "rmse (lower is better)" in said(app.caption)
    assert "lower is better" in charts(app)["scores"]["layout"]["xaxis"]["title"]["text"]


@pytest.mark.parametrize(("run", "offered"), [("plus", True), ("gfn", False), ("unnamed", False)])
def test_attention_can_be_downloaded_only_where_there_is_some(run, offered):
    buttons = show("result", id=run, tab="Downloads").get("download_button")
    assert [not one.proto.disabled for one in buttons if one.proto.label == "Attention"] == [
        offered
    ]


@may_warn("have a copy", "predicts one")
def test_a_bug_in_a_users_model_is_shown_with_its_file_line_and_message(tmp_path, request):
    file = tmp_path / "mine.py"
    file.write_text(
        "from u2gnn_lab.model.u2gnn import U2GNN\n"
        "class Mine(U2GNN):\n"
        "    def pool(self, encodings, graph, graphs):\n"
        "        assert graphs > 1 or len(encodings) != 2, 'two nodes'\n"
        "        return super().pool(encodings, graph, graphs)\n"
    )
    data = lab.GraphDataset.from_networkx([nx.path_graph(3), nx.cycle_graph(3)] * 8, [0, 1] * 8)
    how = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 4, "progress": False}
    run = lab.train(data, model=f"{file}:Mine", trainer="autograd", **how)
    models.offer([f"{file}:Mine"])
    request.addfinalizer(lambda: models.offer([]))
    app = visit("attention", run=run.path.name, view="what-if", edits="node-2")
    assert "mine.py, line 4. AssertionError: two nodes" in said(app.error)
    assert not press(app, "Undo").error
