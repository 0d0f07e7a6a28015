"""Each method against a case worked by hand, and the tests of them against planted answers."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn

import u2gnn_lab as lab
from tests.notices import warns
from tests.own_models import Fixed, Mean
from u2gnn_lab import explain, figures
from u2gnn_lab.explain.attribution import METHODS

WORTH = {"A": 3.0, "B": -1.0, "C": 0.0}


class Adding(nn.Module):
    """Whatever it is taught, the second class's score is the square of the nodes' total worth."""

    def __init__(self, features, outputs):
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(1))

    def forward(self, batch):
        worth = batch.x[:, :3] @ torch.tensor([*WORTH.values()])
        total = worth.new_zeros(batch.num_graphs).index_add(0, batch.batch, worth)
        return torch.stack([0 * self.unused * total, total**2], 1)


@pytest.fixture(scope="module")
def paths():
    """A–B–B–B–C–C twice over is as common as A–A–B–B–B–C, so the average node is worth 1/6."""
    words = ["ABBBCC", "ABBBCC", "AABBBC"] * 4
    edges = [(6 * g + v, 6 * g + v + 1) for g in range(12) for v in range(5)]
    return lab.GraphDataset.from_edges([6] * 12, edges, [0, 1] * 6, node_labels=[*"".join(words)])


@pytest.fixture(scope="module")
def adding(paths, train):
    halves = [(range(4), range(4, 6), range(6, 12)), (range(6, 10), range(10, 12), range(6))]
    with pytest.warns(lab.LabWarning, match="have a copy in training|disagree in their targets"):
        return train(paths, model=Adding, epochs=1, splits=[[*map(list, one)] for one in halves])


def test_gradients_and_occlusion_by_hand(adding):
    worth = np.array([3, 3, -1, -1, -1, 0])  # 3 in all, and 1 for six average nodes
    found = explain.importances(adding, 2)
    assert found["gradient"].to_numpy() == pytest.approx((worth - 1 / 6) * (3 + 1), rel=1e-4)
    assert found["occlusion"].to_numpy() == pytest.approx(9 - (3 - worth) ** 2)
    assert found.index.get_level_values("label").tolist() == [*"AABBBC"]
    assert set(found.attrs["left out"]) == {"contribution", "attention", "rollout"}


def test_the_mask_keeps_what_the_prediction_needs(adding):
    gates = explain.importance(adding, 2, "mask").to_numpy()
    assert gates[:2].min() > 0.4 and gates[5] < 0.2


@warns("have a copy in training", "disagree in their targets")
def test_attention_and_rollout_by_hand(paths, train):
    run = train(paths, model=Fixed, preset="full", hops=2, neighbors=2, epochs=1, groups=range(12))
    path = nx.path_graph(3)
    nx.set_node_attributes(path, "A", "label")
    # An end fills its sequence up with itself, which this attention does not hide.
    weights = np.array([[3, 1, 0], [1, 2, 1], [0, 1, 3]]) / 4
    step = (weights + np.eye(3)) / 2
    found = explain.importances(run, path)
    assert found["attention"].to_numpy() == pytest.approx(weights.sum(0))
    assert found["rollout"].to_numpy() == pytest.approx((step + step @ step).sum(0) / 2)


def test_rollout_reaches_as_far_as_a_nodes_hops(train):
    ring = lab.load_dataset(nx.cycle_graph(12)).with_labels([*"ab"] * 6)
    settings = {"hops": 2, "neighbors": 2, "epochs": 1, "residual": True}
    with pytest.warns(lab.LabWarning):
        run = lab.train(ring, model=Fixed, folds=2, progress=False, **settings)
    step = np.array([1, 6, 1]) / 8  # half on itself, and half of (1/4, 1/2, 1/4)
    expected = np.zeros(12)
    expected[3:8] = (np.pad(step, 1) + np.convolve(step, step)) / 2
    assert explain.importance(run, 0, "rollout", node=5).to_numpy() == pytest.approx(expected)
    assert explain.importance(run, 0, "attention", node=5)[[4, 5, 6]].tolist() == [0.25, 0.5, 0.25]
    with pytest.raises(lab.LabError, match="whole graphs"):
        explain.faithfulness(run)


def test_the_methods_agree_with_the_other_views(run):
    view = explain.inspect(run, 4)
    best, second = view.logits.nlargest(2).index
    found, shares = explain.importances(run, 4), view.contributions()
    assert list(found) == list(METHODS)
    assert np.allclose(found["contribution"], shares[best] - shares[second], atol=1e-5)
    cut = view.edit(remove_nodes=["h"]).logits
    fall = view.logits[best] - view.logits[second] - cut[best] + cut[second]
    assert explain.importance(run, 4, "occlusion")["h"] == pytest.approx(fall, abs=1e-4)
    assert len(figures.importances(view, table=found).data[-1].text) == 6


@warns("Training with autograd")
def test_a_method_that_does_not_suit_says_why(graphs, train):
    run = train(graphs, model=Mean, hidden=8, epochs=1)
    with pytest.raises(lab.LabError, match="linear function of the sum"):
        explain.importance(run, 0, "contribution")
    with pytest.raises(lab.LabError, match="method must be one of"):
        explain.importance(run, 0, "shapley")


def test_faithfulness_by_hand(adding):
    changes = explain.faithfulness(adding).changes.set_index(["graph", "signal", "test", "share"])
    sure = torch.tensor([9.0, 0.0]).sigmoid().numpy()  # whole, and without one A
    assert changes["change"][2, "occlusion", "removed", 0.1] == pytest.approx(sure[0] - sure[1])
    assert changes["change"][2, "occlusion", "kept", 0.1] == pytest.approx(0)  # one A is worth 3


@pytest.mark.parametrize(
    "name, motif, epochs",
    [("MOTIF-1HOP", "A(B, B, B)", 12), pytest.param("MOTIF-3HOP", "B", 30, marks=pytest.mark.slow)],
)
def test_the_planted_motif_comes_first(name, motif, epochs):
    run = lab.train(name, folds=2, epochs=epochs, progress=False)
    assert run.score.mean > 95
    table = explain.substructures(run)
    first, data = table.iloc[0], run.data.subset([table["graph"][0]])
    near = nx.ego_graph(data.to_networkx()[0], first["node"], first["radius"])
    assert motif in first["neighborhood"] and set(np.flatnonzero(data.motif)) <= set(near)
    assert (first["graphs"], first["agree"], first["folds"]) == (150, 2, 2)
    assert len(figures.substructures(run, table).data[-1].text) == len(table)


def test_known_motifs_are_scored_beside_a_rule_without_a_model(adding, paths):
    found = explain.faithfulness(adding, motif=paths.node_labels == 0)  # the As, which are rarest
    table = found.table()
    assert table["motif_auc"]["rarest label"] == 1 and table["motif_auc"]["random order"] == 0.5
    assert (table.loc["random order"].filter(like="gain") == 0).all()
    assert "nan" not in found.readable().to_string()
    assert "unlike those" in found.summary() and figures.faithfulness(found).data
