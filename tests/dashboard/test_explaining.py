"""Every view of the Attention and Embeddings pages opens, for every kind of run."""

import networkx as nx
import pytest
from streamlit.testing.v1 import AppTest

import u2gnn_lab as lab
from u2gnn_lab.paths import bundled, runs_folder

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")

VIEWS = ["weights", "arithmetic", "matrix", "contributions", "what-if", "dataset"]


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
        ]:
            path = runs_folder() / name
            lab.train(data, epochs=1, folds=2, hidden=8, path=path, progress=False, **settings)
        yield


def show(page, **parameters):
    app = AppTest.from_file(bundled("dashboard") / "app.py", default_timeout=120)
    app.query_params.update(parameters)
    app.switch_page(f"app_pages/{page}.py").run()
    assert [element.value for element in [*app.exception, *app.error]] == []
    return app


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("run", "graph"), [("plus", 2), ("table", 2), ("bare", 0), ("bare", 1)])
def test_attention_views(run, graph, view):
    app = show("attention", run=run, graph=str(graph), view=view, hop="3", head="2", step="7")
    if view == "contributions" and run != "plus":
        assert "need a supervised run" in app.info[0].value
    else:
        assert app.get("plotly_chart")


@pytest.mark.parametrize("level", ["graphs", "nodes"])
@pytest.mark.parametrize("method", ["pca", "epochs"])
@pytest.mark.parametrize("run", ["plus", "table", "bare"])
def test_maps_with_a_point_selected(run, method, level):
    app = show("embeddings", run=run, map=method, level=level, graph="1", node="3", fold="1")
    assert len(app.get("plotly_chart")) == 3  # the map, the graph, and its neighbours


@pytest.mark.parametrize("page", ["attention", "embeddings"])
@pytest.mark.parametrize("nonsense", ["999", "-1", "²", "<b>", "9" * 5000], ids=lambda x: x[:4])
def test_a_mistyped_link_still_opens(page, nonsense):
    names = "graph", "node", "view", "hop", "model", "map", "level", "color", "fold", "seed"
    app = show(page, run="plus", **dict.fromkeys(names, nonsense))
    assert app.get("plotly_chart")
    assert "names a graph that is not there" in app.toast[0].value
