import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

import u2gnn_lab as lab
from tests.notices import may_warn
from tests.samples import random_graphs
from u2gnn_lab import parts

DATA = random_graphs(20, attributes=1)
PAPER = lab.Config(preset="paper")


def test_a_batch_is_what_pyg_makes_of_the_same_graphs():
    batch, x = parts.Batches(DATA, PAPER).of([7, 2, 11]), parts.features(DATA, PAPER)
    assert list(x.columns) == ["0", "1", "2", "3", "attribute"]
    x["attribute"] = (x["attribute"] - x["attribute"].mean()) / x["attribute"].std(ddof=0)
    graphs = []
    for g in 7, 2, 11:
        edges = sorted(DATA.to_networkx()[g].to_directed().edges, key=lambda edge: edge[::-1])
        rows = torch.tensor(x[DATA.graph_of_node == g].to_numpy())
        graphs.append(Data(rows, torch.tensor(edges).long().view(-1, 2).T, y=int(DATA.y[g])))
    theirs = Batch.from_data_list(graphs)
    for name in "x", "edge_index", "batch", "num_graphs", "y":
        torch.testing.assert_close(getattr(batch, name), getattr(theirs, name))


def test_an_epoch_meets_each_training_graph_once_and_draws_real_neighbours():
    batches = parts.Batches(DATA, PAPER, train=range(5, 15), batch_size=4)
    met = [DATA.graph_of_node[batch.nodes] for batch in batches.epoch(1)]
    assert [len(set(one)) for one in met] == [4, 4, 2]
    assert set(np.concatenate(met)) == set(range(5, 15))
    batch = next(batches.epoch(2))
    edges = set(map(tuple, batch.edge_index.T.tolist()))
    for v, *drawn in batch.sequences[0].tolist():
        assert all((u, v) in edges or (u == v and not DATA.degrees[batch.nodes[v]]) for u in drawn)
    x = batches.of(range(5, 15)).x[:, -1]
    assert (x.mean(), x.std(correction=0)) == pytest.approx((0, 1), abs=1e-5)


def test_the_paired_test_by_hand():
    folds = parts.folds(DATA, folds=4)
    gap = parts.paired_test([60, 80, 70, 70], [59, 77, 69, 67], folds)  # s² = 4/3, and t is 3.1824
    margin = 3.1824 * (4 / 3 * (1 / 4 + 1 / 3)) ** 0.5
    assert (gap.mean, gap.high) == pytest.approx((2, 2 + margin), 1e-4)
    with pytest.raises(lab.LabError, match="each of the 4 folds"):
        parts.paired_test([1], [2], folds)


def test_batches_of_links_hold_no_held_out_edge_and_ask_about_non_edges():
    graph, links = nx.gnm_random_graph(40, 160, seed=0), lab.Config(task="links", folds=2)
    first, second = parts.folds(graph, links)
    batches = parts.Batches(graph, links)

    def pairs(nodes):
        return {frozenset(pair) for pair in nodes.tolist()}

    def asked(batch):
        return batch.nodes[batch.target_nodes][batch.pairs]

    test = batches.of(first.test)
    assert [graph.has_edge(*pair) for pair in asked(test).tolist()] == (test.y == 1).tolist()
    assert test.edge_index.shape[1] == 2 * len(first.train)
    for batch in test, *batches.epoch(0):
        assert not pairs(batch.nodes[batch.edge_index.T]) & (
            pairs(asked(test)) | pairs(asked(batch))
        )
        assert batch.y.float().mean() == 0.5
    with pytest.raises(lab.LabError, match="within one fold's training pairs"):
        parts.Batches(graph, links, train=np.r_[second.train, second.test])


@may_warn("predicts one", "one scaffold")
def test_a_trained_network_in_a_pyg_loop_gives_the_runs_own_predictions():
    data = lab.load_dataset(lab.example_path("molecules"))
    run = lab.train(data, folds=2, epochs=1, ensemble=1, progress=False)
    model, fold, outputs = run.model(0), run.splits.folds[0], []
    for graphs in DataLoader([data.to_pyg()[g] for g in fold.test[:8]], batch_size=3):
        batch = model.batch(data.subset(graphs.position))
        assert batch.batch.equal(graphs.batch) and batch.edge_index.flip(0).equal(graphs.edge_index)
        assert graphs.edge_attr.shape[1] == batch.edge_attr.shape[1] - 1
        inputs = batch.x, batch.sequences, batch.batch, batch.num_graphs, batch.edges
        outputs.append(model.network(*inputs).detach())
    stored = run.array("outputs", "probabilities")[fold.test[:8]]
    np.testing.assert_allclose(torch.cat(outputs).softmax(1), stored, atol=1e-5)
