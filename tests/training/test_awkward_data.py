import numpy as np
import pytest

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs

QUICK = {"epochs": 2, "folds": 3, "hidden": 16, "progress": False}
AWKWARD = {
    "isolated nodes and disconnected graphs": random_graphs(18),
    "one-node graphs": random_graphs(18, largest=1),
    "no edges": lab.GraphDataset.from_edges([2, 3] * 9, [], [0, 1] * 9, node_labels=[0, 1, 2] * 15),
    "classes -1 and 1": random_graphs(18).with_labels([-1, 1] * 9),
    "one label": random_graphs(18, labels=1),
    "two labels": random_graphs(18, labels=2),
    "one attribute": random_graphs(18, labels=0, attributes=1),
    "two attributes": random_graphs(18, labels=0, attributes=2),
}


@warns("will look better on them")
@may_warn(
    "disagree in their targets",
    "no rows for new graphs",
    "has no edges",
    "is guessing",
    "predicts one",
    "have a copy in training",
)
@pytest.mark.parametrize("preset", ["paper", "plus"])
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_gives_finite_encodings_that_differ(name, mode, preset):
    data = AWKWARD[name]
    run = lab.train(data, mode=mode, preset=preset, **QUICK)
    nodes = run.node_embeddings("encoder")
    assert np.isfinite(run.history().to_numpy(float)).all()
    assert np.isfinite(run.predict_proba(data)).all()
    assert nodes.std(0).max() > 1e-2
    assert set(run.predictions()["predicted"]) <= set(data.labels)


@warns("read straight off", "has no edges")
def test_the_size_of_a_lone_attribute_survives_layer_norm():
    values = np.tile([1.0, 5.0, 2.0, 6.0], 10)
    data = lab.GraphDataset.from_edges([1] * 40, [], values > 3, attributes=values)
    model = lab.U2GNNClassifier(epochs=30, hidden=16, learning_rate=0.01, dropout=0).fit(data)
    assert model.predict(data).tolist() == (values > 3).tolist()


@may_warn(
    "has no edges",
    "have a copy in training",
    "disagree in their targets",
    "predicts one",
    "the same features",
)
@pytest.mark.parametrize(
    ("data", "notice"),
    [
        (random_graphs(18).with_labels(["a"] * 16 + ["b"] * 2), "undefined on 1 of the 3 test"),
        (lab.GraphDataset.from_edges([2] * 6, [], [0, 1] * 3), "has the same features"),
        (lab.GraphDataset.from_edges([2] * 6, [], [0, 1] * 3), "for every graph"),
    ],
)
def test_what_would_mislead_is_said(data, notice):
    with pytest.warns(lab.LabWarning, match=notice):
        assert np.isfinite(lab.train(data, **QUICK).score.mean)


def test_a_single_class_and_a_missing_gpu_are_refused():
    with pytest.raises(lab.LabError, match="class"):
        lab.train(random_graphs(classes=1), **QUICK)
    with pytest.raises(lab.LabError, match="no such GPU"):
        lab.train(random_graphs(), device="cuda:99", **QUICK)
