import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

import u2gnn_lab as lab
from u2gnn_lab import explain
from u2gnn_lab.explain import projection, space


def paths(sizes, train):
    graphs = [nx.path_graph(size) for size in sizes]
    return train(lab.GraphDataset.from_networkx(graphs), mode="unsupervised", epochs=1, hidden=4)


def test_pca_and_trustworthiness_agree_with_scikit_learn(run):
    made, x = explain.project(run), run.graph_embeddings().astype(float)
    assert_allclose(np.abs(made.xy), np.abs(PCA(2).fit_transform(x)), atol=1e-6)
    assert made.trustworthiness == pytest.approx(trustworthiness(x, made.xy))
    assert made.trustworthiness < 1


def test_a_folds_map_has_that_folds_places_and_predictions(runs):
    run = runs["plus"]
    made = explain.project(run, fold=np.int64(1))
    own = PCA(2).fit_transform(run.graph_embeddings(fold=1).astype(float))
    assert_allclose(pdist(made.xy), pdist(own), atol=1e-6)
    assert list(made.table()["prediction"]) == list(run.trained_network(1).predict(run.data))
    assert list(explain.project(run).table()["error"]) == list(~run.predictions()["correct"])


def test_the_encoders_map_has_the_encoders_predictions(runs):
    run = runs["table"]
    on_map = {s: list(explain.project(run, source=s).table()["prediction"]) for s in run.sources}
    inspected = [explain.inspect(run, g, "held-out").probabilities.idxmax() for g in range(30)]
    assert on_map["encoder"] == inspected != on_map["table"]
    assert on_map["table"] == list(run.predictions()["predicted"])
    near = explain.nearest(run, 0, 29, source="encoder")
    assert list(near["prediction"]) == [inspected[graph] for graph in near["position"]]


def test_tsne_is_seeded_reports_progress_and_is_read_back(runs, monkeypatch):
    run, told = runs["plus"], []
    made = explain.project(run, "tsne", seed=3, progress=lambda share, _: told.append(share))
    assert told and told == sorted(told)
    assert made.notes == ["Perplexity lowered from 30 to 9: there are only 30 distinct embeddings."]
    assert np.array_equal(projection.compute(run, made.recipe).xy, made.xy)
    assert not np.array_equal(explain.project(run, "tsne", seed=4).xy, made.xy)

    (run.path / f"projections/{made.recipe.name}.safetensors").write_bytes(b"damaged")
    assert np.array_equal(explain.project(run, "tsne", seed=3).xy, made.xy)
    monkeypatch.delattr(projection, "compute")
    again = explain.project(lab.load_run(run.path), "tsne", seed=3, perplexity=30)
    assert np.array_equal(again.xy, made.xy) and again.notes == made.notes


@pytest.mark.parametrize("method", ["pca", "tsne", "umap"])
@pytest.mark.parametrize("sizes", [[4], [4] * 20, [2, 3, 4]])
def test_tiny_and_identical_embeddings_get_a_map_and_a_reason(train, method, sizes):
    made = explain.project(paths(sizes, train), method, source="encoder")
    assert np.isfinite(made.xy).all()
    assert len(np.unique(made.xy, axis=0)) == len(set(sizes))
    assert ("This is PCA" in made.notes[-1]) == (method != "pca")
    assert ("only 1 different" in made.notes[0]) == (len(sizes) == 20)


def test_a_large_set_is_sampled_by_stratum_and_says_so(runs, monkeypatch):
    run = runs["paper"]
    monkeypatch.setitem(space.MOST_POINTS, "nodes", 60)
    made = explain.project(run, level="nodes")
    assert made.notes[0].startswith("Showing 60 of 300 nodes: a sample stratified by class and")
    everyone = space.describe(run, "nodes", np.arange(300)).value_counts(["class", "label"])
    assert (made.table().value_counts(["class", "label"]) - everyone / 5).abs().max() <= 1


def test_nearest_graphs_are_found_in_the_original_space(run):
    distances = cdist(run.graph_embeddings(), run.graph_embeddings())[7]
    table = explain.nearest(run, "g7", 3)
    assert list(table["position"]) == list(np.argsort(distances)[1:4])
    assert_allclose(table["distance"], np.sort(distances)[1:4], rtol=1e-4)


def test_the_last_epoch_has_the_shape_of_the_final_map(runs):
    items, maps = projection.epoch_maps(runs["table"])
    assert list(maps) == [0, 1, 2, 3] and list(items) == list(range(30))
    ratio = pdist(maps[3]) / pdist(explain.project(runs["table"]).xy)
    assert_allclose(ratio, ratio[0], rtol=1e-3)
    assert not np.allclose(maps[0], maps[3])
    assert len(projection.epoch_table(runs["table"], "nodes", "encoder")) == 4 * 300


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "mds"}, "pca, tsne, umap"),
        ({"level": "edges"}, "graphs, nodes"),
        ({"source": "table"}, "must be encoder"),
        ({"fold": 9}, "folds 0 to 2"),
        ({"method": "tsne", "perplexity": 0}, "from 1.0 to 200.0"),
        ({"perplexty": 5}, "perplexity"),
    ],
)
def test_mistakes_are_named(runs, settings, message):
    with pytest.raises(lab.LabError, match=message):
        explain.project(runs["paper"], **settings)
