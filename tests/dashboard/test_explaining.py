"""Every view of the Attention and Embeddings pages opens, for every kind of run."""

import networkx as nx
import pytest

import u2gnn_lab as lab
from tests.dashboard.pages import address, charts, open_link, said, visit
from u2gnn_lab.model.u2gnn import U2GNN
from u2gnn_lab.paths import runs_folder

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")

VIEWS = ["weights", "arithmetic", "matrix", "contributions", "what-if", "dataset"]


class Unnamed(U2GNN):
    """A user's model that the dashboard's command line does not name."""


@pytest.fixture(scope="module", autouse=True)
def runs(tmp_path_factory):
    motifs = lab.load_dataset("MOTIF-1HOP").subset(range(24))
    bare = lab.GraphDataset.from_networkx([nx.empty_graph(1), nx.star_graph(200)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(tmp_path_factory.mktemp("home")))
        for name, data, settings in [
            ("plus", motifs, {"preset": "plus"}),
            ("table", motifs, {"mode": "unsupervised", "steps": 7, "neighbors": 20}),
            ("bare", bare, {"mode": "unsupervised", "preset": "plus"}),
            ("gfn", motifs, {"model": "gfn"}),
            ("unnamed", motifs, {"model": Unnamed}),
            ("split", motifs, {"splits": [(list(range(16)), list(range(16, 22)))]}),
        ]:
            path = runs_folder() / name
            lab.train(data, epochs=1, folds=2, hidden=8, path=path, progress=False, **settings)
        yield


def show(page, **parameters):
    app = visit(page, **parameters)
    assert not app.error
    return app


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("run", "graph"), [("plus", 2), ("table", 2), ("bare", 0), ("bare", 1)])
def test_attention_views(run, graph, view):
    app = show("attention", run=run, graph=str(graph), view=view, hop="3", head="2", step="7")
    if view == "contributions" and run == "bare":
        assert app.info and not charts(app)
    else:
        assert charts(app)


@pytest.mark.parametrize("level", ["graphs", "nodes"])
@pytest.mark.parametrize("method", ["pca", "epochs"])
@pytest.mark.parametrize("run", ["plus", "table", "bare", "split"])
def test_maps_with_a_point_selected(run, method, level):
    app = show("embeddings", run=run, map=method, level=level, graph="1", node="3", fold="1")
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
        assert "Predicted" in said(app.markdown) and (app.info or view == "contributions")


def test_a_model_that_was_not_named_still_has_its_scores_and_maps():
    assert "Unnamed" in said(show("attention", run="unnamed").info)
    assert show("side_by_side", runs="unnamed,gfn").metric and show("result", id="unnamed").metric
    for level in "graphs", "nodes":
        assert len(charts(show("embeddings", run="unnamed", level=level, graph="1", node="0"))) == 3


@pytest.mark.parametrize(("fold", "expected"), [({}, "held-out"), ({"fold": "1"}, 1)])
def test_one_path_keeps_one_model(fold, expected):
    run = lab.load_run("plus")
    graph = int(run.splits.folds[0].test[0])
    one = lab.explain.inspect(run, graph, expected)
    app = show("embeddings", run="plus", graph=str(graph), **fold)
    assert f"by fold {one.fold}'s model" in said(app.caption)
    place = address(open_link(app, "Open in Attention"))[1]
    for view in VIEWS:
        text = said(show("attention", **place, view=view).markdown)
        assert f"at {one.probabilities.max():.0%}**, by fold {one.fold}'s model" in text


def test_leaving_the_table_for_the_encoder_is_said():
    app = show("embeddings", run="table", graph="2")
    assert "classifier on the table" in said(app.caption)
    open_link(app, "Open in Attention")
    assert "classifier on the encoder" in said(app.markdown)
    assert "come from another classifier" in said(app.caption)


def test_a_graph_that_no_fold_tested_is_not_called_misclassified():
    app = show("attention", run="split", graph="23")
    wrong = lab.load_run("split").predictions().query("fold == 0 and not correct")
    marked = [title for title in app.selectbox(key="pick-graph").options if "✗" in title]
    assert [title.split(" · ")[0] for title in marked] == [str(graph) for graph in wrong["graph"]]
    assert "the final model (never saw the test graphs)" in said(app.markdown)
    assert "No fold tested" in said(show("embeddings", run="split", graph="23").caption)


def test_the_releases_link_to_the_final_model_still_shows_it():
    assert "by the final model" in said(show("attention", run="plus", model="final").markdown)
